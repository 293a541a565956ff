"""Writing into arrays. The target never moves, and the value is read as if it had been copied first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayx._core import access, dispatch, engine, placement, views
from arrayx._core.engine import Array
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import is_same_kind, kind_of
from arrayx._ir.shapes import Shape, broadcasts_to
from arrayx._runtime.base import MutableBackend
from arrayx._runtime.discovery import backend_of


def check_writable(caller: str, x: Array) -> None:
    if not engine.is_writable(x):
        raise ValueError(
            f"{caller}: expected a writable array, got a read-only view such as a broadcast; copy() it first"
        )


def beside(caller: str, target: Array, value: Any) -> Any:
    """`value` as an operand that will not draw a call away from the target's device."""
    value = placement.operand(value, caller)
    if type(value) is Array and value.device is not target.device:
        placement.where_to_run(caller, [target, value])  # refuses two committed devices
        return placement.brought(value, target.device, target.committed)
    return value


def fitted(caller: str, target: Array, value: Any, shape: Shape) -> Array:
    """`value` on the target's device, with its dtype, and ready to broadcast to `shape`."""
    check_writable(caller, target)
    value, dtype = beside(caller, target, value), target.dtype
    if kind_of(dtype) in "iuf" and (value.dtype.kind == "c" if hasattr(value, "dtype") else type(value) is complex):
        raise TypeError(f"{caller}: expected a real value for a {dtype} array, got a complex one; take its real part")
    if type(value) is not Array:
        if not np.ndim(value):
            return dispatch.fill(
                (), value.item() if hasattr(value, "item") else value, dtype, dispatch.place_of(target)
            )
        value = placement.brought(value, target.device, target.committed)
    given = value.shape
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = views.along(value, 0, 0)
    if not broadcasts_to(value.shape, shape):
        raise ValueError(f"{caller}: expected a value that broadcasts to shape {shape}, got shape {given}")
    return engine.cast(value, dtype)


def assign(target: Array, value: Any, caller: str = "assignment") -> None:
    """`target[...] = value`."""
    if engine.try_assign(target, value):
        return
    value = fitted(caller, target, value, target.shape)
    if (part := engine.part_of(target)) is None:
        _assign_fitted(target, value)
    elif engine.is_lent(target):
        scatter(target, [], value)
    else:
        with engine.lock:  # the other part is written back, so no thread may write it meanwhile
            whole = views.part(target, None)
            parts = (value, views.part(whole, "imag")) if part == "real" else (views.part(whole, "real"), value)
            _assign_fitted(whole, dispatch.elementwise("complex", *parts))


def _assign_fitted(target: Array, value: Array) -> None:
    if not engine.try_assign(target, value):
        raise ValueError(f"assignment: expected the target to keep its shape {target.shape} during the call")


def assign_where(target: Array, mask: Array, value: Array) -> bool:
    """Write as a `where`, which fuses and needs no wait. False if others could write the elements that it skips."""
    with engine.lock:
        if engine.is_lent(target):
            return False
        assign(target, dispatch.elementwise("where", mask, value, target))
    return True


def update(caller: str, target: Array, result: Array) -> Array:
    """Finish an in-place operator, which may change neither the shape nor the kind of dtype."""
    if result.shape != target.shape:
        raise ValueError(f"{caller}: expected an in-place result of shape {target.shape}, got {result.shape}")
    if not is_same_kind(result.dtype, target.dtype):
        raise TypeError(
            f"{caller}: expected an in-place result that fits {target.dtype}, got {result.dtype}; "
            "use the plain operator, or cast first"
        )
    assign(target, engine.cast(result, target.dtype), caller)
    return target


def scatter(target: Array, indices: Sequence[Array], values: Array) -> None:
    """`target[indices] = values` along the leading axes. The caller has made repeated indices agree."""
    backend = backend_of(target.device)
    with engine.lock:
        if not isinstance(backend, MutableBackend):
            assign(target, dispatch.call("scatter", target, values, *indices)[0])
            return
        # Anything that could alias the target gets memory of its own first.
        arrays = [
            engine.copy(x) if engine.share_storage(x, target) or engine.is_lent(x) else x for x in (*indices, values)
        ]
        engine.compute_together(arrays)
        loan = engine.Loan(target)
        *positions, source = access.operands_of(arrays)
        if target.device is CPU:
            backend.launch(engine.lend(target).__setitem__, (*[index for index, _ in positions], ...), source[0])
        else:
            native = access.seen_part(backend.native(*engine.operand_of(target)), target)
            backend.launch(backend.scatter, native, positions, source)
        del loan
