# Recording reductions.


cdef SmallReducer small_reducer_for(op, dtype):
    if op.startswith("arg") and dtype == DTYPES[BOOL]:  # it would compare the bytes
        return None
    return interpreter.small_reducer(op, dtype)


@cython.final
@cython.no_gc
cdef class Reducer:
    """A reduction as users name it, with what `_core/signatures.py` decided for each dtype."""

    def __cinit__(self, str name):
        self.op, terms = signatures.reduction(name)
        self.name, self.kinds, self.locates, self.averages = name, {}, name.startswith("arg"), name == "mean"
        self.may_warn = self.op in ("sum", "prod")
        for code, dtype in enumerate(terms):
            self.terms[code] = NO_TYPE if dtype is None else checked_code(dtype)
        self.small_reducers = [None if dtype is None else small_reducer_for(self.op, dtype) for dtype in terms]


cdef Node reduction_node(Kind kind, Node source, uint64_t axes, bint keepdims, int code):
    cdef Py_ssize_t[MOST_AXES] shape
    cdef int axis, ndim = 0
    cdef Node node = new_node(kind, code, source.place)
    for axis in range(source.layout.ndim):
        shape[ndim] = 1 if axes >> axis & 1 else source.layout.shape[axis]
        ndim += keepdims or not axes >> axis & 1
    set_layout(&node.layout, ndim, shape, NULL, 0)
    add_input(node, source)
    return node


cdef uint64_t axes_of(axis, int ndim, bint single) except? 0:
    """A bit for each axis that `axis` names, or 0 if that is not plain."""
    cdef uint64_t axes = 0
    cdef Py_ssize_t index
    if axis is None:
        return ~<uint64_t>0 >> (64 - ndim) if ndim else 0
    for item in <tuple>axis if type(axis) is tuple and not single else (axis,):
        if not plain_integer(<PyObject*>item, &index) or not -ndim <= index < ndim:
            return 0
        index += ndim if index < 0 else 0
        if axes >> index & 1:
            return 0
        axes |= <uint64_t>1 << index
    return axes


cdef object small_total(Storage storage, Array x, bint averages, bint as_numpy):
    cdef PyObject* operands[2]
    cdef double length = x.layout.size // storage.node.layout.size
    count_launch()
    if averages:
        total, divisor = new_array(storage, x.is_committed, as_numpy=False), <object>length
        operands[0], operands[1] = <PyObject*>total, <PyObject*>divisor
        return apply_op(DIVIDE, operands, 2, as_numpy)
    if as_numpy and storage.node.layout.ndim == 0:
        return element(storage.node.data, storage.node.code, committed=False, as_numpy=True)
    return new_array(storage, x.is_committed, as_numpy)


cdef bint find_walk(Py_ssize_t* order, Array x, uint64_t* axes, bint as_numpy) noexcept:
    """The order in which to reduce `x`, and the axes in it. False for C's. Only `as_numpy` moves kept axes."""
    cdef PyObject* operand = <PyObject*>x
    cdef Py_ssize_t[MOST_AXES] found
    cdef uint64_t given = axes[0]
    cdef int k, at = 0
    if not (x.place.on_host or as_numpy) or descends(&x.layout) or not find_order(found, x.layout.ndim, &operand, 1):
        return False
    cdef bint is_changed = as_numpy
    axes[0] = 0 if as_numpy else given
    for k in range(x.layout.ndim):
        if as_numpy:
            order[k] = found[k]
            axes[0] |= (given >> found[k] & 1) << k
        elif given >> k & 1:
            while not given >> found[at] & 1:
                at += 1
            order[k], is_changed, at = found[at], is_changed or found[at] != k, at + 1
        else:
            order[k] = k
    return is_changed


cdef object reduce_array(Reducer reducer, Array x, axis, bint keepdims, bint as_numpy, bint is_unnamed):
    """The result, or None if the general path must give it or its error."""
    cdef Py_ssize_t[MOST_AXES] order
    cdef int k, other, kept = 0, ndim = x.layout.ndim
    cdef uint64_t given = axes_of(axis, ndim, reducer.locates), axes = given
    if ndim < 2 or reducer.locates or not given or ndim != x.layout.ndim or not find_walk(order, x, &axes, as_numpy):
        return reduce_axes(reducer, x, axes, ndim, keepdims, as_numpy, is_unnamed)
    result = reduce_axes(reducer, reordered(x, order, ndim), axes, ndim, keepdims, as_numpy, is_unnamed)
    for k in range(ndim):
        if keepdims or not axes >> k & 1:
            order[kept] = order[k]
            for other in range(0 if keepdims else order[k]):
                order[kept] -= given >> other & 1
            kept += 1
    return restored(result, order, kept) if as_numpy and kept > 1 else result


cdef object reduce_axes(Reducer reducer, Array x, uint64_t axes, int ndim, bint keepdims, bint as_numpy,
                        bint is_unnamed):
    cdef int k, code = reducer.terms[x.code]
    cdef Py_ssize_t length = 1
    cdef Node node, total, divisor
    cdef Storage storage
    cdef SmallReducer small_reducer = reducer.small_reducers[x.code]
    if code == NO_TYPE or axes == 0 or x.layout.size == 0 or (as_numpy and traps_errors()):
        return None
    cdef int warns = warns_at(x.place, as_numpy) if code >= FLOAT32 and reducer.may_warn else 0
    cdef Watch watch = Watch(warns, is_numpys=False, began_clear=False, has_errors=False)
    if x.place.on_host and small_reducer is not None and not is_half(x.code) and not settings().fuses_always:
        if is_computed(x) and x.layout.ndim == ndim:
            storage = reduce_small(small_reducer, x, axes, keepdims, code, INT64 if reducer.locates else code, &watch)
            if storage is not None:
                if unlikely(watch.has_errors):
                    warn_of_errors(&watch, &small_reducer.suspects)
                return small_total(storage, x, reducer.averages, as_numpy)
    cdef Kind kind = reducer.kinds.get(axes)
    if kind is None:
        kind = reducer.kinds[axes] = kind_of(reducer.op, tuple([k for k in range(ndim) if axes >> k & 1]), REDUCTION)
    while prepare(x):
        pass
    for k in range(x.layout.ndim):
        length *= x.layout.shape[k] if axes >> k & 1 else 1
    if length == 1 or x.layout.ndim != ndim:
        return None
    node = node_of(x)
    node.is_unnamed = is_unnamed
    node = reduction_node(kind, as_type(node, code), axes, keepdims, INT64 if reducer.locates else code)
    node.warns = warns
    if reducer.averages:
        total, divisor = node, scalar_node(SCALAR_KIND, code, x.place)
        read_scalar(<double>length, WEAK_FLOAT, code, divisor.data)
        node = map_node(DIVIDE_KIND, total, code, &total.layout)
        add_input(node, divisor)
    if is_half(x.code) and node.code == FLOAT32:
        node = as_type(node, x.code)
    return result_of(node, x.is_committed, as_numpy, is_shared(x.storage))


cdef Kind DIVIDE_KIND = kind_of("divide", None, MAP)


def record_reduction(op, Array x not None, tuple axes, bint keepdims, dtype, /):
    """Reduce `x` over ascending axes, which hold more than one element, to a result of this dtype."""
    require_length(x)
    cdef Kind kind = kind_of(op, axes, REDUCTION)
    cdef int code = checked_code(dtype)
    cdef SmallReducer small_reducer = small_reducer_for(op, x.dtype)
    cdef bint fuses_always = settings().fuses_always
    cdef Py_ssize_t[MOST_AXES] order
    cdef Watch unwatched = Watch(warns=0, is_numpys=False, began_clear=False, has_errors=False)
    cdef uint64_t bits = axes_of(axes, x.layout.ndim, single=False)
    if not op.startswith("arg") and find_walk(order, x, &bits, as_numpy=False):
        x = reordered(x, order, x.layout.ndim)
    while prepare(x):
        pass
    if axes_of(axes, x.layout.ndim, single=False) == 0 or x.layout.size == 0:
        raise ValueError(f"{op}: expected axes of an array that is not empty, got {axes}")
    if small_reducer is not None and x.place.on_host and not fuses_always and is_computed(x):
        storage = reduce_small(small_reducer, x, bits, keepdims, x.code, code, &unwatched)
        if storage is not None:
            return small_total(storage, x, averages=False, as_numpy=False)
    cdef Node node = reduction_node(kind, node_of(x), bits, keepdims, code)
    return submit(node, x.is_committed, as_numpy=False, now=is_shared(x.storage))
