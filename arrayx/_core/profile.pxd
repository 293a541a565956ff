cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from arrayx._core.python_api cimport unlikely

cdef enum:
    KNOWN_SITES = 1 << 12
    PROBES = 8
    MOST_SHARES = 32  # lines in one launch

cdef extern from "profiling.h":
    ctypedef struct Span:  # a stretch of one thread's time. It has begun if it has a `start`
        int64_t start, nested
        unsigned line
        int activity
    Span innermost
    void start_clock()
    int64_t nanoseconds()
    PyObject* running_frame "(PyObject*)PyEval_GetFrame"()
    PyObject* code_of_frame(PyObject* frame)
    object code_running "code_of_frame"(PyObject* frame)
    PyObject* caller_of(PyObject* frame)
    int instruction_of(PyObject* frame)
    int line_number_of(PyObject* frame)
    PyObject* PyList_GET_ITEM(object items, Py_ssize_t index)
    bint PyGC_Disable()
    bint PyGC_Enable()

cdef enum:
    CALLING, LAUNCHING, COMPILING, IN_LIBRARY, TRANSFERRING, WAITING, ACTIVITY_COUNT

cdef struct Site:  # an instruction that has called us
    PyObject* code
    int instruction
    int index  # of its line, or which kind of file it is in if that is not the user's

cdef struct Event:
    int64_t start, duration
    void* thread
    int index, activity

cdef struct Shares:  # of one launch, among the lines that wrote its ops
    int count
    unsigned[MOST_SHARES] lines
    double[MOST_SHARES] parts  # which add up to 1


@cython.final
cdef class LineCosts:
    cdef readonly str file
    cdef readonly int number, index
    cdef readonly int64_t launches, compiles, transfers, fallbacks, waits, reads, shared_uses
    cdef readonly int64_t[ACTIVITY_COUNT] times
    cdef readonly int64_t runs  # of plans in which it had a part
    cdef readonly double nbytes, run_nbytes  # its part of what those moved, and all of it
    cdef readonly int forced_by, shared_since  # the indices of other lines, or 0
    cdef readonly object device, library, declined
    cdef int64_t votes  # for `forced_by`


@cython.final
cdef class Recording:
    cdef list lines
    cdef int64_t event_count
    cdef unsigned first, latest, count_of_lines
    cdef int64_t background_time  # the time that was charged in threads of our own, for which a launch waited
    cdef dict indices, codes
    cdef tuple own, libraries
    cdef object gpu_clock
    cdef Site[KNOWN_SITES + PROBES] sites
    cdef Event* ring

    cdef int index_of(self, str file, int number) noexcept
    cdef Site* site_of(self, PyObject* frame) noexcept
    cdef int index_at(self, PyObject* frame) noexcept
    cdef int find_line(self) noexcept
    cdef bint knows(self, unsigned line) noexcept
    cdef LineCosts costs(self, unsigned line)
    cdef void add_event(self, Span span, int64_t duration) noexcept


cdef bint profiling
cdef Recording recording  # it stays after the end, for the threads that are still in a span

# recording.pxi
cdef unsigned running_line() noexcept

# spans.pxi
cdef Span* present_span() noexcept
cdef Span begin(int activity, unsigned line) noexcept
cdef void begin_call() noexcept
cdef int64_t leave(Span outer) noexcept
cdef void end(Span outer) noexcept
cdef void note_indexing(Py_ssize_t size) noexcept
cdef void note_wait() noexcept
cdef void note_library(name) noexcept
cdef object declined(reason)
cdef void note_launch() noexcept
cdef object start_on_gpu(backend, Shares* shares, int activity)
cdef object start_alone_on_gpu(backend, int activity)
cdef void end_on_gpu(timing) noexcept


cdef inline unsigned line_now() noexcept:
    return innermost.line if innermost.start else running_line()


cdef inline bint is_new_call() noexcept:
    return unlikely(profiling) and not present_span().start


cdef inline void end_call() noexcept:
    end(Span(0, 0, 0, CALLING))
