"""Arrays that are split over several devices and processes."""

from arrayx._core.partitioning import from_callback
from arrayx._extras.shards import Shard, visualize
from arrayx._ir.device import Mesh
from arrayx._ir.sharding import NamedSharding, PartitionSpec, Sharding, SingleDeviceSharding
from arrayx._namespace import publish as _publish
from arrayx._runtime.meshes import initialize, make_mesh

__all__ = [
    "Mesh", "NamedSharding", "PartitionSpec", "Shard", "Sharding", "SingleDeviceSharding", "from_callback",
    "initialize", "make_mesh", "visualize",
]  # fmt: skip

_publish(__name__)
