/* The threads that share out the parts of a loop nest. */
#ifndef ARRAYX_WORKERS_H
#define ARRAYX_WORKERS_H

#include "float_errors.h"

enum { MOST_THREADS = 256, MOST_PARTS = 1024 };

/* `thread` counts from 0, the caller, and stays below the number asked for. */
typedef void (*Task)(void *job, int part, int thread);

typedef int (*Counter)(void);

/* Once, before the first job. `blas_threads` may be NULL. While it gives less than its default, that limits ours too. */
void prepare_workers(Counter blas_threads, int blas_default);

/* For a job of so many additions' worth of `work`. One that is too short to wake a thread for must follow others so
   closely that one would stay awake. */
int is_worth_sharing(double work, int is_worth_waking);

/* Run every part, on at most `threads` threads, and return when all are done.
   The caller gets the flags of the floating-point errors of all. */
void share(Task task, void *job, int parts, int threads);

/* End the threads. The next job starts new ones. */
void stop_workers(void);

#endif
