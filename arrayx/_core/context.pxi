# What a call runs under: the settings, its device, the lock, and the general paths in Python.

cdef object general = None  # the namespace of what Python does when the core cannot, from `_methods.py`


def connect(namespace):
    global general
    general = namespace


@cython.final
@cython.no_gc
cdef class Place:
    """A device, with the facts that the core asks of it."""

    cdef object device, backend
    cdef Queue queue  # on `cuda`
    cdef int number
    cdef Py_ssize_t known_to_fit  # bytes
    cdef bint on_host, mutable, spans_processes


cdef dict places = {}


cdef Place place_of(device):
    cdef Place place = places.get(device._name)
    if place is None:
        place = Place.__new__(Place)
        place.device, place.backend = device, backend_of(device)
        place.on_host, place.mutable = device is CPU, isinstance(place.backend, MutableBackend)
        place.queue = place.backend.queue if place.mutable and not place.on_host else None
        place.spans_processes = device._spans_processes
        place.number = len(places)
        place = places.setdefault(device._name, place)
    return place


cdef Place HOST = place_of(CPU)


@cython.final
@cython.no_gc
cdef class Settings:
    """The settings of `_config/settings.py`, as C values."""

    cdef object source
    cdef tuple counters
    cdef bint counts, fuses_always, fuses_never
    cdef int threads
    cdef Tier tier
    cdef Place default

    cdef inline int count_launch(self) except -1:
        if unlikely(profiling):
            note_launch()
        return self.add_launch() if unlikely(self.counts) else 0

    cdef int add_launch(self) except -1:
        for counts in self.counters:
            counts.launches += 1
        return 0


cdef Settings latest_settings = Settings.__new__(Settings)


cdef object SETTINGS = settings_variable


cdef inline Settings settings():
    cdef PyObject* source = context_value(SETTINGS)
    if unlikely(source != <PyObject*>latest_settings.source):
        return read_settings(<object>source)
    return latest_settings


cdef Settings read_settings(source):
    global latest_settings
    cdef Settings read = Settings.__new__(Settings)
    read.source, read.counters, read.threads = source, source.counters, source.threads
    read.fuses_always, read.fuses_never = source.fuse == "always", source.fuse == "never"
    read.tier = <Tier><int>("auto", "never", "always").index(source.compile)
    read.counts = bool(read.counters)
    latest_settings = read
    return read


cdef Place default_place():
    cdef Settings current = settings()
    if current.default is None:
        current.default = place_of(default_device())
    return current.default


cdef inline int count_launch() except -1:
    return settings().count_launch()


@cython.final
cdef class Lock:
    """Held while nodes are evaluated or storages written. The interpreter lock guards its fields.

    It is re-entrant, costs no system call unless threads meet, and goes straight to a thread that waits.
    """

    cdef PyThread_type_lock gate  # open only for the moment of a handover
    cdef void* owner
    cdef int depth, waiting

    def __cinit__(self):
        self.forget_threads()

    cpdef forget_threads(self):
        self.gate, self.waiting = PyThread_allocate_lock(), 0
        if self.gate == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.gate, WAIT_LOCK)

    cdef inline void acquire(self) noexcept:
        cdef void* thread = this_thread()
        if likely(self.depth == 0 or self.owner == thread):
            self.depth += 1
        else:
            self.waiting += 1
            with nogil:
                PyThread_acquire_lock(self.gate, WAIT_LOCK)
        self.owner = thread

    cdef inline void release(self) noexcept:
        if likely(self.depth > 1 or self.waiting == 0):
            self.depth -= 1
        else:
            self.waiting -= 1
            self.owner = NULL
            PyThread_release_lock(self.gate)

    def __enter__(self):
        self.acquire()

    def __exit__(self, *error):
        self.release()

    def after_fork_in_child(self):
        self.forget_threads()
        self.release()


cdef Lock the_lock = Lock()
lock = the_lock
