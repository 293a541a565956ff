"""The backend of the `cpu` device. The core keeps its memory, and hands it operands as NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType, bool_
from arrayx._ir.shapes import Shape
from arrayx._runtime import library
from arrayx._runtime.base import Buffer, MutableBackend, Operand
from arrayx._runtime.host import memory, pool


class _NumpyLibrary(library.Library):
    def gather(self, x: np.ndarray, *indices: np.ndarray, axis: int) -> Any:
        if len(indices) > 1 or not x.flags.c_contiguous:
            return super().gather(x, *indices, axis=axis)
        return x.take(indices[0], axis, mode="clip")

    def fft(self, x: np.ndarray, *, function: str, lengths: tuple[int, ...], axes: tuple[int, ...], norm: str) -> Any:
        if len(axes) > 1:
            return super().fft(x, function=function, lengths=lengths, axes=axes, norm=norm)
        return getattr(np.fft, function[:-1])(x, lengths[0], axes[0], norm)


_LIBRARY = _NumpyLibrary(np)
_COMPARE_BYTES = frozenset({"sort", "argsort", "searchsorted"})


class HostBackend(MutableBackend):
    device = CPU
    finishes_reductions = False

    def capacity(self) -> int:
        return memory.capacity()

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        return np.empty(shape, dtype)

    def release(self) -> None:
        pool.release()

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        arrays = [array for array, _ in operands]
        if name in _COMPARE_BYTES and arrays[0].dtype is bool_:
            arrays = [memory.canonical(array) for array in arrays]
        try:
            results = library.as_tuple(QUIET.copy().run(getattr(_LIBRARY, name), *arrays, **params))
        except np.linalg.LinAlgError:
            raise library.failure(name) from None
        # The operands are read-only, and so is whatever aliases them. The core copies such a result.
        return tuple(map(np.asarray, results))
