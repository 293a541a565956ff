"""What shares a pass over memory, and gives NumPy's values when it does."""

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from tests.helpers import DEVICES, assert_same

ON_EVERY_DEVICE = [
    "r = m.concat([a, b], axis=1) * 2",
    "r = m.stack([a, b, a]) + 1",
    "r = m.tile(a, (2, 2)) - 1",
    "r = m.sum(m.roll(a, 1, axis=1) * b, keepdims=True)",
    "p = m.pad(a, 1); r = p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]",
    "p = m.pad(a, 1, mode='wrap'); r = p[2:, 1:-1] - p[1:-1, :-2]",
    "p = m.pad(a, ((1, 2), (0, 3)), mode='reflect'); r = m.max(p, axis=1)",
    "r = (a * b)[1:] + a[1:]",
    "r = (a * b).T + b.T",
    "r = (a * b).reshape(-1)[::-3] * 2",
    "r = m.polyval([1.0, 2.0, -3.0], a)",
    "r = m.select([a > 4, b < 0], [a + 1, b * 2], 0.0)",
    "r = m.multiply(a, b, out=a + 1, where=b != 0)",
    "r = a; r[:, :100] = r[:, 100:] * 2",
    "r = a; r[::2] = r[1::2] + b[::2]",
]
ON_CPU = [
    "r = a[rows] * 2",
    "r = m.sum(a[:, rows] * b[:, :1], axis=0)",
    "r = a + a[:, :3] @ b[:3]",
    "r = a.reshape(-1, 2) @ b[0, :2] + 1",
]


def run(program, place):
    """The result as it is and as it should be, and how many launches it took."""
    rng = np.random.default_rng(0)
    theirs = {name: rng.integers(-9, 9, (1600, 200)).astype(float) for name in "ab"}
    theirs["rows"] = rng.integers(-200, 200, 1600)
    with xp.default_device(place), xp.config(fuse="always"):
        ours = {name: anp.array(values) for name, values in theirs.items()} | {"m": anp}
        with xp.counters() as counts:
            exec(program, ours)
            ours["r"].block_until_ready()
    exec(program, theirs | {"m": np}, theirs)
    assert_same(ours["r"], theirs["r"])
    return counts.launches


@pytest.mark.parametrize("place", DEVICES)
@pytest.mark.parametrize("program", ON_EVERY_DEVICE)
def test_a_statement_is_one_pass(place, program):
    finishing = place.startswith("cuda") and "sum" in program  # the blocks' totals take a launch of their own
    assert run(program, place) == 1 + finishing


@pytest.mark.parametrize("program", ON_CPU)
def test_gathers_and_short_products_fuse_on_cpu(program):
    assert run(program, "cpu") == 1


@pytest.mark.parametrize("place", DEVICES)
@pytest.mark.parametrize("key", ["rows", "rows, rows", "rows.reshape(40, 40)"])
def test_the_user_of_a_gather_adds_no_pass(place, key):
    assert run(f"r = a[{key}] * 2 + 1", place) == run(f"r = a[{key}]", place)


@pytest.mark.parametrize("first", [0, 7, 5000, 299_999, None])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_search_that_stops_early_finds_the_first(first, threads):
    flags = np.arange(300_000) >= (300_000 if first is None else first)
    flags[1::2] &= first == 7 or first == 299_999
    with xp.default_device("cpu"), xp.config(threads=threads):
        x = anp.array(flags)
        found = x.any(), (~x).all(), x.argmax(), (~x).argmin()
    assert found == (flags.any(), (~flags).all(), flags.argmax(), flags.argmax())


def test_a_search_may_read_no_memory():
    assert xp.any(xp.ones(100_000, device="cpu") != 3) and not xp.all(xp.ones(100_000, device="cpu") == 3)


@pytest.mark.parametrize("place", DEVICES)
def test_a_masked_update_is_one_pass(place):
    assert run("k = a > 0; r = a; r[k] = a[k] * b[k] + 1", place) == 1


def test_neighbouring_writes_take_a_pass_for_each_cell():
    program = "r = a * 2; r[1:] += b[:-1]; r[:-1] += b[1:]; r[1:] -= a[1:]; r[:-1] *= 3; r *= 2; r += a"
    assert run(program, "cpu") == 3  # the first row, the last, and all between


@pytest.mark.parametrize("place", DEVICES)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_gather_may_be_reduced_and_broadcast_again(place, axis):
    run(f"t = a[rows]; r = t - m.max(t, axis={axis}, keepdims=True); del t", place)


def test_a_repeat_of_long_rows_is_a_gather():
    assert run("r = m.repeat(a, 2, axis=0) + 1", "cpu") == 2  # the first makes an index for each row
