"""NumPy's functions on float16, through the drop-in and through NumPy's own protocols, and random half types."""

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np
from arrayx import random
from arrayx._interop.numpy_ufuncs import UFUNCS
from tests.helpers import HALVES, assert_same, host

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# More elements than float16 can count.
M = (numpy.random.default_rng(0).standard_normal((300, 300)) / 4).astype("f2")
N = numpy.where(M > 0.5, numpy.float16("nan"), M)

CALLS = """sum(m) | mean(m) | mean(m, 1) | var(m) | std(m) | std(m, 1) | median(m, 0) | nanmean(n, 1) | nanvar(n, 1)
nanstd(n, 1) | nanmedian(n) | nanmax(n) | round(m, 1) | linalg.norm(m, axis=1) | fft.rfft(m) | fft.irfft(m) | dot(m, m)
matmul(m, m[0]) | vecdot(m, m) | clip(m, 0, 0.1) | add(m, m, dtype='f2') | add(m.astype('f4'), 1, dtype='f2')"""


def assert_near(got, expected, ulps):
    for ours, theirs in zip(*[x if isinstance(x, tuple) else (x,) for x in (got, expected)], strict=True):
        ours, theirs = host(ours), numpy.asarray(theirs)
        assert ours.dtype == theirs.dtype
        numpy.testing.assert_allclose(ours.astype(complex), theirs, rtol=ulps * 2.0**-10, atol=ulps * 2.0**-20)


@pytest.mark.parametrize("call", CALLS.replace("\n", " | ").split(" | "))
def test_functions(device, call):
    expected = eval(f"np.{call}", {"np": numpy, "m": M, "n": N})
    for module, own in ((np, np.array), (numpy, xp.asarray)):
        assert_near(eval(f"np.{call}", {"np": module, "m": own(M), "n": own(N)}), expected, 2)


@pytest.mark.parametrize("ufunc", [f for f in UFUNCS if "e" in "".join(f.types) and not f.signature], ids=str)
def test_ufuncs(ufunc):
    every = numpy.arange(1 << 16, dtype="u2").view("f2")
    x = every[numpy.isfinite(every) & (every != 0)]
    y = numpy.random.default_rng(0).permutation(
        numpy.arange(x.size, dtype="i4") % 60 - 30 if ufunc is numpy.ldexp else x
    )
    args = (x, y)[: ufunc.nin]
    with xp.default_device("cpu"):
        assert_near(getattr(np, ufunc.__name__)(*map(np.array, args)), ufunc(*args), 1)
        assert_near(ufunc(*map(xp.asarray, args)), ufunc(*args), 1)


def test_arithmetic_stays_on_the_device(device):
    with xp.counters() as counts:
        x = np.array(M)
        y = np.exp(x) * x + np.deg2rad(x) - x.mean()
    assert (counts.fallbacks, y.dtype, type(y)) == (0, np.float16, np.ndarray)
    assert np.sqrt(np.arange(3, dtype="u1")).dtype == np.float16


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_random_numbers(device, dtype):
    unit, levels = host(random.default_rng(0).random(50_000, dtype)), 2 / xp.finfo(dtype).eps
    assert unit.dtype == dtype and numpy.unique(unit.astype(float) * levels).tolist() == list(range(int(levels)))
    draws = {"uniform": ((-60_000, 60_000), xp.float32), "normal": ((1, 2), xp.float64), "exponential": ((3,), None)}
    for name, (parameters, wide) in draws.items():
        got, expected = (getattr(random.default_rng(0), name)(*parameters, 99, dtype=t) for t in (dtype, wide))
        assert_same(got, host(xp.astype(expected, dtype)))
    assert random.default_rng(0).choice(3, 5, p=xp.full(3, 1 / 3, dtype=dtype)).shape == (5,)
