"""Host buffers: aligned so that XLA reads them without a copy, and pooled to avoid page faults."""

import os
import sys
import weakref
from collections import deque
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View

ALIGNMENT = 64
_POOLED_FROM = 1 << 17
_POOL_BYTES = 512 << 20
_MOST_SPECS = 32  # on a shelf

# Free blocks, oldest first. Finalizers append from any thread, so every access is one atomic call.
_free: deque[memoryview] = deque()

Spec = tuple[Shape, DType]


class Shelf(dict[Spec, list[Any]]):
    """Tile-sized buffers between uses."""

    def take(self, spec: Spec) -> Any:
        try:
            return self[spec].pop()
        except (KeyError, IndexError):
            return None

    def put(self, spec: Spec, buffer: Any) -> None:
        if spec not in self and len(self) >= _MOST_SPECS:
            self.clear()
        self.setdefault(spec, []).append(buffer)


staging, spare_outputs = Shelf(), Shelf()  # NumPy's for inputs, and XLA's for outputs


def capacity() -> int:
    """Twice the physical memory, which leaves room for swap."""
    return 2 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else sys.maxsize


def address(array: np.ndarray) -> int:
    pointer: int = array.__array_interface__["data"][0]
    return pointer


def aliased(array: np.ndarray, owner: object, writable: bool) -> np.ndarray:
    """An array on the same memory, writable or not whatever `array` is. It and its views keep `owner` alive."""
    interface = array.__array_interface__ | {"data": (address(array), not writable)}
    return np.asarray(SimpleNamespace(owners=(array, owner), __array_interface__=interface))


def flat(start: int, size: int, dtype: DType, owner: object) -> np.ndarray:
    """`size` elements from the address `start`. The array and its views keep `owner` alive."""
    interface = {"version": 3, "data": (start, False), "shape": (size,), "typestr": dtype.str}
    return np.asarray(SimpleNamespace(owner=owner, __array_interface__=interface))


def allocate(shape: Shape, dtype: DType) -> np.ndarray:
    size = prod(shape)
    nbytes = size * dtype.itemsize
    if nbytes < _POOLED_FROM:
        return np.empty(shape, dtype)
    block = _take(nbytes)
    # NumPy makes every view of `owner` refer to it, so it dies only with the last of them.
    owner = np.frombuffer(block, dtype, size)
    weakref.finalize(owner, _give_back, block).atexit = False
    return owner.reshape(shape)


def aligned(shape: Shape, dtype: DType) -> np.ndarray:
    """A zeroed array outside the pool."""
    nbytes = prod(shape) * dtype.itemsize
    return _align(np.zeros(nbytes + ALIGNMENT, np.uint8), nbytes).view(dtype).reshape(shape)


def _align(raw: np.ndarray, nbytes: int) -> np.ndarray:
    start = -address(raw) % ALIGNMENT
    return raw[start : start + nbytes]


def _take(nbytes: int) -> memoryview:
    for _ in range(len(_free)):
        try:
            block = _free.pop()
        except IndexError:
            break
        if nbytes <= len(block) <= nbytes + nbytes // 8:
            return block
        _free.appendleft(block)
    try:
        raw = np.empty(nbytes + ALIGNMENT, np.uint8)
    except MemoryError:
        release_pool()
        raw = np.empty(nbytes + ALIGNMENT, np.uint8)
    return _align(raw, nbytes).data


def _give_back(block: memoryview) -> None:
    _free.append(block)
    while sum(map(len, _free.copy())) > _POOL_BYTES:
        try:
            _free.popleft()
        except IndexError:
            break


def release_pool() -> None:
    _free.clear()
    staging.clear()
    spare_outputs.clear()


def window(buffer: np.ndarray, view: View) -> np.ndarray:
    if 0 in view.shape:
        return np.empty(view.shape, buffer.dtype)
    size = buffer.itemsize
    return np.ndarray(view.shape, buffer.dtype, buffer, view.offset * size, [s * size for s in view.strides])


def adopt(array: np.ndarray) -> tuple[np.ndarray, View]:
    """The memory under a non-empty array whose strides are whole elements, and the array's view of it."""
    view = View(array.shape, tuple([stride // array.itemsize for stride in array.strides]))
    low, high = view.extent()
    lowest = array[(*(slice(-1, None) if stride < 0 else slice(1) for stride in view.strides), ...)]
    return as_strided(lowest, (high - low,), (array.itemsize,)), view._replace(offset=-low)
