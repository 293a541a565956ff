# Basic indexing, views that rearrange, and the index arrays that `cpu` takes directly.

cdef enum:  # what an item of a basic index is
    INTEGER, SLICE, NEW_AXIS, ELLIPSIS
    MOST_ITEMS = 2 * MOST_AXES + 1
    GATHERS_RELEASE_FROM = 1 << 14  # elements

cdef struct Item:
    int kind
    Py_ssize_t start, stop, step

cdef struct Key:
    int count, integers, slices, ellipses
    Item[MOST_ITEMS] items


cdef inline bint parse(key, Key* parsed) except -1:
    """Read a basic index, or return False. No array is looked at yet, since an `__index__` may change any."""
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = tuple_items(key) if type(key) is tuple else &lone
    cdef Py_ssize_t k, count = len(<tuple>key) if type(key) is tuple else 1
    cdef Item* item
    cdef int overflow = 0
    if count > MOST_ITEMS:
        raise IndexError(f"index: expected at most {MOST_ITEMS} items, got {count}")
    parsed.count, parsed.integers, parsed.slices, parsed.ellipses = count, 0, 0, 0
    for k in range(count):
        item = parsed.items + k
        if type(<object>items[k]) is slice:
            item.kind = SLICE
            parsed.slices += 1
            if not unpack_plain(items[k], &item.start, &item.stop, &item.step):
                PySlice_Unpack(<object>items[k], &item.start, &item.stop, &item.step)
        elif type(<object>items[k]) is int or isinstance(<object>items[k], cnp.integer):
            item.kind, item.start = INTEGER, PyLong_AsLongLongAndOverflow(<object>items[k], &overflow)
            parsed.integers += 1
            if overflow:
                return False
        elif <object>items[k] is None:
            item.kind = NEW_AXIS
        elif <object>items[k] is Ellipsis:
            item.kind = ELLIPSIS
            parsed.ellipses += 1
        elif type(<object>items[k]) is numpy_scalar_type and is_integer((<Array>items[k]).code):
            item.kind, item.start = INTEGER, PyNumber_AsSsize_t(<object>items[k], IndexError)
            parsed.integers += 1
        else:
            return False
    return parsed.ellipses < 2


cdef inline Py_ssize_t in_bounds(Py_ssize_t index, const Layout* layout, int axis) except -1:
    if not -layout.shape[axis] <= index < layout.shape[axis]:
        raise faults.out_of_bounds(index, axis, layout.shape[axis])
    return index + layout.shape[axis] if index < 0 else index


cdef inline bint picks_element(const Key* key, Array x) noexcept:
    return key.integers == key.count == x.layout.ndim


cdef inline Py_ssize_t element_offset(const Key* key, const Layout* layout) except -1:
    cdef Py_ssize_t offset = layout.offset
    cdef int axis
    for axis in range(key.count):
        offset += in_bounds(key.items[axis].start, layout, axis) * layout.strides[axis]
    return offset


cdef Array select(Array x, const Key* key, bint as_numpy):
    """The view under a basic index, or None if that has too many items."""
    cdef Array view = look_into(blank_array(as_numpy), x)
    cdef Layout* old = &x.layout
    cdef Layout* new = &view.layout
    cdef Py_ssize_t offset = old.offset, size = 1, start, stop, length
    cdef int k, axis = 0, at = 0, skipped = old.ndim - key.integers - key.slices
    cdef int ndim = key.count - key.integers - key.ellipses + skipped
    cdef const Item* item
    if skipped < 0:
        return None
    if ndim > MOST_AXES:
        raise IndexError(f"index: expected a result of at most {MOST_AXES} axes, got {ndim}")
    reserve(new, ndim)
    for k in range(key.count + (not key.ellipses)):
        item = key.items + k
        if k == key.count or item.kind == ELLIPSIS:
            for _ in range(skipped):
                new.shape[at], new.strides[at] = old.shape[axis], old.strides[axis]
                size *= old.shape[axis]
                at, axis = at + 1, axis + 1
        elif item.kind == SLICE:
            start, stop = item.start, item.stop
            length = PySlice_AdjustIndices(old.shape[axis], &start, &stop, item.step)
            new.shape[at], new.strides[at] = length, old.strides[axis] * (item.step if length > 1 else 1)
            offset += start * old.strides[axis] if length else 0
            size *= length
            at, axis = at + 1, axis + 1
        elif item.kind == INTEGER:
            offset += in_bounds(item.start, old, axis) * old.strides[axis]
            axis += 1
        else:
            new.shape[at], new.strides[at] = 1, 0
            at += 1
    new.size, new.offset = size, offset if size else 0
    return view


def basic_view(Array x not None, tuple key, /):
    """The view under a basic index, even of a single element."""
    cdef Key parsed
    view = select(x, &parsed, False) if parse(key, &parsed) else None
    if view is None:
        raise IndexError(f"index: expected a basic index for shape {x.shape}, got {key}")
    return view


cdef object get_item(Array x, key):
    """`x[key]`, or None if the general path must give it or its error."""
    cdef Key parsed
    cdef Py_ssize_t offset
    cdef Array view
    if not parse(key, &parsed):
        return gather(x, key) if x.place.on_host else gather_on_cuda(x, key) if x.place.mutable else None
    if not picks_element(&parsed, x):
        return select(x, &parsed, x.as_numpy)
    if x.place.on_host:
        offset = element_offset(&parsed, &x.layout)
        compute(x)
        return element(address_of(x, offset), x.code, x.is_committed, x.as_numpy)
    view = copy_of(select(x, &parsed, False), x.code, False)
    return as_numpy_scalar(view) if x.as_numpy else view


cdef bint set_item(Array x, key, value) except -1:
    """`x[key] = value`, or False if the general path must do it or give its error."""
    cdef Key parsed
    cdef Array view
    if not x.writable:
        return False
    if not parse(key, &parsed):
        if assign_masked(x, key, value):
            return True
        return scatter(x, key, value) if x.place.on_host else x.place.mutable and scatter_on_cuda(x, key, value)
    if x.place.on_host and picks_element(&parsed, x):
        if assign_element(x, element_offset(&parsed, &x.layout), value):
            return True
    view = select(x, &parsed, False)
    return view is not None and assign(view, value)


cdef inline bint is_full_mask(key, Array x) noexcept:
    """Whether `key` is a mask with an element for each of those in `x`."""
    return (
        isinstance(key, Array) and (<Array>key).code == BOOL and (<Array>key).place is x.place
        and x.layout.ndim > 0 and same_shape(&(<Array>key).layout, &x.layout)
    )


cdef inline bint is_dense(Array x) noexcept:
    return not x.part and is_contiguous(&x.layout)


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


cdef inline bint picks_rows(key, Array x) noexcept:
    if not isinstance(key, Array) or not (<Array>key).place.on_host or not INT8 <= (<Array>key).code < UINT64:
        return False
    return (<Array>key).layout.ndim > 0 and is_dense(key) and x.layout.ndim > 0 and x.layout.size > 0 and not x.part


cdef Node pick_rows(Array x, Array index):
    """`x[index]`, or None unless each row lies in one piece and each index is in bounds."""
    cdef Py_ssize_t[2 * MOST_AXES] shape
    cdef Py_ssize_t row = 1, count, length, step, copied
    cdef int axis, ndim, code = index.code
    cdef char* rows
    cdef char* indices
    compute_both(x, index)
    if not picks_rows(index, x) or index.layout.ndim + x.layout.ndim - 1 > MOST_AXES:
        return None
    ndim = index.layout.ndim + x.layout.ndim - 1
    memcpy(shape, index.layout.shape, index.layout.ndim * sizeof(Py_ssize_t))
    for axis in range(x.layout.ndim - 1, 0, -1):
        if x.layout.strides[axis] != row and x.layout.shape[axis] > 1:
            return None
        shape[index.layout.ndim - 1 + axis] = x.layout.shape[axis]
        row *= x.layout.shape[axis]
    cdef Node source = x.storage.node, positions = index.storage.node, node = new_buffer(x.code, HOST, shape, ndim)
    count, length, step = index.layout.size, x.layout.shape[0], x.layout.strides[0] * ITEMSIZE[x.code]
    rows, indices, row = address_of(x, x.layout.offset), address_of(index, index.layout.offset), row * ITEMSIZE[x.code]
    if node.layout.size < GATHERS_RELEASE_FROM:
        copied = take_rows(node.data, rows, length, step, row, indices, code, count)
    else:
        with nogil:
            copied = take_rows(node.data, rows, length, step, row, indices, code, count)
    del source, positions  # they kept the memory alive
    return node if copied == count else None


cdef object gather(Array x, key):
    cdef bint committed = x.is_committed
    cdef Node node = None, source, mask
    cdef Py_ssize_t count, size
    cdef char* chosen
    cdef char* elements
    cdef int itemsize = ITEMSIZE[x.code]
    if is_full_mask(key, x) and is_dense(x) and is_dense(key):
        compute(key)
        mask, chosen = (<Array>key).storage.node, address_of(key, (<Array>key).layout.offset)
        compute(x)
        source, elements, size = x.storage.node, address_of(x, x.layout.offset), x.layout.size
        count = count_chosen(chosen, size)
        node = new_buffer(x.code, HOST, &count, 1)
        if size < GATHERS_RELEASE_FROM:
            pick_chosen(node.data, count, elements, chosen, size, itemsize)
        else:
            with nogil:
                pick_chosen(node.data, count, elements, chosen, size, itemsize)
        committed |= (<Array>key).is_committed
        del source, mask  # they kept the memory alive
    elif picks_rows(key, x):
        node = pick_rows(x, key)
        committed |= (<Array>key).is_committed
    if node is None:
        key = numpy_key(key, x, &committed)
        if key is None:
            return None
        node = buffer_node(glimpse(x)[key], HOST)
    count_launch()
    return new_array(new_storage(node), committed, x.as_numpy)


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


cdef bint scatter(Array x, key, value) except -1:
    cdef bint committed = False
    cdef cnp.ndarray values, mask
    cdef Py_ssize_t count, step
    cdef bint is_plain_mask = is_full_mask(key, x) and is_dense(x) and is_dense(key)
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
        if is_plain_mask and values.ndim <= 1 and cnp.PyArray_ISCONTIGUOUS(values):
            mask, step = key, ITEMSIZE[x.code] if values.ndim else 0
            count = count_chosen(mask.data, x.layout.size) if step else x.layout.size
            if step and count != values.shape[0]:
                return False
            put_chosen(address_of(x, x.layout.offset), mask.data, x.layout.size, values.data, step, count,
                       ITEMSIZE[x.code])
        else:
            try:
                ndarray_on(x, x.storage.node, True)[key] = values
            except (ValueError, TypeError):  # nothing was written
                return False
    finally:
        the_lock.release()
    count_launch()
    return True


cdef Array permuted(Array x, const Py_ssize_t* order, int ndim, bint as_numpy):
    """The view with the axes in this order, or None if it does not name each once."""
    cdef Array view = look_into(blank_array(as_numpy), x)
    cdef uint64_t seen = 0
    cdef Py_ssize_t axis
    cdef int k
    if ndim != x.layout.ndim:
        return None
    copy_layout(&view.layout, &x.layout)
    for k in range(ndim):
        axis = order[k] + ndim if order[k] < 0 else order[k]
        if not 0 <= axis < ndim or seen >> axis & 1:
            return None
        seen |= <uint64_t>1 << axis
        view.layout.shape[k], view.layout.strides[k] = x.layout.shape[axis], x.layout.strides[axis]
    return view


cdef Array reversed_axes(Array x):
    cdef Py_ssize_t[MOST_AXES] order
    cdef int k, ndim = x.layout.ndim
    for k in range(ndim):
        order[k] = ndim - 1 - k
    return permuted(x, order, ndim, x.as_numpy)


def permute(Array x not None, axes, /):
    cdef Py_ssize_t[MOST_AXES] order
    view = permuted(x, order, from_sequence(axes, order), False)
    if view is None:
        raise ValueError(f"expected each of the {x.layout.ndim} axes once, got {axes}")
    return view


cdef int plain_lengths(shape, Py_ssize_t* lengths) except -2:
    """The number of lengths in a Python integer, or in a tuple or list of them. Else -1."""
    cdef int count = 0, overflow = 0
    if type(shape) is int:
        lengths[0] = PyLong_AsLongLongAndOverflow(shape, &overflow)
        return -1 if overflow else 1
    if type(shape) is not tuple and type(shape) is not list:
        return -1
    for length in shape:
        if type(length) is not int or count == MOST_AXES:
            return -1
        lengths[count] = PyLong_AsLongLongAndOverflow(length, &overflow)
        if overflow:
            return -1
        count += 1
    return count


cdef bint complete_shape(Py_ssize_t* shape, int ndim, Py_ssize_t size) noexcept:
    """Work out a length of -1. False unless the shape then has `size` elements."""
    cdef Py_ssize_t known = 1
    cdef int axis, unknown = -1
    for axis in range(ndim):
        if shape[axis] == -1 and unknown < 0:
            unknown = axis
        elif shape[axis] < 0 or product_overflows(known, shape[axis], &known):
            return False
    if unknown < 0:
        return known == size
    shape[unknown] = size // known if known else 0
    return known > 0 and size % known == 0


cdef Array reshaped(Array x, const Py_ssize_t* shape, int ndim, bint as_numpy):
    """The view with a new shape of the same size, if strides allow one."""
    cdef Py_ssize_t[MOST_AXES] strides
    cdef Array view = look_into(blank_array(as_numpy), x)
    if checked_size(shape, ndim) != x.layout.size or not find_strides(&x.layout, shape, ndim, strides):
        return None
    set_layout(&view.layout, ndim, shape, strides, x.layout.offset)
    return view


cdef object reshape_array(Array x, shape, bint as_numpy):
    """A view if possible, else a copy. None if the general path must give it or its error."""
    cdef Py_ssize_t[MOST_AXES] lengths
    cdef int ndim = plain_lengths(shape, lengths)
    if ndim < 0 or not complete_shape(lengths, ndim, x.layout.size):
        return None
    view = reshaped(x, lengths, ndim, as_numpy)
    return reshaped(copy_of(x, x.code, False), lengths, ndim, as_numpy) if view is None else view


def try_reshape(Array x not None, shape, /):
    """The view with a new shape of the same size, if strides allow one."""
    cdef Py_ssize_t[MOST_AXES] lengths
    return reshaped(x, lengths, from_sequence(shape, lengths), False)


def take_layout(Array x not None, Array view not None, /):
    """Give `x` the shape of a view of the same elements."""
    if view.storage is not x.storage or view.layout.size != x.layout.size or view.layout.offset != x.layout.offset:
        raise ValueError("expected a view of the same elements")
    if is_dense(view) != is_dense(x):
        raise ValueError("expected a view of the same elements in the same order")
    if view is not x:
        copy_layout(&x.layout, &view.layout)
