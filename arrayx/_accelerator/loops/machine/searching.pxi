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


cdef int count_mask(Value* result, const Value* mask) noexcept:
    if not is_mask(mask):
        return 0
    save(2 * NUMPY_CALL_GAIN)
    return set_integer(result, NUMPY_INT, count_true(array_of(mask)), LONG)


cdef int search(Value* result, const Value* mask, bint wanted) noexcept:
    """`any`, or for False `all`."""
    if not is_mask(mask):
        return 0
    cdef Array* x = array_of(mask)
    cdef Index k = 0, size = size_of(x), step = flat_step(x)
    while k < size and (x.data[k * step] != 0) != wanted:
        k += 1
    save(4 * NUMPY_CALL_GAIN)
    return set_integer(result, NUMPY_BOOL, (k < size) == wanted, 0)


cdef int compress(Value* result, const Value* source, const Value* mask) except -1:
    """`source[mask]`, for elements of 8 bytes. Each is stored, and kept only if chosen, so that nothing branches."""
    if not is_mask_of(mask, source) or ITEMSIZE[type_number(array_of(source))] != 8:
        return 0
    cdef const char* tests = array_of(mask).data
    cdef const char* data = array_of(source).data
    cdef Index found = 0, count = count_true(array_of(mask))
    cdef Index test_step = flat_step(array_of(mask)), step = flat_step(array_of(source))
    if not count:
        return 0
    cdef Array* chosen = new_result(1, &count, type_number(array_of(source)))
    cdef char* target = chosen.data
    while found < count:
        memcpy(target + 8 * found, data, 8)
        found, tests, data = found + (tests[0] != 0), tests + test_step, data + step
    save(2 * NUMPY_CALL_GAIN)
    return set_own_array(result, chosen)


cdef int positions(Value* result, const Value* mask, str name) except -1:
    """Of the true elements of a vector. NumPy's functions all give views, each of a matrix of its own shape."""
    if not is_mask(mask) or array_of(mask).nd != 1:
        return 0
    cdef Array* tests = array_of(mask)
    cdef Index k = 0, found = 0, count = count_true(tests)
    cdef Index[2] shape = [1, 1]
    cdef Value made
    if not count:
        return 0
    made.tag, shape[<int>(name == "argwhere")] = UNBOUND, count
    set_own_array(&made, new_result(2, shape, LONG))
    while found < count:
        (<int64_t*>array_of(&made).data)[found] = k
        found, k = found + (tests.data[k * tests.strides[0]] != 0), k + 1
    save(2 * NUMPY_CALL_GAIN)
    if name == "argwhere":
        try:
            return transpose(result, array_of(&made))
        finally:
            release(&made)
    first_column(result, &made)
    return name == "flatnonzero" or set_reference(result, OBJECT, (box(result),))


cdef inline bint beats(bint is_greatest, double a, double b) noexcept:
    return isless(b, a) if is_greatest else isless(a, b)


cdef int find_extreme(Value* result, const Value* a, bint is_greatest) noexcept:
    """`argmax` or `argmin`. The first NaN wins."""
    if not is_flat(a) or (type_of(a) != cnp.NPY_DOUBLE and type_of(a) != LONG):
        return 0
    cdef const char* data = array_of(a).data
    cdef Index k, best = 0, step = flat_step(array_of(a))
    cdef double number
    for k in range(size_of(array_of(a))):
        if type_of(a) == LONG:
            if compare_integers(GREATER if is_greatest else LESS, (<int64_t*>(data + k * step))[0],
                                (<int64_t*>(data + best * step))[0]):
                best = k
            continue
        number = (<double*>(data + k * step))[0]
        if libm.isnan(number):
            best = k
            break
        if beats(is_greatest, number, (<double*>(data + best * step))[0]):
            best = k
    save(2 * NUMPY_CALL_GAIN - size_of(array_of(a)))
    return set_integer(result, NUMPY_INT, best, LONG)


cdef int fold(int operation, Value* result, const Value* a) except -1:
    """Python's own `sum`, `min` or `max` of a vector."""
    cdef Value total, item, test
    cdef Array* x = array_of(a)
    cdef Index k
    if a.tag != ARRAY or x.nd != 1 or not 0 < x.dimensions[0] <= 8 * MOST_ELEMENTS:
        return 0
    if type_number(x) != cnp.NPY_DOUBLE and type_number(x) != cnp.NPY_FLOAT and not HIGHEST[type_number(x)]:
        return 0
    save(x.dimensions[0] * ELEMENT_GAIN // 4)
    if type_number(x) == cnp.NPY_DOUBLE:
        return set_float(result, FLOAT64, fold_floats(operation, x.data, x.dimensions[0], x.strides[0]))
    total.tag = item.tag = test.tag = UNBOUND
    set_integer(&total, INT, 0, 0)
    for k in range(x.dimensions[0]):
        load(&item, x.data + k * x.strides[0], type_number(x))
        if operation == ADD:
            if not on_any_numbers(ADD, &total, &total, &item):
                return 0
        elif k == 0 or (on_any_numbers(operation, &test, &item, &total) and test.i):
            copy(&total, &item)
    copy(result, &total)
    return 1


cdef double fold_floats(int operation, const char* data, Index count, Index step) noexcept:
    cdef double number, total = 0 if operation == ADD else (<double*>data)[0]
    cdef Index k
    for k in range(count):
        number = (<double*>(data + k * step))[0]
        if operation == ADD:
            total += number
        elif beats(operation == GREATER, number, total):
            total = number
    return total
