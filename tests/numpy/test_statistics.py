"""Statistics and grids of `arrayx.numpy` that stay on a device."""

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from tests.helpers import assert_close, assert_same

RNG = np.random.default_rng(0)
SAMPLES = {
    "normal": RNG.normal(size=(50, 41)),
    "on the edges": np.arange(41, dtype=np.float32) / 10,
    "constant": np.full(5, 2.0),
}


@pytest.mark.parametrize("options", [{}, {"bins": 200}, {"bins": 7, "range": (-0.5, 1.2)}], ids=str)
@pytest.mark.parametrize("name", SAMPLES)
def test_histogram(device, name, options):
    values = SAMPLES[name]
    weights = np.exp(20 * RNG.normal(size=values.shape))  # so that a running total over all bins would lose some
    with xp.counters() as counts:
        plain, edges = anp.histogram(anp.array(values), **options)
        weighted, _ = anp.histogram(anp.array(values), weights=anp.array(weights), **options)
    assert counts.fallbacks == 0
    assert_same(plain, np.histogram(values, **options)[0])
    assert_same(edges, np.histogram(values, **options)[1])
    assert_close(weighted, np.histogram(values, weights=weights, **options)[0])


def test_a_histogram_leaves_out_nan_or_refuses_it(device):
    values = anp.array([0.1, np.nan, 0.9, np.inf, -np.inf, 1.0])
    assert anp.histogram(values, 2, (0, 1))[0].tolist() == [1, 2]
    with pytest.raises(ValueError, match="not finite"):
        anp.histogram(values)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_cov(device, dtype):
    values = (100 * SAMPLES["normal"]).astype(dtype)
    with xp.counters() as counts:
        assert_close(anp.cov(anp.array(values)), np.cov(values), atol=1e-9)
    assert counts.fallbacks == 0


def test_a_grid_is_made_on_the_device(device):
    with xp.counters() as counts:
        grid = anp.mgrid[-2:3, 1:5]
    assert counts.transfers == 0 and type(grid) is anp.ndarray
    assert_same(grid, np.mgrid[-2:3, 1:5])
    assert_same(anp.mgrid[0:2, 0:1:3j], np.mgrid[0:2, 0:1:3j])
    assert_same(anp.mgrid[9:0:-4, :1, 3:20:5], np.mgrid[9:0:-4, :1, 3:20:5])
