"""`multivariate_normal` for the loop machine. NumPy factors and checks the same covariance again at every call."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy._core.multiarray import asarray, dot, ndarray
from numpy._core.numeric import allclose
from numpy.linalg._linalg import svd

_LONGEST = 64
_TOLERANCE = 1e-8  # NumPy's default


def draw(generator: Any, mean: Any, covariance: Any, size: Any = None) -> Any:
    """None, with nothing drawn, for arguments that are left to NumPy."""
    mean, covariance, is_legacy = asarray(mean), asarray(covariance), type(generator) is np.random.RandomState
    if mean.ndim != 1 or not 1 < mean.size <= _LONGEST or covariance.shape != (mean.size, mean.size):
        return None
    if {mean.dtype.kind, covariance.dtype.kind} - {"i", "f"} or max(mean.itemsize, covariance.itemsize) > 8:
        return None
    if size is not None and (type(size) is not int or size < 1):
        return None
    if (factor := _factor(covariance.astype(float).tobytes(), mean.size, is_legacy=is_legacy)) is None:
        return None
    normals = type(generator).standard_normal(generator, (size or 1, mean.size))
    drawn = (dot(normals, factor) if is_legacy else normals @ factor) + mean
    drawn = drawn[0] if size is None else drawn[:]
    return drawn if _gives_view(is_legacy=is_legacy) else drawn.copy()


@lru_cache(maxsize=16)
def _factor(entries: bytes, length: int, *, is_legacy: bool) -> Any:
    """None if NumPy might warn of the matrix."""
    covariance = ndarray((length, length), float, entries)
    if not np.isfinite(covariance).all():
        return None
    try:
        with np.errstate(all="raise"):
            left, values, right = svd(covariance)
            if not allclose(dot(right.T * values, right), covariance, rtol=_TOLERANCE, atol=_TOLERANCE):
                return None
            return np.sqrt(values)[:, None] * right if is_legacy else (left * np.sqrt(values)).T
    except (FloatingPointError, np.linalg.LinAlgError):
        return None


@cache
def _gives_view(*, is_legacy: bool) -> bool:
    generator = np.random.RandomState(0) if is_legacy else np.random.default_rng(0)
    return generator.multivariate_normal([0, 0], [[1, 0], [0, 1]]).base is not None
