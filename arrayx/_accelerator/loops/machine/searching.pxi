# Masks, positions and extremes of small arrays. A function returns 0 for what it leaves to NumPy's own.

cdef enum:
    MOST_SCANNED = 256  # elements, beyond which NumPy is quicker with its search by bisection


cdef inline bint has_one_step(const Array* array) noexcept:
    """From each element to the next, in C order."""
    return array.nd == 1 or array.flags & cnp.NPY_ARRAY_C_CONTIGUOUS


cdef inline bint is_flat(const Value* value) noexcept:
    """Whether it is a small array in C order."""
    cdef Array* array = array_of(value)
    return value.tag == ARRAY and array.nd and 0 < size_of(array) <= MOST_ELEMENTS and has_one_step(array)


cdef inline Index flat_step(Array* array) noexcept:
    return array.strides[0] if array.nd == 1 else ITEMSIZE[type_number(array)]


cdef inline bint is_mask(const Value* value) noexcept:
    return is_flat(value) and type_number(array_of(value)) == cnp.NPY_BOOL


cdef inline bint is_mask_of(const Value* mask, const Value* value) noexcept:
    cdef Array* array = array_of(value)
    return is_mask(mask) and is_flat(value) and has_shape(array_of(mask), array.nd, array.dimensions)


cdef Index count_true(Array* mask) noexcept:
    cdef const char* tests = mask.data
    cdef Index k, count = 0, size = size_of(mask), step = flat_step(mask)
    for k in range(size):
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


cdef Index list_true(const char* tests, Index length, Index step) noexcept:
    """Put the places of up to `MOST_ELEMENTS` in `offsets`. Each is stored, so that only empty words branch."""
    cdef Index k, start, count = 0
    cdef uint64_t word = 1
    for start in range(0, length, 8):
        if step == 1 and start + 8 <= length:
            memcpy(&word, tests + start, 8)
            if not word:
                continue
        for k in range(start, min(start + 8, length)):
            offsets[count], count = k, count + (tests[k * step] != 0)
    return count


cdef int write_positions(Array* mask, int ndim, Array* table, bint is_by_axis) except -1:
    """The table has a row, or else a column, for each axis. If `ndim` is 1, the mask counts as a vector."""
    cdef Index[MOST_AXES] index
    cdef Index total = table.dimensions[<int>is_by_axis], size = size_of(mask), step = flat_step(mask)
    cdef Index across = total if is_by_axis else 1, down = 1 if is_by_axis else ndim
    cdef Index row = size if ndim == 1 else mask.dimensions[ndim - 1], done = 0, written = 0, length, found, k
    cdef int64_t* places
    cdef int axis
    memset(index, 0, sizeof(index))
    while written < total:
        length = min(row - index[ndim - 1], <Index>MOST_ELEMENTS)
        found = list_true(mask.data + done * step, length, step) if done < size else total + 1
        if written + found > total:
            refuse("another thread has changed its mask")
        for axis in range(ndim):
            places = <int64_t*>table.data + written * down + axis * across
            for k in range(found):
                places[k * down] = index[axis] + (offsets[k] if axis == ndim - 1 else 0)
        done, written, index[ndim - 1] = done + length, written + found, index[ndim - 1] + length
        for axis in range(ndim - 1, 0, -1):
            if index[axis] == mask.dimensions[axis]:
                index[axis], index[axis - 1] = 0, index[axis - 1] + 1
    return 0


cdef inline bint can_list(Array* mask) noexcept:
    """NumPy is as quick with a long vector."""
    if type_number(mask) != cnp.NPY_BOOL or not 0 < mask.nd <= MOST_AXES or not size_of(mask):
        return False
    return has_one_step(mask) and (mask.nd > 1 or size_of(mask) <= MOST_ELEMENTS)


def nonzero(cnp.ndarray mask not None):
    """The method of that name, for a stretch."""
    cdef Index found = count_true(<Array*>mask) if can_list(<Array*>mask) else 0
    if not found:
        return mask.nonzero()
    table = np.empty((found, cnp.PyArray_NDIM(mask)), np.int64)
    write_positions(<Array*>mask, cnp.PyArray_NDIM(mask), <Array*>table, is_by_axis=False)
    return tuple(table.T)


cdef int positions(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of the true elements of a mask. NumPy's functions all give views, each of a table of its own shape."""
    cdef Array* mask = array_of(args[0])
    if args[0].tag != ARRAY or not can_list(mask):
        return 0
    cdef bint is_by_axis = callee.detail == "argwhere"
    cdef int axis, ndim = 1 if callee.detail == "flatnonzero" else mask.nd
    cdef Index found = count_true(mask), stride = 8 * ndim
    cdef Index[2] shape = [ndim if is_by_axis else found, found if is_by_axis else ndim]
    cdef Value made
    made.tag = UNBOUND
    try:
        make_array(&made, 2, shape, LONG)
        write_positions(mask, ndim, array_of(&made), is_by_axis)
        save(2 * NUMPY_CALL_GAIN + min(size_of(mask), 1 << 20) * (ndim > 1))
        count_instructions(size_of(mask) // 16)
        if is_by_axis:
            return transpose(result, array_of(&made))
        columns = []
        for axis in range(ndim):
            new_view(result, array_of(&made), array_of(&made).data + 8 * axis * (found > 0), 1, &found, &stride)
            columns.append(box(result))
        return callee.detail == "flatnonzero" or set_reference(result, OBJECT, tuple(columns))
    finally:
        release(&made)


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


cdef int searchsorted(Callee callee, Value* result, const Value** args, int count) except -1:
    """For a number in a short vector of float64. If that is not sorted, the answer depends on NumPy's way to search."""
    cdef Array* x = array_of(args[0])
    if not is_flat(args[0]) or type_of(args[0]) != cnp.NPY_DOUBLE or x.nd != 1 or x.dimensions[0] > MOST_SCANNED:
        return 0
    if not INT <= args[1].tag <= FLOAT64 or not is_exact(args[1]) or libm.isnan(as_double(args[1])):
        return 0
    if not is_missing(args[2]) and not (holds(args[2], str) and box(args[2]) in ("left", "right")):
        return 0
    cdef int comparison = LESS if is_missing(args[2]) or box(args[2]) == "left" else LESS_EQUAL
    cdef double wanted = as_double(args[1]), previous = -libm.INFINITY, element
    cdef Index k, before = 0
    for k in range(x.dimensions[0]):
        element = (<double*>(x.data + k * x.strides[0]))[0]
        if not islessequal(previous, element):
            return 0
        previous, before = element, before + compare_floats(comparison, element, wanted)
    save(2 * NUMPY_CALL_GAIN)
    return set_integer(result, NUMPY_INT, before, LONG)
