"""Handing memory to other libraries. `cpu` and `cuda` lend theirs; `xla` devices give snapshots."""

from typing import Any

import numpy as np

from arrayx._core import access, dispatch, engine
from arrayx._core.engine import Array
from arrayx._interop import dlpack
from arrayx._ir.device import CPU, Device, Mesh, is_gpu
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host import memory


def dlpack_device(device: Device) -> tuple[int, int]:
    return (2, (device.devices[0] if isinstance(device, Mesh) else device)._index) if is_gpu(device) else dlpack.HOST


def _native(x: Array) -> Any:
    backend: Any = backend_of(x.device)
    return access.seen_part(backend.native(*engine.operand_of(x)), x)


def _host_copy(x: Array, implicit: bool) -> np.ndarray:
    values = access.to_numpy(x, implicit)
    return values if x.device._kind == "cuda" else np.array(values, order="C")


def as_numpy(x: Array, dtype: Any, copy: bool | None) -> np.ndarray:
    if x.device is CPU and not copy:
        return np.asarray(engine.export(x), dtype, copy=copy)
    if copy is False:
        raise ValueError(f"numpy.asarray: copy=False, but an array on {x.device} needs a copy to reach NumPy")
    return np.asarray(_host_copy(x, implicit=True), dtype)


def as_capsule(x: Array, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    device = x.device
    wanted = dlpack_device(device) if dl_device is None else (int(dl_device[0]), dl_device[1])
    if wanted not in (dlpack_device(device), dlpack.HOST) or (copy is False and wanted != dlpack_device(device)):
        raise BufferError(f"__dlpack__: cannot export from {device} to DLPack device {wanted} with copy={copy}")
    if isinstance(device, Mesh) and (copy is False or wanted != dlpack.HOST):
        if copy is False and not x.is_fully_replicated:
            raise BufferError("__dlpack__: copy=False, but the array is split; export its addressable_shards")
        x = x.addressable_data(0) if x.is_fully_replicated else x.to_device(device.devices[0])
        return as_capsule(x, stream, max_version, dl_device, copy)
    versioned = max_version is not None and max_version[0] >= 1
    if device._kind not in ("cpu", "cuda") and copy is False:
        return _immutable_capsule(x, stream, max_version if versioned else None)
    if wanted == dlpack.HOST:
        # Only a versioned capsule can say that it is read-only.
        lend = device is CPU and (copy is False or (copy is None and (versioned or engine.is_writable(x))))
        values = engine.export(x) if lend else _host_copy(x, implicit=False)
        capsule = dlpack.host_capsule(values, stream=None if is_gpu(device) else stream, max_version=max_version)
        return capsule if lend else dlpack.marked_as_copy(capsule)
    backend: Any = backend_of(device)
    if device._kind != "cuda":
        snapshot = dispatch.call("copy", x)[0] if x.size else engine.copy(x)
        return dlpack.marked_as_copy(backend.capsule(engine.operand_of(snapshot)[0], stream))
    # CuPy can export neither negative strides nor a read-only flag.
    backwards = min(engine.view_of(x).strides, default=0) < 0
    if backwards and copy is False:
        raise BufferError("__dlpack__: copy=False, but a CUDA view with negative strides is exported as a copy")
    if copies := copy or backwards or (copy is None and not engine.is_writable(x)):
        x = engine.copy(x)
    loan = engine.Loan(x)
    with backend.current():
        capsule = backend.lend(_native(x), loan).__dlpack__(stream=stream, max_version=max_version)
    return dlpack.marked_as_copy(capsule) if copies else capsule


def _immutable_capsule(x: Array, stream: Any, max_version: Any) -> Any:
    """Lend an XLA buffer, which later writes to `x` leave as it is."""
    [(buffer, view)] = access.operands_of([x])
    engine.keep_buffer(x)
    if not is_gpu(x.device):
        values = access.to_numpy(x)
        if max_version is None:  # a legacy capsule cannot say read-only, so NumPy makes one only of writable memory
            values = memory.aliased(values, buffer, writable=True)
        return dlpack.host_capsule(values, max_version=max_version)
    if view is not None:
        raise BufferError(f"__dlpack__: copy=False, but a view on {x.device} is exported as a copy")
    backend: Any = backend_of(x.device)
    return backend.capsule(buffer, stream)


def cuda_interface(x: Array) -> dict[str, Any]:
    """This protocol never says when a consumer has finished, so the storage stays shared for good."""
    if x.device._kind != "cuda":
        raise AttributeError(f"__cuda_array_interface__: expected an array on a cuda device, got one on {x.device}")
    if x.dtype.kind == "V":
        raise AttributeError(f"__cuda_array_interface__: expected a dtype that it can name, got {x.dtype}; use DLPack")
    engine.lend_for_good(x)
    backend: Any = backend_of(x.device)
    with backend.current():
        interface: dict[str, Any] = _native(x).__cuda_array_interface__
    return interface | {"data": (interface["data"][0], not engine.is_writable(x))}
