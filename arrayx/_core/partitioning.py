"""Laying arrays out on a mesh."""

from collections.abc import Callable
from typing import Any

import numpy as np

from arrayx._config.counters import count_transfer
from arrayx._core import access, engine, placement
from arrayx._core.engine import Array
from arrayx._ir.device import CPU, Mesh, is_gpu
from arrayx._ir.program import ASSEMBLIES, VIEWS, Region
from arrayx._ir.shapes import Shape, as_shape
from arrayx._ir.sharding import DeviceLike, NamedSharding, SingleDeviceSharding, spec_for
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host import memory
from arrayx._runtime.resolution import as_device
from arrayx._schedule import plans

Index = tuple[slice, ...]

_MOVING = (*VIEWS, *ASSEMBLIES, "take")  # the ops that may wait, and read other elements than their own


def check_layout(caller: str, shape: Shape, device: DeviceLike | None) -> None:
    """Refuse early what `laid_out` would refuse."""
    if isinstance(device, NamedSharding):
        spec_for(caller, device, shape)


def laid_out(caller: str, x: Array, device: DeviceLike | None) -> Array:
    """`x`, which is on the right mesh already, in the exact layout that `device` may ask for."""
    if not isinstance(device, NamedSharding):
        return x
    spec = spec_for(caller, device, x.shape)
    if x.size == 0 or (not engine.is_view(x) and not engine.is_pending(x) and sharding_of(x) == device):
        return x
    return engine.record_elementwise("layout", spec, (x,), x.shape, x.dtype, x.device, True)


def stored(x: Array) -> tuple[Array, Any]:
    """An array that has the values of `x` in a buffer of its own shape, and that buffer."""
    whole = engine.copy(x) if engine.is_view(x) else x
    if x.device._spans_processes and engine.is_pending(whole):
        whole = _computed_alone(whole)
    return whole, access.operands_of([whole])[0][0]


def _computed_alone(x: Array) -> Array:
    """A copy, if it takes no communication. One process may ask alone, so `x` must stay pending, as in the others."""
    steps, _, values, offsets = engine.pending_work([x]) or ((), (), [], [])
    split = [values[k] for k, step in enumerate(steps) if step.op == "buffer" and not values[k].is_fully_replicated]
    if not steps or any(step.op in _MOVING for step in steps) or len({(b.shape, b.sharding) for b in split}) > 1:
        return x
    results: list[Any] = []
    plans.WholePlan(Region(steps, (len(steps) - 1,), ()), (), backend_of(x.device)).run(values, offsets, results)
    return engine.from_buffer(results[0], x.device, x.committed)


def sharding_of(x: Array) -> SingleDeviceSharding | NamedSharding:
    if not isinstance(mesh := x.device, Mesh):
        return SingleDeviceSharding(mesh)
    backend: Any = backend_of(mesh)
    return NamedSharding(mesh, backend.spec_of(stored(x)[1]))


def bounded(index: Index, shape: Shape) -> Index:
    return tuple(slice(*piece.indices(n)[:2]) for piece, n in zip(index, shape))


def from_callback(shape: Shape, sharding: DeviceLike, fn: Callable[[Index], Any], /) -> Array:
    """Build an array from `fn(index)`, which is called for each shard in this process with a tuple of slices."""
    shape, device = as_shape(shape, "from_callback"), as_device(sharding)
    if not callable(fn):
        raise TypeError(f"from_callback: expected a function of an index, got a {type(fn).__name__}; or use asarray")
    types = set()

    def load(index: Index) -> np.ndarray:
        index = bounded(index, shape)
        values, wanted = placement.host_values(fn(index), "from_callback"), tuple(s.stop - s.start for s in index)
        types.add(values.dtype)
        if values.shape != wanted or len(types) > 1:
            raise ValueError(
                f"from_callback: expected shape {wanted} and one dtype for all shards, "
                f"got {values.dtype}{list(values.shape)} at {index}"
            )
        return np.array(memory.canonical(values), order="C")

    if not isinstance(device, Mesh):
        return placement.upload(load((slice(None),) * len(shape)), device, True)
    spec = spec_for("from_callback", sharding if isinstance(sharding, NamedSharding) else device, shape)
    if is_gpu(device):
        count_transfer(False, CPU, device)
    backend: Any = backend_of(device)
    return engine.from_buffer(backend.build(shape, spec, load), device, True)
