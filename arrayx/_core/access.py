"""Making arrays from nodes and buffers, and getting at what an array holds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from arrayx._config.counters import count, count_transfer
from arrayx._config.settings import current
from arrayx._core.array import Array, Window
from arrayx._core.evaluate import evaluate
from arrayx._core.pending import buffer_node
from arrayx._core.record import record
from arrayx._core.storage import Storage, copied, pin, prefetched, view_node
from arrayx._ir.device import CPU, Device, is_gpu
from arrayx._ir.dtypes import DType, real_of
from arrayx._ir.node import Form, Node, form_of
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View
from arrayx._runtime.base import Buffer, MutableBackend, Operand
from arrayx._runtime.discovery import HOST, backend_of
from arrayx._runtime.host.backend import FUSE_FROM

_new = object.__new__


@lru_cache(maxsize=1 << 14)
def _host_form(shape: Shape, dtype: DType) -> Form:
    return form_of("buffer", None, shape, dtype, CPU)


def form_seen(whole: Form, window: Window | None) -> Form:
    if window is None:
        return whole.computed
    dtype = real_of(whole.dtype) if window.part else whole.dtype
    return form_of("buffer", None, window.view.shape, dtype, whole.device)


def from_host(values: np.ndarray, committed: bool, form: Form | None = None) -> Array:
    """A small `cpu` array that aliases `values`. A caller that has its form saves a look-up."""
    x = _new(Array)
    x._host = values
    x._form = form or _host_form(values.shape, values.dtype)
    x._committed = committed
    return x


def from_storage(storage: Storage, committed: bool, window: Window | None = None, form: Form | None = None) -> Array:
    x = _new(Array)
    x._host = None
    x._form = form or form_seen(storage._node.form, window)
    x._base = storage
    x._window = window
    x._committed = committed
    return x


def from_node(node: Node, committed: bool) -> Array:
    """An array that is its own storage."""
    x = _new(Array)
    x._node = node
    x._loans = ()
    x._host = x._base = x._window = None
    x._form = node.form.computed
    x._committed = committed
    return x


def from_buffer(data: Buffer, device: Device, committed: bool) -> Array:
    """An array that takes over a C-ordered buffer which nobody else holds."""
    if device is CPU and data.size < FUSE_FROM and current().fuse != "always":
        return from_host(data, committed)
    return from_node(buffer_node(data, device), committed)


def from_shared(native: Any, device: Device, committed: bool, writable: bool = True) -> Array:
    """An array that aliases a NumPy or CuPy array which others may read and write."""
    if device is CPU and native.size < FUSE_FROM:
        return from_host(native.view(), committed)
    backend = backend_of(device)
    assert isinstance(backend, MutableBackend)
    if native.size == 0:
        return from_buffer(backend.empty(native.shape, native.dtype), device, committed)
    buffer, view = backend.adopt(native)
    storage = Storage()
    storage._node, storage._loans = buffer_node(buffer, device), (None,)
    return from_storage(storage, committed, Window(view, None, writable))


def alias(x: Array, committed: bool) -> Array:
    if x._host is not None:
        return from_host(x._host, committed, x._form)
    return from_storage(x._storage, committed, x._window, x._form)


def is_pending(x: Array) -> bool:
    return x._host is None and x._storage._node.data is None


def is_writable(x: Array) -> bool:
    return bool(x._host.flags.writeable) if x._host is not None else x._window is None or x._window.writable


def is_lent(x: Array) -> bool:
    """Whether `node_of(x)` reads memory that may change, so that its users must run at once."""
    return x._host is None and bool(x._storage._loans) and x._storage._node.form.size >= FUSE_FROM


def runs_in_numpy(device: Device, size: int) -> bool:
    """Whether work on so many elements skips the graph."""
    return device is CPU and ((fuse := current().fuse) == "never" or (size < FUSE_FROM and fuse != "always"))


def view_of(x: Array) -> View | None:
    return None if x._window is None else x._window.view


def node_of(x: Array) -> Node:
    """A node with the values that `x` has now. Small memory that may change is snapshotted."""
    if x._host is not None:
        return buffer_node(np.array(x._host, order="C"), CPU)
    storage = x._storage
    node, window = storage._node, x._window
    if storage._loans and not is_lent(x):
        node = buffer_node(node.data.copy(), CPU) if node.device is CPU else copied(node)
    if window is None:
        return node
    node = view_node(node, window.view)
    return record(window.part, (node,), None, node.shape, x.dtype, node.device) if window.part else node


def lasting_node(x: Array) -> Node:
    """Like `node_of`, and safe to keep."""
    return copied(node_of(x)) if is_lent(x) else node_of(x)


def copy(x: Array) -> Array:
    if x._host is not None and current().shortcut:
        return from_host(x._host.copy(), x._committed, x._form)
    device, size = x._form.device, x._form.size
    if size == 0:
        return from_buffer(backend_of(device).empty(x.shape, x.dtype), device, x._committed)
    if device is CPU and not is_pending(x) and (x._host is not None or runs_in_numpy(CPU, size)):
        count("launches")
        return from_buffer(np.array(to_numpy(x), order="C"), CPU, x._committed)
    return from_node(lasting_node(x), x._committed)


def operands_of(arrays: Sequence[Array]) -> list[Operand]:
    """Compute the arrays together, and return their buffers. These are good until the next evaluation."""
    if stored := [x for x in arrays if x._host is None]:
        if any(x._window is not None and x._window.part for x in stored):
            return operands_of([copy(x) if x._host is None and x._window and x._window.part else x for x in arrays])
        evaluate([x._storage._node for x in stored])
    return [(x._host, None) if x._host is not None else (x._storage._node.data, view_of(x)) for x in arrays]


def part_of(native: Any, window: Window | None) -> Any:
    return getattr(native, window.part) if window is not None and window.part else native


def to_numpy(x: Array, implicit: bool = False) -> np.ndarray:
    """The values on the host, to be used at once: they may alias the array's memory."""
    if x._host is not None:
        return x._host  # type: ignore[no-any-return]
    storage, device = x._storage, x.device
    if device is not CPU and (finish := prefetched.get(storage._node)) is not None:
        return np.array(part_of(HOST.window(finish(), view_of(x)), x._window), order="C")
    if is_gpu(device) and x.size > 1:
        count_transfer(implicit, device, CPU)
    if (element := _element(x)) is not None:
        return element
    evaluate([storage._node])
    small = device is CPU and storage._node.data.size < FUSE_FROM and current().fuse != "always"
    if small:
        pin(storage)
    values: np.ndarray = part_of(backend_of(device).download(storage._node.data, view_of(x)), x._window)
    if small:  # from now on it takes NumPy's short path
        values = values.view()
        if not is_writable(x):
            values.flags.writeable = False
        x._host = values
    return values


def _element(x: Array) -> np.ndarray | None:
    """One element picked from an array, read straight from that array's buffer."""
    node = x._storage._node
    inputs, form = node.inputs, node.form
    if not inputs or form.op != "view" or form.shape or x._window is not None or form.device is CPU:
        return None
    evaluate([inputs[0]])
    return backend_of(form.device).download(inputs[0].data, View((), (), inputs[1]))
