"""From the syntax trees of expressions to the machine's instructions. It knows no types."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from types import BuiltinFunctionType, CellType, FunctionType
from typing import Any, NamedTuple

from arrayx._accelerator import sources
from arrayx._accelerator.failures import Refusal, TooLarge
from arrayx._accelerator.loops.machine import Cell, Constant, Global, global_cell
from arrayx._accelerator.loops.rewriting import Taken
from arrayx._accelerator.scopes import Scope, target_names

MOST_INSTRUCTIONS = 20_000

OPERATIONS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod"},
    **{ast.Pow: "pow", ast.LShift: "lshift", ast.RShift: "rshift", ast.MatMult: "matmul"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
_MAY_CALL = (ast.Call, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp, ast.Compare, ast.comprehension)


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


class Expressions(ABC):
    def __init__(self, scope: Scope, globals: dict[str, Any]) -> None:
        self.scope, self.globals = scope, globals
        self.lines: list[Line] = []
        self.variables: dict[str, Cell] = {}
        self._temporaries: list[Cell] = []
        self._globals: dict[str, Global] = {}
        self._inner: dict[str, Cell] = {}  # the variables of the comprehensions that it is in
        self._is_function = False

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
        if self.scope.unmangled(name) in self._inner:
            return self._inner[name]
        if self.scope.owner(name):
            return self.variables.setdefault(name, Cell())
        return self._globals.setdefault(name, global_cell(self.globals, name))

    # Targets and iteration, which comprehensions need too.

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
            case _, ast.Tuple(targets) if ast.Starred in map(type, targets):
                pass
            case ast.Call(ast.Name("enumerate") as function, [items], []), ast.Tuple([count, item]):
                self._expect_builtin(self._value(function), "enumerate")
                self._emit("range", a=Constant(range), more=(*state, Constant(1 << 52)))
                return [(Line("next_in_range", more=state), count), *self._open(items, item)]
            case ast.Call(ast.Name("zip") as function, args, []), ast.Tuple(targets) if 0 < len(args) == len(targets):
                self._expect_builtin(self._value(function), "zip")
                return [part for pair in zip(args, targets) for part in self._open(*pair)]
        self._emit("iterate", state[0], self._value(_frozen(source)), state[1])
        return [(Line("next", a=state[0], b=state[1]), target)]

    def _local(self, target: ast.expr) -> Cell | None:
        """The cell that an instruction may write its result straight to."""
        if not isinstance(target, ast.Name) or isinstance(cell := self._variable(target.id), Global):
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
                for part, item in zip(targets, self._unpack(value, targets)):
                    self._assign(part.value if isinstance(part, ast.Starred) else part, item)
            case ast.Attribute(value=owner, attr=name):
                value = self._kept(value, [owner])
                self._emit("set_attribute", None, self._value(owner), value, detail=self.scope.mangled(name))
            case ast.Subscript():
                value = self._kept(value, [target])
                container, key = self._subscript(target)
                self._emit("set_item", None, container, value, **key)
            case _:
                raise Refusal(f"it assigns to `{ast.unparse(target)}`")

    def _unpack(self, value: Cell, targets: list[ast.expr]) -> tuple[Cell, ...]:
        if ast.Starred not in (kinds := [*map(type, targets)]):
            self._emit("unpack", a=value, more=(items := tuple([self._temporary() for _ in targets])))
            return items
        rest, star = self._apply(list, value), kinds.index(ast.Starred)
        last = [self._apply(list.pop, rest) for _ in targets[star + 1 :]]
        return *[self._apply(list.pop, rest, Constant(0)) for _ in range(star)], rest, *last[::-1]

    def _replace_items(self, items: Cell, bounds: list[Cell], new: Cell) -> None:
        """Of a list, from a start to a stop."""
        self._expect(self._apply(type, items), list, "list")
        self._emit("set_item", None, items, new, key=((*bounds, Constant(None)),))

    # Expressions.

    def _kept(self, cell: Cell, later: list[ast.expr]) -> Cell:
        """An instruction reads a variable when it runs. Before that `:=` might assign it, or a call if it is global.

        If some function may declare it so, that may be an operator or a property too.
        """
        kinds: tuple[type, ...] = (ast.NamedExpr,) * self.scope.has_walrus
        if isinstance(cell, Global):
            kinds += _MAY_CALL if cell.name in self.scope.all_globals or self.scope.is_in_cell else (ast.Call,)
        if kinds and any(isinstance(part, kinds) for node in later for part in ast.walk(node)):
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
            case ast.UnaryOp() | ast.Tuple() if _is_literal(node):
                cell = Constant(ast.literal_eval(node))
            case ast.Name(id=name):
                cell = self._variable(name)
            case Taken(cell=cell):
                pass
            case ast.NamedExpr(target=target, value=value) if not self._inner:  # which may have been a lambda
                self._assign(target, cell := self._value(value, self._temporary()))
            case ast.BoolOp() | ast.IfExp() | ast.ListComp() | ast.DictComp() | ast.Compare(ops=[_, _, *_]):
                cell = self._stepwise(node)
            case ast.Call() | ast.Attribute(ast.Call()):
                cell = self._result_of(node)
            case ast.Attribute(attr="flat"):  # an iterator must not get past a `move`
                cell = self._operation(node, self._temporary())
            case _:
                return self._operation(node, result or self._temporary())
        if result is not None:
            self._emit("move", result, cell)
        return result or cell

    def _operation(self, node: ast.expr, result: Cell) -> Cell:
        match node:
            case ast.BinOp(left=left, op=op, right=right):
                return self._emit("operate", result, *self._values([left, right]), operation=OPERATIONS[type(op)])
            case ast.Compare(left=left, ops=[ast.In() | ast.NotIn() as comparison], comparators=[right]):
                return self._compare(comparison, result, *self._values([left, _frozen(right, has_order=False)]))
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                return self._compare(comparison, result, *self._values([left, right]))
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._emit("not", result, self._value(operand))
            case ast.UnaryOp(op=unary, operand=operand):
                return self._emit("unary", result, self._value(operand), operation=OPERATIONS[type(unary)])
            case ast.Subscript():
                container, key = self._subscript(node)
                return self._emit("get_item", result, container, **key)
            case ast.Attribute(value=owner, attr=name):
                return self._emit("get_attribute", result, self._value(owner), detail=self.scope.mangled(name))
            case ast.Tuple(elts=items) | ast.List(elts=items) if ast.Starred in map(type, items):
                made = self._emit("list", self._temporary())
                for item in items:
                    more = self._value(item.value if isinstance(item, ast.Starred) else ast.List([item]))
                    self._apply(list.extend, made, self._apply(list, more))
                return self._emit("move", result, self._apply(tuple, made) if isinstance(node, ast.Tuple) else made)
            case ast.Set(elts=items) if _is_built_in_order(node):
                return self._emit("move", result, self._apply(set, self._value(ast.List(items))))
            case ast.SetComp(elt=item, generators=clauses):
                return self._emit("move", result, self._apply(set, self._value(ast.ListComp(item, clauses))))
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return self._emit(type(node).__name__.lower(), result, more=tuple(self._values(items)))
            case ast.Dict(keys=keys, values=items) if all(keys):
                cells = self._values([part for pair in zip(keys, items) for part in pair if part])
                made = self._apply(dict)
                for place, stored in zip(cells[::2], cells[1::2]):
                    self._emit("set_item", None, made, stored, key=((place,),))
                return self._emit("move", result, made)
            case ast.Dict(keys=keys, values=items):
                made = self._apply(dict)
                for label, item in zip(keys, items):
                    part = self._value(ast.Dict([label], [item]) if label else item)
                    self._expect(self._apply(type, part), dict, "dict")
                    self._apply(dict.update, made, part)
                return self._emit("move", result, made)
            case ast.Lambda():
                return self._emit("move", result, self._make_function(node))
            case ast.JoinedStr(values=parts):
                texts = self._emit("tuple", self._temporary(), more=tuple(self._values(parts)))
                return self._emit("call", result, Constant(str.join), more=(Constant(""), texts), detail=())
            case ast.FormattedValue(value=value, conversion=conversion, format_spec=spec):
                shown, style = self._values([value, spec or ast.Constant("")])
                if conversion >= 0:
                    shown = self._apply({"s": str, "r": repr, "a": ascii}[chr(conversion)], shown)
                return self._emit("call", result, Constant(format), more=(shown, style), detail=())
        raise Refusal(f"it has `{ast.unparse(node)[:40]}`")

    def _apply(self, function: Any, *args: Cell) -> Cell:
        return self._emit("call", self._temporary(), Constant(function), more=args, detail=())

    def _make_function(self, node: ast.FunctionDef | ast.Lambda) -> Cell:
        """Its closure gets new cells, which nothing can tell from the frame's if those keep their values."""
        if node.args.kwonlyargs or not (found := sources.function_at(node)):
            raise Refusal("it makes a function that arrayx does not follow")
        code, scope = found
        for name in code.co_freevars:
            if not (owner := scope.owner(name)) or not owner.is_settled(name, node):
                raise Refusal(f"it makes a function whose `{name}` may change")
        defaults = self._value(ast.Tuple(node.args.defaults) if node.args.defaults else ast.Constant(None))
        cells = tuple([self._apply(CellType, self._variable(name)) for name in code.co_freevars])
        closure = self._emit("tuple", self._temporary(), more=cells) if cells else Constant(None)
        return self._apply(FunctionType, Constant(code), Constant(self.globals), Constant(None), defaults, closure)

    @abstractmethod
    def _result_of(self, node: ast.Call | ast.Attribute) -> Cell:
        """Of a call, or an attribute of one."""

    def _expect_builtin(self, function: Cell, name: str) -> None:
        builtin = getattr(builtins, name)
        if getattr(builtin, "__module__", None) != "builtins" or type(builtin) not in (type, BuiltinFunctionType):
            raise Refusal(f"`{name}` has been patched")
        self._expect(function, builtin, name)

    def _expect(self, function: Cell, expected: object, name: str) -> None:
        is_same = self._emit("is", self._temporary(), function, Constant(expected))
        self._emit("jump_if", a=is_same, target=(holds := Label()))
        self._emit("fail", detail=f"its `{name}` is not the usual one")
        self._place(holds)

    def _compare(self, op: ast.cmpop, result: Cell, left: Cell, right: Cell) -> Cell:
        if type(op) in OPERATIONS:
            return self._emit("operate", result, left, right, operation=OPERATIONS[type(op)])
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
                self._emit("list", result)
                with self._comprehension(clauses, end):
                    self._emit("push", None, result, self._value(item))
            case ast.DictComp(key=key, value=item, generators=clauses):
                self._emit("call", result, Constant(dict), detail=())
                with self._comprehension(clauses, end):
                    place, cell = self._values([key, item])
                    self._emit("set_item", None, result, cell, key=((place,),))
        self._place(end)
        return result

    @contextmanager
    def _comprehension(self, clauses: list[ast.comprehension], end: Label) -> Iterator[None]:
        """Around what is done for each item."""
        outer, start = self._inner, end
        inner = {name: self._temporary() for clause in clauses for name in target_names(clause.target)}
        for clause in clauses:
            if clause.is_async:
                raise Refusal("it has `async for`")
            start = self._iterate(clause.iter, clause.target, start, inner)
            for condition in clause.ifs:
                self._branch(condition, start, False)
        yield
        self._emit("jump", target=start)
        self._inner = outer


def _is_literal(node: ast.expr) -> bool:
    """Whether it is a constant, a negative number or a tuple of such."""
    match node:
        case ast.Tuple(elts=items):
            return all(map(_is_literal, items))
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=value)):
            return type(value) in (int, float)
    return isinstance(node, ast.Constant)


def _frozen(node: ast.expr, *, has_order: bool = True) -> ast.expr:
    """A list of literals that is only looked through is made once, as in CPython. So is a set that is searched."""
    if isinstance(node, ast.List) and all(map(_is_literal, node.elts)):
        return ast.Tuple(node.elts)
    if isinstance(node, ast.Set) and all(map(_is_literal, node.elts)) and not has_order:
        return ast.Constant(frozenset(ast.literal_eval(node)))  # type: ignore[arg-type]
    return node


def _is_built_in_order(node: ast.Set) -> bool:
    """Python has other ways for constants and for `*`, which may leave the items in another order."""
    kinds = {type(part) for part in ast.walk(node)}
    return ast.Name in kinds and ast.Starred not in kinds
