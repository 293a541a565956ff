"""Taking in other libraries' arrays, buffers and Python values."""

from typing import Any

import array_api_compat
import numpy as np

from arrayx._config.counters import count_transfer
from arrayx._core import conversion, engine, partitioning, placement
from arrayx._core.engine import Array
from arrayx._core.native import native as in_core
from arrayx._interop import dlpack
from arrayx._ir.device import CPU, Device, is_gpu
from arrayx._ir.dtypes import DType, as_dtype
from arrayx._ir.sharding import DeviceLike, NamedSharding
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.resolution import as_device, resolve
from arrayx._standard import manipulation

_DLPACK_HOST = (1, 3)  # plain and pinned memory
_DLPACK_CUDA = (2, 13)  # device and managed memory


def _source_device(obj: Any) -> Device:
    if array_api_compat.is_jax_array(obj):
        native = min(obj.devices(), key=lambda device: device.id)
        return Device(f"xla:{native.platform}:{0 if native.platform == 'cpu' else native.id}")
    if not hasattr(obj, "__dlpack_device__"):
        import cupy

        address = obj.__cuda_array_interface__["data"][0]
        return Device(f"cuda:{max(cupy.cuda.runtime.pointerGetAttributes(address).device, 0) if address else 0}")
    kind, index = obj.__dlpack_device__()
    if kind not in _DLPACK_HOST + _DLPACK_CUDA:
        raise BufferError(
            f"from_dlpack: expected host or CUDA memory, got DLPack device type {kind}; "
            "pass device='cpu', or move it first"
        )
    return CPU if kind in _DLPACK_HOST else Device(f"cuda:{index}")


def _starts_with_array(obj: Any) -> bool:
    while isinstance(obj, list | tuple) and obj:
        obj = obj[0]
    return isinstance(obj, Array)


@in_core(engine.Conversion)
def asarray(obj: Any, /, *, dtype: Any = None, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """Convert an array of any library, a buffer, a number or nested lists.

    Memory that another library owns is copied, unless `copy=False` asks to share it.
    """
    obj, dtype = placement.plain(obj), None if dtype is None else as_dtype(dtype, "asarray")
    if type(obj) is Array:
        return conversion.convert(obj, dtype, device, copy)
    if isinstance(device, NamedSharding):
        if copy is not False and isinstance(obj, np.ndarray):
            return conversion.sharded(obj, dtype, device)
        return conversion.in_layout(asarray(obj, dtype=dtype, device=device.mesh, copy=copy), device, copy)
    if copy is False or not _starts_with_array(obj):
        return _imported(obj, dtype, device, copy)
    items: list[Any] = [
        asarray(item, dtype=dtype, device=device) if _starts_with_array(item) else conversion.on_host(item, dtype)
        for item in obj
    ]
    return conversion.convert(manipulation.stack(items), dtype, device, None)


def _imported(obj: Any, dtype: DType | None, device: DeviceLike | None, copy: bool | None) -> Array:
    """`asarray` for anything but an Array."""
    if not isinstance(obj, np.ndarray | np.generic | list | tuple | placement.Scalar) and (
        hasattr(obj, "__dlpack_device__") or hasattr(type(obj), "__cuda_array_interface__") or _has_cuda_memory(obj)
    ):
        return _foreign("asarray", obj, dtype, device, copy is not False)
    place = resolve("asarray", (), device)
    if copy is False:
        return _shared_host("asarray", obj, dtype, *place)
    return placement.upload(conversion.on_host(obj, dtype), *place)


def _has_cuda_memory(obj: Any) -> bool:
    return "__cuda_array_interface__" in getattr(obj, "__dict__", ())


def _refusal(caller: str, reason: str) -> Exception:
    return (ValueError if caller == "asarray" else BufferError)(f"{caller}: copy=False, but {reason}")


def _shared_host(caller: str, obj: Any, dtype: DType | None, device: Device, committed: bool) -> Array:
    if device is not CPU:
        raise _refusal(caller, f"host memory needs a copy to reach {device}; pass device='cpu' to share it")
    try:
        values = np.asarray(obj, dtype, copy=False)
    except ValueError:
        raise _refusal(caller, f"a {type(obj).__name__} has no memory of that dtype to share") from None
    usable = placement.host_values(values, caller)
    if not placement.is_addressable(values):
        raise _refusal(caller, "memory that is byte-swapped or unaligned needs a copy")
    return engine.from_shared(usable, CPU, committed)


def _sent_to_host(obj: Any, device: DeviceLike | None, copy: bool | None) -> np.ndarray | None:
    """Host memory from a producer on another device, if that is where it is wanted and the producer can give it."""
    if device is None or not hasattr(obj, "__dlpack_device__") or array_api_compat.is_jax_array(obj):
        return None
    kind, index = obj.__dlpack_device__()
    if kind in _DLPACK_HOST or is_gpu(as_device(device)):
        return None
    try:
        values = dlpack.host_values(obj, device="cpu", copy=False if copy is False else None)
    except (BufferError, RuntimeError, TypeError, ValueError):  # libraries refuse in many ways; CuPy may yet fetch it
        return None
    if kind in _DLPACK_CUDA and copy is not False and values.size > 1:
        count_transfer(False, Device(f"cuda:{index}"), CPU)
    return values


def _foreign(caller: str, obj: Any, dtype: DType | None, device: DeviceLike | None, copy: bool | None) -> Array:
    if array_api_compat.is_torch_array(obj):  # these lazy flags do not survive DLPack
        obj = obj.resolve_conj().resolve_neg()
    if (sent := _sent_to_host(obj, device, copy)) is not None:
        obj = sent
    source = as_device(_source_device(obj))
    target, committed = resolve(caller, [(source, False)], device)
    if copy is False and (target is not source or source._kind.startswith("xla")):
        raise _refusal(caller, f"an import from {source} to {target} always copies")
    if not is_gpu(source):
        is_readable = source is not CPU or isinstance(obj, np.ndarray)
        values = np.asarray(obj) if is_readable else _host_capsule(caller, obj, copy)
        shareable = target is CPU and values.flags.writeable and placement.is_addressable(values)
        if copy is False or (copy is None and shareable):
            return _shared_host(caller, values, dtype, CPU, committed)
        return engine.alias(_imported(values, dtype, target, True), committed)
    backend: Any = backend_of(source)
    if source._kind == "cuda":
        may_copy = copy is False and hasattr(obj, "__dlpack__") and not array_api_compat.is_cupy_array(obj)
        native = backend.import_array(dlpack.Uncopied(obj) if may_copy else obj)
        kind = as_dtype(native.dtype, caller).kind
        if not backend.is_addressable(native):
            if copy is False:
                raise _refusal(caller, "memory that is not aligned to whole elements needs a copy")
            x, copy = engine.from_buffer(backend.realigned(native), source, False), None
        elif kind == "b" and copy:  # kernels expect 1 for true
            x = engine.from_shared(native.view(np.uint8), source, False) != 0
        else:
            x = engine.from_shared(native, source, False)
            engine.set_writable(x, hasattr(obj, "__dlpack__") or not obj.__cuda_array_interface__["data"][1])
    else:
        as_dtype(obj.dtype, caller)
        x, copy = engine.from_buffer(backend.receive(obj), source, False), None
    # A copy has read the other library's memory once this returns, since the GPU is waited for when `x` is dropped.
    return asarray(x, dtype=dtype, device=device, copy=copy)


def _host_capsule(caller: str, obj: Any, copy: bool | None) -> np.ndarray:
    try:
        return dlpack.host_values(dlpack.Uncopied(obj) if copy is False else obj)
    except RuntimeError as error:  # NumPy's word for a dtype that it lacks
        raise TypeError(
            f"{caller}: cannot import {getattr(obj, 'dtype', 'this dtype')} ({error}); cast it to float32 first"
        ) from None


def from_dlpack(x: Any, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """An array on the memory of any DLPack producer. It is shared where the device allows."""
    if type(x := placement.plain(x)) is not Array:
        x.__dlpack__  # noqa: B018  (the standard asks for an AttributeError)
        return partitioning.laid_out("from_dlpack", _foreign("from_dlpack", x, None, device, copy), device)
    if copy is False and device is not None and as_device(device) is not x.device:
        raise _refusal("from_dlpack", f"an array on {x.device} needs a copy to reach {device}")
    result = asarray(x, device=device, copy=copy)
    return engine.alias(result, result.committed)
