"""Keeping matrices within the range of a GPU's solvers, some of which square elements that LAPACK would not.

Columns are divided by powers of two, which rounds nothing and changes no choice of pivot.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from arrayx._core import dispatch, views
from arrayx._core.engine import Array
from arrayx._ir.device import is_gpu
from arrayx._ir.view import View
from arrayx._standard import creation, elementwise, statistical
from arrayx._standard.searching import where


def call(
    name: str, x: Array, *right: Array, run: Callable[..., list[Array]] = dispatch.call, **params: Any
) -> list[Array]:
    """What `run(name, x, *right, **params)` would give if the solver had LAPACK's range."""
    rule = _RULES[name]
    # Nothing is divided by a unit diagonal, and it could not be scaled, since it is not read.
    if not is_gpu(x.device) or x.dtype.kind not in rule.kinds or params.get("unit_diagonal"):
        return run(name, x, *right, **params)
    scale = _scales(rule.sizes(x))
    return rule.restore(scale, *run(name, x / scale, *right, **params))


def _scales(sizes: Array) -> Array:
    """1 for a size whose square fits with room to spare, and for others a power of two near it."""
    info = np.finfo(sizes.dtype)
    tiny, safe = float(info.tiny), 2.0 ** (info.maxexp // 4)
    words = dispatch.elementwise("bitcast_i", elementwise.clip(sizes, tiny, 1 / tiny))
    powers = dispatch.elementwise("bitcast_f", words >> info.nmant << info.nmant)
    return where((sizes > safe) | (sizes < 1 / safe), powers, 1)


def _largest(x: Array) -> Array:
    return statistical.max(abs(x), axis=-2, keepdims=True)


def _diagonal(x: Array) -> Array:
    """For a triangular matrix, whose other half may hold anything."""
    found = views.restride(x, lambda v: View(v.shape[:-1], (*v.strides[:-2], sum(v.strides[-2:])), v.offset))
    return abs(found)[..., None, :]


def _det(scale: Array, det: Array) -> list[Array]:
    factor = 2 ** statistical.sum(elementwise.round(elementwise.log2(scale)), axis=(-2, -1))  # which may overflow
    return [dispatch.elementwise("complex", *[where(part == 0, part, part * factor) for part in (det.real, det.imag)])]


def _slogdet(scale: Array, sign: Array, logarithm: Array) -> list[Array]:
    return [sign, logarithm + statistical.sum(elementwise.log(scale), axis=(-2, -1))]


def _solution(scale: Array, solution: Array) -> list[Array]:
    return [solution / scale.mT]


def _lu(scale: Array, factors: Array, *indices: Array) -> list[Array]:
    return [creation.tril(factors, k=-1) + creation.triu(factors * scale), *indices]


def _qr(scale: Array, q: Array, r: Array) -> list[Array]:
    return [q, r * scale]


class _Rule(NamedTuple):
    kinds: str  # of the dtypes that need scaling
    sizes: Callable[[Array], Array]  # a row for each matrix, with the size of each column
    restore: Callable[..., list[Array]]  # from the scale and the scaled matrix's results to the matrix's own


# QR squares the elements of a column for its norm. Elimination and substitution square only complex pivots.
_RULES = {
    "det": _Rule("c", _largest, _det),
    "inv": _Rule("c", _largest, _solution),
    "lu": _Rule("c", _largest, _lu),
    "qr": _Rule("fc", _largest, _qr),
    "slogdet": _Rule("c", _largest, _slogdet),
    "solve": _Rule("c", _largest, _solution),
    "solve_triangular": _Rule("c", _diagonal, _solution),
}
