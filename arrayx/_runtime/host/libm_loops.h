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
typedef int64_t Word __attribute__((may_alias));

/* A number to twice the precision, or a guess and whether it is sure. */
typedef struct {
    Doubles high, low;
} Sum;
typedef struct {
    Doubles value;
    Words is_sure;
} Guess;
/* An argument as a row of a table, which is in the last bits, and the rest beyond that. */
typedef struct {
    Words row, is_plain;
    Sum rest;
} Reduced;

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

/* Field by field, since GCC would copy a whole struct in halves, and through integer registers. */
IN_VECTORS void set_reduced(Reduced *x, Words row, Words is_plain, Doubles high, Doubles low) {
    x->row = row, x->is_plain = is_plain, x->rest.high = high, x->rest.low = low;
}

IN_VECTORS Doubles each(double x) { return _mm256_set1_pd(x); }
IN_VECTORS Doubles fused(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
IN_VECTORS Words magnitude(Doubles x) { return (Words)x & INT64_MAX; }
IN_VECTORS Doubles one_unless(Words keeps, Doubles x) { return _mm256_blendv_pd(each(1), x, (Doubles)keeps); }

/* By their bits, which raises no flag. */
IN_VECTORS Words is_between(Doubles x, double least, double most) {
    return (magnitude(x) > (Words)each(least)) & (magnitude(x) < (Words)each(most));
}

/* Two neighbours from a row of a table for each lane. Many processors have slow gathers, and are slow to take a vector
   apart too, so the rows are read from memory. */
IN_VECTORS Sum look_up_pairs(const double *table, const Words *rows, int step, int count, int width) {
    const double *at[4];
    for (int k = 0; k < 4; k++) at[k] = table + ((((const Word *)rows)[k] + step) & (count - 1)) * width;
    const Doubles even = _mm256_loadu2_m128d(at[2], at[0]), odd = _mm256_loadu2_m128d(at[3], at[1]);
    return (Sum){_mm256_unpacklo_pd(even, odd), _mm256_unpackhi_pd(even, odd)};
}

/* Its even and its odd terms apart, which halves the time until it is known. */
IN_VECTORS Doubles polynomial(Doubles x, int count, const double *factors) {
    Doubles sums[2];
#pragma GCC unroll 8
    for (int k = count - 1; k >= 0; k--)
        sums[k % 2] = k + 2 < count ? fused(sums[k % 2], x * x, each(factors[k])) : each(factors[k]);
    return fused(sums[1], x, sums[0]);
}

IN_VECTORS Guess rounded(Sum x, Doubles margin) {
    const Doubles value = x.high + (x.low + margin);
    return (Guess){value, (Words)value == (Words)(x.high + (x.low - margin))};
}

IN_VECTORS void reduce_exponent(Reduced *reduced, Sum x, double most) {
    const Words is_plain = is_between(x.high, 0x1p-200, most) | (magnitude(x.high) == 0);
    const Doubles high = one_unless(is_plain, x.high);
    const Doubles shifted = fused(high, each(STEPS / M_LN2), each(ROUNDER)), k = shifted - ROUNDER;
    const Doubles low = fused(k, each(-0x1.abc9e3b39803fp-56 / STEPS), (Doubles)((Words)x.low & is_plain));
    set_reduced(reduced, (Words)shifted, is_plain, fused(k, each(-M_LN2 / STEPS), high) + low, each(0));
}

IN_VECTORS Guess exp_from(const Reduced *x, Doubles margin) {
    static const double series[] = {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720};
    const Sum power = look_up_pairs(*powers_of_two, &x->row, 0, STEPS, 2);
    const Doubles r = x->rest.high, rest = r + fused(r * r, polynomial(r, 5, series), power.low);
    const Guess found = rounded((Sum){power.high, power.high * rest}, margin * 0x1p-52);
    const Words scale = (Words)_mm256_slli_epi64(_mm256_srli_epi64((__m256i)x->row, 7), 52);
    return (Guess){(Doubles)((Words)found.value + scale), found.is_sure & x->is_plain};
}

/* The rest is the mantissa, and the exponent. */
IN_VECTORS void reduce_base(Reduced *reduced, Doubles x, Doubles y) {
    const Words is_plain = is_between(x, 0x1p-1000, 0x1p1000) & is_between(y, 0x1p-100, 64), bits = magnitude(x);
    y = one_unless(is_plain, y);
    const Words is_real = ((Words)x > 0) | ((Words)((y + ROUNDER) - ROUNDER) == (Words)y);
    const Doubles k = (Doubles)((Words)_mm256_srli_epi64((__m256i)bits, 52) | (Words)each(ROUNDER)) - (ROUNDER + 1023);
    const Doubles mantissa = (Doubles)((bits & (((int64_t)1 << 52) - 1)) | (Words)each(1));
    set_reduced(reduced, (Words)_mm256_srli_epi64((__m256i)bits, 45), is_plain & is_real, mantissa, k);
}

/* The rest becomes the logarithm, to within 2^-63.
   The inverse in the table has so few bits that `r` is exact, and so is `whole`. */
IN_VECTORS void take_logarithm(Reduced *x) {
    static const double series[] = {-1. / 2, 1. / 3, -1. / 4, 1. / 5, -1. / 6, 1. / 7, -1. / 8};
    const Sum near = look_up_pairs(*logarithms, &x->row, 0, STEPS, 4);
    const Doubles k = x->rest.low, r = fused(x->rest.high, look_up_pairs(*logarithms + 2, &x->row, 0, STEPS, 4).high, each(-1));
    const Doubles whole = fused(k, each(0x1.62e42fefa4p-1), near.high), high = whole + r, taken = high - whole;
    const Doubles lost = (whole - (high - taken)) + (r - taken) + fused(k, each(-0x1.8432a1b0e2634p-43), near.low);
    x->rest.high = high, x->rest.low = fused(r * r, polynomial(r, 7, series), lost);
}

/* The logarithm of a power's magnitude. It is infinite where that is not plain. */
IN_VECTORS Sum logarithm_of_power(Sum logarithm, Doubles y, Words is_plain) {
    const Doubles sum = logarithm.high + logarithm.low, lost = (logarithm.high - sum) + logarithm.low;
    y = one_unless(is_plain, y);
    const Doubles high = y * sum, low = fused(y, lost, fused(y, sum, -high));
    return (Sum){_mm256_blendv_pd(each(INFINITY), high, (Doubles)is_plain), low};
}

IN_VECTORS Guess power_from(const Reduced *logarithm, Doubles x, Doubles y) {
    y = one_unless(logarithm->is_plain, y);
    const Guess found = exp_from(logarithm, fused((Doubles)magnitude(y), each(POWER_MARGIN_SLOPE), each(POWER_MARGIN)));
    const Words sign = (Words)x & (Words)_mm256_slli_epi64((__m256i)(y + ROUNDER), 63);
    return (Guess){(Doubles)((Words)found.value | sign), found.is_sure};
}

IN_VECTORS void reduce_angle(Reduced *reduced, Doubles x) {
    const Words is_plain = is_between(x, 0x1p-200, 0x1p20);
    x = one_unless(is_plain, x);
    const Doubles shifted = fused(x, each(STEPS / M_PI), each(ROUNDER)), k = shifted - ROUNDER;
    const Doubles rough = fused(k, each(-M_PI / STEPS), x), more = k * (0x1.1a62633145c07p-53 / STEPS), r = rough - more;
    set_reduced(reduced, (Words)shifted, is_plain, r, (rough - r) - more);
}

/* The rest becomes the sine of the angle and so many steps of the table more. */
IN_VECTORS void take_sine(Reduced *x, int steps) {
    static const double odd[] = {-1. / 6, 1. / 120, -1. / 5040}, even[] = {-1. / 2, 1. / 24, -1. / 720};
    const Sum sine = look_up_pairs(*sines, &x->row, steps, 2 * STEPS, 2);
    const Sum cosine = look_up_pairs(*sines, &x->row, steps + STEPS / 2, 2 * STEPS, 2);
    const Doubles r = x->rest.high, square = r * r, rise = cosine.high * r, high = sine.high + rise;
    Doubles low = ((sine.high - high) + rise) + fused(cosine.high, r, -rise);
    low += fused(cosine.high, x->rest.low, fused(cosine.low, r, sine.low));
    x->rest.high = high;
    x->rest.low = fused(square, fused(rise, polynomial(square, 3, odd), sine.high * polynomial(square, 3, even)), low);
}

IN_VECTORS Guess rounded_sine(Sum sine, Doubles x, Words is_plain) {
    const Doubles binade = (Doubles)((Words)(sine.high + sine.low) & (Words)each(INFINITY));
    const Doubles least = (Doubles)magnitude(one_unless(is_plain, x)) * 0x1p-100;
    const Guess found = rounded(sine, fused(binade, each(SINE_MARGIN * 0x1p-52), least));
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

/* Each step has its own loop. In one, the processor would not look far enough ahead to overlap the vectors. */
#define EACH_VECTOR for (int k = 0, count = block->vectors; k < count; k++)

WITH_FMA static void guess_exp(Guesses *block) {
    Reduced reduced[GUESSED_AT_ONCE / 4];
    EACH_VECTOR reduce_exponent(reduced + k, (Sum){block->given[0].vectors[k], each(0)}, 700);
    EACH_VECTOR keep_guess(block, k, exp_from(reduced + k, each(EXP_MARGIN)));
}

WITH_FMA static void guess_power(Guesses *block) {
    const Doubles *x = block->given[0].vectors, *y = block->given[1].vectors;
    Reduced reduced[GUESSED_AT_ONCE / 4];
    EACH_VECTOR reduce_base(reduced + k, x[k], y[k]);
    EACH_VECTOR take_logarithm(reduced + k);
    EACH_VECTOR reduce_exponent(reduced + k, logarithm_of_power(reduced[k].rest, y[k], reduced[k].is_plain), 256);
    EACH_VECTOR keep_guess(block, k, power_from(reduced + k, x[k], y[k]));
}

IN_VECTORS void guess_sine_after(Guesses *block, int steps) {
    const Doubles *x = block->given[0].vectors;
    Reduced reduced[GUESSED_AT_ONCE / 4];
    EACH_VECTOR reduce_angle(reduced + k, x[k]);
    EACH_VECTOR take_sine(reduced + k, steps);
    EACH_VECTOR keep_guess(block, k, rounded_sine(reduced[k].rest, x[k], reduced[k].is_plain));
}

WITH_FMA static void guess_sin(Guesses *block) { guess_sine_after(block, 0); }
WITH_FMA static void guess_cos(Guesses *block) { guess_sine_after(block, STEPS / 2); }

/* The places of the first `length` elements that are not sure. Returns how many there are. */
WITH_FMA static int list_doubtful(int *places, const Guesses *block, int length) {
    int found = 0;
    for (int first = 0; first < length; first += 64) {
        uint64_t word = length - first < 64 ? ((uint64_t)1 << (length - first)) - 1 : UINT64_MAX;
        const __m128i bytes = _mm_loadu_si128((const __m128i *)(block->sure + first / 4));
        const __m128i pairs = _mm_maddubs_epi16(bytes, _mm_set1_epi16(0x1001));
        word &= ~(uint64_t)_mm_cvtsi128_si64(_mm_packus_epi16(pairs, pairs));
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
        memset(block.sure, 0, sizeof block.sure);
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
