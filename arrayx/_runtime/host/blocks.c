/* Running a nest that has been arranged, block by block. */
#include "blocks.h"

#include <stdlib.h>
#include <string.h>

#include "arranging.h"
#include "totals.h"
#include "workers.h"

enum {
    ON_STACK = 16384,     /* bytes */
    MOST_KEPT = 16 << 20,
};

/* One operand as a thread sees it. */
typedef struct {
    char *position, *start, *buffer;
    const char *copied; /* what the buffer holds, and how many elements of it */
    Index copied_count;
    int direct;
    Totals totals;
} Cursor;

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
    Index packed[MOST_AXES + 2], step = step_of(operand) ?: operand->itemsize;
    shape += first;
    for (int axis = ndim - 1; axis >= 0; step *= shape[axis--]) packed[axis] = step;
    if (operand->role == IOTA)
        count_positions((int64_t *)cursor->buffer, (intptr_t)cursor->position, shape, strides, count, ndim);
    else if (operand->role == ASSEMBLE)
        assemble(cursor->buffer, packed, 1, run->assemblies + operand->terms, (intptr_t)cursor->position, strides, count,
                 shape, ndim);
    else if (operand->role == LOAD)
        copy_strided(cursor->buffer, packed, 1, cursor->position, strides, count, shape, ndim, operand->itemsize);
    else
        copy_strided(cursor->position, strides, count, cursor->buffer, packed, 1, shape, ndim, operand->itemsize);
}

static int is_lazy(const Run *run, int k) { return run->lazy && run->lazy->operand == k; }

/* Whether the block of the lazy store is to be stored. If so this marks it. */
static int mark_if_due(const Run *run, const Cursor *cursor, const Index *shape) {
    LazyStore *lazy = run->lazy;
    if (!fetestexcept(lazy->errors)) return 0;
    if (__sync_bool_compare_and_swap(&lazy->state, 0, 1)) {
        memset(lazy->marks, 0, lazy->size);
        __atomic_store_n(&lazy->state, 2, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(&lazy->state, __ATOMIC_ACQUIRE) != 2) continue;
    const int k = lazy->operand, count = run->program->operand_count, first = run->split;
    const Index itemsize = run->program->operands[k].itemsize, none = 0;
    Index strides[MOST_AXES + 2];
    for (int axis = first; axis < run->ndim; axis++) strides[axis] = run->strides[axis * count + k] / itemsize;
    copy_strided(lazy->marks + (cursor->position - run->data[k]) / itemsize, strides + first, 1, "\1", &none, 0,
                 shape + first, run->ndim - first, 1);
    return 1;
}

/* True if the rest of the nest can be skipped. */
static int reduce_block(const Run *run, Cursor *cursor, int k, const char *terms, const Index *shape, Index size,
                        Index rows) {
    Totals *totals = &cursor->totals;
    if (run->split >= run->first_reduced) {
        totals_take(totals, cursor->buffer, terms, totals->columns == 1 ? size : size / totals->columns);
        if (run->found && totals_are_settled(totals, cursor->buffer)) *run->found = 1;
        const int is_found = run->found && *run->found;
        if (totals->rows < rows && !is_found) return 0;
        totals_finish(totals, cursor->buffer);
        exchange(run, cursor, k, shape, run->first_inner);
        return is_found;
    }
    Index results[MOST_AXES + 2];
    for (int axis = run->split; axis < run->ndim; axis++)
        results[axis] = axis >= run->first_reduced && axis < run->first_inner ? 1 : shape[axis];
    totals_of_each(totals, cursor->buffer, terms, size / (rows * totals->columns), rows);
    exchange(run, cursor, k, results, run->split);
    return 0;
}

/* Positions are integers while they move, since an iota's is no address and the last step may leave the memory. */
static char *moved(char *position, Index bytes) { return (char *)((uintptr_t)position + (uintptr_t)bytes); }

static void advance(const Run *run, Cursor *cursors, int axis, Index steps) {
    const int count = run->program->operand_count;
    for (int k = 0; k < count; k++) cursors[k].position = moved(cursors[k].position, steps * run->strides[axis * count + k]);
}

/* `lengths` are the block's elements, and then its columns and rows as a kernel sees it. */
static inline void execute(const Program *program, char **values, const Index *steps, const Index *row_strides,
                           const Index *lengths, Blame *blame) {
    for (const Instruction *i = program->instructions; i < program->instructions + program->instruction_count; i++) {
        char *args[MOST_ARGUMENTS];
        Index own[MOST_ARGUMENTS];
        for (int a = 0; a < i->count; a++)
            args[a] = values[i->arguments[a].value], own[a] = steps[i->arguments[a].value] * i->arguments[a].itemsize;
        const int raised = i->is_numpys && !blame ? fetestexcept(ERROR_FLAGS) : 0;
        if (i->count) i->loop(args, lengths, own, i->data);
        else i->loop(values, lengths + 1, row_strides, NULL);
        if (raised && raised & ~fetestexcept(ERROR_FLAGS)) feraiseexcept(raised); /* which is slow */
        if (blame) check_errors(blame, &i->suspects, i->is_numpys);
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
        cursors[k].direct = lies_ready(run, shape, k, split, &steps[k], &row_strides[k]) && !is_lazy(run, k);
        cursors[k].copied_count = 0;
        values[k] = cursors[k].buffer;
        if (!cursors[k].direct) row_strides[k] = step_of(operand) * shape[last] ?: operand->itemsize;
        one_row &= row_strides[k] == step_of(operand) * shape[last];
        if (operand->role == REDUCE)
            totals_start(&cursors[k].totals, operand->reduction, columns, rows, cursors[k].buffer + run->buffer_bytes);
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
        execute(program, values, steps, row_strides, (Index[]){size, is_row ? size : shape[last], is_row ? 1 : size / shape[last]},
                run->blame);
        for (int k = 0; k < count && leftovers; k++) {
            const Operand *operand = &program->operands[k];
            if (operand->role == REDUCE && reduce_block(run, &cursors[k], k, values[operand->terms], shape, size, rows)) return;
            if (operand->role == REDUCE && run->blame) check_errors(run->blame, &operand->suspects, 0);
            if (operand->role == STORE && !cursors[k].direct && (!is_lazy(run, k) || mark_if_due(run, &cursors[k], shape)))
                exchange(run, &cursors[k], k, shape, split);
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
    Index shape[MOST_AXES + 2];
    for (int axis = 0; axis <= last; axis++) shape[axis] = run->shape[axis];
    const Index first = find_part(run, part, shape + shared);
    if (program->is_copy) {
        const Index *strides = run->strides;
        char *to = run->data[1] + first * strides[2 * shared + 1];
        char *from = moved(run->data[0], first * strides[2 * shared]);
        for (Index done = 0, width = shape[last]; done < width; done += run->strip) {
            char *target = to + done * strides[2 * last + 1], *source = moved(from, done * strides[2 * last]);
            shape[last] = least(run->strip, width - done);
            if (program->assembles) assemble(target, strides + 1, 2, run->assemblies, (intptr_t)source, strides, 2, shape, run->ndim);
            else copy_strided(target, strides + 1, 2, source, strides, 2, shape, run->ndim, program->widest);
        }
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
        const Index step = step_of(operand);
        const int direct = strides[k] == step || operand->form == ROW_HEADS;
        values[k] = direct ? space->data[k] : memory + k * bytes, steps[k] = 1;
        if (!direct && operand->role == LOAD)
            copy_strided(values[k], &step, 1, space->data[k], strides + k, 1, &size, 1, operand->itemsize);
    }
    for (int k = count; k < total; k++)
        values[k] = k < first_register ? space->data[k] : memory + k * bytes, steps[k] = k >= first_register;
    execute(program, values, steps, strides, (Index[]){size, size, 1}, space->blame);
    for (int k = 0; k < count; k++) {
        const Operand *operand = &program->operands[k];
        const Index step = step_of(operand);
        if (strides[k] != step && operand->role == STORE)
            copy_strided(space->data[k], strides + k, 1, values[k], &step, 1, &size, 1, operand->itemsize);
    }
    return 1;
}

/* A program that is one kernel keeps nothing between calls, so it has no use for blocks. */
static int run_lone_kernel(const Program *program, const Space *space, int threads) {
    if (!program->compiled || program->instruction_count > 1 || !is_plain_plane(program, space, threads)) return 0;
    const Index rows = space->ndim == 2 ? space->shape[0] : 1, columns = space->shape[space->ndim - 1];
    int one_row = 1;
    for (int k = 0; k < program->operand_count && one_row && rows > 1; k++)
        one_row = space->strides[k] == space->strides[program->operand_count + k] * columns;
    program->instructions->loop(space->data, (Index[]){one_row ? rows * columns : columns, one_row ? 1 : rows},
                                space->strides, NULL);
    if (space->blame) check_errors(space->blame, &program->instructions->suspects, 0);
    return 1;
}

static int only_searches(const Run *run) {
    const Program *program = run->program;
    const Operand *last = program->operands + program->operand_count - 1; /* the results come last */
    if (last->role != REDUCE || last->reduction->stops == AT_THE_END || run->first_reduced || run->first_inner < run->ndim)
        return 0;
    return last == program->operands || (last[-1].role != STORE && last[-1].role != REDUCE);
}

/* The memory to work in is kept between nests, since the system would hand it out afresh, page by page. A nest that
   calls Python may have others run inside it, which find none kept. */
static struct {
    char *memory;
    Index bytes;
} kept;

int run_nest(const Program *program, Space *space, int threads) {
    _Alignas(64) char on_stack[ON_STACK];
    atomic_int found = 0;
    Run run;
    if (space->blame) forget_errors(program->calls_numpy);
    if (!space->lazy && run_lone_kernel(program, space, threads)) return 0;
    if (!space->lazy && space->ndim == 1 && run_lone_block(program, space, on_stack)) return 0;
    run.program = program, run.blame = space->blame, run.lazy = space->lazy;
    arrange(&run, space);
    choose_block(&run);
    run.found = only_searches(&run) ? &found : NULL;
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
        if (run.blame) check_errors(run.blame, &operand->suspects, 0);
        memcpy(run.data[k], partials_of(&run, k, 0), run.columns * operand->itemsize);
    }
    if (kept.memory || allocated_bytes > MOST_KEPT) free(allocated);
    else if (allocated) kept.memory = allocated, kept.bytes = allocated_bytes;
    return 0;
}
