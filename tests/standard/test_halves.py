"""float16 and bfloat16: the arithmetic, on every value that they have."""

import operator
from functools import partial

import ml_dtypes
import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DTYPES, HALVES, assert_same, host

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_half = pytest.mark.parametrize("dtype", HALVES, ids=str)

EXACT = (
    "abs ceil conj floor isfinite isinf isnan negative positive real reciprocal round sign signbit sqrt square trunc"
)
EXACT_BINARY = "add copysign divide equal greater less_equal multiply nextafter not_equal subtract"
INEXACT = "acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 sin sinh tan tanh"
SPECIAL = "digamma entr erf erfc erfinv expit gammaln i0e i1e log_ndtr logit ndtr ndtri"


def every(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


def shuffled(dtype, seed=0):
    return np.random.default_rng(seed).permutation(every(dtype))


def kept(device, *arrays):
    """Where no value is one of float32's subnormals, if the device flushes those, as XLA does on the CPU."""
    sizes = [abs(np.asarray(x).astype(np.float64)) for x in arrays]
    flushed = np.any([(size > 0) & (size <= 2.0**-126) for size in np.broadcast_arrays(*sizes)], axis=0)
    return ~flushed if str(device).startswith("xla:cpu") else np.ones_like(flushed)


def ranks(values):
    """Consecutive values have consecutive ranks."""
    bits = values.view(np.int16).astype(int)
    return np.where(bits < 0, -(bits & 0x7FFF), bits)


def check(device, results, expected, inputs, ulps=0):
    """`results` and `expected` have arrays by name. All are computed together, which takes one compile."""
    xp.block_until_ready(*results.values())
    for name, result in results.items():
        where = kept(device, *inputs, expected[name])
        got, wanted = host(result)[where], expected[name][where]
        if ulps:
            assert got.dtype == wanted.dtype, name
            assert (np.isnan(got) == np.isnan(wanted)).all(), name
            assert abs(ranks(got) - ranks(wanted))[~np.isnan(got)].max() <= ulps, name
        else:
            assert_same(got, wanted, name)


def rounded(values, dtype):
    """The nearest, ties to even, of float64 values or Python integers, by comparing with exact midpoints."""
    levels = every(dtype)[: int(np.array(np.inf, dtype).view(np.uint16)) + 1].astype(np.float64)
    levels[-1] = 2 * levels[-2] - levels[-3]
    middles = ((levels[1:] + levels[:-1]) / 2).astype(values.dtype)
    below, above = (np.searchsorted(middles, abs(values), side) for side in ("left", "right"))
    bits = np.where(below % 2, above, below) | np.signbit(values.astype(np.float64)) << 15
    return bits.astype(np.uint16).view(dtype)


@pytest.fixture(params=["never", "always"])
def tier(request, device):
    if request.param == "always" and device != xp.Device("cpu"):
        pytest.skip("only cpu has two tiers")
    with xp.config(compile=request.param):
        yield


@each_half
def test_exact_functions_of_every_value(device, tier, dtype):
    x, names = every(dtype), EXACT.split()
    expected = {name: getattr(np, "rint" if name == "round" else name)(x) for name in names}
    expected["sign"] = np.where(x == 0, np.zeros_like(x), expected["sign"])  # ml_dtypes keeps -0, and NumPy does not
    own = xp.asarray(x)
    check(device, {name: getattr(xp, name)(own) for name in names}, expected, [x])


@each_half
def test_other_functions_of_every_value(device, tier, dtype):
    x, names = every(dtype), INEXACT.split()
    expected = {name: getattr(np, name)(x.astype(np.float64)).astype(dtype) for name in names}
    own = xp.asarray(x)
    check(device, {name: getattr(xp, name)(own) for name in names}, expected, [x], ulps=1)


@each_half
def test_special_functions_of_every_value(device, dtype):
    own, names = xp.asarray(every(dtype)), SPECIAL.split()
    wide = xp.astype(own, xp.float32)
    expected = {name: host(getattr(xp.special, name)(wide)).astype(dtype) for name in names}
    check(device, {name: getattr(xp.special, name)(own) for name in names}, expected, [every(dtype)], ulps=1)


@each_half
def test_exact_functions_of_pairs(device, tier, dtype):
    names = EXACT_BINARY.split()
    edges = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, ml_dtypes.finfo(dtype).max], dtype)
    x = np.concatenate([every(dtype), every(dtype), edges.repeat(edges.size)])
    y = np.concatenate([shuffled(dtype), np.roll(every(dtype), 77), np.tile(edges, edges.size)])
    a, b = xp.asarray(x), xp.asarray(y)
    expected = {name: getattr(np, name)(x, y) for name in names}
    # Which of two equal values it gives has changed between NumPy's versions. This is the standard's choice.
    expected["nextafter"] = np.where(x == y, y, expected["nextafter"])
    check(device, {name: getattr(xp, name)(a, b) for name in names}, expected, [x, y])
    check(device, {"remainder": a % b}, {"remainder": x % y}, [x, y, np.fmod(x, y)])


@each_half
def test_other_functions_of_pairs(device, dtype):
    x, y = every(dtype), shuffled(dtype)
    names, a, b = ["atan2", "hypot", "maximum", "minimum", "pow"], xp.asarray(x), xp.asarray(y)
    expected = {name: getattr(np, name)(x.astype(np.float64), y.astype(np.float64)).astype(dtype) for name in names}
    expected["pow"] = np.where((x == 1) | (y == 0), np.ones((), dtype), expected["pow"])  # even of a signalling NaN
    expected["hypot"] = np.where(np.isinf(x) | np.isinf(y), np.array(np.inf, dtype), expected["hypot"])
    check(device, {name: getattr(xp, name)(a, b) for name in names}, expected, [x, y], ulps=1)


@each_half
def test_each_op_of_a_fused_formula_rounds(device, tier, dtype):
    def formula(m, x, y, tenth):
        return m.sqrt(abs(x * y + x)) / (y - tenth) * 3 - x * x

    x, y = np.random.default_rng(1).standard_normal((2, 5000)).astype(dtype)
    expected = formula(np, x, y, dtype.type(0.1)).astype(dtype)
    assert_same(formula(xp, xp.asarray(x), xp.asarray(y), 0.1), expected)
    assert (expected != formula(np, x.astype("f4"), y.astype("f4"), 0.1).astype(dtype)).any()


@each_half
def test_casts_of_every_value(device, tier, dtype):
    x = every(dtype)
    own, wide = xp.asarray(x), x.astype(np.float32)
    targets = [target for target in DTYPES + HALVES if target.kind not in "iu"]
    expected = {str(target): wide.astype(target) for target in targets}
    check(device, {str(target): xp.astype(own, target) for target in targets}, expected, [x])
    small = x[(wide >= 0) & (wide < 128)]
    own, targets = xp.asarray(small), [target for target in DTYPES if target.kind in "iu"]
    expected = {str(target): small.astype(np.float32).astype(target) for target in targets}
    check(device, {str(target): xp.astype(own, target) for target in targets}, expected, [small])


@each_half
@pytest.mark.parametrize("source", ["float32", "float64"])
def test_floats_round_once(device, tier, dtype, source):
    """Every tie and its neighbours, which would become ties if they were first rounded to float32."""
    levels = np.sort(every(dtype)[np.isfinite(every(dtype))].astype(np.float64))
    ties = np.append((levels[1:] + levels[:-1]) / 2, (3 * levels[-1] - levels[-2]) / 2).astype(source)
    far = np.array([1e300, -1e300, 1e-300, np.inf, -np.inf, 2.0**-140], source)
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), levels.astype(source), far])
    check(device, {source: xp.astype(xp.asarray(x), dtype)}, {source: rounded(x.astype(np.float64), dtype)}, [x])
    faint = np.array([0x7FF0000000000001], np.uint64).view(np.float64)
    assert xp.isnan(xp.astype(xp.asarray(faint), dtype))


def integers_near_ties(source, dtype):
    digits, limits = ml_dtypes.finfo(dtype).nmant + 1, np.iinfo(source)
    ties = [(2**digits + odd) << shift for shift in range(64) for odd in (1, 3)]
    values = [sign * (tie + nudge) for tie in ties for nudge in (-1, 0, 1) for sign in (1, -1)]
    return [value for value in [*values, 0, 1, limits.min, limits.max] if limits.min <= value <= limits.max]


@each_half
def test_integers_round_once(device, tier, dtype):
    for source in [source for source in DTYPES if source.kind in "iu"]:
        values = integers_near_ties(source, dtype)
        assert_same(xp.astype(xp.asarray(values, dtype=source), dtype), rounded(np.array(values, object), dtype))


@each_half
@pytest.mark.parametrize("source", ["int32", "int64", "uint64", "float64"])
def test_single_values_round_once(dtype, source):
    values = np.array(integers_near_ties("int64" if source == "float64" else source, dtype), source)
    x = xp.zeros(values.size, dtype=dtype, device="cpu")
    for k, value in enumerate(values):
        x[k] = value
    assert_same(x, rounded(values.astype(object), dtype))


@each_half
def test_the_tiers_agree_on_nan(dtype):
    found = []
    for tier in ("never", "always"):
        with xp.config(compile=tier, fuse="always"):
            x = xp.asarray(every(dtype), device="cpu")
            wide = xp.asarray((np.arange(1 << 16, dtype=np.uint32) * 0x10001).view(np.float32), device="cpu")
            results = x + 1, xp.astype(x, xp.float32), xp.astype(wide, dtype)
            found.append([host(result).tobytes() for result in results])
    assert found[0] == found[1]


@each_half
def test_a_masked_write_leaves_other_bits_alone(dtype):
    x = xp.asarray(every(dtype), device="cpu")
    x[xp.arange(1 << 16, device="cpu") == 5] = 0
    assert np.flatnonzero(host(x).view(np.uint16) != np.arange(1 << 16)).tolist() == [5]


def test_promotion():
    for other in DTYPES:
        common = np.result_type(np.float16, other)
        assert xp.result_type(xp.float16, other) == common
        assert xp.result_type(xp.bfloat16, other) == (xp.bfloat16 if common == np.float16 else common)
        assert xp.can_cast(other, xp.bfloat16) == xp.can_cast(other, xp.float16) == np.can_cast(other, np.float16)
    for dtype, other in (HALVES, HALVES[::-1]):
        x = xp.ones(3, dtype=dtype)
        for op in (operator.add, operator.truediv, operator.pow, xp.maximum, partial(xp.where, x > 0)):
            assert [op(x, value).dtype for value in (2, 0.3, True, xp.ones(3, dtype=xp.int8))] == [dtype] * 4
            assert op(2.5, x).dtype == dtype
            assert op(x, xp.ones(3, dtype=other)).dtype == xp.float32
        assert (x * 1j).dtype == xp.complex64
        assert not xp.can_cast(dtype, other)
    assert xp.sqrt(xp.ones(2, dtype=xp.int8)).dtype == xp.float32
