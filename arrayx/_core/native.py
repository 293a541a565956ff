"""Decorators that send a public function's common calls straight to the core, past the Python frame."""

from collections.abc import Callable
from typing import Any, TypeVar

from arrayx._core import engine

_F = TypeVar("_F", bound=Callable[..., Any])


def native(kind: type[engine.Function], *args: Any, **kwargs: Any) -> Callable[[_F], _F]:
    """The function's body takes the calls that `kind` leaves, and says what all of them do."""
    return lambda function: kind(function, *args, **kwargs)  # type: ignore[return-value]
