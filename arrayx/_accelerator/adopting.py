"""Giving sites to functions that exist already."""

import __future__

import ast
import gc
import linecache
from collections.abc import Callable
from functools import lru_cache, partial
from types import CodeType, FunctionType
from typing import Any, TypeVar
from weakref import WeakSet

from arrayx._accelerator.failures import reason_for, untranslated
from arrayx._accelerator.reach import Reach
from arrayx._accelerator.sites import code_of
from arrayx._accelerator.sources import inner_codes, original_of, quietly, source_of, with_sites

F = TypeVar("F", bound=Callable[..., Any])

_asked: WeakSet[FunctionType] = WeakSet()


def accelerate(function: F, /) -> F:
    """Compile a function's hot code on NumPy's own arrays, as `python -m arrayx run` would. Only its time changes.

    It returns the same function. The functions of its module that it calls may be compiled into it.
    """
    inner: Any = function
    chain: list[Any] = []
    while inner is not None and not any(inner is seen for seen in chain):
        chain.append(inner)
        inner = getattr(inner, "__wrapped__", None)
    functions = [link for link in chain if type(link) is FunctionType]
    if not functions:
        raise TypeError(
            f"accelerate: expected a function written in Python, got {function!r}; put it directly above a `def`"
        )
    adopt(functions[-1])
    _asked.add(functions[-1])
    return function


accelerate.__module__ = "arrayx"


def adopt(function: FunctionType) -> None:
    original = function.__code__
    try:
        if source_of(original) is None:
            _translate(original, function.__globals__)
    except Exception as error:
        untranslated[original.co_filename] = reason_for(error)
        return
    if source := source_of(original):
        function.__code__ = source.twins[original]


def adopt_all(reach: Reach) -> None:
    for function in _functions():
        if reach.covers_globals(function.__globals__) and not function.__code__.co_filename.startswith("<string"):
            adopt(function)


def release_all() -> None:
    """But for those that asked."""
    for function in _functions():
        if code_of(function) is not function.__code__ and function not in _asked:
            function.__code__ = original_of(code_of(function))


def _functions() -> list[FunctionType]:
    return [found for found in gc.get_objects() if type(found) is FunctionType]


def _translate(code: CodeType, globals: dict[str, Any]) -> None:
    """A notebook compiles each statement of a cell alone, which gives other code than the whole would."""
    linecache.checkcache(code.co_filename)
    # cloudpickle gives code another file name.
    text = "".join(linecache.getlines(code.co_filename, globals) or linecache.getlines(str(globals.get("__file__"))))
    flags = code.co_flags & __future__.annotations.compiler_flag
    for line in (None, code.co_firstlineno):
        module = _compiled(text, code.co_filename, flags, line)
        if _holds(module, code):
            with_sites(module, partial(_parse, text, line), text if line is None else "")
            return
    untranslated.setdefault(code.co_filename, "its source is missing, or is not that of the code which runs")


@lru_cache(maxsize=4)
def _compiled(text: str, filename: str, flags: int, line: int | None) -> CodeType:
    with quietly():
        code: CodeType = compile(_parse(text, line), filename, "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    return code


def _parse(text: str, line: int | None) -> ast.Module:
    tree = ast.parse(text)
    if line is not None:
        tree.body = [statement for statement in tree.body if (statement.end_lineno or 0) >= line][:1]
    return tree


def _holds(outer: CodeType, code: CodeType) -> bool:
    return any(inner == code or _holds(inner, code) for inner in inner_codes(outer))
