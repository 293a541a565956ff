# How a kernel's index space is spread over threads.
#
# There are three arrangements. MAP has no reduction. In ROWS, neighbouring threads share one output and read along the
# reduced axes. In COLUMNS, they own neighbouring outputs. Short rows are held in registers, so that a second pass over
# them loads and computes nothing again, or so that a thread uses them for several rows of a table.

cdef enum:
    MAP, ROWS, COLUMNS

cdef enum:
    # Threads that keep a large GPU busy. A constant, so that sums have the same bits on every card.
    ENOUGH_THREADS = 1 << 18
    MOST_STEPS = 256  # that one thread takes along the reduced axes, which bounds rounding error
    PER_THREAD = 4  # elements of a MAP
    TABLE_ROUNDS = 8  # outputs that a thread takes in turn
    MOST_SPLITS = 65535
    MOST_HELD = 16  # elements of one value in a thread's registers
    WIDE_FROM = 0x7F000000  # indices that need 64 bits, less a margin for the last block

cdef struct Pass:  # one launch. A reduction that is split among blocks takes a second one, over the partial results
    Py_ssize_t across, down  # blocks
    Py_ssize_t outputs, items, chunk, lanes


cdef inline Py_ssize_t ceiling(Py_ssize_t n, Py_ssize_t d) noexcept:
    return (n + d - 1) // d


cdef inline int bits_below(Py_ssize_t n) noexcept:
    """The logarithm, rounded down, or 0."""
    cdef int bits = 0
    while n >> bits > 1:
        bits += 1
    return bits


cdef inline Py_ssize_t power_below(Py_ssize_t n) noexcept:
    return <Py_ssize_t>1 << bits_below(n)


cdef inline Py_ssize_t* walk(const Geometry* g, int operand) noexcept:
    return g.strides + g.walk_of[operand] * g.ndim


cdef inline bint is_contiguous(const Geometry* g, int operand) noexcept:
    """Whether the elements of a pack are neighbours in memory."""
    return walk(g, operand)[g.inner] == 1 and not g.spans[g.walk_of[operand] * g.ndim + g.inner]


cdef bint crossed_as_one(const Operands* given, int count, int outer, int axis) noexcept:
    cdef Py_ssize_t* strides
    cdef int k
    for k in range(count):
        strides = given.strides + k * given.ndim
        if strides[outer] != strides[axis] * given.shape[axis]:
            return False
        if given.spans[k * given.ndim + outer] or given.spans[k * given.ndim + axis]:
            return False
    return (given.reduced >> outer & 1) == (given.reduced >> axis & 1)


cdef void collapse(Geometry* g, const Operands* given, int count) noexcept:
    """Merge neighbouring axes where every operand allows it, put the kept ones first, and find the distinct walks."""
    cdef Py_ssize_t[MOST_AXES] lengths
    cdef int[MOST_AXES] axes, order  # the last of the given axes that each merged one stands for
    cdef int axis, k, merged = 0, found
    cdef uint64_t reduced
    cdef Py_ssize_t* strides
    cdef Py_ssize_t* spans
    for axis in range(given.ndim):
        if given.shape[axis] == 1:
            continue
        if merged and crossed_as_one(given, count, axes[merged - 1], axis):
            lengths[merged - 1] *= given.shape[axis]
        else:
            lengths[merged] = given.shape[axis]
            merged += 1
        axes[merged - 1] = axis
    g.ndim, g.kept, g.outputs, g.items = 0, 0, 1, 1
    for reduced in range(2):
        g.kept = g.ndim
        for k in range(merged):
            if given.reduced >> axes[k] & 1 == reduced:
                g.shape[g.ndim], order[g.ndim] = lengths[k], axes[k]
                g.ndim += 1
                if reduced:
                    g.items *= lengths[k]
                else:
                    g.outputs *= lengths[k]
    if merged == 0:
        g.ndim = g.kept = g.shape[0] = 1
    cdef size_t nbytes = g.ndim * sizeof(Py_ssize_t)
    g.walks = 0
    for k in range(count):
        strides, spans, found = g.strides + g.walks * g.ndim, g.spans + g.walks * g.ndim, 0
        for axis in range(g.ndim):
            strides[axis] = given.strides[k * given.ndim + order[axis]] if merged else 1
            spans[axis] = given.spans[k * given.ndim + order[axis]] if merged else 0
        while memcmp(g.strides + found * g.ndim, strides, nbytes) or memcmp(g.spans + found * g.ndim, spans, nbytes):
            found += 1
        g.walk_of[k], g.walks = found, max(g.walks, found + 1)


cdef bint needs_whole_rows(const Geometry* g, const Traits* traits) noexcept:
    """Whether a later pass uses an earlier one's result, so that a row cannot be split among blocks."""
    cdef int k, axis
    for k in range(traits.stores):
        for axis in range(g.kept, g.ndim):
            if traits.late[k] and walk(g, traits.loads + k)[axis]:
                return True
    return traits.two_passes


cdef double neighbours(const Geometry* g, int loads, int along) noexcept:
    """The size of the loads that are contiguous along an axis."""
    cdef double total = 0, size
    cdef int k, axis
    for k in range(loads):
        size = llabs(walk(g, k)[along]) == 1
        for axis in range(g.ndim):
            size *= g.shape[axis] if walk(g, k)[axis] else 1
        total += size
    return total


cdef bint packs_fit(const Geometry* g, const Traits* traits, char** data, int width) noexcept:
    """Whether all packs of `width` elements are whole and aligned."""
    cdef int k, axis
    for k in range(traits.loads + traits.stores):
        if is_contiguous(g, k):
            if <uintptr_t>data[k] & <uintptr_t>(width * traits.itemsizes[k] - 1):
                return False
            for axis in range(g.ndim):
                if axis != g.inner and walk(g, k)[axis] & (width - 1):
                    return False
    if g.arrangement == ROWS and g.inner == g.kept and g.items > MOST_HELD * BLOCK:
        return True  # a long row's leftovers get threads of their own
    return g.shape[g.inner] & (width - 1) == 0


cdef int choose_width(const Geometry* g, const Traits* traits, char** data) noexcept:
    """The elements that a thread moves at once: up to 16 bytes of each operand."""
    cdef int k, size = 0
    for k in range(traits.loads + traits.stores):
        if walk(g, k)[g.inner]:
            size = max(size, traits.itemsizes[k])
    if size == 2 and packs_fit(g, traits, data, 8):
        return 8
    cdef int width = 16 // max(size, 4)
    return width if packs_fit(g, traits, data, width) else 1


cdef bint streams(const Geometry* g, int loads) noexcept:
    """Whether some load reads each of its elements only once."""
    cdef int k, axis
    for k in range(loads):
        for axis in range(g.ndim):
            if walk(g, k)[axis] == 0:
                break
        else:
            return True
    return False


cdef bint is_large_table(const Geometry* g, int loads) noexcept:
    """Whether many outputs come from few elements, some of which are the same all along the first axis."""
    cdef int k
    if g.kept < 2 or g.shape[0] < TABLE_ROUNDS or g.outputs < 4 * ENOUGH_THREADS or streams(g, loads):
        return False
    for k in range(loads):
        if walk(g, k)[0] == 0 and walk(g, k)[g.inner]:
            return True
    return False


cdef void arrange(Geometry* g, const Traits* traits, const Operands* given) noexcept:
    """Fill in `g`, which has room for a walk of each operand."""
    cdef Py_ssize_t reach
    cdef int k, axis, steps
    collapse(g, given, traits.loads + traits.stores + traits.iotas)
    g.whole_rows = needs_whole_rows(g, traits)
    if g.kept == g.ndim:
        g.arrangement = MAP
    elif g.whole_rows or g.kept == 0:
        g.arrangement = ROWS
    elif neighbours(g, traits.loads, g.kept - 1) > neighbours(g, traits.loads, g.ndim - 1):
        g.arrangement = COLUMNS
    else:
        g.arrangement = ROWS
    g.inner = g.ndim - 1 if g.arrangement == ROWS else g.kept - 1
    g.width = choose_width(g, traits, given.data)
    g.rounds = 1
    if g.arrangement == MAP and g.width <= PER_THREAD:
        g.rounds = max(PER_THREAD // g.width, 2 if traits.is_busy else 1)
    g.wide = max(g.outputs, g.items) >= WIDE_FROM
    for k in range(g.walks):
        reach = 0
        for axis in range(g.ndim):
            reach += (g.shape[axis] - 1) * llabs(g.strides[k * g.ndim + axis])
        g.wide |= reach >= WIDE_FROM
    g.held, steps = 0, min(8, MOST_HELD // g.width)
    if g.arrangement == ROWS and not traits.is_long and traits.loads <= 4:
        g.held = steps if g.items <= steps * g.width * (BLOCK if g.whole_rows else 32) else 0
    if g.held and not g.whole_rows and is_large_table(g, traits.loads):
        g.rounds = TABLE_ROUNDS


cdef Py_ssize_t choose_lanes(const Geometry* g, int loads, Py_ssize_t outputs, Py_ssize_t items) noexcept:
    """How many threads of a block share each output."""
    cdef Py_ssize_t lanes = 1, most = BLOCK
    # Few steps keep reads from memory together. A table is computed from cached operands, and gains from many.
    cdef Py_ssize_t steps = 16 if streams(g, loads) else MOST_STEPS // 2
    if g.arrangement == ROWS:
        lanes = min(32, power_below(max(items // 4, min(items, 2))))
    else:
        most = BLOCK // min(32, power_below(2 * outputs - 1))
    while lanes < most and 4 * lanes <= items and (outputs * lanes < ENOUGH_THREADS or items > steps * lanes):
        lanes *= 2
    return lanes


cdef int find_passes(const Geometry* g, int loads, Pass* passes) noexcept:
    """Fill in one pass or two, and return how many."""
    cdef Py_ssize_t outputs = g.outputs, items = g.items, lanes, chunk, splits = 1
    if g.arrangement == ROWS:
        items //= g.width
    else:
        outputs //= g.width
    if g.arrangement == MAP:
        passes[0] = Pass(ceiling(outputs, BLOCK * g.rounds), 1, outputs, 1, 1, 1)
        return 1
    if g.rounds > 1:
        outputs, lanes = outputs // g.shape[0] * ceiling(g.shape[0], g.rounds), 1
    else:
        lanes = choose_lanes(g, loads, outputs, items)
    if g.held:
        lanes = max(lanes, power_below(2 * ceiling(items, g.held) - 1))
    elif not g.whole_rows and items > 16 * lanes:
        splits = min(ENOUGH_THREADS // max(outputs * lanes, BLOCK), items // (4 * lanes))
        splits = min(max(splits, ceiling(items, MOST_STEPS * lanes)), MOST_SPLITS)
    chunk = ceiling(ceiling(items, splits), lanes) * lanes
    splits = ceiling(items, chunk)
    passes[0] = Pass(ceiling(outputs * lanes, BLOCK), splits, outputs, items, chunk, lanes)
    if splits == 1:
        return 1
    lanes = min(BLOCK, power_below(min(splits // 2, ENOUGH_THREADS // outputs)))
    passes[1] = Pass(ceiling(outputs * lanes, BLOCK), 1, outputs, splits, splits, lanes)
    return 2
