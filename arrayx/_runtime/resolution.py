"""The one rule for which device runs a call.

1. An explicit `device=`. The result is committed.
2. The device of the committed operands, which must agree. The result is committed.
3. The device that all the uncommitted operands are on.
4. The default: the innermost `default_device` block, `ARRAYX_DEVICE`, `cuda:0` if there is one, `cpu`.
"""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache

from arrayx._config.settings import current, overridden
from arrayx._config.system import register_at_fork
from arrayx._ir.device import CPU, Device
from arrayx._ir.sharding import DeviceLike, NamedSharding, SingleDeviceSharding
from arrayx._runtime.discovery import backend_of, cuda_status

Placement = tuple[Device, bool]  # a device, and whether the array is committed to it


def as_device(spec: DeviceLike) -> Device:
    """The device that `spec` names, which must exist."""
    if isinstance(spec, NamedSharding):
        spec = spec.mesh
    device = spec.device if isinstance(spec, SingleDeviceSharding) else Device(spec)
    backend_of(device)
    return device


@cache
def _initial_default() -> Device:
    name = os.environ.get("ARRAYX_DEVICE")
    if not name:
        return Device("cuda:0") if cuda_status()[0] else CPU
    try:
        return as_device(name)
    except ValueError as error:
        raise ValueError(f"ARRAYX_DEVICE={name}: {error}") from None


register_at_fork(after_in_child=_initial_default.cache_clear)  # a child cannot use its parent's GPU


def default() -> Device:
    device: Device = current().device or _initial_default()
    return device


def default_device(device: DeviceLike, /) -> AbstractContextManager[None]:
    """Create arrays on `device` inside a `with` block, unless a call names another.

    Of a sharding only the device or mesh counts, since an exact layout does not suit every shape.
    """
    return overridden(device=as_device(device))


def resolve(caller: str, operands: Iterable[Placement] = (), explicit: DeviceLike | None = None) -> Placement:
    if explicit is not None:
        return as_device(explicit), True
    pinned, loose, agreed = None, None, True
    for device, committed in operands:
        if not committed:
            agreed &= loose is None or loose is device
            loose = device
        elif pinned is None or pinned is device:
            pinned = device
        else:
            raise ValueError(
                f"{caller}: expected arrays committed to one device, got {pinned} and {device}; "
                f"move one with x.to_device({str(pinned)!r})"
            )
    if pinned is not None:
        return pinned, True
    return (loose if loose is not None and agreed else default()), False
