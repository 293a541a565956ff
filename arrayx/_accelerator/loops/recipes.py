"""NumPy's functions whose Python takes longer than their work on a small array, said in steps that the machine has.

The machine runs a recipe as it does the user's functions, and calls NumPy's own if that returns None. The first
argument is a small real array that is not empty, or what NumPy would make of a list. The others hold no code of the
user's. A recipe must give NumPy's very result, with its strides and its base.
"""

from collections.abc import Callable
from typing import Any

from numpy._core.multiarray import arange, asarray, bincount, concatenate, dtype, empty, ndarray, where, zeros
from numpy._core.multiarray import interp as interpolate
from numpy._core.numerictypes import float32, float64, int64
from numpy._core.umath import add, isfinite, logical_and, logical_or, maximum, minimum, multiply, sqrt
from numpy._core.umath import clip as clip_each  # type: ignore[attr-defined]
from numpy.linalg._linalg import norm as length_of

Recipe = Callable[..., Any]

_FLOAT64, _FLOAT32, _INT64, _BOOL = dtype(float64), dtype(float32), dtype(int64), dtype(bool)
_INFINITY, _LARGE = float("inf"), 1 << 62
_NOT_GIVEN = object()
_MOST_MADE = 2048  # elements, which the machine still takes for a small array


def _is_double(x: Any) -> bool:
    return type(x) is float64 or type(x) is float or (type(x) is ndarray and x.dtype is _FLOAT64 and x.ndim > 0)


def _is_vector(x: Any) -> bool:
    return type(x) is ndarray and x.dtype is _FLOAT64 and x.ndim == 1 and x.size > 0


def _is_long(x: Any) -> bool:
    return type(x) is int or type(x) is int64


def _is_exact(x: Any) -> bool:
    """Whether it is a number that NumPy takes for the same float64."""
    return type(x) is float or type(x) is float64 or (type(x) is int and abs(x) < 1 << 53)


def total(a: Any, /, axis: Any = None) -> Any:
    return add.reduce(a, axis)


def product(a: Any, /, axis: Any = None) -> Any:
    return multiply.reduce(a, axis)


def largest(a: Any, /, axis: Any = None) -> Any:
    return maximum.reduce(a, axis)


def least(a: Any, /, axis: Any = None) -> Any:
    return minimum.reduce(a, axis)


def some(a: Any, /, axis: Any = None) -> Any:
    return logical_or.reduce(a, axis, _BOOL)


def every(a: Any, /, axis: Any = None) -> Any:
    return logical_and.reduce(a, axis, _BOOL)


def mean(a: Any, /) -> Any:
    if a.dtype is _BOOL or a.dtype is _FLOAT32:
        return a.sum() / a.size
    return add.reduce(a, None, _FLOAT64) / a.size if a.dtype is _FLOAT64 or a.dtype is _INT64 else None


def var(a: Any, /) -> Any:
    if a.dtype is not _FLOAT64:
        return None
    deviations = a - mean(a)
    return mean(deviations * deviations)


def std(a: Any, /) -> Any:
    variance = var(a)
    return None if variance is None else sqrt(variance)


def ptp(a: Any, /) -> Any:
    return a.max() - a.min() if a.dtype is _FLOAT64 else None


def norm(a: Any, /, ord: Any) -> Any:
    if a.ndim > 1 or a.dtype is not _FLOAT64 or not (type(ord) is int or type(ord) is float):
        return None
    return length_of(a) if ord == 2 else abs(a).sum() if ord == 1 else abs(a).max() if ord == _INFINITY else None


def average(a: Any, /, *, weights: Any = None) -> Any:
    if weights is None or a.dtype is not _FLOAT64:
        return mean(a) if weights is None else None
    if type(weights) is not ndarray or not _is_double(weights) or weights.shape != a.shape:
        return None
    whole = weights.sum()
    return None if whole == 0 else (a * weights).sum() / whole


def isin(a: Any, others: Any, /, *, invert: Any = False) -> Any:
    if type(others) is not ndarray or type(invert) is not bool or not a.ndim == others.ndim == 1:
        return None
    if a.dtype is not _INT64 or others.dtype is not _INT64 or not 0 < a.size * others.size <= _MOST_MADE:
        return None
    found = some(a[:, None] == others, 1)
    return (~found if invert else found)[:]


def array_equal(a: Any, b: Any, /) -> Any:
    return a.shape == b.shape and bool((a == b).all()) if type(b) is ndarray else None


def polyval(p: Any, x: Any, /) -> Any:
    if p.ndim > 1 or p.dtype is not _FLOAT64 or not (type(x) is float or type(x) is float64):
        return None
    y = float64(0)
    for coefficient in p:
        y = y * x + coefficient
    return y


def delete(a: Any, place: Any, /) -> Any:
    if a.ndim > 1 or not _is_long(place) or not -a.size <= place < a.size:
        return None
    return concatenate((a[: place % a.size], a[place % a.size + 1 :]))


def insert(a: Any, place: Any, value: Any, /) -> Any:
    if not _is_vector(a) or not _is_long(place) or not -a.size <= place <= a.size or not _is_exact(value):
        return None
    return concatenate((a[:place], asarray([value + -0.0]), a[place:]))


def gradient(a: Any, step: Any = 1.0, /) -> Any:
    if not _is_vector(a) or a.size < 2 or not _is_exact(step):
        return None
    slopes = empty(a.size)
    slopes[1:-1] = (a[2:] - a[:-2]) / (2.0 * step)
    slopes[0], slopes[-1] = (a[1] - a[0]) / step, (a[-1] - a[-2]) / step
    return slopes


def trapezoid(a: Any, /, x: Any = None, dx: Any = 1.0) -> Any:
    if not _is_vector(a) or not (_is_exact(dx) if x is None else _is_vector(x) and x.size == a.size):
        return None
    widths = dx if x is None else x[1:] - x[:-1]
    return (widths * (a[1:] + a[:-1]) / 2.0).sum()


def diag(a: Any, /) -> Any:
    if not _is_vector(a) or a.size * a.size > _MOST_MADE:
        return None
    square = zeros((a.size, a.size))
    square.reshape(-1)[:: a.size + 1] = a
    return square


def _has_diagonal(a: Any, k: Any) -> bool:
    return a.ndim == 2 and a.dtype is _FLOAT64 and _has_rows(a) and type(k) is int and abs(k) < _MOST_MADE


def triu(a: Any, /, k: Any = 0) -> Any:
    return where(arange(k, k + len(a))[:, None] <= arange(a.shape[1]), a, 0.0) if _has_diagonal(a, k) else None


def tril(a: Any, /, k: Any = 0) -> Any:
    return where(arange(k, k + len(a))[:, None] >= arange(a.shape[1]), a, 0.0) if _has_diagonal(a, k) else None


def trace(a: Any, /) -> Any:
    is_square = a.ndim == 2 and a.shape[0] == a.shape[1] and a.strides == (8 * len(a), 8)
    return a.reshape(-1)[:: len(a) + 1].sum() if is_square and a.dtype is _FLOAT64 else None


def kron(a: Any, b: Any, /) -> Any:
    if type(b) is not ndarray or not a.dtype is b.dtype is _FLOAT64 or not a.ndim == b.ndim == 2:
        return None
    if not 0 < a.size * b.size <= _MOST_MADE or not _has_rows(a) or not _has_rows(b):
        return None
    return (a[:, None, :, None] * b[None, :, None, :]).reshape(len(a) * len(b), -1)


def _has_rows(matrix: Any) -> bool:
    return bool(min(matrix.shape) > 1 and matrix.strides[0] > matrix.strides[1] > 0)


def cross(a: Any, b: Any, /) -> Any:
    """Of rows of three, or of those and one vector. NumPy's array is a view."""
    if type(b) is not ndarray or not a.dtype is b.dtype is _FLOAT64 or not 3 <= a.ndim + b.ndim <= 4:
        return None
    shape = a.shape if a.ndim == 2 else b.shape
    if len(shape) != 2 or shape[1] != 3 or a.shape not in (shape, (3,)) or b.shape not in (shape, (3,)):
        return None
    made = empty(shape)
    for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        made[:, i] = a[..., j] * b[..., k] - a[..., k] * b[..., j]
    return made[:]


def atleast_2d(a: Any, /) -> Any:
    return a[None, :] if a.ndim == 1 else a


def meshgrid(a: Any, b: Any, /) -> Any:
    if not _is_vector(a) or not _is_vector(b) or a.size * b.size > _MOST_MADE:
        return None
    across, down = empty((b.size, a.size)), empty((b.size, a.size))
    across[:], down[:] = a, b[:, None]
    return across, down


def median(a: Any, /) -> Any:
    """A NaN is sorted to the end. Which of two zeros lies in the middle depends on NumPy's way to partition."""
    ordered = a.flatten()
    ordered.sort()
    middle = ordered[(a.size - 1) // 2 : a.size // 2 + 1].mean()
    return middle if ordered[-1] == ordered[-1] and (middle != 0 or a.dtype is _INT64) else None


def quantile(a: Any, q: Any, /) -> Any:
    """Between the two nearest values, from the nearer one. As for `median`, neither may be a zero."""
    if a.dtype is not _FLOAT64 or not (type(q) is float or type(q) is float64) or not 0 <= q <= 1:
        return None
    ordered = a.flatten()
    ordered.sort()
    position = (a.size - 1) * q
    low, high, part = ordered[int(position)], ordered[min(int(position) + 1, a.size - 1)], position - int(position)
    if not isfinite(ordered[0]) or not isfinite(ordered[-1]) or low == 0 or high == 0:
        return None
    from_below, from_above = low + (high - low) * part, high - (high - low) * (1 - part)
    return from_above if part >= 0.5 else from_below


def percentile(a: Any, q: Any, /) -> Any:
    return quantile(a, q / 100) if _is_exact(q) else None


def sort(a: Any, /) -> Any:
    if a.ndim > 1:
        return None
    ordered = a.copy()
    ordered.sort()
    return ordered


def unique(a: Any, /, *, return_counts: Any) -> Any:
    if a.dtype is not _INT64 or return_counts is not True:
        return None
    ordered = a.flatten()
    ordered.sort()
    ends = concatenate(((ordered[1:] != ordered[:-1]).nonzero()[0], asarray([a.size - 1])))
    counts = ends + 1
    counts[1:] = ends[1:] - ends[:-1]
    return ordered[ends], counts


def histogram(a: Any, /, bins: Any = 10, range: Any = None) -> Any:
    """In equal bins that are wide beside the rounding of their edges, so that the first guess is at most one off."""
    if not _is_vector(a) or type(bins) is not int or not (range is None or type(range) in (tuple, list)):
        return None
    limits = (a.min(), a.max()) if range is None else range
    if len(limits) != 2 or not (_is_exact(limits[0]) and _is_exact(limits[1])):
        return None
    low, high = float(limits[0]), float(limits[1])
    is_wide = -1e100 < low < high < 1e100 and high - low > 1e-9 * bins * max(abs(low), abs(high), 1e-90)
    edges = linspace(low, high, bins + 1) if is_wide else None
    if edges is None:
        return None
    inside = a[(a >= low) & (a <= high)]
    places = minimum(((inside - low) / (high - low) * bins).astype(int64), bins - 1)
    places = minimum(places + (inside >= edges[1:][places]) - (inside < edges[places]), bins - 1)
    return bincount(places, None, bins), edges


def diff(a: Any, /) -> Any:
    return a[1:] - a[:-1] if a.ndim == 1 and a.dtype is not _BOOL else None


def append(a: Any, values: Any, /) -> Any:
    # Beside other dtypes, what becomes of a Python number depends on NumPy's version.
    is_number = type(values) is float or (type(values) is int and abs(values) < _LARGE)
    is_settled = type(values) is float64 or (is_number and (a.dtype is _FLOAT64 or a.dtype is _INT64))
    more = asarray([values]) if is_settled else values
    return concatenate((a, more)) if type(more) is ndarray and a.ndim == more.ndim == 1 else None


def stack(a: Any, /) -> Any:
    return a.copy() if a.ndim == 2 else None


def column_stack(a: Any, /) -> Any:
    return a.T.copy() if a.ndim == 2 else None


def expand_dims(a: Any, /, axis: Any) -> Any:
    if type(axis) is not int or not -a.ndim - 1 <= axis <= a.ndim:
        return None
    place = axis % (a.ndim + 1)
    return a.reshape(a.shape[:place] + (1,) + a.shape[place:])


def tile(a: Any, reps: Any, /) -> Any:
    """A vector, end to end or in rows."""
    in_rows = type(reps) is tuple and len(reps) == 2 and type(reps[1]) is int and reps[1] == 1
    count = reps[0] if in_rows else reps
    if a.ndim > 1 or type(count) is not int or count < 2:
        return None
    rows = a.reshape(1, a.size).repeat(count, 0)
    return rows[:] if in_rows else rows.reshape(-1)


def _pad_rows(padded: Any, width: int, mode: str, value: Any) -> None:
    end = len(padded) - width
    if mode == "constant":
        padded[:width], padded[end:] = value, value
    elif mode == "edge":
        padded[:width], padded[end:] = padded[width], padded[end - 1]
    elif mode == "wrap":
        padded[:width], padded[end:] = padded[end - width : end], padded[width : 2 * width]
    else:
        padded[:width], padded[end:] = padded[2 * width : width : -1], padded[end - 2 : end - 2 - width : -1]


def pad(a: Any, /, pad_width: Any, mode: Any = "constant", *, constant_values: Any = _NOT_GIVEN) -> Any:
    if a.ndim > 2 or a.strides[0] < a.strides[-1] or type(pad_width) is not int or not 0 < pad_width < min(a.shape):
        return None
    if type(mode) is not str or mode not in ("constant", "edge", "wrap", "reflect"):
        return None
    is_given, width = constant_values is not _NOT_GIVEN, pad_width
    if is_given and (mode != "constant" or a.dtype is not _FLOAT64 or not _is_exact(constant_values)):
        return None
    rows, columns = len(a) + 2 * width, a.shape[-1] + 2 * width
    if (rows if a.ndim == 1 else rows * columns) > 2 * _MOST_MADE:
        return None
    padded, value = zeros((rows, columns)[: a.ndim], a.dtype), constant_values if is_given else 0
    middle = padded if a.ndim == 1 else padded[:, width:-width]
    middle[width:-width] = a
    _pad_rows(middle, width, mode, value)
    if a.ndim == 2:
        _pad_rows(padded.T, width, mode, value)
    return padded


def nan_to_num(a: Any, /) -> Any:
    return a.copy("K") if a.dtype is _FLOAT64 and isfinite(a).all() else None


def cumsum(a: Any, /, axis: Any = None) -> Any:
    return a.cumsum(axis)


def argsort(a: Any, /, axis: Any = -1) -> Any:
    return a.argsort(axis)


def argmax(a: Any, /, axis: Any = None) -> Any:
    return a.argmax(axis)


def argmin(a: Any, /, axis: Any = None) -> Any:
    return a.argmin(axis)


def searchsorted(a: Any, values: Any, /, side: Any = "left") -> Any:
    return a.searchsorted(values, side)


def take(a: Any, indices: Any, /, axis: Any = None) -> Any:
    return a.take(indices, axis)


def repeat(a: Any, repeats: Any, /, axis: Any = None) -> Any:
    return a.repeat(repeats, axis)


# These may be given a number first.


def interp(x: Any, known: Any, values: Any, /) -> Any:
    return interpolate(x, known, values) if _is_double(values) else None


def isclose(x: Any, y: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    """NumPy's array is a view."""
    y = float(y) if type(y) is int and _is_exact(y) else y
    if not (_is_double(x) and _is_double(y) and type(rtol) is float and type(atol) is float and isfinite(rtol + atol)):
        return None
    close = (abs(x - y) <= atol + rtol * abs(y)) & isfinite(y) | (x == y)
    return close[:] if type(close) is ndarray else close


def allclose(x: Any, y: Any, /, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    close = isclose(x, y, rtol, atol)
    return None if close is None else bool(close.all())


def full(shape: Any, value: Any, /) -> Any:
    if type(value) is not float and type(value) is not float64:
        return None
    made = empty(shape) if type(shape) is int and 0 < shape <= _MOST_MADE else None
    if made is not None:
        made[:] = value
    return made


def digitize(x: Any, edges: Any, /) -> Any:
    is_rising = _is_vector(edges) and edges.size > 1 and (edges[:-1] < edges[1:]).all()
    return edges.searchsorted(x, "right") if is_rising and _is_double(x) else None


def linspace(start: Any, stop: Any, /, num: Any = 50) -> Any:
    """NumPy's array is a view."""
    if not (_is_exact(start) and _is_exact(stop) and type(num) is int and 1 < num <= _MOST_MADE):
        return None
    step = (float64(stop) - start) / (num - 1)
    if step == 0:
        return None
    points = arange(num) * step + start
    points[-1] = stop
    return points[:]


def clip(x: Any, low: Any, high: Any, /) -> Any:
    if _is_long(x) and _is_long(low) and _is_long(high):
        return int64(min(max(x, low), high))
    has_doubles = type(x) is ndarray and _is_double(x) and _is_double(low) and _is_double(high)
    return clip_each(x, low, high) if has_doubles else None


ON_NUMBERS: dict[str, Recipe] = {
    each.__name__: each for each in (interp, isclose, allclose, clip, full, linspace, digitize)
}
# The methods of these names are written in Python too.
WITH_METHODS: dict[str, Recipe] = {"sum": total, "prod": product, "any": some, "all": every, "mean": mean, "clip": clip}
WITH_METHODS |= {"max": largest, "amax": largest, "min": least, "amin": least, "var": var, "std": std, "trace": trace}
RECIPES: dict[str, Recipe] = {
    **{recipe.__name__: recipe for recipe in (median, sort, unique, diff, append, stack, column_stack)},
    **{recipe.__name__: recipe for recipe in (cumsum, argsort, argmax, argmin, searchsorted, repeat, take)},
    **{recipe.__name__: recipe for recipe in (ptp, array_equal, polyval, delete, average, isin)},
    **{recipe.__name__: recipe for recipe in (expand_dims, tile, pad, nan_to_num, quantile, percentile)},
    **{recipe.__name__: recipe for recipe in (insert, gradient, trapezoid, diag, meshgrid, kron, cross, atleast_2d)},
    **{recipe.__name__: recipe for recipe in (triu, tril, histogram)},
    "linalg.norm": norm,
    **ON_NUMBERS,
    **WITH_METHODS,
}
