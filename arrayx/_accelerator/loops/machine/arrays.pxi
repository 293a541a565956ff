# Small arrays, by NumPy's own inner loops. A function returns 0 for what it leaves to NumPy's whole call.

cdef enum:
    CACHE_LINE = 64  # bytes

cdef struct Walk:
    int ndim, count
    bint is_fortran  # whether its result is, which is then a matrix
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
    note_new(<PyObject*>array)
    return array


cdef int make_array(Value* result, int ndim, Index* shape, int dtype) except -1:
    """Likewise, but it may be empty or large."""
    cdef double size = 1
    cdef int axis
    for axis in range(ndim):
        size *= shape[axis]
    if not 0 < size <= MOST_ELEMENTS:
        return unbox(result, new_array(dtype_of(dtype), ndim, shape, NULL))
    return set_own_array(result, new_result(ndim, shape, dtype))


cdef int assign_by_numpy(Array* target, const Value* value) except -1:
    check_errors()
    copy_object(<cnp.PyArrayObject*>target, plain(value))
    clear_errors()
    return 1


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


cdef void swap_last_axes(Walk* walk) noexcept:
    cdef int k, last = walk.ndim - 1
    walk.shape[last], walk.shape[last - 1] = walk.shape[last - 1], walk.shape[last]
    for k in range(walk.count):
        walk.steps[last][k], walk.steps[last - 1][k] = walk.steps[last - 1][k], walk.steps[last][k]


cdef int run_walk(Walk* walk, Loop loop, void* extra) except -1:
    """Each call of a loop takes a while, so the longer of the last two axes becomes the rows."""
    merge_axes(walk)
    cdef int last = walk.ndim - 1
    if last and walk.shape[last] < 8 and walk.shape[last] < walk.shape[last - 1]:
        swap_last_axes(walk)
    return each_row(walk, 0, walk.data, loop, extra)


cdef int each_row(const Walk* walk, int axis, char** data, Loop loop, void* extra) except -1:
    """Without a loop, note the rows, whose item size is then `extra`."""
    cdef char* inner[MOST_OPERANDS]
    cdef Index row
    cdef int k
    if axis < min(walk.ndim, <int>MOST_AXES) - 1:
        for row in range(walk.shape[axis]):
            for k in range(walk.count):
                inner[k] = data[k] + row * walk.steps[axis][k]
            each_row(walk, axis + 1, inner, loop, extra)
    elif loop != NULL:
        loop(data, &walk.shape[axis], walk.steps[axis], extra)
    else:
        note_row(data[0], walk.shape[axis], walk.steps[axis][0], <Index>extra)
    return 0


cdef inline bint start_walk(Walk* walk, const Array* array) noexcept:
    cdef int axis
    walk.ndim, walk.count = array.nd, 0
    for axis in range(array.nd if array.nd <= MOST_AXES else 0):
        walk.shape[axis] = array.dimensions[axis]
    return 0 < array.nd <= MOST_AXES and join(walk, array, NULL)


cdef Index broadcast(Walk* walk, const Value** operands, int count) except -1:
    """Start a walk over their common shape, and return its size. 0 unless the order of NumPy's result is known.

    That of two axes is Fortran's if some operand has that order, and none has C's.
    """
    cdef Array* array
    cdef Index size = 1, length
    cdef int k, axis
    cdef bint has_c = False, has_other = False
    walk.ndim = walk.count = walk.is_fortran = 0
    for k in range(count):
        if operands[k].tag == ARRAY:
            array = array_of(operands[k])
            check_size(size_of(array))
            if array.nd > MOST_AXES:
                raise TooLarge("its arrays have many axes, so its statements are compiled on their own")
            if not array.nd:
                return 0
            walk.ndim, has_other = max(walk.ndim, array.nd), has_other or (array.nd > 1 and not is_in_c_order(array))
            if array.strides[array.nd - 1] >= CACHE_LINE and size_of(array) >= MOST_ELEMENTS // 2:
                save(-size_of(array))  # a stretch would share those loads among threads
            if array.nd == 2 and min(array.dimensions[0], array.dimensions[1]) > 1:
                if array.strides[0] and array.strides[1]:
                    has_c |= abs(array.strides[1]) <= abs(array.strides[0])
                    walk.is_fortran = not has_c
    if has_other and walk.ndim > 2:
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
    save(-size // 2)  # which a stretch would save
    return size


cdef bint join_operand(Walk* walk, const Value* operand, int dtype, double* room) noexcept:
    """A number is converted into `room`. An array must have the dtype."""
    if operand.tag != ARRAY:
        return convert(<char*>room, dtype, operand) and join(walk, NULL, <char*>room)
    return type_number(array_of(operand)) == dtype and join(walk, array_of(operand), NULL)


cdef int map_to_result(Walk* walk, Value* result, int dtype, Loop loop, void* data) except -1:
    if walk.is_fortran:
        swap_last_axes(walk)
    cdef Array* array = new_result(walk.ndim, walk.shape, dtype)
    join(walk, array, NULL)
    run_walk(walk, loop, data)
    if walk.is_fortran:
        array.dimensions[0], array.dimensions[1] = array.dimensions[1], array.dimensions[0]
        array.strides[0], array.strides[1] = array.strides[1], array.strides[0]
        array.flags ^= CONTIGUOUS
    return set_own_array(result, array)


cdef int map_numbers(const Kernel* kernel, Value* result, const Value** operands, int count) except -1:
    cdef double[MOST_OPERANDS][2] elements
    cdef char* data[MOST_OPERANDS]
    cdef Index[MOST_OPERANDS] steps
    cdef Index one = 1
    cdef int k
    for k in range(count):
        data[k], steps[k] = <char*>elements[k], 0
        if not convert(data[k], kernel.types[k], operands[k]):
            return 0
    data[count], steps[count] = <char*>elements[count], ITEMSIZE[kernel.types[count]]
    prepare(kernel)
    kernel.loop(data, &one, steps, kernel.data)
    return load(result, data[count], kernel.types[count])


cdef int map_arrays(const Kernel* kernel, Value* result, const Value** operands, int count) except -1:
    """An inexact loop gets the strides that NumPy would give it, since its bits may depend on them."""
    cdef double[MOST_OPERANDS][2] scalars
    cdef Walk walk
    cdef Array* array
    cdef Index size = broadcast(&walk, operands, count)
    cdef int k, contiguous = cnp.NPY_ARRAY_F_CONTIGUOUS if walk.is_fortran else cnp.NPY_ARRAY_C_CONTIGUOUS
    for k in range(count if size else 0):
        array = array_of(operands[k])
        if operands[k].tag == ARRAY and not kernel.is_exact:
            if size == 1 or not has_shape(array, walk.ndim, walk.shape):
                return 0
            if walk.ndim > 1 and not array.flags & contiguous:
                return 0
        if not join_operand(&walk, operands[k], kernel.types[k], scalars[k]):
            return 0
    if not size:
        return 0
    prepare(kernel)
    if kernel.is_inlined and walk.ndim <= 2:
        count_instructions(VECTOR_WEIGHT + size // 32)
        if max(walk.steps[walk.ndim - 1][0], walk.steps[walk.ndim - 1][count - 1]) <= 8:
            save(size // 2)  # which native code will save too, on contiguous rows
    return map_to_result(&walk, result, kernel.types[count], kernel.loop, kernel.data)


cdef int map_casts(const Kernel* kernel, Value* result, const Value** operands, int count) except -1:
    """NumPy's own casts are contiguous too. It may copy another operand beside them, which an inexact loop can tell."""
    cdef const Value* casts[MOST_OPERANDS]
    cdef Value[2] made
    cdef int k
    made[0].tag = made[1].tag = UNBOUND
    try:
        for k in range(count):
            if operands[k].tag == ARRAY and not kernel.is_exact:
                if not array_of(operands[k]).flags & cnp.NPY_ARRAY_C_CONTIGUOUS:
                    return 0
            casts[k] = as_type(made + k, operands[k], kernel.types[k])
        return map_arrays(kernel, result, casts, count)
    finally:
        release(made)
        release(made + 1)


cdef int elementwise(ufunc, Value* result, const Value* a, const Value* b) except -1:
    """`b` may be NULL."""
    cdef const Value* operands[2]
    cdef int k, count = 1 if b == NULL else 2, first = type_of(a), second = NO_TYPE if b == NULL else type_of(b)
    if first == NO_TYPE or (b != NULL and second == NO_TYPE):
        return map_lists(ufunc, result, a, b)
    if ufunc is FLOAT_ABSOLUTE and first == cnp.NPY_DOUBLE:  # whose loop calls a function for each element
        ufunc = UFUNCS[ABSOLUTE]
    cdef const Kernel* kernel = find_kernel(ufunc, first, second, NO_TYPE)
    operands[0], operands[1] = a, b
    if kernel.loop == NULL:
        return 0
    if a.tag != ARRAY and operands[count - 1].tag != ARRAY:
        return map_numbers(kernel, result, operands, count)
    for k in range(count):
        if operands[k].tag == ARRAY and type_of(operands[k]) != kernel.types[k]:
            return map_casts(kernel, result, operands, count)
    return map_arrays(kernel, result, operands, count)


cdef int map_lists(ufunc, Value* result, const Value* a, const Value* b) except -1:
    """Like `elementwise`, where NumPy would make arrays of the operands that are neither those nor numbers."""
    cdef Value[2] made
    made[0].tag = made[1].tag = UNBOUND
    try:
        a = as_array(made, a)
        if b != NULL:
            b = as_array(made + 1, b)
        is_known = type_of(a) != NO_TYPE and (b == NULL or type_of(b) != NO_TYPE)
        return is_known and elementwise(ufunc, result, a, b)
    finally:
        release(made)
        release(made + 1)


cdef int call_ufunc(Callee callee, Value* result, const Value** args, int count) except -1:
    return elementwise(callee.function, result, args[0], args[1] if count == 2 else NULL)


cdef extern from "choosing.h":
    void choose(char** data, const Index* count, const Index* steps, void* unused) noexcept


cdef int where(Callee callee, Value* result, const Value** operands, int count) except -1:
    """For a result of float64 or int64, or the positions in a mask."""
    cdef double[3][2] scalars
    cdef Walk walk
    cdef int k, first = type_of(operands[1]), second = type_of(operands[2])
    if is_missing(operands[1]) and is_missing(operands[2]):
        return positions(callee, result, operands, 1)
    cdef int dtype = cnp.NPY_DOUBLE
    if first != dtype and second != dtype:
        if first not in (LONG, WEAK + INT, WEAK + FLOAT) or second not in (LONG, WEAK + INT, WEAK + FLOAT):
            return 0
        dtype = dtype if first == WEAK + FLOAT or second == WEAK + FLOAT else LONG
    if operands[0].tag != ARRAY or max(operands[1].tag, operands[2].tag) > ARRAY:
        return 0
    cdef Index size = broadcast(&walk, operands, 3)
    if not size:
        return 0
    for k in range(3):
        if not join_operand(&walk, operands[k], dtype if k else cnp.NPY_BOOL, scalars[k]):
            return 0
    save(2 * NUMPY_CALL_GAIN)
    count_instructions((VECTOR_WEIGHT + size // 16) * (dtype == cnp.NPY_DOUBLE))
    return map_to_result(&walk, result, dtype, choose, NULL)


cdef int clip(Callee callee, Value* result, const Value** operands, int count) except -1:
    """Of float64, between two numbers. NumPy's loop knows which zero comes out."""
    cdef int k, dtype = type_of(operands[0])
    if dtype != cnp.NPY_DOUBLE and dtype != WEAK + FLOAT:
        return 0
    for k in range(1, 3):
        if not INT <= operands[k].tag <= FLOAT64 or not is_exact(operands[k]):
            return 0
    cdef const Kernel* kernel = find_kernel(CLIP, cnp.NPY_DOUBLE, cnp.NPY_DOUBLE, cnp.NPY_DOUBLE)
    if kernel.loop == NULL:
        return 0
    save(6 * NUMPY_CALL_GAIN)
    return (map_arrays if operands[0].tag == ARRAY else map_numbers)(kernel, result, operands, 3)


cdef inline double rounded(double number, double factor) noexcept:
    return libm.rint(number * factor) / factor


cdef void round_row(char** data, const Index* count, const Index* steps, void* factor) noexcept:
    cdef Index k
    for k in range(count[0]):
        (<double*>(data[1] + k * steps[1]))[0] = rounded((<double*>(data[0] + k * steps[0]))[0], (<double*>factor)[0])


cdef int round_to_digits(Callee callee, Value* result, const Value** args, int count) except -1:
    """NumPy's `round` of float64, which scales by a power of ten."""
    cdef double factor = 1
    cdef Walk walk
    if not (is_missing(args[1]) or (args[1].tag == INT and 0 <= args[1].i <= 22)):
        return 0
    for _ in range(0 if is_missing(args[1]) else args[1].i):
        factor *= 10
    save(5 * NUMPY_CALL_GAIN)
    if args[0].tag == FLOAT or args[0].tag == FLOAT64:
        return isless(libm.fabs(args[0].f), 1e280) and set_float(result, FLOAT64, rounded(args[0].f, factor))
    if not is_flat(args[0]) or type_of(args[0]) != cnp.NPY_DOUBLE or not broadcast(&walk, args, 1):
        return 0
    return join(&walk, array_of(args[0]), NULL) and map_to_result(&walk, result, cnp.NPY_DOUBLE, round_row, &factor)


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
    return (low[0] < high[1] and low[1] < high[0]) or may_be_mapped_twice(b, a)


cdef int note_array(Array* target) except -1:
    cdef Walk walk
    check_size(size_of(target) // 8)
    if not start_walk(&walk, target):
        refuse("it writes to an array of no axes or of many")
    return prepare_write(target, bytes_of(target)) and run_walk(&walk, NULL, <void*>ITEMSIZE[type_number(target)])


cdef void copy_items(char** data, const Index* count, const Index* steps, void* itemsize) noexcept:
    copy_row(data[0], steps[0], data[1], steps[1], count[0], <Index>itemsize)


cdef bint is_same_view(Array* a, Array* b) noexcept:
    cdef int axis
    if a.data != b.data or type_number(a) != type_number(b) or not has_shape(a, b.nd, b.dimensions):
        return False
    for axis in range(a.nd):
        if a.strides[axis] != b.strides[axis]:
            return False
    return True


cdef inline bint has_own_elements(Array* array) noexcept:
    """Whether no two share their memory, so that it does not matter in which order they are written."""
    return array.flags & CONTIGUOUS or is_in_c_order(array)


cdef bint fill_from_items(Array* target, items) except -1:
    """A vector, from as many numbers. If it stops at an item, NumPy will write those before it again."""
    cdef Value item
    cdef Index k
    cdef bint is_done = target.nd == 1 and target.dimensions[0] == PySequence_Fast_GET_SIZE(items)
    item.tag = UNBOUND
    for k in range(target.dimensions[0] if is_done else 0):
        unbox(&item, <object>PySequence_Fast_GET_ITEM(items, k))
        is_done = is_done and assign_element(target.data + k * target.strides[0], type_number(target), &item)
    release(&item)
    save(NUMPY_CALL_GAIN * is_done)
    return is_done


cdef int fill(Array* target, const Value* value) except -1:
    """`target[...] = value`."""
    cdef double[2] scalar
    cdef Walk walk
    cdef int dtype = type_number(target)
    if value.tag == ARRAY and is_same_view(array_of(value), target):  # as after `a[i] += b`
        prepare_write(target, 0)
        return 1
    check_size(size_of(target))
    note_array(target)
    if (holds(value, tuple) or holds(value, list)) and fill_from_items(target, <object>value.o):
        return 1
    if (value.tag == ARRAY and may_overlap(array_of(value), target)) or not has_own_elements(target):
        return assign_by_numpy(target, value)
    if not start_walk(&walk, target) or not join_operand(&walk, value, dtype, scalar):
        return assign_by_numpy(target, value)
    run_walk(&walk, copy_items, <void*>ITEMSIZE[dtype])
    save(ELEMENT_GAIN)
    return 1


cdef int on_arrays(int operation, Value* result, const Value* a, const Value* b) except -1:
    """At least one operand is an array."""
    if operation == MATMUL:
        return matmul(result, a, b)
    if operation != POWER:
        return elementwise(UFUNCS[operation], result, a, b)
    check_size(size_of(array_of(a if a.tag == ARRAY else b)))
    if b.tag == INT and b.i == 2 and type_number(array_of(a)) != cnp.NPY_BOOL:
        return elementwise(SQUARE, result, a, NULL)
    if b.tag == FLOAT and b.f == 0.5 and type_number(array_of(a)) == cnp.NPY_DOUBLE:
        return elementwise(SQUARE_ROOT, result, a, NULL)
    if a.tag != ARRAY or (is_number(b) and (not -1 <= as_double(b) <= 2 or libm.fmod(as_double(b), 0.5))):
        return elementwise(UFUNCS[POWER], result, a, b)  # for which `**` has no shortcut
    return 0


cdef int update_directly(int operation, Array* array, const Value* value) except -1:
    """With no temporary, if the loop is exact and reads nothing that it has written."""
    cdef double[2] scalar
    cdef Walk walk
    cdef int dtype = type_number(array)
    if operation > DIVIDE or type_of(value) == NO_TYPE or size_of(array) < 2 or not has_own_elements(array):
        return 0
    if value.tag == ARRAY and (array_of(value).nd > array.nd or may_overlap(array_of(value), array)):
        return 0
    cdef const Kernel* kernel = find_kernel(UFUNCS[operation], dtype, type_of(value), NO_TYPE)
    if kernel.loop == NULL or not kernel.is_exact or not kernel.types[0] == kernel.types[2] == dtype:
        return 0
    if not start_walk(&walk, array) or not join_operand(&walk, value, kernel.types[1], scalar):
        return 0
    join(&walk, array, NULL)
    note_array(array)
    prepare(kernel)
    count_instructions(VECTOR_WEIGHT)
    return 1 + run_walk(&walk, kernel.loop, kernel.data)


cdef int update(int operation, const Value* target, const Value* value) except -1:
    """An array's augmented assignment."""
    cdef Value result, narrowed
    cdef Array* array = array_of(target)
    cdef Array* made
    check_size(size_of(array))
    if update_directly(operation, array, value):
        return 1
    result.tag = narrowed.tag = UNBOUND
    try:
        if operation != MATMUL and is_in_c_order(array) and on_arrays(operation, &result, target, value):
            made = array_of(&result)
            is_narrowed = type_number(made) == cnp.NPY_DOUBLE and type_number(array) == cnp.NPY_FLOAT
            if (is_narrowed or type_number(made) == type_number(array)) and has_shape(made, array.nd, array.dimensions):
                return fill(array, as_type(&narrowed, &result, type_number(array)))
    finally:
        release(&result)
        release(&narrowed)
    note_array(array)
    check_errors()
    IN_PLACE_FUNCTIONS[operation](box(target), plain(value))
    clear_errors()
    return 1
