cimport cython
from cpython.object cimport PyObject

from arrayx._core.elements cimport Layout, may_repeat, same_elements
from arrayx._core.graph cimport BUFFER, Node, Place, Storage, UPDATE, input_of, orphans, promises
from arrayx._core.python_api cimport tuple_items, unlikely

cdef enum:
    RELEASES_FROM = 1 << 14  # elements, from which other threads run meanwhile
    MOST_WEIGHT_OF_ONE = 192  # of the pending ops that a node may need
    SPARE_BYTES = 32 << 20  # that pending work may keep alive beyond those that NumPy would hold


@cython.final
cdef class BoundStore:
    cdef object region, plan

    cdef void lend(self, int slot, Node buffer) noexcept
    cdef bint run(self, Node target) except -1


# evaluate.pxi
cdef int evaluate_roots(PyObject** roots, Py_ssize_t count) except -1
cdef int evaluate_all(list nodes) except -1
cdef tuple described_work(list nodes)

# cuda_launches.pxi
cdef object native_buffer(Node node)

# calls.pxi
cdef int find_length(Node node) except -1

# bounds.pxi
cdef int cut(Node newest) except -1
cdef int release_orphans() except -1

# peers.pxi
cdef bint may_wait_for_peers(Node newest) except -1

# updates.pxi
cdef Node store_node(Node value, const Layout* layout, Place place)
cdef int write_part(Storage storage, const Layout* layout, Node value, bint now) except -1
cdef int run_store(Storage storage, Node store) except -1
cdef int make_private(Storage storage) except -1

# fusing.pxi
cdef bint suits_cells(Node node) noexcept


cdef inline int evaluate(Node node) except -1:
    cdef PyObject* root = <PyObject*>node
    return 0 if node.tag == BUFFER else evaluate_roots(&root, 1)


cdef inline int evaluate_batch(tuple roots) except -1:
    return evaluate_roots(tuple_items(roots), len(roots))


cdef inline int keep_bounds(Node newest) except -1:
    """In the midst of an expression, operands that are about to go may keep more alive.

    A cut would make work on `x[mask]` learn its length, so that gets more time to be written back.
    """
    if unlikely(newest.weight > MOST_WEIGHT_OF_ONE << (newest.awaited is not None)):
        cut(newest)
    return release_orphans() if unlikely(orphans.nbytes > 2 * promises.nbytes + SPARE_BYTES) else 0


cdef inline int make_room() except -1:
    """Before a call that may allocate much."""
    return release_orphans() if unlikely(orphans.nbytes > promises.nbytes + SPARE_BYTES) else 0


cdef inline Node value_of(Node update):
    return input_of(input_of(update, 0), 0)


cdef inline bint is_waiting(Node node) noexcept:
    return node.tag == UPDATE and not node.runs and input_of(node, 0).count


cdef inline bint last_wrote(Node node, const Layout* layout) noexcept:
    """Whether the node is a waiting update of just these elements."""
    return is_waiting(node) and same_elements(&input_of(node, 0).layout, layout) and not may_repeat(layout)


cdef inline bint is_ready_to_write(Storage storage) noexcept:
    cdef Node node = storage.node
    return node.tag == BUFFER and node.holders == 1 and node.users == NULL and not node.pins


cdef inline bint takes_stack(Node node) noexcept:
    """Whether an update may be recorded on a node that has yet to be computed."""
    return suits_cells(node) and (is_waiting(node) or (node.tag < UPDATE and node.weight <= MOST_WEIGHT_OF_ONE))
