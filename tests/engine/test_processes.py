"""The engine beside forks, exits, other pools of threads and a system that has no room for LLVM."""

import os
import subprocess
import sys
import textwrap

import pytest

from arrayx._config import system
from tests.helpers import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

PRELUDE = """
import os, threading, time
import numpy
import arrayx as xp
def work(size=1 << 20, steps=3):
    x = xp.ones(size, device="cpu")
    for _ in range(steps):
        x = x * 0.5 + 0.5
        total = float(xp.sum(x))
    return total
xp.ones(1, device="cpu") + 1
others = {*os.listdir("/proc/self/task")}  # such as a GPU driver's
count_workers = lambda: len({*os.listdir("/proc/self/task")} - others)
"""


def printed(code, **settings):
    inherited = {name: value for name, value in os.environ.items() if name not in ("ARRAYX_THREADS", "OMP_NUM_THREADS")}
    command, settings = (
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        {"OPENBLAS_NUM_THREADS": "1", "ARRAYX_DEVICE": "cpu"} | settings,
    )
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, env=inherited | settings)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_worker_keeps_to_its_share_of_the_cores():
    assert printed("work(); print(count_workers())", OMP_NUM_THREADS="1") == ["0"]
    pin = "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})"
    assert printed(f"{pin}; work(); print(count_workers())") == ["0"]


def test_a_fork_meets_no_thread_of_ours():
    code = """
        work()
        if not os.fork():
            os._exit(work() != 1 << 20)
        time.sleep(0.05)  # for the system to forget those that have ended
        print(count_workers(), os.wait()[1], work())
    """
    assert printed(code, ARRAYX_THREADS="2") == ["0", "0", "1048576.0"]


def test_a_fork_takes_our_lock_before_that_of_logging():
    code = """
        xp.asarray([1.0], device="xla:cpu")
        thread = threading.Thread(target=lambda: [float(xp.sum(xp.ones(n, device="xla:cpu") * 2)) for n in (3, 4, 5)])
        thread.start()
        while thread.is_alive():
            os.waitpid(os.fork() or os._exit(0), 0)
        print("ended")
    """
    assert printed(code) == ["ended"]


def test_a_finalizer_works_at_exit_beside_a_daemon():
    code = """
        class Report:
            def __del__(self, write=os.write):
                write(1, b"%d" % int(self.values[0] + 1))
        report = Report()
        report.values = xp.full(2, 65, dtype=xp.uint8, device="cpu")
        loop = "x = xp.ones(1 << 21, device='cpu')\\nwhile True: x = xp.sin(x); float(x[0])"
        threading.Thread(target=exec, args=(loop, {"xp": xp}), daemon=True).start()
        time.sleep(0.3)
    """
    assert printed(code) == ["66"]


@pytest.mark.parametrize(
    "hindrance",
    [
        "import sys; sys.modules['llvmlite'] = None",
        "import ctypes; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0)",  # no memory of this process may become executable
    ],
)
def test_the_interpreter_goes_on_without_llvm(hindrance):
    assert printed(f"{hindrance}; print(work())", ARRAYX_COMPILE="always") == ["1048576.0"]


def test_numpys_setting_of_huge_pages_holds():
    code = """
        count = lambda: sum("hg" in line.split() for line in open("/proc/self/smaps") if line.startswith("VmFlags"))
        before = count()  # an emulator has some
        x = xp.sin(xp.ones(1 << 22, device="cpu")).block_until_ready()
        print(count() - before)
    """
    assert printed(code, NUMPY_MADVISE_HUGEPAGE="0") == ["0"]


def test_the_users_xla_flags_change_no_bit():
    code = """
        a = numpy.random.default_rng(0).random(4096)
        x = xp.asarray(a, device="xla:cpu")
        print((numpy.asarray(x / 3 * x + x) != a / 3 * a + a).sum())
    """
    assert printed(code, XLA_FLAGS="--xla_cpu_enable_fast_math=true") == ["0"]


def test_threadpoolctl_limits_the_workers():
    code = """
        from threadpoolctl import threadpool_limits
        with threadpool_limits(1):
            work()
            print(count_workers())
        work()
        print(count_workers())
    """
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("it needs two cores")
    assert printed(code, ARRAYX_THREADS="2", OPENBLAS_NUM_THREADS="2") == ["0", "1"]


@pytest.mark.parametrize("device", ["cpu", "xla:cpu"])
def test_a_signal_handler_may_wait_for_a_thread_that_uses_arrays(device, tmp_path):
    """It comes while a loop is planned and compiled."""
    code = f"""
        import signal
        from concurrent.futures import ThreadPoolExecutor
        counts, pool, rings = xp.zeros(10, device="cpu"), ThreadPoolExecutor(1), []
        def ring(*_):
            rings.append(pool.submit(counts.__iadd__, 1).result(timeout=20))
            signal.setitimer(signal.ITIMER_REAL, 0.002)
        x = xp.ones(100_000, device={device!r})
        signal.signal(signal.SIGALRM, ring)
        ring()
        with xp.config(compile="always"):
            for _ in range(20):
                x = (x * 0.5 + 1) * 0.5 + 0.25
                first = float(x[0])
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print(first, float(counts[0]) == len(rings) > 2)
    """
    assert printed(code, ARRAYX_CACHE_DIR=str(tmp_path)) == ["1.0", "True"]


def test_the_limits_of_control_groups_count(monkeypatch):
    files = {
        "/proc/self/cgroup": "0::/jobs/mine\n",
        "/sys/fs/cgroup/jobs/mine/memory.max": "max\n",
        "/sys/fs/cgroup/jobs/memory.max": f"{64 << 20}\n",
        "/sys/fs/cgroup/jobs/mine/cpu.max": "50000 100000\n",
    }
    monkeypatch.setattr(system, "_text_of", lambda path: files.get(path, ""))
    assert (system.usable_memory(), system.usable_cores()) == (64 << 20, 1)


def test_the_pool_takes_a_small_part_of_the_memory_allowed():
    code = """
        from arrayx._config import system
        system.usable_memory = lambda: 512 << 20
        import arrayx as xp
        from arrayx._runtime.host import pool
        [xp.full(10 << 17, 1.0, device="cpu").block_until_ready() for _ in range(8)]
        print(pool.pooled_bytes() >> 20)
    """
    assert run_python(textwrap.dedent(code)) == "30\n"
