"""Small launches wait in batches, and those that recur are replayed as CUDA graphs. Nobody can tell."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayx as xp
from arrayx._runtime.discovery import backend_of
from tests.helpers import assert_same, host, needs_gpu

pytestmark = needs_gpu
cupy = pytest.importorskip("cupy")

START = np.random.default_rng(0).random((60, 70))


@pytest.fixture
def queue():
    with xp.default_device("cuda:0"):
        yield backend_of(xp.Device("cuda:0")).queue


def relaxed(module, steps=400, after_each=lambda step, u: None):
    """Its scalars, offsets and lengths change from step to step."""
    u = module.asarray(START.copy())
    for step in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = 0.25 * (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2])
        u[step % 60, : 40 + step % 7] = step / 400
        u[:, -1] = u[:, -2] - module.max(old[0])
        after_each(step, u)
    return u


@pytest.mark.parametrize("stream", ["null", "ptds", "own"])
def test_a_replayed_loop_gives_numpys_bits(queue, stream):
    before = queue.replays
    with cupy.cuda.Stream(non_blocking=True) if stream == "own" else getattr(cupy.cuda.Stream, stream):
        assert_same(relaxed(xp), relaxed(np))
    assert queue.replays - before > 5 or stream == "ptds"


def test_the_users_own_arrays_and_streams_may_come_in_between(queue):
    streams, theirs = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)], []

    def interfere(step, u):
        theirs.append(cupy.full(START.shape, float(step)))
        if step % 50 == 0:
            streams[step // 50 % 2].use()

    try:
        assert_same(relaxed(xp, after_each=interfere), relaxed(np))
    finally:
        cupy.cuda.Stream.null.use()
    cupy.cuda.Device().synchronize()
    assert all((x.get() == step).all() for step, x in enumerate(theirs))


def test_threads_share_the_batches(queue):
    def work(_):
        with xp.default_device("cuda:0"):
            return host(relaxed(xp))

    with ThreadPoolExecutor(4) as pool:
        assert all((u == relaxed(np)).all() for u in pool.map(work, range(4)))


def test_work_may_come_while_the_last_stream_is_destroyed(queue):
    class Dying(cupy.cuda.Stream):
        def __del__(self):
            seen.append(host(relaxed(xp, 3)))

    seen = []
    with Dying(non_blocking=True):
        assert_same(relaxed(xp, 30), relaxed(np, 30))
    assert not seen
    assert_same(relaxed(xp, 30), relaxed(np, 30))
    assert len(seen) == 1 and (seen[0] == relaxed(np, 3)).all()


def test_a_write_to_shared_memory_does_not_wait(queue):
    theirs, x = cupy.zeros(8), xp.zeros(8)
    for shared, seen in (xp.from_dlpack(theirs), theirs), (x, cupy.from_dlpack(x)):
        for count in range(1, 200):
            shared += 1
            assert seen.tolist() == [count] * 8


def test_a_wait_gives_the_pool_its_memory_back(queue):
    relaxed(xp, 10).block_until_ready()
    before = cupy.get_default_memory_pool().used_bytes()
    relaxed(xp).block_until_ready()
    assert cupy.get_default_memory_pool().used_bytes() == before


def test_a_users_capture_takes_none_of_our_work(queue):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        mine = cupy.zeros(4) + 0
        mine += 1
        shared, u, dropped = xp.from_dlpack(cupy.zeros(4)), relaxed(xp, 99), relaxed(xp, 9)
        stream.begin_capture()
        mine += 1
        del shared, dropped
        with pytest.raises(RuntimeError, match="capture of a CUDA graph"):
            cupy.from_dlpack(u)
        graph = stream.end_capture()
        graph.launch(stream)
        graph.launch(stream)
        assert mine.tolist() == [3] * 4
        assert_same(u, relaxed(np, 99))


def edged(module, dtype, steps):
    """Each thin statement reads what the one before has written, by other threads."""
    u = module.asarray((START * 9).astype(dtype))
    for step in range(steps):
        u[0] = u[1, ::-1] + step % 5
        u[:, 0] = u[0, :60] - u[:, 1]
        u[-1, :60] = u[::-1, 0]
        u[1, 5] = module.max(u[-1].real) % 7
        u[1:-1, 1:] = u[2:, :-1] / 4 if dtype != "int16" else u[2:, :-1] % 9
    return u


@pytest.mark.parametrize("dtype", ["int16", "float32", "complex128"])
def test_thin_statements_come_to_share_a_kernel_and_keep_their_bits(queue, dtype):
    expected, before, end = edged(np, dtype, 300), queue.chained, time.monotonic() + 100
    while queue.chained < before + 600:  # its kernel is compiled beside the program
        assert_same(edged(xp, dtype, 300), expected)
        assert time.monotonic() < end
    xp.extend.clear_caches()
    before = queue.chained
    assert_same(edged(xp, dtype, 20), edged(np, dtype, 20))
    assert queue.chained == before
