"""Rewriting a syntax tree so that each spot asks its site first. The user's own nodes stay, with their positions.

With `S` for the site, an expression `E`, or the right side of a statement, becomes

    ~S if S.on and -S and S[its, variables] else E

A statement that may write to an array becomes

    if S.on and -S and S[its, variables]:
        if +S:
            target = ~S
    else:
        the statement

A site is no valid constant, so a string stands for it until the code has been compiled.
"""

import ast
from collections.abc import Iterable
from typing import Any

from arrayx._accelerator.scopes import targets_of
from arrayx._accelerator.survey import Spot

MARK = "\0arrayx site "

_LOAD = ast.Load()


def may_write(node: ast.AST) -> bool:
    """Whether its stretch may store to its target, and then hand over `DONE`."""
    targets = targets_of(node)
    return isinstance(node, ast.AugAssign) or (
        isinstance(node, ast.Assign) and [*map(type, targets)] == [ast.Subscript]
    )


def instrument(spots: Iterable[Spot]) -> None:
    """Last to first, so that an inserted statement moves none that is still to come."""
    for spot in sorted(spots, key=lambda spot: (isinstance(spot.node, ast.stmt), -spot.number)):
        _instrument(spot)


def _instrument(spot: Spot) -> None:
    node: Any = spot.node
    holder, key = spot.place
    if isinstance(node, ast.stmt) and not may_write(node):
        holder, key, node = spot.node, "value", node.value  # type: ignore[attr-defined]
    # Where CPython would start, so that a debugger meets no line that it would not have.
    start = node.value if isinstance(node, ast.Assign) else node
    at: Any = {"lineno": start.lineno, "end_lineno": start.lineno, "col_offset": 0, "end_col_offset": 0}
    site = ast.Constant(f"{MARK}{spot.number} {spot.first}", **at)
    is_on, is_due = ast.Attribute(site, "on", _LOAD, **at), ast.UnaryOp(ast.USub(), site, **at)
    arguments = ast.Tuple([ast.Name(name, _LOAD, **at) for name in spot.arguments], _LOAD, **at)
    run, value = ast.Subscript(site, arguments, _LOAD, **at), ast.copy_location(ast.UnaryOp(ast.Invert(), site), node)
    asks: list[ast.expr] = (
        [is_due, run] if spot.is_sure else [ast.Subscript(site, ast.Constant(None, **at), _LOAD, **at)]
    )
    is_done = ast.BoolOp(ast.And(), [is_on, *asks], **at)
    if isinstance(node, ast.stmt):
        store = ast.copy_location(ast.Assign(targets_of(node), value), node)
        holder[key] = ast.If(is_done, [ast.If(ast.UnaryOp(ast.UAdd(), site, **at), [store], [], **at)], [node], **at)
    elif isinstance(holder, list):
        holder[key] = ast.copy_location(ast.IfExp(is_done, value, node), node)
    else:
        setattr(holder, key, ast.copy_location(ast.IfExp(is_done, value, node), node))
    if not spot.is_sure:  # passing a variable that has no value would raise too early
        handler = ast.ExceptHandler(ast.Attribute(site, "Unbound", _LOAD, **at), None, [ast.Pass(**at)], **at)
        attempt = ast.Try([ast.Expr(run, **at)], [handler], [], [], **at)
        statements, index = spot.place
        statements.insert(index, ast.If(ast.BoolOp(ast.And(), [is_on, is_due], **at), [attempt], [], **at))
