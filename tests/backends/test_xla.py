"""`arrayx.xla`: functions written in `jax.lax`, and the portable op builders."""

from importlib.resources import files
from importlib.util import find_spec

import jax
import numpy as np
import pytest
import scipy.linalg
from jax import lax
from numpy.lib.stride_tricks import sliding_window_view

import arrayx as xp
from arrayx import xla
from arrayx._extras import convolution
from tests.helpers import LARGE, assert_close, assert_same, host

HAS_PLUGIN = any(find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))


def normal(*shape, dtype=np.float64):
    re, im = np.random.default_rng(shape).standard_normal((2, *shape))
    return (re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


def integers(*shape):
    return np.random.default_rng(shape).integers(-9, 10, shape)


@pytest.fixture
def xla_device(device):
    if str(device).startswith("cuda") and not HAS_PLUGIN:
        pytest.skip("needs JAX's GPU plugin")
    return device


def test_call_takes_views_and_returns_structures(xla_device):
    values = normal(3, 4)
    x = xp.asarray(values) * 2
    found = xla.call(lambda a, b, c: {"max": lax.max(a, b), "rest": (c, a > 0)}, x.T[1:], x[:, :3], x.ravel()[1:])
    assert_same(found["max"], 2 * np.maximum(values.T[1:], values[:, :3]))
    assert_same(found["rest"][0], 2 * values.ravel()[1:])
    assert_same(found["rest"][1], values.T[1:] > 0)
    assert found["max"].device == xla_device
    assert xla.call(lax.neg, xp.ones((0, 2))).shape == (0, 2)
    assert_same(xla.call(lax.neg, xp.asarray(2)), np.int64(-2))


@pytest.mark.parametrize("size", [4, LARGE])
def test_call_results_own_their_memory(xla_device, size):
    constant = np.arange(size, dtype=np.float64)

    def fn(a):
        twice = a + a
        return a, a, twice, twice, constant

    x = xp.ones(size)
    for _ in range(2):
        for result, expected in zip(xla.call(fn, x), fn(np.ones(size)), strict=True):
            assert_same(result, expected)
            result[:2] = -1
    assert_same(x, np.ones(size))
    assert constant[0] == 0


def test_call_traces_and_compiles_once(xla_device):
    traces = []

    def fn(a):
        traces.append(a.shape)
        return lax.cummax(a)

    x = xp.asarray([1, 3, 2])
    xla.call(fn, x)
    with xp.counters() as counts:
        found = xla.call(fn, x)
    assert found.tolist() == [1, 3, 3]
    assert (traces, counts.compiles, counts.launches, counts.transfers) == ([(3,)], 0, 1, 0)


def test_call_tells_closures_apart(xla_device):
    for last in (1.0, 2.0):
        table = np.append(np.zeros(5000), last)
        assert_same(xla.call(lambda a, table=table: a + table, xp.asarray(0.0)), table)


def test_call_keeps_an_array_split():
    x = xp.asarray(np.arange(8.0), device="mesh:4")
    negated = xla.call(lax.neg, x)
    assert (negated.device, negated.sharding) == (x.device, x.sharding)
    assert_same(negated, -np.arange(8.0))


def test_call_errors(xla_device):
    with pytest.raises(TypeError, match="arrayx's dtypes, got float8_e5m2"):
        xla.call(lambda a: a.astype("float8_e5m2"), xp.ones(2))
    with pytest.raises(TypeError, match="calls back into Python"):
        xla.call(lambda a: jax.pure_callback(np.sin, jax.ShapeDtypeStruct(a.shape, a.dtype), a), xp.ones(2))
    with pytest.raises(TypeError, match="at least one array"):
        xla.call(lax.neg)
    with pytest.raises(TypeError, match="function first"):
        xla.call(xp.ones(2), lax.neg)


@pytest.mark.skipif(HAS_PLUGIN, reason="needs JAX without its GPU plugin")
def test_cuda_without_the_plugin():
    from arrayx._extras.programs import xla_backend

    with pytest.raises(ValueError, match=r"call: .* cuda:0 needs JAX's GPU plugin.*install arrayx\[xla-cuda12\]"):
        xla_backend("call", xp.Device("cuda:0"))


def test_top_k(device):
    x = xp.asarray([[1.0, 5.0, np.nan, 5.0, -np.inf], [0.0, -1.0, 2.0, 3.0, 2.0]])
    values, indices = xla.top_k(x, 3)
    assert_same(values, [[np.nan, 5, 5], [3, 2, 2]])
    assert_same(indices, [[2, 1, 3], [3, 2, 4]])
    assert_same(xla.top_k(x, 1, axis=0).indices, [[0, 0, 0, 0, 1]])
    assert xla.top_k(x, 0).values.shape == (2, 0)
    with pytest.raises(ValueError, match="k from 0 to 5"):
        xla.top_k(x, 6)
    with pytest.raises(TypeError, match="real dtype"):
        xla.top_k(x * 1j, 1)


def reference_convolution(x, kernel, strides=1, padding="valid", dilation=1, input_dilation=1, groups=1):
    strides, dilation, input_dilation = (
        np.broadcast_to(n, x.ndim - 2).tolist() for n in (strides, dilation, input_dilation)
    )
    options = strides, padding, input_dilation, dilation
    x = xp.asarray(x, device="cpu")
    return host(xla.call(lambda a, b: lax.conv_general_dilated(a, b, *options, feature_group_count=groups), x, kernel))


@pytest.mark.parametrize(
    ("shape", "kernel", "options"),
    [
        ((1, 1, 9), (1, 1, 3), {}),
        ((2, 3, 7, 8), (4, 3, 3, 2), {"strides": (2, 3), "padding": "same"}),
        ((2, 4, 6, 5), (6, 2, 2, 2), {"groups": 2, "dilation": (2, 1), "padding": [(1, 0), (0, 2)]}),
        ((1, 2, 5), (1, 2, 3), {"input_dilation": 2, "padding": [(2, 2)]}),
        ((1, 1, 2), (1, 1, 3), {}),
    ],
)
def test_convolve(device, shape, kernel, options):
    x, kernel = integers(*shape) * 1.0, integers(*kernel) * 1.0
    got = xla.convolve(xp.asarray(x), xp.asarray(kernel), **options)
    np.testing.assert_array_equal(host(got), reference_convolution(x, kernel, **options), strict=True)


def test_convolve_integers_in_pieces(device, monkeypatch):
    monkeypatch.setattr(convolution, "_PATCH_ELEMENTS", 20)
    x, kernel = integers(20), integers(3)
    assert_same(xla.convolve(xp.asarray(x)[None, None], kernel[None, None])[0, 0], np.correlate(x, kernel))


def test_reduce_window(device):
    x = integers(7, 40)
    pooled = xla.reduce_window(xp.maximum, xp.asarray(x), -99, (2, 3), strides=(2, 3), padding="same")
    assert_same(pooled, np.pad(x, [(0, 1), (1, 1)], constant_values=-99).reshape(4, 2, 14, 3).max(axis=(1, 3)))
    sums = xla.reduce_window(xp.add, xp.asarray(x), 0, (1, 19), strides=(1, 3), dilation=2, padding=[(0, 0), (5, 2)])
    assert_same(sums, sliding_window_view(np.pad(x, [(0, 0), (5, 2)]), 37, axis=1)[:, ::3, ::2].sum(axis=-1))
    assert xla.reduce_window(xp.add, xp.asarray(x), 0, 8).shape == (0, 33)


def test_reduce_window_keeps_c_order(device):
    x = integers(4, 14) * (integers(14, 4).T > 5)
    first = xla.reduce_window(lambda a, b: xp.where(a != 0, a, b), xp.asarray(x), 0, (2, 11))
    windows = sliding_window_view(x, (2, 11)).reshape(3, 4, 22)
    assert_same(first, np.take_along_axis(windows, (windows != 0).argmax(axis=-1, keepdims=True), -1)[..., 0])


def test_bad_windows(device):
    x = xp.ones((1, 2, 5))
    with pytest.raises(ValueError, match="channels / groups"):
        xla.convolve(x, xp.ones((1, 3, 2)))
    with pytest.raises(ValueError, match="positive integers for strides"):
        xla.convolve(x, x, strides=0)
    with pytest.raises(ValueError, match="expected padding"):
        xla.convolve(x, x, padding="full")
    with pytest.raises(ValueError, match="3 positive integers for the window"):
        xla.reduce_window(xp.add, x, 0, (2, 2))
    with pytest.raises(TypeError, match="keep the dtype"):
        xla.reduce_window(xp.less, x, 0, 1)


@pytest.mark.parametrize("axis", [0, 1])
def test_scatter_add(device, axis):
    x, indices = integers(12, 12), integers(2, 20) // 2
    values = integers(*np.take(x, indices, axis).shape)
    expected, target = x.copy(), xp.asarray(x)
    np.add.at(expected, (slice(None),) * axis + (indices,), values)
    assert_same(xla.scatter_add(target, xp.asarray(indices), xp.asarray(values), axis=axis), expected)
    assert_same(target, x)


def test_scatter_add_edges(device):
    x = xp.asarray([-0.0, 1.0, 2.0])
    assert_same(xla.scatter_add(x, [2, 1, 2], xp.asarray([1.0, np.inf, 1.0])), [-0.0, np.inf, 4.0])
    assert_same(xla.scatter_add(x, [2, 1, 2], 1), [-0.0, 2.0, 4.0])
    assert_same(xla.scatter_add(x, [], 1), host(x))
    with pytest.raises(IndexError, match="out of bounds"):
        xla.scatter_add(x, [3], 1)
    with pytest.raises(TypeError, match="fit int64"):
        xla.scatter_add(xp.arange(3), [0], 0.5)
    with pytest.raises(ValueError, match="broadcasts"):
        xla.scatter_add(x, [0, 1], x)


@pytest.mark.parametrize(("shape", "dtype"), [((4, 4), "float32"), ((2, 5, 3), "float64"), ((3, 5), "complex128")])
def test_lu(device, shape, dtype):
    x = normal(*shape, dtype=dtype)
    found = xla.lu(xp.asarray(x))
    assert found.pivots.dtype == found.permutation.dtype == xp.int64
    for index in np.ndindex(shape[:-2]):
        (lu, pivots, order), k = (host(part)[index] for part in found), min(shape[-2:])
        product = (np.tril(lu[:, :k], -1) + np.eye(shape[-2], k, dtype=dtype)) @ np.triu(lu[:k])
        assert_close(product, x[index][order], atol=64 * np.finfo(dtype).eps)
        np.testing.assert_array_equal(pivots, scipy.linalg.lu_factor(x[index])[1])


def test_lu_edges(device):
    assert_same(xla.lu(xp.asarray([[1, 2], [2, 4]])).lu, [[2.0, 4.0], [0.5, 0.0]])
    assert [host(part).shape for part in xla.lu(xp.ones((2, 3, 0)))] == [(2, 3, 0), (2, 0), (2, 3)]
    with pytest.raises(np.linalg.LinAlgError, match="a matrix"):
        xla.lu(xp.ones(3))


@pytest.mark.parametrize(
    ("shape", "right", "dtype", "lower", "unit"),
    [((4, 4), (4,), "float64", False, False), ((2, 1, 4, 4), (3, 4, 2), "complex128", True, True)],
)
def test_solve_triangular(device, shape, right, dtype, lower, unit):
    a, b = normal(*shape, dtype=dtype) + 4 * np.eye(4), normal(*right)
    triangle = np.where(np.eye(4) * unit, 1, np.tril(a) if lower else np.triu(a))
    x = xla.solve_triangular(xp.asarray(a), xp.asarray(b), lower=lower, unit_diagonal=unit)
    assert_close(x, np.linalg.solve(triangle, b), atol=1e-12)


def test_solve_triangular_errors(device):
    with pytest.raises(np.linalg.LinAlgError, match="zero on its diagonal"):
        xla.solve_triangular(xp.asarray([[1.0, 1.0], [1.0, 0.0]]), xp.ones(2))
    with pytest.raises(np.linalg.LinAlgError, match="expected shapes"):
        xla.solve_triangular(xp.eye(2), xp.ones(3))
    assert xla.solve_triangular(xp.eye(2), xp.ones((2, 0))).shape == (2, 0)


@pytest.mark.skipif(find_spec("cuda") is None, reason="needs NVRTC")
def test_permutation_kernel_compiles():
    from arrayx._runtime.cuda import entry, nvrtc

    code = files("arrayx._runtime.cuda").joinpath("permutation.cuh").read_text()
    assert entry.ENTRY.encode() in nvrtc.compile_source(code, "90")
