"""The settings in force, held in a context variable so that threads and tasks keep their own."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

from arrayx._config import system

_CHOICES = {
    "fuse": ("auto", "always", "never"),
    "compile": ("auto", "never", "always"),
    "transfers": ("allow", "raise"),
}
_MOST_THREADS = 256


class Settings(NamedTuple):
    fuse: str
    transfers: str
    compile: str
    threads: int
    device: Any = None  # the Device of the innermost `default_device` block
    counters: tuple[Any, ...] = ()  # the Counters of the open `counters` blocks


def _checked(setting: str, value: object, source: str) -> str:
    choice = value.strip().lower() if isinstance(value, str) else None
    if choice not in _CHOICES[setting]:
        raise ValueError(f"{source}: expected one of {', '.join(map(repr, _CHOICES[setting]))}, got {value!r}")
    return choice


def _from_environment(setting: str) -> str:
    name = f"ARRAYX_{setting.upper()}"
    return _checked(setting, os.environ.get(name) or _CHOICES[setting][0], name)


def _checked_threads(value: Any, source: str) -> int:
    if isinstance(value, bool) or not str(value).strip().isdecimal() or int(value) < 1:
        raise ValueError(f"{source}: expected a positive integer, got {value!r}")
    return min(int(value), _MOST_THREADS)


def _default_threads() -> int:
    """joblib, Dask and `torchrun` share the cores out among their workers by OpenMP's variable."""
    return min(system.usable_cores(), system.threads_in("OMP_NUM_THREADS") or _MOST_THREADS)


_INITIAL = Settings(
    _from_environment("fuse"),
    _from_environment("transfers"),
    _from_environment("compile"),
    _checked_threads(os.environ.get("ARRAYX_THREADS") or _default_threads(), "ARRAYX_THREADS"),
)
variable = ContextVar("arrayx.settings", default=_INITIAL)
current = variable.get


@contextmanager
def overridden(**changes: Any) -> Iterator[None]:
    token = variable.set(current()._replace(**changes))
    try:
        yield
    finally:
        variable.reset(token)


def config(
    *,
    fuse: Literal["auto", "always", "never"] | None = None,
    transfers: Literal["allow", "raise"] | None = None,
    compile: Literal["auto", "never", "always"] | None = None,
    threads: int | None = None,
) -> AbstractContextManager[None]:
    """Change settings inside a `with` block, for this thread or task.

    `fuse` is "auto" (fuse where it pays), "always" (at any size) or "never" (run op by op).
    `transfers="raise"` turns implicit copies to and from a GPU into errors.
    On `cpu`, `compile` is "auto" (compile what has run long enough to pay for it), "never" or "always", and
    `threads` is the most that fused work may use. Neither changes any result.
    """
    given = {"fuse": fuse, "transfers": transfers, "compile": compile}
    changes: dict[str, Any] = {k: _checked(k, v, f"config({k}=...)") for k, v in given.items() if v is not None}
    if threads is not None:
        changes["threads"] = _checked_threads(threads, "config(threads=...)")
    return overridden(**changes)
