"""`x[mask]` counts its mask only when something needs its length, and nothing can tell."""

import copy
import pickle
import warnings

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from arrayx._core import engine
from tests.helpers import DEVICES, assert_same

USES = """
t.shape; t.size; t.nbytes; len(t); t.T; +t; t.strides; t.flags.owndata; t.base is None; t.tolist(); list(t); str(t)
t[1:]; t[::-1]; t[None]; t[t > 3]; t[[]]; t.reshape(-1, 1); t.ravel(); t.copy(); t.astype('f4'); t.real; t.imag
t.sum(); t.any(); t.cumsum(); t @ u; m.dot(t, u); m.sort(t); m.roll(t, 1); m.zeros_like(t); m.array(t); m.array([t, u])
m.concatenate([t, u]); m.stack([t, u]); m.where(t > 3, t, u); m.clip(t, 2, u); m.outer(t, u); m.diff(t); m.shape(t)
t + u; t * b[a > level]; t + b[0, :1]; t + b[0, 0]; t[:, None] + b[0]; m.sqrt(t); m.maximum(t, u); t ** 2; 3.0 in t
a.ravel()[t.astype(int)]; m.arange(12)[m.floor(t).astype(int)]; np.asarray(t)
copy.copy(t); pickle.loads(pickle.dumps(t))
"""
WRITES = [
    "t += 1",
    "t *= u",
    "t[...] = 2",
    "t[:] = u",
    "t[t > 3] = 0",
    "t += b[a > level]",
    "t.fill(3)",
    "t.shape = (1, -1)",
    "m.add(u, 1, out=t)",
    "m.add(b[0, 0], 1, out=t)",
    "m.add(u, 1, out=t, where=u > 5)",
    "m.copyto(t, u)",
    "a[k] = u",
    "a[k] = t * u + 1",
    "a[k] += 2",
    "a[k] = m.sqrt(t * t)",
    "a[a > level] = u",
    "a += 1; a[k] = t",
    "len(u); a[k] = t + u",
    "t += 1; len(u); a[k] = t",
    "k[...] = False",
    "b.ravel()[: int(k.sum())] = t",
]


def run(m, level, statement):
    a = m.arange(12.0).reshape(3, 4)
    k = a > level
    names = {"m": m, "np": np, "copy": copy, "pickle": pickle, "level": level, "a": a, "b": a * 2, "k": k}
    names |= {"t": a[k] + 0, "u": names["b"][k]}
    exec(statement, names)
    return [names.get(name, 0) for name in "rtuab"]


@pytest.mark.parametrize("level", [4, 10, 11], ids=["some", "one", "none"])
@pytest.mark.parametrize(
    "statement", [f"r = {use.strip()}" for use in USES.strip().replace("\n", ";").split(";")] + WRITES
)
@pytest.mark.filterwarnings("ignore:Setting the shape")
def test_any_use_finds_the_true_length(device, statement, level):
    if level == 11 and statement in ("r = t.strides", "t.shape = (1, -1)"):
        statement = "r = t.ndim"  # NumPy gives an empty array any strides
    for got, expected in zip(run(anp, level, statement), run(np, level, statement)):
        assert_same(got, expected)


@pytest.mark.parametrize("place", DEVICES)
@pytest.mark.parametrize("update", ["a[k] = a[k] * b[k] + 1", "a[k] += b[k]", "b[k] = 0; a[k] = a[k] ** 2"])
def test_a_masked_update_launches_nothing_until_it_is_needed(place, update):
    with xp.default_device(place), xp.config(fuse="always"):
        a, b = xp.block_until_ready(xp.arange(12.0), xp.arange(12.0) * 2)
        with xp.counters() as counts:
            exec(update, {"a": a, "b": b, "k": a > 4})
    assert counts.launches == 0


def test_lengths_that_differ_are_an_error_at_the_call(device):
    a = xp.arange(12.0)
    with pytest.raises(ValueError, match="broadcast"):
        a[a > 4] + a[a > 5]
    with pytest.raises(ValueError, match="broadcast"):
        a[a > 4] = a[a > 5]
    assert_same(a, np.arange(12.0))


def test_a_mask_that_is_written_twice_needs_no_length(device):
    a = np.linspace(-1, 1, 100_000)
    x = (xp.asarray(a) * 1).block_until_ready()
    with xp.counters() as counts:
        x[x > 0] = 1 / x[x > 0]
        x.block_until_ready()
    a[a > 0] = 1 / a[a > 0]
    assert counts.launches == 1
    assert_same(x, a)
    with pytest.raises(ValueError, match="broadcast"):
        x[x > 0] = 1 / x[x > 2]


@pytest.mark.parametrize("name", ["sum", "mean", "any"])
@pytest.mark.parametrize("dtype", ["float32", "int16", "complex128"])
@pytest.mark.parametrize("limit", [0, 30, 99])
def test_a_sum_of_what_a_mask_chooses(device, name, dtype, limit):
    a = (np.arange(40_000) % 64).astype(dtype).reshape(200, 200)
    x, mask = xp.asarray(a), a.real < limit
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        expected = getattr(np, name)(a[mask] * 2)
    chosen = x[xp.asarray(mask)] * 2
    np.testing.assert_allclose(np.array(getattr(xp, name)(chosen)), expected, rtol=1e-6, strict=True)
    if device != "cpu" and dtype == "float32":
        assert engine.is_pending(chosen)
