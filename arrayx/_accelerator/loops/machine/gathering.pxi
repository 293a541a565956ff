# Indexing by one mask, or by vectors of indices. Other such keys, and any index out of bounds, are left to NumPy.

cdef struct Selection:  # `count` rows, each at one of the `offsets`
    char* data
    Index count, length, step
    int ndim  # 1 if a row is an element

cdef Index offsets[MOST_ELEMENTS + 1]


cdef Index find_offsets(const Value* picker, Index length, Index stride) except -2:
    """Along an axis. Returns how many, or -1."""
    cdef Array* x = array_of(picker)
    cdef Index k, count = 0, step = flat_step(x)
    cdef const char* tests = x.data
    cdef Value index
    if type_number(x) == cnp.NPY_BOOL:
        for k in range(length if size_of(x) == length else 0):  # each is stored, so that nothing branches
            offsets[count], count = k * stride, count + (tests[k * step] != 0)
        return count if size_of(x) == length else -1
    if not HIGHEST[type_number(x)] or (HIGHEST[type_number(x)] == INT64_MAX and not LOWEST[type_number(x)]):
        return -1
    index.tag = UNBOUND
    for k in range(x.dimensions[0]):
        load(&index, x.data + k * step, type_number(x))
        if not -length <= index.i < length:
            return -1
        offsets[k] = (index.i + length * (index.i < 0)) * stride
    return x.dimensions[0]


cdef Index read_picker(const Value* given, Index length, Index stride, bint is_whole_key) except -2:
    """A whole key may be the tuple that `nonzero` gives."""
    cdef Value made
    made.tag = UNBOUND
    try:
        if is_whole_key and holds(given, tuple) and len(<tuple>given.o) == 1:
            unbox(&made, (<tuple>given.o)[0])
            given = &made
        elif holds(given, list):
            given = as_array(&made, given)
        if given.tag != ARRAY or array_of(given).nd != 1 or array_of(given).dimensions[0] > MOST_ELEMENTS:
            return -1
        return find_offsets(given, length, stride)
    finally:
        release(&made)


cdef bint add_offsets(const Value* given, Index length, Index stride, Index count) except -1:
    """Those of a further vector, which must choose as many."""
    cdef Index[MOST_ELEMENTS] earlier
    cdef Index k
    memcpy(earlier, offsets, count * sizeof(Index))
    if read_picker(given, length, stride, is_whole_key=False) != count:
        return False
    for k in range(count):
        offsets[k] += earlier[k]
    return True


cdef bint select(Selection* chosen, const Value* container, const Key* key) except -1:
    """Only integers may come before the mask or the indices, which so give the first axis. One slice may follow."""
    cdef Array* array = array_of(container)
    cdef const Part* part = key.parts
    cdef int axis
    chosen[0] = Selection(array.data, -1, 1, 0, 1)
    if key.count == 1 and part.stop == NULL and is_mask_of(part.start, container):
        chosen.count = find_offsets(part.start, size_of(array), flat_step(array))
        return True
    for axis in range(array.nd if key.count <= array.nd else 0):
        part = key.parts + axis if axis < key.count else NULL
        if part != NULL and part.stop == NULL and is_index(part.start):
            if not move_to(&chosen.data, array, axis, part.start.i):
                return False
        elif part != NULL and part.stop == NULL and chosen.count < 0:
            chosen.count = read_picker(part.start, array.dimensions[axis], array.strides[axis], not key.is_tuple)
            if chosen.count < 0:
                return False
        elif chosen.count < 0 or chosen.ndim == 2:
            return False
        elif part != NULL and part.stop == NULL:
            if not add_offsets(part.start, array.dimensions[axis], array.strides[axis], chosen.count):
                return False
        else:
            chosen.ndim, chosen.length, chosen.step = 2, array.dimensions[axis], array.strides[axis]
            if part != NULL and not slice_axis(part, &chosen.data, &chosen.length, &chosen.step):
                return False
    return chosen.count >= 0 and (chosen.ndim == 1 or 0 < chosen.count * chosen.length <= MOST_ELEMENTS)


cdef inline void move_rows(const Selection* chosen, char* other, Index row, Index step, Index itemsize,
                           bint gathers) noexcept:
    """Between the selection and rows that lie `row` apart, whose elements lie `step` apart."""
    cdef char* data = chosen.data
    cdef Index k, count = chosen.count
    if chosen.length == 1 and itemsize == 8:
        for k in range(count):
            memcpy(other + k * row, data + offsets[k], 8) if gathers else memcpy(data + offsets[k], other + k * row, 8)
        return
    for k in range(count):
        if gathers:
            copy_row(other + k * row, step, data + offsets[k], chosen.step, chosen.length, itemsize)
        else:
            copy_row(data + offsets[k], chosen.step, other + k * row, step, chosen.length, itemsize)


cdef int gather(Value* result, const Value* container, const Key* key) except -1:
    cdef Selection chosen
    cdef Value made
    if not select(&chosen, container, key):
        return 0
    cdef Index[2] shape = [chosen.count, chosen.length]
    cdef Index itemsize = ITEMSIZE[type_of(container)]
    made.tag = UNBOUND
    make_array(&made, chosen.ndim, shape, type_of(container))
    move_rows(&chosen, array_of(&made).data, chosen.length * itemsize, itemsize, itemsize, True)
    save(NUMPY_CALL_GAIN * chosen.ndim - chosen.count // 2)
    return hand_on(result, &made)


cdef int extract(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef Part mask = Part(args[0], NULL, NULL)
    cdef Key key = Key(&mask, 1, False)
    return is_mask_of(args[0], args[1]) and gather(result, args[1], &key)


cdef int scatter(const Value* container, const Key* key, const Value* value) except -1:
    cdef Array* array = array_of(container)
    cdef double[2] scalar
    cdef Selection chosen
    cdef Walk walk
    if not select(&chosen, container, key):
        return 0
    if value.tag == ARRAY and (array_of(value).nd > chosen.ndim or may_overlap(array_of(value), array)):
        return 0
    walk.ndim, walk.count, walk.steps[1][0] = chosen.ndim, 0, 0
    walk.shape[0], walk.shape[1] = chosen.count, chosen.length
    if not join_operand(&walk, value, type_number(array), scalar):
        return 0
    cdef Index k, itemsize = ITEMSIZE[type_number(array)]
    if prepare_write(array, chosen.count * (chosen.length * itemsize + sizeof(Row))):
        for k in range(chosen.count):
            note_row(chosen.data + offsets[k], chosen.length, chosen.step, itemsize)
    move_rows(&chosen, walk.data[0], walk.steps[0][0], walk.steps[1][0], itemsize, False)
    save(NUMPY_CALL_GAIN * chosen.ndim - chosen.count)
    return 1
