"""The rule for streams and lifetimes. A kernel that spins on the stream that is to lag decides each race.

Each race runs twice, since compiling and first allocations wait for the GPU and would hide it.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from tests.helpers import host, needs_gpu

pytestmark = needs_gpu
cupy = pytest.importorskip("cupy")
cupyx = pytest.importorskip("cupyx")

SIZE = 1 << 20
SPIN = 'extern "C" __global__ void spin() { for (long long start = clock64(); clock64() - start < 300000000;) {} }'


@pytest.fixture(autouse=True)
def on_gpu():
    with xp.default_device("cuda:0"):
        yield


def stall():
    cupy.RawKernel(SPIN, "spin")((1,), (1,), ())


def holds_only(x, value):
    return (host(x) == value).all()


def new_stream():
    return cupy.cuda.Stream(non_blocking=True)


# What reads an array: a generated kernel, and a call of CuPy's.
readers = pytest.mark.parametrize(
    "read", [lambda x: x * 1, lambda x: xp.cumulative_sum(x[:, None], axis=1)], ids=["kernel", "library"]
)


def started(x):
    xp._core.engine.compute_together([x])
    return x


def assigned(values):
    x = xp.empty(values.size)
    x[...] = values
    return x


@pytest.mark.parametrize("size", [100, SIZE])
@pytest.mark.parametrize("empty", [cupyx.empty_pinned, np.empty], ids=["pinned", "ordinary"])
@pytest.mark.parametrize("upload", [xp.asarray, assigned, lambda values: xp.zeros(values.size) + values])
def test_an_upload_has_read_its_source(upload, empty, size):
    source = empty(size, np.float64)
    for _ in range(2):
        source[...] = 1
        stall()
        x = upload(source)
        source[...] = 2
        assert holds_only(x, 1)
        del x


def test_small_draws_and_index_arrays_do_not_wait():
    def batches(m):
        rng, table = m.random.default_rng(0), m.arange(60.0).reshape(20, 3)
        rows = [table[rng.permutation(20)[:5]], table[[3, -1]], table[rng.integers(0, 20, 4), m.array([2, 0, 1, 1])]]
        return [x + rng.normal(size=x.shape) for x in rows]

    for is_warm in False, True:
        stall()
        stalled = cupy.cuda.get_current_stream().record()
        results = [started(x) for x in batches(anp)]
        assert not (is_warm and stalled.done)
        for x, expected in zip(results, batches(np), strict=True):
            assert (host(x) == expected).all()
        del results, x


def test_more_uploads_than_can_be_in_flight():
    stall()
    arrays = [xp.asarray(np.full(100, k)) for k in range(200)]
    assert all(holds_only(x, k) for k, x in enumerate(arrays))


@pytest.mark.parametrize("dropped", ["the array", "by a write"])
def test_a_dropped_download_writes_to_nobody_elses_memory(dropped):
    for _ in range(2):
        x = xp.ones(SIZE).block_until_ready()
        stall()
        x.copy_to_host_async()
        if dropped == "the array":
            del x
        else:
            x[0] = 3
        mine = cupyx.empty_pinned(SIZE, np.float64)
        mine[...] = 2
        cupy.cuda.Device().synchronize()
        assert (mine == 2).all()
        del mine


@pytest.mark.parametrize("options", [{}, {"dtype": xp.float32}, {"device": "cuda:0", "copy": True}])
def test_a_copy_has_read_another_librarys_array(options):
    own, theirs = new_stream(), cupy.empty(SIZE)
    for _ in range(2):
        own.synchronize()  # or the last round's 2 may land after this 1
        theirs.fill(1)
        cupy.cuda.Device().synchronize()
        stall()
        x = xp.asarray(theirs, **options)
        with own:
            theirs.fill(2)
        assert holds_only(x, 1)
        del x


@readers
@pytest.mark.parametrize(
    "make",
    [lambda: xp.ones(SIZE), lambda: xp.asarray(np.ones(SIZE)), lambda: xp.from_dlpack(cupy.ones(SIZE))],
    ids=["computed", "uploaded", "borrowed"],
)
def test_memory_is_not_reused_while_another_stream_reads_it(make, read):
    first, second = new_stream(), new_stream()
    for _ in range(2):
        with first:
            x = make().block_until_ready()
        with second:
            stall()
            result = started(read(x))
        del x
        with first:
            other = cupy.full(SIZE, 5.0)
        cupy.cuda.Device().synchronize()
        assert holds_only(result, 1)
        del result, other


@readers
@pytest.mark.parametrize("stream", [lambda: cupy.cuda.Stream.ptds, new_stream], ids=["per thread", "own"])
def test_a_thread_reads_what_another_has_computed(stream, read):
    def make(value):
        with stream():
            x = xp.full(SIZE, value).block_until_ready()
            stall()
            return x, started(read(x))

    with ThreadPoolExecutor(1) as other_thread, stream():
        for value in 1.0, 2.0, 3.0:
            assert holds_only(other_thread.submit(make, value).result()[1], value)
