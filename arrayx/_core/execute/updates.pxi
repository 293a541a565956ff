# Writing to part of a buffer. The caller of everything here holds the lock.
#
# The write protocol
#
# Nodes never change, so a write makes a new one. For a whole array that is all: its storage points at the value. For a
# part, the storage points at an UPDATE, which is the old node with a STORE applied to it. Whoever recorded work on the
# old node still has that, so results keep the values of their call, and the right side acts as if copied first.
#
# An update waits in the window. By the time that it runs, the temporaries of its statement have gone, and are not
# stored. Later writes may stack on it, and `fusing.pxi` then merges them. Any other use of the array runs it, after the
# updates before it, and so does a full window. Where an error must come at the call, it runs at once, and the storage
# goes back to the old node if it fails.
#
# To run, an update must decide whether it can overwrite the old node's buffer. `plan_store` takes a step at a time:
#
# 1. It computes the old node.
# 2. If anything else holds or reads that, it computes the readers or copies the buffer, whichever writes less.
# 3. If the value reads the buffer, and `overlap` finds that it might see its own stores, it computes the value first.
#
# If most of the buffer is being written, 2 and 3 would each cost a whole pass. It then fills a new buffer instead.
#
# Each step may run Python, and so a signal handler, a finalizer or another thread, and each may fail. So no step
# changes any value, and everything is looked at again after each. The store comes last, when all memory has been
# allocated and all code compiled. `finish_store` marks it as done before any Python can run, so it happens once or not
# at all. Code that interrupts an update and needs its result runs it too, on a copy if the interrupted step holds the
# buffer.
#
# Memory that another library may see must not move, and must hold the new values when the call returns. Such a storage
# gets no UPDATE: its STORE runs at the call, by the same steps, and always chooses to compute the readers. A write of a
# few elements to a buffer that nothing else needs has nothing to decide, and `small.pxi` does it at once.
#
# XLA's buffers never change, so none of this is needed there. A write is an op like any other, in the same regions.

cdef enum:
    WINDOW_LENGTH = 16
    RENEWED_FROM = 1 << 9  # elements
    CUDA_RENEWS_FROM = 16 << 20  # bytes; a pass over fewer costs less than the launches that copy the edges


cdef inline Node store_node(Node value, const Layout* layout, Place place):
    cdef Node store = new_node(STORE_KIND, value.code, place)
    copy_layout(&store.layout, layout)
    add_input(store, value)
    return store


cdef inline Node update_node(Node base, Node store):
    cdef Node update = new_node(UPDATE_KIND, base.code, base.place)
    set_layout(&update.layout, base.layout.ndim, base.layout.shape, NULL, 0)
    update.owner = new_storage(base)
    add_input(update, store)
    return update


cdef inline Node base_of(Node update):
    return (<Storage>update.owner).node


cdef int write_part(Storage storage, const Layout* layout, Node value, bint now) except -1:
    """Write `value`, which has the storage's dtype."""
    if not storage.node.place.mutable:
        return replace_part(storage, layout, value, now)
    cdef Node old = storage.node, store = store_node(value, layout, old.place), update
    if stays(storage):
        value.is_unnamed = True
        return run_store(storage, store)
    now |= value.may_raise
    update = update_node(base_of(old) if last_wrote(old, layout) and old.users == NULL and not now else old, store)
    point_at(storage, update)
    if now:
        return run_or_undo(storage, update)
    enter_ledger(&window, update)
    del old
    if window.count > WINDOW_LENGTH:
        empty_window()
    return keep_bounds(value)


cdef int replace_part(Storage storage, const Layout* layout, Node value, bint now) except -1:
    cdef Node old = storage.node, part = view_node(old, layout)
    cdef Node node = node_on([part, value], REPLACE_KIND, value.code, old.place, old.layout.shape, old.layout.ndim)
    part.kind, old = ORIGIN_KIND, None
    point_at(storage, node)
    return evaluate(node) if now else keep_bounds(node)


cdef int run_or_undo(Storage storage, Node update) except -1:
    try:
        return run_updates(update)
    except BaseException:
        if storage.node is update and is_waiting(update):
            point_at(storage, base_of(update))
        raise


cdef int empty_window() except -1:
    while window.first != NULL:
        run_updates(<Node>window.first)
    return 0


cdef int run_updates(Node last) except -1:
    """Those before it in the window run first. One that fails leaves the window, and stays pending."""
    cdef Node update
    if window.count:
        fuse_updates(last)
    while last.tag == UPDATE:
        update = last
        while update.ledger != NULL and update.next_entry != NULL:
            update = <Node>update.next_entry
        leave_ledger(update)
        run_update(update)
    return 0


cdef int run_update(Node update) except -1:
    cdef Storage old = update.owner
    cdef Node store = input_of(update, 0)
    update.runs += 1
    try:
        return run_store(old, store)
    finally:
        update.runs -= 1
        if store.count == 0 and update.tag == UPDATE:
            take_buffer(update, old.node)


cdef int run_store(Storage storage, Node store) except -1:
    cdef Region region = take_region()
    cdef Plan plan
    try:
        while store.count:
            region.clear()
            plan = plan_store(storage, store, region)
            if plan is not None:
                run_plan(plan, region, None)
    finally:
        give_back(region)
    return 0


cdef Plan plan_store(Storage storage, Node store, Region region):
    """Like `plan_for`, by the steps above."""
    cdef Node target = storage.node, value = input_of(store, 0)
    if target.tag != BUFFER:
        evaluate(target)
        return None
    if value is target:
        value = whole_view(target)
        drop_inputs(store)
        add_input(store, value)
    capture_store(region, storage, target, store)
    if region.first is not None:
        return plan_for(region)
    cdef bint is_free = is_private(storage, region)
    cdef bint is_tangled = is_free and reads_what_it_writes(region, store, is_shared(storage))
    if (is_tangled or target.holders > 1) and is_mostly_written(target, store) and not stays(storage):
        return plan_renewal(storage, store, region)
    if not is_free:
        stop_sharing_node(storage, region)
    elif is_tangled or region.may_raise:
        region.clear()
        evaluate(value)
    else:
        return plan_for(region)
    return None


cdef inline int capture_store(Region region, Storage storage, Node target, Node store) except -1:
    region.start(target.place)
    region.add(target, False)
    region.add(store, True)
    region.target, region.storage = target, storage
    return 0


cdef int finish_store(Node store, Region region) except -1:
    if store.count == 0:  # whatever interrupted it has done it
        return 0
    drop_inputs(store)
    region.target.prefetch = None
    if region.result is not None:
        point_at(region.storage, region.result)
    return 0


cdef inline Extent extent_in(Node buffer, const Layout* layout) noexcept:
    cdef int size = ITEMSIZE[buffer.code]
    return Extent(buffer.data + layout.offset * size, layout, size, size)


cdef bint reads_what_it_writes(Region region, Node store, bint is_shared) noexcept:
    """Memory that is shared may be that of any other buffer too."""
    cdef Extent written = extent_in(region.target, &store.layout)
    cdef Overlap found
    cdef Py_ssize_t slot
    cdef Edge* edge
    cdef Node buffer
    for slot in range(region.count if is_shared else 1):  # the target comes first
        buffer = region.node(slot)
        edge = buffer.users if buffer.tag == BUFFER else NULL
        while edge != NULL:
            if (<Node>edge.user).mark == region.mark:
                if (<Node>edge.user).kind is VIEW_KIND:
                    found = overlap(extent_in(buffer, &(<Node>edge.user).layout), written)
                else:
                    found = overlap(extent_in(buffer, &buffer.layout), written)
                    found = TANGLED if found == ALIGNED and (<Node>edge.user).tag != MAP else found
                if found == TANGLED or (found == ALIGNED and (region.reduces or slot)):
                    return True
            edge = edge.next
    return False


cdef inline bint is_private(Storage storage, Region region) noexcept:
    """Whether only the region, which holds the storage's buffer, reads that."""
    cdef Node node = storage.node
    return (stays(storage) or (node.holders == 1 and node.pins == 1)) and not region.has_other_users(node)


cdef int stop_sharing_node(Storage storage, Region region) except -1:
    """Take a step towards a buffer that nothing outside the region needs to stay as it is. The region is cleared."""
    cdef Node node = storage.node, copy
    cdef list readers = []
    cdef Py_ssize_t total = 0
    cdef bint must_stay = stays(storage)
    if must_stay or (node.holders == 1 and node.pins == 1):
        find_readers(node, region.mark, new_mark(), readers)
    region.clear()
    for reader in readers:
        total += nbytes_of(<Node>reader)
    if readers and (must_stay or total <= nbytes_of(node)):
        return evaluate_all(readers)
    if must_stay:
        raise RuntimeError("a pending write reads shared memory; please report this")
    if node.layout.size:
        copy = whole_view(node)
    else:  # no nest is empty
        copy = new_buffer(node.code, node.place, node.layout.shape, node.layout.ndim)
    evaluate(copy)
    if storage.node is node and not stays(storage):
        point_at(storage, copy)
    return 0


cdef int make_private(Storage storage) except -1:
    """Compute the storage, so that its buffer may be written in place."""
    cdef Region region
    check_unfrozen(storage)
    while not is_ready_to_write(storage):
        if storage.node.tag != BUFFER:
            evaluate(storage.node)
            continue
        if window.count:  # which may hold its readers
            empty_window()
            continue
        region = take_region()
        try:
            region.start(storage.node.place)
            region.add(storage.node, False)
            if is_private(storage, region):
                break
            stop_sharing_node(storage, region)
        finally:
            give_back(region)
    storage.node.prefetch = None
    return 0


cdef bint is_mostly_written(Node target, Node store) noexcept:
    cdef Box box
    if not target.place.on_host and nbytes_of(target) < CUDA_RENEWS_FROM:
        return False
    if 2 * store.layout.size <= target.layout.size or target.layout.size < RENEWED_FROM:
        return False
    return find_box(&box, &store.layout, &target.layout)


cdef Plan plan_renewal(Storage storage, Node store, Region region):
    """Write a box of a buffer that is still being read, as a stencil does, by filling a new one."""
    cdef Node old = storage.node
    cdef Plan plan
    region.clear()
    cdef Storage new = copy_around(old, &store.layout)
    while store.count and storage.node is old:
        region.clear()
        capture_store(region, storage, new.node, store)
        region.result = new.node
        plan = plan_for(region)
        if plan is not None:
            run_plan(plan, region, None)
    return None


cdef Storage copy_around(Node old, const Layout* part):
    """A new buffer with the elements of `old` that lie outside a box."""
    cdef Storage new = new_storage(new_buffer(old.code, old.place, old.layout.shape, old.layout.ndim))
    cdef Index[MOST_AXES] shape
    cdef Py_ssize_t corner = 0, end
    cdef Box box
    cdef int axis
    find_box(&box, part, &old.layout)
    memcpy(shape, old.layout.shape, old.layout.ndim * sizeof(Index))
    for axis in range(old.layout.ndim):  # the two slabs beside the box along this axis, within it along those before
        shape[axis], end = box.start[axis], box.start[axis] + box.shape[axis]
        if shape[axis]:
            copy_slab(new, old, corner, shape)
        shape[axis] = old.layout.shape[axis] - end
        if shape[axis]:
            copy_slab(new, old, corner + end * new.node.layout.strides[axis], shape)
        shape[axis], corner = box.shape[axis], corner + box.start[axis] * new.node.layout.strides[axis]
    return new


cdef int copy_slab(Storage new, Node old, Py_ssize_t start, Index* shape) except -1:
    cdef const Layout* whole = &new.node.layout
    cdef Index[MOST_AXES] strides
    cdef Py_ssize_t size = ITEMSIZE[old.code]
    cdef Node slab
    cdef int axis
    if not old.place.on_host:
        slab = view_node(old, whole)
        set_layout(&slab.layout, whole.ndim, <Py_ssize_t*>shape, whole.strides, start)
        return run_store(new, store_node(slab, &slab.layout, old.place))
    for axis in range(whole.ndim):
        strides[axis] = whole.strides[axis] * size
    copy_elements(new.node.data + start * size, strides, old.data + start * size, strides, shape, whole.ndim, size)
    return 0
