"""On a GPU, the drop-in leaves to CuPy the calls for which that gives NumPy's answer."""

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np
from arrayx.numpy._cupy import TERMS
from tests.helpers import assert_close_in_scale, needs_gpu

CALLS = {
    "angle": ["m"],
    "append": ["m, v", "m, m[:1], axis=0"],
    "argwhere": ["m"],
    "average": ["v", "m, 1, weights=abs(m) + 1"],
    "bincount": ["abs(v), minlength=30"],
    "column_stack": ["(m, m[:, 0])"],
    "corrcoef": ["m", "v, v[::-1]"],
    "cov": ["m, rowvar=False", "v, v[::-1]"],
    "cross": ["m, m[::-1]", "m[0], m[1]"],
    "diagflat": ["v, -1"],
    "dstack": ["[m, m]"],
    "ediff1d": ["m"],
    "gradient": ["m", "v, 0.5, edge_order=2"],
    "inner": ["m, m", "v, v"],
    "interp": ["v * 1.3, np.arange(12.0), v"],
    "intersect1d": ["m, v"],
    "kron": ["m, v"],
    "nan_to_num": ["m / 0"],
    "percentile": ["m, 35", "v, [0, 50, 99.5, 100]"],
    "ptp": ["m", "m, 0, keepdims=True"],
    "quantile": ["v, 0.3"],
    "setdiff1d": ["m, v"],
    "trapezoid": ["m, dx=0.5, axis=0", "v, v[::-1]"],
    "union1d": ["m, v"],
    "vdot": ["m, m"],
}


def outcome(library, call, dtype):
    values = numpy.random.default_rng(0).integers(-9, 10, (2, 12))
    values = (values + 1j * values[::-1] if dtype in "FD" else values).astype(dtype)
    with numpy.errstate(all="ignore"), xp.default_device("cuda:0"), xp.counters() as counts:
        v, m = library.array(values[0]), library.array(values[1]).reshape(3, 4).T
        return eval(call, {"np": library, "v": v, "m": m}), counts


def assert_alike(got, expected):
    assert isinstance(got, np.ndarray) == isinstance(expected, numpy.ndarray)
    for ours, theirs in zip(got, expected, strict=True) if type(expected) is tuple else [(got, expected)]:
        assert_close_in_scale(ours, theirs)


def test_every_function_is_tried():
    assert {function.__name__ for function in TERMS} == set(CALLS) - {"column_stack", "cov", "cross", "dstack"}  # ours


@needs_gpu
@pytest.mark.parametrize("name, dtype", [(f.__name__, dtype) for f, terms in TERMS.items() for dtype in terms.dtypes])
def test_stays_on_the_gpu(name, dtype):
    for arguments in CALLS[name]:
        (got, counts), (expected, _) = (outcome(library, f"np.{name}({arguments})", dtype) for library in (np, numpy))
        assert counts.fallbacks == 0, arguments
        assert_alike(got, expected)


@needs_gpu
@pytest.mark.parametrize(
    "call",
    [
        "np.percentile(np.where(v > 0, v, -np.nan), 10)",
        "np.bincount(abs(v).astype(int), weights=v)",
        "np.append(v.astype('f4'), 0.1)",
        "np.kron(v.astype('f4'), v)",
    ],
)
def test_what_cupy_would_answer_differently_goes_through_the_host(call):
    (got, counts), (expected, _) = (outcome(library, call, "d") for library in (np, numpy))
    assert counts.fallbacks == 1
    numpy.testing.assert_array_equal(numpy.asarray(got), expected, strict=True)
