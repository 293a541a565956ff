"""The backend of the `cpu` device."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType
from arrayx._ir.shapes import Shape, broadcast
from arrayx._ir.view import View
from arrayx._runtime import library
from arrayx._runtime.base import Buffer, MutableBackend, Operand
from arrayx._runtime.host import memory

# Arrays with fewer elements go to NumPy op by op: recording and launching would cost more than fusion saves.
FUSE_FROM = 1 << 16


class _NumpyLibrary(library.Library):
    """Large results go into pooled memory, which costs no page faults and which XLA reads without a copy."""

    def matmul(self, x: np.ndarray, y: np.ndarray) -> Any:
        shape = broadcast("matmul", x.shape[:-2], y.shape[:-2]) + x.shape[-2:-1] + y.shape[1:][-1:]
        return np.matmul(x, y, out=memory.allocate(shape, x.dtype))

    def concat(self, *arrays: np.ndarray, axis: int) -> Any:
        first = arrays[0]
        shape = (*first.shape[:axis], sum(x.shape[axis] for x in arrays), *first.shape[axis + 1 :])
        return np.concatenate(arrays, axis, out=memory.allocate(shape, first.dtype))

    def gather(self, x: np.ndarray, *indices: np.ndarray, axis: int) -> Any:
        if len(indices) > 1 or not x.flags.c_contiguous:
            return super().gather(x, *indices, axis=axis)
        shape = (*x.shape[:axis], *indices[0].shape, *x.shape[axis + 1 :])
        return x.take(indices[0], axis, memory.allocate(shape, x.dtype), "clip")  # "raise" would buffer the result


@cache
def _library() -> _NumpyLibrary:
    import array_api_compat.numpy  # it loads all of NumPy's subpackages, which takes longer than the rest of arrayx

    return _NumpyLibrary(array_api_compat.numpy)


class HostBackend(MutableBackend):
    device = CPU
    finishes_reductions = False

    def capacity(self) -> int:
        return memory.capacity()

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        return memory.allocate(shape, dtype)

    def upload(self, host: np.ndarray) -> Buffer:
        buffer = memory.allocate(host.shape, host.dtype)
        buffer[...] = host
        return buffer

    def duplicate(self, buffer: Buffer) -> Buffer:
        return self.upload(buffer)

    def release(self) -> None:
        memory.release_pool()

    def window(self, buffer: Buffer, view: View | None) -> Any:
        return buffer if view is None else memory.window(buffer, view)

    download = window

    def adopt(self, array: Any) -> tuple[Buffer, View]:
        return memory.adopt(array)

    def scatter(self, target: Operand, indices: Sequence[Operand], values: Operand) -> None:
        self.window(*target)[tuple(self.window(*index) for index in indices)] = self.window(*values)

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        arrays = [self.window(*operand) for operand in operands]
        try:
            results = library.as_tuple(QUIET.copy().run(getattr(_library(), name), *arrays, **params))
        except np.linalg.LinAlgError:
            raise library.failure(name) from None
        return tuple([_owned(np.asarray(result), arrays) for result in results])


def _owned(result: np.ndarray, operands: Sequence[np.ndarray]) -> np.ndarray:
    """`result` as a writable C-ordered array that shares no operand's memory."""
    flags = result.flags
    aliased = not flags.owndata and any(np.may_share_memory(result, operand) for operand in operands)
    if aliased or id(result) in map(id, operands) or not flags.carray:
        return result.copy()
    return result
