# Small work on `cpu`, which takes less time to do than to record. It calls the interpreter's own routines, so it gives
# the same bits. From the first look at an operand to the last, no Python runs.

cdef extern from *:
    """
    /* One for each operand, and two more. The spare line keeps NumPy from taking neighbours for overlapping. */
    static _Alignas(64) char scratch[5][(1 << 13) + 64];
    """
    char scratch[5][SMALL_BYTES + 64]

cdef enum:
    UNCAST = 3
    RESULTS = 4
    COPIED_AT_ONCE = 1 << 13  # elements; a plan would only add threads and blocks, which fewer have no use for


cdef inline int unit_of(Array x) noexcept:
    """The bytes in a stride of 1."""
    return ITEMSIZE[x.storage.node.code]


cdef void copy_view(char* target, const Layout* wanted, int target_unit, const char* source, const Layout* given,
                    int source_unit, int itemsize) noexcept:
    """Copy between the first elements of two layouts that are not empty, of which `given` broadcasts."""
    cdef Index[MOST_AXES] shape, own, strides
    cdef Index length, own_step, step
    cdef int axis, first = MOST_AXES, extra = wanted.ndim - given.ndim
    for axis in range(wanted.ndim - 1, -1, -1):
        length, own_step = wanted.shape[axis], wanted.strides[axis] * target_unit
        if length == 1:
            continue
        step = given.strides[axis - extra] * source_unit if axis >= extra and given.shape[axis - extra] > 1 else 0
        if first < MOST_AXES and own_step == own[first] * shape[first] and step == strides[first] * shape[first]:
            shape[first] *= length
        else:
            first -= 1
            shape[first], own[first], strides[first] = length, own_step, step
    copy_elements(target, own + first, source, strides + first, shape + first, MOST_AXES - first, itemsize)


cdef void pack(char* target, int code, const Layout* whole, const char* source, const Layout* given, Array x) noexcept:
    """Copy elements of `x` to a C-ordered layout, in another dtype if they fit the scratch."""
    cdef Index size = ITEMSIZE[x.code]
    cdef char* args[2]
    args[0], args[1] = target if code == x.code else scratch[UNCAST], target
    if code != x.code and given.size == whole.size and not x.part and is_contiguous(given):
        args[0] = <char*>source
    else:
        copy_view(args[0], whole, size, source, given, unit_of(x), size)
    if code != x.code:
        cast_loop(x.code, code)(args, <Index*>&whole.size, [size, ITEMSIZE[code]], NULL)


cdef inline bint is_small(Rule rule, Call* call, Layout* whole) noexcept:
    """If so, `whole` is the result's layout. A slice of several axes counts again: fused work reads it in place."""
    cdef int k, passes = 1, ndim = call.ndim
    cdef const Layout* given
    cdef Layout* first = NULL
    cdef bint alike = True
    if not call.computed or rule.routine is None or not (<Place>call.place).on_host or ndim > INLINE_AXES:
        return False
    start_layout(whole)
    if call.fuses_always or ndim == 0:
        return not call.fuses_always
    for k in range(rule.count):
        if call.is_array[k]:
            given = &(<Array>call.operands[k]).layout
            if <size_t>(given.size - 1) >= SMALL_BYTES:
                return False
            if first == NULL:
                first = <Layout*>given
            else:
                alike &= same_shape(first, given)
    whole.ndim = ndim
    if alike and first != NULL:
        copy_inline(whole, first)
    else:
        for k in range(INLINE_AXES):
            whole.room[k] = 1
        for k in range(rule.count):
            if call.is_array[k] and not stretch(whole.room, ndim, &(<Array>call.operands[k]).layout):
                return False
    order_as_c(whole)
    if ndim > 1 and 4 * whole.size * rule.widest > SMALL_BYTES:
        for k in range(rule.count):
            if call.is_array[k] and (<Array>call.operands[k]).layout.size == whole.size:
                passes += not is_dense(<Array>call.operands[k])
    return passes * whole.size * rule.widest <= SMALL_BYTES


cdef inline bint lies_packed(Array x, Py_ssize_t size) noexcept:
    return x.layout.size == size and is_dense(x)


cdef inline bint compute_small(Rule rule, Call* call, const Layout* whole, char* target) except -1:
    """False if a scalar does not fit its dtype. Only an exact op may have an operand's elements as its `target`."""
    cdef Value value
    cdef char* args[4]
    cdef Index[4] steps
    cdef Index size = whole.size, still = 0
    cdef int k, code, count = rule.count
    cdef PyObject* operand
    cdef char* data
    for k in range(count):
        operand, code = call.operands[k], rule.inputs[k]
        args[k], steps[k] = scratch[k], ITEMSIZE[code]
        if call.is_array[k]:
            data = address_of(<Array>operand, (<Array>operand).layout.offset)
            if call.types[k] == code and (size == 1 or lies_packed(<Array>operand, size)):
                args[k] = data
                continue
            if (<Array>operand).layout.size > 1:
                pack(args[k], code, whole, data, &(<Array>operand).layout, <Array>operand)
                continue
            convert(data, call.types[k], args[k], code)
        elif not read_scalar(<object>operand, call.types[k], code, args[k]):
            return False
        if size > 1 and rule.exact:
            steps[k] = 0
        elif size > 1:  # NumPy's inexact loops may take shortcuts, with other bits, for a lone element
            memcpy(value.bytes, args[k], sizeof(Value))
            copy_elements(args[k], steps + k, value.bytes, &still, &size, 1, steps[k])
    args[count], steps[count] = target, ITEMSIZE[rule.output]
    call.watch = Watch(call.warns, rule.routine.is_numpys, began_clear=False, has_errors=False)
    if target == args[0] or (count > 1 and target == args[1]) or (count > 2 and target == args[2]):
        clear_errors(&call.watch)
    while True:
        rule.routine.loop(args, &size, steps, rule.routine.data)
        if not must_repeat(&call.watch):
            return True


cdef inline int finish_small(Rule rule, Call* call) except -1:
    if unlikely(call.watch.has_errors):
        warn_of_errors(&call.watch, &rule.routine.suspects)
    return count_launch() if call.counts else 0


cdef inline bint may_write_at_once(Array x) noexcept:
    return x.place.on_host and is_ready_to_write(x.storage) and x.layout.size > 0


cdef inline bint is_exposed(Storage storage) noexcept:
    """Whether another storage may have its memory too."""
    return storage.loans or storage.foreign or storage.pinned


cdef inline bint may_share_memory(Array a, Array b) noexcept:
    return a.storage is b.storage or unlikely(is_exposed(a.storage) and is_exposed(b.storage))


cdef inline Overlap overlap_of(Array source, Array x) noexcept:
    """For computed arrays that are not empty."""
    return overlap(extent_of(source), extent_of(x)) if may_share_memory(source, x) else APART


cdef inline bint write_small(Rule rule, Call* call, const Layout* whole, Array x) except -1:
    """Like `compute_small`, into a ready array of the result's dtype, to whose shape that broadcasts."""
    cdef char* target = address_of(x, x.layout.offset)
    cdef char* results = scratch[RESULTS]
    cdef bint direct = rule.exact and lies_packed(x, whole.size)
    cdef int k
    for k in range(rule.count):
        if direct and call.is_array[k] and call.operands[k] != <PyObject*>x:
            direct = overlap_of(<Array>call.operands[k], x) == APART
    if not compute_small(rule, call, whole, target if direct else results):
        return False
    if not direct:
        copy_view(target, &x.layout, unit_of(x), results, whole, ITEMSIZE[x.code], ITEMSIZE[x.code])
    return True


cdef bint copy_into(Array x, Array source) except -1:
    """`x[...] = source`, which broadcasts, if both are ready and the write is short."""
    if x.code != source.code or x.layout.size > COPIED_AT_ONCE or not is_computed(source) or not may_write_at_once(x):
        return False
    if overlap_of(source, x) != APART:
        return False
    copy_view(address_of(x, x.layout.offset), &x.layout, unit_of(x), address_of(source, source.layout.offset),
              &source.layout, unit_of(source), ITEMSIZE[x.code])
    count_launch()
    return True


cdef bint fill_at_once(Array x, const char* value) except -1:
    cdef Layout lone
    if x.layout.size > COPIED_AT_ONCE or not may_write_at_once(x):
        return False
    start_layout(&lone)
    copy_view(address_of(x, x.layout.offset), &x.layout, unit_of(x), value, &lone, 0, ITEMSIZE[x.code])
    count_launch()
    return True


cdef Storage copy_at_once(Array x, int code, Watch* watch):
    """A copy in a dtype, if `x` is ready and short. Sharing a whole buffer would cost more at the next write."""
    if not x.place.on_host or not 0 < x.layout.size <= COPIED_AT_ONCE:
        return None
    cdef bint fuses = settings().fuses_always
    if not is_computed(x) or not 0 < x.layout.size <= COPIED_AT_ONCE:
        return None
    if (code != x.code or not is_whole(x)) and (fuses or x.layout.size * max(unit_of(x), ITEMSIZE[code]) > SMALL_BYTES):
        return None
    cdef Storage storage = storage_on(HOST, code, x.layout.shape, x.layout.ndim)
    while True:
        pack(storage.node.data, code, &storage.node.layout, address_of(x, x.layout.offset), &x.layout, x)
        if not must_repeat(watch):
            count_launch()
            return storage


cdef Storage reduce_small(SmallReducer reducer, Array x, uint64_t axes, bint keepdims, int code, int output,
                          Watch* watch):
    """A reduction in the dtype `code`, if `x` is small. Its terms are packed in rows, or in columns as they lie."""
    cdef Layout given, whole, result
    cdef Py_ssize_t length = 1
    cdef int axis, turn, ndim = x.layout.ndim
    if ndim > INLINE_AXES or not 0 < x.layout.size * max(ITEMSIZE[code], ITEMSIZE[x.code]) <= SMALL_BYTES:
        return None
    start_layout(&result)
    start_layout(&given)
    start_layout(&whole)
    cdef bint in_columns = not axes >> (ndim - 1) & 1
    for turn in range(2):
        for axis in range(ndim):
            if <int>(axes >> axis & 1) == in_columns ^ turn:
                given.shape[given.ndim], given.strides[given.ndim] = x.layout.shape[axis], x.layout.strides[axis]
                given.ndim += 1
    for axis in range(ndim):
        length *= x.layout.shape[axis] if axes >> axis & 1 else 1
        result.shape[result.ndim] = 1 if axes >> axis & 1 else x.layout.shape[axis]
        result.ndim += keepdims or not axes >> axis & 1
    given.size = x.layout.size
    copy_inline(&whole, &given)
    order_as_c(&whole)
    order_as_c(&result)
    if length == 1 or result.size * ITEMSIZE[output] > SMALL_BYTES:
        return None
    cdef Storage storage = small_storage(output, &result)
    cdef char* terms = address_of(x, x.layout.offset)
    if code != x.code or x.part or not is_contiguous(&given):
        pack(scratch[0], code, &whole, terms, &given, x)
        terms = scratch[0]
    while True:
        reducer.run(
            storage.node.data, terms, 1 if in_columns else result.size, length, result.size if in_columns else 1
        )
        if not must_repeat(watch):
            return storage
