"""All that runs on every call: arrays, recording, remembered rules and plans, writes and launches.

Python decides and this module remembers. It is one extension so that its parts can inline each other. Each file uses
only those above it, except that `Array` and `Node` are known throughout, and `array.pxi` is the face of them all.
The profiler comes last, and is called from throughout, always behind the flag `profiling`.

Any call into Python, and any release of an object that another library made, may run a signal handler, a finalizer or
another thread, which may use arrayx. So each function settles what needs Python first, and then looks again.
"""

cimport cython
cimport numpy as cnp
from cpython.complex cimport PyComplex_FromDoubles, PyComplex_ImagAsDouble, PyComplex_RealAsDouble
from cpython.contextvars cimport get_value
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Malloc, PyMem_Realloc
from cpython.number cimport PyNumber_AsSsize_t
from cpython.object cimport PyObject, PyObject_Call
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.slice cimport PySlice_Unpack
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.math cimport M_PI, exp, fabs, floor, lgamma, log, log1p, sqrt
from libc.stdint cimport int8_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport labs
from libc.string cimport memcmp, memcpy, memset

from arrayx._runtime.cuda.launching cimport Kernel, Lane, Memory, Operands, Queue
from arrayx._runtime.host.interpreter cimport (
    ASSEMBLED_AXES,
    GATHER,
    MOST_AXES,
    MOST_LOOKUPS,
    NEVER,
    READY,
    SCATTER,
    Assembly,
    Index,
    Lookup,
    Motion,
    Piece,
    Program,
    Routine,
    Space,
    Tally,
    Tier,
    Totaller,
    are_in_bounds,
    cast_loop,
    chosen_positions,
    copy_elements,
    count_chosen,
    move_by_indices,
    move_elements,
)
from arrayx._runtime.host.pool cimport Block, allocate, call_with_pool

import os
from functools import update_wrapper
from inspect import signature
from types import MethodDescriptorType, MethodType, WrapperDescriptorType

import numpy as np

from arrayx._codegen import lowering
from arrayx._config.settings import variable as settings_variable
from arrayx._core import faults, signatures
from arrayx._ir.device import CPU, Device
from arrayx._ir.dtypes import ALL, QUIET
from arrayx._ir.formulas import coefficients, discrete, gamma
from arrayx._ir.ops import is_exact
from arrayx._ir.program import Step
from arrayx._ir.view import View
from arrayx._runtime.base import MutableBackend
from arrayx._runtime.cuda import entry
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host import interpreter
from arrayx._runtime.resolution import default as default_device
from arrayx._runtime.signals import uninterrupted
from arrayx._schedule import plans as planner


cdef extern from "lists.h":
    pass

cdef extern from "python_api.h":
    ctypedef uint64_t uint128 "unsigned __int128"
    bint likely "usually"(bint condition)  # these keep the common case of a hot path in a straight line
    bint unlikely "rarely"(bint condition)
    Py_ssize_t references "Py_REFCNT"(PyObject* value)
    PyObject* exporter_of "PyMemoryView_GET_BASE"(PyObject* memory)
    bint product_overflows "__builtin_mul_overflow"(Py_ssize_t a, Py_ssize_t b, Py_ssize_t* result)
    bint sum_overflows "__builtin_add_overflow"(Py_ssize_t a, Py_ssize_t b, Py_ssize_t* result)
    void* this_thread "(void*)PyThread_get_thread_ident"()
    object new_instance(object base, object kind, object no_arguments)
    bint plain_integer(PyObject* item, Py_ssize_t* value)
    Py_ssize_t plain_slice(PyObject* item, Py_ssize_t length, Py_ssize_t* start, Py_ssize_t* step)
    PyObject* context_value(object variable)
    PyObject** tuple_items(object items)
    Py_ssize_t tuple_size "Py_SIZE"(object items)
    int set_member(object kind, object name, object member) except -1
    int expose_slot(object kind, object name, object model) except -1
    void set_name(object kind, const char* name)
    void set_call(object kind, void* call)
    object new_ndarray(object dtype, int ndim, Py_ssize_t* shape, Py_ssize_t* strides, char* data, bint writable,
                       object base)
    bint is_weakly_held(PyObject* value)
    char* scalar_value(object scalar)
    int export_buffer(object exporter, Py_buffer* view, int flags) except -1
    object new_scalar(char* data, object dtype)
    enum:
        MOST_RECYCLED
    ctypedef struct Recycler:
        pass
    ctypedef void (*Destructor)(PyObject*) noexcept
    void start_recycling(Recycler* recycler, object kind, Destructor deallocate)
    void recycle(Recycler* recycler, PyObject* dead, Destructor empty)
    void set_references "Py_SET_REFCNT"(PyObject* value, Py_ssize_t count)
    object take_reference "(PyObject*)"(PyObject* owned)
    object reuse(Recycler* recycler, object no_arguments)
    PyObject* raise_if_set "PyErr_Occurred"() except *

cnp.import_array()

include "scalars.pxi"
include "layout.pxi"
include "overlap.pxi"
include "context.pxi"
include "node.pxi"
include "pushing.pxi"
include "capture.pxi"
include "binding.pxi"
include "launches.pxi"
include "evaluate.pxi"
include "cuda.pxi"
include "bounds.pxi"
include "storage.pxi"
include "updates.pxi"
include "fusing.pxi"
include "recycling.pxi"
include "access.pxi"
include "order.pxi"
include "sharing.pxi"
include "rules.pxi"
include "small.pxi"
include "elementwise.pxi"
include "reducing.pxi"
include "assigning.pxi"
include "joining.pxi"
include "masks.pxi"
include "gathering.pxi"
include "indexing.pxi"
include "shuffling.pxi"
include "picking.pxi"
include "library.pxi"
include "functions.pxi"
include "drawing.pxi"
include "array.pxi"
include "manners.pxi"
include "profiled_lines.pxi"
include "profiling.pxi"
