"""NumPy's functions that the standard lacks, under NumPy's parameters and with its arithmetic.

Each returns NotImplemented for arguments that only NumPy knows.
"""

from math import isfinite
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from arrayx._core import dispatch, engine, placement, views
from arrayx._core.engine import Array
from arrayx._extras import scattering
from arrayx._ir.dtypes import float64, int64
from arrayx._standard import data_types, elementwise, manipulation, searching, statistical

_LONGEST_POLYNOMIAL = 64


def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    if any(type(x) is float and not isfinite(x) for x in (rtol, atol)):  # of which NumPy warns
        return NotImplemented
    if not (type(a) is type(b) is Array and a.dtype.kind == b.dtype.kind == "f"):
        a, b = data_types.floating("isclose", a, b)
    close = ((abs(a - b) <= atol + rtol * abs(b)) & elementwise.isfinite(b)) | (a == b)
    return close | (elementwise.isnan(a) & elementwise.isnan(b)) if equal_nan else close


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    close = isclose(a, b, rtol, atol, equal_nan)
    return close if close is NotImplemented else bool(close.all())


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions = placement.together("select", *condlist)
    if not 0 < len(conditions) == len(choicelist) or any(mask.dtype.kind != "b" for mask in conditions):
        return NotImplemented
    choices = [placement.operand(x, "select") for x in (*choicelist, default)]
    dtype, place = data_types.result_type(*choices), placement.where_to_run("select", conditions + choices)
    *chosen, result = [data_types.converted(x, dtype, place) for x in choices]
    for mask, choice in zip(conditions[::-1], chosen[::-1]):
        result = searching.where(mask, choice, result)
    return result


def polyval(p: Any, x: Any) -> Any:
    coefficients = p if type(p) is Array else placement.host_values(placement.operand(p, "polyval"), "polyval")
    if type(x) is not Array or coefficients.ndim != 1 or not 0 < coefficients.size <= _LONGEST_POLYNOMIAL:
        return NotImplemented
    result = dispatch.fill((), 0, x.dtype, dispatch.place_of(x))
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


def gradient(f: Any, *varargs: Any, axis: Any = None) -> Any:
    if type(f) is not Array or f.dtype.kind != "f" or not all(isinstance(h, float) or type(h) is int for h in varargs):
        return NotImplemented
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = varargs * len(axes) if len(varargs) == 1 else varargs or (1.0,) * len(axes)
    if len(spacings) != len(axes) or not axes or min([f.shape[k] for k in axes]) < 2:
        return NotImplemented

    def slope(axis: int, later: slice, earlier: slice, distance: float) -> Array:
        return engine.cast((views.along(f, axis, later) - views.along(f, axis, earlier)) / distance, f.dtype)

    results = []
    for k, h in zip(axes, spacings):
        first, last = slope(k, slice(1, 2), slice(1), h), slope(k, slice(-1, None), slice(-2, -1), h)
        results.append(manipulation.concat([first, slope(k, slice(2, None), slice(-2), 2.0 * h), last], axis=k))
    return results[0] if len(results) == 1 else tuple(results)


def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Any:
    given = placement.together("cov", m, *([] if y is None else [y]))
    if not all(0 < x.ndim < 3 and x.size and (rowvar or x.ndim == 1 or len(x) > 1) for x in given):
        return NotImplemented
    rows = [x[None] if x.ndim == 1 else x if rowvar else x.T for x in given]
    samples = engine.cast(rows[0] if y is None else manipulation.concat(rows), data_types.result_type(*rows, float64))
    freedom = samples.shape[1] - (not bias if ddof is None else ddof)
    if type(freedom) is not int or freedom <= 0:
        return NotImplemented
    centred = samples - statistical.mean(samples, axis=1, keepdims=True)
    return manipulation.squeeze(centred @ (centred.conj() if centred.dtype.kind == "c" else centred).T * (1 / freedom))


def histogram(a: Any, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    if type(a) is not Array or a.dtype.kind != "f" or not a.size or type(bins) is not int or bins >= 1 << 30:
        return NotImplemented
    if weights is not None and (type(weights) is not Array or weights.shape != a.shape or weights.dtype.kind != "f"):
        return NotImplemented
    a, place = a.ravel(), dispatch.place_of(a)
    extremes = np.array([] if range is not None else manipulation.stack([a.min(), a.max()]).tolist(), a.dtype)
    edges = placement.upload(np.histogram_bin_edges(extremes, bins, range), *place)
    # Bin k is numbered k + 1, and whatever lies outside them all 0.
    numbers = searching.where(a <= edges[-1], searching.searchsorted(edges[:-1], a, side="right"), 0)
    empty = dispatch.fill((bins + 1,), 0, int64 if weights is None else float64, place)
    totals = scattering.scatter_add(empty, numbers, 1 if weights is None else weights.ravel())[1:]
    return data_types.astype(totals, int64 if weights is None else weights.dtype), edges
