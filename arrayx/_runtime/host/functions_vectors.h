/* Vectors of VECTOR_BITS that hold reals of REAL_BITS, and what C's operators cannot do to them. */
#ifndef ARRAYX_FUNCTIONS_VECTORS_H
#define ARRAYX_FUNCTIONS_VECTORS_H

#include <float.h>
#include <immintrin.h>
#include <math.h>

#include "types.h"

#if REAL_BITS == 32
typedef f32 Real;
typedef u32 Word;
#define BY_TYPE(for_f32, for_f64) for_f32
#else
typedef f64 Real;
typedef u64 Word;
#define BY_TYPE(for_f32, for_f64) for_f64
#endif

#include "functions_constants.h"

enum { WIDTH = VECTOR_BITS / REAL_BITS, FRACTION_BITS = BY_TYPE(23, 52), BIAS = BY_TYPE(127, 1023) };
static const Real SMALLEST = BY_TYPE(FLT_MIN, DBL_MIN); /* normal number */
static const Real WHOLE = BY_TYPE(0x1p23, 0x1p52);      /* from which all numbers are */
static const Word SIGN = (Word)1 << (REAL_BITS - 1);

typedef Real Vector __attribute__((vector_size(VECTOR_BITS / 8)));
typedef Word Words __attribute__((vector_size(VECTOR_BITS / 8)));

/* A Mask has a truth for each lane, and takes `&`, `|` and `~`. `lanes` gives it as the bits of an integer. */
#if VECTOR_BITS == 512
#define TARGET __attribute__((target("avx2,fma,avx512f,avx512dq")))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define INTRINSIC(name) BY_TYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#define COMPARE(a, b, how) BY_TYPE(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, how)
typedef BY_TYPE(__mmask16, __mmask8) Mask;
INLINE unsigned lanes(Mask m) { return m; }
INLINE Vector choose(Mask m, Vector yes, Vector no) { return INTRINSIC(mask_blend)(m, no, yes); }
INLINE Mask has_sign(Vector x) { return BY_TYPE(_mm512_movepi32_mask, _mm512_movepi64_mask)((__m512i)x); }
INLINE Vector nearest(Vector x) { return INTRINSIC(roundscale)(x, _MM_FROUND_NO_EXC); }
INLINE Vector load_first(const Real *from, int n) { return INTRINSIC(maskz_loadu)((1u << n) - 1, from); }
INLINE void store_first(Real *to, Vector x, int n) { INTRINSIC(mask_storeu)(to, (1u << n) - 1, x); }
#else
#define TARGET __attribute__((target("avx2,fma")))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define INTRINSIC(name) BY_TYPE(_mm256_##name##_ps, _mm256_##name##_pd)
#define COMPARE(a, b, how) (Mask) INTRINSIC(cmp)(a, b, how)
typedef Words Mask; /* only the top bits count */
INLINE unsigned lanes(Mask m) { return INTRINSIC(movemask)((Vector)m); }
INLINE Vector choose(Mask m, Vector yes, Vector no) { return INTRINSIC(blendv)(no, yes, (Vector)m); }
INLINE Mask has_sign(Vector x) { return (Mask)x; }
INLINE Vector nearest(Vector x) { return INTRINSIC(round)(x, _MM_FROUND_NO_EXC); }
INLINE __m256i first(int n) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(n * (REAL_BITS / 32)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
INLINE Vector load_first(const Real *from, int n) { return INTRINSIC(maskload)(from, first(n)); }
INLINE void store_first(Real *to, Vector x, int n) { INTRINSIC(maskstore)(to, first(n), x); }
#endif

INLINE Vector all(Real x) { return INTRINSIC(set1)(x); }
INLINE Vector load(const Real *from) { return INTRINSIC(loadu)(from); }
INLINE void store(Real *to, Vector x) { INTRINSIC(storeu)(to, x); }

INLINE Mask below(Vector a, Vector b) { return COMPARE(a, b, _CMP_LT_OQ); }
INLINE Mask not_below(Vector a, Vector b) { return COMPARE(a, b, _CMP_NLT_UQ); } /* true of a NaN */
INLINE Mask equal(Vector a, Vector b) { return COMPARE(a, b, _CMP_EQ_OQ); }
INLINE Mask unequal(Vector a, Vector b) { return COMPARE(a, b, _CMP_NEQ_UQ); }
#define ANY(mask) __builtin_expect(lanes(mask) != 0, 0)

/* a b + c and c - a b, rounded once. */
INLINE Vector add_product(Vector a, Vector b, Vector c) { return INTRINSIC(fmadd)(a, b, c); }
INLINE Vector take_product(Vector a, Vector b, Vector c) { return INTRINSIC(fnmadd)(a, b, c); }
/* These two give `b` if either is a NaN. */
INLINE Vector lesser(Vector a, Vector b) { return INTRINSIC(min)(a, b); }
INLINE Vector greater(Vector a, Vector b) { return INTRINSIC(max)(a, b); }
INLINE Vector root(Vector x) { return INTRINSIC(sqrt)(x); }
INLINE Vector magnitude(Vector x) { return (Vector)((Words)x & ~SIGN); }
INLINE Vector times_sign(Vector x, Vector of) { return (Vector)((Words)x ^ ((Words)of & SIGN)); }
INLINE Vector with_sign(Vector x, Vector of) { return times_sign(magnitude(x), of); }

/* Adding it rounds a number to an integer, which the low bits of the sum then hold. */
#define ROUNDER all(WHOLE * (Real)1.5)

/* Horner's rule in x^2, for the odd and the even terms side by side, which halves the chain of dependent steps. The
   first term comes last and alone, so that only one rounding is of the result's size. */
INLINE Vector evaluate(Vector x, const Real *terms, const int count) {
    const Vector square = x * x;
    Vector sums[2] = {all(terms[count - 2 + count % 2]), all(terms[count - 1 - count % 2])};
#pragma GCC unroll 16
    for (int k = count - 3; k > 0; k--) sums[k % 2] = add_product(sums[k % 2], square, all(terms[k]));
    return add_product(add_product(sums[0], x, sums[1]), x, all(terms[0]));
}
#define POLYNOMIAL(x, terms) evaluate(x, terms, sizeof terms / sizeof *terms)

#endif
