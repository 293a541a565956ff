"""The profiler's record and its spans. The other modules call them only behind the flag `profiling`."""

cimport cython
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from cpython.ref cimport Py_XDECREF
from libc.stdint cimport int64_t

from arrayx._core.elements cimport resized
from arrayx._core.python_api cimport this_thread, unlikely

include "profile/recording.pxi"
include "profile/spans.pxi"
