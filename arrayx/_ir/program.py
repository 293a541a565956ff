"""What the engine hands to a backend: regions, and the kernels that they are split into."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape


class Step(NamedTuple):
    """A node without its data. `args` are earlier steps, by position ("slot").

    Besides the ops of `Node` there are "scalar" and "offset", whose values arrive at run time, and
    "store", which writes its first argument through the strides `param` into a buffer that exists.
    """

    op: str
    dtype: DType
    shape: Shape
    args: tuple[int, ...]
    param: Any


@dataclass(frozen=True)
class Region:
    """The structure of some pending work. Equal regions share a plan."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    spare: tuple[int, ...]  # buffers that nothing will read afterwards

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.steps, self.outputs, self.spare))

    @cached_property
    def buffers(self) -> list[int]:
        return [slot for slot, step in enumerate(self.steps) if step.op == "buffer"]

    @cached_property
    def windows(self) -> list[Step]:
        """The steps that read or replace a part of their first argument."""
        return [step for step in self.steps if step.op in ("view", "update")]


class Instr(NamedTuple):
    """One operation of a kernel on single elements. It holds no size, so it can key a compile cache.

    For "load", "iota" and "scalar", `param` indexes the kernel's list of those.
    """

    op: str
    dtype: DType
    args: tuple[int, ...]
    param: Any = None


class Access(NamedTuple):
    """How a kernel walks the buffer in `slot`. `offset` is the slot of the starting position, if any."""

    slot: int
    dtype: DType
    strides: Shape
    offset: int | None = None


class Kernel(NamedTuple):
    """One pass over an index space. Every reduction in it runs over the axes marked in `reduced`."""

    shape: Shape
    reduced: tuple[bool, ...]
    loads: tuple[Access, ...]
    iotas: tuple[Shape, ...]  # strides; an iota's value is the position that they reach
    scalars: tuple[int, ...]  # slots
    body: tuple[Instr, ...]
    stores: tuple[Access, ...]
    results: tuple[int, ...]  # the instruction that feeds each store
