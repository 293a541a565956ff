"""The geometry of a sweep: a program that loops over small tiles along a kernel's first axis.

A call from Python costs as much as 50,000 elements of light work, so each call takes a run of tiles. XLA needs
arguments that are contiguous, aligned and of a fixed length, so each operand travels as a window on its memory.
"""

from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from arrayx._codegen.host import workers
from arrayx._codegen.host.tiling import Tiling, is_shared, needs_whole_rows
from arrayx._ir.dtypes import DType
from arrayx._ir.ops import CUSTOM, ITERATIVE
from arrayx._ir.program import Access, Kernel
from arrayx._ir.shapes import Shape, c_strides
from arrayx._runtime.host import memory
from arrayx._runtime.host.memory import ALIGNMENT

# All in elements.
_TILE = 1 << 13  # a few temporaries of this size fit a core's own cache
_SMALLEST_TILE, _LARGEST_TILE = 1 << 8, 1 << 18
_LONGEST_RUN = 1 << 20

_ROWS_REDUCED = 64  # in a tile, at the least, so that partial results are far smaller than the input


def tile_shape(kernel: Kernel) -> Shape | None:
    """The tiles of a sweep, if one suits the kernel: whole rows, which lie in one piece in every operand."""
    if any(instr.op in ITERATIVE or instr.op in CUSTOM for instr in kernel.body):
        return None
    if kernel.reduced[0] and needs_whole_rows(kernel):
        return None
    length, *row = kernel.shape
    least = _ROWS_REDUCED if kernel.reduced[0] else 1
    moving = [access for access in kernel.loads + kernel.stores if access.strides[0]]
    for rows in max(_power_of_two(_TILE // prod(row)), least), least:  # single rows may have gaps between them
        shape = (rows, *row)
        fits = _SMALLEST_TILE <= prod(shape) <= _LARGEST_TILE and length >= 3 * rows
        if fits and all(_in_one_piece(access, shape) for access in moving):
            return shape
    return None


def _power_of_two(most: int) -> int:
    return 1 << max(most.bit_length() - 1, 0)


def _in_one_piece(access: Access, shape: Shape) -> bool:
    own = tuple(n if stride else 1 for n, stride in zip(shape, access.strides))
    packed = all(stride == wanted for n, stride, wanted in zip(own, access.strides, c_strides(own)) if n > 1)
    return packed and access.strides[0] >= prod(own[1:])


def longest_run(tiling: Tiling) -> int:
    """In tiles. As a power of two it serves many lengths; as a tile short of the whole it leaves room to align."""
    whole = tiling.kernel.shape[0] // tiling.shape[0]
    return _power_of_two(min(whole - 1, _LONGEST_RUN // prod(tiling.shape)))


def runs(tiling: Tiling) -> list[tuple[int, int]]:
    """The first tile of each call, and the one after its last.

    The very last tile steps back to end where the kernel does, so it shares a run with the one that it overlaps.
    """
    tiles = -(-tiling.kernel.shape[0] // tiling.shape[0])
    threads = workers.thread_count() if is_shared(tiling.kernel) else 1
    count = min(-(-tiles // (longest_run(tiling) * threads)) * threads, tiles - 1)
    return list(pairwise(tiles * k // count for k in range(count + 1)))


class Window(NamedTuple):
    """How a run of one operand's tiles reaches the program."""

    shape: Shape  # of a tile, with 1 for a broadcast axis
    dtype: DType
    stride: int  # between rows; 0 if every tile sees the same values, which then travel as they are
    length: int

    @classmethod
    def of(cls, shape: Shape, dtype: DType, stride: int, tiles: int) -> "Window":
        """Room for `tiles` that start anywhere in a cache line."""
        extent, unit = (shape[0] * tiles - 1) * stride + prod(shape[1:]), ALIGNMENT // dtype.itemsize
        return cls(shape, dtype, stride, (-(-extent // unit) + 1) * unit)

    @property
    def spec(self) -> memory.Spec:
        return (self.length,) if self.stride else self.shape, self.dtype


class Track:
    """The cache lines that hold an operand, from which its windows are cut. They keep `owner` alive."""

    def __init__(self, array: np.ndarray, window: Window, owner: object) -> None:
        self._array, self._length, self._copy, self.address = array, window.length, None, memory.address(array)
        self._step, self._unit = window.shape[0] * window.stride, ALIGNMENT // array.itemsize
        if not self._step:
            return
        extent = (len(array) - 1) * window.stride + array.size // len(array)
        self._skipped, odd = divmod(self.address % ALIGNMENT, array.itemsize)
        size = -(-(self._skipped + extent) // self._unit) * self._unit
        if not odd and size >= window.length:
            self._lines = memory.flat(self.address - self.address % ALIGNMENT, size, array.dtype, owner)
            return
        # The operand is tiny, or is another library's and lies askew.
        self._lines, self._skipped = memory.aligned((max(size, window.length),), array.dtype), 0
        self._copy = as_strided(self._lines, array.shape, array.strides)
        self._copy[...] = array

    def window(self, tile: int) -> tuple[np.ndarray, int]:
        """The window for a run from `tile` on, and where in it the operand's first row would start."""
        if not self._step:
            return self._array, 0
        position = self._skipped + tile * self._step
        start = min(position - position % self._unit, len(self._lines) - self._length)
        return self._lines[start : start + self._length], self._skipped - start

    def write_back(self) -> None:
        if self._copy is not None:
            self._array[...] = self._copy
