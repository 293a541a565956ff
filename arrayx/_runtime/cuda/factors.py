"""The LU factorisation and triangular solves in CuPy, on its current device."""

import warnings
from functools import lru_cache
from importlib.resources import files
from math import prod

import cupy
import numpy as np
from cupyx.scipy import linalg

from arrayx._runtime.base import Buffer
from arrayx._runtime.cuda import loading
from arrayx._runtime.cuda.entry import BLOCK


@lru_cache(maxsize=16)
def _permutation(device: int) -> loading.Function:
    return loading.Function(files(__package__).joinpath("permutation.cuh").read_text(), device)


def lu(x: Buffer) -> tuple[Buffer, ...]:
    batch, rows, swaps = x.shape[:-2], x.shape[-2], min(x.shape[-2:])
    factors = cupy.empty(x.shape, x.dtype)
    pivots, order = cupy.empty((*batch, swaps), np.int32), cupy.empty((*batch, rows), np.int32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Diagonal number", RuntimeWarning)  # a singular matrix has factors too
        for index in np.ndindex(batch):
            factors[index], pivots[index] = linalg.lu_factor(x[index], check_finite=False)
    matrices = prod(batch)
    _permutation(x.device.id)(-(-matrices // BLOCK), pivots.data.ptr, order.data.ptr, matrices, swaps, rows)
    return factors, pivots, order


def solve_triangular(a: Buffer, b: Buffer, **flags: bool) -> tuple[Buffer]:
    return (cupy.ascontiguousarray(linalg.solve_triangular(a, b, **flags)),)
