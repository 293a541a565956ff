# What an array does in place of its usual steps while `profiling`. Each `timed_` function ends in the step itself.

cdef extern from "Python.h":
    ctypedef struct PyMappingMethods:
        object (*mp_subscript)(object, object)
        int (*mp_ass_subscript)(object, object, object) except -1
    ctypedef struct MappingType "PyTypeObject":
        PyMappingMethods* tp_as_mapping

cdef PyMappingMethods* MAPPING = (<MappingType*>Array).tp_as_mapping  # a subclass's own indexing has had its turn


cdef inline object noting_reads(result):
    cdef LineCosts line
    if type(result) is not numpy_array_type and type(result) is not Array and cnp.PyArray_IsAnyScalar(result):
        line = recording.costs(present_span().line)
        line.reads += 1
    return result


cdef object timed_operator(Op op, x, y):
    """With no `op`, a product. An op of one operand ignores `y`."""
    begin_call()
    try:
        return product(x, y) if op is None else unary(op, <Array>x) if op.arity == 1 else binary(op, x, y)
    finally:
        end_call()


cdef object timed_in_place(Op op, Array x, y):
    begin_call()
    try:
        return in_place(op, x, y)
    finally:
        end_call()


cdef object timed_get(Array x, key):
    begin_call()
    try:
        return noting_reads(MAPPING.mp_subscript(x, key))
    finally:
        end_call()


cdef int timed_set(Array x, key, value) except -1:
    begin_call()
    try:
        return MAPPING.mp_ass_subscript(x, key, value)
    finally:
        end_call()


cdef object timed_wait(Array x, bint reads):
    """Reading the only element, or `block_until_ready`. An `xla` backend tells of its own waits."""
    cdef Span outer = begin(CALLING if x.place.queue is None else WAITING, line_now())
    cdef LineCosts line = recording.costs(present_span().line)
    line.waits += x.place.queue is not None
    try:
        return noting_reads(only_element(x)) if reads else Array.block_until_ready(x)
    finally:
        end(outer)


cdef int timed_indexing(IndexKernel kernel) except -1:
    cdef Span outer = begin(IN_LIBRARY, line_now())
    timing = None
    try:
        timing = start_alone_on_gpu(kernel.backend, IN_LIBRARY)
        kernel.submit()
    finally:
        end_on_gpu(timing)
        end(outer)
    note_library(INDEXING)
    return 0


cdef void note_if_shared(Storage storage) noexcept:
    """The node of a shared storage has the line that began the sharing."""
    cdef LineCosts line
    if is_shared(storage):
        line = recording.costs(line_now())
        line.shared_uses += 1
        line.shared_since = recording.costs(storage.node.line).index
