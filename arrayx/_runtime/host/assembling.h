/* Operands that no single set of strides can describe: those that are joined from pieces, and gathers. */
#ifndef ARRAYX_ASSEMBLING_H
#define ARRAYX_ASSEMBLING_H

#include "loops.h"

enum { MOST_LOOKUPS = 4, ASSEMBLED_AXES = 5 };

/* Indices, which have been checked, into an axis whose elements lie `step` bytes apart. */
typedef struct {
    const int64_t *indices;
    Index length, step;   /* a negative index has `length` added */
    const Index *strides; /* of the indices, in elements */
} Lookup;

/* The box of an operand from `start` up to `end`, whose first element is at `data`. */
typedef struct {
    char *data;
    Index start[ASSEMBLED_AXES], end[ASSEMBLED_AXES], strides[ASSEMBLED_AXES];
} Piece;

/* Pieces that tile `shape`. A gather is one piece, to whose addresses the lookups add. */
typedef struct {
    int ndim, piece_count, lookup_count, itemsize;
    const Index *shape;
    Piece *pieces;
    Lookup lookups[MOST_LOOKUPS];
} Assembly;

int indices_fit(const int64_t *indices, Index count, Index length);

/* Copy between a walk over `packed` and one over `spread` to which the lookups add. A scatter goes in C order. */
void move_indexed(char *packed, const Index *packed_strides, char *spread, const Index *spread_strides,
                  const Lookup *lookups, int lookup_count, const Index *shape, int ndim, int itemsize, Motion motion);

/* Likewise a gather, of which each of at most `threads` threads takes some of the first axis. */
void gather_shared(char *packed, const Index *packed_strides, char *spread, const Index *spread_strides,
                   const Lookup *lookups, int lookup_count, const Index *shape, int ndim, int itemsize, int threads);

/* Copy a box of an assembly to `target`. The box begins at the C-order `position`, and each of its `ndim` axes is one of
   the assembly's, along which the position moves by `steps`. The entries of both strides lie `*_gap` apart. */
void assemble(char *target, const Index *target_strides, Index target_gap, const Assembly *assembly, Index position,
              const Index *steps, Index step_gap, const Index *shape, int ndim);

#endif
