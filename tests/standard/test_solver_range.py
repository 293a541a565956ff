"""Solvers on matrices whose elements' squares overflow or vanish."""

import numpy as np
import pytest

import arrayx as xp
from arrayx import xla
from arrayx._standard import balancing
from tests.helpers import host

# Each result is proportional to the matrix `x`, which is `scale` times an ordinary one.
PROPORTIONAL = {
    "qr": lambda x, scale: abs(xp.linalg.qr(x).R),
    "svd": lambda x, scale: xp.linalg.svd(x).S,
    "svdvals": lambda x, scale: xp.linalg.svdvals(x),
    "eigh": lambda x, scale: xp.linalg.eigh(x).eigenvalues,
    "eigvalsh": lambda x, scale: xp.linalg.eigvalsh(x),
    "cholesky": lambda x, scale: xp.linalg.cholesky(x) * scale**0.5,
    "solve": lambda x, scale: xp.linalg.solve(x, x[..., ::-1]) * scale,
    "inv": lambda x, scale: xp.linalg.inv(x) * scale * scale,
    "slogdet": lambda x, scale: xp.exp(xp.linalg.slogdet(x).logabsdet / x.shape[-1]),
    "det": lambda x, scale: xp.linalg.det(xp.concat([x[..., :1], x[..., 1:] * (1 / scale)], axis=-1)),
    "lu": lambda x, scale: xp.triu(xla.lu(x).lu) + xp.tril(xla.lu(x).lu, k=-1) * scale,
    "solve_triangular": lambda x, scale: xla.solve_triangular(x, x) * scale,
}


def check(name, shape, dtype):
    rng = np.random.default_rng(0)
    a = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else 0)
    a = ((a + a.conj().mT) / 50 + np.eye(shape[-1])).astype(dtype)
    expected = host(PROPORTIONAL[name](xp.asarray(a, device="cpu"), 1.0))
    for sign in (1, -1):
        scale = 2.0 ** (sign * (np.finfo(dtype).maxexp * 5 // 8))
        got = host(PROPORTIONAL[name](xp.asarray(a * scale), scale)) * (1 / scale)
        np.testing.assert_allclose(got, expected, atol=1e4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", PROPORTIONAL)
@pytest.mark.parametrize("shape", [(4, 4), (8, 4, 4), (2, 40, 40)], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.complex128])
def test_huge_and_tiny_matrices(device, name, shape, dtype):
    check(name, shape, dtype)


@pytest.mark.parametrize("name", PROPORTIONAL)
def test_the_scaling_for_gpus_without_one(monkeypatch, name):
    monkeypatch.setattr(balancing, "is_gpu", lambda device: True)
    with xp.default_device("cpu"):
        check(name, (3, 5, 5), np.complex64)
