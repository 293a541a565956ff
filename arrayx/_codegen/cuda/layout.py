"""What a kernel's source depends on. `_runtime/cuda/geometry.pxi` chooses it for each launch."""

from typing import NamedTuple

from arrayx._ir.dtypes import DType
from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Instr

_BUSY_BODIES = range(20, 200)  # instructions
_LONG_BODY = 40
_PASSED = {"n": ("stride",), "b": ("stride", "span")}  # for each letter of a walk


class Layout(NamedTuple):
    """All that a kernel's source depends on. It holds no size."""

    body: tuple[Instr, ...]
    results: tuple[int, ...]
    load_types: tuple[DType, ...]
    arrangement: str  # "map", "rows" or "columns"
    kept: int  # the number of axes of each sort; the kept ones come first
    reduced: int
    # Each distinct walk, with a letter for each stride: "0", "1", "n" if passed at run time, or "b" if bounded too.
    walks: tuple[str, ...]
    loads: tuple[int, ...]  # the walk that each takes
    iotas: tuple[int, ...]
    stores: tuple[int, ...]
    width: int  # elements that a thread moves at once
    rounds: int  # packs that a thread of a "map" takes, or short rows that it takes in turn
    wide: bool  # whether indices need 64 bits
    held: int  # the most steps that a thread takes along a short row; 0 for other kernels


def scalar_order(body: tuple[Instr, ...]) -> list[Instr]:
    """The scalars that open the kernel's argument: the widest first, so that no padding comes between them."""
    return sorted([instr for instr in body if instr.op == "scalar"], key=lambda instr: -instr.dtype.itemsize)


def geometry_names(layout: Layout) -> list[str]:
    """The fields that end the kernel's argument, in order."""
    names = ["finishing", "outputs", "items", "chunk", "lane_bits"]
    for axis in range(layout.kept + layout.reduced):
        names += [f"length{axis}", f"multiplier{axis}", f"shift{axis}"]
    for w, walk in enumerate(layout.walks):
        names += [f"{name}{w}_{axis}" for axis, letter in enumerate(walk) for name in _PASSED.get(letter, ())]
    return names


def is_long(body: tuple[Instr, ...]) -> bool:
    """Whether unrolling a loop around the body would cost more compile time than it gains."""
    return len(body) >= _LONG_BODY


def is_busy(body: tuple[Instr, ...]) -> bool:
    """Whether a second pack, loading while the first is computed, is worth compiling the body twice."""
    return len(body) in _BUSY_BODIES


def phases(body: tuple[Instr, ...]) -> list[int]:
    """For each instruction, how many passes over the reduced axes must end before its value is known."""
    found: list[int] = []
    for instr in body:
        found.append(max((found[arg] for arg in instr.args), default=0) + (instr.op in REDUCTIONS))
    return found
