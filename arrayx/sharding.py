"""Arrays that are split over several devices and processes."""

from arrayx._api.shards import Shard, from_callback, visualize
from arrayx._devices.meshes import initialize, make_mesh
from arrayx._ir.device import Mesh
from arrayx._ir.sharding import NamedSharding, PartitionSpec, Sharding, SingleDeviceSharding

__all__ = [
    "Mesh", "NamedSharding", "PartitionSpec", "Shard", "Sharding", "SingleDeviceSharding", "from_callback",
    "initialize", "make_mesh", "visualize",
]  # fmt: skip
