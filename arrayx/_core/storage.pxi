# Storages: the mutable cells that arrays look into, and who else may reach their memory.


@cython.final
@cython.no_gc
cdef class Storage:
    """Points at its current node. Several storages may point at one, until one of them is written.

    While it is shared, another library can reach its memory: it keeps its buffer, and no pending node reads that.
    """

    cdef Node node
    cdef int loans
    cdef bint foreign  # whether the memory came from another library that may still hold it
    cdef bint pinned  # whether its address may be known, so that it keeps its buffer even once it is not shared


cdef inline void point_at(Storage storage, Node node) noexcept:
    cdef Node old = storage.node
    storage.node = node
    hold(node)
    let_go(old)


cdef bint is_held_elsewhere(PyObject* owner) noexcept:
    """Whether anyone but us can reach a NumPy array's memory."""
    while owner != NULL and references(owner) == 1 and cnp.PyArray_CheckExact(<object>owner):
        if not cnp.PyArray_ISWRITEABLE(<cnp.ndarray>owner) or is_weakly_held(owner):
            break
        if cnp.PyArray_CHKFLAGS(<cnp.ndarray>owner, cnp.NPY_ARRAY_OWNDATA):
            return False
        owner = cnp.PyArray_BASE(<cnp.ndarray>owner)
    return True


cdef inline bint is_shared(Storage storage) noexcept:
    if unlikely(storage.foreign) and storage.node.place.on_host:
        storage.foreign = is_held_elsewhere(<PyObject*>storage.node.owner)
    return storage.loans or storage.foreign


cdef inline bint stays(Storage storage) noexcept:
    """Whether it must keep its buffer."""
    return storage.pinned or is_shared(storage)
