# Keeping dead arrays ready for use, as `python_api.h` describes.

cdef Recycler dead_arrays, dead_numpy_arrays
cdef Recycler dead_scalars  # 0-d arrays on `cpu`, each still with a storage and a node of its own


cdef void empty_array(PyObject* dead) noexcept:
    cdef Array x = <Array>dead
    reserve_inline(&x.layout, 1)
    x.layout.shape[0] = x.layout.size = x.layout.offset = x.part = 0
    x.storage = NOTHING


cdef inline bint is_lone_scalar(PyObject* x) noexcept:
    if (<Array>x).layout.ndim or (<Array>x).part or not (<Array>x).writable:
        return False
    cdef PyObject* storage = <PyObject*>(<Array>x).storage
    cdef PyObject* node = <PyObject*>(<Storage>storage).node
    return (
        references(storage) == references(node) == 1 and (<Storage>storage).write is None
        and (<Node>node).tag == BUFFER and (<Node>node).layout.ndim == 0 and (<Node>node).place.on_host
        and (<Node>node).data == (<Node>node).value.bytes and not (<Storage>storage).foreign
    )


cdef void deallocate_array(PyObject* dead) noexcept:
    if not (is_lone_scalar(dead) and keep(&dead_scalars, dead)):
        recycle(&dead_arrays, dead)


cdef void deallocate_numpy_array(PyObject* dead) noexcept:
    recycle(&dead_numpy_arrays, dead)


start_recycling(&dead_arrays, Array, deallocate_array, empty_array)
dead_scalars.type = dead_arrays.type
