"""Rewriting a syntax tree so that each spot asks its site first. The user's own nodes stay, with their positions.

With `S` for the site, an expression `E`, or the right side of a statement, becomes

    ~S if S.on and -S and S[its, variables] else E

A statement that may write to an array becomes

    if S.on and -S and S[its, variables]:
        if +S:
            target = ~S
    else:
        the statement

A loop becomes

    for target in S & items:  # or `S @ items`, for a call or an attribute
        if S.on and -S and S[its, variables]:
            if +S:
                a_variable_that_it_assigns = ~S
            if ~S:
                if +S:  # only if its body has a `return`
                    return ~S
                break
        else:
            its body

The body of a simple loop stands twice, as `if G.on: with its sites; else: as written`, where `G` is its group.

A site is no valid constant, so a string stands for it until the code has been compiled.
"""

import ast
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from arrayx._accelerator.scopes import targets_of
from arrayx._accelerator.survey import LoopSpot, Spot

MARK = "\0arrayx site "

_LOAD = ast.Load()


def may_write(node: ast.AST) -> bool:
    """Whether its stretch may store to its target, and then hand over `DONE`."""
    targets = targets_of(node)
    return isinstance(node, ast.AugAssign) or (
        isinstance(node, ast.Assign) and [*map(type, targets)] == [ast.Subscript]
    )


@contextmanager
def instrumented(spots: Collection[Spot]) -> Iterator[None]:
    """Afterwards the tree is as it was, so that its survey can serve the compilers too."""
    holders = {id(holder): holder for spot in spots for holder in (spot.place[0], spot.node)}
    contents: list[Any] = [holder if type(holder) is list else vars(holder) for holder in holders.values()]
    originals = [each.copy() for each in contents]
    _instrument_all(spots)
    yield
    for each, original in zip(contents, originals):
        each.clear()
        each.extend(original) if type(each) is list else each.update(original)


def _instrument_all(spots: Collection[Spot]) -> None:
    """Last to first, so that an inserted statement moves none that is still to come."""
    bodies = {spot: _copy(spot.node.body) for spot in spots if spot.group == spot.number}  # type: ignore[attr-defined]
    over_results = {spot for spot in spots if isinstance(getattr(spot.node, "iter", None), ast.Call | ast.Attribute)}
    for spot in sorted(spots, key=lambda spot: (isinstance(spot.node, ast.stmt), -spot.number)):
        if isinstance(spot, LoopSpot):
            _instrument_loop(spot, is_over_result=spot in over_results)
        else:
            _instrument(spot)
    for spot, original in bodies.items():
        at, body = _position(original[0]), spot.place[0]
        is_on = ast.Attribute(ast.Constant(f"{MARK}{spot.number}", **at), "on", _LOAD, **at)
        body[:] = [ast.If(is_on, body[:], original, **at)]


def _copy(node: Any) -> Any:
    """`deepcopy` takes many times as long."""
    if type(node) is list:
        return [*map(_copy, node)]
    if not isinstance(node, ast.AST) or not node._fields or type(node) in (ast.Name, ast.Constant):  # which stay
        return node
    made = type(node).__new__(type(node))
    vars(made).update(vars(node), **{field: _copy(getattr(node, field)) for field in node._fields})
    return made


def _position(node: Any) -> Any:
    return {"lineno": node.lineno, "end_lineno": node.lineno, "col_offset": 0, "end_col_offset": 0}


def _site(spot: Spot, at: Any) -> tuple[ast.expr, ast.expr, ast.expr, ast.expr]:
    """`S`, `S.on`, `-S` and `S[its, variables]`."""
    site = ast.Constant(f"{MARK}{spot.number} {spot.first} {spot.group} {int(spot.draws)}", **at)
    arguments = ast.Tuple([ast.Name(name, _LOAD, **at) for name in spot.arguments], _LOAD, **at)
    is_on, is_due = ast.Attribute(site, "on", _LOAD, **at), ast.UnaryOp(ast.USub(), site, **at)
    return site, is_on, is_due, ast.Subscript(site, arguments, _LOAD, **at)


def _unless_unbound(statement: ast.stmt, site: ast.expr, at: Any) -> ast.stmt:
    """Passing a variable that has no value would raise too early."""
    handler = ast.ExceptHandler(ast.Attribute(site, "Unbound", _LOAD, **at), None, [ast.Pass(**at)], **at)
    return ast.Try([statement], [handler], [], [], **at)


def _instrument_loop(spot: LoopSpot, *, is_over_result: bool) -> None:
    node: Any = spot.node
    at = _position(node.body[0])
    site, is_on, is_due, run = _site(spot, at)
    has_value, value = ast.UnaryOp(ast.UAdd(), site, **at), ast.UnaryOp(ast.Invert(), site, **at)
    passing = []
    for place, name in enumerate(spot.unsure):
        slot = ast.Subscript(site, ast.Constant(place, **at), ast.Store(), **at)
        passing.append(_unless_unbound(ast.Assign([slot], ast.Name(name, _LOAD, **at), **at), site, at))
    ending: list[ast.stmt] = [
        ast.If(has_value, [ast.Assign([ast.Name(name, ast.Store(), **at)], value, **at)], [], **at)
        for name in spot.assigned
    ]
    # No `continue`, since CPython lets a signal's error at one escape a `try` that begins with the loop.
    returning: list[ast.stmt] = [ast.If(has_value, [ast.Return(value, **at)], [], **at)]
    ending += [ast.If(value, [*returning * spot.returns, ast.Break(**at)], [], **at)]
    node.body[:] = [ast.If(ast.BoolOp(ast.And(), [is_on, is_due, run], **at), ending, node.body[:], **at)]
    if passing:
        node.body.insert(0, ast.If(is_on, passing, [], **at))
    if isinstance(node, ast.For):
        operator = ast.MatMult() if is_over_result else ast.BitAnd()
        wrapping = ast.BinOp(_site(spot, _position(node.iter))[0], operator, node.iter)
        node.iter = ast.copy_location(wrapping, node.iter)


def _instrument(spot: Spot) -> None:
    node: Any = spot.node
    holder, key = spot.place
    if isinstance(node, ast.stmt) and not may_write(node):
        holder, key, node = spot.node, "value", node.value  # type: ignore[attr-defined]
    # Where CPython would start, so that a debugger meets no line that it would not have.
    at = _position(node.value if isinstance(node, ast.Assign) else node)
    site, is_on, is_due, run = _site(spot, at)
    value = ast.copy_location(ast.UnaryOp(ast.Invert(), site), node)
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
    if not spot.is_sure:
        attempt = _unless_unbound(ast.Expr(run, **at), site, at)
        statements, index = spot.place
        statements.insert(index, ast.If(ast.BoolOp(ast.And(), [is_on, is_due], **at), [attempt], [], **at))
