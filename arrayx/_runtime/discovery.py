"""Which devices exist, and their backends. CuPy and JAX are imported only when a device needs them."""

import os
from functools import cache

from arrayx._config.counters import compiling
from arrayx._config.system import register_at_fork
from arrayx._ir.device import CPU, Device, Mesh
from arrayx._runtime import processes
from arrayx._runtime.base import Backend
from arrayx._runtime.host.backend import HostBackend
from arrayx._runtime.processes import cpu_device_count

HOST = HostBackend()
_backends: dict[str, Backend] = {CPU._name: HOST}
_has_parents_cuda = False


@cache
@compiling
def cuda_status() -> tuple[int, str]:
    """The number of usable GPUs and why there are no more."""
    if _has_parents_cuda:
        return 0, "CUDA does not survive a fork; start processes with multiprocessing.get_context('spawn')"
    try:
        import cupy

        from arrayx._runtime.cuda import nvrtc
    except ImportError as error:
        cause = f"{error.name} is not installed" if isinstance(error, ModuleNotFoundError) else str(error).strip()
        return 0, f"{cause}; install arrayx[cuda12] or arrayx[cuda13], to match the driver"
    try:
        cards = [cupy.cuda.Device(index).compute_capability for index in range(cupy.cuda.runtime.getDeviceCount())]
    except RuntimeError as error:
        return 0, f"CuPy finds no GPU ({error}); check the NVIDIA driver and CUDA_VISIBLE_DEVICES"
    for index, card in enumerate(cards):
        if not nvrtc.can_compile_for(card):
            advice = "install the extra of another CUDA version, or leave it out of CUDA_VISIBLE_DEVICES"
            return index, f"NVRTC cannot compile for cuda:{index}, of compute capability {int(card) / 10}; {advice}"
    return len(cards), f"CuPy finds {len(cards)} GPU(s), numbered from 0" if cards else "CuPy finds no GPU"


def _after_fork() -> None:
    global _has_parents_cuda
    if cuda_status.cache_info().currsize and cuda_status()[0]:
        _has_parents_cuda = True
        cuda_status.cache_clear()


register_at_fork(after_in_child=_after_fork)


def status(kind: str) -> tuple[int, str]:
    """How many devices of a kind there are, and what to do for more. For accelerators this starts JAX."""
    if kind == "cuda":
        return cuda_status()
    if kind == "xla:cpu" and not processes.joined:
        return cpu_device_count(), f"there are {cpu_device_count()}; set ARRAYX_CPU_DEVICES for more"
    import jax

    try:
        count = len(jax.devices(kind.removeprefix("xla:")))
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
    return _started(device)


@compiling
def _started(device: Device) -> Backend:
    for member in device.devices if isinstance(device, Mesh) else [device]:
        count, advice = status(member._kind)
        if member._index >= count:
            raise ValueError(f"device {member} is not available: {advice}")
    if isinstance(device, Mesh):
        from arrayx._runtime.xla.mesh import MeshBackend

        return register(MeshBackend(device))
    if device._kind == "cuda":
        from arrayx._runtime.cuda.backend import CudaBackend

        return register(CudaBackend(device))
    from arrayx._runtime.xla.backend import XlaBackend

    return register(XlaBackend(device))


def register(backend: Backend) -> Backend:
    """The backend of its device from now on, unless another thread's came first."""
    return _backends.setdefault(backend.device._name, backend)


def started_backends() -> list[Backend]:
    return list(_backends.values())


def first_xla_devices(count: int) -> list[Device]:
    """Accelerators if JAX has any, unless ARRAYX_CPU_DEVICES asks for CPU devices."""
    kinds = () if os.environ.get("ARRAYX_CPU_DEVICES") else ("xla:gpu", "xla:tpu")
    kind = next((kind for kind in kinds if status(kind)[0]), "xla:cpu")
    return [Device(f"{kind}:{index}") for index in range(count)]


Device._first_xla_devices = first_xla_devices


def join_processes(coordinator: str, count: int, own: int) -> None:
    if any(name.startswith(("xla", "mesh")) for name in _backends):
        raise RuntimeError("initialize: expected to come before any use of an xla device or a mesh; call it first")
    from arrayx._runtime.xla import runtime

    runtime.join(coordinator, count, own)


def listed_devices() -> list[Device]:
    """The devices that can be found without starting JAX's backends."""
    kinds = ("cuda",) if processes.joined else ("xla:cpu", "cuda")
    return [CPU, *(Device(f"{kind}:{n}") for kind in kinds for n in range(status(kind)[0]))]
