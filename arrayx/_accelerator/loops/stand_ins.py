"""Functions of Python's that may call the user's code or change a container, said in steps that the machine can undo.

It runs one as it does the user's functions. Any error undoes the iteration, so CPython raises its own.
"""

import bisect
import functools
import io
import operator
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any

from arrayx._accelerator.failures import Refusal

_NOT_GIVEN = object()


def reduce(function: Any, items: Any, total: Any = _NOT_GIVEN, /) -> Any:
    for item in items:
        total = item if total is _NOT_GIVEN else function(total, item)
    if total is _NOT_GIVEN:
        raise Refusal("it reduces nothing")
    return total


def call_partial(partial: Any, /, *args: Any, **keywords: Any) -> Any:
    keywords = make_dict(partial.keywords, **keywords) if keywords else partial.keywords
    return partial.func(*(partial.args + args), **keywords)


def update(target: Any, other: Any = (), /, **named: Any) -> None:
    if type(target) is not dict or not (type(other) is dict or type(other) is list or type(other) is tuple):
        raise Refusal("it updates a dictionary from something else than another or a list")
    for key, value in list(other.items()) if type(other) is dict else other:
        target[key] = value
    for key in named:
        target[key] = named[key]


def make_dict(other: Any, /, **named: Any) -> Any:
    made: dict[Any, Any] = {}
    update(made, other, **named)
    return made


def insort_left(items: Any, item: Any, /) -> None:
    items.insert(bisect_left(items, item), item)


def insort_right(items: Any, item: Any, /) -> None:
    items.insert(bisect_right(items, item), item)


def write(stream: Any, text: Any, /) -> int:
    if stream is not sys.stdout or type(text) is not str or type(print) is not BuiltinFunctionType:
        raise Refusal("it writes to a file")
    print(text, end="")
    return len(text)


def flush(stream: Any, /) -> None:
    write(stream, "")
    print(end="", flush=True)


def add(a: Any, b: Any, /) -> Any:
    return a + b


def sub(a: Any, b: Any, /) -> Any:
    return a - b


def mul(a: Any, b: Any, /) -> Any:
    return a * b


def truediv(a: Any, b: Any, /) -> Any:
    return a / b


STAND_INS: dict[Any, Callable[..., Any]] = {
    **{getattr(operator, each.__name__): each for each in (add, sub, mul, truediv)},
    **{getattr(bisect, each.__name__): each for each in (insort_left, insort_right)},
    **{getattr(io.TextIOWrapper, each.__name__): each for each in (write, flush)},
    **{functools.reduce: reduce, dict.update: update, dict: make_dict},
}
