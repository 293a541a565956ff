"""From CUDA source to a function that can be launched."""

import tempfile
from pathlib import Path
from typing import Any

import cupy
from cuda.bindings import driver

from arrayx._runtime.cuda import nvrtc
from arrayx._runtime.cuda.entry import BLOCK, ENTRY
from arrayx._runtime.signals import launch_kernel

_NO_CONTEXT = driver.CUresult.CUDA_ERROR_INVALID_CONTEXT
_LAUNCH = int(driver.cuGetProcAddress(b"cuLaunchKernel", 12000, 0)[1])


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
        self._context = driver.cuCtxGetCurrent()[1]
        self._device = device

    def __call__(self, grid: tuple[int, int], struct: bytes, receipt: list[Any], results: list[Any]) -> None:
        """Once it is launched, and before any signal handler runs, `results` are added to `receipt`."""
        stream = cupy.cuda.get_current_stream(self._device).ptr
        launch = _LAUNCH, self._function.ptr, grid, BLOCK, stream, struct, receipt, results
        if (status := launch_kernel(*launch)) == _NO_CONTEXT:  # this thread has not used the GPU before
            driver.cuCtxSetCurrent(self._context)
            status = launch_kernel(*launch)
        if status:
            raise cupy.cuda.driver.CUDADriverError(status)
