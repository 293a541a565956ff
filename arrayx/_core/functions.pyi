from collections.abc import Callable
from typing import Any

from typing_extensions import disjoint_base

@disjoint_base
class Function:
    __name__: str
    __qualname__: str
    def __init__(self, function: Callable[..., Any], as_numpy: bool = False) -> None: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...
    def __reduce__(self) -> str: ...

class Forwarded(Function): ...

@disjoint_base
class Product(Function):
    def __init__(self, function: Callable[..., Any], in_stacks: bool = True, as_numpy: bool = False) -> None: ...

@disjoint_base
class Elementwise(Function):
    def __init__(self, function: Callable[..., Any], op: str, as_numpy: bool = False) -> None: ...
    @property
    def _op(self) -> str | None: ...

@disjoint_base
class Reduction(Function):
    def __init__(
        self, function: Callable[..., Any], name: str, positional: bool = False, as_numpy: bool = False
    ) -> None: ...

@disjoint_base
class Creation(Function):
    def __init__(
        self, function: Callable[..., Any], value: int | None, like: bool = False, as_numpy: bool = False
    ) -> None: ...

@disjoint_base
class Reshape(Function):
    def __init__(self, function: Callable[..., Any], spread: bool = False, as_numpy: bool = False) -> None: ...

class Flip(Function): ...
class Roll(Function): ...

@disjoint_base
class Ravel(Function):
    def __init__(self, function: Callable[..., Any], copies: bool = False, as_numpy: bool = False) -> None: ...

@disjoint_base
class Cast(Function):
    def __init__(
        self, function: Callable[..., Any], arity: int, in_c_order: bool = False, as_numpy: bool = False
    ) -> None: ...

@disjoint_base
class Conversion(Function):
    def __init__(self, function: Callable[..., Any], copies: bool = False, as_numpy: bool = False) -> None: ...

@disjoint_base
class Join(Function):
    def __init__(self, function: Callable[..., Any], stacks: bool, as_numpy: bool = False) -> None: ...

@disjoint_base
class Composite(Function):
    def __init__(self, function: Callable[..., Any], recipe: Callable[..., Any]) -> None: ...

@disjoint_base
class Delegated(Function):
    def __init__(
        self,
        function: Callable[..., Any],
        spelling: Callable[..., Any],
        least: int = 0,
        gives_view: bool = False,
        takes_out: bool = False,
    ) -> None: ...

class ArrayMetaclass(type): ...

def adopted(value: Any, /) -> Any: ...
def forward(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any] | None, /) -> Any: ...
