from collections.abc import Callable
from typing import Any, final

from typing_extensions import disjoint_base

from arrayx._core.functions import Function

@disjoint_base
class Draw(Function):
    def __init__(self, function: Callable[..., Any]) -> None: ...

@final
class KeySequence:
    draws: int
    def __init__(self, key: int | None, is_philox: bool) -> None: ...
    def advance(self) -> int: ...

def derived_key(is_philox: bool, key: int, number: int) -> int: ...
