"""A nest as a kernel that the core can launch. Each variant of it is compiled on first use."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from arrayx._codegen.cuda import source
from arrayx._codegen.cuda.layout import Layout, is_busy, is_long, phases, scalar_order
from arrayx._config.counters import compiling
from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Nest, Step, Walk
from arrayx._ir.shapes import c_strides
from arrayx._runtime.cuda.launching import Kernel


@lru_cache(maxsize=2048)
def _function(layout: Layout, device: int) -> Any:
    from arrayx._runtime.cuda.loading import Function  # it imports CuPy

    return Function(source.generate(layout), device)


def _layout(nest: Nest, variant: dict[str, Any]) -> Layout:
    return Layout(nest.body, nest.results, tuple(load.dtype for load in nest.loads), **variant)


@compiling
def _build(nest: Nest, device: int, variant: dict[str, Any]) -> tuple[int, object]:
    function = _function(_layout(nest, variant), device)
    return function.address, function


def kernel_of(nest: Nest, device: int) -> Kernel:
    phase = phases(nest.body)
    return Kernel(
        partial(_build, nest, device),
        [load.dtype.itemsize for load in nest.loads],
        [store.dtype.itemsize for store in nest.stores],
        len(nest.iotas),
        [instr.dtype.itemsize for instr in scalar_order(nest.body)],
        [phase[result] for result in nest.results],
        sum(instr.op in REDUCTIONS for instr in nest.body),
        max(phase) > 1,
        is_long(nest.body),
        is_busy(nest.body),
    )


def scalar_slots(nest: Nest) -> list[int]:
    """In the order in which the kernel takes them."""
    return [nest.scalars[instr.param] for instr in scalar_order(nest.body)]


def layout_for(nest: Nest, steps: Sequence[Step], offsets: Sequence[int], start: int = 0) -> Layout:
    """The variant that would run on these steps, if every buffer began at `start`, and boxes were bounded."""
    shape = steps[nest.shape].shape

    def strides_of(walk: Walk) -> list[int]:
        own = c_strides(steps[walk.slot].shape) if walk.view is None else steps[walk.view].param
        moving = dict(zip(walk.axes, own))
        return [moving.get(axis, 0) for axis in range(len(shape))]

    accesses = nest.loads + nest.stores
    strides = [strides_of(walk) for walk in accesses + nest.iotas]
    spans = [[int(walk.box is not None)] * len(shape) for walk in accesses + nest.iotas]
    addresses = [start + (0 if walk.view is None else offsets[walk.view]) * walk.dtype.itemsize for walk in accesses]
    return _layout(nest, kernel_of(nest, 0).variant(shape, nest.reduced, strides, spans, addresses))
