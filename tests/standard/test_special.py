"""The special functions against SciPy, and against mpmath where SciPy loses digits."""

import mpmath
import numpy as np
import pytest
import scipy.special

import arrayx as xp
import arrayx.special as special
from tests.cuda_kernels import compiled_kernels
from tests.helpers import LARGE, assert_close, assert_same, host, needs_gpu, run_python
from tests.special_cases import CASES

# Far in the tails of the incomplete gamma functions, SciPy's own error passes 1e-12.
TOLERANCES = {"gammainc": 2e-12, "gammaincc": 2e-12}
# These share all but a flag with another, so their CUDA source is not compiled as well.
TWINS = ("betaincc", "gammaincc", "stdtr")


def assert_near(x, expected, rtol=1e-12):
    # The absolute tolerance allows for XLA flushing subnormals.
    np.testing.assert_allclose(host(x), expected, rtol=rtol, atol=1e-300, strict=True)


@pytest.mark.parametrize("case", CASES)
def test_matches_scipy(device, case):
    name, args = case.removesuffix("_of_two"), CASES[case]
    result = getattr(special, name)(*map(xp.asarray, args))
    assert result.device == device
    assert_near(result, getattr(scipy.special, name)(*args), TOLERANCES.get(name, 1e-12))


def _lower_gamma(a, x):
    return mpmath.exp(a * mpmath.log(x) - x - mpmath.loggamma(a + 1)) * mpmath.hyp1f1(1, a + 1, x, maxterms=10**6)


def _lower_beta(a, b, x):
    def density(t):
        return mpmath.exp((a - 1) * mpmath.log(t) + (b - 1) * mpmath.log1p(-t) - scale)

    scale, spread = mpmath.log(mpmath.beta(a, b)), mpmath.sqrt(a * b / (a + b) ** 3)
    return mpmath.quad(density, mpmath.linspace(x - 14 * spread, x, 15))


@pytest.mark.parametrize(
    ("name", "args", "exact"),
    [
        ("gammaln", [1 + 1e-12], mpmath.loggamma),
        ("gammaln", [2 - 1e-9], mpmath.loggamma),
        ("digamma", [1.4616321449683622], mpmath.digamma),
        ("digamma", [-0.504083008], mpmath.digamma),
        ("gammainc", [885.6, 230.0], _lower_gamma),
        ("gammainc", [1e7, 1e7 - 2e4], _lower_gamma),
        ("betainc", [3e10, 7e10, 0.300001], _lower_beta),
        ("betainc", [3e10, 7e10, 0.299999], _lower_beta),
        ("betainc", [3e10, 7e10, 0.29999], _lower_beta),
        ("betainc", [3e8, 7e8, 0.3], _lower_beta),
        ("betaincc", [1e-150, 1e250, 1e-252], lambda a, b, x: a * mpmath.e1(b * x)),
        ("stdtr", [1.0, -1e200], lambda df, t: mpmath.acot(-t) / mpmath.pi),
        ("stdtrit", [1.0, 1e-250], lambda df, p: -mpmath.cot(mpmath.pi * p)),
        ("stdtrit", [1.0, 0.5 + 1e-13], lambda df, p: -mpmath.cot(mpmath.pi * p)),
        ("zeta", [1 + 1e-14, 1e-15], mpmath.zeta),
    ],
)
def test_hard_points_match_mpmath(name, args, exact):
    with mpmath.workdps(40):
        assert_near(getattr(special, name)(*args), float(exact(*map(mpmath.mpf, args))))


def test_stdtrit_inverts_the_far_tails():
    df, p = np.meshgrid(np.geomspace(1.5, 1e6, 60), np.geomspace(1e-300, 0.4, 60))
    assert_near(special.stdtr(df, special.stdtrit(df, p)), p, rtol=1e-11)
    assert_same(special.stdtrit(3, [0, 1]), [-np.inf, np.inf])


@pytest.mark.parametrize("name", ["chdtr", "chdtrc"])
def test_chi_squared(name):
    df, x = np.meshgrid([-1, 0, 1, 7, np.inf], [-1, 0, 0.5, 90, np.inf, np.nan])
    assert_near(getattr(special, name)(df, x), getattr(scipy.special, name)(df, x))


def test_dtypes_and_broadcasting(device):
    a, x = np.float32([[0.5], [30]]), np.float32([0.1, 2, 33])
    assert_close(special.gammainc(xp.asarray(a), x), scipy.special.gammainc(a, x), ulps=2)
    assert_close(special.ndtr(xp.asarray(x) - 1), scipy.special.ndtr(x - 1), ulps=2)
    assert_near(special.zeta(xp.arange(2, 5), 1), scipy.special.zeta([2, 3, 4]))
    assert special.betainc(xp.ones((0, 2), dtype=xp.float32), 1, 0.5).dtype == xp.float32


def test_a_result_does_not_depend_on_its_neighbours():
    a, b, x = (arg[::97] for arg in CASES["betainc"])
    together = host(special.betainc(a, b, x))
    np.testing.assert_array_equal([float(special.betainc(*args)) for args in zip(a, b, x, strict=True)], together)


def test_they_fuse(device):
    values = np.linspace(-4, 4, LARGE)
    x = xp.asarray(values)
    with xp.counters() as counts:
        result = host(special.erf(x * 2) + special.expit(x))
    assert (counts.launches, counts.fallbacks) == (1, 0)
    np.testing.assert_allclose(result, scipy.special.erf(values * 2) + scipy.special.expit(values), atol=1e-15)


@pytest.mark.parametrize("case", [case for case in CASES if case not in TWINS])
def test_cuda_kernels_compile(case):
    args = [xp.ones(8, device="xla:cpu") for _ in CASES[case]]
    assert compiled_kernels(getattr(special, case.removesuffix("_of_two"))(*args))


inf, nan = np.inf, np.nan
ROWS = np.array([[1000, 999, -inf], [0, -40, -50], [-inf] * 3, [inf, 1, 2], [nan, 1, 2], [-90, -90, -91]])
WEIGHTS = np.array([[1, -2, 5], [1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 2, -3], [1, -1, -1]])


@pytest.mark.parametrize(
    "options",
    [{}, {"axis": 1}, {"axis": (1,), "b": WEIGHTS, "keepdims": True}, {"axis": -1, "b": WEIGHTS, "return_sign": True}],
)
def test_logsumexp(device, options):
    result, expected = special.logsumexp(xp.asarray(ROWS), **options), scipy.special.logsumexp(ROWS, **options)
    assert_near(xp.stack(result) if "return_sign" in options else result, np.asarray(expected))


def test_logsumexp_of_nothing_integers_and_complex_numbers():
    assert_same(special.logsumexp(xp.ones((2, 0)), axis=1), [-inf, -inf])
    for a in ([1, 2, 3], [800 + 1j, 799 - 3j]):
        assert_near(special.logsumexp(xp.asarray(a)), scipy.special.logsumexp(a))


@pytest.mark.parametrize("axis", [None, 1])
def test_softmax(device, axis):
    assert_near(special.softmax(xp.asarray(ROWS[:2]), axis), scipy.special.softmax(ROWS[:2], axis))


def test_complex_arguments_go_to_scipy_and_are_counted():
    with xp.counters() as counts:
        assert_same(special.erf(xp.asarray([1 + 2j])), scipy.special.erf([1 + 2j]))
    assert counts.fallbacks == 1
    with pytest.raises(TypeError, match="gammainc: expected a real dtype"):
        special.gammainc(1, xp.asarray(1j))


def test_scipy_calls_these_functions():
    code = """
import arrayx as xp, arrayx.special, numpy as np, scipy.special, scipy.stats
a, b = np.sin(np.arange(50.0)), np.cos(np.arange(40.0)) + 0.3
got, want = scipy.stats.ttest_ind(xp.asarray(a), xp.asarray(b)).pvalue, scipy.stats.ttest_ind(a, b).pvalue
with xp.counters() as counts:
    scipy.special.digamma(xp.asarray([1j]))
print(type(got) is type(xp.ones(1)), abs(float(got) / want - 1) < 1e-12, counts.fallbacks)
"""
    assert run_python(code, SCIPY_ARRAY_API="1").split() == ["True", "True", "1"]


@needs_gpu
def test_a_t_test_stays_on_the_gpu():
    code = """
import arrayx as xp, scipy.stats
a, b = xp.sin(xp.arange(5000.0).reshape(50, 100)), xp.cos(xp.arange(4000.0).reshape(40, 100))
with xp.counters() as counts:
    pvalue = scipy.stats.ttest_ind(a, b).pvalue.block_until_ready()
print(pvalue.device, counts.transfers, counts.fallbacks)
"""
    assert run_python(code, SCIPY_ARRAY_API="1", ARRAYX_DEVICE="cuda:0").split() == ["cuda:0", "0", "0"]


@pytest.mark.parametrize("name", ["entr", "rel_entr"])
def test_entropy_terms(device, name):
    values = [0.0, 1e-300, 0.3, 0.3 + 1e-12, 1.0, 1e300, -1.0, np.inf, np.nan]
    inputs = [np.repeat(values, len(values)), np.tile(values, len(values))][: 1 + (name == "rel_entr")]
    assert_close(
        getattr(xp.special, name)(*map(xp.asarray, inputs)), getattr(scipy.special, name)(*inputs), atol=1e-307
    )
