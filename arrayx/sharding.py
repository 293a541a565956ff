"""Arrays that are split over several devices and processes."""

from collections.abc import Sequence
from math import prod

from arrayx._api.shards import Shard, from_callback, visualize
from arrayx._devices import discovery
from arrayx._devices.resolution import as_device
from arrayx._ir.device import Device, Mesh
from arrayx._ir.shapes import as_int, as_shape
from arrayx._ir.sharding import NamedSharding, PartitionSpec, Sharding, SingleDeviceSharding

__all__ = [
    "Mesh", "NamedSharding", "PartitionSpec", "Shard", "Sharding", "SingleDeviceSharding", "from_callback",
    "initialize", "make_mesh", "visualize",
]  # fmt: skip


def make_mesh(
    shape: int | Sequence[int], axis_names: str | Sequence[str], devices: Sequence[Device | str] | None = None
) -> Mesh:
    """Arrange XLA devices in a grid with named axes. By default they are the first that there are."""
    lengths = as_shape(shape, "make_mesh")
    mesh = Mesh(lengths, axis_names, discovery.first_xla_devices(prod(lengths)) if devices is None else devices)
    as_device(mesh)
    return mesh


def initialize(coordinator: str, num_processes: int, process_id: int) -> None:
    """Join processes into one set of XLA devices. Each calls this first; process 0 listens at "host:port"."""
    count, own = as_int(num_processes, "initialize", "num_processes"), as_int(process_id, "initialize", "process_id")
    host, _, port = str(coordinator).rpartition(":")
    if not host or not port.isdecimal() or not 0 <= own < count:
        raise ValueError(
            f"initialize: expected 'host:port' and 0 <= process_id < num_processes, got {coordinator!r}, {own} and {count}"
        )
    discovery.join_processes(coordinator, count, own)
