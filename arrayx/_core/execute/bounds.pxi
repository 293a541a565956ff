# Bounds on the size of a region, and on the memory that pending work keeps alive.

cdef enum:
    COMPARED_OPS = 32
    MOST_BEFORE_FORK = 1 << 30  # bytes; a larger pending array may be one that is never meant to be stored


cdef int cut(Node newest) except -1:
    """Compute the older part of a region that has grown too large."""
    cdef Region region = take_region()
    cdef Py_ssize_t slot, count = 0
    cdef list roots = []
    cdef Node node
    the_lock.acquire()
    try:
        while newest.count:
            region.start(newest.place)
            region.add(newest, True)
            if region.first is None:
                break
            plan_for(region)
        newest.oldest, newest.weight = newest.serial, 0
        for slot in range(region.count):
            node = region.node(slot)
            if node.count:
                count += 1
                newest.weight += node.cost
                newest.oldest = min(newest.oldest, node.serial - node.cost + 1)
        if newest.weight > MOST_WEIGHT_OF_ONE:
            find_older_part(region, count, roots)
            region.clear()
            evaluate_batch(tuple(roots))
    finally:
        give_back(region)
        the_lock.release()
    return 0


cdef struct Position:
    PyObject* node
    Py_ssize_t last_use, crossing  # the bytes that are made before this position and used from it on


cdef int find_older_part(Region region, Py_ssize_t count, list roots) except -1:
    """Cut in the later half, where the fewest bytes cross.

    Ties are broken by the ops just before, so a loop is always cut at the same point of its body, and its regions
    repeat.
    """
    cdef Position* order = <Position*>resized(NULL, (count + 1) * sizeof(Position))
    cdef Py_ssize_t slot, k, at = 0, best = count - 1
    cdef Node node
    memset(order, 0, (count + 1) * sizeof(Position))
    try:
        for slot in range(region.count):  # they are nearly in order already
            node = region.node(slot)
            if node.weight:
                k, at = at, at + 1
                while k and (<Node>order[k - 1].node).serial > node.serial:
                    order[k].node, k = order[k - 1].node, k - 1
                order[k].node = <PyObject*>node
        for at in range(count):
            (<Node>order[at].node).last_view = at
        for at in range(count):
            for k in range((<Node>order[at].node).count):
                node = region.node((<Node>(<Node>order[at].node).inputs[k].source).slot)
                if node.weight:
                    order[node.last_view].last_use = at
        for at in range(count):
            if order[at].last_use > at:
                order[at + 1].crossing += nbytes_of(<Node>order[at].node)
                order[order[at].last_use + 1].crossing -= nbytes_of(<Node>order[at].node)
            order[at + 1].crossing += order[at].crossing
        for at in range(count - 2, count // 2, -1):
            if is_better_cut(order, at, best):
                best = at
        for at in range(best):
            node = <Node>order[at].node
            if order[at].last_use >= best:  # the views of a gather are no values of their own
                roots.append(<Node>node.users.user if is_read_by_gather(node) else node)
    finally:
        PyMem_Free(order)
    return 0


cdef bint is_better_cut(Position* order, Py_ssize_t at, Py_ssize_t best) noexcept:
    cdef int k, own, other
    if order[at].crossing != order[best].crossing:
        return order[at].crossing < order[best].crossing
    for k in range(1, min(at + 1, COMPARED_OPS)):
        own, other = (<Node>order[at - k].node).kind.number, (<Node>order[best - k].node).kind.number
        if own != other:
            return own < other
    return False


cdef int find_readers(Node node, int64_t skipped, int64_t mark, list found) except -1:
    """Add the nearest pending nodes that read `node` and are wanted for themselves, but for those marked `skipped`.

    Once they are computed, nothing reads `node` through them.
    """
    cdef Edge* edge = node.users
    cdef Edge* above
    cdef Node user
    while edge != NULL:
        user, edge = <Node>edge.user, edge.next
        if user.mark == mark or user.mark == skipped or user.tag == STORE:
            continue
        user.mark, above = mark, user.users
        while above != NULL and (<Node>above.user).tag != STORE:
            above = above.next
        if user.holders or user.users == NULL or above != NULL:
            found.append(user)
        else:
            find_readers(user, skipped, mark, found)
    return 0


cdef int release_orphans() except -1:
    """Compute the pending work that keeps buffers alive."""
    cdef list readers = []
    cdef int64_t mark
    the_lock.acquire()
    try:
        empty_window()
        mark = new_mark()
        while orphans.first != NULL:  # whatever comes of it, none is looked at twice
            find_readers(<Node>orphans.first, mark, mark, readers)
            leave_ledger(<Node>orphans.first)
        while readers:  # one by one, so that each can free its inputs for the next
            evaluate(readers.pop())
    finally:
        the_lock.release()
    return 0


def before_fork():
    """Children share what their parent has computed. Each would otherwise compute and store all of it for itself."""
    cdef list pending = []
    cdef PyObject* entry
    cdef Node node
    lock.__enter__()
    try:
        for k in range(2):
            entry = promises.first if k else window.first
            while entry != NULL:
                node, entry = <Node>entry, (<Node>entry).next_entry
                if node.place.on_host and not node.may_raise and nbytes_of(node) <= MOST_BEFORE_FORK:
                    pending.append(node)
        while pending:
            evaluate(pending.pop())
    except MemoryError:  # it is for whoever reads the array
        pass


register_at_fork(before=before_fork, after_in_parent=lock.__exit__, after_in_child=lock.after_fork_in_child)
