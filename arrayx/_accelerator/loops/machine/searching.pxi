# Masks, positions and extremes of small arrays. A function returns 0 for what it leaves to NumPy's own.

cdef inline bint is_flat(const Value* value) noexcept:
    """Whether it is a small array whose elements follow one another at one step, in C order."""
    cdef Array* array = array_of(value)
    if value.tag != ARRAY or not array.nd or not 0 < size_of(array) <= MOST_ELEMENTS:
        return False
    return array.nd == 1 or array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS


cdef inline Index flat_step(Array* array) noexcept:
    return array.strides[0] if array.nd == 1 else ITEMSIZE[type_number(array)]


cdef inline bint is_mask(const Value* value) noexcept:
    return is_flat(value) and type_number(array_of(value)) == cnp.NPY_BOOL


cdef inline bint is_mask_of(const Value* mask, const Value* value) noexcept:
    cdef Array* array = array_of(value)
    return is_mask(mask) and is_flat(value) and has_shape(array_of(mask), array.nd, array.dimensions)


cdef Index count_true(Array* mask) noexcept:
    cdef const char* tests = mask.data
    cdef Index k, count = 0, step = flat_step(mask)
    for k in range(size_of(mask)):
        count += tests[k * step] != 0
    return count


cdef int count_mask(Callee callee, Value* result, const Value** args, int count) except -1:
    if not is_mask(args[0]):
        return 0
    save(2 * NUMPY_CALL_GAIN)
    return set_integer(result, NUMPY_INT, count_true(array_of(args[0])), LONG)


cdef int search(Callee callee, Value* result, const Value** args, int count) except -1:
    """`any`, which looks for True, or `all`."""
    if not is_mask(args[0]):
        return 0
    cdef Array* x = array_of(args[0])
    cdef Index k = 0, size = size_of(x), step = flat_step(x)
    while k < size and (x.data[k * step] != 0) != callee.number:
        k += 1
    save(4 * NUMPY_CALL_GAIN)
    return set_integer(result, NUMPY_BOOL, (k < size) == callee.number, 0)


cdef int positions(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of the true elements of a vector. NumPy's functions all give views, each of a matrix of its own shape."""
    if not is_mask(args[0]) or array_of(args[0]).nd != 1:
        return 0
    cdef Index[2] shape = [1, 1]
    cdef Index found = find_offsets(args[0], array_of(args[0]).dimensions[0], 1)
    cdef Value made
    made.tag, shape[<int>(callee.detail == "argwhere")] = UNBOUND, found
    make_array(&made, 2, shape, LONG)
    memcpy(array_of(&made).data, offsets, 8 * found)
    save(2 * NUMPY_CALL_GAIN)
    if callee.detail == "argwhere":
        try:
            return transpose(result, array_of(&made))
        finally:
            release(&made)
    first_column(result, &made)
    return callee.detail == "flatnonzero" or set_reference(result, OBJECT, (box(result),))


cdef Index find_extreme(int operation, Array* array) noexcept:
    """Of float64 or int64. The first NaN wins."""
    cdef const char* best = array.data
    cdef const char* data
    cdef Index k, found = 0, step = flat_step(array)
    for k in range(size_of(array)):
        data = array.data + k * step
        if type_number(array) == LONG:
            if compare_integers(operation, (<int64_t*>data)[0], (<int64_t*>best)[0]):
                best, found = data, k
        elif libm.isnan((<double*>data)[0]):
            return k
        elif compare_floats(operation, (<double*>data)[0], (<double*>best)[0]):
            best, found = data, k
    return found


cdef int position_of_extreme(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef Value made
    made.tag = UNBOUND
    try:
        a = as_array(&made, args[0])
        if not is_flat(a) or (type_of(a) != cnp.NPY_DOUBLE and type_of(a) != LONG):
            return 0
        save(2 * NUMPY_CALL_GAIN - size_of(array_of(a)))
        return set_integer(result, NUMPY_INT, find_extreme(GREATER if callee.number else LESS, array_of(a)), LONG)
    finally:
        release(&made)


cdef int unique(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of int64. Of floats, which of two zeros stays would depend on NumPy's way to sort."""
    cdef Value made
    cdef Index k, kept = 1
    if not is_flat(args[0]) or type_of(args[0]) != LONG:
        return 0
    made.tag = UNBOUND
    try:
        if not copy_array(&made, array_of(args[0]), flattens=True):
            return 0
        cnp.PyArray_Sort(<cnp.ndarray>made.o, 0, cnp.NPY_QUICKSORT)
        numbers = <int64_t*>array_of(&made).data
        for k in range(1, size_of(array_of(&made))):
            numbers[kept], kept = numbers[k], kept + (numbers[k] != numbers[kept - 1])
        set_own_array(result, new_result(1, &kept, LONG))
        memcpy(array_of(result).data, numbers, 8 * kept)
        save(10 * NUMPY_CALL_GAIN)
        return 1
    finally:
        release(&made)
