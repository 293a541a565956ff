# Memory order. A buffer is always in C order, so an array in another order is one whose axes have been permuted.
#
# To give a result its operands' order, permute them all so that their strides descend, do the work, and permute the
# result back. An `order` lists the axes from the slowest in memory to the fastest.


cdef inline bint descends(const Layout* layout) noexcept:
    """Whether its strides give no cause for any order but C's."""
    cdef size_t last = <size_t>-1
    cdef int axis
    for axis in range(layout.ndim):
        if layout.strides[axis] and layout.shape[axis] > 1:
            if unlikely(<size_t>llabs(layout.strides[axis]) > last):
                return False
            last = llabs(layout.strides[axis])
    return True


cdef inline Py_ssize_t pace(const Layout* layout, int axis, bint joins) noexcept:
    """How fast it moves along an axis that is counted from the end, or 0 if that has no say in the order."""
    axis += layout.ndim
    return llabs(layout.strides[axis]) + joins if axis >= 0 and layout.shape[axis] > 1 else 0


cdef bint find_order(Py_ssize_t* order, int ndim, PyObject** operands, Py_ssize_t count, bint joins=False) noexcept:
    """The order that NumPy gives a result: two axes swap only if all that move along both agree. False if C's.

    For an op it inserts each axis among the later ones. If it `joins`, among the earlier, and a broadcast axis counts.
    """
    cdef Py_ssize_t k, own, other
    cdef int turn, axis, place, at, vote, step = -1 if joins else 1
    cdef bint is_changed = False
    for turn in range(ndim):
        place = axis = ndim - 1 - turn if step > 0 else turn
        at, vote = axis + step, 0
        while 0 <= at < ndim and vote >= 0:
            vote = 0
            for k in range(count):
                if is_array(operands[k]):
                    own = pace(&(<Array>operands[k]).layout, axis - ndim, joins)
                    other = pace(&(<Array>operands[k]).layout, order[at] - ndim, joins)
                    if own and other:
                        vote = -1 if step * (other - own) <= 0 or vote < 0 else 1
            place, at = at if vote > 0 else place, at + step
        at = axis
        while at != place:
            order[at], at = order[at + step], at + step
        order[place], is_changed = axis, is_changed or place != axis
    return is_changed


cdef bint find_own_order(Py_ssize_t* order, const Layout* layout) noexcept:
    """The order that NumPy gives a copy, in which a broadcast axis is the fastest. False if C's."""
    cdef int axis, at
    if is_contiguous(layout):
        return False
    for axis in range(layout.ndim):
        at = axis
        while at and llabs(layout.strides[order[at - 1]]) < llabs(layout.strides[axis]):
            order[at], at = order[at - 1], at - 1
        order[at] = axis
    at = -1
    for axis in range(layout.ndim):
        if layout.shape[order[axis]] > 1:
            if order[axis] < at:
                return True
            at = order[axis]
    return False


cdef Array reordered(Array x, const Py_ssize_t* order, int ndim):
    """The view with the axes in this order, once it has been given `ndim` of them."""
    cdef Array view = look_into(blank_array(x.as_numpy), x)
    cdef Py_ssize_t[MOST_AXES] shape, strides
    cdef int axis, own
    for axis in range(ndim):
        own = order[axis] - ndim + x.layout.ndim
        shape[axis], strides[axis] = x.layout.shape[own] if own >= 0 else 1, x.layout.strides[own] if own >= 0 else 0
    set_layout(&view.layout, ndim, shape, strides, x.layout.offset)
    return view


cdef tuple all_reordered(PyObject** operands, Py_ssize_t count, const Py_ssize_t* order, int ndim):
    return tuple([
        reordered(<Array>operands[k], order, ndim) if is_array(operands[k]) and (<Array>operands[k]).layout.ndim
        else <object>operands[k] for k in range(count)
    ])


cdef object restored(result, const Py_ssize_t* order, int ndim):
    """Undo `reordered` on a result that nothing else holds yet. None stays None."""
    cdef Py_ssize_t[MOST_AXES] shape, strides
    cdef int axis
    if not is_array(<PyObject*>result) or (<Array>result).layout.ndim != ndim:
        return result
    cdef Array x = <Array>result
    for axis in range(ndim):
        shape[order[axis]], strides[order[axis]] = x.layout.shape[axis], x.layout.strides[axis]
    set_layout(&x.layout, ndim, shape, strides, x.layout.offset)
    x.is_owner = True
    return x


cdef Array copy_in_order(Array x, int code, bint as_numpy):
    cdef Py_ssize_t[MOST_AXES] order
    cdef int ndim = x.layout.ndim
    if keeps_order(x, as_numpy) and find_own_order(order, &x.layout):
        return restored(copy_of(reordered(x, order, ndim), code, as_numpy=True), order, ndim)
    return copy_of(x, code, as_numpy)
