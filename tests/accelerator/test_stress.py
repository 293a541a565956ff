"""Threads, signals, forks and a cap on memory, all at once, under the accelerator and under the drop-in."""

import os
import sys

import pytest

from tests.accelerator.test_launcher import printed
from tests.helpers import RUN, needs_hardware

pytestmark = [needs_hardware, pytest.mark.skipif(sys.platform != "linux", reason="uses fork and Linux's memory limits")]

ROUNDS = int(os.environ.get("ARRAYX_TEST_PROGRAMS", 120)) // 20
JOB = """
    import hashlib, os, resource, signal, sys, threading
    import numpy as np

    def work(seed):
        u, v = np.arange(90_000.0).reshape(300, 300) % (7 + seed), np.ones(8)
        for step in range(12):
            u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
            u[0] = u[-2]
            u[u > 5] = u[u > 5] * 0.5
            u = np.roll(u, 1, 0) * 0.75 + u * 0.25
            for k in range(40):
                v[k % 8] = v[(k + 1) % 8] * 0.5 + u[k, step]
        return hashlib.md5(u.tobytes() + v.tobytes()).hexdigest()

    def tick(*_):
        global ticks
        ticks = ticks * 0 + 1
        signal.setitimer(signal.ITIMER_REAL, 0.002)

    def repeat(seed):
        while not is_done:
            found.add((seed, work(seed)))

    expected, found, is_done, ticks = {(seed, work(seed)) for seed in range(3)}, set(), False, np.zeros(70_000)
    threads = [threading.Thread(target=repeat, args=[seed], daemon=True) for seed in (1, 2)]
    [thread.start() for thread in threads]
    signal.signal(signal.SIGALRM, tick), tick()
    for _ in range(int(sys.argv[1])):
        if not (child := os.fork()):
            os._exit((0, work(0)) not in expected)
        found.add((0, work(0)))
        assert os.waitpid(child, 0)[1] == 0
    is_done = True
    [thread.join() for thread in threads], signal.signal(signal.SIGALRM, signal.SIG_IGN)

    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, resource.RLIM_INFINITY))
    kept, x = [], np.ones(2**21)
    try:
        for _ in range(200):
            x += 1
            kept.append(x * 2 + 1)
            kept[-1].tobytes()
    except MemoryError:
        last = len(kept)
        del kept[3:]
        assert float(x[0]) == float(x[-1]) and float(x[0]) - last in (0, 1, 2), (x, last)
    print(found == expected, float(ticks.sum()), [float(y[-1]) for y in kept[:3]], *sorted(expected), work(0))
"""


@pytest.mark.parametrize("way", [(), ("--device", "cpu")], ids=["accelerator", "drop-in"])
@pytest.mark.parametrize("compile", ["auto", "always"])
def test_a_program_under_stress_prints_the_same(tmp_path, way, compile):
    expected = printed(tmp_path, {"job.py": JOB}, "-W", "ignore", "job.py", "1")
    got = printed(tmp_path, {}, "-W", "ignore", *RUN, *way, "job.py", str(ROUNDS), ARRAYX_COMPILE=compile)
    assert got == expected and got[0] == "True"
