# Writing into arrays. The target never moves, and the value is read as if it had been copied first.


cdef inline bint writes_at_once(Place place) except -1:
    return place.spans_processes or settings().fuses_never


cdef int write_node(Array x, Node value, bint now) except -1:
    """Write a value of the dtype of `x`, which is writable and no part. The caller holds the lock.

    It runs `now` if the value reads shared memory.
    """
    cdef Storage storage = x.storage
    cdef Node old = storage.node
    if x.layout.size == 0 and not x.is_unsized:
        return 0
    check_unfrozen(storage)
    cdef bint may_stack = old.tag == UPDATE and (old.users != NULL or last_wrote(old, &x.layout))
    if stays(storage) or not is_whole(x) or may_stack:
        return write_part(storage, &x.layout, value, now or writes_at_once(x.place))
    if value.tag == SCALAR or not same_shape(&value.layout, &x.layout):
        value = map_node(CAST_KIND, value, value.code, &x.layout)
    if now:
        evaluate(value)
        require_length(x)
        return write_node(x, value, now=False)
    point_at(storage, value)
    del old
    return evaluate(value) if writes_at_once(x.place) else keep_bounds(value)


cdef inline bint prepare_target(Array x) except -1:
    """Like `prepare`. A short write to a computed buffer takes less time than recording it would."""
    if likely(is_computed(x)) or not x.place.on_host or x.layout.size > COPIED_AT_ONCE or is_whole(x):
        return False
    evaluate(x.storage.node)
    return True


cdef bint assign(Array x, value) except -1:
    """`x[...] = value`, or False if the general path must do it or give its error."""
    cdef Node node
    cdef Array source
    if not x.writable or x.part:
        return False
    require_length(x)
    the_lock.acquire()
    try:
        if not is_array(<PyObject*>value):
            node = scalar_node(SCALAR_KIND, x.code, x.place)
            if not read_assigned(value, x.code, node.data):
                return False
            while prepare_target(x):
                pass
            if not fill_at_once(x, node.data):
                write_node(x, node, now=False)
            return True
        source = <Array>value
        require_length(source)
        if source.place is not x.place or (is_complex(source.code) and BOOL < x.code < COMPLEX64):
            return False
        if source.storage is x.storage and not source.part and same_elements(&source.layout, &x.layout):
            return True  # what `x[i] += y` ends with
        while prepare(source) | prepare_target(x):
            pass
        if not broadcasts_to(&source.layout, &x.layout):
            return False
        if copy_into(x, source):
            return True
        node = operand_node(source, x.code)
        write_node(x, node, node.tag != SCALAR and is_shared(source.storage))
        return True
    finally:
        the_lock.release()


cdef bint apply_into(Op op, PyObject** operands, int count, Array x, bint as_numpy) except -1:
    """Write an op's result to `x`, or return False if the general path must do it or give its error."""
    cdef Call call
    cdef Rule rule
    cdef Node node
    cdef Layout whole
    if not x.writable or x.part:
        return False
    if x.layout.ndim > 1 and unlikely(not descends(&x.layout)):
        return apply_into_reordered(op, operands, count, x, as_numpy)
    call.operands, call.count, call.as_numpy, call.follows_operands = operands, count, as_numpy, False
    call.reorders, call.target, call.is_quiet = False, <PyObject*>x, False
    the_lock.acquire()
    try:
        rule = rule_for(op, &call)
        if unlikely(rule is None):  # perhaps for NumPy's own arrays
            aliases = with_aliases(operands, count) if as_numpy and x.place.on_host else None
            return aliases is not None and apply_into(op, tuple_items(aliases), count, x, as_numpy=True)
        if call.place != <PyObject*>x.place:
            return False
        if rule.output != x.code and not (rule.output == FLOAT64 and x.code == FLOAT32):
            return False
        if rule.output == x.code and is_small(rule, &call, &whole) and broadcasts_to(&whole, &x.layout):
            if x.layout.size <= COPIED_AT_ONCE and may_write_at_once(x) and write_small(rule, &call, &whole, x):
                finish_small(rule, &call)
                return True
        node = record(rule, &call)
        if node is None or not broadcasts_to(&node.layout, &x.layout):
            return False
        write_node(x, as_type(node, x.code), call.shared)
        return True
    finally:
        the_lock.release()


cdef bint apply_into_reordered(Op op, PyObject** operands, int count, Array x, bint as_numpy) except -1:
    """In the order of its memory, a target may be all of its storage."""
    cdef Py_ssize_t[MOST_AXES] order
    cdef PyObject* target = <PyObject*>x
    cdef int k, ndim
    given = with_aliases(operands, count) if as_numpy and x.place.on_host else None
    operands, ndim = operands if given is None else tuple_items(given), x.layout.ndim
    for k in range(count):
        if is_array(operands[k]) and (<Array>operands[k]).layout.ndim > ndim:
            return False
    find_order(order, ndim, &target, 1)
    x, turned = reordered(x, order, ndim), all_reordered(operands, count, order, ndim)
    return apply_into(op, tuple_items(turned), count, x, as_numpy)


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
