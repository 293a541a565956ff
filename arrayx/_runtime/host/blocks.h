/* Running a loop nest over blocks of elements that stay in the processor's first cache. */
#ifndef ARRAYX_BLOCKS_H
#define ARRAYX_BLOCKS_H

#include "assembling.h"
#include "loops.h"

enum { MOST_ARGUMENTS = 64 };

typedef enum { LOAD, STORE, IOTA, ASSEMBLE, REDUCE } Role;

/* How a program's calls take an operand. */
typedef enum {
    FLAT,      /* a run of elements, or one that stands for all */
    DENSE,     /* always a run */
    ROWS,      /* rows, any distance apart, which only kernels can take */
    ROW_HEADS, /* likewise, one element that stands for each row */
} Form;

/* Memory that a nest walks. An iota has no memory: its value is the position that its strides reach. An assembly is
   walked as an iota is, and each block is filled from the position reached. */
typedef struct {
    Role role;
    int itemsize;
    Form form;
    int terms;                  /* the value that a reduction takes, or the number of an assembly */
    const Reduction *reduction;
} Operand;

typedef struct {
    int value;
    int itemsize;
} Argument;

/* A compiled kernel has no arguments listed. It is given every value, the block's columns and rows, and for each
   operand the bytes from row to row. */
typedef struct {
    Loop loop;
    void *data;
    int count; /* of arguments, the output included */
    const Argument *arguments;
    int clears_flags; /* of floating-point errors, as some of NumPy's loops do. A nest leaves all that it raises set */
} Instruction;

/* Values are numbered with the operands first, then the scalars, and then the registers, which hold a block each. */
typedef struct {
    int operand_count, scalar_count, register_count, instruction_count;
    int widest;   /* itemsize */
    int is_copy;  /* operand 1 is a store of operand 0, and nothing else is to be done */
    int compiled; /* whether it has kernels */
    int only_maps; /* every operand is a load or a store */
    int assembles; /* some operand is an assembly, which needs its axes kept apart */
    int cost;     /* of one element, in additions */
    Index block;  /* the most elements in one */
    const Operand *operands;
    const Instruction *instructions;
} Program;

/* Where a nest's operands lie. No length is 0. `run_nest` rearranges it. */
typedef struct {
    int ndim;
    uint64_t reduced; /* a bit for each axis */
    Index shape[MOST_AXES + 2];
    char **data;    /* of the operands, and then of the scalars */
    Index *strides; /* in bytes, at [axis * operand_count + operand], with room for 2 * (ndim + 2) axes */
    const Assembly *assemblies; /* those of the operands that have one, in order */
} Space;

/* A bit for each of the first 64 operands that stays the same along a row. A compiled program suits one pattern. */
uint64_t find_pattern(const Program *program, Space *space);

/* Returns -1, before anything is written, if there is no memory to work in. */
int run_nest(const Program *program, Space *space, int threads);

#endif
