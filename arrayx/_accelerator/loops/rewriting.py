"""What the machine has no steps for, said in other syntax. A call that takes a function becomes a comprehension."""

import ast
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal

ITEM = ast.Name(".item")  # which no variable of the user's can be called
ITEMS = ast.Name(".items")
_CHOICES: dict[str, Any] = {"min": min, "max": max, "sorted": sorted}
LIMITS: dict[str, Any] = {"finfo": np.finfo, "iinfo": np.iinfo}


def mapped(function: ast.expr, *sources: ast.expr, filters: bool = False) -> ast.ListComp | None:
    """`list(map(function, *sources))` or `list(filter(function, source))`, if it can be looked up for each item."""
    items: list[ast.expr]
    match function:
        case ast.Lambda(ast.arguments([], parameters, None, [], [], None, []), value):
            items = [ast.Name(parameter.arg) for parameter in parameters]
        case ast.Name() | ast.Attribute(value=ast.Name()):
            items = [ast.Name(f".item{k}") for k in range(len(sources))]
            value = ast.Call(function, items, [])
        case _:
            return None
    if len(items) != len(sources) or not sources or ast.Starred in map(type, sources) or (filters and sources[1:]):
        return None
    item, source = (
        (ast.Tuple(items), ast.Call(ast.Name("zip"), [*sources], [])) if items[1:] else (items[0], sources[0])
    )
    return ast.ListComp(item if filters else value, [ast.comprehension(item, source, [value] * filters, 0)])


def getter_of(name: str, part: Any) -> ast.Lambda | None:
    """`itemgetter(part)` or `attrgetter(part)`. A class would mangle a private name."""
    if name == "attrgetter" and not (type(part) is str and part.isidentifier() and not part.startswith("__")):
        return None
    value = ast.Subscript(ITEM, ast.Constant(part)) if name == "itemgetter" else ast.Attribute(ITEM, part)
    return ast.Lambda(ast.arguments([], [ast.arg(ITEM.id)], None, [], [], None, []), value)


def test_of(pattern: ast.pattern, subject: ast.Name) -> ast.expr:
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


def sorted_by(key: ast.expr, reverse: ast.expr | None) -> ast.expr | None:
    """`sorted` of the list `ITEMS`."""
    if (keys := mapped(key, ITEMS)) is None or (reverse and type(reverse) is not ast.Constant):
        return None
    is_reversed = [ast.keyword("reverse", reverse)] if reverse else []
    places = ast.Call(ast.Constant(places_by), [ast.Constant("sorted"), keys], is_reversed)  # type: ignore[arg-type]
    return ast.ListComp(ast.Subscript(ITEMS, ITEM), [ast.comprehension(ITEM, places, [], 0)])


def places_by(name: str, keys: list[Any], **options: Any) -> Any:
    return _CHOICES[name](range(len(keys)), key=keys.__getitem__, **options)


def limit_of(table: str, dtype: Any, name: str) -> Any:
    return getattr(LIMITS[table](dtype), name)
