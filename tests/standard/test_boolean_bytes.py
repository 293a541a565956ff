"""Booleans from files and C code, where any byte but 0 is true."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DEVICES, assert_same, host

USES = {
    "argmax": lambda m, x, y: m.argmax(x),
    "argmax of rows": lambda m, x, y: m.argmax(m.reshape(x, (-1, 4)), axis=1),
    "argmin of columns": lambda m, x, y: m.argmin(m.reshape(x, (2, -1)), axis=0),
    "argsort": lambda m, x, y: m.argsort(x, stable=True),
    "cast": lambda m, x, y: m.astype(x, m.float32),
    "compare": lambda m, x, y: m.stack([x == y, x != y, x < y, x >= y]),
    "count": lambda m, x, y: m.stack([m.sum(x), m.count_nonzero(x), m.prod(x[:2])]),
    "cumulative_sum": lambda m, x, y: m.cumulative_sum(x),
    "element": lambda m, x, y: m.asarray([int(x[0]), int(x[2] + 1), int(x[0] == x[2])]),
    "extremes": lambda m, x, y: m.stack([m.max(x), m.min(x), m.all(x[:3]), m.any(x)]),
    "isin": lambda m, x, y: m.isin(x, y[:1]),
    "logic": lambda m, x, y: m.stack([x & y, x | y, x ^ y, ~x, m.logical_xor(x, y), m.minimum(x, y)]),
    "mask": lambda m, x, y: m.arange(x.shape[0])[x],
    "nonzero": lambda m, x, y: m.nonzero(x)[0],
    "searchsorted": lambda m, x, y: m.searchsorted(x[:3], y, side="right"),
    "unique": lambda m, x, y: m.unique_counts(x).counts,
    "where": lambda m, x, y: m.where(x, 1.0, 2.0) * y,
}


def flags(repeats):
    """Two arrays of such bytes."""
    return [np.tile(np.uint8(row), repeats) for row in ([4, 1, 255, 0, 2, 0, 128, 1], [2, 2, 0, 0, 1, 7, 64, 254])]


def lying_on(device, raw):
    return (pytest.importorskip("cupy").asarray(raw) if device == "cuda:0" else raw).view(bool)


@pytest.mark.parametrize("repeats", [1, 9000])
@pytest.mark.parametrize("name", USES)
def test_any_byte_but_zero_is_true(device, name, repeats):
    expected = USES[name](np, *[raw != 0 for raw in flags(repeats)])
    for copy in (True, False) if device in ("cpu", "cuda:0") else (True,):
        for compile in "never", "always":
            with xp.config(compile=compile):
                got = host(USES[name](xp, *[xp.asarray(lying_on(device, raw), copy=copy) for raw in flags(repeats)]))
            assert got.tobytes() == expected.tobytes()


def test_xla_is_given_only_zeros_and_ones():
    raw, _ = flags(1)
    mesh = xp.Device("mesh:4")
    for place in "cpu", mesh, xp.sharding.NamedSharding(mesh, xp.sharding.PartitionSpec(*mesh.axis_names)):
        x = xp.asarray(raw.view(bool), device=place)
        assert_same(xp.xla.call(lambda mask: mask.astype("int64"), x), (raw != 0).astype(int))


@pytest.mark.skipif(not {"cuda:0", "xla:gpu"} <= set(DEVICES), reason="needs both kinds of GPU device")
def test_shared_cuda_memory_moves_to_xla_as_zeros_and_ones():
    raw, _ = flags(1)
    x = xp.asarray(lying_on("cuda:0", raw), copy=False).to_device("xla:gpu")
    assert_same(xp.astype(x, xp.int64), (raw != 0).astype(int))
