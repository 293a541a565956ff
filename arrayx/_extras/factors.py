"""The LU factorisation and triangular solves, which NumPy lacks: cuSOLVER and cuBLAS on `cuda`, and XLA elsewhere."""

from importlib import import_module
from typing import Any, NamedTuple

from numpy.linalg import LinAlgError

from arrayx._core import dispatch, engine, placement, views
from arrayx._core.engine import Array
from arrayx._extras import programs
from arrayx._ir import dtypes
from arrayx._ir.shapes import broadcast
from arrayx._ir.view import View
from arrayx._runtime.discovery import backend_of
from arrayx._standard import balancing, products, statistical


class LUResult(NamedTuple):
    lu: Array
    pivots: Array
    permutation: Array


def _call(name: str, *arrays: Array, **flags: bool) -> list[Array]:
    device, committed = dispatch.place_of(arrays[0])
    if device._kind != "cuda":
        return list(programs.run(name, import_module("arrayx._runtime.xla.factors").function(name, **flags), arrays))
    backend: Any = backend_of(device)
    with programs.dense(arrays) as buffers:
        results = backend.launch(getattr(import_module("arrayx._runtime.cuda.factors"), name), *buffers, **flags)
    return [engine.from_buffer(result, device, committed) for result in results]


def lu(x: Array, /) -> LUResult:
    """Factor each matrix with row pivoting, so that `x[permutation]` is `L @ U`. A singular one is no error.

    `lu` holds U, and below its diagonal L, whose own diagonal is ones. Step `i` swapped rows `i` and `pivots[i]`.
    """
    x = placement.as_array(x, "lu")
    if x.ndim < 2:
        raise LinAlgError(f"lu: expected a matrix or a stack of them, got shape {x.shape}")
    x, place = engine.cast(x, dtypes.inexact(x.dtype)), dispatch.place_of(x)
    if x.size:
        factors, *indices = balancing.call("lu", x, run=_call)
        return LUResult(factors, *[engine.cast(index, dtypes.int64) for index in indices])
    pivots = dispatch.empty((*x.shape[:-2], min(x.shape[-2:])), dtypes.int64, place)
    return LUResult(
        engine.copy(x), pivots, engine.copy(views.broadcast(dispatch.iota(x.shape[-2:-1], place), x.shape[:-1]))
    )


def solve_triangular(a: Array, b: Array, /, *, lower: bool = False, unit_diagonal: bool = False) -> Array:
    """Solve `a @ x = b`, reading only the upper, or lower, triangle of `a`. `b` is a vector or a stack of matrices.

    With `unit_diagonal`, the diagonal counts as ones. Otherwise a zero on it raises LinAlgError.
    """
    a, b = products.promoted("solve_triangular", a, b)
    if a.ndim < 2 or not b.ndim or not a.shape[-2] == a.shape[-1] == b.shape[-min(b.ndim, 2)]:
        raise LinAlgError(
            f"solve_triangular: expected shapes (..., n, n) and (..., n, k) or (n,), got {a.shape} and {b.shape}"
        )
    if b.ndim == 1:
        return solve_triangular(a, b[:, None], lower=lower, unit_diagonal=unit_diagonal)[..., 0]
    batch, dtype = broadcast("solve_triangular", a.shape[:-2], b.shape[:-2]), dtypes.inexact(a.dtype)
    if 0 in batch + b.shape[-2:]:
        return dispatch.empty(batch + b.shape[-2:], dtype, dispatch.place_of(b))
    diagonal = views.restride(a, lambda v: View(v.shape[:-1], (*v.strides[:-2], sum(v.strides[-2:])), v.offset))
    if not unit_diagonal and not statistical.all(diagonal):
        raise LinAlgError("solve_triangular: expected an invertible matrix, got a zero on its diagonal")
    a, b = (engine.cast(x, dtype) for x in (a, b))
    a, b = (x if x.shape[:-2] == batch else views.broadcast(x, batch + x.shape[-2:]) for x in (a, b))
    return balancing.call("solve_triangular", a, b, run=_call, lower=bool(lower), unit_diagonal=bool(unit_diagonal))[0]
