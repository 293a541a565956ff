cimport cython


@cython.final
cdef class Block:
    cdef char* data
    cdef void* raw
    cdef Py_ssize_t nbytes


cdef Block allocate(Py_ssize_t nbytes, bint zeroed)
