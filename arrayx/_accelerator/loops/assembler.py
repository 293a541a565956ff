"""From the syntax tree of a loop or a function to the machine's instructions.

A statement that the machine has no instructions for becomes one that fails, if it is ever reached.
"""

import ast
import operator
import sys
from inspect import CO_GENERATOR
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal, TooLarge
from arrayx._accelerator.loops import rewriting
from arrayx._accelerator.loops.calls import Calls
from arrayx._accelerator.loops.expressions import OPERATIONS, Label
from arrayx._accelerator.loops.machine import Cell, Code, Constant, Induction, Runner
from arrayx._accelerator.loops.rewriting import Taken
from arrayx._accelerator.loops.ways import ERRSTATE
from arrayx._accelerator.scopes import Function, Scope, parameters, target_names, targets_of
from arrayx._accelerator.sites import DONE, FLOATING_ERRORS
from arrayx._accelerator.survey import LoopSpot, Spot

_GOES_ON, _BREAKS, _HAS_ENDED, _RUNS_OUT = range(4)  # what a transaction returns


class Assembler(Calls):
    def __init__(self, scope: Scope, globals: dict[str, Any]) -> None:
        super().__init__(scope, globals)
        self._loops: list[tuple[Label, Label] | list[ast.stmt]] = []  # where to continue and to break, or a `finally`
        self._returned: Cell | None = None  # by the function that the loop is in

    def function(self, origin: Any) -> Code:
        node, self._is_function = self.scope.node, True
        assert isinstance(node, Function)
        if origin.co_flags & CO_GENERATOR and any(isinstance(part, ast.Try | ast.With) for part in ast.walk(node)):
            raise Refusal(f"it calls `{origin.co_name}`, a generator that may have to clean up")
        unnamed, positional = len(node.args.posonlyargs), len(node.args.posonlyargs + node.args.args)
        names, extras = tuple([arg.arg for arg in parameters(node)]), (node.args.vararg, node.args.kwarg)
        self.variables = {name: Cell() for name in (*names, *origin.co_freevars)}
        self._block([ast.Return(node.body)] if isinstance(node, ast.Lambda) else [*node.body, ast.Return(None)])
        self._emit("return", a=Constant(None))
        signature: Any = {"parameters": names, "unnamed": unnamed, "positional": positional}
        signature |= {"takes_more": bool(extras[0]), "takes_keywords": bool(extras[1])}
        return self._code(origin=origin, free=origin.co_freevars, **signature)

    def loop(self, spot: LoopSpot, layout: Any) -> Runner:
        """After its body comes the next iteration of a batch, with an induction for each part of the `layout`."""
        node, item, body, goes_on = spot.node, None, Label(), Label()
        assert isinstance(node, ast.For | ast.While)
        pauses, breaks, has_ended, runs_out = exits = [Label() for _ in range(4)]
        if isinstance(node, ast.For):
            item = self._temporary()
            self._guarded(node, self._assign, node.target, item)
        else:
            self._guarded(node, self._branch, node.test, has_ended, False)
        self._emit("return", a=Constant(_GOES_ON))
        self._place(body)
        self._loops.append((goes_on, breaks))
        self._returned = self._temporary() if spot.returns else None
        self._block(node.body)
        self._place(goes_on)
        items = self._count(layout, inductions := list[Induction](), pauses)
        if isinstance(node, ast.For):
            self._guarded(node, self._assign_parts, node.target, items)
        else:
            self._guarded(node, self._branch, node.test, runs_out, False)
        self._emit("jump", target=body)
        for label, outcome in zip(exits, (_GOES_ON, _BREAKS, _HAS_ENDED, _RUNS_OUT)):
            self._place(label)
            self._emit("return", a=Constant(outcome))
        given = [self._variable(name) for name in (*spot.arguments, *spot.unsure)]
        assigned = {name: self._variable(name) for name in spot.assigned}
        returned = {"return": self._returned} if self._returned else {}
        if isinstance(node, ast.While) and node.orelse:  # which a batch would skip, since it ends as if by `break`
            layout = None
        return Runner(self._code(), body.position, item, layout, inductions, given, assigned | returned)

    def _count(self, layout: Any, inductions: list[Induction], at_end: Label) -> Any:
        """Returns the cell of the next item, or the cells of its parts."""
        if type(layout) is tuple:
            return [self._count(part, inductions, at_end) for part in layout]
        inductions.append(induction := Induction(*[self._temporary() for _ in range(4)]))
        state = induction.position, induction.stop, induction.step
        index = self._emit("next_in_range", self._temporary(), more=state, target=at_end)
        return self._emit("get_item", self._temporary(), induction.sequence, key=((index,),)) if layout else index

    def _assign_parts(self, target: ast.expr, items: Any) -> None:
        """With no tuple, if it would be unpacked at once."""
        if type(items) is list and isinstance(target, ast.Tuple | ast.List) and _pair_off(target.elts, items):
            for part, item in zip(target.elts, items):
                self._assign_parts(part, item)
        else:
            self._assign(target, self._packed(items))

    def _packed(self, items: Any) -> Cell:
        if isinstance(items, Cell):
            return items
        return self._emit("tuple", self._temporary(), more=tuple(map(self._packed, items)))

    def passage(self, spots: list[Spot]) -> Runner:
        """As a loop of one iteration, whose last results are what the sites of the statements hand over."""
        given, values = [self._variable(name) for name in spots[0].arguments], [self._temporary() for _ in spots]
        for spot, value in zip(spots, values):
            self._guarded(spot.node, self._hand_over, spot, value, spot is spots[-1])
        for spot, value in zip(spots[:-1], values):
            self._guarded(spot.node, self._hand_over_again, targets_of(spot.node), value)
        self._emit("return", a=Constant(_BREAKS))
        names = [name for spot in spots for target in targets_of(spot.node) for name in target_names(target)]
        assigned = {name: self._variable(name) for name in names if self.scope.owner(name)}
        return Runner(self._code(), 0, None, None, [], given, assigned | dict(enumerate(values)))

    def _hand_over(self, spot: Spot, value: Cell, is_last: bool) -> None:
        node: Any = spot.node
        if spot.place[1] == "test":  # which may raise, and then at another place
            node = ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), node))
        if isinstance(node, ast.AugAssign):
            self._augment(node)
            self._emit("move", value, self._value(node.target) if isinstance(node.target, ast.Name) else Constant(DONE))
            return
        cell = self._value(node.value if isinstance(spot.node, ast.stmt) else node, self._temporary())
        for target in (targets := [] if is_last else targets_of(node)):
            self._assign(target, cell)
            if not isinstance(target, ast.Name):  # if CPython unpacked an array again, it would make other views
                if len(targets) > 1:
                    raise Refusal("it unpacks one of several targets")
                cell = self._value(target)
        self._emit("move", value, cell)

    def _hand_over_again(self, targets: list[ast.expr], value: Cell) -> None:
        """CPython binds the names after all the statements, and a later one's call may have assigned a global."""
        if not all(self.scope.owner(name) for target in targets for name in target_names(target)):
            if len(targets) > 1:
                raise Refusal("it gives a global one of several names")
            self._emit("move", value, self._value(targets[0]))

    def _code(self, **more: Any) -> Code:
        cells = [*self.variables.values()], self._temporaries, [*self._globals.values()]
        return Code(self.lines, *cells, globals=self.globals, **more)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._guarded(statement, self._statement, statement)

    def _guarded(self, node: ast.AST, assemble: Any, *args: Any) -> None:
        start, loops, inner = len(self.lines), [*self._loops], self._inner
        try:
            assemble(*args)
        except TooLarge:
            raise
        except Refusal as refusal:
            del self.lines[start:]
            self._loops, self._inner = loops, inner
            self._emit("fail", detail=f"{refusal}, in line {getattr(node, 'lineno', '?')}")

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if _pair_off(targets, values):
                for target, cell in zip(targets, [self._value(value, self._temporary()) for value in values]):
                    self._assign(target, cell)
            case ast.Assign([ast.Tuple() | ast.List() as target], value):
                self._assign(target, self._value(self._as_list(value)))
            case ast.Assign(targets=[target], value=value):
                self._assign(target, self._value(value, self._local(target)))
            case ast.AnnAssign(target=target, value=ast.expr() as value) if self.scope.kind == "function":
                self._assign(target, self._value(value))
            case ast.Assign(targets=targets, value=value):
                cell = self._value(value, self._temporary())
                for target in targets:
                    self._assign(target, cell)
            case ast.AugAssign():
                self._augment(node)
            case ast.Expr(ast.Yield(value)) if self._is_function:
                self._emit("yield", a=self._value(value or ast.Constant(None)))
            case ast.Expr(ast.YieldFrom(items)) if self._is_function:
                self._inner = self._inner | {rewriting.ITEM.id: self._temporary()}
                self._inner_loop(ast.For(rewriting.ITEM, items, [ast.Expr(ast.Yield(rewriting.ITEM))], []))
            case ast.Expr(value=value):
                self._value(value, None if isinstance(value, ast.Constant | ast.Call) else self._temporary())
            case ast.If(test=test, body=body, orelse=orelse):
                self._branch(test, otherwise := Label(), False)
                self._block(body)
                end = Label()
                if orelse:
                    self._emit("jump", target=end)
                self._place(otherwise)
                self._block(orelse)
                self._place(end)
            case ast.Match(subject, cases):
                self._match(subject, cases)
            case ast.While() | ast.For():
                self._inner_loop(node)
            case ast.Break() | ast.Continue():
                self._emit("jump", target=self._leave(to_loop=True)[isinstance(node, ast.Break)])
            case ast.Return(value=value) if self._is_function:
                result = self._value(value or ast.Constant(None), self._temporary() if self._loops else None)
                self._leave(to_loop=False)
                self._emit("return", a=result)
            case ast.Return(value=value) if self._returned:
                result = self._value(value or ast.Constant(None), self._temporary())
                self._leave(to_loop=False)
                self._emit("move", self._returned, result)
                self._emit("return", a=Constant(_BREAKS))
            case ast.Assert(test=test):
                if not sys.flags.optimize:
                    self._branch(test, holds := Label(), True)
                    self._emit("fail", detail=f"it fails the assertion in line {node.lineno}")
                    self._place(holds)
            case ast.Try(body=body, orelse=orelse, finalbody=finalbody):  # any error is CPython's to handle
                self._loops += [finalbody] * bool(finalbody)
                self._block(body + orelse)
                del self._loops[len(self._loops) - bool(finalbody) :]
                self._block(finalbody)
            case ast.Import() | ast.ImportFrom(level=0) if self._is_function:
                self._import(node)
            case ast.FunctionDef(name=name, decorator_list=[], returns=None) if self._is_function and _is_bare(node):
                self._assign(ast.Name(name), self._make_function(node))
            case ast.Delete(targets):
                for target in targets:
                    self._delete(target)
            case ast.Raise(ast.Call(ast.Name(name), [ast.Constant(reason)])) if self.globals.get(name) is Refusal:
                self._emit("fail", detail=reason)
            case ast.With([ast.withitem(ast.Call(function, [], keywords), None)], body) if errors := _ignored(keywords):
                self._expect(self._value(function), np.errstate, ast.unparse(function))
                before = self._apply(ERRSTATE, Constant(errors), Constant(True))
                ending = ast.Expr(ast.Call(Taken(Constant(ERRSTATE)), [Taken(before), ast.Constant(False)], []))
                self._statement(ast.Try(body, [], [], [ending]))
            case ast.AnnAssign(ast.Name(), _, None) if self.scope.kind == "function":
                pass
            case ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case _:
                raise Refusal(f"it has `{ast.unparse(node).split()[0].rstrip(':')}`")

    def _match(self, subject: ast.expr, cases: list[ast.match_case]) -> None:
        value, end = Taken(self._value(subject, self._temporary())), Label()
        for case in cases:
            self._branch(rewriting.test_of(case.pattern, value), otherwise := Label(), False)
            if case.guard:
                self._branch(case.guard, otherwise, False)
            self._block(case.body)
            self._emit("jump", target=end)
            self._place(otherwise)
        self._place(end)

    def _delete(self, target: ast.expr) -> None:
        match target:
            case ast.Subscript(items, ast.Slice(start, stop, None)):
                cell, *bounds = self._values([items, start or ast.Constant(None), stop or ast.Constant(None)])
                self._replace_items(cell, bounds, Constant(()))
            case ast.Subscript(items, place) if not isinstance(place, ast.Slice):
                self._apply(operator.delitem, *self._values([items, place]))
            case _:
                raise Refusal(f"it has `del {ast.unparse(target)}`")

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        """Of modules that are loaded."""
        self._expect_builtin(self._variable("__import__"), "__import__")
        for alias in node.names:
            module = self._module(getattr(node, "module", alias.name))
            if isinstance(node, ast.ImportFrom):
                module = self._emit("get_attribute", self._temporary(), module, detail=alias.name)
            elif "." in alias.name and alias.asname:
                raise Refusal(f"it has `{ast.unparse(node)}`")
            elif "." in alias.name:
                module = self._module(alias.name.partition(".")[0])
            self._assign(ast.Name(alias.asname or alias.name.partition(".")[0]), module)

    def _module(self, name: str) -> Cell:
        modules = self._emit("get_attribute", self._temporary(), Constant(sys), detail="modules")
        module = self._emit("get_item", self._temporary(), modules, key=((Constant(name),),))
        self._emit("get_attribute", self._temporary(), module, detail="__name__")  # which None has not
        return module

    def _leave(self, *, to_loop: bool) -> Any:
        """Run the `finally` blocks on the way out. Returns the labels of the loop."""
        around = self._loops
        try:
            for depth, block in reversed([*enumerate(around)]):
                if isinstance(block, list):
                    self._loops = around[:depth]
                    self._block(block)
                elif to_loop:
                    return block
        finally:
            self._loops = around

    def _inner_loop(self, node: ast.While | ast.For) -> None:
        otherwise, end = Label(), Label()
        if isinstance(node, ast.For):
            start = self._iterate(node.iter, node.target, otherwise)
        else:
            self._place(start := Label())
            self._branch(node.test, otherwise, False)
        self._loops.append((start, end))
        self._block(node.body)
        self._loops.pop()
        self._emit("jump", target=start)
        self._place(otherwise)
        self._block(node.orelse)
        self._place(end)

    def _augment(self, node: ast.AugAssign) -> None:
        target, operation, old = node.target, OPERATIONS[type(node.op)], self._temporary()
        if isinstance(target, ast.Name):
            left, right = self._values([target, node.value])
            self._assign(target, self._emit("update", self._local(target) or old, left, right, operation=operation))
            return
        if isinstance(target, ast.Subscript):
            kind, (owner, fields) = "item", self._subscript(target, [node.value])
        else:
            owner = self._kept(self._value(target.value), [node.value])
            kind, fields = "attribute", {"detail": self.scope.mangled(target.attr)}
        self._emit(f"get_{kind}", old, owner, **fields)
        new = self._emit("update", self._temporary(), old, self._value(node.value), operation=operation)
        self._emit(f"set_{kind}", None, owner, new, **fields)


def _pair_off(targets: list[ast.expr], values: list[ast.expr]) -> bool:
    return len(targets) == len(values) and ast.Starred not in map(type, targets + values)


def _is_bare(node: ast.FunctionDef) -> bool:
    return not getattr(node, "type_params", ()) and not any(each.annotation for each in parameters(node))


def _ignored(keywords: list[ast.keyword]) -> int:
    """The flags of the errors that an `errstate` with these arguments ignores. 0 if it does anything else."""
    flags = {**FLOATING_ERRORS, "all": sum(FLOATING_ERRORS.values())}
    if any(keyword.arg not in flags or getattr(keyword.value, "value", None) != "ignore" for keyword in keywords):
        return 0
    return sum({flag for flag in FLOATING_ERRORS.values() for keyword in keywords if flag & flags[keyword.arg or ""]})
