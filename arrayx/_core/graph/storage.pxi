# Storages: the mutable cells that arrays look into, and who else may reach their memory.


@cython.final
@cython.no_gc
cdef class Storage:
    """Points at its current node. Several storages may point at one, until one of them is written.

    While it is shared, another library can reach its memory: it keeps its buffer, and no pending node reads that.
    """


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
