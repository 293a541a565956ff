"""Keeping matrices within the range of a GPU's solvers, some of which square elements that LAPACK would not.

Columns are divided by powers of two, which rounds nothing and changes no choice of pivot.
"""

import numpy as np

from arrayx._core import dispatch
from arrayx._core.array import Array
from arrayx._ir.device import is_gpu
from arrayx._standard import elementwise, statistical
from arrayx._standard.searching import where


def squares_norms(x: Array) -> bool:
    """Whether the QR factorisation of `x` needs this."""
    return is_gpu(x.device)


def squares_pivots(x: Array) -> bool:
    """Whether elimination and substitution with `x` need this."""
    return x.dtype.kind == "c" and is_gpu(x.device)


def scales(sizes: Array) -> Array:
    """1 for a size whose square fits with room to spare, and for others a power of two near it."""
    info = np.finfo(sizes.dtype)
    tiny, safe = float(info.tiny), 2.0 ** (info.maxexp // 4)
    words = dispatch.elementwise("bitcast_i", elementwise.clip(sizes, tiny, 1 / tiny))
    powers = dispatch.elementwise("bitcast_f", words >> info.nmant << info.nmant)
    return where((sizes > safe) | (sizes < 1 / safe), powers, 1)


def column_scales(x: Array) -> Array:
    """A row of divisors for each matrix."""
    return scales(statistical.max(abs(x), axis=-2, keepdims=True))
