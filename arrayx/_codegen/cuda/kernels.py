"""A loop nest with its lengths and strides filled in, over the fewest axes."""

from collections.abc import Sequence
from typing import NamedTuple

from arrayx._ir.dtypes import DType
from arrayx._ir.program import Instr, Nest, Step, Walk
from arrayx._ir.shapes import Shape, c_strides


class Access(NamedTuple):
    """How a kernel walks the buffer in `slot`. It starts at the offset of the slot `view`, if there is one."""

    slot: int
    dtype: DType
    strides: Shape
    view: int | None = None


class Kernel(NamedTuple):
    """Like `Nest`. Every reduction in it runs over the axes marked in `reduced`."""

    shape: Shape
    reduced: tuple[bool, ...]
    loads: tuple[Access, ...]
    iotas: tuple[Shape, ...]  # strides
    scalars: tuple[int, ...]
    body: tuple[Instr, ...]
    stores: tuple[Access, ...]
    results: tuple[int, ...]


def kernel_of(nest: Nest, steps: Sequence[Step]) -> Kernel:
    whole = steps[nest.shape].shape

    def strides_of(walk: Walk) -> Shape:
        own = c_strides(steps[walk.slot].shape) if walk.view is None else steps[walk.view].param
        moving = dict(zip(walk.axes, own))
        return tuple(moving.get(axis, 0) for axis in range(len(whole)))

    strides = {walk: strides_of(walk) for walk in nest.loads + nest.stores + nest.iotas}
    shape, axes = _collapse(whole, nest.reduced, list(strides.values()))

    def access(walk: Walk) -> Access:
        return Access(walk.slot, walk.dtype, tuple(strides[walk][axis] for axis in axes) or (1,), walk.view)

    return Kernel(
        shape or (1,),
        tuple(axis in nest.reduced for axis in axes) or (False,),
        tuple(map(access, nest.loads)),
        tuple(access(walk).strides for walk in nest.iotas),
        nest.scalars,
        nest.body,
        tuple(map(access, nest.stores)),
        nest.results,
    )


def _collapse(shape: Shape, reduced: tuple[int, ...], walks: list[Shape]) -> tuple[Shape, list[int]]:
    """Merge neighbouring axes that every walk crosses as one. Returns the lengths, and each one's last axis."""
    lengths: list[int] = []
    axes: list[int] = []
    for axis, length in enumerate(shape):
        if length == 1:
            continue
        alike = axes and (axes[-1] in reduced) == (axis in reduced)
        if alike and all(walk[axes[-1]] == walk[axis] * length for walk in walks):
            length *= lengths.pop()
            axes.pop()
        lengths.append(length)
        axes.append(axis)
    return tuple(lengths), axes
