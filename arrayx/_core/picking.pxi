# Indexing by a full mask or by integer arrays on `cuda`, with the kernel in `_runtime/cuda/picking.cuh`.
# Each waits at most once: for the length of its result, or to raise at the call.

cdef enum:
    COUNT, PICK, PUT, TAKE, CHECK, GIVE

cdef enum:
    MOST_PICKING_BLOCKS = 1024
    MOST_PICKING_AXES = 4
    WARP = 32
    TAKEN_AT_ONCE = 1 << 18  # elements, for which a launch of their own costs less than recording the offsets

cdef struct PickingAxis:
    char* indices
    int64_t length, step

cdef struct PickingArguments:  # the kernel reads a multiple of 16 bytes, which this is
    Value scalar
    int64_t task, size, span, limit, itemsize
    char* whole
    char* picked
    char* key
    char* counts
    int64_t row, vary, axis_count
    PickingAxis[MOST_PICKING_AXES] axes

cdef int WARPS = entry.BLOCK // WARP  # in a block


@cython.final
@cython.no_gc
cdef class Picking:
    """The launches over `size` elements, which share their counts."""

    cdef PickingArguments given
    cdef Queue queue
    cdef Memory counts
    cdef object function
    cdef size_t address
    cdef int blocks

    def __cinit__(self, Place place not None, Py_ssize_t size, int itemsize):
        self.queue, self.function = place.queue, place.backend.picking_function()
        self.address, self.blocks = self.function.address, min((size - 1) // (WARPS * WARP) + 1, MOST_PICKING_BLOCKS)
        self.given.size, self.given.itemsize = size, itemsize
        self.given.span = ((size - 1) // (self.blocks * WARPS * WARP) + 1) * WARP
        self.counts = memory_on(self.queue, self.blocks * (1 + WARPS) * sizeof(int64_t))
        self.given.counts = self.counts.data

    cdef int launch(self, int task) except -1:
        self.given.task = task
        if unlikely(profiling):
            note_library(INDEXING)
        self.queue.launch(<void*>self.address, self.blocks, &self.given)
        return count_launch()

    cdef Py_ssize_t counted(self, int task) except -1:
        cdef int64_t[MOST_PICKING_BLOCKS] counts
        cdef Py_ssize_t total = 0
        cdef int block
        self.launch(task)
        if unlikely(profiling):
            note_wait()
        self.queue.read(<char*>counts, self.counts.data, self.blocks * sizeof(int64_t))
        for block in range(self.blocks):
            total += counts[block]
        return total


cdef Node dense_buffer(Array x, int code, char** data):
    """A buffer that holds the elements of `x` in C order from `data` on."""
    cdef Array own = alias_of(x, False)  # whose shape no handler can change
    if code != own.code or not is_dense(own) or is_shared(own.storage):
        own = copy_of(own, code, False)
    compute(own)
    data[0] = address_of(own, own.layout.offset)
    return own.storage.node


@cython.final
@cython.no_gc
cdef class RowChoice:
    """What integer arrays of one shape choose along the first axes of an array."""

    cdef list indices
    cdef Py_ssize_t[2 * MOST_AXES] shape  # of all that is chosen
    cdef int ndim
    cdef Py_ssize_t row  # the elements in each
    cdef bint committed, known_to_fit
    cdef list held  # the buffers that the kernel reads

    cdef bint have_shape(self, const Layout* layout) noexcept:
        return layout.ndim == self.ndim and memcmp(layout.shape, self.shape, self.ndim * sizeof(Py_ssize_t)) == 0

    cdef Picking picking(self, Array x, Py_ssize_t row):
        cdef Py_ssize_t size = checked_size(self.shape, self.ndim) // self.row * row
        cdef Picking picking = Picking.__new__(Picking, x.place, size, ITEMSIZE[x.code])
        cdef PickingAxis* axis = picking.given.axes
        cdef int k
        picking.given.row, picking.given.axis_count = row, len(self.indices)
        self.held, self.known_to_fit = [], True
        for k in range(len(self.indices)):
            axis[k].length, axis[k].step = x.layout.shape[k], x.layout.strides[k]
            extremes = known_extremes(self.indices[k])
            if extremes is None or extremes[0] < -axis[k].length or extremes[1] >= axis[k].length:
                self.known_to_fit = False
            self.held.append(dense_buffer(self.indices[k], INT64, &axis[k].indices))
        return picking


cdef RowChoice rows_of(Array x, key):
    """None unless the key is such arrays on the device of `x`, and each row lies in one piece."""
    cdef tuple items = key if type(key) is tuple else (key,)
    cdef RowChoice rows = RowChoice.__new__(RowChoice)
    cdef Array index = None
    cdef Py_ssize_t axis, count = len(items)
    if not 1 <= count <= min(MOST_PICKING_AXES, x.layout.ndim) or x.part or not x.layout.size:
        return None
    rows.indices, rows.row = [], 1
    for item in items:
        if not isinstance(item, Array):
            return None
        index = alias_of(item, False)
        rows.indices.append(index)
        rows.committed |= index.is_committed
        if index.place is not x.place or not INT8 <= index.code < UINT64 or not index.layout.ndim:
            return None
        if not index.layout.size or not same_shape(&index.layout, &(<Array>rows.indices[0]).layout):
            return None
    rows.ndim = index.layout.ndim + x.layout.ndim - count
    memcpy(rows.shape, index.layout.shape, index.layout.ndim * sizeof(Py_ssize_t))
    for axis in range(x.layout.ndim - 1, count - 1, -1):
        if x.layout.strides[axis] != rows.row and x.layout.shape[axis] > 1:
            return None
        rows.shape[index.layout.ndim - count + axis] = x.layout.shape[axis]
        rows.row *= x.layout.shape[axis]
    return rows if rows.ndim <= MOST_AXES else None


cdef object gather_on_cuda(Array x, key):
    """`x[key]`, or None if the general path must give it or its error."""
    cdef Node node
    cdef Array source = alias_of(x, False), mask = alias_of(key, False) if isinstance(key, Array) else None
    cdef RowChoice rows = rows_of(source, key)
    if rows is None and (mask is None or not is_full_mask(mask, source) or not source.layout.size):
        return None
    the_lock.acquire()
    try:
        if rows is not None and checked_size(rows.shape, rows.ndim) > (0 if settings().fuses_always else TAKEN_AT_ONCE):
            return record_lookup(source, rows, x.as_numpy)
        node = pick_on_cuda(source, mask) if rows is None else take_on_cuda(source, rows)
    except MemoryError:  # the general path says what was too large
        return None
    finally:
        the_lock.release()
    cdef bint committed = x.is_committed or (mask.is_committed if rows is None else rows.committed)
    return None if node is None else new_array(new_storage(node), committed, x.as_numpy)


cdef Node pick_on_cuda(Array x, Array mask):
    cdef Picking picking = Picking.__new__(Picking, x.place, x.layout.size, ITEMSIZE[x.code])
    held = dense_buffer(mask, BOOL, &picking.given.key), dense_buffer(x, x.code, &picking.given.whole)
    cdef Py_ssize_t count = picking.counted(COUNT)
    cdef Node node = new_buffer(x.code, x.place, &count, 1)
    if count:
        picking.given.picked, picking.given.limit = node.data, count
        picking.launch(PICK)
    del held
    return node


cdef Node take_on_cuda(Array x, RowChoice rows):
    """None unless each index is in bounds."""
    cdef Node node = new_buffer(x.code, x.place, rows.shape, rows.ndim)
    cdef Picking picking = rows.picking(x, rows.row)
    cdef Py_ssize_t outside = 0
    compute(x)
    source, picking.given.whole, picking.given.picked = x.storage.node, address_of(x, x.layout.offset), node.data
    if rows.known_to_fit:
        picking.launch(TAKE)
    else:
        outside = picking.counted(TAKE)
    del source  # it kept the memory alive
    return None if outside else node


cdef object record_lookup(Array x, RowChoice rows, bint as_numpy):
    """A gather that its users make in place, by an offset for each row. None unless each index is in bounds."""
    cdef Py_ssize_t[MOST_AXES] strides
    cdef int k, count = len(rows.indices), rest = x.layout.ndim - count
    rows.indices = [copy_of(index, INT64, False) for index in rows.indices]  # which no later write changes
    cdef Picking picking = rows.picking(x, 1)
    if not rows.known_to_fit and picking.counted(CHECK):
        return None
    total = 0
    for k in range(count):
        index = rows.indices[k][(..., *[None] * rest)]
        total = total + (index + (index < 0) * x.layout.shape[k]) * x.layout.strides[k]
    cdef Array offsets = total
    while prepare(offsets) or not is_computed(x):
        compute(x)
    memset(strides, 0, rows.ndim * sizeof(Py_ssize_t))
    memcpy(strides + rows.ndim - rest, x.layout.strides + count, rest * sizeof(Py_ssize_t))
    cdef Node origin = view_node(x.storage.node, &x.layout)
    set_layout(&origin.layout, rows.ndim, rows.shape, strides, x.layout.offset)
    origin.kind = ORIGIN_KIND
    cdef list sources = [origin, node_of(offsets)]
    cdef Node node = new_node(LOOKUP_KIND, x.code, x.place)
    set_layout(&node.layout, rows.ndim, rows.shape, NULL, 0)
    add_inputs(node, sources)
    return submit(node, x.is_committed or rows.committed, as_numpy, is_shared(x.storage))


cdef bint scatter_on_cuda(Array x, key, value) except -1:
    """`x[key] = value`, or False if the general path must do it or give its error."""
    cdef Array target = alias_of(x, False)
    cdef RowChoice rows = rows_of(target, key)
    try:
        return put_on_cuda(x, key, value) if rows is None else give_on_cuda(target, rows, value)
    except MemoryError:  # the general path says what was too large
        return False


cdef int write_on_cuda(Array target, Picking picking, int task) except -1:
    make_private(target.storage)
    (<Memory?>target.storage.node.owner).extremes = None
    picking.given.whole = address_of(target, target.layout.offset)
    return picking.launch(task)


cdef bint give_on_cuda(Array target, RowChoice rows, value) except -1:
    """For one value, or for one each if the rows come in the order of their places."""
    cdef Value read
    cdef Array values = alias_of(value, False) if isinstance(value, Array) else None
    cdef Picking picking
    if values is None:
        if not read_assigned(value, target.code, read.bytes):
            return False
    elif values.place is not target.place or values.code != target.code or values.storage is target.storage:
        return False
    elif values.layout.ndim and not rows.have_shape(&values.layout):
        return False
    for index in rows.indices:
        if (<Array>index).storage is target.storage:
            return False
    the_lock.acquire()
    try:
        picking = rows.picking(target, rows.row)
        if values is None:
            picking.given.scalar = read
        else:
            picking.given.vary = values.layout.ndim > 0
            rows.held.append(dense_buffer(values, target.code, &picking.given.picked))
        if (picking.given.vary or not rows.known_to_fit) and picking.counted(CHECK):
            return False
        write_on_cuda(target, picking, GIVE)
    finally:
        the_lock.release()
    return True


cdef bint put_on_cuda(Array x, key, value) except -1:
    """For a full mask and a vector."""
    if not is_full_mask(key, x) or not is_dense(x) or not x.layout.size or not isinstance(value, Array):
        return False
    cdef Array target = alias_of(x, False), mask = alias_of(key, False), values = alias_of(value, False)
    if values.place is not x.place or values.code != x.code or values.layout.ndim != 1:
        return False
    if mask.storage is x.storage or values.storage is x.storage or not is_full_mask(mask, target):
        return False
    cdef Picking picking = Picking.__new__(Picking, x.place, target.layout.size, ITEMSIZE[x.code])
    the_lock.acquire()
    try:
        held = dense_buffer(mask, BOOL, &picking.given.key), dense_buffer(values, x.code, &picking.given.picked)
        picking.given.limit = picking.counted(COUNT)
        if picking.given.limit != values.layout.size:
            return False
        write_on_cuda(target, picking, PUT)
        del held
    finally:
        the_lock.release()
    return True
