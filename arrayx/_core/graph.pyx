"""Nodes, the storages that point at them, and what a call runs under."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from cpython.pythread cimport WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from arrayx._core.elements cimport (
    DTYPES, INLINE_AXES, ITEMSIZE, Layout, UINT8, Value, as_tuple, broadcast_layout, compose, copy_inline, copy_layout,
    free_layout, narrow, order_as_c, resized, same_elements, set_layout, start_layout,
)
from arrayx._core.profile cimport line_now, note_launch, profiling
from arrayx._core.python_api cimport (
    MOST_RECYCLED, Recycler, is_weakly_held, likely, recycle, references, reuse, set_references, start_recycling,
    take_reference, this_thread, unlikely,
)
from arrayx._runtime.cuda.launching cimport Memory, Queue, Stream
from arrayx._runtime.host.interpreter cimport MOST_AXES, Tier
from arrayx._runtime.host.pool cimport Block, allocate

from arrayx._config.settings import variable as settings_variable
from arrayx._config.system import register_at_fork
from arrayx._core import signatures
from arrayx._ir import float_errors
from arrayx._ir.device import CPU
from arrayx._runtime.base import MutableBackend
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.resolution import default as default_device

cnp.import_array()

include "graph/context.pxi"
include "graph/lock.pxi"
include "graph/node.pxi"
include "graph/pushing.pxi"
include "graph/storage.pxi"
include "graph/recycling.pxi"
