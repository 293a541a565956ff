cimport numpy as cnp
from cpython.mem cimport PyMem_Free
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from arrayx._core.python_api cimport unlikely
from arrayx._runtime.host.interpreter cimport Index, MOST_AXES, cast_loop

cdef enum:
    INLINE_AXES = 6

cdef enum:  # in the order of `_ir/dtypes.py`, and then Python's own numbers, which are weak
    BOOL, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128
    FLOAT16, BFLOAT16
    WEAK_INT, WEAK_FLOAT, WEAK_COMPLEX
    TYPE_COUNT
    NO_TYPE = -1

cdef union Value:
    char bytes[16]
    double parts[2]
    int64_t integer

cdef struct Layout:
    int ndim
    Py_ssize_t size, offset
    Py_ssize_t* shape
    Py_ssize_t* strides
    Py_ssize_t[2 * INLINE_AXES] room

cdef struct Box:  # a range along each axis of a shape
    Index[MOST_AXES] start, shape

cdef enum Overlap:
    APART
    ALIGNED  # each index reaches the same element in both, so an elementwise pass may work in place
    TANGLED  # or it would take too long to tell

cdef struct Extent:  # some elements in memory
    char* first
    const Layout* layout  # whose offset `first` includes
    int unit, itemsize  # the bytes in a stride of 1, and in an element


cdef list DTYPES
cdef list OPERAND_TYPES
cdef object FLOAT64_SCALAR
cdef int[<int>WEAK_INT] ITEMSIZE

# scalars.pxi
cdef int code_of(dtype) except -2
cdef int checked_code(dtype) except -1
cdef bint read_scalar(value, int given, int wanted, char* target) except -1
cdef bint read_assigned(value, int wanted, char* target) except -1
cdef object python_scalar(const char* data, int code)

# strides.pxi
cdef int reserve_elsewhere(Layout* layout, int ndim) except -1
cdef Py_ssize_t checked_size(const Py_ssize_t* shape, int ndim) except -1
cdef int set_layout(Layout* layout, int ndim, const Py_ssize_t* shape, const Py_ssize_t* strides,
                    Py_ssize_t offset) except -1
cdef tuple as_tuple(const Py_ssize_t* values, int count)
cdef int from_sequence(values, Py_ssize_t* found) except -1
cdef bint same_strides(const Layout* a, const Layout* b) noexcept
cdef bint find_extent(const Layout* layout, Py_ssize_t* low, Py_ssize_t* high) noexcept
cdef bint lies_within(const Layout* layout, Py_ssize_t size) noexcept
cdef bint find_strides(const Layout* old, const Py_ssize_t* shape, int ndim, Py_ssize_t* strides) noexcept
cdef bint compose(Layout* result, const Layout* view, const Layout* inner) noexcept
cdef void broadcast_layout(Layout* result, const Layout* given, const Layout* wanted) noexcept
cdef void narrow(Layout* layout, int axis, Py_ssize_t start, Py_ssize_t end) noexcept
cdef bint find_box(Box* box, const Layout* part, const Layout* whole) noexcept
cdef void* resized(void* memory, size_t nbytes) except NULL

# overlap.pxi
cdef bint may_repeat(const Layout* layout) noexcept
cdef Overlap overlap(Extent read, Extent written) noexcept


cdef inline bint is_integer(int code) noexcept:
    return INT8 <= code <= UINT64


cdef inline bint is_half(int code) noexcept:
    return COMPLEX128 < code < WEAK_INT


cdef inline bint is_complex(int code) noexcept:
    return code == COMPLEX64 or code == COMPLEX128 or code == WEAK_COMPLEX


cdef inline int scalar_type(value) except -2:
    """The type of a Python or NumPy scalar, or NO_TYPE. NumPy passes its own to `__array_ufunc__` as 0-d arrays too."""
    if type(value) is float:
        return WEAK_FLOAT
    if type(value) is int:
        return WEAK_INT
    if type(value) is FLOAT64_SCALAR:
        return FLOAT64
    if type(value) is bool:
        return BOOL
    if type(value) is complex:
        return WEAK_COMPLEX
    if cnp.PyArray_CheckExact(value) and (<cnp.ndarray>value).ndim == 0:
        return code_of((<cnp.ndarray>value).descr)
    return code_of(type(value)) if isinstance(value, cnp.generic) else NO_TYPE


cdef inline void convert(const char* source, int given, char* target, int wanted) noexcept:
    cdef char* args[2]
    cdef Index one = 1, step = 0
    if given != wanted:
        args[0], args[1] = <char*>source, target
        cast_loop(given, wanted)(args, &one, &step, NULL)
    elif ITEMSIZE[given] == 8:
        memcpy(target, source, 8)
    elif ITEMSIZE[given] == 4:
        memcpy(target, source, 4)
    else:
        memcpy(target, source, ITEMSIZE[given])


cdef inline void start_layout(Layout* layout) noexcept:
    """A layout has memory of its own only while it has more than INLINE_AXES axes."""
    layout.ndim, layout.size, layout.offset = 0, 1, 0
    layout.shape, layout.strides = &layout.room[0], &layout.room[INLINE_AXES]


cdef inline void free_layout(Layout* layout) noexcept:
    if unlikely(layout.ndim > INLINE_AXES):
        PyMem_Free(layout.shape)
        layout.ndim, layout.shape, layout.strides = 0, &layout.room[0], &layout.room[INLINE_AXES]


cdef inline int reserve(Layout* layout, int ndim) except -1:
    """Make room for `ndim` axes. If that fails, the layout is as it was."""
    if unlikely(ndim > INLINE_AXES):
        return reserve_elsewhere(layout, ndim)
    free_layout(layout)
    layout.ndim = ndim
    return 0


cdef inline void order_as_c(Layout* layout) noexcept:
    """Give a shape that is not empty its size and strides."""
    cdef Py_ssize_t size = 1
    cdef int axis
    for axis in range(layout.ndim - 1, -1, -1):
        layout.strides[axis] = size
        size *= layout.shape[axis]
    layout.size, layout.offset = size, 0


cdef inline void copy_inline(Layout* layout, const Layout* source) noexcept:
    """Neither has memory of its own."""
    layout.ndim, layout.size, layout.offset = source.ndim, source.size, source.offset
    if unlikely(source.ndim > 2):
        memcpy(layout.room, source.room, sizeof(layout.room))
    else:  # word by word, as they may just have been written: a wider load would wait for those stores
        layout.room[0], layout.room[INLINE_AXES] = source.room[0], source.room[INLINE_AXES]
        layout.room[1], layout.room[INLINE_AXES + 1] = source.room[1], source.room[INLINE_AXES + 1]


cdef inline int copy_layout(Layout* layout, const Layout* source) except -1:
    if unlikely(layout.ndim > INLINE_AXES or source.ndim > INLINE_AXES):
        return set_layout(layout, source.ndim, source.shape, source.strides, source.offset)
    copy_inline(layout, source)
    return 0


cdef inline bint same_shape(const Layout* a, const Layout* b) noexcept:
    cdef int axis
    if a.ndim != b.ndim:
        return False
    for axis in range(a.ndim):
        if unlikely(a.shape[axis] != b.shape[axis]):
            return False
    return True


cdef inline bint same_elements(const Layout* a, const Layout* b) noexcept:
    """Whether each index reaches the same element in both."""
    return a.offset == b.offset and same_strides(a, b)


cdef inline bint is_contiguous(const Layout* layout) noexcept:
    cdef Py_ssize_t step = 1
    cdef int axis
    for axis in range(layout.ndim - 1, -1, -1):
        if layout.shape[axis] > 1 and layout.strides[axis] != step:
            return layout.size == 0
        step *= layout.shape[axis]
    return True


cdef inline bint broadcasts_to(const Layout* given, const Layout* wanted) noexcept:
    cdef int axis, extra = wanted.ndim - given.ndim
    if extra < 0:
        return False
    for axis in range(given.ndim):
        if given.shape[axis] != 1 and given.shape[axis] != wanted.shape[axis + extra]:
            return False
    return True


cdef inline bint stretch(Py_ssize_t* shape, int ndim, const Layout* operand) noexcept:
    """Broadcast `shape`, which has at least as many axes, with an operand's. False if they do not fit."""
    cdef int axis
    shape += ndim - operand.ndim
    for axis in range(operand.ndim):
        if shape[axis] == 1:
            shape[axis] = operand.shape[axis]
        elif operand.shape[axis] != 1 and operand.shape[axis] != shape[axis]:
            return False
    return True
