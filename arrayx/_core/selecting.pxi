# Indexing by masks and index arrays on `cpu`.

cdef enum:
    GATHERS_RELEASE_FROM = 1 << 14  # elements


cdef inline bint is_full_mask(key, Array x) noexcept:
    """Whether `key` is a mask with an element for each of those in `x`."""
    return (
        isinstance(key, Array) and (<Array>key).code == BOOL and (<Array>key).place is x.place
        and x.layout.ndim > 0 and same_shape(&(<Array>key).layout, &x.layout)
    )


cdef object numpy_key(key, Array x, bint* committed):
    """`key` with its arrays as NumPy's, if NumPy checks and applies it as the general path would. Else None."""
    cdef Array index
    cdef list items = []
    cdef bint has_array = False
    for item in <tuple>key if type(key) is tuple else (key,):
        if isinstance(item, Array):
            index = <Array>item
            # NumPy lets a huge uint64 wrap.
            if not index.place.on_host or index.layout.ndim == 0 or index.code >= UINT64 or not index.layout.size:
                return None
            committed[0] |= index.is_committed
            item, has_array = glimpse(index), True
            if index.storage is x.storage or is_shared(index.storage):
                item = item.copy()
        elif type(item) is not int and type(item) is not slice and item is not None and item is not Ellipsis:
            return None
        items.append(item)
    return (tuple(items) if len(items) > 1 else items[0]) if has_array and x.layout.size else None


cdef inline bint takes_all(PyObject* item) noexcept:
    cdef Py_ssize_t start, step
    return type(<object>item) is slice and (<object>item).start is None and (<object>item).stop is None and (
        plain_slice(item, 2, &start, &step) == 2 and step == 1
    )


cdef Array own_index(item):
    """A dense array that nobody shares, for an index array on `cpu` or a short list of plain integers. Else None."""
    cdef Array index
    cdef Py_ssize_t k, length
    if type(item) is list and 0 < len(<list>item) <= COPIED_AT_ONCE:
        length = len(<list>item)
        index = new_array(storage_on(HOST, INT64, &length, 1), False, False)
        for k in range(length):  # a finalizer may have shortened the list, so its bounds are checked
            if not plain_integer(<PyObject*>(<list>item)[k], <Py_ssize_t*>index.storage.node.data + k):
                return None
        return index
    if not is_array(<PyObject*>item) or not (<Array>item).place.on_host or (<Array>item).code >= UINT64:
        return None  # NumPy lets a huge uint64 wrap
    index = <Array>item
    return index if is_dense(index) and not is_shared(index.storage) else copy_of(index, index.code, False)


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Indices:
    """The arrays of a key that has some side by side, and otherwise takes all."""

    cdef PyObject* arrays[MOST_CHOOSERS]
    cdef int count
    cdef Py_ssize_t before, after  # the slices beside them
    cdef bint from_end  # whether an ellipsis comes first

    def __dealloc__(self):
        for k in range(self.count):
            Py_XDECREF(self.arrays[k])

    cdef inline int compute_with(self, Array x) except -1:
        cdef int k = 0
        while k <= self.count:  # computing one may let a handler write another
            if is_computed(<Array>self.arrays[k] if k < self.count else x):
                k += 1
            else:
                compute(<Array>self.arrays[k] if k < self.count else x)
                k = 0
        return 0

    cdef int choose(self, Array x, Choice* choice, Py_ssize_t* shape) noexcept:
        """For computed arrays: how many axes the chosen elements have, or -1 unless each row lies in one piece."""
        cdef Py_ssize_t[MOST_CHOOSERS + 2] lengths, strides
        cdef const Layout* model = &(<Array>self.arrays[0]).layout
        cdef bint masks = (<Array>self.arrays[0]).code == BOOL
        cdef int k, count = self.count, size = ITEMSIZE[x.code], axes = model.ndim if masks else count
        cdef PyObject* index
        cdef Tally tally
        if x.part or not x.layout.size or not model.ndim or not model.size or x.layout.ndim + model.ndim > MOST_AXES:
            return -1
        if self.before + axes + self.after > x.layout.ndim:
            return -1
        cdef int first = x.layout.ndim - axes - self.after if self.from_end else self.before, ndim = first
        if masks and memcmp(model.shape, x.layout.shape + first, axes * sizeof(Py_ssize_t)):
            return -1
        lengths[0] = lengths[count + 1] = 1
        for k in range(first):
            shape[k] = x.layout.shape[k]
            lengths[0] *= shape[k]
        for k in range(count):
            index, lengths[k + 1] = self.arrays[k], model.size if masks else x.layout.shape[first + k]
            if not same_shape(&(<Array>index).layout, model) or not is_dense(<Array>index):
                return -1
            choice.choosers[k] = Chooser(
                address_of(<Array>index, (<Array>index).layout.offset), (<Array>index).code, lengths[k + 1], 0
            )
        choice.rows = count_chosen(&tally, choice.choosers[0].indices, model.size, 1) if masks else model.size
        for k in range(1 if masks else model.ndim):
            shape[ndim], ndim = choice.rows if masks else model.shape[k], ndim + 1
        for k in range(first + axes, x.layout.ndim):
            shape[ndim], ndim = x.layout.shape[k], ndim + 1
            lengths[count + 1] *= x.layout.shape[k]
        if x.layout.ndim == 1:
            strides[0], strides[1], strides[2] = 0, x.layout.strides[0], 1
        elif not find_strides(&x.layout, lengths, count + 2, strides):
            return -1
        for k in range(count):
            choice.choosers[k].step = strides[k + 1] * size
        choice.count, choice.planes, choice.plane_step = count, lengths[0], strides[0] * size
        choice.bytes = lengths[count + 1] * size
        return ndim if lengths[count + 1] == 1 or strides[count + 1] == 1 else -1


cdef Indices indices_of(key):
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = tuple_items(key) if type(key) is tuple else &lone
    cdef Py_ssize_t k, start, end = tuple_size(key) if type(key) is tuple else 1
    cdef Indices found = Indices.__new__(Indices)
    cdef Array index
    start = found.from_end = end > 0 and <object>items[0] is Ellipsis
    end -= not found.from_end and end > 0 and <object>items[end - 1] is Ellipsis
    while start < end and takes_all(items[start]):
        start, found.before = start + 1, found.before + 1
    while start < end and takes_all(items[end - 1]):
        end, found.after = end - 1, found.after + 1
    if not 0 < end - start <= MOST_CHOOSERS:
        return None
    for k in range(start, end):
        index = own_index(<object>items[k])
        if index is None or (index.code == BOOL and end - start > 1):
            return None
        Py_INCREF(index)
        found.arrays[found.count] = <PyObject*>index
        found.count += 1
    return found


cdef Storage take_chosen(Array x, key, bint* committed):
    """`x[key]`, or None unless `Indices` takes the key and each index is in bounds."""
    cdef Py_ssize_t[MOST_AXES] shape
    cdef PyObject* held[MOST_CHOOSERS + 1]
    cdef Choice choice
    cdef Indices indices = indices_of(key)
    cdef bint fits
    cdef int k
    if indices is None:
        return None
    indices.compute_with(x)
    cdef int ndim = indices.choose(x, &choice, shape)
    if ndim < 0 or checked_size(shape, ndim) > SURELY_FITS:
        return None
    cdef Storage storage = storage_on(HOST, x.code, shape, ndim)
    cdef char* elements = address_of(x, x.layout.offset)
    for k in range(indices.count):
        committed[0] |= (<Array>indices.arrays[k]).is_committed
    if storage.node.layout.size < GATHERS_RELEASE_FROM:
        return storage if move_rows(&choice, elements, storage.node.data, choice.bytes, TAKE_ROWS) else None
    for k in range(indices.count + 1):
        held[k] = <PyObject*>(<Array>indices.arrays[k] if k < indices.count else x).storage.node
        Py_INCREF(<object>held[k])
    with nogil:
        fits = move_rows(&choice, elements, storage.node.data, choice.bytes, TAKE_ROWS)
    for k in range(indices.count + 1):
        Py_XDECREF(held[k])
    return storage if fits else None


cdef bint put_chosen_rows(Array x, key, value) except -1:
    """`x[key] = value`, for one element, or a dense array of just the shape chosen. False if nothing was written."""
    cdef Py_ssize_t[MOST_AXES] shape
    cdef Choice choice
    cdef Value read
    cdef int k, ndim
    cdef Array source = <Array>value if is_array(<PyObject*>value) else None
    if source is None and not read_assigned(value, x.code, read.bytes):
        return False
    if source is not None and (not source.place.on_host or source.code != x.code):
        return False
    cdef Indices indices = indices_of(key)
    if indices is None:
        return False
    the_lock.acquire()
    try:
        indices.compute_with(x if source is None else source)
        make_private(x.storage)
        for k in range(indices.count):
            if (<Array>indices.arrays[k]).storage is x.storage or not is_computed(<Array>indices.arrays[k]):
                return False
        ndim = indices.choose(x, &choice, shape)
        if ndim < 0 or (choice.bytes > ITEMSIZE[x.code] if source is None else not fits_choice(source, x, shape, ndim)):
            return False
        return move_rows(&choice, NULL, NULL, 0, CHECK_ROWS) and move_rows(
            &choice, address_of(x, x.layout.offset),
            <char*>read.bytes if source is None else address_of(source, source.layout.offset),
            0 if source is None else choice.bytes, PUT_ROWS,
        )
    finally:
        the_lock.release()


cdef inline bint fits_choice(Array source, Array x, const Py_ssize_t* shape, int ndim) noexcept:
    if not is_computed(source) or not is_dense(source) or source.storage is x.storage or is_shared(source.storage):
        return False
    return source.layout.ndim == ndim and not memcmp(shape, source.layout.shape, ndim * sizeof(Py_ssize_t))


cdef Storage take_masked(Array x, Array key):
    """`x[key]`, or None unless both are dense and the key is a full mask."""
    cdef Tally tally
    cdef Py_ssize_t count
    cdef Storage storage
    cdef Node source, mask
    cdef char* elements
    cdef int itemsize = ITEMSIZE[x.code], threads = settings().threads
    the_lock.acquire()  # for the threads
    try:
        while not is_computed(key) or not is_computed(x):
            compute(key)
            compute(x)
        if not is_full_mask(key, x) or not is_dense(x) or not is_dense(key):
            return None
        source, mask, elements = x.storage.node, key.storage.node, address_of(x, x.layout.offset)
        count = count_chosen(&tally, address_of(key, key.layout.offset), x.layout.size, threads)
        storage = storage_on(HOST, x.code, &count, 1)
        if x.layout.size < GATHERS_RELEASE_FROM:
            move_elements(&tally, elements, storage.node.data, itemsize, itemsize, TAKE_ROWS)
        else:
            with nogil:
                move_elements(&tally, elements, storage.node.data, itemsize, itemsize, TAKE_ROWS)
        del source, mask  # they kept the memory alive
        return storage
    finally:
        the_lock.release()


cdef inline int count_indexing(key, Py_ssize_t size) except -1:
    if unlikely(profiling):
        note_indexing(key, size)
    return count_launch()


cdef object gather(Array x, key):
    cdef bint committed = x.is_committed
    cdef Storage storage = None
    if is_full_mask(key, x) and is_dense(x) and is_dense(key):
        storage, committed = take_masked(x, <Array>key), committed or (<Array>key).is_committed
    if storage is None:
        storage = take_chosen(x, key, &committed)
    if storage is None:
        key = numpy_key(key, x, &committed)
        if key is None:
            return None
        storage = new_storage(buffer_node(glimpse(x)[key], HOST))
    count_indexing(key, storage.node.layout.size)
    return new_array(storage, committed, x.as_numpy)


cdef bint assign_masked(Array x, key, value) except -1:
    """Write one value through a full mask as a `where`, which fuses and needs no wait.

    That rewrites the other elements, which is the same only while nobody else can write them.
    """
    cdef PyObject* operands[3]
    cdef Value read
    if not is_full_mask(key, x):
        return False
    if x.place.on_host and x.storage.node.tag == (<Array>key).storage.node.tag == BUFFER:
        return False  # there is nothing to fuse with
    if not isinstance(value, Array):
        if not read_assigned(value, x.code, read.bytes):
            return False
        value = new_scalar(read.bytes, DTYPES[x.code])
    elif (<Array>value).layout.ndim or (<Array>value).code != x.code:
        return False
    operands[0], operands[1], operands[2] = <PyObject*>key, <PyObject*>value, <PyObject*>x
    the_lock.acquire()
    try:
        if is_shared(x.storage) or not apply_into(WHERE, operands, 3, x, False):
            return False
        settle(x.storage)
    finally:
        the_lock.release()
    return True


cdef bint put_masked(Array x, key, value) except -1:
    """`x[key] = value`, for a dense array and full mask, and one element or a vector. False if nothing was written."""
    cdef Value read
    cdef Tally tally
    cdef Py_ssize_t count
    cdef int threads = settings().threads, size = ITEMSIZE[x.code]
    cdef Array source = <Array>value if is_array(<PyObject*>value) else None
    if source is None and not read_assigned(value, x.code, read.bytes):
        return False
    if source is not None and (not source.place.on_host or source.code != x.code):
        return False
    cdef Array mask = own_index(key)
    the_lock.acquire()
    try:
        compute(mask)
        compute(mask if source is None else source)
        make_private(x.storage)
        if not is_full_mask(mask, x) or not is_dense(x) or not fits_choice(mask, x, x.layout.shape, x.layout.ndim):
            return False
        count = count_chosen(&tally, address_of(mask, mask.layout.offset), x.layout.size, threads)
        if source is None:
            move_elements(&tally, address_of(x, x.layout.offset), read.bytes, 0, size, PUT_ROWS)
            return True
        if not fits_choice(source, x, &count, source.layout.ndim > 0):
            return False
        move_elements(&tally, address_of(x, x.layout.offset), address_of(source, source.layout.offset),
                      size * source.layout.ndim, size, PUT_ROWS)
        return True
    finally:
        the_lock.release()


cdef bint scatter(Array x, key, value) except -1:
    cdef bint committed = False
    cdef cnp.ndarray values
    cdef Py_ssize_t size = (<Array>value).layout.size if is_array(<PyObject*>value) else 1
    if put_masked(x, key, value) if is_full_mask(key, x) and is_dense(x) else put_chosen_rows(x, key, value):
        count_indexing(key, size)
        return True
    if not isinstance(value, Array):
        values = cnp.PyArray_EMPTY(0, NULL, (<cnp.dtype>DTYPES[x.code]).type_num, False)
        if not read_assigned(value, x.code, values.data):
            return False
    elif (<Array>value).place.on_host and (<Array>value).code == x.code:
        values = glimpse(value)
        if (<Array>value).storage is x.storage or is_shared((<Array>value).storage):
            values = values.copy()
    else:
        return False
    key = numpy_key(key, x, &committed)
    if key is None:
        return False
    the_lock.acquire()
    try:
        make_private(x.storage)
        try:
            ndarray_on(x, x.storage.node, True)[key] = values
        except (ValueError, TypeError):  # nothing was written
            return False
    finally:
        the_lock.release()
    count_indexing(key, size)
    return True
