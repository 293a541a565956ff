# `heappush` and `heappop`. Items that tie must end up where `heapq` would put them, so the comparisons are the same.

cdef enum:
    COMPARISON_GAIN = 15  # nanoseconds


cdef bint compare_objects(Callee callee, int operation, first, second) except -1:
    cdef Value a, b, holds
    a.tag = b.tag = holds.tag = UNBOUND
    try:
        unbox(&a, first)
        unbox(&b, second)
        if not on_any_numbers(operation, &holds, &a, &b):
            operate(callee, operation, &holds, &a, &b)
        return truth(&holds)
    finally:
        release(&a)
        release(&b)
        release(&holds)


cdef bint precedes(Callee callee, first, second) except -1:
    """`first < second`. Of two tuples, the first items that differ decide."""
    cdef Answer is_equal
    cdef Index k
    save(COMPARISON_GAIN)
    if is_double(first) and is_double(second):
        return isless(double_in(<PyObject*>first), double_in(<PyObject*>second))
    if type(first) is not tuple or type(second) is not tuple:
        return compare_objects(callee, LESS, first, second)
    for k in range(min(len(<tuple>first), len(<tuple>second))):
        a, b = (<tuple>first)[k], (<tuple>second)[k]
        is_equal = YES if a is b else are_equal_items(<PyObject*>a, <PyObject*>b)
        if is_equal == NO or (is_equal == UNKNOWN and not compare_objects(callee, EQUAL, a, b)):
            return compare_objects(callee, LESS, a, b) if type(a) is tuple else precedes(callee, a, b)
    return len(<tuple>first) < len(<tuple>second)


cdef int lift(Callee callee, Value* result, list heap, Index length, Index position, item) except -1:
    """Put the item in the gap at `position`, or as far above that as it belongs."""
    while position and precedes(callee, item, heap[(position - 1) // 2]):
        replace_item(heap, position, heap[(position - 1) // 2])
        position = (position - 1) // 2
    if len(heap) != length:
        refuse("its comparisons change the heap")
    replace_item(heap, position, item)
    return 1


cdef int heap_push(Callee callee, Value* result, const Value** args, int count) except -1:
    heap, item = list_in(args[0]), box(args[1])
    work_on_objects(1)
    append_to(heap, item)
    return lift(callee, result, heap, len(heap), len(heap) - 1, item) and set_reference(result, OBJECT, None)


cdef int heap_pop(Callee callee, Value* result, const Value** args, int count) except -1:
    """The gap at the top sinks to a leaf, and the last item is lifted from there."""
    heap = list_in(args[0])
    last = take_item(heap, -1)
    cdef Index child, position = 0, length = len(heap)
    if not length:
        return unbox(result, last)
    top = heap[0]
    while (child := 2 * position + 1) < length:
        child += child + 1 < length and not precedes(callee, heap[child], heap[child + 1])
        replace_item(heap, position, heap[child])
        position = child
    return lift(callee, result, heap, length, position, last) and unbox(result, top)
