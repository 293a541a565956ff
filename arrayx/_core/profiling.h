/* The profiler's clock, each thread's present span, and the calls on frames that are awkward to spell in Cython. */
#include <Python.h>

#include "system.h"

#ifdef __x86_64__
/* Asking the system twice takes longer than indexing an array does, so this reads the processor's steady counter. */
static double tick;

static inline int64_t nanoseconds(void) { return (int64_t)((int64_t)__builtin_ia32_rdtsc() * tick); }

/* Reads both clocks, again if the thread was interrupted in between. */
static void read_both(int64_t *time, int64_t *ticks) {
    for (int64_t allowed = 200;; allowed *= 2) {
        *time = system_nanoseconds(), *ticks = __builtin_ia32_rdtsc();
        if (system_nanoseconds() - *time < allowed) return;
    }
}

static inline void start_clock(void) {
    int64_t first, first_ticks, last, last_ticks;
    if (tick) return;
    read_both(&first, &first_ticks);
    do read_both(&last, &last_ticks);
    while (last - first < 500000);
    tick = (double)(last - first) / (last_ticks - first_ticks);
}
#else
#define nanoseconds system_nanoseconds
static inline void start_clock(void) {}
#endif

typedef struct {
    int64_t start, nested;
    unsigned line;
    int activity;
} Span;

static _Thread_local Span innermost;

#define code_of_frame(frame) ((PyObject *)PyFrame_GetCode((PyFrameObject *)(frame)))
#define caller_of(frame) ((PyObject *)PyFrame_GetBack((PyFrameObject *)(frame)))
#define instruction_of(frame) PyFrame_GetLasti((PyFrameObject *)(frame))
#define line_number_of(frame) PyFrame_GetLineNumber((PyFrameObject *)(frame))
