# The profiler's record: which line of the user's is running, and what each line has cost.
#
# The core calls this in the midst of its work, so nothing here may run Python, collect garbage or raise.

cdef enum:
    MOST_LINES = 1 << 14  # further ones are charged to the first, which stands for no line
    MOST_EVENTS = 1 << 16  # the latest are kept
    OWN_FILE = -1
    LIBRARY_FILE = -2

ACTIVITIES = ("call", "launch", "compile", "library", "transfer", "wait")


cdef inline Site* place_among(Site* sites, PyObject* code, int instruction) noexcept:
    """Where a site is, or else where it should go."""
    cdef Site* site = sites + ((<size_t>code >> 4) * 61 + (instruction >> 1)) % KNOWN_SITES
    for _ in range(PROBES):
        if site.code == NULL or (site.code == code and site.instruction == instruction):
            break
        site += 1
    return site


@cython.final
@cython.no_gc
cdef class LineCosts:
    pass


@cython.final
@cython.no_gc
cdef class Recording:
    """Nodes name a line by `first` plus its index, so that one from an earlier recording names none."""

    def __cinit__(self, tuple own, tuple libraries, gpu_clock):
        """Files that start with one of `own` are arrayx's, and those that hold one of `libraries` no user's."""
        self.own, self.libraries, self.gpu_clock = own, libraries, gpu_clock
        self.lines, self.indices, self.codes = [], {}, {}
        self.ring = <Event*>resized(NULL, MOST_EVENTS * sizeof(Event))
        self.index_of("", 0)
        start_clock()

    def __dealloc__(self):
        PyMem_Free(self.ring)

    cdef int index_of(self, str file, int number) noexcept:
        cdef LineCosts line = self.indices.get((file, number))
        if line is None:
            if len(self.lines) == MOST_LINES:
                return 0
            line = self.indices[file, number] = LineCosts.__new__(LineCosts)
            line.file, line.number, line.index = file, number, len(self.lines)
            self.lines.append(line)
            self.count_of_lines += 1
        return line.index

    cdef inline Site* site_of(self, PyObject* frame) noexcept:
        """NULL if it has yet to be learnt."""
        cdef PyObject* code = code_of_frame(frame)
        cdef int instruction = instruction_of(frame)
        cdef Site* site = place_among(self.sites, code, instruction)
        Py_XDECREF(code)  # the frame holds it
        return site if site.code == code and site.instruction == instruction else NULL

    cdef int index_at(self, PyObject* frame) noexcept:
        cdef Site* site = self.site_of(frame)
        if site != NULL:
            return site.index
        code = code_running(frame)
        cdef str file = code.co_filename
        cdef int instruction = instruction_of(frame), index = OWN_FILE if file.startswith(self.own) else 0
        for part in self.libraries:
            if index == 0 and <str>part in file:
                index = LIBRARY_FILE
        index = index or self.index_of(file, line_number_of(frame))
        if len(self.codes) < MOST_LINES or <size_t><PyObject*>code in self.codes:
            self.codes[<size_t><PyObject*>code] = code  # no other may take its address
            place_among(self.sites, <PyObject*>code, instruction)[0] = Site(<PyObject*>code, instruction, index)
        return index

    cdef int find_line(self) noexcept:
        """The innermost line of the user's, else of a library's, else 0."""
        cdef bint collects = PyGC_Disable()  # Python makes a frame's object when it is first asked for
        cdef PyObject* frame = running_frame()
        cdef PyObject* library = NULL
        cdef int index = OWN_FILE
        while frame != NULL:
            index = self.index_at(frame)
            if index >= 0:
                break
            if index == LIBRARY_FILE and library == NULL:
                library = frame
            frame = caller_of(frame)
            Py_XDECREF(frame)  # it is running, so the thread holds it
        if index < 0 and library != NULL:
            index = self.index_of(code_running(library).co_filename, line_number_of(library))
        if collects:
            PyGC_Enable()
        return max(index, 0)

    cdef inline bint knows(self, unsigned line) noexcept:
        return line - self.first < self.count_of_lines

    cdef inline LineCosts costs(self, unsigned line):
        return <LineCosts>PyList_GET_ITEM(self.lines, line - self.first if self.knows(line) else 0)

    cdef void add_event(self, Span span, int64_t duration) noexcept:
        self.ring[self.event_count % MOST_EVENTS] = Event(
            span.start, duration, this_thread(), self.costs(span.line).index, span.activity
        )
        self.event_count += 1

    def all_lines(self):
        return tuple(self.lines)

    def events(self):
        """Each with its start and duration in nanoseconds, its thread, its line's index and its activity."""
        cdef Event event
        found = []
        for k in range(max(self.event_count - MOST_EVENTS, 0), self.event_count):
            event = self.ring[k % MOST_EVENTS]
            found.append((event.start, event.duration, <size_t>event.thread, event.index, ACTIVITIES[event.activity]))
        return found

    def count(self, str event):
        """What `_config/counters.py` counts in Python."""
        cdef LineCosts line = self.costs(line_now())
        line.launches += event == "launches"
        line.compiles += event == "compiles"
        line.transfers += event == "transfers"
        line.fallbacks += event == "fallbacks"

    def time(self, str activity, backend, function, tuple args, dict kwargs):
        """Call a function as one of `ACTIVITIES`. A backend's method takes the backend first."""
        return timed_python(ACTIVITIES.index(activity), backend, function, args, kwargs)


profiling = False
recording = None


def set_recording(Recording new, /):
    """Start to profile all threads, or with None stop."""
    global profiling, recording
    profiling = False
    if new is not None:
        new.first = new.latest = 1 if recording is None else recording.first + len(recording.lines)
        recording, profiling = new, True


cdef unsigned running_line() noexcept:
    """A thread of our own, which has no line, works for the latest that any thread had."""
    cdef int index = recording.find_line()
    if index:
        recording.latest = recording.first + index
    return recording.latest if recording.count_of_lines < MOST_LINES else recording.first + index
