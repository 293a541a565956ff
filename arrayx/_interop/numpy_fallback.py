"""Running a NumPy function that arrayx lacks, on the host. Each such call is counted."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from arrayx._config.counters import count
from arrayx._core import access, engine, placement, views, writing
from arrayx._core.engine import Array
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import SUPPORTED, real_of
from arrayx._ir.view import View


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: mapped(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([mapped(function, item) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make([mapped(function, item) for item in value])
    return function(value)


def leaves(value: Any) -> list[Any]:
    """All that `mapped` would visit."""
    found: list[Any] = []
    mapped(found.append, value)
    return found


class _Mirror:
    """Host memory laid out as a storage on a device is, so that NumPy sees the same strides and overlaps.

    Only the elements of the arrays passed are copied, and pages that nothing touches cost nothing.
    """

    def __init__(self, x: Array) -> None:
        self.base = engine.whole_of(x)
        self.memory = np.empty(self.base.size, self.base.dtype)

    def load(self, x: Array) -> np.ndarray:
        (shape, strides, offset), size = engine.view_of(x), self.memory.itemsize
        raw = self.memory.view(np.uint8).data  # a buffer cannot say bfloat16
        placed = np.ndarray(shape, self.memory.dtype, raw, offset * size, [s * size for s in strides])
        values: np.ndarray = access.seen_part(placed, x)
        values[...] = access.to_numpy(x, implicit=True)
        values.flags.writeable = engine.is_writable(x)
        return values

    def view_for(self, values: np.ndarray) -> Array | None:
        """The view on the device of what `values` sees here, if there can be one."""
        dtype, (address, read_only) = self.memory.dtype, values.__array_interface__["data"]
        offset, rest = divmod(address - self.memory.ctypes.data, dtype.itemsize)
        parts = (
            {(real_of(dtype), 0): "real", (real_of(dtype), dtype.itemsize // 2): "imag"} if dtype.kind == "c" else {}
        )
        strides = [stride if n > 1 else 0 for n, stride in zip(values.shape, values.strides)]
        if (values.dtype, rest) not in [(dtype, 0), *parts] or any(stride % dtype.itemsize for stride in strides):
            return None
        view = View(values.shape, tuple([stride // dtype.itemsize for stride in strides]), offset)
        return engine.with_view(self.base, view, parts.get((values.dtype, rest)), not read_only)

    def frozen(self, view: np.ndarray) -> np.ndarray:
        """A view that has to stay on the host. No write would cross, so both sides refuse one while it lives."""
        weakref.finalize(self.memory, id, engine.Freeze(self.base)).atexit = False
        view.flags.writeable = False
        return view


def run(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Whatever the function writes reaches the arrays, and its results come back to their device."""
    seen: dict[int, tuple[Array, np.ndarray]] = {}
    mirrors: list[_Mirror] = []

    def mirror_of(x: Array) -> _Mirror:
        if not any(engine.share_storage(mirror.base, x) for mirror in mirrors):
            mirrors.append(_Mirror(x))
        return next(mirror for mirror in mirrors if engine.share_storage(mirror.base, x))

    def to_host(x: Any) -> Any:
        if not isinstance(x, Array):
            return x
        if id(x) not in seen:
            seen[id(x)] = x, engine.lend(x) if x.device is CPU else mirror_of(x).load(x)
        return seen[id(x)][1]

    host_args, host_kwargs = mapped(to_host, (args, kwargs))
    if not seen:  # they hide in some container of another type, and NumPy would only call us again
        return NotImplemented
    arrays = [placement.plain(x) for x, _ in seen.values()]
    device, committed = placement.where_to_run(getattr(function, "__name__", "numpy"), arrays)
    copies = [
        (x, values, values.tobytes()) for x, values in seen.values() if x.device is not CPU and engine.is_writable(x)
    ]
    count("fallbacks")
    result = function(*host_args, **host_kwargs)
    for x, values, before in copies:
        if values.tobytes() != before:
            writing.assign(placement.plain(x), values)
    given = {id(values): x for x, values in seen.values()} | {id(out): out for out in leaves(kwargs.get("out"))}

    upload = placement.upload if all(type(x) is Array for x, _ in seen.values()) else placement.upload_in_order

    def to_device(value: Any) -> Any:
        if id(value) in given or not isinstance(value, np.ndarray):
            return given.get(id(value), value)
        is_plain = type(value) is np.ndarray and value.dtype in SUPPORTED
        mirror = next((mirror for mirror in mirrors if np.may_share_memory(value, mirror.memory)), None)
        if not is_plain:
            return value if mirror is None else mirror.frozen(value)
        if mirror is not None and (view := mirror.view_for(value)) is not None:
            return view
        is_view = any(np.may_share_memory(value, values) for _, values in seen.values())
        if is_view and device is CPU and placement.is_addressable(value):
            return engine.from_shared(value, CPU, committed)
        copy = upload(placement.host_values(value, "numpy"), device, committed)
        if mirror is not None:
            engine.Freeze(mirror.base).last_as_long_as(copy)
        # NumPy meant a view. A write to this copy would be lost, so it refuses one.
        return views.broadcast(copy, copy.shape) if is_view else copy

    return mapped(to_device, result)
