"""A write stores to the elements that it names, once or not at all, whatever handlers and other threads do."""

import pkgutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import numpy as np
import pytest

import arrayx as xp
from tests import hazards
from tests.helpers import LARGE, host, needs_posix, run_python


class Alarm(Exception):
    pass


@pytest.fixture
def set_alarm():
    if threading.current_thread() is not threading.main_thread() or not hazards.CAN_INTERRUPT:
        pytest.skip("an alarm needs POSIX, and reaches only the main thread")

    def start(handler, delay):
        signal.signal(signal.SIGALRM, lambda *_: handler())
        signal.setitimer(signal.ITIMER_REAL, delay)

    previous = signal.getsignal(signal.SIGALRM)
    yield start
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # an alarm may land in a finalizer
@pytest.mark.parametrize("key", [np.s_[...], np.s_[1::2]], ids=str)
def test_a_handler_that_raises_leaves_the_old_value_or_the_new(device, key, set_alarm):
    x, interruptions = xp.zeros(1 << 20), []

    def interrupt():
        interruptions.append(1)
        raise Alarm

    def update():
        view = x[key]
        view += 1
        x.block_until_ready()

    update(), update()
    for delay in np.geomspace(1e-5, 1e-2, 40):
        old = float(x[1])
        with suppress(Alarm):
            set_alarm(interrupt, delay)
            update()
            signal.setitimer(signal.ITIMER_REAL, 0)
        assert set(np.unique(host(x)[key]) - old) in ({0}, {1})
    assert interruptions


def test_a_handler_may_use_the_array_that_is_being_written(device, set_alarm):
    x, seen = xp.zeros(1 << 18), []

    def handler():
        x[0] += 1
        seen.append(float(xp.max(x[1:]) - xp.min(x[1:])))

    for count, delay in enumerate(np.geomspace(1e-5, 3e-3, 30), 1):
        if count % 2 and device == "cpu":
            xp.extend.clear_caches()  # so that the handler runs amid planning too
        set_alarm(handler, delay)
        x[1:] += 1
        while len(seen) < count:
            x.block_until_ready()
    assert (host(x) == 30).all() and not any(seen)


@needs_posix
def test_a_handler_that_was_installed_from_c_stays(device):
    code = """
import faulthandler, signal, sys, arrayx as xp
signal.signal(signal.SIGINT, lambda *_: None)
faulthandler.register(signal.SIGINT, sys.stdout)
x = xp.zeros(1 << 20).block_until_ready()
x += 1
x.block_until_ready()
x[1:] = 2
signal.raise_signal(signal.SIGINT)
"""
    assert "most recent call first" in run_python(code, ARRAYX_DEVICE=str(device))


# Each leaves `x[1]` alone.
WRITES = {
    "mask": lambda x, even, indices: x.__setitem__(even, 7.0),
    "pending mask": lambda x, even, indices: x.__setitem__(even & (x > -1), 7.0),
    "mask with values": lambda x, even, indices: x.__setitem__(even, x[even] * 0 + 7),
    "copyto": lambda x, even, indices: np.copyto(x, xp.full_like(x, 7), where=even),
    "indices": lambda x, even, indices: x.__setitem__(indices, 7.0),
    "slice": lambda x, even, indices: x.__setitem__(np.s_[::2], x[::2] * 0 + 7),
}


def count_beside(write, x, counter):
    """How far this thread counts in `counter[1]` while another one writes."""
    even, indices = xp.asarray(np.arange(x.size) % 2 == 0), xp.asarray([0, 2, 4])
    count, interval = 0, sys.getswitchinterval()

    def repeat():
        for _ in range(40):
            write(x, even, indices)
            x.block_until_ready()

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(copy_context().run, repeat)
            while not writing.done():
                counter[1] += 1
                count += 1
            writing.result()
    finally:
        sys.setswitchinterval(interval)
    assert float(x[2]) == 7
    return count


@pytest.mark.parametrize("size", [1000, LARGE])
@pytest.mark.parametrize("name", WRITES)
def test_a_write_keeps_what_another_thread_wrote_elsewhere(device, name, size):
    x = xp.zeros(size)
    assert count_beside(WRITES[name], x, x) == int(x[1])


@pytest.mark.parametrize("name", WRITES)
def test_a_write_to_shared_memory_keeps_what_its_owner_wrote_elsewhere(name):
    memory = np.zeros(1 << 18)
    with xp.default_device("cpu"):
        assert count_beside(WRITES[name], xp.asarray(memory, copy=False), memory) == memory[1]


@pytest.mark.parametrize("step", ["arrayx._schedule.plans.plan", "arrayx._runtime.host.linking.load"])
def test_a_handler_may_run_while_a_write_is_planned_or_compiled(step, monkeypatch):
    x, snapshots, original = xp.asarray(np.ones(LARGE), device="cpu"), [], pkgutil.resolve_name(step)

    def after_a_handler(*args):
        if not snapshots:
            snapshots.append(None)  # the copy is planned too
            snapshots[0] = x.copy()
            x[0] = 5
        return original(*args)

    xp.extend.clear_caches()
    monkeypatch.setattr(step, after_a_handler)
    with xp.config(compile="always"):
        x[1:] = x[1:] * 2 + 1
        x.block_until_ready()
    assert host(snapshots[0]).tolist() == [1] + [3] * (LARGE - 1) and x[0] == 5 and (host(x)[1:] == 3).all()
