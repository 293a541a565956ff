"""Statistics that would otherwise bring a large array to the host. Each returns NotImplemented if it cannot help."""

from typing import Any

import numpy as np

import arrayx as xp
from arrayx._core import dispatch, placement
from arrayx._core.engine import Array
from arrayx._extras import combining


def cov(m: Any) -> Any:
    if type(m) is not Array or m.ndim != 2 or min(m.shape) < 2 or m.dtype.kind == "c":
        return NotImplemented
    m = xp.astype(m, xp.float64, copy=False)
    centred = m - xp.mean(m, axis=1, keepdims=True)
    return centred @ centred.T * (1 / (m.shape[1] - 1))


def _add_within_bins(earlier: Any, later: Any) -> tuple[Array, Array]:
    return later[0], xp.where(earlier[0] == later[0], earlier[1] + later[1], later[1])


def histogram(a: Any, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    """By sorting, since atomic additions of weights would round differently each time."""
    if type(a) is not Array or a.dtype.kind != "f" or not a.size or type(bins) is not int or bins >= 1 << 30:
        return NotImplemented
    if weights is not None and (type(weights) is not Array or weights.shape != a.shape or weights.dtype.kind != "f"):
        return NotImplemented
    a, place = a.ravel(), (a.device, a.committed)
    extremes = np.array([] if range is not None else xp.stack([xp.min(a), xp.max(a)]).tolist(), a.dtype)
    edges = placement.upload(np.histogram_bin_edges(extremes, bins, range), *place)
    # Bin k is numbered k + 1, and whatever lies outside them all 0.
    numbers = xp.where(a <= edges[-1], xp.searchsorted(edges[:-1], a, side="right"), 0)
    numbers = xp.astype(numbers, np.min_scalar_type(bins))  # a narrow key takes fewer passes to sort
    order = None if weights is None else dispatch.call("argsort", numbers, axis=0, stable=True)[0]
    numbers = dispatch.call("sort", numbers, axis=0, stable=True)[0] if order is None else numbers[order]
    ends = xp.searchsorted(numbers, xp.astype(dispatch.iota((bins + 1,), place), numbers.dtype), side="right")
    counts = ends[1:] - ends[:-1]
    if weights is None or order is None:
        return counts, edges
    _, running = combining.scan(_add_within_bins, (numbers, xp.astype(weights.ravel()[order], xp.float64)))
    return xp.astype(xp.where(counts > 0, running[ends[1:] - 1], 0.0), weights.dtype), edges
