"""Calling native XLA FFI handlers."""

import ctypes
from typing import Any

import numpy as np

from arrayx._core import placement
from arrayx._core.engine import Array
from arrayx._extras import programs
from arrayx._ir.device import Device
from arrayx._ir.dtypes import SUPPORTED, DType, as_dtype
from arrayx._ir.shapes import Shape, as_int, as_shape

_PLATFORMS = {"cpu": "cpu", "cuda": "gpu", "gpu": "gpu"}

# By name and platform. Holding a handler keeps its library loaded.
_targets: dict[tuple[str, str], Any] = {}


def include_dir() -> str:
    """The folder to give a C++ compiler, for `#include "xla/ffi/api/ffi.h"`."""
    import jax

    return jax.ffi.include_dir()


def register_ffi_target(name: str, capsule: Any, platform: str) -> None:
    """Give a name to a handler for the platform "cpu" or "cuda".

    `capsule` is a PyCapsule that holds the handler's address, or the handler as a ctypes function.
    """
    caller = "register_ffi_target"
    if not isinstance(name, str) or not name:
        raise TypeError(f"{caller}: expected a string for the name, got {name!r}")
    if type(capsule).__name__ != "PyCapsule" and not isinstance(capsule, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        raise TypeError(f"{caller}: expected a PyCapsule or a ctypes function, got {type(capsule).__name__}")
    if (hardware := _PLATFORMS.get(str(platform).lower())) is None:
        raise ValueError(f"{caller}: expected the platform 'cpu' or 'cuda', got {platform!r}")
    from arrayx._runtime.xla import ffi

    programs.xla_backend(caller, Device(f"xla:{hardware}"))
    try:
        ffi.register(name, capsule, hardware)
    except RuntimeError as error:
        raise ValueError(f"{caller}: XLA refused {name!r} ({error}); a name can stand for only one handler") from None
    _targets[name, hardware] = capsule


def _is_pair(out: Any) -> bool:
    """Whether `out` is one (shape, dtype), and not two results."""
    return isinstance(out, tuple) and len(out) == 2 and isinstance(out[1], np.dtype | type | str)


def _result(out: Any) -> tuple[Shape, DType]:
    if not _is_pair(out) and not (hasattr(out, "shape") and hasattr(out, "dtype")):
        raise TypeError(f"ffi_call: expected out to be a (shape, dtype), an array or a list of those, got {out!r:.80}")
    shape, dtype = out if _is_pair(out) else (out.shape, out.dtype)
    return as_shape(shape, "ffi_call"), as_dtype(dtype, "ffi_call")


def _numbers(key: str, value: Any) -> tuple[DType, Shape, bytes]:
    values = np.asarray(
        value if isinstance(value, bool | int | float | np.generic | np.ndarray | tuple | list) else None
    )
    if values.dtype not in SUPPORTED or values.ndim > 1 or values.dtype.kind not in ("iuf" if values.ndim else "biuf"):
        raise TypeError(
            f"ffi_call: expected a string, a bool, a real number or a vector of numbers for {key}, got {value!r:.80}"
        )
    return values.dtype, values.shape, values.tobytes()


def ffi_call(name: str, /, *arrays: Array, out: Any, batch_dims: int = 0, **attrs: Any) -> Any:
    """Call a registered handler on `arrays`, and return new arrays that `out` describes.

    `out` is a (shape, dtype) or an array to take those from; a list of them gives a tuple of results.
    The first `batch_dims` axes of all arrays and results are looped over, and hidden from the handler.
    `attrs` reach the handler with their NumPy types.
    """
    if not arrays:
        raise TypeError("ffi_call: expected at least one array, which decides the device, got none")
    operands = placement.together("ffi_call", *arrays)
    hardware = programs.platform(operands[0].device)
    if (name, hardware) not in _targets:
        known = sorted(target for target, where in _targets if where == hardware)
        raise ValueError(
            f"ffi_call: expected one of the targets registered for {operands[0].device}, {known}, got {name!r}; "
            "call register_ffi_target first"
        )
    several = isinstance(out, tuple | list) and not _is_pair(out)
    results = tuple(map(_result, out if several else [out]))
    rank, shapes = as_int(batch_dims, "ffi_call", "batch_dims"), [x.shape for x in operands] + [r[0] for r in results]
    if not 0 <= rank <= min(map(len, shapes)) or len({shape[:rank] for shape in shapes}) > 1:
        raise ValueError(f"ffi_call: expected arrays and results that share {rank} leading axes, got shapes {shapes}")
    from arrayx._runtime.xla.ffi import HandlerCall, Numbers

    typed = [(key, value if isinstance(value, str) else Numbers(*_numbers(key, value))) for key, value in attrs.items()]
    found = programs.run("ffi_call", HandlerCall(name, results, shapes[0][:rank], tuple(typed)), operands)
    return tuple(found) if several else found[0]
