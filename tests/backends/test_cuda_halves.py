"""On `cuda`, half types have instructions of their own, and their products run on tensor cores."""

import operator

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import assert_same, host, needs_gpu

pytestmark = [needs_gpu, pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16], ids=str)]

EXACT = [getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "eq", "ne", "lt", "le", "gt", "ge")]


@pytest.fixture(autouse=True)
def on_gpu():
    with xp.default_device("cuda:0"):
        yield


def every_value(dtype):
    return xp.asarray(np.arange(1 << 16, dtype=np.uint16).view(dtype))


def differences(x, y):
    x, y = xp.astype(x, xp.float32), xp.astype(y, xp.float32)
    return int(xp.sum(((x != y) | (xp.signbit(x) != xp.signbit(y))) & ~(xp.isnan(x) & xp.isnan(y))))


@pytest.mark.parametrize("op", EXACT, ids=lambda op: op.__name__)
def test_every_pair_of_values_gives_float32s_result_rounded(dtype, op):
    values = every_value(dtype)
    wide = xp.astype(values, xp.float32).block_until_ready()
    for rows in [slice(start, start + 2048) for start in range(0, 1 << 16, 2048)]:
        got = op(values[rows, None], values).block_until_ready()
        assert differences(got, xp.astype(op(wide[rows, None], wide), got.dtype)) == 0


def test_every_quotient_is_the_same_alone_as_in_a_pack(dtype):
    values = every_value(dtype)  # one tiny quotient sends its whole pack the careful way
    for start in range(0, 1 << 16, 2048):
        rows = values[start : start + 2048, None]
        assert differences((rows / values[1:]).block_until_ready(), (rows / values).block_until_ready()[:, 1:]) == 0


def test_division_by_every_scalar_gives_what_division_by_an_array_does(dtype):
    values = every_value(dtype)
    divisors = xp.astype(values, xp.float32).tolist()
    quotients = xp.empty((2048, 1 << 16), dtype=dtype)
    for start in range(0, 1 << 16, 2048):
        for row, divisor in enumerate(divisors[start : start + 2048]):
            quotients[row] = values / divisor
        assert differences(quotients, values / values[start : start + 2048, None]) == 0


@pytest.mark.parametrize("name", ["abs", "acos", "asin", "cos", "exp", "log", "negative", "sin", "sqrt", "square"])
def test_an_element_has_the_same_bits_alone_as_in_a_pack(dtype, name):
    values = every_value(dtype)
    packed = getattr(xp, name)(values).block_until_ready()
    for part in slice(4, None), slice(1, None):  # in packs of 4, and alone
        assert differences(getattr(xp, name)(values[part]).block_until_ready(), packed[part]) == 0


@pytest.mark.parametrize("size", [7, 12, 4096])
def test_choices_and_counts(dtype, size):
    def choose(m, a, b, c):
        return m.where(a < b, -a, a * b) + (a >= b).astype(dtype) + m.where(c & (a > 0), a, abs(b)) * c.astype(dtype)

    a, b, c = np.random.default_rng(0).standard_normal((3, size)).astype(dtype)
    inputs = a, b, c > 0
    assert host(choose(xp, *map(xp.asarray, inputs))).tobytes() == choose(np, *inputs).tobytes()


@pytest.mark.parametrize(
    "product",
    [
        "a[0, 0] @ b[0, 0]",
        "a[0, 0].mT @ a[0, 1]",
        "a[0, 0, 1:, 3:] @ a[1, 1, :, 3:].mT",
        "a[0, 0, ::-1, ::2] @ b[0, 0, ::2, ::-3]",
        "a[0, 0, :1] @ b[0, 0, :, :1]",
        "a[0, 0, :, :1] @ b[0, 0, :1]",
        "a @ b",
        "a[::-1] @ b[0, 0]",
        "a[0, 0] @ b[:, ::-1]",
        "a[:, :1] @ b[0]",
        "b.mT @ a.mT",
    ],
)
def test_products_sum_in_float32(dtype, product):
    rng = np.random.default_rng(0)  # whole numbers, whose sums float32 holds and a half type does not
    given = {"a": rng.integers(0, 4, (2, 3, 17, 20_000)), "b": rng.integers(0, 3, (2, 3, 20_000, 8))}
    if product.startswith(("a[0, 0].mT", "a[0, 0, :, :1]")):
        given["a"] = given["a"][..., :50]
    expected = eval(product, {name: x.astype(np.float32) for name, x in given.items()}).astype(dtype)
    got = eval(product, {name: xp.asarray(x.astype(dtype)) for name, x in given.items()})
    assert got.dtype == dtype
    assert_same(xp.astype(got, xp.float32), expected.astype(np.float32))


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_memory_is_shared_both_ways(dtype, library):
    theirs = pytest.importorskip(library)
    x = xp.astype(xp.arange(6), dtype)
    lent = theirs.from_dlpack(x)
    assert str(lent.dtype).endswith(dtype.name)
    back = xp.from_dlpack(lent[2:])
    back *= 1.5
    assert back.dtype == dtype and x.tolist() == lent.tolist() == [0, 1, 3, 4.5, 6, 7.5]
    assert xp.asarray(lent).tolist() == x.tolist()


def test_jax_takes_and_gives_the_dtype(dtype):
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX's plugin for CUDA")
    x = xp.astype(xp.arange(6), dtype)
    lent = jax.numpy.from_dlpack(x)
    assert lent.dtype == dtype and lent.unsafe_buffer_pointer() == pytest.importorskip("cupy").from_dlpack(x).data.ptr
    back = xp.from_dlpack(lent * 2, device="cuda:0")
    assert back.dtype == dtype and back.tolist() == [0, 2, 4, 6, 8, 10]
