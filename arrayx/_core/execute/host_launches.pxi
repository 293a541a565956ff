# Running the loop nests of a plan on `cpu`.

cdef enum:
    SMALL_SPACE = 512  # strides
    STRIPE = 1 << 15  # elements for each thread, which stay in its cache
    STRIDED_STRIPE = 64  # the fewest rows, if a view may have its rows side by side in memory

cdef inline Tier settled(Tier tier) noexcept:
    """For the parts of a nest after the first: it is too late to compile and start again."""
    return NEVER if tier == NEVER else READY


@cython.final
@cython.no_gc
cdef class Launch:
    """One loop nest on `cpu`, as `_codegen/blocks.py` describes it, with the buffers that it makes and frees."""

    cdef Program program
    cdef Binding* bindings
    cdef char** constants  # the memory of each operand that has no slot, or NULL
    cdef int count, walked, shape  # the operands that are walked come first, and then the scalars
    cdef uint64_t reduced
    cdef int* fresh  # pairs: a slot, and the one whose memory it takes over or -1
    cdef int fresh_count, piece_count
    cdef tuple finished, sources, assemblies
    cdef bint is_fill, reads_views
    cdef Launch partner  # the next that takes turns with it on stripes of rows

    def __cinit__(self, blocks, fresh, finished, Launch partner):
        cdef Binding* binding
        self.partner, self.reads_views = partner, partner is not None and partner.reads_views
        self.program, self.shape, self.is_fill = blocks.program, blocks.shape, blocks.is_fill
        self.reduced = sum([1 << axis for axis in blocks.reduced])
        self.finished, self.sources = tuple(finished), tuple(blocks.sources)
        self.assemblies = tuple([AssemblyBinding(assembly) for assembly in blocks.assemblies])
        self.piece_count = sum([(<AssemblyBinding>assembly).count for assembly in self.assemblies])
        self.fresh, self.fresh_count = <int*>resized(NULL, 2 * len(fresh) * sizeof(int)), len(fresh)
        for k, (slot, reused) in enumerate(fresh):
            self.fresh[2 * k], self.fresh[2 * k + 1] = slot, -1 if reused is None else reused
        self.count, self.walked = len(self.sources), self.program.code.operand_count
        self.bindings = <Binding*>resized(NULL, self.count * sizeof(Binding))
        self.constants = <char**>resized(NULL, self.count * sizeof(char*))
        for k, source in enumerate(self.sources):
            binding = self.bindings + <int>k
            self.constants[k] = <char*><bytes>source if type(source) is bytes else NULL
            if type(source) is not bytes:
                read_walk(binding, source)
                self.reads_views |= binding.strided
                binding.itemsize = 0 if k in blocks.positions else binding.itemsize

    def __dealloc__(self):
        PyMem_Free(self.bindings)
        PyMem_Free(self.constants)
        PyMem_Free(self.fresh)

    cdef inline Layout* whole(self, Region region) noexcept:
        return &(<Node>region.slots[self.shape].node).layout

    cdef int make_buffers(self, Region region) except -1:
        """1 if that has done the nest's work: the system gives zeros without touching the memory."""
        cdef Slot* slot
        cdef Slot* reused
        cdef Node node
        cdef Block block
        cdef Value zero
        cdef bint zeroed = False
        cdef int k
        for k in range(self.fresh_count):
            slot = region.slots + self.fresh[2 * k]
            node = <Node>slot.node
            if self.fresh[2 * k + 1] >= 0:
                reused = region.slots + self.fresh[2 * k + 1]
                Py_INCREF((<Node>reused.node).owner)
                slot.owner, slot.data = <PyObject*>(<Node>reused.node).owner, reused.data
            elif nbytes_of(node) <= <Py_ssize_t>sizeof(Value):
                slot.data = node.value.bytes
            else:
                if self.is_fill:
                    memset(zero.bytes, 0, sizeof(Value))
                    zeroed = memcmp(region.slots[self.bindings[0].slot].data, zero.bytes, ITEMSIZE[node.code]) == 0
                block = allocate(nbytes_of(node), zeroed)
                Py_INCREF(block)
                slot.owner, slot.data = <PyObject*>block, block.data
        return zeroed

    cdef void bind(self, Region region, Space* space) noexcept:
        cdef const Binding* binding
        cdef int k
        memset(space.strides, 0, space.ndim * self.walked * sizeof(Index))
        for k in range(self.count):
            binding, space.data[k] = self.bindings + k, self.constants[k]
            if space.data[k] == NULL:
                space.data[k] = bind_walk(binding, region, space.strides + k, self.walked, binding.itemsize or 1)
                if not binding.itemsize:
                    space.data[k] = NULL

    cdef Assembly* bind_assemblies(self, Region region) except NULL:
        cdef Py_ssize_t k, count = len(self.assemblies)
        cdef Assembly* bound = <Assembly*>resized(NULL, count * sizeof(Assembly) + self.piece_count * sizeof(Piece))
        cdef Piece* room = <Piece*>(bound + count)
        for k in range(count):
            (<AssemblyBinding>self.assemblies[k]).bind(region, bound + k, room)
            room += (<AssemblyBinding>self.assemblies[k]).count
        return bound

    cdef int run_rows(self, Region region, Py_ssize_t first, Py_ssize_t rows, int threads, Tier tier) except -1:
        """Without `rows`, the whole nest. 1 if it compiled instead."""
        cdef Index[SMALL_SPACE] small
        cdef Space space
        cdef Layout* whole = self.whole(region)
        cdef Py_ssize_t needed = 2 * (whole.ndim + 2) * self.walked + self.count
        cdef Index* memory = &small[0] if needed <= SMALL_SPACE else <Index*>resized(NULL, needed * sizeof(Index))
        cdef int axis, k
        space.assemblies, space.blame, space.lazy = NULL, &region.blame if region.warns else NULL, region.lazy
        try:
            space.ndim, space.reduced = whole.ndim, self.reduced
            space.data, space.strides = <char**>memory, memory + self.count
            for axis in range(whole.ndim):
                space.shape[axis] = whole.shape[axis]
            self.bind(region, &space)
            if self.piece_count:
                space.assemblies = self.bind_assemblies(region)
            if rows:
                space.shape[0] = min(rows, whole.shape[0] - first)
                for k in range(self.walked):  # an iota's position is no address
                    space.data[k] = <char*>(<Index>space.data[k] + first * space.strides[k])
            return self.program.run(&space, threads, tier) and self.compile()
        finally:
            if space.assemblies != NULL:
                PyMem_Free(<void*>space.assemblies)
            if memory != small:
                PyMem_Free(memory)

    cdef int compile(self) except -1:
        cdef int depth = the_lock.set_aside()
        try:
            self.program.compile()
        finally:
            the_lock.take_back(depth)
        return 1

    cdef int run_in_stripes(self, Region region, Py_ssize_t rows, int threads, Tier tier) except -1:
        cdef Py_ssize_t first = 0, length = self.whole(region).shape[0]
        cdef Launch launch
        while first < length:
            launch = self
            while launch is not None:
                if (first or not launch.make_buffers(region)) and launch.run_rows(region, first, rows, threads, tier):
                    return 1
                if first + rows >= length:
                    region.free_finished(launch.finished)
                launch = launch.partner
            first, tier = first + rows, settled(tier)
        return 0

    cdef int run(self, Region region, Settings current) except -1:
        """With its partners. 1 if one compiled instead, which none does once an input has been overwritten."""
        cdef Launch launch = self
        cdef Py_ssize_t rows, size = 0
        while self.partner is not None and launch is not None:
            size, launch = max(size, launch.whole(region).size), launch.partner
        if size >= 4 * STRIPE * current.threads:
            rows = STRIPE * current.threads // (size // self.whole(region).shape[0])
            return self.run_in_stripes(region, max(rows, STRIDED_STRIPE if self.reads_views else 1), current.threads,
                                       current.tier)
        if not self.make_buffers(region) and self.run_rows(region, 0, 0, current.threads, current.tier):
            return 1
        region.free_finished(self.finished)
        return 0 if self.partner is None else self.partner.run(region, current)


cdef Launch team_of(list launches):
    cdef Launch first = None
    for launch in reversed(launches):
        first = Launch(*launch, first)
    return first
