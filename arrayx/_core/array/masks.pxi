# Indexing by a mask that has an element for each of an array's.

cdef enum:
    COMPARED_DEPTH = 5  # of the ops in two masks


cdef inline bint is_full_mask(key, Array x) noexcept:
    """Whether `key` is a mask with an element for each of those in `x`."""
    return (
        isinstance(key, Array) and (<Array>key).code == BOOL and (<Array>key).place is x.place
        and x.layout.ndim > 0 and same_shape(&(<Array>key).layout, &x.layout)
    )


cdef inline int count_indexing(key, Py_ssize_t size) except -1:
    """On `cpu`, by this key, of `size` elements or more."""
    if unlikely(profiling):
        for item in key if type(key) is tuple else (key,):
            size = max(size, (<Array>item).layout.size if is_array(<PyObject*>item) else 0)
        note_indexing(size)
    return count_launch()


cdef int learn_length(Array x) except -1:
    cdef Node node = x.storage.node
    the_lock.acquire()
    try:
        while node.awaited is not None:
            find_length(node)
            node = x.storage.node
    finally:
        the_lock.release()
    if x.is_unsized:
        x.is_unsized, x.layout.size, x.layout.shape[0] = False, node.layout.size, node.layout.size
    return 1


cdef int require_lengths(tuple values) except -1:
    for value in values:
        if is_array(<PyObject*>value):
            require_length(<Array>value)
    return 0


cdef bint learn_lengths(Rule rule, Call* call) except -1:
    """Unless the op's arrays with an axis all await one length. On `cpu` a slow op must know what it would waste."""
    cdef list arrays = [<object>call.operands[k] for k in range(call.count) if call.is_array[k]]
    cdef Array x
    awaited = {x.storage.node.awaited for x in arrays if x.layout.ndim}
    if call.target != NULL:
        arrays.append(<object>call.target)
    if len(awaited) == 1 and None not in awaited and not (rule.kind.is_slow and (<Place>call.place).on_host):
        if call.target == NULL or (<Array>call.target).storage.node.awaited in awaited:
            return False
    require_lengths(tuple(arrays))
    return True


cdef inline char* first_of(Node node) noexcept:
    """Where the elements of a buffer begin, or those of a view of one."""
    if node.tag == BUFFER:
        return node.data
    return input_of(node, 0).data + node.layout.offset * ITEMSIZE[node.code]


@cython.final
cdef class HostCompress(Callee):
    cdef Tally tally

    cdef Py_ssize_t measure(self) except -1:
        return count_chosen(&self.tally, first_of(self.mask), self.mask.layout.size, settings().threads)

    cdef Node run(self, Node call):
        cdef Node source = input_of(call, 0), result = new_buffer(call.code, HOST, &self.length, 1)
        cdef char* elements = first_of(source)
        cdef int size = ITEMSIZE[call.code]
        self.tally.mask = <uint8_t*>first_of(self.mask)  # a view may have become a buffer since
        with nogil:
            move_elements(&self.tally, elements, result.data, size, size, GATHER)
        count_indexing(None, self.mask.layout.size)
        return result


cdef inline Array array_of(Node node):
    return new_array(new_storage(node), committed=True, as_numpy=False)


@cython.final
cdef class XlaCompress(Callee):
    cdef Py_ssize_t measure(self) except -1:
        return general.count_chosen(array_of(self.mask))

    cdef Node run(self, Node call):
        cdef Array result = general.compress(array_of(input_of(call, 0)), array_of(self.mask), self.length)
        compute(result)
        return result.storage.node


cdef Callee callee_for(Node mask):
    cdef Edge* edge = mask.users
    while edge != NULL:
        if (<Node>edge.user).tag == CALL and (<Callee>(<Node>edge.user).owner).mask is mask:
            return (<Node>edge.user).owner
        edge = edge.next
    return (HostCompress if mask.place.on_host else CudaCompress if mask.place.mutable else XlaCompress)(mask)


cdef object take_masked(Array x, Array key):
    """`x[key]`. Unless that is known to be little, it waits: a write through the same mask will have no need of it."""
    cdef Tally tally
    cdef Storage storage
    cdef Py_ssize_t count
    cdef Node node
    cdef Array mask = own_index(key) if x.place.on_host else copy_of(key, BOOL, as_numpy=False)
    cdef int size = ITEMSIZE[x.code]
    cdef bint committed = x.is_committed or key.is_committed
    cdef bint may_hurry = x.place.on_host and not settings().fuses_always
    the_lock.acquire()
    try:
        if may_hurry and x.layout.size < RELEASES_FROM:
            compute_both(x, mask)
        while prepare(x) | prepare(mask):
            pass
        if not is_full_mask(mask, x):
            return None
        if may_hurry and x.layout.size < RELEASES_FROM and is_computed(x) and is_computed(mask) and is_dense(x):
            count = count_chosen(&tally, address_of(mask, mask.layout.offset), x.layout.size, 1)
            storage = storage_on(HOST, x.code, &count, 1)
            move_elements(&tally, address_of(x, x.layout.offset), storage.node.data, size, size, GATHER)
            count_indexing(key, count)
            return new_array(storage, committed, x.as_numpy)
        sources = [node_of(x), node_of(mask)]
        callee = callee_for(sources[1])
        node = node_on(sources, COMPRESS_KIND, x.code, x.place, [0], 1)
        node.owner = node.awaited = callee
        if may_hurry and is_computed(mask):
            find_length(node)
        return submit(node, committed, x.as_numpy, is_shared(x.storage) or 0 < 8 * node.layout.size < x.layout.size)
    finally:
        the_lock.release()


cdef bint is_same_mask(Node a, Node b, int depth=COMPARED_DEPTH) noexcept:
    """Also if it has been written out twice, as in `x[x > 0] = f(x[x > 0])`."""
    cdef int k
    if a is b or a.kind is not b.kind or a.code != b.code or a.count != b.count or not depth:
        return a is b
    if a.tag == SCALAR:
        return memcmp(a.data, b.data, ITEMSIZE[a.code]) == 0
    if a.kind is VIEW_KIND:
        return a.inputs[0].source == b.inputs[0].source and same_elements(&a.layout, &b.layout)
    if a.tag != MAP or a.may_raise or not same_shape(&a.layout, &b.layout):
        return False
    for k in range(a.count):
        if not is_same_mask(input_of(a, k), input_of(b, k), depth - 1):
            return False
    return True


cdef Node uncompressed(Node node, Node mask, bint is_top):
    """Elementwise work on what `mask` chooses, as the same work on every element. None if it is anything else."""
    cdef list sources = []
    cdef int k
    if node.layout.ndim == 0:
        return node
    if node.tag == CALL:
        return input_of(node, 0) if is_same_mask(input_of(node, 1), mask) and not node.pins else None
    if node.tag != MAP or not node.count or node.pins or node.may_raise or not (is_top or is_temporary(node)):
        return None
    if node.kind.is_slow and node.place.on_host and 2 * node.layout.size < mask.layout.size:  # it would be wasted
        return None
    for k in range(node.count):
        sources.append(uncompressed(input_of(node, k), mask, is_top=False))
        if sources[k] is None:
            return None
    node = node_like(node, &mask.layout, sources)
    node.warns = 0  # the errors may be those of elements that were not chosen
    return node


cdef bint assign_masked(Array x, key, value) except -1:
    """Write through a full mask as a `where`, which fuses and needs no wait, if the value has no need of packing.

    That rewrites the other elements, which is the same only while nobody else can write them.
    """
    cdef Array source = <Array>value if is_array(<PyObject*>value) else None
    cdef Node mask, chosen
    cdef bint now
    if not is_full_mask(key, x) or x.part or not x.layout.size:
        return False
    if (source is None or not source.layout.ndim) and x.place.on_host and is_computed(x) and is_computed(key):
        return False  # there is nothing to fuse with
    if source is None:
        chosen = scalar_node(SCALAR_KIND, x.code, x.place)
        if not read_assigned(value, x.code, chosen.data):
            return False
    elif source.place is not x.place or (is_complex(source.code) and not is_complex(x.code)):
        return False
    elif source.layout.ndim and (is_computed(source) or source.layout.ndim > 1):
        return False
    the_lock.acquire()
    try:
        while prepare(x) | prepare(key) | (source is not None and prepare(source)):
            pass
        if is_shared(x.storage) or not is_full_mask(key, x):
            return False
        mask = node_of(key)
        now = is_shared((<Array>key).storage)
        if source is not None:
            now |= is_shared(source.storage)
            chosen = operand_node(source, source.code)
            if chosen.layout.ndim:
                chosen = uncompressed(chosen, mask, is_top=True) if has_compress(chosen) else None
            if chosen is None:
                return False
        sources = [mask, as_type(chosen, x.code), node_of(x)]
        write_node(x, node_on(sources, WHERE_KIND, x.code, x.place, x.layout.shape, x.layout.ndim), now)
    finally:
        the_lock.release()
    return True


cdef bint apply_where(Op op, PyObject** operands, int count, Array out, mask) except -1:
    """A ufunc's `out=` and `where=`, likewise."""
    if not is_array(<PyObject*>mask) or (<Array>mask).code != BOOL or (<Array>mask).place is not out.place:
        return False
    result = apply_op(op, operands, count, as_numpy=True, follows_operands=False, is_quiet=True)
    if not is_array(<PyObject*>result) or (<Array>result).code != out.code:
        return False
    the_lock.acquire()
    try:
        choices = mask, result, out
        return not is_shared(out.storage) and apply_into(WHERE, tuple_items(choices), 3, out, as_numpy=True)
    finally:
        the_lock.release()


cdef object reduce_masked(Reducer reducer, Array x, bint as_numpy):
    """The sum or the mean of what a mask chooses, with zeros for the rest, so that no device is waited for. Or None."""
    cdef Node whole, zero, node = x.storage.node
    if node.awaited is None or x.place.on_host or reducer.op != "sum" or is_half(x.code):
        return None
    cdef Node mask = node.awaited.mask
    whole = uncompressed(node, mask, is_top=True)
    if whole is None or mask.layout.size < 2:
        return None
    zero = scalar_node(SCALAR_KIND, x.code, x.place)
    memset(zero.data, 0, sizeof(Value))
    node = node_on([mask, whole, zero], WHERE_KIND, x.code, x.place, mask.layout.shape, mask.layout.ndim)
    terms = submit(node, x.is_committed, as_numpy=False, now=False)
    if not reducer.averages:
        return reduce_array(reducer, terms, None, keepdims=False, as_numpy=as_numpy, is_unnamed=True)
    if reducer.terms[x.code] != x.code:
        return None
    total, count = [
        reduce_array(TOTAL, values, None, keepdims=False, as_numpy=False, is_unnamed=True)
        for values in (terms, array_of(mask))
    ]
    mean = alias(apply_binary(DIVIDE, total, cast(count, DTYPES[x.code])), x.is_committed)
    return as_numpy_scalar(mean) if as_numpy else mean


cdef Reducer TOTAL = Reducer("sum")
cdef Kind WHERE_KIND = kind_of("where", None, MAP)


cdef bint has_compress(Node node) noexcept:
    """Among the first operands that have an axis. Without one, nothing says that the value has the right length."""
    cdef int k
    for k in range(node.count if node.tag == MAP else 0):
        if input_of(node, k).layout.ndim:
            return has_compress(input_of(node, k))
    return node.tag == CALL


cdef bint put_masked(Array x, key, value) except -1:
    """`x[key] = value` on `cpu`, for a dense array and one element or a vector. False if nothing was written."""
    cdef Tally tally
    cdef Py_ssize_t count, step
    cdef int threads = settings().threads, size = ITEMSIZE[x.code]
    cdef Array mask = own_index(key), source = own_value(value, x)
    if source is None:
        return False
    the_lock.acquire()
    try:
        mask, source = apart_from(x, mask), apart_from(x, source)
        make_private(x.storage)
        if not is_full_mask(mask, x) or not is_dense(x) or not is_computed(mask) or not is_computed(source):
            return False
        count = count_chosen(&tally, address_of(mask, mask.layout.offset), x.layout.size, threads)
        if source.layout.ndim > 1 or source.layout.size not in (1, count):
            return False
        step = 0 if source.layout.size == 1 else source.layout.strides[0] * unit_of(source)
        if step not in (0, size):
            return False
        move_elements(&tally, extent_of(x).first, extent_of(source).first, step, size, SCATTER)
    finally:
        the_lock.release()
    count_indexing(key, count)
    return True
