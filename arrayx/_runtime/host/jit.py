"""Objects for the host, through the disk cache. LLVM is loaded only for one that is not there."""

import llvmlite

from arrayx._config.counters import count
from arrayx._runtime import disk_cache
from arrayx._runtime.host import processors


def _key(source: str, *, is_quick: bool) -> str:
    version = llvmlite.__version__, disk_cache.version_of("_runtime/host/llvm.py")
    return repr((version, processors.host(), is_quick, source))


def cached(source: str, *, is_quick: bool = False) -> bytes | None:
    return disk_cache.load(_key(source, is_quick=is_quick))


def compiled(source: str, *, is_quick: bool = False) -> bytes:
    """If it `is_quick`, LLVM takes no care over instructions and registers."""
    if (code := cached(source, is_quick=is_quick)) is None:
        from arrayx._runtime.host.llvm import object_code

        code = object_code(source, processors.host(), is_quick=is_quick)
        count("compiles")
        disk_cache.save(_key(source, is_quick=is_quick), code)
    return code
