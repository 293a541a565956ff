"""What the program wants done about floating-point errors, from NumPy's state and the filters of warnings."""

import re
import warnings
from functools import lru_cache

import numpy as np
from numpy._core.umath import _extobj_contextvar as ERRSTATE

from arrayx._accelerator.sites import FLOATING_ERRORS, Policy

# `mean` and its like warn about a line of NumPy's own, so a generated line's registry does not stop them.
_STRICT_FILTER = "error", None, Warning, re.compile(r"numpy\."), 0
_CATEGORIES = RuntimeWarning, DeprecationWarning, FutureWarning, UserWarning, np.exceptions.ComplexWarning


def _actions_on(wanted: type[Warning]) -> set[str]:
    """What the filters may do with a warning of this category."""
    actions: set[str] = set()
    for action, message, category, module, line in warnings.filters:
        if issubclass(wanted, category):
            actions.add(action)
            if not (message or module or line):
                return actions
    return actions | {warnings.defaultaction}  # type: ignore[attr-defined]


def read() -> Policy:
    actions = _actions_on(RuntimeWarning)
    modes = np.geterr()
    heard = {
        name: mode for name, mode in modes.items() if mode != "ignore" and (mode != "warn" or actions != {"ignore"})
    }
    may_raise = "error" in actions or any(mode not in ("warn", "print") for mode in heard.values())
    may_raise |= warnings.showwarning is not warnings._showwarning_orig  # type: ignore[attr-defined]
    watched = sum([FLOATING_ERRORS[name] for name in heard])
    strictness = bool(heard) + (bool(heard) and may_raise)
    shows_repeats = any(_actions_on(category) & {"always", "all"} for category in _CATEGORIES)
    strict_filter = _STRICT_FILTER if shows_repeats else None
    return Policy(ERRSTATE, trap_for(watched), watched, strictness, strict_filter, np.getbufsize())


def trap_for(watched: int) -> object:
    """NumPy's state in which these errors raise. It keeps the buffer's size, on which some sums' order depends."""
    return _trap(watched, np.getbufsize())


@lru_cache(maxsize=64)
def _trap(watched: int, buffer_size: int) -> object:
    with np.errstate(**{name: "raise" if watched & flag else "ignore" for name, flag in FLOATING_ERRORS.items()}):  # type: ignore[arg-type]
        return ERRSTATE.get()
