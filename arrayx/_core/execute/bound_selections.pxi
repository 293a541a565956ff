# Masks, index arrays and moving views on NumPy's own arrays, for the accelerator. NumPy gets each case but plain ones.

cdef enum:
    GATHERED_AXES = 8


def compress(cnp.ndarray values not None, cnp.ndarray mask not None):
    """`values[mask]`, on the engine's threads."""
    cdef Tally tally
    cdef Py_ssize_t count, size = values.itemsize
    is_dense = cnp.PyArray_ISCARRAY_RO(values) and cnp.PyArray_IS_C_CONTIGUOUS(mask)
    is_known = cnp.PyArray_TYPE(mask) == cnp.NPY_BOOL and code_of(values.descr) != NO_TYPE and values.ndim
    if not is_dense or not is_known or not cnp.PyArray_SAMESHAPE(values, mask) or the_lock.depth:
        return values[mask]
    the_lock.acquire()
    try:
        count = count_chosen(&tally, mask.data, cnp.PyArray_SIZE(mask), settings().threads)
        result = new_owner(values.descr, 1, &count, NULL)
        move_elements(&tally, values.data, (<cnp.ndarray>result).data, size, size, GATHER)
    finally:
        the_lock.release()
    return result


cdef struct Places:  # those that a key of arrays names in an array
    int ndim, count
    Py_ssize_t[GATHERED_AXES] shape
    Index[GATHERED_AXES] strides
    Index[MOST_LOOKUPS][GATHERED_AXES] index_strides  # in elements
    Lookup[MOST_LOOKUPS] lookups


cdef bint find_places(Places* places, cnp.ndarray values, tuple key) except -1:
    """False unless the key has only int64 arrays in C order, which broadcast and are in bounds."""
    cdef cnp.ndarray index
    cdef int k, axis, at, count = len(key), rest = values.ndim - count, chosen = 0
    for item in key:
        chosen = max(chosen, cnp.PyArray_NDIM(item)) if cnp.PyArray_CheckExact(item) else GATHERED_AXES + 1
    if not 0 < count <= MOST_LOOKUPS or rest < 0 or chosen + rest > GATHERED_AXES or code_of(values.descr) == NO_TYPE:
        return False
    memset(places, 0, sizeof(Places))
    places.ndim, places.count = chosen + rest, count
    for k in range(places.ndim):
        places.shape[k] = 1 if k < chosen else values.shape[count + k - chosen]
        places.strides[k] = 0 if k < chosen else values.strides[count + k - chosen]
    for k in range(count):
        index = <cnp.ndarray>key[k]
        if not cnp.PyArray_ISCARRAY_RO(index) or code_of(index.descr) != INT64 or not index.ndim:
            return False
        for axis in range(index.ndim):
            at = chosen - index.ndim + axis
            if index.shape[axis] != 1:
                if places.shape[at] != 1 and places.shape[at] != index.shape[axis]:
                    return False
                places.shape[at], places.index_strides[k][at] = index.shape[axis], index.strides[axis] // index.itemsize
        places.lookups[k] = Lookup(<int64_t*>index.data, values.shape[k], values.strides[k],
                                   &places.index_strides[k][0])
        if not are_in_bounds(<int64_t*>index.data, cnp.PyArray_SIZE(index), values.shape[k]):
            return False
    # NumPy goes in C order only then, and has strides of its own for an axis of length 1.
    for k in range(places.ndim):
        if places.shape[k] < 2:
            return False
    return not rest or cnp.PyArray_IS_C_CONTIGUOUS(values)


def gather(cnp.ndarray values not None, tuple key not None):
    """`values[key]`, for a key that has only arrays."""
    cdef Places places
    cdef int threads = settings().threads
    if the_lock.depth or not find_places(&places, values, key):
        return values[key]
    cdef cnp.ndarray result = new_owner(values.descr, places.ndim, places.shape, NULL)
    the_lock.acquire()
    gather_on_threads(result.data, <Index*>result.strides, values.data, places.strides, places.lookups, places.count,
                      <Index*>places.shape, places.ndim, values.itemsize, threads)
    the_lock.release()
    return result


cdef bint scatter_plainly(cnp.ndarray target, tuple key, cnp.ndarray values) except -1:
    cdef Places places
    cdef Layout layout
    if target.ndim > INLINE_AXES or not is_plainly_writable(target) or values.descr is not target.descr:
        return False
    if not cnp.PyArray_IS_C_CONTIGUOUS(values) or not find_places(&places, target, key) or values.ndim != places.ndim:
        return False
    for read in (*key, values):
        if meets(read, extent_of_bytes(target, &layout), target):
            return False
    if memcmp(values.shape, places.shape, places.ndim * sizeof(Py_ssize_t)):
        return False
    move_by_indices(values.data, <Index*>values.strides, target.data, places.strides, places.lookups, places.count,
                    <Index*>places.shape, places.ndim, target.itemsize, SCATTER)
    return True


@cython.final
cdef class Scatter:
    """`scatter[target, key, value]` does `target[key] = value`. It is no call, for the reason that a plan is none."""

    def __getitem__(self, tuple args not None):
        target, key, value = args
        are_arrays = cnp.PyArray_CheckExact(target) and cnp.PyArray_CheckExact(value) and type(key) is tuple
        if not are_arrays or not scatter_plainly(target, key, value):
            target[key] = value


scatter = Scatter()


cdef bint has_same_strides(cnp.ndarray a, cnp.ndarray b) noexcept:
    return not a.ndim or memcmp(a.strides, b.strides, a.ndim * sizeof(Py_ssize_t)) == 0


def span(cnp.ndarray first not None, cnp.ndarray last not None, Py_ssize_t count, int rank):
    """`count` views of one array that are evenly spaced from `first` to `last`, along an axis before `rank` others."""
    cdef Py_ssize_t[INLINE_AXES] shape, strides
    cdef Py_ssize_t distance = last.data - first.data
    cdef int axis, own
    is_alike = first.base == last.base != NULL and first.descr is last.descr
    if not is_alike or not cnp.PyArray_SAMESHAPE(first, last) or not first.ndim <= rank < INLINE_AXES:
        raise Declined("its views changed their shape")
    if count < 2 or distance % (count - 1) or not has_same_strides(first, last):
        raise Declined("its views are not evenly spaced")
    shape[0], strides[0] = count, distance // (count - 1)
    for axis in range(rank):
        own = axis - (rank - first.ndim)
        shape[axis + 1] = first.shape[own] if own >= 0 else 1
        strides[axis + 1] = first.strides[own] if own >= 0 else 0
    return new_ndarray(first.descr, rank + 1, shape, strides, first.data, is_plainly_writable(first), first)
