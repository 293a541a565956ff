# The routines for Python's own functions.

ctypedef double (*Math)(double) noexcept nogil

MATH_FUNCTIONS = "sqrt exp log sin cos tan tanh atan asin acos sinh cosh log10 fabs floor ceil".split()
cdef Math[16] MATH_ROUTINES = [
    libm.sqrt, libm.exp, libm.log, libm.sin, libm.cos, libm.tan, libm.tanh, libm.atan, libm.asin, libm.acos, libm.sinh,
    libm.cosh, libm.log10, libm.fabs, libm.floor, libm.ceil,
]
cdef object HYPOT = hypot


cdef int call_math(Callee callee, Value* result, const Value** args, int count) except -1:
    if not is_number(args[0]) or not libm.isfinite(as_double(args[0])):
        return 0
    cdef double number = MATH_ROUTINES[callee.number](as_double(args[0]))
    save(-CALL_GAIN)
    return (libm.isnormal(number) or number == as_double(args[0]) == 0) and set_float(result, FLOAT, number)


cdef double apply_to_floats(function, int64_t count, double x, double y, double z) noexcept:
    """One of `math`'s that has an algorithm of Python's own. NaN stands for an error too."""
    cdef double length = plain_hypot(x, y) if function is HYPOT and count == 2 else libm.NAN
    if not libm.isnan(length):
        save(SQUARE_GAIN)
        return length
    try:
        return function(x) if count == 1 else function(x, y) if count == 2 else function(x, y, z)
    except Exception:
        return libm.NAN


cdef int call_on_floats(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef double[3] given = [0, 0, 0]
    cdef int k
    for k in range(count):
        if count > 3 or not is_number(args[k]):
            return 0
        given[k] = as_double(args[k])
    cdef double number = apply_to_floats(callee.function, count, given[0], given[1], given[2])
    return not libm.isnan(number) and set_float(result, FLOAT, number)


cdef inline int set_whole(Value* result, double number) noexcept:
    save(-CALL_GAIN)
    return isless(libm.fabs(number), 1e18) and set_integer(result, INT, <int64_t>number, 0)


cdef int round_one_way(Callee callee, Value* result, const Value** args, int count) except -1:
    """`math.floor` or `math.ceil`."""
    if not is_number(args[0]) or not is_exact(args[0]):
        return 0
    return set_whole(result, MATH_ROUTINES[callee.number](as_double(args[0])))


cdef int call_round(Callee callee, Value* result, const Value** args, int count) except -1:
    if is_missing(args[1]):
        return FLOAT <= args[0].tag <= FLOAT64 and set_whole(result, libm.rint(args[0].f))
    return args[0].tag == FLOAT64 and round_to_digits(callee, result, args, count)


cdef int to_int(Callee callee, Value* result, const Value** args, int count) except -1:
    if args[0].tag == INT:
        return move(result, args[0]) + 1
    if is_integral(args[0]):
        return set_integer(result, INT, args[0].i, 0)
    return is_number(args[0]) and set_whole(result, args[0].f)


cdef int to_float(Callee callee, Value* result, const Value** args, int count) except -1:
    if args[0].tag == FLOAT:
        return move(result, args[0]) + 1
    return is_number(args[0]) and set_float(result, FLOAT, as_double(args[0]))


cdef int to_sequence(Callee callee, Value* result, const Value** args, int count) except -1:
    """`list` or `tuple`, whatever the items are."""
    work_on_objects(1)
    return not is_missing(args[0]) and unbox(result, callee.function(iterable(args[0]))) and note_resumed(callee)


cdef int call_abs(Callee callee, Value* result, const Value** args, int count) except -1:
    if not on_number(ABSOLUTE, result, args[0]):
        operate(callee, ABSOLUTE, result, args[0], NULL)
    return 1


cdef int call_pow(Callee callee, Value* result, const Value** args, int count) except -1:
    save(-CALL_GAIN)
    return on_any_numbers(POWER, result, args[0], args[1])


cdef int call_len(Callee callee, Value* result, const Value** args, int count) except -1:
    if meets_list(callee, args[0]) or is_sequence(args[0]):
        return set_integer(result, INT, length_of(args[0]), 0)
    if has_objects_or_text(box(args[0])):
        return set_integer(result, INT, len(box(args[0])), 0)
    if type(box(args[0])) in CONTAINERS:  # some of which look like the user's classes
        return set_integer(result, INT, count_items(box(args[0])), 0)
    if not call_special(callee, result, "__len__", args[0], NULL):
        return 0
    return (result.tag == INT and result.i >= 0) or refuse("its `__len__` gives no plain length")


cdef int call_type(Callee callee, Value* result, const Value** args, int count) except -1:
    return set_reference(result, OBJECT, type(box(args[0])))


cdef int is_instance(Callee callee, Value* result, const Value** args, int count) except -1:
    value, kinds = box(args[0]), box(args[1])
    if is_users(value) and not has_own_class(type(value)):
        return 0
    for kind in kinds if type(kinds) is tuple else (kinds,):
        if type(kind) is ABCMeta:
            work_on_objects(1)
        elif type(kind) is not type:
            return 0
    callee.met = kinds
    return set_integer(result, BOOL, isinstance(value, kinds), 0)


cdef int has_attribute(Callee callee, Value* result, const Value** args, int count) except -1:
    value = box(args[0])
    if not is_users(value) or not holds(args[1], str):
        return 0
    checked_dictionary(value)
    try:
        return type(attribute(value, <str>args[1].o)) is not property and set_integer(result, BOOL, True, 0)
    except AttributeError:
        return set_integer(result, BOOL, False, 0)


cdef int call_getattr(Callee callee, Value* result, const Value** args, int count) except -1:
    value = box(args[0])
    if not is_users(value) or isinstance(value, type) or not holds(args[1], str):
        refuse(f"it calls `getattr` on a {type(value).__name__}")
    work_on_objects(2)
    checked_dictionary(value)
    try:
        found = attribute(value, <str>args[1].o)
    except AttributeError:
        return move(result, args[2]) + 1
    return refuse("it calls `getattr` for a property") if type(found) is property else unbox(result, found)


cdef int extreme(Callee callee, Value* result, const Value** args, int count) except -1:
    """`max` or `min`."""
    cdef const Value* best = args[0]
    cdef int k, operation = GREATER if callee.number else LESS
    cdef Value wins
    if count == 1:
        return fold(operation, result, best)
    wins.tag = UNBOUND
    save(-2 * CALL_GAIN)
    for k in range(1, count):
        if not on_any_numbers(operation, &wins, args[k], best):
            return 0
        best = args[k] if wins.i else best
    copy(result, best)
    return 1


cdef int call_sum(Callee callee, Value* result, const Value** args, int count) except -1:
    return fold(ADD, result, args[0])


cdef bint sums_floats_plainly = PY_VERSION_HEX < 0x030C0000
SUMS_FLOATS_PLAINLY = sums_floats_plainly


cdef int adds_at_once(Callee callee, Value* result, const Value** args, int count) except -1:
    """The second argument says whether the terms come one by one. An array in a list may yet be changed."""
    cdef bint is_plain_number = is_number(args[0]) and (args[0].tag != FLOAT or sums_floats_plainly)
    return set_integer(result, BOOL, is_plain_number or (args[0].tag == ARRAY and args[1].i), 0)


cdef int fold(int operation, Value* result, const Value* a) except -1:
    """`sum`, `min` or `max` of a sequence. Python has a better way to sum its own floats."""
    cdef Value total, item, wins
    cdef Index k
    if not is_sequence(a) or not 0 < length_of(a) <= 8 * MOST_ELEMENTS:
        return 0
    if a.tag == ARRAY and array_of(a).nd == 1 and type_of(a) == cnp.NPY_DOUBLE:
        save(length_of(a) * ELEMENT_GAIN // 4)
        return set_float(result, FLOAT64, fold_floats(operation, array_of(a)))
    if a.tag == ARRAY and array_of(a).nd == 1 and type_of(a) == cnp.NPY_BOOL and operation == ADD:
        save(length_of(a) * ELEMENT_GAIN)
        return set_integer(result, NUMPY_INT, count_true(array_of(a)), LONG)
    total.tag = item.tag = wins.tag = UNBOUND
    try:
        set_integer(&total, INT, 0, 0)
        for k in range(length_of(a)):
            item_at(&item, a, k)
            if operation != ADD:
                if k and not on_any_numbers(operation, &wins, &item, &total):
                    return 0
                if not k or wins.i:
                    hand_on(&total, &item)
            elif total.tag == ARRAY or item.tag == ARRAY:
                if not on_arrays(ADD, &total, &total, &item):
                    return 0
            elif (not k and item.tag <= FLOAT) or not on_any_numbers(ADD, &total, &total, &item):
                return 0
        return hand_on(result, &total)
    finally:
        release(&total)
        release(&item)


cdef double fold_floats(int operation, const Array* vector) noexcept:
    cdef double number, total = 0 if operation == ADD else (<double*>vector.data)[0]
    cdef Index k
    for k in range(vector.dimensions[0]):
        number = (<double*>(vector.data + k * vector.strides[0]))[0]
        if operation == ADD:
            total += number
        elif compare_floats(operation, number, total):
            total = number
    return total
