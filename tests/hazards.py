"""Ways to disturb a call. Those that can make it fail say whether it came to its end."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import pytest

# Python 3.12 and 3.13 themselves crash if an allocation fails while they make a function or a generator.
CAN_STARVE = sys.version_info < (3, 12)
CAN_INTERRUPT = hasattr(signal, "setitimer")


class Alarm(Exception):
    pass


def undisturbed(action):
    action()
    return True


def interrupted(rng, action):
    """A signal handler raises, between a microsecond and a few milliseconds in."""
    armed = [True]

    def handler(*_):
        if armed:
            raise Alarm

    previous, delay = signal.signal(signal.SIGALRM, handler), 10 ** rng.uniform(-6, -2.5)
    try:
        with suppress(Alarm):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                action()
            finally:
                armed.clear()
            return True
        return False
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def starved(rng, action):
    """One allocation through Python's allocators fails, which the core's own all go through."""
    hooks, failing = pytest.importorskip("_testcapi"), int(2 ** rng.uniform(0, 8)) - 1
    try:
        hooks.set_nomemory(failing, failing + 1)
        try:
            action()
        finally:
            hooks.remove_mem_hooks()
    except MemoryError:
        return False
    except SystemError as error:  # NumPy loses some of its own
        if "without setting an exception" not in str(error) or "<ufunc" not in str(error):
            raise
        return False
    return True


def run_together(actions):
    """Each in a thread of its own, with the caller's settings, and as many switches between them as can be had."""
    start, interval = threading.Barrier(len(actions)), sys.getswitchinterval()

    def run(action):
        start.wait()
        action()

    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(len(actions)) as threads:
            for future in [threads.submit(copy_context().run, run, action) for action in actions]:
                future.result()
    finally:
        sys.setswitchinterval(interval)
