# Work on a mesh that spans processes. They must all run the same programs in the same order, whatever each one reads
# or keeps a reference to. So here nothing may depend on holders, on users outside the region, or on other devices.
#
# A write runs at the call, and so does whatever might come out replicated, which one process may read alone. Only work
# on split arrays waits. With no way to tell a name from a temporary, a result is stored when a second region needs it.

cdef enum:
    MOST_PEER_NODES = 96
    MOST_PEER_INPUTS = 4  # times its own elements, that a result which waits may keep alive

cdef Py_ssize_t SPLIT_FROM = CHEAP_TO_GATHER + 1  # elements


cdef bint may_wait_for_peers(Node newest) except -1:
    cdef Py_ssize_t slot, size = 0
    cdef bint is_split = False
    cdef Node node
    if newest.tag not in (VIEW, MAP, INDEX) or newest.layout.size < SPLIT_FROM or newest.kind.op == "layout":
        return False
    cdef Region region = take_region()
    the_lock.acquire()
    try:
        region.start(newest.place)
        region.add(newest, True)
        newest.weight = region.count
        for slot in range(region.count):
            node = region.node(slot)
            if node.tag == BUFFER:
                size, is_split = size + node.layout.size, is_split or not node.owner.is_fully_replicated
        return is_split and region.count <= MOST_PEER_NODES and size <= MOST_PEER_INPUTS * newest.layout.size
    finally:
        give_back(region)
        the_lock.release()


cdef int flags_among_peers(Region region, Node node) noexcept:
    """For a node that is no root. A buffer is reused only by a lone op, which has no order of collectives to choose."""
    cdef Edge* edge = node.users
    if node.tag == BUFFER:
        return REUSABLE if region.ops == 1 and region.is_reusable(node) else 0
    while node.unstored and node.tag > VIEW and edge != NULL:
        if (<Node>edge.user).mark == region.mark and not (<Node>edge.user).unstored:
            return WANTED | UNSTORED
        edge = edge.next
    return 0
