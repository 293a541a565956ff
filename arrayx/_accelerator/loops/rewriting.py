"""What the machine has no steps for, said in other syntax. A call that takes a function becomes a comprehension."""

import ast
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.loops.machine import Cell

ITEM = ast.Name(".item")  # which no variable of the user's can be called
LIMITS: dict[str, Any] = {"finfo": np.finfo, "iinfo": np.iinfo}


class Taken(ast.expr):
    """An expression that has been evaluated already. A method has its receiver beside it."""

    def __init__(self, cell: Cell, receiver: Cell | None = None) -> None:
        self.cell, self.receiver = cell, receiver


def parameters_of(function: ast.expr, count: int) -> list[str] | None:
    """Of a lambda that takes just so many arguments, and so can be put in place of its calls."""
    match function:
        case ast.Lambda(ast.arguments([], parameters, None, [], [], None, [])) if len(parameters) == count:
            return [parameter.arg for parameter in parameters]
    return None


def mapped(function: ast.expr, *sources: ast.expr, filters: bool = False) -> ast.ListComp:
    """`list(map(function, *sources))` or `list(filter(function, source))`, for such a lambda or a `Taken` function."""
    names = parameters_of(function, len(sources)) or [f".item{k}" for k in range(len(sources))]
    items: list[ast.expr] = [*map(ast.Name, names)]
    value = function.body if isinstance(function, ast.Lambda) else ast.Call(function, items, [])
    item, source = items[0], sources[0]
    if items[1:]:
        item, source = ast.Tuple(items), ast.Call(ast.Name("zip"), [*sources], [])
    return ast.ListComp(item if filters else value, [ast.comprehension(item, source, [value] * filters, 0)])


def getter_of(name: str, part: Any) -> ast.Lambda | None:
    """`itemgetter(part)` or `attrgetter(part)`. A class would mangle a private name."""
    if name == "attrgetter" and not (type(part) is str and part.isidentifier() and not part.startswith("__")):
        return None
    value = ast.Subscript(ITEM, ast.Constant(part)) if name == "itemgetter" else ast.Attribute(ITEM, part)
    return ast.Lambda(ast.arguments([], [ast.arg(ITEM.id)], None, [], [], None, []), value)


def flattened(node: ast.expr) -> tuple[tuple[int, ...], list[ast.expr]]:
    """The shape of nested lists, and their items. Lists that are ragged, empty or have a `*` count as items."""
    if not isinstance(node, ast.List) or not node.elts or ast.Starred in map(type, node.elts):
        return (), [node]
    shapes, items = zip(*map(flattened, node.elts))
    if len(set(shapes)) > 1:
        return (len(shapes),), node.elts
    return (len(shapes), *shapes[0]), [item for part in items for item in part]


def test_of(pattern: ast.pattern, subject: Taken) -> ast.expr:
    """Of a `case` that neither binds a name nor takes its subject apart."""
    match pattern:
        case ast.MatchValue(value):
            return ast.Compare(subject, [ast.Eq()], [value])
        case ast.MatchSingleton(value):
            return ast.Compare(subject, [ast.Is()], [ast.Constant(value)])
        case ast.MatchOr(choices):
            return ast.BoolOp(ast.Or(), [test_of(choice, subject) for choice in choices])
        case ast.MatchAs(None, None):
            return ast.Constant(True)
    raise Refusal(f"it has `case {ast.unparse(pattern)}`")


def sorted_by(items: Taken, key: ast.expr, reverse: ast.expr) -> ast.expr:
    places = ast.Call(ast.Constant(places_by), [mapped(key, items), reverse], [])  # type: ignore[arg-type]
    return ast.ListComp(ast.Subscript(items, ITEM), [ast.comprehension(ITEM, places, [], 0)])


def places_by(keys: list[Any], reverse: Any) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


def limit_of(table: str, dtype: Any, name: str) -> Any:
    return getattr(LIMITS[table](dtype), name)
