"""The inner loops of NumPy's ufuncs, for those who call them directly."""

cimport numpy as cnp
from libc.stdint cimport uintptr_t

from numpy._core import umath


cdef extern from "libm_loops.h":
    ctypedef void* Loop
    void prefer_vectors(const char* name, int itemsize, Loop* loop, void** data)

# NumPy's own declarations for Cython leave this field out from 2.5 on, and its `types` does not check its allocations.
cdef extern from *:
    """
    #define ufunc_types(function) (((PyUFuncObject *)(function))->types)
    """
    const char* ufunc_types(cnp.ufunc function)

cnp.import_array()


def inner_loop(cnp.ufunc function not None, dtypes):
    """The addresses of its loop for these inputs and output, or of a quicker one with the same bits, and of its data.

    The first is 0 if it has none.
    """
    cdef bytes wanted = bytes([min(dtype.num, 255) for dtype in dtypes])
    cdef Loop loop = NULL
    cdef void* data = NULL
    cdef int k
    for k in range(function.ntypes):
        if loop == NULL and ufunc_types(function)[k * function.nargs:(k + 1) * function.nargs] == wanted:
            loop, data = <Loop>function.functions[k], function.data[k] if function.data else NULL
    is_real = set(wanted) == {cnp.NPY_DOUBLE} or set(wanted) == {cnp.NPY_FLOAT}
    if loop != NULL and is_real and getattr(umath, function.__name__, None) is function:
        prefer_vectors(function.__name__.encode(), dtypes[0].itemsize, &loop, &data)
    return <uintptr_t>loop, <uintptr_t>data
