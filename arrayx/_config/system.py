"""All that the Python modules need of the operating system. `_runtime/host/system.h` has what C needs."""

import ctypes
import io
import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache

_GROUPS = "/sys/fs/cgroup"
_BLAS_COUNTERS = ("scipy_openblas_get_num_threads64_", "openblas_get_num_threads", "MKL_Get_Max_Threads")
_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")


def _text_of(path: str) -> str:
    """Nothing if there is no such file, as on any system but Linux."""
    with suppress(OSError), io.FileIO(path) as file:  # a test may have patched `open`
        return os.fsdecode(file.read())
    return ""


def _group_limits(name: str, *old_names: str) -> list[list[int]]:
    """The numbers in a file of each control group above this process, and in those of the older interface."""
    own = _text_of("/proc/self/cgroup").partition("0::/")[2].split("\n")[0].split("/")
    texts = [_text_of("/".join([_GROUPS, *own[:depth], name])) for depth in range(len(own) + 1)]
    texts.append(" ".join([_text_of(f"{_GROUPS}/{old}") for old in old_names]))
    return [[*map(int, words)] for text in texts if (words := text.split()) and all(map(str.isdecimal, words))]


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """Those that this process may run on, and that the quotas of its control groups let it keep busy."""
    quotas = _group_limits("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min([allowed_cores(), *[math.ceil(quota / period) for quota, period in quotas]])


def threads_in(variable: str) -> int | None:
    """The count in an environment variable such as OpenMP's."""
    count = os.environ.get(variable, "").partition(",")[0].strip()
    return int(count) or None if count.isdecimal() else None


def blas_threads(library: str) -> tuple[int, int]:
    """The address of the function that counts the threads of a library's BLAS, or 0, and what it gives by default."""
    default = min([allowed_cores(), *filter(None, map(threads_in, _BLAS_VARIABLES))])
    loaded = ctypes.CDLL(library)
    found = [ctypes.cast(getattr(loaded, name), ctypes.c_void_p) for name in _BLAS_COUNTERS if hasattr(loaded, name)]
    return (found[0].value or 0 if found else 0), default


def helper_of_compilers(name: str) -> int | None:
    """The address of a function that LLVM calls unasked. On Windows one touches the pages of a large frame in turn."""
    is_known = sys.platform == "win32" and name == "__chkstk"
    return ctypes.cast(ctypes.CDLL("ntdll")[name], ctypes.c_void_p).value if is_known else None


@cache
def physical_memory() -> int:
    if sys.platform != "win32":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
    ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
    return status[1]


def usable_memory() -> int:
    """The bytes that the machine has, and that the control groups allow."""
    return min([physical_memory(), *[limit for [limit] in _group_limits("memory.max", "memory/memory.limit_in_bytes")]])


def thread_names() -> list[str]:
    """Only Linux tells them."""
    tasks = os.listdir("/proc/self/task") if os.path.isdir("/proc/self/task") else []
    return [_text_of(f"/proc/self/task/{task}/comm") for task in tasks]


def is_private(status: os.stat_result) -> bool:
    """Whether no other user can write to a folder. Windows keeps them out of a user's home."""
    return sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)


def register_at_fork(**handlers: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(**handlers)
