# Products and reductions of small arrays, by the routines and in the order of NumPy's own.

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


cdef int matmul(Kernel kernel, Value* result, const Value* a, const Value* b) except -1:
    cdef double[2] scalar
    cdef Index[2] shape
    cdef Array* x = array_of(a)
    cdef Array* y = array_of(b)
    cdef Array* z = NULL
    if is_float_vector(a) and is_float_vector(b):
        return dot(result, a, b)
    if not are_factors(a, b) or not kernel.find(UFUNCS[MATMUL], type_number(x), type_number(y)):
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
    kernel.prepare()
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


cdef int dot(Value* result, const Value* a, const Value* b) except -1:
    cdef double scalar
    cdef Array* x = array_of(a)
    cdef Array* y = array_of(b)
    if not are_factors(a, b):
        return 0
    if not is_float_vector(a) or not is_float_vector(b):
        check_errors()
        product = matrix_product(a.o, b.o, NULL)
        adopt(result, product[()] if x.nd + y.nd == 2 else product)
        return 1 + check_time()
    save(NUMPY_CALL_GAIN)
    (<Dot>dot_of(x))(x.data, x.strides[0], y.data, y.strides[0], <char*>&scalar, x.dimensions[0], NULL)
    return load(result, <char*>&scalar, type_number(x))


cdef int solve(Kernel kernel, tuple ufuncs, Value* result, const Value** args, int count) except -1:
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
    ufunc = ufuncs[(last.nd - 1) * (len(ufuncs) - 1)]
    if count != len(ufuncs) or not kernel.find(ufunc, cnp.NPY_DOUBLE, cnp.NPY_DOUBLE if count == 2 else -1):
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


cdef int reduce_all(Kernel kernel, ufunc, Value* result, const Value* a) except -1:
    """A sum starts from 0, and an extreme from the first element."""
    cdef double total = 0
    cdef Array* x = array_of(a)
    if not is_flat(a):
        return 0
    cdef int dtype = type_number(x), skipped = ufunc is not UFUNCS[ADD]
    cdef Index count = size_of(x) - skipped
    cdef Index[3] steps = [0, flat_step(x), 0]
    if dtype != cnp.NPY_DOUBLE and dtype != cnp.NPY_FLOAT and dtype != LONG:
        return 0 if skipped else count_mask(result, a)
    if steps[1] <= 0 or not kernel.find(ufunc, dtype, dtype):
        return 0
    memcpy(&total, x.data, skipped * ITEMSIZE[dtype])
    cdef char* data[3]
    data[0], data[1], data[2] = <char*>&total, x.data + skipped * steps[1], <char*>&total
    kernel.prepare()
    save(3 * NUMPY_CALL_GAIN)
    if count:
        kernel.loop(data, &count, steps, kernel.data)
    return load(result, <char*>&total, dtype)


cdef int sum_along(Value* result, const Value* a, const Value* axis) except -1:
    """Of a matrix of float64. NumPy adds row after row, and along a row of fewer than eight one by one."""
    cdef Array* x = array_of(a)
    if a.tag != ARRAY or x.nd != 2 or type_number(x) != cnp.NPY_DOUBLE or not x.flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
        return 0
    cdef Index row, column, rows = x.dimensions[0], columns = x.dimensions[1]
    if axis.tag != INT or not -2 <= axis.i < 2 or rows < 2 or columns < 2 or rows * columns > MOST_ELEMENTS:
        return 0
    cdef int kept = 1 - (axis.i & 1)
    if kept == 0 and columns >= 8:
        return 0
    cdef Array* sums = new_result(1, x.dimensions + kept, cnp.NPY_DOUBLE)
    cdef double* totals = <double*>sums.data
    memset(totals, 0, x.dimensions[kept] * sizeof(double))
    for row in range(rows):
        for column in range(columns):
            totals[column if kept else row] += (<double*>x.data)[row * columns + column]
    save(4 * NUMPY_CALL_GAIN)
    return set_own_array(result, sums)


cdef int cross(Value* result, const Value* a, const Value* b) except -1:
    """Of two vectors of three float64. NumPy's is a view too."""
    cdef Index k, length = 3
    cdef double[2][3] x
    cdef Value made
    cdef const Value* given
    for k in range(2):
        given = b if k else a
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


cdef int outer(Kernel kernel, Value* result, const Value* a, const Value* b) except -1:
    """Of two vectors."""
    cdef Array* x = array_of(a)
    cdef Value column
    if a.tag != ARRAY or b.tag != ARRAY or x.nd != 1 or array_of(b).nd != 1:
        return 0
    cdef Index[2] shape = [x.dimensions[0], 1], strides = [x.strides[0], 0]
    column.tag = UNBOUND
    new_view(&column, x, x.data, 2, shape, strides)
    try:
        return x.strides[0] > 0 and elementwise(kernel, UFUNCS[MULTIPLY], result, &column, b)
    finally:
        release(&column)
