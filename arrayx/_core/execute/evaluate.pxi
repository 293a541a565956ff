# Remembered plans, and running a region by its plan. The caller of all but `evaluate` holds the lock.

cdef enum:
    MOST_PLANS = 4096
    RECENT_PLANS = 1024
    MOST_WEIGHT = 1024  # of the roots that are planned together
    # Planning a region on `cpu` costs as much as running it op by op on this many elements, where each launch
    # counts as LAUNCH_COST more. Until it has cost that much, it is run op by op, which gives the same bits.
    PLANNED_FROM = 1 << 16
    LAUNCH_COST = 1 << 9
    EARLY_FROM = 32 << 20  # bytes, from which saving a buffer is worth a pass


@cython.final
@cython.no_gc
cdef class Plan:
    """How to run any region with this key: by its launches on `cpu` and `cuda`, and else by Python's `runner`."""

    cdef bytes key
    cdef tuple outputs, unstored, launches
    cdef int count  # of nests on `cpu`
    cdef int early  # the slot of a result that could overwrite an input if it ran first and alone, or -1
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
    cdef int depth = the_lock.set_aside()
    try:
        return add_plan(region)
    finally:
        the_lock.take_back(depth)


cdef int add_plan(Region region) except -1:
    cdef Plan plan = Plan.__new__(Plan)
    plan.key = (<char*>region.key)[:region.key_length * 8]
    found = planner.plan(*region.described(), region.place.backend)
    plan.outputs, plan.unstored, plan.early = found.region.outputs, found.unstored, found.early
    if region.place.on_host:
        plan.launches, plan.count = tuple([team_of(team) for team in found.launches]), len(found.stages)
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
    cdef Node node
    for slot in range(region.count - 1, -1, -1):
        node = region.node(slot)
        if VIEW < node.tag < STORE or (node.tag == VIEW and region.slots[slot].is_root):
            nodes.append(node)
    region.clear()
    while nodes:
        evaluate(nodes.pop())
    return 0


cdef Plan plan_for(Region region):
    """The region's plan. Or None, after a step towards having one: the caller then captures the region again."""
    cdef Node first = region.first
    if unlikely(first is not None):
        region.clear()
        if first.awaited is not None:
            find_length(first)
        else:
            run_updates(first) if first.tag == UPDATE else run_call(first)
        return None
    cdef Plan plan = remembered_plan(region)
    if plan is None:
        if is_worth_planning(region):
            timed_planning(region) if profiling else learn_plan(region)
        else:
            run_op_by_op(region)
    elif unlikely(plan.early >= 0) and nbytes_of(region.node(plan.early)) >= EARLY_FROM:
        first = region.node(plan.early)
        region.clear()
        evaluate(first)
        return None
    return plan


cdef inline int run_plan(Plan plan, Region region, list results) except -1:
    return timed_plan(plan, region, results) if profiling else launch_plan(plan, region, results)


cdef int launch_plan(Plan plan, Region region, list results) except -1:
    """If this raises, either no node has changed, or all the results are in. 1 if it must be captured again.

    XLA's plan puts them in `results`. A program that destroys its inputs runs where no signal handler can.
    """
    cdef int depth = 0
    try:
        if region.place.on_host:
            return run_on_host(plan, region)
        if region.place.mutable:
            return run_on_cuda(plan, region)
        try:
            if plan.donates:
                uninterrupted(plan.runner, region.values(), region.offsets(), results)
            else:
                values, offsets, depth = region.values(), region.offsets(), the_lock.set_aside()
                plan.runner(values, offsets, results)
        finally:
            the_lock.take_back(depth)
            if results:
                take_results(plan, region, results)
    except MemoryError as error:
        raise faults.out_of_memory(region.described()[0], plan.outputs, region.place.device, error) from None
    return 0


cdef int run_on_host(Plan plan, Region region) except -1:
    cdef Settings current = settings()
    memset(&region.blame, 0, sizeof(Blame))
    for launch in plan.launches:
        if (<Launch>launch).run(region, current):
            return 1
    cdef bint must_warn = is_blamed(&region.blame) and keep_warned(region)
    take_results(plan, region, None)
    for _ in range(plan.count):
        current.count_launch()
    if unlikely(must_warn):
        float_errors.warn(region.blame.ops)
    return 0


cdef bint keep_warned(Region region) noexcept:
    """Keep the blame only on the ops that warn wherever the region has them. Casts that nobody wrote do not count."""
    cdef uint64_t warned, silent
    cdef Py_ssize_t slot
    cdef Node node
    cdef int error
    for error in range(ERROR_KINDS):
        warned = silent = 0
        for slot in range(region.count):
            node = region.node(slot)
            if node.warns >> error & 1:
                warned |= node.kind.primitives
            elif node.kind is not CAST_KIND:
                silent |= node.kind.primitives
        region.blame.ops[error] &= warned & ~silent
    return is_blamed(&region.blame)


cdef int take_results(Plan plan, Region region, list results) except -1:
    """The region keeps every input alive, so no Python runs until all of this is done."""
    cdef Node node
    cdef Slot* slot
    cdef Py_ssize_t k
    for k in range(len(plan.outputs)):
        slot = region.slots + <int>plan.outputs[k]
        node = <Node>slot.node
        if node.tag == STORE:
            finish_store(node, region)
        elif node.tag != BUFFER:
            if results is not None:
                node.owner = results[k]
            elif slot.owner != NULL:
                node.owner = <object>slot.owner
            become_buffer(node, slot.data)
    for unstored in range(region.count) if unlikely(region.place.spans_processes) else plan.unstored:
        region.node(unstored).unstored = True
    return 0


cdef int evaluate_roots(PyObject** roots, Py_ssize_t count) except -1:
    """Compute nodes of one device together."""
    cdef Region region = None
    cdef Plan plan = None
    cdef Py_ssize_t k
    the_lock.acquire()
    try:
        if count == 1 and (<Node>roots[0]).tag == UPDATE:  # which captures a region of its own
            return run_updates(<Node>roots[0])
        region = take_region()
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
        if region is not None:
            give_back(region)
        the_lock.release()
    return 0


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


cdef tuple described_work(list nodes):
    cdef Region region = take_region()
    cdef Node node
    the_lock.acquire()
    try:
        while True:
            region.start((<Node>nodes[0]).place)
            for node in nodes:
                if node.tag != BUFFER:
                    region.add(node, True)
            if region.first is None:
                break
            plan_for(region)
        if region.count == 0:
            return None
        region.make_key()
        return (*region.described(), region.values(), region.offsets())
    finally:
        give_back(region)
        the_lock.release()
