"""Writing into arrays. The target never moves, and the value is read as if it had been copied first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayx._config.counters import count
from arrayx._config.settings import current
from arrayx._core import access, dispatch, placement, storage, views
from arrayx._core.array import Array
from arrayx._core.evaluate import evaluate
from arrayx._core.pending import lock
from arrayx._ir.dtypes import QUIET
from arrayx._ir.shapes import Shape, broadcasts_to
from arrayx._runtime.base import MutableBackend
from arrayx._runtime.discovery import HOST, backend_of


def check_writable(caller: str, x: Array) -> None:
    if not access.is_writable(x):
        raise ValueError(
            f"{caller}: expected a writable array, got a read-only view such as a broadcast; copy() it first"
        )


def beside(caller: str, target: Array, value: Any) -> Any:
    """`value` as an operand that will not draw a call away from the target's device."""
    value = placement.operand(value, caller)
    if type(value) is Array and value._form.device is not target._form.device:
        placement.where_to_run(caller, [target, value])  # refuses two committed devices
        return placement.brought(value, target.device, target._committed)
    return value


def fitted(caller: str, target: Array, value: Any, shape: Shape) -> Array:
    """`value` on the target's device, with its dtype, and ready to broadcast to `shape`."""
    check_writable(caller, target)
    value, dtype = beside(caller, target, value), target.dtype
    if dtype.kind in "iuf" and (value.dtype.kind == "c" if hasattr(value, "dtype") else type(value) is complex):
        raise TypeError(f"{caller}: expected a real value for a {dtype} array, got a complex one; take its real part")
    if type(value) is not Array:
        if not np.ndim(value):
            return dispatch.fill(
                (), value.item() if hasattr(value, "item") else value, dtype, dispatch.place_of(target)
            )
        value = placement.brought(value, target.device, target._committed)
    given = value.shape
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = views.along(value, 0, 0)
    if not broadcasts_to(value.shape, shape):
        raise ValueError(f"{caller}: expected a value that broadcasts to shape {shape}, got shape {given}")
    return dispatch.cast(value, dtype)


def assign(target: Array, value: Any, caller: str = "assignment") -> None:
    """`target[...] = value`."""
    fits = type(value) is Array and value._form is target._form and access.is_writable(target)
    _assign(target, value if fits else fitted(caller, target, value, target.shape))


def _assign(target: Array, value: Array) -> None:
    if not target._form.size:
        return
    if target._host is not None:
        _assign_in_numpy(target._host, access.to_numpy(value))
        return
    cell, window = target._storage, target._window
    if value._host is None and value._storage is cell and value._window == window:
        return  # what `x[i] += y` ends with
    if (window is not None or cell._loans) and access.runs_in_numpy(target.device, target.size):
        values = access.to_numpy(value)
        with lock:
            storage.make_private(cell)
            _assign_in_numpy(access.part_of(HOST.window(cell._node.data, access.view_of(target)), window), values)
        return
    if window is not None and window.part:
        whole = access.from_storage(cell, target._committed, window._replace(part=None))
        parts = (value, views.part(whole, "imag")) if window.part == "real" else (views.part(whole, "real"), value)
        value = dispatch.elementwise("complex", *parts)
    storage.write(cell, access.view_of(target), access.lasting_node(value))
    if current().fuse == "never":
        evaluate([cell._node])


def _assign_in_numpy(target: np.ndarray, values: np.ndarray) -> None:
    count("launches")
    QUIET.copy().run(np.copyto, target, values.copy() if np.may_share_memory(target, values) else values)


def update(caller: str, target: Array, result: Array) -> Array:
    """Finish an in-place operator, which may change neither the shape nor the kind of dtype."""
    got, form = result._form, target._form
    if got.shape != form.shape:
        raise ValueError(f"{caller}: expected an in-place result of shape {target.shape}, got {result.shape}")
    if got.dtype != form.dtype and not np.can_cast(got.dtype, form.dtype, "same_kind"):
        raise TypeError(
            f"{caller}: expected an in-place result that fits {target.dtype}, got {result.dtype}; "
            "use the plain operator, or cast first"
        )
    check_writable(caller, target)
    _assign(target, dispatch.cast(result, form.dtype))
    return target


def scatter(target: Array, indices: Sequence[Array], values: Array) -> None:
    """`target[indices] = values` along the leading axes. The caller has made repeated indices agree."""
    if target._host is not None:
        count("launches")
        target._host[tuple(access.to_numpy(index).copy() for index in indices)] = access.to_numpy(values).copy()
        return
    cell, window = target._storage, target._window
    if not isinstance(backend_of(target.device), MutableBackend):
        assign(target, dispatch.call("scatter", target, values, *indices)[0])
    elif window is not None and window.part:
        whole = access.copy(target)
        scatter(whole, indices, values)
        assign(target, whole)
    else:
        # Anything that could alias the target gets a storage of its own first.
        suspect = [bool(cell._loans) or (x._host is None and x._storage is cell) for x in (*indices, values)]
        arrays = [access.copy(x) if aliased else x for x, aliased in zip((*indices, values), suspect, strict=True)]
        evaluate([x._storage._node for x in arrays if x._host is None])
        storage.make_private(cell)
        *positions, source = access.operands_of(arrays)
        storage.scatter(cell, access.view_of(target), positions, source)
