cimport cython
from cpython.object cimport PyObject


@cython.final
cdef class Block:
    cdef char* data
    cdef char* start
    cdef Py_ssize_t length


cdef Block allocate(Py_ssize_t nbytes, bint zeroed)
cdef bint is_worth_lending(bint is_large) noexcept
cdef object call_with_pool(function, PyObject** values, size_t count, PyObject* names)
