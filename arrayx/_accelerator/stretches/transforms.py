"""NumPy's FFTs in a stretch. Each thread has NumPy transform a share of the rows, which changes no bit."""

import sys
from contextvars import copy_context
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from arrayx._accelerator.failures import is_alone
from arrayx._accelerator.stretches import terms
from arrayx._accelerator.stretches.trace import Trace
from arrayx._accelerator.stretches.values import Shape, Value
from arrayx._config.settings import current

_SHARED_FROM = 1 << 14  # elements for each thread
_MOST_THREADS = 16  # beyond which they would queue for the GIL
_GROUP = 16  # rows. NumPy takes a few at once in vectors, and a cut between those might change a row's rounding
_ELEMENT_COST = 5  # nanoseconds, in one pass

Pass = tuple[Any, int]  # a transform along one axis


def transform(trace: Trace, name: str, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """None for a call that is to stay as it is."""
    if len(args) != 1 or keywords.keys() - {"axis"} or not args[0].is_array or not terms.is_operand(args[0]):
        return None
    (x,), axis = args, trace.fixed(keywords["axis"]) if keywords else -1
    if len(x.shape) < 2 or type(axis) is not int or not -len(x.shape) <= axis < len(x.shape):
        return None
    passes = _passes(name.removeprefix("fft."), len(x.shape), axis if keywords else None)
    if not passes or not _has_rows_in_order(x.example) or (x.dtype.kind == "c" and name.startswith("fft.r")):
        return None
    shape, dtype = x.shape, x.dtype
    for each in passes:
        shape, dtype = _shape_after(each, shape), _dtype_after(each[0], dtype)
    trace.require("{0}({1})", trace.constant(_has_rows_in_order), x)
    result = trace.call(
        "{0}({1}, {2})", trace.constant(_run), trace.constant(passes), x, example=np.empty(shape, dtype)
    )
    result.saved = int(_ELEMENT_COST * len(passes) * prod(x.shape) * (1 - 1 / _threads_for(prod(x.shape))))
    return result


def _has_rows_in_order(x: Any) -> bool:
    """Then NumPy's result is in C order. The real part of a complex array is a common case that has gaps."""
    return min(x.shape) > 1 and all(outer > inner for outer, inner in zip(x.strides, (*x.strides[1:], 0)))


@cache
def _passes(name: str, ndim: int, axis: int | None) -> tuple[Pass, ...]:
    """What one of NumPy's functions consists of, or nothing if a trial shows that to be wrong."""
    from numpy.fft import _pocketfft as fft  # whose names no patch of `numpy.fft` changes

    kind = name.rstrip("2n")
    if kind not in ("fft", "ifft", "rfft", "irfft") or (axis is not None and kind != name):
        return ()
    *others, last = {"2": range(ndim - 2, ndim), "n": range(ndim)}.get(
        name[-1], [(-1 if axis is None else axis) % ndim]
    )
    rest = [(fft.ifft if kind[0] == "i" else fft.fft, other) for other in others]
    passes = (*rest, (fft.irfft, last)) if kind == "irfft" else ((getattr(fft, kind), last), *reversed(rest))
    x = np.sin(np.arange(6.0**ndim)).reshape([6] * ndim)
    expected = getattr(fft, name)(x, **{} if axis is None else {"axis": axis})
    return passes if np.array_equal(_run(passes, x), expected) else ()


def _shape_after(each: Pass, shape: Shape) -> Shape:
    function, axis = each
    length = {"rfft": shape[axis] // 2 + 1, "irfft": 2 * shape[axis] - 2}.get(function.__name__, shape[axis])
    return (*shape[:axis], length, *shape[axis + 1 :])


@cache
def _dtype_after(function: Any, dtype: Any) -> Any:
    return function(np.zeros(2, dtype)).dtype


def _threads_for(size: int) -> int:
    return max(min(current().threads, size // _SHARED_FROM, _MOST_THREADS), 1)


def _run(passes: tuple[Pass, ...], x: Any) -> Any:
    from arrayx._runtime.host.interpreter import call_together

    threads = _threads_for(x.size) if is_alone() and not sys.is_finalizing() else 1  # when no other gets the GIL
    for function, axis in passes:
        shared = int(axis == 0)
        groups = x.shape[shared] // _GROUP
        if (parts := min(threads, groups)) < 2:
            x = function(x, axis=axis)
            continue
        out = np.empty(_shape_after((function, axis), x.shape), _dtype_after(function, x.dtype))
        cuts = [*[groups * part // parts * _GROUP for part in range(parts)], None]
        keys = [(*[slice(None)] * shared, slice(*ends)) for ends in zip(cuts, cuts[1:])]
        # A thread needs the program's `errstate`.
        call_together(tuple([partial(copy_context().run, function, x[key], axis=axis, out=out[key]) for key in keys]))
        x = out
    return x
