"""Library calls that differ under XLA. They are traced, so a failure is a flag among the results."""

from typing import Any

import jax.numpy as jnp
from jax import lax

from arrayx._ir.dtypes import widened
from arrayx._runtime.library import Library, Native


class XlaLibrary(Library):
    def __init__(self) -> None:
        super().__init__(jnp)

    def copy(self, x: Native) -> Native:
        return x

    def matmul(self, x: Native, y: Native) -> Native:
        return jnp.matmul(x, y, preferred_element_type=widened(x.dtype)).astype(x.dtype)

    def scatter(self, x: Native, values: Native, *indices: Native) -> Native:
        return x.at[indices].set(values, mode="promise_in_bounds")

    def flatnonzero(self, mask: Native, *, size: int) -> Native:
        flat = mask.ravel()
        order = jnp.arange(flat.size)
        # Each hit goes to its rank among the hits, and each miss to a place of its own past the end.
        places = jnp.where(flat, jnp.cumsum(flat, dtype="int64") - 1, size + order)
        return jnp.zeros(size, "int64").at[places].set(order, mode="drop", unique_indices=True)

    def fft(self, x: Native, *, function: str, lengths: tuple[int, ...], axes: tuple[int, ...], norm: str) -> Native:
        # XLA transforms at most three axes at once. The real transform belongs to the last axis.
        stages = [("ifft" if function[0] == "i" else "fft", n, axis) for n, axis in zip(lengths, axes, strict=True)]
        stages[-1] = (function[:-1], lengths[-1], axes[-1])
        for name, n, axis in stages[::-1] if function == "rfftn" else stages:
            if name == "irfft":
                x = _hermitian_half(x, n, axis)
            x = getattr(jnp.fft, name)(x, n=n, axis=axis, norm=norm)
        return x

    def cholesky(self, x: Native) -> Native:
        factor = lax.linalg.cholesky(x, symmetrize_input=False)
        return factor, (_has_nan(factor) & ~_has_nan(x)).any()

    def inv(self, x: Native) -> Native:
        return self.solve(x, jnp.broadcast_to(jnp.eye(x.shape[-1], dtype=x.dtype), x.shape))

    def solve(self, a: Native, b: Native) -> Native:
        lu, _, permutation = lax.linalg.lu(a)
        y = jnp.take_along_axis(b, permutation[..., None], axis=-2)
        y = lax.linalg.triangular_solve(lu, y, left_side=True, lower=True, unit_diagonal=True)
        return lax.linalg.triangular_solve(lu, y, left_side=True, lower=False), (_pivots(lu) == 0).any()

    def det(self, x: Native) -> Native:
        # jnp.linalg.det has closed forms for small matrices, which cancel.
        lu, swaps, _ = lax.linalg.lu(x)
        odd = (swaps != jnp.arange(x.shape[-1], dtype=swaps.dtype)).sum(axis=-1) % 2 == 1
        product = _pivots(lu).prod(axis=-1)
        return jnp.where((_pivots(lu) == 0).any(axis=-1), 0, jnp.where(odd, -product, product))

    def eigh(self, x: Native) -> Native:
        return jnp.linalg.eigh(x, UPLO="L", symmetrize_input=False)

    def eigvalsh(self, x: Native) -> Native:
        return self.eigh(x)[0]


def _has_nan(x: Any) -> Any:
    return jnp.isnan(x).any(axis=(-2, -1))


def _pivots(lu: Any) -> Any:
    return jnp.diagonal(lu, axis1=-2, axis2=-1)


def _hermitian_half(x: Any, n: int, axis: int) -> Any:
    """Drop the imaginary parts that a real signal's spectrum cannot have: cuFFT does not ignore them."""
    frequency = lax.broadcasted_iota("int64", x.shape, axis)
    return jnp.where((frequency == 0) | (2 * frequency == n), x.real.astype(x.dtype), x)
