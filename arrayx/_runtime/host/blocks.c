/* A block is the innermost axes, whole, and a piece of the next one. An operand that is not contiguous over a block is
   copied to or from a buffer, so that every loop sees plain runs of elements however short the rows are. */
#include "blocks.h"

#include <stdlib.h>
#include <string.h>

#include "totals.h"
#include "workers.h"

enum {
    LONG_ROW = 768,       /* bytes from which a row pays for a round of calls, and is not worth copying */
    KERNEL_ROW = 8,       /* elements from which a kernel takes rows where they lie */
    KERNEL_PLANE = 128,   /* and from which rows pay for a call of one */
    LINE_COST = 12,       /* in additions, of an element that has a cache line to itself */
    SHARED_FROM = 50000,  /* additions' worth of work for each thread */
    WAKES_FROM = 300000,  /* and for which a sleeping thread is worth waking */
    ON_STACK = 16384,     /* bytes */
    MOST_KEPT = 16 << 20,
};

/* Axes run [outer kept][reduced][inner kept]. Without a reduction all are outer. */
typedef struct {
    const Program *program;
    int ndim, first_reduced, first_inner;
    int split; /* the axis of which a block takes a piece */
    Index shape[MOST_AXES + 2];
    Index piece, strip; /* the most that a block takes of `split`, and of the last axis if that is an inner one */
    Index block, columns, rows;
    int by_rows; /* whether kernels are given rows of the last axis, and not all of a block as one row */
    const Index *strides;
    char **data;
    /* How it is shared among threads. */
    int shared_axis;
    Index part_length;
    char *partials; /* if the shared axis is reduced: for each reduction, a row of results for each part */
    int parts;
    char *scratch;
    Index scratch_bytes, buffer_bytes;
} Run;

/* One operand as a thread sees it. */
typedef struct {
    char *position, *start, *buffer;
    const char *copied; /* what the buffer holds, and how many elements of it */
    Index copied_count;
    int direct;
    Totals totals;
} Cursor;

static Index least(Index a, Index b) { return a < b ? a : b; }
static Index rounded(Index bytes) { return (bytes + 63) & ~(Index)63; }
static Index pieces(Index length, Index piece) { return (length + piece - 1) / piece; }

/* Whether a step with these strides takes every operand to just past the end of `axis`. */
static int continues(const Index *strides, const Space *space, int axis, int count) {
    for (int k = 0; k < count; k++)
        if (strides[k] != space->strides[axis * count + k] * space->shape[axis]) return 0;
    return 1;
}

/* Order the axes so that memory is walked in sequence, and merge those that every operand crosses as one. Reduced
   axes keep their order, on which the bits of a sum depend. */
static void arrange(Run *run, Space *space) {
    const Program *program = run->program;
    const int count = program->operand_count;
    int kept[MOST_AXES], reduced[MOST_AXES], kept_count = 0, reduced_count = 0, reduces = 0;
    uint64_t cost[MOST_AXES];
    for (int k = 0; k < count; k++) reduces |= program->operands[k].role == REDUCE;
    for (int axis = 0; axis < space->ndim; axis++) {
        if (space->shape[axis] == 1) continue;
        cost[axis] = 0;
        for (int k = 0; k < count && space->ndim > 1; k++) {
            const Role role = program->operands[k].role;
            cost[axis] += (uint64_t)labs(space->strides[axis * count + k]) * (role == LOAD ? 1 : role == STORE ? 2 : 0);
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
        columns *= space->shape[kept[outer - 1]];
        if (outer < kept_count) even &= continues(strides, space, kept[outer], count);
        if (columns > program->block && !even) break;
    }

    Index *strides = space->strides + (space->ndim + 2) * count;
    const int *groups[] = {kept, reduced, kept + outer}, sizes[] = {outer, reduced_count, kept_count - outer};
    int ndim = 0, ends[3];
    for (int group = 0; group < 3; group++) {
        const int first = ndim;
        for (int a = 0; a < sizes[group]; a++) {
            const Index length = space->shape[groups[group][a]], *own = space->strides + groups[group][a] * count;
            const int merges = ndim > first && continues(strides + (ndim - 1) * count, space, groups[group][a], count);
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
    run->strides = strides, run->data = space->data;
}

/* Whether an operand walks the axes from `first` on with one step, which is `step`. */
static int walks_evenly(const Run *run, const Index *shape, int operand, int first, Index step) {
    for (int axis = run->ndim - 1; axis >= first; step *= shape[axis--])
        if (shape[axis] > 1 && run->strides[axis * run->program->operand_count + operand] != step) return 0;
    return 1;
}

/* Whether the calls can take an operand's block, of the axes from `first` on, where it lies. If so `step` is 0 for
   one element that stands for all, and `row` the bytes from row to row. */
static int lies_ready(const Run *run, const Index *shape, int k, int first, Index *step, Index *row) {
    const Operand *operand = &run->program->operands[k];
    const int count = run->program->operand_count, last = run->ndim - 1;
    const Index size = operand->form == ROW_HEADS ? 0 : operand->itemsize;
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

static void choose_block(Run *run) {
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
    run->piece = inner * shape[split] <= program->block ? shape[split] : program->block / inner;
    if (is_enough(run, inner, split + 1) && run->piece > 1 && needs_copies(run, split)) run->piece = 1;
    run->block = run->piece * inner;
    run->rows = 1;
    for (int axis = run->first_reduced; axis < run->first_inner; axis++) run->rows *= shape[axis];
}

static void count_positions(int64_t *out, int64_t start, const Index *shape, const Index *strides, int gap, int ndim) {
    Index inner = 1;
    for (int axis = 1; axis < ndim; axis++) inner *= shape[axis];
    if (ndim == 1)
        for (Index i = 0, length = *shape, step = *strides; i < length; i++) out[i] = start + i * step;
    else
        for (Index i = 0; i < *shape; i++)
            count_positions(out + i * inner, start + i * *strides, shape + 1, strides + gap, gap, ndim - 1);
}

/* Copy between a buffer and the block of operand `k`, whose axes from `first` on have the lengths in `shape`. */
static void exchange(const Run *run, const Cursor *cursor, int k, const Index *shape, int first) {
    const Operand *operand = &run->program->operands[k];
    const int count = run->program->operand_count, ndim = run->ndim - first - (operand->form == ROW_HEADS);
    const Index *strides = run->strides + first * count + k;
    Index packed[MOST_AXES + 2], step = operand->itemsize;
    shape += first;
    for (int axis = ndim - 1; axis >= 0; step *= shape[axis--]) packed[axis] = step;
    if (operand->role == IOTA)
        count_positions((int64_t *)cursor->buffer, (intptr_t)cursor->position, shape, strides, count, ndim);
    else if (operand->role == LOAD)
        copy_strided(cursor->buffer, packed, 1, cursor->position, strides, count, shape, ndim, operand->itemsize);
    else
        copy_strided(cursor->position, strides, count, cursor->buffer, packed, 1, shape, ndim, operand->itemsize);
}

static void reduce_block(const Run *run, Cursor *cursor, int k, const char *terms, const Index *shape, Index size,
                         Index rows) {
    Totals *totals = &cursor->totals;
    if (run->split >= run->first_reduced) {
        totals_take(totals, cursor->buffer, terms, totals->columns == 1 ? size : size / totals->columns);
        if (totals->rows < rows) return;
        totals_finish(totals, cursor->buffer);
        exchange(run, cursor, k, shape, run->first_inner);
        return;
    }
    Index results[MOST_AXES + 2];
    for (int axis = run->split; axis < run->ndim; axis++)
        results[axis] = axis >= run->first_reduced && axis < run->first_inner ? 1 : shape[axis];
    totals_of_each(totals, cursor->buffer, terms, size / (rows * totals->columns), rows);
    exchange(run, cursor, k, results, run->split);
}

/* Positions are integers while they move, since an iota's is no address and the last step may leave the memory. */
static char *moved(char *position, Index bytes) { return (char *)((uintptr_t)position + (uintptr_t)bytes); }

static void advance(const Run *run, Cursor *cursors, int axis, Index steps) {
    const int count = run->program->operand_count;
    for (int k = 0; k < count; k++) cursors[k].position = moved(cursors[k].position, steps * run->strides[axis * count + k]);
}

/* `lengths` are the block's elements, and then its columns and rows as a kernel sees it. */
static inline void execute(const Program *program, char **values, const Index *steps, const Index *row_strides,
                           const Index *lengths) {
    for (const Instruction *i = program->instructions; i < program->instructions + program->instruction_count; i++) {
        char *args[MOST_ARGUMENTS];
        Index own[MOST_ARGUMENTS];
        for (int a = 0; a < i->count; a++)
            args[a] = values[i->arguments[a].value], own[a] = steps[i->arguments[a].value] * i->arguments[a].itemsize;
        if (i->count) i->loop(args, lengths, own, i->data);
        else i->loop(values, lengths + 1, row_strides, NULL);
    }
}

/* Walk a box of the nest, with the lengths `whole`, from each cursor's position. */
static void walk(const Run *run, Cursor *cursors, char **values, Index *steps, Index *row_strides, const Index *whole) {
    const Program *program = run->program;
    const int count = program->operand_count, split = run->split, last = run->ndim - 1;
    int one_row = 1; /* whether a kernel can take all of a block as one */
    Index shape[MOST_AXES + 2], index[MOST_AXES + 2], inner = 1, columns = 1, rows = 1;
    for (int axis = 0; axis < run->ndim; axis++) {
        shape[axis] = whole[axis], index[axis] = 0;
        if (axis > split) inner *= whole[axis];
        if (axis >= run->first_inner) columns *= whole[axis];
        else if (axis >= run->first_reduced) rows *= whole[axis];
    }
    shape[split] = least(run->piece, whole[split]);
    for (int k = 0; k < count; k++) {
        const Operand *operand = &program->operands[k];
        cursors[k].direct = lies_ready(run, shape, k, split, &steps[k], &row_strides[k]);
        cursors[k].copied_count = 0;
        values[k] = cursors[k].buffer;
        if (!cursors[k].direct) row_strides[k] = operand->itemsize * (operand->form == ROW_HEADS ? 1 : shape[last]);
        one_row &= operand->form == ROW_HEADS ? !row_strides[k] : row_strides[k] == operand->itemsize * shape[last];
        if (operand->role == REDUCE)
            totals_start(&cursors[k].totals, operand->reduction, columns, cursors[k].buffer + run->buffer_bytes);
    }
    for (int axis = split; axis >= 0;) {
        shape[split] = least(run->piece, whole[split] - index[split]);
        const Index size = shape[split] * inner;
        int leftovers = 0;
        for (int k = 0; k < count; k++) {
            Cursor *cursor = &cursors[k];
            const Role role = program->operands[k].role;
            if (cursor->direct) {
                values[k] = cursor->position;
            } else if (role == STORE || role == REDUCE) {
                leftovers = 1;
            } else if (cursor->copied_count < size || cursor->copied != cursor->position) {
                exchange(run, cursor, k, shape, split);
                cursor->copied = cursor->position, cursor->copied_count = size;
            }
        }
        const int is_row = one_row || split == last;
        execute(program, values, steps, row_strides, (Index[]){size, is_row ? size : shape[last], is_row ? 1 : size / shape[last]});
        for (int k = 0; k < count && leftovers; k++) {
            const Operand *operand = &program->operands[k];
            if (operand->role == REDUCE) reduce_block(run, &cursors[k], k, values[operand->terms], shape, size, rows);
            else if (operand->role == STORE && !cursors[k].direct) exchange(run, &cursors[k], k, shape, split);
        }
        for (axis = split; axis >= 0; axis--) {
            const Index step = axis == split ? shape[split] : 1;
            if (index[axis] + step < whole[axis]) {
                index[axis] += step;
                advance(run, cursors, axis, step);
                break;
            }
            if (axis) advance(run, cursors, axis, -index[axis]);
            index[axis] = 0;
        }
    }
}

static Index header_bytes(const Program *program) {
    const Index values = program->operand_count + program->scalar_count + program->register_count;
    return rounded(program->operand_count * sizeof(Cursor) + values * (sizeof(char *) + 2 * sizeof(Index)));
}

static Index state_bytes(const Run *run, const Operand *operand) {
    if (operand->role != REDUCE) return 0;
    /* The last strip may have a single column, whose state is laid out differently. */
    return rounded(totals_bytes(operand->reduction, run->columns, run->rows) + totals_bytes(operand->reduction, 1, 1));
}

static char *partials_of(const Run *run, int operand, int part) {
    return run->partials + (operand * run->parts * 16 + part * run->program->operands[operand].itemsize) * run->columns;
}

static void run_part(void *job, int part, int thread) {
    const Run *run = job;
    const Program *program = run->program;
    const int count = program->operand_count, first_register = count + program->scalar_count;
    const int total = first_register + program->register_count;
    const int shared = run->shared_axis, last = run->ndim - 1;
    const Index first = part * run->part_length;
    Index shape[MOST_AXES + 2];
    for (int axis = 0; axis <= last; axis++) shape[axis] = run->shape[axis];
    shape[shared] = least(run->part_length, shape[shared] - first);
    if (program->is_copy) {
        const Index *strides = run->strides;
        copy_strided(run->data[1] + first * strides[2 * shared + 1], strides + 1, 2,
                     run->data[0] + first * strides[2 * shared], strides, 2, shape, run->ndim, program->widest);
        return;
    }
    char *memory = run->scratch + thread * run->scratch_bytes;
    Cursor *cursors = (Cursor *)memory;
    char **values = (char **)(cursors + count);
    Index *steps = (Index *)(values + total);
    memory += header_bytes(program);
    for (int k = count; k < first_register; k++) values[k] = run->data[k], steps[k] = 0;
    for (int k = first_register; k < total; k++, memory += run->buffer_bytes) values[k] = memory, steps[k] = 1;
    for (int k = 0; k < count; k++) {
        cursors[k].buffer = memory;
        cursors[k].start = moved(run->data[k], first * run->strides[shared * count + k]);
        if (run->partials && program->operands[k].role == REDUCE) cursors[k].start = partials_of(run, k, part);
        memory += run->buffer_bytes + state_bytes(run, &program->operands[k]);
    }
    for (Index done = 0, width = shape[last]; done < width; done += run->strip) {
        shape[last] = least(run->strip, width - done);
        for (int k = 0; k < count; k++) cursors[k].position = moved(cursors[k].start, done * run->strides[last * count + k]);
        walk(run, cursors, values, steps, steps + total, shape);
    }
}

/* Whether threads can each take a stretch of the terms, and leave rows of results that merge in the fixed order. */
static int can_share_terms(const Run *run) {
    if (run->first_reduced || run->first_inner != 1 || run->ndim > 2 || run->strip < run->shape[run->ndim - 1]) return 0;
    for (int k = 0; k < run->program->operand_count; k++) {
        const Operand *operand = &run->program->operands[k];
        if (operand->role == REDUCE && (operand->reduction->locate || !walks_evenly(run, run->shape, k, 1, operand->itemsize)))
            return 0;
    }
    return 1;
}

/* Cut one axis into parts. Returns how many threads are worth waking. */
static int choose_parts(Run *run, int threads) {
    const int count = run->program->operand_count;
    double work = run->program->cost;
    for (int k = 0; k < count; k++) work += LINE_COST * (labs(run->strides[(run->ndim - 1) * count + k]) >= 64);
    for (int axis = 0; axis < run->ndim; axis++) work *= (double)run->shape[axis];
    run->shared_axis = 0, run->part_length = run->shape[0], run->parts = 1;
    if (threads == 1 || work < 2 * SHARED_FROM || !(work >= WAKES_FROM || comes_in_a_stream())) return 1;
    if (work < (double)threads * SHARED_FROM) threads = (int)(work / SHARED_FROM);
    const int wanted = threads * (work > 16.0 * threads * WAKES_FROM ? MOST_PARTS / MOST_THREADS : 1);
    Index unit = 1;
    int axis = 0;
    if (run->first_reduced) {
        for (int next = 1; next < run->first_reduced && run->shape[axis] < 4 * threads; next++)
            if (run->shape[next] > run->shape[axis]) axis = next;
        if (axis == run->ndim - 1) unit = 64; /* whole cache lines */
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

/* A nest that is one block along one axis, as most short statements are, has nothing to arrange or to walk. */
static int run_lone_block(const Program *program, const Space *space, char *memory) {
    enum { MOST_VALUES = 64 };
    const int count = program->operand_count, first_register = count + program->scalar_count;
    const int total = first_register + program->register_count;
    const Index size = space->shape[0], bytes = rounded(size * program->widest) + 64, *strides = space->strides;
    char *values[MOST_VALUES];
    Index steps[MOST_VALUES];
    if (!program->only_maps || size > program->block || total > MOST_VALUES || total * bytes > ON_STACK)
        return 0;
    for (int k = 0; k < count; k++) {
        const Operand *operand = &program->operands[k];
        const Index itemsize = operand->itemsize;
        const int direct = strides[k] == itemsize || operand->form == ROW_HEADS;
        values[k] = direct ? space->data[k] : memory + k * bytes, steps[k] = 1;
        if (!direct && operand->role == LOAD)
            copy_strided(values[k], &itemsize, 1, space->data[k], strides + k, 1, &size, 1, itemsize);
    }
    for (int k = count; k < total; k++)
        values[k] = k < first_register ? space->data[k] : memory + k * bytes, steps[k] = k >= first_register;
    execute(program, values, steps, strides, (Index[]){size, size, 1});
    for (int k = 0; k < count; k++) {
        const Index itemsize = program->operands[k].itemsize;
        if (strides[k] != itemsize && program->operands[k].role == STORE)
            copy_strided(space->data[k], strides + k, 1, values[k], &itemsize, 1, &size, 1, itemsize);
    }
    return 1;
}

uint64_t find_pattern(const Program *program, Space *space) {
    const int count = program->operand_count;
    const Index *strides = space->strides;
    uint64_t pattern = 0;
    if (space->ndim == 1) {
        if (space->shape[0] < KERNEL_ROW) return 0;
    } else {
        Run run;
        run.program = program;
        arrange(&run, space);
        if (!has_rows(&run)) return 0;
        strides = run.strides + (run.ndim - 1) * count;
    }
    for (int k = 0; k < count && k < 64; k++) pattern |= (uint64_t)(program->operands[k].role == LOAD && !strides[k]) << k;
    return pattern;
}

/* The memory to work in is kept between nests, since the system would hand it out afresh, page by page. A nest that
   calls Python may have others run inside it, which find none kept. */
static struct {
    char *memory;
    Index bytes;
} kept;

int run_nest(const Program *program, Space *space, int threads) {
    _Alignas(64) char on_stack[ON_STACK];
    Run run;
    if (space->ndim == 1 && run_lone_block(program, space, on_stack)) return 0;
    run.program = program;
    arrange(&run, space);
    choose_block(&run);
    threads = choose_parts(&run, (int)least(threads, MOST_THREADS));

    const int count = program->operand_count;
    const int merges = run.parts > 1 && run.shared_axis >= run.first_reduced && run.shared_axis < run.first_inner;
    /* The spare cache line keeps NumPy's loops from taking neighbouring buffers for overlapping ones. */
    run.buffer_bytes = rounded(run.block * program->widest) + 64;
    run.scratch_bytes = header_bytes(program) + (count + program->register_count) * run.buffer_bytes;
    for (int k = 0; k < count; k++) run.scratch_bytes += state_bytes(&run, &program->operands[k]);
    if (program->is_copy) run.scratch_bytes = 0;
    const Index bytes = threads * run.scratch_bytes + merges * count * run.parts * run.columns * 16;
    char *allocated = NULL;
    Index allocated_bytes = bytes > kept.bytes ? bytes : kept.bytes;
    if (bytes > ON_STACK) {
        if (bytes > kept.bytes) free(kept.memory);
        allocated = bytes > kept.bytes ? malloc(bytes + 64) : kept.memory;
        kept.memory = NULL, kept.bytes = 0;
        if (!allocated) return -1;
    }
    run.scratch = allocated ? (char *)rounded((Index)allocated) : on_stack;
    run.partials = merges ? run.scratch + threads * run.scratch_bytes : NULL;

    if (run.parts > 1) share(run_part, &run, run.parts, threads);
    else run_part(&run, 0, 0);
    for (int k = 0; k < count && merges; k++) {
        const Operand *operand = &program->operands[k];
        if (operand->role != REDUCE) continue;
        totals_merge(operand->reduction, partials_of(&run, k, 0), run.parts, run.columns);
        memcpy(run.data[k], partials_of(&run, k, 0), run.columns * operand->itemsize);
    }
    if (kept.memory || allocated_bytes > MOST_KEPT) free(allocated);
    else if (allocated) kept.memory = allocated, kept.bytes = allocated_bytes;
    return 0;
}
