"""The threads that share out a kernel's tiles."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

T = TypeVar("T")

# Past this many, threads mostly queue for the interpreter lock.
_MOST_THREADS = 8


@cache
def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_count() - 1, thread_name_prefix="arrayx")


def share(work: Callable[[Iterator[T]], None], items: Sequence[T]) -> None:
    """Call `work` in several threads, this one included, on one shared iterator over `items`."""
    queue = iter(items)
    helpers = []
    try:
        for _ in range(min(thread_count(), len(items)) - 1):
            try:
                helpers.append(_pool(os.getpid()).submit(work, queue))
            except RuntimeError:  # the interpreter is exiting and starts no more threads
                break
        work(queue)
    finally:
        for _ in queue:  # after an error, leave the helpers nothing more to do
            pass
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
