# Running a CALL node.


cdef inline char* first_of(Node node) noexcept:
    """Where the elements of a buffer begin, or those of a view of one."""
    if node.tag == BUFFER:
        return node.data
    return (<Node>node.inputs[0].source).data + node.layout.offset * ITEMSIZE[node.code]


cdef inline bint lies_dense(Node node) noexcept:
    if node.kind is not VIEW_KIND:
        return node.tag == BUFFER
    return input_of(node, 0).tag == BUFFER and is_contiguous(&node.layout)


cdef int compress(Node node) except -1:
    """Run the call that packs the elements of its first input which its second chooses. The caller holds the lock."""
    cdef Tally tally
    cdef int size = ITEMSIZE[node.code], threads = settings().threads
    cdef Node result = None
    while node.tag == CALL and not (lies_dense(input_of(node, 0)) and lies_dense(input_of(node, 1))):
        evaluate(input_of(node, lies_dense(input_of(node, 0))))
    if node.tag != CALL:
        return 0
    cdef Node source = input_of(node, 0), mask = input_of(node, 1)
    cdef char* elements = first_of(source)
    if count_chosen(&tally, first_of(mask), mask.layout.size, threads) != node.layout.size:
        raise RuntimeError("index: expected the mask to stay as it is during the call")
    result = new_buffer(node.code, HOST, node.layout.shape, 1)
    if source.layout.size < RELEASES_FROM:
        move_elements(&tally, elements, result.data, size, size, GATHER)
    else:
        with nogil:
            move_elements(&tally, elements, result.data, size, size, GATHER)
    node.owner = result if result.owner is None else result.owner
    become_buffer(node, result.data)
    if unlikely(profiling):
        note_indexing(source.layout.size)
    return count_launch()
