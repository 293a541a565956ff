# The one lock of the engine.

cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030D0000
    #define Py_IsFinalizing _Py_IsFinalizing
    #endif
    """
    bint is_finalizing "Py_IsFinalizing"()


@cython.final
cdef class Lock:
    """Held while nodes are evaluated or storages written. The interpreter lock guards its fields.

    It is re-entrant, costs no system call unless threads meet, and goes straight to a thread that waits.
    """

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
        elif is_finalizing():  # its owner is a daemon thread, which will never run again
            self.depth, self.waiting = 1, 0
        else:
            self.waiting += 1
            with nogil:
                PyThread_acquire_lock(self.gate, WAIT_LOCK)
        self.owner = thread

    cdef inline void release(self) noexcept:
        if likely(self.depth > 1 or self.waiting == 0) or is_finalizing():
            self.depth -= 1
        else:
            self.waiting -= 1
            self.owner = NULL
            PyThread_release_lock(self.gate)

    cdef int set_aside(self) noexcept:
        """Let go of it wholly while Python plans or compiles, since a signal handler may then wait for another thread.

        What that thread does meanwhile, the handler might have done itself. The result is for `take_back`.
        """
        cdef int depth = self.depth if self.owner == this_thread() and not self.sections else 0
        if depth:
            self.depth = 1
            self.release()
        return depth

    cdef void take_back(self, int depth) noexcept:
        if depth:
            self.acquire()
            self.depth = depth

    def __enter__(self):
        self.acquire()
        self.sections += 1

    def __exit__(self, *error):
        self.sections -= 1
        self.release()

    def after_fork_in_child(self):
        self.forget_threads()
        self.__exit__()


the_lock = Lock()
lock = the_lock
