"""What arrayx asks of the driver: a GPU's queue, and functions that are unloaded once nothing refers to them."""

import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any

import cupy
import numpy as np
from cuda.bindings import driver

from arrayx._config.counters import compiling
from arrayx._runtime.cuda import launching, nvrtc
from arrayx._runtime.cuda.chaining import chain_source
from arrayx._runtime.cuda.entry import BLOCK, ENTRY

_CUDA_12 = 12000
_MOST_JOBS = 16  # whose chains have not come back since
_Error = cupy.cuda.driver.CUDADriverError

_loaded: weakref.WeakValueDictionary[int, "Function"] = weakref.WeakValueDictionary()  # by their addresses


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
    cupys = stream, cupy.cuda.alloc, cupy.ndarray, _Error
    return launching.Queue(addresses, int(context), int(event), *cupys, _Chains(device).kernel_for)


def _architecture(device: int) -> str:
    return str(cupy.cuda.Device(device).compute_capability)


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
    def __init__(self, source: str, device: int, cubin: bytes | None = None) -> None:
        module = _checked(driver.cuModuleLoadData(cubin or nvrtc.cubin(source, _architecture(device))))
        weakref.finalize(self, _unload, module, device).atexit = False
        self.source, self.address = source, int(_checked(driver.cuModuleGetFunction(module, ENTRY.encode())))
        _loaded[self.address] = self

    def __call__(self, blocks: int, *args: int | np.generic) -> None:
        """Launch on the current stream. A Python integer is a `long long` or a pointer."""
        values = [np.array(arg, np.int64 if type(arg) is int else None) for arg in args]
        pointers = np.array([value.ctypes.data for value in values], np.uintp)
        stream = cupy.cuda.get_current_stream().ptr
        _checked(driver.cuLaunchKernel(self.address, blocks, 1, 1, BLOCK, 1, 1, 0, stream, pointers.ctypes.data, 0))


class _Chains:
    """Compiles the kernels of chains, one at a time, on a thread that the program never waits for."""

    def __init__(self, device: int) -> None:
        self._device, self._compiler = device, ThreadPoolExecutor(1, "arrayx-nvrtc")
        self._jobs: dict[str, Future[bytes]] = {}  # by their source

    def kernel_for(self, links: tuple[tuple[int, int], ...]) -> Function | None:
        """For the address of each function and the bytes of its argument. None until it is ready."""
        functions = [function for address, _ in links if (function := _loaded.get(address))]
        if len(functions) < len(links):  # another thread is unloading one
            return None
        source = chain_source([(function.source, nbytes) for function, (_, nbytes) in zip(functions, links)])
        if source in self._jobs and self._jobs[source].done():
            return Function(source, self._device, self._jobs.pop(source).result())
        if all(job.done() for job in self._jobs.values()):
            self._jobs = dict([*self._jobs.items()][-_MOST_JOBS:])
            with suppress(RuntimeError):  # Python is ending
                self._jobs[source] = self._compiler.submit(nvrtc.cubin, source, _architecture(self._device))
        return None
