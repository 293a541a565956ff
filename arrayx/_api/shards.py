"""Laying arrays out on a mesh, and looking at their pieces."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from arrayx._api import access, dispatch, placement
from arrayx._api.array import Array
from arrayx._config.counters import count_transfer
from arrayx._devices.discovery import backend_of
from arrayx._devices.resolution import as_device
from arrayx._engine.evaluate import evaluate
from arrayx._engine.storage import prefetched
from arrayx._ir.device import CPU, Device, Mesh, is_gpu
from arrayx._ir.shapes import Shape, as_shape
from arrayx._ir.sharding import DeviceLike, NamedSharding, SingleDeviceSharding, spec_for

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Shard:
    """One device's piece of an array. `data` is a snapshot of it, or None if another process holds it."""

    device: Device
    index: Index = field(hash=False)
    replica_id: int
    data: Array | None = field(compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.device, self.index, self.replica_id, self.data)


def check_layout(caller: str, shape: Shape, device: DeviceLike | None) -> None:
    """Refuse early what `laid_out` would refuse."""
    if isinstance(device, NamedSharding):
        spec_for(caller, device, shape)


def laid_out(caller: str, x: Array, device: DeviceLike | None) -> Array:
    """`x`, which is on the right mesh already, in the exact layout that `device` may ask for."""
    if not isinstance(device, NamedSharding):
        return x
    spec = spec_for(caller, device, x.shape)
    if x.size == 0 or (x._window is None and not access.is_pending(x) and sharding_of(x) == device):
        return x
    return dispatch.deferred("layout", (access.node_of(x),), spec, x.shape, x.dtype, (x.device, True))


def _stored(x: Array) -> tuple[Array, Any]:
    """An array that has the values of `x` in a buffer of its own shape, and that buffer."""
    whole = x if x._window is None else access.copy(x)
    return whole, access.operands_of([whole])[0][0]


def sharding_of(x: Array) -> SingleDeviceSharding | NamedSharding:
    if not isinstance(mesh := x.device, Mesh):
        return SingleDeviceSharding(mesh)
    backend: Any = backend_of(mesh)
    return NamedSharding(mesh, backend.spec_of(_stored(x)[1]))


def _bounded(index: Index, shape: Shape) -> Index:
    return tuple(slice(*piece.indices(n)[:2]) for piece, n in zip(index, shape))


def shards_of(x: Array) -> list[Shard]:
    if not isinstance(x.device, Mesh):
        return [Shard(x.device, tuple(slice(0, n) for n in x.shape), 0, access.copy(x))]
    backend: Any = backend_of(x.device)
    whole, buffer = _stored(x)
    whole._storage._node.spared = True  # the shards share its memory
    found = {}
    for shard in buffer.global_shards:
        device, data = backend.named[shard.device], None
        if shard.data is not None:
            data = access.from_buffer(shard.data, device, True)
            data._storage._node.spared = True
        found[device] = Shard(device, _bounded(shard.index, x.shape), shard.replica_id, data)
    return [found[device] for device in x.device.devices]


def is_fully_replicated(x: Array) -> bool:
    return not isinstance(x.device, Mesh) or bool(_stored(x)[1].is_fully_replicated)


def copy_to_host_async(x: Array) -> None:
    if x._host is not None:
        return
    evaluate([node := x._storage._node])
    if x.device is not CPU and not x._storage._loans and node not in prefetched:
        if is_gpu(x.device):
            count_transfer(False, x.device, CPU)
        prefetched[node] = backend_of(x.device).start_download(node.data)


def from_callback(shape: Shape, sharding: DeviceLike, fn: Callable[[Index], Any], /) -> Array:
    """Build an array from `fn(index)`, which is called for each shard in this process with a tuple of slices."""
    shape, device = as_shape(shape, "from_callback"), as_device(sharding)
    if not callable(fn):
        raise TypeError(f"from_callback: expected a function of an index, got a {type(fn).__name__}; or use asarray")
    types = set()

    def load(index: Index) -> np.ndarray:
        index = _bounded(index, shape)
        values, wanted = placement.host_values(fn(index), "from_callback"), tuple(s.stop - s.start for s in index)
        types.add(values.dtype)
        if values.shape != wanted or len(types) > 1:
            raise ValueError(
                f"from_callback: expected shape {wanted} and one dtype for all shards, "
                f"got {values.dtype}{list(values.shape)} at {index}"
            )
        return np.array(values, order="C")

    if not isinstance(device, Mesh):
        return placement.upload(load((slice(None),) * len(shape)), device, True)
    spec = spec_for("from_callback", sharding if isinstance(sharding, NamedSharding) else device, shape)
    if is_gpu(device):
        count_transfer(False, CPU, device)
    backend: Any = backend_of(device)
    return access.from_buffer(backend.build(shape, spec, load), device, True)


def visualize(x: Array, /) -> None:
    """Print a grid of the devices that hold each block of the first two axes."""
    holders: dict[tuple[str, str], list[str]] = {}
    for shard in sorted(shards_of(placement.as_array(x, "visualize")), key=lambda s: [i.start for i in s.index]):
        row, column, *_ = [f"{piece.start}:{piece.stop}" for piece in shard.index] + ["", ""]
        holders.setdefault((row, column), []).append(str(shard.device))
    rows, columns = (list(dict.fromkeys(labels)) for labels in zip(*holders))
    table = [["", *columns]] + [[row, *(", ".join(holders[row, column]) for column in columns)] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*table)]
    rule = " " * widths[0] + " +" + "+".join("-" * (width + 2) for width in widths[1:]) + "+"
    for number, cells in enumerate(table):
        edge = " | " if number else "   "
        print((edge.join(cell.center(width) for cell, width in zip(cells, widths)) + edge).rstrip(), rule, sep="\n")
