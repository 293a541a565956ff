/* Chooses among the vector routines by the processor. */
#include "functions.h"

#include <string.h>

static inline Loop search(const Function *singles, const Function *doubles, const char *op, int dtype) {
    for (; singles->op; singles++)
        if (singles->dtype == dtype && !strcmp(singles->op, op)) return singles->loop;
    return doubles ? search(doubles, NULL, op, dtype) : NULL;
}

Loop find_function(const char *op, int dtype) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return search(functions_avx512_f32, functions_avx512_f64, op, dtype);
    if (HAS_FMA) return search(functions_avx2_f32, functions_avx2_f64, op, dtype);
#elif defined(__aarch64__)
    return search(functions_neon_f32, functions_neon_f64, op, dtype);
#endif
    return NULL;
}
