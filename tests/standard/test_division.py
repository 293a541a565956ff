"""Our own remainders and quotients on `cpu` have NumPy's bits."""

import operator

import numpy as np
import pytest

import arrayx as xp


def assert_as_numpy(op, a, b):
    """On whole arrays, with one operand a scalar, and in place."""
    for x, y in [(a, b), *[(a, b[k]) for k in range(0, len(b), 997)], (a[5], b)]:
        with np.errstate(all="ignore"):
            expected = op(x, y)
        ours = [xp.asarray(v, device="cpu") for v in (x, y)]
        found = [op(*ours)]
        if x.ndim:
            ours[0][1:] = op(ours[0][1:], ours[1][1:] if y.ndim else ours[1])
            found.append(ours[0][1:])
        for got in found:
            got, wanted = (np.asarray(v)[-len(a) + 1 :] for v in (got, expected))
            assert np.array_equal(got, wanted, equal_nan=True)
            assert np.array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


def reals(rng, dtype, count):
    info = np.finfo(dtype)
    special = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.tiny, -info.smallest_subnormal], dtype)
    return special, (rng.normal(size=count) * 2.0 ** rng.integers(-9, 9, count)).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_remainders(dtype):
    rng = np.random.default_rng(0)
    (special, a), (_, b) = reals(rng, dtype, 5000), reals(rng, dtype, 5000)
    multiples = b * rng.integers(-9, 9, 5000).astype(dtype)  # where the quotient rounds to a whole number
    tiny = np.finfo(dtype).tiny
    near = [np.nextafter(multiples, dtype(side)) for side in (-np.inf, np.inf)]
    tops = [a, multiples, *near, a * 2**20, a * 2.0**50, a * tiny, np.repeat(special, 10)]
    assert_as_numpy(operator.mod, np.concat(tops), np.concat([*[b] * 6, b * tiny, np.tile(special, 10)]))


@pytest.mark.parametrize("op", [operator.mod, operator.floordiv])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division(op, dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    bits = np.repeat(np.arange(1, info.bits), 256)  # so that some stretches hold only small numbers
    a, b = (rng.integers(info.min, info.max, len(bits), dtype) >> (info.bits - bits).astype(dtype) for _ in range(2))
    b = b >> rng.integers(0, bits).astype(dtype) | 1
    special = np.array([0, 1, -1, 2, info.min, info.max], dtype)
    tops = [a, a // b * b, a // b * b - 1, np.repeat(special, 6)]
    assert_as_numpy(op, np.concat(tops), np.concat([b, b, b, np.tile(special, 6)]))
