#include "assembling.h"

#include <string.h>

#include "types.h"
#include "workers.h"

VECTORISED static int all_fit(const int64_t *indices, Index count, Index length) {
    int64_t signs = 0;
    for (Index k = 0; k < count; k++) signs |= (indices[k] + length) | (length - 1 - indices[k]);
    return signs >= 0;
}

int indices_fit(const int64_t *indices, Index count, Index length) { return all_fit(indices, count, length); }

typedef struct {
    Index length, packed, spread, indices[MOST_LOOKUPS];
} Axis;

typedef struct {
    const Lookup *lookups;
    int count, gathers;
    Index bytes; /* that each index moves */
} Move;

ALWAYS_INLINE Index offset_of(const Lookup *lookup, int64_t index) {
    return (index + (index >> 63 & lookup->length)) * lookup->step;
}

/* `count` is a constant wherever this is inlined, and mostly `bytes` too. */
ALWAYS_INLINE void move_row(const Move *move, const int count, char *packed, char *spread, const int64_t *const *indices,
                     const Axis *row, const Index bytes) {
    Lookup lookups[MOST_LOOKUPS]; /* in registers, where no store can be taken to change them */
    const Axis axis = *row;
    const int gathers = move->gathers;
    for (int n = 0; n < count; n++) lookups[n] = move->lookups[n], lookups[n].indices = indices[n];
    for (Index k = 0; k < axis.length; k++) {
        Index offset = k * axis.spread;
        for (int n = 0; n < count; n++) offset += offset_of(lookups + n, lookups[n].indices[k * axis.indices[n]]);
        if (gathers) memcpy(packed + k * axis.packed, spread + offset, bytes);
        else memcpy(spread + offset, packed + k * axis.packed, bytes);
    }
}

static int is_indexed(const Axis *axis, int count) {
    for (int n = 0; n < count; n++)
        if (axis->indices[n]) return 1;
    return 0;
}

static void move_axes(const Move *move, char *packed, char *spread, const int64_t *const *indices, const Axis *axis,
                      const Axis *last) {
    const Index bytes = move->bytes;
    const int count = move->count;
    if (axis < last) {
        const int64_t *moved[MOST_LOOKUPS];
        for (Index k = 0; k < axis->length; k++) {
            for (int n = 0; n < count; n++) moved[n] = indices[n] + k * axis->indices[n];
            move_axes(move, packed + k * axis->packed, spread + k * axis->spread, moved, axis + 1, last);
        }
    } else if (bytes > 16 || bytes & (bytes - 1)) {
        move_row(move, count, packed, spread, indices, axis, bytes);
    } else if (!is_indexed(axis, count)) {
        for (int n = 0; n < count; n++) spread += offset_of(move->lookups + n, *indices[n]);
        BY_SIZE(bytes, move_row(move, 0, packed, spread, indices, axis, size))
    } else if (count == 1) {
        BY_SIZE(bytes, move_row(move, 1, packed, spread, indices, axis, size))
    } else if (count == 2) {
        BY_SIZE(bytes, move_row(move, 2, packed, spread, indices, axis, size))
    } else {
        BY_SIZE(bytes, move_row(move, count, packed, spread, indices, axis, size))
    }
}

static int continues(const Axis *outer, const Axis *inner, int count) {
    for (int n = 0; n < count; n++)
        if (outer->indices[n] != inner->indices[n] * inner->length) return 0;
    return outer->packed == inner->packed * inner->length && outer->spread == inner->spread * inner->length;
}

void move_indexed(char *packed, const Index *packed_strides, char *spread, const Index *spread_strides,
                  const Lookup *lookups, int count, const Index *shape, int ndim, int itemsize, Motion motion) {
    Axis axes[MOST_AXES + 1], *last = axes; /* the first has one element, and stands in if no other is left */
    Move move = {lookups, count, motion == GATHER, itemsize};
    const int64_t *indices[MOST_LOOKUPS];
    *last = (Axis){1};
    for (int k = 0; k < ndim; k++) {
        Axis axis = {shape[k], packed_strides[k], spread_strides[k]};
        if (axis.length == 1) continue;
        for (int n = 0; n < count; n++) axis.indices[n] = lookups[n].strides[k];
        if (last > axes && continues(last, &axis, count)) axis.length *= last->length;
        else last++;
        *last = axis;
    }
    if (last->packed == itemsize && last->spread == itemsize && !is_indexed(last, count))
        move.bytes *= last->length, last--;
    for (int n = 0; n < count; n++) indices[n] = lookups[n].indices;
    move_axes(&move, packed, spread, indices, last > axes ? axes + 1 : axes, last);
}

typedef struct {
    char *packed, *spread;
    const Index *packed_strides, *spread_strides, *shape;
    const Lookup *lookups;
    int count, ndim, itemsize, parts;
} Gather;

static void gather_part(void *job, int part, int thread) {
    const Gather *whole = job;
    const Index first = whole->shape[0] * part / whole->parts;
    Index shape[MOST_AXES];
    Lookup lookups[MOST_LOOKUPS];
    memcpy(shape, whole->shape, whole->ndim * sizeof(Index));
    shape[0] = whole->shape[0] * (part + 1) / whole->parts - first;
    for (int n = 0; n < whole->count; n++) lookups[n] = whole->lookups[n], lookups[n].indices += first * lookups[n].strides[0];
    move_indexed(whole->packed + first * whole->packed_strides[0], whole->packed_strides,
                 whole->spread + first * whole->spread_strides[0], whole->spread_strides, lookups, whole->count, shape,
                 whole->ndim, whole->itemsize, GATHER);
}

void gather_shared(char *packed, const Index *packed_strides, char *spread, const Index *spread_strides,
                   const Lookup *lookups, int count, const Index *shape, int ndim, int itemsize, int threads) {
    enum { SHARED_FROM = 1 << 14, WAKES_FROM = 1 << 17 }; /* elements for each thread, and in all */
    Index size = 1;
    for (int k = 0; k < ndim; k++) size *= shape[k];
    Index parts = size / SHARED_FROM < threads ? size / SHARED_FROM : threads;
    if (parts < 2 || parts > shape[0] || !is_worth_sharing(4.0 * size, size >= WAKES_FROM)) parts = 1;
    Gather job = {packed, spread, packed_strides, spread_strides, shape, lookups, count, ndim, itemsize, (int)parts};
    if (parts > 1) share(gather_part, &job, job.parts, job.parts);
    else gather_part(&job, 0, 0);
}

void assemble(char *target, const Index *target_strides, Index target_gap, const Assembly *assembly, Index position,
              const Index *steps, Index step_gap, const Index *shape, int ndim) {
    const int own = assembly->ndim;
    Index start[ASSEMBLED_AXES], end[ASSEMBLED_AXES], to[ASSEMBLED_AXES], unit = 1;
    int order[ASSEMBLED_AXES], along[MOST_AXES + 2], long_axes = 0;
    for (int axis = own - 1; axis >= 0; unit *= assembly->shape[axis--]) {
        start[axis] = position % assembly->shape[axis], position /= assembly->shape[axis];
        end[axis] = start[axis] + 1, to[axis] = 0;
        for (int k = 0; k < ndim && assembly->shape[axis] > 1; k++)
            if (shape[k] > 1 && steps[k * step_gap] == unit)
                along[k] = axis, end[axis] = start[axis] + shape[k], to[axis] = target_strides[k * target_gap];
    }
    for (int k = 0; k < ndim; k++)
        if (shape[k] > 1) order[long_axes++] = along[k];

    for (const Piece *piece = assembly->pieces; piece < assembly->pieces + assembly->piece_count; piece++) {
        Index low[ASSEMBLED_AXES], lengths[ASSEMBLED_AXES], box[ASSEMBLED_AXES], into[ASSEMBLED_AXES], from[ASSEMBLED_AXES];
        Index moves[MOST_LOOKUPS][ASSEMBLED_AXES];
        Lookup lookups[MOST_LOOKUPS];
        char *first = target, *source = piece->data;
        int axis = 0;
        for (; axis < own; axis++) {
            low[axis] = start[axis] > piece->start[axis] ? start[axis] : piece->start[axis];
            lengths[axis] = (end[axis] < piece->end[axis] ? end[axis] : piece->end[axis]) - low[axis];
            if (lengths[axis] <= 0) break;
            first += (low[axis] - start[axis]) * to[axis];
            source += (low[axis] - piece->start[axis]) * piece->strides[axis];
        }
        if (axis < own) continue;
        for (int k = 0; k < long_axes; k++) box[k] = lengths[order[k]], into[k] = to[order[k]], from[k] = piece->strides[order[k]];
        for (int n = 0; n < assembly->lookup_count; n++) {
            const Lookup *given = assembly->lookups + n;
            lookups[n] = (Lookup){given->indices, given->length, given->step, moves[n]};
            for (axis = 0; axis < own; axis++) lookups[n].indices += low[axis] * given->strides[axis];
            for (int k = 0; k < long_axes; k++) moves[n][k] = given->strides[order[k]];
        }
        if (assembly->lookup_count)
            move_indexed(first, into, source, from, lookups, assembly->lookup_count, box, long_axes, assembly->itemsize, GATHER);
        else copy_strided(first, into, 1, source, from, 1, box, long_axes, assembly->itemsize);
    }
}
