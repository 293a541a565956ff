# Elements and views of arrays, checked as NumPy checks them. An index out of bounds is left to NumPy, which raises.

cdef enum:
    CONTIGUOUS = cnp.NPY_ARRAY_C_CONTIGUOUS | cnp.NPY_ARRAY_F_CONTIGUOUS

cdef struct Part:  # of a key. A slice has all three, and anything else only the first
    const Value* start
    const Value* stop
    const Value* step

cdef struct Key:
    Part* parts
    int count
    bint is_tuple


cdef inline bint is_index(const Value* value) noexcept:
    return value.tag == INT or value.tag == NUMPY_INT


cdef inline bint is_none(const Value* value) noexcept:
    return value.tag == OBJECT and value.o == <PyObject*>None


cdef inline bint move_to(char** data, const Array* array, int axis, int64_t index) noexcept:
    if index < 0:
        index += array.dimensions[axis]
    if <uint64_t>index >= <uint64_t>array.dimensions[axis]:
        return False
    data[0] += index * array.strides[axis]
    return True


cdef inline char* find_element(const Array* array, const Key* key) noexcept:
    cdef char* data = array.data
    cdef const Part* part
    cdef int axis
    if key.count != array.nd:
        return NULL
    for axis in range(key.count):
        part = key.parts + axis
        if part.stop != NULL or not is_index(part.start) or not move_to(&data, array, axis, part.start.i):
            return NULL
    return data


cdef int new_view(Value* result, Array* array, char* data, int ndim, const Index* shape,
                  const Index* strides) except -1:
    save(VIEW_GAIN)
    count_instructions(VIEW_WEIGHT)
    cdef Array* view = take_spare(ndim, 0, array.descr)
    cdef int axis
    for axis in range(ndim):
        view.dimensions[axis], view.strides[axis] = shape[axis], strides[axis]
    view.data, view.flags = data, array.flags & (cnp.NPY_ARRAY_WRITEABLE | cnp.NPY_ARRAY_ALIGNED)
    if ndim > 1:
        update_flags(<cnp.PyArrayObject*>view, CONTIGUOUS)
    elif shape[0] < 2 or strides[0] == ITEMSIZE[type_number(view)]:
        view.flags |= CONTIGUOUS
    Py_XINCREF(<PyObject*>array)
    set_base(<cnp.PyArrayObject*>view, <PyObject*>array)
    return set_own_array(result, view)


cdef int first_column(Value* result, Value* made) except -1:
    """As a view, of an array that has just been made, which it lets go of."""
    cdef Array* array = array_of(made)
    try:
        return new_view(result, array, array.data, 1, array.dimensions, array.strides)
    finally:
        release(made)


cdef int find_view(Value* result, Array* array, const Key* key) except -1:
    """For a key of integers, slices and None that leaves an axis."""
    cdef Index[MOST_AXES] shape, strides
    cdef Index start, stop, step
    cdef char* data = array.data
    cdef const Part* part
    cdef int k = 0, axis = 0, ndim = 0
    while k < key.count or axis < array.nd:
        part, k = key.parts + k if k < key.count else NULL, k + 1
        if part != NULL and part.stop == NULL and is_index(part.start):
            if axis == array.nd or not move_to(&data, array, axis, part.start.i):
                return 0
            axis += 1
            continue
        if ndim == MOST_AXES:
            return 0
        if part != NULL and part.stop == NULL:
            if not is_none(part.start):
                return 0
            shape[ndim], strides[ndim], ndim = 1, 0, ndim + 1
            continue
        if axis == array.nd:
            return 0
        shape[ndim], strides[ndim] = array.dimensions[axis], array.strides[axis]
        if part != NULL:
            if not (read_bound(part.step, &step, 1) and -EXACT < step < EXACT and step != 0):
                return 0
            if not read_bound(part.start, &start, 0 if step > 0 else INT64_MAX):
                return 0
            if not read_bound(part.stop, &stop, INT64_MAX if step > 0 else INT64_MIN):
                return 0
            shape[ndim] = PySlice_AdjustIndices(shape[ndim], &start, &stop, step)
            if shape[ndim]:
                data, strides[ndim] = data + start * strides[ndim], strides[ndim] * step
        axis, ndim = axis + 1, ndim + 1
    return new_view(result, array, data, ndim, shape, strides) if ndim else 0


cdef inline bint read_bound(const Value* value, Index* bound, Index default) noexcept:
    bound[0] = value.i if is_index(value) else default
    return is_index(value) or is_none(value)


cdef int transpose(Value* result, Array* array) except -1:
    cdef Index[MOST_AXES] shape, strides
    cdef int axis
    if not 0 < array.nd <= MOST_AXES:
        return unbox(result, (<object><PyObject*>array).T)
    for axis in range(array.nd):
        shape[axis], strides[axis] = array.dimensions[array.nd - 1 - axis], array.strides[array.nd - 1 - axis]
    return new_view(result, array, array.data, array.nd, shape, strides)


cdef int flip(Value* result, Array* vector) except -1:
    cdef Index length = vector.dimensions[0], step = -vector.strides[0]
    return new_view(result, vector, vector.data - (length - 1) * step, 1, &length, &step) if length else 0


cdef int take(Value* result, Array* vector, const Key* key) except -1:
    """For a key that is a vector of indices."""
    cdef const Value* given = key.parts[0].start
    cdef Array* indices = array_of(given)
    cdef Value made, index
    cdef char* element
    if key.count != 1 or key.parts[0].stop != NULL or given.tag != ARRAY or indices.nd != 1 or vector.nd != 1:
        return 0
    cdef Index k, count = indices.dimensions[0], itemsize = ITEMSIZE[type_number(vector)]
    if not HIGHEST[type_number(indices)] or not 0 < count <= MOST_ELEMENTS:
        return 0
    made.tag = index.tag = UNBOUND
    set_own_array(&made, new_result(1, &count, type_number(vector)))
    for k in range(count):
        element = vector.data
        load(&index, indices.data + k * indices.strides[0], type_number(indices))
        if not move_to(&element, vector, 0, index.i):
            release(&made)
            return 0
        copy_row(array_of(&made).data + k * itemsize, 0, element, 0, 1, itemsize)
    return set_own_array(result, array_of(&made))


cdef object box_key(const Key* key):
    cdef const Part* part
    if not key.is_tuple and key.parts[0].stop == NULL:
        return plain(key.parts[0].start)
    parts = []
    for part in key.parts[:key.count]:
        is_slice = part.stop != NULL
        parts.append(slice(plain(part.start), plain(part.stop), plain(part.step)) if is_slice else plain(part.start))
    return tuple(parts) if key.is_tuple else parts[0]


cdef char* find_by_tuple(const Array* array, const Key* key) except? NULL:
    """The element, for a key that is one variable with a tuple of integers."""
    cdef Value part
    cdef char* data = array.data
    cdef const Value* given = key.parts[0].start
    cdef int axis
    if key.is_tuple or key.parts[0].stop != NULL or given.tag != OBJECT or type(<object>given.o) is not tuple:
        return NULL
    if len(<tuple>given.o) != array.nd or not array.nd:
        return NULL
    for axis in range(array.nd):
        part.tag = UNBOUND
        unbox(&part, (<tuple>given.o)[axis])
        if not is_index(&part) or not move_to(&data, array, axis, part.i):
            release(&part)
            return NULL
    return data


cdef int index_array(Value* result, const Value* container, const Key* key) except -1:
    """For a key that is not plainly an element's."""
    cdef Array* array = array_of(container)
    cdef char* element
    if find_view(result, array, key) or take(result, array, key):
        return 1
    if key.count == 1 and key.parts[0].stop == NULL and compress(result, container, key.parts[0].start):
        return 1
    element = find_by_tuple(array, key)
    if element != NULL:
        return load(result, element, type_number(array))
    check_errors()
    adopt(result, box(container)[box_key(key)])
    return check_time()


cdef inline int store_element(Array* array, char* element, const Value* value) except -1:
    cdef int dtype = type_number(array)
    prepare_write(array)
    note_row(element, 1, 0, ITEMSIZE[dtype])
    save(ELEMENT_GAIN)
    return convert(element, dtype, value)


cdef int assign_array(const Value* container, const Key* key, const Value* value) except -1:
    cdef Array* array = array_of(container)
    cdef char* element = find_element(array, key)
    cdef Value view
    view.tag = UNBOUND
    if element == NULL:
        element = find_by_tuple(array, key)
    try:
        if element != NULL:
            if store_element(array, element, value):
                return 1
        elif not find_view(&view, array, key):
            note_array(array)
        elif fill(array_of(&view), value):
            return 1
        else:
            note_array(array_of(&view))
    finally:
        release(&view)
    check_errors()
    natives.call(operator.setitem, (box(container), box_key(key), plain(value)), {})
    clear_errors()
    return 1
