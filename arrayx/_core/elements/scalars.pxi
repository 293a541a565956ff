# Dtypes as numbers, and single values between Python and memory.

DTYPES = ALL
OPERAND_TYPES = [*ALL, int, float, complex]
FLOAT64_SCALAR = np.float64
cdef list SCALAR_TYPES = [None] * WEAK_INT
cdef int64_t[<int>WEAK_INT] LOWEST, HIGHEST

# A dtype has several names in C, such as `long` and `long long`, each with a number and a scalar type of its own.
cdef dict SCALAR_CODES = {np.dtype(c).type: ALL.index(np.dtype(c)) for c in "?bhilqBHILQefdFD"}
cdef dict NAMED_CODES = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX128} | SCALAR_CODES
cdef int[24] NUMBERED_CODES = [
    {np.dtype(kind).num: code for kind, code in SCALAR_CODES.items()}.get(number, NO_TYPE) for number in range(24)
]


cdef int learn_dtype(dtype) except -2:
    """The number of a dtype that the tables may lack yet, as they do bfloat16 until its library is loaded."""
    if dtype not in SUPPORTED:
        return NO_TYPE
    cdef int code = [own is SUPPORTED[dtype] for own in ALL].index(True)
    OPERAND_TYPES[code], SCALAR_TYPES[code], ITEMSIZE[code] = ALL[code], ALL[code].type, dtype.itemsize
    if is_integer(code):
        LOWEST[code], HIGHEST[code] = np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1)
    SCALAR_CODES[dtype.type] = NAMED_CODES[dtype.type] = code
    return code


for _dtype in SUPPORTED:
    learn_dtype(_dtype)


cdef int code_of(dtype) except -2:
    """The number of a dtype or a scalar type, or NO_TYPE."""
    if isinstance(dtype, cnp.dtype):
        if not cnp.PyArray_IsNativeByteOrder((<cnp.dtype>dtype).byteorder):
            return NO_TYPE
        if 0 <= (<cnp.dtype>dtype).type_num < 24:
            return NUMBERED_CODES[(<cnp.dtype>dtype).type_num]
        return SCALAR_CODES.get(dtype.type) or learn_dtype(dtype)
    if type(dtype) is not type:
        return NO_TYPE
    code = NAMED_CODES.get(dtype)
    if code is None:
        return learn_dtype(np.dtype(dtype)) if dtype.__name__ in HALVES and issubclass(dtype, np.generic) else NO_TYPE
    return code


cdef int checked_code(dtype) except -1:
    cdef int code = code_of(dtype)
    if code == NO_TYPE:
        raise TypeError(f"expected one of arrayx's dtypes, got {dtype!r}")
    return code


cdef bint read_scalar(value, int given, int wanted, char* target) except -1:
    """Convert a scalar of the type `given`. False if Python must decide, as for an integer that does not fit."""
    cdef Value read
    cdef int overflow = 0
    if given < WEAK_INT and cnp.PyArray_CheckExact(value):
        if (<cnp.ndarray>value).ndim or code_of((<cnp.ndarray>value).descr) != given:  # it has been changed meanwhile
            return False
        memcpy(read.bytes, (<cnp.ndarray>value).data, ITEMSIZE[given])
    elif given == WEAK_INT:
        read.integer, given = PyLong_AsLongLongAndOverflow(value, &overflow), INT64
        if overflow or (is_integer(wanted) and not LOWEST[wanted] <= read.integer <= HIGHEST[wanted]):
            return False
        if wanted >= FLOAT32:
            read.parts[0], given = <double>read.integer, FLOAT64
    elif given == WEAK_FLOAT:
        read.parts[0], given = <double>value, FLOAT64
    elif given == WEAK_COMPLEX:
        read.parts[0], read.parts[1], given = PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value), COMPLEX128
    elif given == BOOL:
        read.bytes[0] = 1 if value else 0
    else:
        convert(scalar_value(value), given, target, wanted)
        return True
    convert(read.bytes, given, target, wanted)
    return True


cdef inline bint read_assigned(value, int wanted, char* target) except -1:
    """Convert a scalar that is to be stored. False for any other value, and for one that Python might refuse."""
    if wanted != BOOL and type(value) is SCALAR_TYPES[wanted]:
        convert(scalar_value(value), wanted, target, wanted)
        return True
    cdef int given = scalar_type(value)
    if given == NO_TYPE or (is_complex(given) and not is_complex(wanted)):
        return False
    if is_integer(wanted) and given != wanted and given != WEAK_INT and given != BOOL:
        if not is_integer(given) and not -1e18 < <double>value < 1e18:
            return False
        value, given = int(value), WEAK_INT
    return read_scalar(value, given, wanted, target)


cdef object python_scalar(const char* data, int code):
    cdef Value read
    if code >= FLOAT32:
        convert(data, code, read.bytes, COMPLEX128 if is_complex(code) else FLOAT64)
        return PyComplex_FromDoubles(read.parts[0], read.parts[1]) if is_complex(code) else <object>read.parts[0]
    if code == BOOL:
        return data[0] != 0
    convert(data, code, read.bytes, INT64)
    return <object><uint64_t>read.integer if code == UINT64 else <object>read.integer
