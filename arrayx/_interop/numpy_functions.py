"""NumPy's functions on arrayx arrays. Each entry takes the arguments that arrayx can honour, under NumPy's names."""

import inspect
import math
import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from arrayx._core import engine, placement
from arrayx._core.engine import Array
from arrayx._extras import numerics, windows
from arrayx._interop import nan_statistics, numpy_fallback, numpy_ufuncs
from arrayx._interop.nan_statistics import replaced
from arrayx._ir.dtypes import UnsupportedTypeError
from arrayx._standard import data_types, manipulation, statistical

_NOT_GIVEN = np._NoValue
# The Python numbers that leave a dtype of each kind as it is.
_WEAK_BOUNDS: dict[str, set[type]] = {"f": {int, float}, "i": {int}, "u": {int}}
_SHORT = 1 << 10  # elements, which are never pending on `cpu`


def _at_least(ndim: int, x: Any) -> Any:
    return x.reshape((1,) * (ndim - x.ndim) + x.shape) if x.ndim < ndim else x


def _flat(x: Any) -> Any:
    return np.ravel(x) if type(x) is not Array else x if x.ndim == 1 else x.ravel()


def _flat_unless(axis: int | None, x: Any) -> Any:
    return x.ravel() if axis is None else x


def _joined(caller: str, keys: list[Any], axis: int, tup: Any) -> Any:
    """`keys` add axes to the parts that have 0, 1 and 2 of them."""
    parts = [x[keys[x.ndim]] if x.ndim < len(keys) else x for x in placement.together(caller, *tup)]
    return manipulation.concat(parts, axis=min(axis, parts[0].ndim - 1))


def _swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    order = list(range(a.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return engine.permute(a, order)


def _clip(xp: Any, a: Any, a_min: Any = _NOT_GIVEN, a_max: Any = _NOT_GIVEN, **named: Any) -> Any:
    """Unlike the standard's, NumPy's result takes the bounds' dtypes into account."""
    bounds = [named.pop("min", None), named.pop("max", None)] if a_min is a_max is _NOT_GIVEN else [a_min, a_max]
    if named or bounds[0] is _NOT_GIVEN or bounds[1] is _NOT_GIVEN:
        return NotImplemented
    if type(a) is Array and {type(x) for x in bounds if x is not None} <= _WEAK_BOUNDS.get(a.dtype.kind, set()):
        return xp.clip(a, *bounds)
    operands = [placement.operand(x, "clip") for x in (a, *bounds) if x is not None]
    place = placement.where_to_run("clip", operands)
    return xp.clip(data_types.converted(operands[0], xp.result_type(*operands), place), *bounds)


def _copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> Any:
    if type(src) is not Array:
        return NotImplemented
    numpy_ufuncs.deliver("copyto", src, dst, where, casting)
    return None


def _round(xp: Any, a: Any, decimals: int = 0) -> Any:
    if not decimals:
        return xp.round(a)
    if a.dtype.kind != "f" or abs(decimals) > 22:  # beyond that, a power of ten is not exact
        return NotImplemented
    scale = 10.0 ** abs(operator.index(decimals))
    return xp.round(a * scale) / scale if decimals > 0 else xp.round(a / scale) * scale


def _cross(xp: Any, a: Any, b: Any, *, axis: int = -1) -> Any:
    a, b = placement.together("cross", a, b)
    is_plain = np.float16 not in (a.dtype, b.dtype) and (axis == -1 or a.ndim == b.ndim)  # NumPy rounds each step
    return xp.linalg.cross(a, b, axis=axis) if is_plain else NotImplemented


def _extract(condition: Any, arr: Any) -> Any:
    mask, x = map(_flat, placement.together("extract", condition, arr))
    return x[mask if mask.dtype.kind == "b" else mask != 0] if mask.size == x.size else NotImplemented


def _dot(xp: Any, a: Any, b: Any) -> Any:
    a, b = placement.together("dot", a, b)
    return xp.tensordot(a, b, axes=(-1, -min(b.ndim, 2))) if a.ndim and b.ndim else a * b


def _einsum(xp: Any, subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        return NotImplemented
    given, arrow, kept = subscripts.replace(".", "").replace(" ", "").partition("->")
    sums = set(given) != set(kept) if arrow else len(set(given)) < len(given)
    return xp.einsum(subscripts, *operands) if sums or len(operands) != 1 else NotImplemented  # NumPy gives a view


def _pinv(xp: Any, a: Any, rcond: Any = None, *, rtol: Any = 1e-15) -> Any:
    return xp.linalg.pinv(a, rtol=rtol if rcond is None else rcond)


def _norm(xp: Any, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is axis is None and x.ndim == 1 and x.size <= _SHORT and x.dtype.char in "fd" and not keepdims:
        return xp.sqrt(x @ x)  # as NumPy says it
    if ord is not None and axis is None and x.ndim > 2:
        raise ValueError(f"norm: expected a vector, a matrix or an axis with ord={ord!r}, got shape {x.shape}")
    if ord is None or (x.ndim if axis is None else np.size(axis)) != 2:
        return xp.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else ord)
    axes = (0, 1) if axis is None else axis
    norm = xp.linalg.matrix_norm(xp.moveaxis(x, axes, (-2, -1)), ord=ord)
    return xp.expand_dims(norm, axis=axes) if keepdims else norm


def _unique(
    xp: Any, ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    if xp.any(xp.isnan(ar)):  # NumPy merges them
        return NotImplemented
    wanted = (True, return_index, return_inverse, return_counts)
    return tuple(part for part, w in zip(xp.unique_all(ar), wanted) if w) if any(wanted[1:]) else xp.unique_values(ar)


def _spread(
    function: Any,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = None,
    keepdims: bool = False,
    correction: Any = None,
) -> Any:
    if (ddof and correction is not None) or (dtype is not None and np.dtype(dtype).kind != "f"):
        return NotImplemented
    if ddof or correction:
        a, axes = statistical.with_axes(function.__name__, a, axis)
        if (ddof or correction) >= math.prod([a.shape[k] for k in axes]):  # NumPy divides by zero, and we give NaN
            return NotImplemented
    a = a if dtype is None else a.astype(dtype)
    return function(a, axis=axis, keepdims=keepdims, correction=ddof or correction or 0)


def _take(xp: Any, a: Any, indices: Any, axis: int | None = None) -> Any:
    a, indices = placement.together("take", a, indices)
    return xp.take(a, indices.astype(xp.int64) if indices.dtype.kind == "b" else indices, axis=axis)


def _transform(function: Any, a: Any, n: Any = None, axis: int = -1, norm: Any = None) -> Any:
    result = function(a, n=n, axis=axis, norm=norm)
    return result.astype(a.dtype) if a.dtype == np.float16 and result.dtype.kind == "f" else result


def _reductions(xp: Any) -> dict[Any, Callable[..., Any]]:
    def plain(function: Any) -> Any:
        return lambda a, axis=None, *, keepdims=False: function(a, axis=axis, keepdims=keepdims)

    def typed(function: Any, nan: float | None = None) -> Any:
        return lambda a, axis=None, dtype=None, *, keepdims=False: function(
            a if nan is None else replaced(a, nan), axis=axis, dtype=dtype, keepdims=keepdims
        )

    def running(function: Any, nan: float | None = None) -> Any:
        return lambda a, axis=None, dtype=None: function(
            _flat_unless(axis, a if nan is None else replaced(a, nan)), axis=axis, dtype=dtype
        )

    return {
        **{
            getattr(np, n): plain(getattr(xp, n))
            for n in ("max", "min", "argmax", "argmin", "any", "all", "count_nonzero")
        },
        **{getattr(np, n): typed(getattr(xp, n)) for n in ("sum", "prod", "mean")},
        **{getattr(np, n): getattr(nan_statistics, n) for n in ("nanmean", "nanvar", "nanstd", "nanmedian", "median")},
        **{getattr(np, f"nan{op}"): partial(nan_statistics.nanextreme, op) for op in ("max", "min")},
        **{getattr(np, f"nanarg{op}"): partial(nan_statistics.nanlocate, op) for op in ("max", "min")},
        np.amax: plain(xp.max),
        np.amin: plain(xp.min),
        np.cumprod: running(xp.cumulative_prod),
        np.cumsum: running(xp.cumulative_sum),
        np.nancumprod: running(xp.cumulative_prod, 1),
        np.nancumsum: running(xp.cumulative_sum, 0),
        np.nanprod: typed(xp.prod, 1),
        np.nansum: typed(xp.sum, 0),
        np.std: partial(_spread, xp.std),
        np.var: partial(_spread, xp.var),
    }


# Those that NumPy calls just as the standard does.
_SAME = """astype broadcast_arrays broadcast_to can_cast cumulative_prod cumulative_sum expand_dims imag isin
matrix_transpose meshgrid moveaxis nonzero real result_type squeeze unique_all unique_counts unique_inverse
unique_values unstack"""
_NUMERICS = "allclose cov gradient histogram isclose polyval select"
_SAME_LINALG = """cholesky cross det diagonal eigh eigvalsh inv matmul matrix_norm matrix_power
matrix_transpose outer slogdet solve svdvals tensordot trace vecdot vector_norm"""


@cache
def spellings() -> dict[Any, Callable[..., Any]]:
    xp: Any = sys.modules["arrayx"]

    def like(function: Any) -> Any:
        return lambda a, dtype=None, *, device=None: function(a, dtype=dtype, device=device)

    def ordered(function: Any) -> Any:
        return lambda a, axis=-1, kind=None, *, stable=None: function(_flat_unless(axis, a), axis=axis or 0)

    def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
        return xp.linalg.diagonal(xp.moveaxis(a, (axis1, axis2), (-2, -1)), offset=offset)

    table: dict[Any, Callable[..., Any]] = {
        **_reductions(xp),
        **{getattr(np, name): getattr(xp, name) for name in _SAME.split()},
        **{getattr(np.linalg, name): getattr(xp.linalg, name) for name in _SAME_LINALG.split()},
        **{getattr(np, name): getattr(numerics, name) for name in _NUMERICS.split()},
        **{getattr(np, name): like(getattr(xp, name)) for name in ("empty_like", "ones_like", "zeros_like")},
        np.around: partial(_round, xp),
        np.argsort: ordered(xp.argsort),
        np.array_equal: lambda a1, a2: np.shape(a1) == np.shape(a2) and bool(xp.all(xp.equal(a1, a2))),
        np.atleast_1d: lambda a: _at_least(1, a),
        np.atleast_2d: lambda a: _at_least(2, a),
        np.clip: partial(_clip, xp),
        np.column_stack: partial(_joined, "column_stack", [(None, None), (..., None)], 1),
        np.concatenate: lambda arrays, axis=0: xp.concat(arrays, axis=axis),
        np.copy: lambda a: a.copy(),
        np.copyto: _copyto,
        np.cross: partial(_cross, xp),
        np.diagonal: diagonal,
        np.diff: lambda a, n=1, axis=-1, prepend=None, append=None: (
            xp.diff(a, n=n, axis=axis, prepend=prepend, append=append) if n else a
        ),
        np.dot: partial(_dot, xp),
        np.dstack: partial(_joined, "dstack", [(None, None, None), (None, ..., None), (..., None)], 2),
        np.einsum: partial(_einsum, xp),
        np.extract: _extract,
        np.flatnonzero: lambda a: xp.nonzero(a.ravel())[0],
        np.flip: lambda m, axis=None: xp.flip(m, axis=axis),
        np.full_like: lambda a, fill_value, dtype=None, *, device=None: xp.full_like(
            a, fill_value, dtype=dtype, device=device
        ),
        np.hstack: partial(_joined, "hstack", [None], 1),
        np.iscomplexobj: lambda x: x.dtype.kind == "c",
        np.isrealobj: lambda x: x.dtype.kind != "c",
        np.lib.stride_tricks.sliding_window_view: windows.sliding_window_view,
        np.linalg.matrix_rank: lambda A, *, rtol=None: (
            xp.linalg.matrix_rank(A, rtol=rtol) if np.ndim(A) > 1 else NotImplemented
        ),
        np.linalg.norm: partial(_norm, xp),
        np.linalg.pinv: partial(_pinv, xp),
        np.linalg.qr: lambda a, mode="reduced": (
            xp.linalg.qr(a, mode=mode) if mode in ("reduced", "complete") else NotImplemented
        ),
        np.linalg.svd: lambda a, full_matrices=True, compute_uv=True: (
            xp.linalg.svd(a, full_matrices=full_matrices) if compute_uv else xp.linalg.svdvals(a)
        ),
        np.ndim: lambda a: a.ndim,
        np.outer: lambda a, b: xp.linalg.outer(_flat(a), _flat(b)),
        np.pad: lambda array, pad_width, mode="constant", *, constant_values=None: (
            xp.pad(array, pad_width, mode, constant_values=0 if constant_values is None else constant_values)
            if mode in windows.PAD_MODES and (mode == "constant" or constant_values is None)
            else NotImplemented
        ),
        np.ravel: lambda a, order="C": a.ravel() if order == "C" else NotImplemented,
        np.repeat: lambda a, repeats, axis=None: xp.repeat(a, repeats, axis=axis),
        np.reshape: lambda a, shape, order="C", *, copy=None: (
            xp.reshape(a, shape, copy=copy) if order == "C" else NotImplemented
        ),
        np.roll: lambda a, shift, axis=None: xp.roll(a, shift, axis=axis),
        np.round: partial(_round, xp),
        np.searchsorted: lambda a, v, side="left", sorter=None: xp.searchsorted(a, v, side=side, sorter=sorter),
        np.shape: lambda a: a.shape,
        np.size: lambda a, axis=None: a.size if axis is None else math.prod(np.take(a.shape, np.ravel(axis)).tolist()),
        np.sort: ordered(xp.sort),
        np.stack: lambda arrays, axis=0: xp.stack(arrays, axis=axis),
        np.swapaxes: _swapaxes,
        np.take: partial(_take, xp),
        np.take_along_axis: lambda arr, indices, axis=-1: xp.take_along_axis(
            _flat_unless(axis, arr), indices, axis=axis or 0
        ),
        np.tensordot: lambda a, b, axes=2: xp.tensordot(a, b, axes=axes),
        np.tile: lambda A, reps: xp.tile(A, reps),
        np.trace: lambda a, offset=0, axis1=0, axis2=1, dtype=None: xp.sum(
            diagonal(a, offset, axis1, axis2), axis=-1, dtype=dtype
        ),
        np.transpose: lambda a, axes=None: a.transpose(axes),
        np.tril: lambda m, k=0: xp.tril(m, k=k) if m.ndim > 1 else NotImplemented,
        np.triu: lambda m, k=0: xp.triu(m, k=k) if m.ndim > 1 else NotImplemented,
        np.unique: partial(_unique, xp),
        np.vstack: partial(_joined, "vstack", [(None, None), None], 0),
        np.where: lambda condition, *choices: xp.where(condition, *choices) if choices else xp.nonzero(condition),
    }
    for name in xp.fft.__all__:
        if name.endswith("fft"):
            table[getattr(np.fft, name)] = partial(_transform, getattr(xp.fft, name))
        elif name.endswith("fftn"):
            table[getattr(np.fft, name)] = partial(
                lambda f, a, s=None, axes=None, norm=None: f(a, s=s, axes=axes, norm=norm), getattr(xp.fft, name)
            )
            table[getattr(np.fft, f"{name[:-1]}2")] = partial(
                lambda f, a, s=None, axes=(-2, -1), norm=None: f(a, s=s, axes=axes, norm=norm), getattr(xp.fft, name)
            )
        elif name.endswith("shift"):
            table[getattr(np.fft, name)] = partial(lambda f, x, axes=None: f(x, axes=axes), getattr(xp.fft, name))
    return table


_signature = cache(inspect.signature)


def _on_device(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    ours = spellings()[function]
    given = {key: value for key, value in kwargs.items() if key != "out" and value is not _NOT_GIVEN}
    try:
        _signature(ours).bind(*args, **given)
    except TypeError:
        return NotImplemented
    result, out = ours(*args, **given), kwargs.get("out")
    if result is NotImplemented or out is None:
        return result
    # Each function has its own rules for an `out` that differs from its result.
    if not isinstance(out, Array | np.ndarray) or (out.shape, out.dtype) != (result.shape, result.dtype):
        return NotImplemented
    return numpy_ufuncs.deliver(function.__name__, result, out)


def attempt(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The result, or NotImplemented if it cannot be had on the device."""
    if function in spellings():
        with suppress(UnsupportedTypeError):
            return _on_device(function, args, kwargs)
    return NotImplemented


def is_creation(function: Any) -> bool:
    """Whether NumPy has passed on a call because of its `like=`. Other calls come with a function that dispatches."""
    return not hasattr(function, "_implementation")


def dispatch(x: Array, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if not all(kind is Array or issubclass(kind, np.ndarray) for kind in types):
        return NotImplemented
    if is_creation(function):
        made = placement.host_values(function(*args, **kwargs), function.__name__)
        return placement.upload(made, x.device, x.committed)
    result = attempt(function, args, kwargs) if all(kind in (Array, np.ndarray) for kind in types) else NotImplemented
    return numpy_fallback.run(function, args, kwargs) if result is NotImplemented else result
