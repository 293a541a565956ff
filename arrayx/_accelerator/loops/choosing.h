/* `where` on a row of 8-byte items, in the form of NumPy's inner loops. A branch would often be mispredicted. */
#include "loops.h"

static inline __attribute__((always_inline)) void choose_by_steps(char **data, Index count, Index test_step, Index first_step,
                                                                  Index second_step, Index result_step) {
    const char *tests = data[0], *first = data[1], *second = data[2];
    char *results = data[3];
#pragma omp simd
    for (Index k = 0; k < count; k++) {
        typedef uint64_t __attribute__((may_alias)) Bits;
        const Bits mask = -(uint64_t)(tests[k * test_step] != 0);
        *(Bits *)(results + k * result_step) =
            (*(const Bits *)(first + k * first_step) & mask) | (*(const Bits *)(second + k * second_step) & ~mask);
    }
}

/* Constant steps let the compiler use vectors. */
VECTORISED static void choose(char **data, const Index *count, const Index *steps, void *unused) {
    const int is_dense = steps[0] == 1 && steps[3] == 8;
    if (is_dense && steps[1] == 8 && steps[2] == 8) choose_by_steps(data, *count, 1, 8, 8, 8);
    else if (is_dense && steps[1] == 8 && steps[2] == 0) choose_by_steps(data, *count, 1, 8, 0, 8);
    else if (is_dense && steps[1] == 0 && steps[2] == 8) choose_by_steps(data, *count, 1, 0, 8, 8);
    else choose_by_steps(data, *count, steps[0], steps[1], steps[2], steps[3]);
}
