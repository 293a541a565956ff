"""`polyfit` in a stretch. NumPy builds its matrix in rows of a few elements, which takes longer than solving it."""

from functools import cache
from typing import Any

import numpy as np
from numpy.lib._polynomial_impl import polyfit
from numpy.linalg._linalg import lstsq

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.stretches.accumulating import accumulate

_EPSILON = np.finfo(float).eps


def fit(x: Any, y: Any, degree: int) -> Any:
    """For two vectors of float64. Each power of `x` lies in one piece, as LAPACK wants it."""
    if len(x) != len(y) or not 0 < degree < len(x):
        raise Refusal("it fits a polynomial to too few points")
    powers = np.empty((degree + 1, len(x)))
    powers[-1], powers[-2] = 1, x + 0.0
    for k in reversed(range(degree - 1)):
        np.multiply(powers[k + 1], powers[-2], powers[k])
    scale = np.sqrt([accumulate(power * power, None, False)[-1] for power in powers])  # NumPy adds row after row
    if not (np.isfinite(scale).all() and scale.all() and np.isfinite(y).all()):  # LAPACK would print a complaint
        raise Refusal("it fits a polynomial to values that are not finite")
    powers /= scale[:, None]
    coefficients, _, rank, _ = lstsq(powers.T, y + 0.0, len(x) * _EPSILON)
    if rank <= degree:
        raise Refusal("its fit is poorly conditioned, of which only NumPy can warn")
    return (coefficients / scale)[:]


@cache
def agrees() -> bool:
    x = np.sin(np.arange(300.0))
    return all(fit(x, np.exp(x), degree).tobytes() == polyfit(x, np.exp(x), degree).tobytes() for degree in (1, 2, 8))
