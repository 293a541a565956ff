"""All that runs on every launch on a GPU. The driver's functions arrive as addresses, so this needs no CUDA toolkit."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.pythread cimport (
    NOWAIT_LOCK, WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.stdlib cimport free, llabs, malloc
from libc.string cimport memcmp, memcpy, memset

from arrayx._runtime.host.interpreter cimport MOST_AXES

from arrayx._runtime.cuda import entry


cdef extern from "lists.h":
    pass

cdef extern from "Python.h":
    uint64_t this_thread "PyThreadState_GetID(PyThreadState_Get())"

cdef Py_ssize_t BLOCK = entry.BLOCK, PARTIAL_BYTES = entry.PARTIAL_BYTES


cdef void* checked(void* memory) except NULL:
    if memory == NULL:
        raise MemoryError
    return memory


include "replay.pxi"
include "chains.pxi"
include "queue.pxi"
include "geometry.pxi"
include "kernel.pxi"
