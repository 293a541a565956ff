"""NumPy's own functions and habits on arrayx arrays."""

import warnings

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import LARGE, assert_close, assert_same

A = np.array([[1.5, -2.25, 0.0, 7.0], [np.nan, 1e-3, -8.0, 3.0], [4.0, np.inf, -0.5, 6.0]])
F = np.nan_to_num(A, posinf=9.0)
N = np.array([[12, -18, 0, 7], [5, 1, -8, 3], [40, 96, -6, 0]])

ON_DEVICE = [
    *[
        f"np.{name}(a)"
        for name in [
            "rint",
            "exp2",
            "cbrt",
            "fabs",
            "deg2rad",
            "rad2deg",
            "degrees",
            "radians",
            "frexp",
            "modf",
            "spacing",
            "arctan",
        ]
    ],
    *[f"np.{name}(a, f[::-1])" for name in ["logaddexp2", "fmod", "fmax", "fmin", "float_power", "isclose"]],
    *[f"np.{name}(n, n[::-1])" for name in ["gcd", "lcm", "fmod", "true_divide", "left_shift"]],
    *[
        f"np.{name}(a, axis=1)"
        for name in ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax", "nanargmin", "nanargmax"]
    ],
    *[
        f"np.{name}(a, axis=0)"
        for name in ["nancumsum", "nancumprod", "nanmedian", "median", "sort", "argsort", "flip"]
    ],
    *[
        f"np.{name}(f)"
        for name in [
            "sum",
            "mean",
            "std",
            "cumsum",
            "ravel",
            "transpose",
            "unique",
            "diff",
            "triu",
            "trace",
            "diagonal",
            "zeros_like",
        ]
    ],
    *[
        f"f.{name}(0)"
        for name in ["sum", "mean", "std", "var", "min", "max", "argmin", "argmax", "any", "all", "argsort"]
    ],
    *"""np.ldexp(a, n * 10); np.divmod(f, 0.7); np.rint(n); np.add(n, 1, dtype="f4")
    np.float32(2) * f; F - f; np.less(n, 2**70)
    np.add.reduce(f); np.maximum.reduce(f, axis=None, initial=20); np.add.reduce(f, 1, where=f > 0)
    np.multiply.accumulate(n); np.maximum.accumulate(f, axis=1); np.logical_or.reduce(n, keepdims=True)
    np.concatenate([f, F]); np.vstack([f[0], f]); np.where(n > 0, f, 0); np.where(n); np.clip(f, 0, 2)
    np.dot(f, f.T); np.linalg.norm(f); np.linalg.norm(f, 1); np.fft.rfft(f, 6); np.swapaxes(f, 0, 1)
    np.pad(f, 1, "edge"); np.einsum("ij->j", f); np.var(f, ddof=1); np.take(f, [2, 0], 1); np.allclose(f, F)
    f.reshape(2, -1); f.transpose(1, 0); f.astype("int32"); f.astype(complex).imag; n.nonzero(); f[[0, 2]]""".replace(
        "\n", ";"
    ).split(";"),
]


def evaluated(code, convert):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        result = eval(code.strip(), {"np": np, "F": F, "a": convert(A), "f": convert(F), "n": convert(N)})
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("code", ON_DEVICE)
def test_stays_on_the_device(device, code):
    with xp.counters() as counts:
        results = evaluated(code, xp.asarray)
    assert counts.fallbacks == 0
    for x, expected in zip(results, evaluated(code, np.asarray), strict=True):
        assert isinstance(expected, bool) or x.device == device
        assert_close(x, expected, atol=1e-300)


def test_ufuncs_fuse(device):
    x = xp.asarray(np.ones(LARGE))
    with xp.counters() as counts:
        np.sum(np.exp(np.multiply(x, 2)) + np.sqrt(x)).block_until_ready()
    assert counts.launches <= 2


def test_out_and_where(device):
    out, host = xp.zeros((3, 4), dtype=xp.float32), np.zeros((3, 4))
    assert np.add(xp.asarray(F), 1, out=out, where=N > 0) is out
    assert_same(out, np.where(N > 0, F + 1, 0).astype(np.float32))
    host += xp.asarray(F)
    assert_same(host, F)
    with pytest.raises(TypeError, match="same_kind"):
        np.add(xp.asarray(F), 1, out=xp.asarray(N))


@pytest.mark.parametrize("size", [4, 300])
@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.fill_diagonal(x, 5),
        lambda x: np.put(x, [0, 2], 7),
        lambda x: np.add.at(x, ([0, 0], [1, 1]), 2),
        lambda x: np.nan_to_num(x[0], copy=False, posinf=3),
        lambda x: np.copyto(x[1], 4),
        lambda x: np.cumsum(x[0], 0, None, x[1]),
    ],
)
def test_a_fallback_is_counted_and_loses_no_write(device, write, size):
    a = np.ones((size, size))
    a[0, 0] = np.inf
    x = xp.asarray(a)
    with xp.counters() as counts:
        write(x), write(a)
    assert counts.fallbacks == 1
    assert_same(x, a)


def test_a_view_from_a_fallback_aliases(device):
    x = xp.zeros(6, dtype=xp.complex128)
    np.split(x[::-1], 2)[0][0] = 1
    np.split(x.imag, 3)[1][...] = 2
    assert x.tolist() == [0, 0, 2j, 2j, 0, 1]


def test_python_habits(device):
    x = xp.asarray(N)
    assert (len(x), x.nbytes, x.itemsize, x[0, 0].item(), 96 in x, 97 in x) == (3, 96, 8, 12, True, False)
    assert [row.tolist() for row in x] == x.tolist() == N.tolist()
    assert "abcd"[x[1, 1]] == "b" and x[: x[1, 1]].shape == (1, 4) and (x == None) is False  # noqa: E711
