"""The objects that an array's `flags` and `flat` give, and the lasting loan behind `__array_interface__`."""

import operator
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from arrayx._core import engine
from arrayx._core.engine import Array
from arrayx._ir.device import CPU


def strides_of(x: Array) -> tuple[int, ...]:
    size = x.itemsize * (2 if engine.part_of(x) else 1)
    return tuple([stride * size for stride in engine.view_of(x).strides])


class Flags:
    """NumPy's flags for an array's layout. Only `writeable` can be set."""

    __slots__ = ("_array",)

    def __init__(self, x: Array) -> None:
        self._array = x

    def _theirs(self) -> Any:
        x = self._array  # its values are not needed, so it stays pending and on its device
        return as_strided(np.empty(1, x.dtype), x.shape, strides_of(x), writeable=engine.is_writable(x)).flags

    @property
    def writeable(self) -> bool:
        return engine.is_writable(self._array)

    @writeable.setter
    def writeable(self, value: Any) -> None:
        engine.set_writable(self._array, bool(value))

    @property
    def owndata(self) -> bool:
        return engine.is_owner(self._array)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._theirs(), name)

    def __getitem__(self, key: str) -> Any:
        return self.owndata if key in ("O", "OWNDATA") else self._theirs()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in ("W", "WRITEABLE"):
            raise KeyError(f"flags: expected 'WRITEABLE', the only one that can be set, got {key!r}")
        self.writeable = value

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    def __repr__(self) -> str:
        return repr(self._theirs()).replace("OWNDATA : False", f"OWNDATA : {self.owndata}")


def _read_flat(values: np.ndarray, key: Any) -> Any:
    return values.flat[key]


def _write_flat(values: np.ndarray, key: Any, value: Any) -> None:
    values.flat[key] = value


def _delegated(name: str) -> Any:
    return lambda self, other: getattr(operator, name)(self.copy(), other)


class Flat:
    """`flat`, with its indexing forwarded. NumPy's own refuses our masks, and on a device would write to a copy."""

    def __init__(self, x: Array) -> None:
        self.base = x

    @cached_property
    def _iterator(self) -> "np.flatiter[Any]":
        """Off `cpu` it only keeps the place, since a copy would miss later writes."""
        return (np.asarray(self.base) if self.base.device is CPU else np.broadcast_to(0, self.base.shape)).flat

    @property
    def index(self) -> int:
        return self._iterator.index

    @property
    def coords(self) -> tuple[int, ...]:
        return tuple(self._iterator.coords)

    def __getitem__(self, key: Any) -> Any:
        return engine.forward(_read_flat, (self.base, key), None)

    def __setitem__(self, key: Any, value: Any) -> None:
        engine.forward(_write_flat, (self.base, key, value), None)

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return self._iterator if self.base.device is CPU else self

    def __next__(self) -> Any:
        place, value = self.coords, next(self._iterator)
        return value if self.base.device is CPU else self.base[place]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.base, dtype, copy=copy).ravel()

    def copy(self) -> Any:
        return self.base.flatten()

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_delegated, ("eq", "ne", "lt", "le", "gt", "ge"))


def lent_for_good(x: Array) -> np.ndarray:
    """Whoever asks for an address may keep only the number, so the memory stays shared for as long as it lives."""
    engine.lend_for_good(x)
    return engine.lend(x)
