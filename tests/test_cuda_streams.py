"""The rule for streams and lifetimes. A kernel that spins on the stream that is to lag decides each race.

Each race runs twice, since compiling and first allocations wait for the GPU and would hide it.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayx as xp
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
    x = xp.empty(SIZE)
    x[...] = values
    return x


@pytest.mark.parametrize("upload", [xp.asarray, assigned, lambda values: xp.zeros(SIZE) + values])
def test_an_upload_has_read_pinned_memory(upload):
    pinned = cupyx.empty_pinned(SIZE, np.float64)
    for _ in range(2):
        pinned[...] = 1
        stall()
        x = upload(pinned)
        pinned[...] = 2
        assert holds_only(x, 1)
        del x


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
