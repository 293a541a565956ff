/* Vectors of VECTOR_BITS that hold reals of REAL_BITS, and what C's operators cannot do to them. */
#ifndef ARRAYX_FUNCTIONS_VECTORS_H
#define ARRAYX_FUNCTIONS_VECTORS_H

#include <float.h>
#include <math.h>

#include "loops.h"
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

#define INLINE static inline __attribute__((always_inline)) TARGET

/* Each instruction set has the same primitives.
   - A Mask has a truth for each lane, and takes `&`, `|` and `~`. `lanes` gives it as the bits of an integer.
   - `not_below` and `unequal` are true of a NaN. `lesser` and `greater` give `b` if either is one.
   - `add_product` is a b + c and `take_product` c - a b, each rounded once.
   - `real_parts` and `imag_parts` take two vectors of pairs, and the `pairs` put those back. They work within 16 bytes,
     so the lanes of the parts take turns between the two vectors. */
#ifdef __aarch64__
#include "vectors_neon.h"
#else
#include "vectors_x86.h"
#endif

#define ANY(mask) __builtin_expect(lanes(mask) != 0, 0)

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
