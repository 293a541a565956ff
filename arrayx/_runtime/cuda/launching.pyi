from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, final

DRIVER_FUNCTIONS: tuple[str, ...]

@final
class Queue:
    def __new__(
        cls,
        addresses: Sequence[int],
        context: int,
        event: int,
        current_stream: Callable[[], Any],
        allocator: Callable[[int], Any],
        array_type: Callable[..., Any],
        error_type: Callable[[int], Exception],
        chain_kernel: Callable[[tuple[tuple[int, int], ...]], Any],
    ) -> Self: ...
    def turn(self) -> AbstractContextManager[None]: ...
    @property
    def replays(self) -> int: ...
    @property
    def chained(self) -> int: ...
    def forget_graphs(self) -> None: ...
    def wait(self) -> None: ...

@final
class Kernel:
    def __new__(
        cls,
        build: Callable[[dict[str, Any]], tuple[int, object]],
        loads: Sequence[int],
        stores: Sequence[int],
        iotas: int,
        scalars: Sequence[int],
        late: Sequence[int],
        reductions: int,
        two_passes: bool,
        is_long: bool,
        is_busy: bool,
    ) -> Self: ...
    def variant(
        self,
        shape: Sequence[int],
        reduced: Sequence[int],
        strides: Sequence[Sequence[int]],
        spans: Sequence[Sequence[int]],
        addresses: Sequence[int],
    ) -> dict[str, Any]: ...
