# Spans nest, and each line is charged a span's time less that of the spans inside it. Ending one runs no Python, since
# a write that is done must not look as if it had failed.

cdef enum:
    TRACED_FROM = 2000  # nanoseconds
    FEW_INDEXED = 2048  # elements, up to which indexing on `cpu` is bound by the call


# Work of the core's own that is charged as a library's is, since it runs at its call and alone.
INDEXING, SAMPLING = "indexing", "drawing"

cdef Span* present_span() noexcept:
    """This thread's."""
    return &innermost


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
            timing = start_alone_on_gpu(backend, activity)
        return function(*args, **kwargs)
    finally:
        end_on_gpu(timing)
        if not has_line:
            recording.background_time += nanoseconds() - innermost.start
        end(outer)


cdef void note_indexing(Py_ssize_t size) noexcept:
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


cdef object start_on_gpu(backend, Shares* shares, int activity):
    if backend.device._kind != "cuda":
        return None
    parts = [(recording.costs(shares.lines[k]).index, shares.parts[k]) for k in range(shares.count)]
    return recording.gpu_clock.start(backend, parts, ACTIVITIES[activity], innermost.start)


cdef object start_alone_on_gpu(backend, int activity):
    """For work that is all the present line's."""
    cdef Shares whole
    whole.count, whole.lines[0], whole.parts[0] = 1, innermost.line, 1
    return start_on_gpu(backend, &whole, activity)


cdef void end_on_gpu(timing) noexcept:
    """The GPU had nothing of this span's to do during those inside it, such as a compile."""
    if timing is not None:
        with timing.queue.turn():
            timing.end.record()
        timing.idle = innermost.nested
