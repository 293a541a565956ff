"""The inputs of one tile, as XLA reads them without a copy of its own: contiguous, aligned and of full size."""

import numpy as np

from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape
from arrayx._runtime.host import memory
from arrayx._runtime.host.memory import ALIGNMENT


class Staging:
    """Passes on the memory that suits, and copies the rest. A copy's padding holds leftovers."""

    def __init__(self) -> None:
        self._borrowed: list[np.ndarray] = []
        self._stretches: list[tuple[np.ndarray, int, np.ndarray]] = []  # a buffer, and its copy from some position on

    def _borrow(self, shape: Shape, dtype: DType) -> np.ndarray:
        found = memory.staging.take((shape, dtype))
        self._borrowed.append(memory.aligned(shape, dtype) if found is None else found)
        return self._borrowed[-1]

    def release(self) -> None:
        for copy in self._borrowed:
            memory.staging.put((copy.shape, copy.dtype), copy)

    def block(self, piece: np.ndarray, address: int, shape: Shape) -> np.ndarray:
        """`piece`, which lies at `address`, padded to `shape`."""
        if not address % ALIGNMENT and piece.shape == shape and piece.flags.c_contiguous:
            return piece
        copy = self._borrow(shape, piece.dtype)
        copy[tuple(map(slice, piece.shape))] = piece
        return copy

    def stretch(self, buffer: np.ndarray, address: int, position: int, length: int) -> tuple[np.ndarray, int]:
        """`length` elements from just before `position` of the buffer at `address`, and how many come before it."""
        flat = buffer.reshape(-1)
        if found := _aligned_stretch(flat, address, position, length):
            return found
        for source, first, copy in self._stretches:
            if source is buffer and (found := _aligned_stretch(copy, 0, position - first, length)):
                return found
        margin = length // 8  # so that one copy serves all the neighbours in a stencil
        first, copy = max(position - margin, 0), self._borrow((length + 2 * margin,), flat.dtype)
        part = flat[first : first + len(copy)]
        copy[: len(part)] = part
        self._stretches.append((buffer, first, copy))
        return self.stretch(buffer, address, position, length)


def _aligned_stretch(flat: np.ndarray, address: int, position: int, length: int) -> tuple[np.ndarray, int] | None:
    skipped, odd = divmod((address + position * flat.itemsize) % ALIGNMENT, flat.itemsize)
    start = position - skipped
    return (flat[start : start + length], skipped) if not odd and 0 <= start <= len(flat) - length else None
