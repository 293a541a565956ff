# Choosing the variant of a kernel that suits its operands, packing its argument, and launching it.

cdef enum:
    MOST_VARIANTS = 64
    MOST_BLOCKS = 0x7FFFFFFF
    PASS_FIELDS = 5

cdef tuple ARRANGEMENTS = ("map", "rows", "columns")


cdef Py_ssize_t write_key(const Geometry* g, int count, char* room) noexcept:
    """All of a geometry that the kernel's source depends on. Returns its length."""
    cdef int* numbers = <int*>room
    cdef char* letters = <char*>(numbers + 7 + count)
    cdef int k
    numbers[:7] = [g.arrangement, g.kept, g.ndim, g.width, g.rounds, g.wide, g.held]
    memcpy(numbers + 7, g.walk_of, count * sizeof(int))
    for k in range(g.walks * g.ndim):
        letters[k] = c"b" if g.spans[k] else c"0" if g.strides[k] == 0 else c"1" if g.strides[k] == 1 else c"n"
    return letters + g.walks * g.ndim - room


cdef dict described(const Geometry* g, const Traits* traits, bytes key):
    """The fields of `Layout` in `_codegen/cuda/layout.py` that a geometry decides."""
    cdef int k, accesses = traits.loads + traits.stores
    letters = key[len(key) - g.walks * g.ndim:].decode()
    walk_of = tuple([g.walk_of[k] for k in range(accesses + traits.iotas)])
    return dict(
        arrangement=ARRANGEMENTS[g.arrangement], kept=g.kept, reduced=g.ndim - g.kept,
        walks=tuple([letters[k * g.ndim:(k + 1) * g.ndim] for k in range(g.walks)]),
        loads=walk_of[:traits.loads], stores=walk_of[traits.loads:accesses], iotas=walk_of[accesses:],
        width=g.width, rounds=g.rounds, wide=g.wide, held=g.held,
    )


cdef char* pack_axes(const Geometry* g, int64_t* field) noexcept:
    """The last fields of the kernel's argument, as `geometry_names` lists them. Returns their end."""
    cdef int64_t length, shift
    cdef int k
    for k in range(g.ndim):
        length = g.shape[k]
        shift = bits_below(2 * length - 1)
        field[0], field[2] = length, shift
        field[1] = 0 if g.wide else (((<int64_t>1 << shift) - length) << 32) // length + 1
        field += 3
    for k in range(g.walks * g.ndim):
        if g.spans[k]:
            field[0], field[1] = g.strides[k], g.spans[k]
            field += 2
        elif not 0 <= g.strides[k] <= 1:
            field[0] = g.strides[k]
            field += 1
    return <char*>field


@cython.final
@cython.no_gc
cdef class Kernel:
    """A nest's code for any lengths, strides and addresses.

    `build` takes what the source depends on, and gives a function's address and what keeps it loaded.
    """

    def __cinit__(self, build, loads, stores, int iotas, scalars, late, int reductions, bint two_passes, bint is_long,
                  bint is_busy):
        """`loads`, `stores` and `scalars` are the sizes of their elements."""
        cdef Traits* traits = &self.traits
        sizes = [*loads, *stores, *scalars]
        if iotas < 0 or not all([size in (1, 2, 4, 8, 16) for size in sizes]):
            raise ValueError(f"expected the sizes of elements, got {sizes}")
        traits.loads, traits.stores, traits.iotas, self.scalars = len(loads), len(stores), iotas, len(scalars)
        traits.itemsizes = <int*>checked(PyMem_Calloc(len(sizes) + traits.stores + 1, sizeof(int)))
        traits.late = traits.itemsizes + <int>len(sizes)
        for k, size in enumerate(sizes):
            traits.itemsizes[k] = size
        for k in range(traits.stores):
            traits.late[k] = bool(late[k])
        traits.reductions, traits.two_passes, traits.is_long, traits.is_busy = reductions, two_passes, is_long, is_busy
        self.scalar_bytes = ceiling(sum(scalars), 8) * 8
        self.build, self.variants, self.latest_key = build, {}, b""

    def __dealloc__(self):
        PyMem_Free(self.traits.itemsizes)

    cdef bint choose_variant(self, const Geometry* g, bytes key) except -1:
        """False if it had to be compiled."""
        if key in self.variants:
            self.latest_key, self.latest = key, self.variants[key]
            return True
        variant = tuple(self.build(described(g, &self.traits, key)))
        if len(self.variants) >= MOST_VARIANTS:
            self.latest_key, self.latest, self.variants = b"", None, {}
        self.variants[key] = variant
        return False

    cdef int launch(self, Queue queue, Stream stream, const Operands* operands) except -1:
        """Returns the number of launches, or 0 if it has compiled instead. No Python runs after the first."""
        cdef Geometry g
        cdef Pass[2] passes
        cdef Memory scratch = None
        cdef Traits* traits = &self.traits
        cdef int k, at = 0, count, accesses = traits.loads + traits.stores
        if queue.wanted != NULL:
            return ask_for_chain(queue)
        cdef char* argument = make_room(&g, traits, operands.ndim, self.scalar_bytes)
        cdef Launch launch
        cdef int64_t* fields = <int64_t*>(argument + self.scalar_bytes)
        try:
            arrange(&g, traits, operands)
            length = write_key(&g, accesses + traits.iotas, argument)
            if length != len(self.latest_key) or memcmp(argument, <char*>self.latest_key, length):
                if not self.choose_variant(&g, argument[:length]):
                    return 0
            launch.function = <void*><uintptr_t>self.latest[0]
            count = find_passes(&g, traits.loads, passes)
            if passes[0].across > MOST_BLOCKS:
                raise MemoryError(f"a launch of {passes[0].across} blocks is more than a GPU takes")
            if count == 2:
                scratch = queue.allocate(stream, traits.reductions * passes[0].down * g.outputs * PARTIAL_BYTES)
            for k in range(accesses, accesses + self.scalars):
                memcpy(argument + at, operands.data[k], traits.itemsizes[k])
                at += traits.itemsizes[k]
            memcpy(fields, operands.data, accesses * sizeof(char*))
            fields[accesses] = 0 if scratch is None else <int64_t>scratch.data
            fields += accesses + 1
            end = memset(pack_axes(&g, fields + <int>PASS_FIELDS), 0, 8)
            launch.nbytes = (<char*>end + 8 - argument) & -16  # as a complex128 would pad the struct
            for k in range(count):
                fields[:5] = [k, passes[k].outputs, passes[k].items, passes[k].chunk, bits_below(passes[k].lanes)]
                launch.across, launch.down = passes[k].across, passes[k].down
                queue.submit(stream, &launch, argument)
            if <double>g.outputs * g.items > BATCHED_UP_TO:
                queue.flush()
        finally:
            PyMem_Free(g.strides)
        return count

    def variant(self, shape, reduced, strides, spans, addresses):
        """What `build` would be given for these operands. Nothing is launched, so this needs no GPU."""
        cdef Geometry g
        cdef Operands given
        cdef int ndim = len(shape), accesses = self.traits.loads + self.traits.stores
        cdef int count = accesses + self.traits.iotas
        numbers = [*shape, *[number for own in (*strides, *spans) for number in own], *addresses]
        if ndim > MOST_AXES or len(numbers) != ndim * (2 * count + 1) + accesses or min(shape, default=1) < 1:
            raise ValueError(f"expected {count} operands of a shape that is not empty, got {strides} for {shape}")
        given.ndim, given.reduced = ndim, sum([1 << axis for axis in reduced])
        given.shape, g.strides = <Py_ssize_t*>checked(PyMem_Calloc(len(numbers) + 1, sizeof(Py_ssize_t))), NULL
        given.strides, given.spans = given.shape + ndim, given.shape + ndim * (count + 1)
        given.data = <char**>(given.spans + ndim * count)
        try:
            for k, number in enumerate(numbers):
                given.shape[k] = number
            room = make_room(&g, &self.traits, ndim, 0)
            arrange(&g, &self.traits, &given)
            return described(&g, &self.traits, room[:write_key(&g, count, room)])
        finally:
            PyMem_Free(given.shape)
            PyMem_Free(g.strides)


cdef char* make_room(Geometry* g, const Traits* traits, int ndim, int scalar_bytes) except NULL:
    """Allocate a geometry's walks. The room that is returned follows them, and takes a key or an argument."""
    cdef size_t count = traits.loads + traits.stores + traits.iotas, axes = max(ndim, 1)
    # The one beyond the scratch pointer and the pass is for padding that a complex128 may bring.
    cdef size_t fields = count + 1 + PASS_FIELDS + 1 + (3 + 2 * count) * axes
    cdef size_t nbytes = 8 * (2 * count * axes + count + fields) + scalar_bytes
    g.strides = <Py_ssize_t*>memset(checked(PyMem_Malloc(nbytes)), 0, nbytes)
    g.spans = g.strides + count * axes
    g.walk_of = <int*>(g.spans + count * axes)
    return <char*>(g.spans + count * axes + count)
