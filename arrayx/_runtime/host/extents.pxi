# The pool's pages. Large blocks are cut from a few mappings, and freed ones are joined to their free neighbours, so
# that arrays of any size can reuse them.

cdef extern from "system.h":
    size_t page_size() noexcept
    char* map_pages(size_t length, bint huge) noexcept
    void unmap_pages(char* start, size_t length) noexcept
    enum: HUGE_PAGE, MOST_LEAD

cdef enum:
    MOST_KEPT = 64  # extents
    # In bytes.
    LEAST_MAPPING = 64 << 20
    UNTOUCHED_FROM = 32 << 20  # below which the system would clear the memory too
    SPARE_BYTES = 8 << 20  # that the pool may hold beyond the most that was ever in use

cdef struct Extent:
    char* start
    Py_ssize_t length

cdef Py_ssize_t PAGE = page_size()
# A control group ends a process at its limit, where an allocation would fail and let the pool give way.
cdef Py_ssize_t POOL_BYTES = min(512 << 20, system.usable_memory() // 16)
# Each wastes a page or two, and may become a mapping of its own, of which a process can have only so many.
cdef Py_ssize_t MOST_SMALL_EXTENTS = (16 << 20) // PAGE
cdef bint wants_huge_pages = _get_madvise_hugepage()  # as NUMPY_MADVISE_HUGEPAGE says

cdef Extent[MOST_KEPT] kept  # oldest first
cdef int kept_count = 0
cdef Extent fresh = Extent(NULL, 0)  # the rest of the latest mapping, which has never been used
cdef Py_ssize_t kept_bytes = 0, used_bytes = 0, peak_bytes = 0, used_count = 0


cdef inline Py_ssize_t rounded_up(Py_ssize_t nbytes, Py_ssize_t unit) noexcept:
    return (nbytes + unit - 1) & -unit


cdef inline Extent cut(Extent* extent, Py_ssize_t length) noexcept:
    """Take its first bytes away."""
    extent.start, extent.length = extent.start + length, extent.length - length
    return Extent(extent.start - length, length)


cdef inline void unmap(Extent extent) noexcept:
    if extent.length:
        unmap_pages(extent.start, extent.length)


cdef Extent cut_kept(int k, Py_ssize_t most) noexcept:
    global kept_count, kept_bytes
    cdef Extent taken = cut(&kept[k], min(most, kept[k].length))
    kept_bytes -= taken.length
    if not kept[k].length:
        kept_count -= 1
        memmove(&kept[k], &kept[k] + 1, (kept_count - k) * sizeof(Extent))
    return taken


cdef void keep_at_most(Py_ssize_t nbytes) noexcept:
    while kept_count and kept_bytes > nbytes:
        unmap(cut_kept(0, rounded_up(kept_bytes - nbytes, HUGE_PAGE)))


cdef int kept_before(char* address) noexcept:
    cdef int k
    for k in range(kept_count):
        if kept[k].start + kept[k].length == address:
            return k
    return -1


cdef void give_extent(Extent extent) noexcept:
    global kept_count, kept_bytes, used_bytes, used_count
    used_bytes, used_count = used_bytes - extent.length, used_count - 1
    if extent.length > POOL_BYTES:
        unmap(extent)
        return
    cdef int k
    for k in range(kept_count - 1, -1, -1):
        if kept[k].start == extent.start + extent.length or kept[k].start + kept[k].length == extent.start:
            extent.start = min(extent.start, kept[k].start)
            extent.length += cut_kept(k, kept[k].length).length
    if kept_count == MOST_KEPT:
        unmap(cut_kept(0, kept[0].length))
    kept[kept_count], kept_count, kept_bytes = extent, kept_count + 1, kept_bytes + extent.length
    keep_at_most(POOL_BYTES)


cdef int best_fit(Py_ssize_t length) noexcept:
    """Of equal ones the latest, which is the likeliest to be in a cache."""
    cdef int k, found = -1
    for k in range(kept_count):
        if length <= kept[k].length and (found < 0 or kept[k].length <= kept[found].length):
            found = k
    return found


cdef Py_ssize_t room_to_grow(Py_ssize_t length) noexcept:
    """For an array that has just outgrown a kept extent, as one does that is joined to a few elements at each step."""
    cdef Py_ssize_t room = min(length // 32, SPARE_BYTES // 2) & -PAGE
    cdef int k
    for k in range(kept_count):
        if 0 < length - kept[k].length <= room:
            return room
    return 0


cdef bint renew_fresh(Py_ssize_t length) noexcept:
    global fresh
    unmap(cut(&fresh, fresh.length))
    length = rounded_up(max(length, LEAST_MAPPING), HUGE_PAGE) + MOST_LEAD
    fresh.start = map_pages(length, wants_huge_pages)
    fresh.length = 0 if fresh.start == NULL else length
    return fresh.start != NULL


cdef Extent take_fresh(Py_ssize_t length, bint zeroed) noexcept:
    """With the kept extent that lies before it. Others are given up if they would raise the peak of memory."""
    cdef int k = -1 if zeroed else kept_before(fresh.start)
    cdef Extent taken = Extent(NULL, 0)
    if k >= 0 and kept[k].length + fresh.length >= length:
        taken = cut_kept(k, length)
    keep_at_most(max(peak_bytes - used_bytes - length, 0) + SPARE_BYTES)
    if taken.length + fresh.length < length and not renew_fresh(length):
        return taken
    return Extent(cut(&fresh, length - taken.length).start - taken.length, length)


cdef Extent take_extent(Py_ssize_t length, bint zeroed) noexcept:
    """An empty one if the C heap is to give the memory. Fresh pages are zero, and cost nothing until used."""
    global used_bytes, peak_bytes, used_count
    cdef Extent taken = Extent(NULL, 0)
    cdef bint is_small = length < HUGE_PAGE
    if is_small and used_count >= MOST_SMALL_EXTENTS:
        return taken
    cdef int k = -1 if zeroed and length >= UNTOUCHED_FROM else best_fit(length)
    if k >= 0:
        taken = cut_kept(k, length)
        memset(taken.start, 0, length if zeroed else 0)
    elif not (zeroed and is_small):  # in a huge page, its neighbours would touch it
        taken = take_fresh(length + room_to_grow(length), zeroed)
    used_bytes, used_count = used_bytes + taken.length, used_count + (taken.length > 0)
    peak_bytes = max(peak_bytes, used_bytes)
    return taken


cdef bint give_way() noexcept with gil:
    """Unmap all that is not in use. Returns whether there was any."""
    global peak_bytes
    cdef bint had_any = kept_count or fresh.length
    peak_bytes = used_bytes
    keep_at_most(0)
    unmap(cut(&fresh, fresh.length))
    return had_any


def release():
    """Free the pages that are kept for reuse."""
    give_way()


def pooled_bytes():
    return kept_bytes
