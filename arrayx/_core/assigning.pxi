# Writing into arrays. The target never moves, and the value is read as if it had been copied first.


cdef int write_node(Array x, Node value, bint shared, bint aliased, bint waits) except -1:
    """Write a value of the dtype of `x`, which is prepared, writable and no part. The caller holds the lock.

    The value may read `shared` memory, and if `aliased` that is another storage's, which may be the target's too.
    """
    cdef Storage storage = x.storage
    cdef bint now = runs_at_once(x.place)
    if x.layout.size == 0:
        return 0
    if is_shared(storage) or not is_whole(x) or storage.write is not None:
        if aliased and is_shared(storage):
            x = alias_of(x, False)
            evaluate(value)
            settle(storage)
        write_part(storage, &x.layout, value, waits and not (now or shared or is_shared(storage)), True)
        return keep_bounds(value) if storage.write is not None else 0
    if value.tag == SCALAR or not same_shape(&value.layout, &x.layout):
        value = map_node(CAST_KIND, value, value.code, &x.layout)
    if shared:
        evaluate(value)
        settle(storage)
        return write_node(x, value, False, False, False)
    point_at(storage, value)
    return evaluate(value) if now else keep_bounds(value)


cdef bint assign(Array x, value) except -1:
    """`x[...] = value`, or False if the general path must do it or give its error."""
    cdef Node node
    cdef Array source
    cdef bint shared = False
    if not x.writable or x.part:
        return False
    the_lock.acquire()
    try:
        if not is_array(<PyObject*>value):
            node = scalar_node(SCALAR_KIND, x.code, x.place)
            if not read_assigned(value, x.code, node.data):
                return False
            while settle(x.storage):
                pass
            if not fill_at_once(x, node.data):
                write_node(x, node, False, False, False)
            return True
        source = <Array>value
        if source.place is not x.place or (is_complex(source.code) and BOOL < x.code < COMPLEX64):
            return False
        while prepare(source) | settle(x.storage):
            pass
        if source.storage is x.storage and not source.part and same_elements(&source.layout, &x.layout):
            return True  # what `x[i] += y` ends with
        if not broadcasts_to(&source.layout, &x.layout):
            return False
        if copy_into(x, source):
            return True
        node = operand_node(source, x.code)
        shared = node.tag != SCALAR and is_shared(source.storage)
        write_node(x, node, shared, shared and source.storage is not x.storage, False)
        return True
    finally:
        the_lock.release()


cdef bint apply_into(Op op, PyObject** operands, int count, Array x, bint as_numpy) except -1:
    """Write an op's result to `x`, or return False if the general path must do it or give its error."""
    cdef Call call
    cdef Rule rule = None
    cdef Node node
    cdef bint aliased = False
    cdef Layout whole
    cdef int k
    if not x.writable or x.part:
        return False
    call.operands, call.count, call.as_numpy, call.follows_operands = operands, count, as_numpy, False
    the_lock.acquire()
    try:
        while rule is None or settle(x.storage):
            rule = rule_for(op, &call)
            if unlikely(rule is None):  # perhaps for NumPy's own arrays
                aliases = with_aliases(operands, count) if as_numpy and x.place.on_host else None
                return aliases is not None and apply_into(op, tuple_items(aliases), count, x, True)
            if call.place != <PyObject*>x.place:
                return False
        if rule.output != x.code and not (rule.output == FLOAT64 and x.code == FLOAT32):
            return False
        if rule.output == x.code and is_small(rule, &call, &whole) and broadcasts_to(&whole, &x.layout):
            if x.layout.size <= COPIED_AT_ONCE and may_write_at_once(x) and write_small(rule, &call, &whole, x):
                if call.counts:
                    count_launch()
                return True
        node = record(rule, &call)
        if node is None or not broadcasts_to(&node.layout, &x.layout):
            return False
        for k in range(count):
            if call.shared and call.is_array[k] and (<Array>operands[k]).storage is not x.storage:
                aliased |= is_shared((<Array>operands[k]).storage)
        write_node(x, as_type(node, x.code), call.shared, aliased, True)
        return True
    finally:
        the_lock.release()


cdef inline bint assign_element(Array x, Py_ssize_t offset, value) except -1:
    """Write a scalar to one element on `cpu`, or return False if it is no scalar."""
    cdef Value read
    cdef Array source
    if type(value) is not FLOAT64_SCALAR and is_array(<PyObject*>value):
        source = <Array>value
        if source.layout.ndim or not source.place.on_host or (is_complex(source.code) and not is_complex(x.code)):
            return False
        compute(source)
        convert(address_of(source, source.layout.offset), source.code, read.bytes, x.code)
    elif not read_assigned(value, x.code, read.bytes):
        return False
    if the_lock.depth or not is_ready_to_write(x.storage):
        the_lock.acquire()
        try:
            make_private(x.storage)
            convert(read.bytes, x.code, address_of(x, offset), x.code)
        finally:
            the_lock.release()
    else:  # nothing else can run meanwhile
        convert(read.bytes, x.code, address_of(x, offset), x.code)
    count_launch()
    return True


def try_assign(Array target not None, value, /):
    """`target[...] = value`, or False if that needs more than a cast and a broadcast."""
    return assign(target, value)


cdef enum:
    MOST_JOINED_ON_CUDA = 8  # parts; each takes a launch, where CuPy joins any number in one


def join(tuple parts, Py_ssize_t axis, bint stacks, /):
    """`concat` or `stack` on `cpu` or `cuda`, each part computed straight into its place. None unless all is plain."""
    return join_arrays(parts, axis, stacks, False)


cdef object join_arrays(tuple parts, Py_ssize_t axis, bint stacks, bint as_numpy):
    cdef Py_ssize_t[MOST_AXES + 1] shape, strides
    cdef Py_ssize_t total = 0
    cdef Array first, x, result, place
    cdef bint committed = False
    cdef list reductions = []
    cdef Node node
    cdef int k, ndim
    if not parts or not isinstance(parts[0], Array):
        return None
    first = <Array>parts[0]
    ndim = first.layout.ndim + stacks
    if not -ndim <= axis < ndim <= MOST_AXES or not first.place.mutable:
        return None
    if not first.place.on_host and len(parts) > MOST_JOINED_ON_CUDA:
        return None
    axis = (axis + ndim) % ndim
    for k in range(first.layout.ndim):
        shape[k + (stacks and k >= axis)] = first.layout.shape[k]
    for part in parts:
        if not isinstance(part, Array) or not fits_join(<Array>part, first, shape, ndim, axis, stacks):
            return None
        x = <Array>part
        if sum_overflows(total, 1 if stacks else x.layout.shape[axis], &total):
            return None
        committed |= x.is_committed
        if x.storage.node.tag == REDUCTION:
            reductions.append(x.storage.node)
    shape[axis] = total
    check_fits("stack" if stacks else "concat", shape, ndim, first.code, first.place)
    if len(reductions) > 1:  # they may share a pass
        evaluate_all(reductions)
    result = new_array(storage_on(first.place, first.code, shape, ndim), committed, as_numpy)
    for k in range(ndim - stacks):
        strides[k] = result.layout.strides[k + (stacks and k >= axis)]
    place, total = look_into(blank_array(False), result), 0
    the_lock.acquire()
    try:
        for x in parts:
            while prepare(x):
                pass
            if not fits_join(x, first, shape, ndim, axis, stacks):
                return None
            set_layout(&place.layout, x.layout.ndim, x.layout.shape, strides, total * result.layout.strides[axis])
            total += 1 if stacks else x.layout.shape[axis]
            if total > shape[axis]:
                return None
            if x.layout.size and not copy_into(place, x):
                node = node_of(x)
                node.fleeting = True
                write_part(result.storage, &place.layout, node, False, False)
    finally:
        the_lock.release()
    return result


cdef bint fits_join(Array x, Array first, const Py_ssize_t* shape, int ndim, int axis, bint stacks) noexcept:
    cdef int k
    if x.place is not first.place or x.code != first.code or x.layout.ndim != ndim - stacks:
        return False
    for k in range(x.layout.ndim):
        if x.layout.shape[k] != shape[k + (stacks and k >= axis)] and (stacks or k != axis):
            return False
    return True
