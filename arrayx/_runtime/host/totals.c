#include "totals.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CUTS = 64 };

static Index least(Index a, Index b) { return a < b ? a : b; }

static Index lanes_bytes(const Reduction *reduction, Index columns) {
    return (columns == 1 ? CHUNK : LANES * columns) * reduction->itemsize;
}

Index totals_bytes(const Reduction *reduction, Index columns, Index rows) {
    const int levels = 64 - __builtin_clzll((rows / CHUNK) | 1);
    if (reduction->in_halves) return lanes_bytes(reduction, 1) + 2 * MOST_CUTS * sizeof(Index);
    return lanes_bytes(reduction, columns) + levels * columns * reduction->itemsize;
}

void totals_start(Totals *totals, const Reduction *reduction, Index columns, Index rows, char *memory) {
    *totals = (Totals){reduction, columns, 0, memory, memory + lanes_bytes(reduction, columns), rows, rows};
    if (reduction->in_halves) totals->second_halves = (Index *)totals->tree + MOST_CUTS;
}

/* A piece that lies whole among these terms is summed where it is. Only a short one is kept for the next terms. */
static void take_in_halves(Totals *totals, char *results, const char *terms, Index rows) {
    const Reduction *reduction = totals->reduction;
    const Index size = reduction->itemsize;
    for (Index taken; rows; rows -= taken, terms += taken * size) {
        while (totals->next > CHUNK && totals->next > rows) {
            totals->second_halves[totals->depth++] = totals->next - first_half(totals->next);
            totals->next = first_half(totals->next);
        }
        taken = least(rows, totals->next - totals->held);
        if (taken < totals->next) memcpy(totals->lanes + totals->held * size, terms, taken * size);
        if ((totals->held += taken) < totals->next) return;
        reduction->rows(results, taken < totals->next ? totals->lanes : terms, 1, totals->next);
        for (; totals->depth && !totals->second_halves[totals->depth - 1]; totals->depth--)
            reduction->combine(results, totals->tree + (totals->depth - 1) * size, 1);
        totals->held = 0, totals->next = totals->length;
        if (!totals->depth) return;
        memcpy(totals->tree + (totals->depth - 1) * size, results, size);
        totals->next = totals->second_halves[totals->depth - 1];
        totals->second_halves[totals->depth - 1] = 0;
    }
}

/* Add to the tree the total of the 2^height chunks that have just ended. */
static void plant(Totals *totals, const char *total, int height) {
    const Index bytes = totals->columns * totals->reduction->itemsize;
    char *level = totals->tree + height * bytes;
    for (Index before = (totals->rows / CHUNK >> height) - 1; before & 1; before >>= 1, level += bytes) {
        totals->reduction->combine(level, total, totals->columns);
        total = level;
    }
    memcpy(level, total, bytes);
}

/* Leave in the first lane the total of a chunk that has `length` rows. */
static void gather_lanes(Totals *totals, Index length) {
    const Reduction *reduction = totals->reduction;
    const Index columns = totals->columns;
    if (columns == 1) {
        reduction->rows(totals->lanes, totals->lanes, 1, length);
        return;
    }
    for (Index half = LANES / 2, used = least(length, LANES); half; used = least(used, half), half /= 2)
        if (used > half)
            reduction->combine(totals->lanes, totals->lanes + half * columns * reduction->itemsize, (used - half) * columns);
}

void totals_take(Totals *totals, char *results, const char *terms, Index rows) {
    const Reduction *reduction = totals->reduction;
    const Index columns = totals->columns, bytes = columns * reduction->itemsize;
    _Alignas(16) char found[32 * 16];
    if (reduction->locate) {
        reduction->locate(totals->lanes, (int64_t *)results, terms, totals->rows, rows, columns);
        totals->rows += rows;
        return;
    }
    if (reduction->in_halves) {
        take_in_halves(totals, results, terms, rows);
        totals->rows += rows;
        return;
    }
    if (reduction->chain) {
        const int is_first = totals->rows == 0;
        if (is_first) memcpy(results, terms, bytes);
        reduction->chain(results, terms + is_first * bytes, rows - is_first, columns);
        totals->rows += rows;
        return;
    }
    if (columns == 1 && reduction->any_order) {
        reduction->rows(totals->rows ? found : results, terms, 1, rows);
        if (totals->rows) reduction->combine(results, found, 1);
        totals->rows += rows;
        return;
    }
    for (Index taken; rows; rows -= taken, terms += taken * bytes) {
        const Index position = totals->rows % CHUNK;
        if (columns == 1 && position == 0 && rows >= CHUNK) {
            Index chunks = least(rows / CHUNK, 32);
            int height = 0;
            taken = chunks * CHUNK;
            reduction->rows(found, terms, chunks, CHUNK);
            for (; ((chunks | totals->rows / CHUNK >> height) & 1) == 0; height++) /* the tree's lowest levels */
                reduction->rows(found, found, chunks /= 2, 2);
            for (Index k = 0; k < chunks; k++) {
                totals->rows += CHUNK << height;
                plant(totals, found + k * bytes, height);
            }
            continue;
        }
        const Index lanes = columns == 1 ? CHUNK : LANES, lane = position & (lanes - 1);
        taken = least(rows, lanes - lane);
        if (position < lanes) memcpy(totals->lanes + lane * bytes, terms, taken * bytes);
        else reduction->combine(totals->lanes + lane * bytes, terms, taken * columns);
        if ((totals->rows += taken) % CHUNK == 0) {
            gather_lanes(totals, CHUNK);
            plant(totals, totals->lanes, 0);
        }
    }
}

int totals_are_settled(const Totals *totals, const char *results) {
    const Reduction *reduction = totals->reduction;
    return reduction->stops == (*(reduction->locate ? totals->lanes : results) ? AT_TRUE : AT_FALSE);
}

static void tidy(const Reduction *reduction, char *results, Index count) {
    if (reduction->finish) reduction->finish(results, count);
}

static int has_chunks(const Reduction *reduction, Index columns) {
    return !reduction->locate && !reduction->chain && !reduction->in_halves && !(columns == 1 && reduction->any_order);
}

void totals_finish(Totals *totals, char *results) {
    const Reduction *reduction = totals->reduction;
    const Index columns = totals->columns, bytes = columns * reduction->itemsize;
    if (has_chunks(reduction, columns)) {
        char *total = NULL, *level = totals->tree;
        if (totals->rows % CHUNK) {
            gather_lanes(totals, totals->rows % CHUNK);
            total = totals->lanes;
        }
        for (Index chunks = totals->rows / CHUNK; chunks; chunks >>= 1, level += bytes) {
            if (!(chunks & 1)) continue;
            if (total) reduction->combine(level, total, columns);
            total = level;
        }
        memcpy(results, total, bytes);
    }
    tidy(reduction, results, columns);
    totals->rows = 0;
}

void totals_of_each(Totals *totals, char *results, const char *terms, Index count, Index rows) {
    const Reduction *reduction = totals->reduction;
    const Index bytes = totals->columns * reduction->itemsize;
    if (totals->columns == 1 && (rows <= CHUNK || !has_chunks(reduction, 1))) {
        reduction->rows(results, terms, count, rows);
        tidy(reduction, results, count);
        return;
    }
    const Index step = reduction->locate ? totals->columns * (Index)sizeof(int64_t) : bytes;
    for (Index k = 0; k < count; k++) {
        totals_take(totals, results + k * step, terms + k * rows * bytes, rows);
        totals_finish(totals, results + k * step);
    }
}

int totals_at_once(const Reduction *reduction, char *results, const char *terms, Index count, Index rows, Index columns) {
    _Alignas(64) char on_stack[1 << 14];
    const Index bytes = totals_bytes(reduction, columns, rows);
    char *memory = bytes > (Index)sizeof on_stack ? malloc(bytes) : on_stack;
    Totals totals;
    if (!memory) return -1;
    totals_start(&totals, reduction, columns, rows, memory);
    totals_of_each(&totals, results, terms, count, rows);
    if (memory != on_stack) free(memory);
    return 0;
}

void totals_merge(const Reduction *reduction, char *results, Index count, Index columns) {
    const Index bytes = columns * reduction->itemsize;
    for (Index gap = 1; gap < count; gap *= 2)
        for (Index k = 0; k + gap < count; k += 2 * gap)
            reduction->combine(results + k * bytes, results + (k + gap) * bytes, columns);
}
