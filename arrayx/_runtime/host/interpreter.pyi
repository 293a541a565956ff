from collections.abc import Callable, Sequence
from typing import Any, Self, final

import numpy as np

from arrayx._ir.dtypes import DType

ROLES: dict[str, int]
FORMS: dict[str, int]

@final
class Routine:
    @property
    def in_python(self) -> bool: ...
    def blamed_on(self, suspects: Sequence[int]) -> Routine: ...

@final
class Program:
    def __new__(
        cls,
        operands: Sequence[tuple[Any, ...]],
        scalars: int,
        registers: int,
        instructions: Sequence[tuple[Routine, Sequence[tuple[int, DType]]]],
        widest: int,
        block: int,
        cost: int,
        is_copy: bool = False,
        fusable: int = 0,
        compiler: Callable[[int, bool], Program | None] | None = None,
    ) -> Self: ...

def cast(source: DType, target: DType) -> Routine: ...
def own(op: str, dtype: DType) -> Routine | None: ...
def of_ufunc(function: np.ufunc, dtypes: Sequence[DType]) -> Routine | None: ...
def call_together(calls: tuple[Callable[[], object], ...]) -> None: ...
def before_fork() -> None: ...
def of_kernel(address: int, owner: object) -> Routine: ...
def of_python(function: Callable[..., Any], dtypes: Sequence[DType]) -> Routine: ...

@final
class SmallReducer: ...

def small_reducer(op: str, dtype: DType) -> SmallReducer | None: ...
