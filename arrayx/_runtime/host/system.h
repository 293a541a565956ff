/* All that the compiled modules need of the operating system. `_config/system.py` has what Python needs. */
#ifndef ARRAYX_SYSTEM_H
#define ARRAYX_SYSTEM_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#define NOGDI
#define NOMINMAX
#include <windows.h>

typedef HANDLE Thread;
typedef DWORD ThreadResult;
typedef struct {
    SRWLOCK mutex;
    CONDITION_VARIABLE condition;
} Monitor;

static inline int start_thread(Thread *thread, ThreadResult (*run)(void *), void *argument) {
    return (*thread = CreateThread(NULL, 0, run, argument, 0, NULL)) != NULL;
}
static inline void join_thread(Thread thread) { WaitForSingleObject(thread, INFINITE), CloseHandle(thread); }
static inline void yield_thread(void) { SwitchToThread(); }
static inline void sleep_for(double seconds) { Sleep((DWORD)(seconds * 1e3 + 0.5)); }
static inline int call_in_forked_children(void (*function)(void)) { return 1; }

static inline void reset_monitor(Monitor *m) { InitializeSRWLock(&m->mutex), InitializeConditionVariable(&m->condition); }
static inline void enter_monitor(Monitor *m) { AcquireSRWLockExclusive(&m->mutex); }
static inline void leave_monitor(Monitor *m) { ReleaseSRWLockExclusive(&m->mutex); }
static inline void wait_in_monitor(Monitor *m) { SleepConditionVariableSRW(&m->condition, &m->mutex, INFINITE, 0); }
static inline void notify_all(Monitor *m) { WakeAllConditionVariable(&m->condition); }

static inline int64_t system_nanoseconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks), QueryPerformanceFrequency(&rate);
    return (int64_t)(ticks.QuadPart * (1e9 / rate.QuadPart));
}

#else

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef pthread_t Thread;
typedef void *ThreadResult;
typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
} Monitor;

/* The thread takes no signals, which are for the user's. */
static inline int start_thread(Thread *thread, ThreadResult (*run)(void *), void *argument) {
    sigset_t all, own;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &own);
    const int status = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    return !status;
}
static inline void join_thread(Thread thread) { pthread_join(thread, NULL); }
static inline void yield_thread(void) { sched_yield(); }
static inline void sleep_for(double seconds) { usleep((unsigned)(seconds * 1e6)); }
static inline int call_in_forked_children(void (*function)(void)) { return !pthread_atfork(NULL, NULL, function); }

static inline void reset_monitor(Monitor *m) { pthread_mutex_init(&m->mutex, NULL), pthread_cond_init(&m->condition, NULL); }
static inline void enter_monitor(Monitor *m) { pthread_mutex_lock(&m->mutex); }
static inline void leave_monitor(Monitor *m) { pthread_mutex_unlock(&m->mutex); }
static inline void wait_in_monitor(Monitor *m) { pthread_cond_wait(&m->condition, &m->mutex); }
static inline void notify_all(Monitor *m) { pthread_cond_broadcast(&m->condition); }

static inline int64_t system_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#endif

#ifdef __linux__

/* How many cores the caller may run on, or 0 if that is not known. */
static inline int allowed_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 0 : CPU_COUNT(&allowed);
}

static inline int present_core(void) { return sched_getcpu(); }

/* Let the threads run on all of the caller's cores but one. */
static inline void keep_off_core(const Thread *threads, int count, int core) {
    cpu_set_t others;
    if (core >= CPU_SETSIZE || sched_getaffinity(0, sizeof others, &others)) return;
    CPU_CLR(core, &others);
    for (int k = 0; k < count && CPU_COUNT(&others); k++) pthread_setaffinity_np(threads[k], sizeof others, &others);
}

#else

static inline int allowed_cores(void) { return 0; }
static inline int present_core(void) { return -1; }
static inline void keep_off_core(const Thread *threads, int count, int core) {}

#endif

enum { HUGE_PAGE = 2 << 20, MOST_LEAD = 64 << 10 }; /* bytes. The lead is what a mapping has before its first huge page */

/* `map_pages` gives zeroed memory, or NULL. `unmap_pages` gives any of its pages back to the system. */
#ifdef _WIN32

static inline size_t page_size(void) { return 4096; }

/* A page is left over, since no call can span two reservations. */
static inline char *map_pages(size_t length, int huge) {
    char *start = VirtualAlloc(NULL, length + page_size(), MEM_RESERVE, PAGE_READWRITE);
    if (!start || VirtualAlloc(start, length, MEM_COMMIT, PAGE_READWRITE)) return start;
    VirtualFree(start, 0, MEM_RELEASE);
    return NULL;
}

/* The addresses go with the last of their pages. */
static inline void unmap_pages(char *start, size_t length) {
    MEMORY_BASIC_INFORMATION first, next;
    VirtualFree(start, length, MEM_DECOMMIT);
    if (!VirtualQuery(start, &first, sizeof first) || !VirtualQuery(first.AllocationBase, &first, sizeof first)) return;
    if (first.State != MEM_RESERVE || !VirtualQuery((char *)first.BaseAddress + first.RegionSize, &next, sizeof next)) return;
    if (next.State == MEM_FREE || next.AllocationBase != first.AllocationBase) VirtualFree(first.AllocationBase, 0, MEM_RELEASE);
}

static inline int make_executable(char *start, size_t length) {
    DWORD before;
    return VirtualProtect(start, length, PAGE_EXECUTE_READ, &before) && FlushInstructionCache(GetCurrentProcess(), start, length);
}

#else

static inline size_t page_size(void) { return sysconf(_SC_PAGESIZE); }

/* It starts just before a huge page does, so that most of it has those. The distance varies, since arrays that are
   aligned alike compete for the same lines of a cache. */
static inline char *map_pages(size_t length, int huge) {
    static size_t count;
    char *all = mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (all == MAP_FAILED) return NULL;
    const size_t head = -((uintptr_t)all + count++ * page_size() % MOST_LEAD) % HUGE_PAGE;
    if (head) munmap(all, head);
    munmap(all + head + length, HUGE_PAGE - head);
#ifdef MADV_HUGEPAGE
    if (huge) madvise(all + head, length, MADV_HUGEPAGE);
#endif
    return all + head;
}

static inline void unmap_pages(char *start, size_t length) { munmap(start, length); }

static inline int make_executable(char *start, size_t length) {
    __builtin___clear_cache(start, start + length);
    return !mprotect(start, length, PROT_READ | PROT_EXEC);
}

#endif
#endif
