/* Arithmetic that the compiled tier does too, where NumPy's loops would give other bits or take longer. */
#include <string.h>

#include "loops.h"
#include "types.h"

#define EACH(T, left, right, expression)         \
    _Pragma("omp simd")                          \
    for (Index i = 0; i < n; i++) {              \
        const T a = left, b = right;             \
        (void)b, out[i] = expression;            \
    }

/* `expression` is in terms of the inputs `a` and `b`. */
#define BINARY(op, T, expression)                                                                   \
    VECTORISED static void op##_##T(char **args, const Index *count, const Index *steps, void *data) { \
        const T *x = (const T *)args[0], *y = (const T *)args[1], x0 = *x, y0 = *y;                 \
        T *out = (T *)args[2];                                                                      \
        const Index n = *count;                                                                     \
        if (steps[0] && steps[1]) { EACH(T, x[i], y[i], expression) }                               \
        else if (steps[0]) { EACH(T, x[i], y0, expression) }                                        \
        else if (steps[1]) { EACH(T, x0, y[i], expression) }                                        \
        else { EACH(T, x0, y0, expression) }                                                        \
    }

#define UNARY(op, T, expression)                                                                    \
    VECTORISED static void op##_##T(char **args, const Index *count, const Index *steps, void *data) { \
        const T *x = (const T *)args[0], x0 = *x;                                                   \
        T *out = (T *)args[1];                                                                      \
        const Index n = *count;                                                                     \
        if (*steps) { EACH(T, x[i], a, expression) }                                                \
        else { EACH(T, x0, a, expression) }                                                         \
    }

#define REAL(T)                                     \
    BINARY(add, T, a + b)                           \
    BINARY(subtract, T, a - b)                      \
    BINARY(multiply, T, a * b)                      \
    BINARY(divide, T, a / b)                        \
    BINARY(maximum, T, (a > b) | (a != a) ? a : b)  \
    BINARY(minimum, T, (a < b) | (a != a) ? a : b)  \
    UNARY(sqrt, T, _Generic(a, float: __builtin_sqrtf, double: __builtin_sqrt)(a))
FLOATS(REAL)

/* NumPy's product is contracted to FMA on some processors. */
#define COMPLEX(T)                                                                        \
    BINARY(multiply, T, ((T){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}))      \
    static void square_##T(char **args, const Index *count, const Index *steps, void *data) { \
        multiply_##T((char *[]){args[0], args[0], args[1]}, count, (Index[]){*steps, *steps}, data); \
    }
COMPLEXES(COMPLEX)

Loop find_arithmetic(const char *op, int dtype) {
#define ENTRY(op, T) {#op, T##_number, op##_##T},
#define REAL_ENTRIES(T) ENTRY(add, T) ENTRY(subtract, T) ENTRY(multiply, T) ENTRY(divide, T) ENTRY(maximum, T) ENTRY(minimum, T) ENTRY(sqrt, T)
#define COMPLEX_ENTRIES(T) ENTRY(multiply, T) ENTRY(square, T)
    static const NamedLoop loops[] = {FLOATS(REAL_ENTRIES) COMPLEXES(COMPLEX_ENTRIES) {NULL}};
    return find_among(loops, op, dtype);
}
