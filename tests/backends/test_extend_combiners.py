"""Reductions and scans with the user's own combiner."""

from importlib.util import find_spec

import numpy as np
import pytest
from jax import lax

import arrayx as xp
from arrayx._extras.combining import trace
from arrayx.extend import define_elementwise, reduce, scan
from tests.helpers import DTYPES, LARGE, assert_close, assert_same, host, run_python

LARGER = define_elementwise("larger", nin=2, dtypes=[xp.float64], numpy=np.maximum, cuda="fmax(x0, x1)", lax=lax.max)


def affine(first, second):
    """Composing maps y -> a * y + b does not commute."""
    (a1, b1), (a2, b2) = first, second
    return a1 * a2, a2 * b1 + b2


def welford(first, second):
    (n1, mean1, squares1), (n2, mean2, squares2) = first, second
    n, gap = n1 + n2, mean2 - mean1
    return n, mean1 + gap * n2 / n, squares1 + squares2 + gap**2 * n1 * n2 / n


def first_largest(first, second):
    later = second[0] > first[0]
    return xp.where(later, second[0], first[0]), xp.where(later, second[1], first[1])


def last_nonzero(first, second):
    return tuple(xp.where(b != 0, b, a) for a, b in zip(first, second))


def one_by_one(fn, operands, axis):
    rows = list(zip(*[np.moveaxis(x, axis, 0)[:, None] for x in operands]))
    for k in range(1, len(rows)):
        rows[k] = fn(rows[k - 1], rows[k])
    return [np.moveaxis(np.concatenate(column), 0, axis) for column in zip(*rows)]


def odd_integers(shape):
    """Their products wrap around exactly and never reach zero, so any slip in order shows."""
    return np.random.default_rng(0).integers(0, 1 << 62, (2, *shape)) | 1


def check_affine(shape, axis, reverse):
    a, b = odd_integers(shape)
    turn = (lambda x: np.flip(x, axis)) if reverse else (lambda x: x)
    expected = one_by_one(affine, (turn(a), turn(b)), axis)
    operands = xp.asarray(a), xp.asarray(b)
    for got, wanted in zip(scan(affine, operands, axis=axis, reverse=reverse), expected, strict=True):
        assert_same(got, turn(wanted))
    if not reverse:
        for got, wanted in zip(reduce(affine, operands, (1, 0), axis=axis), expected, strict=True):
            assert_same(got, np.take(wanted, -1, axis))


@pytest.mark.parametrize(
    ("shape", "axis", "reverse"),
    [((1,), 0, False), ((2, 1), 0, True), ((3, 1027), -1, False), ((2, 37, 5), 1, False), ((2, 37, 5), 1, True)],
)
def test_order_is_kept(device, shape, axis, reverse):
    check_affine(shape, axis, reverse)


@pytest.mark.parametrize("reverse", [False, True])
def test_edges_of_cuda_segments(device, reverse):
    if not str(device).startswith("cuda"):
        pytest.skip("only the CUDA kernels have segments")
    for length in (31, 32, 33, 127, 128, 129, 1023, 1024, 1025, 2048, 4100, LARGE):
        for shape, axis in (((length,), 0), ((3, length), 1), ((2, length, 3), 1)):
            check_affine(shape, axis, reverse)
    x = np.arange(3 << 20) % 1000
    turn = slice(None, None, -1 if reverse else 1)
    assert_same(scan(xp.add, xp.asarray(x), reverse=reverse), np.cumsum(x[turn])[turn])


@pytest.mark.parametrize(("shape", "axis"), [((24,), 0), ((8, 5), 1)])
def test_split_operands(shape, axis):
    with xp.default_device("mesh:4"):
        check_affine(shape, axis, reverse=False)


def test_recurrence_is_accurate_and_repeats(device):
    a, b = np.random.default_rng(1).random((2, LARGE), np.float32)
    y, expected = 0.0, []
    for factor, term in zip(a.tolist(), b.tolist()):
        expected.append(y := factor * y + term)
    first, again = (scan(affine, (xp.asarray(a), xp.asarray(b)))[1] for _ in range(2))
    assert first.device == device
    assert_close(first, np.array(expected, np.float32), ulps=16)
    assert_same(again, host(first))


def test_welford_variance(device):
    x = 1e6 + np.random.default_rng(2).standard_normal((300, 7))
    n, mean, squares = reduce(welford, (xp.asarray(1.0), xp.asarray(x), xp.zeros(7)), (0, 0, 0))
    assert_close(mean, x.mean(axis=0))
    np.testing.assert_allclose(host(squares / n), x.var(axis=0), rtol=1e-9)


def test_maximum_with_its_first_index(device):
    x = np.random.default_rng(3).integers(0, 9, (4, 150)).astype(np.float32)
    best, at = reduce(first_largest, (xp.asarray(x), xp.arange(150)), (-xp.inf, -1), axis=1)
    assert_same(best, x.max(axis=1))
    assert_same(at, x.argmax(axis=1))


def test_every_dtype_at_once(device):
    x = np.array([3, 0, 0, 5, 0] * 8)
    filled = scan(last_nonzero, tuple(xp.asarray(x.astype(dtype)) for dtype in DTYPES))
    for got, dtype in zip(filled, DTYPES, strict=True):
        assert_same(got, np.array([3, 3, 3, 5, 5] * 8).astype(dtype))


def test_views_and_pending_operands_are_read_and_left_alone(device):
    values = np.arange(24.0).reshape(4, 6)
    x = xp.asarray(values) + 1
    for pick in (lambda v: v.T[::-1, 1:], lambda v: v.reshape(-1)[1:19].reshape(6, 3)):
        sums = scan(xp.add, pick(x))
        assert_same(sums, np.cumsum(pick(values + 1), axis=0))
        sums[0] = -1
    lone = scan(xp.add, x[:1])
    lone[0, 0] = -1
    assert_same(x, values + 1)


def test_arithmetic_is_not_rewritten(device):
    assert_same(scan(xp.add, xp.asarray([-0.0] * 3)), [-0.0] * 3)
    a, b = np.random.default_rng(4).random((2, 2, 5000))
    assert_same(reduce(affine, (xp.asarray(a), xp.asarray(b)), (1, 0))[1], a[1] * b[0] + b[1])


def test_empty_operands(device):
    assert_same(reduce(xp.maximum, xp.zeros((0, 2)), -xp.inf), [-np.inf] * 2)
    assert reduce(xp.add, xp.zeros((2, 0)), 0).shape == (0,)
    assert scan(xp.add, xp.zeros((0, 2))).shape == (0, 2)


def test_traced_once_and_scalars_are_arguments(device):
    x, calls = xp.ones(5, dtype=xp.int32), []

    def capped_sums(cap):
        def add(a, b):
            calls.append(cap)
            return xp.minimum(a + b + xp.zeros_like(a), cap)

        return scan(add, x)

    assert capped_sums(3).tolist() == [1, 2, 3, 3, 3]
    with xp.counters() as counts:
        assert capped_sums(4).tolist() == [1, 2, 3, 4, 4]
    assert (calls, counts.compiles) == ([3, 4], 0) and (counts.launches == 1 or device == "cpu")


def test_combiner_with_a_defined_op(device):
    assert_same(scan(LARGER, xp.asarray([1.0, 3.0, 2.0])), [1.0, 3.0, 3.0])


def test_combiner_longer_than_a_region(device):
    def roundabout(a, b):
        for _ in range(120):
            a = ~~a
        return a + b

    assert int(reduce(roundabout, xp.asarray([3, 4]), 0)) == 7


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda a, b: a if a > b else b, "does not branch"),
        (max, "does not branch"),
        (lambda a, b: int(a) + b, "does not branch"),
        (lambda a, b: a / b, "keep the dtype int64, got float64"),
        (lambda a, b: 0.5, "keep the dtype int64, got float64"),
        (lambda a, b: (a, b), "a single value, like the operands, got a tuple of 2"),
        (lambda a, b: None, "0-d arrays, got NoneType"),
        (lambda a, b: xp.sum(xp.stack([a, b])), "elementwise ops"),
        (lambda a, b: xp.sum(a + xp.arange(3)), "elementwise ops"),
        (lambda a, b: a + b * xp.asarray(2, device="cpu"), "got an array on a device"),
        ("add", "a function"),
    ],
)
def test_bad_combiners(device, fn, message):
    x = xp.arange(4)
    with pytest.raises(TypeError, match=message):
        scan(fn, x)
    with pytest.raises(TypeError, match=message):
        reduce(fn, x, 0)
    assert xp.ones(1).device == device


def test_bad_arguments(device):
    x = xp.arange(4)
    with pytest.raises(TypeError, match="init to be a tuple of 2"):
        reduce(affine, (x, x), 0)
    with pytest.raises(TypeError, match="init that fits int64"):
        reduce(xp.add, x, 0.5)
    with pytest.raises(ValueError, match="scalars for init"):
        reduce(xp.add, x, x)
    with pytest.raises(ValueError, match="broadcast"):
        scan(affine, (x, x[:3]))
    with pytest.raises(ValueError, match="at least one operand"):
        scan(affine, ())
    with pytest.raises(np.exceptions.AxisError):
        scan(xp.add, x, axis=1)


def test_jax_is_imported_late_and_its_backends_never_start():
    code = """
import sys, arrayx as xp, arrayx.extend, arrayx.xla
arrayx.extend.clear_caches()
print("jax" in sys.modules, "cupy" in sys.modules)
x = xp.asarray([[2.0, 1.0], [1.0, 3.0]])
arrayx.extend.scan(xp.add, x), arrayx.xla.lu(x), arrayx.xla.call(lambda v: v @ v, x)
import jax
jax.config.update("jax_num_cpu_devices", 3)  # an error once the backends have started
print(len(jax.devices("cpu")))
"""
    assert run_python(code, JAX_PLATFORMS="cpu").split() == ["False", "False", "3"]


@pytest.mark.skipif(find_spec("cuda") is None, reason="needs NVRTC")
@pytest.mark.parametrize(
    ("fn", "types"),
    [
        (affine, [xp.float32] * 2),
        (affine, [xp.complex64] * 2),
        (welford, [xp.float64] * 3),
        (first_largest, [xp.float32, xp.int64]),
        (last_nonzero, DTYPES),
        (lambda a, b: (LARGER(xp.logaddexp(a[0], b[0]), 0.5), 1), [xp.float64, xp.int8]),
    ],
)
def test_cuda_kernels_compile(fn, types):
    from arrayx._codegen.cuda import combining_source
    from arrayx._runtime.cuda import nvrtc

    combiner, _ = trace("scan", fn, types, len(types))
    for by_warps in (False, True):
        for scans in (False, True):
            assert nvrtc.compile_source(combining_source.generate(combiner, by_warps, scans), "90")[:4] == b"\x7fELF"


def test_on_cpu_a_combiner_keeps_subnormals_and_needs_no_jax():
    script = """
import sys, arrayx as xp
from arrayx import extend
sums = extend.scan(lambda a, b: a + b, xp.full(100_001, 5e-324, device="cpu"), reverse=True)
print(float(sums[0]) / 5e-324, float(extend.reduce(xp.maximum, sums, 0)) / 5e-324, "jax" in sys.modules)
"""
    assert run_python(script).split() == ["100001.0", "100001.0", "False"]
