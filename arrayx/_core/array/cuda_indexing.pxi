# Indexing by a full mask or by integer arrays on `cuda`, with the kernel in `_runtime/cuda/indexing.cuh`.
# Each waits at most once: for the length of its result, or to raise at the call. Indices that have passed the check
# remember that, and so does what a mask chooses of them.

cdef enum:
    COUNT, COMPRESS, EXPAND, READ_ROWS, CHECK, CLEAR, CLAIM, WRITE_ROWS

cdef enum:
    MOST_INDEX_BLOCKS = 1024
    MOST_INDEXED_AXES = 4
    WARP = 32
    TAKEN_AT_ONCE = 1 << 18  # elements, for which a launch of their own costs less than recording the offsets
    CLAIMED_UP_TO = 1 << 20  # elements; for more, a wait costs less than a table of who writes last

cdef struct IndexedAxis:
    char* indices
    int64_t length, step

cdef struct IndexArguments:  # the kernel reads a multiple of 16 bytes, which this is
    Value scalar
    int64_t task, size, span, limit, itemsize
    char* whole
    char* packed
    char* key
    char* counts
    char* table
    int64_t table_bits
    int64_t row, vary, axis_count
    IndexedAxis[MOST_INDEXED_AXES] axes

cdef int WARPS = entry.BLOCK // WARP  # in a block


def note_extremes(Array x not None, low, high, /):
    """Remember the range of the integers just uploaded to `x`, so that a check of bounds need not wait."""
    (<Memory?>x.storage.node.owner).extremes = low, high


cpdef tuple known_extremes(Array x):
    """Two integers between which all elements of `x` lie, or None."""
    if x is None or not isinstance(x.storage.node.owner, Memory):
        return None
    return (<Memory>x.storage.node.owner).extremes


cdef object read_from_cuda(Array x):
    """The only element of `x`, as a Python scalar. One that was picked from a buffer is read where it lies."""
    cdef Value value
    cdef Node node = x.storage.node
    cdef Py_ssize_t offset
    if node.tag == VIEW and node.layout.size == 1 and input_of(node, 0).tag == BUFFER:
        offset, node = node.layout.offset, input_of(node, 0)
    else:
        compute(x)
        offset, node = x.layout.offset, x.storage.node
    offset = offset * ITEMSIZE[node.code] + (x.part == IMAG) * ITEMSIZE[x.code]
    x.place.queue.read(value.bytes, node.data + offset, ITEMSIZE[x.code])
    return python_scalar(value.bytes, x.code)


@cython.final
@cython.no_gc
cdef class IndexKernel:
    """The launches over `size` elements, which share their counts."""

    cdef IndexArguments given
    cdef Queue queue
    cdef Memory counts, table
    cdef object backend, function
    cdef size_t address
    cdef int blocks

    def __cinit__(self, Place place not None, Py_ssize_t size, int itemsize):
        self.queue, self.backend, self.function = place.queue, place.backend, place.backend.indexing_function()
        self.address, self.blocks = self.function.address, min((size - 1) // (WARPS * WARP) + 1, MOST_INDEX_BLOCKS)
        self.given.size, self.given.itemsize = size, itemsize
        self.given.span = ((size - 1) // (self.blocks * WARPS * WARP) + 1) * WARP

    cdef int submit(self) except -1:
        return self.queue.launch(<void*>self.address, self.blocks, <char*>&self.given, sizeof(IndexArguments))

    cdef int launch(self, int task, Node whole=None) except -1:
        """`whole` is the buffer that it reads or writes in place, and that another library may use next."""
        self.given.task = task
        timed_indexing(self) if unlikely(profiling) else self.submit()
        if self.given.size > BATCHED_UP_TO or (whole is not None and (<Memory?>whole.owner).is_shared):
            self.queue.flush()
        return count_launch()

    cdef int find_last_rows(self) except -1:
        """Where rows repeat, only the last will then be written."""
        self.given.table_bits = (<object>(2 * self.given.size // self.given.row)).bit_length()
        self.table = memory_on(self.queue, sizeof(unsigned) << self.given.table_bits)
        self.given.table = self.table.data
        self.launch(CLEAR)
        return self.launch(CLAIM)

    cdef Py_ssize_t counted(self, int task) except -1:
        cdef int64_t[MOST_INDEX_BLOCKS] counts
        cdef Py_ssize_t total = 0
        cdef int block
        self.counts = memory_on(self.queue, MOST_INDEX_BLOCKS * (1 + WARPS) * sizeof(int64_t))
        self.given.counts = self.counts.data
        self.launch(task)
        if unlikely(profiling):
            note_wait()
        self.queue.read(<char*>counts, self.counts.data, self.blocks * sizeof(int64_t))
        for block in range(self.blocks):
            total += counts[block]
        return total


cdef Node dense_buffer(Array x, int code, char** data):
    """A buffer that holds the elements of `x` in C order from `data` on."""
    cdef Array own = alias_of(x, as_numpy=False)  # whose shape no handler can change
    if code != own.code or not is_dense(own) or is_shared(own.storage):
        own = copy_of(own, code, as_numpy=False)
    compute(own)
    data[0] = address_of(own, own.layout.offset)
    return own.storage.node


@cython.final
@cython.no_gc
cdef class RowIndices:
    """What integer arrays of one shape choose along the first axes of an array."""

    cdef list indices
    cdef Py_ssize_t[2 * MOST_AXES] shape  # of all that is chosen
    cdef int ndim
    cdef Py_ssize_t row  # the elements in each
    cdef bint committed, is_checked, known_to_fit
    cdef list held  # the buffers that the kernel reads

    cdef bint have_shape(self, const Layout* layout) noexcept:
        return layout.ndim == self.ndim and memcmp(layout.shape, self.shape, self.ndim * sizeof(Py_ssize_t)) == 0

    cdef IndexKernel kernel(self, Array x, Py_ssize_t row):
        cdef Py_ssize_t size = checked_size(self.shape, self.ndim) // self.row * row
        cdef IndexKernel kernel = IndexKernel.__new__(IndexKernel, x.place, size, ITEMSIZE[x.code])
        cdef IndexedAxis* axis = kernel.given.axes
        cdef int k
        kernel.given.row, kernel.given.axis_count = row, len(self.indices)
        self.held, self.known_to_fit = [], True
        for k in range(len(self.indices)):
            axis[k].length, axis[k].step = x.layout.shape[k], x.layout.strides[k]
            self.held.append(dense_buffer(self.indices[k], INT64, &axis[k].indices))
            extremes = known_extremes(self.indices[k])
            if extremes is None or extremes[0] < -axis[k].length or extremes[1] >= axis[k].length:
                self.known_to_fit = self.is_checked
        return kernel

    cdef bint pass_check(self, IndexKernel kernel, int task) except -1:
        """Whether the task has counted nothing."""
        cdef Node buffer
        cdef int k
        if kernel.counted(task):
            return False
        for k in range(len(self.indices)):
            buffer = self.held[k]
            if buffer.layout.size == (<Array>self.indices[k]).layout.size and not (<Memory?>buffer.owner).is_shared:
                (<Memory>buffer.owner).extremes = -kernel.given.axes[k].length, kernel.given.axes[k].length - 1
        return True


cdef RowIndices rows_of(Array x, key):
    """None unless the key is such arrays on the device of `x`, and each row lies in one piece."""
    cdef tuple items = key if type(key) is tuple else (key,)
    cdef RowIndices rows = RowIndices.__new__(RowIndices)
    cdef Array index = None
    cdef Py_ssize_t axis, count = len(items)
    if not 1 <= count <= min(MOST_INDEXED_AXES, x.layout.ndim) or x.part or not x.layout.size:
        return None
    rows.indices, rows.row = [], 1
    for item in items:
        if not isinstance(item, Array):
            return None
        index = alias_of(item, as_numpy=False)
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


cdef object gather_on_cuda(Array x, key, bint is_checked=False):
    """`x[key]`, or None if the general path must give it or its error."""
    cdef Node node
    cdef Array source = alias_of(x, as_numpy=False)
    cdef RowIndices rows = rows_of(source, key)
    if rows is None:
        return None
    rows.is_checked = is_checked
    the_lock.acquire()
    try:
        if checked_size(rows.shape, rows.ndim) > (0 if settings().fuses_always else TAKEN_AT_ONCE):
            return record_lookup(source, rows, x.as_numpy)
        node = read_rows(source, rows)
    except MemoryError:  # the general path says what was too large
        return None
    finally:
        the_lock.release()
    return None if node is None else new_array(new_storage(node), x.is_committed or rows.committed, x.as_numpy)


@cython.final
cdef class CudaCompress(Callee):
    cdef IndexKernel kernel

    cdef Py_ssize_t measure(self) except -1:
        self.kernel = IndexKernel.__new__(IndexKernel, self.mask.place, self.mask.layout.size, 1)
        self.kernel.given.key = first_of(self.mask)
        return self.kernel.counted(COUNT)

    cdef Node run(self, Node call):
        cdef IndexArguments* given = &self.kernel.given
        cdef Node source = input_of(call, 0), result = new_buffer(call.code, call.place, &self.length, 1)
        given.key, given.whole, given.packed = first_of(self.mask), first_of(source), result.data
        given.limit, given.itemsize = self.length, ITEMSIZE[call.code]
        source = source if source.tag == BUFFER else input_of(source, 0)
        self.kernel.launch(COMPRESS, source)
        (<Memory?>result.owner).extremes = (<Memory?>source.owner).extremes
        return result


cdef Node read_rows(Array x, RowIndices rows):
    """None unless each index is in bounds."""
    cdef Node node = new_buffer(x.code, x.place, rows.shape, rows.ndim)
    cdef IndexKernel kernel = rows.kernel(x, rows.row)
    compute(x)
    source, kernel.given.whole, kernel.given.packed = x.storage.node, address_of(x, x.layout.offset), node.data
    if rows.known_to_fit:
        kernel.launch(READ_ROWS, source)
    elif not rows.pass_check(kernel, READ_ROWS):
        node = None
    del source  # it kept the memory alive
    return node


cdef object record_lookup(Array x, RowIndices rows, bint as_numpy):
    """A gather that its users make in place, by an offset for each row. None unless each index is in bounds."""
    cdef Py_ssize_t[MOST_AXES] strides
    cdef int k, count = len(rows.indices), rest = x.layout.ndim - count
    rows.indices = [copy_of(index, INT64, as_numpy=False) for index in rows.indices]  # which no later write changes
    cdef IndexKernel kernel = rows.kernel(x, 1)
    if not rows.known_to_fit and not rows.pass_check(kernel, CHECK):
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
    node = node_on([origin, node_of(offsets)], LOOKUP_KIND, x.code, x.place, rows.shape, rows.ndim)
    return submit(node, x.is_committed or rows.committed, as_numpy, is_shared(x.storage))


cdef bint scatter_on_cuda(Array x, key, value) except -1:
    """`x[key] = value`, or False if the general path must do it or give its error."""
    cdef Array target = alias_of(x, as_numpy=False)
    cdef RowIndices rows = rows_of(target, key)
    try:
        return expand_on_cuda(x, key, value) if rows is None else write_rows(target, rows, value)
    except MemoryError:  # the general path says what was too large
        return False


cdef int write_on_cuda(Array target, IndexKernel kernel, int task) except -1:
    make_private(target.storage)
    (<Memory?>target.storage.node.owner).extremes = None
    kernel.given.whole = address_of(target, target.layout.offset)
    return kernel.launch(task, target.storage.node)


cdef bint scatter_chosen(Array x, key, value) except -1:
    """`x[i[m], j[m]] = v[m]` or one value, with no need to learn how many the mask chooses. Else False."""
    cdef list items = [*key, value] if type(key) is tuple else [key, value]
    cdef Node mask, node
    cdef Py_ssize_t k
    if not is_array(<PyObject*>items[0]) or (<Array>items[0]).storage.node.awaited is None:
        return False
    the_lock.acquire()
    try:
        node = (<Array>items[0]).storage.node
        if node.awaited is None or node.awaited.length >= 0:
            return False
        mask = node.awaited.mask
        for k, item in enumerate(items):
            if is_array(<PyObject*>item) and (<Array>item).layout.ndim:
                node = (<Array>item).storage.node
                if node.awaited is None or (node := uncompressed(node, mask, is_top=True)) is None:
                    return False
                items[k] = array_of(node)
        value, target = items.pop(), alias_of(x, as_numpy=False)
        rows = rows_of(target, tuple(items))
        if rows is None or checked_size(rows.shape, rows.ndim) > CLAIMED_UP_TO:
            return False
        if rows.row > 1 and is_array(<PyObject*>value) and (<Array>value).layout.ndim:
            return False
        return write_rows(target, rows, value, array_of(mask))
    finally:
        the_lock.release()


cdef bint write_rows(Array target, RowIndices rows, value, Array mask=None) except -1:
    """For one value, or one for each element. Very many of those must come in the order of their places."""
    cdef Value read
    cdef Array values = alias_of(value, as_numpy=False) if isinstance(value, Array) else None
    cdef IndexKernel kernel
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
        kernel = rows.kernel(target, rows.row)
        if values is None:
            kernel.given.scalar = read
        else:
            rows.held.append(dense_buffer(values, target.code, &kernel.given.packed))
        varies = values is not None and values.layout.ndim > 0
        kernel.given.vary = varies and kernel.given.size > CLAIMED_UP_TO
        if (kernel.given.vary or not rows.known_to_fit) and not rows.pass_check(kernel, CHECK):
            return False
        if mask is not None:
            rows.held.append(dense_buffer(mask, BOOL, &kernel.given.key))
        if varies and not kernel.given.vary:
            kernel.find_last_rows()
        kernel.given.vary = varies
        write_on_cuda(target, kernel, WRITE_ROWS)
    finally:
        the_lock.release()
    return True


cdef bint expand_on_cuda(Array x, key, value) except -1:
    """For a full mask and a vector."""
    if not is_full_mask(key, x) or not is_dense(x) or not x.layout.size or not isinstance(value, Array):
        return False
    cdef Array target = alias_of(x, as_numpy=False), mask = alias_of(key, as_numpy=False)
    cdef Array values = alias_of(value, as_numpy=False)
    if values.place is not x.place or values.code != x.code or values.layout.ndim != 1:
        return False
    if mask.storage is x.storage or values.storage is x.storage or not is_full_mask(mask, target):
        return False
    cdef IndexKernel kernel = IndexKernel.__new__(IndexKernel, x.place, target.layout.size, ITEMSIZE[x.code])
    the_lock.acquire()
    try:
        held = dense_buffer(mask, BOOL, &kernel.given.key), dense_buffer(values, x.code, &kernel.given.packed)
        kernel.given.limit = kernel.counted(COUNT)
        if kernel.given.limit != values.layout.size:
            return False
        write_on_cuda(target, kernel, EXPAND)
        del held
    finally:
        the_lock.release()
    return True
