"""A long vector times a tall, narrow matrix, as in the gradient of a linear model.

BLAS shares such a product among its threads by columns, so that they fetch the same rows and fight over the cache
lines of the result. Here it gets bands of rows, too small for it to share.
"""

from collections.abc import Iterator

import numpy as np

from arrayx._backends.host import workers
from arrayx._ir.dtypes import QUIET

_COLUMNS = range(16, 64)
_SMALLEST = 1 << 24  # bytes; a matrix that stays in the cache is better left whole
_BAND = 1 << 17  # elements
_BANDS_AT_ONCE = 32  # NumPy keeps the interpreter lock if a result has under 500 elements


def suits(vector: np.ndarray, matrix: np.ndarray) -> bool:
    tall = vector.ndim == 1 and matrix.ndim == 2 and matrix.nbytes >= _SMALLEST and matrix.shape[1] in _COLUMNS
    return tall and matrix.dtype.kind == "f" and matrix.flags.c_contiguous


def product(vector: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    columns = matrix.shape[1]
    rows = _BAND // columns
    count = len(vector) // rows
    end = count * rows
    weights, bands = vector[:end].reshape(count, 1, rows), matrix[:end].reshape(count, rows, columns)
    sums = np.empty((count + 1, columns), matrix.dtype)

    def work(starts: Iterator[int]) -> None:
        for start in starts:
            some = slice(start, min(start + _BANDS_AT_ONCE, count))
            QUIET.copy().run(np.matmul, weights[some], bands[some], sums[some, None])

    workers.share(work, range(0, count, _BANDS_AT_ONCE))
    sums[count] = vector[end:] @ matrix[end:]
    total: np.ndarray = np.ascontiguousarray(sums.T).sum(axis=1)  # pairwise
    return total
