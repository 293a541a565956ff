"""Tracing a passage: its statements are followed for the values that they have now, into the user's own functions.

Nothing is changed. Whatever the tracer does not know raises a `Refusal`, and the stretch ends before that statement.
"""

import ast
import inspect
import math
from abc import ABCMeta
from collections.abc import Callable, Iterator
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.functions import BUILTINS, name_of, numpy_generators
from arrayx._accelerator.instrumenting import may_write
from arrayx._accelerator.scopes import Function, Scope, target_names, targets_of
from arrayx._accelerator.sites import DONE, code_of, member
from arrayx._accelerator.sources import scope_of
from arrayx._accelerator.stretches import arrays, composed, draws, masks, scattering, terms  # noqa: F401  (the second registers itself)
from arrayx._accelerator.stretches.arrays import OPERATORS, Keywords
from arrayx._accelerator.stretches.objects import Bound, Getter, Method, Objects, is_users
from arrayx._accelerator.stretches.trace import Trace, evaluate
from arrayx._accelerator.stretches.values import INTEGERS, NUMBERS, SCALARS, Instance, Origin, Pack, Value
from arrayx._accelerator.survey import MOST_ITEMS, Spot, only_binds

_DEEPEST = 6  # calls
_MOST_UNROLLED = 64  # iterations in all
_UNFOLLOWED = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_VARKEYWORDS
_CONTINUE = Value("", None)  # in place of what a block returns
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Frame:
    def __init__(
        self, scope: Scope, globals: dict[str, Any], filename: str, function: Value | None, depth: int
    ) -> None:
        self.scope, self.globals, self.filename, self.function, self.depth = scope, globals, filename, function, depth
        self.variables: dict[str, Value] = {}
        self.selection: tuple[masks.Selection, str] | None = None  # with the syntax of its mask


class Tracer:
    def __init__(self, trace: Trace, spot: Spot, args: tuple[Any, ...], globals: dict[str, Any], filename: str) -> None:
        self.trace, self._objects = trace, Objects(trace)
        self._arguments = {name: (position, args[position]) for position, name in enumerate(spot.arguments)}
        self._top = self._frame = Frame(spot.scope, globals, filename, None, 0)
        self._unfinished: tuple[Instance, ...] = ()  # those whose `__init__` is being followed
        self._unrolled = 0
        trace.require("globals is {0}", trace.constant(globals))

    def follow(self, node: Any) -> Value:
        """The value to hand over for a spot."""
        if not isinstance(node, ast.stmt):
            return self._object(node)
        if self._try_masked(node):
            return self.trace.constant(DONE)
        if isinstance(node, ast.AugAssign):
            value, is_stored = self._augment(node)
        else:
            value = self._object(node.value)  # type: ignore[attr-defined]
            if value.is_array and [type(target) for target in targets_of(node)] == [ast.Tuple]:
                value = Pack(tuple, self.trace.items(value))
            is_stored = may_write(node) and self._try_store(node.targets[0], value)  # type: ignore[attr-defined]
        for target in targets_of(node):
            self._bind_names(target, value)
        return self.trace.constant(DONE) if is_stored else value

    def leaves_nothing(self, node: Any, value: Value) -> bool:
        """Whether a statement that has been followed leaves CPython nothing to do that the next one could tell."""
        if type(node) is ast.AugAssign and type(node.target) is ast.Attribute and type(node.target.value) is ast.Name:
            owner, name = self._value(node.target.value), self._frame.scope.mangled(node.target.attr)
            is_plain = value.is_array and self._objects.sets_plainly(owner, name)
            return is_plain and self._value(node.target) is value  # the array that it has already, and not a number
        return value is self.trace.constant(DONE) or all(map(only_binds, targets_of(node)))

    def _try_masked(self, node: Any) -> bool:
        """Whether it is `a[mask] = f(a[mask], b[mask])`, and has become the stretch's write."""
        target = targets_of(node)[0] if may_write(node) else None
        if not isinstance(target, ast.Subscript):
            return False
        last, mark, drawn = _key_parts(target)[-1], self.trace.mark(), self.trace.draws
        try:
            if isinstance(last, ast.Slice | ast.Constant) or not masks.is_mask(mask := self._value(last)):
                raise Refusal("it has no mask")
            self._frame.selection = selection, _ = masks.Selection(self.trace, mask), ast.dump(last)
            array = self._before_mask(target)
            if isinstance(node, ast.AugAssign):
                value = arrays.operate_in_place(self.trace, type(node.op), selection.of(array), self._value(node.value))
            else:
                value = self._value(node.value)
            self._check_no_draws(drawn)
            arrays.assign_selected(self.trace, array, selection, value)
            return True
        except Refusal:
            self.trace.rewind(mark)
            return False
        finally:
            self._frame.selection = None

    def _check_no_draws(self, before: int) -> None:
        """For syntax that is not traced as often as Python evaluates it, or not in the same order."""
        if self.trace.draws != before:
            raise Refusal("it draws random numbers in its target")

    def _before_mask(self, node: ast.Subscript) -> Value:
        array, *before = self._values([node.value, *_key_parts(node)[:-1]])
        if not array.is_array or any(part.kind not in INTEGERS for part in before):
            raise Refusal("its mask does not come after integers alone")
        return arrays.index(self.trace, array, Pack(tuple, before)) if before else array

    def _try_store(self, target: ast.Subscript, value: Value) -> bool:
        """What the stretch does not store, CPython does."""
        mark = self.trace.mark()
        try:
            if self._store_item(target, value):
                return True
        except Refusal:
            pass
        self.trace.rewind(mark)
        return False

    def _store_item(self, target: ast.Subscript, value: Value) -> bool:
        array = self._value(target.value)
        return array.is_array and arrays.assign(self.trace, array, self._value(target.slice), self.trace.latest(value))

    def _paired(self, targets: list[ast.expr], value: Value) -> Iterator[tuple[ast.expr, Value]]:
        if len(items := self.trace.items(value, of_vectors=True)) != len(targets):
            raise Refusal("it unpacks the wrong number of values")
        return zip(targets, items)

    def _bind_names(self, target: ast.expr, value: Value) -> None:
        value.is_named = True
        if isinstance(target, ast.Tuple | ast.List):
            if value.is_array and self._frame is self._top:  # CPython would make other views than the stretch has
                raise Refusal("it takes an array apart")
            for part, item in self._paired(target.elts, value):
                self._bind_names(part, item)
        elif isinstance(target, ast.Name):
            frame = self._frame
            owner = frame.scope.owner(frame.scope.unmangled(target.id))
            if frame is not self._top and owner is not frame.scope:
                raise Refusal(f"it calls a function that assigns to the outer `{target.id}`")
            if owner is None:
                self._objects.assigned[id(frame.globals), target.id] = value
            else:
                frame.variables[target.id] = value
        elif self._frame is not self._top:
            self._store(target, value)

    def _store(self, target: Any, value: Value) -> None:
        """Inside a function that is being followed, where CPython cannot be left to do it."""
        if isinstance(target, ast.Attribute) and isinstance(owner := self._value(target.value), Instance):
            if owner in self._unfinished:
                return self._objects.set_attribute(owner, self._frame.scope.mangled(target.attr), value)
        elif isinstance(target, ast.Subscript) and self._store_item(target, value):
            return None
        raise Refusal(f"it calls a function that assigns to `{ast.unparse(target)}`")

    def _augment(self, node: ast.AugAssign) -> tuple[Value, bool]:
        """The new value of the target, and whether that is in place already."""
        op, is_view, drawn = type(node.op), False, self.trace.draws
        if isinstance(node.target, ast.Subscript):
            container, key = self._value(node.target.value), self._value(node.target.slice)
            target = self._item(container, key)
            is_view = container.is_array and target.is_array and (key.kind is str or arrays.is_basic(self.trace, key))
        else:
            target = self._value(node.target)
        self._check_no_draws(drawn)
        value = self._value(node.value)
        target = self.trace.latest(target)
        if target.is_array:
            self._locate(node)
            return arrays.operate_in_place(self.trace, op, target, value), is_view
        if method := self._objects.special_method(target, f"__i{OPERATORS[op][1]}__"):
            return self._special(method, [value]), False
        return self._operate(op, [target, value], [node.target, node.value], node), False

    # The statements of functions that are called.

    def _run(self, block: list[ast.stmt]) -> Value | None:
        """What it returns, if it does."""
        for statement in block:
            match statement:
                case ast.Return(value=value):
                    return self._object(value) if value else self.trace.constant(None)
                case ast.If(test=test, body=body, orelse=orelse):
                    if returned := self._run(body if self._is_true(self._value(test)) else orelse):
                        return returned
                case ast.For(target=target, iter=iterable, body=body, orelse=[]):
                    for item in self._unroll(iterable):
                        self._bind_names(target, item)
                        if (returned := self._run(body)) and returned is not _CONTINUE:
                            return returned
                case ast.Continue():
                    return _CONTINUE
                case ast.Assert(test=test):
                    if __debug__ and not self._is_true(self._value(test)):
                        raise Refusal("it fails an assertion")
                case ast.Assign() | ast.AugAssign() if self._try_masked(statement):
                    pass
                case ast.AugAssign(target=target):
                    result, is_stored = self._augment(statement)
                    if not is_stored:
                        self._bind_names(target, result)
                case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value) | ast.Expr(value=value):
                    result = self._value(value)
                    for each in targets_of(statement):
                        self._bind_names(each, result)
                case ast.Pass() | ast.Global() | ast.Nonlocal():
                    pass
                case _:
                    raise Refusal(f"it calls a function that has a `{ast.unparse(statement).split()[0].rstrip(':')}`")
        return None

    def _unroll(self, node: ast.expr) -> Iterator[Value]:
        """It gives up as soon as the first item shows that all would take too many operations."""
        items, before = self._items_of(node), self.trace.count_nodes()
        self._unrolled += len(items)
        if self._unrolled > _MOST_UNROLLED:
            raise Refusal("it has a long loop")
        yield from items[:1]
        self.trace.check_nodes(before + len(items) * (self.trace.count_nodes() - before))
        yield from items[1:]

    def _items_of(self, node: ast.expr) -> list[Value]:
        """The items of a loop that is short enough to unroll."""
        trace, call = self.trace, node if isinstance(node, ast.Call) and not node.keywords else None
        if call and self._names(call.func, range):
            bounds = self._values(call.args)
            if not 0 < len(bounds) <= 3 or any(bound.kind not in INTEGERS for bound in bounds):
                raise Refusal("its range has unusual bounds")
            steps = evaluate(f"range(*{{0}})[:{MOST_ITEMS + 1}]", [[*map(trace.fixed, bounds)]])
            items = [*map(trace.constant, steps)]
        elif call and call.args and self._names(call.func, zip):
            items = [Pack(tuple, [*row]) for row in zip(*map(self._items_of, call.args))]
        elif call and len(call.args) == 1 and self._names(call.func, enumerate):
            items = [Pack(tuple, [trace.constant(k), item]) for k, item in enumerate(self._items_of(call.args[0]))]
        else:
            items = trace.items(self._value(node), of_vectors=True)
        if len(items) > MOST_ITEMS:
            raise Refusal("it has a long loop")
        return items

    def _names(self, node: ast.expr, builtin: object) -> bool:
        return isinstance(node, ast.Name) and (found := self._value(node)).is_constant and found.example is builtin

    def _comprehend(self, element: ast.expr, clauses: list[ast.comprehension], take: Callable[[Value], Any]) -> None:
        """Its variables hide the frame's only while it runs."""
        if not clauses:
            take(self._object(element))
            return
        clause, variables = clauses[0], self._frame.variables
        if not only_binds(clause.target) or clause.is_async:
            raise Refusal(f"its comprehension assigns to `{ast.unparse(clause.target)}`")
        names = [*map(self._frame.scope.unmangled, target_names(clause.target))]
        hidden = {name: variables[name] for name in names if name in variables}
        try:
            for item in self._unroll(clause.iter):
                variables.update(zip(names, self._unpacked(clause.target, item)))
                if all(self._is_true(self._value(test)) for test in clause.ifs):
                    self._comprehend(element, clauses[1:], take)
        finally:
            for name in names:
                variables.pop(name, None)
            variables.update(hidden)

    def _unpacked(self, target: ast.expr, value: Value) -> list[Value]:
        """The value of each name in a target."""
        value.is_named = True
        if not isinstance(target, ast.Tuple | ast.List):
            return [value]
        return [leaf for pair in self._paired(target.elts, value) for leaf in self._unpacked(*pair)]

    def _sum(self, summed: ast.GeneratorExp | ast.ListComp) -> Value:
        """Python's own, of arrays."""
        totals = [self.trace.constant(0)]

        def add(term: Value) -> None:
            if not term.is_array:
                raise Refusal("it sums something else than arrays")
            totals.append(self._operate(ast.Add, [totals[-1], self.trace.latest(term)], [summed, summed], None))

        if isinstance(summed, ast.GeneratorExp):
            self._comprehend(summed.elt, summed.generators, add)
        else:
            for term in self.trace.items(self._value(summed)):
                add(term)
        return totals[-1]

    def _inline(self, function: Value, args: list[Value], keywords: Keywords) -> Value:
        trace, example, outer = self.trace, function.example, self._frame
        code = code_of(example)
        scope = None if code.co_flags & _UNFOLLOWED or outer.depth >= _DEEPEST else scope_of(code)
        if scope is None:
            raise Refusal(f"it calls `{example.__name__}`, which arrayx does not follow")
        expected = trace.constant(code), trace.constant(example.__globals__)
        trace.require("code_of({0}) is {1} and {0}.__globals__ is {2}", function, *expected)
        frame, node = Frame(scope, example.__globals__, code.co_filename, function, outer.depth + 1), scope.node
        assert isinstance(node, Function)
        frame.variables = self._bind_arguments(function, node.args, args, keywords)
        self._frame = frame
        try:
            if isinstance(node, ast.Lambda):
                return self._object(node.body)
            return self._run(node.body) or trace.constant(None)
        finally:
            self._frame = outer

    def _bind_arguments(
        self, function: Value, syntax: ast.arguments, args: list[Value], keywords: Keywords
    ) -> Keywords:
        positional = [parameter.arg for parameter in (*syntax.posonlyargs, *syntax.args)]
        named = [parameter.arg for parameter in syntax.kwonlyargs]
        unfilled = {*positional[max(len(args), len(syntax.posonlyargs)) :], *named}
        if (len(args) > len(positional) and not syntax.vararg) or keywords.keys() - unfilled:
            raise Refusal("it calls a function with the wrong arguments")
        given, load, constant = dict(zip(positional, args)) | keywords, self.trace.load, self.trace.constant
        if syntax.vararg:
            given[syntax.vararg.arg] = Pack(tuple, args[len(positional) :])
        for position, name in enumerate(positional, -len(positional)):
            given[name] = given.get(name) or load("{0}.__defaults__[{1}]", function, constant(position))
        for name in named:
            given[name] = given.get(name) or load("{0}.__kwdefaults__[{1}]", function, constant(name))
        for value in given.values():
            value.is_named = True
        return given

    # Expressions.

    def _object(self, node: ast.expr) -> Value:
        value = self._value(node)
        _check_object(value)
        return value

    def _values(self, nodes: list[ast.expr]) -> list[Value]:
        """A later one may have changed an earlier one in place."""
        values: list[Value] = []
        for node in nodes:
            values += self.trace.items(self._value(node.value)) if type(node) is ast.Starred else [self._value(node)]
        return [*map(self.trace.latest, values)]

    def _value(self, node: ast.expr) -> Value:
        trace = self.trace
        match node:
            case ast.Constant(value=value):
                return trace.constant(value)
            case ast.Name(id=name):
                return self._variable(self._frame.scope.unmangled(name))
            case ast.Attribute(value=owner, attr=name):
                return self._attribute(self._value(owner), self._frame.scope.mangled(name))
            case ast.Subscript(value=container, slice=key):
                if (selection := self._frame.selection) and ast.dump(_key_parts(node)[-1]) == selection[1]:
                    return selection[0].of(self._before_mask(node))
                return self._item(*self._values([container, key]))
            case ast.Slice(lower=lower, upper=upper, step=step):
                parts = [self._value(part) if part else trace.constant(None) for part in (lower, upper, step)]
                if any(part.kind not in INTEGERS | {type(None)} for part in parts):
                    raise Refusal("it slices by something that is no integer")
                return trace.scalar("slice({0}, {1}, {2})", *parts)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return Pack(tuple if isinstance(node, ast.Tuple) else list, [*map(self._object, items)])
            case ast.ListComp(elt=element, generators=clauses):
                made: list[Value] = []
                self._comprehend(element, clauses, made.append)
                return Pack(list, made)
            case ast.Call(args=[ast.GeneratorExp() | ast.ListComp() as each], keywords=[]) if self._names(
                node.func, sum
            ):
                return self._sum(each)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return trace.constant(not self._is_true(self._value(operand)))
            case ast.UnaryOp(op=op, operand=operand):
                return self._operate(type(op), [self._value(operand)], [operand], node)
            case ast.BinOp(left=left, op=op, right=right):
                return self._operate(type(op), self._values([left, right]), [left, right], node)
            case ast.Compare(left=left, ops=[ast.Is() | ast.IsNot() as op], comparators=[right]):
                return trace.constant(self._is_same(*self._values([left, right])) == isinstance(op, ast.Is))
            case ast.Compare(left=left, ops=[op], comparators=[right]) if isinstance(op, _COMPARISONS):
                return self._operate(type(op), self._values([left, right]), [left, right], node)
            case ast.BoolOp(op=op, values=[*others, last]):
                for other in others:
                    if self._is_true(found := self._value(other)) == isinstance(op, ast.Or):
                        return found
                return self._value(last)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self._value(body if self._is_true(self._value(test)) else orelse)
            case ast.Call(func=callee, args=args, keywords=keywords) if all(keyword.arg for keyword in keywords):
                function, *given = self._values([callee, *args, *[keyword.value for keyword in keywords]])
                names = [self._frame.scope.unmangled(keyword.arg or "") for keyword in keywords]
                count = len(given) - len(keywords)
                self._locate(node if callee.end_lineno == node.lineno else None)  # Pythons differ over which counts
                return self._call(function, given[:count], dict(zip(names, given[count:])))
        raise Refusal(f"it has `{ast.unparse(node)[:40]}`, which arrayx does not follow")

    def _locate(self, node: ast.expr | ast.stmt | None) -> None:
        self.trace.origin = Origin(self._frame.globals, self._frame.filename, node.lineno) if node else None

    def _variable(self, name: str) -> Value:
        frame, trace = self._frame, self.trace
        if name in frame.variables:
            return trace.latest(frame.variables[name])
        if (owner := frame.scope.owner(name)) is None:
            return self._objects.load_global(frame.globals, name, or_builtin=True)
        if frame.function is None and name in self._arguments:
            position, example = self._arguments[name]
            return trace.given(f"args[{position}]", example)
        # A closure might see a variable that the stretch has assigned, and that does not have its value yet.
        if frame.function is None or owner is frame.scope or name in self._top.variables:
            raise Refusal(f"its `{name}` may have no value")
        position = code_of(frame.function.example).co_freevars.index(name)
        return trace.load(f"{{0}}.__closure__[{position}].cell_contents", frame.function)

    def _attribute(self, owner: Value, name: str) -> Value:
        if owner.is_array:
            found = arrays.attribute(self.trace, owner, name)
            return found if isinstance(found, Value) else Method(found)
        if owner.kind is np.ufunc and name == "outer":
            return Method(partial(_outer, self.trace, owner))
        if owner.kind is np.ufunc and name == "at":
            return Method(partial(scattering.apply_at, self.trace, owner))
        if owner.kind in numpy_generators() and callable(member(owner.kind, name)):
            return Bound(self._objects.class_member(owner.kind, name), owner)
        found = self._objects.attribute(owner, name)
        return self._call(found, [], {}) if isinstance(found, Getter) else found

    def _item(self, container: Value, key: Value) -> Value:
        if container.is_array:
            return arrays.index(self.trace, container, key)
        if method := self._objects.special_method(container, "__getitem__"):
            return self._call(method, [key], {})
        return self._objects.item(container, key)

    def _is_true(self, value: Value) -> bool:
        if value.kind not in SCALARS:
            raise Refusal(f"it tests a {value.kind.__name__}")
        is_true = bool(self.trace.real(value))
        self.trace.require("{0}" if is_true else "not {0}", value)
        return is_true

    def _is_same(self, left: Value, right: Value) -> bool:
        if left.kind is not right.kind:
            return False
        if left.kind is not bool and not (left.is_constant and right.is_constant and left.kind not in NUMBERS | {str}):
            raise Refusal("it compares objects by identity")
        return self.trace.fixed(left) is self.trace.fixed(right)

    def _operate(self, op: type, operands: list[Value], syntax: list[ast.expr], node: Any) -> Value:
        symbol, name, _ = OPERATORS[op]
        left, right = operands[0], operands[-1]
        if is_users(left) and (right.kind is left.kind or not issubclass(right.kind, left.kind)):
            method, others = self._objects.special_method(left, f"__{name}__"), operands[1:]
        elif is_users(right) and left.kind in (int, float) and op not in _COMPARISONS:
            method, others = self._objects.special_method(right, f"__r{name}__"), [left]
        elif any(x.is_array for x in operands):
            self._locate(node)
            return arrays.operate(self.trace, op, operands, syntax)
        elif all(x.kind in NUMBERS or (x.kind in SCALARS and op in _COMPARISONS) for x in operands):
            template = f"{symbol}{{0}}" if len(operands) == 1 else f"{{0}} {symbol} {{1}}"
            return self.trace.scalar(template, *operands, keeps_type=op is not ast.Pow)
        elif op in (ast.Eq, ast.NotEq) and left.kind is right.kind is tuple:
            if any(item.kind is not int for x in operands for item in self.trace.items(x)):
                raise Refusal("it compares tuples of something else than integers")
            return self.trace.scalar(f"{{0}} {symbol} {{1}}", *operands)
        elif op is ast.Add and left.kind is right.kind is tuple:
            return Pack(tuple, self.trace.items(left) + self.trace.items(right))
        else:
            method = None
        if method is None:
            raise Refusal(f"it works on a {(left if left.kind not in NUMBERS else right).kind.__name__}")
        return self._special(method, others)

    def _special(self, method: Bound, others: list[Value]) -> Value:
        result = self._call(method, others, {})
        if result.kind is type(NotImplemented):
            raise Refusal("its operator is not implemented")
        return result

    def _call(self, function: Value, args: list[Value], keywords: Keywords) -> Value:
        trace = self.trace
        if isinstance(function, Method):
            return function.call(args, keywords)
        if isinstance(function, Bound):
            return self._call(function.function, [function.receiver, *args], keywords)
        if function.kind is MethodType:
            return self._call(self._objects.unbound(function), args, keywords)
        if function.kind is np.ufunc:
            return arrays.call_ufunc(trace, function, args, keywords)
        if function.is_constant and (name := name_of(function.example)):
            return arrays.call(trace, name, function, args, keywords)
        if function.kind is FunctionType:
            return self._inline(function, args, keywords)
        if function.kind.__name__ == "cython_function_or_method" and args and args[0].kind in numpy_generators():
            return draws.draw(trace, function, args[0], args[1:], keywords)
        if not function.is_constant and (method := self._objects.special_method(function, "__call__")):
            return self._call(method, args, keywords)
        if not function.is_constant:
            raise Refusal(f"it calls {_describe(function)}, which arrayx does not know")
        if result := None if keywords else self._call_builtin(function, args):
            return result
        if (
            function.kind is type
            and (initializer := self._objects.class_member(function.example, "__init__")).kind is FunctionType
        ):
            return self._construct(function, initializer, args, keywords)
        raise Refusal(f"it calls {_describe(function)}, which arrayx does not know")

    def _construct(self, kind: Value, initializer: Value, args: list[Value], keywords: Keywords) -> Value:
        instance, before = self._objects.new_instance(kind), self._unfinished
        self._unfinished += (instance,)
        try:
            if self._inline(initializer, [instance, *args], keywords).kind is not type(None):
                raise Refusal("its `__init__` returns something")
        finally:
            self._unfinished = before
        return instance

    def _call_builtin(self, function: Value, args: list[Value]) -> Value | None:
        trace, called = self.trace, function.example
        if called is abs and len(args) == 1 and args[0].kind not in NUMBERS:
            method = self._objects.special_method(args[0], "__abs__")
            return self._call(method, [], {}) if method else arrays.absolute(trace, args[0])
        if called in (max, min, sum) and len(args) == 1 and args[0].is_array:
            return arrays.fold(trace, function, args[0])
        if called is reduce and len(args) == 2 and args[0].kind is np.ufunc and args[1].kind in (tuple, list):
            items = trace.items(args[1])
            return reduce(lambda a, b: self._call(args[0], [a, b], {}), items) if items else None
        if called is len and len(args) == 1:
            if args[0].is_array and args[0].shape:
                return terms.length(trace, args[0], 0)
            if isinstance(args[0], Pack):
                return trace.constant(len(args[0].items))
            return trace.scalar("len({0})", args[0]) if args[0].kind in (tuple, list, dict) else None
        if called is isinstance and len(args) == 2 and args[0].kind in SCALARS | {np.ndarray, tuple, list}:
            kinds = trace.items(args[1]) if args[1].kind is tuple else [args[1]]
            if all(kind.kind is type for kind in kinds):
                return trace.constant(issubclass(args[0].kind, tuple([kind.example for kind in kinds])))
        is_scalar_type = function.kind is type and called in NUMBERS
        is_known = (
            is_scalar_type
            or any(called is builtin for builtin in BUILTINS)
            or getattr(called, "__self__", None) is math
        )
        if is_known and all(value.kind in NUMBERS for value in args):
            return trace.scalar(arrays.call_template("{0}", 1, args, {}), function, *args, keeps_type=False)
        return None


def _outer(trace: Trace, function: Value, args: list[Value], keywords: Keywords) -> Value:
    if len(args) != 2 or keywords:
        raise Refusal("its `outer` does not fuse")
    return arrays.call_outer(trace, function, *args)


def _key_parts(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts or [node.slice] if isinstance(node.slice, ast.Tuple) else [node.slice]


def _describe(function: Value) -> str:
    has_name = function.kind is ABCMeta or not (isinstance(function, Pack | Instance) or is_users(function))
    name = getattr(function.example, "__name__", None) if has_name else None
    return f"`{name}`" if isinstance(name, str) else f"a {function.kind.__name__}"


def _check_object(value: Value) -> None:
    if isinstance(value, Method | Bound):
        raise Refusal("it keeps a method without calling it")
