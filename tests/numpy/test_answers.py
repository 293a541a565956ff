"""`arrayx.numpy` beside NumPy: the same values, dtypes, kinds of result, aliasing and errors."""

import itertools
import os
import warnings

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np
from arrayx.numpy._array import scalar
from tests.helpers import DEVICES, DTYPES, LARGE


def operands(np):
    rng = numpy.random.default_rng(0)
    return {
        "np": np,
        "numpy": numpy,
        "v": np.array([3.0, -1.5, 0.0, 2.5, -0.0, 8.0]),
        "m": np.array(rng.integers(-9, 9, (3, 4)) / 4),
        "f": np.array(rng.integers(-9, 9, (3, 4)) / 4, dtype="f4"),
        "i": np.array([[4, 0, 2], [1, 1, 3]]),
        "u": np.array([250, 3, 7], dtype="u1"),
        "b": np.array([True, False, True]),
        "c": np.array([1 + 2j, -3j, 0.5]),
        "z": np.array(2.5),
        "e": np.zeros((0, 3)),
        "big": np.array(rng.integers(-9, 9, (96, 128)) / 4),
        "theirs": numpy.arange(6.0),
    }


# Statements, of which the last is an expression.
PROGRAMS = """
np.array(m) | np.array(m, copy=None) | np.array(i, float) | np.array(c, complex, ndmin=2) | np.array([v, v])
np.array(m, "f2") | np.array(i, copy=False, dtype=float) | np.array(v[0]) | np.array([v[0], v.sum()]) | np.array(z)
np.array(big.tolist()) | np.array(m, str) | np.array(c, float) | np.array(m.T, order="F") | np.array([m, v])
np.asarray((m, m * 2)) | np.array([m, f]) | np.array([v, v], copy=False) | np.array([e, e]) | np.array([v, v], int)
np.asarray(m) is m | np.asarray(m, float) is m | np.asarray(m, "f4") | np.asarray(v[0]) | np.asanyarray(m) is m
np.ascontiguousarray(m) | np.ascontiguousarray(m.T) | np.ascontiguousarray(z) | np.ascontiguousarray(c.real)
np.zeros(()) | np.zeros((2, 3), int) | np.zeros(-1) | np.ones(2, "U1") | np.zeros(2.0) | np.zeros(i.max())
np.ones([2, 1], bool) | np.zeros_like(z) | np.zeros_like(v[0]) | np.ones_like(i, float) | np.ones_like(m, shape=2)
np.zeros_like([1, 2]) | np.full(3, 2) | np.full((96, 128), 1.5, int) | np.full(9000, 300, "u1") | np.full(9000, True)
np.full(9000, 2**63) | np.full(9000, 1, dtype="f2") | np.full(9000) | np.full((2, 6), v) | np.full_like(big, 2.5, int)
np.full_like(i, 2.5) | np.zeros(2, device=v.device) | np.asarray([1], device="cpu") | np.arange(3, like=v)
np.ndarray((2, 0), int) | np.arange(1, 2, 0.25) | np.linspace(v.min(), v.max(), 4) | np.eye(2, k=1) | np.r_[v, 1:3]
np.c_[v, v] | np.mgrid[:2, :3] | m.sum() | m.sum(0, "f4") | u.sum() | b.sum() | z.sum() | e.sum(0) | e.max() | m.sum(2)
m.sum((0, 0)) | m.sum(()) | m[:1].sum(0) | m.sum(where=m > 0) | m.mean(1, keepdims=True) | i.mean() | f.mean()
c.mean() | e.mean() | c.max() | m.argmax() | m.argmin(axis=1) | m.argmax((0, 1)) | b.all() | v.any() | u.prod()
np.max(v, initial=9) | np.sum([v, v]) | m.var() | m.std(0, ddof=1) | f.std() | np.var(i, (0, 1), keepdims=True)
c.var() | b.std() | v.var(ddof=6) | z.std() | np.std(u) | np.var(m, 5) | np.std(m, 0, "f4") | e.var()
np.var(m, correction=1) | np.var([v, v]) | m[:1].var(0) | m.reshape(-1) | m.reshape(4, 3, order="F") | m.T.reshape(12)
m.reshape(5) | v[:1].reshape(()) | m.reshape() | v[0].reshape(1) | m.ravel() | m.T.ravel() | np.ravel(v[::2])
np.ravel(c.real) | np.ravel(z) | np.ravel(m, "F") | big.T.ravel() | big.ravel() | m.flatten() | m.flatten("F")
big.flatten() | m.transpose() | big.transpose(1, 0) | np.transpose(m, (0, 0)) | m.mT | v.mT | np.transpose(m, [-1, 0])
np.transpose(z) | np.transpose(v, 0) | m.swapaxes(0, 1) | np.squeeze(v[:1]) | np.expand_dims(z, 0) | np.flip(m)
np.flip(m, -1) | np.flip(m, (0, 1)) | np.flip(z) | np.flip(m, 2) | np.flipud(m) | np.rot90(m) | np.diag(m)
np.split(v, 2) | np.atleast_3d(m) | np.broadcast_to(v, (2, 6)) | m.view() | m.view(np.ndarray) | np.einsum("ij->ji", m)
np.roll(v, 2) | np.roll(m, -5) | np.roll(m, 1, 1) | np.roll(m, (1, 2), (0, 1)) | np.roll(v, 0) | np.roll(e, 1)
np.swapaxes(m, 0, -1) | np.swapaxes(m, 0, 2) | np.expand_dims(m, -2) | np.expand_dims(v, (0, 2)) | np.expand_dims(v, 2)
np.repeat(big, 2) | np.repeat(big.T, 3, 0) | np.repeat(big, 0, 1) | np.repeat(big, 2, 2) | np.tile(v, (2, 1, 2))
np.tile(m.T, 2) | np.tile(b, ()) | np.tile(i, [0, 2]) | np.meshgrid(v, u) | np.meshgrid(v, u, b, indexing="ij")
np.meshgrid(v, u, c) | np.meshgrid(v) | np.meshgrid(v, m) | np.meshgrid(v, u, sparse=True) | np.pad(m, 1)
np.pad(i, ((0, 2), (1, 0)), constant_values=2.5) | np.pad(u, (1, 2), constant_values=300) | np.pad(m, [(1, 2)] * 3)
np.pad(v, 1, constant_values=-0.0) | np.pad(m, 1.0) | np.pad(m, 5, "wrap") | np.pad(b, 1, constant_values=2)
np.pad(big, ((3, 1), (0, 2)), "wrap") | np.pad(big, (2, 3), "reflect") | np.pad(big.T, (3, 1), "symmetric")
np.pad(m, 1, "edge") | np.pad(v, (0, 4), "reflect") | np.pad(v, 4, "symmetric") | np.pad(v, 1, "mean") | np.pad(v, (1,))
np.pad(v, -1) | np.gradient(m) | np.gradient(f, 0.3) | np.gradient(m, 2, 0.7) | np.gradient(i)
np.gradient(f, v[0], axis=-1) | np.gradient(m[:1]) | np.gradient(v, v) | np.gradient(m[:2], axis=(1, 0))
np.gradient(m, 1, 2, 3) | np.triu(big) | np.tril(big.T, -3) | np.triu(big.reshape(2, 48, -1) > 0, 5)
np.cross(m[:, 1:], v[:3]) | np.cross(v[:3], v[3:]) | np.cross(f[:, 1:], m[:, :3]) | np.cross(m, m) | np.cross(i, u)
np.isclose(m, f + 2e-5) | np.isclose(v / 0, 1 / v, atol=1.0) | np.allclose(m, f) | np.allclose(m, v)
np.roll(v, 1, 1) | np.roll(v, 1.5) | np.roll(m, i[1, 0], 0) | np.diff(v) | np.diff(m, 2, 0) | np.diff(b) | np.diff(u)
np.diff(v, 0) | np.diff(v, 9) | np.diff(v, prepend=0) | np.diff(z) | np.hstack([v, v]) | np.hstack((m, f))
np.hstack([v, 1]) | np.hstack([z, z]) | np.hstack(m) | np.vstack([v, v]) | np.vstack([m, m[0]]) | np.vstack([m, v])
np.vstack([u, b]) | np.stack([v, v], -1) | np.stack([z, z]) | np.concatenate([m, m], None) | np.concatenate([v, theirs])
np.concatenate([z, z]) | np.concatenate([e, e]) | np.concatenate([v]) | np.outer(v, u) | np.outer(m, b) | np.outer(z, v)
np.add.outer(m, v) | np.subtract.outer(z, z) | np.maximum.outer(v, [1]) | np.clip(v, 0, 2) | np.clip(v, -1, 0.0)
np.clip(i, 0.5, 2) | np.clip(u, -1, 300) | v.clip(min=0) | v.clip(2, 1) | np.clip(v, np.nan, 1) | np.clip(f, v[0], 4)
np.clip(b, 0, 1) | np.clip(c, 0, 1) | np.clip(v, None, 1) | np.clip(z, 0, 1) | np.clip(m, m[0], m[1])
np.linalg.norm(m) | np.linalg.norm(m, axis=1) | np.linalg.norm(f, 2, 0, True) | np.linalg.norm(i, axis=0)
np.linalg.norm(m, 1, 0) | np.where(v > 0, v, 0) | np.where(b, u, 300) | np.where(v) | np.where(z > 0, z, 1)[()]
np.where(v, 1, 2.5) | np.where(b, "y", "n") | m @ m.T | v @ v | m.dot(f.T) | np.dot(v, 2) | np.dot(z, v) | m @ v | b @ b
np.matmul(i, u) | np.dot(e.T, e) | v @ theirs | m.copy() | m.copy("F") | np.copy(v[0]) | v[0].copy() | v[0].astype(int)
m.astype("i1") | m.astype(float, copy=False) is m | m.astype(int, casting="safe") | c.astype(bool) | i.astype("U2")
np.astype(v, "f4") | v.real is v | v.imag | c.imag | c[0].real | v.conj() | c.conj() | np.real(c) | np.imag(z)
np.shape(m) | np.ndim(z) | np.size(m, 1) | np.isscalar(v[0]) | np.isscalar(z) | m[1] | m[1, 2] | m[1, 2, ...] | z[()]
z[...] | m[5] | m[0, 0, 0] | m[1.0] | m[[0, 2]] | m[b] | m[b, 1] | m[True] | m[i[1, 0]] | m[i[0, 2], i[1, 0]]
m[np.array(1)] | v[i] | v[[]] | v[u] | m[:, None, [1]] | v[: i[1, 2]] | v[v] | m["a"] | v[b] | v[1] = "2"; v
i[0] = 2.7; i | u[0] = 256; u | i[0, 0] = np.nan; i | v[:] = c[0]; v | v[[0, 0]] = [1, 2]; v | v[0] = None; v
v[1:] = v[:-1]; v | v[:] = m; v | m[b] = m[0]; m | v[::-1][i[0]] = v[:3]; v | z[()] = 1; z | m[m > 0] *= 2; m
i += 0.5; i | f += m; f | u -= 4; u | b += b; b | v += theirs; v | theirs += v; theirs | v **= 2; v | i //= 2; i
v += m; v | k = v[0]; k += 1; k, v | z += 1; z | s = m[:, :3]; s @= s; m | np.add(v, 1, v); v
np.add(v, 1, out=theirs); theirs | np.add(v, 1, out=v, where=v > 0) is v | np.add.at(v, i[1], 1); v
np.add.reduce(m, 1) | np.add.accumulate(u) | np.add.reduceat(v, [0, 3]) | np.sqrt(u) | np.sqrt(b) | np.deg2rad(u)
np.rint(i) | np.round(m, 1) | np.floor(i) | np.sqrt(4) | np.sin(z) | np.divmod(v, 2) | v // np.inf | -b | b - b | ~v
i**-1 | u + 300 | u < 300 | v == None | v == "a" | v + [1] | v + "a" | 2**u | v**0.5 | [0] * i[0, 0]
"ab" * i[0, 2] | (1,) + v | v[0] + z | v[0] / 0 | round(v[3]) | round(v[1], 1) | v[0].is_integer() | 3.0 in v
v.sort(); v | m.sort(0); m | v.partition(2); v[2] | v.fill(1); v | v.fill(b); v | i.fill(2.5); i | v.put(0, 9); v
np.sort(m, None) | np.fill_diagonal(m, 7); m | np.copyto(v, 1); v | np.putmask(v, v > 0, 1); v | m.flat[::5] = 9; m
m.flat = [1, 2]; m | list(i.T.flat) | m.T.flat[1:3] | m.flat == 0 | m.shape = 2, 6; m | m.T.shape = 12; m
v.resize(8, refcheck=False); v | v[:2].resize(8); v | v.resize(2, 3); v | v.flags.writeable = False; v[0] = 1; v
v.setflags(write=False); v += 1; v | w = v.view(); w.flags["W"] = False; v[0] = 1; w | m.T.flags.f_contiguous
m[:, 1].flags["C"] | m.flags.owndata | m.T.strides | c.imag.strides | m.base | m[1].base.size
np.shares_memory(m, m[1]) | np.shares_memory(m[0], m[1]) | np.take(v, b) | np.unique(i, return_counts=True)
np.cumsum(u) | np.can_cast(i, float) | np.result_type(f, 1.0) | np.median(m, 0) | np.tensordot(v, v, 1)[()]
np.count_nonzero(m) | np.trace(m) | np.pad(m, 1) | np.pad(v, 2, "edge") | np.triu(m) | np.tile(v, 2) | np.repeat(m, 2)
np.isclose(v, 0) | np.allclose(v, v) | np.meshgrid(v, u) | repr(m) | str(z) | repr(v[0]) | str(v[0]) | str(f[0, 0] / 3)
f"{v.sum():.2f}" | repr(e) | m.tobytes() | m.item(5) | m.tolist() | np.lib.stride_tricks.as_strided(v, (3, 2), (8, 16))
np.linalg.norm(big * 2) | theirs * v | v - theirs | v += theirs; v | theirs @ v
np.pad(v, 1, 'edge', constant_values=1) | np.tril(m, 1).fill(9); np.tril(m, 1) | numpy.hypot(theirs, v) | v * theirs[:2]
np.fft.fft2(m) | np.fft.irfft2(np.fft.rfft2(m), m.shape) | np.fft.ifft2(m, axes=(1, 0)) | np.fft.fft2(v)
np.fft.rfft(v) | np.polynomial.polynomial.polyval(v, u) | np.emath.sqrt(v) | np.linalg.inv(m[:, :3] * 0)
np.linalg.solve(m[:, :3], m) | np.ma.masked_less(v, 0).sum() | (v * np.ma.masked_less(v, 0)).mask
v.flat[v > 0] | k = m.flat; next(k); k.coords | v.__array_wrap__(theirs) | {numpy.add: 1}[np.add]
v[0].ravel() | v[0].clip(0, 1) | v[0].T | +v[0] | v[1].round() | v[0].tolist() | v[0].sum() | c[0].conj() | z.flatten()
v.astype(">f8").tobytes() | np.zeros_like(i, np.dtype(">i4")) | np.asarray(v, ">f4") | v[0].astype(">f8")
""".replace("\n", " | ").strip(" |")


def outcome(program, names):
    *statements, last = program.split("; ")
    try:
        with warnings.catch_warnings(action="ignore"):
            exec("\n".join(statements), names)
            return eval(last, names)
    except Exception as error:
        return error


def write_through(result):
    """Whether the result takes a write. The operands then show which of them it looks into."""
    try:
        result[...] = 1
    except ValueError:
        return False
    return True


def assert_alike(got, expected):
    if isinstance(expected, Exception):
        assert isinstance(got, type(expected)), got
    elif isinstance(expected, tuple | list):
        assert type(got) is type(expected) and len(got) == len(expected), got
        for ours, theirs in zip(got, expected):
            assert_alike(ours, theirs)
    elif isinstance(expected, numpy.ndarray | numpy.generic):
        assert isinstance(got, np.ndarray if isinstance(expected, numpy.ndarray) else (numpy.generic, scalar)), got
        values = numpy.array(got)
        if expected.dtype.kind in "fc":
            tolerance = 32 * numpy.finfo(expected.dtype).eps
            numpy.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance, strict=True)
        else:
            numpy.testing.assert_array_equal(values, expected, strict=True)
    else:
        assert type(got) is type(expected) and got == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("program", PROGRAMS.split(" | "))
def test_as_numpy(program, device):
    with xp.default_device(device):
        ours, theirs = operands(np), operands(numpy)
        got, expected = outcome(program, ours), outcome(program, theirs)
        assert_alike(got, expected)
        if isinstance(expected, numpy.ndarray):
            assert write_through(got) == write_through(expected)
        for name in "v", "m", "i", "c", "z", "big":
            assert_alike(ours[name], theirs[name])


UFUNCS = sorted({name for name, value in vars(numpy).items() if isinstance(value, numpy.ufunc) and not value.signature})


@pytest.mark.parametrize("name", [name for name in UFUNCS if getattr(numpy, name).__name__ == name])
def test_ufuncs_on_every_dtype(name):
    if name == "exp" and os.name == "nt":
        pytest.skip("there NumPy makes a NaN of the zero in a complex64 that overflows")
    special = [0.0, -0.0, 1, -1, 2, 3.5, 100, numpy.inf, -numpy.inf, numpy.nan]
    unbounded = "f" if name == "power" else "fc"  # NumPy's `z**2` and `power(z, 2)` disagree at infinity
    arrays = [numpy.array(special[: 10 if dtype.kind in unbounded else 7]).astype(dtype)[:, None] for dtype in DTYPES]
    if getattr(numpy, name).nin == 1:
        calls = [(x,) for x in arrays]
    else:
        others = [*[x.T for x in arrays[::2]], True, 2, -1, 0.5, 1j, numpy.float32(2)]
        calls = [call for x, y in itertools.product(arrays, others) for call in ((x, y), (y, x))]
    with xp.default_device("cpu"):
        for call in calls:
            mine = [np.array(x) if isinstance(x, numpy.ndarray) else x for x in call]
            got, expected = (outcome(f"np.{name}(*call)", {"np": n, "call": c}) for n, c in ((np, mine), (numpy, call)))
            assert_alike(got, expected)


@pytest.mark.parametrize(
    "program", ["v / 0", "v /= 0; v", "np.log(v)", "(v * 0 + 1e308).sum()", "(v * 1e200) @ (v * 1e200)"]
)
def test_errstate_raises(device, program):
    names = operands(np)
    assert not isinstance(outcome(program, operands(np)), Exception)
    with np.errstate(all="raise"):
        assert isinstance(outcome(program, names), FloatingPointError)


@pytest.mark.parametrize(
    "program",
    ["f[0] = m[0] * 1e300", "f[...] = m * 1e300", "f[0, 0] = 1e300", "f[f > 0] = 1e300", "f[1] = theirs[:4] * 1e300"],
)
def test_errstate_raises_for_the_cast_of_a_write(device, program):
    names = operands(np)
    assert not isinstance(outcome(f"{program}; f", operands(np)), Exception)
    with np.errstate(all="raise"):
        assert isinstance(outcome(f"{program}; f", names), FloatingPointError)
        assert outcome("f[0] = 7; f[0].sum()", names) == 28


def test_seterr_lasts():
    with np.errstate():
        np.seterr(divide="raise")
        assert np.geterr() == numpy.geterr() and numpy.geterr()["divide"] == "raise"


def test_what_simulations_do_stays_on_the_device(device):
    x = np.arange(12.0).reshape(3, 4)
    with xp.counters() as counts:
        x[1:] += np.diff(np.roll(x, 1, 1), axis=0) * x.std() + np.linalg.norm(x, axis=0)
        y = np.vstack([np.clip(x, 0, x.mean()), np.outer(x[:, 0], x[0])]).flatten()
        y[np.argsort(y)[:2]] = np.cumsum(np.pad(y, 1))[-1]
        y = np.where(np.isclose(y, 0), np.asarray(y, "f4"), np.ones(24) + numpy.ones(24))
    assert counts.fallbacks == 0 and y.device == device and type(y) is np.ndarray


def test_a_real_operand_joins_what_is_pending():
    with xp.default_device("cpu"):
        x, real = np.ones(LARGE).block_until_ready(), numpy.ones(LARGE)
        with xp.counters() as counts:
            y = real + np.sqrt(x * 4) * 3
        real[:] = 0
    assert type(y) is np.ndarray and y.min() == 7 and counts.launches == 1


def test_searchsorted_is_exact_for_uint64_and_signed_integers(device):
    unsigned = np.arange(6, dtype="uint64") * 2 + 2**61
    place = np.searchsorted(unsigned, 2**61 + 4, "right")
    assert {place: "found"}[3] == "found"  # a scalar
    assert unsigned.searchsorted([-4, 2**61 + 3]).tolist() == [0, 2]
    signed = unsigned.astype("int64")[::-1]
    places = np.searchsorted(signed, unsigned + 1, sorter=np.argsort(signed))
    assert type(places) is np.ndarray and places.tolist() == [1, 2, 3, 4, 5, 6]
