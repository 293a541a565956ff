# Keeping dead storages ready for use, as `python_api.h` describes.

cdef enum:
    CLASS_BYTES = 64  # size class 1 is a node's own Value, and each further one has so much more room than the last
    SIZE_CLASSES = 2 + (SMALL_BYTES >> 6)
    MOST_SPARES = 8


cdef struct Spares:  # dead storages on `cpu`, each still with a small buffer of its own
    int count
    PyObject* kept[MOST_SPARES]

cdef Spares[SIZE_CLASSES] spares
cdef Recycler dead_storages


cdef inline void empty_storage(PyObject* dead) noexcept:
    (<Storage>dead).foreign = (<Storage>dead).pinned = (<Storage>dead).loans = 0
    if (<Storage>dead).node is not None:
        let_go((<Storage>dead).node)
        (<Storage>dead).node = None
    if (<Storage>dead).freeze is not None:
        (<Storage>dead).freeze = None


cdef inline bint keep_whole(PyObject* dead) noexcept:
    cdef PyObject* node = <PyObject*>(<Storage>dead).node
    if node == <PyObject*>None or not (<Node>node).size_class or references(node) > 1 or not MOST_RECYCLED:
        return False
    cdef Spares* own = &spares[(<Node>node).size_class]
    if unlikely((<Storage>dead).pinned or (<Storage>dead).foreign):
        return False
    if own.count == MOST_SPARES or ((<Node>node).size_class > 1 and references(<PyObject*>(<Node>node).owner) > 1):
        return False
    set_references(dead, 1)
    own.kept[own.count] = dead
    own.count += 1
    return True


cdef void deallocate_storage(PyObject* dead) noexcept:
    if not keep_whole(dead):
        recycle(&dead_storages, dead, empty_storage)


cdef inline Storage new_storage(Node node):
    cdef Storage storage = <Storage>reuse(&dead_storages, ())
    storage.node = node
    hold(node)
    return storage


cdef Storage storage_of_class(int size_class):
    cdef Node node = scalar_node(BUFFER_KIND, UINT8, HOST)
    if size_class > 1:
        node.owner = allocate((size_class - 1) * CLASS_BYTES, False)
        node.data = (<Block>node.owner).data
    node.size_class = size_class
    return new_storage(node)


cdef inline Storage small_storage(int code, const Layout* whole):
    """For a C-ordered layout of at most SMALL_BYTES and INLINE_AXES. Its values are not set, and no Python runs."""
    cdef size_t nbytes = whole.size * ITEMSIZE[code]
    cdef int size_class = 1 if nbytes <= sizeof(Value) else 2 + (nbytes - 1) // <size_t>CLASS_BYTES
    cdef Spares* own = &spares[size_class]
    cdef Storage storage
    if likely(own.count):
        own.count -= 1
        storage = <Storage>take_reference(own.kept[own.count])
    else:
        storage = storage_of_class(size_class)
    storage.node.code = code
    copy_inline(&storage.node.layout, whole)
    return storage


cdef Storage storage_on(Place place, int code, const Py_ssize_t* shape, int ndim):
    """A storage whose values are not set."""
    cdef Layout whole
    if place.on_host and ndim <= INLINE_AXES:
        start_layout(&whole)
        set_layout(&whole, ndim, shape, NULL, 0)
        if 0 < whole.size * ITEMSIZE[code] <= SMALL_BYTES:
            return small_storage(code, &whole)
    return new_storage(new_buffer(code, place, shape, ndim))


def release_spares():
    cdef Storage storage
    for k in range(SIZE_CLASSES):
        while spares[k].count:
            spares[k].count -= 1
            storage = <Storage>take_reference(spares[k].kept[spares[k].count])
            storage.node.size_class = 0


start_recycling(&dead_storages, Storage, deallocate_storage)
