/* Exponentials, logarithms, powers and hyperbolic functions of a vector. Each may mark lanes as `rare`, for libm to
   compute. Where a branch asks about ANY lane, both ways give the other lanes the same bits. */
#include "functions_vectors.h"

/* Within EXP_NORMAL of 0, exp is a normal number. Beyond EXP_FINITE it is 0 or infinite. */
static const Real EXP_NORMAL = BY_TYPE(86, 707), EXP_FINITE = BY_TYPE(105, 746);

/* x = n log(2) + high + low */
typedef struct {
    Vector rounded; /* n + ROUNDER */
    Vector n, high, low;
} Reduced;

INLINE Reduced reduce(Vector x) {
    const Vector rounded = add_product(x, all(LOG2_E[0]), ROUNDER), n = rounded - ROUNDER;
    return (Reduced){rounded, n, take_product(n, all(LN_2[0]), x), n * -LN_2[1]};
}

/* p 2^n, if that is normal. */
INLINE Vector scale(Vector p, Vector rounded) { return (Vector)((Words)p + ((Words)rounded << FRACTION_BITS)); }

/* The same for exp(x), whatever x is. `limit` is its EXP_FINITE. */
INLINE Vector scale_far(Vector p, Vector rounded, Vector x, Real limit) {
    const Vector n = rounded - ROUNDER, half = add_product(n, all(0.5), ROUNDER);
    const Mask near = below(magnitude(x), all(limit));
    /* Far lanes multiply 0, since an underflow takes some processors a hundred cycles. */
    const Vector y = choose(near, scale(p, half), all(0)) * scale(all(1), n - (half - ROUNDER) + ROUNDER);
    return choose(near, y, greater(all(0), x * (Real)INFINITY));
}

/* exp(x), or half of it, which overflows later. */
INLINE Vector exponential(Vector x, const int halved) {
    const Reduced parts = reduce(x);
    const Vector rounded = halved ? parts.rounded - 1 : parts.rounded;
    const Vector r = take_product(parts.n, all(LN_2[1]), parts.high);
    const Vector p = add_product(add_product(POLYNOMIAL(r, EXP), r, all(1)), r, all(1));
    if (ANY(not_below(magnitude(x), all(EXP_NORMAL)))) return scale_far(p, rounded, x, EXP_FINITE);
    return scale(p, rounded);
}

INLINE Vector vector_exp(Vector x, Mask *rare) { return exponential(x, 0); }

INLINE Vector vector_exp2(Vector x, Mask *rare) {
    const Vector rounded = x + ROUNDER, r = x - (rounded - ROUNDER), p = add_product(POLYNOMIAL(r, EXP2), r, all(1));
    if (ANY(not_below(magnitude(x), all(BIAS - 3)))) return scale_far(p, rounded, x, BIAS + FRACTION_BITS + 2);
    return scale(p, rounded);
}

INLINE Vector expm1_normal(Vector x) {
    const Reduced parts = reduce(x);
    const Vector r = take_product(parts.n, all(LN_2[1]), parts.high), power = scale(all(1), parts.rounded);
    const Vector rest = add_product(r * r, POLYNOMIAL(r, EXPM1), parts.low);
    return add_product(power, rest, add_product(power, parts.high, power - 1));
}

INLINE Vector vector_expm1(Vector x, Mask *rare) {
    const Mask far = not_below(x, all(EXP_NORMAL));
    const Vector y = with_sign(expm1_normal(greater(all(-40), x)), x);
    return ANY(far) ? choose(far, exponential(x, 0), y) : y;
}

INLINE Vector vector_tanh(Vector x, Mask *rare) {
    const Vector e = expm1_normal(lesser(all(40), magnitude(x + x)));
    return with_sign(e / (e + 2), x);
}

INLINE Vector vector_sinh(Vector x, Mask *rare) {
    const Mask far = not_below(magnitude(x), all(EXP_NORMAL));
    const Vector e = expm1_normal(magnitude(x)), y = (e + e / (e + 1)) * (Real)0.5;
    return with_sign(ANY(far) ? choose(far, exponential(magnitude(x), 1), y) : y, x);
}

INLINE Vector vector_cosh(Vector x, Mask *rare) {
    const Vector half = exponential(magnitude(x), 1);
    return half + (Real)0.25 / half;
}

/* x = 2^n (1 + f), where 1 + f is between sqrt(1/2) and sqrt(2). */
typedef struct {
    Vector n, f;
} Split;

/* For a positive, normal x. */
INLINE Split split(Vector x) {
    const Words one = (Words)all(1), exponent = ((Words)x + (one - (Words)all(0.7071067811865476))) >> FRACTION_BITS;
    const Vector n = (Vector)(exponent | (Words)all(WHOLE)) - (WHOLE + BIAS);
    return (Split){n, (Vector)((Words)x + one - (exponent << FRACTION_BITS)) - 1};
}

INLINE Mask not_positive_normal(Vector x) { return below(x, all(SMALLEST)) | not_below(x, all(INFINITY)); }

/* f - log(1 + f). With s = f / (2 + f), 1 + f is (1 + s) / (1 - s), and 2 s is f - s f. */
INLINE Vector shortfall(Vector f) {
    const Vector s = f / (f + 2), z = s * s;
    return s * take_product(z, POLYNOMIAL(z, LOG), f);
}

INLINE Vector base_e(Split x) {
    return add_product(x.n, all(LN_2[0]), add_product(x.n, all(LN_2[1]), x.f - shortfall(x.f)));
}

/* factor log(1 + f) + small */
INLINE Vector log_times(Vector f, const Real *factor, Vector small) {
    const Vector rest = take_product(shortfall(f), all(factor[0]), add_product(f, all(factor[1]), small));
    return add_product(f, all(factor[0]), rest);
}

INLINE Vector base_2(Split x) { return x.n + log_times(x.f, LOG2_E, all(0)); }
INLINE Vector base_10(Split x) { return add_product(x.n, all(LOG10_2[0]), log_times(x.f, LOG10_E, x.n * LOG10_2[1])); }

INLINE Vector logarithm(Vector x, Vector (*base)(Split)) {
    if (!ANY(not_positive_normal(x))) return base(split(x));
    /* A subnormal's bits are a whole number, which is cheaper to get at than a product with it. */
    const Mask tiny = below(x, all(SMALLEST));
    Split parts = split(choose(tiny, (Vector)((Words)x | (Words)all(WHOLE)) - WHOLE, x));
    parts.n -= choose(tiny, all(BIAS - 1 + FRACTION_BITS), all(0));
    const Vector y = choose(below(x, all(INFINITY)), base(parts), x + x);
    return choose(below(x, all(0)), all(NAN), choose(equal(x, all(0)), all(-INFINITY), y));
}

INLINE Vector vector_log(Vector x, Mask *rare) { return logarithm(x, base_e); }
INLINE Vector vector_log2(Vector x, Mask *rare) { return logarithm(x, base_2); }
INLINE Vector vector_log10(Vector x, Mask *rare) { return logarithm(x, base_10); }

INLINE Vector vector_log1p(Vector x, Mask *rare) {
    *rare = not_below(all(-1), x) | not_below(x, all(1 / SMALLEST));
    /* 1 + x has lost digits, so it only gives the exponent. */
    const Vector n = split(x + 1).n, inverse = scale(all(1), ROUNDER - n);
    return with_sign(base_e((Split){n, add_product(x, inverse, inverse - 1)}), x);
}

typedef struct {
    Vector high, low;
} Sum;

/* a b + c, for a c that is the larger. */
INLINE Sum long_add_product(Vector a, Vector b, Vector c) {
    const Vector high = add_product(a, b, c);
    return (Sum){high, add_product(a, b, c - high)};
}

INLINE Sum long_product(Vector a, Vector b) {
    const Vector high = a * b;
    return (Sum){high, add_product(a, b, -high)};
}

/* log(x) with a dozen more bits, since a power multiplies its error by up to EXP_FINITE. */
INLINE Sum long_log(Vector x) {
    const Split parts = split(x);
    const Vector f = parts.f, inverse = 1 / (f + 2), s = f * inverse;
    const Vector twice_s_low = take_product(s, f, f - (s + s)) * (inverse + inverse);
    const Sum z = long_product(s, s), cube = long_product(s, z.high);
    const Sum factor = long_add_product(z.high, POLYNOMIAL(z.high, LONG_LOG), all(TWO_THIRDS[0]));
    const Sum series = long_add_product(cube.high, factor.high, s + s);
    Vector low = add_product(twice_s_low, add_product(z.high, z.high, z.high), twice_s_low);
    low = add_product(parts.n, all(LN_2[1]), low);
    low = add_product(add_product(s, z.low, cube.low), factor.high, low);
    low = add_product(cube.high, factor.low + TWO_THIRDS[1], low);
    const Vector high = add_product(parts.n, all(LN_2[0]), series.high);
    return (Sum){high, (series.high - take_product(parts.n, all(LN_2[0]), high)) + (low + series.low)};
}

/* It errs by less than half an ulp before its last rounding, so exact powers come out. */
INLINE Vector vector_pow(Vector x, Vector y, Mask *rare) {
    const Sum log = long_log(magnitude(x)), w = long_product(y, log.high);
    const Reduced parts = reduce(w.high);
    const Vector low = take_product(parts.n, all(LN_2[1]), add_product(y, log.low, w.low));
    const Vector r = parts.high + low, lead = parts.high + 1;
    const Vector p = lead + add_product(r * r, POLYNOMIAL(r, EXPM1), (1 - lead) + parts.high + low);
    if (!ANY(not_positive_normal(x) | not_below(magnitude(w.high), all(EXP_NORMAL)))) return scale(p, parts.rounded);

    const Mask vanishes = equal(x, all(0)) & below(all(0), y), whole = equal(nearest(y), y);
    const Vector size = choose(vanishes, all(0), scale_far(p, parts.rounded, w.high, EXP_FINITE)), half = y * (Real)0.5;
    *rare = (not_positive_normal(magnitude(x)) & ~vanishes) | not_below(magnitude(y), all(INFINITY));
    const Vector result = choose(whole & unequal(nearest(half), half), times_sign(size, x), size);
    return choose(below(x, all(0)) & ~whole, all(NAN), result);
}
