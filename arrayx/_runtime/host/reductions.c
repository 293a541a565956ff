/* The steps of each reduction, for each dtype. `loops.h` gives the order in which terms are combined. */
#include <string.h>

#include "loops.h"
#include "types.h"

#define ADD(T, a, b) (T)((a) + (b))
#define MULTIPLY(T, a, b) (T)((a) * (b))
#define WRAPPING_MULTIPLY(T, a, b) (T)((u64)(a) * (u64)(b))
#define LARGER(T, a, b) (((a) > (b)) | ((a) != (a)) ? (a) : (b))
#define SMALLER(T, a, b) (((a) < (b)) | ((a) != (a)) ? (a) : (b))
#define COMPLEX_ADD(T, a, b) ((T){(a).re + (b).re, (a).im + (b).im})
#define COMPLEX_MULTIPLY(T, a, b) ((T){(a).re * (b).re - (a).im * (b).im, (a).re * (b).im + (a).im * (b).re})

#define COMBINE(name, T, OP)                                                             \
    VECTORISED static void combine_##name(char *totals, const char *terms, Index count) { \
        T *restrict total = (T *)totals;                                                 \
        const T *restrict term = (const T *)terms;                                       \
        for (Index k = 0; k < count; k++) total[k] = OP(T, total[k], term[k]);           \
    }

#define ANY_ORDER(name, T, OP, finish, ...)                                                         \
    COMBINE(name, T, OP)                                                                            \
    VECTORISED static void rows_##name(char *totals, const char *terms, Index count, Index length) { \
        const T *term = (const T *)terms;                                                           \
        for (Index row = 0; row < count; row++, term += length) {                                   \
            T total = term[0];                                                                      \
            for (Index k = 1; k < length; k++) total = OP(T, total, term[k]);                       \
            ((T *)totals)[row] = total;                                                             \
        }                                                                                           \
    }                                                                                               \
    static const Reduction name = {combine_##name, rows_##name, finish, NULL, sizeof(T), 1, __VA_ARGS__};

/* A row that does not fill its lanes twice is gone over in scalars, which takes knowing its length. */
#define SHORT_ROWS(T, OP, known)                                                                                              \
    case known:                                                                                                               \
        for (Index row = 0; row < count; row++, term += known) {                                                              \
            T lane[LANES];                                                                                                    \
            UNROLLED for (int j = 0; j < known; j++) lane[j % LANES] = j < LANES ? term[j] : OP(T, lane[j % LANES], term[j]); \
            FOLD(T, OP, known, 4) FOLD(T, OP, known, 2) FOLD(T, OP, known, 1)                                                 \
            total[row] = lane[0];                                                                                             \
        }                                                                                                                     \
        return;
#define FOLD(T, OP, known, half)                                                                            \
    UNROLLED for (int j = 0; j < half; j++) if (j + half < known) lane[j] = OP(T, lane[j], lane[j + half]);
#define UNROLLED _Pragma("GCC unroll 16")

#define IN_ORDER(name, T, OP, finish)                                                               \
    COMBINE(name, T, OP)                                                                            \
    VECTORISED static void rows_##name(char *totals, const char *terms, Index count, Index length) { \
        const T *term = (const T *)terms;                                                           \
        T *total = (T *)totals;                                                                     \
        switch (length) {                                                                           \
            SHORT_ROWS(T, OP, 1) SHORT_ROWS(T, OP, 2) SHORT_ROWS(T, OP, 3) SHORT_ROWS(T, OP, 4)     \
            SHORT_ROWS(T, OP, 5) SHORT_ROWS(T, OP, 6) SHORT_ROWS(T, OP, 7) SHORT_ROWS(T, OP, 9)     \
            SHORT_ROWS(T, OP, 10) SHORT_ROWS(T, OP, 11) SHORT_ROWS(T, OP, 12) SHORT_ROWS(T, OP, 13) \
            SHORT_ROWS(T, OP, 14) SHORT_ROWS(T, OP, 15)                                             \
        }                                                                                           \
        for (Index row = 0; row < count; row++, term += length) {                                   \
            T lane[LANES];                                                                          \
            Index k = LANES;                                                                        \
            for (int j = 0; j < LANES; j++) lane[j] = term[j];                                      \
            for (; k + LANES <= length; k += LANES) {                                               \
                _Pragma("omp simd") for (int j = 0; j < LANES; j++) lane[j] = OP(T, lane[j], term[k + j]); \
            }                                                                                       \
            for (int j = 0; k + j < length; j++) lane[j] = OP(T, lane[j], term[k + j]);             \
            for (int j = 0; j < 4; j++) lane[j] = OP(T, lane[j], lane[j + 4]);                      \
            for (int j = 0; j < 2; j++) lane[j] = OP(T, lane[j], lane[j + 2]);                      \
            total[row] = OP(T, lane[0], lane[1]);                                                   \
        }                                                                                           \
    }                                                                                               \
    static const Reduction name = {combine_##name, rows_##name, finish, NULL, sizeof(T), 0};

/* A chain keeps the totals of a few columns in registers. In memory, each row would wait for the last one's store. */
#define IN_TURN(name, T, OP, tidy)                                                                                   \
    ALWAYS_INLINE void link_##name(T *total, const T *term, Index rows, Index columns, const int width) {            \
        T running[4 * LANES];                                                                                        \
        _Pragma("GCC unroll 32") for (int k = 0; k < width; k++) running[k] = total[k];                              \
        for (Index row = 0; row < rows; row++, term += columns) {                                                    \
            _Pragma("GCC unroll 32") for (int k = 0; k < width; k++) running[k] = OP(T, running[k], term[k]);        \
        }                                                                                                            \
        _Pragma("GCC unroll 32") for (int k = 0; k < width; k++) total[k] = running[k];                              \
    }                                                                                                                \
    VECTORISED static void chain_##name(char *totals, const char *terms, Index rows, Index columns) {                \
        T *total = (T *)totals;                                                                                      \
        const T *term = (const T *)terms;                                                                            \
        Index k = 0;                                                                                                 \
        for (; k + 4 * LANES <= columns; k += 4 * LANES) link_##name(total + k, term + k, rows, columns, 4 * LANES); \
        if (columns & 2 * LANES) link_##name(total + k, term + k, rows, columns, 2 * LANES), k += 2 * LANES;         \
        if (columns & LANES) link_##name(total + k, term + k, rows, columns, LANES), k += LANES;                     \
        if (columns & 4) link_##name(total + k, term + k, rows, columns, 4), k += 4;                                 \
        if (columns - k == 3) link_##name(total + k, term + k, rows, columns, 3);                                    \
        if (columns - k == 2) link_##name(total + k, term + k, rows, columns, 2);                                    \
        if (columns - k == 1) link_##name(total + k, term + k, rows, columns, 1);                                    \
    }                                                                                                                \
    static void rows_##name(char *totals, const char *terms, Index count, Index length) {                            \
        const T *term = (const T *)terms;                                                                            \
        for (Index row = 0; row < count; row++, term += length) {                                                    \
            T running = term[0];                                                                                     \
            for (Index k = 1; k < length; k++) running = OP(T, running, term[k]);                                    \
            ((T *)totals)[row] = running;                                                                            \
        }                                                                                                            \
    }                                                                                                                \
    static const Reduction name = {.rows = rows_##name, .finish = tidy, .itemsize = sizeof(T), .chain = chain_##name};

#define IN_HALVES(name, T)                                                                                                         \
    typedef T Four_##name __attribute__((vector_size(4 * sizeof(T)), aligned(sizeof(T)), may_alias));                              \
    ALWAYS_INLINE T piece_##name(const T *term, Index length) {                                                                    \
        const Four_##name *four = (const Four_##name *)term;                                                                       \
        Four_##name low = four[0], high = four[1];                                                                                 \
        Index k = LANES;                                                                                                           \
        for (; k + LANES <= length; k += LANES) low += four[k / 4], high += four[k / 4 + 1];                                       \
        T total = ((low[0] + low[1]) + (low[2] + low[3])) + ((high[0] + high[1]) + (high[2] + high[3]));                           \
        while (k < length) total += term[k++];                                                                                     \
        return total;                                                                                                              \
    }                                                                                                                              \
    VECTORISED static T total_##name(const T *term, Index length) {                                                                \
        if (length <= CHUNK) return piece_##name(term, length);                                                                    \
        const Index half = first_half(length);                                                                                     \
        return total_##name(term, half) + total_##name(term + half, length - half);                                                \
    }                                                                                                                              \
    VECTORISED static void rows_##name(char *totals, const char *terms, Index count, Index length) {                               \
        const T *term = (const T *)terms;                                                                                          \
        T *total = (T *)totals;                                                                                                    \
        if (length == 2) for (Index row = 0; row < count; row++, term += 2) total[row] = term[0] + term[1];                        \
        else if (length == 3) for (Index row = 0; row < count; row++, term += 3) total[row] = term[0] + term[1] + term[2];         \
        else if (length < LANES) rows_chained_sum_##T(totals, terms, count, length);                                               \
        else if (length <= CHUNK) for (Index row = 0; row < count; row++, term += length) total[row] = piece_##name(term, length); \
        else for (Index row = 0; row < count; row++, term += length) total[row] = total_##name(term, length);                      \
    }                                                                                                                              \
    static const Reduction name = {combine_sum_##T, rows_##name, finish_##T, .itemsize = sizeof(T), .in_halves = 1};

/* Without NaN, an extreme takes one instruction a vector, and a sum shows whether there may be one. The lanes and their
   order stay as `IN_ORDER` has them. */
#define EXTREME(name, T, OP, comparison)                                                             \
    IN_ORDER(careful_##name, T, OP, NULL)                                                            \
    VECTORISED static void rows_##name(char *totals, const char *terms, Index count, Index length) { \
        const T *term = (const T *)terms;                                                            \
        if (length % LANES) return careful_##name.rows(totals, terms, count, length);                \
        for (Index row = 0; row < count; row++, term += length) {                                    \
            T lane[LANES], sum[LANES];                                                               \
            for (int j = 0; j < LANES; j++) lane[j] = sum[j] = term[j];                              \
            for (Index k = LANES; k < length; k += LANES) {                                          \
                _Pragma("omp simd") for (int j = 0; j < LANES; j++) {                                \
                    lane[j] = lane[j] comparison term[k + j] ? lane[j] : term[k + j];                \
                    sum[j] += term[k + j];                                                           \
                }                                                                                    \
            }                                                                                        \
            HALVE(4, comparison) HALVE(2, comparison) HALVE(1, comparison)                           \
            if (sum[0] == sum[0]) ((T *)totals)[row] = lane[0];                                      \
            else careful_##name.rows(totals + row * sizeof(T), (const char *)term, 1, length);       \
        }                                                                                            \
    }                                                                                                \
    static const Reduction name = {combine_careful_##name, rows_##name, NULL, NULL, sizeof(T), 0};
#define HALVE(half, comparison)                                                 \
    _Pragma("omp simd") for (int j = 0; j < half; j++) {                        \
        lane[j] = lane[j] comparison lane[j + half] ? lane[j] : lane[j + half]; \
        sum[j] += sum[j + half];                                                \
    }

#define FINISH(T, Part)                                                                          \
    VECTORISED static void finish_##T(char *totals, Index count) {                               \
        for (Index k = 0; k < count * (Index)(sizeof(T) / sizeof(Part)); k++) ((Part *)totals)[k] += 0; \
    }
FINISH(f32, f32) FINISH(f64, f64) FINISH(c64, f32) FINISH(c128, f64)

static void finish_b8(char *totals, Index count) {
    for (Index k = 0; k < count; k++) totals[k] = totals[k] != 0;
}

#define INTEGER_REDUCTIONS(T)                        \
    ANY_ORDER(sum_##T, T, ADD, NULL)                 \
    ANY_ORDER(prod_##T, T, WRAPPING_MULTIPLY, NULL)  \
    ANY_ORDER(max_##T, T, LARGER, NULL)              \
    ANY_ORDER(min_##T, T, SMALLER, NULL)
#define FLOAT_REDUCTIONS(T)                      \
    IN_ORDER(sum_##T, T, ADD, finish_##T)        \
    IN_TURN(prod_##T, T, MULTIPLY, NULL)         \
    IN_TURN(chained_sum_##T, T, ADD, finish_##T) \
    IN_TURN(chained_max_##T, T, LARGER, NULL)    \
    IN_TURN(chained_min_##T, T, SMALLER, NULL)   \
    IN_HALVES(halved_sum_##T, T)                 \
    EXTREME(max_##T, T, LARGER, >)               \
    EXTREME(min_##T, T, SMALLER, <)
#define COMPLEX_REDUCTIONS(T)                     \
    IN_ORDER(sum_##T, T, COMPLEX_ADD, finish_##T) \
    IN_TURN(prod_##T, T, COMPLEX_MULTIPLY, NULL)
INTEGERS(INTEGER_REDUCTIONS) FLOATS(FLOAT_REDUCTIONS) COMPLEXES(COMPLEX_REDUCTIONS)
ANY_ORDER(max_b8, b8, LARGER, finish_b8, AT_TRUE)
ANY_ORDER(min_b8, b8, SMALLER, finish_b8, AT_FALSE)

/* The first NaN wins, and of equal values the first. A long row is gone over for its extreme, and searched for that only
   if it is an improvement. */
enum { SEARCH_LANES = 16 };
#define BEATS(x, comparison, best) (((x) comparison (best)) | (((x) != (x)) & ((best) == (best))))
#define EACH_LANE _Pragma("omp simd") for (int j = 0; j < SEARCH_LANES; j++)
#define SEARCH(name, T, comparison)                                                                                      \
    /* The position of the first term that beats `best` and all others, or -1. */                                        \
    static inline __attribute__((always_inline))                                                                         \
    Index search_##name(T *best, const T *term, Index length) {                                                          \
        T lane[SEARCH_LANES], sum[SEARCH_LANES], found = *best;                                                          \
        Index at = -1, k = 0;                                                                                            \
        if (length >= SEARCH_LANES) {                                                                                    \
            EACH_LANE lane[j] = sum[j] = term[length - SEARCH_LANES + j];                                                \
            for (; k + SEARCH_LANES < length; k += SEARCH_LANES) {                                                       \
                EACH_LANE lane[j] = lane[j] comparison term[k + j] ? lane[j] : term[k + j];                              \
                EACH_LANE sum[j] += term[k + j];                                                                         \
            }                                                                                                            \
            HALVE(8, comparison) HALVE(4, comparison) HALVE(2, comparison) HALVE(1, comparison)                          \
        }                                                                                                                \
        if (length < SEARCH_LANES || sum[0] != sum[0]) { /* a NaN, or infinities that cancel */                          \
            for (k = 0; k < length; k++) {                                                                               \
                const int better = BEATS(term[k], comparison, found);                                                    \
                at += -(Index)better & (k - at);                                                                         \
                found = at < 0 ? found : term[at];                                                                       \
            }                                                                                                            \
            *best = found;                                                                                               \
            return at;                                                                                                   \
        }                                                                                                                \
        if (!(lane[0] comparison found)) return -1;                                                                      \
        *best = found = lane[0];                                                                                         \
        for (k = 0; k + SEARCH_LANES < length; k += SEARCH_LANES) {                                                      \
            int holds = 0;                                                                                               \
            _Pragma("omp simd reduction(|:holds)") for (int j = 0; j < SEARCH_LANES; j++) holds |= term[k + j] == found; \
            if (holds) break;                                                                                            \
        }                                                                                                                \
        while (k < length - 1 && term[k] != found) k++;                                                                  \
        return k;                                                                                                        \
    }
#define LOCATE(name, T, comparison, ...)                                                                    \
    SEARCH(name, T, comparison)                                                                             \
    VECTORISED static void locate_##name(char *bests, int64_t *restrict at, const char *terms, Index first, \
                                         Index rows, Index columns) {                                       \
        T *restrict best = (T *)bests;                                                                      \
        const T *term = (const T *)terms;                                                                   \
        if (first == 0)                                                                                     \
            for (Index c = 0; c < columns; c++) best[c] = term[c], at[c] = 0;                               \
        if (columns == 1) {                                                                                 \
            const Index k = search_##name(best, term, rows);                                                \
            if (k >= 0) *at = first + k;                                                                    \
            return;                                                                                         \
        }                                                                                                   \
        for (Index row = 0; row < rows; row++, term += columns)                                             \
            for (Index c = 0; c < columns; c++) {                                                           \
                const int better = BEATS(term[c], comparison, best[c]);                                     \
                at[c] = better ? first + row : at[c];                                                       \
                best[c] = better ? term[c] : best[c];                                                       \
            }                                                                                               \
    }                                                                                                       \
    VECTORISED static void rows_##name(char *positions, const char *terms, Index count, Index length) {     \
        int64_t *restrict at = (int64_t *)positions;                                                        \
        const T *term = (const T *)terms;                                                                   \
        if (length < SEARCH_LANES) { /* side by side, in vectors */                                         \
            enum { ROWS = 64 };                                                                             \
            for (Index done = 0; done < count; done += ROWS, at += ROWS, term += ROWS * length) {           \
                const Index rows = count - done < ROWS ? count - done : ROWS;                               \
                T best[ROWS];                                                                               \
                for (Index row = 0; row < rows; row++) best[row] = term[row * length], at[row] = 0;         \
                for (Index k = 1; k < length; k++)                                                          \
                    for (Index row = 0; row < rows; row++) {                                                \
                        const T x = term[row * length + k];                                                 \
                        const int better = BEATS(x, comparison, best[row]);                                 \
                        at[row] = better ? k : at[row], best[row] = better ? x : best[row];                 \
                    }                                                                                       \
            }                                                                                               \
            return;                                                                                         \
        }                                                                                                   \
        for (Index row = 0; row < count; row++, term += length) {                                           \
            T best = term[0];                                                                               \
            const Index k = search_##name(&best, term, length);                                             \
            at[row] = k < 0 ? 0 : k;                                                                        \
        }                                                                                                   \
    }                                                                                                       \
    static const Reduction name = {NULL, rows_##name, NULL, locate_##name, sizeof(T), 0, __VA_ARGS__};
#define INDEX_REDUCTIONS(T) LOCATE(argmax_##T, T, >) LOCATE(argmin_##T, T, <)
LOCATE(argmax_b8, b8, >, AT_TRUE) LOCATE(argmin_b8, b8, <, AT_FALSE)
INTEGERS(INDEX_REDUCTIONS) FLOATS(INDEX_REDUCTIONS)

const Reduction *find_reduction(const char *op, int dtype) {
#define REAL_ROW(T, ...) {&sum_##T, &prod_##T, &max_##T, &min_##T, &argmax_##T, &argmin_##T, __VA_ARGS__},
#define FLOAT_ROW(T) REAL_ROW(T, &chained_sum_##T, &halved_sum_##T, &chained_max_##T, &chained_min_##T)
#define COMPLEX_ROW(T) {&sum_##T, &prod_##T},
    static const char *const ops[] = {"sum", "prod", "max", "min", "argmax", "argmin",
                                      "chained_sum", "halved_sum", "chained_max", "chained_min"};
    enum { OP_COUNT = sizeof ops / sizeof *ops };
    static const Reduction *const table[DTYPE_COUNT][OP_COUNT] = {
        {&max_b8, &min_b8, &max_b8, &min_b8, &argmax_b8, &argmin_b8},
        INTEGERS(REAL_ROW) FLOATS(FLOAT_ROW) COMPLEXES(COMPLEX_ROW)
    };
    for (int k = 0; k < OP_COUNT; k++)
        if (!strcmp(ops[k], op) && dtype >= 0 && dtype < DTYPE_COUNT) return table[dtype][k];
    return NULL;
}
