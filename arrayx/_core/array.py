"""The Array class. The methods that need the upper layers are attached by `arrayx._methods`."""

from __future__ import annotations

from typing import Any, NamedTuple

from arrayx._core.operators import Operators
from arrayx._core.storage import Storage
from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType
from arrayx._ir.node import Form
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View

Axes = int | tuple[int, ...] | None


class Window(NamedTuple):
    """What an array sees of its storage, when that is not simply all of it."""

    view: View
    part: str | None = None  # "real" or "imag"
    writable: bool = True


class Array(Operators, Storage):
    """A mutable n-dimensional array on some device. Make one with `asarray` or a creation function."""

    # A small `cpu` array is just `_host`, a NumPy array. Any other has None there, and a storage:
    # `_base` or, to save an object for each result, itself.
    __slots__ = ("__weakref__", "_base", "_committed", "_form", "_host", "_window")
    __module__ = "arrayx"
    __hash__ = None  # type: ignore[assignment]
    __array_priority__ = 100

    _form: Form  # its own shape, dtype and device, which never change
    _host: Any
    _base: Storage | None
    _window: Window | None
    _committed: bool

    def __init__(self) -> None:
        raise TypeError("Array: expected to be made by arrayx.asarray or a creation function, not called directly")

    @property
    def _storage(self) -> Storage:
        return self if self._base is None else self._base

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._form.dtype

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._form.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._form.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._form.size

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes that the elements would take if stored."""
        return self._form.nbytes

    @property
    def device(self) -> Device:
        """Where the array lives."""
        return self._form.device

    @property
    def committed(self) -> bool:
        """Whether the device was chosen explicitly, so that other operands must come to it."""
        return self._committed

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("expected an array with an axis to measure or iterate over, got a 0-d array")
        return self.shape[0]
