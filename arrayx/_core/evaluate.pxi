# Remembered plans, and running a region by its plan. The caller of all but `evaluate` holds the lock.

cdef enum:
    MOST_PLANS = 4096
    RECENT_PLANS = 1024
    MOST_WEIGHT = 1024  # of the roots that are planned together
    # Planning a region on `cpu` costs as much as running it op by op on this many elements, where each launch
    # counts as LAUNCH_COST more. Until it has cost that much, it is run op by op, which gives the same bits.
    PLANNED_FROM = 1 << 16
    LAUNCH_COST = 1 << 9
    SMALL_SPACE = 512  # strides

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
    cdef bint is_fill

    def __cinit__(self, blocks, fresh, finished):
        cdef Binding* binding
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

    cdef int run(self, Region region, Settings current) except -1:
        cdef Index[SMALL_SPACE] small
        cdef Space space
        cdef Layout* whole = &(<Node>region.slots[self.shape].node).layout
        cdef Py_ssize_t needed = 2 * (whole.ndim + 2) * self.walked + self.count
        cdef Slot* slot
        cdef Index* memory
        cdef int axis
        if self.make_buffers(region):
            return 0
        memory = &small[0] if needed <= SMALL_SPACE else <Index*>resized(NULL, needed * sizeof(Index))
        try:
            space.ndim, space.reduced = whole.ndim, self.reduced
            space.data, space.strides = <char**>memory, memory + self.count
            for axis in range(whole.ndim):
                space.shape[axis] = whole.shape[axis]
            self.bind(region, &space)
            if self.program.run(&space, current.threads, current.tier):
                return 1
        finally:
            if memory != small:
                PyMem_Free(memory)
        for finished in self.finished:
            slot = region.slots + <int>finished
            Py_XDECREF(slot.owner)
            slot.owner = NULL
        return 0


@cython.final
@cython.no_gc
cdef class Plan:
    """How to run any region with this key: by its launches on `cpu` and `cuda`, and else by Python's `runner`."""

    cdef bytes key
    cdef tuple outputs, spared, launches
    cdef object runner
    cdef bint donates


cdef dict plans = {}  # by the key's hash
cdef list recent_plans = [None] * RECENT_PLANS  # by a part of that, which is quicker to look up
cdef dict unplanned_costs = {}


def forget_plans():
    plans.clear()
    recent_plans[:] = [None] * RECENT_PLANS
    unplanned_costs.clear()


def plan_count():
    return len(plans)


cdef inline bint suits(Plan plan, Region region) noexcept:
    if plan is None or len(plan.key) != region.key_length * 8:
        return False
    return memcmp(<char*>plan.key, region.key, region.key_length * 8) == 0


cdef Plan remembered_plan(Region region):
    region.make_key()
    cdef Plan plan = <Plan>recent_plans[(region.hash >> 32) % RECENT_PLANS]
    if not suits(plan, region):
        plan = plans.get(region.hash)
        if not suits(plan, region):
            return None
        recent_plans[(region.hash >> 32) % RECENT_PLANS] = plan
    return plan


cdef bint is_worth_planning(Region region) except -1:
    if not region.place.on_host or region.ops < 2 or region.largest >= PLANNED_FROM or settings().fuses_always:
        return True
    if len(unplanned_costs) >= 4 * MOST_PLANS:
        unplanned_costs.clear()
    cdef Py_ssize_t cost = unplanned_costs.get(region.hash, 0) + region.largest + LAUNCH_COST
    unplanned_costs[region.hash] = cost
    return cost >= PLANNED_FROM


cdef int learn_plan(Region region) except -1:
    cdef Plan plan = Plan.__new__(Plan)
    plan.key = (<char*>region.key)[:region.key_length * 8]
    found = planner.plan(*region.described(), region.place.backend)
    plan.outputs, plan.spared = found.region.outputs, found.spared
    if region.place.on_host:
        plan.launches = tuple([Launch(*launch) for launch in found.launches])
    elif region.place.mutable:
        plan.launches = tuple([CudaLaunch(*launch) for launch in found.launches])
    else:
        plan.runner, plan.donates = found.run, bool(found.region.reusable)
    if len(plans) >= MOST_PLANS:
        plans.clear()
    plans[region.hash] = plan
    return 0


cdef int run_op_by_op(Region region) except -1:
    cdef Py_ssize_t slot
    cdef list nodes = []
    for slot in range(region.count - 1, -1, -1):
        if VIEW < region.node(slot).tag < WRITE or (region.node(slot).tag == VIEW and region.slots[slot].is_root):
            nodes.append(region.node(slot))
    region.clear()
    while nodes:
        evaluate(nodes.pop())
    return 0


cdef Plan plan_for(Region region):
    """The region's plan. Or None, after a step towards having one: the caller then captures the region again."""
    cdef Plan plan = remembered_plan(region)
    if plan is None:
        if is_worth_planning(region):
            learn_plan(region)
        else:
            run_op_by_op(region)
    return plan


cdef int run_plan(Plan plan, Region region, list results) except -1:
    """If this raises, either no node has changed, or all the results are in. 1 if it must be captured again.

    XLA's plan puts them in `results`, and the buffer of a write is among them. A program that destroys its inputs runs
    where no signal handler can.
    """
    cdef Settings current
    try:
        if region.place.on_host:
            current = settings()
            for launch in plan.launches:
                if (<Launch>launch).run(region, current):
                    return 1
            take_results(plan, region, None)
            for _ in range(len(plan.launches)):
                current.count_launch()
            return 0
        if region.place.mutable:
            return run_on_cuda(plan, region)
        try:
            if plan.donates:
                uninterrupted(plan.runner, region.values(), region.offsets(), results)
            else:
                plan.runner(region.values(), region.offsets(), results)
        finally:
            if results:
                take_results(plan, region, results)
    except MemoryError as error:
        raise faults.out_of_memory(region.described()[0], plan.outputs, region.place.device, error) from None
    return 0


cdef int take_results(Plan plan, Region region, list results) except -1:
    """The region keeps every input alive, so no Python runs until all of this is done."""
    cdef Node node
    cdef Slot* slot
    cdef Py_ssize_t k
    for k in range(len(plan.outputs)):
        slot = region.slots + <int>plan.outputs[k]
        node = <Node>slot.node
        if node.tag == BUFFER or node.tag == WRITE:
            continue
        node.kind, node.tag, node.data = BUFFER_KIND, BUFFER, slot.data
        if results is not None:
            node.owner = results[k]
        elif slot.owner != NULL:
            node.owner = <object>slot.owner
        drop_inputs(node)
        note_if_orphan(node)
    for spared in plan.spared:
        region.node(spared).spared = True
    return 0


cdef int evaluate_roots(PyObject** roots, Py_ssize_t count) except -1:
    """Compute nodes of one device together."""
    cdef Region region = take_region()
    cdef Plan plan = None
    cdef Py_ssize_t k
    the_lock.acquire()
    try:
        while plan is None:
            region.clear()
            region.start((<Node>roots[0]).place)
            for k in range(count):
                if (<Node>roots[k]).tag != BUFFER:
                    region.add(<Node>roots[k], True)
            if region.count == 0:
                return 0
            plan = plan_for(region)
            if plan is not None and run_plan(plan, region, None if region.place.mutable else []):
                plan = None
    finally:
        give_back(region)
        the_lock.release()
    return 0


cdef inline int evaluate(Node node) except -1:
    cdef PyObject* root = <PyObject*>node
    return 0 if node.tag == BUFFER else evaluate_roots(&root, 1)


cdef int evaluate_all(list nodes) except -1:
    cdef dict batches = {}
    cdef list batch
    cdef Node node
    for node in nodes:
        if node.tag == BUFFER:
            continue
        batch = batches.setdefault(node.place, [0])  # its weight, and then its roots
        batch[0] += node.weight
        batch.append(node)
        if batch[0] > MOST_WEIGHT:
            evaluate_batch(tuple(batches.pop(node.place)[1:]))
    for batch in batches.values():
        evaluate_batch(tuple(batch[1:]))
    return 0


cdef inline int evaluate_batch(tuple roots) except -1:
    return evaluate_roots(tuple_items(roots), len(roots))
