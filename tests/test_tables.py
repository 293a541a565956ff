"""Short reductions of tables that broadcasting makes, which `cuda` computes inside the kernel that uses them."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import assert_close, assert_same


def distances(m, a, b, **options):
    return m.sum((a[:, None, :] - b[None, :, :]) ** 2, axis=-1, **options)


def softened(m, a, b):
    d = distances(m, a, b)
    return (d - m.min(d, axis=1, keepdims=True)) * m.max(d, axis=1, keepdims=True)


def transposed_reuse(m, a, b):
    """An operand of the table has the result's shape, and lies along other axes."""
    square = a[:24, :1] + b[:24, 0]
    return square, m.max(square[None] * m.ones((24, 1, 1), dtype=a.dtype) + square[:, None], axis=2) + square


def written(m, a, b):
    out = m.zeros((a.shape[0] + 1, b.shape[0]), dtype=a.dtype)
    out[1:] = distances(m, a, b)[None]
    return out


PROGRAMS = {
    "stored": distances,
    "keepdims": lambda m, a, b: distances(m, a, b, keepdims=True) + 1,
    "nearest": lambda m, a, b: (m.argmin(distances(m, a, b), axis=1), m.argmax(distances(m, a, b), axis=0)),
    "total": lambda m, a, b: m.max(distances(m, a, b)),
    "weighted": lambda m, a, b: m.sum(distances(m, a, b) * b[:, 0], axis=1),
    "softened": softened,
    "computed operands": lambda m, a, b: m.min(distances(m, a * 2, b + 1), axis=1),
    "unaligned": lambda m, a, b: distances(m, a.reshape(-1)[1 : 1 - a.shape[1]].reshape(-1, a.shape[1]), b),
    "reversed": lambda m, a, b: m.min(distances(m, a[::-1, ::-1], b[::2]), axis=1),
    "first axis": lambda m, a, b: m.max(a.T[:, :, None] * b.T[:, None, :], axis=0),
    "middle axis": lambda m, a, b: m.min(a[:, :, None] - b.T, axis=1) * 2,
    "two lengths": lambda m, a, b: m.sum(distances(m, a, b) - distances(m, a[:, 1:], b[:, 1:]), axis=0),
    "dominated": lambda m, a, b: m.any(m.all(a[:, None] <= b, axis=-1), axis=1),
    "inside another": lambda m, a, b: m.max(distances(m, a[:40], b)[:, :, None] * a[0], axis=2),
    "reuse": transposed_reuse,
    "written": written,
    "counted": lambda m, a, b: m.sum(a[:, :1, None] * b[:, :1] + m.arange(5, dtype=a.dtype), axis=2),
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
@pytest.mark.parametrize(("length", "dtype"), [(3, np.float32), (16, np.float32), (6, np.float64), (32, np.int64)])
def test_agrees_with_numpy(device, program, length, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-4, 5, (rows, length)).astype(dtype) for rows in (701, 67))
    with xp.config(fuse="always"):
        got, expected = program(xp, xp.asarray(a), xp.asarray(b)), program(np, a, b)
        if isinstance(got, tuple):
            got, expected = (np.concatenate([np.ravel(x) for x in xs]) for xs in (xp.block_until_ready(*got), expected))
        np.testing.assert_array_equal(got, expected, strict=True)


def test_special_values(device):
    a, b = np.float32([[-0.0] * 4, [1, np.nan, 2, 3], [np.inf, 1, 2, 3]] * 100), np.ones((64, 4), np.float32)
    for name in ("sum", "prod", "max", "min"):
        assert_same(
            getattr(xp, name)(xp.asarray(a)[:, None] * xp.asarray(b), axis=2), getattr(np, name)(a[:, None] * b, axis=2)
        )


def test_inexact_terms(device):
    a, b = np.random.default_rng(1).uniform(1, 2, (2, 300, 8)).astype(np.float32)

    def result(m, a, b):
        return m.mean(m.sqrt(m.sum(m.sin(a[:, None] / b), axis=-1)), axis=1)

    assert_close(result(xp, xp.asarray(a), xp.asarray(b)), result(np, a, b), ulps=8)
