"""A stateful generator with NumPy's methods, on top of keys."""

import hashlib
import os
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arrayx._config import formats
from arrayx._core import dispatch, engine, layouts, placement, views
from arrayx._core.dispatch import elementwise
from arrayx._core.engine import Array, cast
from arrayx._extras.random import keys
from arrayx._extras.random.keys import Key
from arrayx._ir.dtypes import DType, as_dtype, float32, float64, int64, uint64
from arrayx._ir.shapes import Shape, as_axis, as_int, as_ints, as_shape, broadcast, broadcasts_to
from arrayx._ir.sharding import DeviceLike
from arrayx._runtime.resolution import Placement, resolve
from arrayx._standard import indexing, searching, sorting, statistical

Size = int | Shape | None
Parameter = float | Array

_counting = threading.Lock()


class _Request(NamedTuple):
    shape: Shape
    place: Placement
    parameters: Sequence[Any] = ()  # Python numbers, and arrays on the device
    device: DeviceLike | None = None  # as given, since it may ask for an exact layout

    def result(self, values: Array, dtype: DType) -> Array:
        return layouts.laid_out("random", cast(values, dtype), self.device)


def _request(caller: str, size: Size, device: DeviceLike | None, *parameters: Any) -> _Request:
    operands = [placement.operand(x, caller) for x in parameters]
    operands = [x.item() if type(x) is np.ndarray and not x.ndim else x for x in operands]
    if any(np.dtype(dispatch.type_of(x)).kind == "c" for x in operands):
        raise TypeError(f"{caller}: expected real parameters, got a complex one")
    shape = needed = broadcast(caller, *(getattr(x, "shape", ()) for x in operands))
    if size is not None and not broadcasts_to(needed, shape := as_shape(size, caller)):
        raise ValueError(f"{caller}: expected parameters that broadcast to size {shape}, got shape {needed}")
    place = resolve(caller, [dispatch.place_of(x) for x in operands if type(x) is Array], device)
    layouts.check_layout(caller, shape, device)  # before the stream moves on
    operands = [placement.brought(x, *place) if hasattr(x, "shape") else x for x in operands]
    return _Request(shape, place, operands, device)


def _anywhere(condition: Any) -> bool:
    return bool(statistical.any(condition) if type(condition) is Array else condition)


def _refuse_negative(caller: str, **parameters: Any) -> None:
    for name, value in parameters.items():
        if _anywhere(value < 0):
            raise ValueError(
                f"{caller}: expected {name} >= 0, got {'a negative element' if type(value) is Array else value}"
            )


def _float_type(caller: str, dtype: Any) -> DType:
    found = float64 if dtype is None else as_dtype(dtype, caller)
    if found.kind != "f":
        raise TypeError(f"{caller}: expected dtype float32 or float64, got {found}")
    return found


def _as(x: Any, dtype: DType) -> Any:
    return cast(x, dtype) if type(x) is Array else x


def _wrapped(x: Any) -> Any:
    """An integer modulo 2**64."""
    return cast(x, uint64) if type(x) is Array else x % (1 << 64)


class Generator:
    """A stream of random arrays, as `default_rng` returns.

    Each draw uses the next key of the stream, so values depend on the seed and on the order of the calls,
    and never on the device. With `size=None`, the result has the broadcast shape of the parameters.
    """

    def __init__(self, key: Key) -> None:
        self._key = keys.single("Generator", key)
        self._draw_key, self._spawn_key = keys.split(key)
        self._draws = self._spawned = 0

    def __repr__(self) -> str:
        return f"Generator({self._key!r}, draws={self._draws})"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": formats.FORMAT, "key": self._key, "draws": self._draws, "spawned": self._spawned}

    def __setstate__(self, state: dict[str, Any]) -> None:
        formats.check_format(state)
        Generator.__init__(self, state["key"])
        self._draws, self._spawned = state["draws"], state["spawned"]

    def _words(self, request: _Request) -> Array:
        with _counting:
            number, self._draws = self._draws, self._draws + 1
        key = keys.fold_in(self._draw_key, number)
        return key._algorithm.bits(key._data, uint64, request.shape, request.place)

    def _unit(self, request: _Request, dtype: DType) -> Array:
        """Uniform on [0, 1), in exact arithmetic."""
        digits = 24 if dtype == float32 else 53
        return cast(cast(self._words(request) >> (64 - digits), int64), dtype) * 2.0**-digits

    def _open_unit(self, request: _Request) -> Array:
        """Uniform on (0, 1), and symmetric about one half."""
        return (cast(cast(self._words(request) >> 12, int64), float64) + 0.5) * 2.0**-52

    def _exponential(self, request: _Request) -> Array:
        return -elementwise("log", self._open_unit(request))

    def random(self, size: Size = None, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
        """Uniform on [0, 1)."""
        request, dtype = _request("random", size, device), _float_type("random", dtype)
        return request.result(self._unit(request, dtype), dtype)

    def uniform(
        self,
        low: Parameter = 0.0,
        high: Parameter = 1.0,
        size: Size = None,
        *,
        dtype: Any = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Uniform between `low` and `high`. Rounding may produce `high` itself."""
        request, dtype = _request("uniform", size, device, low, high), _float_type("uniform", dtype)
        start, end = (_as(x, dtype) for x in request.parameters)
        width = end - start
        if _anywhere((width < 0) | (width > float(np.finfo(dtype).max)) | (width != width)):
            raise ValueError(f"uniform: expected finite bounds with low <= high, and a width that {dtype} can hold")
        return request.result(self._unit(request, dtype) * width + start, dtype)

    def standard_normal(self, size: Size = None, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
        """Normal, with mean 0 and standard deviation 1."""
        request, dtype = _request("standard_normal", size, device), _float_type("standard_normal", dtype)
        return request.result(elementwise("ndtri", self._open_unit(request)), dtype)

    def normal(
        self,
        loc: Parameter = 0.0,
        scale: Parameter = 1.0,
        size: Size = None,
        *,
        dtype: Any = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Normal, with mean `loc` and standard deviation `scale`."""
        request, dtype = _request("normal", size, device, loc, scale), _float_type("normal", dtype)
        loc, scale = request.parameters
        _refuse_negative("normal", scale=scale)
        return request.result(elementwise("ndtri", self._open_unit(request)) * scale + loc, dtype)

    def exponential(
        self, scale: Parameter = 1.0, size: Size = None, *, dtype: Any = None, device: DeviceLike | None = None
    ) -> Array:
        """Exponential, with mean `scale`."""
        request, dtype = _request("exponential", size, device, scale), _float_type("exponential", dtype)
        [scale] = request.parameters
        _refuse_negative("exponential", scale=scale)
        return request.result(self._exponential(request) * scale, dtype)

    def gamma(
        self,
        shape: Parameter,
        scale: Parameter = 1.0,
        size: Size = None,
        *,
        dtype: Any = None,
        device: DeviceLike | None = None,
    ) -> Array:
        """Gamma-distributed, with mean `shape * scale`."""
        request, dtype = _request("gamma", size, device, shape, scale), _float_type("gamma", dtype)
        shape, scale = request.parameters
        _refuse_negative("gamma", shape=shape, scale=scale)
        return request.result(elementwise("gamma_variate", self._words(request), shape) * scale, dtype)

    def integers(
        self,
        low: int | Array,
        high: int | Array | None = None,
        size: Size = None,
        dtype: Any = None,
        endpoint: bool = False,
        *,
        device: DeviceLike | None = None,
    ) -> Array:
        """Uniform integers from `low` up to `high`, which only `endpoint` includes. One bound alone is `high`."""
        request = _request("integers", size, device, *((0, low) if high is None else (low, high)))
        dtype = int64 if dtype is None else as_dtype(dtype, "integers")
        first, end = request.parameters
        if any(np.dtype(t).kind not in "biu" for t in (dtype, *map(dispatch.type_of, request.parameters))):
            raise TypeError("integers: expected integer bounds and an integer or bool dtype; use uniform for floats")
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if 0 in request.shape:
            return dispatch.empty(request.shape, dtype, request.place)
        if _anywhere(first > end if endpoint else first >= end):
            raise ValueError(f"integers: expected low {'<=' if endpoint else '<'} high, got an empty range")
        if _anywhere(first < least) or _anywhere(end > most + (not endpoint)):
            raise ValueError(f"integers: expected bounds that {dtype} can hold, from {least} to {most}")
        count = _wrapped(_wrapped(end) - _wrapped(first) + bool(endpoint))
        return request.result(self._below(request, count) + _wrapped(first), dtype)

    def _below(self, request: _Request, count: Any) -> Array:
        """Uniform uint64 below `count`, where 0 stands for 2**64.

        It is the whole part of `count` times a random fraction. Rejection would not fuse, so the fraction is
        made long enough instead: no value's probability is off by more than one part in 2**40.
        """
        words = self._words(request)
        whole = elementwise("multiply_high", words, count)
        if type(count) is int and 0 < count <= 1 << 24:
            return whole
        fraction = words * count
        carry = fraction + elementwise("multiply_high", self._words(request), count) < fraction
        return words * (count == 0) + whole + carry  # type: ignore[no-any-return]

    def _population(self, caller: str, x: Any, axis: int, device: DeviceLike | None) -> tuple[Any, int, Placement]:
        """The array to draw from (None for a range), its length along `axis`, and where to draw."""
        if not isinstance(x, Sequence) and not getattr(x, "ndim", 0):
            length = as_int(x, caller, "a population that is not an array")
            _refuse_negative(caller, population=length)
            return None, length, resolve(caller, (), device)
        items = placement.operand(x, caller)
        place = resolve(caller, [dispatch.place_of(items)] if type(items) is Array else [], device)
        return placement.brought(items, *place), items.shape[as_axis(axis, items.ndim, caller)], place

    def _order(self, length: int, place: Placement) -> Array:
        return sorting.argsort(self._words(_Request((length,), place)))

    def permutation(self, x: int | Array, axis: int = 0, *, device: DeviceLike | None = None) -> Array:
        """A copy of `x` shuffled along `axis`, or `arange(x)` shuffled."""
        items, length, place = self._population("permutation", x, axis, device)
        layouts.check_layout("permutation", _picked_shape(items, (length,), axis), device)
        return _picked("permutation", items, self._order(length, place), axis, device)

    def choice(
        self,
        a: int | Array,
        size: Size = None,
        replace: bool = True,
        p: Array | None = None,
        axis: int = 0,
        shuffle: bool = True,
        *,
        device: DeviceLike | None = None,
    ) -> Array:
        """A sample of `a` along `axis`, or of `arange(a)`, with probabilities `p`. Its order is always random."""
        items, length, place = self._population("choice", a, axis, device)
        shape = () if size is None else as_shape(size, "choice")
        count, available = int(np.prod(shape)), length
        if p is not None:
            place = resolve("choice", [dispatch.place_of(x) for x in (items, p) if type(x) is Array], device)
            p = _probabilities(placement.brought(placement.operand(p, "choice"), *place), length)
            available = length if replace else int(searching.count_nonzero(p))
        if count > available and not (replace and available):
            raise ValueError(f"choice: expected at least {1 if replace else count} items to draw, got {available}")
        layouts.check_layout("choice", _picked_shape(items, shape, axis), device)
        request = _Request(shape, place)
        if count == 0:
            picks = dispatch.empty(shape, int64, place)
        elif not replace:
            order = self._order(length, place) if p is None else self._race(p, place)
            picks = engine.copy(views.reshape(order[:count], shape))
        elif p is None:
            picks = cast(self._below(request, length), int64)
        else:
            picks = self._weighted(request, p)
        return _picked("choice", items, picks, axis, device)

    def _race(self, p: Array, place: Placement) -> Array:
        """Items in the order in which clocks with rates `p` ring, which is that of drawing without replacement."""
        times = self._exponential(_Request(p.shape, place))
        return sorting.argsort(elementwise("log", times) - elementwise("log", p))

    def _weighted(self, request: _Request, p: Array) -> Array:
        # Integer weights add up exactly, so that every device picks alike, and none picks a weight of zero.
        edges = statistical.cumulative_sum(cast(p * 2.0**62, int64))
        darts = elementwise("multiply_high", self._words(request), edges[-1])
        return searching.searchsorted(edges, cast(darts, int64), side="right")

    def spawn(self, n_children: int) -> list["Generator"]:
        """New generators, independent of this one and of all that it has spawned."""
        count = as_int(n_children, "spawn", "n_children")
        _refuse_negative("spawn", n_children=count)
        with _counting:
            first, self._spawned = self._spawned, self._spawned + count
        return [Generator(keys.fold_in(self._spawn_key, first + k)) for k in range(count)]


def _picked_shape(items: Array | None, picks: Shape, axis: int) -> Shape:
    return picks if items is None else (*items.shape[:axis], *picks, *items.shape[axis:][1:])


def _picked(caller: str, items: Array | None, picks: Array, axis: int, device: DeviceLike | None) -> Array:
    return layouts.laid_out(caller, picks if items is None else indexing.take(items, picks, axis=axis), device)


def _probabilities(p: Array, length: int) -> Array:
    if p.shape != (length,) or p.dtype.kind == "c":
        raise ValueError(f"choice: expected real p of shape ({length},), got {p.dtype} of shape {p.shape}")
    slack, p = float(np.finfo(float32 if p.dtype == float32 else float64).eps) ** 0.5, cast(p, float64)
    _refuse_negative("choice", p=p)
    if not abs((total := float(statistical.sum(p))) - 1) <= slack:
        raise ValueError(f"choice: expected p to sum to 1, got {total}; divide it by its sum")
    return p


def default_rng(seed: int | Sequence[int] | Key | Generator | None = None) -> Generator:
    """A generator from a key, non-negative integers, or the system's entropy. A generator is returned as it is."""
    if isinstance(seed, Generator):
        return seed
    if isinstance(seed, Key):
        return Generator(seed)
    numbers = (int.from_bytes(os.urandom(8)),) if seed is None else as_ints(seed, "default_rng", "the seed")
    if not numbers or min(numbers) < 0:
        raise ValueError(f"default_rng: expected one or more integers, none negative, got {seed!r}")
    if len(numbers) == 1 and numbers[0] < 1 << 64:
        return Generator(keys.key(numbers[0]))
    digest = hashlib.blake2b(" ".join(map(hex, numbers)).encode(), digest_size=8).digest()
    return Generator(keys.key(int.from_bytes(digest, "little")))
