"""Running pending nodes: regions, remembered plans, launches, writes, and the bounds on what may wait."""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_Free
from cpython.object cimport PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX, PY_SSIZE_T_MIN
from cpython.ref cimport Py_INCREF, Py_XDECREF
from cpython.slice cimport PySlice_AdjustIndices
from libc.stdint cimport int64_t, int8_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcmp, memcpy, memset

from arrayx._core.elements cimport (
    ALIGNED, APART, BOOL, Box, DTYPES, Extent, INLINE_AXES, INT64, ITEMSIZE, Layout, NO_TYPE, Overlap, TANGLED, Value,
    as_tuple, checked_code, checked_size, code_of, copy_inline, copy_layout, find_box, is_contiguous, may_repeat,
    narrow, overlap, read_scalar, resized, same_elements, scalar_type, set_layout, start_layout,
)
from arrayx._core.graph cimport (
    BUFFER, CALL, CAST_KIND, Callee, Edge, Forwarding, HOST, INDEX, Kind, MAP, Node, ORIGIN_KIND, Place,
    REDUCTION, REPLACE_KIND, SCALAR, SCALAR_KIND, STORE, STORE_KIND, Settings, Storage, UPDATE, UPDATE_KIND, VIEW,
    VIEW_KIND, account_for, add_input, become_buffer, check_unfrozen, drop_inputs, enter_ledger, input_of, is_fill,
    is_read_by_gather, is_shared, is_temporary, latest_settings, leave_ledger, nbytes_of, new_buffer, new_node,
    new_storage, node_on, numbered_kinds, operand_under, orphans, point_at, promises, pushed, scalar_node, settings,
    stays, take_buffer, the_lock, view_node, whole_view, window,
)
from arrayx._core.profile cimport (
    COMPILING, LAUNCHING, LineCosts, MOST_SHARES, Shares, Span, begin, end, end_on_gpu, leave, line_now, present_span,
    profiling, recording, start_on_gpu,
)
from arrayx._core.python_api cimport new_ndarray, new_owner, new_scalar, references, trailing_zeros, unlikely
from arrayx._runtime.cuda.launching cimport Kernel, Memory, Operands, Queue, Stream
from arrayx._runtime.host.interpreter cimport (
    ASSEMBLED_AXES, Assembly, Blame, ERROR_KINDS, GATHER, Index, LazyStore, Lookup, MOST_AXES, MOST_LOOKUPS, NEVER,
    Piece, Program, READY, SCATTER, Space, Tally, Tier, are_in_bounds, copy_elements, count_chosen, gather_on_threads,
    is_blamed, move_by_indices, move_elements,
)
from arrayx._runtime.host.pool cimport Block, allocate

from arrayx._config.system import register_at_fork
from arrayx._core import faults, float_errors
from arrayx._core.graph import lock
from arrayx._ir.program import Step
from arrayx._ir.sharding import CHEAP_TO_GATHER
from arrayx._runtime.signals import uninterrupted
from arrayx._schedule import plans as planner

cnp.import_array()

include "execute/capture.pxi"
include "execute/binding.pxi"
include "execute/host_launches.pxi"
include "execute/evaluate.pxi"
include "execute/cuda_launches.pxi"
include "execute/calls.pxi"
include "execute/bounds.pxi"
include "execute/peers.pxi"
include "execute/updates.pxi"
include "execute/fusing.pxi"
include "execute/timed_plans.pxi"
include "execute/bound_stores.pxi"
include "execute/bound_plans.pxi"
include "execute/bound_selections.pxi"
