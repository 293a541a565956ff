"""Recipes, as in `_functions.py`, for the functions with which simulations build and compare their grids.

NumPy says most of these in Python too, but stores each step. Each recipe has NumPy's arithmetic, and so its bits.
"""

import operator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from arrayx._core import engine
from arrayx._core.engine import Array, as_numpy
from arrayx._standard import creation
from arrayx.numpy._functions import LARGE, NUMBERS, along, ravel, recipe_for
from arrayx.numpy._members import stand_in

_isfinite, _stack, _where = map(stand_in, (np.isfinite, np.stack, np.where))


def _is_array(x: Any) -> bool:
    return isinstance(x, Array) and x.ndim > 0 and x.size > 0


def _empty(shape: Any, like: Array) -> Any:
    return as_numpy(engine.empty(shape, like.dtype, like.device, like.committed))


def _spread(x: Array, given: Any, wanted: Any, shape: Any) -> Any:
    """`x`, seen with the shape `given`, broadcast to `wanted` and stored with `shape`."""
    result = _empty(wanted, x)
    result[...] = as_numpy(x).reshape(given)
    return result.reshape(shape)


@recipe_for(np.swapaxes)
def _swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    if not isinstance(a, Array):
        return None
    order = list(range(a.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return as_numpy(engine.permute(a, order))


@recipe_for(np.expand_dims)
def _expand_dims(a: Any, axis: Any) -> Any:
    if not isinstance(a, Array) or not a.ndim:
        return None
    return as_numpy(a)[(slice(None),) * normalize_axis_index(axis, a.ndim + 1) + (None,)]


@recipe_for(np.repeat, least=LARGE)
def _repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    if not _is_array(a) or type(repeats) is not int or repeats < 1:
        return None
    if axis is None:
        a, axis = ravel(a), 0
    axis = normalize_axis_index(axis, a.ndim)
    before, length, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    return _spread(a, (*before, length, 1, *after), (*before, length, repeats, *after), (*before, -1, *after))


@recipe_for(np.tile)
def _tile(A: Any, reps: Any) -> Any:  # noqa: N803
    counts = (reps,) if type(reps) is int else tuple(reps)
    if not _is_array(A) or not all(type(n) is int and n > 0 for n in counts):
        return None
    lengths, counts = (1,) * (len(counts) - A.ndim) + A.shape, (1,) * (A.ndim - len(counts)) + counts
    wanted = [n for pair in zip(counts, lengths) for n in pair]
    given = [n for length in lengths for n in (1, length)]
    return _spread(A, given, wanted, list(map(operator.mul, counts, lengths)))


@recipe_for(np.meshgrid)
def _meshgrid(*xi: Any, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij") or not all(_is_array(x) and x.ndim == 1 for x in xi):
        return None
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[:2] = 1, 0
    shape = [xi[axis].size for axis in axes]
    return tuple([_spread(x, (-1,) + (1,) * (len(xi) - 1 - axis), shape, shape) for x, axis in zip(xi, axes)])


def _widths(pad_width: Any, ndim: int) -> list[tuple[int, int]]:
    """Raises for what only NumPy can read."""
    if not isinstance(pad_width, tuple | list):
        return [(operator.index(pad_width),) * 2] * ndim
    given = pad_width if isinstance(pad_width[0], tuple | list) else [pad_width]
    pairs = [(operator.index(before), operator.index(after)) for before, after in given]
    return pairs * ndim if len(pairs) == 1 else pairs


# For a mode, what fills the `n` places before `start`, and the `m` from `end` on.
_SOURCES: dict[str, Any] = {
    "edge": lambda start, end, n, m: (slice(start, start + 1), slice(end - 1, end)),
    "wrap": lambda start, end, n, m: (slice(end - n, end), slice(start, start + m)),
    "reflect": lambda start, end, n, m: (slice(start + n, start, -1), slice(end - 2, end - 2 - m, -1)),
    "symmetric": lambda start, end, n, m: (slice(start + n - 1, start - 1, -1), slice(end - 1, end - 1 - m, -1)),
}


@recipe_for(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = None) -> Any:
    if not _is_array(array) or (constant_values is not None and type(constant_values) not in NUMBERS):
        return None
    widths = _widths(pad_width, array.ndim)
    if len(widths) != array.ndim or min(map(min, widths)) < 0:
        return None
    if mode != "constant":
        fits = all(max(pair) < length - 1 for pair, length in zip(widths, array.shape))
        if mode not in _SOURCES or constant_values is not None or not fits:
            return None
    result = _empty([n + length + m for (n, m), length in zip(widths, array.shape)], array)
    inside = tuple([slice(n, n + length) for (n, _), length in zip(widths, array.shape)])
    result[inside] = array
    fill = (
        np.asarray(0 if constant_values is None else constant_values).astype(array.dtype)[()]
        if mode == "constant"
        else None
    )
    for axis, ((n, m), middle) in enumerate(zip(widths, inside)):
        done = result[(slice(None),) * (axis + 1) + inside[axis + 1 :]]
        sources = _SOURCES[mode](middle.start, middle.stop, n, m) if fill is None else (middle, middle)
        for width, edge, source in zip((n, m), (slice(n), slice(middle.stop, None)), sources):
            if width:
                along(done, axis, edge)[...] = along(done, axis, source) if fill is None else fill
    return result


@recipe_for(np.gradient)
def _gradient(f: Any, *varargs: Any, axis: Any = None) -> Any:
    if not _is_array(f) or f.dtype.kind != "f" or not all(isinstance(h, float) or type(h) is int for h in varargs):
        return None
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    spacings = varargs * len(axes) if len(varargs) == 1 else varargs or (1.0,) * len(axes)
    if len(spacings) != len(axes) or not axes or min([f.shape[k] for k in axes]) < 2:
        return None
    f, results = as_numpy(f), []
    for k, h in zip(axes, spacings):
        results.append(out := _empty(f.shape, f))
        along(out, k, slice(1, -1))[...] = (along(f, k, slice(2, None)) - along(f, k, slice(-2))) / (2.0 * h)
        along(out, k, slice(1))[...] = (along(f, k, slice(1, 2)) - along(f, k, slice(1))) / h
        along(out, k, slice(-1, None))[...] = (along(f, k, slice(-1, None)) - along(f, k, slice(-2, -1))) / h
    return results[0] if len(results) == 1 else tuple(results)


def _mask(shape: Any, k: int, compare: Any, device: Any) -> Any:
    rows, columns = [as_numpy(creation.arange(n, device=device)) for n in shape]
    return compare(columns, rows[:, None] + k)


_small_mask = lru_cache(16)(lambda *args: _mask(*args).block_until_ready())


def _triangle(m: Any, k: Any, compare: Any) -> Any:
    if not _is_array(m) or m.ndim < 2 or type(k) is not int or abs(k) > 1 << 62:
        return None
    mask = (_small_mask if m.size < LARGE else _mask)(m.shape[-2:], k, compare, m.device)
    return as_numpy(engine.alias(_where(mask, m, m.dtype.type(0)), m.committed))


recipe_for(np.triu)(lambda m, k=0: _triangle(m, k, operator.ge))
recipe_for(np.tril)(lambda m, k=0: _triangle(m, k, operator.le))


@recipe_for(np.cross)
def _cross(a: Any, b: Any) -> Any:
    if not _is_array(a) or not _is_array(b) or a.shape[-1] != 3 or b.shape[-1] != 3:
        return None
    if a.dtype != b.dtype or a.dtype.kind != "f":
        return None
    x, y = [[as_numpy(v)[..., k : k + 1] for k in range(3)] for v in (a, b)]
    return _stack([x[j] * y[k] - x[k] * y[j] for j, k in ((1, 2), (2, 0), (0, 1))], -2)[..., 0]


@recipe_for(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> Any:
    if not _is_array(a) or not _is_array(b) or a.dtype.kind != "f" or b.dtype.kind != "f":
        return None
    if not all(type(x) is float and abs(x) < float("inf") for x in (rtol, atol)):
        return None
    x, y = as_numpy(a), as_numpy(b)
    return (abs(x - y) <= atol + rtol * abs(y)) & _isfinite(y) | (x == y)


@recipe_for(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08) -> Any:
    close = _isclose(a, b, rtol, atol)
    return None if close is None else bool(close.all())
