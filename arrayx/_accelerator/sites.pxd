cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t


cdef extern from *:
    """
    #include <time.h>
    static inline int64_t nanoseconds(void) {
        struct timespec time;
        timespec_get(&time, TIME_UTC);
        return time.tv_sec * 1000000000LL + time.tv_nsec;
    }
    """
    int64_t nanoseconds()


@cython.final
cdef class Policy:
    cdef object variable, state, trap, shower
    cdef list filters
    cdef tuple strict_filter
    cdef readonly int watched, strictness
    cdef Py_ssize_t buffer_size
    cdef inline bint holds(self) except -1
    cpdef enter(self)
    cpdef leave(self, token)


@cython.final
cdef class Cursor:
    cdef object site, sequence, source
    cdef tuple parts
    cdef PyObject* frame
    cdef int64_t position, step
    cdef int64_t remaining  # of a range
    cdef int64_t length  # if this is the first time that its loop runs, and else 0
    cdef object take(self, at_end)
    cdef int refill(self) except -1
    cdef int64_t left(self) noexcept
    cdef bint is_range(self) noexcept
    cdef object layout(self)
    cdef void skip(self, int64_t count) noexcept


cpdef Policy present_policy()
cpdef member(kind, str name)
cdef bint is_computed(found) except -1
cpdef attribute(value, str name)
cdef bint watches_endings() noexcept
cdef bint may_finalize(value) except -1
