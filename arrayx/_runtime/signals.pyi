from collections.abc import Callable
from typing import Any

def uninterrupted(function: Callable[..., object], *args: Any) -> None: ...
def launch_kernel(
    launcher: int,
    kernel: int,
    grid: tuple[int, int],
    block: int,
    stream: int,
    argument: bytes,
    receipt: list[Any],
    results: list[Any],
) -> int: ...
