"""From a region to an XLA program."""

from collections.abc import Sequence
from functools import cached_property, reduce
from math import prod
from typing import Any

from jax import lax

from arrayx._codegen.xla.halos import with_halos
from arrayx._codegen.xla.lowering import ScalarPacks, XlaTarget, broadcast
from arrayx._codegen.xla.mesh_lowering import MeshTarget
from arrayx._codegen.xla.padding import Limits
from arrayx._ir.dtypes import int64
from arrayx._ir.formulas import Value
from arrayx._ir.ops import REDUCTIONS, identity
from arrayx._ir.program import Region
from arrayx._ir.shapes import Shape, c_strides
from arrayx._ir.sharding import Spec, default_spec
from arrayx._runtime.xla import runtime, views
from arrayx._runtime.xla.runtime import INEXACT_PASSES
from arrayx._runtime.xla.views import Recipe, positions


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length != 1]


def _squeezed(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _stretched(x: Any, shape: Shape, target: Shape) -> Any:
    """Broadcast from one shape to another, both without their axes of length 1. A single element stays as it is."""
    if x.shape in ((), _squeezed(target)):
        return x
    axes = [_long_axes(target).index(axis + len(target) - len(shape)) for axis in _long_axes(shape)]
    return lax.broadcast_in_dim(x, _squeezed(target), axes)


def _unpadded(shape: Shape, limits: Sequence[int | None], lengths: Sequence[Any]) -> Any:
    """Which elements are no padding, or None if there is none."""
    inside = [lax.broadcasted_iota(int64, shape, axis) < lengths[k] for axis, k in enumerate(limits) if k is not None]
    return reduce(lax.bitwise_and, inside) if inside else None


class RegionProgram:
    """A region with the recipes of its views: all that is fixed in a compiled program."""

    def __init__(
        self, region: Region, recipes: tuple[Recipe, ...], limits: Limits, device: Any, shardings: tuple[Any, ...]
    ) -> None:
        """There are `limits` if the region is padded. Its true lengths then follow the starts of its views."""
        self._region, self._recipes, self._device, self._shardings = region, recipes, device, shardings
        self._limits, steps = limits, region.steps
        self.buffers = region.buffers
        self.scalars = [slot for slot, step in enumerate(steps) if step.op == "scalar"]
        self._start_count = sum(recipe.start_count for recipe in recipes)
        integers = [int64] * (self._start_count + len(set().union(*limits) - {None}))
        self.packs = ScalarPacks([*(steps[slot].dtype for slot in self.scalars), *integers])

    def lower(self) -> Any:
        steps = self._region.steps
        unclaimed = [(steps[slot].shape, steps[slot].dtype) for slot in self._region.outputs]
        inputs = [(steps[slot].shape, steps[slot].dtype) for slot in self.buffers]
        donated = []
        for position, slot in enumerate(self.buffers):
            if slot in self._region.reusable and inputs[position] in unclaimed:
                unclaimed.remove(inputs[position])
                donated.append(position)
        return runtime.lower(self._trace, inputs + self.packs.specs, self._device, donated, self._shardings)

    @cached_property
    def executable(self) -> runtime.Program:
        return runtime.compiled(
            (self._region, self._recipes, self._limits, self._shardings), self.lower, self._device, INEXACT_PASSES
        )

    @cached_property
    def fresh_bytes(self) -> int:
        """What a run allocates on each device."""
        usage = self.executable.memory_analysis()  # type: ignore[attr-defined]
        return int(usage.output_size_in_bytes - usage.alias_size_in_bytes + usage.temp_size_in_bytes)

    def _trace(self, *args: Any) -> tuple[Any, ...]:
        unpacked, one = self.packs.unpack(args[len(self.buffers) :])
        region, needed, on_mesh = self._region, list(self._recipes), runtime.is_mesh(self._device)
        if on_mesh and needed:
            region, needed = with_halos(region, needed, self._shardings)
        steps, all_limits = region.steps, self._limits or ((),) * len(region.steps)
        m = (MeshTarget if on_mesh else XlaTarget)(runtime.members(self._device)[0].platform, one)
        buffers, scalars, recipes = iter(args), iter(unpacked), iter(needed)
        starts, lengths = iter(unpacked[len(self.scalars) :]), unpacked[len(self.scalars) + self._start_count :]
        # Values lack their axes of length 1. With the simplifier off, XLA would not see through the reshapes
        # that those need, and would not fuse a reduction with what it is broadcast into.
        values: list[Any] = []

        def whole(slot: int) -> Any:
            return lax.reshape(values[slot], steps[slot].shape)

        for step, limits in zip(steps, all_limits, strict=True):
            if step.op in ("buffer", "scalar"):
                handle = next(buffers if step.op == "buffer" else scalars)
            elif step.op == "iota":
                handle = positions(step.shape, c_strides(step.shape))
            elif step.op in ("view", "update"):
                recipe = next(recipes)
                place = whole(step.args[0]), recipe, [next(starts) for _ in range(recipe.start_count)]
                if step.op == "view":
                    handle = views.read(*place)
                else:
                    value = broadcast(whole(step.args[1]), recipe.view.shape)
                    if (wanted := _unpadded(recipe.view.shape, limits, lengths)) is None:
                        handle = views.write(*place, value)
                    else:
                        handle = views.write_padded(place[0], recipe.view, place[2][0], value, wanted)
            elif step.op == "shift":
                handle = views.shifted(whole(step.args[0]), step.param)
            elif step.op == "inlay":
                padding = [(low, high, 0) for low, high in step.param]
                handle = views.inlaid(whole(step.args[1]), padding, whole(step.args[0]))
            elif step.op == "concat":
                handle = lax.concatenate([whole(slot) for slot in step.args], step.param)
            elif step.op == "take":
                taken, *indices = map(whole, step.args)
                handle = taken.at[(*[slice(None)] * step.param, *indices)].get(mode="promise_in_bounds")
            elif step.op == "layout":
                handle = self._constrained(whole(step.args[0]), step.param)
            elif step.op in REDUCTIONS:
                source, x = steps[step.args[0]], values[step.args[0]]
                if (wanted := _unpadded(source.shape, all_limits[step.args[0]], lengths)) is not None:
                    x = lax.select(lax.reshape(wanted, x.shape), x, lax.full_like(x, identity(step.op, source.dtype)))
                axes = tuple(k for k, axis in enumerate(_long_axes(source.shape)) if axis in step.param)
                handle = m.reduce(step.op, Value(m, x, source.dtype), x.shape, axes, keepdims=False).handle
            else:
                sources = [(values[slot], steps[slot]) for slot in step.args]
                inputs = [Value(m, _stretched(x, source.shape, step.shape), source.dtype) for x, source in sources]
                handle = broadcast(m.instruction(step.op, step.dtype, inputs, step.param).handle, _squeezed(step.shape))
            values.append(lax.reshape(handle, _squeezed(step.shape)))
        results = dict(zip(self._region.outputs, map(whole, region.outputs)))
        return tuple(self._laid_out(results) if on_mesh else results.values())

    def _laid_out(self, results: dict[int, Any]) -> list[Any]:
        """Split the results that have no split input to take a layout from, which XLA would replicate."""
        split = iter([not sharding.is_fully_replicated for sharding in self._shardings])
        steps = self._region.steps
        guided: list[bool] = []
        for step in steps:
            guided.append(
                next(split) if step.op == "buffer" else step.op == "layout" or any(guided[a] for a in step.args)
            )
        for slot in results:
            if not guided[slot] and all(prod(steps[b].shape) < prod(steps[slot].shape) for b in self.buffers):
                results[slot] = self._constrained(results[slot], default_spec(self._device, steps[slot].shape))
        return list(results.values())

    def _constrained(self, handle: Any, spec: Spec) -> Any:
        return lax.with_sharding_constraint(handle, runtime.named(self._device, spec))  # type: ignore[no-untyped-call]
