# The order of work on a GPU, and the life of its memory. Users cannot tell when deferred work is launched, so they
# can order neither. The rule, which docs/devices.md gives to users:
#
# 1. All of arrayx's work on a GPU is one sequence. It goes on CuPy's current stream, which first waits for the stream
#    that had the work before.
# 2. Memory leaves arrayx only in an order with that sequence. CuPy's pool reuses a block on the stream that allocated
#    it, which is such an order if the latest work is there. For any other memory, the host waits.
# 3. A call that copies has read its source when it returns. `backend.py` sees to that.

cdef enum:  # the driver's handles for the default streams
    LEGACY_STREAM = 1
    PER_THREAD_STREAM = 2

DRIVER_FUNCTIONS = (  # in the order of `Driver`
    "cuLaunchKernel", "cuCtxGetCurrent", "cuCtxPushCurrent", "cuCtxPopCurrent", "cuEventRecord", "cuStreamWaitEvent",
    "cuEventSynchronize", "cuStreamSynchronize", "cuMemcpyDtoHAsync",
)


@cython.final
@cython.no_gc
cdef class Stream:
    """One handle stands for every thread's default stream, so `thread` tells those apart, and else is 0."""


cdef inline bint same_stream(Stream a, Stream b) noexcept:
    return a.handle == b.handle and a.thread == b.thread


@cython.final
@cython.no_gc
cdef class Queue:
    """One GPU's sequence of work. The interpreter lock guards it."""

    def __cinit__(self, addresses, uintptr_t context, uintptr_t event, current_stream, allocator, array_type,
                  error_type):
        cdef size_t k
        for k in range(sizeof(Driver) // sizeof(void*)):
            (<uintptr_t*>&self.driver)[k] = addresses[k]
        self.context, self.event = <void*>context, <void*>event
        self.current_stream, self.allocator = current_stream, allocator
        self.array_type, self.error_type = array_type, error_type
        self.latest = Stream.__new__(Stream)
        self.latest = self.stream()

    cdef int check(self, int status) except -1:
        if status:
            raise self.error_type(status)
        return 0

    cdef int push(self) noexcept:
        """Make this the thread's GPU, for the driver and so for CuPy. The result is for `pop`."""
        cdef void* current = NULL
        self.driver.get_context(&current)
        return current != self.context and self.driver.push_context(self.context) == 0

    cdef void pop(self, int pushed) noexcept:
        cdef void* popped
        if pushed:
            self.driver.pop_context(&popped)

    cdef int mark(self) noexcept:
        """Put `event` after all work so far. Only the legacy stream can wait for another thread's default stream."""
        return self.driver.record_event(self.event, <void*>LEGACY_STREAM if self.latest.thread else self.latest.handle)

    cdef int follow(self, Stream stream) noexcept:
        cdef int status = 0
        if not same_stream(stream, self.latest):
            status = self.mark() or self.driver.wait_for_event(stream.handle, self.event, 0)
        if status == 0:
            self.latest = stream
        return status

    cdef Stream stream(self):
        """CuPy's current stream."""
        theirs = self.current_stream()
        cdef Stream stream = self.latest
        if stream.theirs is not theirs or (stream.thread and stream.thread != this_thread):
            stream = Stream.__new__(Stream)
            stream.theirs, stream.handle = theirs, <void*><uintptr_t>theirs.ptr
            stream.thread = this_thread if stream.handle == <void*>PER_THREAD_STREAM else 0
        return stream

    cdef Stream enter(self, int* pushed):
        """Begin some work, which `leave` must end."""
        cdef Stream stream = self.stream()
        pushed[0] = self.push()
        cdef int status = self.follow(stream)
        if status:
            self.pop(pushed[0])
            self.check(status)
        return stream

    cdef void leave(self, Stream stream, int pushed) noexcept:
        """Another thread may have moved the sequence meanwhile, and not have waited for the end of this work.

        The work stands, so an error here is left for the next call, to which the driver gives it again.
        """
        self.follow(stream)
        self.pop(pushed)

    cdef int finish(self) noexcept:
        cdef int pushed = self.push(), status = self.mark()
        if status == 0:
            with nogil:
                status = self.driver.finish_event(self.event)
        self.pop(pushed)
        return status

    cdef Memory allocate(self, Stream stream, Py_ssize_t nbytes):
        """Memory from CuPy's allocator, between `enter` and `leave`."""
        pointer = self.allocator(nbytes)
        cdef Memory memory = Memory.__new__(Memory)
        memory.data = <char*><uintptr_t>pointer.ptr
        memory.queue, memory.home, memory.held = self, stream, pointer
        return memory

    cdef Memory hold(self, array):
        """The memory of a C-ordered CuPy array that has just been allocated on the current stream."""
        cdef Memory memory = Memory.__new__(Memory)
        memory.data, memory.home = <char*><uintptr_t>array.data.ptr, self.stream()
        memory.queue, memory.held, memory.is_array = self, array, True
        return memory

    cdef int launch(self, void* function, unsigned blocks, void* argument) except -1:
        """Launch a kernel that takes one struct."""
        cdef int pushed, status
        cdef Stream stream = self.enter(&pushed)
        cdef void* handle = stream.handle
        with nogil:
            status = self.driver.launch(function, blocks, 1, 1, BLOCK, 1, 1, 0, handle, &argument, NULL)
        self.leave(stream, pushed)
        return self.check(status)

    cdef int read(self, char* target, char* source, size_t nbytes) except -1:
        """Copy to the host, and wait."""
        cdef int pushed, status
        cdef Stream stream = self.enter(&pushed)
        cdef void* handle = stream.handle
        with nogil:
            status = self.driver.download(target, source, nbytes, handle) or self.driver.finish_stream(handle)
        self.leave(stream, pushed)
        return self.check(status)

    def turn(self):
        """A context in which CuPy's calls are part of the sequence."""
        return Turn(self)

    def wait(self):
        """Return once all work so far is done."""
        cdef int pushed, status
        cdef Stream stream = self.enter(&pushed)
        cdef void* handle = stream.handle
        with nogil:
            status = self.driver.finish_stream(handle)
        self.leave(stream, pushed)
        self.check(status)


@cython.final
cdef class Turn:
    cdef Queue queue
    cdef Stream stream
    cdef int pushed

    def __cinit__(self, Queue queue not None):
        self.queue = queue

    def __enter__(self):
        self.stream = self.queue.enter(&self.pushed)

    def __exit__(self, *error):
        if self.stream is not None:
            self.queue.leave(self.stream, self.pushed)
            self.stream = None


@cython.final
@cython.no_gc
cdef class Memory:
    """A buffer's memory, with the stream that allocated it as its `home`. Another library's memory has none."""

    def __dealloc__(self):
        if self.queue is not None and (self.home is None or not same_stream(self.home, self.queue.latest)):
            self.queue.finish()

    cdef object as_array(self, tuple shape, dtype):
        """Most buffers are seen only by our kernels, so CuPy's array is made when it is first asked for."""
        self.extremes = None
        if not self.is_array:
            array = self.queue.array_type(shape, dtype, self.held)
            self.held, self.is_array = array, True
        return self.held
