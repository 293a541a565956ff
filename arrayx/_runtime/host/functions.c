/* Chooses among the vector routines by the processor. */
#include "functions.h"

#include <string.h>

#ifdef __x86_64__
static Loop search(const Function *list, const char *op, int dtype) {
    for (; list->op; list++)
        if (list->dtype == dtype && !strcmp(list->op, op)) return list->loop;
    return NULL;
}
#endif

Loop find_function(const char *op, int dtype) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        const int wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
        const Loop loop = search(wide ? functions_avx512_f32 : functions_avx2_f32, op, dtype);
        return loop ? loop : search(wide ? functions_avx512_f64 : functions_avx2_f64, op, dtype);
    }
#endif
    return NULL;
}
