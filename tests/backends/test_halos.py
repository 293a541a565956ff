"""On a mesh, a stencil exchanges only the rows that it reaches for."""

import random

import numpy as np
import pytest

import arrayx as xp
from arrayx._codegen.xla import running
from arrayx._core import engine
from arrayx._runtime.discovery import backend_of
from arrayx._schedule import plans
from arrayx.sharding import NamedSharding, make_mesh
from arrayx.sharding import PartitionSpec as P
from tests.helpers import assert_same

LINE, SQUARE = xp.Device("mesh:4"), make_mesh((2, 2), ("x", "y"))
LAYOUTS = {
    "rows": LINE,
    "columns": NamedSharding(LINE, P(None, LINE.axis_names[0])),
    "blocks": NamedSharding(SQUARE, P("x", "y")),
}


def exchanges(x):
    steps, flags, values, offsets = engine.pending_work([x])
    plan = plans.plan(steps, flags, backend := backend_of(x.device))
    text = running._program(backend, plan.region, values, plan._starts(offsets))[0].executable.as_text()
    assert " all-gather" not in text
    return text.count(" collective-permute(") + text.count(" collective-permute-start(")


@pytest.mark.parametrize("rows", [160, 163])
@pytest.mark.parametrize(
    ("statement", "count"),
    [
        ("v[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])", 2),
        ("v[1:-1, 1:] += u[1:-1, 1:] - u[1:-1, :-1]", 0),
        ("v[1:] -= 0.5 * (u[1:] - u[:-1])", 1),
        ("v[3:-2] = 7", 0),
    ],
)
def test_one_exchange_for_each_distance(statement, count, rows):
    theirs = dict(zip("uv", np.random.default_rng(0).random((2, rows, 120))))
    ours = {name: xp.asarray(x, device=LINE) for name, x in theirs.items()}
    exec(statement, {}, ours), exec(statement, {}, theirs)
    assert exchanges(ours["v"]) == count
    assert_same(ours["v"], theirs["v"])


def _cut(rng, x, shape):
    starts = [rng.randint(0, room - n) for room, n in zip(x.shape, shape)]
    return x[tuple(slice(start, start + n) for start, n in zip(starts, shape))]


def stencils(m, arrays, seed):
    """Slices of arrays of several sizes and of what is made from them, with some that are no plain slices."""
    rng, arrays, made = random.Random(seed), [*arrays], []
    for _ in range(5):
        shape = [rng.randint(most - 5, most) for most in np.min([x.shape for x in arrays], axis=0)]
        x, y, z = (_cut(rng, rng.choice(arrays), shape) for _ in range(3))
        z = rng.choice([z, z, z[::-1], z[:1], z[:, :1], z[0], 3.0])
        value = m.where(x > y, x - z, y * 2)
        if rng.random() < 0.5:
            _cut(rng, rng.choice(arrays), shape)[...] = rng.choice([value, value, z])
        else:
            arrays.append(value)
        made.append(m.max(value, axis=0))
    return arrays + made


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(4))
def test_generated_stencils(layout, seed):
    theirs = [np.random.default_rng(seed).random(shape) for shape in [(160, 140), (160, 140), (157, 143)]]
    ours = stencils(xp, [xp.asarray(x, device=LAYOUTS[layout]) for x in theirs], seed)
    for x, expected in zip(xp.block_until_ready(*ours), stencils(np, theirs, seed), strict=True):
        assert_same(x, expected)
