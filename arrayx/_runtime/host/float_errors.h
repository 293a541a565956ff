/* The processor's flags for floating-point errors. */
#ifndef ARRAYX_FLOAT_ERRORS_H
#define ARRAYX_FLOAT_ERRORS_H

#include <fenv.h>

enum { WARNED_FLAGS = FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID, ERROR_FLAGS = WARNED_FLAGS | FE_UNDERFLOW };

/* The flags that C's own arithmetic raises. Asking the x87 unit too, as `fetestexcept` does, takes far longer. */
#if defined(__x86_64__) && FE_INVALID == 1
#define arithmetic_errors(watched) ((int)__builtin_ia32_stmxcsr() & (watched))
#else
#define arithmetic_errors(watched) fetestexcept(watched)
#endif

/* Leave just these raised, where `arithmetic_errors` sees them. */
static inline void set_errors(int flags) {
    if (arithmetic_errors(WARNED_FLAGS) == flags) return;
    volatile double zero = 0, large = 1e300, result;
    feclearexcept(WARNED_FLAGS);
    if (flags & FE_DIVBYZERO) result = 1 / zero;
    if (flags & FE_OVERFLOW) result = large * large;
    if (flags & FE_INVALID) result = zero / zero;
    (void)result;
}

#endif
