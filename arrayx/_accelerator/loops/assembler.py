"""From the syntax tree of a loop or a function to the machine's instructions.

It knows no types. Whatever the machine has no instruction for becomes one that fails, if it is ever reached.
"""

import ast
import builtins
import sys
from types import BuiltinFunctionType
from typing import Any, NamedTuple

from arrayx._accelerator.failures import Refusal, TooLarge
from arrayx._accelerator.loops.machine import Cell, Code, Constant, Global, Runner, global_cell
from arrayx._accelerator.scopes import Function, Scope, target_names, targets_of, unmangled
from arrayx._accelerator.sites import DONE
from arrayx._accelerator.survey import LoopSpot, Spot

MOST_INSTRUCTIONS = 20_000

_OPERATIONS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.MatMult: "matmul"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_GOES_ON, _BREAKS, _HAS_ENDED = range(3)  # what an iteration returns
_TAKES_ALL = ("sum", "min", "max")  # of a generator, so that a list will do


class Label:
    position = 0


class Line(NamedTuple):
    """An instruction. `machine/instructions.pxi` shows what each does with its fields."""

    name: str
    result: Cell | None = None
    a: Cell | None = None
    b: Cell | None = None
    more: tuple[Cell, ...] = ()
    key: tuple[tuple[Cell, ...], ...] = ()
    operation: str = ""
    target: Label | None = None
    detail: Any = None


class Assembler:
    def __init__(self, scope: Scope, globals: dict[str, Any]) -> None:
        self.scope, self.globals = scope, globals
        self.lines: list[Line] = []
        self.variables: dict[str, Cell] = {}
        self._temporaries: list[Cell] = []
        self._globals: dict[str, Global] = {}
        self._inner: dict[str, Cell] = {}  # the variables of the comprehensions that it is in
        self._loops: list[tuple[Label, Label] | list[ast.stmt]] = []  # where to continue and to break, or a `finally`
        self._is_function = False

    def function(self, origin: Any) -> Code:
        node, self._is_function = self.scope.node, True
        assert isinstance(node, Function)
        unnamed, positional = len(node.args.posonlyargs), len(node.args.posonlyargs + node.args.args)
        parameters = tuple([arg.arg for arg in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)])
        self.variables = {name: Cell() for name in (*parameters, *origin.co_freevars)}
        self._block([ast.Return(node.body)] if isinstance(node, ast.Lambda) else [*node.body, ast.Return(None)])
        self._emit("return", a=Constant(None))
        signature: Any = {"parameters": parameters, "unnamed": unnamed, "positional": positional}
        return self._code(origin=origin, free=origin.co_freevars, **signature)

    def loop(self, spot: LoopSpot) -> Runner:
        node, item, body, goes_on, breaks, has_ended = spot.node, None, Label(), Label(), Label(), Label()
        assert isinstance(node, ast.For | ast.While)
        batch, pauses = (self._temporary(), self._temporary(), self._temporary()), Label()
        if isinstance(node, ast.For):
            item = self._temporary()
            self._guarded(node, self._assign, node.target, item)
        else:
            self._guarded(node, self._branch, node.test, has_ended, False)
        self._emit("return", a=Constant(_GOES_ON))
        self._place(body)
        self._loops.append((goes_on, breaks))
        self._block(node.body)
        self._place(goes_on)
        if isinstance(node, ast.For) and item is not None:
            self._emit("next_in_range", item, more=batch, target=pauses)
            self._guarded(node, self._assign, node.target, item)
            self._emit("jump", target=body)
        for label, outcome in ((pauses, _GOES_ON), (breaks, _BREAKS), (has_ended, _HAS_ENDED)):
            self._place(label)
            self._emit("return", a=Constant(outcome))
        given = [self._variable(name) for name in (*spot.arguments, *spot.unsure)]
        assigned = {name: self._variable(name) for name in spot.assigned}
        return Runner(self._code(), body.position, item, batch, given, assigned)

    def passage(self, spots: list[Spot]) -> Runner:
        """As a loop of one iteration, whose last results are what the sites of the statements hand over."""
        given, values = [self._variable(name) for name in spots[0].arguments], [self._temporary() for _ in spots]
        for spot, value in zip(spots, values):
            self._guarded(spot.node, self._hand_over, spot, value, spot is spots[-1])
        self._emit("return", a=Constant(_BREAKS))
        names = [name for spot in spots for target in targets_of(spot.node) for name in target_names(target)]
        assigned = {name: self._variable(name) for name in names if self.scope.owner(name)}
        batch = self._temporary(), self._temporary(), self._temporary()
        return Runner(self._code(), 0, None, batch, given, assigned | dict(enumerate(values)))

    def _hand_over(self, spot: Spot, value: Cell, is_last: bool) -> None:
        node: Any = spot.node
        if spot.place[1] == "test":  # which may raise, and then at another place
            node = ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), node))
        if isinstance(node, ast.AugAssign):
            self._augment(node)
            self._emit("move", value, self._value(node.target) if isinstance(node.target, ast.Name) else Constant(DONE))
            return
        cell = self._value(node.value if isinstance(spot.node, ast.stmt) else node, self._temporary())
        for target in () if is_last else targets_of(node):
            self._assign(target, cell)
        self._emit("move", value, cell)

    def _code(self, **more: Any) -> Code:
        cells = [*self.variables.values()], self._temporaries, [*self._globals.values()]
        return Code(self.lines, *cells, globals=self.globals, **more)

    def _emit(self, name: str, result: Any = None, a: Cell | None = None, b: Cell | None = None, **more: Any) -> Cell:
        if len(self.lines) >= MOST_INSTRUCTIONS:
            raise TooLarge(f"it is longer than {MOST_INSTRUCTIONS:,} operations")
        self.lines.append(Line(name, result, a, b, **more))
        cell: Cell = result
        return cell

    def _place(self, label: Label) -> None:
        label.position = len(self.lines)

    def _temporary(self) -> Cell:
        self._temporaries.append(Cell())
        return self._temporaries[-1]

    def _variable(self, name: str) -> Cell:
        if name in self._inner:
            return self._inner[name]
        if self.scope.owner(name):
            return self.variables.setdefault(name, Cell())
        return self._globals.setdefault(name, global_cell(self.globals, name))

    # Statements.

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
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)) if len(targets) == len(
                values
            ):
                for target, cell in zip(targets, [self._value(value, self._temporary()) for value in values]):
                    self._assign(target, cell)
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
            case ast.While() | ast.For():
                self._inner_loop(node)
            case ast.Break() | ast.Continue():
                self._emit("jump", target=self._leave(to_loop=True)[isinstance(node, ast.Break)])
            case ast.Return(value=value) if self._is_function:
                result = self._value(value or ast.Constant(None), self._temporary() if self._loops else None)
                self._leave(to_loop=False)
                self._emit("return", a=result)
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
            case ast.Delete(targets=[ast.Subscript(value=items, slice=place)]) if not isinstance(place, ast.Slice):
                args = tuple(self._values([items, place]))
                self._emit("call", self._temporary(), Constant(list.pop), more=args, detail=())
            case ast.Pass() | ast.Global() | ast.Nonlocal():
                pass
            case _:
                raise Refusal(f"it has `{ast.unparse(node).split()[0].rstrip(':')}`")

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

    def _iterate(self, source: ast.expr, target: ast.expr, end: Label, inner: dict[str, Cell] | None = None) -> Label:
        """Returns where each iteration starts. A comprehension's `inner` variables exist once its source is known."""
        parts, start = self._open(source, target), Label()
        self._inner = self._inner | (inner or {})
        self._place(start)
        items = [(self._local(target) if len(parts) == 1 else None) or self._temporary() for _, target in parts]
        self.lines += [step._replace(result=item, target=end) for (step, _), item in zip(parts, items)]
        for (_, target), item in zip(parts, items):
            self._assign(target, item)
        return start

    def _open(self, source: ast.expr, target: ast.expr) -> list[tuple[Line, ast.expr]]:
        """Returns the instruction that takes each part of the next item, and the target of that part."""
        state = self._temporary(), self._temporary(), self._temporary()
        match source, target:
            case ast.Call(func=ast.Name(id="range") as function, args=args, keywords=[]), _ if 0 < len(args) <= 3:
                callee, *bounds = self._values([function, *args])
                self._emit("range", a=callee, more=(*state, *bounds))
                return [(Line("next_in_range", more=state), target)]
            case ast.Call(ast.Name("enumerate") as function, [items], []), ast.Tuple([count, item]):
                self._expect_builtin(self._value(function), "enumerate")
                self._emit("range", a=Constant(range), more=(*state, Constant(1 << 52)))
                return [(Line("next_in_range", more=state), count), *self._open(items, item)]
            case ast.Call(ast.Name("zip") as function, args, []), ast.Tuple(targets) if 0 < len(args) == len(targets):
                self._expect_builtin(self._value(function), "zip")
                return [part for pair in zip(args, targets) for part in self._open(*pair)]
        self._emit("iterate", state[0], self._value(source), state[1])
        return [(Line("next", a=state[0], b=state[1]), target)]

    def _local(self, target: ast.expr) -> Cell | None:
        """The cell that an instruction may write its result straight to."""
        if not isinstance(target, ast.Name) or isinstance(cell := self._variable(unmangled(target.id)), Global):
            return None
        if self._is_function and target.id not in self._inner and self.scope.owner(target.id) is not self.scope:
            raise Refusal(f"it assigns to the outer `{target.id}`")
        return cell

    def _assign(self, target: ast.expr, value: Cell) -> None:
        match target:
            case ast.Name(id=name):
                if (cell := self._local(target)) is None:
                    self._emit("assign_global", a=value, detail=self._variable(name))
                elif cell is not value:
                    self._emit("move", cell, value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                items = tuple([self._temporary() for _ in targets])
                self._emit("unpack", a=value, more=items)
                for part, item in zip(targets, items):
                    self._assign(part, item)
            case ast.Attribute(value=owner, attr=name):
                value = self._kept(value, [owner])
                self._emit("set_attribute", None, self._value(owner), value, detail=self.scope.mangled(name))
            case ast.Subscript():
                value = self._kept(value, [target])
                container, key = self._subscript(target)
                self._emit("set_item", None, container, value, **key)
            case _:
                raise Refusal(f"it assigns to `{ast.unparse(target)}`")

    def _augment(self, node: ast.AugAssign) -> None:
        target, operation, old = node.target, _OPERATIONS[type(node.op)], self._temporary()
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

    # Expressions.

    def _kept(self, cell: Cell, later: list[ast.expr]) -> Cell:
        """An instruction reads a global when it runs, and a call that comes before that might assign it."""
        if isinstance(cell, Global) and any(isinstance(part, ast.Call) for node in later for part in ast.walk(node)):
            return self._emit("move", self._temporary(), cell)
        return cell

    def _values(self, nodes: list[ast.expr], later: list[ast.expr] | None = None) -> list[Cell]:
        return [self._kept(self._value(node), nodes[k + 1 :] + (later or [])) for k, node in enumerate(nodes)]

    def _subscript(self, node: ast.Subscript, later: list[ast.expr] | None = None) -> tuple[Cell, dict[str, Any]]:
        is_tuple = isinstance(node.slice, ast.Tuple) and bool(node.slice.elts)
        groups = [
            [bound or ast.Constant(None) for bound in (part.lower, part.upper, part.step)]
            if isinstance(part, ast.Slice)
            else [part]
            for part in (node.slice.elts if is_tuple else [node.slice])  # type: ignore[attr-defined]
        ]
        cells = iter(self._values([node.value, *[part for group in groups for part in group]], later))
        container = next(cells)
        key = tuple([tuple([next(cells) for _ in group]) for group in groups])
        return container, {"key": key, "detail": tuple if is_tuple else None}

    def _branch(self, test: ast.expr, target: Label, when: bool) -> None:
        """Jump if the truth of `test` is `when`."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                self._branch(operand, target, not when)
            case ast.BoolOp(op=op, values=[*others, last]):
                settles, end = isinstance(op, ast.Or), Label()
                for other in others:
                    self._branch(other, target if settles == when else end, settles)
                self._branch(last, target, when)
                self._place(end)
            case _:
                self._emit("jump_if" if when else "jump_unless", a=self._value(test), target=target)

    def _value(self, node: ast.expr, result: Cell | None = None) -> Cell:
        """In `result` if one is given, which is only written by the last instruction."""
        cell: Cell
        match node:
            case ast.Constant(value=value):
                cell = Constant(value)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
                cell = Constant(-value)
            case ast.Name(id=name):
                cell = self._variable(unmangled(name))
            case ast.BoolOp() | ast.IfExp() | ast.ListComp() | ast.Compare(ops=[_, _, *_]):
                cell = self._stepwise(node)
            case ast.Call():  # which may give an iterator, and that must not get past a `move`
                cell = self._operation(node, self._temporary())
            case _:
                return self._operation(node, result or self._temporary())
        if result is not None:
            self._emit("move", result, cell)
        return result or cell

    def _operation(self, node: ast.expr, result: Cell) -> Cell:
        match node:
            case ast.BinOp(left=left, op=op, right=right):
                return self._emit("operate", result, *self._values([left, right]), operation=_OPERATIONS[type(op)])
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return self._compare(comparison, result, *self._values([left, right]))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._emit("not", result, self._value(operand))
            case ast.UnaryOp(op=unary, operand=operand):
                return self._emit("unary", result, self._value(operand), operation=_OPERATIONS[type(unary)])
            case ast.Subscript():
                container, key = self._subscript(node)
                return self._emit("get_item", result, container, **key)
            case ast.Attribute(value=owner, attr=name):
                return self._emit("get_attribute", result, self._value(owner), detail=self.scope.mangled(name))
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return self._emit(type(node).__name__.lower(), result, more=tuple(self._values(items)))
            case ast.Dict(keys=keys, values=items) if all(keys):
                cells = self._values([part for pair in zip(keys, items) for part in pair if part])
                made = self._emit("call", self._temporary(), Constant(dict), detail=())
                for place, item in zip(cells[::2], cells[1::2]):
                    self._emit("set_item", None, made, item, key=((place,),))
                return self._emit("move", result, made)
            case ast.JoinedStr(values=parts):
                texts = self._emit("tuple", self._temporary(), more=tuple(self._values(parts)))
                return self._emit("call", result, Constant(str.join), more=(Constant(""), texts), detail=())
            case ast.FormattedValue(value=value, conversion=conversion, format_spec=spec):
                shown, style = self._values([value, spec or ast.Constant("")])
                if conversion >= 0:
                    convert = Constant({"s": str, "r": repr, "a": ascii}[chr(conversion)])
                    shown = self._emit("call", self._temporary(), convert, more=(shown,), detail=())
                return self._emit("call", result, Constant(format), more=(shown, style), detail=())
            case ast.Call(func=callee, args=args, keywords=keywords) if all(keyword.arg for keyword in keywords):
                given, receiver = [*args, *[keyword.value for keyword in keywords]], None
                if isinstance(callee, ast.Attribute):
                    function, receiver = self._temporary(), self._temporary()
                    self._emit(
                        "get_method",
                        function,
                        self._value(callee.value),
                        receiver,
                        detail=self.scope.mangled(callee.attr),
                    )
                else:
                    function = self._kept(self._value(callee), given)
                if (
                    isinstance(callee, ast.Name)
                    and callee.id in _TAKES_ALL
                    and isinstance(given and given[0], ast.GeneratorExp)
                ):
                    self._expect_builtin(function, callee.id)
                    given[0] = ast.ListComp(given[0].elt, given[0].generators)  # type: ignore[attr-defined]
                names = tuple([keyword.arg for keyword in keywords])
                return self._emit("call", result, function, receiver, more=tuple(self._values(given)), detail=names)
        raise Refusal(f"it has `{ast.unparse(node)[:40]}`")

    def _expect_builtin(self, function: Cell, name: str) -> None:
        builtin = getattr(builtins, name)
        if getattr(builtin, "__module__", None) != "builtins" or type(builtin) not in (type, BuiltinFunctionType):
            raise Refusal(f"`{name}` has been patched")
        is_builtin = self._emit("is", self._temporary(), function, Constant(builtin))
        self._emit("jump_if", a=is_builtin, target=(holds := Label()))
        self._emit("fail", detail=f"its `{name}` is not Python's")
        self._place(holds)

    def _compare(self, op: ast.cmpop, result: Cell, left: Cell, right: Cell) -> Cell:
        if type(op) in _OPERATIONS:
            return self._emit("operate", result, left, right, operation=_OPERATIONS[type(op)])
        self._emit("is" if isinstance(op, ast.Is | ast.IsNot) else "in", result, left, right)
        return self._emit("not", result, result) if isinstance(op, ast.IsNot | ast.NotIn) else result

    def _stepwise(self, node: ast.expr) -> Cell:
        result, end = self._temporary(), Label()
        match node:
            case ast.BoolOp(op=op, values=values):
                for value in values:
                    self._value(value, result)
                    if value is not values[-1]:
                        self._emit("jump_if" if isinstance(op, ast.Or) else "jump_unless", a=result, target=end)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                self._branch(test, otherwise := Label(), False)
                self._value(body, result)
                self._emit("jump", target=end)
                self._place(otherwise)
                self._value(orelse, result)
            case ast.Compare(left=first, ops=ops, comparators=others):
                left = self._value(first, self._temporary())
                for comparison, other in zip(ops, others):
                    self._compare(comparison, result, left, left := self._value(other, self._temporary()))
                    if other is not others[-1]:
                        self._emit("jump_unless", a=result, target=end)
            case ast.ListComp(elt=item, generators=clauses):
                outer, start = self._inner, end
                inner = {name: self._temporary() for clause in clauses for name in target_names(clause.target)}
                self._emit("list", result)
                for clause in clauses:
                    if clause.is_async:
                        raise Refusal("it has `async for`")
                    start = self._iterate(clause.iter, clause.target, start, inner)
                    for condition in clause.ifs:
                        self._branch(condition, start, False)
                self._emit("push", None, result, self._value(item))
                self._emit("jump", target=start)
                self._inner = outer
        self._place(end)
        return result
