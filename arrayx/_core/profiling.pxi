# What the core does in place of its usual steps while `profiling`. Each `timed_` function ends in the step itself.
#
# Spans nest, and each line is charged a span's time less that of the spans inside it. Ending one runs no Python, since
# a write that is done must not look as if it had failed.

cdef enum:
    MOST_SHARES = 32  # lines in one launch
    COUNTED_SLOTS = 1024
    DEAR = 8  # what an op that is not in CHEAP_OPS weighs
    FEW_INDEXED = 2048  # elements, up to which indexing on `cpu` is bound by the call

# Work of the core's own that is charged as a library's is, since it runs at its call and alone.
INDEXING, DRAWING = "indexing", "drawing"

cdef frozenset CHEAP_OPS = frozenset(
    "store cast iota where add subtract multiply negative abs square maximum minimum less less_equal equal not_equal "
    "greater greater_equal bitwise_and bitwise_or bitwise_xor bitwise_invert real imag sum prod min max any all".split()
)

cdef extern from "Python.h":
    ctypedef struct PyMappingMethods:
        object (*mp_subscript)(object, object)
        int (*mp_ass_subscript)(object, object, object) except -1
    ctypedef struct MappingType "PyTypeObject":
        PyMappingMethods* tp_as_mapping

cdef PyMappingMethods* MAPPING = (<MappingType*>Array).tp_as_mapping  # a subclass's own indexing has had its turn

cdef struct Shares:  # of one launch, among the lines that wrote its ops
    int count
    unsigned[MOST_SHARES] lines
    double[MOST_SHARES] parts  # which add up to 1


cdef inline bint is_new_call() noexcept:
    return unlikely(profiling) and not innermost.start


cdef inline Span begin(int activity, unsigned line) noexcept:
    """Returns the enclosing span, for `end`."""
    global innermost
    cdef Span outer = innermost
    innermost = Span(nanoseconds(), 0, line, activity)
    return outer


cdef inline void begin_call() noexcept:
    """The outermost span, in the fewest steps: a loop over elements has one for each. Python may run here."""
    global innermost
    cdef PyObject* frame = running_frame()
    cdef Site* site = NULL if frame == NULL else recording.site_of(frame)
    cdef unsigned line = running_line() if site == NULL or site.index <= 0 else recording.first + site.index
    recording.latest = line
    innermost = Span(nanoseconds(), 0, line, CALLING)


cdef inline void end_call() noexcept:
    end(Span(0, 0, 0, CALLING))


cdef inline int64_t leave(Span outer) noexcept:
    """Returns the span's own time."""
    global innermost
    cdef Span span = innermost
    cdef int64_t duration = nanoseconds() - span.start
    if duration >= TRACED_FROM:
        recording.add_event(span, duration)
    innermost = outer
    innermost.nested += duration
    return duration - span.nested


cdef inline void end(Span outer) noexcept:
    cdef LineCosts line = recording.costs(innermost.line)
    cdef int activity = innermost.activity
    line.times[activity] += leave(outer)


cdef inline object noting_reads(result):
    cdef LineCosts line
    if type(result) is not numpy_array_type and type(result) is not Array and cnp.PyArray_IsAnyScalar(result):
        line = recording.costs(innermost.line)
        line.reads += 1
    return result


cdef object timed_operator(Op op, x, y):
    """With no `op`, a product. An op of one operand ignores `y`."""
    begin_call()
    try:
        return product(x, y) if op is None else unary(op, <Array>x) if op.arity == 1 else binary(op, x, y)
    finally:
        end_call()


cdef object timed_in_place(Op op, Array x, y):
    begin_call()
    try:
        return in_place(op, x, y)
    finally:
        end_call()


cdef object timed_get(Array x, key):
    begin_call()
    try:
        return noting_reads(MAPPING.mp_subscript(x, key))
    finally:
        end_call()


cdef int timed_set(Array x, key, value) except -1:
    begin_call()
    try:
        return MAPPING.mp_ass_subscript(x, key, value)
    finally:
        end_call()


cdef object timed_function(function, args, PyObject* kwargs):
    begin_call()
    try:
        return noting_reads(call_function(function, args, kwargs))
    finally:
        end_call()


cdef object timed_wait(Array x, bint reads):
    """Reading the only element, or `block_until_ready`. An `xla` backend tells of its own waits."""
    cdef Span outer = begin(CALLING if x.place.queue is None else WAITING, line_now())
    cdef LineCosts line = recording.costs(innermost.line)
    line.waits += x.place.queue is not None
    try:
        return noting_reads(only_element(x)) if reads else Array.block_until_ready(x)
    finally:
        end(outer)


cdef object timed_forward(function, tuple args, dict kwargs, bint is_large):
    cdef Span outer = begin(CALLING, line_now())
    try:
        note_library(function)
        return call_with_pool(function, args, kwargs, is_large)
    finally:
        end(outer)


cdef object timed_python(int activity, backend, function, tuple args, dict kwargs):
    cdef bint has_line = innermost.start or recording.find_line()
    cdef Span outer = begin(activity, line_now())
    cdef LineCosts line = recording.costs(innermost.line)
    timing = None
    try:
        if backend is not None:
            line.device = backend.device
            line.waits += activity == WAITING and outer.activity != WAITING
            if activity == IN_LIBRARY:
                line.library = args[1] if type(args[1]) is str else function
            timing = start_alone_on_gpu(place_of(backend.device), activity)
        return function(*args, **kwargs)
    finally:
        end_on_gpu(timing)
        if not has_line:
            recording.errands += nanoseconds() - innermost.start
        end(outer)


cdef object timed_picking(Array x, key, value, bint writes):
    cdef Span outer = begin(CALLING, line_now())
    timing = None
    try:
        timing = start_alone_on_gpu(x.place, IN_LIBRARY)
        return scatter_on_cuda(x, key, value) if writes else gather_on_cuda(x, key)
    finally:
        end_on_gpu(timing)
        end(outer)


cdef void note_indexing(key, Py_ssize_t size) noexcept:
    """On `cpu`, by this key, of `size` elements or more."""
    for item in key if type(key) is tuple else (key,):
        if is_array(<PyObject*>item):
            size = max(size, (<Array>item).layout.size)
        elif cnp.PyArray_Check(item):
            size = max(size, cnp.PyArray_SIZE(<cnp.ndarray>item))
    if size > FEW_INDEXED:
        note_library(INDEXING)


cdef void note_wait() noexcept:
    cdef LineCosts line = recording.costs(line_now())
    line.waits += 1


cdef void note_library(name) noexcept:
    """The present span's time is a library's."""
    recording.costs(line_now()).library, innermost.activity = name, IN_LIBRARY


cdef inline object declined(reason):
    """None, for a path that gives up. The profile shows why, beside the time of the path that then takes the call."""
    if unlikely(profiling):
        recording.costs(line_now()).declined = str(reason)
    return None


def note_declined(reason, /):
    declined(reason)


cdef void note_launch() noexcept:
    cdef LineCosts line = recording.costs(line_now())
    line.launches += 1


cdef void note_if_shared(Storage storage) noexcept:
    """The node of a shared storage has the line that began the sharing."""
    cdef LineCosts line
    if is_shared(storage):
        line = recording.costs(line_now())
        line.shared_uses += 1
        line.shared_since = recording.costs(storage.node.line).index


cdef object start_on_gpu(Place place, Shares* shares, int activity):
    if place.queue is None:
        return None
    parts = [(recording.costs(shares.lines[k]).index, shares.parts[k]) for k in range(shares.count)]
    return recording.gpu_clock.start(place.backend, parts, ACTIVITIES[activity], innermost.start)


cdef object start_alone_on_gpu(Place place, int activity):
    """For work that is all the present line's."""
    cdef Shares whole
    whole.count, whole.lines[0], whole.parts[0] = 1, innermost.line, 1
    return start_on_gpu(place, &whole, activity)


cdef void end_on_gpu(timing) noexcept:
    """The GPU had nothing of this span's to do during those inside it, such as a compile."""
    if timing is not None:
        with timing.queue.turn():
            timing.end.record()
        timing.idle = innermost.nested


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
    cdef int64_t time, errands = recording.errands
    timing = None
    try:
        timing = start_on_gpu(region.place, &shares, LAUNCHING)
        again = launch_plan(plan, region, results)
        return again
    finally:
        end_on_gpu(timing)
        if again:
            innermost.activity = COMPILING
        time = max(leave(outer) - (recording.errands - errands), 0)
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
