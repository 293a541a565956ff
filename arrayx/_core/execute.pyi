from typing import Any, final

import numpy as np

from arrayx._ir.program import Step

def forget_plans() -> None: ...
def plan_count() -> int: ...
def before_fork() -> None: ...
def compress(values: np.ndarray[Any, Any], mask: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]: ...

@final
class Scatter:
    def __getitem__(self, args: tuple[Any, Any, Any], /) -> None: ...

scatter: Scatter

def gather(values: np.ndarray[Any, Any], key: tuple[Any, ...]) -> np.ndarray[Any, Any]: ...
def span(first: np.ndarray[Any, Any], last: np.ndarray[Any, Any], count: int, rank: int) -> np.ndarray[Any, Any]: ...
def overlaps(read: np.ndarray[Any, Any], written: np.ndarray[Any, Any]) -> bool: ...

class Declined(Exception): ...

@final
class BoundPlan:
    def __new__(
        cls,
        steps: tuple[Step, ...],
        operands: dict[int, Any],
        results: dict[int, tuple[int, ...]],
        backup: int | None,
        pieces: tuple[int, ...],
        copied: tuple[int, ...],
        others: tuple[int, ...],
        is_quiet: bool,
        is_lazy: bool,
    ) -> BoundPlan: ...
    def __getitem__(self, args: tuple[Any, ...], /) -> list[Any]: ...
