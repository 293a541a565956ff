"""From CUDA source to a function that can be launched."""

import tempfile
from ctypes import addressof, c_char_p
from pathlib import Path
from typing import Any

import cupy
from cuda.bindings import driver

from arrayx._runtime.cuda import nvrtc
from arrayx._runtime.cuda.entry import BLOCK, ENTRY

_NO_CONTEXT = driver.CUresult.CUDA_ERROR_INVALID_CONTEXT


def load(source: str, device: int) -> Any:
    """The kernel named `ENTRY`, as a CuPy function on the current device, whose number is `device`."""
    code = nvrtc.cubin(source, cupy.cuda.Device(device).compute_capability)
    # Source handed to CuPy would be compiled with subnormals flushed, and it loads cubins only from files.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(code)
        return cupy.RawModule(path=str(path)).get_function(ENTRY).kernel


class PackedFunction:
    """A kernel whose one argument is a struct. The driver launches it, in half the time that CuPy takes."""

    def __init__(self, source: str, device: int) -> None:
        self._function = load(source, device)  # it keeps the code loaded
        self._handle = driver.CUfunction(self._function.ptr)
        self._context = driver.cuCtxGetCurrent()[1]
        self._device = device

    def __call__(self, grid: tuple[int, int], struct: bytes) -> None:
        argument, stream = c_char_p(struct), cupy.cuda.get_current_stream(self._device).ptr
        launch = self._handle, grid[0], grid[1], 1, BLOCK, 1, 1, 0, stream, addressof(argument), 0
        (status,) = driver.cuLaunchKernel(*launch)
        if status == _NO_CONTEXT:  # this thread has not used the GPU before
            driver.cuCtxSetCurrent(self._context)
            (status,) = driver.cuLaunchKernel(*launch)
        if status:
            raise cupy.cuda.driver.CUDADriverError(status)
