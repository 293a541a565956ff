# Arithmetic on numbers, each by the rules of its own type. A function returns 0 for what it leaves to the objects.

cdef enum:
    ADD, SUBTRACT, MULTIPLY, DIVIDE, FLOOR_DIVIDE, MODULO, POWER, SHIFT_LEFT, SHIFT_RIGHT, AND, OR, XOR, MATMUL
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, NEGATE, PLUS, INVERT, ABSOLUTE

# Their names in `operator`, in that order.
cdef list OPERATION_NAMES = (
    "add sub mul truediv floordiv mod pow lshift rshift and or xor matmul eq ne lt le gt ge neg pos invert abs"
).split()
cdef list FUNCTIONS = [getattr(operator, f"__{name}__") for name in OPERATION_NAMES]
cdef list IN_PLACE_FUNCTIONS = [getattr(operator, f"__i{name}__", None) for name in OPERATION_NAMES]

cdef int64_t EXACT = (<int64_t>1) << 53  # integers up to this are floats too


cdef inline bint is_exact(const Value* value) noexcept:
    return not is_integral(value) or -EXACT <= value.i <= EXACT


cdef inline bint compare_floats(int operation, double a, double b) noexcept:
    if operation == EQUAL or operation == NOT_EQUAL:
        return (a == b) == (operation == EQUAL)
    if operation >= GREATER:
        a, b = b, a
    return isless(a, b) if operation == LESS or operation == GREATER else islessequal(a, b)


cdef inline bint compare_integers(int operation, int64_t a, int64_t b) noexcept:
    if operation == EQUAL or operation == NOT_EQUAL:
        return (a == b) == (operation == EQUAL)
    if operation >= GREATER:
        a, b = b, a
    return a < b if operation == LESS or operation == GREATER else a <= b


cdef double on_doubles(int64_t operation, double a, double b) noexcept:
    """`//`, `%` or `**`. NaN wherever Python or NumPy might object."""
    cdef double number, rest
    if not libm.isfinite(a) or not libm.isfinite(b) or (b <= 0 and (operation != POWER or a == 0)):
        return libm.NAN
    if operation == POWER and b == 2 and squares_plainly(a):
        return a * a
    if operation == POWER:
        number = libm.pow(a, b) if a >= 0 or b == libm.floor(b) else libm.NAN
        return number if libm.isnormal(number) or a == 0 else libm.NAN
    rest = libm.fmod(a, b)
    if operation == MODULO:
        return rest + b if rest < 0 else libm.fabs(rest)
    number = (a - rest) / b - (rest < 0)
    if number == 0 or not libm.isfinite(number):
        return libm.copysign(0, a / b) if number == 0 else libm.NAN
    return libm.floor(number) + (number - libm.floor(number) > 0.5)


cdef inline int on_floats(int operation, int tag, Value* result, double a, double b) noexcept:
    """A float32's sum, product or quotient is the double one, rounded."""
    cdef double number
    if operation == ADD:
        number = a + b
    elif operation == SUBTRACT:
        number = a - b
    elif operation == MULTIPLY:
        number = a * b
    elif operation == DIVIDE and (b != 0 or tag != FLOAT):
        number = a / b
    elif operation >= EQUAL:
        return set_integer(result, BOOL if tag == FLOAT else NUMPY_BOOL, compare_floats(operation, a, b), 0)
    elif FLOOR_DIVIDE <= operation <= POWER and tag != FLOAT32:
        number = on_doubles(operation, a, b)
        save(SQUARE_GAIN * (operation == POWER and b == 2))
        if libm.isnan(number):
            return 0
    else:
        return 0
    return set_float(result, tag, <float>number if tag == FLOAT32 else number)


cdef inline int on_integers(int operation, int dtype, Value* result, int64_t a, int64_t b) noexcept:
    """`dtype` is 0 for Python's."""
    cdef int64_t number = 1
    cdef bint overflows = False
    if operation == ADD:
        overflows = add_overflows(a, b, &number)
    elif operation == SUBTRACT:
        overflows = subtract_overflows(a, b, &number)
    elif operation == MULTIPLY:
        overflows = multiply_overflows(a, b, &number)
    elif operation >= EQUAL:
        return set_integer(result, NUMPY_BOOL if dtype else BOOL, compare_integers(operation, a, b), 0)
    elif operation == AND or operation == OR or operation == XOR:
        number = a & b if operation == AND else a | b if operation == OR else a ^ b
    elif b < 0 or (b == 0 and operation < POWER):
        return 0
    elif operation == FLOOR_DIVIDE:
        number = a // b - (a % b < 0)
    elif operation == MODULO:
        number = a % b + b * (a % b < 0)
    elif operation == DIVIDE and -EXACT <= a <= EXACT and b <= EXACT:
        return set_float(result, FLOAT64 if dtype else FLOAT, <double>a / <double>b)
    elif operation == SHIFT_RIGHT and b < 63:
        number = a >> b
    elif operation == SHIFT_LEFT and b < 63:
        overflows = multiply_overflows(a, (<int64_t>1) << b, &number)
    elif operation == POWER:
        while b and not overflows:
            overflows = (b & 1 and multiply_overflows(number, a, &number)) or (b > 1 and multiply_overflows(a, a, &a))
            b >>= 1
    else:
        return 0
    if overflows or (dtype and not LOWEST[dtype] <= number <= HIGHEST[dtype]):
        return 0
    return set_integer(result, NUMPY_INT if dtype else INT, number, dtype)


cdef int on_mixed(int operation, Value* result, const Value* a, const Value* b) noexcept:
    """For any two numbers. Python's take the type of NumPy's, where they fit it."""
    cdef const Value* low = a if a.tag <= b.tag else b
    cdef const Value* high = b if a.tag <= b.tag else a
    cdef int tag, dtype = high.extra
    if low.tag == UNBOUND or high.tag >= ARRAY:
        return 0
    if is_integral(a) and is_integral(b):
        if high.tag == NUMPY_BOOL and is_index(low):
            dtype = LONG if low.tag == INT else low.extra
            return (operation <= MULTIPLY or operation >= AND) and on_integers(operation, dtype, result, a.i, b.i)
        if high.tag == NUMPY_BOOL or high.tag == BOOL:
            if operation >= EQUAL:
                return set_integer(result, high.tag, compare_integers(operation, a.i, b.i), 0)
            if operation != AND and operation != OR and operation != XOR:
                return 0
            return set_integer(result, high.tag, a.i & b.i if operation == AND else a.i | b.i if operation == OR
                               else a.i ^ b.i, 0)
        if high.tag == INT:
            dtype = 0
        elif low.tag != NUMPY_INT:
            if not LOWEST[dtype] <= low.i <= HIGHEST[dtype]:
                return 0
        elif low.extra != dtype:
            if (dtype != LONG and low.extra != LONG) or ITEMSIZE[dtype] == ITEMSIZE[low.extra]:
                return 0
            dtype = LONG
        return on_integers(operation, dtype, result, a.i, b.i)
    if not is_exact(a) or not is_exact(b):
        return 0
    if high.tag == FLOAT32 and low.tag != FLOAT64:
        return on_floats(operation, FLOAT32, result, <float>as_double(a), <float>as_double(b))
    if low.tag == FLOAT32 or (operation == POWER and high.tag > FLOAT64):  # which NumPy may hand to a ufunc
        return 0
    tag = FLOAT if high.tag == FLOAT else FLOAT64
    return on_floats(operation, tag, result, as_double(a), as_double(b))


cdef inline int on_like_numbers(int operation, Value* result, const Value* a, const Value* b) noexcept:
    if a.tag == INT and b.tag == INT:
        return on_integers(operation, 0, result, a.i, b.i)
    if FLOAT <= a.tag <= FLOAT64 and FLOAT <= b.tag <= FLOAT64:
        return on_floats(operation, max(a.tag, b.tag), result, a.f, b.f)
    if a.tag == NUMPY_INT and b.tag == NUMPY_INT and a.extra == b.extra:
        return on_integers(operation, a.extra, result, a.i, b.i)
    if a.tag == INT and FLOAT <= b.tag <= FLOAT64 and operation <= DIVIDE:
        return on_floats(operation, b.tag, result, <double>a.i, b.f)
    if b.tag == INT and FLOAT <= a.tag <= FLOAT64 and operation <= DIVIDE:
        return on_floats(operation, a.tag, result, a.f, <double>b.i)
    return 0


cdef inline int on_any_numbers(int operation, Value* result, const Value* a, const Value* b) noexcept:
    return on_like_numbers(operation, result, a, b) or on_mixed(operation, result, a, b)


cdef inline int on_number(int operation, Value* result, const Value* a) noexcept:
    cdef bint negates = operation == NEGATE or (operation == ABSOLUTE and a.i < 0)  # a float's sign is that bit too
    if FLOAT <= a.tag <= FLOAT32 and operation != INVERT:
        return set_float(result, a.tag, -a.f if negates else a.f)
    if (a.tag != INT and a.tag != NUMPY_INT) or operation == INVERT:
        return set_integer(result, INT, ~a.i, 0) if a.tag == INT else 0
    return on_integers(SUBTRACT if negates else ADD, a.extra if a.tag == NUMPY_INT else 0, result, 0, a.i)
