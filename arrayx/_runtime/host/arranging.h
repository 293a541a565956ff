/* How a nest is cut into blocks, and shared among threads.

   A block is the innermost axes, whole, and a piece of the next one. An operand that is not contiguous over a block is
   copied to or from a buffer, so that every loop sees plain runs of elements however short the rows are. */
#ifndef ARRAYX_ARRANGING_H
#define ARRAYX_ARRANGING_H

#include <stdatomic.h>

#include "blocks.h"

/* Axes run [outer kept][reduced][inner kept]. Without a reduction all are outer. */
typedef struct {
    const Program *program;
    Blame *blame;
    LazyStore *lazy;
    int ndim, first_reduced, first_inner;
    int split; /* the axis of which a block takes a piece */
    Index shape[MOST_AXES + 2];
    Index piece, strip; /* the most that a block takes of `split`, and of the last axis if that is an inner one */
    Index block, columns, rows;
    int by_rows; /* whether kernels are given rows of the last axis, and not all of a block as one row */
    const Index *strides;
    char **data;
    const Assembly *assemblies;
    atomic_int *found; /* if all that the nest does is to look for one boolean: whether some thread has it */
    /* How it is shared among threads. */
    int shared_axis;
    Index part_length; /* or 0 if the parts are those of a sum in halves */
    int in_halves;
    char *partials; /* if the shared axis is reduced: for each reduction, a row of results for each part */
    int parts;
    char *scratch;
    Index scratch_bytes, buffer_bytes;
} Run;

static inline Index least(Index a, Index b) { return a < b ? a : b; }
static inline Index rounded(Index bytes) { return (bytes + 63) & ~(Index)63; }
static inline Index pieces(Index length, Index piece) { return (length + piece - 1) / piece; }

/* Order the axes so that memory is walked in sequence, and merge those that every operand crosses as one. Reduced
   axes keep their order, on which the bits of a sum depend. */
void arrange(Run *run, Space *space);
void choose_block(Run *run);
/* Cut one axis into parts. Returns how many threads are worth waking. */
int choose_parts(Run *run, int threads);
/* Where a part begins along the shared axis. `length` is that of the axis, and becomes that of the part. */
Index find_part(const Run *run, int part, Index *length);
/* Whether the calls can take an operand's block, of the axes from `first` on, where it lies. If so `step` is 0 for
   one element that stands for all, and `row` the bytes from row to row. */
int lies_ready(const Run *run, const Index *shape, int k, int first, Index *step, Index *row);
/* Whether a nest is too short to share, and is rows that a kernel can take as they are. */
int is_plain_plane(const Program *program, const Space *space, int threads);

#endif
