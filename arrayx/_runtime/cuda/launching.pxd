cimport cython
from cpython.object cimport PyObject
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport uint64_t

from arrayx._runtime.host.interpreter cimport MOST_AXES

cdef enum:
    BATCHED_UP_TO = 1 << 22  # elements; the GPU should start on more at once
    LONGEST_BATCH = 128  # launches
    BATCH_BYTES = 48 << 10  # of their arguments
    MOST_GRAPHS = 512
    LONGEST_CHAIN = 8  # launches, whose shared memory adds up
    MOST_CHAINS = 256
    MOST_SPARES = 64

cdef struct Driver:
    int (*launch)(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,
                  void**) noexcept nogil
    int (*get_context)(void**) noexcept nogil
    int (*push_context)(void*) noexcept nogil
    int (*pop_context)(void**) noexcept nogil
    int (*record_event)(void*, void*) noexcept nogil
    int (*wait_for_event)(void*, void*, unsigned) noexcept nogil
    int (*finish_event)(void*) noexcept nogil
    int (*finish_stream)(void*) noexcept nogil
    int (*download)(void*, void*, size_t, void*) noexcept nogil
    int (*is_capturing)(void*, int*) noexcept nogil
    int (*new_graph)(void**, unsigned) noexcept nogil
    int (*add_node)(void**, void*, void**, size_t, void*) noexcept nogil
    int (*instantiate)(void**, void*, uint64_t) noexcept nogil
    int (*patch_node)(void*, void*, void*) noexcept nogil
    int (*replay)(void*, void*) noexcept nogil
    int (*destroy_executable)(void*) noexcept nogil
    int (*destroy_graph)(void*) noexcept nogil

cdef struct Launch:  # of a kernel that takes one struct
    void* function
    unsigned across, down  # blocks
    int nbytes, start  # of that struct, and its place in a batch

cdef struct Batch:
    int count, used
    Launch[<int>LONGEST_BATCH] launches
    char[<int>BATCH_BYTES] arguments

cdef struct Graph:
    uint64_t hash
    int sightings
    void* handle
    void* executable
    Batch* latest  # that it ran
    void* nodes[<int>LONGEST_BATCH]

cdef struct Chain:
    int count, sightings
    Launch[<int>LONGEST_CHAIN] links
    void* function  # that runs them all

cdef struct Spare:  # memory that was dropped while launches waited
    PyObject* pointer  # CuPy's
    char* data
    Py_ssize_t nbytes

cdef struct Operands:  # of one launch: the loads, then the stores, then the iotas
    int ndim
    uint64_t reduced  # a bit for each axis
    Py_ssize_t* shape
    Py_ssize_t* strides  # in elements, `ndim` for each operand
    Py_ssize_t* spans  # likewise: those of its box, as `within` in `prelude.cuh` takes them, or 0 for a whole axis
    char** data  # of the loads and the stores, and then of the scalars, which are on the host

cdef struct Geometry:
    int arrangement
    int ndim, kept, inner  # the kept axes come first; a thread's pack lies along `inner`
    int walks, width, rounds, held
    bint whole_rows, wide
    Py_ssize_t outputs, items
    Py_ssize_t[MOST_AXES] shape
    Py_ssize_t* strides  # `ndim` for each distinct walk
    Py_ssize_t* spans  # likewise
    int* walk_of  # each operand

cdef struct Traits:  # what a kernel's geometry depends on besides its operands
    int loads, stores, iotas
    int* itemsizes  # of the loads, the stores and the scalars
    int* late  # for each store, whether its value needs a finished reduction
    int reductions
    bint two_passes, is_long, is_busy


@cython.final
@cython.no_gc
cdef class Stream:
    cdef object theirs  # CuPy's
    cdef void* handle
    cdef uint64_t thread


@cython.final
@cython.no_gc
cdef class Queue:
    cdef Driver driver
    cdef void* context
    cdef void* event
    cdef Stream latest
    cdef list released  # memory that was dropped while the host could not wait
    cdef object current_stream, allocator, array_type, error_type, chain_kernel
    cdef Batch waiting, leaving  # for the latest stream
    cdef PyThread_type_lock gate  # held while a batch leaves
    cdef int turns  # that have begun and not ended
    cdef int failure  # of a batch, which has yet to be raised
    cdef Graph[<int>MOST_GRAPHS] graphs
    cdef int longest  # that the batch which waits may become
    cdef Chain[<int>MOST_CHAINS] chains
    cdef Chain* wanted  # which has no kernel yet
    cdef dict chain_kernels  # by their places among those
    cdef readonly uint64_t replays, chained  # graphs, and launches that shared a kernel
    cdef Spare[<int>MOST_SPARES] spares
    cdef int spare_count
    cdef Py_ssize_t spare_bytes

    cdef int check(self, int status) except -1
    cdef int push(self) noexcept
    cdef void pop(self, int pushed) noexcept
    cdef bint is_captured(self, Stream stream) noexcept
    cdef int submit(self, Stream stream, const Launch* launch, const char* argument) except -1
    cdef inline bint has_launches(self) noexcept
    cdef void flush(self) noexcept
    cdef void send(self) noexcept
    cdef void settle(self) noexcept
    cdef bint keep_spare(self, Memory memory) noexcept
    cdef int mark(self) noexcept
    cdef int follow(self, Stream stream) noexcept
    cdef Stream stream(self)
    cdef Stream enter(self, int* pushed)
    cdef void leave(self, Stream stream, int pushed) noexcept
    cdef int finish(self) noexcept
    cdef Memory allocate(self, Stream stream, Py_ssize_t nbytes)
    cdef Memory hold(self, array)
    cdef int launch(self, void* function, unsigned blocks, const char* argument, int nbytes) except -1
    cdef int read(self, char* target, char* source, size_t nbytes) except -1


@cython.final
@cython.no_gc
cdef class Memory:
    cdef Queue queue
    cdef Stream home
    cdef object held
    cdef bint is_array
    cdef bint is_shared  # whether another library has been able to reach it
    cdef Py_ssize_t nbytes  # if the queue has allocated it
    cdef tuple extremes  # of the integers that were uploaded, until anything may have written to them
    cdef char* data

    cdef object as_array(self, tuple shape, dtype)


@cython.final
@cython.no_gc
cdef class Kernel:
    cdef Traits traits
    cdef int scalars, scalar_bytes
    cdef dict variants
    cdef bytes latest_key
    cdef tuple latest
    cdef object build

    cdef bint choose_variant(self, const Geometry* g, bytes key) except -1
    cdef int launch(self, Queue queue, Stream stream, const Operands* operands) except -1
