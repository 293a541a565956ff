"""Calls that take a function or a generator, said as comprehensions, which the machine runs without making either."""

import ast
from typing import Any

ITEM = ast.Name(".item")  # which no variable of the user's can be called
ITEMS = ast.Name(".items")
CHOICES: dict[str, Any] = {"min": min, "max": max, "sorted": sorted}


def mapped(function: ast.expr, items: ast.expr, *, filters: bool = False) -> ast.ListComp | None:
    """`list(map(function, items))` or `list(filter(function, items))`, if it can be looked up for each item."""
    match function:
        case ast.Lambda(ast.arguments([], [parameter], None, [], [], None, []), body):
            item, value = ast.Name(parameter.arg), body
        case ast.Name() | ast.Attribute(value=ast.Name()):
            item, value = ITEM, ast.Call(function, [ITEM], [])
        case _:
            return None
    return ast.ListComp(item if filters else value, [ast.comprehension(item, items, [value] * filters, 0)])


def by_keys(name: str, key: ast.expr, reverse: ast.expr | None) -> ast.expr | None:
    """`min`, `max` or `sorted` of the list `ITEMS`."""
    if (keys := mapped(key, ITEMS)) is None or (reverse and (name != "sorted" or type(reverse) is not ast.Constant)):
        return None
    is_reversed = [ast.keyword("reverse", reverse)] if reverse else []
    places = ast.Call(ast.Constant(places_by), [ast.Constant(name), keys], is_reversed)  # type: ignore[arg-type]
    if name != "sorted":
        return ast.Subscript(ITEMS, places)
    return ast.ListComp(ast.Subscript(ITEMS, ITEM), [ast.comprehension(ITEM, places, [], 0)])


def places_by(name: str, keys: list[Any], **options: Any) -> Any:
    return CHOICES[name](range(len(keys)), key=keys.__getitem__, **options)
