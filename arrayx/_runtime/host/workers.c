/* The caller starts at once and takes whatever parts are left, so a worker that wakes late delays nothing. */
#define _GNU_SOURCE
#include "workers.h"

#include <stdatomic.h>

#include "pacing.h"
#include "system.h"

/* A worker waits this long for the next statement before it sleeps, and gives way to any thread that wants its core. */
enum { PATIENCE_NS = 100000, STREAK = 4, AFFINITY_NS = 1000000 };
/* One that has had to give way for this long shares its core, as with a spinning thread of BLAS. It would miss every
   statement until its next turn, so for a while it sleeps instead: a thread that is woken gets the core at once. */
enum { CROWDED_FROM_NS = 500000, CROWDED_FOR_NS = 100000000 };

static struct {
    Monitor bed;
    Thread workers[MOST_THREADS];
    int started;
    int avoided; /* the core that they keep off, plus one */
    int first_cores, cores; /* that the caller could run on: at the start, and at the time `asked_at` */
    int64_t asked_at;
    Counter blas_threads;
    int blas_default;
    atomic_int is_busy, is_stopping;
    Task task;
    void *job;
    int parts, threads;
    fenv_t modes; /* the caller's, of rounding and flushing, so that no bit depends on who takes a part */
    _Alignas(64) atomic_uint round; /* odd while a job is open */
    _Alignas(64) atomic_int inside, sleeping, raised;
    _Alignas(64) atomic_uchar taken[MOST_PARTS];
} pool;

static void relax(unsigned spins) {
    if (spins % 64 == 63) yield_thread();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Each thread starts on the same stretch every time, which is then still in its cache. It takes those of the others from
   their ends. */
static void take_parts(int thread) {
    const int parts = pool.parts, first = thread * parts / pool.threads, end = (thread + 1) * parts / pool.threads;
    for (int k = 0; k < parts; k++) {
        const int part = first + k < end ? first + k : (end - 1 - k + parts) % parts;
        if (!atomic_load(&pool.taken[part]) && !atomic_exchange(&pool.taken[part], 1)) pool.task(pool.job, part, thread);
    }
}

static unsigned next_round(unsigned seen, int64_t *crowded_until) {
    unsigned round;
    int64_t time = system_nanoseconds();
    const int64_t deadline = time < *crowded_until ? time : time + PATIENCE_NS;
    for (unsigned spins = 0; time < deadline; spins++) {
        if ((round = atomic_load(&pool.round)) != seen) return round;
        relax(spins);
        if (spins % 64 == 63 && (time = system_nanoseconds()) > deadline + CROWDED_FROM_NS) *crowded_until = time + CROWDED_FOR_NS;
    }
    enter_monitor(&pool.bed);
    atomic_fetch_add(&pool.sleeping, 1);
    while ((round = atomic_load(&pool.round)) == seen) wait_in_monitor(&pool.bed);
    atomic_fetch_sub(&pool.sleeping, 1);
    leave_monitor(&pool.bed);
    return round;
}

static ThreadResult work(void *number) {
    const int thread = (int)(intptr_t)number;
    int64_t crowded_until = 0;
    for (unsigned round = 0; !atomic_load(&pool.is_stopping);) {
        if ((round = next_round(round, &crowded_until)) % 2 == 0) continue;
        atomic_fetch_add(&pool.inside, 1);
        if (atomic_load(&pool.round) == round && thread < pool.threads) {
            fesetenv(&pool.modes);
            take_parts(thread);
            if (fetestexcept(ERROR_FLAGS)) atomic_fetch_or(&pool.raised, fetestexcept(ERROR_FLAGS));
        }
        atomic_fetch_sub(&pool.inside, 1);
    }
    return 0;
}

/* A child has none of its parent's threads. */
static void forget_workers(void) {
    reset_monitor(&pool.bed);
    pool.started = 0;
    atomic_store(&pool.inside, 0), atomic_store(&pool.sleeping, 0);
    atomic_store(&pool.round, 0), atomic_store(&pool.is_busy, 0);
}

static void start_workers(int wanted) {
    static int watches_forks;
    if (!watches_forks && !call_in_forked_children(forget_workers)) return;
    watches_forks = 1;
    for (pool.avoided = 0; pool.started < wanted; pool.started++)
        if (!start_thread(&pool.workers[pool.started], work, (void *)(intptr_t)(pool.started + 1))) break;
}

static void wake_workers(void) {
    enter_monitor(&pool.bed);
    notify_all(&pool.bed);
    leave_monitor(&pool.bed);
}

void stop_workers(void) {
    if (atomic_exchange(&pool.is_busy, 1)) return;
    atomic_store(&pool.is_stopping, 1);
    atomic_fetch_add(&pool.round, 2);
    wake_workers();
    while (pool.started) join_thread(pool.workers[--pool.started]);
    atomic_store(&pool.is_stopping, 0);
    atomic_store(&pool.is_busy, 0);
}

void prepare_workers(Counter blas_threads, int blas_default) {
    reset_monitor(&pool.bed);
    pool.cores = pool.first_cores = allowed_cores();
    pool.blas_threads = blas_threads, pool.blas_default = blas_default;
}

/* The settings were made for the start. A process may pin itself later, as the workers of a pool do, or have
   threadpoolctl limit its BLAS. */
static int most_threads(void) {
    const int64_t time = system_nanoseconds();
    if (time - pool.asked_at > AFFINITY_NS) {
        const int cores = allowed_cores();
        if (cores != pool.cores) pool.avoided = 0;
        pool.cores = cores, pool.asked_at = time;
    }
    const int most = pool.cores && pool.cores < pool.first_cores ? pool.cores : MOST_THREADS;
    const int limit = pool.blas_threads ? pool.blas_threads() : 0;
    return limit > 0 && limit < pool.blas_default && limit < most ? limit : most;
}

/* While BLAS's threads spin no core looks idle, and Linux would wake a worker on the caller's, where it gains nothing. */
static void avoid_callers_core(void) {
    const int core = present_core();
    if (core < 0 || core + 1 == pool.avoided) return;
    pool.avoided = core + 1;
    keep_off_core(pool.workers, pool.started, core);
}

static int comes_in_a_stream(int64_t time) {
    static int64_t latest;
    static int streak;
    streak = time - latest < PATIENCE_NS ? streak + (streak < STREAK) : 0;
    latest = time;
    return streak == STREAK || (pool.started && atomic_load_explicit(&pool.sleeping, memory_order_relaxed) == 0);
}

int is_worth_sharing(double work, int is_worth_waking) {
    const int64_t time = system_nanoseconds();
    return does_sharing_pay(work, time) && (is_worth_waking || comes_in_a_stream(time));
}

void share(Task task, void *job, int parts, int threads) {
    if (atomic_exchange(&pool.is_busy, 1)) { /* a daemon thread has them, while Python exits */
        for (int part = 0; part < parts; part++) task(job, part, 0);
        return;
    }
    const int most = most_threads();
    threads = threads < most ? threads : most;
    if (pool.started < threads - 1) start_workers(threads - 1);
    avoid_callers_core();
    pool.task = task, pool.job = job, pool.parts = parts, pool.threads = threads;
    fegetenv(&pool.modes);
    for (int part = 0; part < parts; part++) atomic_store_explicit(&pool.taken[part], 0, memory_order_relaxed);
    atomic_fetch_add(&pool.round, 1);
    if (threads > 1 && atomic_load(&pool.sleeping)) wake_workers();
    take_parts(0);
    atomic_fetch_add(&pool.round, 1);
    for (unsigned spins = 0; atomic_load(&pool.inside); spins++) relax(spins);
    if (atomic_load(&pool.raised)) feraiseexcept(atomic_exchange(&pool.raised, 0) & ~fetestexcept(ERROR_FLAGS));
    atomic_store(&pool.is_busy, 0);
}
