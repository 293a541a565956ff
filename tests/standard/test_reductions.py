"""Reductions, alone and fused with what comes before and after them."""

import math

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DTYPES, assert_close, assert_same

SHAPES = [(7,), (5, 3), (70_001,), (300, 257), (3, 40_000), (40_000, 3), (17, 129, 33), (2, 1, 131_072)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_axis(device, shape):
    a = np.random.default_rng(0).integers(-50, 50, shape).astype(np.float32)
    x = xp.asarray(a)
    for axis in (None, *range(a.ndim), *[(0, 2)] * (a.ndim == 3)):
        names = ["sum", "max", "any"] + ["argmin"] * (not isinstance(axis, tuple))
        for name in names:
            assert_same(getattr(xp, name)(x + 1, axis=axis), getattr(np, name)(a + 1, axis=axis))
    assert_same(xp.min(x.T[::-1], axis=0, keepdims=True), a.T[::-1].min(axis=0, keepdims=True))
    assert_same(xp.argmax(x.T), np.argmax(a.T))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype(device, dtype):
    a = np.random.default_rng(1).integers(0, 3, (37, 5)).astype(dtype)
    names = ["sum", "prod", "max", "min", "argmax", "argmin", "all", "count_nonzero", "mean", "var"]
    for name, x in zip(names, xp.block_until_ready(*[getattr(xp, name)(xp.asarray(a), axis=0) for name in names])):
        assert_close(x, getattr(np, name)(a, axis=0))
    assert_close(
        xp.cumulative_sum(xp.asarray(a), axis=0, include_initial=True),
        np.cumulative_sum(a, axis=0, include_initial=True),
    )


@pytest.mark.parametrize("shape", [(6, 5), (700, 128), (5, 16_385), (9000, 10)], ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_reduce_then_broadcast(device, shape, axis):
    def normalise(m, x):
        e = m.exp(x - m.max(x, axis=axis, keepdims=True))
        p = e / m.sum(e, axis=axis, keepdims=True)
        return (p - m.mean(p, axis=axis, keepdims=True)) * m.std(x, axis=axis, keepdims=True), m.sum(
            p * x, axis=axis
        ) + 1

    a = np.random.default_rng(2).standard_normal(shape)
    for x, expected in zip(xp.block_until_ready(*normalise(xp, xp.asarray(a))), normalise(np, a)):
        assert_close(x, expected, atol=1e-12)


@pytest.mark.parametrize("length", [2, 3, 12, 100, 255, 257, 512, 516, 2047, 2049, 4096, 4100])
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_rows_around_the_length_that_registers_hold(device, dtype, length):
    def results(m, x, weights):
        centred = x - m.min(x, axis=1, keepdims=True)
        scaled = (centred - m.max(centred * weights, axis=1, keepdims=True)) * weights + x
        return scaled, m.argmax(x[:, ::-1] * 2, axis=1), m.sum(x[:, None, :] * x[:3], axis=2)

    rng = np.random.default_rng(4)
    a, weights = rng.integers(-5, 5, (37, length)).astype(dtype), rng.integers(1, 4, length).astype(dtype)
    for x, expected in zip(results(xp, xp.asarray(a), xp.asarray(weights)), results(np, a, weights)):
        assert_same(x, expected)


@pytest.mark.parametrize("length", [4097, 4098, 16_383, 300_003])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_last_elements_of_long_odd_rows(device, dtype, length):
    def results(m, x, shifts):
        table, doubled = x[None, :] + shifts[:, None], x * 2
        return m.sum(table, axis=1), m.argmax(table, axis=1), x - m.max(x, keepdims=True), doubled, m.sum(doubled)

    a, shifts = np.random.default_rng(5).integers(-5, 5, length).astype(dtype), np.arange(5, dtype=dtype)
    a[-1] = 9
    for x, expected in zip(xp.block_until_ready(*results(xp, *map(xp.asarray, (a, shifts)))), results(np, a, shifts)):
        assert_same(x, expected)


@pytest.mark.parametrize("axis", [0, None])
def test_long_float32_variances(device, axis):
    a = np.random.default_rng(6).standard_normal((2**17, 4)).astype(np.float32)
    a[0, 0], a[:, 1], a[:, 2] = 1e6, a[:, 1] + 1e3, a[:, 2] * 1e-10  # an outlier first, a far mean, tiny values
    for view in (a, a[::-1, 1:]):
        expected = view.astype(np.float64).var(axis, ddof=1, keepdims=True).astype(np.float32)
        assert_close(xp.var(xp.asarray(view), axis=axis, correction=1, keepdims=True), expected)
    assert_close(xp.std(xp.asarray(a)[::-2].T, axis=1), a[::-2].astype(np.float64).std(0).astype(np.float32))
    assert float(xp.max(xp.var(xp.asarray(np.full_like(a, 2.5)), axis=axis))) == 0
    for position in (0, 7):
        b = a.copy()
        b[position] = np.inf
        assert bool(xp.all(xp.isnan(xp.var(xp.asarray(b), axis=axis))))


def test_a_reduction_broadcast_along_the_other_axis(device):
    a = np.arange(90_000.0).reshape(300, 300)
    x = xp.asarray(a)
    assert_same(x - xp.sum(x, axis=1), a - a.sum(axis=1))


@pytest.mark.parametrize("size", [5, 200_001])
def test_nan_and_infinity(device, size):
    a = np.zeros(size, np.float32)
    a[[size // 2, -1]] = np.nan
    x = xp.asarray(a) * 2 + 1
    assert math.isnan(xp.max(x)) and math.isnan(xp.min(x))
    assert int(xp.argmax(x)) == int(xp.argmin(x)) == size // 2
    infinite = xp.full(size, math.inf) * 2
    assert (float(xp.min(infinite)), int(xp.argmin(infinite)), int(xp.argmax(-infinite))) == (math.inf, 0, 0)


def test_empty(device):
    x = xp.zeros((0, 3))
    assert_same(xp.sum(x, axis=0), np.zeros(3))
    assert_same(xp.prod(x), 1.0)
    assert xp.max(x, axis=1).shape == (0,)
    assert bool(xp.all(x)) and not xp.any(x) and math.isnan(xp.mean(x))
    with pytest.raises(ValueError, match="max: expected at least one element"):
        xp.max(x, axis=0)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1:-1, 2:, 3:-2],
        lambda x: x[:, :, ::2],
        lambda x: x[::2, 1:],
        lambda x: x.reshape(-1)[5:-3],
        lambda x: x.reshape(-1, 61)[:, 1:].T,
        lambda x: x.transpose(2, 0, 1),
        lambda x: x[:, None, 3:, 1:] + x[:, :2, None, 1:],
    ],
    ids=["inner", "stepped", "rows", "unaligned", "transposed", "permuted", "broadcast"],
)
@pytest.mark.parametrize("dtype", [np.int8, np.float64])
def test_large_views_are_read_where_they_lie(device, view, dtype):
    a = np.random.default_rng(3).integers(-5, 5, (67, 71, 61)).astype(dtype)

    def results(m, x):
        y = view(x)
        return y * 2 + 1, m.sum(y * y + 1, axis=0), m.argmax(y * 2 + 1, axis=-1), m.argmin(y * 2 + 1)

    for x, expected in zip(results(xp, xp.asarray(a)), results(np, a)):
        assert_same(x, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (70_001, 2)], ids=str)
def test_negative_zeros_sum_to_zero(device, shape, dtype):
    x = xp.asarray(-np.zeros(shape, dtype))
    for axis in (None, 0, 1, ()):
        total = xp.sum(x, axis=axis)
        for part in (total.real, total.imag):
            assert_same(part, np.zeros(total.shape, part.dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint64", "bool"])
@pytest.mark.parametrize("length", [1, 3, 15, 16, 17, 100, 5000])
def test_the_first_extreme_or_nan_is_found_in_rows_of_any_length(dtype, length):
    rng = np.random.default_rng(length)
    a = rng.integers(0, 2 + length // 3, (150, length)).astype(dtype)
    if a.dtype.kind == "f":
        for value in (np.nan, np.inf, -np.inf, -0.0):
            a[rng.integers(150, size=90), rng.integers(length, size=90)] = value
    x = xp.asarray(a, device="cpu")
    for name in ("argmax", "argmin"):
        assert_same(getattr(xp, name)(x, axis=1), getattr(np, name)(a, axis=1))
