"""Dropping all that is kept only for speed."""

import gc
import sys

from arrayx._backends.host import memory
from arrayx._devices import discovery
from arrayx._engine.pending import lock


def clear_caches() -> None:
    """Drop this process's plans, compiled programs and pooled memory. Arrays and the disk cache stay as they are."""
    with lock:
        gpus = [backend for backend in list(discovery._backends.values()) if backend.device._kind == "cuda"]
        for backend in gpus:
            backend.wait(None)  # for the kernels that are about to be unloaded
        for name, module in list(sys.modules.items()):
            if name.startswith("arrayx."):
                for member in list(vars(module).values()):
                    # The unbounded caches hold the one-off objects that arrays depend on, such as XLA's client.
                    if hasattr(type(member), "cache_clear") and member.cache_info().maxsize is not None:
                        member.cache_clear()
        if tiles := sys.modules.get("arrayx._backends.host.xla_tiles"):
            tiles._staging.clear()
            tiles._spares.clear()
        gc.collect()  # buffers in dead cycles would refill the pools
        memory.release_pool()
        for backend in gpus:
            cupy = sys.modules["cupy"]
            with cupy.cuda.Device(backend.device._index):
                cupy.fft.config.get_plan_cache().clear()
                cupy.get_default_memory_pool().free_all_blocks()
                cupy.get_default_pinned_memory_pool().free_all_blocks()
