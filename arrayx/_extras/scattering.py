"""Adding values at indices that may repeat."""

import numpy as np

from arrayx._core import access, dispatch, engine, views, writing
from arrayx._core.engine import Array
from arrayx._extras import combining
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, float32, float64, int64, is_half, is_same_kind, promote
from arrayx._ir.shapes import as_axis
from arrayx._runtime.discovery import backend_of
from arrayx._standard import indexing, manipulation, sorting
from arrayx._standard.data_types import narrowed, widened
from arrayx._standard.searching import searchsorted, where

_FEW_PLACES = 1 << 14  # for each of a GPU's warps to keep a total of its own


def _add_within_runs(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
    return b[0], where(a[0] == b[0], a[1] + b[1], b[1])


def scatter_add(x: Array, indices: Array, values: Array | complex, /, *, axis: int = 0) -> Array:
    """A copy of `x` with `values` added at `indices` along `axis`. Repeated indices add up, alike on every run.

    `values` broadcasts to the shape of `take(x, indices, axis=axis)`.
    """
    x, indices = indexing.integer_indices("scatter_add", x, indices)
    axis = as_axis(axis, x.ndim, "scatter_add")
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    result, shape = engine.copy(x), (*before, *indices.shape, *after)
    values = writing.beside("scatter_add", x, values)
    if not is_same_kind(dtype := promote(x.dtype, dispatch.type_of(values)), x.dtype):
        raise TypeError(f"scatter_add: expected values that fit {x.dtype}, got {dtype}; cast one of them first")
    values = views.broadcast(writing.fitted("scatter_add", result, values, shape), shape)
    if is_half(x.dtype):
        return narrowed(scatter_add(widened(x), indices, widened(values), axis=axis), x.dtype)
    places = views.reshape(indexing.bounded(indices, axis, length), (indices.size,))
    if not values.size:
        return result
    values = views.reshape(values, (*before, places.size, *after))
    if x.device is CPU:
        totals, key = np.array(access.to_numpy(x), order="C"), (*[slice(None)] * axis, access.to_numpy(places))
        backend_of(CPU).launch(QUIET.copy().run, np.add.at, totals, key, access.to_numpy(values))
        return engine.from_buffer(totals, CPU, x.committed)
    # Atomic additions would land in any order.
    if x.device._kind == "cuda" and x.ndim == 1 and length <= _FEW_PLACES and x.dtype in (int64, float32, float64):
        sums = dispatch.reduce("sum", dispatch.call("partial_sums", places, values, length=length)[0], (0,), False)
        return where(sums == 0, x, x + sums)  # which leaves a -0.0 that no index names
    # Sort by place, and sum each run with a scan.
    order, lanes = sorting.argsort(places), (-1, *[1] * len(after))
    places, values = indexing.gather(places, order), indexing.gather(values, order, axis)
    _, sums = combining.scan(_add_within_runs, (manipulation.reshape(places, lanes), values), axis=axis)
    targets = dispatch.iota((length,), dispatch.place_of(x))
    last = dispatch.elementwise("maximum", searchsorted(places, targets, side="right") - 1, 0)
    hit = manipulation.reshape(indexing.gather(places, last) == targets, lanes)
    return where(hit, x + indexing.gather(sums, last, axis), x)
