"""Statistical and utility functions."""

import builtins
import math
from typing import Any

from arrayx._core import dispatch, engine, placement, views
from arrayx._core.engine import Array
from arrayx._core.native import native
from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType, as_dtype
from arrayx._ir.ops import identity
from arrayx._ir.shapes import Axes, as_axes, as_axis, as_int, reduced_shape
from arrayx._standard import deviations, elementwise, manipulation
from arrayx._standard.data_types import narrowed, widened


def with_axes(caller: str, x: Array, axis: Axes) -> tuple[Array, tuple[int, ...]]:
    x = placement.as_array(x, caller)
    axes = as_axes(axis, x.ndim, caller)
    return x, axes if axis is None or len(axes) < 2 else tuple(sorted(axes))


def _accumulator(caller: str, x: Array, dtype: Any) -> DType:
    if dtype is None:
        return dtypes.accumulator(x.dtype)
    dtypes.check_cast(caller, x.dtype, found := as_dtype(dtype, caller))
    return found


@native(engine.Reduction, "sum")
def sum(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """The sum, as accurate as pairwise summation along any axis."""
    x, axes = with_axes("sum", x, axis)
    return dispatch.reduce("sum", x, axes, keepdims, _accumulator("sum", x, dtype))


@native(engine.Reduction, "prod")
def prod(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """The product."""
    x, axes = with_axes("prod", x, axis)
    return dispatch.reduce("prod", x, axes, keepdims, _accumulator("prod", x, dtype))


def _extreme(op: str, x: Array, axis: Axes, keepdims: bool) -> Array:
    x, axes = with_axes(op, x, axis)
    if x.dtype.kind != "c":
        return dispatch.reduce(op, x, axes, keepdims)
    # NumPy's order: by real part, then by imaginary part.
    re = dispatch.reduce(op, x.real, axes, True)
    ties = (x.real == re) | elementwise.isnan(x)
    rivals = dispatch.elementwise("where", ties, x.imag, identity(op, re.dtype).item())
    best = dispatch.elementwise("complex", re, dispatch.reduce(op, rivals, axes, True))
    return views.reshape(best, reduced_shape(x.shape, axes, keepdims))


@native(engine.Reduction, "max")
def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The largest element, or NaN if there is one."""
    return _extreme("max", x, axis, keepdims)


@native(engine.Reduction, "min")
def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The smallest element, or NaN if there is one."""
    return _extreme("min", x, axis, keepdims)


@native(engine.Reduction, "all")
def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether every element is true."""
    return dispatch.reduce("prod", *with_axes("all", x, axis), keepdims, dtypes.bool_)


@native(engine.Reduction, "any")
def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some element is true."""
    return dispatch.reduce("sum", *with_axes("any", x, axis), keepdims, dtypes.bool_)


def _mean(x: Array, axes: tuple[int, ...], keepdims: bool, dtype: DType) -> Array:
    total, shape = dispatch.reduce("sum", x, axes, keepdims, dtype), x.shape
    count = float(math.prod([shape[axis] for axis in axes]))
    if dtype.kind == "c":  # a complex division would spread a NaN to the other part
        return dispatch.elementwise("complex", total.real / count, total.imag / count)
    return total / count


@native(engine.Reduction, "mean")
def mean(x: Array, /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """The arithmetic mean, computed in `dtype` if one is given."""
    x, axes = with_axes("mean", x, axis)
    if dtype is None:
        return narrowed(_mean(x, axes, keepdims, dtypes.inexact(x.dtype)), x.dtype)
    wanted = _accumulator("mean", x, dtype)
    return engine.cast(_mean(engine.cast(x, wanted), axes, keepdims, dtypes.widened(wanted)), wanted)


def squared_magnitude(x: Array) -> Array:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def _variance(caller: str, x: Array, axis: Axes, correction: float, ddof: float | None, keepdims: bool) -> Array:
    x, axes = with_axes(caller, widened(x), axis)
    if ddof is not None and correction:
        raise ValueError(f"{caller}: expected correction or ddof, which mean the same, got both")
    count = math.prod([x.shape[a] for a in axes])
    freedom = count - float(correction if ddof is None else ddof)
    divisor = freedom if freedom > 0 else math.nan
    if deviations.suit_one_pass(x, count):
        return engine.cast(deviations.sum_of_squares(x, axes, keepdims, count) / divisor, x.dtype)
    return sum(squared_magnitude(x - mean(x, axis=axes, keepdims=True)), axis=axes, keepdims=keepdims) / divisor


def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False, ddof: float | None = None
) -> Array:
    """The variance, with divisor N - `correction`. `ddof` is NumPy's name for the correction."""
    x = placement.as_array(x, "var")
    return narrowed(_variance("var", x, axis, correction, ddof, keepdims), x.dtype)


def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False, ddof: float | None = None
) -> Array:
    """The standard deviation, with divisor N - `correction`. `ddof` is NumPy's name for the correction."""
    x = placement.as_array(x, "std")
    return narrowed(elementwise.sqrt(_variance("std", x, axis, correction, ddof, keepdims)), x.dtype)


def _cumulative(op: str, x: Array, axis: int | None, dtype: Any, include_initial: bool) -> Array:
    caller = f"cumulative_{op}"
    x = placement.as_array(x, caller)
    if axis is None and x.ndim > 1:
        raise ValueError(f"{caller}: expected an axis for an array of shape {x.shape}, got None")
    x = engine.cast(x if x.ndim else views.reshape(x, (1,)), _accumulator(caller, x, dtype))
    axis = as_axis(axis or 0, x.ndim, caller)
    if x.dtype.kind == "b":
        result = _cumulative(op, x, axis, dtypes.int64, False) != 0
    elif x.size:
        result = narrowed(dispatch.call("scan", widened(x), function=f"cum{op}", axis=axis)[0], x.dtype)
    else:
        result = engine.copy(x)
    if not include_initial:
        return result
    initial = dispatch.fill(reduced_shape(x.shape, (axis,), True), identity(op, x.dtype), x.dtype, dispatch.place_of(x))
    return manipulation.concat([initial, result], axis=axis)


def cumulative_sum(x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False) -> Array:
    """Running sums along `axis`, starting with 0 if `include_initial`."""
    return _cumulative("sum", x, axis, dtype, include_initial)


def cumulative_prod(x: Array, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False) -> Array:
    """Running products along `axis`, starting with 1 if `include_initial`."""
    return _cumulative("prod", x, axis, dtype, include_initial)


def diff(
    x: Array, /, *, axis: int = -1, n: int = 1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """Differences of neighbours along `axis`, taken `n` times, after joining `prepend` and `append` on."""
    x = placement.as_array(x, "diff")
    axis, n = as_axis(axis, x.ndim, "diff"), as_int(n, "diff", "n")
    if n < 0:
        raise ValueError(f"diff: expected an order n of 0 or more, got {n}")
    if prepend is not None or append is not None:
        parts = placement.together("diff", *[part for part in (prepend, x, append) if part is not None])
        edge = reduced_shape(x.shape, (axis,), True)
        x = manipulation.concat([part if part.ndim else views.broadcast(part, edge) for part in parts], axis=axis)
    if not n or not x.shape[axis]:
        return engine.copy(x)
    for _ in range(builtins.min(n, x.shape[axis])):
        later, earlier = views.along(x, axis, slice(1, None)), views.along(x, axis, slice(-1))
        x = later != earlier if x.dtype.kind == "b" else later - earlier
    return x
