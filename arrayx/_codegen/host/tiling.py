"""Cutting a kernel into tiles.

A tile is small enough for its temporaries to stay in cache, and has the same shape whatever the
length of the arrays, so one compiled program serves them all. Tiles are fixed by the kernel's shape
and their partial results are combined in order, so the number of threads does not affect the result.
"""

from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS
from arrayx._ir.program import Access, Kernel
from arrayx._ir.shapes import Shape, c_strides

Index = tuple[slice, ...]

# Elements times instructions. Less work is over before a second thread would have paid for waking.
_SHARED_FROM = 1 << 22
_SMALLEST_TILE, _LARGEST_TILE = 1 << 15, 1 << 17


class Tile(NamedTuple):
    start: Shape
    shape: Shape  # smaller than the full tile at the far edges
    place: Index
    cell: Index  # its place among the partial results


def needs_whole_rows(kernel: Kernel) -> bool:
    """Whether the kernel goes on to compute with a reduction's result."""
    return any(kernel.body[arg].op in REDUCTIONS for instr in kernel.body for arg in instr.args)


def _full_walks(kernel: Kernel) -> list[Shape]:
    """The strides of the operands that are not broadcast."""
    return [access.strides for access in kernel.loads + kernel.stores if 0 not in access.strides]


def in_memory_order(kernel: Kernel) -> Kernel:
    """The kernel with its axes in the order of most of its operands, so that a transposed array is read in sequence."""
    counts_positions = sum(kernel.reduced) > 1 and any(instr.op in INDEX_REDUCTIONS for instr in kernel.body)
    orders = [tuple(np.argsort(-np.abs(walk)).tolist()) for walk in _full_walks(kernel)]
    if needs_whole_rows(kernel) or counts_positions or not orders:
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


def is_shared(kernel: Kernel) -> bool:
    return prod(kernel.shape) * len(kernel.body) >= _SHARED_FROM


def tile_shape(kernel: Kernel) -> Shape:
    share = max(prod(kernel.shape) >> is_shared(kernel), _SMALLEST_TILE)
    # A reduction writes little, so the cache has room for more input, and the cost of each tile counts for more.
    budget = min(1 << share.bit_length() - 1, _LARGEST_TILE << any(kernel.reduced))
    # Leave room for an outer axis if it is reduced, or its partial results would be as large as the input,
    # and if an operand lies along it, or each cache line would be fetched for one element.
    walks = _full_walks(kernel)
    wants_room = [reduced or any(walk[axis] == 1 for walk in walks) for axis, reduced in enumerate(kernel.reduced)]
    whole_rows, tile = needs_whole_rows(kernel), []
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

    def __init__(self, kernel: Kernel, shape: Shape) -> None:
        self.kernel, self.shape = kernel, shape
        self.split = tuple(r and t < n for r, t, n in zip(kernel.reduced, self.shape, kernel.shape, strict=True))
        # The position along the reduced axes, as strides: what an index reduction reports.
        lengths = iter(c_strides(tuple(n for n, r in zip(kernel.shape, kernel.reduced, strict=True) if r)))
        self.order = tuple(next(lengths) if reduced else 0 for reduced in kernel.reduced)
        self.axes = tuple(axis for axis, reduced in enumerate(kernel.reduced) if reduced)
        self.in_parts = [any(self.split) and not any(store.strides[a] for a in self.axes) for store in kernel.stores]

    def tile_of(self, access: Access) -> Shape:
        """The shape of an operand's tile, with 1 for a broadcast axis."""
        return tuple(n if stride else 1 for n, stride in zip(self.shape, access.strides, strict=True))

    def tiles(self) -> list[Tile]:
        choices = []
        for length, step, reduced in zip(self.kernel.shape, self.shape, self.kernel.reduced, strict=True):
            pieces = [
                (start, min(step, length - start), slice(start, start + step)) for start in range(0, length, step)
            ]
            choices.append([(*piece, slice(k, k + 1) if reduced else piece[2]) for k, piece in enumerate(pieces)])
        return [Tile(*zip(*choice, strict=True)) for choice in product(*choices)]
