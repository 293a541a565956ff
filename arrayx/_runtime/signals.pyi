from collections.abc import Callable
from typing import Any

def uninterrupted(function: Callable[..., object], *args: Any) -> None: ...
