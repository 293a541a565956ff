"""What the core hands to a generator: regions, and the loop nests that they are split into."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape

VIEWS = ("view", "origin")
ASSEMBLIES = ("concat", "gather")  # they read memory that no single set of strides can describe


class Step(NamedTuple):
    """A node without its data. `args` are earlier steps, by position ("slot").

    `op` is one of:

    - "buffer" or "scalar", whose values arrive at run time;
    - an elementwise op or "cast", whose arguments broadcast to `shape`;
    - a reduction, whose `param` is its axes. It keeps them if `shape` has its argument's rank;
    - "iota", the position of each element in C order;
    - "view", with the strides as `param`. Its offset arrives at run time;
    - "concat", its arguments joined along the axis in `param`;
    - "gather", the elements of its first argument, an "origin", each moved as the indices in its other arguments say.
      An origin is a view that stands still along the indexed axes;
    - "lookup", which is CUDA's gather: its origin moved by the offsets in its second argument;
    - "take", which is XLA's: its first argument indexed by the others, along the axes from `param` on;
    - "store", which writes its first argument into such a view of its second, a buffer;
    - "replace", which is XLA's: the base of its first argument, an "origin", with that part replaced by its second;
    - "update", the same as XLA's generator takes it: of the base itself, with the part's shape and strides as `param`;
    - "layout", its argument split over a mesh as `param` says.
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
    reusable: tuple[int, ...]  # buffers that nothing will read afterwards

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.steps, self.outputs, self.reusable))

    @cached_property
    def buffers(self) -> list[int]:
        return [slot for slot, step in enumerate(self.steps) if step.op == "buffer"]

    @cached_property
    def views(self) -> list[int]:
        """The steps that read or replace a part of their first argument."""
        return [slot for slot, step in enumerate(self.steps) if step.op in ("view", "update")]


class Instr(NamedTuple):
    """One operation of a nest on single elements. It holds no size, so it can key a compile cache.

    For "load", "assemble", "iota" and "scalar", `param` indexes the nest's list of those. A "lookup" is a
    load too, at the offset in its argument.
    """

    op: str
    dtype: DType
    args: tuple[int, ...]
    param: Any = None


class Box(NamedTuple):
    """Where one part of a concatenation lies in the whole."""

    slot: int  # of the part, which has its shape
    before: tuple[tuple[int, int], ...]  # an axis and a slot for each part whose length moves it along that axis
    axes: tuple[int, ...]  # as a walk over the whole has them


class Walk(NamedTuple):
    """How a nest goes over the buffer in `slot`: in C order, or as the step in the slot `view` does."""

    slot: int
    dtype: DType
    axes: tuple[int, ...]  # for each of that step's axes, the nest's, or -1 if its length is 1
    view: int | None = None
    box: Box | None = None  # the only part of the nest that it is for


class Assembly(NamedTuple):
    """How a nest reads a "concat" or a "gather"."""

    whole: Walk  # as if it were stored
    pieces: tuple[Walk, ...]  # a scalar's has no axes
    indices: tuple[Walk, ...] = ()


class Nest(NamedTuple):
    """One pass over an index space. It holds no length, stride or offset: those are the steps' at run time."""

    shape: int  # the slot of a step that has it
    reduced: tuple[int, ...]  # the axes of every reduction in it
    loads: tuple[Walk, ...]
    iotas: tuple[Walk, ...]  # an iota's value is the position that its walk reaches
    scalars: tuple[int, ...]  # slots
    body: tuple[Instr, ...]
    stores: tuple[Walk, ...]
    results: tuple[int, ...]  # the instruction that feeds each store
    assemblies: tuple[Assembly, ...] = ()

    @property
    def reads(self) -> list[Walk]:
        """All its walks over memory but the stores."""
        return [*self.loads, *[walk for assembly in self.assemblies for walk in assembly.pieces + assembly.indices]]
