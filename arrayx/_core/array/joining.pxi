# `concat`, `stack` and `roll`. What uses the result reads the parts where they lie.

cdef enum:
    JOINED_AT_ONCE = 1 << 14  # bytes on `cpu`, which take less time to copy than to record
    MOST_PIECES = 32
    MOST_PIECES_ON_CUDA = 9  # where each costs every thread a test, or else a launch
    LONGEST_JOINED = 0x7FFFFFFF  # axis, so that a kernel can test its indices in 32 bits


def join(tuple parts, Py_ssize_t axis, bint stacks, /):
    """`concat` or `stack`, or None unless all is plain and the parts are few enough for their device."""
    return join_arrays(parts, axis, stacks, as_numpy=False)


cdef object join_arrays(tuple given, Py_ssize_t axis, bint stacks, bint as_numpy):
    cdef Py_ssize_t[MOST_AXES] order
    cdef Array first, x
    cdef Py_ssize_t k, count = len(given)
    for part in given:
        if not is_array(<PyObject*>part):
            return None
    if not count or (<Array>given[0]).layout.ndim + stacks > MOST_AXES:
        return None
    first = <Array>given[0]
    cdef int ndim = first.layout.ndim + stacks
    if not -ndim <= axis < ndim:
        return None
    axis = (axis + ndim) % ndim
    cdef tuple fixed = PyTuple_New(count)  # aliases, whose shapes no other code can change
    for k, x in enumerate(given):
        if x.place is not first.place or x.code != first.code or x.layout.ndim + stacks != ndim:
            return None
        x = with_new_axis(x, axis) if stacks else alias_of(x, as_numpy=False)
        Py_INCREF(x)
        PyTuple_SET_ITEM(fixed, k, x)
    if not keeps_order(first, as_numpy) or not find_order(order, ndim, tuple_items(fixed), count, joins=True):
        return concat_arrays(fixed, axis, as_numpy)
    for k in range(ndim):
        if order[k] == axis:
            turned = all_reordered(tuple_items(fixed), count, order, ndim)
            return restored(concat_arrays(turned, k, as_numpy=True), order, ndim)


cdef Array with_new_axis(Array x, int axis):
    cdef Py_ssize_t[MOST_AXES + 1] shape, strides
    cdef Array view = look_into(blank_array(as_numpy=False), x)
    cdef int k, ndim = x.layout.ndim
    for k in range(ndim):
        shape[k + (k >= axis)], strides[k + (k >= axis)] = x.layout.shape[k], x.layout.strides[k]
    shape[axis], strides[axis] = 1, 0
    set_layout(&view.layout, ndim + 1, shape, strides, x.layout.offset)
    return view


cdef object concat_arrays(tuple parts, int axis, bint as_numpy):
    cdef Py_ssize_t[MOST_AXES] shape
    cdef Array first = <Array>parts[0], x
    cdef int k, ndim = first.layout.ndim
    cdef bint committed = False
    memcpy(shape, first.layout.shape, ndim * sizeof(Py_ssize_t))
    shape[axis] = 0
    for x in parts:
        if x.layout.ndim != ndim or sum_overflows(shape[axis], x.layout.shape[axis], shape + axis):
            return None
        for k in range(ndim):
            if k != axis and x.layout.shape[k] != shape[k]:
                return None
        committed |= x.is_committed
    check_fits("concat", shape, ndim, first.code, first.place)
    cdef Py_ssize_t size = checked_size(shape, ndim)
    cdef bint is_short = first.place.on_host and size * ITEMSIZE[first.code] <= JOINED_AT_ONCE
    if size and not (is_short and not settings().fuses_always) and ndim <= ASSEMBLED_AXES:
        result = record_concat(parts, axis, committed, as_numpy) if shape[axis] <= LONGEST_JOINED else None
        if result is not None:
            return result
    if not first.place.mutable or (not first.place.on_host and len(parts) > MOST_PIECES_ON_CUDA):
        return None
    result = new_array(storage_on(first.place, first.code, shape, ndim), committed, as_numpy)
    return fill_from_parts(result, parts, axis)


cdef int count_pieces(Node node) noexcept:
    cdef int k, count = 0
    if node.tag != INDEX or node.kind.op != "concat":
        return 1
    for k in range(node.count):
        count += count_pieces(input_of(node, k))
    return count


cdef object record_concat(tuple parts, int axis, bint committed, bint as_numpy):
    """None if there would be too many pieces, or if a part is better computed straight into its place."""
    cdef Place place = (<Array>parts[0]).place
    cdef int most = MOST_PIECES if place.queue is None else MOST_PIECES_ON_CUDA, pieces = 0
    cdef bint is_prepared = False, shared = False
    cdef list nodes = []
    cdef Array x
    cdef Node node
    if len(parts) > most:
        return None
    while not is_prepared:
        is_prepared = True
        for x in parts:
            node = x.storage.node
            if place.mutable and x.layout.size and MAP <= node.tag <= REDUCTION and not is_rearrangement(node):
                if x.layout.size == node.layout.size:
                    return None
            is_prepared &= not prepare(x)
    for x in parts:
        if x.layout.size:
            node = node_of(x)
            nodes.append(node)
            pieces, shared = pieces + count_pieces(node), shared or is_shared(x.storage)
    if pieces > most:
        return None
    return submit(concat_node(nodes, axis), committed, as_numpy, shared)


cdef Array fill_from_parts(Array result, tuple parts, int axis):
    cdef Array x, other, place = alias_of(result, as_numpy=False)
    cdef Py_ssize_t start = 0
    cdef Node node
    for x in parts:
        if x.storage.node.tag == REDUCTION:  # several may share a pass
            reductions = [other.storage.node for other in parts if other.storage.node.tag == REDUCTION]
            evaluate_all(reductions if len(reductions) > 1 else [])
            break
    the_lock.acquire()
    try:
        for x in parts:
            if x.layout.size == 0:
                continue
            while prepare(x):
                pass
            place.layout.shape[axis], place.layout.size = x.layout.shape[axis], x.layout.size
            place.layout.offset, start = start * place.layout.strides[axis], start + x.layout.shape[axis]
            if not copy_into(place, x):
                node = node_of(x)
                node.is_unnamed = True
                run_store(result.storage, store_node(node, &place.layout, x.place))
    finally:
        the_lock.release()
    return result


cdef object roll_array(Array x, Py_ssize_t shift, Py_ssize_t axis, bint as_numpy):
    """Along one axis, which is in range, of an array that is not empty. None if its device cannot join the parts."""
    cdef Py_ssize_t[MOST_AXES] order
    cdef int k, ndim = x.layout.ndim
    if keeps_order(x, as_numpy) and find_own_order(order, &x.layout):
        for k in range(ndim):
            if order[k] == axis:
                return restored(roll_array(reordered(x, order, ndim), shift, k, as_numpy=True), order, ndim)
    cdef Array early = alias_of(x, as_numpy=False), late = alias_of(early, as_numpy=False)
    cdef Py_ssize_t length = early.layout.shape[axis], cut = (length - shift % length) % length
    if cut == 0:
        return copy_of(early, x.code, as_numpy)
    narrow(&early.layout, axis, 0, cut)
    narrow(&late.layout, axis, cut, length)
    return concat_arrays((late, early), axis, as_numpy)
