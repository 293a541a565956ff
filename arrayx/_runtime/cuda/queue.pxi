# The order of work on a GPU, and the life of its memory. Users cannot tell when deferred work is launched, so they
# can order neither. The rule, which docs/devices.md gives to users:
#
# 1. All of arrayx's work on a GPU is one sequence. It goes on CuPy's current stream, which first waits for the stream
#    that had the work before.
# 2. Memory leaves arrayx only in an order with that sequence. CuPy's pool reuses a block on the stream that allocated
#    it, which is such an order if the latest work is there. For any other memory, the host waits.
# 3. A call that copies has read its source when it returns. `backend.py` sees to that.
# 4. Nothing goes on a stream while the user captures a CUDA graph there. It would count as done, and might never run.
#
# Small launches wait in a batch, for `replay.pxi`. That is flushed before anything else could see that they have not
# run: any other use of the queue, and the end of a launch on shared memory. Memory that is dropped meanwhile cannot go
# back to the pool yet, and serves our next allocations, so that a loop's addresses repeat.

cdef enum:  # the driver's handles for the default streams
    LEGACY_STREAM = 1
    PER_THREAD_STREAM = 2

cdef enum:
    SPARE_BYTES = 64 << 20

DRIVER_FUNCTIONS = (  # in the order of `Driver`
    "cuLaunchKernel", "cuCtxGetCurrent", "cuCtxPushCurrent", "cuCtxPopCurrent", "cuEventRecord", "cuStreamWaitEvent",
    "cuEventSynchronize", "cuStreamSynchronize", "cuMemcpyDtoHAsync", "cuStreamIsCapturing", "cuGraphCreate",
    "cuGraphAddKernelNode", "cuGraphInstantiateWithFlags", "cuGraphExecKernelNodeSetParams", "cuGraphLaunch",
    "cuGraphExecDestroy", "cuGraphDestroy",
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
                  error_type, chain_kernel):
        cdef size_t k
        for k in range(sizeof(Driver) // sizeof(void*)):
            (<uintptr_t*>&self.driver)[k] = addresses[k]
        self.context, self.event = <void*>context, <void*>event
        self.gate = <PyThread_type_lock>checked(PyThread_allocate_lock())
        self.current_stream, self.allocator = current_stream, allocator
        self.array_type, self.error_type = array_type, error_type
        self.chain_kernel, self.chain_kernels, self.longest = chain_kernel, {}, FIRST_BATCH
        self.latest, self.released = Stream.__new__(Stream), []
        self.latest = self.stream()

    cdef int check(self, int status) except -1:
        status, self.failure = status or self.failure, 0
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

    cdef bint is_captured(self, Stream stream) noexcept:
        cdef int pushed, state = 0
        if <uintptr_t>stream.handle <= LEGACY_STREAM or (stream.thread and stream.thread != this_thread):
            return False
        pushed = self.push()
        self.driver.is_capturing(stream.handle, &state)
        self.pop(pushed)
        return state != 0

    cdef int submit(self, Stream stream, const Launch* launch, const char* argument) except -1:
        """Between `enter` and `leave`."""
        while ends_before(&self.waiting, launch, argument):
            if not self.waiting.count:
                raise ValueError(f"expected a kernel with fewer operands, got {launch.nbytes} bytes of arguments")
            self.flush()
        self.check(self.follow(stream))
        add_launch(&self.waiting, launch, argument)
        if self.turns or stream.thread:  # CuPy's calls may come next, or another thread, which cannot use this stream
            self.flush()
        elif self.waiting.count >= self.longest:
            self.longest = min(2 * self.longest, LONGEST_BATCH)
            self.flush()
        return 0

    cdef inline bint has_launches(self) noexcept:
        """That the driver has yet to be given."""
        return self.waiting.count or self.leaving.count

    cdef void flush(self) noexcept:
        """Hand the launches that wait to the driver, after any that another thread is handing over."""
        if not self.has_launches():
            return
        if not PyThread_acquire_lock(self.gate, NOWAIT_LOCK):
            with nogil:
                PyThread_acquire_lock(self.gate, WAIT_LOCK)
        if self.waiting.count:
            self.send()
        PyThread_release_lock(self.gate)

    cdef void send(self) noexcept:
        """The driver blocks while its own queue is full."""
        cdef Graph* graph = NULL
        cdef int status, pushed = self.push()
        cdef void* handle = self.latest.handle
        copy_batch(&self.leaving, &self.waiting)
        self.waiting.count = self.waiting.used = 0
        join_chains(self, &self.leaving)
        with nogil:
            if self.leaving.count >= SHORTEST_GRAPH:
                graph = graph_for(&self.driver, self.graphs, &self.leaving)
            if graph == NULL:
                status = launch_each(&self.driver, &self.leaving, handle)
            else:
                status = self.driver.replay(graph.executable, handle)
        self.pop(pushed)
        self.leaving.count, self.failure, self.replays = 0, self.failure or status, self.replays + (graph != NULL)

    cdef void settle(self) noexcept:
        """Leave no launch waiting, and no memory kept from the pool."""
        while self.has_launches() or self.spare_count:
            if self.has_launches():
                self.flush()
            else:
                self.spare_count -= 1
                self.spare_bytes -= self.spares[self.spare_count].nbytes
                Py_XDECREF(self.spares[self.spare_count].pointer)

    cdef bint keep_spare(self, Memory memory) noexcept:
        if memory.is_array or self.spare_count == MOST_SPARES or self.spare_bytes + memory.nbytes > SPARE_BYTES:
            return False
        Py_INCREF(memory.held)
        self.spares[self.spare_count] = Spare(<PyObject*>memory.held, memory.data, memory.nbytes)
        self.spare_count, self.spare_bytes = self.spare_count + 1, self.spare_bytes + memory.nbytes
        return True

    def forget_graphs(self):
        """Before a kernel is unloaded, and to free memory."""
        self.settle()
        for k in range(MOST_GRAPHS):
            destroy_graph(&self.driver, self.graphs + <int>k)
        memset(self.chains, 0, sizeof(self.chains))
        kernels, self.chain_kernels, self.wanted = self.chain_kernels, {}, NULL
        del kernels  # last, since each comes here again

    cdef int mark(self) noexcept:
        """Put `event` after all work so far. Only the legacy stream can wait for another thread's default stream."""
        return self.driver.record_event(self.event, <void*>LEGACY_STREAM if self.latest.thread else self.latest.handle)

    cdef int follow(self, Stream stream) noexcept:
        cdef int status = 0
        while status == 0 and stream is not self.latest:
            if not same_stream(stream, self.latest):
                self.settle()
                status = self.mark() or self.driver.wait_for_event(stream.handle, self.event, 0)
            if status == 0:
                # Cython would drop the old stream before it stored the new, and destroying one lets other threads run.
                old = self.latest
                self.latest = stream
                del old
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
        if self.is_captured(stream) or (stream is not self.latest and self.is_captured(self.latest)):
            raise RuntimeError("cuda: expected no capture of a CUDA graph on the stream that arrayx works on; "
                               "compute and export the arrays before the capture begins")
        if self.released:
            released, self.released = self.released, []
            self.finish()
            del released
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
        self.settle()
        cdef int pushed = self.push(), status = self.mark()
        if status == 0:
            with nogil:
                status = self.driver.finish_event(self.event)
        self.pop(pushed)
        return status

    cdef Memory allocate(self, Stream stream, Py_ssize_t nbytes):
        """Memory from CuPy's allocator, between `enter` and `leave`."""
        cdef Memory memory = Memory.__new__(Memory)
        cdef int k
        memory.home, memory.nbytes = stream, nbytes
        for k in range(self.spare_count - 1 if same_stream(stream, self.latest) else -1, -1, -1):
            if self.spares[k].nbytes == nbytes:
                memory.queue, memory.data, memory.held = self, self.spares[k].data, <object>self.spares[k].pointer
                Py_XDECREF(self.spares[k].pointer)
                self.spare_count, self.spare_bytes = self.spare_count - 1, self.spare_bytes - nbytes
                self.spares[k] = self.spares[self.spare_count]
                return memory
        try:
            pointer = self.allocator(nbytes)
        except MemoryError:
            self.forget_graphs()
            pointer = self.allocator(nbytes)
        memory.data = <char*><uintptr_t>pointer.ptr
        memory.queue, memory.held = self, pointer
        return memory

    cdef Memory hold(self, array):
        """The memory of a C-ordered CuPy array that has just been allocated on the current stream."""
        cdef Memory memory = Memory.__new__(Memory)
        memory.data, memory.home = <char*><uintptr_t>array.data.ptr, self.stream()
        memory.queue, memory.held, memory.is_array = self, array, True
        return memory

    cdef int launch(self, void* function, unsigned blocks, const char* argument, int nbytes) except -1:
        """A kernel that takes one struct."""
        cdef Launch launch = Launch(function, blocks, 1, nbytes, 0)
        cdef int pushed
        cdef Stream stream = self.enter(&pushed)
        try:
            return self.submit(stream, &launch, argument)
        finally:
            self.leave(stream, pushed)

    cdef int read(self, char* target, char* source, size_t nbytes) except -1:
        """Copy to the host, if there is anything to, and wait."""
        cdef int pushed, status
        cdef Stream stream = self.enter(&pushed)
        cdef void* handle = stream.handle
        self.settle()
        with nogil:
            status = self.driver.download(target, source, nbytes, handle) if nbytes else 0
            status = status or self.driver.finish_stream(handle)
        self.longest = FIRST_BATCH
        self.leave(stream, pushed)
        return self.check(status)

    def turn(self):
        """A context in which CuPy's calls are part of the sequence."""
        return Turn(self)

    def wait(self):
        """Return once all work so far is done."""
        self.read(NULL, NULL, 0)


@cython.final
cdef class Turn:
    cdef Queue queue
    cdef Stream stream
    cdef int pushed

    def __cinit__(self, Queue queue not None):
        self.queue = queue

    def __enter__(self):
        self.stream = self.queue.enter(&self.pushed)
        self.queue.turns += 1
        self.queue.settle()

    def __exit__(self, *error):
        if self.stream is not None:
            self.queue.turns -= 1
            self.queue.leave(self.stream, self.pushed)
            self.stream = None


@cython.final
@cython.no_gc
cdef class Memory:
    """A buffer's memory, with the stream that allocated it as its `home`. Another library's memory has none."""

    def __dealloc__(self):
        cdef Queue queue = self.queue
        if queue is None:
            return
        cdef bint is_home = self.home is not None and same_stream(self.home, queue.latest)
        if is_home and (not queue.has_launches() or queue.keep_spare(self)):
            return
        if queue.is_captured(queue.latest):
            queue.released.append(self.held)
        elif is_home:
            queue.settle()
        else:
            queue.finish()

    cdef object as_array(self, tuple shape, dtype):
        """Most buffers are seen only by our kernels, so CuPy's array is made when it is first asked for."""
        self.extremes = None
        if not self.is_array:
            array = self.queue.array_type(shape, dtype, self.held)
            self.held, self.is_array = array, True
        return self.held
