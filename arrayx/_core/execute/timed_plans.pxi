# Planning and launching while `profiling`: a launch is shared out among the lines that wrote its ops.

cdef enum:
    COUNTED_SLOTS = 1024
    DEAR = 8  # what an op that is not in CHEAP_OPS weighs

cdef frozenset CHEAP_OPS = frozenset(
    "store replace cast iota where add subtract multiply negative abs square maximum minimum "
    "less less_equal equal not_equal "
    "greater greater_equal bitwise_and bitwise_or bitwise_xor bitwise_invert real imag sum prod min max any all".split()
)


cdef double share_out(Plan plan, Region region, unsigned forcing, Shares* shares) noexcept:
    """Weigh each line by its ops' elements, with the heaviest first. Returns the least bytes that the run must move."""
    cdef Py_ssize_t[COUNTED_SLOTS] read
    cdef Py_ssize_t slot, size
    cdef double total = 0, nbytes = 0, weight
    cdef Node node, source
    cdef unsigned line
    cdef int k
    shares.count = 0
    for slot in range(region.count):
        node, read[slot % COUNTED_SLOTS] = region.node(slot), 0
        if node.tag < VIEW:
            continue
        for k in range(node.count):
            source = input_of(node, k)
            if source.tag == BUFFER:  # views of one buffer tend to overlap
                size = min(nbytes_of(source if node.tag != VIEW else node),
                           nbytes_of(source) - read[source.slot % COUNTED_SLOTS])
                read[source.slot % COUNTED_SLOTS] += size
                nbytes += max(size, 0)
        weight = (input_of(node, 0) if node.tag == REDUCTION else node).layout.size
        weight = 1 if node.tag == VIEW else 1 + weight * (1 if node.kind.op in CHEAP_OPS else DEAR)
        line, k = node.line if recording.knows(node.line) else forcing, 0
        while k < shares.count and k < MOST_SHARES - 1 and shares.lines[k] != line:
            k += 1
        if k == shares.count:
            shares.lines[k], shares.parts[k], shares.count = line, 0, k + 1
        shares.parts[k] += weight
        total += weight
        if node.tag == STORE:
            nbytes += nbytes_of(node)
    for output in plan.outputs:
        node = region.node(output)
        nbytes += nbytes_of(node) if VIEW <= node.tag < STORE else 0
    if shares.count == 0:
        shares.lines[0], shares.parts[0], shares.count, total = forcing, 1, 1, 1
    for k in range(shares.count):
        shares.parts[k] /= total
        if shares.parts[k] > shares.parts[0]:
            shares.lines[0], shares.lines[k] = shares.lines[k], shares.lines[0]
            shares.parts[0], shares.parts[k] = shares.parts[k], shares.parts[0]
    return nbytes


cdef void vote(LineCosts line, int forcing) noexcept:
    """Leaves the line that forced most of its launches, if there is one, in constant memory."""
    if line.votes == 0:
        line.forced_by = forcing
    line.votes += 1 if line.forced_by == forcing else -1


cdef int timed_plan(Plan plan, Region region, list results) except -1:
    """The heaviest line counts the launches and the compiles. A run that ends in a compile has moved nothing."""
    cdef Shares shares
    cdef LineCosts line
    cdef unsigned forcing = line_now()
    cdef double nbytes = share_out(plan, region, forcing, &shares)
    cdef Span outer = begin(LAUNCHING, shares.lines[0])
    cdef bint again = True
    cdef int64_t time, background_time = recording.background_time
    timing = None
    try:
        timing = start_on_gpu(region.place.backend, &shares, LAUNCHING)
        again = launch_plan(plan, region, results)
        return again
    finally:
        end_on_gpu(timing)
        if again:
            present_span().activity = COMPILING
        if again and timing is not None:
            timing.activity = "compile"
        time = max(leave(outer) - (recording.background_time - background_time), 0)
        for k in range(shares.count):
            line = recording.costs(shares.lines[k])
            line.times[COMPILING if again else LAUNCHING] += <int64_t>(time * shares.parts[k])
            if not again:
                line.runs, line.device = line.runs + 1, region.place.device
                line.nbytes, line.run_nbytes = line.nbytes + nbytes * shares.parts[k], line.run_nbytes + nbytes
                vote(line, recording.costs(forcing).index)


cdef int timed_planning(Region region) except -1:
    cdef unsigned line = region.node(region.count - 1).line
    cdef Span outer = begin(COMPILING, line if recording.knows(line) else line_now())
    try:
        return learn_plan(region)
    finally:
        end(outer)
