# Whether a write can change what is being read.

cdef enum:
    MOST_GUESSES = 256

cdef struct Terms:  # of a sum: any multiple of each step, up to its count. The longest step comes first
    int length, guesses
    Py_ssize_t[2 * MOST_AXES] steps, counts
    Py_ssize_t[2 * MOST_AXES + 1] reaches, divisors  # the largest sum from each term on, and what divides them all


cdef inline bint may_repeat(const Layout* layout) noexcept:
    """False only if no two indices reach one element: each axis steps beyond all that those with shorter steps span."""
    cdef Py_ssize_t span = 0
    cdef int axis, other
    for axis in range(layout.ndim - 1, -1, -1):  # most have their axes in order
        if layout.shape[axis] > 1 and llabs(layout.strides[axis]) <= span:
            break
        span += llabs(layout.strides[axis]) * (layout.shape[axis] - 1)
    else:
        return False
    for axis in range(layout.ndim):
        span = 0
        for other in range(layout.ndim):
            if other != axis and llabs(layout.strides[other]) <= llabs(layout.strides[axis]):
                span += llabs(layout.strides[other]) * (layout.shape[other] - 1)
        if layout.shape[axis] > 1 and llabs(layout.strides[axis]) <= span:
            return True
    return False


cdef inline void add_terms(Terms* terms, Extent extent) noexcept:
    cdef Py_ssize_t step, count
    cdef int axis, k, later
    for axis in range(extent.layout.ndim):
        step, count, k = llabs(extent.layout.strides[axis]) * extent.unit, extent.layout.shape[axis] - 1, 0
        if step == 0 or count == 0:
            continue
        while k < terms.length and terms.steps[k] > step:
            k += 1
        if k == terms.length or terms.steps[k] != step:
            for later in range(terms.length, k, -1):
                terms.steps[later], terms.counts[later] = terms.steps[later - 1], terms.counts[later - 1]
            terms.steps[k], terms.counts[k], terms.length = step, 0, terms.length + 1
        terms.counts[k] += count


cdef bint can_reach(Terms* terms, int k, Py_ssize_t low, Py_ssize_t high) noexcept:
    """Whether the terms from `k` on may add up to something from `low` to `high`."""
    low, high = max(low, 0), min(high, terms.reaches[k])
    if low > high or low == 0:
        return low <= high
    if high // terms.divisors[k] * terms.divisors[k] < low:
        return False
    cdef Py_ssize_t step = terms.steps[k], count = (max(low - terms.reaches[k + 1], 0) + step - 1) // step
    while count <= terms.counts[k] and count * step <= high:
        terms.guesses += 1
        if terms.guesses > MOST_GUESSES or can_reach(terms, k + 1, low - count * step, high - count * step):
            return True
        count += 1
    return False


cdef Overlap overlap(Extent read, Extent written) noexcept:
    """The one test of overlap, for elements that are not empty. It is exact for boxes, and for most else.

    Count the bytes of `read` up from its lowest, and those of `written` down from its highest. The two meet if some
    multiples of all their strides add up to the distance between those. In a box, a stride is longer than all that the
    shorter ones can span, so at most two multiples of each need to be tried.
    """
    cdef Py_ssize_t low, high, lowest, highest, divisor, rest
    cdef Terms terms
    cdef int k
    if read.first == written.first:
        if read.unit == written.unit and read.itemsize == written.itemsize and not may_repeat(written.layout):
            return ALIGNED if same_strides(read.layout, written.layout) else TANGLED
        return TANGLED
    find_extent(read.layout, &lowest, &high)
    find_extent(written.layout, &low, &highest)
    cdef Py_ssize_t spans = (high - lowest) * read.unit + (highest - low) * written.unit
    cdef Py_ssize_t distance = <Py_ssize_t>written.first - <Py_ssize_t>read.first
    distance += (highest - written.layout.offset) * written.unit - (lowest - read.layout.offset) * read.unit
    low, high = distance - read.itemsize + 1, distance + written.itemsize - 1
    if high < 0 or low > spans:
        return APART
    terms.length = terms.guesses = 0
    add_terms(&terms, read)
    add_terms(&terms, written)
    terms.reaches[terms.length] = terms.divisors[terms.length] = 0
    for k in range(terms.length - 1, -1, -1):
        divisor, rest = terms.steps[k], terms.divisors[k + 1]
        while rest:
            divisor, rest = rest, divisor % rest
        terms.reaches[k], terms.divisors[k] = terms.reaches[k + 1] + terms.steps[k] * terms.counts[k], divisor
    return TANGLED if can_reach(&terms, 0, low, high) else APART
