"""Which devices exist, and their backends. CuPy and JAX are imported only when a device needs them."""

from functools import cache

from arrayx._backends.base import Backend
from arrayx._backends.host.backend import HostBackend
from arrayx._backends.processes import cpu_device_count
from arrayx._ir.device import CPU, Device

HOST = HostBackend()
_backends: dict[str, Backend] = {CPU._name: HOST}


@cache
def cuda_status() -> tuple[int, str]:
    """The number of usable GPUs and, if that is 0, the reason and the mend."""
    try:
        import cupy
        from cuda.bindings import nvrtc  # noqa: F401
    except ImportError as error:
        cause = f"{error.name} is not installed" if isinstance(error, ModuleNotFoundError) else str(error).strip()
        return 0, f"{cause}; install arrayx[cuda12] or arrayx[cuda13], to match the driver"
    try:
        return cupy.cuda.runtime.getDeviceCount(), "CuPy finds no GPU"
    except RuntimeError as error:
        return 0, f"CuPy finds no GPU ({error}); check the NVIDIA driver and CUDA_VISIBLE_DEVICES"


def status(kind: str) -> tuple[int, str]:
    """How many devices of a kind there are, and what to do for more. For accelerators this starts JAX."""
    if kind == "cuda":
        count, reason = cuda_status()
        return count, f"CuPy finds {count} GPU(s), numbered from 0" if count else reason
    if kind == "xla:cpu":
        return cpu_device_count(), f"there are {cpu_device_count()}; set ARRAYX_CPU_DEVICES for more"
    import jax

    try:
        count = len(jax.local_devices(backend=kind.removeprefix("xla:")))
    except RuntimeError:
        package = "arrayx[xla-cuda12] or arrayx[xla-cuda13]" if kind == "xla:gpu" else "jax[tpu]"
        return 0, f"JAX finds none; install {package}, and check the driver and JAX_PLATFORMS"
    return count, f"JAX finds {count}, numbered from 0"


def backend_of(device: Device) -> Backend:
    """The backend of a device. A missing device is an error that says what to install."""
    try:
        return _backends[device._name]
    except KeyError:
        pass
    count, advice = status(device._kind)
    if device._index >= count:
        raise ValueError(f"device {device} is not available: {advice}")
    if device._kind == "cuda":
        from arrayx._backends.cuda.backend import CudaBackend

        return _backends.setdefault(device._name, CudaBackend(device))
    from arrayx._backends.xla.backend import XlaBackend

    return _backends.setdefault(device._name, XlaBackend(device))


def listed_devices() -> list[Device]:
    """The devices that can be found without starting JAX's backends."""
    return [CPU, *(Device(f"{kind}:{n}") for kind in ("xla:cpu", "cuda") for n in range(status(kind)[0]))]
