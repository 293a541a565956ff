# What a call runs under: the settings, its device, and the general paths in Python.

general = None


def connect(namespace):
    global general
    general = namespace


@cython.final
@cython.no_gc
cdef class Place:
    """A device, with the facts that the core asks of it."""


cdef dict places = {}


cdef Place place_of(device):
    cdef Place place = places.get(device._name)
    if place is None:
        place = Place.__new__(Place)
        place.device, place.backend = device, backend_of(device)
        place.on_host, place.mutable = device is CPU, isinstance(place.backend, MutableBackend)
        place.queue = place.backend.queue if place.mutable and not place.on_host else None
        if not place.on_host:  # its libraries take locks inside ours, so a fork must take ours before theirs
            register_at_fork(before=lock.__enter__, after_in_parent=lock.__exit__,
                             after_in_child=lock.after_fork_in_child)
        place.spans_processes = device._spans_processes
        place.number = len(places)
        place = places.setdefault(device._name, place)
    return place


HOST = place_of(CPU)


@cython.final
@cython.no_gc
cdef class Settings:
    """The settings of `_config/settings.py`, as C values."""

    cdef inline int count_launch(self) except -1:
        if unlikely(profiling):
            note_launch()
        return self.add_launch() if unlikely(self.counts) else 0

    cdef int add_launch(self) except -1:
        for counts in self.counters:
            counts.launches += 1
        return 0


latest_settings = Settings.__new__(Settings)


SETTINGS = settings_variable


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


def _after_fork():
    """A child cannot use its parent's GPU, so its default may be another."""
    latest_settings.default = None


register_at_fork(after_in_child=_after_fork)
