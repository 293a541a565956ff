/* The Mersenne Twister (Matsumoto and Nishimura, 1998): many draws at once for a `RandomState`, and Python's own. */
#include <math.h>

#include "loops.h"

enum { TWISTER_WORDS = 624, TWISTER_REACH = 397, DRAWN_AT_ONCE = 512 };

typedef struct {
    uint32_t words[TWISTER_WORDS];
    int used;
} Twister;

typedef struct {
    PyObject_HEAD
    int used;
    uint32_t words[TWISTER_WORDS];
} PythonsTwister;

static inline uint32_t twisted(uint32_t own, uint32_t next, uint32_t far) {
    const uint32_t joined = (own & 0x80000000u) | (next & 0x7FFFFFFFu);
    return far ^ joined >> 1 ^ (-(joined & 1) & 0x9908B0DFu);
}

VECTORISED static void twist(uint32_t *words) {
    enum { WRAP = TWISTER_WORDS - TWISTER_REACH, LAST = TWISTER_WORDS - 1 };
#pragma omp simd safelen(16)
    for (Index k = 0; k < WRAP; k++) words[k] = twisted(words[k], words[k + 1], words[k + TWISTER_REACH]);
#pragma omp simd safelen(16)
    for (Index k = WRAP; k < LAST; k++) words[k] = twisted(words[k], words[k + 1], words[k - WRAP]);
    words[LAST] = twisted(words[LAST], words[0], words[LAST - WRAP]);
}

static inline uint32_t tempered(uint32_t word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9D2C5680u;
    word ^= word << 15 & 0xEFC60000u;
    return word ^ word >> 18;
}

/* In [0, 1), of 27 bits of one word and 26 of the next. */
static inline double fraction_of(uint32_t high, uint32_t low) {
    return ((int32_t)(high >> 5) * 0x1p26 + (int32_t)(low >> 6)) * 0x1p-53;
}

static inline uint32_t draw_word(PythonsTwister *twister) {
    if ((unsigned)twister->used >= TWISTER_WORDS) twist(twister->words), twister->used = 0;
    return tempered(twister->words[twister->used++]);
}

static inline double draw_fraction(PythonsTwister *twister) {
    const uint32_t high = draw_word(twister);
    return fraction_of(high, draw_word(twister));
}

static inline __attribute__((always_inline)) void draw_words(Twister *twister, uint32_t *bits, Index count) {
    for (Index done = 0, taken; done < count; done += taken, twister->used += taken) {
        if ((unsigned)twister->used >= TWISTER_WORDS) twist(twister->words), twister->used = 0;
        const uint32_t *words = twister->words + twister->used;
        taken = TWISTER_WORDS - twister->used < count - done ? TWISTER_WORDS - twister->used : count - done;
#pragma omp simd
        for (Index k = 0; k < taken; k++) bits[done + k] = tempered(words[k]);
    }
}

/* These take a `count` of at most DRAWN_AT_ONCE. */

VECTORISED static void draw_uniforms(Twister *twister, double *numbers, int count) {
    uint32_t bits[2 * DRAWN_AT_ONCE];
    draw_words(twister, bits, 2 * count);
#pragma omp simd
    for (Index k = 0; k < count; k++) numbers[k] = fraction_of(bits[2 * k], bits[2 * k + 1]);
}

/* The masked words that lie below a span of at least 2, added to `low`. Returns how many it has kept. */
VECTORISED static int draw_integers(Twister *twister, int64_t *numbers, int count, int64_t low, uint32_t span) {
    uint32_t bits[DRAWN_AT_ONCE];
    const uint32_t mask = ~0u >> __builtin_clz(span - 1);
    Index kept = 0;
    draw_words(twister, bits, count);
    if (mask == span - 1) {
#pragma omp simd
        for (Index k = 0; k < count; k++) numbers[k] = low + (bits[k] & mask);
        return count;
    }
    for (Index k = 0; k < count; k++) numbers[kept] = low + (bits[k] & mask), kept += (bits[k] & mask) < span;
    return (int)kept;
}

/* The polar method on `count` / 2 points, of which some are rejected. Returns how many numbers it gave. */
VECTORISED static int draw_normals(Twister *twister, double *numbers, int count) {
    double points[DRAWN_AT_ONCE], squares[DRAWN_AT_ONCE / 2], logs[DRAWN_AT_ONCE / 2];
    Index kept = 0;
    draw_uniforms(twister, points, count / 2 * 2);
    for (Index k = 0; k < count / 2; k++) {
        const double x = 2 * points[2 * k] - 1, y = 2 * points[2 * k + 1] - 1, square = x * x + y * y;
        points[2 * kept] = y, points[2 * kept + 1] = x, squares[kept] = square;
        kept += (square > 0) & (square < 1);
    }
    for (Index k = 0; k < kept; k++) logs[k] = log(squares[k]);
#pragma omp simd
    for (Index k = 0; k < kept; k++) {
        const double factor = sqrt(-2 * logs[k] / squares[k]);
        numbers[2 * k] = factor * points[2 * k], numbers[2 * k + 1] = factor * points[2 * k + 1];
    }
    return 2 * (int)kept;
}

VECTORISED static void shift_and_scale(double *numbers, Index count, double shift, double scale) {
#pragma omp simd
    for (Index k = 0; k < count; k++) numbers[k] = shift + scale * numbers[k];
}
