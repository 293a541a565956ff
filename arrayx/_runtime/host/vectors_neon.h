/* The primitives of `functions_vectors.h` in NEON. */
#include <arm_neon.h>
#include <string.h>

#define TARGET
#define INTRINSIC(name) BY_TYPE(name##_f32, name##_f64)
#define OF_WORDS(name) BY_TYPE(name##_u32, name##_u64)
typedef BY_TYPE(uint32x4_t, uint64x2_t) Mask;

INLINE unsigned lanes(Mask m) { return OF_WORDS(vaddvq)(m & BY_TYPE(((Mask){1, 2, 4, 8}), ((Mask){1, 2}))); }
INLINE Vector choose(Mask m, Vector yes, Vector no) { return INTRINSIC(vbslq)(m, yes, no); }
INLINE Mask has_sign(Vector x) { return (Mask)((Words)x >= SIGN); }
INLINE Vector nearest(Vector x) { return INTRINSIC(vrndnq)(x); }

INLINE Vector all(Real x) { return INTRINSIC(vdupq_n)(x); }
INLINE Vector load(const Real *from) { return INTRINSIC(vld1q)(from); }
INLINE void store(Real *to, Vector x) { INTRINSIC(vst1q)(to, x); }
INLINE void store_first(Real *to, Vector x, int n) { memcpy(to, &x, n * sizeof(Real)); }
INLINE Vector load_first(const Real *from, int n) {
    Vector x = all(0);
    memcpy(&x, from, n * sizeof(Real));
    return x;
}

INLINE Mask below(Vector a, Vector b) { return INTRINSIC(vcltq)(a, b); }
INLINE Mask not_below(Vector a, Vector b) { return ~below(a, b); }
INLINE Mask equal(Vector a, Vector b) { return INTRINSIC(vceqq)(a, b); }
INLINE Mask unequal(Vector a, Vector b) { return ~equal(a, b); }

INLINE Vector add_product(Vector a, Vector b, Vector c) { return INTRINSIC(vfmaq)(c, a, b); }
INLINE Vector take_product(Vector a, Vector b, Vector c) { return INTRINSIC(vfmsq)(c, a, b); }
INLINE Vector lesser(Vector a, Vector b) { return choose(below(a, b), a, b); }
INLINE Vector greater(Vector a, Vector b) { return choose(below(b, a), a, b); }
INLINE Vector root(Vector x) { return INTRINSIC(vsqrtq)(x); }

INLINE Vector real_parts(Vector a, Vector b) { return INTRINSIC(vuzp1q)(a, b); }
INLINE Vector imag_parts(Vector a, Vector b) { return INTRINSIC(vuzp2q)(a, b); }
INLINE Vector first_pairs(Vector re, Vector im) { return INTRINSIC(vzip1q)(re, im); }
INLINE Vector second_pairs(Vector re, Vector im) { return INTRINSIC(vzip2q)(re, im); }
