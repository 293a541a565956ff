"""The backend of the `cuda:N` devices."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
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
from arrayx._runtime.cuda.library import CupyLibrary

_LIBRARY = CupyLibrary()
_ALREADY_CURRENT = nullcontext()


class CudaBackend(MutableBackend):
    finishes_reductions = True

    def __init__(self, device: Device) -> None:
        self.device = device
        self._stream = cupy.cuda.get_current_stream(device._index)
        self._only = cupy.cuda.runtime.getDeviceCount() == 1
        self._capacity = int(cupy.cuda.Device(device._index).mem_info[1])

    def current(self) -> AbstractContextManager[Any]:
        """Make this the current device, with its current stream ordered after all our earlier work.

        Users cannot tell when deferred work is launched, so they cannot order it across streams.
        """
        index = self.device._index
        stream = cupy.cuda.get_current_stream(index)
        if stream is not self._stream:
            with cupy.cuda.Device(index):
                stream.wait_event(self._stream.record())
            self._stream = stream
        return _ALREADY_CURRENT if self._only or cupy.cuda.runtime.getDevice() == index else cupy.cuda.Device(index)

    def capacity(self) -> int:
        return self._capacity

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        if self._only:  # the launch that fills it will order the streams
            return cupy.ndarray(shape, dtype)
        with self.current():
            return cupy.ndarray(shape, dtype)

    def upload(self, host: np.ndarray) -> Buffer:
        with self.current():
            buffer = cupy.ndarray(host.shape, host.dtype)
            buffer.set(np.asarray(host, order="C"))  # cupy.array would turn a lone -0.0 into 0.0
        return buffer

    def download(self, buffer: Buffer, view: View | None) -> np.ndarray:
        with self.current():
            host: np.ndarray = self.native(buffer, view).get()
        return host

    def start_download(self, buffer: Buffer) -> Callable[[], np.ndarray]:
        with self.current():
            host: np.ndarray = buffer.get(out=cupyx.empty_pinned(buffer.shape, buffer.dtype), blocking=False)
            done = self._stream.record()

        def finish() -> np.ndarray:
            done.synchronize()
            return host

        return finish

    def wait(self, buffer: Buffer) -> None:
        with self.current():
            self._stream.synchronize()

    def release(self) -> None:
        with self.current():
            self._stream.synchronize()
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

    def receive(self, array: Any) -> Buffer:
        with self.current():
            copy = cupy.array(self.import_array(array), order="C")
        self.wait(copy)  # the source's owner knows nothing of our stream
        return copy

    def lend(self, array: Any, owner: object) -> Any:
        """An alias of `array` that keeps `owner` alive, as does everything made from it."""
        lent = cupy.cuda.UnownedMemory(array.data.mem.ptr, array.data.mem.size, (owner, array), self.device._index)
        with self.current():
            pointer = cupy.cuda.MemoryPointer(lent, array.data.ptr - lent.ptr)
            return cupy.ndarray(array.shape, array.dtype, pointer, array.strides)

    def scatter(self, target: Any, indices: Sequence[Operand], values: Operand) -> None:
        with self.current():
            target[(*[self.native(*index) for index in indices], ...)] = self.native(*values)

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        arrays = [self.native(*operand) for operand in operands]
        # By default CuPy returns NaN where a factorisation fails.
        with self.current(), cupyx.errstate(linalg="raise") if name in library.FAILURES else _ALREADY_CURRENT:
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
