"""Library calls, written once against a namespace: NumPy's, CuPy's or JAX's.

Callers have checked shapes and indices, promoted dtypes and dealt with empty operands. Each backend
overrides only the calls that its namespace gets wrong or lacks.
"""

from typing import Any

from numpy.linalg import LinAlgError

Native = Any

FAILURES = {
    "cholesky": "cholesky: expected a positive definite matrix, got one that is not",
    "inv": "inv: expected an invertible matrix, got a singular one; pinv accepts any matrix",
    "solve": "solve: expected an invertible matrix, got a singular one; pinv accepts any matrix",
}


def failure(name: str) -> LinAlgError:
    return LinAlgError(FAILURES.get(name, f"{name}: did not converge; check the input for NaN and infinity"))


class Library:
    def __init__(self, namespace: Any) -> None:
        self.xp = namespace

    def matmul(self, x: Native, y: Native) -> Native:
        return self.xp.matmul(x, y)

    def einsum(self, *operands: Native, subscripts: str) -> Native:
        return self.xp.einsum(subscripts, *operands, optimize=len(operands) > 1)

    def concat(self, *arrays: Native, axis: int) -> Native:
        return self.xp.concat(arrays, axis=axis)

    def stack(self, *arrays: Native, axis: int) -> Native:
        new_axis = (*[slice(None)] * axis, None)
        return self.concat(*[x[new_axis] for x in arrays], axis=axis)

    def gather(self, x: Native, *indices: Native, axis: int) -> Native:
        """Index the axes from `axis` on."""
        return x[(slice(None),) * axis + indices]

    def flatnonzero(self, mask: Native, *, size: int) -> Native:
        return self.xp.flatnonzero(mask)

    def sort(self, x: Native, *, axis: int, stable: bool) -> Native:
        return self.xp.sort(x, axis=axis, stable=stable)

    def argsort(self, x: Native, *, axis: int, stable: bool) -> Native:
        return self.xp.argsort(x, axis=axis, stable=stable)

    def searchsorted(self, ordered: Native, values: Native, *, side: str) -> Native:
        return self.xp.searchsorted(ordered, values, side=side).astype("int64", copy=False)

    def scan(self, x: Native, *, function: str, axis: int) -> Native:
        """`function` is "cumsum" or "cumprod"."""
        return getattr(self.xp, function)(x, axis=axis, dtype=x.dtype)

    def fft(self, x: Native, *, function: str, lengths: tuple[int, ...], axes: tuple[int, ...], norm: str) -> Native:
        """`function` is "fftn", "ifftn", "rfftn" or "irfftn"."""
        return getattr(self.xp.fft, function)(x, s=lengths, axes=axes, norm=norm)

    def cholesky(self, x: Native) -> Native:
        return self.xp.linalg.cholesky(x)

    def inv(self, x: Native) -> Native:
        return self.xp.linalg.inv(x)

    def solve(self, a: Native, b: Native) -> Native:
        return self.xp.linalg.solve(a, b)

    def det(self, x: Native) -> Native:
        return self.xp.linalg.det(x)

    def slogdet(self, x: Native) -> Native:
        return self.xp.linalg.slogdet(x)

    def eigh(self, x: Native) -> Native:
        return self.xp.linalg.eigh(x)

    def eigvalsh(self, x: Native) -> Native:
        return self.xp.linalg.eigvalsh(x)

    def eig(self, x: Native) -> Native:
        return self.xp.linalg.eig(x)

    def eigvals(self, x: Native) -> Native:
        return self.xp.linalg.eigvals(x)

    def qr(self, x: Native, *, mode: str) -> Native:
        return self.xp.linalg.qr(x, mode=mode)

    def svd(self, x: Native, *, full_matrices: bool) -> Native:
        return self.xp.linalg.svd(x, full_matrices=full_matrices)

    def svdvals(self, x: Native) -> Native:
        return self.xp.linalg.svdvals(x)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)
