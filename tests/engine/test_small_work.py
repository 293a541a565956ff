"""Small work on `cpu` is done at the call, and must give the very bits that recording it gives."""

import itertools

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from arrayx._core import engine, signatures
from tests.helpers import host

DTYPES = ["bool", "int8", "uint64", "float32", "float64", "complex64"]
# Views of a (6, 7, 50) array: in one piece, sliced, strided, reversed, transposed, and a lone element.
VIEWS = [np.s_[1, 2], np.s_[1, 2:4, 1:], np.s_[:2, 3, ::2], np.s_[0, 0, ::-1], np.s_[:3, :2, 7], np.s_[1, 2, 3, ...]]

pytestmark = pytest.mark.usefixtures("on_cpu")


def block(dtype, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(6, 7, 50)) * 4 + 1j * rng.normal(size=(6, 7, 50))
    values = values if dtype == "complex64" else values.real > 0 if dtype == "bool" else values.real
    return xp.asarray((abs(values) if dtype == "uint64" else values).astype(dtype))


def outcome(fuse, function, *operands, **options):
    with xp.config(fuse=fuse, compile="never"):
        try:
            result = host(function(*operands, **options))
        except (TypeError, ValueError) as error:
            return type(error)
    return result.dtype, result.shape, np.where(result == result, result, 7).tobytes()  # a NaN's sign is free


def assert_same_bits(function, *operands, **options):
    assert outcome("auto", function, *operands, **options) == outcome("always", function, *operands, **options)


@pytest.mark.parametrize("name", sorted(set(signatures.ARITIES) & set(xp.__all__) - {"where"}))
def test_an_op_gives_the_bits_of_its_recording(name):
    function = getattr(xp, name)
    for k, (first, second) in enumerate(zip(DTYPES * 2, DTYPES + DTYPES[1:] + DTYPES[:1])):
        x, y = block(first)[VIEWS[k % 6]], block(second, 1)[VIEWS[k % 6]]
        others = [(y,), (3,), (y[..., :1] if y.ndim else 0.75,)] if signatures.ARITIES[name] == 2 else [()]
        for other in others:
            assert_same_bits(function, x, *other)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "std", "max", "min", "argmax", "any", "all"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_reduction_gives_the_bits_of_its_recording(name, dtype):
    x = block(dtype)
    for part in (x[0], x[:2, 1:, ::-3].mT, xp.reshape(x[:2], (175, 2, 2)), x[:, :2, 1:2]):
        for axis in [None, *range(part.ndim), *itertools.combinations(range(part.ndim), 2)]:
            assert_same_bits(getattr(xp, name), part, axis=axis, keepdims=axis == 0)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        "a[1:] += b[:-1]",
        "a[::-1] -= b",
        "a[:, 1] *= b[2]",
        "a[1] = b[:, 2]",
        "a[:, 1:] = b[:, :-1]",
        "a[:, ::2] = b[:, 1::2]",
        "a += b.T",
        "a /= b[1]",
        "m.exp(b[::-1], out=a)",
        "m.add(b[0], 1, out=a)",
    ],
)
def test_a_write_reads_its_operands_first(statement, shared):
    expected, memory = np.arange(1.0, 37).reshape(6, 6) / 8, np.arange(1.0, 37).reshape(6, 6) / 8
    exec(statement, {"m": np, "a": expected, "b": expected.copy()})
    a = anp.asarray(memory) if shared else anp.array(memory)
    exec(statement, {"m": anp, "a": a, "b": anp.asarray(memory) if shared else a})
    np.testing.assert_allclose(host(a), expected, rtol=1e-15)


@pytest.mark.parametrize("length", [511, 513, 8000])
def test_operands_that_are_wider_than_the_op(length):
    values = np.arange(2 * length) % 3 * 1j
    x = xp.asarray(values)
    assert np.array_equal(xp.logical_and(x[::2], x[::-2]), np.logical_and(values[::2], values[::-2]))
    assert np.array_equal(anp.where(x[::2], True, False), values[::2] != 0)


def test_small_work_is_done_at_the_call_and_needs_no_plan():
    x = xp.asarray(np.arange(100.0))
    xp.extend.clear_caches()
    for _ in range(300):
        y = xp.sum(xp.sqrt(x[1:] * 2 + x[:-1]).astype(xp.float32))
        assert not engine.is_pending(y)
    assert engine.plan_count() == 0


def test_a_dead_result_keeps_its_memory_while_anything_can_reach_it():
    x = xp.asarray(np.arange(40.0))
    lent, view, pending = np.asarray(x + 1), (x + 2)[::2], (x + 3) * xp.ones((1000, 1))
    peekd = engine.peek(x + 4)
    others = [x * -1 for _ in range(40)]
    assert (lent[1], float(view[1]), float(pending[5, 1]), peekd[1], float(others[0][1])) == (2, 4, 4, 5, -1)


class Three:
    def __index__(self):
        return 3


ENDS = [None, 0, 2, -1, 5, -9, 2**40, -(2**70), np.int8(-2), np.uint64(4), Three(), True]


@pytest.mark.parametrize("step", [None, 1, -1, 2, -3, 2**62, -(2**63), -(2**80), np.int32(-2), Three()])
def test_slices_take_what_pythons_do(step):
    x = xp.arange(5)
    for start, stop in itertools.product(ENDS, ENDS):
        assert x[start:stop:step].tolist() == list(range(5))[start:stop:step]


@pytest.mark.parametrize(
    "code",
    [
        "np.sum(x, 0, axis=0)",
        "np.sum(x, axes=0)",
        "np.add(x, x, x, out=x)",
        "np.zeros(3, float, dtype=int)",
        "np.roll(x, 1, shift=1)",
        "np.flip(x, 0, axis=0)",
        "np.concatenate([x, x], 0, axis=0)",
    ],
)
def test_an_argument_that_is_given_twice_or_unknown_is_refused(code):
    with pytest.raises(TypeError):
        eval(code, {"np": anp, "x": anp.ones((2, 3))})


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()])
@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-2, :1], np.s_[:0]])
def test_a_flip_is_the_view_that_numpy_gives(axis, key):
    x, expected = block("float64")[key], host(block("float64"))[key]
    for flipped in xp.flip(x, axis=axis), anp.flip(x, axis):
        assert np.array_equal(host(flipped), np.flip(expected, axis))
        assert engine.share_storage(flipped, x)
