"""Layouts, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from arrayx._ir.device import Device, Mesh
from arrayx._ir.shapes import Shape

Spec = tuple[tuple[str, ...], ...]  # for each axis of an array, the mesh axes that split it

CHEAP_TO_GATHER = 1 << 14  # elements
_LONG_AXIS = 8  # elements for each device


@dataclass(frozen=True)
class SingleDeviceSharding:
    """The layout of an array that lies whole on one device."""

    device: Device

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", Device(self.device))
        if isinstance(self.device, Mesh):
            raise TypeError(f"SingleDeviceSharding: expected one device, got {self.device}; use NamedSharding")

    def __reduce__(self) -> tuple[Any, ...]:
        return SingleDeviceSharding, (self.device,)


class PartitionSpec:
    """For each axis of an array, the mesh axis or axes that split it, or None. Axes left out are not split."""

    __slots__ = ("_axes",)

    def __init__(self, *axes: str | Sequence[str] | None) -> None:
        if not all(
            a is None or (isinstance(a, str | tuple | list) and all(isinstance(n, str) for n in a)) for a in axes
        ):
            raise TypeError(f"PartitionSpec: expected axis names, tuples of them or None, got {axes}")
        found = [(a,) if isinstance(a, str) else tuple(a or ()) for a in axes]
        while found and not found[-1]:
            found.pop()
        self._axes: Spec = tuple(found)

    def __iter__(self) -> Iterator[str | tuple[str, ...] | None]:
        return (names[0] if len(names) == 1 else names or None for names in self._axes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PartitionSpec) and self._axes == other._axes

    def __hash__(self) -> int:
        return hash(self._axes)

    def __repr__(self) -> str:
        return f"PartitionSpec({', '.join(map(repr, self))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return PartitionSpec, tuple(self)


@dataclass(frozen=True, eq=False)
class NamedSharding:
    """An exact layout: an array's axes split over a mesh's as `spec` says, and repeated over the rest."""

    mesh: Mesh
    spec: PartitionSpec

    def __post_init__(self) -> None:
        if not isinstance(self.mesh, Mesh) or not isinstance(self.spec, PartitionSpec):
            raise TypeError(f"NamedSharding: expected a Mesh and a PartitionSpec, got {self.mesh!r} and {self.spec!r}")
        used = [name for names in self.spec._axes for name in names]
        if len(set(used)) < len(used) or not set(used) <= set(self.mesh.axis_names):
            raise ValueError(
                f"NamedSharding: expected each of the axes {self.mesh.axis_names} at most once, got {self.spec}"
            )

    def _layout(self) -> tuple[Mesh, PartitionSpec]:
        """A mesh axis of length 1 splits nothing, and XLA leaves it out of the specs that it reports."""
        lengths = self.mesh.shape
        return self.mesh, PartitionSpec(*([name for name in names if lengths[name] > 1] for names in self.spec._axes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NamedSharding) and self._layout() == other._layout()

    def __hash__(self) -> int:
        return hash(self._layout())

    def __reduce__(self) -> tuple[Any, ...]:
        return NamedSharding, (self.mesh, self.spec)


Sharding = SingleDeviceSharding | Mesh | NamedSharding
DeviceLike = Device | SingleDeviceSharding | NamedSharding | str


def padded_shape(mesh: Any, shape: Shape) -> Shape:
    """XLA splits an array only into equal parts, so the long axes of a large one are stored with a few more elements.

    `mesh` is ours or JAX's.
    """
    if prod(shape) <= CHEAP_TO_GATHER:
        return shape
    return tuple([n + -n % mesh.size if n >= _LONG_AXIS * mesh.size else n for n in shape])


def default_spec(mesh: Any, shape: Shape) -> Spec:
    """A bare mesh splits the first axis that, once padded, divides evenly among all its devices, else replicates."""
    axis = next((a for a, n in enumerate(padded_shape(mesh, shape)) if n % mesh.size == 0), None)
    return () if axis is None or 0 in shape else ((),) * axis + (mesh.axis_names,)


def spec_for(caller: str, sharding: Mesh | NamedSharding, shape: Shape) -> Spec:
    if isinstance(sharding, Mesh):
        return default_spec(sharding, shape)
    spec, lengths = sharding.spec._axes, sharding.mesh.shape
    parts = [prod(lengths[name] for name in names) for names in spec]
    if len(spec) > len(shape) or any(n % count for n, count in zip(padded_shape(sharding.mesh, shape), parts)):
        raise ValueError(
            f"{caller}: expected a shape that {sharding.spec} divides into {tuple(parts)} equal parts, got {shape}; "
            "pad the array, or pass the bare mesh, which suits any shape"
        )
    return () if 0 in shape else spec
