"""How a kernel's index space is spread over threads. Nothing here needs a GPU.

There are three arrangements. "map" has no reduction. In "rows", neighbouring threads share one
output and read along the reduced axes. In "columns", they own neighbouring outputs. Short
rows are held in registers, so that a second pass over them loads and computes nothing again.
"""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

import numpy as np

from arrayx._codegen.cuda.kernels import Access, Kernel
from arrayx._ir.dtypes import DType
from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Instr
from arrayx._ir.shapes import Shape
from arrayx._runtime.cuda.entry import BLOCK

PARTIAL_BYTES = 16  # room for any partial result

# Threads that keep a large GPU busy. A constant, so that sums have the same bits on every card.
_ENOUGH_THREADS = 1 << 18
_MOST_STEPS = 256  # that one thread takes along the reduced axes, which bounds rounding error
_PER_THREAD = 4  # elements of a "map"
# Lengths at which a second pack, loading while the first is computed, is worth compiling the body twice.
_BUSY_BODIES = range(20, 100)
_LONG_BODY = 40  # instructions
_MOST_SPLITS = 65535
_MOST_HELD = 16  # elements of one value in a thread's registers
_LONGEST_HELD = _MOST_HELD * BLOCK


class Layout(NamedTuple):
    """All that a kernel's source depends on. It holds no size."""

    body: tuple[Instr, ...]
    results: tuple[int, ...]
    load_types: tuple[DType, ...]
    arrangement: str
    kept: int  # the number of axes of each sort; the kept ones come first
    reduced: int
    # Each distinct tuple of strides, as one letter an axis: "0", "1", or "n" for one passed at run time.
    walks: tuple[str, ...]
    loads: tuple[int, ...]  # the walk that each takes
    iotas: tuple[int, ...]
    stores: tuple[int, ...]
    width: int  # elements that a thread moves at once
    rounds: int  # packs that a thread of a "map" takes
    wide: bool  # whether indices need 64 bits
    held: int  # the most steps that a thread takes along a short row; 0 for other kernels


class Launch(NamedTuple):
    grid: tuple[int, int]
    geometry: bytes  # the end of the kernel's argument


def scalar_order(body: tuple[Instr, ...]) -> list[Instr]:
    """The scalars that open the kernel's argument: the widest first, so that no padding comes between them."""
    return sorted([instr for instr in body if instr.op == "scalar"], key=lambda instr: -instr.dtype.itemsize)


def geometry_names(layout: Layout) -> list[str]:
    """The fields that end the kernel's argument, in order."""
    names = ["finishing", "outputs", "items", "chunk", "lane_bits"]
    for axis in range(layout.kept + layout.reduced):
        names += [f"length{axis}", f"multiplier{axis}", f"shift{axis}"]
    names += [f"stride{w}_{axis}" for w, walk in enumerate(layout.walks) for axis, c in enumerate(walk) if c == "n"]
    return names


def is_long(body: tuple[Instr, ...]) -> bool:
    """Whether unrolling a loop around the body would cost more compile time than it gains."""
    return len(body) >= _LONG_BODY


def packed(dtype: DType) -> int:
    """How many elements one instruction moves."""
    return min(4, 16 // dtype.itemsize)


def phases(body: tuple[Instr, ...]) -> list[int]:
    """For each instruction, how many passes over the reduced axes must end before its value is known."""
    found: list[int] = []
    for instr in body:
        found.append(max((found[arg] for arg in instr.args), default=0) + (instr.op in REDUCTIONS))
    return found


def _power_of_two_below(n: int) -> int:
    return 1 << max(n, 1).bit_length() - 1


def _letters(strides: Iterable[int]) -> str:
    return "".join(str(stride) if stride in (0, 1) else "n" for stride in strides)


def _ceil(n: int, d: int) -> int:
    return -(-n // d)


class Arranged:
    """A kernel with its axes in launch order."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        order = sorted(range(len(kernel.shape)), key=kernel.reduced.__getitem__)
        self._kept = kernel.reduced.count(False)
        self._shape = tuple(kernel.shape[axis] for axis in order)
        every = [access.strides for access in kernel.loads + kernel.stores] + list(kernel.iotas)
        self._walk_of = {strides: k for k, strides in enumerate(dict.fromkeys(every))}
        self._strides = [tuple(strides[axis] for axis in order) for strides in self._walk_of]
        self._outputs, self._items = prod(self._shape[: self._kept]), prod(self._shape[self._kept :])
        self._whole_rows = self._needs_whole_rows()
        self._arrangement = self._choose_arrangement()
        self._inner = len(order) - 1 if self._arrangement == "rows" else self._kept - 1
        self._width = self._choose_width()
        # For each load, then each store: the byte alignment that moving it in packs needs.
        self.alignments = [self._pack_of(access) * access.dtype.itemsize for access in kernel.loads + kernel.stores]

    def _pack_of(self, access: Access) -> int:
        return self._width if self._along(access.strides)[self._inner] == 1 else 1

    def _along(self, strides: Shape) -> Shape:
        return self._strides[self._walk_of[strides]]

    def _needs_whole_rows(self) -> bool:
        """Whether a later pass uses an earlier one's result, so that a row cannot be split among blocks."""
        kernel, phase = self.kernel, phases(self.kernel.body)
        stores = zip(kernel.stores, kernel.results, strict=True)
        return max(phase) > 1 or any(phase[r] and any(self._along(s.strides)[self._kept :]) for s, r in stores)

    def _choose_arrangement(self) -> str:
        if self._kept == len(self._shape):
            return "map"
        if self._whole_rows or not self._kept:
            return "rows"

        def neighbours(axis: int) -> int:
            """The size of the operands that are contiguous along `axis`."""
            walks = (self._along(access.strides) for access in self.kernel.loads)
            return sum(prod(n for n, s in zip(self._shape, w, strict=True) if s) for w in walks if abs(w[axis]) == 1)

        return "columns" if neighbours(self._kept - 1) > neighbours(-1) else "rows"

    def _choose_width(self) -> int:
        accesses = self.kernel.loads + self.kernel.stores
        width = min(
            [packed(access.dtype) for access in accesses if self._along(access.strides)[self._inner]], default=4
        )
        for access in accesses:
            strides = self._along(access.strides)
            if strides[self._inner] == 1 and any(s % width for a, s in enumerate(strides) if a != self._inner):
                return 1
        takes_leftovers = self._arrangement == "rows" and self._inner == self._kept and self._items > _LONGEST_HELD
        return 1 if self._shape[self._inner] % width and not takes_leftovers else width

    def layout(self, aligned: bool) -> Layout:
        """`aligned` says whether all the addresses suit `alignments`."""
        kernel, width = self.kernel, self._width if aligned else 1
        reach = [sum((n - 1) * abs(s) for n, s in zip(self._shape, strides, strict=True)) for strides in self._strides]
        return Layout(
            kernel.body,
            kernel.results,
            tuple(load.dtype for load in kernel.loads),
            self._arrangement,
            self._kept,
            len(self._shape) - self._kept,
            tuple(map(_letters, self._strides)),
            tuple(self._walk_of[load.strides] for load in kernel.loads),
            tuple(self._walk_of[strides] for strides in kernel.iotas),
            tuple(self._walk_of[store.strides] for store in kernel.stores),
            width,
            max(_PER_THREAD // width, 2 if len(kernel.body) in _BUSY_BODIES else 1),
            max(self._outputs, self._items, *reach) >= (1 << 31) - (1 << 24),
            self._held_steps(width),
        )

    def _held_steps(self, width: int) -> int:
        if self._arrangement != "rows" or is_long(self.kernel.body) or len(self.kernel.loads) > 4:
            return 0
        steps = min(8, _MOST_HELD // width)
        return steps if self._items <= steps * width * (BLOCK if self._whole_rows else 32) else 0

    def launches(self, layout: Layout) -> tuple[list[Launch], int]:
        """The launches (a second one finishes split reductions), and the bytes of scratch that they share."""
        outputs, items = self._outputs, self._items
        if self._arrangement == "rows":
            items //= layout.width
        else:
            outputs //= layout.width
        if self._arrangement == "map":
            grid = _ceil(outputs, BLOCK * layout.rounds), 1
            return [Launch(grid, self._geometry(layout, 0, outputs, 1, 1, 0))], 0
        lanes = self._lanes(outputs, items)
        splits = 1
        if layout.held:
            lanes = max(lanes, _power_of_two_below(2 * _ceil(items, layout.held) - 1))
        elif not self._whole_rows and items > 16 * lanes:
            for_speed = min(_ENOUGH_THREADS // max(outputs * lanes, BLOCK), items // (4 * lanes))
            splits = min(max(for_speed, _ceil(items, _MOST_STEPS * lanes)), _MOST_SPLITS)
        chunk = _ceil(_ceil(items, splits), lanes) * lanes
        splits = _ceil(items, chunk)
        launches = [self._reduction(layout, False, outputs, items, chunk, lanes)]
        if splits == 1:
            return launches, 0
        lanes = min(BLOCK, _power_of_two_below(min(splits // 2, _ENOUGH_THREADS // outputs)))
        launches.append(self._reduction(layout, True, outputs, splits, splits, lanes))
        reductions = sum(instr.op in REDUCTIONS for instr in layout.body)
        return launches, reductions * splits * self._outputs * PARTIAL_BYTES

    def _lanes(self, outputs: int, items: int) -> int:
        """How many threads of a block share each output."""
        if self._arrangement == "rows":
            lanes = min(32, _power_of_two_below(max(items // 4, min(items, 2))))
            most = BLOCK
        else:
            lanes = 1
            most = BLOCK // min(32, _power_of_two_below(2 * outputs - 1))
        # Few steps keep reads from memory together. A table is computed from cached operands, and gains from many.
        streams = any(0 not in load.strides for load in self.kernel.loads)
        steps = 16 if streams else _MOST_STEPS // 2
        while lanes < most and 4 * lanes <= items and (outputs * lanes < _ENOUGH_THREADS or items > steps * lanes):
            lanes *= 2
        return lanes

    def _reduction(self, layout: Layout, finishing: bool, outputs: int, items: int, chunk: int, lanes: int) -> Launch:
        grid = _ceil(outputs * lanes, BLOCK), _ceil(items, chunk)
        return Launch(grid, self._geometry(layout, finishing, outputs, items, chunk, lanes.bit_length() - 1))

    def _geometry(self, layout: Layout, *fields: int) -> bytes:
        values = list(fields)
        for length in self._shape:
            shift = (length - 1).bit_length()
            values += [length, (((1 << shift) - length) << 32) // length + 1, shift]
        values += [stride for strides in self._strides for stride in strides if stride not in (0, 1)]
        return np.array([*values, 0], np.int64).tobytes()  # the 0 is for padding that a complex128 may bring
