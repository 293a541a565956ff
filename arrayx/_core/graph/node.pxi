# Nodes: values that never change, either computed or pending, and who still needs each.

cdef enum:
    COUNTED_FROM = 256  # bytes; a smaller buffer takes less than its reader does
    # On `cpu`, a slow op on this many elements weighs as so many others, which bounds the time that a region takes.
    SLOW_FROM = 1 << 18
    SLOW_WEIGHT = 12


@cython.final
@cython.no_gc
cdef class Kind:
    """An op with its parameter. There is one of each, so its number can stand for it in a key."""


cdef dict kinds = {}
numbered_kinds = []


cdef Kind kind_of(op, param, Tag tag):
    cdef Kind kind = kinds.get((op, param))
    if kind is None:
        kind = Kind.__new__(Kind)
        kind.op, kind.param, kind.tag, kind.may_raise = op, param, tag, signatures.may_raise(op)
        kind.is_slow, kind.primitives = signatures.is_slow(op), float_errors.primitives(op, param)
        kind.number = len(numbered_kinds)
        numbered_kinds.append(kind)
        kind = kinds.setdefault((op, param), kind)
    return kind


BUFFER_KIND = kind_of("buffer", None, BUFFER)
SCALAR_KIND = kind_of("scalar", None, SCALAR)
VIEW_KIND = kind_of("view", None, VIEW)
ORIGIN_KIND = kind_of("origin", None, VIEW)
CAST_KIND = kind_of("cast", None, MAP)
GATHER_KIND = kind_of("gather", None, INDEX)
STORE_KIND = kind_of("store", None, STORE)
UPDATE_KIND = kind_of("update", None, UPDATE)
REPLACE_KIND = kind_of("replace", None, INDEX)
COMPRESS_KIND = kind_of("compress", None, CALL)
LOOKUP_KIND = kind_of("lookup", None, INDEX)
PART_KINDS = (None, kind_of("real", None, MAP), kind_of("imag", None, MAP))

cdef int64_t last_serial = 0


@cython.no_gc
cdef class Callee:
    """What a CALL runs: it packs the elements that a mask chooses. The calls with one mask share it, and its count."""

    def __cinit__(self, Node mask not None):
        self.mask, self.length = mask, -1

    cdef Py_ssize_t measure(self) except -1:
        """How many elements the mask chooses. It is computed, and dense."""
        raise NotImplementedError

    cdef Node run(self, Node call):
        """A new buffer with the result. The inputs are computed, and dense."""
        raise NotImplementedError


@cython.final
@cython.no_gc
cdef class Node:
    def __cinit__(self):
        self.inputs = &self.room[0]
        start_layout(&self.layout)

    def __dealloc__(self):
        drop_inputs(self)
        leave_ledger(self)
        free_layout(&self.layout)


cdef inline void empty_node(PyObject* dead) noexcept:
    if (<Node>dead).count:
        drop_inputs(<Node>dead)
    leave_ledger(<Node>dead)
    free_layout(&(<Node>dead).layout)
    (<Node>dead).layout.ndim = (<Node>dead).layout.offset = (<Node>dead).size_class = (<Node>dead).pushes = 0
    (<Node>dead).layout.size, (<Node>dead).data = 1, NULL
    (<Node>dead).unstored = (<Node>dead).is_unnamed = (<Node>dead).kept = (<Node>dead).warns = 0
    if (<Node>dead).owner is not None or (<Node>dead).prefetch is not None or (<Node>dead).awaited is not None:
        (<Node>dead).owner = (<Node>dead).prefetch = (<Node>dead).awaited = None


cdef void deallocate_node(PyObject* dead) noexcept:
    recycle(&dead_nodes, dead, empty_node)


cdef Recycler dead_nodes
start_recycling(&dead_nodes, Node, deallocate_node)


cdef inline Node new_node(Kind kind, int code, Place place):
    cdef Node node = <Node>reuse(&dead_nodes, ())
    node.kind, node.tag, node.code = kind, kind.tag, code
    if unlikely(node.place is not place):
        node.place = place
    if unlikely(profiling):
        node.line = line_now()
    return node


cdef inline Node scalar_node(Kind kind, int code, Place place):
    """A node of one element, which the caller is to put at `data`."""
    cdef Node node = new_node(kind, code, place)
    node.data = node.value.bytes
    return node


cdef inline void add_input(Node node, Node source) noexcept:
    """The node has room for it."""
    global last_serial
    cdef Edge* edge = node.inputs + node.count
    if node.count == 0:
        node.cost = SLOW_WEIGHT if node.layout.size >= SLOW_FROM and node.kind.is_slow and node.place.on_host else 1
        node.oldest, last_serial = last_serial + 1, last_serial + node.cost
        node.serial, node.weight, node.may_raise = last_serial, node.cost, node.kind.may_raise
    node.count += 1
    Py_INCREF(source)
    edge.source, edge.user, edge.next, edge.back = <PyObject*>source, <PyObject*>node, source.users, &source.users
    if source.users != NULL:
        source.users.back = &edge.next
    source.users = edge
    if source.weight:
        node.oldest = min(node.oldest, source.oldest)
        node.weight = min(node.weight + source.weight, node.serial - node.oldest + 1)
        node.may_raise |= source.may_raise
        if unlikely(source.awaited is not None):
            node.awaited = source.awaited


cdef Node node_on(list sources, Kind kind, int code, Place place, const Py_ssize_t* shape, int ndim):
    cdef Node node = new_node(kind, code, place)
    set_layout(&node.layout, ndim, shape, NULL, 0)
    if len(sources) > INLINE_EDGES:
        node.inputs = <Edge*>resized(NULL, len(sources) * sizeof(Edge))
    for source in sources:
        add_input(node, <Node>source)
    return node


cdef inline void drop_inputs(Node node) noexcept:
    """Releasing an input may run Python, so the graph is put in order before any is."""
    cdef PyObject* sources[INLINE_EDGES]
    cdef Edge* edges = node.inputs
    cdef int k, count = node.count
    node.count = node.weight = node.may_raise = 0
    for k in range(count):
        edges[k].back[0] = edges[k].next
        if edges[k].next != NULL:
            edges[k].next.back = edges[k].back
    if count == 1:
        Py_XDECREF(edges[0].source)
        return
    if count > INLINE_EDGES:
        node.inputs = &node.room[0]
        for k in range(count):
            Py_XDECREF(edges[k].source)
        PyMem_Free(edges)
        return
    for k in range(count):
        sources[k] = edges[k].source
    for k in range(count):
        Py_XDECREF(sources[k])


cdef inline Node view_node(Node base, const Layout* layout):
    cdef Node node = new_node(VIEW_KIND, base.code, base.place)
    copy_layout(&node.layout, layout)
    add_input(node, base)
    return node


cdef Node map_node(Kind kind, Node source, int code, const Layout* shape):
    """An op of one input, broadcast to `shape`."""
    cdef Node node = new_node(kind, code, source.place)
    set_layout(&node.layout, shape.ndim, shape.shape, NULL, 0)
    add_input(node, source)
    return node


cdef Node whole_view(Node base):
    cdef Node node = view_node(base, &base.layout)
    set_layout(&node.layout, base.layout.ndim, base.layout.shape, NULL, 0)
    return node


cdef inline void enter_ledger(Ledger* ledger, Node node) noexcept:
    node.ledger, node.next_entry, node.entry_back = ledger, ledger.first, &ledger.first
    if ledger.first != NULL:
        (<Node>ledger.first).entry_back = &node.next_entry
    ledger.first = <PyObject*>node
    ledger.count += 1
    ledger.nbytes += nbytes_of(node)


cdef inline void leave_ledger(Node node) noexcept:
    if node.ledger == NULL:
        return
    node.entry_back[0] = node.next_entry
    if node.next_entry != NULL:
        (<Node>node.next_entry).entry_back = node.entry_back
    node.ledger.count -= 1
    node.ledger.nbytes -= nbytes_of(node)
    node.ledger = NULL


cdef inline void account_for(Node node) noexcept:
    """After it has been computed, or has gained its first holder or lost its last."""
    if node.tag == UPDATE:
        return
    leave_ledger(node)
    if nbytes_of(node) < COUNTED_FROM or unlikely(node.place.spans_processes):
        return
    if node.tag != BUFFER:
        if node.holders:
            enter_ledger(&promises, node)
    elif not node.holders and node.users != NULL:
        enter_ledger(&orphans, node)


cdef inline void hold(Node node) noexcept:
    node.holders += 1
    account_for(node)


cdef inline void let_go(Node node) noexcept:
    node.holders -= 1
    account_for(node)


cdef inline void become_buffer(Node node, char* data) noexcept:
    """The node has its `owner` already. Its inputs must have other references, so that no Python runs."""
    if node.tag == VIEW:
        order_as_c(&node.layout)
    node.kind, node.tag, node.data = BUFFER_KIND, BUFFER, data
    drop_inputs(node)
    account_for(node)


cdef Memory memory_on(Queue queue, Py_ssize_t nbytes):
    cdef int pushed
    cdef Stream stream = queue.enter(&pushed)
    try:
        return queue.allocate(stream, nbytes)
    finally:
        queue.leave(stream, pushed)


cdef Node new_buffer(int code, Place place, const Py_ssize_t* shape, int ndim):
    """A buffer whose values are not set."""
    cdef Node node = scalar_node(BUFFER_KIND, code, place)
    set_layout(&node.layout, ndim, shape, NULL, 0)
    if not place.on_host:
        if place.mutable:
            node.owner = memory_on(place.queue, nbytes_of(node))
            node.data = (<Memory>node.owner).data
        else:
            node.owner = place.backend.empty(as_tuple(shape, ndim), DTYPES[code])
    elif nbytes_of(node) > <Py_ssize_t>sizeof(Value):
        node.owner = allocate(nbytes_of(node), False)
        node.data = (<Block>node.owner).data
    return node
