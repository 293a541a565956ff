"""Fusion does not change arithmetic, and the same code gives the same bits."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DEVICES, assert_close, assert_same, host

EXPRESSIONS = [
    lambda m, a, b, c: a * b - c * a,
    lambda m, a, b, c: a * b + c,
    lambda m, a, b, c: (a / b) / c + a / 49.0,
    lambda m, a, b, c: (a + 2.0**23) - 2.0**23,
    lambda m, a, b, c: m.sqrt(abs(a)) * m.sqrt(abs(a)) / m.max(b),
    lambda m, a, b, c: (a / (b - b)) * m.astype(c > 0, a.dtype),
    lambda m, a, b, c: -0.0 * abs(a) + 0.0,
    lambda m, a, b, c: m.astype(m.astype(a, m.float32), a.dtype) - a,
    lambda m, a, b, c: m.astype(a * 1000, m.int32) * 1_000_003 // 7 % 11,
]


@pytest.mark.parametrize("size", [5, 4096, 2**20])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_arithmetic_matches_numpy_bit_for_bit(device, dtype, size):
    inputs = np.random.default_rng(0).standard_normal((3, size)).astype(dtype)
    arrays = [xp.asarray(x) for x in inputs]
    for expression in EXPRESSIONS:
        with np.errstate(all="ignore"):
            assert_same(expression(xp, *arrays), expression(np, *inputs))


@pytest.mark.parametrize("shape", [(4096, 256), (1000, 77)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_fused_with_a_reduction_matches_too(device, dtype, shape):
    def normalise(m, a, b, c):
        x = a * b - c * a
        return m.sqrt(abs(x)) / m.max(x, axis=1, keepdims=True) * b + x

    inputs = np.random.default_rng(0).standard_normal((3, *shape)).astype(dtype)
    inputs[0, 1, 5] = np.nan
    if str(device).startswith(("cuda", "xla:gpu")):  # which keep subnormals
        inputs[0, 2] *= np.finfo(dtype).tiny
    assert_same(normalise(xp, *map(xp.asarray, inputs)), normalise(np, *inputs))


@pytest.mark.parametrize("name", [name for name in DEVICES if name.startswith(("cuda", "xla:gpu"))])
def test_float32_quotients_of_every_magnitude_on_a_gpu(name):
    rng = np.random.default_rng(3)
    a, b = rng.integers(0, 2**32, (2, 2**22), np.uint32).view(np.float32)
    odd, even = 2 * rng.integers(0, 2**11, 2**16) + 1, 2 * rng.integers(1, 2**11, 2**16)
    ties = np.float32(odd * even * 2.0**-150), np.float32(even)  # halfway between two subnormals
    special = np.float32([0, -0.0, 1, 3, np.inf, -np.inf, np.nan, 1e-45, 3.4e38])
    for x, y in ((a, b), ties, (a, np.float32(6)), (special[:, None], special)):
        with np.errstate(all="ignore"):
            assert_same(xp.asarray(x, device=name) / xp.asarray(y, device=name), x / y)


@pytest.mark.parametrize("name", [name for name in DEVICES if name.startswith(("cuda", "xla:gpu"))])
def test_float32_roots_of_every_magnitude_on_a_gpu(name):
    a = np.arange(0, 2**32, 1021, np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        assert_same(xp.sqrt(xp.asarray(a, device=name)), np.sqrt(a))


@pytest.mark.parametrize("function", ["sin", "cos"])
def test_an_element_does_not_depend_on_its_neighbours(device, function):
    a = np.random.default_rng(4).uniform(-1e5, 1e5, 2**18).astype(np.float32)
    a[4] = -0.0
    b = a.copy()
    b[1::4] = np.resize(np.float32([np.inf, 3e30, np.nan]), 2**16)
    first, second = (getattr(xp, function)(xp.asarray(x)) for x in (a, b))
    assert_same(first[::2], host(second)[::2])
    assert_same(first[4], getattr(np, function)(a[4]))
    with np.errstate(all="ignore"):
        assert_close(second, getattr(np, function)(b.astype(np.float64)).astype(np.float32), ulps=3)


def test_no_rewrite_hides_an_overflow(device):
    x = xp.asarray([900.0, -899.0])
    assert xp.log(xp.exp(x)).tolist() == [np.inf, -np.inf]
    assert np.isnan(float(xp.exp(x[0]) * xp.exp(x[1])))


@pytest.mark.parametrize("shape", [(2**20,), (2**18, 4), (4, 2**18), (2**14, 3), (1024, 1024), (64, 4099, 4)])
def test_float32_sums_are_accurate_along_each_axis(device, shape):
    x = xp.asarray(np.full(shape, 0.3, np.float32))
    for axis in (*range(len(shape)), None):
        count = x.size if axis is None else shape[axis]
        for total in (xp.sum(x, axis=axis), xp.sum(x * 1.0, axis=axis)):
            np.testing.assert_allclose(host(total), count * float(np.float32(0.3)), rtol=2e-6)


def test_every_repeat_gives_the_same_bits(device):
    x = xp.asarray(np.random.default_rng(1).standard_normal((1024, 1024)).astype(np.float32))

    def run():
        y = xp.exp(x) * xp.sin(x)
        results = [xp.sum(y), xp.sum(y, axis=0), xp.std(y, axis=1), xp.cumulative_sum(y.ravel()), x[:64] @ y, y]
        return [host(result).tobytes() for result in results]

    first = run()
    assert all(run() == first for _ in range(4))


def test_where_a_region_is_cut_does_not_change_an_inexact_function(device):
    x = xp.asarray(np.random.default_rng(2).standard_normal(2**17))
    assert_same(xp.tanh((x * 2).block_until_ready()).block_until_ready() + 1, host(xp.tanh(x * 2) + 1))


def test_float32_products_keep_all_their_bits(device):
    a = np.full((256, 256), 1 + 2.0**-20, np.float32)
    assert_same(xp.asarray(a) @ xp.eye(256, dtype=xp.float32), a)
