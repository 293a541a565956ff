# Making small arrays. A function returns 0 for what it leaves to NumPy's own.

cdef object NUMPY_ARRAY = np._core.multiarray.array


cdef int from_numbers(Value* result, Value** items, int count, tuple lengths, const Value* dtype) except -1:
    """`numpy.array` of these, if that has float64, or else int64."""
    cdef Index[MOST_AXES] shape
    cdef Index size = 1
    cdef bint has_float = not is_missing(dtype)
    cdef int k, ndim = min(len(lengths), MOST_AXES)
    for k in range(ndim):
        shape[k], size = lengths[k], size * <Index>lengths[k]
    if ndim < len(lengths) or not 0 < size == count <= MOST_ELEMENTS:
        return 0
    for k in range(count):
        if items[k].tag == FLOAT or items[k].tag == FLOAT64:
            has_float = True
        elif not is_wide_index(items[k]):
            return 0
    if read_dtype(dtype, cnp.NPY_DOUBLE) != cnp.NPY_DOUBLE:
        return 0
    cdef Array* made = new_result(ndim, shape, cnp.NPY_DOUBLE if has_float else LONG)
    for k in range(count):
        convert(made.data + 8 * k, type_number(made), items[k])
    save(2 * NUMPY_CALL_GAIN)
    return set_own_array(result, made)


cdef bint gather_floats(items, int ndim, const Index* shape, double** target, bint* has_float) except -1:
    cdef Array* row = <Array*><PyObject*>items
    cdef Value item
    cdef Index k
    cdef bint fits
    if ndim == 0:
        if type(items) is not float and type(items) is not NUMPY_FLOAT:
            if type(items) is not int and type(items) is not NUMPY_INTEGER:
                return False
            item.tag = UNBOUND
            unbox(&item, items)
            target[0][0], fits = item.i, is_index(&item) and is_exact(&item)
            release(&item)
            if not fits:
                return False
        else:
            target[0][0], has_float[0] = (<double*>scalar_bytes(items))[0], True  # Python's has the layout of NumPy's
        target[0] += 1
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


cdef int from_lists(Value* result, const Value* a, bint has_float) except -1:
    """`numpy.array` of nested lists that make a small array of float64, or else of int64."""
    cdef Index[MOST_AXES] shape
    cdef Index k, size = 1
    cdef int64_t whole
    cdef int ndim = 0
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
        if not gather_floats(<object>a.o, ndim, shape, &target, &has_float):
            return 0
        if not has_float:
            set_dtype(array_of(&made), dtype_of(LONG))
            for k in range(size):
                whole = <int64_t>target[k - size]
                memcpy(target + k - size, &whole, 8)
        save(2 * NUMPY_CALL_GAIN)
        return hand_on(result, &made)
    finally:
        release(&made)


cdef const Value* as_array(Value* made, const Value* given) except NULL:
    """The array that NumPy would make of a list or a range, in `made`. Else what was given."""
    if holds(given, range):
        numbers = <object>given.o
        if -EXACT < numbers.start < EXACT and -EXACT < numbers.stop < EXACT and -EXACT < numbers.step < EXACT:
            return made if count_up(made, numbers.start, len(numbers), numbers.step) else given
    return made if from_lists(made, given, has_float=False) else given


cdef int count_up(Value* result, int64_t start, Index length, int64_t step) except -1:
    cdef Index k
    if not 0 < length <= MOST_ELEMENTS:
        return 0
    cdef Array* numbers = new_result(1, &length, LONG)
    for k in range(length):
        (<int64_t*>numbers.data)[k] = start + k * step
    save(NUMPY_CALL_GAIN)
    return set_own_array(result, numbers)


cdef inline bint is_wide_index(const Value* value) noexcept:
    """One on which NumPy's own arithmetic would not overflow."""
    return (value.tag == INT or (value.tag == NUMPY_INT and value.extra == LONG)) and is_exact(value)


cdef int arange(Callee callee, Value* result, const Value** bounds, int count) except -1:
    cdef const Value* stop = bounds[not is_missing(bounds[1])]
    if not is_wide_index(bounds[0]) or not is_wide_index(stop):
        return 0
    cdef int64_t start = 0 if is_missing(bounds[1]) else bounds[0].i
    return count_up(result, start, stop.i - start, 1)


cdef int read_shape(Index* shape, const Value** args, int count) except -1:
    """From integers, or from one tuple or list of them. Returns the number of axes."""
    cdef int axis
    if count == 1 and (holds(args[0], tuple) or holds(args[0], list)):
        lengths = <object>args[0].o
        for axis in range(min(len(lengths), MOST_AXES + 1)):
            if axis == MOST_AXES:
                return 0
            shape[axis] = whole_number(PySequence_Fast_GET_ITEM(lengths, axis))
            if not -1 <= shape[axis] <= MOST_ELEMENTS:
                return 0
        return len(lengths)
    for axis in range(count):
        if axis == MOST_AXES or not is_index(args[axis]) or not -1 <= args[axis].i <= MOST_ELEMENTS:
            return 0
        shape[axis] = args[axis].i
    return count


cdef int new_shaped(Value* result, const Value** lengths, int count, int dtype) except -1:
    cdef Index[MOST_AXES] shape
    cdef Index size = 1
    cdef int axis, ndim = read_shape(shape, lengths, count)
    for axis in range(ndim):
        if shape[axis] < 0:
            return 0
        size *= shape[axis]
    if not ndim or size > MOST_ELEMENTS or dtype == NO_TYPE or ITEMSIZE[dtype] * size > 16 * MOST_ELEMENTS:
        return 0
    save(NUMPY_CALL_GAIN)
    return make_array(result, ndim, shape, dtype)


cdef int fill_new(Array* array, int number) except -1:
    """With 0 or 1."""
    cdef Value one = borrowed(INT, 1, 0)
    memset(array.data, 0, bytes_of(array))
    return not number or fill(array, &one)


cdef int filled(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef int dtype = read_dtype(args[1], cnp.NPY_DOUBLE)
    return new_shaped(result, args, 1, dtype) and fill_new(array_of(result), callee.number)


cdef int filled_like(Callee callee, Value* result, const Value** args, int count) except -1:
    if args[0].tag != ARRAY:
        return 0
    return new_like(result, array_of(args[0]), flattens=False) and fill_new(array_of(result), callee.number)


cdef int identity(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef const Value* lengths[2]
    cdef Index k
    lengths[0] = lengths[1] = args[0]
    if not new_shaped(result, lengths, 2, cnp.NPY_DOUBLE):
        return 0
    fill_new(array_of(result), 0)
    for k in range(args[0].i):
        (<double*>array_of(result).data)[k * (args[0].i + 1)] = 1
    save(3 * NUMPY_CALL_GAIN)
    return 1


cdef inline bint is_small_in_c_order(const Array* array) noexcept:
    return 0 < array.nd <= MOST_AXES and 0 < size_of(array) <= MOST_ELEMENTS and is_in_c_order(array)


cdef int new_like(Value* result, Array* array, bint flattens) except -1:
    """With an axis of length 1, NumPy's strides depend on the array's own, unless that is contiguous."""
    cdef Index size = size_of(array)
    if not is_small_in_c_order(array) or not (flattens or array.nd == 1 or array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS):
        return 0
    save(NUMPY_CALL_GAIN)
    return set_own_array(result, new_result(1 if flattens else array.nd, &size if flattens else array.dimensions,
                                            type_number(array)))


cdef char* copy_out(char* target, const Array* array, const char* data, int axis) noexcept:
    """In C order. Returns where the copy ends."""
    cdef Index k, itemsize = ITEMSIZE[type_number(<Array*>array)]
    if not axis and array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
        memcpy(target, data, bytes_of(<Array*>array))
        return target + bytes_of(<Array*>array)
    if axis == array.nd - 1:
        copy_row(target, itemsize, data, array.strides[axis], array.dimensions[axis], itemsize)
        return target + array.dimensions[axis] * itemsize
    for k in range(array.dimensions[axis]):
        target = copy_out(target, array, data + k * array.strides[axis], axis + 1)
    return target


cdef int copy_array(Value* result, Array* array, bint flattens) except -1:
    cdef Value made
    made.tag = UNBOUND
    if not new_like(&made, array, flattens):
        return 0
    copy_out(array_of(&made).data, array, array.data, 0)
    return hand_on(result, &made)


cdef int call_copy(Callee callee, Value* result, const Value** args, int count) except -1:
    """Or `flatten`."""
    return args[0].tag == ARRAY and copy_array(result, array_of(args[0]), flattens=callee.number)


cdef int to_array(Callee callee, Value* result, const Value** args, int count) except -1:
    """`asarray`, or `array`, which copies."""
    if args[0].tag != ARRAY:
        is_known = read_dtype(args[1], cnp.NPY_DOUBLE) == cnp.NPY_DOUBLE
        return is_known and from_lists(result, args[0], has_float=not is_missing(args[1]))
    cdef int dtype = read_dtype(args[1], type_of(args[0]))
    if callee.number or dtype != type_of(args[0]):
        return cast_array(result, args[0], dtype)
    copy(result, args[0])
    return 1


cdef int roll(Callee callee, Value* result, const Value** args, int count) except -1:
    """Along one axis. Without one it takes a vector, and NumPy's result is a view."""
    cdef Array* x = array_of(args[0])
    cdef Value made
    cdef int64_t axis = 0 if is_missing(args[2]) else args[2].i
    if not is_flat(args[0]) or x.nd > MOST_AXES or not is_wide_index(args[1]):
        return 0
    if not (x.nd == 1 if is_missing(args[2]) else args[2].tag == INT and -x.nd <= axis < x.nd):
        return 0
    if x.nd > 1 and x.flags & cnp.NPY_ARRAY_F_CONTIGUOUS:  # which leaves NumPy a choice of strides
        return 0
    made.tag = UNBOUND
    set_own_array(&made, new_result(x.nd, x.dimensions, type_number(x)))
    axis += x.nd * (axis < 0)
    cdef Index length = x.dimensions[axis], itemsize = ITEMSIZE[type_number(x)], step = flat_step(x), start
    cdef Index inner = array_of(&made).strides[axis] // itemsize, block = length * inner
    cdef Index moved = (args[1].i % length + length) % length * inner
    cdef char* target = array_of(&made).data
    for start in range(size_of(x) // block):
        copy_row(target, itemsize, x.data + (start * block + block - moved) * step, step, moved, itemsize)
        copy_row(target + moved * itemsize, itemsize, x.data + start * block * step, step, block - moved, itemsize)
        target += block * itemsize
    save(10 * NUMPY_CALL_GAIN)
    return first_column(result, &made) if is_missing(args[2]) else hand_on(result, &made)


cdef int reshape(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef Index[MOST_AXES] shape, strides
    cdef Array* array = array_of(args[0])
    cdef int axis, unknown = -1, ndim = read_shape(shape, args + 1, count - 1)
    cdef Index known = 1
    if not ndim or args[0].tag != ARRAY or not array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
        return 0
    for axis in range(ndim):
        if shape[axis] == 0 or (shape[axis] < 0 <= unknown):
            return 0
        unknown, known = axis if shape[axis] < 0 else unknown, known * abs(shape[axis])
    if unknown >= 0:
        shape[unknown] = size_of(array) // known
        known *= shape[unknown]
    if known != size_of(array) or not known or has_shape(array, ndim, shape):  # for which NumPy keeps the strides
        return 0
    known = ITEMSIZE[type_number(array)]
    for axis in range(ndim - 1, -1, -1):
        strides[axis], known = known, known * shape[axis]
    save(NUMPY_CALL_GAIN // 2)
    return new_view(result, array, array.data, ndim, shape, strides)


cdef inline bint is_new_and_empty(const Array* array) noexcept:
    """Of at most two axes. Then it has no say in the order of a result."""
    cdef int last = array.nd - 1
    if max(array.dimensions[0], array.dimensions[last]) > MOST_ELEMENTS:
        return False
    return not size_of(array) and 0 <= array.strides[last] <= array.strides[0]


cdef int concatenate(Callee callee, Value* result, const Value** args, int count) except -1:
    """Vectors and matrices of one dtype, by `concatenate`, `hstack` or `vstack`."""
    cdef Index[2] shape = [0, 0]
    cdef Index k, row, rows, columns, start = 0
    cdef Array* part
    cdef Array* first = NULL
    cdef const Value* a = args[0]
    cdef bint lifts = callee.detail == "vstack"
    if a.tag != OBJECT or not is_sequence(a) or not length_of(a):
        return 0
    for k in range(length_of(a)):
        part = <Array*>PySequence_Fast_GET_ITEM(<object>a.o, k)
        if not is_plain_array(<object><PyObject*>part) or not 0 < part.nd <= 2:
            return 0
        if not is_small_in_c_order(part) and not is_new_and_empty(part):
            return 0
        first = part if first == NULL else first
        is_sideways = not lifts and (first.nd == 1 or callee.detail == "hstack")
        rows, columns = part.dimensions[0] if part.nd == 2 else 1, part.dimensions[part.nd - 1]
        if type_number(part) != type_number(first) or (part.nd != first.nd and not lifts):
            return 0
        if k and (rows != shape[0] if is_sideways else columns != shape[1]):
            return 0
        shape[0], shape[1] = rows + shape[0] * (not is_sideways), columns + shape[1] * is_sideways
    if not 0 < shape[0] * shape[1] <= MOST_ELEMENTS:
        return 0
    cdef int ndim = 2 if lifts else first.nd
    cdef Array* whole = new_result(ndim, &shape[2 - ndim], type_number(first))
    cdef Index itemsize = ITEMSIZE[type_number(whole)]
    for k in range(length_of(a)):
        part = <Array*>PySequence_Fast_GET_ITEM(<object>a.o, k)
        if not size_of(part):
            continue
        if part.nd == 1 or not is_sideways:
            start = copy_out(whole.data + start, part, part.data, 0) - whole.data
            continue
        for row in range(shape[0]):
            copy_out(whole.data + start + row * whole.strides[0], part, part.data + row * part.strides[0], 1)
        start += part.dimensions[1] * itemsize
    save(4 * NUMPY_CALL_GAIN)
    return set_own_array(result, whole)
