/* Circular functions of a vector, their inverses and `hypot`. Each may mark lanes as `rare`, for libm to compute. */
#include "functions_vectors.h"

/* Up to here three parts of pi / 2 are enough, even for the numbers that are nearest to its multiples. */
static const Real LARGEST_ANGLE = BY_TYPE(0x1p17, 0x1p40);

/* |x| = n pi / 2 + r */
typedef struct {
    Words n; /* in the low bits */
    Vector r;
} Angle;

INLINE Angle reduce_angle(Vector x, Mask *rare) {
    Vector r = magnitude(x);
    *rare = below(all(LARGEST_ANGLE), r);
    const Vector rounded = add_product(r, all(0.6366197723675814), ROUNDER), n = rounded - ROUNDER;
    for (int k = 0; k < 3; k++) r = take_product(n, all(HALF_PI[k]), r);
    return (Angle){(Words)rounded, r};
}

/* A vector whose sign is that bit of `n`. */
INLINE Vector bit(Words n, int which) { return (Vector)(n << (REAL_BITS - 1 - which)); }

/* sin(n pi / 2 + r) */
INLINE Vector sine(Words n, Vector r) {
    const Vector z = r * r;
    const Vector odd = add_product(r * z, POLYNOMIAL(z, SIN), r), even = add_product(z, POLYNOMIAL(z, COS), all(1));
    return times_sign(choose(has_sign(bit(n, 0)), even, odd), bit(n, 1));
}

INLINE Vector vector_sin(Vector x, Mask *rare) {
    const Angle angle = reduce_angle(x, rare);
    return times_sign(sine(angle.n, angle.r), x);
}

INLINE Vector vector_cos(Vector x, Mask *rare) {
    const Angle angle = reduce_angle(x, rare);
    return sine(angle.n + 1, angle.r);
}

INLINE Vector vector_tan(Vector x, Mask *rare) {
    const Angle angle = reduce_angle(x, rare);
    const Vector r = angle.r, z = r * r, r_cot = add_product(z, POLYNOMIAL(z, COT), all(1));
    const Mask odd = has_sign(bit(angle.n, 0));
    return times_sign(choose(odd, -r_cot, r) / choose(odd, r, r_cot), x);
}

/* n pi / 2 + factor asin(s). Where |x| is `large`, asin(|x|) is pi / 2 - 2 asin(s), and elsewhere s is |x|. */
INLINE Vector arc(Vector x, Mask large, Vector n, Vector factor) {
    const Vector z = choose(large, take_product(magnitude(x), all(0.5), all(0.5)), x * x);
    const Vector s = choose(large, root(z), magnitude(x)), part = factor * s;
    return add_product(n, all(HALF_PI[0]), part) + add_product(part * z, POLYNOMIAL(z, ASIN), n * HALF_PI[1]);
}

INLINE Vector vector_asin(Vector x, Mask *rare) {
    const Mask large = below(all(0.5), magnitude(x));
    return with_sign(arc(x, large, choose(large, all(1), all(0)), choose(large, all(-2), all(1))), x);
}

INLINE Vector vector_acos(Vector x, Mask *rare) {
    const Mask large = below(all(0.5), magnitude(x));
    const Vector sign = times_sign(all(1), x);
    return arc(x, large, choose(large, 1 - sign, all(1)), choose(large, sign + sign, -sign));
}

/* The angle is a multiple of pi / 4, plus or minus atan(t) for a t of at most 1/2. */
INLINE Vector vector_atan2(Vector y, Vector x, Mask *rare) {
    const Vector across = magnitude(x), up = magnitude(y), small = lesser(across, up), large = greater(across, up);
    const Vector sum = across + up;
    *rare = not_below(sum, all(INFINITY));
    const Mask diagonal = below(large, small + small), steep = below(across, up);
    const Vector divisor = choose(diagonal, sum, choose(equal(large, all(0)), all(1), large));
    const Vector t = choose(diagonal, small - large, small) / divisor, z = t * t;
    const Vector turn = choose(steep, all(-1), all(1)), side = times_sign(all(1), x);
    /* Mirrored in the diagonal if it is steep, and then in the y axis if x is negative. */
    const Vector n = take_product(side, choose(diagonal, all(0.5), choose(steep, all(0), all(1))), all(1));
    const Vector part = t * (turn * side);
    const Vector rest = part + add_product(part * z, POLYNOMIAL(z, ATAN), n * HALF_PI[1]);
    return with_sign(add_product(n, all(HALF_PI[0]), rest), y);
}

INLINE Vector vector_atan(Vector x, Mask *rare) {
    const Vector up = magnitude(x);
    const Mask flat = below(up, all(0.5)), steep = below(all(2), up);
    const Vector t = choose(steep, all(-1), choose(flat, up, up - 1)) / choose(steep, up, choose(flat, all(1), up + 1));
    const Vector z = t * t, n = choose(steep, all(1), choose(flat, all(0), all(0.5)));
    return with_sign(add_product(n, all(HALF_PI[0]), t + add_product(t * z, POLYNOMIAL(z, ATAN), n * HALF_PI[1])), x);
}

INLINE Vector vector_hypot(Vector x, Vector y, Mask *rare) {
    /* In order of size, for symmetry. A NaN ends up in one of the two. */
    const Vector small = lesser(magnitude(x), magnitude(y)), large = greater(magnitude(y), magnitude(x));
    const Vector square = add_product(large, large, small * small);
    *rare = not_below(square, all(INFINITY)) | (below(square, all(SMALLEST * WHOLE)) & unequal(large, all(0)));
    return root(square);
}
