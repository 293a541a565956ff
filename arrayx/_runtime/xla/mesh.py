"""The backend of a mesh. XLA partitions each program, and puts in the collectives."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import jax
import numpy as np

from arrayx._ir.device import Mesh
from arrayx._ir.shapes import Shape
from arrayx._ir.sharding import CHEAP_TO_GATHER, PartitionSpec, Spec, default_spec, padded_shape
from arrayx._ir.view import View
from arrayx._runtime import processes
from arrayx._runtime.base import Buffer
from arrayx._runtime.xla import runtime, uneven, views
from arrayx._runtime.xla.backend import XlaBackend, native_device

_THIN = 32  # times smaller than its base


class MeshBackend(XlaBackend):
    device: Mesh

    def __init__(self, mesh: Mesh) -> None:
        natives = [native_device(device) for device in mesh.devices]
        self.device, self.on_cpu = mesh, natives[0].platform == "cpu"
        self.native = jax.sharding.Mesh(np.array(natives).reshape(tuple(mesh.shape.values())), mesh.axis_names)
        self.named = dict(zip(natives, mesh.devices))
        mesh._spans_processes = any(native.process_index != native.client.process_index() for native in natives)

    def launch(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        results = super().launch(work, *args, **kwargs)
        if self.on_cpu and self.device._spans_processes:  # with many programs in flight, their collectives deadlock
            jax.block_until_ready(results)  # type: ignore[no-untyped-call]
        return results

    def capacity(self) -> int:
        return sum(self._capacity_of(native) for native in self.named)

    def build(self, shape: Shape, spec: Spec, load: Callable[[tuple[slice, ...]], np.ndarray]) -> Buffer:
        """An array whose shards in this process come from `load`. XLA may keep the memory that it returns."""
        stored, layout = padded_shape(self.device, shape), runtime.named(self.native, spec)

        def load_padded(index: Any) -> np.ndarray:
            values = load(index)
            extra = [(0, room - n) for room, n in zip(layout.shard_shape(stored), values.shape)]
            return np.pad(values, extra)

        with runtime.untraced():
            whole = jax.make_array_from_callback(stored, layout, load if stored == shape else load_padded)  # type: ignore[arg-type]
        return uneven.with_shape(whole, shape)

    def upload(self, host: np.ndarray) -> Buffer:
        return self.build(
            host.shape, default_spec(self.device, host.shape), lambda index: np.array(host[index], order="C")
        )

    def receive(self, array: Any) -> Buffer:
        return self._put(array, runtime.named(self.native, default_spec(self.device, array.shape)))

    def _as_stored(self, array: Any) -> Buffer:
        return uneven.padded(self.native, array)

    def spec_of(self, buffer: Buffer) -> PartitionSpec:
        return PartitionSpec(*buffer.sharding.spec)

    def download(self, buffer: Buffer, view: View | None) -> np.ndarray:
        if not (buffer.is_fully_addressable or buffer.is_fully_replicated):
            raise processes.unreadable()
        return super().download(buffer, view)

    def _cuts_before_download(self, buffer: Buffer) -> bool:
        # A read must run no program that other processes would have to join.
        return not self.device._spans_processes and buffer.size > CHEAP_TO_GATHER

    def recipe(self, base: Shape, view: View) -> tuple[views.Recipe, Shape]:
        """XLA gathers the whole base of a slice whose start it cannot see, but looks up indices where they lie."""
        if prod(base) <= CHEAP_TO_GATHER:
            return views.recipe(base, view, "fixed" if 4 * prod(view.shape) > prod(base) > 32 else "sliced")
        return views.recipe(base, view, "indexed" if _THIN * prod(view.shape) <= prod(base) else "fixed")

    def shardings(self, buffers: Sequence[Buffer]) -> tuple[Any, ...]:
        return tuple([buffer.sharding for buffer in buffers])

    def argument(self, pack: np.ndarray) -> Any:
        return pack
