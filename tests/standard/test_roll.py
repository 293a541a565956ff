"""`roll` fuses into what uses it, as a concatenation of two views."""

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from tests.helpers import DEVICES, host

fusing_devices = pytest.mark.parametrize("place", [name for name in DEVICES if not name.startswith("xla")])

PROGRAMS = [
    "r = m.roll(a, 1, axis=0) + m.roll(a, -1, axis=0) + m.roll(a, 1, axis=-1) + m.roll(a, -1, axis=-1) - 4 * a",
    "r = m.roll(m.roll(a, 3, axis=0), -5, axis=-1) * m.roll(m.roll(a, 2, axis=0), -2, axis=0)",
    "r = m.roll(a, (2, -3, 1000), axis=(0, -1, 0)) - m.roll(b, 7)",
    "r = m.roll(a[::-1, ..., 1::2], 2, axis=-1) + m.roll(b[0, ..., 1::2], 1, axis=0)",
    "r = m.roll(a.T, 1, axis=0)[1:] + 1",
    "r = m.sum(m.roll(a, 1, axis=0) * a, axis=0) + m.max(m.roll(b, 1, axis=-1)) + m.argmax(m.roll(a, 2, axis=0))",
    "t = m.roll(a, 1, axis=0) - b; r = t / m.max(abs(t), axis=-1, keepdims=True) + m.roll(t, 1, axis=-1)",
    "t = m.roll(a, 1, axis=-1); r = t + m.sum(b * t) + m.sum(a); b = t",
    "r = m.roll(a, 2, axis=-1) * m.arange(a.shape[-1]) + m.roll(m.arange(a.shape[-1]), 1)",
    "r = sum(m.roll(a, (k, -k), axis=(0, -1)) * k for k in range(40))",
    "r = m.roll(a, 1, axis=0); a[0] = 5; a += 1",
    "a[...] = m.roll(a, 1, axis=0) + a; r = a",
    "a[1:] = m.roll(a[1:], 1, axis=-1) - a[1:]; r = a",
    "a[..., 1] = m.roll(a[..., 1], 1, axis=0); b[1:] += m.roll(a[1:], -1, axis=0); r = a",
    "r = m.roll(a, 1, axis=0); r[2] = 0",
    "a = a * 2 + m.roll(b, 1, axis=0); a = a + m.roll(a, 1, axis=-1); r = a",
]


@fusing_devices
@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(
    ("m", "shape", "settings"),
    [
        (xp, (5, 6), {}),
        (xp, (4, 3, 10), {"fuse": "always"}),
        (anp, (130, 300), {"threads": 3, "compile": "always"}),
        (anp, (20, 30, 40), {"compile": "never"}),
    ],
)
def test_programs_that_roll_give_numpys_values(place, program, m, shape, settings):
    rng = np.random.default_rng(0)
    theirs = {name: rng.integers(-9, 9, shape).astype(float) for name in "ab"}
    with xp.default_device(place), xp.config(**settings):
        ours = {name: m.asarray(values, copy=True) for name, values in theirs.items()} | {"m": m}
        exec(program, ours)
        found = {name: host(ours[name]) for name in "rab"}
    exec(program, theirs | {"m": np}, theirs)
    for name, values in found.items():
        np.testing.assert_array_equal(values, theirs[name])


@fusing_devices
def test_a_periodic_stencil_is_one_launch(place):
    u = xp.asarray(np.ones((300, 300)), device=place)
    with xp.counters() as counts:
        (xp.roll(u, 1, axis=0) + xp.roll(xp.roll(u, -1, axis=1), 1, axis=0) - u).block_until_ready()
    assert counts.launches == 1


def test_a_roll_of_shared_memory_keeps_its_values():
    memory = np.arange(90_000.0)
    rolled = xp.roll(xp.asarray(memory, copy=False, device="cpu"), 1)
    memory[:] = 0
    assert rolled[:3].tolist() == [89_999, 0, 1]
