"""The backend of the `xla:*` devices: every region and library call is one XLA program."""

from collections.abc import Hashable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
from jax import lax

from arrayx._backends import library
from arrayx._backends.base import Buffer, Operand, RegionBackend
from arrayx._backends.host import memory
from arrayx._backends.xla import runtime, views
from arrayx._backends.xla.library import XlaLibrary
from arrayx._backends.xla.lowering import INEXACT_PASSES, ScalarPacks, XlaTarget, broadcast, positions
from arrayx._backends.xla.views import Recipe
from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType, int64
from arrayx._ir.formulas import Value
from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Region
from arrayx._ir.shapes import Shape, c_strides
from arrayx._ir.view import View

_LIBRARY = XlaLibrary()


class _RegionProgram:
    """A region with the recipes of its views: all that is fixed in a compiled program."""

    def __init__(self, region: Region, recipes: tuple[Recipe, ...], device: Any) -> None:
        self._region, self._recipes, self._device = region, recipes, device
        steps = region.steps
        self.buffers = [slot for slot, step in enumerate(steps) if step.op == "buffer"]
        self.scalars = [slot for slot, step in enumerate(steps) if step.op == "scalar"]
        starts = [int64] * sum(recipe.start_count for recipe in recipes)
        self.packs = ScalarPacks([*(steps[slot].dtype for slot in self.scalars), *starts])
        self._executable: runtime.Program | None = None

    def lower(self) -> Any:
        steps = self._region.steps
        unclaimed = [(steps[slot].shape, steps[slot].dtype) for slot in self._region.outputs]
        inputs = [(steps[slot].shape, steps[slot].dtype) for slot in self.buffers]
        donated = []
        for position, slot in enumerate(self.buffers):
            if slot in self._region.spare and inputs[position] in unclaimed:
                unclaimed.remove(inputs[position])
                donated.append(position)
        return runtime.lower(self._trace, inputs + self.packs.specs, self._device, donated)

    def __call__(self, *args: Any) -> tuple[Any, ...]:
        if self._executable is None:
            key = self._region, self._recipes
            self._executable = runtime.compiled(key, self.lower, self._device, INEXACT_PASSES)
        return self._executable(*args)

    def _trace(self, *args: Any) -> tuple[Any, ...]:
        steps = self._region.steps
        unpacked, one = self.packs.unpack(args[len(self.buffers) :])
        m = XlaTarget(self._device.platform, one)
        buffers, scalars, recipes = iter(args), iter(unpacked), iter(self._recipes)
        starts = iter(unpacked[len(self.scalars) :])
        values: list[Any] = []
        for step in steps:
            inputs = [values[slot] for slot in step.args]
            if step.op in ("buffer", "scalar"):
                handle = next(buffers if step.op == "buffer" else scalars)
            elif step.op == "offset":
                handle = None
            elif step.op == "iota":
                handle = positions(step.shape, c_strides(step.shape))
            elif step.op in ("view", "update"):
                recipe = next(recipes)
                place = inputs[0].handle, recipe, [next(starts) for _ in range(recipe.start_count)]
                if step.op == "view":
                    handle = views.read(*place)
                else:
                    handle = views.write(*place, broadcast(inputs[2].handle, recipe.view.shape))
            elif step.op in REDUCTIONS:
                reduced = m.reduce(step.op, inputs[0], steps[step.args[0]].shape, step.param)
                handle = lax.reshape(reduced.handle, step.shape)
            else:
                handle = broadcast(m.instruction(step.op, step.dtype, inputs, step.param).handle, step.shape)
            values.append(Value(m, handle, step.dtype))
        return tuple(values[slot].handle for slot in self._region.outputs)


_region_program = lru_cache(maxsize=1024)(_RegionProgram)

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
    name: str, sources: tuple[_Source, ...], params: tuple[tuple[str, Hashable], ...], device: Any
) -> runtime.Program:
    starts = sum(recipe.start_count for _, _, recipe in sources if recipe is not None)
    inputs = [*(source[:2] for source in sources), ((starts + 1,), int64)]
    lowered = partial(runtime.lower, partial(_trace_call, name, sources, dict(params)), inputs, device)
    # These programs hold no arithmetic of the user's, and the simplifier is what tidies JAX's own.
    return runtime.compiled((name, sources, params), lowered, device, without_passes=())


@lru_cache(maxsize=256)
def _resident(data: bytes, dtype: DType, device: Any) -> Any:
    """A pack of scalars on an accelerator. Loops repeat theirs, and a copy costs more than a launch."""
    return jax.device_put(np.frombuffer(data, dtype), device)


class XlaBackend(RegionBackend):
    def __init__(self, device: Device) -> None:
        self.device = device
        platform = device._kind.removeprefix("xla:")
        self._on_cpu = platform == "cpu"
        self.native = (runtime.cpu_devices() if self._on_cpu else jax.local_devices(backend=platform))[device._index]

    def capacity(self) -> int:
        return memory.capacity() if self._on_cpu else int(self.native.memory_stats()["bytes_limit"])

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        return self.upload(np.zeros(shape, dtype))

    def upload(self, host: np.ndarray) -> Buffer:
        # XLA may alias host memory or read it later, so give it memory that nobody else can change.
        with runtime.isolated():
            return jax.device_put(np.array(host, order="C"), self.native)

    def receive(self, array: Any) -> Buffer:
        with runtime.isolated():
            if not isinstance(array, jax.Array):
                array = jax.dlpack.from_dlpack(array)
            return jax.device_put(array, self.native, may_alias=False).block_until_ready()

    def capsule(self, buffer: Buffer, stream: Any) -> Any:
        with runtime.isolated():
            return buffer.block_until_ready().__dlpack__(stream=stream)

    def download(self, buffer: Buffer, view: View | None) -> np.ndarray:
        if view is not None and 0 in view.shape:
            return np.empty(view.shape, buffer.dtype)
        if view is not None and not self._on_cpu:
            (buffer,), view = self.call("copy", [(buffer, view)]), None
        with runtime.isolated():
            host = np.asarray(buffer)
        return host if view is None else memory.window(host, view)

    def wait(self, buffer: Buffer) -> None:
        buffer.block_until_ready()

    def run(self, region: Region, values: Sequence[Any]) -> Sequence[Buffer]:
        program, starts = self._program(region, values)
        packs = program.packs.pack([values[slot] for slot in program.scalars] + starts)
        with runtime.isolated():
            return program(*[values[slot] for slot in program.buffers], *map(self._argument, packs))

    def describe(self, region: Region, values: Sequence[Any]) -> tuple[str, str]:
        return "one XLA program, as for all work on this device", self._program(region, values)[0].lower().as_text()

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        sources, starts = [], []
        for buffer, view in operands:
            recipe, start = (None, ()) if view is None else views.recipe(buffer.shape, view)
            sources.append((buffer.shape, buffer.dtype, recipe))
            starts += start
        program = _call_program(name, tuple(sources), tuple(params.items()), self.native)
        with runtime.isolated():
            results = program(*[buffer for buffer, _ in operands], self._argument(np.array([*starts, 0], int64)))
            if name not in library.FAILURES:
                return results
            if np.asarray(results[-1]):
                raise library.failure(name)
        return results[:-1]

    def _argument(self, pack: np.ndarray) -> Any:
        return pack if self._on_cpu else _resident(pack.tobytes(), pack.dtype, self.native)

    def _program(self, region: Region, values: Sequence[Any]) -> tuple[_RegionProgram, list[int]]:
        recipes, starts = [], []
        for step in region.steps:
            if step.op in ("view", "update"):
                shape, strides = (step.shape, step.param) if step.op == "view" else step.param
                base, offset = step.args[:2]
                recipe, start = views.recipe(region.steps[base].shape, View(shape, strides, values[offset]))
                recipes.append(recipe)
                starts += start
        return _region_program(region, tuple(recipes), self.native), starts
