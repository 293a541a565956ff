"""Linear algebra. What a solver cannot take, such as an empty or infinite matrix, is settled here."""

import math
from typing import Any, Literal, NamedTuple

from numpy.linalg import LinAlgError

from arrayx._core import dispatch, engine, placement, views
from arrayx._core.engine import Array
from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Axes, Shape, as_int, broadcast
from arrayx._ir.view import View
from arrayx._runtime.library import failure
from arrayx._standard import balancing, creation, data_types, elementwise, manipulation, products, statistical
from arrayx._standard.data_types import narrowed, widened
from arrayx._standard.searching import count_nonzero, where


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _stack(caller: str, x: Array, square: bool = False) -> Array:
    x = placement.as_array(x, caller)
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        raise LinAlgError(f"{caller}: expected a {'square ' * square}matrix or a stack of them, got shape {x.shape}")
    return x


def _floats(caller: str, x: Array, square: bool = False) -> Array:
    x = _stack(caller, x, square)
    return engine.cast(x, dtypes.inexact(x.dtype))


def _finite(caller: str, x: Array, square: bool = False) -> Array:
    """Iterative solvers may never return from NaN or infinity."""
    x = _floats(caller, x, square)
    if not statistical.all(elementwise.isfinite(x)):
        raise failure(caller)
    return x


def _filled(x: Array, trailing: Shape, dtype: DType, value: int = 0) -> Array:
    return dispatch.fill(x.shape[:-2] + trailing, value, dtype, dispatch.place_of(x))


def _identities(x: Array, rows: int, columns: int) -> Array:
    eye = creation.eye(rows, columns, dtype=x.dtype, device=x.device)
    return engine.copy(views.broadcast(engine.alias(eye, x.committed), (*x.shape[:-2], rows, columns)))


def _adjoint(x: Array) -> Array:
    return elementwise.conj(x.mT)


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    """The lower, or upper, Cholesky factor. An indefinite matrix raises LinAlgError."""
    x = _floats("cholesky", x, square=True)
    if upper:
        return _adjoint(cholesky(_adjoint(x)))
    return dispatch.call("cholesky", x)[0] if x.size else engine.copy(x)


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """Cross products of the 3-vectors along `axis`."""
    x1, x2 = products.vectors_last("cross", x1, x2, axis)
    if x1.shape[-1] != 3:
        raise ValueError(f"cross: expected vectors of length 3, got {x1.shape[-1]}")
    a, b = [[x[..., k] for k in range(3)] for x in (widened(x1), widened(x2))]
    parts = [a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return narrowed(manipulation.stack(parts, axis=axis), x1.dtype)


def det(x: Array, /) -> Array:
    """The determinant."""
    x = _floats("det", x, square=True)
    return balancing.call("det", x)[0] if x.size else _filled(x, (), x.dtype, 1)


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """A read-only view of a diagonal of each matrix."""
    x, offset = _stack("diagonal", x), as_int(offset, "diagonal", "offset")
    corner = x[..., max(-offset, 0) :, max(offset, 0) :]
    shape = (*x.shape[:-2], min(corner.shape[-2:]))
    return views.restride(corner, lambda v: View(shape, (*v.strides[:-2], v.strides[-2] + v.strides[-1]), v.offset))


def eig(x: Array, /) -> EigResult:
    """The eigenvalues and right eigenvectors, both complex."""
    x = _finite("eig", x, square=True)
    dtype = dtypes.complex_of(x.dtype)
    if not x.size:
        return EigResult(_filled(x, x.shape[-1:], dtype), _filled(x, x.shape[-2:], dtype))
    return EigResult(*[engine.cast(result, dtype) for result in dispatch.call("eig", x)])


def eigvals(x: Array, /) -> Array:
    """The eigenvalues, as complex numbers."""
    x = _finite("eigvals", x, square=True)
    dtype = dtypes.complex_of(x.dtype)
    return engine.cast(dispatch.call("eigvals", x)[0], dtype) if x.size else _filled(x, x.shape[-1:], dtype)


def _hermitian(name: str, x: Array) -> list[Array]:
    """Solve from the lower triangles. A matrix that is not finite gets NaN, and never reaches the solver."""
    x = _floats(name, x, square=True)
    if not x.size:
        return [_filled(x, x.shape[-1:], dtypes.real_of(x.dtype)), engine.copy(x)]
    if statistical.all(elementwise.isfinite(x)):
        return dispatch.call(name, x)
    finite = statistical.all(elementwise.isfinite(creation.tril(x)), axis=(-2, -1), keepdims=True)
    results = dispatch.call(name, where(finite, creation.tril(x), 0))
    return [where(mask, result, math.nan) for mask, result in zip((finite[..., 0], finite), results, strict=False)]


def eigh(x: Array, /) -> EigResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, read from its lower triangle."""
    return EigResult(*_hermitian("eigh", x))


def eigvalsh(x: Array, /) -> Array:
    """The ascending eigenvalues of a Hermitian matrix, read from its lower triangle."""
    return _hermitian("eigvalsh", x)[0]


def inv(x: Array, /) -> Array:
    """The inverse. A singular matrix raises LinAlgError."""
    x = _floats("inv", x, square=True)
    return balancing.call("inv", x)[0] if x.size else engine.copy(x)


def _largest(x: Array, axis: Axes, keepdims: bool = False) -> Array:
    """The maximum of values that are not negative, and 0 of none."""
    return (statistical.max if x.size else statistical.sum)(x, axis=axis, keepdims=keepdims)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro") -> Array:
    """The norm of order "fro", "nuc", 1, 2 or infinity; negative orders take the least instead of the greatest."""
    x = _stack("matrix_norm", x)
    if ord in ("fro", None):
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    dtype, x = x.dtype, _floats("matrix_norm", x)
    if ord == "nuc":
        norm = statistical.sum(svdvals(x), axis=-1)
    elif not isinstance(ord, str | None) and abs(ord) in (1, 2, math.inf):
        sizes = svdvals(x) if abs(ord) == 2 else statistical.sum(abs(x), axis=-2 if abs(ord) == 1 else -1)
        norm = _largest(sizes, -1) if ord > 0 else statistical.min(sizes, axis=-1)
    else:
        raise ValueError(f"matrix_norm: expected ord 'fro', 'nuc', 1, 2, inf or a negative of those, got {ord!r}")
    return narrowed(norm[..., None, None] if keepdims else norm, dtype)


def matrix_power(x: Array, n: int, /) -> Array:
    """The matrix multiplied by itself `n` times. A negative `n` inverts it first."""
    x, n = _stack("matrix_power", x, square=True), as_int(n, "matrix_power", "n")
    if n == 0:
        return _identities(x, x.shape[-1], x.shape[-1])
    x = inv(x) if n < 0 else x
    result = engine.copy(x)
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ x if bit == "1" else result @ result
    return result


def _significant(x: Array, values: Array, rtol: Any) -> Array:
    """Which singular values of `x` count as not zero."""
    if rtol is None:
        rtol = max(x.shape[-2:]) * data_types.finfo(values.dtype).eps
    return values > _largest(values, -1, keepdims=True) * (rtol[..., None] if hasattr(rtol, "shape") else rtol)  # type: ignore[no-any-return]


def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """How many singular values exceed `rtol` times the largest."""
    x = _floats("matrix_rank", x)
    return count_nonzero(_significant(x, svdvals(x), rtol), axis=-1)


def outer(x1: Array, x2: Array, /) -> Array:
    """The matrix of all products of two vectors' elements."""
    x1, x2 = placement.together("outer", x1, x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer: expected two vectors, got shapes {x1.shape} and {x2.shape}")
    return x1[:, None] * x2


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """The pseudo-inverse, ignoring singular values up to `rtol` times the largest."""
    x = _floats("pinv", x)
    u, s, vh = svd(x, full_matrices=False)
    return (_adjoint(vh) * where(_significant(x, s, rtol), 1 / s, 0)[..., None, :]) @ _adjoint(u)


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """An orthonormal Q and an upper triangular R whose product is `x`."""
    x = _floats("qr", x)
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: expected mode 'reduced' or 'complete', got {mode!r}")
    if x.size:
        return QRResult(*balancing.call("qr", x, mode=mode))
    rows, columns = x.shape[-2:]
    inner = rows if mode == "complete" else min(rows, columns)
    return QRResult(_identities(x, rows, inner), _filled(x, (inner, columns), x.dtype))


def slogdet(x: Array, /) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its magnitude."""
    x = _floats("slogdet", x, square=True)
    if not x.size:
        return SlogdetResult(_filled(x, (), x.dtype, 1), _filled(x, (), dtypes.real_of(x.dtype)))
    return SlogdetResult(*balancing.call("slogdet", x))


def solve(x1: Array, x2: Array, /) -> Array:
    """The `x` for which `x1 @ x` is `x2`, a vector or a stack of matrices. A singular `x1` raises LinAlgError."""
    a, b = products.promoted("solve", x1, x2)
    a = _floats("solve", a, square=True)
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise ValueError(f"solve: expected a right side with {a.shape[-1]} rows, got shape {b.shape}")
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    batch = broadcast("solve", a.shape[:-2], b.shape[:-2])
    a, b = (views.broadcast(m, batch + m.shape[-2:]) for m in (a, engine.cast(b, a.dtype)))
    return balancing.call("solve", a, b)[0] if b.size else engine.copy(b)


def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    """The singular value decomposition, with the values in descending order."""
    x = _finite("svd", x)
    if x.size:
        return SVDResult(*dispatch.call("svd", x, full_matrices=bool(full_matrices)))
    rows, columns = x.shape[-2:]
    inner = (rows, columns) if full_matrices else (min(rows, columns),) * 2
    return SVDResult(_identities(x, rows, inner[0]), svdvals(x), _identities(x, inner[1], columns))


def svdvals(x: Array, /) -> Array:
    """The singular values, in descending order."""
    x = _finite("svdvals", x)
    return dispatch.call("svdvals", x)[0] if x.size else _filled(x, (min(x.shape[-2:]),), dtypes.real_of(x.dtype))


def trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    """The sum along a diagonal of each matrix."""
    return statistical.sum(diagonal(_stack("trace", x), offset=offset), axis=-1, dtype=dtype)


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    """The norm of order `ord` over `axis`, or over all elements."""
    x, axes = statistical.with_axes("vector_norm", x, axis)
    if isinstance(ord, str):
        raise ValueError(f"vector_norm: expected a number for ord, got {ord!r}")
    return narrowed(_norm(engine.cast(x, dtypes.inexact(x.dtype)), axes, keepdims, ord), x.dtype)


def _norm(x: Array, axes: tuple[int, ...], keepdims: bool, ord: float) -> Array:
    if ord == 2 or ord is None:
        return elementwise.sqrt(statistical.sum(statistical.squared_magnitude(x), axis=axes, keepdims=keepdims))
    if abs(ord) == math.inf:
        return _largest(abs(x), axes, keepdims) if ord > 0 else dispatch.reduce("min", abs(x), axes, keepdims)
    if ord == 0:
        return dispatch.reduce("sum", x != 0, axes, keepdims, dtypes.real_of(x.dtype))
    return dispatch.reduce("sum", abs(x) ** float(ord), axes, keepdims) ** (1 / float(ord))
