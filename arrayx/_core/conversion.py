"""Giving an array another dtype, device or layout."""

from typing import Any

import numpy as np

from arrayx._core import access, dispatch, engine, partitioning, placement
from arrayx._core.engine import Array
from arrayx._ir import dtypes
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType
from arrayx._ir.sharding import DeviceLike, NamedSharding
from arrayx._runtime.resolution import resolve


def convert(x: Array, dtype: DType | None, device: DeviceLike | None, copy: bool | None) -> Array:
    """`asarray` for an Array."""
    if not isinstance(device, NamedSharding):
        return _on_device(x, dtype, device, copy)
    if copy is not False and x.device is CPU:
        return sharded(access.to_numpy(x), dtype, device)
    return in_layout(_on_device(x, dtype, device.mesh, copy), device, copy)


def _on_device(obj: Array, dtype: DType | None, device: DeviceLike | None, copy: bool | None) -> Array:
    if dtype is None:
        dtype = obj.dtype
    if device is None and dtype == obj.dtype:
        return engine.copy(obj) if copy else obj
    target, committed = resolve("asarray", [dispatch.place_of(obj)], device)
    if copy is False and (dtype != obj.dtype or target is not obj.device):
        raise ValueError(
            f"asarray: copy=False, but {obj.dtype} on {obj.device} needs a copy to become {dtype} on {target}"
        )
    dtypes.check_cast("asarray", obj.dtype, dtype)
    x = engine.cast(obj, dtype)
    if target is not x.device:
        return placement.moved(x, target, committed)
    x = engine.copy(x) if copy and x is obj else x
    return x if x.committed == committed else engine.alias(x, committed)


def sharded(values: np.ndarray, dtype: DType | None, sharding: NamedSharding) -> Array:
    """Host values on a mesh. Each device is sent only its own piece."""
    partitioning.check_layout("asarray", values.shape, sharding)
    return partitioning.from_callback(values.shape, sharding, lambda index: on_host(values[index], dtype))


def in_layout(x: Array, sharding: NamedSharding, copy: bool | None) -> Array:
    """`x`, which is on the right mesh already, laid out as `sharding` says."""
    if copy is False and (own := partitioning.sharding_of(x)) != sharding:
        raise ValueError(f"asarray: copy=False, but {own} needs a copy to become {sharding}")
    return x if copy is False else partitioning.laid_out("asarray", x, sharding)


def on_host(obj: Any, dtype: DType | None) -> np.ndarray:
    """What NumPy makes of `obj`. A cast comes first, so that it may start from a dtype that arrayx lacks."""
    if dtype is not None and obj is not None and not isinstance(obj, str):  # NumPy would make these NaN, or parse them
        if isinstance(getattr(obj, "dtype", None), np.dtype):
            dtypes.check_cast("asarray", obj.dtype, dtype)
        obj = QUIET.copy().run(np.asarray, obj, dtype)
    return placement.host_values(obj, "asarray")
