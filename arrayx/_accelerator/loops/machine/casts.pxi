# Casts of small arrays.

cdef extern from "casting.h":
    bint cast_row(char* target, int to, const char* source, int dtype, Index step, Index count)

cdef dict NAMED_TYPES = TYPE_NUMBERS | {kind: np.dtype(kind).num for kind in (bool, int, float, complex)}
NAMED_TYPES |= {name: np.dtype(name).num for dtype in DTYPES for name in (dtype.name, dtype.char, dtype.str[1:])}
NAMED_TYPES |= {name: np.dtype(name).num for name in ("int", "float", "complex")}


cdef int read_dtype(const Value* given, int default) except -2:
    if is_missing(given):
        return default
    if holds(given, type) or holds(given, str):
        return NAMED_TYPES.get(<object>given.o, NO_TYPE)
    cdef int number
    for number in range(TYPE_COUNT if given.tag == OBJECT else 0):
        if given.o == <PyObject*>dtype_of(number):
            return number
    return NO_TYPE


cdef const Value* as_type(Value* made, const Value* given, int dtype) except NULL:
    """A cast of an array that is flat, in `made`. Else what was given."""
    cdef Array* array = array_of(given)
    if not is_flat(given) or type_of(given) == dtype or array.nd > MOST_AXES:
        return given
    set_own_array(made, new_result(array.nd, array.dimensions, dtype))
    if not cast_row(array_of(made).data, dtype, array.data, type_of(given), flat_step(array), size_of(array)):
        assign_by_numpy(array_of(made), given)
    return made


cdef int cast_array(Value* result, const Value* given, int dtype) except -1:
    """A copy, even if it has that dtype."""
    cdef Value made
    if given.tag != ARRAY or dtype == NO_TYPE:
        return 0
    if dtype == type_of(given):
        return copy_array(result, array_of(given), flattens=False)
    if max(type_of(given), dtype) > cnp.NPY_DOUBLE:
        return 0
    made.tag = UNBOUND
    try:
        if as_type(&made, given, dtype) != &made:
            return 0
        save(NUMPY_CALL_GAIN)
        return hand_on(result, &made)
    finally:
        release(&made)


cdef int astype(Callee callee, Value* result, const Value** args, int count) except -1:
    return cast_array(result, args[0], read_dtype(args[1], NO_TYPE))
