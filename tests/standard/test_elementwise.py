"""Every elementwise function and dtype, against NumPy."""

import bisect
import itertools
import math

import numpy as np
import pytest

import arrayx as xp
from conformance import accuracy
from tests.helpers import DTYPES, LARGE, assert_close, assert_same, host

EXACT_UNARY = (
    "abs bitwise_invert ceil conj floor isfinite isinf isnan logical_not negative round sign signbit sqrt square trunc"
)
EXACT_BINARY = """add bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign divide equal
floor_divide greater greater_equal less less_equal logical_and logical_or logical_xor maximum minimum multiply nextafter
not_equal remainder subtract"""
REAL = [dtype for dtype in DTYPES if dtype.kind != "c"]
FLOATS, COMPLEX = [xp.float32, xp.float64], [xp.complex64, xp.complex128]


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        return np.array([0.0, -0.0, 1, -1, 0.2, 2, 2.5, -3.5, 49, 1e9, -1e-9, np.inf, -np.inf, np.nan], dtype)
    info = np.iinfo(dtype)
    candidates = [0, 1, 2, 3, 7, 8, 31, 32, 64, 65, -1, -4, -9, info.min, info.max, info.max // 2]
    return np.array([v for v in candidates if info.min <= v <= info.max], dtype)


def pairs(values):
    return np.repeat(values, len(values)), np.tile(values, len(values))


def expected_of(name, *inputs):
    """NumPy's answer, with the documented differences."""
    with np.errstate(all="ignore"):
        result = getattr(np, name)(*inputs)
        if name in ("round", "conj") and inputs[0].dtype.kind == "b":
            return inputs[0]
        if result.dtype == np.float16:
            return getattr(np, name)(*[x.astype(np.float32) for x in inputs])
        if name == "floor_divide" and result.dtype.kind == "f":
            return np.where(np.isinf(inputs[0]) | np.isinf(inputs[1]), inputs[0] / inputs[1], result)
    return result


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_exact_functions_match_bit_for_bit(device, dtype):
    inputs = pairs(edges(dtype))
    arrays, found = [xp.asarray(x) for x in inputs], {}
    for arity, names in ((1, EXACT_UNARY), (2, EXACT_BINARY)):
        for name in names.split():
            try:
                expected = expected_of(name, *inputs[:arity])
            except TypeError:
                with pytest.raises(TypeError, match=name):
                    getattr(xp, name)(*arrays[:arity])
            else:
                found[name] = getattr(xp, name)(*arrays[:arity]), expected
    xp.block_until_ready(*[x for x, _ in found.values()])
    for name, (x, expected) in found.items():
        print(name)
        if name in ("maximum", "minimum", "sign", "nextafter"):  # which zero they give is not specified
            np.testing.assert_array_equal(host(x), expected, strict=True)
        else:
            assert_same(x, expected)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(device, source):
    values = np.array([0, 1, 2.75, 100, 127]).astype(source)
    targets = [t for t in DTYPES if source.kind != "c" or t.kind in "bc"]
    for x in xp.block_until_ready(*[xp.astype(xp.asarray(values), target) for target in targets]):
        assert_same(x, values.astype(x.dtype))


def test_promotion_follows_numpy():
    for a, b in itertools.product(DTYPES, [*DTYPES, True, 1, 1.0, 1j]):
        other = (np.ones(1, b), xp.ones(1, dtype=b)) if isinstance(b, np.dtype) else (b, b)
        assert (xp.ones(1, dtype=a) + other[1]).dtype == (np.ones(1, a) + other[0]).dtype == xp.result_type(a, b)


@pytest.mark.skipif(not accuracy.HAS_WIDER_FLOAT, reason="needs a wider float for reference")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", accuracy.UNARY + accuracy.BINARY)
def test_real_functions_are_within_4_ulp(device, name, dtype):
    assert accuracy.worst_error(name, dtype, 1 << 14) <= 4


@pytest.mark.parametrize("name", ["exp", "expm1", "sinh", "cosh"])
def test_float32_is_within_4_ulp_just_short_of_overflow(device, name):
    a = np.linspace(87, 88.72, 5000, dtype=np.float32)
    np.testing.assert_array_max_ulp(
        host(getattr(xp, name)(xp.asarray(a))), getattr(np, name)(np.float64(a)), 4, a.dtype
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_special_values_of_inexact_functions(device, dtype):
    inputs = pairs(edges(dtype))
    for name in accuracy.UNARY + accuracy.BINARY:
        used = inputs[: 1 + (name in accuracy.BINARY)]
        x, expected = getattr(xp, name)(*map(xp.asarray, used)), expected_of(name, *used)
        assert_close(x, expected, ulps=8, atol=1e-7 * (name == "logaddexp") + np.finfo(dtype).tiny)
        assert (np.signbit(host(x)) == np.signbit(expected))[expected == 0].all(), name


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("name", [*accuracy.UNARY, "sqrt", "abs"])
def test_complex_functions_keep_branch_cuts_and_range(device, name, dtype):
    parts = [0.0, -0.0, 0.5, -0.5, 3.0, -3.0, 1e-9, 40.0, -40.0]
    if name not in ("cos", "cosh", "exp", "expm1", "sin", "sinh", "tan", "tanh"):
        parts += [float(np.finfo(dtype).max) / 4, -5e4]
    z = np.array([complex(a, b) for a, b in itertools.product(parts, parts) if a or b], dtype)
    wide = z.astype(np.clongdouble)
    expected = expected_of(name, wide)
    if name == "log1p":  # NumPy's loses digits near zero
        expected = np.where(abs(z) < 1e-8, wide - wide * wide / 2, expected)
    x = getattr(xp, name)(xp.asarray(z))
    assert_close(x, expected.astype(x.dtype), ulps=16, atol=np.finfo(dtype).tiny)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize("name", [*accuracy.UNARY, "sqrt"])
def test_complex_functions_keep_the_signs_of_zeros(device, name, dtype):
    z = np.array([complex(a, b) for a, b in itertools.product([0.0, -0.0, 0.5, -0.5], repeat=2)], dtype)
    z = z[(z.real == 0) | (z.imag == 0)]
    expected = expected_of(name, z)
    if name == "expm1":  # the standard asks for +0, where NumPy keeps the sign
        expected.real += 0.0
    got, expected = (x.view(z.real.dtype) for x in (host(getattr(xp, name)(xp.asarray(z))), expected))
    assert_same(got[expected == 0], expected[expected == 0])


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_complex_arithmetic(device, dtype):
    a, b = pairs(np.array([1 + 2j, -3j, 0.5, -7 + 0.25j, 1e18 + 1e18j], dtype))
    for name in ("add", "subtract", "multiply", "divide", "equal"):
        assert_close(getattr(xp, name)(xp.asarray(a), xp.asarray(b)), expected_of(name, a, b), ulps=4)
    assert float(abs(xp.asarray(complex(math.nan, -math.inf), dtype=dtype))) == math.inf


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_complex_division_keeps_special_values(device, dtype):
    parts = [0.0, 2.0, -1.0, math.inf, math.nan]
    a, b = pairs(np.array([complex(*both) for both in itertools.product(parts, parts)], dtype))
    got, expected = host(xp.asarray(a) / xp.asarray(b)), expected_of("divide", a, b)
    assert_close(got.real, expected.real, ulps=4)
    assert_close(got.imag, expected.imag, ulps=4)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_small_whole_powers_of_complex_numbers_are_exact(device, dtype):
    bases, exponents = np.array([1j, -1, 1 + 1j, -2, 1 - 1j], dtype), np.arange(-99, 100)
    expected = np.array([[complex(z) ** int(n) for n in exponents] for z in bases], dtype)
    np.testing.assert_array_equal(host(xp.asarray(bases[:, None]) ** xp.asarray(exponents, dtype=dtype)), expected)
    assert (xp.asarray([2 + 1j, -3], dtype=dtype) ** 3).tolist() == [2 + 11j, -27]
    others = np.array([2.5, 100, -101, 3 + 1j], dtype)
    assert_close(xp.asarray(1.01j, dtype=dtype) ** xp.asarray(others), dtype.type(1.01j) ** others, ulps=512)


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_an_infinite_complex_base_keeps_its_direction(device, dtype):
    z = np.array([complex(-math.inf, 0), complex(0, math.inf), complex(math.inf, 2), complex(3, -math.inf)], dtype)
    exponents = np.array([[1], [2], [3]], dtype)
    got, expected = host(xp.asarray(z) ** xp.asarray(exponents)), expected_of("pow", z, exponents)
    assert got[0].tolist() == z.tolist()
    np.testing.assert_array_equal(got.view(z.real.dtype), expected.view(z.real.dtype))


@pytest.mark.parametrize(("dtype", "count"), [(np.float32, 256), (np.float64, 208_000)])
def test_cube_roots_of_cubes_are_exact(device, dtype, count):
    roots = np.arange(-count, count, dtype=dtype) * np.array([[1], [2.0**-30], [2.0**25]], dtype)
    assert_same(np.cbrt(xp.asarray(roots * roots * roots)), roots)
    limits = np.finfo(dtype)
    others = np.concatenate([edges(limits.dtype), np.geomspace(limits.tiny, limits.max / 2, 999, dtype=dtype)])
    assert_close(np.cbrt(xp.asarray(others)), np.cbrt(others.astype(np.longdouble)).astype(dtype), ulps=4)


@pytest.mark.parametrize("dtype", [xp.int8, xp.uint32, xp.int64], ids=str)
def test_integer_powers_wrap(device, dtype):
    a, b = pairs(edges(dtype))
    b = np.where(b < 0, 70, b).astype(dtype)
    assert_same(xp.asarray(a) ** xp.asarray(b), a**b)
    assert_same(xp.asarray(a) ** 3, a**3)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 0.5, -1, 2.5])
def test_scalar_exponents_keep_special_cases(device, exponent):
    a = edges(xp.float64)
    with np.errstate(all="ignore"):
        expected = np.power(a, np.full_like(a, exponent))
    assert_close(xp.asarray(a) ** exponent, expected, ulps=4)
    assert_same(xp.asarray(a) ** np.float64(exponent), host(xp.asarray(a) ** exponent))


@pytest.mark.parametrize("length", [1, LARGE // 8])
@pytest.mark.parametrize("dtype", [xp.float16, *FLOATS], ids=str)
def test_the_power_minus_one_is_a_division(device, dtype, length):
    a = np.append(np.random.default_rng(0).standard_normal(length), [0.0, -0.0, np.inf, -np.inf, np.nan]).astype(dtype)
    x = xp.asarray(a)
    with np.errstate(all="ignore"):
        for result in (x**-1, xp.pow(x, -1.0), x ** dtype.type(-1)):
            assert_same(result, 1 / a)
        assert_same(x[0] ** -1, 1 / a[0])
    assert (xp.asarray([2, 2j]) ** -1).tolist() == [0.5, -0.5j] and (xp.asarray([4]) ** -1.0).tolist() == [0.25]
    with pytest.raises(ValueError, match="negative exponent"):
        xp.asarray([4]) ** -1


def test_integers_compare_by_value(device):
    unsigned, signed = xp.asarray([2**60 + 1, 0, 2**64 - 1], dtype=xp.uint64), xp.asarray([2**60, -1, -1])
    assert (unsigned > signed).tolist() == (signed < unsigned).tolist() == [True] * 3
    assert (unsigned == signed).tolist() == [False] * 3
    small = xp.asarray([44, 200], dtype=xp.uint8)
    assert (small < 300).tolist() == (small != -212).tolist() == [True, True]
    assert xp.isin(unsigned, signed).tolist() == [False] * 3


@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_places_integers_by_value(device, side):
    unsigned = np.array([0, 5, 2**61, 2**61 + 1, 2**61 + 3, 2**63 - 1, 2**63, 2**64 - 1], np.uint64)
    signed = np.array([-(2**63), -1, 0, 2**61 + 1, 2**61 + 2, 2**63 - 2, 2**63 - 1])
    small = np.array([-128, -1, 5, 127], np.int8)
    for ordered, values in (unsigned, signed), (signed, unsigned), (unsigned, small), (small, unsigned):
        expected = [getattr(bisect, f"bisect_{side}")(ordered.tolist(), value) for value in values.tolist()]
        x = xp.asarray(ordered)
        assert_same(xp.searchsorted(x, xp.asarray(values), side=side), expected)
        assert [int(xp.searchsorted(x, value, side=side)) for value in values.tolist()] == expected


def test_logarithms_of_powers_are_whole(device):
    assert xp.log2(xp.asarray([2.0**k for k in range(-60, 64)])).tolist() == list(range(-60, 64))
    assert xp.log10(xp.asarray([10.0**k for k in range(23)])).tolist() == list(range(23))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_subnormals_survive_where_xla_is_not_on_the_cpu(device, dtype, request):
    if str(device).startswith(("xla:cpu", "mesh")) or "always" in request.node.name:
        pytest.skip("XLA on the CPU treats subnormals as zero")
    a = np.array([3, -3, 1000], dtype) * np.finfo(dtype).smallest_subnormal
    x = xp.asarray(a)
    assert_same(x * 2 + x, a * 2 + a)
    assert (x != 0).tolist() == [True] * 3
    assert_close(xp.log(abs(x)), np.log(abs(a)))
    assert_same(xp.sort(x), np.sort(a))
    assert_same(xp.argsort(x), np.argsort(a))
    assert xp.searchsorted(xp.zeros(2, dtype=dtype), x).tolist() == [2, 0, 2]
    assert xp.isin(x, xp.zeros(2, dtype=dtype)).tolist() == [False] * 3


def test_clip_keeps_the_dtype(device):
    x = xp.asarray([0, 100, 255], dtype=xp.uint8)
    assert_same(xp.clip(x, -5, 1000), np.array([0, 100, 255], np.uint8))
    assert_same(xp.clip(xp.asarray([1.0, math.nan, 9.0]), 2, xp.asarray(5.0)), [2.0, math.nan, 5.0])


def test_where_takes_python_scalars_in_the_dtype_of_the_array(device):
    mask, x = xp.asarray([True, False]), xp.ones(2, dtype=xp.float32)
    assert_same(xp.where(mask, -0.0, x), np.array([-0.0, 1], np.float32))
    assert_same(xp.where(mask, x, 1e300), np.array([1, np.inf], np.float32))
    with pytest.raises(OverflowError):
        xp.where(mask, xp.astype(x, xp.int8), 300)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_float32_sines_near_every_kind_of_zero(device, name):
    """The floats nearest to multiples of pi / 2 lose the most digits when whole turns are taken off."""
    multiples = np.arange(1, 2**17) * (np.pi / 2)
    hardest = [float.fromhex(x) for x in ("0x1.f37c8ap+95", "0x1.47d0fep+34", "0x1.f9cbe2p+7", "0x1.32ede2p+85")]
    a = np.concatenate([multiples, hardest, 2.0 ** np.arange(-126, 128), [np.finfo(np.float32).max]]).astype(np.float32)
    for x in (a, -a):
        np.testing.assert_array_max_ulp(
            host(getattr(xp, name)(xp.asarray(x))), getattr(np, name)(np.float64(x)), 4, x.dtype
        )


@pytest.mark.parametrize("exponent", [0.5, 1, 2, 3, -1.5])
@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
@pytest.mark.parametrize("size", [3, 70_000])
def test_an_exponent_in_a_0d_array_promotes_and_commits(exponent, dtype, size):
    a = np.arange(1, size + 1).clip(max=99).astype(dtype)
    with xp.default_device("cpu"):
        x = xp.asarray(a)
        result = x ** xp.asarray(exponent, dtype=xp.float64, device="cpu")
        assert result.committed and not (x ** np.float32(exponent)).committed
        assert_close(result, a ** np.float64(exponent), ulps=4)
        assert_close(x ** np.float32(exponent), a ** np.float32(exponent), ulps=4)
        result[...] = 0
        assert_same(x, a)
