/* Our vector routines for exp, log, sin and the like. One source is compiled for each instruction set and real type. */
#ifndef ARRAYX_FUNCTIONS_H
#define ARRAYX_FUNCTIONS_H

#include "loops.h"

/* NULL where NumPy's loop is the better one on this processor. */
Loop find_function(const char *op, int dtype);

typedef struct {
    const char *op; /* NULL ends a list */
    int dtype;
    Loop loop;
} Function;

extern const Function functions_avx2_f32[], functions_avx2_f64[], functions_avx512_f32[], functions_avx512_f64[];
extern const Function functions_neon_f32[], functions_neon_f64[];

#endif
