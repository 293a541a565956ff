# NumPy's functions, run on the memory of our arrays.

cdef object ELSEWHERE = object()


cdef object lent_within(value, int depth, Py_ssize_t* largest):
    """`value` with its arrays lent to NumPy, or ELSEWHERE if one is not on `cpu`."""
    cdef list items = None
    cdef Py_ssize_t k = 0
    if type(value) is float or type(value) is int:
        return value
    if isinstance(value, Array):
        largest[0] = max(largest[0], (<Array>value).layout.size)
        return lend(<Array>value) if (<Array>value).place.on_host else ELSEWHERE
    if type(value) is dict and depth <= MOST_AXES:
        values = list((<dict>value).values())
        lent = lent_within(values, depth, largest)
        return lent if lent is ELSEWHERE else value if lent is values else dict(zip(value, lent))
    if (type(value) is not tuple and type(value) is not list) or depth > MOST_AXES:
        if value is numpy_array_type:
            return np.ndarray
        if depth == 1 and isinstance(value, Device):
            return "cpu" if value is CPU else ELSEWHERE
        return value
    for item in value:
        lent = lent_within(item, depth + 1, largest)
        if lent is ELSEWHERE:
            return lent
        if lent is not item:
            if items is None:
                items = list(value)
            items[k] = lent
        k += 1
    return value if items is None else items if type(value) is list else tuple(items)


cdef inline PyObject* names_or_null(tuple names) noexcept:
    return <PyObject*>names if tuple_size(names) else NULL


cdef tuple values_from(const Arguments* given, Py_ssize_t first):
    cdef Py_ssize_t k
    return tuple([<object>given.values[k] for k in range(first, given.count + given.keywords)])


cdef object adopted_result(value, const Arguments* given):
    cdef Py_ssize_t k
    if cnp.PyArray_CheckExact(value):
        for k in range(given.count + given.keywords):
            if given.values[k] == <PyObject*>value:
                return value
        x = aliasing(<cnp.ndarray>value, committed=False, as_numpy=True)
        return value if x is None else x
    if isinstance(value, tuple):
        if type(value) is tuple or hasattr(value, "_make"):
            items = [adopted_result(item, given) for item in value]
            return tuple(items) if type(value) is tuple else tuple.__new__(type(value), items)
    elif type(value) is list and value and cnp.PyArray_CheckExact((<list>value)[0]):
        return [adopted_result(item, given) for item in value]
    return value


def adopted(value, /):
    """What `arrayx.numpy` gives for a result of NumPy's: its arrays as ours. `forward` spares its arguments."""
    cdef Arguments nothing = Arguments(NULL, 0, 0, NULL)
    return adopted_result(value, &nothing)


def forward(function, tuple args not None, dict kwargs, /):
    """The forwarding rule of `arrayx.numpy`: NumPy runs the call on the same memory."""
    values, names = (args + tuple(kwargs.values()), tuple(kwargs)) if kwargs else (args, ())
    cdef Arguments given = Arguments(tuple_items(values), len(args), len(names), names_or_null(names))
    return forward_call(function, &given)


cdef inline object forward_call(function, const Arguments* given):
    cdef list values = None
    cdef Py_ssize_t k, at, largest = 0
    cdef bint has_ours = False
    make_room()
    for k in range(given.count + given.keywords):
        lent = lent_within(<object>given.values[k], 1, &largest)
        if lent is ELSEWHERE:
            return forward_elsewhere(function, given)
        if <PyObject*>lent != given.values[k]:
            if values is None:
                values = [<object>given.values[at] for at in range(given.count + given.keywords)]
            values[k], has_ours = lent, has_ours or k < given.count
    if not has_ours and not default_place().on_host:
        return forward_elsewhere(function, given)
    cdef PyObject** items = given.values if values is None else tuple_items(values)
    if unlikely(profiling):
        result = timed_forward(function, items, given, largest > SMALL_BYTES)
    else:
        result = call_numpy(function, items, given, largest > SMALL_BYTES)
    return result if type(result) is float or is_new_scalar_array(result) else adopted_result(result, given)


cdef inline object call_numpy(function, PyObject** values, const Arguments* given, bint is_large):
    if is_worth_lending(is_large):
        return call_with_pool(function, values, given.count, given.names)
    return vectorcall(function, values, given.count, given.names)


cdef object forward_elsewhere(function, const Arguments* given):
    values = values_from(given, 0)
    kwargs = dict(zip(<tuple>given.names, values[given.count :])) if given.keywords else {}
    return general.forward_elsewhere(function, values[: given.count], kwargs)


cdef inline bint is_new_scalar_array(value) noexcept:
    """It stays NumPy's, as a scalar does. Libraries unpack no other."""
    if not cnp.PyArray_CheckExact(value) or (<cnp.ndarray>value).ndim:
        return False
    return cnp.PyArray_CHKFLAGS(<cnp.ndarray>value, cnp.NPY_ARRAY_OWNDATA)


cdef object timed_forward(function, PyObject** values, const Arguments* given, bint is_large):
    cdef Span outer = begin(CALLING, line_now())
    try:
        note_library(function)
        return call_numpy(function, values, given, is_large)
    finally:
        end(outer)
