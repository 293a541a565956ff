"""Devices and shardings, as plain data. Naming a device does not check that it exists."""

import re
from dataclasses import dataclass
from typing import Any

_NAME = re.compile(r"(cpu|cuda|xla:cpu|xla:gpu|xla:tpu)(?::([0-9]+))?")
_interned: dict[str, "Device"] = {}


class Device:
    """A place where arrays live: "cpu", "cuda:N", "xla:cpu:N", "xla:gpu:N" or "xla:tpu:N".

    `:N` defaults to `:0`. A device equals any string that names it.
    """

    __slots__ = ("_index", "_kind", "_name")
    _kind: str
    _index: int
    _name: str

    def __new__(cls, name: "str | Device", /) -> "Device":
        if isinstance(name, Device):
            return name
        if not isinstance(name, str):
            raise TypeError(f"device: expected a Device or a string such as 'cpu' or 'cuda:0', got {name!r}")
        if name in _interned:
            return _interned[name]
        match = _NAME.fullmatch(name.strip().lower())
        if match is None or (match[1] == "cpu" and int(match[2] or 0)):
            raise ValueError(f"device: expected 'cpu', 'cuda:N', 'xla:cpu:N', 'xla:gpu:N' or 'xla:tpu:N', got {name!r}")
        self = object.__new__(cls)
        self._kind, self._index = match[1], int(match[2] or 0)
        self._name = "cpu" if self._kind == "cpu" else f"{self._kind}:{self._index}"
        # One object per device lets the hot paths compare with `is`.
        return _interned.setdefault(self._name, self)

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"Device({self._name!r})"

    def __hash__(self) -> int:
        return hash(self._name)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            try:
                return Device(other) is self
            except ValueError:
                return False
        return self is other

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self._name,)


CPU = Device("cpu")


def is_gpu(device: Device) -> bool:
    """Whether the device's memory is apart from the host's."""
    return device._kind not in ("cpu", "xla:cpu")


@dataclass(frozen=True)
class SingleDeviceSharding:
    """The layout of an array that lies whole on one device."""

    device: Device

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", Device(self.device))


# Pickles name classes by module, so these must not record where the source happens to live.
Device.__module__ = "arrayx"
SingleDeviceSharding.__module__ = "arrayx.sharding"

DeviceLike = Device | SingleDeviceSharding | str
