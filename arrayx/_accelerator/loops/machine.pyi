from collections.abc import Callable
from typing import Any, final

from typing_extensions import disjoint_base

from arrayx._accelerator.loops.ways import Way
from arrayx._accelerator.sites import Cursor

SUMS_FLOATS_PLAINLY: bool
SUM_TOLERANCE: float
MATH_FUNCTIONS: list[str]
COPY_HOOKS: frozenset[str]
NUMPY_HOOKS: tuple[str, ...]
OPERATIONS: tuple[str, ...]
HAS_PLAIN_FORMULAS: bool
MIXES_MODES: bool
DISTRIBUTIONS: dict[str, int]
WRITEABLE: int
STORES: dict[str, int]
FIELD_NAMES: str
ADDRESSES: dict[str, int]
OFFSETS: dict[str, int]
LIMITS: dict[str, int]
TAGS: dict[str, int]

def forget() -> None: ...
def connect(module: object) -> None: ...
def result_kind(operation: str, first: int, second: int) -> int: ...
def element_kind(dtype: int) -> int: ...
def gets_plainly(kind: type) -> bool: ...
def sets_plainly(kind: type, name: str) -> bool: ...
def has_own_class(kind: type) -> bool: ...
def class_passes_numpy(kind: type) -> bool: ...
def class_version(kind: type) -> int: ...
def type_of_kind(kind: int) -> Any: ...

@disjoint_base
class Cell:
    @property
    def address(self) -> int: ...
    def history(self) -> tuple[list[int], list[int], list[int]]: ...

@final
class Global(Cell):
    name: str

@final
class Constant(Cell):
    def __new__(cls, value: object) -> Constant: ...
    @property
    def content(self) -> Any: ...

def global_cell(globals: dict[str, Any], name: str) -> Global: ...

@final
class Stream:
    def __new__(
        cls,
        generator: object,
        parts: tuple[tuple[object, int], ...],
        owner: object,
        *,
        spare: int = 0,
        functions: tuple[int, ...] = ...,
        is_twister: bool = False,
        has_ziggurat: bool = False,
    ) -> Stream: ...
    @property
    def is_twister(self) -> bool: ...
    @property
    def has_ziggurat(self) -> bool: ...
    def reals(self, distribution: int, shift: float, scale: float, shape: Any) -> Any: ...
    def events(self, mean: float, shape: Any) -> Any: ...
    def integers(self, low: int, high: int, shape: Any) -> Any: ...
    def successes(self, trials: int, chance: float, shape: Any) -> Any: ...
    def state(self) -> list[bytes]: ...
    def restore(self, state: list[bytes]) -> None: ...
    def try_out(self, way: Way, *args: object) -> Any: ...

@final
class Callee:
    function: Any
    way: Way | None
    detail: Any
    module: object
    cell: Global
    found: Cell
    code: Code | None
    met: Any
    count: int
    place: int
    version: int
    has_found_method: bool
    has_looked_up: bool
    has_compared_objects: bool
    is_bound: bool
    has_met_lists: bool
    has_met_others: bool
    @property
    def is_function(self) -> bool: ...
    @property
    def is_class(self) -> bool: ...
    @property
    def knows_class(self) -> bool: ...

@final
class Code:
    listing: list[Any]
    variables: list[Cell]
    parameters: tuple[str, ...]
    free: tuple[str, ...]
    unnamed: int
    positional: int
    takes_more: bool
    takes_keywords: bool
    is_generator: bool
    origin: object
    globals: object
    body: int
    results: list[Cell]
    returned: Cell | None
    native: Native | None
    analysis: Any
    guards: dict[tuple[Code, int], int]
    misses: set[int]
    compiles: int
    lag: int
    slack: int
    patience: int
    interpreted: int
    compiled: int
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
        takes_more: bool = False,
        takes_keywords: bool = False,
    ) -> Code: ...
    def history(self, position: int) -> tuple[int, Callee, bool, bool]: ...
    def called(self) -> list[Code]: ...

@final
class Native:
    codes: list[Code]
    is_quick: bool
    def __new__(
        cls,
        entry: int,
        table: list[int],
        codes: list[Code],
        global_cells: list[Global],
        scratch: Cell,
        kept: object,
        frame_bytes: int,
        *,
        is_quick: bool,
    ) -> Native: ...

@final
class Induction:
    position: Cell
    stop: Cell
    step: Cell
    sequence: Cell
    def __new__(cls, position: Cell, stop: Cell, step: Cell, sequence: Cell) -> Induction: ...

@final
class Runner:
    code: Code
    returns: bool
    results: list[Cell]
    inductions: list[Induction]
    ripe: list[Code]
    remaining: int
    def __new__(
        cls,
        code: Code,
        body: int,
        item: Cell | None,
        layout: Any,
        inductions: list[Induction],
        given: list[Cell],
        assigned: dict[Any, Cell],
    ) -> Runner: ...
    def wants_compiling(self) -> bool: ...
    def run(self, globals: dict[str, Any], args: tuple[Any, ...], cursor: Cursor | None) -> Any: ...
    def __getitem__(self, given: tuple[Any, ...], /) -> Any: ...

@final
class Passage:
    runner: Runner
    def __new__(
        cls,
        runner: Runner,
        count: int,
        ripen: Callable[[Runner], None],
        give_up: Callable[[Passage, BaseException | None], None],
    ) -> Passage: ...
    def __call__(self, watched: int, globals: dict[str, Any], args: tuple[Any, ...]) -> tuple[Any, ...] | None: ...

def walk_set(items: set[Any]) -> Any: ...
def nonzero(mask: Any) -> tuple[Any, ...]: ...
