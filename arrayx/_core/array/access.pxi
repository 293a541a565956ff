# Making arrays from nodes and buffers, and getting at what an array holds.

cdef tuple PART_NAMES = (None, "real", "imag")
numpy_array_type = None
numpy_scalar_type = None
cdef Recycler dead_arrays, dead_numpy_arrays


cdef inline void empty_array(PyObject* dead) noexcept:
    free_layout(&(<Array>dead).layout)
    (<Array>dead).layout.ndim = 1
    (<Array>dead).layout.room[0] = (<Array>dead).layout.size = (<Array>dead).layout.offset = (<Array>dead).part = 0
    (<Array>dead).storage, (<Array>dead).is_owner, (<Array>dead).is_unsized = NOTHING, False, False


cdef void deallocate_array(PyObject* dead) noexcept:
    recycle(&dead_arrays, dead, empty_array)


cdef void deallocate_numpy_array(PyObject* dead) noexcept:
    recycle(&dead_numpy_arrays, dead, empty_array)


start_recycling(&dead_arrays, Array, deallocate_array)


def connect_numpy(array_type, scalar_type):
    global numpy_array_type, numpy_scalar_type
    if numpy_array_type is not None:
        raise RuntimeError("arrayx.numpy: expected to be set up once")
    numpy_array_type, numpy_scalar_type = array_type, scalar_type
    start_recycling(&dead_numpy_arrays, array_type, deallocate_numpy_array)


cdef inline Array blank_array(bint as_numpy):
    cdef Array x = <Array>reuse(&dead_numpy_arrays if as_numpy else &dead_arrays, ())
    x.as_numpy = as_numpy
    return x


cdef inline Array new_array(Storage storage, bint committed, bint as_numpy):
    """An array of all of a storage."""
    cdef Array x = blank_array(as_numpy)
    if unlikely(storage.node.tag == VIEW or storage.node.layout.ndim > INLINE_AXES):
        set_layout(&x.layout, storage.node.layout.ndim, storage.node.layout.shape, NULL, 0)
    else:
        copy_inline(&x.layout, &storage.node.layout)
    x.storage, x.code, x.is_committed, x.writable = storage, storage.node.code, committed, True
    if unlikely(x.place is not storage.node.place):
        x.place = storage.node.place
    return x


cdef inline bint is_array(PyObject* value) noexcept:
    if type(<object>value) is numpy_array_type or type(<object>value) is Array:
        return True
    return type(<object>value) is not float and type(<object>value) is not int and isinstance(<object>value, Array)


cdef inline void share_storage_of(Array x, Array source) noexcept:
    x.storage, x.code, x.part = source.storage, source.code, source.part
    x.is_committed, x.writable = source.is_committed, source.writable
    if unlikely(x.place is not source.place):
        x.place = source.place


cdef inline Array look_into(Array x, Array source):
    """`x`, which is blank, as a view of `source` that has yet to get its layout."""
    require_length(source)
    share_storage_of(x, source)
    return x


cdef Array alias_of(Array source, bint as_numpy):
    cdef Array x = look_into(blank_array(as_numpy), source)
    copy_layout(&x.layout, &source.layout)
    return x


cdef inline bint is_whole(Array x) noexcept:
    return (
        x.layout.size == x.storage.node.layout.size and x.layout.offset == 0 and not x.part
        and same_shape(&x.layout, &x.storage.node.layout) and is_contiguous(&x.layout)
    )


cdef inline bint is_computed(Array x) noexcept:
    return x.storage.node.tag == BUFFER


cdef inline bint prepare(Array x) except -1:
    """Do what must be done before `node_of`. True if that was anything, which may have let other code run."""
    return not is_computed(x) and prepare_pending(x)


cdef bint prepare_pending(Array x) except -1:
    """On `cpu` a base that its view is not pushed through would be stored anyway. Doing so now keeps regions short."""
    cdef Node node = x.storage.node
    if node.tag != UPDATE and node.weight <= 2 * MOST_WEIGHT_OF_ONE:
        if not x.place.on_host or x.part or is_whole(x) or is_worth_pushing(x):
            return False
    evaluate(node)
    return True


cdef bint is_worth_pushing(Array x) noexcept:
    """For a view of pending work. Whether anything else sees that is a guess, and a wrong one only costs time."""
    cdef Node node = x.storage.node
    if not x.place.mutable or x.layout.ndim > INLINE_AXES or not x.layout.size or not node.count or node.pins:
        return False
    if is_rearrangement(node):
        return node.pushes < MOST_PUSHES and (node.tag != INDEX or x.layout.size <= node.layout.size)
    if node.tag != MAP or node.pushes or x.layout.size > node.layout.size:
        return False
    return references(<PyObject*>x.storage) == 1 and node.holders == 1 and node.users == NULL


cdef inline int compute(Array x) except -1:
    while unlikely(not is_computed(x)):
        evaluate(x.storage.node)
    return 0


cdef inline int compute_both(Array a, Array b) except -1:
    while unlikely(not is_computed(a) or not is_computed(b)):
        evaluate_batch((a.storage.node, b.storage.node))
    return 0


cdef inline char* address_of(Array x, Py_ssize_t offset) noexcept:
    """Where an element of a computed array on `cpu` or `cuda` lies."""
    if unlikely(x.part):
        return x.storage.node.data + (2 * offset + (x.part == IMAG)) * ITEMSIZE[x.code]
    return x.storage.node.data + offset * ITEMSIZE[x.code]


cdef inline Extent extent_of(Array x) noexcept:
    return Extent(address_of(x, x.layout.offset), &x.layout, ITEMSIZE[x.storage.node.code], ITEMSIZE[x.code])


cdef inline bint is_known_scalar(Array x) noexcept:
    return x.layout.ndim == 0 and x.place.on_host and is_computed(x)


cdef Node node_of(Array x):
    """A node with the values that a prepared array has now. If `x` is shared, its users must run at once."""
    cdef Node node = x.storage.node
    if not stays(x.storage) and is_whole(x):
        return node
    if unlikely(profiling):
        note_if_shared(x.storage)
    if node.tag != BUFFER and is_worth_pushing(x):
        node.pushes += 1
        node = pushed(node, &x.layout, NULL)
    else:
        node = view_node(node, &x.layout)
    return map_node(PART_KINDS[x.part], node, x.code, &x.layout) if x.part else node


cdef inline Node operand_node(Array x, int code):
    """Like `node_of`, in another dtype. A scalar that is known is read at once."""
    cdef Node node
    if not is_known_scalar(x):
        return as_type(node_of(x), code)
    node = scalar_node(SCALAR_KIND, code, x.place)
    convert(address_of(x, x.layout.offset), x.code, node.data, code)
    return node


cdef inline bint runs_at_once(Node node) except -1:
    return settings().fuses_never or (unlikely(node.place.spans_processes) and not may_wait_for_peers(node))


cdef int check_fits(op, const Py_ssize_t* shape, int ndim, int code, Place place) except -1:
    cdef Py_ssize_t size = checked_size(shape, ndim)
    if size > SURELY_FITS and size * ITEMSIZE[code] > place.known_to_fit:
        faults.check_fits(op, as_tuple(shape, ndim), DTYPES[code], place.device)
        place.known_to_fit = size * ITEMSIZE[code]
    return 0


cdef Array submit(Node node, bint committed, bint as_numpy, bint now):
    """An array of a node that has just been made. It runs `now` if it reads shared memory."""
    if unlikely(node.layout.size == 0 and node.awaited is None):
        node = new_buffer(node.code, node.place, node.layout.shape, node.layout.ndim)
    elif unlikely(node.layout.size > SURELY_FITS):
        check_fits(node.kind.op, node.layout.shape, node.layout.ndim, node.code, node.place)
    cdef Storage storage = new_storage(node)
    if unlikely(now or runs_at_once(node)):
        evaluate(node)
    else:
        keep_bounds(node)
    cdef Array x = new_array(storage, committed, as_numpy)
    x.is_unsized = node.awaited is not None
    return x


cdef inline object element(char* data, int code, bint committed, bint as_numpy):
    """A value on `cpu`, as NumPy's scalar or as a 0-d array."""
    return new_scalar(data, DTYPES[code]) if as_numpy else lone_element(data, code, committed)


cdef Array lone_element(char* data, int code, bint committed):
    cdef Layout whole
    start_layout(&whole)
    cdef Storage storage = small_storage(code, &whole)
    convert(data, code, storage.node.data, code)
    return new_array(storage, committed, as_numpy=False)


cdef object as_numpy_scalar(Array x):
    """What `arrayx.numpy` gives for a 0-d result. Nothing else holds `x`."""
    cdef Array frozen
    if x.place.on_host:
        compute(x)
        return element(address_of(x, x.layout.offset), x.code, committed=False, as_numpy=True)
    frozen = look_into(<Array>new_instance(Array, numpy_scalar_type, ()), x)
    copy_layout(&frozen.layout, &x.layout)
    frozen.as_numpy, frozen.writable = True, False
    return frozen


cdef inline object result_of(Node node, bint committed, bint as_numpy, bint now):
    if as_numpy and node.layout.ndim == 0:
        return as_numpy_scalar(submit(node, committed, as_numpy=False, now=now))
    return submit(node, committed, as_numpy, now)


def alias(Array x not None, bint committed, /):
    cdef Array same = alias_of(x, as_numpy=False)
    same.is_committed = committed
    return same


def as_numpy(Array x not None, bint scalar=False, /):
    """An alias of `x` with NumPy's semantics. If `scalar`, a 0-d one becomes a scalar."""
    if scalar and x.layout.ndim == 0:
        return as_numpy_scalar(x if x.place.on_host else copy_of(x, x.code, as_numpy=False))
    return x if x.as_numpy else alias_of(x, as_numpy=True)


def become(Array x not None, Array source not None, bint as_numpy, /):
    """Make an array that `__new__` has just given an alias of `source`."""
    if x.storage is not NOTHING:
        raise ValueError("expected an array that has not been set up yet")
    look_into(x, source).as_numpy = as_numpy
    copy_layout(&x.layout, &source.layout)


def empty(shape, dtype, device, bint committed, /):
    """An array whose values are not set."""
    cdef Py_ssize_t[MOST_AXES] lengths
    cdef int ndim = from_sequence(shape, lengths)
    make_room()
    cdef Node node = new_buffer(checked_code(dtype), place_of(device), lengths, ndim)
    return new_array(new_storage(node), committed, as_numpy=False)


cdef Node buffer_node(data, Place place):
    cdef Py_ssize_t[MOST_AXES] shape
    cdef Node node
    cdef cnp.ndarray values
    if not place.on_host:
        node = new_node(BUFFER_KIND, checked_code(data.dtype), place)
        set_layout(&node.layout, from_sequence(data.shape, shape), shape, NULL, 0)
        if place.mutable:
            data = place.queue.hold(data)
            node.data = (<Memory>data).data
    else:
        values = <cnp.ndarray?>data
        if not cnp.PyArray_ISCARRAY(values):
            data = values = cnp.PyArray_NewCopy(values, cnp.NPY_CORDER)
        node = new_node(BUFFER_KIND, checked_code(values.descr), place)
        set_layout(&node.layout, values.ndim, <Py_ssize_t*>values.shape, NULL, 0)
        node.data = values.data
    node.owner = data
    return node


def from_buffer(data, device, bint committed, /):
    """An array that takes over a C-ordered buffer which nobody else holds."""
    make_room()
    return new_array(new_storage(buffer_node(data, place_of(device))), committed, as_numpy=False)


def view_of(Array x not None, /):
    """What `x` sees of its storage."""
    cdef Array fixed = alias_of(x, as_numpy=False)
    cdef Layout* layout = &fixed.layout
    return View(as_tuple(layout.shape, layout.ndim), as_tuple(layout.strides, layout.ndim), layout.offset)


def with_view(Array x not None, view, part, bint writable, /):
    """An array on the same storage. `part` is "real", "imag" or None."""
    cdef Py_ssize_t[MOST_AXES] shape, strides
    cdef int ndim = from_sequence(view.shape, shape), whole = x.storage.node.code
    cdef Array seen = look_into(blank_array(as_numpy=False), x)
    seen.part, seen.writable = PART_NAMES.index(part), writable and x.writable
    if from_sequence(view.strides, strides) != ndim or (seen.part and not is_complex(whole)):
        raise ValueError(f"expected a view of {DTYPES[whole]} elements, got {view} of part {part}")
    set_layout(&seen.layout, ndim, shape, strides, view.offset)
    if not lies_within(&seen.layout, x.storage.node.layout.size):
        raise ValueError(f"expected a view that stays within its array, got {view}")
    seen.code = whole - 2 if seen.part else whole
    return seen


def whole_of(Array x not None, /):
    """An array of all of the storage that `x` looks into."""
    require_length(x)
    cdef Array base = new_array(x.storage, x.is_committed, as_numpy=False)
    owner = x.storage.node.owner
    base.writable = not x.place.on_host or not cnp.PyArray_Check(owner) or cnp.PyArray_ISWRITEABLE(owner)
    return base


def set_writable(Array x not None, bint writable, /):
    if writable and not (<Array>whole_of(x)).writable:
        raise ValueError("writeable: expected memory that its owner lets us write; copy the array")
    x.writable = writable


def take_over(Array x not None, Array source not None, /):
    """Make `x` an alias of another array of its dtype and device. Views of `x` keep the old storage."""
    require_length(x)
    require_length(source)
    if source.code != x.code or source.place is not x.place or x.storage.loans:
        raise ValueError("expected an array whose memory no other library holds")
    cdef Storage old = x.storage  # released last, since that may run other code
    copy_layout(&x.layout, &source.layout)
    look_into(x, source)
    del old


def part_of(Array x not None, /):
    return PART_NAMES[x.part]


def is_view(Array x not None, /):
    """Whether `x` is anything but its storage's buffer as it lies."""
    return not x.is_unsized and not is_whole(x)


def is_owner(Array x not None, /):
    """Whether `x` sees all of its storage, as it lies or in the order that it was made in."""
    return x.is_owner or x.is_unsized or is_whole(x)


def is_pending(Array x not None, /):
    return not is_computed(x)


def is_writable(Array x not None, /):
    return x.writable


def is_lent(Array x not None, /):
    return is_shared(x.storage)


def share_storage(Array x not None, Array y not None, /):
    return x.storage is y.storage


def has_views(Array x not None, /):
    return references(<PyObject*>x.storage) > 1


def compute_together(arrays, /):
    evaluate_all([(<Array?>x).storage.node for x in arrays])


def operand_of(Array x not None, /):
    """The buffer of an array that is not on `cpu`, and its view unless it is whole. Good until the next write."""
    require_length(x)
    compute(x)
    return native_buffer(x.storage.node), None if is_whole(x) else view_of(x)


def picked_element(Array x not None, /):
    """Like `operand_of`, for one element picked from an array, which is read where it lies. Else None."""
    cdef Node node = x.storage.node, base
    if node.tag != VIEW or node.layout.ndim or not is_whole(x):
        return None
    base, offset = input_of(node, 0), node.layout.offset
    evaluate(base)
    owner = native_buffer(base)
    return (owner, View((), (), offset)) if node.tag == VIEW and input_of(node, 0) is base else None


def keep_buffer(Array x not None, /):
    """Never overwrite the present buffer of an array on an `xla` device, since others look at it."""
    compute(x)
    x.storage.node.kept = True


def prefetch_of(Array x not None, /):
    return x.storage.node.prefetch


def set_prefetch(Array x not None, finish, /):
    x.storage.node.prefetch = finish


def pending_work(arrays, /):
    """What `_schedule/plans.py` takes for these arrays of one device, and the values and offsets. None if computed.

    The updates and calls that they need are run first.
    """
    return described_work([(<Array?>x).storage.node for x in arrays])


cdef Storage NOTHING = new_storage(new_buffer(FLOAT64, HOST, [0], 1))  # of an array that has not been set up
