# From the nodes that are asked for to a region, and to the key under which its plan is remembered.

cdef enum:
    # What a key says of a node, as in `_schedule/outline.py`.
    WANTED = 1
    UNSTORED = 2
    UNNAMED = 4
    REUSABLE = 8
    ROOT = 16
    # Smaller buffers are not worth a plan of their own, or on other devices the care that overwriting them takes.
    HOST_REUSES_FROM = 1 << 15
    DEVICE_REUSES_FROM = 4 << 20

cdef struct Slot:
    PyObject* node
    PyObject* owner  # of memory that this run has made or taken over
    char* data
    int previous_view  # of the same base
    bint is_root

cdef extern from *:
    const uint64_t MIXER "0x9E3779B97F4A7C15ULL"

cdef int64_t last_mark = 0


cdef inline int64_t new_mark() noexcept:
    global last_mark
    last_mark += 1
    return last_mark


cdef inline int magnitude(Py_ssize_t length, bint on_host) noexcept:
    """On `cuda` the plan decides the order of a sum, so it is made for the next power of two."""
    cdef int bits = 1
    if on_host:
        return (length >= 1 << 6) + (length >= 1 << 10) + (length >= 1 << 14)
    while (length - 1) >> bits:
        bits += 1
    return bits


cdef struct Lengths:  # the distinct ones in a region
    int count
    bint on_host
    Py_ssize_t[64] values
    int64_t[64] names


cdef inline int64_t name_of(Lengths* lengths, Py_ssize_t length) noexcept:
    """What a key says of a length: which of them it is, and its magnitude."""
    cdef int k
    for k in range(lengths.count):
        if lengths.values[k] == length:
            return lengths.names[k]
    k = lengths.count
    if k == 64:
        return length
    lengths.count, lengths.values[k] = k + 1, length
    lengths.names[k] = -1 - (k << 6 | magnitude(length, lengths.on_host))
    return lengths.names[k]


@cython.final
@cython.no_gc
cdef class Region:
    """Some roots and all that they need, inputs first. A node's place in it is its slot."""

    cdef Slot* slots
    cdef int64_t* key
    cdef Py_ssize_t count, room, key_length, key_room
    cdef Py_ssize_t words  # that its key may take
    cdef Py_ssize_t ops, largest  # the number of ops, and the most elements in one
    cdef int64_t mark
    cdef uint64_t hash
    cdef bint reduces, may_raise
    cdef bint is_shared  # whether another library on `cuda` may use one of its buffers next
    cdef bint warns  # whether any of its nodes does
    cdef Blame blame
    cdef LazyStore* lazy  # of its only nest, in a bound plan
    cdef Place place
    cdef Node first  # an update or a call that must run before it can, or a node that must learn its length
    cdef Node target  # the buffer of a store, which is then the last node
    cdef Node result  # the buffer that `storage` is to point at once that is done, if not the one that it does now
    cdef Storage storage

    def __dealloc__(self):
        self.clear()
        PyMem_Free(self.slots)
        PyMem_Free(self.key)

    cdef inline Node node(self, Py_ssize_t slot):
        return <Node>self.slots[slot].node

    cdef void clear(self) noexcept:
        cdef Py_ssize_t slot, count = self.count
        if count == 0:
            return
        self.count = self.words = self.ops = self.largest = self.reduces = self.may_raise = self.warns = 0
        self.is_shared = False
        for slot in range(count):
            (<Node>self.slots[slot].node).pins -= 1
        for slot in range(count - 1, -1, -1):
            Py_XDECREF(self.slots[slot].owner)
            Py_XDECREF(self.slots[slot].node)
        self.first = self.target = self.result = self.storage = None

    cdef inline void free_memory(self, Py_ssize_t slot) noexcept:
        Py_XDECREF(self.slots[slot].owner)
        self.slots[slot].owner = NULL

    cdef void free_temporaries(self) noexcept:
        """Of a region that is kept for another run."""
        cdef Py_ssize_t slot
        for slot in range(self.count):
            self.free_memory(slot)

    cdef void free_finished(self, tuple slots) noexcept:
        for slot in slots:
            self.free_memory(<int>slot)

    cdef inline void start(self, Place place) noexcept:
        self.mark, self.place = new_mark(), place

    cdef int add(self, Node node, bint is_root) except -1:
        """Recursion is safe, since `bounds.pxi` limits what a node may need."""
        cdef int k, previous = -1
        cdef PyObject* source
        if node.mark == self.mark:
            self.slots[node.slot].is_root |= is_root
            return 0
        if unlikely(node.tag >= UPDATE or node.awaited is not None):
            self.first = node
            return self.append(node, previous, is_root)
        for k in range(node.count):
            source = node.inputs[k].source
            if (<Node>source).mark == self.mark:
                continue
            if (<Node>source).count:
                self.add(<Node>source, False)
            else:
                self.append(<Node>source, -1, False)
        if node.kind is VIEW_KIND:
            source = self.slots[(<Node>node.inputs[0].source).slot].node  # which may stand in for the input
            previous = k = (<Node>source).last_view
            # A slice that is written twice is loaded once.
            if not is_root and is_temporary(node) and not is_read_by_gather(node) and not self.place.spans_processes:
                while k >= 0:
                    if same_elements(&node.layout, &(<Node>self.slots[k].node).layout):
                        node.mark, node.slot = self.mark, k
                        return 0
                    k = self.slots[k].previous_view
            (<Node>source).last_view = self.count
        elif node.tag > VIEW:
            self.ops += 1
            self.warns |= node.warns
            if node.tag == REDUCTION:
                self.reduces, self.largest = True, max(self.largest, (<Node>node.inputs[0].source).layout.size)
            self.may_raise |= node.kind.may_raise and self.place.on_host
        if node.tag >= VIEW:
            self.largest = max(self.largest, node.layout.size)
        return self.append(node, previous, is_root)

    cdef int grow(self) except -1:
        self.slots = <Slot*>resized(self.slots, (2 * self.room + 64) * sizeof(Slot))
        self.room = 2 * self.room + 64
        return 0

    cdef inline int append(self, Node node, int previous, bint is_root) except -1:
        if unlikely(self.count == self.room):
            self.grow()
        Py_INCREF(node)
        node.mark, node.slot, node.last_view = self.mark, self.count, -1
        node.pins += 1
        self.is_shared |= is_shared_on_cuda(node)
        self.slots[self.count] = Slot(<PyObject*>node, NULL, node.data, previous, is_root)
        self.count += 1
        self.words += 1 + node.count + 2 * node.layout.ndim
        return 0

    cdef inline bint has_other_users(self, Node node) noexcept:
        cdef Edge* edge = node.users
        while edge != NULL:
            if (<Node>edge.user).mark != self.mark:
                return True
            edge = edge.next
        return False

    cdef bint is_reusable(self, Node node) noexcept:
        """Whether nothing will read this buffer once the region has run."""
        if nbytes_of(node) < (HOST_REUSES_FROM if self.place.on_host else DEVICE_REUSES_FROM) or self.may_raise:
            return False
        if node.holders or node.pins > 1 or node.kept:
            return False
        return references(<PyObject*>node.owner) == 1 and not self.has_other_users(node)

    cdef inline int flags_of(self, Node node, bint is_root) noexcept:
        if unlikely(self.place.spans_processes) and not is_root:
            return flags_among_peers(self, node)
        if node.tag == BUFFER:
            return REUSABLE if not node.holders and self.is_reusable(node) else 0
        if is_root:
            return ROOT
        if node.tag == SCALAR or not (node.holders or self.has_other_users(node)):
            return UNSTORED if node.unstored else 0
        return WANTED | (UNSTORED if node.unstored else UNNAMED if node.is_unnamed else 0)

    cdef int make_key(self) except -1:
        """A plan for `cpu` or `cuda` serves all lengths of one magnitude, as long as the same ones are equal."""
        cdef Py_ssize_t slot, length, latest = -1
        cdef Lengths lengths
        cdef int k, count, ndim
        cdef bint exact = not self.place.mutable
        cdef PyObject* node
        cdef const Py_ssize_t* shape
        cdef int64_t word, name = 0
        cdef uint64_t mixed, own
        if self.words >= self.key_room:
            self.key = <int64_t*>resized(self.key, 2 * (self.words + 1) * sizeof(int64_t))
            self.key_room = 2 * (self.words + 1)
        cdef int64_t* key = self.key + 1
        lengths.count, lengths.on_host = 0, self.place.on_host
        mixed = self.key[0] = <int64_t>self.place.number << 32 | (0 if self.target is None else self.target.slot + 1)
        for slot in range(self.count):
            node = self.slots[slot].node
            count, ndim, shape = (<Node>node).count, (<Node>node).layout.ndim, (<Node>node).layout.shape
            own = key[0] = (
                self.flags_of(<Node>node, self.slots[slot].is_root) | (<Node>node).code << 5 | ndim << 9
                | <int64_t>count << 16 | <int64_t>(<Node>node).kind.number << 36
            )
            key += 1
            for k in range(count):
                key[0] = word = (<Node>(<Node>node).inputs[k].source).slot
                key, own = key + 1, own * MIXER + word
            for k in range(ndim):
                length = shape[k]
                if length != latest:
                    latest, name = length, length if exact or length <= 1 else name_of(&lengths, length)
                key[0] = name
                key, own = key + 1, own * MIXER + name
            if exact and (<Node>node).tag == VIEW:
                for k in range(ndim):
                    key[0] = word = (<Node>node).layout.strides[k]
                    key, own = key + 1, own * MIXER + word
            mixed = ((mixed << 23 | mixed >> 41) ^ own) * MIXER
        self.key_length, self.hash = key - self.key, mixed
        return 0

    cdef tuple described(self):
        """The steps and their flags, for Python. They are read from the key, which nothing else can change."""
        cdef Py_ssize_t slot, at = 1
        cdef int count, ndim
        cdef Kind kind
        cdef Layout* layout
        steps, flags = [], []
        for slot in range(self.count):
            kind, layout = numbered_kinds[self.key[at] >> 36], &(<Node>self.slots[slot].node).layout
            count, ndim = self.key[at] >> 16 & 0xFFFFF, layout.ndim
            args, param = tuple([self.key[at + 1 + k] for k in range(count)]), kind.param
            flags.append(self.key[at] & 0x1F)
            dtype = DTYPES[self.key[at] >> 5 & 0xF]
            at += 1 + count + ndim
            if kind.tag == VIEW or kind.tag == STORE:
                args += ((self.key[0] & 0xFFFFFFF) - 1,) * (kind.tag == STORE)
                param = as_tuple(layout.strides, ndim)
                at += 0 if self.place.mutable else ndim
            steps.append(Step(kind.op, dtype, as_tuple(layout.shape, ndim), args, param))
        return tuple(steps), tuple(flags)

    cdef list values(self):
        """By slot, for a plan that Python runs: buffers and scalars, and None for the rest."""
        cdef Node node
        values = [None] * self.count
        for slot in range(self.count):
            node = self.node(slot)
            if node.tag == SCALAR:
                values[slot] = new_scalar(node.data, DTYPES[node.code])
            else:
                values[slot] = node.owner
        return values

    cdef list offsets(self):
        return [(<Node>self.slots[slot].node).layout.offset for slot in range(self.count)]


cdef Region idle_region = None


cdef inline Region take_region():
    """Evaluations nest, and each needs a region of its own."""
    global idle_region
    cdef Region region = idle_region
    idle_region = None
    return Region.__new__(Region) if region is None else region


cdef inline void give_back(Region region) noexcept:
    global idle_region
    region.clear()
    if region.room < 1 << 14:
        idle_region = region
