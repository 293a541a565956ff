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
    if type(value) is tuple and len(<tuple>value) == 1:  # as most calls have
        lent = lent_within((<tuple>value)[0], depth + 1, largest)
        return lent if lent is ELSEWHERE else value if lent is (<tuple>value)[0] else (lent,)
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


cpdef object adopted(value, tuple given=()):
    """What `arrayx.numpy` gives for a result of NumPy's: its arrays as ours, if they are not among those `given`."""
    if cnp.PyArray_CheckExact(value):
        for argument in given:
            if argument is value:
                return value
        x = aliasing(<cnp.ndarray>value, committed=False, as_numpy=True)
        return value if x is None else x
    if isinstance(value, tuple):
        if type(value) is tuple or hasattr(value, "_make"):
            items = [adopted(item, given) for item in value]
            return tuple(items) if type(value) is tuple else tuple.__new__(type(value), items)
    elif type(value) is list and value and cnp.PyArray_CheckExact((<list>value)[0]):
        return [adopted(item, given) for item in value]
    return value


cpdef object forward(function, tuple args, dict kwargs):
    """The forwarding rule of `arrayx.numpy`: NumPy runs the call on the same memory."""
    cdef dict options = kwargs
    cdef tuple given = args
    cdef Py_ssize_t largest = 0
    make_room()
    lent = lent_within(args, 0, &largest) if args else args
    if kwargs and lent is not ELSEWHERE:
        for name, value in kwargs.items():
            lent_value = lent_within(value, 1, &largest)
            if lent_value is ELSEWHERE:
                lent = ELSEWHERE
            elif lent_value is not value:
                options = kwargs.copy() if options is kwargs else options
                options[name] = lent_value
            elif cnp.PyArray_Check(value):
                given += (value,)
    if lent is ELSEWHERE or (lent is args and not default_place().on_host):
        return general.forward_elsewhere(function, args, kwargs or {})
    if unlikely(profiling):
        result = timed_forward(function, <tuple>lent, options, largest > SMALL_BYTES)
    else:
        result = call_with_pool(function, <tuple>lent, options, largest > SMALL_BYTES)
    return result if is_new_scalar_array(result) else adopted(result, given)


cdef inline bint is_new_scalar_array(value) noexcept:
    """It stays NumPy's, as a scalar does. Libraries unpack no other."""
    if not cnp.PyArray_CheckExact(value) or (<cnp.ndarray>value).ndim:
        return False
    return cnp.PyArray_CHKFLAGS(<cnp.ndarray>value, cnp.NPY_ARRAY_OWNDATA)


cdef object timed_forward(function, tuple args, dict kwargs, bint is_large):
    cdef Span outer = begin(CALLING, line_now())
    try:
        note_library(function)
        return call_with_pool(function, args, kwargs, is_large)
    finally:
        end(outer)
