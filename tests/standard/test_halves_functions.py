"""float16 and bfloat16 in the functions that are not elementwise, and on their way in and out."""

import pickle

import numpy as np
import pytest

import arrayx as xp
from arrayx import extend, fft, linalg, special, xla
from arrayx.sharding import NamedSharding, PartitionSpec, make_mesh
from tests.helpers import HALVES, assert_same, host, run_python

each_half = pytest.mark.parametrize("dtype", HALVES, ids=str)

# Both types hold these exactly. float32 holds their sums and the sums of their products, and the half types do not.
A = np.random.default_rng(0).integers(-127, 128, (6, 6)) / 16 + np.diag([8.0] * 6)
A = A.astype(xp.bfloat16).astype(np.float32)


def written(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def updated(x):
    x = x.copy()
    x[1:] += xp.astype(x[:-1], xp.float64)
    return x


# Each gives what it gives for float32, rounded once.
ROUNDED = {
    "sums": lambda x: (xp.sum(x), x.sum(0), xp.sum(x[:1], axis=0), xp.sum(x[:0], axis=0), linalg.trace(x), x[0].prod()),
    "means": lambda x: (xp.mean(x, axis=1), xp.mean(x, dtype=x.dtype), xp.var(x, axis=0), xp.std(x, correction=1)),
    "extremes": lambda x: (x.max(), x.min(0), x.argmax(), xp.argmin(x, axis=1), x.any(), xp.count_nonzero(x)),
    "scans": lambda x: (xp.cumulative_sum(x, axis=1, include_initial=True), xp.cumulative_prod(x[0, :3]), xp.diff(x)),
    "products": lambda x: (x @ x, x @ x[0], x[0] @ x, x[0] @ x[1], x[None] @ x.T, x[:, :0] @ x[:0], xp.vecdot(x, x)),
    "tensors": lambda x: (xp.tensordot(x, x, axes=1), xp.einsum("ij,kj", x, x), linalg.cross(x[:, :3], x[:, 3:])),
    "norms": lambda x: (linalg.vector_norm(x * 64), linalg.matrix_norm(x), linalg.matrix_norm(x, ord=1)),
    "sorting": lambda x: (xp.sort(x), xp.argsort(x, descending=True), xp.searchsorted(xp.sort(x[0]), x)),
    "sets": lambda x: (*xp.unique_all(x), xp.isin(x, x[0]), *xp.nonzero(x), *xla.top_k(x, 2)),
    "joining": lambda x: (xp.concat([x, x.T]), xp.stack([x, x]), xp.roll(x, 2), xp.tile(x, (2,)), xp.repeat(x, 2)),
    "padding": lambda x: (xp.pad(x, 1, constant_values=0.1), xp.pad(x, 2, "edge"), xp.tril(x), xp.clip(x, -1, 0.3)),
    "reading": lambda x: (x[x > 0], x[xp.asarray([2, 0])], x[::-2, 1], xp.take_along_axis(x, xp.argsort(x), axis=1)),
    "writing": lambda x: (written(x, x > 0, 0.1), written(x, xp.asarray([3, 1]), x[:2]), written(x, 0, 2), updated(x)),
    "powers": lambda x: (x**2, x**3, abs(x) ** 0.5, x**1, x // 0.5, xp.logaddexp(x, x.T)),
    "making": lambda x: (
        xp.full_like(x, 0.1),
        xp.eye(3, dtype=x.dtype),
        xp.arange(0, 3, 0.25, dtype=x.dtype),
        xp.linspace(x[0, 0], x[0, 1], 7),
        fft.fftfreq(8, dtype=x.dtype),
    ),
    "special": lambda x: (special.softmax(x, 1), special.logsumexp(x), special.xlogy(x, abs(x)), special.entr(x)),
    "xla": lambda x: (
        xla.scatter_add(x, xp.asarray([1, 1, 1]), x[:3]),
        xla.convolve(x[None, None], x[None, None, :2, :2]),
        xla.reduce_window(xp.maximum, x, -xp.inf, 2),
        extend.scan(xp.maximum, x),
    ),
}


@each_half
@pytest.mark.parametrize("name", ROUNDED)
def test_functions_compute_in_float32_and_round_once(device, dtype, name):
    with xp.default_device("cpu"):
        expected = [host(x) for x in ROUNDED[name](xp.asarray(A))]
    for got, wide in zip(ROUNDED[name](xp.asarray(A, dtype=dtype)), expected, strict=True):
        assert_same(got, wide.astype(dtype) if wide.dtype == np.float32 else wide)


@each_half
def test_solvers_and_transforms_return_float32(device, dtype):
    def results(x):
        solved = linalg.inv(x), linalg.solve(x, x[0]), linalg.det(x), linalg.svdvals(x), linalg.eigvalsh(x)
        return *solved, *linalg.qr(x), xla.solve_triangular(x, x), fft.fft(x), fft.rfft(x), fft.irfft(x)

    for got, expected in zip(results(xp.asarray(A, dtype=dtype)), results(xp.asarray(A)), strict=True):
        assert_same(got, host(expected))


@each_half
def test_long_sums_do_not_stall(device, dtype):
    x = xp.ones((8192, 3), dtype=dtype)
    for total in (x.sum(0), xp.cumulative_sum(x, axis=0)[-1], (x.T @ x)[0], x[:, 0] @ x):
        assert_same(total, np.full(3, 8192, dtype))
    assert_same((x * 64).mean(0), np.full(3, 64, dtype))


@each_half
def test_on_a_mesh(dtype):
    x = xp.asarray(A, dtype=dtype, device=NamedSharding(make_mesh((2,), ("rows",)), PartitionSpec("rows")))
    for function in (lambda x: x * x + 0.1, lambda x: x.sum(0), lambda x: x.max(0), lambda x: x @ x, xp.sort):
        assert_same(function(x), host(function(xp.asarray(A, dtype=dtype, device="cpu"))))
    assert_same(pickle.loads(pickle.dumps(x)), A.astype(dtype))


@each_half
def test_a_users_op_sees_float32(device, dtype):
    rules = {"numpy": lambda x: x * x - x, "cuda": "x0 * x0 - x0", "lax": lambda x: x * x - x}
    op = extend.define_elementwise("parabola", nin=1, dtypes=[dtype], **rules)
    assert_same(op(xp.asarray(A, dtype=dtype)), (A * A - A).astype(dtype))


@each_half
def test_bitcasts(device, dtype):
    x = xp.asarray(A, dtype=dtype)
    for other in (xp.int16, xp.uint16, *HALVES):
        assert_same(xla.bitcast(xla.bitcast(x, other), dtype), A.astype(dtype))
        assert_same(xla.bitcast(x, other), A.astype(dtype).view(other))


def test_facts():
    half, brain = xp.finfo(xp.float16), xp.finfo(xp.ones(1, dtype=xp.bfloat16))
    assert (half.bits, half.eps, half.max, half.smallest_normal, half.dtype) == (16, 2**-10, 65504, 2**-14, xp.float16)
    assert (brain.bits, brain.eps, brain.min, brain.dtype) == (16, 2**-7, -(2.0**128) + 2.0**120, xp.bfloat16)
    for dtype in HALVES:
        assert xp.isdtype(dtype, "real floating") and xp.isdtype(dtype, "numeric") and not xp.isdtype(dtype, "integral")
    assert len(xp.__array_namespace_info__().dtypes()) == 13


@each_half
def test_python_values(device, dtype):
    x = xp.asarray([1.5, -2, dtype.type(3)], dtype=dtype)
    assert (x.tolist(), float(x[0]), int(x[1]), bool(x[2]), f"{x[0]:.2f}") == ([1.5, -2, 3], 1.5, -2, True, "1.50")
    assert repr(x[:1]) == f"Array([1.5], dtype={dtype}, device='{device}')"
    assert (str(x), str(x[0])) == (str(host(x)), "1.5")
    assert_same(xp.asarray([dtype.type(1), dtype.type(2)]) * dtype.type(2), np.array([2, 4], dtype))
    assert_same(pickle.loads(pickle.dumps(x[::-1])), np.array([3, -2, 1.5], dtype))
    assert_same(xp.asarray(A.astype(dtype).byteswap().view(dtype.newbyteorder())), A.astype(dtype))


@each_half
def test_complex_values_are_refused(dtype):
    x = xp.ones(2, dtype=dtype)
    for attempt in (lambda: x.__iadd__(1j), lambda: x.__setitem__(0, 1j), lambda: xp.astype(x * 1j, dtype)):
        with pytest.raises(TypeError, match="complex"):
            attempt()
    assert_same(x, np.ones(2, dtype))


class Producer:
    """Speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@each_half
def test_dlpack_shares_memory(dtype):
    import jax

    x = xp.asarray(A, dtype=dtype, device="cpu")
    alias = xp.from_dlpack(Producer(x.T), copy=False)
    alias[1, 0] = 99
    assert (alias.dtype, float(x[0, 1])) == (dtype, 99)
    assert_same(np.asarray(jax.dlpack.from_dlpack(x)), host(x))
    assert_same(xp.from_dlpack(Producer(jax.numpy.asarray(A, dtype))), A.astype(dtype))


@each_half
def test_dlpack_from_any_device(device, dtype):
    x = xp.asarray(A, dtype=dtype)
    for options in ({}, {"device": "cpu"}, {"copy": True}):
        assert_same(xp.from_dlpack(Producer(x), **options), A.astype(dtype))


@pytest.mark.parametrize(
    "first",
    [
        "xp.ones(2, dtype=xp.bfloat16)",
        "xp.ones(2, dtype='bfloat16')",
        "xp.ones(2, dtype=scalar())",
        "xp.asarray(np.ones(2, scalar()))",
        "xp.ones(2, dtype=xp.int8) * scalar()(1)",
        "import_module('arrayx.numpy').asarray(np.ones(2, scalar()))",
    ],
)
def test_ml_dtypes_is_loaded_when_bfloat16_first_comes(first):
    code = f"""
import sys
from importlib import import_module
import numpy as np
import arrayx as xp
assert float(xp.sum(xp.ones(2, dtype=xp.float16) + 1)) == 4 and "ml_dtypes" not in sys.modules
scalar = lambda: import_module("ml_dtypes").bfloat16
x = {first}
print(isinstance(x, xp.Array), x.dtype, (x + x).tolist())
"""
    assert run_python(code) == "True bfloat16 [2.0, 2.0]\n"
