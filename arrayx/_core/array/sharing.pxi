# Memory that arrayx and another library both see.


@cython.final
@cython.no_gc_clear
@cython.trashcan(True)  # borrowed memory may be lent again, without end
cdef class Loan:
    """Keeps an array's memory in place, and up to date, for as long as it lives."""

    cdef object array  # untyped, or Cython would leave out the collector's header, which the trashcan needs
    cdef Storage storage

    def __cinit__(self, Array x not None):
        require_length(x)
        the_lock.acquire()
        try:
            make_private(x.storage)
            if profiling and not is_shared(x.storage):
                x.storage.node.line = line_now()
            self.array, self.storage = x, x.storage
            self.storage.loans += 1
            if x.place.queue is not None:
                (<Memory?>x.storage.node.owner).is_shared = True
        finally:
            the_lock.release()

    def __dealloc__(self):
        if self.storage is not None:
            self.storage.loans -= 1


@cython.final
@cython.no_gc
cdef class Freeze:
    """Refuses writes to the memory of an array off `cpu`, for as long as it lives."""

    cdef Storage storage

    def __cinit__(self, Array x not None):
        self.storage = x.storage
        self.storage.freezes += 1

    def __dealloc__(self):
        if self.storage is not None:
            self.storage.freezes -= 1

    def last_as_long_as(self, Array copy not None, /):
        copy.storage.freeze = self


def lend_for_good(Array x not None, /):
    """For a borrower that will not say when it is done."""
    cdef Loan loan = Loan(x)
    loan.storage.loans += not loan.storage.node.kept
    loan.storage.pinned = loan.storage.node.kept = True


cdef object ndarray_on(Array x, base, bint writable):
    cdef Py_ssize_t[MOST_AXES] shape, strides
    cdef int axis
    # NumPy makes an empty array with strides of 0, which pass no order on to results.
    cdef Py_ssize_t unit = ITEMSIZE[x.storage.node.code] if x.storage.node.layout.size else 0
    for axis in range(x.layout.ndim):
        shape[axis], strides[axis] = x.layout.shape[axis], x.layout.strides[axis] * unit
    return new_ndarray(DTYPES[x.code], x.layout.ndim, shape, strides, address_of(x, x.layout.offset), writable, base)


cdef inline int require_host(Array x) except -1:
    if not x.place.on_host:
        raise ValueError(f"expected an array on cpu, got one on {x.place.device}")
    return 0


cpdef object peek(Array x):
    """A read-only NumPy array on the memory of a `cpu` array, to be used at once."""
    require_host(x)
    require_length(x)
    compute(x)
    return ndarray_on(x, x.storage.node if x.storage.node.owner is None else x.storage.node.owner, writable=False)


cpdef object lend(Array x):
    """A NumPy array on the memory of a `cpu` array, which stays shared while it or any view of it lives."""
    require_host(x)
    return ndarray_on(x, Loan.__new__(Loan, x), x.writable)


cpdef object export(Array x):
    """Like `lend`, for a borrower that may note the address, which then stays good for as long as the array lives."""
    lent = lend(x)
    x.storage.pinned = True
    return lent


cdef Array on_own_storage(cnp.ndarray values, Array x):
    """`x`, which has the layout of `values`, on the storage that lent their memory. Or the very array that did."""
    cdef PyObject* base = cnp.PyArray_BASE(values)
    cdef Array lender
    cdef Node node
    while base != NULL and (cnp.PyArray_Check(<object>base) or type(<object>base) is memoryview):
        base = cnp.PyArray_BASE(<cnp.ndarray>base) if cnp.PyArray_Check(<object>base) else exporter_of(base)
    if base == NULL or type(<object>base) is not Loan:
        return None
    lender, node = (<Loan>base).array, (<Loan>base).storage.node
    cdef bint is_lent_itself = base == cnp.PyArray_BASE(values) and x.as_numpy and lender.as_numpy
    is_lent_itself &= lender.writable == x.writable and lender.code == x.code
    if is_lent_itself and (lender.part or not x.layout.size) and same_shape(&lender.layout, &x.layout):
        return lender
    if node.code != x.code or (values.data - node.data) % ITEMSIZE[x.code]:
        return None
    x.layout.offset = (values.data - node.data) // ITEMSIZE[x.code] if x.layout.size else 0
    if not lies_within(&x.layout, node.layout.size):
        return None
    x.storage, x.is_committed = (<Loan>base).storage, x.is_committed or lender.is_committed
    return lender if is_lent_itself and same_elements(&lender.layout, &x.layout) else x


cdef Array aliasing(cnp.ndarray values, bint committed, bint as_numpy):
    """An array on a NumPy array's memory, or None if that is not addressed in whole elements of one of our dtypes."""
    cdef Py_ssize_t[MOST_AXES] strides
    cdef Py_ssize_t low = 0, high = 0
    cdef Array x = blank_array(as_numpy), own
    cdef int axis, code = code_of(values.descr)
    cdef Node node
    if code == NO_TYPE or not cnp.PyArray_ISALIGNED(values):
        return None
    for axis in range(values.ndim):
        strides[axis] = values.strides[axis] // ITEMSIZE[code] if values.shape[axis] > 1 else 0
        if values.shape[axis] > 1 and values.strides[axis] % ITEMSIZE[code]:
            return None
    set_layout(&x.layout, values.ndim, <Py_ssize_t*>values.shape, strides, 0)
    x.place, x.code, x.is_committed, x.writable = HOST, code, committed, cnp.PyArray_ISWRITEABLE(values)
    own = on_own_storage(values, x)
    if own is not None:
        return own
    x.layout.offset = 0
    node = new_node(BUFFER_KIND, code, HOST)
    if is_contiguous(&x.layout):
        set_layout(&node.layout, x.layout.ndim, x.layout.shape, NULL, 0)
    elif find_extent(&x.layout, &low, &high):
        high += 1 - low
        set_layout(&node.layout, 1, &high, NULL, 0)
    else:
        return None
    node.owner, node.data, x.layout.offset = values, values.data + low * ITEMSIZE[code], -low
    x.storage = new_storage(node)
    x.storage.foreign, x.is_owner = True, cnp.PyArray_CHKFLAGS(values, cnp.NPY_ARRAY_OWNDATA)
    return x


cdef tuple with_aliases(PyObject** operands, Py_ssize_t count, bint has_ours=False):
    """Operands in which NumPy's own arrays have become ours, as `arrayx.numpy` takes them on `cpu`. None if none has.

    Data that a library has loaded is NumPy's, and may meet ours in every statement of a program. `has_ours` says that
    one of ours on `cpu` takes part besides.
    """
    cdef bint has_theirs = False
    cdef Py_ssize_t k
    for k in range(count):
        x = <object>operands[k]
        if is_array(<PyObject*>x):
            if not (<Array>x).place.on_host:
                return None
            has_ours = True
        elif cnp.PyArray_CheckExact(x) and (<cnp.ndarray>x).ndim:
            has_theirs = True
    if not has_theirs or not (has_ours or default_place().on_host):
        return None
    cdef list aliases = []
    for k in range(count):
        x = <object>operands[k]
        if cnp.PyArray_CheckExact(x) and (<cnp.ndarray>x).ndim:
            x = aliasing(<cnp.ndarray>x, committed=False, as_numpy=True)
            if x is None:
                return None
        aliases.append(x)
    return tuple(aliases)


cdef object own_operand(x, bint has_ours):
    """What `with_aliases` makes of one operand, or else that operand."""
    cdef PyObject* lone = <PyObject*>x
    aliases = with_aliases(&lone, 1, has_ours)
    return x if aliases is None else aliases[0]


def from_shared(native, device, bint committed, /):
    """An array that aliases a NumPy or CuPy array which others may read and write."""
    cdef Place place = place_of(device)
    cdef Array x
    if place.on_host:
        x = aliasing(<cnp.ndarray?>native, committed, as_numpy=False)
        if x is None:
            raise ValueError("expected aligned memory in the machine's byte order; copy it first")
        x.storage.pinned = True
        return x
    if native.size == 0:
        return empty(native.shape, native.dtype, device, committed)
    buffer, view = place.backend.adopt(native)
    x = from_buffer(buffer, device, committed)
    x.storage.foreign = x.storage.node.kept = True
    cdef Memory memory = x.storage.node.owner
    memory.home, memory.is_shared = None, True
    return with_view(x, view, None, True)
