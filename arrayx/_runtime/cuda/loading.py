"""What arrayx asks of the driver: a GPU's queue, and functions that are unloaded once nothing refers to them."""

import weakref
from functools import cache, partial
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from arrayx._config.counters import compiling
from arrayx._runtime.cuda import launching, nvrtc
from arrayx._runtime.cuda.entry import BLOCK, ENTRY

_CUDA_12 = 12000
_Error = cupy.cuda.driver.CUDADriverError


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise _Error(int(result[0]))
    return result[1] if len(result) > 1 else None


@cache
def _context(device: int) -> Any:
    """The one that CuPy uses."""
    _checked(driver.cuInit(0))
    return _checked(driver.cuDevicePrimaryCtxRetain(_checked(driver.cuDeviceGet(device))))


@cache
def queue_of(device: int) -> launching.Queue:
    context = _context(device)
    _checked(driver.cuCtxPushCurrent(context))
    try:
        event = _checked(driver.cuEventCreate(int(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)))
    finally:
        driver.cuCtxPopCurrent()
    names = launching.DRIVER_FUNCTIONS
    addresses = [int(_checked(driver.cuGetProcAddress(name.encode(), _CUDA_12, 0))) for name in names]
    stream = partial(cupy.cuda.get_current_stream, device)
    return launching.Queue(addresses, int(context), int(event), stream, cupy.cuda.alloc, cupy.ndarray, _Error)


def _unload(module: Any, device: int) -> None:
    if not driver.cuCtxPushCurrent(_context(device))[0]:  # which fails after a fork
        queue_of(device).forget_graphs()
        driver.cuCtxSynchronize()  # its launches may still be queued
        driver.cuModuleUnload(module)
        driver.cuCtxPopCurrent()


class Function:
    """The kernel named `ENTRY`, on the current device, whose number is `device`.

    CuPy would compile it with subnormals flushed, and never unload it.
    """

    @compiling
    def __init__(self, source: str, device: int) -> None:
        code = nvrtc.cubin(source, cupy.cuda.Device(device).compute_capability)
        module = _checked(driver.cuModuleLoadData(code))
        weakref.finalize(self, _unload, module, device).atexit = False
        self.address = int(_checked(driver.cuModuleGetFunction(module, ENTRY.encode())))

    def __call__(self, blocks: int, *args: int | np.generic) -> None:
        """Launch on the current stream. A Python integer is a `long long` or a pointer."""
        values = [np.array(arg, np.int64 if type(arg) is int else None) for arg in args]
        pointers = np.array([value.ctypes.data for value in values], np.uintp)
        stream = cupy.cuda.get_current_stream().ptr
        _checked(driver.cuLaunchKernel(self.address, blocks, 1, 1, BLOCK, 1, 1, 0, stream, pointers.ctypes.data, 0))
