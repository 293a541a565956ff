/* Runs the vector functions over blocks, and lists those loops as FUNCTIONS. The end of a block is a vector with fewer
   lanes, so an element's bits do not depend on where it is. Inputs never have a step of 0. */
#include <complex.h>

#include "float_errors.h"
#include "functions.h"
#include "functions_circular.h"
#include "functions_exponential.h"

#define LOOP(name) TARGET static void name(char **args, const Index *count, const Index *steps, void *data)
#define LIBM(name) BY_TYPE(name##f, name)
#define EACH_LANE(k, set) for (unsigned left = set, k; left && (k = __builtin_ctz(left), 1); left &= left - 1)

/* `n` is the number of reals that are left, or WIDTH if there are more. */
INLINE Vector load_some(const Real *from, int n) { return n == WIDTH ? load(from) : load_first(from, n); }
INLINE void store_some(Real *to, Vector x, int n) { n == WIDTH ? store(to, x) : store_first(to, x, n); }
INLINE unsigned lanes_among(Mask mask, int n) { return n == WIDTH ? lanes(mask) : lanes(mask) & ((1u << n) - 1); }

INLINE Mask not_finite(Vector x) { return not_below(magnitude(x), all(INFINITY)); }

/* The flags that the vector code raises mean nothing, so a loop finds its errors from the results that are not finite.
   At a `pole` an infinity is a division by zero. */
INLINE int errors_in(Vector result, Vector x, Vector y, Mask pole, int n) {
    const Mask infinite = equal(magnitude(result), all(INFINITY)) & ~not_finite(x) & ~not_finite(y);
    return (lanes_among(unequal(result, result) & equal(x, x) & equal(y, y), n) ? FE_INVALID : 0) |
           (lanes_among(infinite & pole, n) ? FE_DIVBYZERO : 0) | (lanes_among(infinite & ~pole, n) ? FE_OVERFLOW : 0);
}

/* The rare lanes are mended out of line, so that the loops keep their constants in registers. The inputs come from
   copies, since the output may have replaced them. They return the errors of the `n` lanes. */
#define MENDER static __attribute__((noinline)) TARGET

MENDER int mend_unary(Real *out, Vector x, unsigned rare, Real (*scalar)(Real), int n) {
    EACH_LANE(k, rare) out[k] = scalar(x[k]);
    return errors_in(load_some(out, n), x, x, not_below(all(1), magnitude(x)), n); /* a logarithm's is at 0 or -1 */
}

MENDER int mend_binary(Real *out, Vector x, Vector y, unsigned rare, Real (*scalar)(Real, Real), int n) {
    EACH_LANE(k, rare) out[k] = scalar(x[k], y[k]);
    return errors_in(load_some(out, n), x, y, equal(x, all(0)), n);
}

/* Runs a statement on the `n` reals from `i` on, for each vector of the block. */
#define EACH_VECTOR(length, ...)                                   \
    Index i = 0;                                                   \
    for (const Index end = length - WIDTH; i <= end; i += WIDTH) { \
        const int n = WIDTH;                                       \
        __VA_ARGS__                                                \
    }                                                              \
    if (i < length) {                                              \
        const int n = length % WIDTH;                              \
        __VA_ARGS__                                                \
    }

#define UNARY(op)                                                                                                  \
    LOOP(op##_loop) {                                                                                              \
        const Real *in = (const Real *)args[0];                                                                    \
        Real *out = (Real *)args[1];                                                                               \
        const Index length = *count;                                                                               \
        int errors = arithmetic_errors(WARNED_FLAGS);                                                              \
        EACH_VECTOR(length, {                                                                                      \
            Mask rare = {0};                                                                                       \
            const Vector x = load_some(in + i, n), result = vector_##op(x, &rare);                                 \
            store_some(out + i, result, n);                                                                        \
            if (ANY(rare | not_finite(result))) errors |= mend_unary(out + i, x, lanes_among(rare, n), LIBM(op), n); \
        })                                                                                                         \
        set_errors(errors);                                                                                        \
    }

#define BINARY(op)                                                                                                       \
    LOOP(op##_loop) {                                                                                                    \
        const Real *first = (const Real *)args[0], *second = (const Real *)args[1];                                      \
        Real *out = (Real *)args[2];                                                                                     \
        const Index length = *count;                                                                                     \
        int errors = arithmetic_errors(WARNED_FLAGS);                                                                    \
        EACH_VECTOR(length, {                                                                                            \
            Mask rare = {0};                                                                                             \
            const Vector x = load_some(first + i, n), y = load_some(second + i, n), result = vector_##op(x, y, &rare);   \
            store_some(out + i, result, n);                                                                              \
            if (ANY(rare | not_finite(result))) errors |= mend_binary(out + i, x, y, lanes_among(rare, n), LIBM(op), n); \
        })                                                                                                               \
        set_errors(errors);                                                                                              \
    }

#define UNARIES(X)                                           \
    X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) \
    X(sinh) X(cosh) X(tanh) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan)
#define BINARIES(X) X(pow) X(atan2) X(hypot)
UNARIES(UNARY)
BINARIES(BINARY)

MENDER int mend_complex_exp(Real *out, Vector re, Vector im, unsigned rare) {
    set_errors(0);
    enum { GROUP = 64 / REAL_BITS }; /* pairs in 16 bytes */
    EACH_LANE(k, rare) {
        double _Complex z; /* `cexpf` errs by 4 ulp near an overflow */
        __real__ z = re[k], __imag__ z = im[k];
        z = cexp(z);
        Real *pair = out + k / GROUP % 2 * WIDTH + 2 * (k / (2 * GROUP) * GROUP + k % GROUP);
        pair[0] = __real__ z, pair[1] = __imag__ z;
    }
    return fetestexcept(WARNED_FLAGS);
}

/* Of `n` complex numbers. Lanes past those hold 0, which is not rare. */
INLINE int complex_exp(Real *out, const Real *in, int n) {
    const int front = 2 * n < WIDTH ? 2 * n : WIDTH, back = 2 * n - front;
    const Vector a = load_some(in, front), b = back ? load_some(in + WIDTH, back) : all(0);
    const Vector re = real_parts(a, b), im = imag_parts(a, b), size = exponential(re, 0);
    Mask rare;
    const Angle angle = reduce_angle(im, &rare);
    const Vector x = size * sine(angle.n + 1, angle.r), y = size * times_sign(sine(angle.n, angle.r), im);
    store_some(out, first_pairs(x, y), front);
    if (back) store_some(out + WIDTH, second_pairs(x, y), back);
    rare |= not_below(re, all(EXP_NORMAL)) | unequal(im, im);
    return ANY(rare) ? mend_complex_exp(out, re, im, lanes(rare)) : 0;
}

LOOP(complex_exp_loop) {
    const Real *in = (const Real *)args[0];
    Real *out = (Real *)args[1];
    const Index length = *count;
    int errors = arithmetic_errors(WARNED_FLAGS);
    EACH_VECTOR(length, errors |= complex_exp(out + 2 * i, in + 2 * i, n);)
    set_errors(errors);
}

#define ENTRY(op) {#op, BY_TYPE(f32_number, f64_number), op##_loop},
const Function FUNCTIONS[] = {
    UNARIES(ENTRY) BINARIES(ENTRY)
    {"exp", BY_TYPE(c64_number, c128_number), complex_exp_loop},
    {NULL, 0, NULL},
};
