"""What the program wants done about floating-point errors, and the warnings of `arrayx.numpy` on `cpu`."""

import sys
import warnings
from collections.abc import Sequence

import numpy as np

from arrayx._ir.float_errors import ERRORS, names


def read_policy() -> tuple[bool, bool, int]:
    """Whether `errstate` asks for more than we can give, whether warnings raise, and a bit for each error that warns.

    The filters are read now, since they may have changed again by the time that the work runs.
    """
    modes = dict(np.geterr())
    traps = modes["under"] != "ignore" or not set(modes.values()) <= {"ignore", "warn"}
    actions = [_action_on(text) if modes[error] == "warn" else "ignore" for error, text in ERRORS.items()]
    return traps, "error" in actions, sum([(action != "ignore") << k for k, action in enumerate(actions)])


def _action_on(text: str) -> str:
    """A filter for the error in one function is taken to be for all."""
    for action, message, category, module, line in warnings.filters:
        is_meant = message is None or message.match(f"{text} encountered in ") or text in message.pattern
        if is_meant and issubclass(RuntimeWarning, category) and not module and not line:
            return action
    return "default"


def warn(blamed: Sequence[int]) -> None:
    """At the user's line. A compiled kernel cannot tell which of its ops it was."""
    level, frame = 1, sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("arrayx."):
        level, frame = level + 1, frame.f_back
    for text, ops in zip(ERRORS.values(), blamed):
        if ops:
            warnings.warn(f"{text} encountered in {' or '.join(names(ops))}", RuntimeWarning, stacklevel=level)
