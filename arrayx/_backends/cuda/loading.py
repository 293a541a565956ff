"""From CUDA source to a function that CuPy can launch."""

import tempfile
from pathlib import Path
from typing import Any

import cupy

from arrayx._backends.cuda import nvrtc
from arrayx._backends.cuda.source import ENTRY


def load(source: str, device: int) -> Any:
    """The kernel named `ENTRY`, on the current device, whose number is `device`."""
    code = nvrtc.cubin(source, cupy.cuda.Device(device).compute_capability)
    # Source handed to CuPy would be compiled with subnormals flushed, and it loads cubins only from files.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(code)
        return cupy.RawModule(path=str(path)).get_function(ENTRY).kernel
