"""NumPy's own arrays, as libraries return them, in the statements of `arrayx.numpy` on `cpu`."""

import numpy
import pytest

import arrayx.numpy as np
from tests.engine.test_native_core import frames_entered
from tests.helpers import LARGE
from tests.numpy.test_answers import assert_alike, outcome

pytestmark = pytest.mark.usefixtures("on_cpu")


def read_only(a):
    a.flags.writeable = False
    return a


def unaligned(a):
    shifted = numpy.ndarray(a.shape, a.dtype, bytearray(a.nbytes + 1), 1)
    shifted[...] = a
    return shifted


FORMS = {
    "plain": lambda a: a,
    "strided": lambda a: a[::-1].repeat(2, -1)[::-1, ::2] if a.ndim == 2 else a[::-1].repeat(2)[::-2],
    "fortran": numpy.asfortranarray,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "read-only": read_only,
    "unaligned": unaligned,
    "narrow": lambda a: a.astype({"f": "f4", "i": "i2", "b": "?"}[a.dtype.kind]),
}

WARM = """
r - x | x / (r + 9) | r < x | np.maximum(r, x) | np.sqrt(abs(r)) | np.where(mask, x, r) | np.add(r, r, out=x); x
x += r; x | np.sum(r) | np.mean(r, axis=0) | np.argmax(r, 1) | x.T @ r | r.T @ x | x.T.dot(r) | np.dot(r, x[0])
x[...] = r; x | x[1:] = r[0]; x | x[rows] | x[mask] | x[rows, rows] | x[mask] = 1; x | x[rows] = r[:3]; x
np.array([1.5, 2, r[0, 0]]) | np.asarray((1, -2))
""".replace("\n", " | ").strip(" |")

OTHERS = """
r += x; r | np.add(x, 1, out=r) is r | np.negative(r, r); r | r[:, 0] + x | x @ r | x[0] = r; x | x[0] = r[:1]; x
x[rows + 10**6] | x[rows * 0.5] | x[mask[:2]] | x[rows[:0]] | x[:, rows] | x[rows, 1:] += r[:3, 1:]; x
x[mask[:, 0], 2]
i = x.astype(int); i += r; i | i = x.astype(int); i[:] = r; i | x[:] = r * 1j; x | x + r.astype(object) | np.sum(r[:0])
np.max(r[:0]) | np.sum(mask) | np.mean(rows) | np.dot(mask.T, mask) | np.power(rows, -1) | np.sum(r, keepdims=True)
x[1:] = numpy.asarray(x)[:-1]; x | x += numpy.asarray(x)[::-1]; x | y = np.asarray(r); y[1:] = r[:-1]; r
y = x + r; r[...] = 0; y | y = np.exp(r * 0); r[...] = 5; y | x[...] = r; r[...] = 0; x | y = x[rows]; rows[0] = 1; y
np.array([2**53 + 1, 0.5]) | np.array([2**63, 1]) | np.array([2**70, 0.5]) | np.array([1, True]) | np.array([-(2**63)])
np.array([1.0, "a"]) | np.array([]) | np.array([0.5] * 1025) | np.array([1, [2]]) | np.array([numpy.float32(1), 2])
""".replace("\n", " | ").strip(" |")


def operands(np, form, length):
    rng = numpy.random.default_rng(0)
    x, r = rng.integers(-8, 9, (2, length, 4)) / 4
    real = {"r": r.copy(), "mask": r > 0, "rows": numpy.array([3, 0, -2])}
    return {"np": np, "numpy": numpy, "x": np.array(x)} | {name: FORMS[form](a) for name, a in real.items()}


@pytest.mark.parametrize("program", f"{WARM} | {OTHERS}".split(" | "))
def test_as_numpy(program):
    for form in FORMS:
        for length in 5, LARGE // 4:
            ours, theirs = operands(np, form, length), operands(numpy, form, length)
            assert_alike(outcome(program, ours), outcome(program, theirs))
            for name in "x", "r", "mask", "rows":
                assert_alike(ours[name], theirs[name])


@pytest.mark.parametrize("program", WARM.split(" | "))
def test_no_python_runs_once_warm(program):
    code, names = compile(program, "<program>", "exec"), operands(np, "plain", 5)
    exec(code, names)
    assert frames_entered(code, names) == []


def test_numpys_arrays_alone_keep_their_order():
    assert np.sqrt(numpy.ones((3, 4), order="F")).flags.f_contiguous
