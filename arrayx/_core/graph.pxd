cimport cython
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t, uint64_t

from arrayx._core.elements cimport ITEMSIZE, Layout, Value
from arrayx._core.python_api cimport context_value, unlikely
from arrayx._runtime.cuda.launching cimport Memory, Queue
from arrayx._runtime.host.interpreter cimport Tier

cdef enum:
    INLINE_EDGES = 3
    MOST_PUSHES = 16  # through one rearrangement, before it is stored
    SMALL_BYTES = 1 << 13  # up to which work on `cpu` is done at once, in recycled buffers

cdef enum Tag:
    BUFFER  # computed, in C order
    SCALAR  # known at the call, and an argument of whatever reads it
    VIEW  # its layout's elements of its input
    MAP  # an elementwise op, a cast, a fill or an iota
    INDEX  # a concatenation or a gather, whose users read its sources in place; on XLA, a write too
    REDUCTION
    STORE  # of its input into its layout's elements of a buffer
    # These run alone, before any region that needs them.
    UPDATE  # the next version of the node in its `owner`, a storage, once its input has been stored there
    CALL  # of its `owner`, a callee, which takes whole buffers

cdef struct Edge:  # a user's hold on one input, and a link in that input's list of users
    PyObject* source
    PyObject* user
    Edge* next
    Edge** back

cdef struct Ledger:  # a list of nodes, the latest first, which does not keep them alive
    PyObject* first
    Py_ssize_t count, nbytes

cdef struct Forwarding:  # a view of `base` that has this layout is to be replaced by `value`
    PyObject* base
    const Layout* layout
    PyObject* value


@cython.final
cdef class Place:
    cdef object device, backend
    cdef Queue queue  # on `cuda`
    cdef int number
    cdef Py_ssize_t known_to_fit  # bytes
    cdef bint on_host, mutable, spans_processes


@cython.final
cdef class Settings:
    cdef object source
    cdef tuple counters
    cdef bint counts, fuses_always, fuses_never
    cdef int threads
    cdef Tier tier
    cdef Place default

    cdef int count_launch(self) except -1
    cdef int add_launch(self) except -1


@cython.final
cdef class Lock:
    cdef PyThread_type_lock gate  # open only for the moment of a handover
    cdef void* owner
    cdef int depth, waiting
    cdef int sections  # of Python's that hold it

    cpdef forget_threads(self)
    cdef void acquire(self) noexcept
    cdef void release(self) noexcept
    cdef int set_aside(self) noexcept
    cdef void take_back(self, int depth) noexcept


@cython.final
cdef class Kind:
    cdef object op, param
    cdef int number
    cdef Tag tag
    cdef bint may_raise  # on `cpu`, where Python computes it
    cdef bint is_slow
    cdef uint64_t primitives  # that may be blamed for its floating-point errors


cdef class Callee:
    cdef Node mask
    cdef Py_ssize_t length

    cdef Py_ssize_t measure(self) except -1
    cdef Node run(self, Node call)


@cython.final
cdef class Node:
    cdef Kind kind
    cdef Place place
    cdef object owner  # of a buffer's memory: a Block or a Memory, or an array of the backend's library
    cdef Callee awaited  # which has yet to tell it its length. Until then its shape is (0,)
    cdef object prefetch  # what waits for a copy that is on its way to the host
    cdef char* data  # on `cpu` and `cuda`
    cdef Value value  # the memory of a scalar, or of a buffer that is as small
    cdef Tag tag
    cdef int code, count
    cdef Layout layout
    cdef Py_ssize_t length, step  # of the axis that it indexes, if it is a gather's input
    cdef Edge* inputs
    cdef Edge[INLINE_EDGES] room
    cdef Edge* users
    cdef int holders  # storages
    cdef int pins  # regions that are being planned or run
    # `weight` is at least the total `cost` of the pending nodes that it needs, of which none is older than `oldest`.
    cdef int64_t serial, oldest, weight
    cdef int cost
    cdef int pushes  # of views through it, each of which computes a part of it again
    cdef int64_t mark  # of the last walk that came by, which left its `slot`
    cdef int slot, last_view
    cdef unsigned line  # that made it, for the profiler
    cdef int size_class  # of a small buffer that `recycling.pxi` has made, else 0
    cdef bint unstored  # computed once already without being stored
    cdef bint is_unnamed  # its array looks like an unnamed temporary
    cdef bint kept  # a buffer that another library has seen, and that must never be overwritten
    cdef bint may_raise  # whether an op that it needs may
    cdef int warns  # a bit for each kind of floating-point error that it is to warn of
    cdef int runs  # of an update, that have begun and not ended
    cdef Ledger* ledger
    cdef PyObject* next_entry
    cdef PyObject** entry_back


@cython.final
cdef class Storage:
    cdef Node node
    cdef int loans
    cdef int freezes  # copies that stand for views of it, and would miss a write
    cdef object freeze  # of the storage that it is such a copy of
    cdef bint foreign  # whether the memory came from another library that may still hold it
    cdef bint pinned  # whether its address may be known, so that it keeps its buffer even once it is not shared


cdef object general  # the namespace of what Python does when the core cannot, from `_methods.py`
cdef Place HOST
cdef Settings latest_settings
cdef object SETTINGS
cdef Lock the_lock
cdef list numbered_kinds
cdef Kind BUFFER_KIND, SCALAR_KIND
cdef Kind VIEW_KIND, ORIGIN_KIND
cdef Kind CAST_KIND, GATHER_KIND
cdef Kind STORE_KIND, UPDATE_KIND, REPLACE_KIND
cdef Kind COMPRESS_KIND
cdef Kind LOOKUP_KIND
cdef tuple PART_KINDS
cdef Ledger orphans  # the buffers that only pending nodes keep alive
cdef Ledger promises  # the pending values of arrays, which NumPy would have stored
cdef Ledger window  # the updates that have yet to run

# context.pxi
cdef Place place_of(device)
cdef Settings read_settings(source)
cdef Place default_place()

# node.pxi
cdef Kind kind_of(op, param, Tag tag)
cdef Node new_node(Kind kind, int code, Place place)
cdef Node scalar_node(Kind kind, int code, Place place)
cdef void add_input(Node node, Node source) noexcept
cdef Node node_on(list sources, Kind kind, int code, Place place, const Py_ssize_t* shape, int ndim)
cdef void drop_inputs(Node node) noexcept
cdef Node view_node(Node base, const Layout* layout)
cdef Node map_node(Kind kind, Node source, int code, const Layout* shape)
cdef Node whole_view(Node base)
cdef void enter_ledger(Ledger* ledger, Node node) noexcept
cdef void leave_ledger(Node node) noexcept
cdef void account_for(Node node) noexcept
cdef void become_buffer(Node node, char* data) noexcept
cdef Memory memory_on(Queue queue, Py_ssize_t nbytes)
cdef Node new_buffer(int code, Place place, const Py_ssize_t* shape, int ndim)

# pushing.pxi
cdef Node pushed(Node node, const Layout* view, const Forwarding* known)
cdef Node operand_under(Node source, const Layout* whole, const Layout* view, const Forwarding* known)
cdef Node node_like(Node model, const Layout* shape, list sources)
cdef Node concat_node(list parts, int axis)

# storage.pxi
cdef void point_at(Storage storage, Node node) noexcept
cdef bint is_held_elsewhere(PyObject* owner) noexcept

# recycling.pxi
cdef Storage new_storage(Node node)
cdef Storage small_storage(int code, const Layout* whole)
cdef Storage storage_on(Place place, int code, const Py_ssize_t* shape, int ndim)


cdef inline Settings settings():
    cdef PyObject* source = context_value(SETTINGS)
    if unlikely(source != <PyObject*>latest_settings.source):
        return read_settings(<object>source)
    return latest_settings


cdef inline int count_launch() except -1:
    return settings().count_launch()


cdef inline Node input_of(Node node, int k):
    return <Node>node.inputs[k].source


cdef inline Py_ssize_t nbytes_of(Node node) noexcept:
    return node.layout.size * ITEMSIZE[node.code]


cdef inline Node as_type(Node node, int code):
    return node if node.code == code else map_node(CAST_KIND, node, code, &node.layout)


cdef inline void take_buffer(Node node, Node buffer) noexcept:
    """Like `become_buffer`, in the memory of another node."""
    node.owner, node.kept = buffer if buffer.owner is None else buffer.owner, buffer.kept
    become_buffer(node, buffer.data)


cdef inline bint is_temporary(Node node) noexcept:
    """Whether it is pending, and one other node is all that needs it."""
    return node.count and not node.holders and node.users != NULL and node.users.next == NULL


cdef inline bint is_read_by_gather(Node node) noexcept:
    return node.kind is ORIGIN_KIND or (node.users != NULL and (<Node>node.users.user).kind is GATHER_KIND)


cdef inline bint is_fill(Node node) noexcept:
    return node.kind is CAST_KIND and input_of(node, 0).tag == SCALAR


cdef inline bint is_rearrangement(Node node) noexcept:
    """Whether it costs no more to read than a buffer would."""
    return node.tag == VIEW or (node.tag == INDEX and node.kind is not LOOKUP_KIND) or is_fill(node)


cdef inline bint is_shared(Storage storage) noexcept:
    if unlikely(storage.foreign) and storage.node.place.on_host:
        storage.foreign = is_held_elsewhere(<PyObject*>storage.node.owner)
    return storage.loans or storage.foreign


cdef inline bint stays(Storage storage) noexcept:
    """Whether it must keep its buffer."""
    return storage.pinned or is_shared(storage)


cdef inline int check_unfrozen(Storage storage) except -1:
    if unlikely(storage.freezes):
        raise ValueError(f"assignment: expected an array with no view in another dtype or class, which on "
                         f"{storage.node.place.device} is a copy and would miss the write; copy or delete that view")
    return 0
