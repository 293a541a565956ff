"""The settings in force, held in a context variable so that threads and tasks keep their own."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Literal

_CHOICES = {"fuse": ("auto", "always", "never"), "transfers": ("allow", "raise")}


@dataclass(frozen=True, slots=True)
class Settings:
    fuse: str
    transfers: str
    device: Any = None  # the Device of the innermost `default_device` block
    counters: tuple[Any, ...] = ()  # the Counters of the open `counters` blocks
    # Whether small `cpu` arrays may go straight to NumPy: one test on the hottest path.
    shortcut: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "shortcut", self.fuse != "always" and not self.counters)


def _checked(setting: str, value: object, source: str) -> str:
    choice = value.strip().lower() if isinstance(value, str) else None
    if choice not in _CHOICES[setting]:
        raise ValueError(f"{source}: expected one of {', '.join(map(repr, _CHOICES[setting]))}, got {value!r}")
    return choice


def _from_environment(setting: str) -> str:
    variable = f"ARRAYX_{setting.upper()}"
    return _checked(setting, os.environ.get(variable) or _CHOICES[setting][0], variable)


_INITIAL = Settings(_from_environment("fuse"), _from_environment("transfers"))
_settings = ContextVar("arrayx.settings", default=_INITIAL)
current = _settings.get


@contextmanager
def overridden(**changes: Any) -> Iterator[None]:
    token = _settings.set(replace(current(), **changes))
    try:
        yield
    finally:
        _settings.reset(token)


def config(
    *,
    fuse: Literal["auto", "always", "never"] | None = None,
    transfers: Literal["allow", "raise"] | None = None,
) -> AbstractContextManager[None]:
    """Change settings inside a `with` block, for this thread or task.

    `fuse` is "auto" (fuse where it pays), "always" (at any size) or "never" (run op by op).
    `transfers="raise"` turns implicit copies to and from a GPU into errors.
    """
    given = {"fuse": fuse, "transfers": transfers}
    return overridden(**{k: _checked(k, v, f"config({k}=...)") for k, v in given.items() if v is not None})
