"""`concat` and `stack`, by each of their three ways."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import LARGE, assert_same


@pytest.mark.parametrize("shape", [(3, 4), (LARGE, 3), (4, LARGE)], ids=str)
@pytest.mark.parametrize("count", [1, 4, 9])
@pytest.mark.parametrize("name", ["concat", "stack"])
def test_computed_pending_and_strided_parts(device, name, count, shape):
    def parts(m, x):
        return [x * 2, x, x[::-1], m.astype(x > 0, m.int8), x, x + 1, x, x, x][:count]

    a = np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)
    for axis in (0, -1):
        x = xp.asarray(a)
        given = parts(xp, x)
        joined = getattr(xp, name)(given, axis=axis)
        assert_same(joined, getattr(np, name)(parts(np, a), axis=axis))
        joined[...] = 0
        assert_same(given[0], a * 2)
        assert_same(x, a)


def test_reductions_and_parts_of_unequal_lengths(device):
    def results(m, x):
        totals = m.stack([m.sum(x, axis=1), m.max(x * 2, axis=1)], axis=1)
        return totals, m.concat([x[:1], x + 1, x[:0], x[3:]]), m.stack([m.sum(x), m.min(x)])

    a = np.random.default_rng(1).integers(-9, 9, (LARGE, 5)).astype(np.float64)
    for x, expected in zip(results(xp, xp.asarray(a)), results(np, a)):
        assert_same(x, expected)


@pytest.mark.parametrize("size", [3, LARGE])
def test_the_result_is_committed_if_a_part_is(size):
    with xp.default_device("cpu"):
        loose, pinned = xp.ones(size), xp.ones(size, device="cpu")
        assert xp.concat([loose, pinned]).committed and not xp.stack([loose, loose]).committed
        with pytest.raises(ValueError, match="stack: expected arrays of one shape"):
            xp.stack([loose, pinned[1:]])
