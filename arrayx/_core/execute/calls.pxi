# Running a CALL node, and learning its length. The caller holds the lock.
#
# The length of `x[mask]` costs a pass over the mask, and on a GPU a wait. So it stays unknown, in the call and in the
# elementwise work on it, until something asks. A write through the same mask never does: see `array/masks.pxi`.


cdef int make_dense(Node node) except -1:
    """Compute a node, unless it is a view of a buffer's elements in one piece."""
    if node.kind is VIEW_KIND and input_of(node, 0).tag == BUFFER and is_contiguous(&node.layout):
        return 0
    return evaluate(node)


cdef int find_length(Node node) except -1:
    """Tell a node its length, after its inputs."""
    cdef Callee callee = node.awaited
    cdef Node empty = None
    if callee is None:
        return 0
    inputs = [input_of(node, k) for k in range(node.count)]
    if callee.length < 0:
        make_dense(callee.mask)
        callee.length = callee.measure()
    for source in inputs:
        find_length(source)
    if callee.length == 0:  # no nest is empty
        empty = new_buffer(node.code, node.place, &callee.length, 1)
    if node.awaited is not None:
        node.awaited, node.layout.size, node.layout.shape[0] = None, callee.length, callee.length
        if empty is not None:
            take_buffer(node, empty)
        account_for(node)
    return 0


cdef int run_call(Node call) except -1:
    cdef Node result
    callee, inputs = call.owner, [input_of(call, k) for k in range(call.count)]
    for source in inputs:
        make_dense(source)
    if call.tag != CALL:
        return 0
    try:
        result = (<Callee>callee).run(call)
    except MemoryError as error:
        shape = as_tuple((<Node>inputs[0]).layout.shape, (<Node>inputs[0]).layout.ndim)
        raise faults.call_out_of_memory("index", [shape], call.place.device, error) from None
    if call.tag == CALL:
        take_buffer(call, result)
    return 0
