# Where the walks of a nest, as `_ir/program.py` has them, lie in a region's nodes.

cdef struct Binding:
    int slot, layout  # the slots of its memory, and of its shape
    bint strided  # whether the latter also gives strides and an offset; else it is in C order
    int itemsize
    int8_t[MOST_AXES] axes  # for each of its own axes, the nest's, or -1


cdef int read_walk(Binding* binding, walk) except -1:
    binding.slot, binding.layout = walk.slot, walk.slot if walk.view is None else walk.view
    binding.strided, binding.itemsize = walk.view is not None, walk.dtype.itemsize
    for axis, along in enumerate(walk.axes):
        binding.axes[axis] = along
    return 0


cdef inline char* bind_walk(const Binding* binding, Region region, Index* strides, Py_ssize_t gap,
                            Py_ssize_t unit) noexcept:
    """Set its strides along the nest's axes, `gap` apart and in multiples of `unit`. Returns its first element."""
    cdef const Layout* layout = &(<Node>region.slots[binding.layout].node).layout
    cdef Py_ssize_t step = unit
    cdef int axis
    for axis in range(layout.ndim - 1, -1, -1):
        if binding.axes[axis] >= 0:
            strides[binding.axes[axis] * gap] = layout.strides[axis] * unit if binding.strided else step
        step *= layout.shape[axis]
    cdef char* data = region.slots[binding.slot].data
    return data + layout.offset * binding.itemsize if binding.strided else data


cdef int find_corner(tuple box, Region region, Index* start) except -1:
    """Where the box of a piece begins, along each axis of its concatenation."""
    memset(start, 0, ASSEMBLED_AXES * sizeof(Index))
    for axis, slot in <tuple>box[1]:
        start[<int>axis] += region.node(slot).layout.shape[<int>axis]
    return 0


@cython.final
@cython.no_gc
cdef class AssemblyBinding:
    """The pieces and the indices of a concatenation or a gather on `cpu`, each along the axes of that itself."""

    cdef Binding* walks
    cdef tuple boxes
    cdef int slot, count

    def __cinit__(self, assembly):
        walks = assembly.pieces + assembly.indices
        self.slot, self.count = assembly.whole.slot, len(walks)
        self.boxes = tuple([tuple(one.box) for one in assembly.pieces])
        if len(assembly.whole.axes) > ASSEMBLED_AXES or len(assembly.indices) > MOST_LOOKUPS:
            raise ValueError(f"expected at most {ASSEMBLED_AXES} axes and {MOST_LOOKUPS} indices, got {assembly}")
        self.walks = <Binding*>resized(NULL, self.count * sizeof(Binding))
        for k, walk in enumerate(walks):
            own = [axis if along >= 0 else -1 for axis, along in enumerate(walk.axes)]
            read_walk(self.walks + <int>k, walk._replace(axes=own))

    def __dealloc__(self):
        PyMem_Free(self.walks)

    cdef int bind(self, Region region, Assembly* assembly, Piece* room) except -1:
        """`room` has a piece for each walk. Those of the indices only hold their strides."""
        cdef Node whole = region.node(self.slot), node
        cdef int k, axis, pieces = len(self.boxes)
        cdef char* data
        assembly.ndim, assembly.shape = whole.layout.ndim, <Index*>whole.layout.shape
        assembly.itemsize = ITEMSIZE[whole.code]
        assembly.pieces, assembly.piece_count, assembly.lookup_count = room, pieces, self.count - pieces
        memset(room, 0, self.count * sizeof(Piece))
        for k in range(pieces):
            room[k].data = bind_walk(self.walks + k, region, room[k].strides, 1, assembly.itemsize)
            find_corner(self.boxes[k], region, room[k].start)
            node = region.node((<tuple>self.boxes[k])[0])
            for axis in range(assembly.ndim):
                room[k].end[axis] = room[k].start[axis] + node.layout.shape[axis]
        for k in range(pieces, self.count):
            data, node = bind_walk(self.walks + k, region, room[k].strides, 1, 1), region.node(self.walks[k].layout)
            assembly.lookups[k - pieces] = Lookup(<int64_t*>data, node.length, node.step, room[k].strides)
        return 0
