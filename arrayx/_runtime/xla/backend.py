"""The backend of the `xla:*` devices: every region and library call is one XLA program."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType, int64
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View
from arrayx._runtime import library, processes
from arrayx._runtime.base import Buffer, Operand, RegionBackend
from arrayx._runtime.host import memory
from arrayx._runtime.xla import runtime, uneven, views
from arrayx._runtime.xla.library import XlaLibrary
from arrayx._runtime.xla.views import Recipe

_LIBRARY = XlaLibrary()

# A library call's operand: the buffer's shape and dtype, and how to read it.
_Source = tuple[Shape, DType, Recipe | None]


def _trace_call(name: str, sources: Sequence[_Source], params: dict[str, Any], *args: Any) -> tuple[Any, ...]:
    starts = iter(args[-1])
    operands = [
        buffer if recipe is None else views.read(buffer, recipe, [next(starts) for _ in range(recipe.start_count)])
        for buffer, (_, _, recipe) in zip(args, sources, strict=False)
    ]
    return library.as_tuple(getattr(_LIBRARY, name)(*operands, **params))


@lru_cache(maxsize=1024)
def _call_program(
    name: str,
    sources: tuple[_Source, ...],
    params: tuple[tuple[str, Hashable], ...],
    device: Any,
    shardings: tuple[Any, ...],
) -> runtime.Program:
    starts = sum(recipe.start_count for _, _, recipe in sources if recipe is not None)
    inputs = [*(source[:2] for source in sources), ((starts + 1,), int64)]
    # Lower even if the executable is on disk: that is what loads LAPACK, without which jaxlib 0.10 crashes.
    lowered = runtime.lower(partial(_trace_call, name, sources, dict(params)), inputs, device, (), shardings)
    # These programs hold no arithmetic of the user's, and the simplifier is what tidies JAX's own.
    return runtime.compiled((name, sources, params, shardings), lambda: lowered, device, without_passes=())


@lru_cache(maxsize=256)
def _resident(data: bytes, dtype: DType, device: Any) -> Any:
    """A pack of scalars on an accelerator. Loops repeat theirs, and a copy costs more than a launch."""
    with runtime.untraced():
        return jax.device_put(np.frombuffer(data, dtype), device)


def native_device(device: Device) -> Any:
    platform = device._kind.removeprefix("xla:")
    return (runtime.cpu_devices() if platform == "cpu" and not processes.joined else jax.devices(platform))[
        device._index
    ]


class XlaBackend(RegionBackend):
    def __init__(self, device: Device) -> None:
        self.device, self.native = device, native_device(device)
        self.on_cpu = self.native.platform == "cpu"
        if self.native.process_index != self.native.client.process_index():
            raise ValueError(f"device {device} belongs to another process; reach it through a mesh")

    def capacity(self) -> int:
        return self._capacity_of(self.native)

    def _capacity_of(self, native: Any) -> int:
        return memory.capacity() if self.on_cpu else int(native.client.local_devices()[0].memory_stats()["bytes_limit"])

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        return self.upload(np.zeros(shape, dtype))

    @runtime.with_memory_errors
    def upload(self, host: np.ndarray) -> Buffer:
        # XLA may alias host memory or read it later, so give it memory that nobody else can change.
        with runtime.untraced():
            return jax.device_put(np.array(host, order="C"), self.native)

    def receive(self, array: Any) -> Buffer:
        return self._put(array, self.native)

    def _put(self, array: Any, where: Any) -> Buffer:
        with runtime.untraced():
            array = uneven.trimmed(array)
            if not isinstance(array, jax.Array):
                array = jax.dlpack.from_dlpack(array)
            elif self.on_cpu:  # it may belong to JAX's own CPU client, which cannot exchange buffers with ours
                array = np.array(array)
            return jax.block_until_ready(jax.device_put(self._as_stored(array), where, may_alias=False))  # type: ignore[no-untyped-call]

    def _as_stored(self, array: Any) -> Buffer:
        return array

    def capsule(self, buffer: Buffer, stream: Any) -> Any:
        with runtime.isolated():
            return buffer.block_until_ready().__dlpack__(stream=stream)

    @runtime.with_memory_errors
    def download(self, buffer: Buffer, view: View | None) -> np.ndarray:
        if view is not None and 0 in view.shape:
            return np.empty(view.shape, buffer.dtype)
        if view is not None and self._cuts_before_download(buffer):
            (buffer,), view = self.call("copy", [(buffer, view)]), None
        with runtime.isolated():
            host = np.asarray(buffer)
        return host if view is None else memory.viewed(host, view)

    def start_download(self, buffer: Buffer) -> Callable[[], np.ndarray]:
        with runtime.isolated():
            buffer.copy_to_host_async()
        return partial(self.download, buffer, None)

    @runtime.with_memory_errors
    def wait(self, buffer: Buffer) -> None:
        buffer.block_until_ready()

    @runtime.with_memory_errors
    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        sources = []
        starts: list[int] = []
        for buffer, view in operands:
            recipe, start = (None, ()) if view is None else self.recipe(buffer.shape, view)
            sources.append((buffer.shape, buffer.dtype, recipe))
            starts += start
        program = _call_program(
            name, tuple(sources), tuple(params.items()), self.native, self.shardings([b for b, _ in operands])
        )
        with runtime.isolated():
            results = program(*[buffer for buffer, _ in operands], self.argument(np.array([*starts, 0], int64)))
            if name not in library.FAILURES:
                return results
            if np.asarray(results[-1]):
                raise library.failure(name)
        return results[:-1]

    def _cuts_before_download(self, buffer: Buffer) -> bool:
        return not self.on_cpu

    def recipe(self, base: Shape, view: View) -> tuple[Recipe, Shape]:
        return views.recipe(base, view, "sliced")

    def shardings(self, buffers: Sequence[Buffer]) -> tuple[Any, ...]:
        return ()

    def argument(self, pack: np.ndarray) -> Any:
        return pack if self.on_cpu else _resident(pack.tobytes(), pack.dtype, self.native)
