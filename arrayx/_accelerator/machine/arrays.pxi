# Small arrays, by NumPy's own inner loops. A function returns 0 for what it leaves to NumPy's whole call.

cdef enum:
    WEAK = 32  # and then the tag, for the type of one of Python's numbers
    MOST_OPERANDS = 3

cdef struct Walk:
    int ndim, count
    Index[MOST_AXES] shape
    Index[MOST_AXES][MOST_OPERANDS] steps  # along each axis, of each operand
    char* data[MOST_OPERANDS]


cdef Array* new_result(int ndim, const Index* shape, int dtype) except NULL:
    """In C order. It has elements, and not too many."""
    cdef Index step = ITEMSIZE[dtype], nbytes = step
    cdef int axis, long_axes = 0
    for axis in range(ndim):
        nbytes, long_axes = nbytes * shape[axis], long_axes + (shape[axis] > 1)
    cdef Array* array = take_spare(ndim, size_class(nbytes), dtype_of(dtype))
    for axis in range(ndim - 1, -1, -1):
        array.dimensions[axis], array.strides[axis], step = shape[axis], step, step * shape[axis]
    array.flags = cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_OWNDATA | (cnp.NPY_ARRAY_F_CONTIGUOUS if long_axes < 2 else 0)
    return array


cdef inline int check_size(Index size) except -1:
    if size > MOST_ELEMENTS:
        raise TooLarge("its arrays are large, so its statements are compiled on their own")
    return 0


cdef inline bint has_shape(const Array* array, int ndim, const Index* shape) noexcept:
    cdef int axis
    for axis in range(ndim if array.nd == ndim else 0):
        if array.dimensions[axis] != shape[axis]:
            return False
    return array.nd == ndim


cdef inline bint is_in_c_order(const Array* array) noexcept:
    cdef Index inner = 0
    cdef int axis
    for axis in range(array.nd - 1, -1, -1):
        if array.dimensions[axis] > 1:
            if array.strides[axis] <= inner:
                return False
            inner = array.strides[axis]
    return True


cdef bint join(Walk* walk, const Array* array, char* data) noexcept:
    """Add an array that broadcasts to the walk's shape, or else the one element at `data`."""
    cdef int axis, own, ndim = 0 if array == NULL else array.nd
    for axis in range(walk.ndim):
        own = axis - walk.ndim + ndim
        if own >= 0 and array.dimensions[own] != 1 and array.dimensions[own] != walk.shape[axis]:
            return False
        walk.steps[axis][walk.count] = array.strides[own] if own >= 0 and array.dimensions[own] != 1 else 0
    walk.data[walk.count], walk.count = data if array == NULL else array.data, walk.count + 1
    return ndim <= walk.ndim


cdef void merge_axes(Walk* walk) noexcept:
    cdef int axis, k, last = 0
    cdef bint continues
    for axis in range(1, walk.ndim):
        if walk.shape[axis] == 1:
            continue
        continues = True
        for k in range(walk.count if walk.shape[last] > 1 else 0):
            continues &= walk.steps[last][k] == walk.steps[axis][k] * walk.shape[axis]
        walk.shape[last + (not continues)] = walk.shape[axis] * (walk.shape[last] if continues else 1)
        last += not continues
        move_steps(walk, last, axis)
    walk.ndim = last + 1


cdef inline void move_steps(Walk* walk, int target, int source) noexcept:
    cdef int k
    for k in range(walk.count):
        walk.steps[target][k] = walk.steps[source][k]


cdef int each_row(const Walk* walk, int axis, char** data, Loop loop, void* extra, Index itemsize) except -1:
    """Without a loop, note the first operand's rows, and copy the second's to them if there is one."""
    cdef char* inner[MOST_OPERANDS]
    cdef Index row
    cdef int k
    if axis < min(walk.ndim, <int>MOST_AXES) - 1:
        for row in range(walk.shape[axis]):
            for k in range(walk.count):
                inner[k] = data[k] + row * walk.steps[axis][k]
            each_row(walk, axis + 1, inner, loop, extra, itemsize)
    elif loop != NULL:
        loop(data, &walk.shape[axis], walk.steps[axis], extra)
    else:
        note_row(data[0], walk.shape[axis], walk.steps[axis][0], itemsize)
        if walk.count > 1:
            copy_row(data[0], walk.steps[axis][0], data[1], walk.steps[axis][1], walk.shape[axis], itemsize)
    return 0


cdef inline bint start_walk(Walk* walk, const Array* array) noexcept:
    cdef int axis
    walk.ndim, walk.count = array.nd, 0
    for axis in range(array.nd if array.nd <= MOST_AXES else 0):
        walk.shape[axis] = array.dimensions[axis]
    return 0 < array.nd <= MOST_AXES and join(walk, array, NULL)


cdef inline int type_of(const Value* value) noexcept:
    """-1 for what is no number and no array."""
    if value.tag == ARRAY:
        return type_number(array_of(value))
    if value.tag == OBJECT and is_complex(<object>value.o):
        return WEAK + OBJECT if type(<object>value.o) is complex else cnp.NPY_CDOUBLE
    if not is_number(value):
        return -1
    if value.tag == INT or value.tag == FLOAT:
        return WEAK + value.tag
    if value.tag == FLOAT64 or value.tag == FLOAT32:
        return cnp.NPY_DOUBLE if value.tag == FLOAT64 else cnp.NPY_FLOAT
    return value.extra if value.tag == NUMPY_INT else cnp.NPY_BOOL


cdef object type_named(int number):
    return DTYPES[number] if number < WEAK else {INT: int, FLOAT: float, OBJECT: complex}[number - WEAK]


@cython.final
cdef class Kernel:
    """The loop that a ufunc has for the operands that an instruction last gave it."""

    cdef object ufunc
    cdef int[2] given
    cdef int[MOST_OPERANDS] types
    cdef Loop loop
    cdef void* data
    cdef bint is_exact, is_arithmetic  # the loops of arithmetic raise flags as C does, and clear none

    cdef inline bint find(self, ufunc, int first, int second) except -1:
        if ufunc is not self.ufunc or first != self.given[0] or second != self.given[1]:
            self.resolve(ufunc, first, second)
        return self.loop != NULL

    cdef inline int prepare(self) except -1:
        global has_run_loops
        save(NUMPY_CALL_GAIN)
        if not self.is_arithmetic:
            check_errors()
            has_run_loops = True
        return 0

    cdef int resolve(self, ufunc, int first, int second) except -1:
        self.ufunc, self.loop = None, NULL
        check_errors()
        found = natives.loop_for(ufunc, *[type_named(number) for number in (first, second) if number >= 0])
        clear_errors()
        if found is not None:
            position, types, self.is_exact = found
            self.is_arithmetic = ufunc in UFUNCS[ADD:DIVIDE + 1] or ufunc is SQUARE
            for k, number in enumerate(types):
                self.types[<int>k] = number
            self.loop, self.data = <Loop>ufunc_loop(ufunc, position), ufunc_data(ufunc, position)
        self.ufunc, self.given[0], self.given[1] = ufunc, first, second
        return 0


cdef int elementwise(Kernel kernel, ufunc, Value* result, const Value* a, const Value* b) except -1:
    """`b` may be NULL. An inexact loop gets the strides that NumPy would give it, since its bits may depend on them."""
    cdef const Value* operands[2]
    cdef double[MOST_OPERANDS][2] scalars
    cdef Walk walk
    cdef Array* array
    cdef Index size = 1, length
    cdef int k, axis, count = 1 if b == NULL else 2, first = type_of(a), second = -1 if b == NULL else type_of(b)
    operands[0], operands[1], walk.ndim, walk.count = a, b, 0, 0
    for k in range(count):
        if operands[k].tag == ARRAY:
            check_size(size_of(array_of(operands[k])))
            if not 0 < array_of(operands[k]).nd <= MOST_AXES:
                return 0
            walk.ndim = max(walk.ndim, array_of(operands[k]).nd)
    if first < 0 or (b != NULL and second < 0) or not kernel.find(ufunc, first, second):
        return 0
    for axis in range(walk.ndim):
        walk.shape[axis] = 1
        for k in range(count):
            array = array_of(operands[k])
            if operands[k].tag == ARRAY and axis >= walk.ndim - array.nd:
                length = array.dimensions[axis - walk.ndim + array.nd]
                walk.shape[axis] = walk.shape[axis] if length == 1 else length
        size *= walk.shape[axis]
    check_size(size)
    for k in range(count):
        array = array_of(operands[k]) if operands[k].tag == ARRAY else NULL
        if array == NULL:
            if not convert(<char*>scalars[k], kernel.types[k], operands[k]):
                return 0
        elif type_number(array) != kernel.types[k] or (walk.ndim > 1 and not is_in_c_order(array)):
            return 0
        elif not kernel.is_exact and not (size > 1 and has_shape(array, walk.ndim, walk.shape) and
                                          (walk.ndim == 1 or array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS)):
            return 0
        if not size or not join(&walk, array, <char*>scalars[k]):
            return 0
    kernel.prepare()
    if walk.ndim == 0:
        walk.data[count], walk.steps[0][0], walk.steps[0][1] = <char*>scalars[count], 0, 0
        walk.steps[0][count] = ITEMSIZE[kernel.types[count]]
        kernel.loop(walk.data, &size, walk.steps[0], kernel.data)
        return load(result, <char*>scalars[count], kernel.types[count])
    array = new_result(walk.ndim, walk.shape, kernel.types[count])
    join(&walk, array, NULL)
    merge_axes(&walk)
    each_row(&walk, 0, walk.data, kernel.loop, kernel.data, 0)
    return set_own_array(result, array)


cdef bint may_overlap(const Array* a, const Array* b) noexcept:
    cdef Index[2] low, high
    cdef const Array* array
    cdef Index span
    cdef int k, axis
    for k in range(2):
        array = b if k else a
        low[k], high[k] = <Index>array.data, <Index>array.data + ITEMSIZE[type_number(<Array*>array)]
        for axis in range(array.nd):
            span = array.strides[axis] * (array.dimensions[axis] - 1)
            low[k], high[k] = low[k] + min(span, 0), high[k] + max(span, 0)
    return low[0] < high[1] and low[1] < high[0]


cdef int note_array(Array* target) except -1:
    cdef Walk walk
    prepare_write(target)
    if not start_walk(&walk, target):
        refuse("it writes to an array of no axes or of many")
    check_size(size_of(target) // 8)
    merge_axes(&walk)
    return each_row(&walk, 0, walk.data, NULL, NULL, ITEMSIZE[type_number(target)])


cdef int fill(Array* target, const Value* value) except -1:
    """`target[...] = value`."""
    cdef double[2] scalar
    cdef Walk walk
    cdef Array* source = array_of(value) if value.tag == ARRAY else NULL
    cdef int axis, dtype = type_number(target)
    cdef bint is_same = source != NULL and source.data == target.data and has_shape(source, target.nd, target.dimensions)
    prepare_write(target)
    for axis in range(target.nd if is_same else 0):
        is_same &= source.strides[axis] == target.strides[axis]
    if is_same and type_number(source) == dtype:  # as after `a[i] += b`
        return 1
    check_size(size_of(target))
    if source == NULL:
        if not convert(<char*>scalar, dtype, value):
            return 0
    elif type_number(source) != dtype or may_overlap(source, target):
        return 0
    if not start_walk(&walk, target) or not join(&walk, source, <char*>scalar):
        return 0
    merge_axes(&walk)
    each_row(&walk, 0, walk.data, NULL, NULL, ITEMSIZE[dtype])
    save(ELEMENT_GAIN)
    return 1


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
    if not are_factors(a, b) or not kernel.find(UFUNCS[MATMUL], type_number(x), type_number(y)):
        return 0
    cdef Index[4] lengths = [1, x.dimensions[0] if x.nd == 2 else 1, y.dimensions[0], y.dimensions[1] if y.nd == 2 else 1]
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
        adopt(result, matrix_product(a.o, b.o, NULL))
        return 1 + check_time()
    save(NUMPY_CALL_GAIN)
    (<Dot>dot_of(x))(x.data, x.strides[0], y.data, y.strides[0], <char*>&scalar, x.dimensions[0], NULL)
    return load(result, <char*>&scalar, type_number(x))


cdef int reduce_all(Kernel kernel, ufunc, Value* result, const Value* a) except -1:
    """A sum starts from 0, and an extreme from the first element."""
    cdef double total = 0
    cdef Array* x = array_of(a)
    if a.tag != ARRAY:
        return 0
    cdef int dtype = type_number(x), skipped = ufunc is not UFUNCS[ADD]
    cdef Index count = size_of(x) - skipped
    cdef Index[3] steps = [0, x.strides[0] if x.nd == 1 else ITEMSIZE[dtype], 0]
    if (dtype != cnp.NPY_DOUBLE and dtype != cnp.NPY_FLOAT and dtype != LONG) or not 1 < count <= MOST_ELEMENTS:
        return 0
    if steps[1] <= 0 or not (x.nd == 1 or x.flags & cnp.NPY_ARRAY_C_CONTIGUOUS) or not kernel.find(ufunc, dtype, dtype):
        return 0
    memcpy(&total, x.data, skipped * ITEMSIZE[dtype])
    cdef char* data[3]
    data[0], data[1], data[2] = <char*>&total, x.data + skipped * steps[1], <char*>&total
    kernel.prepare()
    save(3 * NUMPY_CALL_GAIN)
    kernel.loop(data, &count, steps, kernel.data)
    return load(result, <char*>&total, dtype)


cdef bint gather_floats(items, int ndim, const Index* shape, double** target, bint* has_float) except -1:
    cdef Array* row = <Array*><PyObject*>items
    cdef Index k
    if ndim == 0:
        if type(items) is not float and type(items) is not NUMPY_FLOAT:
            if type(items) is not int or not -EXACT <= items <= EXACT:
                return False
        has_float[0] |= type(items) is not int
        target[0][0], target[0] = items, target[0] + 1
        return True
    if is_plain_array(items) and ndim == 1 and has_shape(row, 1, shape) and type_number(row) == cnp.NPY_DOUBLE:
        copy_row(<char*>target[0], 8, row.data, row.strides[0], shape[0], 8)
        has_float[0], target[0] = True, target[0] + shape[0]
        return True
    if (type(items) is not list and type(items) is not tuple) or PySequence_Fast_GET_SIZE(items) != shape[0]:
        return False
    for k in range(shape[0]):
        if not gather_floats(<object>PySequence_Fast_GET_ITEM(items, k), ndim - 1, shape + 1, target, has_float):
            return False
    return True


cdef int from_lists(Value* result, const Value* a) except -1:
    """`numpy.array` of nested lists that make a small array of float64."""
    cdef Index[MOST_AXES] shape
    cdef Index size = 1
    cdef int ndim = 0
    cdef bint has_float = False
    cdef Value made
    if a.tag != OBJECT:
        return 0
    first = <object>a.o
    while type(first) is list or type(first) is tuple or (ndim and is_plain_array(first) and first.ndim == 1):
        if ndim == MOST_AXES or not 0 < size * len(first) <= MOST_ELEMENTS:
            return 0
        shape[ndim], size, ndim = len(first), size * len(first), ndim + 1
        first = None if type(first) is NDARRAY else first[0]
    if ndim == 0:
        return 0
    made.tag = UNBOUND
    set_own_array(&made, new_result(ndim, shape, cnp.NPY_DOUBLE))
    cdef double* target = <double*>array_of(&made).data
    try:
        if gather_floats(<object>a.o, ndim, shape, &target, &has_float) and has_float:
            save(2 * NUMPY_CALL_GAIN)
            copy(result, &made)
            return 1
        return 0
    finally:
        release(&made)


cdef list UFUNCS = [
    np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, None, np.left_shift, np.right_shift,
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.matmul, np.equal, np.not_equal, np.less, np.less_equal, np.greater,
    np.greater_equal, np.negative, np.positive, np.invert, np.absolute,
]
cdef object SQUARE = np.square


cdef int on_arrays(Kernel kernel, int operation, Value* result, const Value* a, const Value* b) except -1:
    """At least one operand is an array."""
    if operation == MATMUL:
        return matmul(kernel, result, a, b)
    if operation != POWER:
        return elementwise(kernel, UFUNCS[operation], result, a, b)
    check_size(size_of(array_of(a if a.tag == ARRAY else b)))
    if b.tag == INT and b.i == 2 and type_number(array_of(a)) != cnp.NPY_BOOL:
        return elementwise(kernel, SQUARE, result, a, NULL)
    return 0


cdef int update(Kernel kernel, int operation, const Value* target, const Value* value) except -1:
    """An array's augmented assignment."""
    cdef Value result
    cdef Array* array = array_of(target)
    result.tag = UNBOUND
    try:
        if operation != MATMUL and is_in_c_order(array) and on_arrays(kernel, operation, &result, target, value):
            if type_number(array_of(&result)) == type_number(array) and has_shape(array_of(&result), array.nd, array.dimensions):
                return fill(array, &result)
    finally:
        release(&result)
    note_array(array)
    check_errors()
    natives.call(IN_PLACE_FUNCTIONS[operation], (box(target), plain(value)), {})
    clear_errors()
    return 1
