"""Making meshes, and joining the processes that they may span."""

from collections.abc import Sequence
from math import prod

from arrayx._ir.device import Device, Mesh
from arrayx._ir.shapes import as_int, as_shape
from arrayx._runtime import discovery


def make_mesh(
    shape: int | Sequence[int], axis_names: str | Sequence[str], devices: Sequence[Device | str] | None = None
) -> Mesh:
    """Arrange XLA devices in a grid with named axes. By default they are the first that there are."""
    lengths = as_shape(shape, "make_mesh")
    mesh = Mesh(lengths, axis_names, discovery.first_xla_devices(prod(lengths)) if devices is None else devices)
    discovery.backend_of(mesh)  # refuses a device that is missing
    return mesh


def initialize(coordinator: str, num_processes: int, process_id: int) -> None:
    """Join processes into one set of XLA devices. Each calls this first; process 0 listens at "host:port"."""
    count, own = as_int(num_processes, "initialize", "num_processes"), as_int(process_id, "initialize", "process_id")
    host, _, port = str(coordinator).rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 1 << 16:
        raise ValueError(f"initialize: expected a coordinator of the form 'host:port', got {coordinator!r}")
    if not 0 <= own < count:
        raise ValueError(f"initialize: expected 0 <= process_id < num_processes, got {own} and {count}")
    discovery.join_processes(coordinator, count, own)
