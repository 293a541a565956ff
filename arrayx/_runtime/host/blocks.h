/* Running a loop nest over blocks of elements that stay in the processor's first cache. */
#ifndef ARRAYX_BLOCKS_H
#define ARRAYX_BLOCKS_H

#include "assembling.h"
#include "float_errors.h"
#include "loops.h"

enum { MOST_ARGUMENTS = 64 };

/* For a division by zero, an overflow and an invalid value, a set of ops. `_ir/float_errors.py` numbers them. */
enum { ERROR_KINDS = 3 };
typedef struct {
    uint64_t ops[ERROR_KINDS];
} Blame;

/* Adds to `found` the suspects for each of these flags. Threads may share it. */
static inline void lay_blame(Blame *found, const Blame *suspects, int flags) {
    static const int kinds[ERROR_KINDS] = {FE_DIVBYZERO, FE_OVERFLOW, FE_INVALID};
    for (int k = 0; k < ERROR_KINDS; k++)
        if (flags & kinds[k]) __atomic_fetch_or(&found->ops[k], suspects->ops[k], __ATOMIC_RELAXED);
    feclearexcept(WARNED_FLAGS);
}

/* NumPy's loops have more ways to raise the flags than ours. */
static inline int raised_errors(int is_numpys) { return is_numpys ? fetestexcept(WARNED_FLAGS) : arithmetic_errors(WARNED_FLAGS); }

static inline void check_errors(Blame *found, const Blame *suspects, int is_numpys) {
    const int flags = raised_errors(is_numpys);
    if (__builtin_expect(flags, 0)) lay_blame(found, suspects, flags);
}

static inline void forget_errors(int is_numpys) {
    if (raised_errors(is_numpys)) feclearexcept(WARNED_FLAGS);
}

typedef enum { LOAD, STORE, IOTA, ASSEMBLE, REDUCE } Role;

/* How a program's calls take an operand. */
typedef enum {
    FLAT,      /* a run of elements, or one that stands for all */
    DENSE,     /* always a run */
    ROWS,      /* rows, any distance apart, which only kernels can take */
    ROW_HEADS, /* likewise, one element that stands for each row */
    ALTERNATE, /* likewise, every other element of each row, as in a red-black sweep or a part of complex numbers */
} Form;

/* Memory that a nest walks. An iota has no memory: its value is the position that its strides reach. An assembly is
   walked as an iota is, and each block is filled from the position reached. */
typedef struct {
    Role role;
    int itemsize;
    Form form;
    int terms;                  /* the value that a reduction takes, or the number of an assembly */
    const Reduction *reduction;
    Blame suspects;
} Operand;

/* The bytes from one element of a row to the next, as the calls take them. */
static inline Index step_of(const Operand *operand) {
    return operand->form == ROW_HEADS ? 0 : operand->itemsize * (operand->form == ALTERNATE ? 2 : 1);
}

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
    int is_numpys; /* some of its loops clear the flags of errors */
    Blame suspects;
} Instruction;

/* Values are numbered with the operands first, then the scalars, and then the registers, which hold a block each. */
typedef struct {
    int operand_count, scalar_count, register_count, instruction_count;
    int widest;   /* itemsize */
    int is_copy;  /* operand 1 is a store of operand 0, and nothing else is to be done */
    int compiled; /* whether it has kernels */
    int calls_numpy;
    int only_maps; /* every operand is a load or a store */
    int assembles; /* some operand is an assembly, which needs its axes kept apart */
    int cost;     /* of one element, in additions */
    Index block;  /* the most elements in one */
    const Operand *operands;
    const Instruction *instructions;
} Program;

/* A store to a new array that is made only once one of the `errors` has been met, so that it mostly costs nothing.
   `marks` then has a byte for each of the array's `size` elements, which says whether that was stored. */
typedef struct {
    int operand, errors;
    char *marks;
    Index size;
    int state; /* of the marks: 0 while nothing has been stored, 1 while a thread clears them, and then 2 */
} LazyStore;

/* Where a nest's operands lie. No length is 0. `run_nest` rearranges it. */
typedef struct {
    int ndim;
    uint64_t reduced; /* a bit for each axis */
    Index shape[MOST_AXES + 2];
    char **data;    /* of the operands, and then of the scalars */
    Index *strides; /* in bytes, at [axis * operand_count + operand], with room for 2 * (ndim + 2) axes */
    const Assembly *assemblies; /* those of the operands that have one, in order */
    Blame *blame; /* for the errors that it meets. If there is none, it leaves their flags raised */
    LazyStore *lazy; /* if it has one */
} Space;

/* Two bits for each of the first 32 operands: the lower if it stays the same along a row, and the higher if it takes
   every other element. A compiled program suits one pattern. */
uint64_t find_pattern(const Program *program, Space *space);

/* Returns -1, before anything is written, if there is no memory to work in. */
int run_nest(const Program *program, Space *space, int threads);

#endif
