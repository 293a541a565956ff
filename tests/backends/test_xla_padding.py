"""Loops whose lengths change compile only a few XLA programs, and padding changes no value."""

import numpy as np
import pytest

import arrayx as xp
from arrayx import extend
from tests.helpers import DEVICES, assert_close, assert_same, host


@pytest.fixture(autouse=True, params=[name for name in DEVICES if name.startswith("xla")])
def on_xla(request, monkeypatch):
    monkeypatch.setattr("arrayx._runtime.disk_cache.load", lambda key: None)  # which would hide compiles
    extend.clear_caches()
    with xp.default_device(request.param):
        yield


def eliminate(m, a, k):
    a[k + 1 :, k + 1 :] -= a[k + 1 :, k : k + 1] * a[k : k + 1, k + 1 :] / 64


def fill_backwards(m, a, k):
    a[:k:-1, 3] = m.arange(len(a) - 1 - k) * 2.0


def spread_rows(m, a, k):
    a[: k + 2, ::2] += a[1, 1::2] + m.max(a[: k + 2, 1::2], axis=1, keepdims=True)


def search(m, a, k):
    return m.argmin(abs(a[k:, 0]) + 1) * 100 + m.count_nonzero(a[k:, : k + 2] > 0) + m.all(a[k:, 1] > -8)


def extremes(m, a, k):
    return m.max(-abs(a[k:, k:]) - 1) + m.min(abs(a[: k + 2, 5]) + 1)


def total(m, a, k):
    return m.sum(a[k:, : k + 2] * 2) + m.prod(m.sign(a[k:, 7] + 0.5))


@pytest.mark.parametrize("step", [eliminate, fill_backwards, spread_rows, search, extremes, total])
def test_changing_lengths(step):
    a = np.random.default_rng(0).integers(-7, 8, (60, 60)).astype(float)
    x = xp.asarray(a)
    with xp.counters() as counts:
        for k in range(58):
            got, expected = step(xp, x, k), step(np, a, k)
            if expected is not None:
                assert_same(got, expected)
            assert_same(x, a)
    assert counts.compiles <= 8


def test_a_sum_has_the_same_bits_whatever_ran_before():
    a = np.random.default_rng(0).standard_normal(500)
    x = xp.asarray(a)
    first = host(xp.sum(x[:333]))
    assert_close(first, a[:333].sum())
    for k in range(300, 310):
        float(xp.sum(x[:k]))
    extend.clear_caches()
    assert_same(xp.sum(x[:333]), first)


def test_a_length_that_keeps_coming_gets_its_own_program():
    x = xp.zeros(1 << 20).block_until_ready()

    def compiles(lengths):
        with xp.counters() as counts:
            for n in lengths:
                x[-n:] += 1
                x.block_until_ready()
        return counts.compiles

    assert compiles(range(600_000, 600_008)) == 4
    assert compiles([600_007] * 8) == 1
    assert (float(x[-1]), float(x[-600_007]), float(x[-600_008])) == (16, 9, 0)
