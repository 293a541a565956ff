"""Arrays of random numbers in a stretch. If the stretch fails, its generators go back to where they were."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from arrayx._accelerator.failures import Premature, Refusal, is_alone
from arrayx._accelerator.stretches.accumulating import accumulate
from arrayx._accelerator.stretches.arrays import Keywords, call_template
from arrayx._accelerator.stretches.bisecting import search_sorted
from arrayx._accelerator.stretches.trace import Trace
from arrayx._accelerator.stretches.values import INTEGERS, Pack, Value

# For the routines that draw reals: the distribution if it is fixed, the defaults of the parameters, and from those
# the shift and the scale. The size comes last.
_REALS: dict[str, tuple[str, tuple[float, ...], str]] = {
    "draw_shaped": ("", (), "-0.0, 1"),
    "draw_standard": ("", (), "-0.0, 1"),
    "draw_uniform": ("uniform", (0.0, 1.0), "{3}, float({4}) - float({3})"),
    "draw_normal": ("normal", (0.0, 1.0), "{3}, {4}"),
    "draw_exponential": ("exponential", (1.0,), "-0.0, {3}"),
}
_SAVED = {"uniform": 3, "normal": 10, "exponential": 4}  # nanoseconds for each number that is not left to NumPy
_CHOSEN = 10  # likewise, by weights
_COUNTED, _INTEGER = 8, 3  # and of Poisson's and binomial counts, and of uniform integers
_NOTING = 1500  # nanoseconds
_PARAMETERS, _BOUNDS = (int, float, np.float64), (int, np.int64)


class Journal:
    saved: tuple[tuple[Any, list[bytes]], ...] = ()  # streams with their states, the latest first

    def note(self, stream_of: Any, generator: Any) -> Any:
        if not is_alone():
            raise Refusal("it draws random numbers beside other threads")
        stream = stream_of(generator)
        self.saved = (stream, stream.state()), *self.saved
        return stream

    def rewind(self) -> None:
        saved, self.saved = self.saved, ()
        for stream, state in saved:
            stream.restore(state)


JOURNAL = Journal()


def draw(trace: Trace, function: Value, generator: Value, args: list[Value], keywords: Keywords) -> Value:
    """A call of a method of one of NumPy's generators."""
    from arrayx._accelerator.loops.machine import DISTRIBUTIONS
    from arrayx._accelerator.loops.streams import classify_draw, stream_of

    name, given = function.example.__name__, [*args, *keywords.values()]
    way = classify_draw(function.example, 1 + len(args), tuple(keywords))
    if way is None or way.changed >= 0:
        raise Refusal(f"it calls `{name}`, which arrayx does not know")
    for value in given:
        trace.check_plain(value)
    trace.require("{0} is {1}", function, trace.constant(function.example))
    stream = trace.load("{0}.note({1}, {2})", trace.constant(JOURNAL), trace.constant(stream_of), generator)
    stream.saved, trace.draws = -_NOTING, trace.draws + 1
    template, inputs = call_template("{0}", 1, [generator, *args], keywords), [function, generator, *given]
    placed = [Pack(tuple, args)] if way.places is None else [given[k] if k >= 0 else None for k in way.places]
    example, saved = None, 0
    if way.routine in _REALS:
        kind, defaults, scaling = _REALS[way.routine]
        kind = kind or next(key for key, number in DISTRIBUTIONS.items() if number == way.detail)
        parameters = [value or trace.constant(default) for value, default in zip(placed, defaults)]
        size = placed[-1]
        if size and _is_shape(trace, size) and all(value.kind in _PARAMETERS for value in parameters):
            example = np.empty(trace.real(size))
            if stream.example.is_twister or (stream.example.has_ziggurat and kind == "normal"):
                template, saved = f"{{0}}.reals({{1}}, {scaling}, {{2}})", _SAVED[kind] * prod(example.shape)
                inputs = [stream, trace.constant(DISTRIBUTIONS[kind]), size, *parameters]
    elif (whole := _WHOLE_NUMBERS.get(way.routine)) and np.long is np.int64:
        template, inputs, saved, example = whole(trace, stream, generator, *placed) or _Line(template, inputs, 0)
    if example is None and not trace.is_patient:
        raise Premature(f"it calls `{name}`, and has not run often enough to repay a trial")
    result = trace.call(template, *inputs, example=example)
    if not result.is_array:
        raise Refusal("it draws a single number")
    result.saved = saved
    return result


class _Line(NamedTuple):
    template: str
    inputs: list[Value]
    saved: int
    example: Any = None


def _counts(
    trace: Trace, method: str, stream: Value, parameters: list[Value], size: Value | None, saved: int
) -> _Line | None:
    """By a method of the stream's, if it takes these parameters."""
    if not stream.example.is_twister or not size or not _is_shape(trace, size):
        return None
    try:
        getattr(stream.example, method)(*map(trace.real, parameters), 0)
    except (Refusal, OverflowError):
        return None
    example = np.empty(trace.real(size), np.int64)
    template = call_template(f"{{0}}.{method}", 1, [*parameters, size], {})
    return _Line(template, [stream, *parameters, size], saved * example.size, example)


def _poisson(trace: Trace, stream: Value, _: Value, mean: Value | None, size: Value | None) -> _Line | None:
    return _counts(trace, "events", stream, [mean], size, _COUNTED) if mean and mean.kind in _PARAMETERS else None


def _binomial(
    trace: Trace, stream: Value, _: Value, trials: Value | None, chance: Value | None, size: Value | None
) -> _Line | None:
    if not trials or not chance or trials.kind not in _BOUNDS or chance.kind not in _PARAMETERS:
        return None
    return _counts(trace, "successes", stream, [trials, chance], size, _COUNTED)


def _integers(
    trace: Trace, stream: Value, _: Value, low: Value | None, high: Value | None, size: Value | None
) -> _Line | None:
    low, high = (low, high) if high else (trace.constant(0), low)
    if not low or not high or low.kind not in _BOUNDS or high.kind not in _BOUNDS:
        return None
    return _counts(trace, "integers", stream, [low, high], size, _INTEGER)


def _choice(trace: Trace, stream: Value, generator: Value, *placed: Value | None) -> _Line | None:
    items, size, replaces, weights = placed
    if not items or not size or replaces or not _is_shape(trace, size):
        return None
    count = int(np.prod(trace.real(size)))
    if weights:
        return _Line(
            "{0}({1}, {2}, {3}, {4})", [trace.constant(_choose), generator, items, size, weights], _CHOSEN * count
        )
    if items.kind is int:
        return _integers(trace, stream, generator, items, None, size)
    if not stream.example.is_twister or not (len(items.shape) == 1 if items.is_array else items.kind in (list, tuple)):
        return None
    return _Line("{0}({1}, {2}, {3})", [trace.constant(_pick), stream, items, size], _INTEGER * count)


_WHOLE_NUMBERS: dict[str, Callable[..., _Line | None]] = {
    "draw_poisson": _poisson,
    "draw_binomial": _binomial,
    "draw_integer": _integers,
    "draw_choice": _choice,
}


def _pick(stream: Any, items: Any, size: Any) -> Any:
    if (population := np.asarray(items)).ndim != 1:
        raise Refusal("it draws with unusual parameters")
    return population[stream.integers(0, len(population), size)]


def _choose(generator: Any, items: Any, size: Any, weights: Any) -> Any:
    """Each is the first whose running sum of weights exceeds a uniform draw. Unusual arguments are left to NumPy."""
    from arrayx._accelerator.loops.machine import SUM_TOLERANCE

    population, shares = np.arange(len(weights)) if type(items) is int else np.asarray(items), np.asarray(weights)
    is_usual = shares.dtype == np.float64 and shares.shape == population.shape == (len(shares),)
    if is_usual and (type(items) is not int or items == len(shares)) and len(shares) and shares.min() >= 0:
        sums = accumulate(shares, None, False)
        if abs(shares.sum() - 1) <= SUM_TOLERANCE and population.dtype.kind in "biufc":
            return population[search_sorted(sums / sums[-1], generator.random(size), True)]
    return type(generator).choice(generator, items, size, p=weights)


def _is_shape(trace: Trace, size: Value) -> bool:
    lengths = trace.items(size) if size.kind in (tuple, list) else [size]
    return bool(lengths) and all(length.kind in INTEGERS and trace.real(length) > 0 for length in lengths)
