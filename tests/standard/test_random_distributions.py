"""The distributions that are built on gamma and normal variates, and those of counts."""

import numpy as np
import pytest
from scipy import stats

import arrayx as xp
from arrayx.random import default_rng
from tests.helpers import DEVICES, host

N = 5000


@pytest.mark.parametrize(
    "method, args, law",
    [
        ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
        ("chisquare", (3,), stats.chi2(3)),
        ("standard_t", (2.5,), stats.t(2.5)),
        ("beta", (2, 5), stats.beta(2, 5)),
        ("beta", (0.02, 0.7), stats.beta(0.02, 0.7)),
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_continuous_laws(device, method, args, law):
    sample = getattr(default_rng(1), method)(*args, size=N, device=device)
    assert sample.device == xp.Device(device) and stats.kstest(host(sample), law.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    "method, args, law",
    [
        ("binomial", (7, 0.3), stats.binom(7, 0.3)),
        ("binomial", (10**6, 0.9), stats.binom(10**6, 0.9)),
        ("poisson", (0.4,), stats.poisson(0.4)),
        ("poisson", (250,), stats.poisson(250)),
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_counts(device, method, args, law):
    sample = host(getattr(default_rng(2), method)(*args, size=N, device=device))
    spread = law.cdf(sample - 1) + law.pmf(sample) * np.random.default_rng(0).random(N)  # uniform, if the law holds
    assert sample.dtype == np.int64 and stats.kstest(spread, "uniform").pvalue > 0.001


@pytest.mark.parametrize(
    "args",
    [(0.01,), (9.99,), (10,), (37.5,), (1e6,), (19, 0.5), (20, 0.5), (101, 0.9), (5000, 0.3), (2**51, 2.0**-47)],
    ids=str,
)
def test_each_count_comes_as_often_as_it_should(args):
    method, law = ("poisson", stats.poisson(*args)) if len(args) == 1 else ("binomial", stats.binom(*args))
    with xp.default_device("cpu"):
        sample = host(getattr(default_rng(6), method)(*args, size=1_000_000))
    ends = np.unique(law.ppf(np.r_[1e-5, 1e-4, np.linspace(0.001, 0.999, 200), 1 - 1e-5]))
    expected = np.diff(np.r_[0, law.cdf(ends), 1]) * sample.size
    found = np.bincount(np.searchsorted(ends, sample), minlength=expected.size)
    assert stats.chisquare(found[expected > 0], expected[expected > 0]).pvalue > 0.001


def test_huge_means_keep_their_spread(device):
    rng = default_rng(7)
    for sample, variance in (rng.poisson(2**52, N), 2**52), (rng.binomial(2**53, 0.5, N), 2**51):
        assert stats.kstest((host(sample) - 2**52) / variance**0.5, "norm").pvalue > 0.001


def test_small_and_large_means_side_by_side(device):
    means = np.repeat([[0.5, 9.0, 11.0, 4000.0]], 20_000, axis=0)
    given, rng = xp.asarray(means), default_rng(8)
    for sample in rng.poisson(given), rng.binomial(100_000, given / 100_000):
        assert (abs((host(sample) - means).mean(axis=0)) < 4 * np.sqrt(means[0] / len(means))).all()


def test_counts_that_are_certain():
    rng = default_rng(3)
    assert rng.binomial(xp.asarray([0, 0, 9, 9]), xp.asarray([0, 1, 0, 1])).tolist() == [0, 0, 0, 9]
    assert rng.poisson(0, 3).tolist() == [0, 0, 0] and rng.poisson(size=0).shape == (0,)


def test_vectors():
    rng, cov = default_rng(4), np.array([[4, 2, 6], [2, 2, 4], [6, 4, 10.0]])  # the third is the sum of the others
    shares = host(rng.dirichlet([1, 2, 0.5], N))
    assert np.allclose(shares.sum(1), 1) and stats.kstest(shares[:, 1], stats.beta(2, 1.5).cdf).pvalue > 0.001
    assert np.allclose(host(rng.dirichlet([1e-4] * 2, 50)).sum(1), 1)
    points = host(rng.multivariate_normal([1, 2, 3], cov, N))
    assert np.allclose(np.cov(points.T), cov, rtol=0.1) and np.allclose(points @ [1, 1, -1], 0, atol=1e-5)
    assert stats.kstest(points[:, 0], stats.norm(1, 2).cdf).pvalue > 0.001


def test_shuffle_writes_a_permutation_through_a_view(device):
    table = xp.reshape(xp.arange(40), (2, 20))
    expected = host(default_rng(5).permutation(table[:, 5:], axis=1))
    default_rng(5).shuffle(table[:, 5:], axis=1)
    assert table[:, 5:].tolist() == expected.tolist() and table[0, :5].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "method, args",
    [
        ("lognormal", (0, -1)),
        ("chisquare", (0,)),
        ("standard_t", (np.nan,)),
        ("beta", (1, [1, 0])),
        ("binomial", (1.5, 0.5)),
        ("binomial", (3, 1.5)),
        ("poisson", (np.inf,)),
        ("dirichlet", ([[1]],)),
        ("multivariate_normal", ([0, 0], [[1, 2], [2, 1]])),
        ("multivariate_normal", ([0, 0], [[1]])),
        ("shuffle", ([1, 2],)),
    ],
)
def test_bad_parameters(method, args):
    with pytest.raises((TypeError, ValueError), match=f"^{method}: expected"):
        getattr(default_rng(0), method)(*args)
