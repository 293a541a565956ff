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
    """As a view, of a vector or a column that has just been made, which it lets go of."""
    cdef Array* array = array_of(made)
    try:
        return new_view(result, array, array.data, 1, array.dimensions, &ITEMSIZE[type_number(array)])
    finally:
        release(made)


cdef int count_taken(const Key* key, int first) noexcept:
    """The axes that its parts take, from the `first` on."""
    cdef int k, count = 0
    for k in range(first, key.count):
        count += key.parts[k].stop != NULL or not is_none(key.parts[k].start)
    return count


cdef int find_view(Value* result, Array* array, const Key* key) except -1:
    """For a key of integers, slices, None and one Ellipsis that leaves an axis."""
    cdef Index[MOST_AXES] shape, strides
    cdef char* data = array.data
    cdef const Part* part
    cdef int k = 0, axis = 0, ndim = 0, resumes = -1  # the axis at which the key does, after an Ellipsis
    while k < key.count or axis < array.nd:
        part = key.parts + k if k < key.count and axis >= resumes else NULL
        k += part != NULL
        if part != NULL and part.stop == NULL and part.start.tag == OBJECT and part.start.o == <PyObject*>Ellipsis:
            if resumes >= 0:
                return 0
            resumes = max(array.nd - count_taken(key, k), axis)
            continue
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
        if part != NULL and not slice_axis(part, &data, shape + ndim, strides + ndim):
            return 0
        axis, ndim = axis + 1, ndim + 1
    return new_view(result, array, data, ndim, shape, strides) if ndim else 0


cdef inline bint slice_axis(const Part* part, char** data, Index* length, Index* stride) noexcept:
    cdef Index start, stop, step
    if not (read_bound(part.step, &step, 1) and -EXACT < step < EXACT and step != 0):
        return False
    if not read_bound(part.start, &start, 0 if step > 0 else INT64_MAX):
        return False
    if not read_bound(part.stop, &stop, INT64_MAX if step > 0 else INT64_MIN):
        return False
    length[0] = PySlice_AdjustIndices(length[0], &start, &stop, step)
    if length[0]:
        data[0], stride[0] = data[0] + start * stride[0], stride[0] * step
    return True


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


cdef int call_transpose(Callee callee, Value* result, const Value** args, int count) except -1:
    return args[0].tag == ARRAY and transpose(result, array_of(args[0]))


cdef int flip(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of a vector."""
    cdef Array* vector = array_of(args[0])
    if args[0].tag != ARRAY or vector.nd != 1 or not vector.dimensions[0]:
        return 0
    cdef Index length = vector.dimensions[0], step = -vector.strides[0]
    return new_view(result, vector, vector.data - (length - 1) * step, 1, &length, &step)


cdef inline object box_part(const Part* part):
    return plain(part.start) if part.stop == NULL else slice(plain(part.start), plain(part.stop), plain(part.step))


cdef object box_key(const Key* key):
    cdef int k
    if not key.is_tuple:
        return box_part(key.parts)
    parts = PyTuple_New(key.count)
    for k in range(key.count):
        put_in_new(parts, k, box_part(key.parts + k))
    return parts


cdef inline void put_in_new(sequence, Index position, item) noexcept:
    """No code runs that could see it half filled, since the collector is off."""
    Py_INCREF(item)
    PySequence_Fast_ITEMS(sequence)[position] = <PyObject*>item


cdef char* find_by_tuple(const Array* array, const Key* key) except? NULL:
    """The element, for a key that is one variable with a tuple of integers."""
    cdef Value part
    cdef char* data = array.data
    cdef const Value* given = key.parts[0].start
    cdef int axis
    cdef bint is_inside
    if key.is_tuple or key.parts[0].stop != NULL or not holds(given, tuple):
        return NULL
    if len(<tuple>given.o) != array.nd or not array.nd:
        return NULL
    for axis in range(array.nd):
        part.tag = UNBOUND
        unbox(&part, (<tuple>given.o)[axis])
        is_inside = is_index(&part) and move_to(&data, array, axis, part.i)
        release(&part)
        if not is_inside:
            return NULL
    return data


cdef int index_array(Value* result, const Value* container, const Key* key) except -1:
    """For a key that is not plainly an element's."""
    cdef Array* array = array_of(container)
    cdef char* element
    if find_view(result, array, key) or gather(result, container, key):
        return 1
    element = find_by_tuple(array, key)
    if element != NULL:
        return load(result, element, type_number(array))
    check_errors()
    cdef int64_t start = time_if_large(container)
    adopt(result, box(container)[box_key(key)])
    return end_call(start)


cdef inline int store_element(Array* array, char* element, const Value* value) except -1:
    cdef int dtype = type_number(array)
    if prepare_write(array, 8):
        note_row(element, 1, 0, ITEMSIZE[dtype])
    save(ELEMENT_GAIN)
    return assign_element(element, dtype, value)


cdef bint is_basic(key) except -1:
    """Whether it has only integers, slices, None and Ellipsis."""
    for part in key if type(key) is tuple else (key,):
        if type(part) not in (int, NUMPY_INTEGER, slice) and part is not None and part is not Ellipsis:
            return False
    return True


cdef int assign_array(const Value* container, const Key* key, const Value* value) except -1:
    cdef Array* array = array_of(container)
    cdef char* element = find_element(array, key)
    cdef Value view
    view.tag = UNBOUND
    if element == NULL:
        element = find_by_tuple(array, key)
    if element != NULL and store_element(array, element, value):
        return 1
    try:
        if element == NULL and not find_view(&view, array, key):
            if scatter(container, key, value):
                return 1
            if is_basic(boxed := box_key(key)):
                unbox(&view, box(container)[boxed])
        if view.tag == ARRAY:
            return fill(array_of(&view), value)
    finally:
        release(&view)
    if element == NULL:
        note_array(array)
    check_errors()
    box(container)[box_key(key)] = plain(value)
    clear_errors()
    return 1
