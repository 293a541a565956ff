"""What an element is, and where it lies."""

cimport numpy as cnp
from cpython.complex cimport PyComplex_FromDoubles, PyComplex_ImagAsDouble, PyComplex_RealAsDouble
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Malloc, PyMem_Realloc
from cpython.number cimport PyNumber_AsSsize_t
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from arrayx._core.python_api cimport product_overflows, scalar_value, sum_overflows, unlikely
from arrayx._runtime.host.interpreter cimport MOST_AXES

import numpy as np

from arrayx._core import faults
from arrayx._ir.dtypes import ALL, HALVES, SUPPORTED

cnp.import_array()

include "elements/scalars.pxi"
include "elements/strides.pxi"
include "elements/overlap.pxi"
