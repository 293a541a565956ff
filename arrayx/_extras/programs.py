"""Running a function written in `jax.lax` on arrays of any device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from arrayx._core import access, dispatch, engine, placement
from arrayx._core.engine import Array
from arrayx._ir.device import CPU, Device, Mesh
from arrayx._ir.shapes import c_strides
from arrayx._ir.view import View
from arrayx._runtime.base import Backend, Buffer, MutableBackend
from arrayx._runtime.discovery import backend_of


def _is_dense(x: Array, backend: Backend) -> bool:
    return not engine.is_view(x) or (isinstance(backend, MutableBackend) and engine.view_of(x).is_contiguous())


def _native(backend: Any, buffer: Buffer, view: View | None) -> Buffer:
    # An axis of length 1 may have any stride, which DLPack's consumers could take for another layout.
    return buffer if view is None else backend.native(buffer, view._replace(strides=c_strides(view.shape)))


@contextmanager
def dense(arrays: Sequence[Array]) -> Iterator[list[Buffer]]:
    """The values as native arrays, to be read inside the block. They are in C order."""
    backend = backend_of(arrays[0].device)
    held = [x if _is_dense(x, backend) else engine.copy(x) for x in arrays]
    with engine.lock:
        yield [_native(backend, *operand) for operand in access.operands_of(held)]


def xla_backend(caller: str, device: Device) -> Any:
    """The XLA backend that can reach the memory of `device`."""
    if device._kind != "cuda":
        return backend_of(Device("xla:cpu") if device is CPU else device)
    try:
        return backend_of(Device(f"xla:gpu:{device._index}"))
    except ValueError as error:
        raise ValueError(f"{caller}: an array on {device} needs JAX's GPU plugin here, but {error}") from None


def platform(device: Device) -> str:
    """XLA's name for the hardware: "cpu", "gpu" or "tpu"."""
    kind = (device.devices[0] if isinstance(device, Mesh) else device)._kind
    return "gpu" if kind == "cuda" else kind.removeprefix("xla:")


def run(
    caller: str,
    function: Callable[..., Any],
    arrays: Sequence[Array],
    extras: Sequence[np.ndarray] = (),
    exact: bool = False,
) -> Any:
    """`function(*arrays, *extras)`, for arrays on one device. Equal functions share their compiled programs.

    `exact` keeps XLA from rewriting the arithmetic.
    """
    from arrayx._runtime.xla import programs

    device, committed = dispatch.place_of(arrays[0])
    home, xla = backend_of(device), xla_backend(caller, device)
    with dense(arrays) as buffers:
        results, rebuild = programs.run(caller, function, buffers, extras, exact, home, xla)
    return rebuild([engine.from_buffer(result, device, committed) for result in results])


def call(fn: Callable[..., Any], /, *arrays: Array) -> Any:
    """Run `fn`, which is written with `jax.lax` or `jax.numpy`, on the arrays' device, and return new arrays.

    `fn` returns an array, or tuples, lists and dicts of them. It is traced once for each set of shapes
    and dtypes, so it must be pure. On `cuda` this needs JAX's GPU plugin.
    """
    if not callable(fn) or type(fn).__hash__ is None:
        raise TypeError(f"call: expected a hashable function first, got {type(fn).__name__}")
    if not arrays:
        raise TypeError("call: expected at least one array, which decides the device, got none")
    return run("call", fn, placement.together("call", *arrays))
