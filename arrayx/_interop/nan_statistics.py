"""NumPy's reductions that skip NaN, and its medians. They are reached through `__array_function__`."""

import math
from typing import Any

from arrayx._core import engine, views
from arrayx._core.engine import Array
from arrayx._ir.dtypes import inexact, real_of
from arrayx._ir.shapes import Axes, reduced_shape
from arrayx._standard import elementwise, indexing, searching, sorting, statistical
from arrayx._standard.searching import where


def replaced(x: Array, value: float) -> Array:
    """`x` with `value` in place of NaN."""
    return where(elementwise.isnan(x), value, x) if x.dtype.kind in "fc" else x


def _present(x: Array, axis: Axes, keepdims: bool) -> Array:
    return searching.count_nonzero(~elementwise.isnan(x), axis=axis, keepdims=keepdims)


def nanmean(a: Array, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    total = statistical.sum(replaced(a, 0), axis=axis, dtype=dtype or inexact(a.dtype), keepdims=keepdims)
    return total / engine.cast(_present(a, axis, keepdims), real_of(total.dtype))


def nanvar(a: Array, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    deviations = where(elementwise.isnan(a), 0, a - nanmean(a, axis, dtype, keepdims=True))
    total = statistical.sum(statistical.squared_magnitude(deviations), axis=axis, dtype=dtype, keepdims=keepdims)
    freedom = engine.cast(_present(a, axis, keepdims), total.dtype) - ddof
    return where(freedom > 0, total / freedom, math.nan)


def nanstd(a: Array, axis: Axes = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    return elementwise.sqrt(nanvar(a, axis, dtype, ddof=ddof, keepdims=keepdims))


def nanextreme(op: str, a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """`op` is "max" or "min"."""
    best: Array = getattr(statistical, op)(
        replaced(a, -math.inf if op == "max" else math.inf), axis=axis, keepdims=keepdims
    )
    return where(_present(a, axis, keepdims) > 0, best, math.nan) if a.dtype.kind in "fc" else best


def nanlocate(op: str, a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    best = nanextreme(op, a, axis, keepdims=True)
    if statistical.any(elementwise.isnan(best)):
        raise ValueError(f"nanarg{op}: expected a number in each slice, got an All-NaN slice")
    return searching.argmax(a == best, axis=axis, keepdims=keepdims)


def nanmedian(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    a, axes = statistical.with_axes("median", a, axis)
    kept, shape = reduced_shape(a.shape, axes, False), reduced_shape(a.shape, axes, keepdims)
    if not a.size:
        return statistical.mean(a, axis=axes, keepdims=keepdims)
    rows = engine.permute(a, [k for k in range(a.ndim) if k not in axes] + list(axes)).reshape(*kept, -1)
    ordered, count = engine.cast(sorting.sort(rows, stable=False), inexact(a.dtype)), _present(rows, -1, True)
    low, high = (indexing.take_along_axis(ordered, middle // 2) for middle in (count - 1, count))
    return views.reshape(where(low == high, low, (low + high) / 2), shape)


def median(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    spoiled = statistical.any(elementwise.isnan(a), axis=axis, keepdims=keepdims)
    return where(spoiled, math.nan, nanmedian(a, axis, keepdims=keepdims))
