# Small arrays, by NumPy's own inner loops. A function returns 0 for what it leaves to NumPy's whole call.

cdef enum:
    WEAK = 32  # and then the tag, for the type of one of Python's numbers
    MOST_OPERANDS = 4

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
    for own in range(ndim - walk.ndim):  # which an assignment drops
        if array.dimensions[own] != 1:
            return False
    return True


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
    if holds_complex(value):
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


cdef Index broadcast(Walk* walk, const Value** operands, int count) except -1:
    """Start a walk over their common shape, and return its size. 0 unless the result would be in C order."""
    cdef Array* array
    cdef Index size = 1, length
    cdef int k, axis
    walk.ndim = walk.count = 0
    for k in range(count):
        if operands[k].tag == ARRAY:
            array = array_of(operands[k])
            check_size(size_of(array))
            if not 0 < array.nd <= MOST_AXES or (array.nd > 1 and not is_in_c_order(array)):
                return 0
            walk.ndim = max(walk.ndim, array.nd)
    for axis in range(walk.ndim):
        walk.shape[axis] = 1
        for k in range(count):
            array = array_of(operands[k])
            if operands[k].tag == ARRAY and axis >= walk.ndim - array.nd:
                length = array.dimensions[axis - walk.ndim + array.nd]
                walk.shape[axis] = walk.shape[axis] if length == 1 else length
        size *= walk.shape[axis]
    check_size(size)
    save(-size // 2)  # which a stretch would save
    return size


cdef bint join_operand(Walk* walk, const Value* operand, int dtype, double* room) noexcept:
    """A number is converted into `room`. An array must have the dtype."""
    if operand.tag != ARRAY:
        return convert(<char*>room, dtype, operand) and join(walk, NULL, <char*>room)
    return type_number(array_of(operand)) == dtype and join(walk, array_of(operand), NULL)


cdef int map_to_result(Walk* walk, Value* result, int dtype, Loop loop, void* data) except -1:
    """Each call of a loop takes a while, so the longer of the last two axes becomes the rows."""
    cdef double[2] element
    cdef Index one = 1
    if not walk.ndim:
        memset(walk.steps[0], 0, sizeof(walk.steps[0]))
        walk.data[walk.count], walk.steps[0][walk.count] = <char*>element, ITEMSIZE[dtype]
        loop(walk.data, &one, walk.steps[0], data)
        return load(result, <char*>element, dtype)
    cdef Array* array = new_result(walk.ndim, walk.shape, dtype)
    join(walk, array, NULL)
    merge_axes(walk)
    cdef int k, last = walk.ndim - 1
    if last and walk.shape[last] < 8 and walk.shape[last] < walk.shape[last - 1]:
        walk.shape[last], walk.shape[last - 1] = walk.shape[last - 1], walk.shape[last]
        for k in range(walk.count):
            walk.steps[last][k], walk.steps[last - 1][k] = walk.steps[last - 1][k], walk.steps[last][k]
    each_row(walk, 0, walk.data, loop, data, 0)
    return set_own_array(result, array)


cdef int elementwise(Kernel kernel, ufunc, Value* result, const Value* a, const Value* b) except -1:
    """`b` may be NULL. An inexact loop gets the strides that NumPy would give it, since its bits may depend on them."""
    cdef const Value* operands[2]
    cdef double[MOST_OPERANDS][2] scalars
    cdef Walk walk
    cdef Array* array
    cdef int k, count = 1 if b == NULL else 2, first = type_of(a), second = -1 if b == NULL else type_of(b)
    if ufunc is FLOAT_ABSOLUTE and first == cnp.NPY_DOUBLE:  # whose loop calls a function for each element
        ufunc = UFUNCS[ABSOLUTE]
    operands[0], operands[1] = a, b
    cdef Index size = broadcast(&walk, operands, count)
    if not size or first < 0 or (b != NULL and second < 0) or not kernel.find(ufunc, first, second):
        return 0
    for k in range(count):
        array = array_of(operands[k])
        if operands[k].tag == ARRAY and not kernel.is_exact:
            if size == 1 or not has_shape(array, walk.ndim, walk.shape):
                return 0
            if walk.ndim > 1 and not array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
                return 0
        if not join_operand(&walk, operands[k], kernel.types[k], scalars[k]):
            return 0
    kernel.prepare()
    if kernel.is_arithmetic and 0 < walk.ndim <= 2 and kernel.types[count] in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT):
        count_instructions(VECTOR_WEIGHT + size // 32)
        if max(walk.steps[walk.ndim - 1][0], walk.steps[walk.ndim - 1][count - 1]) <= 8:
            save(size // 2)  # which native code will save too, on contiguous rows
    return map_to_result(&walk, result, kernel.types[count], kernel.loop, kernel.data)


cdef void choose(char** data, const Index* count, const Index* steps, void* unused) noexcept:
    """Without a branch, which would often be mispredicted."""
    cdef const char* tests = data[0]
    cdef const char* chosen = data[1]
    cdef const char* others = data[2]
    cdef char* results = data[3]
    cdef Index k, test_step = steps[0], chosen_step = steps[1], other_step = steps[2], result_step = steps[3]
    cdef uint64_t mask, a, b
    for k in range(count[0]):
        mask = -<uint64_t>(tests[k * test_step] != 0)
        memcpy(&a, chosen + k * chosen_step, 8)
        memcpy(&b, others + k * other_step, 8)
        a = a & mask | b & ~mask
        memcpy(results + k * result_step, &a, 8)


cdef int where(Value* result, const Value** operands) except -1:
    """For a result of float64."""
    cdef double[3][2] scalars
    cdef Walk walk
    cdef int k, first = type_of(operands[1]), second = type_of(operands[2])
    if first != cnp.NPY_DOUBLE and second != cnp.NPY_DOUBLE:
        return 0
    if operands[0].tag != ARRAY or max(operands[1].tag, operands[2].tag) > ARRAY or not broadcast(&walk, operands, 3):
        return 0
    for k in range(3):
        if not join_operand(&walk, operands[k], cnp.NPY_DOUBLE if k else cnp.NPY_BOOL, scalars[k]):
            return 0
    save(2 * NUMPY_CALL_GAIN)
    return map_to_result(&walk, result, cnp.NPY_DOUBLE, choose, NULL)


cdef int clip(Kernel kernel, Value* result, const Value** operands) except -1:
    """Of float64, between two numbers. NumPy's loop knows which zero comes out."""
    cdef double[MOST_OPERANDS][2] scalars
    cdef Walk walk
    cdef int k, dtype = type_of(operands[0])
    if dtype != cnp.NPY_DOUBLE and dtype != WEAK + FLOAT:
        return 0
    for k in range(1, 3):
        if not INT <= operands[k].tag <= FLOAT64 or not is_exact(operands[k]):
            return 0
    if operands[0].tag == ARRAY and (not is_flat(operands[0]) or size_of(array_of(operands[0])) == 1):
        return 0
    if not broadcast(&walk, operands, 3) or not kernel.find(CLIP, cnp.NPY_DOUBLE, -1):
        return 0
    for k in range(3):
        join_operand(&walk, operands[k], cnp.NPY_DOUBLE, scalars[k])
    kernel.prepare()
    save(6 * NUMPY_CALL_GAIN)
    return map_to_result(&walk, result, cnp.NPY_DOUBLE, kernel.loop, kernel.data)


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
    cdef bint is_same = source != NULL and source.data == target.data
    is_same = is_same and has_shape(source, target.nd, target.dimensions)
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


cdef list UFUNCS = [
    np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power, np.left_shift, np.right_shift,
    np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.matmul, np.equal, np.not_equal, np.less, np.less_equal,
    np.greater, np.greater_equal, np.negative, np.positive, np.invert, np.absolute,
]
cdef object SQUARE = np.square, SQUARE_ROOT = np.sqrt, FLOAT_ABSOLUTE = np.fabs, CLIP = np._core.umath.clip


cdef int on_arrays(Kernel kernel, int operation, Value* result, const Value* a, const Value* b) except -1:
    """At least one operand is an array."""
    if operation == MATMUL:
        return matmul(kernel, result, a, b)
    if operation != POWER:
        return elementwise(kernel, UFUNCS[operation], result, a, b)
    check_size(size_of(array_of(a if a.tag == ARRAY else b)))
    if b.tag == INT and b.i == 2 and type_number(array_of(a)) != cnp.NPY_BOOL:
        return elementwise(kernel, SQUARE, result, a, NULL)
    if b.tag == FLOAT and b.f == 0.5 and type_number(array_of(a)) == cnp.NPY_DOUBLE:
        return elementwise(kernel, SQUARE_ROOT, result, a, NULL)
    if a.tag == ARRAY and is_number(b) and (as_double(b) > 2 or as_double(b) < -1):  # for which `**` has no shortcut
        return elementwise(kernel, UFUNCS[POWER], result, a, b)
    return 0


cdef int update(Kernel kernel, int operation, const Value* target, const Value* value) except -1:
    """An array's augmented assignment."""
    cdef Value result
    cdef Array* array = array_of(target)
    cdef Array* made
    result.tag = UNBOUND
    try:
        if operation != MATMUL and is_in_c_order(array) and on_arrays(kernel, operation, &result, target, value):
            made = array_of(&result)
            if type_number(made) == type_number(array) and has_shape(made, array.nd, array.dimensions):
                return fill(array, &result)
    finally:
        release(&result)
    note_array(array)
    check_errors()
    natives.call(IN_PLACE_FUNCTIONS[operation], (box(target), plain(value)), {})
    clear_errors()
    return 1
