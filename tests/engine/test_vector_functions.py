"""The accuracy, special values and repeatability of exp, log, sin and the like on `cpu`."""

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__ as FEATURES

import arrayx as xp
from arrayx._runtime.host import interpreter
from tests.helpers import assert_same, host

UNARY = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p"]
UNARY += ["sinh", "cosh", "tanh", "sin", "cos", "tan", "asin", "acos", "atan"]
BINARY = ["pow", "atan2", "hypot"]
N = 4000
HAS_VECTORS = FEATURES.get("ASIMD") or (FEATURES.get("AVX2") and FEATURES.get("FMA3"))

pytestmark = [
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
    pytest.mark.skipif(not HAS_VECTORS, reason="this processor uses NumPy's loops"),
]


def test_the_routines_are_our_own(dtype):
    assert all(interpreter.own(name, np.dtype(dtype)) for name in UNARY + BINARY)


@pytest.fixture(autouse=True)
def _quiet_cpu():
    with xp.default_device("cpu"), np.errstate(all="ignore"):
        yield


def named(name):
    """The standard has no exp2, but NumPy's passes our arrays on to ours."""
    return np.exp2 if name == "exp2" else getattr(xp, name)


def ours(name, *args):
    return host(named(name)(*map(xp.asarray, args)))


def specials(dtype):
    info = np.finfo(dtype)
    limits = [info.smallest_subnormal, info.smallest_normal, 1 - info.epsneg, 1 + info.eps, 2 / info.eps - 1, info.max]
    sizes = np.array([0, 0.5, 1, 2, 2.5, 3, 1000, np.inf, np.nan, *limits], dtype)
    return np.concatenate([sizes, -sizes])


def numbers(rng, dtype):
    """From the whole range, and more of them where an argument is reduced or a result overflows."""
    info, signs = np.finfo(dtype), rng.choice([-1, 1], N)
    parts = [
        signs * 2 ** rng.uniform(info.minexp - info.nmant, info.maxexp, N),
        signs * 2 ** rng.uniform(-30, 45, N),
        signs + rng.choice([-1, 1], N) * 2 ** rng.uniform(-info.nmant, 0, N),
        signs * np.round(2 ** rng.uniform(0, info.nmant - 5, N)) * (np.pi / 2),
        signs * np.log(info.max) * rng.uniform(0.95, 1.2, N),
        *(rng.uniform(-size, size, N) for size in (1, 4, 40, 1.2 * info.maxexp)),
    ]
    return np.concatenate(parts).astype(dtype)


def arguments(inputs, dtype):
    rng = np.random.default_rng(0)
    x = numbers(rng, dtype)
    if inputs == 1:
        return [x]
    spanning = rng.uniform(-1.2, 1.1, x.size) * np.log(np.finfo(dtype).max) / np.log(abs(x))  # x ** it is any size
    others = [numbers(rng, dtype), rng.permutation(x), spanning, np.round(spanning)]
    return [np.tile(x, len(others)), np.concatenate(others).astype(dtype)]


def special_arguments(inputs, dtype):
    return [grid.ravel() for grid in np.meshgrid(*[specials(dtype)] * inputs)]


def joined(re, im):
    return np.stack([re, im], axis=-1).view(np.result_type(re, np.complex64)).ravel()


def wider(x):
    if x.dtype == np.float64 and np.finfo(np.longdouble).nmant < 60:
        pytest.skip("needs a long double")
    return x.astype(np.float64 if x.dtype == np.float32 else np.longdouble)


def assert_accurate(got, exact):
    rounded = exact.astype(got.dtype)
    finite = np.isfinite(rounded)
    assert_same(got[~finite], rounded[~finite])
    ulp = np.spacing(np.minimum(abs(rounded), np.nextafter(np.finfo(got.dtype).max, 0)))
    assert (abs(got - exact) / ulp)[finite].max() <= 4
    assert not got[exact == 0].any()
    np.testing.assert_array_equal(np.signbit(got[finite]), np.signbit(rounded[finite]))


@pytest.mark.parametrize("name", UNARY + BINARY)
@pytest.mark.parametrize("make", [arguments, special_arguments])
def test_within_four_ulp(name, dtype, make):
    args = make(getattr(np, name).nin, dtype)
    assert_accurate(ours(name, *args), getattr(np, name)(*map(wider, args)))


@pytest.mark.parametrize("make", [arguments, special_arguments])
def test_complex_exp_within_four_ulp_in_each_part(dtype, make):
    re, im = make(2, dtype)
    exact = np.exp(joined(wider(re), wider(im)))
    assert_accurate(ours("exp", joined(re, im)).view(dtype), exact.view(exact.real.dtype))


def test_exact_exponentials_and_logarithms(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(dtype(1), exponents)
    assert_same(ours("exp2", exponents.astype(dtype)), powers)
    assert_same(ours("log2", powers), exponents.astype(dtype))
    exponents = np.arange(int(np.log10(info.smallest_normal)), int(np.log10(info.max)) + 1)
    assert_same(ours("log10", np.array([f"1e{k}" for k in exponents], dtype)), exponents.astype(dtype))
    for name, x, y in [("exp", 0, 1), ("cos", 0, 1), ("cosh", 0, 1), ("sin", np.pi / 2, 1), ("cos", np.pi, -1)]:
        assert ours(name, dtype(x)) == y
    for name, x, y in [("tanh", 30, 1), ("expm1", -50, -1), ("asin", 1, np.pi / 2), ("acos", -1, np.pi)]:
        assert ours(name, dtype(x)) == dtype(y)


def test_exact_powers(dtype):
    (x,) = arguments(1, dtype)
    ones = np.ones_like(x)
    assert_same(ours("pow", x, ones), x)
    assert_same(ours("pow", x, ones - 1), ones)
    assert_same(ours("pow", ones, x), ones)
    limit = 2 / np.finfo(dtype).eps
    cases = [(a, b, a**b) for a in range(-300, 301) for b in range(53) if abs(a**b) < int(limit)]
    cases += [(a * a, 0.5, a) for a in range(4000)] + [(2, b, 2.0**b) for b in range(-149, 128)]
    base, exponent, power = np.array(cases, dtype).T
    assert_same(ours("pow", base, exponent), power)


def test_bounded_functions_keep_their_bounds(dtype):
    (x,) = arguments(1, dtype)
    for name in ("sin", "cos", "tanh"):
        assert np.nanmax(abs(ours(name, x))) <= 1
    assert np.nanmin(ours("cosh", x)) >= 1


@pytest.mark.parametrize("name", [*UNARY, *BINARY, "complex exp"])
def test_bits_do_not_depend_on_place_or_neighbours(name, dtype):
    inputs = 1 if name in UNARY else 2
    args = [
        np.concatenate(pair) for pair in zip(special_arguments(inputs, dtype), arguments(inputs, dtype), strict=True)
    ]
    if name == "complex exp":
        name, args = "exp", [joined(*args)]
    function, whole = named(name), ours(name, *args)
    order = np.random.default_rng(1).permutation(whole.size)
    assert ours(name, *[x[order] for x in args]).tobytes() == whole[order].tobytes()

    arrays = [xp.asarray(x) for x in args]
    pieces = [slice(start, start + length) for start in (0, 7, 3001, 24001) for length in range(1, 35)]
    for piece in [*pieces, slice(1, None, 3), slice(None, None, -1)]:
        assert host(function(*[x[piece] for x in arrays])).tobytes() == whole[piece].tobytes()

    for k in range(len(args)):
        arrays = [xp.asarray(x) for x in args]
        arrays[k][:-3] = function(*[x[:-3] for x in arrays])
        assert host(arrays[k]).tobytes() == whole[:-3].tobytes() + args[k][-3:].tobytes()


@pytest.mark.parametrize("name", BINARY)
def test_a_scalar_operand_acts_as_an_array_of_it(name, dtype):
    (x,) = arguments(1, dtype)
    function, full = getattr(xp, name), np.full_like(x, 1.7)
    assert_same(function(xp.asarray(x), 1.7), ours(name, x, full))
    assert_same(function(1.7, xp.asarray(x)), ours(name, full, x))
