# The inner loop that a ufunc has for the types of its operands. `natives.py` is asked once for each.

cdef enum:
    NO_TYPE = -1
    WEAK = 32  # and then the tag, for the type of one of Python's numbers
    MOST_OPERANDS = 4
    KERNEL_SLOTS = 1024

cdef struct Kernel:
    PyObject* ufunc
    int given
    int[MOST_OPERANDS] types
    Loop loop  # NULL if it has none that the machine can call
    void* data
    bint is_exact, is_arithmetic  # the loops of arithmetic raise flags as C does, and clear none
    bint is_inlined  # by native code

cdef Kernel kernels[KERNEL_SLOTS]  # a hash table
cdef list kernel_ufuncs = []  # that of each slot that is taken

cdef list UFUNCS = [
    np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power, np.left_shift, np.right_shift,
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.matmul, np.equal, np.not_equal, np.less, np.less_equal,
    np.greater, np.greater_equal, np.negative, np.positive, np.invert, np.absolute,
]
cdef object SQUARE = np.square, SQUARE_ROOT = np.sqrt, FLOAT_ABSOLUTE = np.fabs, CLIP = np._core.umath.clip


cdef inline int type_of(const Value* value) noexcept:
    if value.tag == ARRAY:
        return type_number(array_of(value))
    if value.tag == INT or value.tag == FLOAT or value.tag == COMPLEX:
        return WEAK + value.tag
    if value.tag == FLOAT64 or value.tag == FLOAT32:
        return cnp.NPY_DOUBLE if value.tag == FLOAT64 else cnp.NPY_FLOAT
    if is_integral(value):
        return value.extra if value.tag == NUMPY_INT else cnp.NPY_BOOL
    return cnp.NPY_CDOUBLE if value.tag == COMPLEX128 else NO_TYPE


cdef object type_named(int number):
    return DTYPES[number] if number < WEAK else {INT: int, FLOAT: float, COMPLEX: complex}[number - WEAK]


cdef inline const Kernel* find_kernel(ufunc, int first, int second, int third) except NULL:
    """It stays valid until the next is looked for."""
    cdef int given = (first + 1) | (second + 1) << 8 | (third + 1) << 16
    cdef uint64_t slot = (<uint64_t><uintptr_t><PyObject*>ufunc + given) * 0x9E3779B97F4A7C15ULL >> 54
    while kernels[slot].ufunc != NULL:
        if kernels[slot].ufunc == <PyObject*>ufunc and kernels[slot].given == given:
            return kernels + slot
        slot = (slot + 1) % KERNEL_SLOTS
    return add_kernel(kernels + slot, ufunc, given, first, second, third)


cdef const Kernel* add_kernel(Kernel* kernel, ufunc, int given, int first, int second, int third) except NULL:
    if len(kernel_ufuncs) == KERNEL_SLOTS // 2:
        memset(kernels, 0, sizeof(kernels))
        del kernel_ufuncs[:]
        return find_kernel(ufunc, first, second, third)
    check_errors()
    found = natives.loop_for(ufunc, *[type_named(number) for number in (first, second, third) if number != NO_TYPE])
    clear_errors()
    kernel_ufuncs.append(ufunc)
    kernel.loop = NULL
    if found is not None:
        loop, data, types, kernel.is_exact = found
        kernel.is_arithmetic = ufunc in UFUNCS[ADD:DIVIDE + 1] or ufunc is SQUARE
        kernel.is_inlined = kernel.is_arithmetic or ufunc is UFUNCS[ABSOLUTE] or ufunc in UFUNCS[EQUAL:NEGATE + 1]
        kernel.is_inlined &= types[0] == cnp.NPY_DOUBLE or types[0] == cnp.NPY_FLOAT
        for k, number in enumerate(types[:MOST_OPERANDS]):
            kernel.types[<int>k] = number
        kernel.loop, kernel.data = <Loop><uintptr_t>loop, <void*><uintptr_t>data
    kernel.ufunc, kernel.given = <PyObject*>ufunc, given
    return kernel


cdef inline int prepare(const Kernel* kernel) except -1:
    global has_run_loops
    save(NUMPY_CALL_GAIN)
    if not kernel.is_arithmetic:
        check_errors()
        has_run_loops = True
    return 0
