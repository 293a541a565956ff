/* The caller starts at once and takes whatever parts are left, so a worker that wakes late delays nothing. */
#define _GNU_SOURCE
#include "workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

/* A worker waits this long for the next statement before it sleeps, and gives way to any thread that wants its core. */
enum { PATIENCE_NS = 100000, STREAK = 4, AFFINITY_NS = 1000000 };

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    pthread_t workers[MOST_THREADS];
    int started;
    int avoided; /* the core that they keep off, plus one */
    int first_cores, cores; /* that the caller could run on: at the start, and at the time `asked_at` */
    int64_t asked_at;
    atomic_int is_busy, is_stopping;
    Task task;
    void *job;
    int parts, threads;
    fenv_t modes; /* the caller's, of rounding and flushing, so that no bit depends on who takes a part */
    _Alignas(64) atomic_uint round; /* odd while a job is open */
    _Alignas(64) atomic_int inside, sleeping, raised;
    _Alignas(64) atomic_uchar taken[MOST_PARTS];
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static void relax(unsigned spins) {
    if (spins % 64 == 63) sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Each thread starts on the same stretch every time, which is then still in its cache. */
static void take_parts(int thread) {
    const int parts = pool.parts, first = thread * parts / pool.threads;
    for (int k = 0; k < parts; k++) {
        const int part = (first + k) % parts;
        if (!atomic_load(&pool.taken[part]) && !atomic_exchange(&pool.taken[part], 1)) pool.task(pool.job, part, thread);
    }
}

static unsigned next_round(unsigned seen) {
    unsigned round;
    const int64_t deadline = now() + PATIENCE_NS;
    for (unsigned spins = 0; spins % 64 || now() < deadline; spins++) {
        if ((round = atomic_load(&pool.round)) != seen) return round;
        relax(spins);
    }
    pthread_mutex_lock(&pool.mutex);
    atomic_fetch_add(&pool.sleeping, 1);
    while ((round = atomic_load(&pool.round)) == seen) pthread_cond_wait(&pool.wake, &pool.mutex);
    atomic_fetch_sub(&pool.sleeping, 1);
    pthread_mutex_unlock(&pool.mutex);
    return round;
}

static void *work(void *number) {
    const int thread = (int)(intptr_t)number;
    for (unsigned round = 0; !atomic_load(&pool.is_stopping);) {
        if ((round = next_round(round)) % 2 == 0) continue;
        atomic_fetch_add(&pool.inside, 1);
        if (atomic_load(&pool.round) == round && thread < pool.threads) {
            fesetenv(&pool.modes);
            take_parts(thread);
            if (fetestexcept(ERROR_FLAGS)) atomic_fetch_or(&pool.raised, fetestexcept(ERROR_FLAGS));
        }
        atomic_fetch_sub(&pool.inside, 1);
    }
    return NULL;
}

/* A child has none of its parent's threads. */
static void forget_workers(void) {
    pthread_mutex_init(&pool.mutex, NULL);
    pthread_cond_init(&pool.wake, NULL);
    pool.started = pool.inside = pool.sleeping = pool.round = pool.is_busy = 0;
}

static void start_workers(int wanted) {
    static int watches_forks;
    sigset_t all, own;
    if (!watches_forks && pthread_atfork(NULL, NULL, forget_workers)) return;
    watches_forks = 1;
    sigfillset(&all); /* signals are for the user's threads */
    pthread_sigmask(SIG_SETMASK, &all, &own);
    for (pool.avoided = 0; pool.started < wanted; pool.started++)
        if (pthread_create(&pool.workers[pool.started], NULL, work, (void *)(intptr_t)(pool.started + 1))) break;
    pthread_sigmask(SIG_SETMASK, &own, NULL);
}

static void wake_workers(void) {
    pthread_mutex_lock(&pool.mutex);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.mutex);
}

void stop_workers(void) {
    if (atomic_exchange(&pool.is_busy, 1)) return;
    atomic_store(&pool.is_stopping, 1);
    atomic_fetch_add(&pool.round, 2);
    wake_workers();
    while (pool.started) pthread_join(pool.workers[--pool.started], NULL);
    atomic_store(&pool.is_stopping, 0);
    atomic_store(&pool.is_busy, 0);
}

static int count_cores(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed)) return CPU_COUNT(&allowed);
#endif
    return MOST_THREADS;
}

__attribute__((constructor)) static void note_cores(void) { pool.cores = pool.first_cores = count_cores(); }

/* The settings were made for the cores of the start. A process may pin itself later, as the workers of a pool do. */
static int most_threads(void) {
    const int64_t time = now();
    if (time - pool.asked_at > AFFINITY_NS) {
        const int cores = count_cores();
        if (cores != pool.cores) pool.avoided = 0;
        pool.cores = cores, pool.asked_at = time;
    }
    return pool.cores < pool.first_cores ? pool.cores : MOST_THREADS;
}

/* While BLAS's threads spin no core looks idle, and Linux would wake a worker on the caller's, where it gains nothing. */
static void avoid_callers_core(void) {
#ifdef __linux__
    const int core = sched_getcpu();
    cpu_set_t others;
    if (core < 0 || core >= CPU_SETSIZE || core + 1 == pool.avoided || sched_getaffinity(0, sizeof others, &others)) return;
    pool.avoided = core + 1;
    CPU_CLR(core, &others);
    for (int k = 0; k < pool.started && CPU_COUNT(&others); k++)
        pthread_setaffinity_np(pool.workers[k], sizeof others, &others);
#endif
}

int comes_in_a_stream(void) {
    static int64_t latest;
    static int streak;
    const int64_t time = now();
    streak = time - latest < PATIENCE_NS ? streak + (streak < STREAK) : 0;
    latest = time;
    return streak == STREAK || (pool.started && atomic_load_explicit(&pool.sleeping, memory_order_relaxed) == 0);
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
