"""The inner loops of NumPy's ufuncs, for those who call them directly."""

cimport numpy as cnp
from libc.stdint cimport uintptr_t

from numpy._core import umath


cdef extern from "libm_loops.h":
    ctypedef void* Loop
    void prefer_vectors(const char* name, Loop* loop, void** data)

cnp.import_array()


def inner_loop(cnp.ufunc function not None, str signature not None):
    """The addresses of the loop for one of its `types`, or of a quicker one with the same bits, and of its data."""
    cdef Py_ssize_t k = (<object>function).types.index(signature)
    cdef Loop loop = <Loop>function.functions[k]
    cdef void* data = function.data[k] if function.data else NULL
    if loop != NULL and signature in ("d->d", "dd->d") and getattr(umath, function.__name__, None) is function:
        prefer_vectors(function.__name__.encode(), &loop, &data)
    return <uintptr_t>loop, <uintptr_t>data
