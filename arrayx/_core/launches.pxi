# Running the loop nests of a plan on `cpu`.

cdef enum:
    SMALL_SPACE = 512  # strides
    STRIPE = 1 << 15  # elements for each thread, which stay in its cache
    STRIDED_STRIPE = 64  # the fewest rows, if a view may have its rows side by side in memory

cdef struct Binding:  # how one operand of a nest is found
    int slot, layout  # the slots of its memory, and of its shape
    bint strided  # whether the latter also gives strides and an offset; else it is in C order
    int itemsize
    char* constant  # its memory, if it has no slot
    int8_t[MOST_AXES] axes  # for each of its own axes, the nest's, or -1


@cython.final
@cython.no_gc
cdef class Launch:
    """One loop nest on `cpu`, as `_codegen/blocks.py` describes it, with the buffers that it makes and frees."""

    cdef Program program
    cdef Binding* bindings
    cdef int count, walked, shape  # the operands that are walked come first, and then the scalars
    cdef uint64_t reduced
    cdef int* fresh  # pairs: a slot, and the one whose memory it takes over or -1
    cdef int fresh_count
    cdef tuple finished, sources
    cdef bint is_fill, reads_views
    cdef Launch partner  # the next that takes turns with it on stripes of rows

    def __cinit__(self, blocks, fresh, finished, Launch partner):
        cdef Binding* binding
        self.partner, self.reads_views = partner, partner is not None and partner.reads_views
        self.program, self.shape, self.is_fill = blocks.program, blocks.shape, blocks.is_fill
        self.reduced = sum([1 << axis for axis in blocks.reduced])
        self.finished, self.sources = tuple(finished), tuple(blocks.sources)
        self.fresh, self.fresh_count = <int*>resized(NULL, 2 * len(fresh) * sizeof(int)), len(fresh)
        for k, (slot, reused) in enumerate(fresh):
            self.fresh[2 * k], self.fresh[2 * k + 1] = slot, -1 if reused is None else reused
        self.count, self.walked = len(self.sources), self.program.code.operand_count
        self.bindings = <Binding*>resized(NULL, self.count * sizeof(Binding))
        for k, source in enumerate(self.sources):
            binding = self.bindings + <int>k
            if type(source) is bytes:
                binding.constant = <bytes>source
                continue
            binding.slot, binding.layout = source.slot, source.slot if source.view is None else source.view
            binding.strided, binding.constant = source.view is not None, NULL
            self.reads_views |= binding.strided
            binding.itemsize = 0 if k in blocks.iotas else source.dtype.itemsize
            for axis, along in enumerate(source.axes):
                binding.axes[axis] = along

    def __dealloc__(self):
        PyMem_Free(self.bindings)
        PyMem_Free(self.fresh)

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
        cdef Binding* binding
        cdef Layout* layout
        cdef Py_ssize_t step, size
        cdef int k, axis
        memset(space.strides, 0, space.ndim * self.walked * sizeof(Index))
        for k in range(self.count):
            binding = self.bindings + k
            if binding.constant != NULL:
                space.data[k] = binding.constant
                continue
            layout, size = &(<Node>region.slots[binding.layout].node).layout, binding.itemsize
            space.data[k], step = region.slots[binding.slot].data if size else NULL, size or 1
            if binding.strided:
                space.data[k] += layout.offset * size
            for axis in range(layout.ndim - 1, -1, -1):
                if binding.axes[axis] >= 0:
                    space.strides[binding.axes[axis] * self.walked + k] = (
                        layout.strides[axis] * size if binding.strided else step
                    )
                step *= layout.shape[axis]

    cdef int run_rows(self, Region region, Py_ssize_t first, Py_ssize_t rows, int threads, Tier tier) except -1:
        """At most so many rows, or with 0 the whole nest. 1 if it compiled instead."""
        cdef Index[SMALL_SPACE] small
        cdef Space space
        cdef Layout* whole = &(<Node>region.slots[self.shape].node).layout
        cdef Py_ssize_t needed = 2 * (whole.ndim + 2) * self.walked + self.count
        cdef Index* memory = &small[0] if needed <= SMALL_SPACE else <Index*>resized(NULL, needed * sizeof(Index))
        cdef int axis, k
        try:
            space.ndim, space.reduced = whole.ndim, self.reduced
            space.data, space.strides = <char**>memory, memory + self.count
            for axis in range(whole.ndim):
                space.shape[axis] = whole.shape[axis]
            self.bind(region, &space)
            if rows:
                space.shape[0] = min(rows, whole.shape[0] - first)
                for k in range(self.walked):  # an iota's position is no address
                    space.data[k] = <char*>(<Index>space.data[k] + first * space.strides[k])
            return self.program.run(&space, threads, tier)
        finally:
            if memory != small:
                PyMem_Free(memory)

    cdef void release(self, Region region) noexcept:
        cdef Slot* slot
        for finished in self.finished:
            slot = region.slots + <int>finished
            Py_XDECREF(slot.owner)
            slot.owner = NULL

    cdef int run(self, Region region, Settings current) except -1:
        """With its partners. 1 if one compiled instead, which none does once an input has been overwritten."""
        cdef Launch launch = self
        cdef Layout* whole
        cdef Tier tier = current.tier
        cdef Py_ssize_t first = 0, rows = 0, length = 0, size = 0
        while self.partner is not None and launch is not None:
            whole, launch = &(<Node>region.slots[launch.shape].node).layout, launch.partner
            length, size = whole.shape[0], max(size, whole.size)
        if size >= 4 * STRIPE * current.threads:
            rows = max(STRIPE * current.threads // (size // length), STRIDED_STRIPE if self.reads_views else 1)
        while True:
            launch = self
            while launch is not None:
                if first or not launch.make_buffers(region):
                    if launch.run_rows(region, first, rows, current.threads, tier):
                        return 1
                if first + rows >= length or not rows:
                    launch.release(region)
                launch = launch.partner
            first, tier = first + rows, NEVER if tier == NEVER else READY
            if first >= length or not rows:
                return 0


cdef Launch team_of(list launches):
    cdef Launch first = None
    for launch in reversed(launches):
        first = Launch(*launch, first)
    return first
