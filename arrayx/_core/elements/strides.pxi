# Shapes and strides as C values. Strides and offsets count elements.


cdef int reserve_elsewhere(Layout* layout, int ndim) except -1:
    cdef Py_ssize_t* room = <Py_ssize_t*>PyMem_Malloc(2 * ndim * sizeof(Py_ssize_t))
    if room == NULL:
        raise MemoryError
    free_layout(layout)
    layout.ndim, layout.shape, layout.strides = ndim, room, room + ndim
    return 0


cdef inline Py_ssize_t checked_size(const Py_ssize_t* shape, int ndim) except -1:
    """Even an empty array must have strides, in bytes of any dtype, that can be counted."""
    cdef Py_ssize_t span = 16, size = 1
    cdef int axis
    for axis in range(ndim):
        if unlikely(shape[axis] < 0 or (shape[axis] and product_overflows(span, shape[axis], &span))):
            raise faults.too_large(as_tuple(shape, ndim))
        size *= shape[axis]
    return size


cdef inline int set_layout(Layout* layout, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides,
                           Py_ssize_t offset) except -1:
    """Without strides, the order is C's."""
    cdef Py_ssize_t size = checked_size(shape, ndim), step = 1
    cdef int axis
    reserve(layout, ndim)
    layout.size, layout.offset = size, offset if size else 0
    for axis in range(ndim - 1, -1, -1):
        layout.shape[axis] = shape[axis]
        layout.strides[axis] = step if strides == NULL or size == 0 else strides[axis]
        step *= shape[axis] or 1
    return 0


cdef tuple as_tuple(const Py_ssize_t* values, int count):
    cdef Py_ssize_t[MOST_AXES] kept  # making a tuple may run a finalizer, which may change the layout
    memcpy(kept, values, count * sizeof(Py_ssize_t))
    return tuple([kept[k] for k in range(count)])


cdef int from_sequence(values, Py_ssize_t* found) except -1:
    cdef tuple items = tuple(values)
    if len(items) > MOST_AXES:
        raise ValueError(f"expected at most {MOST_AXES} axes, got {len(items)}")
    for k in range(len(items)):
        found[k] = PyNumber_AsSsize_t(items[k], ValueError)
    return len(items)


cdef inline bint same_strides(const Layout* a, const Layout* b) noexcept:
    cdef int axis
    if not same_shape(a, b):
        return False
    for axis in range(a.ndim):
        if a.strides[axis] != b.strides[axis] and a.shape[axis] > 1:
            return False
    return True


cdef bint find_extent(const Layout* layout, Py_ssize_t* low, Py_ssize_t* high) noexcept:
    """The lowest and the highest position of a layout that is not empty. False if they cannot be counted."""
    cdef Py_ssize_t reach
    cdef int axis
    low[0] = high[0] = layout.offset
    for axis in range(layout.ndim):
        if product_overflows(layout.shape[axis] - 1, layout.strides[axis], &reach):
            return False
        if sum_overflows(low[0], reach, low) if reach < 0 else sum_overflows(high[0], reach, high):
            return False
    return True


cdef bint lies_within(const Layout* layout, Py_ssize_t size) noexcept:
    cdef Py_ssize_t low, high
    return layout.size == 0 or (find_extent(layout, &low, &high) and low >= 0 and high < size)


cdef bint find_strides(const Layout* old, const Py_ssize_t* shape, int ndim, Py_ssize_t* strides) noexcept:
    """Strides that visit the elements of `old`, in order, under a shape of the same size. False if there are none."""
    cdef Py_ssize_t left = 1, step = 1  # of the run of old axes that is being used up
    cdef int axis, source = old.ndim - 1
    for axis in range(ndim - 1, -1, -1):
        if old.size and left == 1 and shape[axis] > 1:
            while source >= 0 and (left == 1 or old.shape[source] == 1 or old.strides[source] == left * step):
                if left == 1:
                    step = old.strides[source]
                left *= old.shape[source]
                source -= 1
        strides[axis] = step
        if old.size and shape[axis] > 1:
            if left % shape[axis]:
                return False
            left, step = left // shape[axis], step * shape[axis]
    return True


cdef bint compose(Layout* result, const Layout* view, const Layout* inner) noexcept:
    """Where `inner` has the elements that `view` picks from its shape in C order. False if no strides can say that.

    `view` is not empty, and has at most INLINE_AXES axes.
    """
    cdef Py_ssize_t[MOST_AXES] lengths, steps, start, low, high
    cdef Py_ssize_t position = view.offset, move
    cdef int axis, k, ndim = 0
    for axis in range(inner.ndim - 1, -1, -1):  # the last comes first
        if ndim and inner.strides[axis] == steps[ndim - 1] * lengths[ndim - 1]:
            lengths[ndim - 1] *= inner.shape[axis]
        elif inner.shape[axis] > 1:
            lengths[ndim], steps[ndim], ndim = inner.shape[axis], inner.strides[axis], ndim + 1
    start_layout(result)
    copy_inline(result, view)
    result.offset = inner.offset
    for k in range(ndim):
        start[k] = low[k] = high[k] = position % lengths[k]
        position //= lengths[k]
        result.offset += start[k] * steps[k]
    for axis in range(view.ndim):
        position, result.strides[axis] = view.offset + view.strides[axis], 0
        for k in range(ndim if view.shape[axis] > 1 else 0):
            move = position % lengths[k] - start[k]
            position //= lengths[k]
            result.strides[axis] += move * steps[k]
            low[k] += min(move, 0) * (view.shape[axis] - 1)
            high[k] += max(move, 0) * (view.shape[axis] - 1)
            if low[k] < 0 or high[k] >= lengths[k]:
                return False
    return True


cdef inline void broadcast_layout(Layout* result, const Layout* given, const Layout* wanted) noexcept:
    """`given`, stretched to a shape of at most INLINE_AXES axes."""
    cdef int axis, extra = wanted.ndim - given.ndim
    start_layout(result)
    copy_inline(result, wanted)
    result.offset = given.offset
    for axis in range(wanted.ndim):
        result.strides[axis] = given.strides[axis - extra] if axis >= extra and given.shape[axis - extra] > 1 else 0


cdef inline void narrow(Layout* layout, int axis, Py_ssize_t start, Py_ssize_t end) noexcept:
    """Keep a range of an axis that is not empty."""
    layout.size = layout.size // layout.shape[axis] * (end - start)
    layout.offset += start * layout.strides[axis]
    layout.shape[axis] = end - start


cdef bint find_box(Box* box, const Layout* part, const Layout* whole) noexcept:
    """False unless `part` is a box of the C-ordered `whole`, with its axes in order. It may lack those of length 1."""
    cdef Py_ssize_t position = part.offset, step = 1
    cdef int axis, own = part.ndim - 1
    for axis in range(whole.ndim - 1, -1, -1):
        while own >= 0 and part.shape[own] == 1:
            own -= 1
        box.start[axis], box.shape[axis] = position % whole.shape[axis], 1
        if own >= 0 and part.strides[own] == step and whole.shape[axis] > 1:
            box.shape[axis], own = part.shape[own], own - 1
        if box.start[axis] + box.shape[axis] > whole.shape[axis]:
            return False
        position, step = position // whole.shape[axis], step * whole.shape[axis]
    while own >= 0 and part.shape[own] == 1:
        own -= 1
    return own < 0


cdef void* resized(void* memory, size_t nbytes) except NULL:
    memory = PyMem_Realloc(memory, nbytes)
    if memory == NULL:
        raise MemoryError
    return memory
