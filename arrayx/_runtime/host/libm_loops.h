/* NumPy's loops for exp, power, sin and cos of doubles and for hypot of floats, in vectors and with the same bits, where
   they only call glibc.

   Those functions of glibc's err by little more than half an ulp. So they round correctly unless the true value is close
   to a tie. We compute it to about a hundredth of an ulp, and leave to NumPy's loop the few elements that are that close,
   and all that are so large, small or odd that they might raise a flag. */
#ifndef ARRAYX_LIBM_LOOPS_H
#define ARRAYX_LIBM_LOOPS_H

#include <math.h>
#include <string.h>

#include "loops.h"

#if defined(__x86_64__) && defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 28)
#include <immintrin.h>

/* In ulps, each is glibc's error beyond a half, as its source states that, and our own. */
#define EXP_MARGIN (0.011 + 0.019)
#define POWER_MARGIN (0.023 + 0.022) /* while the logarithm of the result is below 256 */
#define POWER_MARGIN_SLOPE 0.002     /* more, for each unit of the exponent */
#define SINE_MARGIN (0.05 + 0.02)

#define IN_VECTORS WITH_FMA static inline __attribute__((always_inline))

typedef __m256d Doubles;
typedef int64_t Words __attribute__((vector_size(32)));

/* A number to twice the precision, or a guess and whether it is sure. */
typedef struct {
    Doubles high, low;
} Sum;
typedef struct {
    Doubles value;
    Words is_sure;
} Guess;

enum { STEPS = 128, GUESSED_AT_ONCE = 256, FEWEST_GUESSED = 8, PROBED = 8192 };
static double powers_of_two[STEPS][2];  /* of j / STEPS, and what that lacks as a part of it */
static double logarithms[STEPS][4];     /* of a short number near 1 + j / STEPS, in two parts, and its inverse */
static double sines[2 * STEPS][2];      /* of j pi / STEPS, in two parts */
static const double ROUNDER = 0x1.8p52; /* adding it leaves a whole number in the last bits */

static void fill_tables(void) {
    for (int j = 0; j < STEPS; j++) {
        const long double power = exp2l((long double)j / STEPS);
        powers_of_two[j][0] = (double)power;
        powers_of_two[j][1] = (double)((power - (double)power) / power);
        logarithms[j][2] = rint(256 / (1 + (j + 0.5) / STEPS)) / 256;
        const long double logarithm = -logl(logarithms[j][2]);
        logarithms[j][0] = rint((double)logarithm * 0x1p40) * 0x1p-40;
        logarithms[j][1] = (double)(logarithm - logarithms[j][0]);
        const long double sine = sinl(3.14159265358979323846264L * (2 * j > STEPS ? STEPS - j : j) / STEPS);
        sines[j + STEPS][0] = -(sines[j][0] = (double)sine);
        sines[j + STEPS][1] = -(sines[j][1] = (double)(sine - (double)sine));
    }
}

IN_VECTORS Doubles each(double x) { return _mm256_set1_pd(x); }
IN_VECTORS Doubles fused(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
IN_VECTORS Words magnitude(Doubles x) { return (Words)x & INT64_MAX; }
IN_VECTORS Doubles one_unless(Words keeps, Doubles x) { return _mm256_blendv_pd(each(1), x, (Doubles)keeps); }

/* By their bits, which raises no flag. */
IN_VECTORS Words is_between(Doubles x, double least, double most) {
    return (magnitude(x) > (Words)each(least)) & (magnitude(x) < (Words)each(most));
}

/* Two neighbours from a row of a table for each lane. Many processors have slow gathers. */
IN_VECTORS Sum look_up_pairs(const double *table, Words at) {
    const Doubles even = _mm256_loadu2_m128d(table + at[2], table + at[0]);
    const Doubles odd = _mm256_loadu2_m128d(table + at[3], table + at[1]);
    return (Sum){_mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd)};
}

IN_VECTORS Doubles polynomial(Doubles x, int count, const double *factors) {
    Doubles value = each(factors[count - 1]);
#pragma GCC unroll 8
    for (int k = count - 2; k >= 0; k--) value = fused(value, x, each(factors[k]));
    return value;
}

IN_VECTORS Guess rounded(Sum x, Doubles margin) {
    const Doubles value = x.high + (x.low + margin);
    return (Guess){value, (Words)value == (Words)(x.high + (x.low - margin))};
}

IN_VECTORS Guess exp_of_sum(Sum x, double most, Doubles margin) {
    static const double series[] = {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720};
    const Words is_plain = is_between(x.high, 0x1p-200, most) | (magnitude(x.high) == 0);
    const Doubles high = one_unless(is_plain, x.high);
    const Doubles shifted = fused(high, each(STEPS / M_LN2), each(ROUNDER)), k = shifted - ROUNDER;
    const Doubles low = fused(k, each(-0x1.abc9e3b39803fp-56 / STEPS), (Doubles)((Words)x.low & is_plain));
    const Doubles r = fused(k, each(-M_LN2 / STEPS), high) + low;
    const Sum power = look_up_pairs(*powers_of_two, ((Words)shifted & (STEPS - 1)) * 2);
    const Doubles rest = r + fused(r * r, polynomial(r, 5, series), power.low);
    const Guess found = rounded((Sum){power.high, power.high * rest}, margin * 0x1p-52);
    const Words scale = (Words)_mm256_slli_epi64(_mm256_srli_epi64((__m256i)shifted, 7), 52);
    return (Guess){(Doubles)((Words)found.value + scale), found.is_sure & is_plain};
}

/* To within 2^-63. The inverse in the table has so few bits that `r` is exact, and so is `whole`. */
IN_VECTORS Sum logarithm_of(Words bits) {
    static const double series[] = {-1. / 2, 1. / 3, -1. / 4, 1. / 5, -1. / 6, 1. / 7, -1. / 8};
    const Words at = ((Words)_mm256_srli_epi64((__m256i)bits, 45) & (STEPS - 1)) * 4;
    const Doubles k = (Doubles)((Words)_mm256_srli_epi64((__m256i)bits, 52) | (Words)each(ROUNDER)) - (ROUNDER + 1023);
    const Doubles mantissa = (Doubles)((bits & (((int64_t)1 << 52) - 1)) | (Words)each(1));
    const Sum near = look_up_pairs(*logarithms, at);
    const Doubles r = fused(mantissa, look_up_pairs(*logarithms + 2, at).high, each(-1));
    const Doubles whole = fused(k, each(0x1.62e42fefa4p-1), near.high), high = whole + r, taken = high - whole;
    const Doubles lost = (whole - (high - taken)) + (r - taken) + fused(k, each(-0x1.8432a1b0e2634p-43), near.low);
    const Doubles low = fused(r * r, polynomial(r, 7, series), lost), sum = high + low;
    return (Sum){sum, (high - sum) + low};
}

/* The logarithm of a power's magnitude. It is infinite where that is not plain. */
IN_VECTORS Sum logarithm_of_power(Doubles x, Doubles y) {
    const Words is_plain = is_between(x, 0x1p-1000, 0x1p1000) & is_between(y, 0x1p-100, 64);
    y = one_unless(is_plain, y);
    const Words is_real = ((Words)x > 0) | ((Words)((y + ROUNDER) - ROUNDER) == (Words)y);
    const Sum logarithm = logarithm_of(magnitude(x));
    const Doubles high = y * logarithm.high, low = fused(y, logarithm.low, fused(y, logarithm.high, -high));
    return (Sum){_mm256_blendv_pd(each(INFINITY), high, (Doubles)(is_plain & is_real)), low};
}

IN_VECTORS Guess power_from(Sum logarithm, Doubles x, Doubles y) {
    y = one_unless(is_between(y, 0x1p-100, 64), y);
    const Doubles margin = fused((Doubles)magnitude(y), each(POWER_MARGIN_SLOPE), each(POWER_MARGIN));
    const Guess found = exp_of_sum(logarithm, 256, margin);
    const Words sign = (Words)x & (Words)_mm256_slli_epi64((__m256i)(y + ROUNDER), 63);
    return (Guess){(Doubles)((Words)found.value | sign), found.is_sure};
}

/* Of `x` and so many steps of the table more. */
IN_VECTORS Guess sine_after(Doubles x, int steps) {
    static const double odd[] = {-1. / 6, 1. / 120, -1. / 5040}, even[] = {-1. / 2, 1. / 24, -1. / 720};
    const Words is_plain = is_between(x, 0x1p-200, 0x1p20);
    x = one_unless(is_plain, x);
    const Doubles shifted = fused(x, each(STEPS / M_PI), each(ROUNDER)), k = shifted - ROUNDER;
    const Doubles rough = fused(k, each(-M_PI / STEPS), x), more = k * (0x1.1a62633145c07p-53 / STEPS);
    const Doubles r = rough - more, square = r * r;
    const Sum sine = look_up_pairs(*sines, (((Words)shifted + steps) & (2 * STEPS - 1)) * 2);
    const Sum cosine = look_up_pairs(*sines, (((Words)shifted + steps + STEPS / 2) & (2 * STEPS - 1)) * 2);
    const Doubles rise = cosine.high * r, high = sine.high + rise;
    Doubles low = ((sine.high - high) + rise) + fused(cosine.high, r, -rise);
    low += fused(cosine.high, (rough - r) - more, fused(cosine.low, r, sine.low));
    low = fused(square, fused(rise, polynomial(square, 3, odd), sine.high * polynomial(square, 3, even)), low);
    const Doubles binade = (Doubles)((Words)(high + low) & (Words)each(INFINITY));
    const Guess found = rounded((Sum){high, low}, fused(binade, each(SINE_MARGIN * 0x1p-52), (Doubles)magnitude(x) * 0x1p-100));
    return (Guess){found.value, found.is_sure & is_plain};
}

typedef struct {
    union {
        Doubles vectors[GUESSED_AT_ONCE / 4];
        double elements[GUESSED_AT_ONCE];
    } given[2], values;
    uint8_t sure[GUESSED_AT_ONCE / 4]; /* a bit for each lane */
    int vectors;
} Guesses;

typedef void (*Guesser)(Guesses *block);

IN_VECTORS void keep_guess(Guesses *block, int k, Guess found) {
    block->values.vectors[k] = found.value, block->sure[k] = (uint8_t)_mm256_movemask_pd((Doubles)found.is_sure);
}

WITH_FMA static void guess_exp(Guesses *block) {
    for (int k = 0, count = block->vectors; k < count; k++)
        keep_guess(block, k, exp_of_sum((Sum){block->given[0].vectors[k], each(0)}, 700, each(EXP_MARGIN)));
}

/* In one loop, the processor would not look far enough ahead to overlap the vectors. */
WITH_FMA static void guess_power(Guesses *block) {
    const Doubles *x = block->given[0].vectors, *y = block->given[1].vectors;
    const int count = block->vectors;
    Sum found[GUESSED_AT_ONCE / 4];
    for (int k = 0; k < count; k++) found[k] = logarithm_of_power(x[k], y[k]);
    for (int k = 0; k < count; k++) keep_guess(block, k, power_from(found[k], x[k], y[k]));
}

WITH_FMA static void guess_sin(Guesses *block) {
    for (int k = 0, count = block->vectors; k < count; k++) keep_guess(block, k, sine_after(block->given[0].vectors[k], 0));
}

WITH_FMA static void guess_cos(Guesses *block) {
    for (int k = 0, count = block->vectors; k < count; k++)
        keep_guess(block, k, sine_after(block->given[0].vectors[k], STEPS / 2));
}

/* The places of the first `length` elements that are not sure. Returns how many there are. */
static inline int list_doubtful(int *places, const Guesses *block, int length) {
    int found = 0;
    for (int first = 0; first < length; first += 64) {
        uint64_t word = length - first < 64 ? ((uint64_t)1 << (length - first)) - 1 : UINT64_MAX;
        for (int k = 0; k < 16 && first / 4 + k < block->vectors; k++) word &= ~((uint64_t)block->sure[first / 4 + k] << 4 * k);
        for (; word; word &= word - 1) places[found++] = first + __builtin_ctzll(word);
    }
    return found;
}

static inline void copy_doubles(void *target, Index target_step, const void *source, Index step, int count) {
    if (target_step == 8 && step == 8) memcpy(target, source, 8 * count);
    else for (int k = 0; k < count; k++) memcpy((char *)target + k * target_step, (const char *)source + k * step, 8);
}

typedef struct {
    const char *name;
    Guesser guess;            /* NULL for `hypotf` */
    double (*of_one)(double); /* NULL for `pow` */
    Loop numpys;
    void *data;
    int calls_libm;
} LibmLoop;

static void guessing_loop(char **args, const Index *count, const Index *steps, void *data) {
    const LibmLoop *function = data;
    const int inputs = function->of_one ? 1 : 2, is_scalar = inputs == 2 && !steps[1];
    double exponent = 3;
    if (is_scalar && *count) memcpy(&exponent, args[1], 8);
    const int has_own_way = exponent == 2 || exponent == 0.5 || exponent == -1 || exponent == 0 || exponent == 1;
    if (*count < FEWEST_GUESSED || has_own_way) return function->numpys(args, count, steps, function->data);
    for (Index start = 0; start < *count; start += GUESSED_AT_ONCE) {
        const int length = *count - start < GUESSED_AT_ONCE ? (int)(*count - start) : GUESSED_AT_ONCE;
        Guesses block;
        double doubted[3][GUESSED_AT_ONCE];
        int places[GUESSED_AT_ONCE];
        block.vectors = (length + 3) / 4;
        for (int a = 0; a < inputs; a++) {
            block.given[a].vectors[block.vectors - 1] = (Doubles){1, 1, 1, 1};
            copy_doubles(block.given[a].elements, 8, args[a] + start * steps[a], steps[a], length);
        }
        function->guess(&block);
        const Index left = list_doubtful(places, &block, length);
        for (int a = 0; a < inputs; a++)
            for (int k = 0; k < left; k++) doubted[a][k] = block.given[a].elements[places[k]];
        char *others[] = {(char *)doubted[0], (char *)doubted[1], (char *)doubted[2]};
        if (left) function->numpys(others, &left, (Index[]){8, is_scalar ? 0 : 8, 8}, function->data);
        for (int k = 0; k < left; k++) block.values.elements[places[k]] = doubted[inputs][k];
        copy_doubles(args[inputs] + start * steps[inputs], steps[inputs], block.values.elements, 8, length);
    }
}

/* glibc's `hypotf` works in doubles, so it rounds correctly unless the true value is within a few of their ulps of a tie. */
WITH_FMA static void hypot_loop(char **args, const Index *count, const Index *steps, void *data) {
    const LibmLoop *function = data;
    Index done = 0;
    for (; steps[0] == 4 && steps[1] == 4 && steps[2] == 4 && done + 4 <= *count; done += 4) {
        char *at[] = {args[0] + 4 * done, args[1] + 4 * done, args[2] + 4 * done};
        const Doubles x = _mm256_cvtps_pd(_mm_loadu_ps((float *)at[0])), y = _mm256_cvtps_pd(_mm_loadu_ps((float *)at[1]));
        const Doubles length = _mm256_sqrt_pd(x * x + y * y);
        const Words is_near_tie = (((Words)length + 8) & 0x1ffffff0) == 0x10000000;
        const Words is_sure = (is_between(length, 0x1p-126, 0x1p127) & ~is_near_tie) | ((Words)length == 0);
        if (_mm256_movemask_pd((Doubles)is_sure) == 15) _mm_storeu_ps((float *)at[2], _mm256_cvtpd_ps(length));
        else _mm256_zeroupper(), function->numpys(at, &(Index){4}, steps, function->data);
    }
    char *rest[] = {args[0] + 4 * done, args[1] + 4 * done, args[2] + 4 * done};
    _mm256_zeroupper();
    function->numpys(rest, &(Index){*count - done}, steps, function->data);
}

static int calls_hypotf(const LibmLoop *function) {
    for (int k = 1; k <= PROBED; k++) {
        float x = k * (float)M_E, y = 9000 - k * (float)M_SQRT2, length;
        function->numpys((char *[]){(char *)&x, (char *)&y, (char *)&length}, &(Index){1}, (Index[]){4, 4, 4}, function->data);
        if (length != hypotf(x, y)) return 0;
    }
    return 1;
}

/* NumPy has routines of its own for some processors. Any other routine would round some of these otherwise. */
static int calls_libm(const LibmLoop *function) {
    double x[GUESSED_AT_ONCE], y[GUESSED_AT_ONCE], values[GUESSED_AT_ONCE];
    char *args[] = {(char *)x, (char *)(function->of_one ? values : y), (char *)values};
    for (int start = 0; start < PROBED; start += GUESSED_AT_ONCE) {
        for (int k = 0; k < GUESSED_AT_ONCE; k++) x[k] = (start + k + 1) * (M_E / 1000), y[k] = M_SQRT2 - k / 64.;
        function->numpys(args, &(Index){GUESSED_AT_ONCE}, (Index[]){8, 8, 8}, function->data);
        for (int k = 0; k < GUESSED_AT_ONCE; k++)
            if (values[k] != (function->of_one ? function->of_one(x[k]) : pow(x[k], y[k]))) return 0;
    }
    return 1;
}

/* Replaces the loop that the ufunc of this name has for floats of this size, and its data, if we have a quicker one. */
static void prefer_vectors(const char *name, int itemsize, Loop *loop, void **data) {
    static LibmLoop functions[] = {
        {"exp", guess_exp, exp}, {"power", guess_power}, {"sin", guess_sin, sin}, {"cos", guess_cos, cos}, {"hypot"},
    };
    for (LibmLoop *function = functions; function < functions + sizeof functions / sizeof *functions; function++) {
        if (strcmp(function->name, name) || itemsize != (function->guess ? 8 : 4) || !HAS_FMA) continue;
        if (!function->numpys) {
            if (!powers_of_two[0][0]) fill_tables();
            function->numpys = *loop, function->data = *data;
            function->calls_libm = function->guess ? calls_libm(function) : calls_hypotf(function);
        }
        if (function->calls_libm && function->numpys == *loop && function->data == *data)
            *loop = function->guess ? guessing_loop : hypot_loop, *data = function;
    }
}

#else
static void prefer_vectors(const char *name, int itemsize, Loop *loop, void **data) {}
#endif
#endif
