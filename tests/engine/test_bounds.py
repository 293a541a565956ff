"""Pending work keeps little alive, and the pool gives way."""

import contextvars
import os

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np
from arrayx._core import engine
from arrayx._runtime.host import pool
from tests.helpers import needs_posix, peak_bytes

pytestmark = pytest.mark.usefixtures("on_cpu")
needs_pool = pytest.mark.skipif("ARRAYX_SANITIZE" in os.environ, reason="no block is kept under the sanitizers")
MB = 1 << 20


def test_accumulating_keeps_few_terms():
    total = np.zeros(MB // 2)

    def work():
        for _ in range(60):
            total.__iadd__(np.array(numpy.ones(total.size)))
        assert total[0] in (60, 120)

    assert peak_bytes(work) < 80 * MB  # all the terms would take 240


def test_a_small_result_lets_go_of_its_large_input():
    means = []
    peak = peak_bytes(lambda: means.extend(np.array(numpy.ones((6 * MB // 100, 100))).mean(axis=0) for _ in range(6)))
    assert peak < 3 * 48 * MB and all(mean[7] == 1 for mean in means)


def test_an_update_that_a_reduction_reads_takes_no_second_buffer():
    x = np.array(numpy.ones(5 * MB))
    assert peak_bytes(lambda: x.__imul__(2).max()) < 8 * MB and x[9] == 4


@needs_pool
def test_numpys_large_results_come_from_the_pool():
    xp.extend.clear_caches()
    x = np.array(numpy.arange(float(MB)))
    np.ones(MB + 1000).block_until_ready()
    kept = pool.pooled_bytes()
    sums = np.cumsum(x)
    assert kept >= 8 * MB > pool.pooled_bytes() and sums[3] == 6
    del sums
    assert pool.pooled_bytes() == kept


def address_of_new_array(size):
    return np.full(size, 2.0).ctypes.data


@needs_pool
@pytest.mark.parametrize("size", [20_000, MB // 2, 10 * MB])
def test_an_array_that_grows_a_little_seldom_needs_new_memory(size):
    xp.extend.clear_caches()
    addresses, array = [], None
    for k in range(40):
        array = np.full(size + k * (size // 4000), 2.0)  # while the one before it is alive
        addresses.append(array.ctypes.data)
    assert len(set(addresses)) <= 6


@needs_pool
def test_blocks_of_changing_sizes_keep_their_values_and_do_not_pile_up():
    xp.extend.clear_caches()
    for size in 3 * MB, MB // 3, 5 * MB, MB, 4 * MB + 1, 2 * MB:
        arrays = [np.full(size, k + 1.0).block_until_ready() for k in range(3)] + [np.zeros(size).block_until_ready()]
        assert [(x.min(), x.max()) for x in arrays] == [(1, 1), (2, 2), (3, 3), (0, 0)]
        del arrays
        assert pool.pooled_bytes() <= (4 * 40 + 16) * MB


@needs_pool
def test_a_freed_block_is_split_for_smaller_arrays_and_joined_again():
    xp.extend.clear_caches()
    first = address_of_new_array(20 * MB)
    kept = pool.pooled_bytes()
    parts = [np.ones(size).block_until_ready() for size in (MB, 10_000, 5 * MB, 100_000, 3 * MB)]
    assert all(first <= part.ctypes.data < first + 160 * MB for part in parts)
    del parts[::2], parts
    assert pool.pooled_bytes() == kept and address_of_new_array(20 * MB) == first


@needs_pool
def test_small_arrays_do_not_hold_many_large_blocks():
    xp.extend.clear_caches()
    arrays = []
    for _ in range(20):
        np.ones(2 * MB + MB // 8).block_until_ready()
        arrays.append(np.ones(2 * MB).block_until_ready())
        assert pool.pooled_bytes() < 12 * MB
    assert len({x.ctypes.data for x in arrays}) == 20


@pytest.mark.parametrize("seed", range(3))
def test_arrays_that_come_and_go_at_random_never_share_memory(seed):
    def churn():
        pool.lend_to_numpy()
        rng, alive = numpy.random.default_rng(seed), {}
        for k in range(1, 1500):
            size = int(2 ** rng.uniform(12, 19 + 4 * (k % 100 == 0)))
            x = (np.zeros if k % 5 == 0 else numpy.zeros if k % 2 else numpy.empty)(size)
            assert (k % 5 and not k % 2) or not x.any()
            x[:] = k
            if k % 5 and k % 7 == 0:
                x.resize(int(size * rng.uniform(0.5, 2)), refcheck=False)
                x[size:] += k
            alive[k] = x
            for old in rng.permutation([*alive])[: 150 * (len(alive) > 200) + (k % 3 == 0)]:
                assert (alive.pop(old) == old).all()
        assert all((x == k).all() for k, x in alive.items())

    contextvars.copy_context().run(churn)


@needs_pool
def test_only_so_many_small_arrays_are_pooled():
    """Each gap between them would be a mapping, of which a process has a limited number."""
    xp.extend.clear_caches()
    arrays = [np.full(8192, k).block_until_ready() for k in range(4400)]
    assert [int(x[-1]) for x in arrays[4000:]] == [*range(4000, 4400)]
    del arrays[4200:]
    assert pool.pooled_bytes() < MB


def test_slow_functions_wait_in_short_regions():
    x = np.array(numpy.ones(MB // 2))
    with xp.counters() as counts:
        for _ in range(40):
            x = np.sin(x)
    assert counts.launches >= 2


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")  # of the threads that others left
@needs_posix
def test_a_parent_computes_before_it_forks():
    table = np.sqrt(np.array(numpy.ones(MB))) + 1
    assert engine.is_pending(table)
    if not (child := os.fork()):
        os._exit(engine.is_pending(table))
    assert os.waitpid(child, 0)[1] == 0
