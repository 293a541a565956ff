/* The normal numbers of a `Generator`, by the ziggurat method (Marsaglia and Tsang, 2000). Ninety-nine in a hundred are
   one word times a width, on whose sign NumPy's code branches, at random. Its own function does the rest. */
#include <string.h>

#include "machine.h"

enum { LAYERS = 256, MAGNITUDE_BITS = 52 };

typedef double (*Distribution)(BitGenerator *bits);

typedef struct {
    uint64_t limits[LAYERS]; /* below which a magnitude is taken at once */
    double widths[LAYERS];
} Ziggurat;

/* A generator that first gives a word which has been drawn already. Without `rest`, it goes on with harmless ones. */
typedef struct {
    uint64_t first;
    int taken;
    BitGenerator *rest;
} Prefixed;

static uint64_t next_prefixed_word(void *state) {
    Prefixed *own = state;
    return !own->taken++ ? own->first : own->rest ? own->rest->next_uint64(own->rest->state) : 0;
}

static double next_prefixed_double(void *state) {
    Prefixed *own = state;
    own->taken++;
    return own->rest ? own->rest->next_double(own->rest->state) : 0.5;
}

static double draw_prefixed(Distribution normal, Prefixed *state) {
    BitGenerator bits = {state, next_prefixed_word, NULL, next_prefixed_double};
    return normal(&bits);
}

/* The tables are found by asking NumPy's function, which takes a fifth of a millisecond. */
static void measure_ziggurat(Ziggurat *tables, Distribution normal) {
    for (uint64_t layer = 0; layer < LAYERS; layer++) {
        uint64_t low = 0, high = (uint64_t)1 << MAGNITUDE_BITS;
        while (low < high) {
            Prefixed trial = {(low + high) / 2 << 9 | layer};
            draw_prefixed(normal, &trial);
            if (trial.taken == 1) low = (low + high) / 2 + 1;
            else high = (low + high) / 2;
        }
        tables->limits[layer] = low, tables->widths[layer] = draw_prefixed(normal, &(Prefixed){1 << 9 | layer});
    }
}

static void draw_by_ziggurat(const Ziggurat *tables, Distribution normal, BitGenerator *bits, double *numbers, int count) {
    for (int k = 0; k < count; k++) {
        const uint64_t word = bits->next_uint64(bits->state), layer = word % LAYERS;
        const int64_t magnitude = word >> 9 & (((uint64_t)1 << MAGNITUDE_BITS) - 1);
        double number = magnitude * tables->widths[layer];
        uint64_t raw;
        memcpy(&raw, &number, 8);
        raw |= word >> 8 << 63;
        memcpy(numbers + k, &raw, 8);
        if (!likely((uint64_t)magnitude < tables->limits[layer])) numbers[k] = draw_prefixed(normal, &(Prefixed){word, 0, bits});
    }
}
