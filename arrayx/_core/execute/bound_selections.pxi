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


cdef bint broadcast_indices(tuple key, Py_ssize_t* shape, int ndim, Index[GATHERED_AXES]* strides) except -1:
    """Whether they are int64 arrays in C order that broadcast, to `ndim` axes. The strides are in elements."""
    cdef cnp.ndarray index
    cdef int k, axis, at
    for k in range(len(key)):
        index = <cnp.ndarray>key[k]
        if not cnp.PyArray_ISCARRAY_RO(index) or code_of(index.descr) != INT64 or not index.ndim:
            return False
        for axis in range(index.ndim):
            at = ndim - index.ndim + axis
            if index.shape[axis] != 1:
                if shape[at] != 1 and shape[at] != index.shape[axis]:
                    return False
                shape[at], strides[k][at] = index.shape[axis], index.strides[axis] // <Index>sizeof(int64_t)
    return True


def gather(cnp.ndarray values not None, tuple key not None):
    """`values[key]`, for a key that has only arrays."""
    cdef Py_ssize_t[GATHERED_AXES] shape
    cdef Index[GATHERED_AXES] strides
    cdef Index[MOST_LOOKUPS][GATHERED_AXES] index_strides
    cdef Lookup[MOST_LOOKUPS] lookups
    cdef cnp.ndarray index
    cdef int threads = settings().threads
    cdef int k, count = len(key), rest = values.ndim - count, chosen = 0
    for item in key:
        chosen = max(chosen, cnp.PyArray_NDIM(item)) if cnp.PyArray_CheckExact(item) else GATHERED_AXES + 1
    if not 0 < count <= MOST_LOOKUPS or rest < 0 or chosen + rest > GATHERED_AXES or code_of(values.descr) == NO_TYPE:
        return values[key]
    if the_lock.depth:
        return values[key]
    memset(index_strides, 0, sizeof(index_strides))
    for k in range(chosen + rest):
        shape[k] = 1 if k < chosen else values.shape[count + k - chosen]
        strides[k] = 0 if k < chosen else values.strides[count + k - chosen]
    # NumPy's result is in C order only then, and has strides of its own for an axis of length 1.
    if not broadcast_indices(key, shape, chosen, index_strides) or (rest and not cnp.PyArray_IS_C_CONTIGUOUS(values)):
        return values[key]
    for k in range(chosen + rest):
        if shape[k] < 2:
            return values[key]
    cdef cnp.ndarray result = new_owner(values.descr, chosen + rest, shape, NULL)
    for k in range(count):
        index = <cnp.ndarray>key[k]
        lookups[k] = Lookup(<int64_t*>index.data, values.shape[k], values.strides[k], &index_strides[k][0])
        if not are_in_bounds(lookups[k].indices, cnp.PyArray_SIZE(index), values.shape[k]):
            return values[key]
    the_lock.acquire()
    gather_on_threads(result.data, <Index*>result.strides, values.data, strides, lookups, count, <Index*>shape,
                      chosen + rest, values.itemsize, threads)
    the_lock.release()
    return result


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
