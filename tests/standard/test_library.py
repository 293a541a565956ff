"""The functions that are not elementwise ops or reductions, against NumPy."""

import math

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DTYPES, assert_close, assert_same, host

RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((2, 2, 4, 4))
TALL = RNG.standard_normal((6, 3))
SPD = A @ A.mT + np.eye(4)
INTS = RNG.integers(0, 5, (3, 4))

CALLS = {
    "arange": lambda m, _: m.arange(-3, 20, 4),
    "arange float": lambda m, _: m.arange(0.1, 1, 0.07),
    "linspace": lambda m, _: m.linspace(-1.7, 3.3, 23, dtype=m.float32),
    "linspace whole": lambda m, _: m.linspace(0.0, 49.0, 50),
    "linspace narrow": lambda m, x: m.linspace(x(np.float32(0.11)), x(np.float32(0.93)), 11, dtype=m.float32),
    "eye": lambda m, _: m.eye(3, 5, k=1, dtype=m.int8),
    "full": lambda m, _: m.full((2, 3), 2j),
    "tril": lambda m, x: m.tril(x(A), k=-1),
    "meshgrid": lambda m, x: m.stack(m.meshgrid(x(INTS[0]), x(INTS[:, 0]))),
    "concat": lambda m, x: m.concat([x(INTS), x(A[0]), x(INTS[:0])]),
    "concat flat": lambda m, x: m.concat([x(INTS).T, x(A)], axis=None),
    "repeat": lambda m, x: m.repeat(x(INTS), 2, axis=0),
    "repeat each": lambda m, x: m.repeat(x(INTS), x(INTS[0]), axis=1),
    "roll": lambda m, x: m.roll(x(A), (1, -2), axis=(1, 2)),
    "tile": lambda m, x: m.tile(x(INTS), (2, 1, 3)),
    "pad": lambda m, x: m.pad(x(INTS), ((1, 0), (2, 3)), constant_values=7),
    **{
        f"pad {mode}": lambda m, x, mode=mode: m.pad(x(INTS), (5, 9), mode)
        for mode in ("edge", "reflect", "symmetric", "wrap")
    },
    "windows": lambda m, x: m.lib.stride_tricks.sliding_window_view(x(A), (2, 3), (1, 2)) + 1,
    "take_along_axis": lambda m, x: m.take_along_axis(x(A[0, :3]), x(INTS - 1), axis=1),
    "nonzero": lambda m, x: m.stack(m.nonzero(x(INTS))),
    "searchsorted": lambda m, x: m.searchsorted(x(np.sort(INTS.ravel())), x(INTS), side="right"),
    "isin": lambda m, x: m.isin(x(INTS), x(INTS[0, :2])),
    "diff": lambda m, x: m.diff(x(INTS), n=2, prepend=x(INTS[:, :1])),
    "cumulative_prod": lambda m, x: m.cumulative_prod(x(A), axis=1),
    "long scan": lambda m, x: m.cumulative_sum(m.ones(3000)),
    "matmul": lambda m, x: x(A) @ x(B[0]).mT,
    "matmul vector": lambda m, x: x(A[0, 0]) @ x(B),
    "matmul ints": lambda m, x: x(INTS) @ x(INTS).T,
    "matmul empty": lambda m, x: x(np.ones((2, 0))) @ x(np.ones((0, 2))),
    "tensordot": lambda m, x: m.tensordot(x(A), x(B), axes=([0, 2], [0, 1])),
    "vecdot": lambda m, x: m.vecdot(x(A + 1j * B), x(B), axis=-2),
    "einsum": lambda m, x: m.einsum("bij,bjk->ik", x(A), x(B)),
    "cholesky": lambda m, x: m.linalg.cholesky(x(SPD), upper=True),
    "cross": lambda m, x: m.linalg.cross(x(TALL), x(TALL[::-1])),
    "det": lambda m, x: m.linalg.det(x(A)),
    "slogdet": lambda m, x: m.stack(m.linalg.slogdet(x(A))),
    "diagonal": lambda m, x: m.linalg.diagonal(x(A), offset=-1),
    "eigvalsh": lambda m, x: m.linalg.eigvalsh(x(SPD)),
    "inv": lambda m, x: m.linalg.inv(x(A)),
    "matrix_power": lambda m, x: m.linalg.matrix_power(x(SPD), -3),
    "matrix_rank": lambda m, x: m.linalg.matrix_rank(x(TALL @ TALL.T)),
    "pinv": lambda m, x: m.linalg.pinv(x(TALL)),
    "solve": lambda m, x: m.linalg.solve(x(A), x(B[0, 0])),
    "svdvals": lambda m, x: m.linalg.svdvals(x(TALL)),
    **{f"norm {o}": lambda m, x, o=o: m.linalg.matrix_norm(x(A), ord=o) for o in ("fro", "nuc", 1, -2, math.inf)},
    **{f"vector norm {o}": lambda m, x, o=o: m.linalg.vector_norm(x(A), axis=1, ord=o) for o in (0, 3, -math.inf)},
    **{
        name: lambda m, x, name=name: getattr(m.fft, name)(x(A), n=6, norm="ortho")
        for name in ("fft", "ifft", "rfft", "ihfft")
    },
    **{
        name: lambda m, x, name=name: getattr(m.fft, name)(x(A + 1j * B))
        for name in ("irfft", "hfft", "fftn", "irfftn", "fftshift")
    },
    "rfftn": lambda m, x: m.fft.rfftn(x(A), s=(3, 5), axes=(2, 0)),
    "fftn to the shape, reversed": lambda m, x: m.fft.fftn(x(A[0] + 1j), s=A[0].shape, axes=(1, 0)),
    "fftfreq": lambda m, _: m.fft.fftfreq(7, d=0.5),
}


@pytest.mark.parametrize("name", CALLS)
def test_matches_numpy(device, name):
    x = CALLS[name](xp, xp.asarray)
    assert x.device == device
    assert_close(x, CALLS[name](np, np.asarray), ulps=64 * (x.dtype != xp.float32), atol=1e-13 * (x.dtype.kind in "fc"))


def test_factors_multiply_back(device):
    u, s, vh = xp.linalg.svd(xp.asarray(TALL), full_matrices=False)
    assert_close((u * s) @ vh, TALL, atol=1e-13)
    assert_close(xp.matmul(*xp.linalg.qr(xp.asarray(A))), A, atol=1e-13)
    for function, matrix in ((xp.linalg.eigh, SPD), (xp.linalg.eig, A)):
        values, vectors = function(xp.asarray(matrix))
        assert_close(xp.asarray(matrix) @ vectors, host(vectors * values[:, None, :]), atol=1e-12)


def test_a_small_determinant_does_not_cancel(device):
    assert float(xp.linalg.det(xp.asarray(30000 + np.diag([1, 2, 3]), dtype=xp.float32))) == pytest.approx(
        330_006, rel=2e-2
    )


@pytest.mark.parametrize("call", [xp.linalg.cholesky, xp.linalg.inv, lambda a: xp.linalg.solve(a, a)])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_failed_factorisation_raises(device, call, batch):
    with pytest.raises(np.linalg.LinAlgError):
        call(xp.ones((*batch, 2, 2)))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_solvers_return_or_raise_on_values_that_are_not_finite(device, bad):
    a = xp.asarray(SPD)
    a[0, 2, 1] = bad
    with pytest.raises(np.linalg.LinAlgError, match="NaN and infinity"):
        xp.linalg.svd(a)
    values = xp.linalg.eigh(a).eigenvalues
    assert xp.all(xp.isnan(values[0]))
    assert_close(values[1], np.linalg.eigvalsh(SPD[1]), atol=1e-12)
    assert_close(xp.linalg.solve(a, xp.ones(4))[1], np.linalg.solve(SPD[1], np.ones(4)), atol=1e-12)


@pytest.mark.parametrize("dtype", [xp.float32, xp.float64], ids=str)
@pytest.mark.parametrize("copies", [1, 3000])
def test_sorting_puts_nan_last_and_keeps_zeros_in_order(device, dtype, copies):
    a = np.tile(np.array([0.0, -math.nan, -0.0, 3, -math.inf, math.nan, 0.0, -1], dtype), copies)
    for values in (a, np.stack([a, a[::-1]])):
        assert_same(xp.argsort(xp.asarray(values)), np.argsort(values, stable=True))
        assert_same(xp.sort(xp.asarray(values)), np.sort(values, stable=True))
    assert_same(xp.searchsorted(xp.sort(xp.asarray(a)), xp.asarray(a[:8])), np.searchsorted(np.sort(a), a[:8]))
    assert xp.argsort(xp.asarray([1, 2, 1, 2]), descending=True).tolist() == [1, 3, 0, 2]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unique(device, dtype):
    a = INTS.astype(dtype)
    for x, expected in zip(xp.unique_all(xp.asarray(a)), np.unique(a, True, True, True)):
        assert_same(x, expected)


def test_unique_keeps_each_nan_and_merges_the_zeros(device):
    assert xp.unique_counts(xp.asarray([math.nan, 0.0, math.nan, -0.0, 6.0])).counts.tolist() == [2, 1, 1, 1]


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(3, 3, 5000), (200, 1, 130), (70, 4, 128)])
def test_products_with_a_short_inner_axis(device, dtype, shape):
    rng, (rows, inner, columns) = np.random.default_rng(0), shape
    a, b = (rng.integers(-9, 9, lengths).astype(dtype) for lengths in ((inner, rows), (inner, columns)))
    x, y = xp.asarray(a), xp.asarray(b)
    product = x.T @ y
    x[...], y[...] = 0, 0
    assert_same(product if device == "cpu" else product + False, a.T @ b + False)  # which settles the sign of 0


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex128"])
@pytest.mark.parametrize(
    "shapes",
    [((2, 3, 1, 4), (4, 5)), ((3, 4), (2, 4, 5)), ((2, 1, 3, 4), (6, 4, 5)), ((2, 3, 4), (4,)), ((4,), (2, 4, 5))],
)
def test_products_of_stacks_broadcast(device, dtype, shapes):
    a, b = (RNG.integers(1, 9, shape).astype(dtype) for shape in shapes)
    assert_same(xp.asarray(a) @ xp.asarray(b), a @ b)
    assert_same(xp.flip(xp.asarray(a)) @ xp.flip(xp.asarray(b)), np.flip(a) @ np.flip(b))


@pytest.mark.parametrize("shapes", [((2, 3, 4), (3, 4, 5)), ((2, 3, 4), (2, 5, 4)), ((2, 3, 4), (3, 4))])
def test_stacks_that_do_not_fit_are_refused(device, shapes):
    with pytest.raises(ValueError, match="matmul"):
        xp.ones(shapes[0]) @ xp.ones(shapes[1])
