"""Elementwise ops and reductions in NumPy. Callers turn floating-point warnings off."""

from collections.abc import Callable
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType
from arrayx._ir.formulas import BEYOND_NUMPY, SHARED, Formulas, Target, Value
from arrayx._ir.ops import CUSTOM, INDEX_REDUCTIONS, OPS, REDUCTIONS
from arrayx._ir.shapes import reduced_shape
from arrayx._runtime.host import numpy_formulas

# Where NumPy departs from the standard's special cases, or loses digits near zero.
_REPLACED = {("expm1", "c"), ("log1p", "c"), ("sign", "c"), ("tanh", "c"), ("tan", "c")}


def _complex(re: Any, im: Any) -> np.ndarray:
    z = np.empty(np.broadcast_shapes(re.shape, im.shape), dtypes.complex_of(re.dtype))
    z.real, z.imag = re, im
    return z


def _floor_divide(x: Any, y: Any) -> Any:
    # NumPy follows Python for infinities; the standard prefers the true quotient.
    infinite = np.isinf(x) | np.isinf(y)
    return np.where(infinite, x / y, x // y) if infinite.any() else x // y


def _pow(x: Any, y: Any) -> Any:
    # NumPy takes a square root for a repeated exponent of 0.5, which is wrong for -inf and -0.0.
    half = y == 0.5
    if not (half.any() if y.ndim else half):
        return np.power(x, y)
    return np.where(half & ((x == -np.inf) | (x == 0)), np.abs(x), np.power(x, y))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"bitcast_{kind}": lambda x, kind=kind: x.view(f"{kind}{x.itemsize}").copy() for kind in "iuf"},
    "complex": _complex,
    "imag": lambda z: z.imag.copy(),
    "popcount": lambda x: np.bitwise_count(x.view(f"u{x.itemsize}")).astype(x.dtype),
    "real": lambda z: z.real.copy(),
    "where": np.where,
    "logical_and": np.logical_and,
    "logical_not": np.logical_not,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}
_FLOAT_FUNCTIONS: dict[str, Callable[..., Any]] = {"floor_divide": _floor_divide, "pow": _pow}


class _NumpyTarget(Target):
    formulas = Formulas({key: SHARED[key] for key in _REPLACED})

    def literal(self, value: np.generic) -> Any:
        return value

    def primitive(self, op: str, dtype: DType, *args: Value) -> Any:
        if op == "cast":
            return args[0].handle.astype(dtype)
        return function(op, args[-1].dtype.kind)(*(arg.handle for arg in args))


def _by_formula(op: str, *arrays: Any) -> Any:
    m = _NumpyTarget()
    return m.apply(op, *(Value(m, array, array.dtype) for array in arrays)).handle


@cache
def function(op: str, kind: str) -> Callable[..., Any]:
    """What computes `op` on operands that already have the dtypes of its signature."""
    if op in CUSTOM:
        return CUSTOM[op].numpy
    if (op, kind) in BEYOND_NUMPY:
        return partial(numpy_formulas.run, BEYOND_NUMPY[op, kind])
    if (op, kind) in _REPLACED:
        return partial(_by_formula, op)
    if kind == "f" and op in _FLOAT_FUNCTIONS:
        return _FLOAT_FUNCTIONS[op]
    return _FUNCTIONS.get(op, OPS[op].typing)


def cast(x: Any, dtype: DType) -> Any:
    """A new C-ordered array. The imaginary part is dropped without NumPy's warning."""
    if x.dtype.kind == "c" and dtype.kind in "iuf":
        x = x.real
    return x.astype(dtype, order="C")


def reduce(op: str, x: np.ndarray, axes: tuple[int, ...], dtype: DType, keepdims: bool) -> Any:
    if op in INDEX_REDUCTIONS:
        return _locate(op, x, axes, keepdims)
    if op == "sum" and dtype.kind in "fc" and not _sums_pairwise(x, axes):
        total = x.astype(dtype, copy=False)
        for axis in reversed(axes):
            total = _blocked_sum(total, axis)
        return total if keepdims else total.reshape(reduced_shape(x.shape, axes, False))
    ufunc: Any = OPS[REDUCTIONS[op]].typing
    return ufunc.reduce(x, axes, dtype, None, keepdims)


def _locate(op: str, x: np.ndarray, axes: tuple[int, ...], keepdims: bool) -> Any:
    if len(axes) == 1:
        return getattr(x, op)(axes[0], keepdims=keepdims)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    rows = x.transpose(*kept, *axes).reshape(-1, prod(x.shape[axis] for axis in axes))
    return getattr(rows, op)(axis=1).reshape(reduced_shape(x.shape, axes, keepdims))


_SERIAL = 32  # additions in a row; NumPy's pairwise sum does 16


def _sums_pairwise(x: np.ndarray, axes: tuple[int, ...]) -> bool:
    """NumPy sums pairwise only along the fastest axes in memory, and adds up the others in order."""
    if x.ndim == 1 or (x.flags.c_contiguous and (not axes or axes[0] == x.ndim - len(axes))):
        return True
    return prod([x.shape[axis] for axis in axes]) <= _SERIAL


def _blocked_sum(x: np.ndarray, axis: int) -> np.ndarray:
    """Sum one axis as a tree, keeping it."""
    before = (slice(None),) * axis
    while (length := x.shape[axis]) > _SERIAL and abs(x.strides[axis]) != x.itemsize:
        part = length // 16
        blocks = x[(*before, slice(16 * part))].reshape(*x.shape[:axis], 16, part, *x.shape[axis + 1 :])
        leftover, x = x[(*before, slice(16 * part, None))], np.add.reduce(blocks, axis)
        if leftover.size:
            x[(*before, slice(1))] += np.add.reduce(leftover, axis, keepdims=True)
    total: np.ndarray = np.add.reduce(x, axis, keepdims=True)
    return total
