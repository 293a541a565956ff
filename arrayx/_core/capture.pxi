# From the nodes that are asked for to a region, and to the key under which its plan is remembered.

cdef enum:
    # What a key says of a node, as in `_schedule/outline.py`.
    WANTED = 1
    SPARED = 2
    FLEETING = 4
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

cdef int64_t last_mark = 0


cdef inline int64_t new_mark() noexcept:
    global last_mark
    last_mark += 1
    return last_mark


cdef void* resized(void* memory, size_t nbytes) except NULL:
    memory = PyMem_Realloc(memory, nbytes)
    if memory == NULL:
        raise MemoryError
    return memory


@cython.final
@cython.no_gc
cdef class Region:
    """Some roots and all that they need, inputs first. A node's place in it is its slot."""

    cdef Slot* slots
    cdef int64_t* key
    cdef Py_ssize_t count, room, key_length, key_room
    cdef Py_ssize_t ops, largest  # the number of ops, and the most elements in one
    cdef int64_t mark
    cdef uint64_t hash
    cdef bint reduces, may_raise
    cdef Place place
    cdef Node target  # the buffer of a write, which is then the last node
    cdef Node moved  # its value, if that is to become a view of the target instead of being stored as well

    def __dealloc__(self):
        self.clear()
        PyMem_Free(self.slots)
        PyMem_Free(self.key)

    cdef inline Node node(self, Py_ssize_t slot):
        return <Node>self.slots[slot].node

    cdef void clear(self) noexcept:
        cdef Py_ssize_t slot, count = self.count
        self.count = self.ops = self.largest = self.reduces = self.may_raise = 0
        for slot in range(count):
            (<Node>self.slots[slot].node).pins -= 1
        for slot in range(count - 1, -1, -1):
            Py_XDECREF(self.slots[slot].owner)
            Py_XDECREF(self.slots[slot].node)
        self.target = self.moved = None

    cdef inline void start(self, Place place) noexcept:
        self.mark, self.place = new_mark(), place

    cdef int add(self, Node node, bint is_root) except -1:
        """Recursion is safe, since `bounds.pxi` limits what a node may need."""
        cdef int k, previous = -1
        if node.mark == self.mark:
            self.slots[node.slot].is_root |= is_root
            return 0
        for k in range(node.count):
            self.add(<Node>node.inputs[k].source, False)
        if node.tag == VIEW:
            previous = k = (<Node>node.inputs[0].source).last_view
            # A slice that is written twice is loaded once.
            if not is_root and not node.holders and node.users.next == NULL:
                while k >= 0:
                    if same_elements(&node.layout, &(<Node>self.slots[k].node).layout):
                        node.mark, node.slot = self.mark, k
                        return 0
                    k = self.slots[k].previous_view
            (<Node>node.inputs[0].source).last_view = self.count
        elif node.tag > VIEW:
            self.ops += 1
            if node.tag == REDUCTION:
                self.reduces, self.largest = True, max(self.largest, (<Node>node.inputs[0].source).layout.size)
            self.may_raise |= node.kind.may_raise and self.place.on_host
        if node.tag >= VIEW:
            self.largest = max(self.largest, node.layout.size)
        if self.count == self.room:
            self.slots = <Slot*>resized(self.slots, (2 * self.room + 64) * sizeof(Slot))
            self.room = 2 * self.room + 64
        Py_INCREF(node)
        node.mark, node.slot, node.last_view = self.mark, self.count, -1
        node.pins += 1
        self.slots[self.count] = Slot(<PyObject*>node, NULL, node.data, previous, is_root)
        self.count += 1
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
        if node.holders != (node is self.target and not self.place.mutable) or node.pins > 1 or node.kept:
            return False
        return references(<PyObject*>node.owner) == 1 and not self.has_other_users(node)

    cdef inline int flags_of(self, Node node, bint is_root) noexcept:
        if node.tag == BUFFER:
            return REUSABLE if self.is_reusable(node) else 0
        if is_root:
            return ROOT
        if node.tag == SCALAR or node is self.moved or not (node.holders or self.has_other_users(node)):
            return 0
        return WANTED | (SPARED if node.spared else FLEETING if node.fleeting else 0)

    cdef int make_key(self) except -1:
        """A plan for `cpu` serves every length of the same magnitude, as long as the same lengths are equal."""
        cdef Py_ssize_t slot, at = 2, distinct = 0, needed, length, magnitude
        cdef Py_ssize_t[64] lengths
        cdef int k, found, ndim
        cdef Node node
        cdef int64_t* key = self.key
        cdef uint64_t mixed = 0
        for slot in range(self.count):
            node = self.node(slot)
            ndim = node.layout.ndim
            needed = at + 2 + node.count + 2 * ndim
            if needed > self.key_room:
                self.key = <int64_t*>resized(self.key, 2 * needed * sizeof(int64_t))
                self.key_room = 2 * needed
            key = self.key
            key[at] = node.kind.number
            key[at + 1] = (
                self.flags_of(node, self.slots[slot].is_root) | node.code << 8 | ndim << 16 | <int64_t>node.count << 24
            )
            at += 2
            for k in range(node.count):
                key[at] = (<Node>node.inputs[k].source).slot
                at += 1
            for k in range(ndim):
                key[at] = length = node.layout.shape[k]
                if self.place.on_host and length > 1:
                    found = 0
                    while found < distinct and lengths[found] != length:
                        found += 1
                    if found < 64:
                        lengths[found], distinct = length, max(distinct, found + 1)
                        magnitude = (length >= 1 << 6) + (length >= 1 << 10) + (length >= 1 << 14)
                        key[at] = -1 - (found << 2 | magnitude)
                at += 1
            if not self.place.on_host and (node.tag == VIEW or node.tag == WRITE):
                memcpy(key + at, node.layout.strides, ndim * sizeof(int64_t))
                at += ndim
        self.key[0], self.key[1] = self.place.number, -1 if self.target is None else self.target.slot
        for slot in range(at):
            mixed = (mixed << 11 | mixed >> 53) + <uint64_t>key[slot] * 0x9E3779B97F4A7C15ULL
        self.key_length, self.hash = at, mixed * 0x9E3779B97F4A7C15ULL
        return 0

    cdef tuple described(self):
        """The steps and their flags, for Python. They are read from the key, which nothing else can change."""
        cdef Py_ssize_t slot, at = 2
        cdef int count, ndim
        cdef Kind kind
        cdef Layout* layout
        steps, flags = [], []
        for slot in range(self.count):
            kind, layout = numbered_kinds[self.key[at]], &(<Node>self.slots[slot].node).layout
            count, ndim = self.key[at + 1] >> 24, layout.ndim
            args, param = tuple([self.key[at + 2 + k] for k in range(count)]), kind.param
            flags.append(self.key[at + 1] & 0xFF)
            dtype = DTYPES[self.key[at + 1] >> 8 & 0xFF]
            at += 2 + count + ndim
            if kind.tag == VIEW or kind.tag == WRITE:
                args, param = args + (self.key[1],) * (kind.tag == WRITE), as_tuple(layout.strides, ndim)
                at += 0 if self.place.on_host else ndim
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
