"""Running a kernel tile by tile.

A tile is small enough for its temporaries to stay in cache, and has the same shape whatever the
length of the arrays, so one compiled program serves them all. Tiles are fixed by the kernel's shape
and their partial results are combined in order, so the number of threads does not affect the result.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import product
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np

from arrayx._backends.host import memory, numpy_ops, workers
from arrayx._ir.dtypes import QUIET, int64
from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS, identity
from arrayx._ir.program import Access, Kernel
from arrayx._ir.shapes import Shape, c_strides

Index = tuple[slice, ...]
Placed = tuple[np.ndarray, np.ndarray, int]  # an operand, its buffer, and where in that it starts

# Elements times instructions. Less work is over before a second thread would have paid for waking.
_SHARED_FROM = 1 << 22
_SMALLEST_TILE, _LARGEST_TILE = 1 << 15, 1 << 17


class Tile(NamedTuple):
    start: Shape
    shape: Shape  # smaller than the full tile at the far edges
    place: Index
    cell: Index  # its place among the partial results


# Computes one tile: (tile, loads, stores), the last two already cut to the tile.
TileFunction = Callable[[Tile, list[np.ndarray], list[np.ndarray]], None]


class TileProgram(Protocol):
    def session(self, loads: Sequence[Placed], scalars: Sequence[np.generic]) -> AbstractContextManager[TileFunction]:
        """One thread's means of computing tiles."""


def _needs_whole_rows(kernel: Kernel) -> bool:
    """Whether the kernel goes on to compute with a reduction's result."""
    return any(kernel.body[arg].op in REDUCTIONS for instr in kernel.body for arg in instr.args)


def _full_walks(kernel: Kernel) -> list[Shape]:
    """The strides of the operands that are not broadcast."""
    return [access.strides for access in kernel.loads + kernel.stores if 0 not in access.strides]


def _in_memory_order(kernel: Kernel) -> Kernel:
    """The kernel with its axes in the order of most of its operands, so that a transposed array is read in sequence."""
    counts_positions = sum(kernel.reduced) > 1 and any(instr.op in INDEX_REDUCTIONS for instr in kernel.body)
    orders = [tuple(np.argsort(-np.abs(walk)).tolist()) for walk in _full_walks(kernel)]
    if _needs_whole_rows(kernel) or counts_positions or not orders:
        return kernel
    order = max(sorted(orders), key=orders.count)

    def permuted(values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(values[axis] for axis in order)

    return kernel._replace(
        shape=permuted(kernel.shape),
        reduced=permuted(kernel.reduced),
        loads=tuple(load._replace(strides=permuted(load.strides)) for load in kernel.loads),
        iotas=tuple(map(permuted, kernel.iotas)),
        stores=tuple(store._replace(strides=permuted(store.strides)) for store in kernel.stores),
    )


def _is_shared(kernel: Kernel) -> bool:
    return prod(kernel.shape) * len(kernel.body) >= _SHARED_FROM


def _tile_shape(kernel: Kernel) -> Shape:
    share = max(prod(kernel.shape) >> _is_shared(kernel), _SMALLEST_TILE)
    # A reduction writes little, so the cache has room for more input, and the cost of each tile counts for more.
    budget = min(1 << share.bit_length() - 1, _LARGEST_TILE << any(kernel.reduced))
    # Leave room for an outer axis if it is reduced, or its partial results would be as large as the input,
    # and if an operand lies along it, or each cache line would be fetched for one element.
    walks = _full_walks(kernel)
    wants_room = [reduced or any(walk[axis] == 1 for walk in walks) for axis, reduced in enumerate(kernel.reduced)]
    whole_rows, tile = _needs_whole_rows(kernel), []
    for axis in reversed(range(len(kernel.shape))):
        outer = prod(kernel.shape[a] for a in range(axis) if wants_room[a])
        room = max(budget // min(outer, 32), 1)
        if kernel.reduced[axis] and whole_rows:
            room = kernel.shape[axis]
        tile.append(_piece(kernel.shape[axis], room))
        budget = max(budget // tile[-1], 1)
    return tuple(reversed(tile))


def _piece(length: int, room: int) -> int:
    """The length of a tile along one axis: all of it, or an even share rounded up to 2^k or 3 * 2^k."""
    if length <= room:
        return length
    even = -(-length // -(-length // room))
    unit = 1 << max(even.bit_length() - 2, 0)
    return -(-even // unit) * unit


class Tiling:
    """A kernel's tiles. Where they split a reduced axis, its stores become arrays of partial results."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel = _in_memory_order(kernel)
        self.shape = _tile_shape(kernel)
        self.split = tuple(r and t < n for r, t, n in zip(kernel.reduced, self.shape, kernel.shape, strict=True))
        # The position along the reduced axes, as strides: what an index reduction reports.
        lengths = iter(c_strides(tuple(n for n, r in zip(kernel.shape, kernel.reduced, strict=True) if r)))
        self.order = tuple(next(lengths) if reduced else 0 for reduced in kernel.reduced)
        self.axes = tuple(axis for axis, reduced in enumerate(kernel.reduced) if reduced)

    def tiles(self) -> list[Tile]:
        choices = []
        for length, step, reduced in zip(self.kernel.shape, self.shape, self.kernel.reduced, strict=True):
            pieces = [
                (start, min(step, length - start), slice(start, start + step)) for start in range(0, length, step)
            ]
            choices.append([(*piece, slice(k, k + 1) if reduced else piece[2]) for k, piece in enumerate(pieces)])
        return [Tile(*zip(*choice, strict=True)) for choice in product(*choices)]


class _Operand:
    """A load or a store, as a NumPy array in which broadcast axes have length 1."""

    def __init__(self, access: Access, shape: Shape) -> None:
        self._access, self._itemsize = access, access.dtype.itemsize
        self._shape = tuple(n if stride else 1 for n, stride in zip(shape, access.strides, strict=True))
        self._strides = tuple(stride * self._itemsize for stride in access.strides)

    def placed(self, values: list[Any]) -> Placed:
        slot, dtype, _, offset, _ = self._access
        buffer, start = values[slot], 0 if offset is None else values[offset]
        return np.ndarray(self._shape, dtype, buffer, start * self._itemsize, self._strides), buffer, start


def _cut(array: np.ndarray, index: Index) -> np.ndarray:
    """A tile's part of an array that may be broadcast."""
    if 1 in array.shape:
        index = tuple([slice(None) if n == 1 else part for n, part in zip(array.shape, index)])
    return array[index]


class TiledLauncher:
    """Just above the size from which work is fused, a call costs as much as a tile, so it prepares all it can."""

    def __init__(self, tiling: Tiling, program: TileProgram) -> None:
        self._tiling, self._program, self._tiles = tiling, program, tiling.tiles()
        kernel = tiling.kernel
        self._shared = _is_shared(kernel)
        self._loads = [_Operand(load, kernel.shape) for load in kernel.loads]
        self._stores = [_Operand(store, kernel.shape) for store in kernel.stores]
        self._in_parts = [any(tiling.split) and not any(s.strides[a] for a in tiling.axes) for s in kernel.stores]

    def __call__(self, values: list[Any]) -> None:
        QUIET.copy().run(self._run, values)

    def _run(self, values: list[Any]) -> None:
        kernel = self._tiling.kernel
        scalars = [values[slot] for slot in kernel.scalars]
        loads = [load.placed(values) for load in self._loads]
        sources, targets = [load[0] for load in loads], [store.placed(values)[0] for store in self._stores]
        if len(self._tiles) == 1:
            with self._program.session(loads, scalars) as compute:
                return compute(self._tiles[0], sources, targets)
        writers, unfinished = [], []
        for target, in_parts, result in zip(targets, self._in_parts, kernel.results):
            if in_parts:
                partials = self._partials(result)
                unfinished.append((kernel.body[result].op, target, partials))
                writers += [(partial, True) for partial in partials]
            else:
                writers.append((target, False))

        def work(tiles: Iterator[Tile]) -> None:
            with self._program.session(loads, scalars) as compute:
                for tile in tiles:
                    parts = [_cut(array, tile.cell if partial else tile.place) for array, partial in writers]
                    compute(tile, [_cut(source, tile.place) for source in sources], parts)

        if self._shared:
            workers.share(lambda tiles: QUIET.copy().run(work, tiles), self._tiles)
        else:
            work(iter(self._tiles))
        for op, target, partials in unfinished:
            target[...] = _combine(op, self._tiling.axes, *partials)

    def _partials(self, result: int) -> list[np.ndarray]:
        """Room for each tile's part of a reduction: values, and for an index reduction their positions."""
        kernel = self._tiling.kernel
        lengths = zip(kernel.shape, self._tiling.shape, kernel.reduced, strict=True)
        shape = tuple(-(-n // step) if reduced else n for n, step, reduced in lengths)
        instr = kernel.body[result]
        types = [kernel.body[instr.args[0]].dtype] + [int64] * (instr.op in INDEX_REDUCTIONS)
        return [memory.allocate(shape, dtype) for dtype in types]


def _combine(op: str, axes: tuple[int, ...], values: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
    best: np.ndarray = numpy_ops.reduce(INDEX_REDUCTIONS.get(op, op), values, axes, values.dtype, True)
    if positions is None:
        return best
    first: np.ndarray = np.where((values == best) | (values != values), positions, identity("min", int64))
    return first.min(axes, keepdims=True)  # type: ignore[no-any-return, unused-ignore]
