/* Remainders and quotients in vectors, with the very bits of NumPy's loops, which take one element at a time. */
#include <math.h>
#include <string.h>

#include "float_errors.h"
#include "loops.h"
#include "types.h"

#ifdef HAS_FMA
enum { PIECE = 128 };
#define INLINE ALWAYS_INLINE WITH_FMA

/* `quick` gives the result for `a` and `b` unless it sets `rare`, and `careful` always does. The flags that they
   raise mean nothing: `errors` gives those of a rare pair. */
#define LOOP(name, T, quick, careful, errors)                                                                               \
    INLINE int piece_of_##name(T *out, const T *x, const Index x_step, const T *y, const Index y_step, Index n) {           \
        T results[PIECE]; /* the output may be an input, which may be needed again */                                       \
        i64 any = 0;                                                                                                        \
        int raised = 0;                                                                                                     \
        _Pragma("omp simd reduction(|:any)") for (Index i = 0; i < n; i++) {                                                \
            i64 rare;                                                                                                       \
            results[i] = quick(x[i * x_step], y[i * y_step], &rare);                                                        \
            any |= rare;                                                                                                    \
        }                                                                                                                   \
        for (Index i = 0; any && i < n; i++) {                                                                              \
            const T a = x[i * x_step], b = y[i * y_step];                                                                   \
            results[i] = careful(a, b), raised |= errors;                                                                   \
        }                                                                                                                   \
        memcpy(out, results, n * sizeof(T));                                                                                \
        return raised;                                                                                                      \
    }                                                                                                                       \
    WITH_FMA static void name(char **args, const Index *count, const Index *steps, void *data) {                            \
        const Index x_step = steps[0] != 0, y_step = steps[1] != 0;                                                         \
        int raised = arithmetic_errors(WARNED_FLAGS);                                                                       \
        for (Index done = 0; done < *count; done += PIECE) {                                                                \
            const Index n = *count - done < PIECE ? *count - done : PIECE;                                                  \
            const T *x = (T *)args[0] + done * x_step, *y = (T *)args[1] + done * y_step;                                   \
            if (x_step && y_step) raised |= piece_of_##name((T *)args[2] + done, x, 1, y, 1, n);                            \
            else if (x_step) raised |= piece_of_##name((T *)args[2] + done, x, 1, y, 0, n);                                 \
            else raised |= piece_of_##name((T *)args[2] + done, x, 0, y, y_step, n);                                        \
        }                                                                                                                   \
        set_errors(raised);                                                                                                 \
    }

/* The rounded quotient is the true whole one, or one more. Either way the fused product leaves an exact rest. */
#define REAL(T, f, whole_from)                                                                                                 \
    INLINE T like_divisor_##T(T rest, T b) { return rest == 0 ? copysign##f(0, b) : (rest < 0) != (b < 0) ? rest + b : rest; } \
    INLINE T careful_##T(T a, T b) { return like_divisor_##T(fmod##f(a, b), b); }                                              \
    INLINE T quick_##T(T a, T b, i64 *rare) {                                                                                  \
        const T x = fabs##f(a), y = fabs##f(b), quotient = trunc##f(x / y), rest = fma##f(-quotient, y, x);                    \
        *rare = !(quotient < whole_from) | (rest != rest);                                                                     \
        return like_divisor_##T(copysign##f(rest < 0 ? rest + y : rest, a), b);                                                \
    }                                                                                                                          \
    LOOP(remainder_##T, T, quick_##T, careful_##T, isnan(results[i]) && !isnan(a) && !isnan(b) ? FE_INVALID : 0)
REAL(f32, f, 0x1p23f) REAL(f64, , 0x1p52)

/* Integers below 2^50 pass through doubles, by their bits beside this number's. No quotient of two rounds to a whole. */
static const f64 SHIFTER = 0x1.8p52;
typedef union { i64 whole; f64 real; } Bits;

INLINE f64 as_real(i64 x) { return (Bits){.whole = x + (Bits){.real = SHIFTER}.whole}.real - SHIFTER; }
INLINE i64 as_whole(f64 x) { return (Bits){.real = x + SHIFTER}.whole - (Bits){.real = SHIFTER}.whole; }

INLINE f64 floored(i64 a, i64 b, i64 *rare) {
    *rare = ((u64)(a + (1LL << 50)) | (u64)(b + (1LL << 50))) >> 51 | (b == 0);
    return floor(as_real(a) / as_real(b));
}
INLINE i64 quick_quotient(i64 a, i64 b, i64 *rare) { return as_whole(floored(a, b, rare)); }
INLINE i64 quick_rest(i64 a, i64 b, i64 *rare) { return as_whole(fma(-floored(a, b, rare), as_real(b), as_real(a))); }
INLINE i64 careful_quotient(i64 a, i64 b) { return b == 0 ? 0 : b == -1 ? -a : a / b - (a % b && (a < 0) != (b < 0)); }
INLINE i64 careful_rest(i64 a, i64 b) { return b == 0 ? 0 : a - careful_quotient(a, b) * b; }
LOOP(floor_divide_i64, i64, quick_quotient, careful_quotient, !b ? FE_DIVBYZERO : b == -1 && a == INT64_MIN ? FE_OVERFLOW : 0)
LOOP(remainder_i64, i64, quick_rest, careful_rest, b ? 0 : FE_DIVBYZERO)
LOOP(remainder_i32, i32, quick_rest, careful_rest, b ? 0 : FE_DIVBYZERO)
#endif

Loop find_division(const char *op, int dtype) {
#ifdef HAS_FMA
#define ENTRY(op, T) {#op, T##_number, op##_##T}
    static const NamedLoop loops[] = {
        ENTRY(remainder, f32), ENTRY(remainder, f64), ENTRY(remainder, i32), ENTRY(remainder, i64),
        ENTRY(floor_divide, i64), {NULL},
    };
    if (HAS_FMA) return find_among(loops, op, dtype);
#endif
    return NULL;
}
