"""Telling the compiler's own failures, which cost only speed, from errors that the program must get."""

import _signal  # type: ignore[import-not-found]
import _thread
from types import CodeType, TracebackType

untranslated: dict[str, str] = {}  # for the profile: the files that got no sites, and why
own_threads: set[object] = set()  # the profilers whose threads are running


class Refusal(Exception):
    """Why some code is left to CPython, in words for the profile."""


class Premature(Refusal):
    """It may be worth compiling once it has run for longer."""


class TooLarge(Refusal):
    """A loop will not gain, however often it is tried."""


class Miss(Exception):
    """Native code has met what it was not compiled for."""


def is_alone() -> bool:
    """Whether the program has no other thread."""
    return _thread._count() <= len(own_threads)


def is_from_signal(error: BaseException) -> bool:
    """Whether a signal's handler raised it. One no longer installed is known by being given its caller's frame."""
    entry: TracebackType | None = error.__traceback__
    while entry := entry and entry.tb_next:
        frame, code = entry.tb_frame, entry.tb_frame.f_code
        if frame.f_back is not None and code.co_filename != "<arrayx>":
            values = [*frame.f_locals.values()]
            values += [item for value in values if type(value) is tuple for item in value]
            if any(value is frame.f_back for value in values) or _is_installed(code):
                return True
    return isinstance(error, KeyboardInterrupt)


def _is_installed(code: CodeType) -> bool:
    handlers = [getattr(_signal.getsignal(number), "__code__", None) for number in _signal.valid_signals()]
    places = {(each.co_filename, each.co_firstlineno, each.co_name) for each in handlers if type(each) is CodeType}
    return (code.co_filename, code.co_firstlineno, code.co_name) in places


def reason_for(error: Exception) -> str:
    """Raises the error again if the program must get it."""
    if isinstance(error, Refusal):
        return str(error)
    if is_from_signal(error):
        raise error
    return f"the compiler failed with {type(error).__name__}: {error}"


def hide_frame(error: BaseException) -> None:
    """Take the frame that has caught `error` out of its traceback. A bare `raise` does not put it back."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
