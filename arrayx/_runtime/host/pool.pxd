cimport cython


@cython.final
cdef class Block:
    cdef char* data
    cdef char* start
    cdef Py_ssize_t length


cdef Block allocate(Py_ssize_t nbytes, bint zeroed)
cdef object call_with_pool(function, tuple args, dict kwargs, bint is_large)
