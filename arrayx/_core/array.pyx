"""Arrays and the operations that record on them. `array_type.pxi` is the face of the other parts.

Any call into Python, and any release of an object that another library made, may run a signal handler, a finalizer or
another thread, which may use arrayx. So each function settles what needs Python first, and then looks again.
"""

cimport cython
cimport numpy as cnp
from cpython.contextvars cimport get_value
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_AsSsize_t
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from cpython.slice cimport PySlice_Unpack
from libc.stdint cimport int64_t, uint64_t, uint8_t
from libc.stdlib cimport llabs
from libc.string cimport memcmp, memcpy, memset

from arrayx._core.elements cimport (
    APART, BOOL, COMPLEX64, DTYPES, Extent, FLOAT32, FLOAT64, FLOAT64_SCALAR, INLINE_AXES, INT64, INT8, ITEMSIZE,
    Layout, NO_TYPE, OPERAND_TYPES, Overlap, TANGLED, TYPE_COUNT, UINT64, Value, WEAK_FLOAT, WEAK_INT, as_tuple,
    broadcasts_to, checked_code, checked_size, code_of, convert, copy_inline, copy_layout, find_extent, find_strides,
    free_layout, from_sequence, is_complex, is_contiguous, is_half, is_integer, lies_within, may_repeat, narrow,
    order_as_c, overlap, python_scalar, read_assigned, read_scalar, reserve, same_elements, same_shape, scalar_type,
    set_layout, start_layout, stretch,
)
from arrayx._core.execute cimport (
    BoundStore, MOST_WEIGHT_OF_ONE, RELEASES_FROM, described_work, evaluate, evaluate_all, evaluate_batch, find_length,
    is_ready_to_write, keep_bounds, last_wrote, make_private, make_room, may_wait_for_peers, native_buffer, run_store,
    store_node, takes_stack, value_of, write_part,
)
from arrayx._core.graph cimport (
    BUFFER, BUFFER_KIND, CALL, CAST_KIND, COMPRESS_KIND, Callee, Edge, GATHER_KIND, HOST, INDEX, Kind, LOOKUP_KIND, MAP,
    MOST_PUSHES, Node, ORIGIN_KIND, PART_KINDS, Place, REDUCTION, SCALAR, SCALAR_KIND, SMALL_BYTES, Settings, Storage,
    UPDATE, VIEW, VIEW_KIND, add_input, as_type, check_unfrozen, concat_node, count_launch, default_place, general,
    input_of, is_rearrangement, is_shared, is_temporary, kind_of, leave_ledger, map_node, memory_on, nbytes_of,
    new_buffer, new_node, new_storage, node_like, node_on, place_of, point_at, pushed, scalar_node, settings,
    small_storage, stays, storage_on, the_lock, view_node,
)
from arrayx._core.profile cimport (
    CALLING, IN_LIBRARY, LineCosts, Span, WAITING, begin, begin_call, code_of_frame, end, end_call, end_on_gpu,
    instruction_of, is_new_call, line_now, note_indexing, note_library, note_wait, present_span, profiling, recording,
    running_frame, start_alone_on_gpu,
)
from arrayx._core.python_api cimport (
    Recycler, context_value, export_buffer, exporter_of, expose_slot, likely, new_instance, new_ndarray, new_scalar,
    plain_integer, plain_slice, product_overflows, raise_if_set, recycle, references, remembered_item, reuse,
    set_member, set_name, start_recycling, sum_overflows, tuple_items, tuple_size, unlikely,
)
from arrayx._runtime.cuda.launching cimport BATCHED_UP_TO, Memory, Queue
from arrayx._runtime.host.interpreter cimport (
    ASSEMBLED_AXES, Blame, ERROR_KINDS, GATHER, Index, Lookup, MOST_AXES, MOST_LOOKUPS, Motion, Routine, SCATTER,
    SmallReducer, Tally, are_in_bounds, cast_loop, check_errors, chosen_positions, copy_elements, count_chosen,
    forget_errors, is_blamed, move_by_indices, move_elements, raised_errors,
)

import atexit
import warnings
from types import MethodDescriptorType, WrapperDescriptorType

import numpy as np

from arrayx._codegen.lowering import routine as routine_of
from arrayx._core import faults, float_errors, signatures
from arrayx._core.profile import INDEXING
from arrayx._ir.dtypes import ALL, QUIET
from arrayx._ir.float_errors import suspects
from arrayx._ir.ops import is_exact
from arrayx._ir.view import View
from arrayx._runtime.cuda import entry
from arrayx._runtime.host import interpreter

cnp.import_array()

include "array/access.pxi"
include "array/order.pxi"
include "array/sharing.pxi"
include "array/errstate.pxi"
include "array/rules.pxi"
include "array/small.pxi"
include "array/elementwise.pxi"
include "array/reducing.pxi"
include "array/assigning.pxi"
include "array/joining.pxi"
include "array/masks.pxi"
include "array/gathering.pxi"
include "array/indexing.pxi"
include "array/shuffling.pxi"
include "array/cuda_indexing.pxi"
include "array/products.pxi"
include "array/array_type.pxi"
include "array/bound_writes.pxi"
include "array/timed_calls.pxi"
