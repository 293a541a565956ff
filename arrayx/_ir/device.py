"""Devices and meshes, as plain data. Naming a device does not check that it exists."""

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, ClassVar

import numpy as np

from arrayx._ir.shapes import as_shape

_NAME = re.compile(r"(cpu|cuda|xla:cpu|xla:gpu|xla:tpu)(?::([0-9]+))?")
_interned: dict[str, "Device"] = {}


class Device:
    """A place where arrays live: "cpu", "cuda:N", "xla:cpu:N", "xla:gpu:N", "xla:tpu:N" or "mesh:N".

    `:N` defaults to `:0`. A device equals any string that names it.
    """

    __slots__ = ("_index", "_kind", "_name")
    _kind: str
    _index: int
    _name: str
    _spans_processes = False
    _first_xla_devices: ClassVar[Callable[[int], list["Device"]]]  # supplied by discovery, for "mesh:N"

    def __new__(cls, name: "str | Device", /) -> "Device":
        if isinstance(name, Device):
            return name
        if not isinstance(name, str):
            raise TypeError(f"device: expected a Device or a string such as 'cpu' or 'cuda:0', got {name!r}")
        if name in _interned:
            return _interned[name]
        if (mesh := _parse_mesh(name.strip())) is not None:
            return mesh
        match = _NAME.fullmatch(name.strip().lower())
        if match is None or (match[1] == "cpu" and int(match[2] or 0)):
            raise ValueError(f"device: expected 'cpu', 'cuda:N', 'xla:cpu:N', 'xla:gpu:N' or 'mesh:N', got {name!r}")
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
        # Finding the devices of "mesh:N" may start JAX, which a comparison with a plain device must not.
        if not isinstance(other, str) or ("mesh" in other.lower() and self._kind != "mesh"):
            return self is other
        try:
            return Device(other) is self
        except ValueError:
            return False

    def __reduce__(self) -> tuple[Any, ...]:
        return Device, (self._name,)


class Mesh(Device):
    """XLA devices in a grid with named axes. It is also a sharding that suits any shape. See `make_mesh`."""

    _lengths: tuple[int, ...]
    _axis_names: tuple[str, ...]
    _devices: tuple[Device, ...]

    def __new__(
        cls, shape: int | Sequence[int], axis_names: str | Sequence[str], devices: Sequence[Device | str]
    ) -> "Mesh":
        lengths = as_shape(shape, "mesh")
        names = tuple(axis_names) if isinstance(axis_names, tuple | list) else (axis_names,)
        members = tuple(map(Device, np.asarray(devices, object).flat))  # they may come as a grid
        identifiers = {name for name in names if isinstance(name, str) and name.isidentifier()}
        if not len(identifiers) == len(names) == len(lengths) > 0:
            raise ValueError(f"mesh: expected a distinct identifier to name each axis of shape {lengths}, got {names}")
        kinds, size = {device._kind for device in members}, prod(lengths)
        if not len(set(members)) == len(members) == size or len(kinds) != 1 or not min(kinds).startswith("xla"):
            raise ValueError(f"mesh: expected {size or '1 or more'} distinct xla devices of one kind, got {members}")
        self = object.__new__(cls)
        self._kind, self._index = "mesh", 0
        self._lengths, self._axis_names, self._devices = lengths, tuple(map(str, names)), members
        axes = ",".join(f"{name}={length}" for name, length in zip(names, lengths))
        self._name = f"mesh:{axes}@{members[0]._kind}:{','.join(str(device._index) for device in members)}"
        return _interned.setdefault(self._name, self)  # type: ignore[return-value]

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self._lengths, self._axis_names, self._devices)

    @property
    def axis_names(self) -> tuple[str, ...]:
        """The names of the axes, in order."""
        return self._axis_names

    @property
    def shape(self) -> dict[str, int]:
        """The length of each axis, by name."""
        return dict(zip(self._axis_names, self._lengths))

    @property
    def devices(self) -> tuple[Device, ...]:
        """The devices, in C order."""
        return self._devices

    @property
    def size(self) -> int:
        """The number of devices."""
        return len(self._devices)


def _parse_mesh(name: str) -> Mesh | None:
    if match := re.fullmatch(r"mesh:([0-9]+)", name.lower()):
        return Mesh((int(match[1]),), "x", Device._first_xla_devices(int(match[1])))
    if match := re.fullmatch(r"mesh:(\w+=[0-9]+(?:,\w+=[0-9]+)*)@(xla:[a-z]+):([0-9]+(?:,[0-9]+)*)", name):
        names, lengths = zip(*(axis.split("=") for axis in match[1].split(",")))
        return Mesh(tuple(map(int, lengths)), names, [f"{match[2]}:{index}" for index in match[3].split(",")])
    return None


CPU = Device("cpu")


def is_gpu(device: Device) -> bool:
    """Whether the device's memory is apart from the host's."""
    return (device._devices[0] if type(device) is Mesh else device)._kind not in ("cpu", "xla:cpu")
