/* Moving elements: between strides, and through masks. */
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "loops.h"
#include "types.h"
#include "workers.h"

/* GCC would split a `memcpy` of this size in two, even for AVX2. */
typedef char Wide __attribute__((vector_size(32), aligned(1), may_alias));

ALWAYS_INLINE void copy_piece(char *to, const char *from, const int piece) {
    if (piece == sizeof(Wide)) *(Wide *)to = *(const Wide *)from;
    else memcpy(to, from, piece);
}

/* Rows are often too short to pay for a call of `memcpy`. The last piece overlaps the one before. */
ALWAYS_INLINE void copy_pieces(char *to, const char *from, Index bytes, const int piece) {
    for (Index at = 0; at < bytes - piece; at += piece) {
        copy_piece(to + at, from + at, piece);
        __asm__(""); /* or the compiler turns the loop into that call */
    }
    copy_piece(to + bytes - piece, from + bytes - piece, piece);
}

ALWAYS_INLINE void fill_pieces(char *to, const char *element, Index bytes, const int size, const int piece) {
    uint64_t low = 0, high;
    memcpy(&low, element, size < 8 ? size : 8);
    for (int bits = 8 * size; bits < 64; bits *= 2) low |= low << bits;
    high = low;
    if (size == 16) memcpy(&high, element + 8, 8);
    const uint64_t __attribute__((vector_size(32))) wide = {low, high, low, high};
    for (Index at = 0; at < bytes - piece; at += piece) memcpy(to + at, &wide, piece);
    memcpy(to + bytes - piece, &wide, piece);
}

ALWAYS_INLINE void copy_element(char *to, const char *from, const int size) {
    char element[16];
    memcpy(element, from, size);
    memcpy(to, element, size);
}

ALWAYS_INLINE void copy_each(char *to, Index to_step, const char *from, Index from_step, Index length, const int size) {
#pragma GCC unroll 4
    for (Index i = 0; i < length; i++) copy_element(to + i * to_step, from + i * from_step, size);
}

ALWAYS_INLINE void copy_rows(char *to, Index to_row, Index to_step, const char *from, Index from_row, Index from_step,
                      Index rows, Index length, const int size) {
    const Index bytes = length * size;
#define EACH_ROW for (Index row = 0; row < rows; row++, to += to_row, from += from_row)
    if (to_step == size && from_step == size && bytes >= 16) {
        if (bytes > 1024) EACH_ROW memmove(to, from, bytes);
        else if (bytes >= 32) EACH_ROW copy_pieces(to, from, bytes, 32);
        else EACH_ROW copy_pieces(to, from, bytes, 16);
    } else if (to_step == size && from_step == 0 && bytes >= 16) {
        if (bytes >= 32) EACH_ROW fill_pieces(to, from, bytes, size, 32);
        else EACH_ROW fill_pieces(to, from, bytes, size, 16);
    } else if (length == 2) { /* as the coordinates of points are */
        EACH_ROW copy_each(to, to_step, from, from_step, 2, size);
    } else if (length == 3) {
        EACH_ROW copy_each(to, to_step, from, from_step, 3, size);
    } else if (to_step == size && from_step == 2 * size) { /* a constant step lets the compiler use vectors */
        EACH_ROW for (Index i = 0; i < length; i++) copy_element(to + i * size, from + 2 * i * size, size);
    } else {
        EACH_ROW copy_each(to, to_step, from, from_step, length, size);
    }
}

typedef struct {
    Index length, to, from;
} Axis;

VECTORISED static void copy_box(char *to, const char *from, const Axis *axes, int itemsize) {
    const Axis planes = axes[0], rows = axes[1], columns = axes[2];
    BY_SIZE(itemsize, for (Index k = 0; k < planes.length; k++, to += planes.to, from += planes.from)
                          copy_rows(to, rows.to, columns.to, from, rows.from, columns.from, rows.length, columns.length, size))
}

void copy_strided(char *target, const Index *target_strides, Index target_gap, const char *source,
                  const Index *source_strides, Index source_gap, const Index *shape, int ndim, int itemsize) {
    if (ndim > 3) {
        for (Index i = 0; i < *shape; i++)
            copy_strided(target + i * *target_strides, target_strides + target_gap, target_gap,
                         source + i * *source_strides, source_strides + source_gap, source_gap, shape + 1, ndim - 1,
                         itemsize);
        return;
    }
    Axis axes[3] = {{1}, {1}, {1}};
    for (int k = ndim - 1, at = 3; k >= 0; k--)
        if (shape[k] != 1) axes[--at] = (Axis){shape[k], target_strides[k * target_gap], source_strides[k * source_gap]};
    copy_box(target, source, axes, itemsize);
}

VECTORISED static Index count_set(const uint8_t *mask, Index length) {
    Index total = 0, i = 0;
    for (; i + 224 <= length; i += 224) { /* as many whole vectors as a byte can count */
        uint8_t part = 0;
        for (int k = 0; k < 224; k++) part += mask[i + k] != 0;
        total += part;
    }
    for (; i < length; i++) total += mask[i] != 0;
    return total;
}

/* A bit for each of the next 64 bytes of a mask, or of the `left` that there are, that is set. */
ALWAYS_INLINE uint64_t bits_of(const uint8_t *mask, Index left) {
    uint64_t bits = 0;
#ifdef __SSE2__
    if (left >= 64) {
        for (int k = 0; k < 4; k++) {
            const __m128i bytes = _mm_loadu_si128((const __m128i *)mask + k);
            bits |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())) << 16 * k;
        }
        return ~bits;
    }
#elif defined(__aarch64__)
    if (left >= 64) {
        const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        uint8x16_t parts[4];
        for (int k = 0; k < 4; k++) parts[k] = ~vceqzq_u8(vld1q_u8(mask + 16 * k)) & weights;
        const uint8x16_t fours = vpaddq_u8(vpaddq_u8(parts[0], parts[1]), vpaddq_u8(parts[2], parts[3]));
        return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
    }
#endif
    for (int k = 0; k < 64 && k < left; k++) bits |= (uint64_t)(mask[k] != 0) << k;
    return bits;
}

/* Copy between at most `count` chosen elements of `spread` and those of `packed`, which lie `step` apart. A mask
   in shared memory may have changed since it was counted. Returns how many there were. */
ALWAYS_INLINE Index through_mask(char *spread, const uint8_t *mask, Index length, char *packed, Index step, Index count,
                          const int packs, const int size) {
    enum { RUN = 8 }; /* neighbours that are worth copying at once */
    Index done = 0;
    for (Index first = 0; first < length && done < count; first += 64, spread += 64 * size) {
        uint64_t bits = bits_of(mask + first, length - first);
        if (!bits) continue;
        const int chosen = __builtin_popcountll(bits);
        if (chosen > count - done) break;
        char *next = packed + done * step;
        done += chosen;
        if (step && chosen >= RUN * __builtin_popcountll(bits & ~(bits << 1))) {
            while (bits) {
                const int start = __builtin_ctzll(bits);
                const uint64_t carried = bits + (bits & -bits); /* the lowest run has become the bit after it */
                const Index run = (carried ? __builtin_ctzll(carried) : 64) - start;
                char *element = spread + start * size;
                copy_rows(packs ? next : element, 0, size, packs ? element : next, 0, size, 1, run, size);
                next += run * size, bits &= carried;
            }
        }
        for (; bits; bits &= bits - 1, next += step) {
            char *element = spread + __builtin_ctzll(bits) * size;
            memcpy(packs ? next : element, packs ? element : next, size);
        }
    }
    return done;
}

/* The same for a few elements far apart, which are likely to miss the cache: many are asked for before any is copied. */
ALWAYS_INLINE Index pick_scattered(char *target, Index count, const char *source, const uint8_t *mask, Index length,
                            const int size) {
    enum { BATCH = 64 };
    const char *found[BATCH + 64];
    Index done = 0;
    for (Index first = 0; first < length;) {
        int waiting = 0;
        for (; first < length && waiting < BATCH; first += 64)
            for (uint64_t bits = bits_of(mask + first, length - first); bits; bits &= bits - 1)
                __builtin_prefetch(found[waiting++] = source + (first + __builtin_ctzll(bits)) * size);
        for (int k = 0; k < waiting && done < count; k++) memcpy(target + done++ * size, found[k], size);
    }
    return done;
}

VECTORISED static void compress(char *target, Index count, const char *source, const uint8_t *mask, Index length, int itemsize) {
    Index done;
    if (count < length / 32) BY_SIZE(itemsize, done = pick_scattered(target, count, source, mask, length, size))
    else BY_SIZE(itemsize, done = through_mask((char *)source, mask, length, target, size, count, 1, size))
    memset(target + done * itemsize, 0, (count - done) * itemsize);
}

VECTORISED static void expand(char *target, const uint8_t *mask, Index length, const char *source, Index step, Index count,
                       int itemsize) {
    BY_SIZE(itemsize, through_mask(target, mask, length, (char *)source, step, count, 0, size))
}

typedef struct {
    Tally *tally;
    char *spread, *packed;
    Index step;
    int itemsize, packs;
} Job;

static Index part_length(const Tally *tally, int part) {
    return part + 1 < tally->parts ? tally->span : tally->length - part * tally->span;
}

static void count_part(void *job, int part, int thread) {
    Tally *tally = job;
    tally->starts[part + 1] = count_set(tally->mask + part * tally->span, part_length(tally, part));
}

Index tally_mask(Tally *tally, const uint8_t *mask, Index length, int threads) {
    enum { SHARED_FROM = 1 << 15, WAKES_FROM = 1 << 19 }; /* elements for each thread, and in all */
    Index parts = length / SHARED_FROM < threads ? length / SHARED_FROM : threads;
    if (parts > MOST_MASK_PARTS) parts = MOST_MASK_PARTS;
    if (parts < 2 || !is_worth_sharing(4.0 * length, length >= WAKES_FROM)) parts = 1;
    tally->mask = mask, tally->length = length, tally->parts = (int)parts, tally->span = length / parts & ~(Index)63;
    if (parts > 1) share(count_part, tally, tally->parts, tally->parts);
    else count_part(tally, 0, 0);
    tally->starts[0] = 0;
    for (int part = 0; part < parts; part++) tally->starts[part + 1] += tally->starts[part];
    return tally->starts[parts];
}

static void move_part(void *given, int part, int thread) {
    const Job *job = given;
    const Tally *tally = job->tally;
    const Index first = part * tally->span, count = tally->starts[part + 1] - tally->starts[part];
    char *spread = job->spread + first * job->itemsize, *packed = job->packed + tally->starts[part] * job->step;
    if (job->packs) compress(packed, count, spread, tally->mask + first, part_length(tally, part), job->itemsize);
    else expand(spread, tally->mask + first, part_length(tally, part), packed, job->step, count, job->itemsize);
}

void move_masked(Tally *tally, char *spread, char *packed, Index step, int itemsize, Motion motion) {
    Job job = {tally, spread, packed, step, itemsize, motion == GATHER};
    if (tally->parts > 1) share(move_part, &job, tally->parts, tally->parts);
    else move_part(&job, 0, 0);
}

Index mask_positions(int64_t *positions, Index most, const uint8_t *mask, Index length, Index first, Index step) {
    Index found = 0;
    for (Index at = 0; at < length; at += 64)
        for (uint64_t bits = bits_of(mask + at, length - at); bits && found < most; bits &= bits - 1)
            positions[found++] = first + (at + __builtin_ctzll(bits)) * step;
    return found;
}
