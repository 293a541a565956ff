"""Host memory. Large blocks are kept for reuse, since page faults on fresh ones cost more than most arithmetic."""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport uint64_t, uintptr_t
from libc.string cimport memcpy, memmove, memset

from numpy._core.multiarray import _get_madvise_hugepage

from arrayx._config import system


cdef extern from "Python.h":
    const Py_ssize_t PY_SSIZE_T_MAX
    int PyTraceMalloc_Track(unsigned int domain, uintptr_t start, size_t nbytes)
    int PyTraceMalloc_Untrack(unsigned int domain, uintptr_t start)
    object PyObject_Vectorcall(function, PyObject** args, size_t count, PyObject* names)

cdef extern from *:
    bint SANITIZED  # then blocks have no margin and are not pooled, so that misuse is seen

cdef enum:  # bytes
    ALIGNED_FROM = 512
    MARGIN = 63  # to align the data
    COLOUR_STEP = 512  # of which eight fit a page
    POOLED_FROM = 64 << 10
    ALWAYS_LENT_FROM = 128 << 20

include "extents.pxi"


@cython.final
@cython.freelist(64)
cdef class Block:
    """Memory that lives as long as this object. It is an extent if it has a `length`, and else of the C heap."""

    def __dealloc__(self):
        if self.length:
            PyTraceMalloc_Untrack(0, <uintptr_t>self.start)
            give_extent(Extent(self.start, self.length))
        else:
            PyMem_Free(self.start)


cdef inline bint is_pooled(size_t nbytes) noexcept nogil:
    return POOLED_FROM <= nbytes <= <size_t>PY_SSIZE_T_MAX // 2 and not SANITIZED


cdef bint take_pooled(Block block, size_t nbytes, bint zeroed) noexcept:
    """Arrays that are aligned alike compete for the same lines of a cache. So each takes a spare page, and those that
    fit a cache start at a place in it that depends on their address."""
    cdef Extent extent = take_extent(rounded_up(nbytes, PAGE) + PAGE, zeroed)
    cdef size_t colour = <uint64_t><uintptr_t>extent.start * 0x9E3779B97F4A7C15ULL >> 61 if nbytes < HUGE_PAGE else 0
    block.start, block.length, block.data = extent.start, extent.length, extent.start + colour * COLOUR_STEP
    return extent.length > 0


cdef Block allocate(Py_ssize_t nbytes, bint zeroed):
    cdef Block block = Block.__new__(Block)
    cdef size_t margin = MARGIN if nbytes >= ALIGNED_FROM and not SANITIZED else 0
    if is_pooled(nbytes) and take_pooled(block, nbytes, zeroed):
        PyTraceMalloc_Track(0, <uintptr_t>block.start, nbytes)
        return block
    while True:
        block.start = <char*>(PyMem_Calloc(nbytes + margin, 1) if zeroed else PyMem_Malloc(nbytes + margin))
        if block.start != NULL:
            block.data = block.start + (-<uintptr_t>block.start & margin)
            return block
        if not give_way():
            raise MemoryError(f"cannot allocate {nbytes} bytes")


# An allocator for NumPy. Its results then reuse what is kept, and that is given up if it runs out.

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void*, size_t) noexcept nogil
        void* (*calloc)(void*, size_t, size_t) noexcept nogil
        void* (*realloc)(void*, void*, size_t) noexcept nogil
        void (*free)(void*, void*, size_t) noexcept nogil
    ctypedef struct PyDataMem_Handler:
        char[127] name
        unsigned char version
        PyDataMemAllocator allocator
    object PyDataMem_SetHandler(object handler)
    PyObject* PyDataMem_DefaultHandler

cnp.import_array()

cdef PyDataMemAllocator theirs = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
).allocator
cdef dict lent = {}  # the blocks that NumPy holds, by their addresses. All its other memory is from its own allocator


cdef void* lend_block(size_t nbytes, bint zeroed) noexcept with gil:
    cdef Block block
    try:
        block = Block.__new__(Block)
        if take_pooled(block, nbytes, zeroed):
            lent[<uintptr_t>block.data] = block
        return block.data
    except MemoryError:
        return NULL


cdef inline void* lend(size_t nbytes, bint zeroed) noexcept nogil:
    cdef void* data = lend_block(nbytes, zeroed) if is_pooled(nbytes) else NULL
    while data == NULL:
        data = theirs.calloc(theirs.ctx, nbytes, 1) if zeroed else theirs.malloc(theirs.ctx, nbytes)
        if data == NULL and not give_way():
            break
    return data


cdef inline bint may_be_lent(void* data) noexcept nogil:
    return not <uintptr_t>data % COLOUR_STEP


cdef size_t lent_length(void* data) noexcept with gil:
    """0 for NumPy's own memory. An exception may be on its way, which this lookup leaves alone."""
    cdef PyObject* block = PyDict_GetItem(lent, <uintptr_t>data)
    return 0 if block == NULL else (<Block>block).start + (<Block>block).length - <char*>data


cdef void* numpy_malloc(void* context, size_t nbytes) noexcept nogil:
    return lend(nbytes, False)


cdef void* numpy_calloc(void* context, size_t count, size_t size) noexcept nogil:
    return NULL if size and count > <size_t>-1 // size else lend(count * size, True)


cdef void numpy_free(void* context, void* data, size_t nbytes) noexcept nogil:
    if may_be_lent(data) and lent_length(data):
        with gil:
            del lent[<uintptr_t>data]
    else:
        theirs.free(theirs.ctx, data, nbytes)


cdef void* numpy_realloc(void* context, void* data, size_t nbytes) noexcept nogil:
    """An array that is resized is likely to be so again, which the C heap can do without a copy."""
    cdef size_t length = lent_length(data) if may_be_lent(data) else 0
    cdef void* moved = NULL
    while moved == NULL:
        moved = theirs.realloc(theirs.ctx, NULL if length else data, max(nbytes, 1))
        if moved == NULL and not give_way():
            return NULL
    if length:
        memcpy(moved, data, min(nbytes, length))
        numpy_free(context, data, length)
    return moved


cdef PyDataMem_Handler handler
memcpy(handler.name, b"arrayx", 7)
handler.version, handler.allocator = 1, PyDataMemAllocator(NULL, numpy_malloc, numpy_calloc, numpy_realloc, numpy_free)
cdef object HANDLER = PyCapsule_New(&handler, "mem_handler", NULL)


cpdef lend_to_numpy():
    """Become NumPy's allocator in this context, unless the user has chosen one. Returns the one before."""
    previous = PyDataMem_SetHandler(HANDLER)
    if <PyObject*>previous != PyDataMem_DefaultHandler:
        PyDataMem_SetHandler(previous)
    return previous


cdef bint is_worth_lending(bint is_large) noexcept:
    """To a call into NumPy: if that `is_large`, or if much is kept."""
    return kept_bytes >= (POOLED_FROM if is_large else ALWAYS_LENT_FROM)


cdef object call_with_pool(function, PyObject** values, size_t count, PyObject* names):
    previous = lend_to_numpy()
    try:
        return PyObject_Vectorcall(function, values, count, names)
    finally:
        PyDataMem_SetHandler(previous)
