# Products and linear algebra of small arrays, by NumPy's own routines.

cdef object DETERMINANT = np.linalg._umath_linalg.det


cdef inline bint are_factors(const Value* a, const Value* b) noexcept:
    """Whether they are vectors or matrices of one dtype, with elements, that can be multiplied."""
    cdef Array* x = array_of(a)
    cdef Array* y = array_of(b)
    if a.tag != ARRAY or b.tag != ARRAY or type_number(x) != type_number(y) or not (0 < x.nd < 3 and 0 < y.nd < 3):
        return False
    return x.dimensions[x.nd - 1] == y.dimensions[0] and size_of(x) > 0 and size_of(y) > 0


cdef inline Index core_step(const Array* array, int axis) noexcept:
    return array.strides[axis] if array.dimensions[axis] > 1 else 0


ctypedef int (*Product)(Value* result, const Value* a, const Value* b) except -1


cdef int multiply_casts(Product product, Value* result, const Value* a, const Value* b) except -1:
    """Of lists, or of two dtypes, which NumPy first copies to arrays of the result's."""
    cdef Value[4] made
    cdef const Kernel* kernel
    cdef int k, dtype
    made[0].tag = made[1].tag = made[2].tag = made[3].tag = UNBOUND
    try:
        x, y = as_array(made, a), as_array(made + 1, b)
        if x.tag != ARRAY or y.tag != ARRAY:
            return 0
        if type_of(x) != type_of(y):
            kernel = find_kernel(UFUNCS[MATMUL], type_of(x), type_of(y), NO_TYPE)
            if kernel.loop == NULL:
                return 0
            dtype = kernel.types[2]
            x, y = as_type(made + 2, x, dtype), as_type(made + 3, y, dtype)
        return are_factors(x, y) and product(result, x, y)
    finally:
        for k in range(4):
            release(made + k)


cdef int matmul(Value* result, const Value* a, const Value* b) except -1:
    cdef double[2] scalar
    cdef Index[2] shape
    cdef Array* x = array_of(a)
    cdef Array* y = array_of(b)
    cdef Array* z = NULL
    if is_float_vector(a) and is_float_vector(b):
        return dot(result, a, b)
    if not are_factors(a, b):
        return multiply_casts(matmul, result, a, b)
    cdef const Kernel* kernel = find_kernel(UFUNCS[MATMUL], type_number(x), type_number(y), NO_TYPE)
    if kernel.loop == NULL:
        return 0
    cdef Index[4] lengths = [
        1, x.dimensions[0] if x.nd == 2 else 1, y.dimensions[0], y.dimensions[1] if y.nd == 2 else 1,
    ]
    if lengths[1] * lengths[3] > MOST_ELEMENTS or lengths[1] * lengths[2] * lengths[3] > 64 * MOST_ELEMENTS:
        return 0
    cdef Index[9] steps = [
        0, 0, 0, core_step(x, 0) if x.nd == 2 else 0, core_step(x, x.nd - 1), core_step(y, 0),
        core_step(y, 1) if y.nd == 2 else 0, 0, 0,
    ]
    prepare(kernel)
    if x.nd + y.nd > 2:
        shape[0], shape[1] = lengths[1] if x.nd == 2 else lengths[3], lengths[3]
        z = new_result(x.nd + y.nd - 2, shape, type_number(x))
        steps[7], steps[8] = core_step(z, 0) if x.nd == 2 else 0, core_step(z, z.nd - 1) if y.nd == 2 else 0
    cdef char* data[3]
    data[0], data[1], data[2] = x.data, y.data, <char*>scalar if z == NULL else z.data
    kernel.loop(data, lengths, steps, kernel.data)
    return load(result, <char*>scalar, type_number(x)) if z == NULL else set_own_array(result, z)


ctypedef void (*Dot)(char*, Index, char*, Index, char*, Index, void*) noexcept


cdef inline bint is_float_vector(const Value* value) noexcept:
    """Of a few elements, which lie forwards."""
    cdef Array* x = array_of(value)
    if value.tag != ARRAY or x.nd != 1 or not 1 < x.dimensions[0] <= 4 * MOST_ELEMENTS or x.strides[0] <= 0:
        return False
    return type_number(x) == cnp.NPY_DOUBLE or type_number(x) == cnp.NPY_FLOAT


cdef inline bint is_dense_matrix(const Array* array) noexcept:
    return array.nd == 2 and array.flags & CONTIGUOUS and min(array.dimensions[0], array.dimensions[1]) > 1


cdef inline bint multiplies_as_matmul(Array* x, Array* y) noexcept:
    """Whether `dot` would make the same call of BLAS. The two have their own ways with gaps, and with `x.T` of `x`."""
    if type_number(x) not in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT) or x.data == y.data:
        return False
    return (is_dense_matrix(x) and y.flags & CONTIGUOUS) or (is_dense_matrix(y) and x.flags & CONTIGUOUS)


cdef int dot(Value* result, const Value* a, const Value* b) except -1:
    cdef double scalar
    cdef Array* x = array_of(a)
    cdef Array* y = array_of(b)
    if not are_factors(a, b):
        return multiply_casts(dot, result, a, b)
    if multiplies_as_matmul(x, y) and matmul(result, a, b):
        return 1
    if not is_float_vector(a) or not is_float_vector(b):
        check_errors()
        product = matrix_product(a.o, b.o, NULL)
        adopt(result, product[()] if x.nd + y.nd == 2 else product)
        return 1 + check_time()
    save(NUMPY_CALL_GAIN)
    (<Dot>dot_of(x))(x.data, x.strides[0], y.data, y.strides[0], <char*>&scalar, x.dimensions[0], NULL)
    return load(result, <char*>&scalar, type_number(x))


cdef int call_dot(Callee callee, Value* result, const Value** args, int count) except -1:
    return dot(result, args[0], args[1])


cdef int solve(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef Value[2] made
    cdef const Value* arrays[2]
    made[0].tag = made[1].tag = UNBOUND
    try:
        arrays[0], arrays[1] = as_floats(made, args[0]), as_floats(made + 1, args[1]) if count == 2 else NULL
        return run_lapack(callee, result, arrays, count)
    finally:
        release(made)
        release(made + 1)


cdef int run_lapack(Callee callee, Value* result, const Value** args, int count) except -1:
    """LAPACK's routine for a square matrix of float64, and maybe a right side. There is a ufunc for each rank of that.

    Each raises the flag of an invalid operation if it fails.
    """
    global has_run_loops
    cdef Array* x = array_of(args[0])
    cdef Array* last = array_of(args[count - 1])
    cdef double determinant
    cdef int k, axis, used = count + 1
    for k in range(count):
        if type_of(args[k]) != cnp.NPY_DOUBLE or args[k].tag != ARRAY or not 0 < size_of(array_of(args[k])) <= 1024:
            return 0
    if x.nd != 2 or not 0 < last.nd <= 2 or not x.dimensions[0] == x.dimensions[1] == last.dimensions[0]:
        return 0
    ufunc = callee.detail[(last.nd - 1) * (count - 1)]
    cdef const Kernel* kernel = find_kernel(ufunc, cnp.NPY_DOUBLE, cnp.NPY_DOUBLE if count == 2 else NO_TYPE, NO_TYPE)
    if kernel.loop == NULL:
        return 0
    check_errors()
    cdef Array* z = NULL if ufunc is DETERMINANT else new_result(last.nd, last.dimensions, cnp.NPY_DOUBLE)
    cdef Index[3] lengths = [1, x.dimensions[0], last.dimensions[last.nd - 1]]
    cdef Index[9] steps = [0, 0, 0, 0, 0, 0, 0, 0, 0]
    cdef char* data[3]
    cdef Array* array
    data[count] = <char*>&determinant
    for k in range(count + (z != NULL)):
        array = array_of(args[k]) if k < count else z
        data[k] = array.data
        for axis in range(array.nd):
            steps[used], used = core_step(array, axis), used + 1
    if fetestexcept(INVALID_FLAG):
        feclearexcept(ERROR_FLAGS)
    kernel.loop(data, lengths, steps, kernel.data)
    has_run_loops = True
    save(8 * NUMPY_CALL_GAIN)
    set_float(result, FLOAT64, determinant) if z == NULL else set_own_array(result, z)
    return not fetestexcept(INVALID_FLAG)


cdef int cross(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of two vectors of three float64. NumPy's is a view too."""
    cdef Index k, length = 3
    cdef double[2][3] x
    cdef Value made
    cdef const Value* given
    for k in range(2):
        given = args[k]
        if given.tag != ARRAY or type_of(given) != cnp.NPY_DOUBLE or not has_shape(array_of(given), 1, &length):
            return 0
        copy_out(<char*>x[k], array_of(given), array_of(given).data, 0)
    made.tag = UNBOUND
    set_own_array(&made, new_result(1, &length, cnp.NPY_DOUBLE))
    for k in range(3):
        (<double*>array_of(&made).data)[k] = (
            x[0][(k + 1) % 3] * x[1][(k + 2) % 3] - x[0][(k + 2) % 3] * x[1][(k + 1) % 3]
        )
    save(30 * NUMPY_CALL_GAIN)
    return first_column(result, &made)


cdef int outer(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of two vectors."""
    cdef Array* x = array_of(args[0])
    cdef Value column
    if args[0].tag != ARRAY or args[1].tag != ARRAY or x.nd != 1 or array_of(args[1]).nd != 1:
        return 0
    cdef Index[2] shape = [x.dimensions[0], 1], strides = [x.strides[0], 0]
    column.tag = UNBOUND
    new_view(&column, x, x.data, 2, shape, strides)
    try:
        return x.strides[0] > 0 and elementwise(UFUNCS[MULTIPLY], result, &column, args[1])
    finally:
        release(&column)


cdef int call_matmul(Callee callee, Value* result, const Value** args, int count) except -1:
    return matmul(result, args[0], args[1])
