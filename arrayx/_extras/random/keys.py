"""Explicit keys: values that never change, from which bits and further keys follow."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from arrayx._config import formats
from arrayx._core import access, engine, partitioning, placement
from arrayx._core.engine import Array
from arrayx._extras.random import algorithms
from arrayx._extras.random.algorithms import Algorithm
from arrayx._ir.dtypes import as_dtype, uint32, uint64
from arrayx._ir.shapes import Shape, as_int, as_shape
from arrayx._ir.sharding import DeviceLike
from arrayx._runtime.resolution import resolve


class Key:
    """A key, or a batch of keys that can be indexed and unpacked. It belongs to no device."""

    __slots__ = ("_algorithm", "_data")

    def __init__(self, algorithm: Algorithm, data: np.ndarray) -> None:
        if not isinstance(algorithm, Algorithm):
            raise TypeError("Key: make keys with arrayx.random.key or wrap_key_data")
        self._algorithm, self._data = algorithm, data

    @property
    def shape(self) -> Shape:
        """The shape of the batch: `()` for a single key."""
        return self._data.shape[: self._data.ndim - len(self._algorithm.key_shape)]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("expected a batch of keys, got a single key; make a batch with split")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int | slice) -> "Key":
        len(self)  # a single key has words, but no items
        return Key(
            self._algorithm, self._data[index if isinstance(index, slice) else as_int(index, "Key", "an index"), ...]
        )

    def __iter__(self) -> Iterator["Key"]:
        return (self[k] for k in range(len(self)))

    def _identity(self) -> tuple[str, Shape, bytes]:
        return self._algorithm.name, self.shape, self._data.tobytes()

    def __eq__(self, other: object) -> bool:
        return self._identity() == other._identity() if isinstance(other, Key) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        return f"Key({np.array2string(self._data, separator=', ', prefix='Key(')}, impl={self._algorithm.name!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": formats.FORMAT, "impl": self._algorithm.name, "data": self._data}

    def __setstate__(self, state: dict[str, Any]) -> None:
        formats.check_format(state)
        self._algorithm = algorithms.named(state["impl"], "unpickling")
        self._data = _checked("unpickling", np.asarray(state["data"]), self._algorithm)


def _checked(caller: str, data: np.ndarray, algorithm: Algorithm) -> np.ndarray:
    if data.dtype.newbyteorder("=") != uint32:
        raise TypeError(f"{caller}: expected uint32 key data, got {data.dtype}; cast with astype")
    if data.shape[max(data.ndim - len(algorithm.key_shape), 0) :] != algorithm.key_shape:
        raise ValueError(
            f"{caller}: expected key data whose shape ends in {algorithm.key_shape} for {algorithm.name!r}, "
            f"got shape {data.shape}"
        )
    return data.astype(uint32, order="C")


def _any_key(caller: str, key: Key) -> Key:
    if not isinstance(key, Key):
        raise TypeError(f"{caller}: expected a Key, got a {type(key).__name__}; make one with key or wrap_key_data")
    return key


def single(caller: str, key: Key) -> Key:
    if _any_key(caller, key).shape:
        raise ValueError(f"{caller}: expected a single key, got a batch of shape {key.shape}; index or unpack it")
    return key


def _word(caller: str, what: str, value: int) -> int:
    number = as_int(value, caller, what)
    if not 0 <= number < 1 << 64:
        raise ValueError(f"{caller}: expected 0 <= {what} < 2**64, got {number}")
    return number


def key(seed: int, *, impl: str = "threefry") -> Key:
    """The key for an integer seed. `impl` is "threefry", "philox" or a name given to `define_prng`."""
    algorithm = algorithms.named(impl, "key")
    return Key(algorithm, algorithm.seed(_word("key", "seed", seed)))


def split(key: Key, num: int = 2) -> Key:
    """A batch of `num` independent keys. Use them in place of `key`."""
    algorithm = single("split", key)._algorithm
    return Key(algorithm, algorithm.split(key._data, _word("split", "num", num)))


def fold_in(key: Key, data: int) -> Key:
    """An independent key for each integer `data`, such as the number of a step."""
    algorithm = single("fold_in", key)._algorithm
    return Key(algorithm, algorithm.fold_in(key._data, _word("fold_in", "data", data)))


def bits(key: Key, shape: int | Shape = (), dtype: Any = uint32, *, device: DeviceLike | None = None) -> Array:
    """Uniformly random unsigned integers. One key always gives the same ones, on every device."""
    algorithm, dtype = single("bits", key)._algorithm, as_dtype(dtype, "bits")
    if dtype.kind != "u":
        raise TypeError(f"bits: expected an unsigned integer dtype, got {dtype}")
    word = uint64 if dtype == uint64 else uint32
    words = algorithm.bits(key._data, word, as_shape(shape, "bits"), resolve("bits", (), device))
    return partitioning.laid_out("bits", engine.cast(words, dtype), device)


def key_data(key: Key, *, device: DeviceLike | None = None) -> Array:
    """The uint32 words of a key, along the last axes for a batch."""
    words = placement.upload(_any_key("key_data", key)._data, *resolve("key_data", (), device))
    return partitioning.laid_out("key_data", words, device)


def wrap_key_data(data: Array, *, impl: str = "threefry") -> Key:
    """The key, or the batch of keys, that has these words."""
    algorithm = algorithms.named(impl, "wrap_key_data")
    words = access.to_numpy(data) if type(data) is Array else placement.host_values(data, "wrap_key_data")
    return Key(algorithm, _checked("wrap_key_data", words, algorithm))


def key_impl(key: Key) -> str:
    """The name of the key's generator."""
    return _any_key("key_impl", key)._algorithm.name
