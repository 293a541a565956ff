"""Running sums and products. NumPy's wait for each result to pass through memory, and walk outer axes by columns."""

cimport numpy as cnp
from libc.stdint cimport int64_t

cnp.import_array()

cdef extern from "float_errors.h":
    enum:
        ERROR_FLAGS
    int fetestexcept(int flags)
    int feclearexcept(int flags)

ctypedef fused Number:
    double
    float
    int64_t


cdef void run(Number* out, const Number* x, Py_ssize_t size, Py_ssize_t length, Py_ssize_t inner,
              bint multiplies) noexcept nogil:
    """Each table has `length` rows of `inner` elements."""
    cdef Py_ssize_t _, k, table = length * inner
    cdef Number total
    for _ in range(size // table):
        for k in range(inner):
            out[k] = x[k]
        total = x[0]
        for k in range(1, table if inner == 1 else 0):
            out[k] = total = total * x[k] if multiplies else total + x[k]
        for k in range(inner, table if inner > 1 else 0):
            out[k] = out[k - inner] * x[k] if multiplies else out[k - inner] + x[k]
        out, x = out + table, x + table


def accumulate(cnp.ndarray x not None, axis, bint multiplies):
    """`x.cumsum(axis)` or `x.cumprod(axis)`. What is unusual, or meets an error, is left to those."""
    cdef int kind = cnp.PyArray_TYPE(x), along = 0 if axis is None else range(x.ndim)[axis], k
    cdef cnp.npy_intp size = cnp.PyArray_SIZE(x), inner = 1
    cdef cnp.ndarray out
    if size and cnp.PyArray_ISCARRAY_RO(x) and kind in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT, cnp.NPY_INT64):
        if axis is None:
            out = cnp.PyArray_EMPTY(1, &size, kind, False)
        else:
            out = cnp.PyArray_EMPTY(x.ndim, x.shape, kind, False)
        for k in range(along + 1, out.ndim):
            inner *= out.shape[k]
        feclearexcept(ERROR_FLAGS)
        with nogil:
            if kind == cnp.NPY_DOUBLE:
                run(<double*>out.data, <double*>x.data, size, out.shape[along], inner, multiplies)
            elif kind == cnp.NPY_FLOAT:
                run(<float*>out.data, <float*>x.data, size, out.shape[along], inner, multiplies)
            else:
                run(<int64_t*>out.data, <int64_t*>x.data, size, out.shape[along], inner, multiplies)
        if not fetestexcept(ERROR_FLAGS):
            return out
    return x.cumprod(axis) if multiplies else x.cumsum(axis)
