/* The primitives of `functions_vectors.h` in AVX2 and AVX-512. */
#include <immintrin.h>

#if VECTOR_BITS == 512
#define TARGET __attribute__((target("avx2,fma,avx512f,avx512dq")))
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
#define TARGET WITH_FMA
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
INLINE Mask not_below(Vector a, Vector b) { return COMPARE(a, b, _CMP_NLT_UQ); }
INLINE Mask equal(Vector a, Vector b) { return COMPARE(a, b, _CMP_EQ_OQ); }
INLINE Mask unequal(Vector a, Vector b) { return COMPARE(a, b, _CMP_NEQ_UQ); }

INLINE Vector add_product(Vector a, Vector b, Vector c) { return INTRINSIC(fmadd)(a, b, c); }
INLINE Vector take_product(Vector a, Vector b, Vector c) { return INTRINSIC(fnmadd)(a, b, c); }
INLINE Vector lesser(Vector a, Vector b) { return INTRINSIC(min)(a, b); }
INLINE Vector greater(Vector a, Vector b) { return INTRINSIC(max)(a, b); }
INLINE Vector root(Vector x) { return INTRINSIC(sqrt)(x); }

INLINE Vector real_parts(Vector a, Vector b) { return INTRINSIC(shuffle)(a, b, BY_TYPE(0x88, 0)); }
INLINE Vector imag_parts(Vector a, Vector b) { return INTRINSIC(shuffle)(a, b, BY_TYPE(0xdd, (1 << WIDTH) - 1)); }
INLINE Vector first_pairs(Vector re, Vector im) { return INTRINSIC(unpacklo)(re, im); }
INLINE Vector second_pairs(Vector re, Vector im) { return INTRINSIC(unpackhi)(re, im); }
