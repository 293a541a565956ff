"""Public functions whose common calls never leave the core, and those of NumPy's that are forwarded."""

cimport numpy as cnp
from cpython.object cimport PyObject

from arrayx._core.array cimport (
    Array, Op, Reducer, SURELY_FITS, WHERE, alias_of, aliasing, apply_into, apply_op, apply_where, as_numpy_scalar,
    assign, copy_in_order, copy_of, filled, find_own_order, flipped, is_array, is_dense, join_arrays, keeps_order, lend,
    multiply_matrices, new_array, noting_reads, numpy_array_type, op_named, own_operand, plain_lengths, reduce_array,
    reduce_masked, require_length, reshape_array, reshaped, restored, roll_array, traps_errors,
)
from arrayx._core.elements cimport (
    FLOAT64, FLOAT64_SCALAR, INLINE_AXES, INT64, NO_TYPE, Value, WEAK_INT, checked_size, code_of, is_complex,
    read_scalar, same_shape, scalar_type,
)
from arrayx._core.execute cimport make_room
from arrayx._core.graph cimport HOST, Place, SMALL_BYTES, Storage, default_place, general, storage_on
from arrayx._core.profile cimport (
    CALLING, Span, begin, begin_call, declined, end, end_call, is_new_call, line_now, note_library, profiling,
)
from arrayx._core.python_api cimport (
    attribute_of_type, call_by_vectorcall, is_unnamed_argument, plain_integer, positional_count, tuple_items,
    tuple_size, unlikely, use_vectorcall, vectorcall,
)
from arrayx._runtime.host.interpreter cimport MOST_AXES
from arrayx._runtime.host.pool cimport call_with_pool, is_worth_lending

from functools import update_wrapper
from types import MethodType

import numpy as np

from arrayx._core import signatures
from arrayx._ir.device import CPU, Device

cnp.import_array()

include "functions/forwarding.pxi"
include "functions/functions.pxi"
include "functions/dropin.pxi"
