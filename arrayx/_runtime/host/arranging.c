#include "arranging.h"

#include <stdlib.h>
#include <string.h>

#include "workers.h"

enum {
    LONG_ROW = 768,       /* bytes from which a row pays for a round of calls, and is not worth copying */
    KERNEL_ROW = 4,       /* elements from which a kernel takes rows where they lie */
    KERNEL_PLANE = 128,   /* and from which rows pay for a call of one */
    STRIP = 256,          /* elements of a transposed row, whose cache lines are still there for the next */
    LINE_COST = 12,       /* in additions, of an element that has a cache line to itself */
    SHARED_FROM = 50000,  /* additions' worth of work for each thread */
    WAKES_FROM = 300000,  /* and for which a sleeping thread is worth waking */
};

/* Whether a step with these strides takes every operand to just past the end of `axis`. */
static int continues(const Program *program, const Index *strides, const Space *space, int axis) {
    const int count = program->operand_count;
    for (int k = 0; k < count; k++)
        if (strides[k] != space->strides[axis * count + k] * space->shape[axis]) return 0;
    return !program->assembles;
}

void arrange(Run *run, Space *space) {
    const Program *program = run->program;
    const int count = program->operand_count;
    int kept[MOST_AXES], reduced[MOST_AXES], kept_count = 0, reduced_count = 0, reduces = 0;
    uint64_t cost[MOST_AXES];
    run->in_halves = 0;
    for (int k = 0; k < count; k++)
        if (program->operands[k].role == REDUCE) reduces = 1, run->in_halves |= program->operands[k].reduction->in_halves;
    for (int axis = 0; axis < space->ndim; axis++) {
        if (space->shape[axis] == 1) continue;
        cost[axis] = 0;
        for (int k = 0; k < count && space->ndim > 1; k++) {
            const Role role = program->operands[k].role;
            cost[axis] += (uint64_t)llabs(space->strides[axis * count + k]) * (role == STORE ? 2 : role == LOAD || role == ASSEMBLE);
        }
        if (space->reduced >> axis & 1) {
            reduced[reduced_count++] = axis;
            continue;
        }
        int place = kept_count++;
        for (; place && cost[kept[place - 1]] < cost[axis]; place--) kept[place] = kept[place - 1];
        kept[place] = axis;
    }
    /* The inner axes fit in a block, or merge into one. */
    int outer = kept_count, even = 1;
    for (Index columns = 1; reduced_count && outer && cost[kept[outer - 1]] < cost[reduced[reduced_count - 1]]; outer--) {
        const Index *strides = space->strides + kept[outer - 1] * count;
        if (run->in_halves) break;
        columns *= space->shape[kept[outer - 1]];
        if (outer < kept_count) even &= continues(program, strides, space, kept[outer]);
        if (columns > program->block && !even) break;
    }

    Index *strides = space->strides + (space->ndim + 2) * count;
    const int *groups[] = {kept, reduced, kept + outer}, sizes[] = {outer, reduced_count, kept_count - outer};
    int ndim = 0, ends[3];
    for (int group = 0; group < 3; group++) {
        const int first = ndim;
        for (int a = 0; a < sizes[group]; a++) {
            const Index length = space->shape[groups[group][a]], *own = space->strides + groups[group][a] * count;
            const int merges = ndim > first && continues(program, strides + (ndim - 1) * count, space, groups[group][a]);
            run->shape[ndim - merges] = merges ? run->shape[ndim - 1] * length : length;
            ndim += !merges;
            for (int k = 0; k < count; k++) strides[(ndim - 1) * count + k] = own[k];
        }
        if (ndim == first && group == reduces) { /* there is always an axis to take pieces of */
            memset(strides + ndim * count, 0, count * sizeof(Index));
            run->shape[ndim++] = 1;
        }
        ends[group] = ndim;
    }
    run->ndim = ndim, run->first_reduced = ends[0], run->first_inner = ends[1];
    run->strides = strides, run->data = space->data, run->assemblies = space->assemblies;
}

/* Whether an operand walks the axes from `first` on with one step, which is `step`. */
static int walks_evenly(const Run *run, const Index *shape, int operand, int first, Index step) {
    for (int axis = run->ndim - 1; axis >= first; step *= shape[axis--])
        if (shape[axis] > 1 && run->strides[axis * run->program->operand_count + operand] != step) return 0;
    return 1;
}

int lies_ready(const Run *run, const Index *shape, int k, int first, Index *step, Index *row) {
    const Operand *operand = &run->program->operands[k];
    const int count = run->program->operand_count, last = run->ndim - 1;
    const Index size = step_of(operand);
    *step = 1, *row = size * shape[last];
    if (operand->role > STORE) return 0;
    if (operand->form == FLAT && operand->role == LOAD && walks_evenly(run, shape, k, first, 0)) {
        *step = 0;
        return 1;
    }
    if (operand->form < ROWS || !run->by_rows) return walks_evenly(run, shape, k, first, size);
    if (shape[last] > 1 && run->strides[last * count + k] != size) return 0;
    Index rows = 1;
    for (int axis = last - 1; axis >= first; rows *= shape[axis--]) {
        if (rows == 1) *row = run->strides[axis * count + k];
        else if (shape[axis] > 1 && run->strides[axis * count + k] != *row * rows) return 0;
    }
    return 1;
}

/* Whether blocks of the axes from `first` on would be copied where those of the later axes alone would not. */
static int needs_copies(const Run *run, int first) {
    Index step, row;
    for (int k = 0; k < run->program->operand_count; k++)
        if (!lies_ready(run, run->shape, k, first, &step, &row) && lies_ready(run, run->shape, k, first + 1, &step, &row))
            return 1;
    return 0;
}

/* Whether `elements` that make up the axes from `first` on are enough for a block. */
static int is_enough(const Run *run, Index elements, int first) {
    if (run->by_rows && first < run->ndim - 1) return elements >= KERNEL_PLANE;
    return elements * run->program->widest >= LONG_ROW;
}

static int has_rows(const Run *run) { return run->shape[run->ndim - 1] >= KERNEL_ROW; }

/* Whether some operand finds the elements of its next row in the cache lines of this one. */
static int transposes(const Run *run) {
    const int count = run->program->operand_count;
    const Index *columns = run->strides + (run->ndim - 1) * count;
    for (int k = 0; k < count && run->ndim > 1; k++)
        if (columns[k - count] && llabs(columns[k - count]) < least(llabs(columns[k]), 64)) return 1;
    return 0;
}

void choose_block(Run *run) {
    const Program *program = run->program;
    const Index *shape = run->shape;
    Index inner = 1;
    int split = run->ndim - 1;
    run->by_rows = program->compiled && has_rows(run);
    run->strip = shape[split];
    if (split >= run->first_inner && shape[split] > program->block)
        run->strip = pieces(shape[split], pieces(shape[split], program->block));
    for (; split >= run->first_inner; split--) inner *= split == run->ndim - 1 ? run->strip : shape[split];
    run->columns = inner;
    while (split > 0 && shape[split] <= program->block / (2 * inner) &&
           !(is_enough(run, inner * shape[split], split) && needs_copies(run, split - 1)))
        inner *= shape[split--];
    run->split = split;
    /* A short second piece would cost a whole round of calls. */
    const Index most = run->first_reduced == run->ndim ? program->block + program->block / 2 : program->block;
    run->piece = inner * shape[split] <= most ? shape[split] : program->block / inner;
    if (is_enough(run, inner, split + 1) && run->piece > 1 && needs_copies(run, split)) run->piece = 1;
    run->block = run->piece * inner;
    if (run->first_reduced == run->ndim && transposes(run)) run->strip = pieces(run->strip, pieces(run->strip, STRIP));
    run->rows = 1;
    for (int axis = run->first_reduced; axis < run->first_inner; axis++) run->rows *= shape[axis];
}

/* Whether threads can each take a stretch of the terms, and leave rows of results that merge in the fixed order. */
static int can_share_terms(const Run *run) {
    if (run->first_reduced || run->first_inner != 1 || run->ndim > 2 || run->strip < run->shape[run->ndim - 1]) return 0;
    for (int k = 0; k < run->program->operand_count; k++) {
        const Operand *operand = &run->program->operands[k];
        if (operand->role == REDUCE && (!operand->reduction->combine || !walks_evenly(run, run->shape, k, 1, operand->itemsize)))
            return 0;
    }
    return 1;
}

int choose_parts(Run *run, int threads) {
    const int count = run->program->operand_count;
    double work = run->program->cost;
    for (int k = 0; k < count; k++) work += LINE_COST * (llabs(run->strides[(run->ndim - 1) * count + k]) >= 64);
    for (int axis = 0; axis < run->ndim; axis++) work *= (double)run->shape[axis];
    run->shared_axis = 0, run->part_length = run->shape[0], run->parts = 1;
    if (threads == 1 || work < 2 * SHARED_FROM || !is_worth_sharing(work, work >= WAKES_FROM)) return 1;
    if (work < (double)threads * SHARED_FROM) threads = (int)(work / SHARED_FROM);
    /* A worker starts later than the caller, and with less in its cache. So the caller must find a part left to take. */
    const int wanted = threads * (work > 16.0 * threads * WAKES_FROM ? MOST_PARTS / MOST_THREADS : 2);
    Index unit = 1;
    int axis = 0;
    if (run->first_reduced) {
        for (int next = 1; next < run->first_reduced && run->shape[axis] < 4 * threads; next++)
            if (run->shape[next] > run->shape[axis]) axis = next;
        if (axis == run->ndim - 1) unit = 64; /* whole cache lines */
    } else if (can_share_terms(run) && run->in_halves) {
        while (run->parts < wanted && run->shape[0] / run->parts > 4 * CHUNK && 2 * run->parts <= MOST_PARTS) run->parts *= 2;
        run->part_length = 0;
        return (int)least(threads, run->parts);
    } else if (can_share_terms(run)) {
        for (unit = CHUNK; pieces(run->shape[0], unit) > least(8 * threads, MOST_PARTS);) unit *= 2;
    } else if (run->first_inner < run->ndim && run->shape[run->ndim - 1] >= 64 * threads) {
        axis = run->ndim - 1, unit = 64;
    } else {
        return 1;
    }
    run->shared_axis = axis;
    run->part_length = unit >= CHUNK ? unit : pieces(pieces(run->shape[axis], wanted), unit) * unit;
    run->parts = (int)pieces(run->shape[axis], run->part_length);
    return (int)least(threads, run->parts);
}

Index find_part(const Run *run, int part, Index *length) {
    Index first = part * run->part_length;
    if (run->part_length) *length = least(run->part_length, *length - first);
    for (int bit = run->part_length ? 0 : run->parts / 2; bit; bit /= 2) {
        const Index half = first_half(*length);
        first += part & bit ? half : 0, *length = part & bit ? *length - half : half;
    }
    return first;
}

int is_plain_plane(const Program *program, const Space *space, int threads) {
    const int count = program->operand_count, last = space->ndim - 1;
    if (!program->only_maps || space->ndim < 1 || space->ndim > 2 || space->shape[last] < KERNEL_ROW) return 0;
    if (threads > 1 && (double)program->cost * space->shape[0] * (last ? space->shape[1] : 1) >= 2 * SHARED_FROM) return 0;
    for (int k = 0; k < count; k++)
        if (space->strides[last * count + k] != step_of(&program->operands[k])) return 0;
    return 1;
}

uint64_t find_pattern(const Program *program, Space *space) {
    const int count = program->operand_count;
    const Index *strides = space->strides;
    uint64_t pattern = 0;
    if (space->ndim == 1) {
        if (space->shape[0] < KERNEL_ROW) return 0;
    } else if (is_plain_plane(program, space, 1)) {
        return 0;
    } else {
        Run run;
        run.program = program;
        arrange(&run, space);
        if (!has_rows(&run)) return 0;
        strides = run.strides + (run.ndim - 1) * count;
    }
    for (int k = 0; k < count && k < 32; k++) {
        const Operand *operand = &program->operands[k];
        pattern |= (uint64_t)(operand->role == LOAD && !strides[k]) << 2 * k;
        pattern |= (uint64_t)(operand->role <= STORE && strides[k] == 2 * operand->itemsize) << (2 * k + 1);
    }
    return pattern;
}
