# Views of pending work. A view is pushed through the ops to their operands, so that only what it sees is computed.
#
# No Python runs here. Each function takes a view that is not empty and has at most INLINE_AXES axes, in the terms of
# the node's own C order, and returns a node that broadcasts to its shape.


cdef Node seen_through(Node node, const Layout* view, const Forwarding* known):
    """For a node that others may need too."""
    if is_rearrangement(node) or is_temporary(node):
        return pushed(node, view, known)
    return view_node(node, view)


cdef Node pushed(Node node, const Layout* view, const Forwarding* known):
    cdef Layout inner
    cdef Node result = None
    if node.pins:  # it may be running, and overwriting what it reads
        return view_node(node, view)
    if node.tag == VIEW:
        if known != NULL and node.inputs[0].source == known.base and same_elements(&node.layout, known.layout):
            return <Node>known.value
        if compose(&inner, view, &node.layout):
            result = view_node(input_of(node, 0), &inner)
            result.kind, result.length, result.step = node.kind, node.length, node.step
    elif node.layout.ndim <= INLINE_AXES and node.count and not node.kind.may_raise:
        if node.tag == MAP or node.kind is GATHER_KIND:
            result = pushed_to_operands(node, view, known if node.tag == MAP else NULL)
        elif node.kind.op == "concat":
            result = pushed_to_parts(node, view)
    return view_node(node, view) if result is None else result


cdef Node operand_under(Node source, const Layout* whole, const Layout* view, const Forwarding* known):
    """What a view of `whole` sees of a node that broadcasts to that. None if no strides can say."""
    cdef Layout given, stretched, inner
    if source.layout.ndim == 0:
        return source
    if source.layout.size == whole.size:
        return seen_through(source, view, known)
    start_layout(&given)
    copy_inline(&given, &source.layout)
    order_as_c(&given)
    broadcast_layout(&stretched, &given, whole)
    if not compose(&inner, view, &stretched):
        return None
    return pushed(source, &inner, NULL) if source.tag == VIEW or is_fill(source) else view_node(source, &inner)


cdef Node pushed_to_operands(Node node, const Layout* view, const Forwarding* known):
    cdef list sources = []
    cdef Node source
    cdef int k
    for k in range(node.count):
        source = operand_under(input_of(node, k), &node.layout, view, known)
        if source is None or (node.tag == INDEX and source.inputs[0].source == node.inputs[k].source):
            return None  # a gather reads nothing but views of buffers
        sources.append(source)
    return node_like(node, view, sources)


cdef Node node_like(Node model, const Layout* shape, list sources):
    cdef Node node = node_on(sources, model.kind, model.code, model.place, shape.shape, shape.ndim)
    node.line, node.warns = model.line, model.warns
    return node


cdef Node concat_node(list parts, int axis):
    """The parts are not empty, and have one dtype and shapes that fit."""
    cdef Py_ssize_t[MOST_AXES] shape
    cdef Node first = parts[0], part
    if len(parts) == 1:
        return first
    memcpy(shape, first.layout.shape, first.layout.ndim * sizeof(Py_ssize_t))
    shape[axis] = 0
    for part in parts:
        shape[axis] += part.layout.shape[axis]
    return node_on(parts, CONCAT_KINDS[axis], first.code, first.place, shape, first.layout.ndim)


cdef tuple CONCAT_KINDS = tuple([kind_of("concat", axis, INDEX) for axis in range(MOST_AXES)])


cdef Node pushed_to_parts(Node node, const Layout* view):
    """Each part takes a range of the one axis of the view that moves along the joined one."""
    cdef Layout ruler, along, clipped, inner
    cdef Py_ssize_t low, high = 0, first, end, step = 1, length = 1
    cdef int k, axis = node.kind.param, moving = -1
    cdef list parts = []
    cdef Node part
    start_layout(&ruler)
    start_layout(&clipped)
    copy_inline(&ruler, &node.layout)
    for k in range(ruler.ndim):
        ruler.strides[k] = k == axis
    if not compose(&along, view, &ruler):
        return None
    for k in range(view.ndim):
        if along.strides[k]:
            if moving >= 0:
                return None
            moving, step, length = k, along.strides[k], view.shape[k]
    for k in range(node.count):
        part = input_of(node, k)
        low, high = high, high + part.layout.shape[axis]
        first = steps_to_reach(low - along.offset if step > 0 else along.offset - high + 1, llabs(step))
        end = min(steps_to_reach(high - along.offset if step > 0 else along.offset - low + 1, llabs(step)), length)
        if first >= end:
            continue
        copy_inline(&clipped, view)
        if moving >= 0:
            narrow(&clipped, moving, first, end)
        copy_inline(&ruler, &part.layout)
        order_as_c(&ruler)
        ruler.shape[axis], ruler.offset = node.layout.shape[axis], -low * ruler.strides[axis]
        if not compose(&inner, &clipped, &ruler):
            return None
        parts.append(pushed(part, &inner, NULL) if is_rearrangement(part) else view_node(part, &inner))
    if step < 0:
        parts.reverse()
    return concat_node(parts, moving)


cdef inline Py_ssize_t steps_to_reach(Py_ssize_t distance, Py_ssize_t step) noexcept:
    return (max(distance, 0) + step - 1) // step
