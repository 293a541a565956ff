"""Products of a tall, narrow matrix and a vector, as in a linear model and its gradient.

BLAS shares a long vector times such a matrix among its threads by columns, so that they fetch the same rows and fight
over the cache lines of the result. And after any product its threads spin, on the cores that ours need next. So it
gets bands of rows, too small for it to share, from our own threads.
"""

from collections.abc import Iterator

import numpy as np

from arrayx._backends.host import memory, workers
from arrayx._ir.dtypes import QUIET

_COLUMNS = range(16, 64)
_SMALLEST = 1 << 24  # bytes; a matrix that stays in the cache is better left whole
_BAND = 1 << 14  # elements
_BANDS_AT_ONCE = 64  # NumPy keeps the interpreter lock if a result has under 500 elements


def suits(vector: np.ndarray, matrix: np.ndarray) -> bool:
    tall = vector.ndim == 1 and matrix.ndim == 2 and matrix.nbytes >= _SMALLEST and matrix.shape[1] in _COLUMNS
    return tall and matrix.dtype.kind == "f" and matrix.flags.c_contiguous


def product(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Along the axis of `matrix` that is as long as `vector`."""
    length, columns = matrix.shape
    rows = _BAND // columns
    count = length // rows
    end = count * rows
    bands = matrix[:end].reshape(count, rows, columns)
    if len(vector) == columns:
        result = memory.allocate((length,), matrix.dtype)
        _multiply(bands, np.broadcast_to(vector[:, None], (count, columns, 1)), result[:end].reshape(count, rows, 1))
        result[end:] = matrix[end:] @ vector
        return result
    sums = np.empty((count + 1, columns), matrix.dtype)
    _multiply(vector[:end].reshape(count, 1, rows), bands, sums[:count, None])
    sums[count] = vector[end:] @ matrix[end:]
    total: np.ndarray = np.ascontiguousarray(sums.T).sum(axis=1)  # pairwise
    return total


def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    def work(starts: Iterator[int]) -> None:
        for start in starts:
            some = slice(start, start + _BANDS_AT_ONCE)
            QUIET.copy().run(np.matmul, left[some], right[some], out[some])

    workers.share(work, range(0, len(out), _BANDS_AT_ONCE))
