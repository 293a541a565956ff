"""Looking at the pieces of an array on each device."""

from dataclasses import dataclass, field
from typing import Any

from arrayx._config.counters import count_transfer
from arrayx._core import engine, placement
from arrayx._core.engine import Array
from arrayx._core.partitioning import Index, bounded, stored
from arrayx._ir.device import CPU, Device, Mesh, is_gpu
from arrayx._runtime.discovery import backend_of


@dataclass(frozen=True)
class Shard:
    """One device's piece of an array. `data` is a snapshot of it, or None if another process holds it."""

    device: Device
    index: Index = field(hash=False)
    replica_id: int
    data: Array | None = field(compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.device, self.index, self.replica_id, self.data)


def shards_of(x: Array) -> list[Shard]:
    if not isinstance(x.device, Mesh):
        return [Shard(x.device, tuple(slice(0, n) for n in x.shape), 0, engine.copy(x))]
    backend: Any = backend_of(x.device)
    whole, buffer = stored(x)
    engine.keep_buffer(whole)  # the shards share its memory
    found = {}
    for shard in buffer.global_shards:
        device, index, data = backend.named[shard.device], bounded(shard.index, x.shape), None
        if shard.data is not None:
            data = engine.from_buffer(shard.data, device, True)
            engine.keep_buffer(data)
            if data.shape != (lengths := tuple([piece.stop - piece.start for piece in index])):  # it ends in padding
                data = data[tuple(map(slice, lengths))]
        found[device] = Shard(device, index, shard.replica_id, data)
    return [found[device] for device in x.device.devices]


def is_fully_replicated(x: Array) -> bool:
    return not isinstance(x.device, Mesh) or bool(stored(x)[1].is_fully_replicated)


def copy_to_host_async(x: Array) -> None:
    with engine.lock:
        engine.compute_together([x])
        if x.device is not CPU and not engine.is_lent(x) and engine.prefetch_of(x) is None:
            if is_gpu(x.device):
                count_transfer(False, x.device, CPU)
            engine.set_prefetch(x, backend_of(x.device).start_download(engine.operand_of(x)[0]))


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
