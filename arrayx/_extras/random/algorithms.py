"""The algorithms behind keys: Threefry, Philox and those that users define.

Key data stays on the host, as uint32 words. It reaches a kernel as a scalar argument, so no seed causes a compile.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from arrayx._core import access, dispatch, engine, placement
from arrayx._core.dispatch import elementwise
from arrayx._core.engine import Array
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType, uint32, uint64
from arrayx._ir.formulas import BEYOND_NUMPY
from arrayx._ir.shapes import Shape, as_shape
from arrayx._runtime.host import numpy_formulas
from arrayx._runtime.resolution import Placement, default_device


class Algorithm(ABC):
    name: str
    key_shape: Shape = (2,)

    @abstractmethod
    def seed(self, seed: int) -> np.ndarray:
        """The key data for a seed below 2**64."""

    @abstractmethod
    def split(self, data: np.ndarray, count: int) -> np.ndarray:
        """The data of `count` new keys, stacked."""

    @abstractmethod
    def fold_in(self, data: np.ndarray, number: int) -> np.ndarray:
        """The data of the key for a number below 2**64."""

    @abstractmethod
    def bits(self, data: np.ndarray, dtype: DType, shape: Shape, place: Placement) -> Array:
        """Random uint32 or uint64 words."""

    def stream(self, data: np.ndarray) -> engine.KeySequence:
        """The core's count of the draws from a key."""
        return engine.KeySequence(None, False)


class _CounterBased(Algorithm):
    """An algorithm whose key is one 64-bit word, and whose block function is an op of the table."""

    shifts: np.ndarray  # of the two words of key data, within that word

    @abstractmethod
    def derive(self, key: int, numbers: Any) -> Any:
        """On the host, the key for each number."""

    def _word(self, data: np.ndarray) -> int:
        return sum([word << shift for word, shift in zip(data.tolist(), self.shifts.tolist())])

    def _data(self, words: Any) -> np.ndarray:
        data: np.ndarray = (np.asarray(words, uint64)[..., None] >> self.shifts).astype(uint32)
        return data

    def _block(self, *args: Any) -> Any:
        return QUIET.copy().run(
            numpy_formulas.run, BEYOND_NUMPY[self.name, "u"], *(np.asarray(arg, uint64) for arg in args)
        )

    def seed(self, seed: int) -> np.ndarray:
        return self._data(seed)

    def split(self, data: np.ndarray, count: int) -> np.ndarray:
        return self._data(self.derive(self._word(data), np.arange(count)))

    def fold_in(self, data: np.ndarray, number: int) -> np.ndarray:
        return self._data(engine.derived_key(self.name == "philox", self._word(data), number))

    def stream(self, data: np.ndarray) -> engine.KeySequence:
        return engine.KeySequence(self._word(data), self.name == "philox")


class _Threefry(_CounterBased):
    """Keys and bits are laid out as in JAX."""

    name, shifts = "threefry", np.array([32, 0], uint64)

    def derive(self, key: int, numbers: Any) -> Any:
        return self._block(key, numbers)

    def bits(self, data: np.ndarray, dtype: DType, shape: Shape, place: Placement) -> Array:
        words = elementwise("threefry", self._word(data), dispatch.iota(shape, place))
        return words if dtype == uint64 else engine.cast(words ^ (words >> 32), uint32)


class _Philox(_CounterBased):
    """Bits are the words of blocks 0, 1, ... in order. New keys come from counters that bits never reach."""

    name, shifts = "philox", np.array([0, 32], uint64)

    def derive(self, key: int, numbers: Any) -> Any:
        return self._block(key, numbers, 1, 0)

    def bits(self, data: np.ndarray, dtype: DType, shape: Shape, place: Placement) -> Array:
        position = engine.cast(dispatch.iota(shape, place), uint64)
        pair = position if dtype == uint64 else position >> 1
        words = elementwise("philox", self._word(data), pair >> 1, 0, pair & 1)
        return words if dtype == uint64 else engine.cast(words >> ((position & 1) << 5), uint32)


class _Defined(Algorithm):
    """A user's rules, with their results checked."""

    def __init__(self, name: str, key_shape: Shape, rules: dict[str, Callable[..., Any]]) -> None:
        self.name, self.key_shape, self._rules = name, key_shape, rules

    def _run(self, rule: str, dtype: DType, shape: Shape, place: Placement, *args: Any) -> Array:
        with default_device(place[0]):
            arrays = [placement.upload(arg, *place) if isinstance(arg, np.ndarray) else arg for arg in args]
            result = placement.as_array(self._rules[rule](*arrays), f"{rule} of {self.name!r}")
        if (result.dtype, result.shape) != (dtype, shape):
            raise ValueError(
                f"{rule} of {self.name!r}: expected a {dtype} result of shape {shape}, "
                f"got {result.dtype} of shape {result.shape}; mend the rule given to define_prng"
            )
        return placement.brought(result, *place)

    def _keys(self, rule: str, batch: Shape, *args: Any) -> np.ndarray:
        return access.to_numpy(self._run(rule, uint32, batch + self.key_shape, (CPU, False), *args)).copy()

    def seed(self, seed: int) -> np.ndarray:
        return self._keys("seed", (), seed)

    def split(self, data: np.ndarray, count: int) -> np.ndarray:
        return self._keys("split", (count,), data, count)

    def fold_in(self, data: np.ndarray, number: int) -> np.ndarray:
        return self._keys("fold_in", (), data, number)

    def bits(self, data: np.ndarray, dtype: DType, shape: Shape, place: Placement) -> Array:
        return self._run("random_bits", dtype, shape, place, data, 8 * dtype.itemsize, shape)


_ALGORITHMS: dict[str, Algorithm] = {algorithm.name: algorithm for algorithm in (_Threefry(), _Philox())}


def named(name: str, caller: str) -> Algorithm:
    if not isinstance(name, str) or name not in _ALGORITHMS:
        raise ValueError(
            f"{caller}: expected one of the generators {list(_ALGORITHMS)}, got {name!r}; "
            "add your own with arrayx.extend.define_prng"
        )
    return _ALGORITHMS[name]


def define_prng(
    name: str,
    *,
    key_shape: Shape,
    seed: Callable[[int], Any],
    split: Callable[[Array, int], Any],
    fold_in: Callable[[Array, int], Any],
    random_bits: Callable[[Array, int, Shape], Any],
) -> str:
    """Add a generator that `arrayx.random.key(seed, impl=name)` selects, and return its name.

    The rules work on key data, a uint32 array of shape `key_shape`. `seed(n)` and `fold_in(data, n)` return
    key data for an integer 0 <= n < 2**64, and `split(data, count)` stacks that of `count` keys.
    `random_bits(data, width, shape)` returns unsigned integers of `width` bits, which is 32 or 64.
    """
    if not isinstance(name, str) or not name or name in _ALGORITHMS:
        raise ValueError(f"define_prng: expected a name that no generator has yet, got {name!r}; choose another")
    rules: dict[str, Callable[..., Any]] = {
        "seed": seed,
        "split": split,
        "fold_in": fold_in,
        "random_bits": random_bits,
    }
    for rule, function in rules.items():
        if not callable(function):
            raise TypeError(f"define_prng: expected a function for {rule}, got {function!r}")
    _ALGORITHMS[name] = _Defined(name, as_shape(key_shape, "define_prng"), rules)
    return name
