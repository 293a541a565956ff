"""The backend of the `cuda:N` devices."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from importlib.resources import files
from typing import Any

import cupy
import cupyx
import numpy as np

from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View
from arrayx._runtime import library
from arrayx._runtime.base import Buffer, MutableBackend, Operand
from arrayx._runtime.cuda import addressing, loading
from arrayx._runtime.cuda.library import CupyLibrary, canonical

_LIBRARY = CupyLibrary()
_MOVES = ("concat", "gather", "stack")  # the calls that do not look at their elements
_MOST_STAGED = 1 << 18  # bytes of an upload that waits for nothing
_MOST_IN_FLIGHT = 64  # such uploads; one more waits for the oldest


class _Transfer:
    """The current stream's latest copy to or from pinned memory, which must stay out of its pool until that ends."""

    def __init__(self, host: np.ndarray) -> None:
        self._host, self._done = host, cupy.cuda.get_current_stream().record()

    def __call__(self) -> np.ndarray:
        self._done.synchronize()
        return self._host

    def __del__(self) -> None:
        with suppress(RuntimeError):  # the driver is gone, as after a fork
            self._done.synchronize()


class CudaBackend(MutableBackend):
    finishes_reductions = True

    def __init__(self, device: Device) -> None:
        self.device = device
        self.queue = loading.queue_of(device._index)
        self.indexing_function = cache(self._load_indexing)
        self._capacity = int(cupy.cuda.Device(device._index).mem_info[1])
        self._uploads: deque[_Transfer] = deque(maxlen=_MOST_IN_FLIGHT)

    def current(self) -> AbstractContextManager[Any]:
        """Make this the current device, and CuPy's calls part of its queue. `queue.pxi` has the rule."""
        return self.queue.turn()

    def _load_indexing(self) -> loading.Function:
        with self.current():
            return loading.Function(files(__package__).joinpath("indexing.cuh").read_text(), self.device._index)

    def capacity(self) -> int:
        return self._capacity

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        with self.current():
            return cupy.ndarray(shape, dtype)

    def upload(self, host: np.ndarray) -> Buffer:
        """CUDA does not promise when a copy on a stream reads its source, even one in ordinary memory."""
        with self.current():
            buffer = cupy.ndarray(host.shape, host.dtype)
            if host.nbytes > _MOST_STAGED:
                host = np.asarray(host, order="C")
                buffer.set(host)
                self.queue.wait()
            elif host.size:
                staged = cupyx.empty_pinned(host.shape, host.dtype)
                staged[...] = host
                buffer.set(staged)
                self._uploads.append(_Transfer(staged))
        return buffer

    def download(self, buffer: Buffer, view: View | None) -> np.ndarray:
        with self.current():
            host: np.ndarray = self.native(buffer, view).get()
        return host

    def start_download(self, buffer: Buffer) -> Callable[[], np.ndarray]:
        with self.current():
            return _Transfer(buffer.get(out=cupyx.empty_pinned(buffer.shape, buffer.dtype), blocking=False))

    def wait(self, buffer: Buffer) -> None:
        self.queue.wait()

    def release(self) -> None:
        with self.current():
            self.queue.wait()
            self.queue.forget_graphs()
            self._uploads.clear()
            cupy.fft.config.get_plan_cache().clear()
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()

    def native(self, buffer: Buffer, view: View | None) -> Any:
        if view is None:
            return buffer
        if 0 in view.shape:
            return self.empty(view.shape, buffer.dtype)
        size = buffer.itemsize
        strides = tuple([stride * size for stride in view.strides])
        return cupy.ndarray(view.shape, buffer.dtype, buffer.data + view.offset * size, strides)

    def adopt(self, array: Any) -> tuple[Buffer, View]:
        view = View(array.shape, tuple([stride // array.itemsize for stride in array.strides]))
        low, high = view.extent()
        return cupy.ndarray((high - low,), array.dtype, array.data + low * array.itemsize), view._replace(offset=-low)

    def import_array(self, array: Any) -> Any:
        """A CuPy array on the memory of a DLPack or CUDA array interface producer."""
        with self.current():
            if isinstance(array, cupy.ndarray):
                return array
            return cupy.from_dlpack(array) if hasattr(array, "__dlpack__") else cupy.asarray(array)

    def is_addressable(self, array: Any) -> bool:
        """Kernels load whole elements, and the GPU faults on one that is not aligned to its size."""
        strides = [stride for stride, length in zip(array.strides, array.shape) if length > 1]
        return not array.size or not any(nbytes % array.itemsize for nbytes in (array.data.ptr, *strides))

    def realigned(self, array: Any) -> Buffer:
        """A copy that is made byte by byte."""
        with self.current():
            raw = cupy.ndarray((*array.shape, array.itemsize), np.uint8, array.data, (*array.strides, 1)).copy()
            copy = cupy.ndarray(array.shape, array.dtype, raw.data)
        self.wait(copy)  # the source's owner knows nothing of our stream
        return copy

    def receive(self, array: Any) -> Buffer:
        with self.current():
            copy = cupy.array(canonical(self.import_array(array)), order="C")
        self.wait(copy)  # the source's owner knows nothing of our stream
        return copy

    def lend(self, array: Any, owner: object) -> Any:
        """An alias of `array` that keeps `owner` alive, as does everything made from it."""
        lent = cupy.cuda.UnownedMemory(array.data.mem.ptr, array.data.mem.size, (owner, array), self.device._index)
        with self.current():
            pointer = cupy.cuda.MemoryPointer(lent, array.data.ptr - lent.ptr)
            return cupy.ndarray(array.shape, array.dtype, pointer, array.strides)

    def scatter(self, target: Any, indices: Sequence[Operand], values: Operand) -> None:
        positions = [self.native(*index) for index in indices]
        if positions and addressing.beats_cupy(target, positions, 0):
            addressing.scatter(target, positions, self.native(*values))
        else:
            target[(*positions, ...)] = self.native(*values)

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        arrays = [self.native(*operand) for operand in operands]
        # By default CuPy returns NaN where a factorisation fails.
        with cupyx.errstate(linalg="raise") if name in library.FAILURES else nullcontext():
            if name not in _MOVES:
                arrays = [canonical(x) for x in arrays]
            try:
                results = library.as_tuple(getattr(_LIBRARY, name)(*arrays, **params))
            except np.linalg.LinAlgError:
                raise library.failure(name) from None
            return tuple([_owned(result, arrays) for result in results])


def _owned(result: Any, operands: Sequence[Any]) -> Any:
    """`result` as a C-ordered array that shares no operand's memory."""
    if not result.flags.c_contiguous or any(result.data.mem is operand.data.mem for operand in operands):
        return result.copy(order="C")
    return result
