# Elementwise ops, copies and fills: recorded, unless they are small.


cdef Node stacked_node(Array x):
    """What an in-place op reads of its pending target. An update of just those elements hands its value on."""
    cdef Node node = x.storage.node
    return value_of(node) if last_wrote(node, &x.layout) else view_node(node, &x.layout)


cdef Node record(Rule rule, Call* call):
    """The result's node, or None if the operands do not fit."""
    cdef Py_ssize_t[MOST_AXES] shape
    cdef int k, ndim = call.ndim
    cdef PyObject* operand
    cdef Node node, source
    cdef Node first = None, second = None, third = None
    for k in range(ndim):
        shape[k] = 1
    for k in range(rule.count):
        operand = call.operands[k]
        if call.is_array[k]:
            if not stretch(shape, ndim, &(<Array>operand).layout):
                return None
            if unlikely(is_stacked_on(call, k)):
                source = as_type(stacked_node(<Array>operand), rule.inputs[k])
            else:
                source = operand_node(<Array>operand, rule.inputs[k])
            call.shared |= source.tag != SCALAR and is_shared((<Array>operand).storage)
        else:
            source = scalar_node(SCALAR_KIND, rule.inputs[k], <Place>call.place)
            if not read_scalar(<object>operand, call.types[k], source.code, source.data):
                return None
        if k == 0:
            first = source
        elif k == 1:
            second = source
        else:
            third = source
    node = new_node(rule.kind, rule.output, <Place>call.place)  # last, so that it is younger than its inputs
    set_layout(&node.layout, ndim, shape, NULL, 0)
    node.warns = call.warns
    add_input(node, first)
    if second is not None:
        add_input(node, second)
    if third is not None:
        add_input(node, third)
    return node


cdef object apply_op(Op op, PyObject** operands, int count, bint as_numpy, bint follows_operands=False,
                     bint is_quiet=False):
    """The result, or None if the general path must give it or its error."""
    cdef Call call
    cdef Layout whole
    cdef Node node
    cdef Storage storage
    call.operands, call.count, call.as_numpy, call.follows_operands = operands, count, as_numpy, follows_operands
    call.reorders, call.target, call.is_quiet = True, NULL, is_quiet
    cdef Rule rule = rule_for(op, &call)
    if unlikely(rule is None):
        return apply_mixed(op, &call)
    if unlikely(call.reorders):
        return apply_in_order(op, &call)
    if not is_small(rule, &call, &whole):
        node = record(rule, &call)
        return None if node is None else result_of(node, call.committed, call.as_numpy, call.shared)
    storage = small_storage(rule.output, &whole)
    if not compute_small(rule, &call, &whole, storage.node.data):
        return None
    finish_small(rule, &call)
    if call.ndim == 0 and call.as_numpy:
        return element(storage.node.data, rule.output, committed=False, as_numpy=True)
    return new_array(storage, call.committed, call.as_numpy)


cdef inline object apply_binary(Op op, x, y, bint follows_operands=False):
    cdef PyObject* operands[2]
    operands[0], operands[1] = <PyObject*>x, <PyObject*>y
    return apply_op(op, operands, 2, as_numpy=False, follows_operands=follows_operands)


cdef object apply_again(Op op, tuple operands, Call* call):
    cdef PyObject** items = tuple_items(operands)
    return apply_op(op, items, call.count, as_numpy=True, follows_operands=False, is_quiet=call.is_quiet)


cdef object apply_in_order(Op op, Call* call):
    cdef Py_ssize_t[MOST_AXES] order
    find_order(order, call.ndim, call.operands, call.count)
    operands = all_reordered(call.operands, call.count, order, call.ndim)
    return restored(apply_again(op, operands, call), order, call.ndim)


cdef object apply_mixed(Op op, Call* call):
    """A second try at a call that has no rule, which under NumPy's semantics may be for NumPy's own arrays in it."""
    cdef int k
    for k in range(call.count):
        call.as_numpy |= call.follows_operands and is_dropin(<object>call.operands[k])
    aliases = with_aliases(call.operands, call.count) if call.as_numpy else None
    return None if aliases is None else apply_again(op, aliases, call)


def try_elementwise(str op, tuple operands, /):
    """An op of the table on arrays and scalars, or None if that needs more than a remembered rule."""
    if len(operands) != ARITIES.get(op):
        return None
    return apply_op(op_named(op), tuple_items(operands), len(operands), as_numpy=False)


def record_elementwise(op, param, operands, shape, dtype, device, bint committed, /):
    """Record any op. The operands are arrays on `device` and NumPy scalars, in the dtypes that the op takes."""
    cdef Py_ssize_t[MOST_AXES] lengths
    cdef int ndim = from_sequence(shape, lengths), code, output = checked_code(dtype)
    cdef Kind kind = kind_of(op, param, MAP)
    cdef Place place = place_of(device)
    cdef Node source
    cdef list sources = []
    cdef bint shared = False
    while any([require_length(x) + prepare(x) for x in operands if isinstance(x, Array)]):
        pass
    for x in operands:
        if isinstance(x, Array):
            source = operand_node(x, (<Array>x).code)
            shared |= source.tag != SCALAR and is_shared((<Array>x).storage)
        else:
            code = checked_code(type(x))
            source = scalar_node(SCALAR_KIND, code, place)
            read_scalar(x, code, code, source.data)
        sources.append(source)
    cdef Node node = node_on(sources, kind, output, place, lengths, ndim)
    for source in sources:
        if (source.place is not place and source.tag != SCALAR) or not broadcasts_to(&source.layout, &node.layout):
            raise ValueError(f"{op}: expected operands on {device} that broadcast to shape {shape}")
    return submit(node, committed, as_numpy=False, now=shared)


def record_take(Array x not None, tuple indices not None, int axis, shape, /):
    """On an `xla` device, the gather by indices that are in bounds for the axes from `axis` on."""
    cdef Py_ssize_t[MOST_AXES] lengths
    cdef int ndim = from_sequence(shape, lengths)
    cdef Kind kind = kind_of("take", axis, INDEX)
    arrays = (x, *indices)
    if x.place.mutable or any([(<Array?>index).place is not x.place for index in indices]):
        raise ValueError(f"take: expected arrays on one xla device, got one on {x.place.device}")
    while any([require_length(array) + prepare(array) for array in arrays]):
        pass
    node = node_on([node_of(array) for array in arrays], kind, x.code, x.place, lengths, ndim)
    return submit(node, any([(<Array>array).is_committed for array in arrays]), as_numpy=False, now=False)


cdef Array copy_of(Array x, int code, bint as_numpy):
    require_length(x)
    cdef int warns = warns_at(x.place, as_numpy) if FLOAT32 <= x.code <= FLOAT64 and code != x.code else 0
    cdef Watch watch = Watch(warns, is_numpys=False, began_clear=False, has_errors=False)
    cdef Storage storage = copy_at_once(x, code, &watch)
    if storage is not None:
        if unlikely(watch.has_errors):
            caster = <Routine>routine_of("cast", (DTYPES[x.code], DTYPES[code]))
            warn_of_errors(&watch, &caster.suspects)
        return new_array(storage, x.is_committed, as_numpy)
    while prepare(x):
        pass
    cdef Node node = as_type(node_of(x), code)
    if node is x.storage.node:  # the two share it until one is written
        return new_array(new_storage(node), x.is_committed, as_numpy)
    node.warns |= warns
    return submit(node, x.is_committed, as_numpy, is_shared(x.storage))


def copy(Array x not None, /):
    return copy_of(x, x.code, as_numpy=False)


def cast(Array x not None, dtype, /):
    """`x` itself if it has that dtype already."""
    cdef int code = checked_code(dtype)
    return x if code == x.code else copy_of(x, code, as_numpy=False)


cdef Array filled(const Py_ssize_t* shape, int ndim, Value* value, int code, Place place, bint committed,
                  bint as_numpy):
    cdef Node scalar
    cdef Storage storage
    cdef Index step = ITEMSIZE[code], still = 0
    if place.on_host and checked_size(shape, ndim) * step <= SMALL_BYTES and not settings().fuses_always:
        storage = storage_on(HOST, code, shape, ndim)
        copy_elements(storage.node.data, &step, value.bytes, &still, <Index*>&storage.node.layout.size, 1, step)
        count_launch()
        return new_array(storage, committed, as_numpy)
    scalar = scalar_node(SCALAR_KIND, code, place)
    scalar.value = value[0]
    return submit(node_on([scalar], CAST_KIND, code, place, shape, ndim), committed, as_numpy, now=False)
