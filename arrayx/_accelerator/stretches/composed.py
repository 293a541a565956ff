"""NumPy's functions that can be said in steps which fuse. Each gives None for a call that it leaves to NumPy."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy import broadcast_to
from numpy.lib.array_utils import normalize_axis_tuple

from arrayx._accelerator.stretches import masks, terms
from arrayx._accelerator.stretches.accumulating import accumulate
from arrayx._accelerator.stretches.arrays import COMPOSED, call, call_ufunc, node_of
from arrayx._accelerator.stretches.bisecting import search_sorted
from arrayx._accelerator.stretches.trace import Trace
from arrayx._accelerator.stretches.values import INTEGERS, Node, Term, Value
from arrayx._accelerator.survey import MOST_ITEMS

_Steps = TypeVar("_Steps", bound=Callable[..., Value | None])

_WHERE, _ROLL = np.where, np.roll  # which no patch of `numpy` changes
_DOUBLES = (float, np.float64)
_ACCUMULATED_ELEMENT, _SEARCHED_ELEMENT, _SEARCH_STEP, _FITTED_ELEMENT = 2, 2, 2, 4  # nanoseconds saved


def _stands_for(*names: str) -> Callable[[_Steps], _Steps]:
    def register(steps: _Steps) -> _Steps:
        COMPOSED.update(dict.fromkeys(names, steps))
        return steps

    return register


def _where(trace: Trace, mask: Value, chosen: Value, other: Value) -> Value:
    trace.origin = None
    return call(trace, "where", trace.constant(_WHERE), [mask, chosen, other], {})


def _are_doubles(x: Value, *others: Value) -> bool:
    """Whether `x` is a dense array of float64, and each of the others is a number or is like `x`."""
    are_alike = all(y.kind in _DOUBLES or (y.shape == x.shape and _are_doubles(y)) for y in others)
    return _is_dense_and_real(x) and x.dtype == np.float64 and are_alike


def _apply(trace: Trace, ufunc: np.ufunc, *operands: Value) -> Value:
    trace.origin = None  # it is inside NumPy
    return call_ufunc(trace, trace.constant(ufunc), [*operands], {})


def _is_dense(x: Value) -> bool:
    is_long = x.is_array and terms.is_operand(x) and min(x.shape) > 1
    return is_long and (x.miniature if isinstance(x, Node) else x.example).flags.c_contiguous


def _is_dense_and_real(x: Value) -> bool:
    return _is_dense(x) and x.dtype.kind == "f"


@_stands_for("linalg.norm")
def _norm(trace: Trace, x: Value, /, *, axis: Value, keepdims: Value | None = None) -> Value | None:
    """Without an axis, NumPy asks BLAS."""
    if not _is_dense_and_real(x) or len(x.shape) < 2 or axis.kind is not int:
        return None
    keywords = {"axis": axis, "keepdims": keepdims or trace.constant(False)}
    return _apply(trace, np.sqrt, call(trace, "sum", None, [_apply(trace, np.square, x)], keywords))


@_stands_for("var")
def _variance(
    trace: Trace, x: Value, axis: Value | None = None, *, ddof: Value | None = None, keepdims: Value | None = None
) -> Value | None:
    """NumPy warns unless there are more terms than `ddof`."""
    if not _is_dense_and_real(x) or (ddof and (x.dtype != np.float64 or ddof.kind is not int)):
        return None
    along = {"axis": axis or trace.constant(None)}
    middle = call(trace, "mean", None, [x], along | {"keepdims": trace.constant(True)})
    squares = _apply(trace, np.square, _apply(trace, np.subtract, x, middle))
    along["keepdims"] = keepdims or trace.constant(False)
    if ddof is None:
        return call(trace, "mean", None, [squares], along)
    axes = normalize_axis_tuple(
        range(len(x.shape)) if (given := trace.fixed(along["axis"])) is None else given, len(x.shape)
    )
    freedom = trace.scalar("{0} - {1}", terms.count_along(trace, x, axes), ddof)
    if trace.real(freedom) <= 0:
        return None
    trace.require("{0} > 0", freedom)
    return _apply(trace, np.divide, call(trace, "sum", None, [squares], along), freedom)


@_stands_for("std")
def _deviation(
    trace: Trace, x: Value, axis: Value | None = None, *, ddof: Value | None = None, keepdims: Value | None = None
) -> Value | None:
    variance = _variance(trace, x, axis, ddof=ddof, keepdims=keepdims)
    return variance and _apply(trace, np.sqrt, variance)


@_stands_for("angle")
def _angle(trace: Trace, z: Value, /) -> Value | None:
    if not _is_dense(z) or z.dtype.kind != "c":
        return None
    return _apply(trace, np.arctan2, trace.view("{0}.imag", z), trace.view("{0}.real", z))


@_stands_for("diff")
def _diff(trace: Trace, x: Value, /, n: Value | None = None, axis: Value | None = None) -> Value | None:
    times, along = trace.fixed(n) if n else 1, trace.fixed(axis) if axis else -1
    if not x.is_array or not terms.is_operand(x) or x.dtype.kind == "b" or not type(times) is type(along) is int:
        return None
    if not 0 < times <= MOST_ITEMS or not -len(x.shape) <= along < len(x.shape):
        return None
    before = ":, " * (along % len(x.shape))
    for _ in range(times):
        x = _apply(trace, np.subtract, trace.view(f"{{0}}[{before}1:]", x), trace.view(f"{{0}}[{before}:-1]", x))
    return x


@_stands_for("polyval")
def _polyval(trace: Trace, p: Value, x: Value, /) -> Value | None:
    """Horner's rule. It starts from zeros, which make a NaN of an infinite `x`."""
    if not _is_dense_and_real(x) or len(p.shape) != 1 or not 0 < p.shape[0] <= MOST_ITEMS or p.dtype.kind not in "iuf":
        return None
    trace.require(f"len({{0}}) == {p.shape[0]}", p)
    y = trace.constant(x.dtype.type(0))
    for k in range(p.shape[0]):
        y = _apply(trace, np.add, _apply(trace, np.multiply, y, x), trace.view(f"{{0}}[{k}]", p))
    return y


@_stands_for("repeat")
def _repeat(trace: Trace, x: Value, count: Value, /, axis: Value) -> Value | None:
    """Along an axis of length 1 it is a broadcast."""
    along = trace.fixed(axis)
    if not x.is_array or not terms.is_operand(x) or count.kind not in INTEGERS or type(along) is not int:
        return None
    if not -len(x.shape) <= along < len(x.shape) or x.shape[along] != 1 or trace.real(count) < 2 or not prod(x.shape):
        return None
    trace.require("{0}.shape[{1}] == 1", x, axis)
    spread = trace.view("{0}({1}, {2}, {3})", trace.constant(_spread), x, count, axis)
    return node_of(trace, Term("cast", x.dtype, spread.shape, (spread,)), "{0}.copy()", (spread,), prod(spread.shape))


def _spread(x: Any, count: int, axis: int) -> Any:
    shape = [*x.shape]
    shape[axis] = count
    return broadcast_to(x, shape)


@_stands_for("average")
def _average(trace: Trace, x: Value, /, *, weights: Value | None = None) -> Value | None:
    if weights is None:
        return call(trace, "mean", None, [x], {}) if _is_dense_and_real(x) else None
    if not weights.is_array or not _are_doubles(x, weights):
        return None
    whole = call(trace, "sum", None, [weights], {})
    total = call(trace, "sum", None, [_apply(trace, np.multiply, x, weights)], {})
    trace.require("{0} != 0", whole)
    return _apply(trace, np.divide, total, whole)


@_stands_for("nansum")
def _nansum(trace: Trace, x: Value, /, axis: Value | None = None) -> Value | None:
    if not _are_doubles(x):
        return None
    known = _where(trace, _apply(trace, np.isnan, x), trace.constant(0.0), x)
    return call(trace, "sum", None, [known], {"axis": axis or trace.constant(None)})


@_stands_for("nanmean")
def _nanmean(trace: Trace, x: Value, /, axis: Value | None = None) -> Value | None:
    """NumPy warns where all are NaN, whatever the `errstate`."""
    if (total := _nansum(trace, x, axis)) is None:
        return None
    is_known = _apply(trace, np.logical_not, _apply(trace, np.isnan, x))
    count = call(trace, "sum", None, [is_known], {"axis": axis or trace.constant(None)})
    trace.require("{0}.all()", count)
    return _apply(trace, np.divide, total, count)


@_stands_for("polyfit")
def _polyfit(trace: Trace, x: Value, y: Value, /, deg: Value) -> Value | None:
    from arrayx._accelerator.stretches.fitting import agrees, fit

    are_vectors = all(v.is_array and len(v.shape) == 1 and v.dtype == np.float64 for v in (x, y))
    if not are_vectors or deg.kind is not int or not 0 < trace.fixed(deg) < x.shape[0] or not agrees():
        return None
    found = trace.library("{0}({1}, {2}, {3})", trace.constant(fit), x, y, deg, example=np.empty(deg.example + 1)[:])
    found.saved = _FITTED_ELEMENT * x.shape[0] * (deg.example + 1)
    return found


@_stands_for("roll")
def _roll(trace: Trace, x: Value, shift: Value, /, axis: Value) -> Value | None:
    """Along one axis after another."""
    if shift.kind not in (tuple, list) or axis.kind not in (tuple, list) or not _is_dense(x):
        return None
    shifts, axes = trace.items(shift), trace.items(axis)
    if not 0 < len(shifts) == len(axes) or any(value.kind not in INTEGERS for value in (*shifts, *axes)):
        return None
    for pair in zip(shifts, axes):
        x = call(trace, "roll", trace.constant(_ROLL), [x, *pair], {})
    return x


@_stands_for("nan_to_num")
def _nan_to_num(trace: Trace, x: Value, /, *, nan: Value | None = None) -> Value | None:
    nan = nan or trace.constant(0.0)
    if nan.is_array or not _are_doubles(x, nan):
        return None
    result, largest = _where(trace, _apply(trace, np.isnan, x), nan, x), float(np.finfo(float).max)
    for sign in 1, -1:
        is_infinite = _apply(trace, np.equal, x, trace.constant(sign * np.inf))
        result = _where(trace, is_infinite, trace.constant(sign * largest), result)
    return result


@_stands_for("select")
def _select(trace: Trace, conditions: Value, choices: Value, /, default: Value | None = None) -> Value | None:
    if conditions.kind is not list or choices.kind is not list:
        return None
    masks, values = trace.items(conditions), trace.items(choices)
    result = default or trace.constant(0)
    model = next((x for x in values if x.is_array), None)
    if model is None or len(masks) != len(values) or result.is_array:
        return None
    if not _are_doubles(model, *[x for x in (*values, result) if x.kind is not int]):
        return None
    if not all(x.is_array and x.dtype == bool and x.shape == model.shape and _is_dense(x) for x in masks):
        return None
    result = _apply(trace, np.add, trace.constant(0.0), result) if result.kind is int else result
    for mask, value in zip(masks[::-1], values[::-1]):
        result = _where(trace, mask, value, result)
    return result


@_stands_for("isclose")
def _isclose(trace: Trace, x: Value, y: Value, /, rtol: Value | None = None, atol: Value | None = None) -> Value | None:
    rtol, atol = rtol or trace.constant(1e-5), atol or trace.constant(1e-8)
    if (
        not _are_doubles(x, y)
        or not rtol.kind is atol.kind is float
        or not trace.real(rtol) + trace.real(atol) < np.inf
    ):
        return None
    trace.require("abs({0} + {1}) < {2}", rtol, atol, trace.constant(np.inf))  # or NumPy would warn
    bound = _apply(trace, np.add, atol, _apply(trace, np.multiply, rtol, _apply(trace, np.absolute, y)))
    is_near = _apply(trace, np.less_equal, _apply(trace, np.absolute, _apply(trace, np.subtract, x, y)), bound)
    is_near = _apply(trace, np.bitwise_and, is_near, _apply(trace, np.isfinite, y))
    result = _apply(trace, np.bitwise_or, is_near, _apply(trace, np.equal, x, y))
    if not isinstance(result, Node):
        return trace.view("{0}[()]", result)
    result.owns_memory = False  # NumPy's is a view
    return result


@_stands_for("allclose")
def _allclose(
    trace: Trace, x: Value, y: Value, /, rtol: Value | None = None, atol: Value | None = None
) -> Value | None:
    close = _isclose(trace, x, y, rtol, atol)
    return close and trace.scalar("bool({0})", call(trace, "all", None, [close], {}))


@_stands_for("round", "around")
def _round(trace: Trace, x: Value, /, decimals: Value) -> Value | None:
    if not _are_doubles(x) or decimals.kind is not int or not 0 < trace.fixed(decimals) <= 22:  # an exact power of ten
        return None
    factor = trace.constant(float(10**decimals.example))
    return _apply(trace, np.divide, _apply(trace, np.rint, _apply(trace, np.multiply, x, factor)), factor)


def _accumulate(multiplies: bool, trace: Trace, x: Value, /, axis: Value | None = None) -> Value | None:
    """It does not fuse, but is quicker than NumPy's."""
    along = axis and trace.fixed(axis)
    if not _is_dense(x) or x.dtype not in (np.float64, np.float32, np.int64):
        return None
    if along is not None and (type(along) is not int or not -len(x.shape) <= along < len(x.shape)):
        return None
    inputs = trace.constant(accumulate), x, trace.constant(along), trace.constant(multiplies)
    example = np.empty(prod(x.shape) if along is None else x.shape, x.dtype)
    result = trace.library("{0}({1}, {2}, {3})", *inputs, example=example)
    result.saved = _ACCUMULATED_ELEMENT * prod(x.shape)
    return result


_stands_for("cumsum")(partial(_accumulate, False))
_stands_for("cumprod")(partial(_accumulate, True))


@_stands_for("where", "nonzero")
def _nonzero(trace: Trace, mask: Value, /) -> Value | None:
    """NumPy finds the positions in a mask quickly only if it is a vector."""
    if not masks.is_mask(mask) or len(mask.shape) < 2:
        return None
    from arrayx._accelerator.loops.machine import nonzero

    found = trace.call("{0}({1})", trace.constant(nonzero), mask)
    found.saved = _SEARCHED_ELEMENT * prod(mask.shape)
    return found


@_stands_for("argwhere")
def _argwhere(trace: Trace, mask: Value, /) -> Value | None:
    found = _nonzero(trace, mask)
    return found and trace.call("{0}({1})", trace.constant(np.transpose), found)


@_stands_for("searchsorted")
def _searchsorted(trace: Trace, edges: Value, x: Value, /, side: Value | None = None) -> Value | None:
    """It does not fuse either."""
    end = trace.fixed(side) if side else "left"
    if type(end) is not str or end not in ("left", "right") or not _are_searchable(edges, x):
        return None
    return _search(trace, edges, x, is_right=end == "right")


@_stands_for("digitize")
def _digitize(trace: Trace, x: Value, edges: Value, /) -> Value | None:
    if not _are_searchable(edges, x):
        return None
    trace.require("len({0}) > 1 and ({0}[:-1] < {0}[1:]).all()", edges)
    return _search(trace, edges, x, is_right=True)


def _are_searchable(edges: Value, x: Value) -> bool:
    return all(_is_dense(each) and each.dtype == np.float64 for each in (edges, x)) and len(edges.shape) == 1


def _search(trace: Trace, edges: Value, x: Value, *, is_right: bool) -> Value:
    inputs = trace.constant(search_sorted), edges, x, trace.constant(is_right)
    places = trace.library("{0}({1}, {2}, {3})", *inputs)
    places.saved = _SEARCH_STEP * prod(x.shape) * edges.shape[0].bit_length()
    return places
