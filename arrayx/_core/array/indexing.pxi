# Basic indexing, and views that rearrange.


cdef inline Py_ssize_t element_offset(const Layout* layout, PyObject** items) noexcept:
    """Given an item for each axis. -1 unless they are plain integers within bounds."""
    cdef Py_ssize_t index, offset = layout.offset
    cdef int axis
    for axis in range(layout.ndim):
        if type(<object>items[axis]) is slice or not plain_integer(items[axis], &index):
            return -1
        index += layout.shape[axis] if index < 0 else 0
        if <size_t>index >= <size_t>layout.shape[axis]:
            return -1
        offset += index * layout.strides[axis]
    return offset


cdef Array select(Array x, PyObject** items, Py_ssize_t count, bint as_numpy):
    """The view under an index of plain integers, slices of those, None and an ellipsis, if that fits. Else None."""
    cdef Array view = blank_array(as_numpy)  # first, since making one may run a finalizer
    cdef Py_ssize_t[3 * MOST_AXES] shape, strides
    cdef const Layout* old = &x.layout
    cdef Py_ssize_t offset = old.offset, size = 1, start, step, length, k, later, outside = 0
    cdef int axis = 0, at = 0, ndim = old.ndim, outside_axis = -1, end
    cdef bint has_ellipsis = False
    cdef PyObject* item
    if unlikely(count > 2 * MOST_AXES):
        raise IndexError(f"index: expected at most {2 * MOST_AXES} items, got {count}")
    for k in range(count):
        item = items[k]
        if type(<object>item) is slice:
            length = plain_slice(item, old.shape[axis], &start, &step) if axis < ndim else -1
            if unlikely(length < 0):
                return None
            shape[at], strides[at] = length, old.strides[axis] * (step if length > 1 else 1)
            offset += start * old.strides[axis]
            size, at, axis = size * length, at + 1, axis + 1
        elif <object>item is None:
            shape[at], strides[at], at = 1, 0, at + 1
        elif <object>item is Ellipsis and not has_ellipsis:
            end, has_ellipsis = ndim, True
            for later in range(k + 1, count):
                end -= <object>items[later] is not None
            while axis < end:
                shape[at], strides[at] = old.shape[axis], old.strides[axis]
                size, at, axis = size * old.shape[axis], at + 1, axis + 1
        elif axis < ndim and plain_integer(item, &start):
            if likely(-old.shape[axis] <= start < old.shape[axis]):
                offset += (start + old.shape[axis] if start < 0 else start) * old.strides[axis]
            elif outside_axis < 0:  # a later item may show that the axes are counted otherwise
                outside, outside_axis = start, axis
            axis += 1
        else:
            return None
    if unlikely(outside_axis >= 0):
        raise faults.out_of_bounds(outside, outside_axis, old.shape[outside_axis])
    if unlikely(at + ndim - axis > MOST_AXES):
        raise IndexError(f"index: expected a result of at most {MOST_AXES} axes, got {at + ndim - axis}")
    reserve(&view.layout, at + ndim - axis)
    for k in range(at):
        view.layout.shape[k], view.layout.strides[k] = shape[k], strides[k]
    while axis < ndim:
        view.layout.shape[at], view.layout.strides[at] = old.shape[axis], old.strides[axis]
        size, at, axis = size * old.shape[axis], at + 1, axis + 1
    view.layout.size, view.layout.offset = size, offset if size else 0
    share_storage_of(view, x)
    return view


cdef tuple made_plain(PyObject** items, Py_ssize_t count):
    """A basic index with plain integers in place of other ones, or None if it has none or is not basic."""
    cdef Py_ssize_t k, start, stop, step
    cdef bint changed = False
    for k in range(count):
        if type(<object>items[k]) is list or (is_array(items[k]) and (<Array>items[k]).layout.ndim):
            return None
    cdef list plain = []
    for k in range(count):
        item = <object>items[k]
        if type(item) is slice:
            if plain_slice(items[k], 0, &start, &step) < 0:
                PySlice_Unpack(item, &start, &stop, &step)
                item, changed = slice(start, stop, step), True
        elif item is not None and item is not Ellipsis and not plain_integer(items[k], &start):
            if type(item) is numpy_scalar_type:
                if not is_integer((<Array>item).code):
                    return None
            elif not isinstance(item, cnp.integer):
                return None
            item, changed = PyNumber_AsSsize_t(item, IndexError), True
        plain.append(item)
    return tuple(plain) if changed else None


def basic_view(Array x not None, tuple key not None, /):
    """The view under a basic index, even of a single element."""
    require_length(x)
    key = made_plain(tuple_items(key), len(key)) or key
    view = select(x, tuple_items(key), len(key), as_numpy=False)
    if view is None:
        raise IndexError(f"index: expected a basic index for shape {x.shape}, got {key}")
    return view


cdef inline object get_item(Array x, key):
    """`x[key]`, or None if the general path must give it or its error."""
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = tuple_items(key) if type(key) is tuple else &lone
    cdef Py_ssize_t offset, count = tuple_size(key) if type(key) is tuple else 1
    cdef Array view
    if count == x.layout.ndim and x.place.on_host:
        offset = element_offset(&x.layout, items)
        if offset >= 0:
            compute(x)
            return element(address_of(x, offset), x.code, x.is_committed, x.as_numpy)
    view = None if type(key) is type(x) else select(x, items, count, x.as_numpy)
    if unlikely(view is None):
        return get_other(x, key, made_plain(items, count))
    if likely(view.layout.ndim or count != x.layout.ndim):
        return view
    view = copy_of(view, x.code, as_numpy=False)
    return as_numpy_scalar(view) if x.as_numpy else view


cdef object own_key(Array x, key):
    """The key, on `cpu` with aliases for the real index arrays that `arrayx.numpy` may be given."""
    if type(key) is tuple:
        require_lengths(key)
    elif is_array(<PyObject*>key):
        require_length(<Array>key)
        return key
    if not x.as_numpy or not x.place.on_host:
        return key
    if type(key) is tuple:
        return with_aliases(tuple_items(key), tuple_size(key), has_ours=True) or key
    return own_operand(key, has_ours=True)


cdef object get_other(Array x, key, tuple plain):
    if plain is not None:
        return get_item(x, plain)
    key = own_key(x, key)
    if is_full_mask(key, x) and x.layout.size:
        if x.layout.size >= RELEASES_FROM or is_dense(x) or not x.place.on_host:
            return take_masked(x, key)
    if x.place.on_host:
        return gather(x, key)
    return gather_on_cuda(x, key) if x.place.mutable else None


cdef inline bint set_item(Array x, key, value) except -1:
    """`x[key] = value`, or False if the general path must do it or give its error."""
    cdef PyObject* lone = <PyObject*>key
    cdef PyObject** items = tuple_items(key) if type(key) is tuple else &lone
    cdef Py_ssize_t offset, count = tuple_size(key) if type(key) is tuple else 1
    cdef Array view
    if not x.writable or (x.as_numpy and x.code != FLOAT64 and traps_errors()):  # a cast may overflow
        return False
    if count == x.layout.ndim and x.place.on_host:
        offset = element_offset(&x.layout, items)
        if offset >= 0 and assign_element(x, offset, value):
            return True
    if cnp.PyArray_CheckExact(value) and x.as_numpy and x.place.on_host:
        value = own_operand(value, has_ours=True)
    view = None if type(key) is type(x) else select(x, items, count, as_numpy=False)
    return set_other(x, key, made_plain(items, count), value) if view is None else assign(view, value)


cdef bint set_other(Array x, key, tuple plain, value) except -1:
    if plain is not None:
        return set_item(x, plain, value)
    if x.place.queue is not None and scatter_chosen(x, key, value):
        return True
    key = own_key(x, key)
    if assign_masked(x, key, value):
        return True
    if x.place.on_host:
        return scatter(x, key, value)
    return x.place.mutable and scatter_on_cuda(x, key, value)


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


cdef Array flipped(Array x, axis, bint as_numpy):
    """The view with the elements reversed along `axis`, or None if that is not plain."""
    cdef Array view = alias_of(x, as_numpy)
    cdef uint64_t axes = axes_of(axis, view.layout.ndim, single=False)
    cdef int k
    for k in range(view.layout.ndim if view.layout.size else 0):
        if axes >> k & 1 and view.layout.shape[k] > 1:
            view.layout.offset += (view.layout.shape[k] - 1) * view.layout.strides[k]
            view.layout.strides[k] *= -1
    return view if axes else None


def permute(Array x not None, axes, /):
    cdef Py_ssize_t[MOST_AXES] order
    view = permuted(x, order, from_sequence(axes, order), as_numpy=False)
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
    return reshaped(copy_of(x, x.code, as_numpy=False), lengths, ndim, as_numpy) if view is None else view


def try_reshape(Array x not None, shape, /):
    """The view with a new shape of the same size, if strides allow one."""
    cdef Py_ssize_t[MOST_AXES] lengths
    return reshaped(x, lengths, from_sequence(shape, lengths), as_numpy=False)


def take_layout(Array x not None, Array view not None, /):
    """Give `x` the shape of a view of the same elements."""
    require_length(x)
    if view.storage is not x.storage or view.layout.size != x.layout.size or view.layout.offset != x.layout.offset:
        raise ValueError("expected a view of the same elements")
    if is_dense(view) != is_dense(x):
        raise ValueError("expected a view of the same elements in the same order")
    if view is not x:
        copy_layout(&x.layout, &view.layout)
