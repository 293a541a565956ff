# Products of vectors and matrices on `cpu`, by the inner loop of NumPy's `matmul`, which calls BLAS. On `cuda`,
# those in which a BLAS would find little to reuse are sums, which fuse with their neighbours, and CuPy does the rest.

cdef enum:
    PRODUCTS_RELEASE_FROM = 1 << 14  # multiplications
    SUMMED_UP_TO = 1 << 18  # likewise; a GPU does these in less time than a call of CuPy takes
    SUMMED_LENGTH = 8  # of an inner axis that fills too little of a BLAS's tiles
    # On `cpu`, an inner axis up to this long is spelt out in ops that fuse, if the result has rows that fill vectors.
    SPELT_LENGTH = 4
    SPELT_ROW = 24

cdef tuple PRODUCTS = tuple([interpreter.of_ufunc(np.matmul, (dtype,) * 3) for dtype in ALL])
cdef Blame PRODUCT_SUSPECTS
PRODUCT_SUSPECTS.ops = suspects("matmul")
cdef Op PRODUCT_TERM = op_named("multiply"), PRODUCT_ADDITION = op_named("add")


cdef bint are_plain_stacks(const Layout* a, const Layout* b) noexcept:
    """Whether both are matrices, or stacks that broadcast and whose product NumPy would lay out in C order."""
    cdef Py_ssize_t[MOST_AXES] shape
    cdef Layout stack
    if min(a.ndim, b.ndim) < 2 or not ((a.ndim == 2 or is_contiguous(a)) and (b.ndim == 2 or is_contiguous(b))):
        return False
    if a.ndim < b.ndim:
        a, b = b, a
    memcpy(shape, a.shape, a.ndim * sizeof(Py_ssize_t))
    stack.ndim, stack.shape = b.ndim - 2, b.shape
    return stretch(shape, a.ndim - 2, &stack)


cdef object multiply_on_cuda(Array a, Array b, bint as_numpy):
    cdef int left = a.layout.ndim, right = b.layout.ndim
    if not left or not right or a.code < FLOAT32 or not a.layout.size or not b.layout.size:
        return None
    if a.layout.shape[left - 1] != b.layout.shape[max(right - 2, 0)]:
        return None
    cdef Py_ssize_t most = SURELY_FITS if b.layout.shape[0] <= SUMMED_LENGTH else SUMMED_UP_TO
    if max(left, right) > 2:
        if not are_plain_stacks(&a.layout, &b.layout):
            return None
    elif is_half(a.code):  # whose terms must not be rounded
        if left == 1 or right == 1:
            return None
    elif left == 1 or right == 1 or <double>a.layout.size * b.layout.shape[1] <= most:
        terms = apply_binary(PRODUCT_TERM, with_new_axis(a, left) if right == 2 else a, b)
        if terms is None:
            return None
        return reduce_array(TOTAL, terms, left - 1, keepdims=False, as_numpy=as_numpy, is_unnamed=True)
    compute_both(a, b)
    try:
        [result] = a.place.backend.launch(a.place.backend.call, "matmul", (operand_of(a), operand_of(b)))
    except MemoryError:  # the general path says what was too large
        return None
    return new_array(new_storage(buffer_node(result, a.place)), a.is_committed or b.is_committed, as_numpy)


cdef inline bint has_short_inner_axis(const Layout* a, const Layout* b) noexcept:
    if not a.ndim or not b.ndim or not a.size or not b.size:
        return False
    cdef Py_ssize_t length = a.shape[a.ndim - 1]
    if length > SPELT_LENGTH or length != b.shape[max(b.ndim - 2, 0)]:
        return False
    cdef Py_ssize_t row = b.shape[b.ndim - 1] if b.ndim > 1 else 1, rows = a.shape[a.ndim - 2] if a.ndim > 1 else 1
    cdef double size = max(<double>a.size * row, <double>b.size * rows) / length
    return (row if row > 1 else rows) >= SPELT_ROW and size * 8 > SMALL_BYTES * length


cdef object spell_out(Array a, Array b, bint as_numpy):
    """A sum of products that broadcast, one for each place on the inner axis. It starts from 0, as a BLAS's does."""
    a, b, total = alias_of(a, as_numpy=False), alias_of(b, as_numpy=False), 0
    cdef bint both_matrices = a.layout.ndim > 1 and b.layout.ndim > 1
    for k in range(a.layout.shape[a.layout.ndim - 1]):
        place = slice(k, k + 1) if both_matrices else k
        term = apply_binary(PRODUCT_TERM, a[..., place], b[..., place, :] if b.layout.ndim > 1 else b[..., k])
        total = None if term is None or total is None else apply_binary(PRODUCT_ADDITION, total, term)
    return alias_of(<Array>total, as_numpy=True) if as_numpy and total is not None else total


cdef object multiply_matrices(first, second, bint as_numpy, bint in_stacks=True):
    """`first @ second`, or None if the general path must give it or its error. `dot` does not work `in_stacks`."""
    cdef Index[4] lengths  # of NumPy's outer loop, then rows, inner length and columns
    cdef Index[9] steps  # along the outer loop, then each operand's along its two axes
    cdef char* args[3]
    cdef Py_ssize_t[2] shape
    cdef Array a, b
    cdef Node left, right, node
    cdef Storage storage
    cdef Routine routine
    cdef int ndim = 0, size
    if not is_array(<PyObject*>first) or not is_array(<PyObject*>second):
        aliases = with_aliases([<PyObject*>first, <PyObject*>second], 2) if as_numpy else None
        return None if aliases is None else multiply_matrices(aliases[0], aliases[1], as_numpy, in_stacks)
    a, b = <Array>first, <Array>second
    require_length(a)
    require_length(b)
    if a.place is not b.place or not a.place.mutable or a.part or b.part:
        return None
    if a.code != b.code:
        if max(a.code, b.code) != FLOAT64:  # to which every dtype before it promotes
            return None
        a, b = cast(a, DTYPES[FLOAT64]), cast(b, DTYPES[FLOAT64])
    if not in_stacks and max(a.layout.ndim, b.layout.ndim) > 2:
        return None
    if (is_half(a.code) and a.place.on_host) or (as_numpy and traps_errors()):
        return None
    if not a.place.on_host:
        return multiply_on_cuda(a, b, as_numpy)
    if a.code != BOOL and has_short_inner_axis(&a.layout, &b.layout):
        return spell_out(a, b, as_numpy)
    compute_both(a, b)
    if not (1 <= a.layout.ndim <= 2 and 1 <= b.layout.ndim <= 2):
        return None
    if a.layout.shape[a.layout.ndim - 1] != b.layout.shape[0]:
        return None
    if unlikely(profiling):
        note_library("matmul")
    size = ITEMSIZE[a.code]
    memset(steps, 0, sizeof(steps))
    lengths[0], lengths[1], lengths[2], lengths[3] = 1, 1, b.layout.shape[0], 1
    steps[4], steps[5] = a.layout.strides[a.layout.ndim - 1] * size, b.layout.strides[0] * size
    if a.layout.ndim == 2:
        lengths[1], steps[3] = a.layout.shape[0], a.layout.strides[0] * size
        shape[ndim], ndim = lengths[1], ndim + 1
    if b.layout.ndim == 2:
        lengths[3], steps[6], steps[8] = b.layout.shape[1], b.layout.strides[1] * size, size
        shape[ndim], ndim = lengths[3], ndim + 1
    if a.layout.ndim == 2:
        steps[7] = lengths[3] * size
    if checked_size(shape, ndim) > SURELY_FITS:
        return None
    left, right, routine = a.storage.node, b.storage.node, PRODUCTS[a.code]
    args[0], args[1] = address_of(a, a.layout.offset), address_of(b, b.layout.offset)
    storage = storage_on(HOST, a.code, shape, ndim)
    node = storage.node
    args[2] = node.data
    cdef Watch watch = Watch(warns_at(HOST, as_numpy), is_numpys=False, began_clear=False, has_errors=False)
    if lengths[2] == 0:
        memset(node.data, 0, nbytes_of(node))
    elif <double>node.layout.size * lengths[2] >= PRODUCTS_RELEASE_FROM:
        clear_errors(&watch)
        left.pins += 1  # so that no other thread takes them for its own
        right.pins += 1
        with nogil:
            routine.loop(args, lengths, steps, routine.data)
        left.pins -= 1
        right.pins -= 1
    elif node.layout.size:
        routine.loop(args, lengths, steps, routine.data)
    if lengths[2] and node.layout.size and must_repeat(&watch):
        routine.loop(args, lengths, steps, routine.data)
        must_repeat(&watch)
    del left, right  # they kept the memory alive
    raise_if_set()  # the loop may have found no memory for a copy
    if unlikely(watch.has_errors):
        warn_of_errors(&watch, &PRODUCT_SUSPECTS)
    count_launch()
    if as_numpy and ndim == 0:
        return element(node.data, node.code, committed=False, as_numpy=True)
    return new_array(storage, a.is_committed or b.is_committed, as_numpy)
