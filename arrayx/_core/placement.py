"""Turning what users pass into operands, and bringing those to one device."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayx._config.counters import count_transfer
from arrayx._core import access, engine
from arrayx._core.engine import Array
from arrayx._ir.device import CPU, Device, Mesh, is_gpu
from arrayx._ir.dtypes import SUPPORTED, UnsupportedTypeError, as_dtype, kind_of
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host import memory
from arrayx._runtime.resolution import Placement, resolve

Scalar = bool | int | float | complex

_MOST_SCANNED = 1 << 16  # integers whose range is found on their way to a GPU, in case they are indices

PLAIN = frozenset({Array, bool, int, float, complex})


def is_operand(value: Any) -> bool:
    """Whether an operator should take `value`, rather than leave the work to its type."""
    if type(value) in PLAIN:
        return True
    return isinstance(value, Array | np.ndarray | np.generic | list | tuple | range | Scalar) and not (
        isinstance(value, str | bytes) or _means_more(value)
    )


def _means_more(value: Any) -> bool:
    """Whether `value` is of a subclass of NumPy's array that has a mask or, as units do, its own rules for ufuncs."""
    kind = type(value)
    if kind is np.ndarray or not issubclass(kind, np.ndarray):
        return False
    return kind.__array_ufunc__ is not np.ndarray.__array_ufunc__ or issubclass(kind, np.ma.MaskedArray)


def host_values(value: Any, caller: str) -> np.ndarray:
    """`value` as a NumPy array of a supported dtype that can be addressed in whole elements."""
    values = np.asarray(value)
    if kind_of(values.dtype) in "OSUV" and not hasattr(value, "dtype"):
        raise UnsupportedTypeError(
            f"{caller}: expected an array, a number of up to 64 bits or nested lists of those, got {value!r:.80}"
        )
    dtype = SUPPORTED.get(values.dtype) or as_dtype(values.dtype, caller)
    if not is_addressable(values):
        return values.astype(dtype, order="C")
    return values if values.dtype is dtype else values.view(dtype)  # `longlong` equals int64, but JAX refuses it


def is_addressable(values: np.ndarray) -> bool:
    """Whether the memory can be used as it lies."""
    return values.dtype.isnative and values.flags.aligned and not any(s % values.itemsize for s in values.strides)


def plain(value: Any) -> Any:
    """An array of `arrayx.numpy` as an alias with the standard's semantics, and anything else as it is."""
    return engine.alias(value, value.committed) if type(value) is not Array and isinstance(value, Array) else value


def operand(value: Any, caller: str) -> Any:
    """An Array, a Python scalar, or a NumPy array, which has no say in the choice of device."""
    if type(value) in PLAIN:
        return value
    if isinstance(value, Array):
        return engine.alias(value, value.committed)
    if isinstance(value, Scalar) and not isinstance(value, np.generic):  # such as an IntEnum
        return next(kind(value) for kind in (int, float, complex) if isinstance(value, kind))  # type: ignore[arg-type]
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"{caller}: expected an arrayx array, got a {type(value).__name__}; convert it with asarray")
    if _means_more(value):
        raise TypeError(
            f"{caller}: expected a plain array, got a {type(value).__name__}, whose meaning would be lost; "
            "call NumPy's function, or take its bare elements with asarray"
        )
    return host_values(value, caller)


def where_to_run(caller: str, operands: Any) -> Placement:
    return resolve(caller, [(x.device, x.committed) for x in operands if type(x) is Array])


def upload(values: np.ndarray, device: Device, committed: bool, implicit: bool = False) -> Array:
    if is_gpu(device) and values.size > 1:
        count_transfer(implicit, CPU, device)
    if device is not CPU:
        x = engine.from_buffer(backend_of(device).upload(memory.canonical(values)), device, committed)
        if device._kind == "cuda" and values.dtype.kind in "iu" and 0 < values.size <= _MOST_SCANNED:
            engine.note_extremes(x, int(values.min()), int(values.max()))
        return x
    x = engine.empty(values.shape, values.dtype, CPU, committed)
    engine.lend(x)[...] = values
    return x


def axes_by_stride(strides: Sequence[int]) -> list[int]:
    """From the slowest in memory to the fastest."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def upload_in_order(values: np.ndarray, device: Device, committed: bool) -> Array:
    """A copy that has the memory order of `values`."""
    if values.flags.c_contiguous:
        return upload(values, device, committed)
    order = axes_by_stride(values.strides)
    return engine.permute(upload(values.transpose(order), device, committed), np.argsort(order).tolist())


def moved(x: Array, device: Device, committed: bool, implicit: bool = False) -> Array:
    """A copy of `x` on another device."""
    source = backend_of(x.device)
    if not (is_gpu(x.device) and is_gpu(device)) or x.size == 0:
        return upload(access.to_numpy(x, implicit), device, committed, implicit)
    count_transfer(implicit, x.device, device)
    if x.dtype.kind == "b" and x.device._kind == "cuda":  # XLA needs 1 for true, which shared memory may not hold
        x = x | False
    whole = engine.copy(x) if engine.is_view(x) else x
    [(buffer, _)] = access.operands_of([whole])
    if isinstance(x.device, Mesh) and device._kind == "cuda":  # DLPack takes one device's memory
        buffer = backend_of(x.device.devices[0]).receive(buffer)
    source.wait(buffer)
    return engine.from_buffer(backend_of(device).receive(buffer), device, committed)


def brought(value: Any, device: Device, committed: bool) -> Array:
    """An operand as an array on `device`, to be read during this call only."""
    if type(value) is Array:
        if value.device is not device:
            return moved(value, device, committed, implicit=True)
        return value if value.committed == committed else engine.alias(value, committed)
    values = np.asarray(value)
    if device is CPU:
        return engine.from_shared(values, CPU, committed)
    return upload(values, device, committed, implicit=True)


def together(caller: str, *values: Any) -> list[Array]:
    """The operands of one call, as arrays on the device that runs it."""
    for x in values:
        if type(x) is not Array or x.device is not values[0].device or x.committed != values[0].committed:
            break
    else:
        return list(values)
    operands = [plain(x) if isinstance(x, Array) else host_values(operand(x, caller), caller) for x in values]
    device, committed = where_to_run(caller, operands)
    return [brought(x, device, committed) for x in operands]


def as_array(value: Any, caller: str) -> Array:
    """A function's only array argument. Anything but an Array is copied to the default device."""
    if isinstance(value, Array):
        return value if type(value) is Array else engine.alias(value, value.committed)
    return upload(host_values(operand(value, caller), caller), *resolve(caller), implicit=True)
