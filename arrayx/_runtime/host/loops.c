/* Casts, selections and copies. */
#include "loops.h"

#include <string.h>

#include "functions.h"
#include "types.h"

#define LOOP(name) static void name(char **args, const Index *count, const Index *steps, void *data)

/* `expression` is in terms of the input `x`. */
#define UNARY(name, From, To, expression)                        \
    LOOP(name) {                                                 \
        const From *in = (const From *)args[0];                  \
        To *out = (To *)args[1];                                 \
        const Index n = *count;                                  \
        if (steps[0]) {                                          \
            for (Index i = 0; i < n; i++) {                      \
                const From x = in[i];                            \
                out[i] = expression;                             \
            }                                                    \
        } else {                                                 \
            const From x = *in;                                  \
            for (Index i = 0; i < n; i++) out[i] = expression;   \
        }                                                        \
    }

/* Every cast from one type, given the real and imaginary parts of `x`. */
#define CASTS(From, real, imag)                                                 \
    VECTORISED UNARY(From##_to_b8, From, b8, (real) != 0 || (imag) != 0)        \
    UNARY(From##_to_i8, From, i8, (i8)(real))                                   \
    UNARY(From##_to_i16, From, i16, (i16)(real))                                \
    VECTORISED UNARY(From##_to_i32, From, i32, (i32)(real))                     \
    VECTORISED UNARY(From##_to_i64, From, i64, (i64)(real))                     \
    UNARY(From##_to_u8, From, u8, (u8)(real))                                   \
    UNARY(From##_to_u16, From, u16, (u16)(real))                                \
    UNARY(From##_to_u32, From, u32, (u32)(real))                                \
    UNARY(From##_to_u64, From, u64, (u64)(real))                                \
    VECTORISED UNARY(From##_to_f32, From, f32, (f32)(real))                     \
    VECTORISED UNARY(From##_to_f64, From, f64, (f64)(real))                     \
    UNARY(From##_to_c64, From, c64, ((c64){(f32)(real), (f32)(imag)}))          \
    UNARY(From##_to_c128, From, c128, ((c128){(f64)(real), (f64)(imag)}))
#define REAL_CASTS(T) CASTS(T, x, 0)
#define COMPLEX_CASTS(T) CASTS(T, x.re, x.im)
CASTS(b8, (b8)(x != 0), 0) INTEGERS(REAL_CASTS) FLOATS(REAL_CASTS) COMPLEXES(COMPLEX_CASTS)

Loop find_cast(int from, int to) {
#define ROW(T)                                                                                   \
    {T##_to_b8,  T##_to_i8,  T##_to_i16, T##_to_i32, T##_to_i64, T##_to_u8, T##_to_u16,          \
     T##_to_u32, T##_to_u64, T##_to_f32, T##_to_f64, T##_to_c64, T##_to_c128},
    static const Loop casts[DTYPE_COUNT][DTYPE_COUNT] = {DTYPES(ROW)};
    return from < 0 || from >= DTYPE_COUNT || to < 0 || to >= DTYPE_COUNT ? NULL : casts[from][to];
}

UNARY(imag_c64, c64, f32, x.im)
UNARY(imag_c128, c128, f64, x.im)

#define JOIN(name, Part, Whole)                                                                                    \
    LOOP(name) {                                                                                                   \
        for (Index i = 0, n = *count; i < n; i++)                                                                  \
            ((Whole *)args[2])[i] = (Whole){*(Part *)(args[0] + i * steps[0]), *(Part *)(args[1] + i * steps[1])}; \
    }
JOIN(complex_f32, f32, c64)
JOIN(complex_f64, f64, c128)

/* Both sides are read before the choice, which makes it a blend instead of a branch. */
#define CHOOSE(T, left, right)            \
    for (Index i = 0; i < n; i++) {       \
        const T p = left, q = right;      \
        out[i] = condition[i] ? p : q;    \
    }
#define WHERE(T)                                                                    \
    VECTORISED LOOP(where_##T) {                                                    \
        const b8 *condition = (const b8 *)args[0];                                  \
        const T *x = (const T *)args[1], *y = (const T *)args[2], x0 = *x, y0 = *y; \
        T *out = (T *)args[3];                                                      \
        const Index n = *count;                                                     \
        if (!steps[0]) {                                                            \
            const int side = *condition ? 1 : 2;                                    \
            T##_to_##T((char *[]){args[side], args[3]}, count, steps + side, data); \
        } else if (steps[1] && steps[2]) {                                          \
            CHOOSE(T, x[i], y[i])                                                   \
        } else if (steps[1]) {                                                      \
            CHOOSE(T, x[i], y0)                                                     \
        } else if (steps[2]) {                                                      \
            CHOOSE(T, x0, y[i])                                                     \
        } else {                                                                    \
            CHOOSE(T, x0, y0)                                                       \
        }                                                                           \
    }
DTYPES(WHERE)

#define POPCOUNT(T) UNARY(popcount_##T, T, T, (T)__builtin_popcountll(x))
POPCOUNT(u8) POPCOUNT(u16) POPCOUNT(u32) POPCOUNT(u64)

Loop find_among(const NamedLoop *loops, const char *op, int dtype) {
    while (loops->op && (loops->dtype != dtype || strcmp(loops->op, op))) loops++;
    return loops->loop;
}

Loop find_loop(const char *op, int dtype) {
#define ENTRY(op, T) {#op, T##_number, op##_##T},
#define WHERE_ENTRY(T) ENTRY(where, T)
    static const NamedLoop loops[] = {
        DTYPES(WHERE_ENTRY)
        ENTRY(imag, c64) ENTRY(imag, c128) ENTRY(complex, f32) ENTRY(complex, f64)
        ENTRY(popcount, u8) ENTRY(popcount, u16) ENTRY(popcount, u32) ENTRY(popcount, u64)
        {"real", c64_number, c64_to_f32},
        {"real", c128_number, c128_to_f64},
        {NULL},
    };
    return find_among(loops, op, dtype) ?: find_arithmetic(op, dtype) ?: find_function(op, dtype);
}

/* Runs `call` with `size` a constant, so that copying an element is one instruction. */
#define BY_SIZE(itemsize, call)                      \
    switch (itemsize) {                              \
    case 1: { enum { size = 1 }; call; break; }      \
    case 2: { enum { size = 2 }; call; break; }      \
    case 4: { enum { size = 4 }; call; break; }      \
    case 8: { enum { size = 8 }; call; break; }      \
    default: { enum { size = 16 }; call; break; }    \
    }
#define INLINE static inline __attribute__((always_inline))

/* Rows are often too short to pay for a call of `memcpy`. The last piece overlaps the one before. */
INLINE void copy_pieces(char *to, const char *from, Index bytes, const int piece) {
    for (Index at = 0; at < bytes - piece; at += piece) {
        memcpy(to + at, from + at, piece);
        __asm__(""); /* or the compiler turns the loop into that call */
    }
    memcpy(to + bytes - piece, from + bytes - piece, piece);
}

INLINE void copy_rows(char *to, Index to_row, Index to_step, const char *from, Index from_row, Index from_step,
                      Index rows, Index length, const int size) {
    const Index bytes = length * size;
#define EACH_ROW for (Index row = 0; row < rows; row++, to += to_row, from += from_row)
    if (to_step == size && from_step == size && bytes >= 16) {
        if (bytes > 1024) EACH_ROW memmove(to, from, bytes);
        else if (bytes >= 32) EACH_ROW copy_pieces(to, from, bytes, 32);
        else EACH_ROW copy_pieces(to, from, bytes, 16);
    } else if (to_step == size && from_step == 0) {
        EACH_ROW {
            char element[16];
            memcpy(element, from, size);
            for (Index i = 0; i < length; i++) memcpy(to + i * size, element, size);
        }
    } else {
        EACH_ROW {
#pragma GCC unroll 4
            for (Index i = 0; i < length; i++) memmove(to + i * to_step, from + i * from_step, size);
        }
    }
}

VECTORISED static void copy_plane(char *to, Index to_row, Index to_step, const char *from, Index from_row,
                                  Index from_step, Index rows, Index length, int itemsize) {
    BY_SIZE(itemsize, copy_rows(to, to_row, to_step, from, from_row, from_step, rows, length, size))
}

void copy_strided(char *target, const Index *target_strides, Index target_gap, const char *source,
                  const Index *source_strides, Index source_gap, const Index *shape, int ndim, int itemsize) {
    if (ndim == 0) {
        memmove(target, source, itemsize);
    } else if (ndim == 1) {
        copy_plane(target, 0, *target_strides, source, 0, *source_strides, 1, *shape, itemsize);
    } else if (ndim == 2) {
        copy_plane(target, *target_strides, target_strides[target_gap], source, *source_strides,
                   source_strides[source_gap], shape[0], shape[1], itemsize);
    } else {
        for (Index i = 0; i < *shape; i++)
            copy_strided(target + i * *target_strides, target_strides + target_gap, target_gap,
                         source + i * *source_strides, source_strides + source_gap, source_gap, shape + 1, ndim - 1,
                         itemsize);
    }
}

VECTORISED Index count_set(const uint8_t *mask, Index length) {
    Index total = 0, i = 0;
    for (; i + 224 <= length; i += 224) { /* as many whole vectors as a byte can count */
        uint8_t part = 0;
        for (int k = 0; k < 224; k++) part += mask[i + k] != 0;
        total += part;
    }
    for (; i < length; i++) total += mask[i] != 0;
    return total;
}

/* Whether none of the 32 bytes is set. */
INLINE int is_clear(const uint8_t *mask) {
    uint64_t words[4];
    memcpy(words, mask, sizeof words);
    return !(words[0] | words[1] | words[2] | words[3]);
}

/* No branch depends on a single byte of the mask: each element is copied, and only a chosen one is kept. */
INLINE void compress_elements(char *target, Index count, const char *source, const uint8_t *mask, Index length,
                              const int size) {
    Index i = 0, done = 0;
    while (i < length && done < count) {
        if (i + 32 <= length && is_clear(mask + i)) {
            i += 32;
            continue;
        }
        for (const Index end = i + 32 < length ? i + 32 : length; i < end && done < count; i++) {
            memcpy(target + done * size, source + i * size, size);
            done += mask[i] != 0;
        }
    }
    memset(target + done * size, 0, (count - done) * size); /* a mask in shared memory may have changed */
}

void compress(char *target, Index count, const char *source, const uint8_t *mask, Index length, int itemsize) {
    BY_SIZE(itemsize, compress_elements(target, count, source, mask, length, size))
}

INLINE void expand_elements(char *target, const uint8_t *mask, Index length, const char *source, Index step,
                            Index count, const int size) {
    char ignored[16];
    Index i = 0, done = 0;
    while (i < length && done < count) {
        if (i + 32 <= length && is_clear(mask + i)) {
            i += 32;
            continue;
        }
        for (const Index end = i + 32 < length ? i + 32 : length; i < end && done < count; i++) {
            const int chosen = mask[i] != 0;
            char *const places[] = {ignored, target + i * size};
            memcpy(places[chosen], source + done * step, size);
            done += chosen;
        }
    }
}

void expand(char *target, const uint8_t *mask, Index length, const char *source, Index step, Index count, int itemsize) {
    BY_SIZE(itemsize, expand_elements(target, mask, length, source, step, count, size))
}

INLINE Index take_sized(char *target, const char *source, Index length, Index step, const Index bytes,
                        const int64_t *indices, Index count) {
    for (Index k = 0; k < count; k++) {
        const int64_t given = indices[k], index = given + (given < 0 ? length : 0);
        if ((uint64_t)index >= (uint64_t)length) return k;
        memcpy(target + k * bytes, source + index * step, bytes);
    }
    return count;
}

Index take(char *target, const char *source, Index length, Index step, Index bytes, const char *indices, int dtype,
           Index count) {
#define SIZE(T) sizeof(T),
    static const Index sizes[] = {DTYPES(SIZE)};
    int64_t widened[256];
    for (Index done = 0; done < count; done += 256) {
        const Index part = count - done < 256 ? count - done : 256;
        const int64_t *own = dtype == i64_number ? (const int64_t *)indices + done : widened;
        char *to = target + done * bytes;
        Index copied;
        if (dtype != i64_number)
            find_cast(dtype, i64_number)((char *[]){(char *)indices + done * sizes[dtype], (char *)widened}, &part, &sizes[dtype], NULL);
        if (bytes > 16 || bytes & (bytes - 1)) copied = take_sized(to, source, length, step, bytes, own, part);
        else BY_SIZE(bytes, copied = take_sized(to, source, length, step, size, own, part))
        if (copied < part) return done + copied;
    }
    return count;
}
