"""A stateful generator with NumPy's methods, on top of keys."""

import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayx._config import formats
from arrayx._core import dispatch, engine, partitioning, placement, views
from arrayx._core.dispatch import elementwise
from arrayx._core.engine import Array, Draw, cast
from arrayx._core.native import native
from arrayx._extras.random import keys
from arrayx._extras.random.keys import Key
from arrayx._extras.random.requests import (
    Request,
    Size,
    anywhere,
    float_type,
    positive,
    refuse_negative,
    request_for,
    square_root,
    vector_request,
)
from arrayx._ir.dtypes import DType, as_dtype, finfo, float64, int64, kind_of, uint64, widened
from arrayx._ir.shapes import Shape, as_axis, as_int, as_ints, as_shape
from arrayx._ir.sharding import DeviceLike
from arrayx._runtime.resolution import Placement, resolve
from arrayx._standard import indexing, searching, sorting, statistical

Parameter = float | Array

_MOST_TRIALS = 1 << 53  # that float64 can count
_counting = threading.Lock()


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
        self._stream, self._spawned = key._algorithm.stream(self._draw_key._data), 0

    def __repr__(self) -> str:
        return f"Generator({self._key!r}, draws={self._stream.draws})"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": formats.FORMAT, "key": self._key, "draws": self._stream.draws, "spawned": self._spawned}

    def __setstate__(self, state: dict[str, Any]) -> None:
        formats.check_format(state)
        Generator.__init__(self, state["key"])
        self._stream.draws, self._spawned = state["draws"], state["spawned"]

    def _words(self, request: Request) -> Array:
        key = keys.fold_in(self._draw_key, self._stream.advance())
        return key._algorithm.bits(key._data, uint64, request.shape, request.place)

    def _unit(self, request: Request, dtype: DType) -> Array:
        """Uniform on [0, 1), in exact arithmetic."""
        digits: int = finfo(dtype).nmant + 1
        return cast(cast(self._words(request) >> (64 - digits), int64), dtype) * 2.0**-digits

    def _open_unit(self, request: Request) -> Array:
        """Uniform on (0, 1), and symmetric about one half."""
        return (cast(cast(self._words(request) >> 12, int64), float64) + 0.5) * 2.0**-52

    def _exponential(self, request: Request) -> Array:
        return -elementwise("log", self._open_unit(request))

    def _normal(self, request: Request) -> Array:
        return elementwise("ndtri", self._open_unit(request))

    def _gamma(self, request: Request, shape: Any) -> Array:
        return elementwise("gamma_variate", self._words(request), shape)

    def _log_gamma(self, request: Request, shape: Any) -> Array:
        """The logarithm of a gamma variate, which for a small shape would itself underflow."""
        logs: Array = elementwise("log", self._gamma(request, shape + 1)) - self._exponential(request) / shape
        return logs

    @native(Draw)
    def random(self, size: Size = None, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
        """Uniform on [0, 1)."""
        request, dtype = request_for("random", size, device), float_type("random", dtype)
        return request.result(self._unit(request, dtype), dtype)

    @native(Draw)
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
        request, dtype = request_for("uniform", size, device, low, high), float_type("uniform", dtype)
        working = widened(dtype)
        start, end = (_as(x, working) for x in request.parameters)
        width = end - start
        if anywhere((width < 0) | (width > float(finfo(working).max)) | (width != width)):
            raise ValueError(f"uniform: expected finite bounds with low <= high, and a width that {working} can hold")
        return request.result(self._unit(request, working) * width + start, dtype)

    @native(Draw)
    def standard_normal(self, size: Size = None, dtype: Any = None, *, device: DeviceLike | None = None) -> Array:
        """Normal, with mean 0 and standard deviation 1."""
        request, dtype = request_for("standard_normal", size, device), float_type("standard_normal", dtype)
        return request.result(self._normal(request), dtype)

    @native(Draw)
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
        request, dtype = request_for("normal", size, device, loc, scale), float_type("normal", dtype)
        loc, scale = request.parameters
        refuse_negative("normal", scale=scale)
        return request.result(self._normal(request) * scale + loc, dtype)

    @native(Draw)
    def exponential(
        self, scale: Parameter = 1.0, size: Size = None, *, dtype: Any = None, device: DeviceLike | None = None
    ) -> Array:
        """Exponential, with mean `scale`."""
        request, dtype = request_for("exponential", size, device, scale), float_type("exponential", dtype)
        [scale] = request.parameters
        refuse_negative("exponential", scale=scale)
        return request.result(self._exponential(request) * scale, dtype)

    @native(Draw)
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
        request, dtype = request_for("gamma", size, device, shape, scale), float_type("gamma", dtype)
        shape, scale = request.parameters
        refuse_negative("gamma", shape=shape, scale=scale)
        return request.result(self._gamma(request, shape) * scale, dtype)

    @native(Draw)
    def lognormal(
        self, mean: Parameter = 0.0, sigma: Parameter = 1.0, size: Size = None, *, device: DeviceLike | None = None
    ) -> Array:
        """The exponential of a normal with this mean and standard deviation."""
        request = request_for("lognormal", size, device, mean, sigma)
        mean, sigma = request.parameters
        refuse_negative("lognormal", sigma=sigma)
        return request.result(elementwise("exp", self._normal(request) * sigma + mean), float64)

    @native(Draw)
    def chisquare(self, df: Parameter, size: Size = None, *, device: DeviceLike | None = None) -> Array:
        """Chi-square, with `df` degrees of freedom."""
        request = request_for("chisquare", size, device, df)
        [df] = positive("chisquare", df=request.parameters[0])
        return request.result(2 * self._gamma(request, df / 2), float64)

    @native(Draw)
    def standard_t(self, df: Parameter, size: Size = None, *, device: DeviceLike | None = None) -> Array:
        """Student's t, with `df` degrees of freedom."""
        request = request_for("standard_t", size, device, df)
        [df] = positive("standard_t", df=request.parameters[0])
        scale = elementwise("sqrt", df / 2 / self._gamma(request, df / 2))
        return request.result(self._normal(request) * scale, float64)

    @native(Draw)
    def beta(self, a: Parameter, b: Parameter, size: Size = None, *, device: DeviceLike | None = None) -> Array:
        """Beta-distributed, with mean `a / (a + b)`."""
        request = request_for("beta", size, device, a, b)
        first, second = (self._log_gamma(request, x) for x in positive("beta", **dict(zip("ab", request.parameters))))
        return request.result(1 / (1 + elementwise("exp", second - first)), float64)

    def dirichlet(self, alpha: Any, size: Size = None, *, device: DeviceLike | None = None) -> Array:
        """Shares that sum to 1 along a last axis, with means in proportion to the vector `alpha`."""
        request = vector_request("dirichlet", size, device, alpha)
        logs = self._log_gamma(request, *positive("dirichlet", alpha=request.parameters[0]))
        shares = elementwise("exp", logs - statistical.max(logs, axis=-1, keepdims=True))
        return request.result(shares / statistical.sum(shares, axis=-1, keepdims=True), float64)

    def multivariate_normal(self, mean: Any, cov: Any, size: Size = None, *, device: DeviceLike | None = None) -> Array:
        """Normal vectors along a last axis. The covariance may be singular."""
        request = vector_request("multivariate_normal", size, device, mean)
        root = placement.brought(square_root(cov, request.shape[-1]), *request.place)
        return request.result(self._normal(request) @ root + request.parameters[0], float64)

    @native(Draw)
    def binomial(self, n: int | Array, p: Parameter, size: Size = None, *, device: DeviceLike | None = None) -> Array:
        """The successes in `n` trials that each have the probability `p`."""
        request = request_for("binomial", size, device, n, p)
        n, p = (placement.brought(x, *request.place) for x in request.parameters)
        if n.dtype.kind not in "iu":
            raise TypeError(f"binomial: expected an integer n, got {n.dtype}")
        if not statistical.all((n >= 0) & (n <= _MOST_TRIALS) & (p >= 0) & (p <= 1)):
            raise ValueError("binomial: expected 0 <= n <= 2**53 and 0 <= p <= 1")
        return request.result(elementwise("binomial_variate", self._words(request), n, p), int64)

    @native(Draw)
    def poisson(self, lam: Parameter = 1.0, size: Size = None, *, device: DeviceLike | None = None) -> Array:
        """The number of events, of which `lam` are expected."""
        request = request_for("poisson", size, device, lam)
        lam = cast(placement.brought(request.parameters[0], *request.place), float64)
        if not statistical.all((lam >= 0) & (lam <= _MOST_TRIALS // 2)):
            raise ValueError("poisson: expected 0 <= lam <= 2**52")
        return request.result(elementwise("poisson_variate", self._words(request), lam), int64)

    @native(Draw)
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
        request = request_for("integers", size, device, *((0, low) if high is None else (low, high)))
        dtype = int64 if dtype is None else as_dtype(dtype, "integers")
        first, end = request.parameters
        if any(np.dtype(t).kind not in "biu" for t in (dtype, *map(dispatch.type_of, request.parameters))):
            raise TypeError("integers: expected integer bounds and an integer or bool dtype; use uniform for floats")
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if 0 in request.shape:
            return dispatch.empty(request.shape, dtype, request.place)
        if anywhere(first > end if endpoint else first >= end):
            raise ValueError(f"integers: expected low {'<=' if endpoint else '<'} high, got an empty range")
        if anywhere(first < least) or anywhere(end > most + (not endpoint)):
            raise ValueError(f"integers: expected bounds that {dtype} can hold, from {least} to {most}")
        count = _wrapped(_wrapped(end) - _wrapped(first) + bool(endpoint))
        return request.result(self._below(request, count) + _wrapped(first), dtype)

    def _below(self, request: Request, count: Any) -> Array:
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
            refuse_negative(caller, population=length)
            return None, length, resolve(caller, (), device)
        items = placement.operand(x, caller)
        place = resolve(caller, [dispatch.place_of(items)] if type(items) is Array else [], device)
        return placement.brought(items, *place), items.shape[as_axis(axis, items.ndim, caller)], place

    def _order(self, length: int, place: Placement) -> Array:
        return sorting.argsort(self._words(Request((length,), place)))

    def permutation(self, x: int | Array, axis: int = 0, *, device: DeviceLike | None = None) -> Array:
        """A copy of `x` shuffled along `axis`, or `arange(x)` shuffled."""
        items, length, place = self._population("permutation", x, axis, device)
        partitioning.check_layout("permutation", _picked_shape(items, (length,), axis), device)
        return _picked("permutation", items, self._order(length, place), axis, device)

    def shuffle(self, x: Array, axis: int = 0) -> None:
        """Shuffle an array along `axis`, in place."""
        if not isinstance(x, Array) or not x.ndim:
            raise TypeError(f"shuffle: expected an arrayx array with an axis, got {x!r:.60}; or use permutation")
        x[...] = self.permutation(x, axis)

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
        partitioning.check_layout("choice", _picked_shape(items, shape, axis), device)
        request = Request(shape, place)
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
        times = self._exponential(Request(p.shape, place))
        return sorting.argsort(elementwise("log", times) - elementwise("log", p))

    def _weighted(self, request: Request, p: Array) -> Array:
        # Integer weights add up exactly, so that every device picks alike, and none picks a weight of zero.
        edges = statistical.cumulative_sum(cast(p * 2.0**62, int64))
        darts = elementwise("multiply_high", self._words(request), edges[-1])
        return searching.searchsorted(edges, cast(darts, int64), side="right")

    def spawn(self, n_children: int) -> list["Generator"]:
        """New generators, independent of this one and of all that it has spawned."""
        count = as_int(n_children, "spawn", "n_children")
        refuse_negative("spawn", n_children=count)
        with _counting:
            first, self._spawned = self._spawned, self._spawned + count
        return [Generator(keys.fold_in(self._spawn_key, first + k)) for k in range(count)]


def _picked_shape(items: Array | None, picks: Shape, axis: int) -> Shape:
    return picks if items is None else (*items.shape[:axis], *picks, *items.shape[axis:][1:])


def _picked(caller: str, items: Array | None, picks: Array, axis: int, device: DeviceLike | None) -> Array:
    return partitioning.laid_out(caller, picks if items is None else indexing.take(items, picks, axis=axis), device)


def _probabilities(p: Array, length: int) -> Array:
    if p.shape != (length,) or p.dtype.kind == "c":
        raise ValueError(f"choice: expected real p of shape ({length},), got {p.dtype} of shape {p.shape}")
    slack, p = float(finfo(p.dtype if kind_of(p.dtype) == "f" else float64).eps) ** 0.5, cast(p, float64)
    refuse_negative("choice", p=p)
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
    import hashlib  # only now, since it is slow to load

    digest = hashlib.blake2b(" ".join(map(hex, numbers)).encode(), digest_size=8).digest()
    return Generator(keys.key(int.from_bytes(digest, "little")))
