"""Searches of many numbers in a sorted vector. NumPy's take a branch at each step, which the processor cannot guess."""

cimport numpy as cnp

cnp.import_array()

cdef enum:
    LANES = 16  # searches that go in step, so that their loads overlap
    MOST_EDGES = 8  # for each number, since all are first checked


cdef bint is_sorted(const double* edges, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t k, rises = edges[0] == edges[0]
    for k in range(1, length):
        rises += edges[k - 1] <= edges[k]
    return rises == length


cdef inline void bisect(cnp.npy_intp* places, const double* x, Py_ssize_t count, const double* edges,
                        Py_ssize_t length, bint is_right) noexcept nogil:
    """A NaN fails both comparisons, and so goes to the end."""
    cdef Py_ssize_t k, half
    cdef double edge
    for k in range(count):
        places[k] = 0
    while length:
        half = (length + 1) // 2
        for k in range(count):
            edge = edges[places[k] + half - 1]
            places[k] += -<Py_ssize_t>(not (x[k] < edge if is_right else x[k] <= edge)) & half
        length //= 2


def search_sorted(cnp.ndarray edges not None, cnp.ndarray x not None, bint is_right):
    """`edges.searchsorted(x, side)`. What is unusual is left to that, since its answer may depend on the method."""
    cdef Py_ssize_t start = 0, length = cnp.PyArray_SIZE(edges), size = cnp.PyArray_SIZE(x)
    cdef const double* bounds = <double*>edges.data
    cdef const double* numbers = <double*>x.data
    cdef bint are_doubles = cnp.PyArray_TYPE(edges) == cnp.PyArray_TYPE(x) == cnp.NPY_DOUBLE
    cdef bint are_dense = cnp.PyArray_ISCARRAY_RO(edges) and cnp.PyArray_ISCARRAY_RO(x)
    cdef bint has_many = edges.ndim == 1 and x.ndim and 0 < length <= MOST_EDGES * size
    if not (are_doubles and are_dense and has_many and is_sorted(bounds, length)):
        return edges.searchsorted(x, "right" if is_right else "left")
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(x.ndim, x.shape, cnp.NPY_INTP, False)
    cdef cnp.npy_intp* places = <cnp.npy_intp*>out.data
    with nogil:
        while start < size:
            bisect(places + start, numbers + start, min(size - start, <Py_ssize_t>LANES), bounds, length, is_right)
            start += LANES
    return out
