# Launching a nest on `cuda`. `_runtime/cuda/queue.pxi` has the rule for its order.


@cython.final
@cython.no_gc
cdef class CudaLaunch:
    """One loop nest on `cuda`, with the buffers that it makes and frees."""

    cdef Kernel kernel
    cdef Binding* bindings
    cdef int accesses, walked, shape  # the loads and the stores come first, and then the iotas
    cdef uint64_t reduced
    cdef tuple scalars, fresh, finished, targets, boxes

    def __cinit__(self, Kernel kernel not None, nest, scalars, fresh, finished):
        walks = nest.loads + nest.stores + nest.iotas
        self.kernel, self.shape, self.reduced = kernel, nest.shape, sum([1 << axis for axis in nest.reduced])
        self.scalars, self.fresh, self.finished = tuple(scalars), tuple(fresh), tuple(finished)
        self.targets = tuple([store.slot for store in nest.stores if store.view is not None])
        self.accesses, self.walked = len(nest.loads + nest.stores), len(walks)
        self.boxes = tuple([(k, tuple(walk.box)) for k, walk in enumerate(walks) if walk.box is not None])
        self.bindings = <Binding*>resized(NULL, self.walked * sizeof(Binding))
        for k, walk in enumerate(walks):
            read_walk(self.bindings + <int>k, walk)

    def __dealloc__(self):
        PyMem_Free(self.bindings)

    cdef int make_buffers(self, Region region, Stream stream) except -1:
        cdef Slot* slot
        cdef Memory memory
        for made, reused in self.fresh:
            slot = region.slots + <int>made
            if reused is None:
                memory = region.place.queue.allocate(stream, nbytes_of(<Node>slot.node))
            else:
                memory = <Memory?>region.node(reused).owner
                memory.extremes = None
            Py_INCREF(memory)
            slot.owner, slot.data = <PyObject*>memory, memory.data
        for target in self.targets:
            (<Memory?>region.node(target).owner).extremes = None
        return 0

    cdef int bind(self, Region region, Operands* operands) except -1:
        cdef char* data
        cdef int k
        memset(operands.strides, 0, 2 * operands.ndim * self.walked * sizeof(Py_ssize_t))
        for k in range(self.walked):
            data = bind_walk(self.bindings + k, region, <Index*>operands.strides + k * operands.ndim, 1, 1)
            if k < self.accesses:
                operands.data[k] = data
        for k, box in self.boxes:
            self.bind_box(region, operands, k, box)
        for k in range(len(self.scalars)):
            operands.data[self.accesses + k] = region.slots[<int>self.scalars[k]].data
        return 0

    cdef int bind_box(self, Region region, Operands* operands, int k, tuple box) except -1:
        """The address of a piece becomes that at which the nest's first element would lie."""
        cdef Index[ASSEMBLED_AXES] start
        cdef const Py_ssize_t* shape = region.node(box[0]).layout.shape
        cdef Py_ssize_t* strides = operands.strides + k * operands.ndim
        cdef int axis, along
        find_corner(box, region, start)
        if k >= self.accesses:
            memset(strides, 0, operands.ndim * sizeof(Py_ssize_t))
        for axis, along in enumerate(<tuple>box[2]):
            if along >= 0 and shape[axis] < operands.shape[along]:
                operands.spans[k * operands.ndim + along] = start[axis] << 32 | shape[axis]
                if k < self.accesses:
                    operands.data[k] -= start[axis] * strides[along] * self.bindings[k].itemsize
        return 0

    cdef int run(self, Region region, Stream stream) except -1:
        """Returns the number of launches, or 0 if it has compiled instead."""
        cdef Operands operands
        cdef Layout* whole = &(<Node>region.slots[self.shape].node).layout
        cdef Py_ssize_t strides = whole.ndim * self.walked, pointers = self.accesses + len(self.scalars)
        self.make_buffers(region, stream)
        operands.ndim, operands.shape, operands.reduced = whole.ndim, whole.shape, self.reduced
        operands.strides = <Py_ssize_t*>resized(NULL, (2 * strides + pointers) * sizeof(void*))
        operands.spans, operands.data = operands.strides + strides, <char**>(operands.strides + 2 * strides)
        try:
            self.bind(region, &operands)
            return self.kernel.launch(region.place.queue, stream, &operands)
        finally:
            PyMem_Free(operands.strides)


cdef int run_on_cuda(Plan plan, Region region) except -1:
    """Only the last launch overwrites anything, and no Python runs between it and the results."""
    cdef Settings current = settings()
    cdef Queue queue = region.place.queue
    cdef CudaLaunch launch, previous = None
    cdef int pushed, own, count = 0
    cdef Stream stream = queue.enter(&pushed)
    try:
        for launch in plan.launches:
            if previous is not None:
                region.free_finished(previous.finished)
            own = launch.run(region, stream)
            if not own:
                return 1
            count, previous = count + own, launch
        take_results(plan, region, None)
    finally:
        if region.is_shared:
            queue.flush()
        queue.leave(stream, pushed)
    for _ in range(count):
        current.count_launch()
    return 0


cdef inline bint is_shared_on_cuda(Node buffer) noexcept:
    return type(buffer.owner) is Memory and (<Memory>buffer.owner).is_shared


cdef object native_buffer(Node node):
    """The backend's array for a buffer that is not on `cpu`."""
    if node.place.queue is None:
        return node.owner
    return (<Memory?>node.owner).as_array(as_tuple(node.layout.shape, node.layout.ndim), DTYPES[node.code])
