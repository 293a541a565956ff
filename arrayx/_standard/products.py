"""Matrix and tensor products."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

import numpy as np

from arrayx._core import dispatch, engine, placement, views
from arrayx._core.engine import Array
from arrayx._core.native import native
from arrayx._ir import dtypes
from arrayx._ir.device import is_gpu
from arrayx._ir.shapes import Shape, as_axes, as_axis, as_int, broadcast
from arrayx._standard import elementwise, manipulation
from arrayx._standard.data_types import narrowed, widened


def promoted(caller: str, *arrays: Array) -> list[Array]:
    """The arrays on one device, in their common dtype."""
    found = placement.together(caller, *arrays)
    if len({x.dtype for x in found}) == 1:
        return found
    dtype = dtypes.promote(*[x.dtype for x in found])
    return [engine.cast(x, dtype) for x in found]


@native(engine.Product)
def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product, over stacks that broadcast. A vector is a row on the left and a column on the right."""
    x1, x2 = promoted("matmul", x1, x2)
    shape = _product_shape(x1.shape, x2.shape)
    if not x1.size or not x2.size:
        return dispatch.fill(shape, 0, x1.dtype, dispatch.place_of(x1))
    is_half, on_gpu = dtypes.is_half(x1.dtype), is_gpu(x1.device)
    if 1 in (x1.ndim, x2.ndim) and (is_half or (x1.dtype.kind == "f" and on_gpu)):
        # With a vector there is nothing for a BLAS to reuse, and as a sum it fuses with its neighbours.
        terms = widened(x1 if x2.ndim == 1 else x1[:, None]) * x2
        return narrowed(dispatch.reduce("sum", terms, (terms.ndim - min(x2.ndim, 2),), False), x1.dtype)
    if is_half and not on_gpu:  # which has tensor cores for them
        return narrowed(matmul(widened(x1), widened(x2)), x1.dtype)
    return dispatch.call("matmul", x1, x2)[0]


@lru_cache(maxsize=1024)
def _product_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b or a[-1] != b[-min(len(b), 2)]:
        raise ValueError(f"matmul: expected shapes (..., n, k) and (..., k, m), or vectors, got {a} and {b}")
    return broadcast("matmul", a[:-2], b[:-2]) + a[-2:-1] + b[1:][-1:]


def matrix_transpose(x: Array, /) -> Array:
    """A view with the last two axes swapped."""
    x = placement.as_array(x, "matrix_transpose")
    if (ndim := x.ndim) < 2:
        raise ValueError(f"matrix_transpose: expected a matrix or a stack of them, got shape {x.shape}")
    return engine.permute(x, (*range(ndim - 2), ndim - 1, ndim - 2))


def tensordot(x1: Array, x2: Array, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> Array:
    """Sum products over pairs of axes. A number pairs that many last axes of `x1` with the first of `x2`."""
    x1, x2 = promoted("tensordot", x1, x2)
    if not isinstance(axes, tuple | list):
        if (count := as_int(axes, "tensordot", "axes")) < 0:
            raise ValueError(f"tensordot: expected a number of axes that is 0 or more, got {count}")
        axes = range(-count, 0), range(count)
    summed = as_axes(axes[0], x1.ndim, "tensordot"), as_axes(axes[1], x2.ndim, "tensordot")
    inner = [x1.shape[a] for a in summed[0]]
    if inner != [x2.shape[a] for a in summed[1]]:
        raise ValueError(f"tensordot: expected equal lengths along axes {axes}, got shapes {x1.shape} and {x2.shape}")
    left, right = ([a for a in range(x.ndim) if a not in own] for x, own in zip((x1, x2), summed, strict=True))
    rows, columns = tuple(x1.shape[a] for a in left), tuple(x2.shape[a] for a in right)
    a = views.reshape(engine.permute(x1, [*left, *summed[0]]), (prod(rows), prod(inner)))
    b = views.reshape(engine.permute(x2, [*summed[1], *right]), (prod(inner), prod(columns)))
    return views.reshape(matmul(a, b), rows + columns)


def vectors_last(caller: str, x1: Array, x2: Array, axis: int) -> list[Array]:
    """Both operands with `axis` moved to the end, where their lengths must agree."""
    moved = [
        x if as_axis(axis, x.ndim, caller) == x.ndim - 1 else manipulation.moveaxis(x, axis, -1)
        for x in promoted(caller, x1, x2)
    ]
    if moved[0].shape[-1] != moved[1].shape[-1]:
        raise ValueError(f"{caller}: expected equal lengths along axis {axis}, got shapes {x1.shape} and {x2.shape}")
    return moved


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """Dot products of the vectors along `axis`, with `x1` conjugated."""
    x1, x2 = vectors_last("vecdot", x1, x2, axis)
    terms = (elementwise.conj(x1) if x1.dtype.kind == "c" else widened(x1)) * x2
    return narrowed(dispatch.reduce("sum", terms, (terms.ndim - 1,), False), x1.dtype)


def einsum(subscripts: str, /, *operands: Array) -> Array:
    """Sum products as Einstein notation directs, as in `einsum("ij,jk->ik", a, b)`. The result is a copy."""
    if not isinstance(subscripts, str) or not operands:
        raise TypeError(f"einsum: expected a string of subscripts and then arrays, got {subscripts!r:.80}")
    arrays = promoted("einsum", *operands)
    # Stand-ins without memory let NumPy check the subscripts alike for every backend.
    stand_ins = [np.broadcast_to(np.zeros((), dtypes.widened(x.dtype)), x.shape) for x in arrays]
    try:
        np.einsum_path(subscripts, *stand_ins, optimize=False)
        if any(x.size == 0 for x in arrays):
            return dispatch.fill(
                np.einsum(subscripts, *stand_ins).shape, 0, arrays[0].dtype, dispatch.place_of(arrays[0])
            )
    except (ValueError, IndexError) as error:
        raise ValueError(f"einsum: {subscripts!r} does not suit shapes {[x.shape for x in arrays]}: {error}") from None
    return engine.cast(dispatch.call("einsum", *map(widened, arrays), subscripts=subscripts)[0], arrays[0].dtype)
