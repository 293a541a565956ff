"""What the program wants done about floating-point errors, from NumPy's state and the filters of warnings."""

import re
import warnings
from functools import lru_cache

import numpy as np
from numpy._core.umath import _extobj_contextvar as ERRSTATE

from arrayx._accelerator.sites import FLOATING_ERRORS, Policy

# `mean` and its like warn about a line of NumPy's own, so a generated line's registry does not stop them.
_STRICT_FILTER = "error", None, RuntimeWarning, re.compile(r"numpy\."), 0


def read() -> Policy:
    actions = set()  # that the filters may take on one of NumPy's warnings
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category):
            actions.add(action)
            if not (message or module or line):
                break
    else:
        actions.add(warnings.defaultaction)  # type: ignore[attr-defined]
    modes = np.geterr()
    heard = {
        name: mode for name, mode in modes.items() if mode != "ignore" and (mode != "warn" or actions != {"ignore"})
    }
    may_raise = "error" in actions or any(mode not in ("warn", "print") for mode in heard.values())
    may_raise |= warnings.showwarning is not warnings._showwarning_orig  # type: ignore[attr-defined]
    watched = sum([FLOATING_ERRORS[name] for name in heard])
    strictness = bool(heard) + (bool(heard) and may_raise)
    strict_filter = _STRICT_FILTER if actions & {"always", "all"} else None
    return Policy(ERRSTATE, trap_for(watched), watched, strictness, strict_filter, np.getbufsize())


def trap_for(watched: int) -> object:
    """NumPy's state in which these errors raise. It keeps the buffer's size, on which some sums' order depends."""
    return _trap(watched, np.getbufsize())


@lru_cache(maxsize=64)
def _trap(watched: int, buffer_size: int) -> object:
    with np.errstate(**{name: "raise" if watched & flag else "ignore" for name, flag in FLOATING_ERRORS.items()}):  # type: ignore[arg-type]
        return ERRSTATE.get()
