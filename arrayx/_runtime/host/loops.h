/* Loops over one block of elements: those that NumPy has no ufunc for, and the steps of reductions. */
#ifndef ARRAYX_LOOPS_H
#define ARRAYX_LOOPS_H

#include <stddef.h>
#include <stdint.h>

/* Compiles a function twice, and lets the loader choose by the processor. Clang 14 can do that only for a static one. */
#if defined(__x86_64__) && defined(__GLIBC__) && !SANITIZED
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

/* For functions that need vectors with a fused multiply-add, and whether this processor can run those. */
#if defined(__x86_64__)
#define WITH_FMA __attribute__((target("avx2,fma")))
#define HAS_FMA (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#elif defined(__aarch64__)
#define WITH_FMA
#define HAS_FMA 1
#endif

typedef intptr_t Index;

/* The form of NumPy's inner loops. `args` are the inputs and then the output, which may be exactly one of them. An
   input's step is its element's size or 0, and the output's is its element's size. */
typedef void (*Loop)(char **args, const Index *count, const Index *steps, void *data);

/* Terms are combined in one order, whatever the strides, the blocks and the threads: each run of CHUNK terms is dealt
   round LANES totals, those are combined as a tree, and so are the runs. Only a product of floats takes its
   terms one by one, as NumPy's does, since a partial product may overflow where the running one never would.

   The accelerator needs NumPy's two orders of a sum instead. Along an outer axis that is a chain. Along the last it is
   `in_halves`: more than CHUNK terms are cut in two at `first_half`, and so are the halves. */
enum { LANES = 8, CHUNK = 128 };

typedef struct {
    /* totals[k] = totals[k] combined with terms[k] */
    void (*combine)(char *totals, const char *terms, Index count);
    /* The total of each of `count` rows, which have at most CHUNK terms unless they are in no tree. */
    void (*rows)(char *totals, const char *terms, Index count, Index length);
    /* If there is one, it turns a sum of -0.0 into 0.0, and a true byte into 1. */
    void (*finish)(char *totals, Index count);
    /* For index reductions, in place of `combine`: takes rows `first` on of `columns` searches. */
    void (*locate)(char *best, int64_t *at, const char *terms, Index first, Index rows, Index columns);
    int itemsize; /* of a term */
    int any_order;
    enum { AT_THE_END, AT_FALSE, AT_TRUE } stops; /* one term settles a search among booleans */
    /* If there is one, it takes each of `rows` rows of terms into `columns` totals in turn, in place of `combine`. */
    void (*chain)(char *totals, const char *terms, Index rows, Index columns);
    int in_halves; /* `rows` then takes any length, and there is only one column */
} Reduction;

static inline Index first_half(Index length) { return length / 2 - length / 2 % LANES; }

typedef struct {
    const char *op;
    int dtype;
    Loop loop;
} NamedLoop;

/* Dtypes are numbered as in `_ir/dtypes.py`. The look-ups return NULL for what does not exist. */
Loop find_cast(int from, int to);
Loop find_loop(const char *op, int dtype);
Loop find_arithmetic(const char *op, int dtype);
Loop find_division(const char *op, int dtype);
Loop find_among(const NamedLoop *loops, const char *op, int dtype); /* up to one without a name */
const Reduction *find_reduction(const char *op, int dtype);

/* Copy between two walks over `shape`, whose strides are in bytes and lie `*_gap` entries apart. */
void copy_strided(char *target, const Index *target_strides, Index target_gap, const char *source,
                  const Index *source_strides, Index source_gap, const Index *shape, int ndim, int itemsize);

enum { MOST_AXES = 64, MOST_MASK_PARTS = 32 };
typedef enum { GATHER, SCATTER } Motion;

/* A mask, cut into a part for each thread, and how many elements it chooses before each. */
typedef struct {
    const uint8_t *mask;
    Index length, span;
    int parts;
    Index starts[MOST_MASK_PARTS + 1];
} Tally;

/* Returns how many it chooses. With more than one thread, this and the next must not run beside a nest. */
Index tally_mask(Tally *tally, const uint8_t *mask, Index length, int threads);
/* Copy between the chosen elements of `spread` and those of `packed`, which lie `step` apart: for SCATTER that may be 0. */
void move_masked(Tally *tally, char *spread, char *packed, Index step, int itemsize, Motion motion);
/* `first + k * step` for each chosen `k`, up to `most` of them. Returns how many there were. */
Index mask_positions(int64_t *positions, Index most, const uint8_t *mask, Index length, Index first, Index step);

#endif
