from typing import Any, final

from typing_extensions import disjoint_base

from arrayx._accelerator.sites import Cursor

MATH_FUNCTIONS: str

def connect(module: object) -> None: ...

@disjoint_base
class Cell: ...

@final
class Global(Cell): ...

def constant(value: object) -> Cell: ...
def global_cell(globals: dict[str, Any], name: str) -> Global: ...

@final
class Stream:
    def __new__(cls, generator: object, parts: tuple[tuple[object, int], ...], owner: object) -> Stream: ...

@final
class Code:
    def __new__(
        cls,
        listing: list[Any],
        variables: list[Cell],
        temporaries: list[Cell],
        global_cells: list[Global],
        *,
        origin: object = None,
        globals: dict[str, Any] | None = None,
        parameters: tuple[str, ...] = (),
        unnamed: int = 0,
        positional: int = 0,
        free: tuple[str, ...] = (),
    ) -> Code: ...

@final
class Runner:
    def __new__(
        cls, code: Code, body: int, item: Cell | None, given: list[Cell], assigned: dict[str, Cell]
    ) -> Runner: ...
    def run(self, globals: dict[str, Any], args: tuple[Any, ...], cursor: Cursor | None) -> Any: ...
