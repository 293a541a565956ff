"""Running out of memory, interruptions, forks, a damaged cache, long runs and broken set-ups."""

import os
import platform
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import arrayx as xp
from arrayx._runtime import disk_cache
from arrayx._runtime.host import pool
from tests.helpers import HAS_GPU, LARGE, ROOT, needs_gpu, needs_posix, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and Linux's memory limits")
FUSED = "import arrayx as xp\nwith xp.counters() as c: print(float(xp.sum(xp.arange(1e5) * 2 + 1)), c.compiles)"


@linux_only
@pytest.mark.parametrize("name", ["cpu", "xla:cpu:0"])
def test_out_of_host_memory(name):
    code = """
import resource, arrayx as xp
x = xp.ones(2**20).block_until_ready()
float(xp.sum(x * 2 + 1))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29, resource.RLIM_INFINITY))
if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
    exit()
x += 1  # its old buffer is there to be reused
for attempt in (lambda: xp.block_until_ready(x, x[:, None] * xp.ones(128)), lambda: xp.concat([x] * 128)):
    try:
        attempt()
    except MemoryError as error:
        print(error)
print(float(xp.sum(x)), xp.ones(2) + 1)
"""
    first, second, last = run_python(code, ARRAYX_DEVICE=name).splitlines() or pytest.skip("QEMU ignores the limit")
    assert first.startswith(f"multiply: out of memory on {name}") and "(1048576, 128)" in first
    assert second.startswith(f"concat: out of memory on {name}") and "(1048576,)" in second
    assert last == "2097152.0 [2. 2.]"


@needs_gpu
def test_out_of_gpu_memory():
    import cupy

    x = xp.ones(2**20, device="cuda:0").block_until_ready()
    pool = cupy.get_default_memory_pool()
    pool.set_limit(pool.total_bytes() + 2**28)
    try:
        x += 1
        with pytest.raises(MemoryError, match=r"multiply: out of memory on cuda:0 .* \(1048576, 4096\)"):
            xp.block_until_ready(x, x[:, None] * xp.ones(4096, device="cuda:0"))
        assert float(xp.sum(x)) == 2**21
    finally:
        pool.set_limit(0)


@pytest.mark.parametrize("key", [np.s_[...], np.s_[1:], np.s_[::4]], ids=str)
@needs_posix
def test_ctrl_c_leaves_the_old_value_or_the_new(device, key):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    x, done, interrupted = xp.zeros(2**21), 0, 0
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    for delay in np.geomspace(1e-4, 0.2, 12):
        timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
        try:
            timer.start()
            while timer.is_alive():
                x[key] += 1
                x.block_until_ready()
                done += 1
            time.sleep(0.01)
        except KeyboardInterrupt:
            interrupted += 1
        timer.join()
        low, high = float(xp.min(x[key])), float(xp.max(x[key]))
        assert low == high and low in (done, done + 1)
        done = int(low)
    signal.signal(signal.SIGINT, previous)
    assert interrupted >= 9  # Python drops one that lands in a finalizer


@linux_only
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes_after_first_use(method):
    code = f"""
import multiprocessing, arrayx as xp
x = xp.exp(xp.zeros(300_000))
print(float(xp.std(x + x)))
with multiprocessing.get_context({method!r}).Pool(2) as pool:
    print([float(v) for v in pool.map_async(xp.std, [x + x, xp.arange(2.0)]).get(120)])
"""
    assert run_python(code).splitlines() == ["0.0", "[0.0, 0.5]"]


@pytest.mark.parametrize("name", ["cpu", "xla:cpu"])
def test_the_disk_cache_survives_damage_and_rivals(tmp_path, name):
    def run():
        return run_python(FUSED, ARRAYX_CACHE_DIR=str(tmp_path), ARRAYX_DEVICE=name, ARRAYX_COMPILE="always").split()

    with ThreadPoolExecutor() as threads:
        assert {future.result()[0] for future in [threads.submit(run) for _ in range(3)]} == {"10000000000.0"}
    [entry] = (tmp_path / "programs").iterdir()
    assert (tmp_path / "programs").stat().st_mode & 0o077 == 0 or os.name == "nt"
    whole = entry.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:100] + b"x" + whole[101:]):
        entry.write_bytes(damaged)
        assert run() == ["10000000000.0", "1"]
    assert run() == ["10000000000.0", "0"]


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ARRAYX_CACHE_DIR", str(tmp_path))
    disk_cache._directory.cache_clear()
    yield tmp_path / "programs"
    disk_cache._directory.cache_clear()


@pytest.mark.parametrize("number", [28, 30], ids=["full", "read-only"])
def test_a_cache_that_cannot_be_written_only_costs_time(cache_folder, monkeypatch, number):
    def refuse(*args):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "replace", refuse)
    disk_cache.save("key", b"code")
    assert disk_cache.load("key") is None and not list(cache_folder.iterdir())


def test_a_version_follows_the_files_that_it_names():
    versions = [disk_cache.version_of(*names) for names in ([], ["_ir/ops.py"], ["_ir/op?.py"], ["_ir/**/*.py"])]
    assert versions[1] == versions[2] and len(set(versions)) == 3


@needs_posix
def test_a_cache_that_is_open_to_others_is_not_used(cache_folder):
    disk_cache.save("key", b"code")
    assert disk_cache.load("key") == b"code"
    cache_folder.chmod(0o777)
    disk_cache._directory.cache_clear()
    assert disk_cache.load("key") is None


def test_the_cache_is_bounded(cache_folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "_MAX_BYTES", 10_000)
    for number in range(3000):
        disk_cache.save(str(number), bytes(968))
    assert len(list(cache_folder.iterdir())) < 1500


def growth(step, count):
    """Bytes gained over the second half of `count` steps."""
    tracemalloc.start()
    try:
        sizes = []
        for half in (range(count // 2), range(count // 2, count)):
            for k in half:
                step(k)
            pool.release()
            sizes.append(tracemalloc.get_traced_memory()[0])
        return sizes[1] - sizes[0]
    finally:
        tracemalloc.stop()


def test_memory_stays_flat_over_long_runs():
    with xp.config(compile="always"):  # loading LLVM takes memory, once
        (xp.ones(LARGE, device="cpu") * 2 + 1).block_until_ready()
    with xp.default_device("cpu"):
        small, large = xp.zeros(4), xp.zeros(LARGE)
        assert growth(lambda k: small.__iadd__(1.0), 10**6) < 10**5
        assert growth(lambda k: large.__iadd__(1.0), 10**4) < 2 * large.nbytes
        assert growth(lambda k: (xp.ones(LARGE + k) * 2 + 1).block_until_ready(), 4200) < 16 * 2**20
    assert (float(small[0]), float(large[-1])) == (10**6, 10**4)


@pytest.mark.skipif(not os.environ.get("ARRAYX_TEST_HUGE"), reason="needs 8 GB; set ARRAYX_TEST_HUGE=1")
@pytest.mark.parametrize("name", ["cpu", *["cuda:0"] * HAS_GPU])
def test_more_than_2_to_the_31_elements(name):
    size = 2**31 + 1001
    x = xp.ones(size, dtype=xp.int8, device=name).block_until_ready()
    x[size - 5] = 3
    x = (x * 2 + 1).block_until_ready()
    assert (int(xp.sum(x)), int(xp.argmax(x)), int(x[-5])) == (3 * size + 4, size - 5, 7)
    assert x[xp.asarray([size - 5, 0], device=name)].tolist() == [7, 3] and x[::-1][3:6].tolist() == [3, 7, 3]


def failure(code, path=None, **environment):
    env = os.environ | environment | {"PYTHONPATH": os.pathsep.join([*[str(path)] * bool(path), str(ROOT), *sys.path])}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("FUSE", "alwyas"),
        ("COMPILE", "yes"),
        ("THREADS", "0"),
        ("DEVICE", "cdua"),
        ("TRANSFERS", "no"),
        ("CPU_DEVICES", "four"),
    ],
)
def test_a_mistyped_setting_is_named(variable, value):
    error = failure("import arrayx as xp; xp.ones(1); xp.ones(1, device='xla:cpu')", **{f"ARRAYX_{variable}": value})
    assert f"ValueError: ARRAYX_{variable}" in error and repr(value) in error


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        ("raise ModuleNotFoundError(name='cupy')", "cupy is not installed; install arrayx[cuda12]"),
        (
            "class cuda:\n class runtime:\n  def getDeviceCount(): raise RuntimeError('no driver')",
            "(no driver); check the NVIDIA driver",
        ),
    ],
    ids=["absent", "no driver"],
)
def test_a_cupy_that_cannot_work(tmp_path, cupy, message):
    pytest.importorskip("cuda.bindings")
    (tmp_path / "cupy.py").write_text(cupy)
    code = "import arrayx as xp; assert xp.ones(1).device == 'cpu'; xp.ones(1, device='cuda')"
    assert message in failure(code, tmp_path, ARRAYX_DEVICE="")


def test_an_untested_jaxlib_is_named():
    pytest.importorskip("jaxlib")
    code = "import jax, jaxlib; jaxlib.__version__ = '0.99.0'\n" + FUSED
    assert "tested with jaxlib 0.10.2 to 0.12, not 0.99.0" in failure(code, ARRAYX_DEVICE="xla:cpu")


def test_a_module_that_an_interrupt_leaves_open_does_not_crash_llvm():
    code = """
import gc
from arrayx._runtime.host import llvm, processors
parse, left = llvm.binding.parse_assembly, []
def interrupted(*args):
    left.append(parse(*args))
    raise KeyboardInterrupt
llvm.binding.parse_assembly = interrupted
try:
    llvm.object_code("define void @f() { ret void }", processors.host())
except KeyboardInterrupt:
    pass
gc.collect()
print(left.pop().get_function("f").name)
"""
    assert run_python(code) == "f\n"


def test_trimming_the_cache_spares_other_files(cache_folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "_MAX_BYTES", 10_000)
    disk_cache.save("first", b"code")
    others = [cache_folder / "solver.f90", cache_folder / ("ab" * 32)]
    for path in others:
        path.write_bytes(bytes(5000))
        os.utime(path, (0, 0))
    for number in range(2000):
        disk_cache.save(str(number), bytes(968))
    assert all(path.exists() for path in others) and disk_cache.load("first") is None


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the modes' numbers are x86's")
def test_workers_round_as_their_caller_does():
    code = """
import ctypes, numpy, arrayx as xp
set_rounding, values = ctypes.CDLL("libm.so.6").fesetround, numpy.ones(1 << 22)
x = xp.asarray(values)
for mode in 0x800, 0, 0x800:
    set_rounding(mode)
    with xp.config(threads=4):
        print(max(int((numpy.asarray(x / 3) != values / 3).sum()) for _ in range(5)))
"""
    assert run_python(code).split() == ["0"] * 3
