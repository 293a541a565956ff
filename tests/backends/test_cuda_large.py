"""Library calls on `cuda` beyond the reach of 32-bit indices."""

import os

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import assert_same, needs_gpu

pytestmark = needs_gpu

SIZE = 2**31 + 1000
really_large = pytest.mark.skipif("ARRAYX_TEST_LARGE" not in os.environ, reason="set ARRAYX_TEST_LARGE; needs 70 GiB")


@pytest.fixture(autouse=True)
def on_gpu():
    with xp.default_device("cuda:0"):
        yield


def scattered(m, x, key):
    x[key] = m.flip(x[key]) + 1
    return x


CALLS = {
    "scan of a vector": lambda m, x: m.cumulative_sum(m.reshape(x, (-1,))),
    "scan along the longest axis": lambda m, x: m.cumulative_prod(x[::-1], axis=1),
    "scan across it": lambda m, x: m.cumulative_sum(x, axis=2),
    "nonzero": lambda m, x: m.stack(m.nonzero(x > 1)),
    "mask": lambda m, x: x[x > 1],
    "gather": lambda m, x: x[::-1][:, m.asarray([[8], [0]]), m.asarray([1, 3, 3])],
    "take": lambda m, x: m.take(x, m.asarray([8, 0, 8]), axis=1),
    "scatter": lambda m, x: scattered(m, x, (slice(None), m.asarray([7, 2]))),
    "stacked product": lambda m, x: x @ x[0].T,
    "long inner axis": lambda m, x: m.reshape(x, (3, -1)) @ m.reshape(x, (-1, 3)),
    "vector product": lambda m, x: m.reshape(x, (-1,)) @ m.reshape(x, (-1,)),
    "vector and stack": lambda m, x: x[0, :, 0] @ x,
}


@pytest.mark.parametrize("name", CALLS)
def test_calls_in_pieces_agree_with_numpy(name, monkeypatch):
    monkeypatch.setattr("arrayx._runtime.cuda.large.MOST_ELEMENTS", 20)
    x = np.random.default_rng(0).integers(1, 4, (3, 9, 4))
    assert_same(CALLS[name](xp, xp.asarray(x)), CALLS[name](np, x))


def sparse(dtype, size=SIZE):
    xp.extend.clear_caches()
    x = xp.zeros(size, dtype=dtype)
    x[0], x[-2] = 1, 2
    return x


@really_large
@pytest.mark.parametrize("dtype", [xp.int8, xp.float32])
def test_scans(dtype):
    x = sparse(dtype)
    sums = xp.cumulative_sum(x, dtype=dtype)
    assert [int(sums[k]) for k in (0, 2**31, -3, -2, -1)] == [1, 1, 1, 3, 3]
    del sums
    assert xp.cumulative_sum(xp.reshape(x, (2, -1)), axis=0, dtype=dtype)[:, -2].tolist() == [0, 2]


@really_large
def test_indexing():
    x = sparse(xp.int8, 2 * SIZE)
    assert xp.nonzero(x)[0].tolist() == [0, x.size - 2] and x[x > 0].tolist() == [1, 2]
    x[xp.asarray([x.size - 3, 1])] = xp.asarray([5, 6], dtype=xp.int8)
    assert x[xp.asarray([x.size - 2, x.size - 3, 1])].tolist() == [2, 5, 6] and x[-3:].tolist() == [5, 2, 0]


@really_large
def test_sort_and_search():
    ordered = xp.sort(sparse(xp.int8))
    assert ordered[-3:].tolist() == [0, 1, 2]
    assert xp.searchsorted(ordered, xp.asarray([1, 2], dtype=xp.int8)).tolist() == [SIZE - 2, SIZE - 1]


@really_large
def test_argsort():
    assert xp.argsort(sparse(xp.int8))[-3:].tolist() == [SIZE - 1, 0, SIZE - 2]


@really_large
def test_sorting_rows():
    rows = xp.sort(xp.reshape(sparse(xp.int8), (2, -1)), axis=1)
    assert rows[:, -2:].tolist() == [[0, 1], [0, 2]]


@really_large
def test_products():
    x = xp.reshape(sparse(xp.float32), (-1, 2))
    assert (x @ xp.asarray([[3, 4], [5, 6]], dtype=xp.float32))[:: x.shape[0] - 1].tolist() == [[3, 4], [6, 8]]


@really_large
def test_einsum():
    assert xp.einsum("ij->j", xp.reshape(sparse(xp.int8), (-1, 8))).tolist() == [1, 0, 0, 0, 0, 0, 2, 0]


@really_large
def test_fft():
    assert xp.fft.rfft(xp.reshape(sparse(xp.float32), (-1, 8)))[-1, 0].item() == 2


@really_large
@pytest.mark.parametrize("solves", [False, True], ids=["cholesky", "solve"])
def test_factorisations(solves):
    xp.extend.clear_caches()
    side = 46_400
    x = 4 * xp.eye(side, dtype=xp.float32)
    if solves:
        assert xp.linalg.solve(x, xp.ones(side, dtype=xp.float32))[-2:].tolist() == [0.25, 0.25]
    else:
        assert xp.linalg.cholesky(x)[-1, -2:].tolist() == [0, 2]
