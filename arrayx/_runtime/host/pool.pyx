"""Host memory. Large blocks are kept for reuse, since page faults on fresh ones cost more than most arithmetic."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memmove, memset

from numpy._core.multiarray import _get_madvise_hugepage

from arrayx._config import system


cdef extern from "system.h":
    void* map_pages(size_t length, bint huge) noexcept
    void unmap_pages(void* start, size_t length) noexcept
    void* remap_pages(void* start, size_t length, size_t new_length) noexcept
    void trim_heap() noexcept
    enum: HUGE_PAGE, MOST_LEAD

cdef extern from "Python.h":
    int PyTraceMalloc_Track(unsigned int domain, uintptr_t start, size_t nbytes)
    int PyTraceMalloc_Untrack(unsigned int domain, uintptr_t start)

cdef extern from *:
    bint SANITIZED  # then blocks have no margin and are not kept, so that misuse is seen


cdef enum:
    ALIGNED_FROM = 512  # bytes, as are all but MOST_KEPT
    POOLED_FROM = 1 << 16
    MAPPED_FROM = 1 << 21  # in the heap, such blocks would leave holes that stay resident
    MARGIN = 63  # to align the data
    UNTOUCHED_FROM = 1 << 25  # below which the system would clear the memory too
    TRIMS_EVERY = 1 << 26  # whose page faults take far longer than a trim
    MOST_KEPT = 64
    SPARE_BYTES = 8 << 20  # that the pool may hold beyond the most that was ever in use

cdef struct Kept:
    void* raw
    Py_ssize_t nbytes

# A control group ends a process at its limit, where an allocation would fail and let the pool give way.
cdef Py_ssize_t POOL_BYTES = min(512 << 20, system.usable_memory() // 16)
cdef bint wants_huge_pages = _get_madvise_hugepage()  # as NUMPY_MADVISE_HUGEPAGE says
cdef Kept[MOST_KEPT] kept  # oldest first
cdef int kept_count = 0
cdef Py_ssize_t kept_bytes = 0
cdef Py_ssize_t wasted_bytes = 0  # in blocks that are larger than what they hold. They count as spare
cdef Py_ssize_t used_bytes = 0, peak_bytes = 0  # in pooled blocks that are alive, less their waste
cdef Py_ssize_t mapped_since_trim = 0


cdef void* take_kept(int k) noexcept:
    global kept_count, kept_bytes
    cdef void* raw = kept[k].raw
    kept_count -= 1
    kept_bytes -= kept[k].nbytes
    memmove(&kept[k], &kept[k] + 1, (kept_count - k) * sizeof(Kept))
    return raw


cdef inline Py_ssize_t spare_bytes() noexcept:
    return SPARE_BYTES - wasted_bytes


cdef inline bint is_mapped(Py_ssize_t nbytes) noexcept:
    return nbytes >= MAPPED_FROM and not SANITIZED


cdef inline void give_back(void* raw, Py_ssize_t nbytes) noexcept:
    if raw != NULL and is_mapped(nbytes):
        PyTraceMalloc_Untrack(0, <uintptr_t>raw)
        unmap_pages(raw, <size_t>nbytes + MARGIN)
    else:
        PyMem_Free(raw)


cdef void free_oldest() noexcept:
    cdef Py_ssize_t nbytes = kept[0].nbytes
    give_back(take_kept(0), nbytes)


@cython.final
@cython.freelist(64)
cdef class Block:
    """Memory that lives as long as this object."""

    def __dealloc__(self):
        global kept_count, kept_bytes, wasted_bytes, used_bytes
        wasted_bytes -= self.waste
        if self.raw != NULL and self.nbytes >= POOLED_FROM:
            used_bytes -= self.nbytes - self.waste
        if SANITIZED or self.raw == NULL or not POOLED_FROM <= self.nbytes <= POOL_BYTES:
            give_back(self.raw, self.nbytes)
            return
        while kept_count == MOST_KEPT or kept_bytes + self.nbytes > POOL_BYTES:
            free_oldest()
        kept[kept_count] = Kept(self.raw, self.nbytes)
        kept_count += 1
        kept_bytes += self.nbytes


cdef int find_kept(Py_ssize_t nbytes) noexcept:
    """The latest block that fits closely, or else the smallest that fits at all, as for arrays that keep shrinking."""
    cdef Py_ssize_t slack, most = min(2 * nbytes, spare_bytes())
    cdef int k, found = -1
    for k in range(kept_count - 1, -1, -1):
        slack = kept[k].nbytes - nbytes
        if 0 <= slack <= min(nbytes // 8, most):
            return k
        if 0 <= slack < most:
            found, most = k, slack
    return found


cdef void* remap_kept(Py_ssize_t nbytes) noexcept:
    """The kept block that is nearest in size, at this size. NULL if there is none."""
    cdef int k, found = -1
    for k in range(kept_count):
        if is_mapped(kept[k].nbytes) and (found < 0 or abs(kept[k].nbytes - nbytes) < abs(kept[found].nbytes - nbytes)):
            found = k
    if found < 0:
        return NULL
    cdef void* raw = remap_pages(kept[found].raw, <size_t>kept[found].nbytes + MARGIN, <size_t>nbytes + MARGIN)
    if raw != NULL:
        PyTraceMalloc_Untrack(0, <uintptr_t>take_kept(found))
    return raw


cdef void* make_room(Py_ssize_t nbytes, bint zeroed) noexcept:
    """Give up what would raise the peak of memory. Returns a kept block instead, if one can be resized."""
    cdef Py_ssize_t most_kept = max(peak_bytes - used_bytes - nbytes, 0) + spare_bytes()
    cdef void* raw = remap_kept(nbytes) if kept_bytes > most_kept and is_mapped(nbytes) and not zeroed else NULL
    while kept_count and kept_bytes > most_kept:
        free_oldest()
    return raw


cdef Py_ssize_t room_to_grow(Py_ssize_t nbytes) noexcept:
    """For an array that has just outgrown a kept block, as one does that is joined to a few elements at each step."""
    cdef int k
    for k in range(kept_count):
        if 0 < nbytes - kept[k].nbytes <= nbytes // 32:
            return nbytes // 32
    return 0


cdef Py_ssize_t room_for_huge_page(Py_ssize_t nbytes) noexcept:
    """If the last one would be nearly full. The small pages in its place would take many times as long to fault."""
    cdef Py_ssize_t room = -nbytes & (HUGE_PAGE - 1)
    return room + MOST_LEAD if wants_huge_pages and room <= nbytes // 16 else 0


cdef void* map_fresh(Py_ssize_t nbytes) noexcept:
    """Small blocks, and arrays from before the pool, leave holes in the C heap that no mapped block can fill."""
    global mapped_since_trim
    mapped_since_trim += nbytes
    if mapped_since_trim >= TRIMS_EVERY:
        mapped_since_trim = 0
        trim_heap()
    return map_pages(<size_t>nbytes + MARGIN, wants_huge_pages)


cdef int renew(Block block, Py_ssize_t nbytes, size_t margin, bint zeroed) except -1:
    cdef Py_ssize_t room
    if nbytes >= POOLED_FROM and not SANITIZED:
        room = max(room_to_grow(nbytes), room_for_huge_page(nbytes))
        nbytes += room if room <= spare_bytes() else 0
        block.raw = make_room(nbytes, zeroed)
    block.nbytes = nbytes
    while block.raw == NULL:
        if is_mapped(nbytes):
            block.raw = map_fresh(nbytes)
        else:
            block.raw = PyMem_Calloc(nbytes + margin, 1) if zeroed else PyMem_Malloc(nbytes + margin)
        if block.raw == NULL:
            if not kept_count:
                raise MemoryError(f"cannot allocate {nbytes} bytes")
            release()
    if is_mapped(nbytes):
        PyTraceMalloc_Track(0, <uintptr_t>block.raw, nbytes)
    return 0


cdef Block allocate(Py_ssize_t nbytes, bint zeroed):
    """Much zeroed memory comes from the system, which touches no page until it is used."""
    global used_bytes, wasted_bytes, peak_bytes
    cdef Block block = Block.__new__(Block)
    cdef size_t margin = MARGIN if nbytes >= ALIGNED_FROM and not SANITIZED else 0
    cdef int k = find_kept(nbytes) if nbytes >= POOLED_FROM and not (zeroed and nbytes >= UNTOUCHED_FROM) else -1
    if k < 0:
        renew(block, nbytes, margin, zeroed)
    else:
        block.nbytes = kept[k].nbytes
        block.raw = take_kept(k)
        memset(block.raw, 0, nbytes + margin if zeroed else 0)
    if nbytes >= POOLED_FROM:
        block.waste = block.nbytes - nbytes
        used_bytes, wasted_bytes = used_bytes + nbytes, wasted_bytes + block.waste
        peak_bytes = max(peak_bytes, used_bytes)
    block.data = <char*>block.raw + (-<uintptr_t>block.raw & margin)
    return block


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

cdef enum:
    HEADER = 64  # bytes before a block's data, which keep its alignment
    ALWAYS_LENT_FROM = 128 << 20  # bytes

cdef struct Header:
    PyObject* block  # or NULL for little memory, which NumPy's own allocator is quicker to give
    size_t nbytes

cdef PyDataMemAllocator theirs = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(<object>PyDataMem_DefaultHandler, "mem_handler")
).allocator


cdef inline Header* header_of(void* data) noexcept nogil:
    return <Header*>data - 1


cdef void* lend_block(size_t nbytes, bint zeroed) noexcept with gil:
    if nbytes > <size_t>-1 >> 2:
        return NULL
    try:
        block = allocate(nbytes + HEADER, zeroed)
    except MemoryError:
        return NULL
    Py_INCREF(block)
    header_of(block.data + HEADER)[0] = Header(<PyObject*>block, nbytes)
    return block.data + HEADER


cdef inline void* lend(size_t nbytes, bint zeroed) noexcept nogil:
    if nbytes >= POOLED_FROM:
        return lend_block(nbytes, zeroed)
    cdef size_t total = nbytes + sizeof(Header)
    cdef Header* header = <Header*>(theirs.calloc(theirs.ctx, total, 1) if zeroed else theirs.malloc(theirs.ctx, total))
    if header == NULL:
        return NULL
    header[0] = Header(NULL, nbytes)
    return header + 1


cdef void* numpy_malloc(void* context, size_t nbytes) noexcept nogil:
    return lend(nbytes, False)


cdef void* numpy_calloc(void* context, size_t count, size_t size) noexcept nogil:
    return NULL if size and count > <size_t>-1 // size else lend(count * size, True)


cdef void numpy_free(void* context, void* data, size_t nbytes) noexcept nogil:
    if data == NULL:
        return
    if header_of(data).block == NULL:
        theirs.free(theirs.ctx, header_of(data), header_of(data).nbytes + sizeof(Header))
        return
    with gil:
        Py_XDECREF(header_of(data).block)


cdef void* numpy_realloc(void* context, void* data, size_t nbytes) noexcept with gil:
    """An array that grows is likely to grow again, and a block has room for that."""
    cdef PyObject* block = NULL if data == NULL else header_of(data).block
    if block != NULL and header_of(data).nbytes <= nbytes <= <size_t>(<Block>block).nbytes - HEADER:
        header_of(data).nbytes = nbytes
        return data
    cdef bint grows = block != NULL and header_of(data).nbytes < nbytes < <size_t>-1 >> 2
    cdef void* moved = lend(nbytes + grows * (nbytes // 8), False)
    if moved != NULL and data != NULL:
        memcpy(moved, data, min(nbytes, header_of(data).nbytes))
        numpy_free(context, data, 0)
    if moved != NULL and grows:
        header_of(moved).nbytes = nbytes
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


cdef object call_with_pool(function, tuple args, dict kwargs, bint is_large):
    """Call into NumPy. The switch is made for a call that `is_large`, or if much is kept."""
    if kept_bytes < (POOLED_FROM if is_large else ALWAYS_LENT_FROM):
        return function(*args, **kwargs) if kwargs else function(*args)
    previous = lend_to_numpy()
    try:
        return function(*args, **kwargs) if kwargs else function(*args)
    finally:
        PyDataMem_SetHandler(previous)


def release():
    """Free the blocks that are kept for reuse."""
    global peak_bytes
    peak_bytes = used_bytes
    while kept_count:
        free_oldest()


def pooled_bytes():
    return kept_bytes
