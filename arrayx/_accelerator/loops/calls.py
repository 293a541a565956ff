"""From calls to the machine's instructions. A builtin that takes a generator or a function becomes a loop."""

import ast
import math
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.loops import rewriting
from arrayx._accelerator.loops.expressions import Expressions, Label
from arrayx._accelerator.loops.machine import Cell, Constant
from arrayx._accelerator.loops.rewriting import Taken
from arrayx._accelerator.loops.ways import ADDS_AT_ONCE
from arrayx._accelerator.scopes import Function, parameters

# These take all of a generator before they look at an item, or take only what cannot change, so that a list will do.
_TAKES_ALL = ("list", "tuple", "sorted", "set")
# These look at each item as it comes, so a list will do only for numbers.
_TAKES_NUMBERS = {"fsum": math.fsum, "fromiter": np.fromiter}
_NUMBERS = (float, int, complex, np.number, np.bool)
_GETTERS = {"itemgetter": operator.itemgetter, "attrgetter": operator.attrgetter}
_LARGEST_TABLE = 144  # items


class Calls(Expressions):
    def _result_of(self, node: ast.Call | ast.Attribute) -> Cell:
        match node:
            case ast.Attribute(ast.Call(table, [dtype], []), name) if (kind := _last_name(table)) in rewriting.LIMITS:
                self._expect(self._value(table), rewriting.LIMITS[kind], kind)
                return self._apply(rewriting.limit_of, Constant(kind), self._value(dtype), Constant(name))
            case ast.Attribute():
                return self._operation(node, self._temporary())
            case ast.Call(ast.Name("float") as function, [ast.Constant("inf" | "-inf" | "Inf" | "-Inf" as text)], []):
                self._expect_builtin(self._value(function), "float")
                return Constant(float(text))
            case ast.Call(ast.Name("any" | "all" as name), [ast.GeneratorExp()], []):
                return self._search(name, node)
            case ast.Call(ast.Name("next"), [ast.GeneratorExp()] | [ast.GeneratorExp(), ast.Constant()], []):
                return self._first(node)
            case ast.Call(ast.Name("sum"), [ast.ListComp() | ast.GeneratorExp() | ast.Call(ast.Name("map"))], []):
                return self._sum(node)
            case ast.Call(ast.Name("min" | "max" as name), [items], []) if _is_lazy(items):
                return self._extreme(name, node)
            case ast.Call(ast.Name("min" | "max" as name), [_], [ast.keyword("key")]):
                return self._extreme(name, node)
            case ast.Call(ast.Attribute(attr="prod"), [ast.GeneratorExp()], []):
                return self._product(node)
            case ast.Call(ast.Name("sorted"), [_], keywords) if _has_key(keywords):
                return self._sorted(node)
            case ast.Call(ast.Attribute(owner, "sort"), [], keywords) if _has_key(keywords):
                return self._sort(self._value(owner, self._temporary()), node)
            case ast.Call(function, [ast.List() as rows, *_]) if _last_name(function) == "array" and _is_table(node):
                return self._table(node, *rewriting.flattened(rows))
            case ast.Call(keywords=keywords) if all(keyword.arg for keyword in keywords[:-1]):
                return self._call(node)
        raise Refusal(f"it has `{ast.unparse(node)[:40]}`")

    def _search(self, name: str, node: ast.Call) -> Cell:
        self._expect_builtin(self._value(node.func), name)
        items: Any = node.args[0]
        result, end = self._emit("move", self._temporary(), Constant(name == "all")), Label()
        with self._comprehension(items.generators, end):
            self._branch(items.elt, goes_on := Label(), name == "all")
            self._emit("move", result, Constant(name == "any"))
            self._emit("jump", target=end)
            self._place(goes_on)
        self._place(end)
        return result

    def _first(self, node: ast.Call) -> Cell:
        self._expect_builtin(self._value(node.func), "next")
        result, end = self._temporary(), Label()
        with self._each(node.args[0]) as item:
            self._emit("move", result, item)
            self._emit("jump", target=end)
        self._value(node.args[1], result) if node.args[1:] else self._emit("fail", detail="its `next` finds nothing")
        self._place(end)
        return result

    def _take(self, function: ast.expr, count: int = 1) -> ast.expr:
        """A function of so many arguments, which is looked up now and called later."""
        match function:
            case ast.Call(maker, [ast.Constant(part)], []) if (name := _last_name(maker)) in _GETTERS and count == 1:
                self._expect(self._value(maker), _GETTERS[name], name)
                if getter := rewriting.getter_of(name, part):
                    return getter
            case ast.Attribute(owner, name):
                found, receiver = self._temporary(), self._temporary()
                self._emit("get_method", found, self._value(owner), receiver, detail=self.scope.mangled(name))
                return Taken(found, receiver)
        is_inlined = rewriting.parameters_of(function, count) is not None
        return function if is_inlined else Taken(self._value(function, self._temporary()))

    def _source(self, node: ast.expr, later: list[ast.expr]) -> ast.expr:
        """An iterable that is evaluated now, unless it makes its items as they are asked for."""
        return node if _is_lazy(node) else Taken(self._kept(self._value(node), later))

    @contextmanager
    def _each(self, source: ast.expr) -> Iterator[Cell]:
        """Around what is done for each item. That may run the user's code, and so must come before the next is made."""
        items, outer = self._as_list(source), self._inner
        if items is source:
            items = ast.ListComp(rewriting.ITEM, [ast.comprehension(rewriting.ITEM, source, [], 0)])
        with self._comprehension(items.generators, end := Label()):
            item, self._inner = self._value(items.elt, self._temporary()), outer
            yield item
        self._place(end)

    def _extreme(self, name: str, node: ast.Call) -> Cell:
        self._expect_builtin(self._value(node.func), name)
        keys = [keyword.value for keyword in node.keywords]
        source, key = self._source(node.args[0], keys), self._take(keys[0]) if keys else None
        best, best_key, has_best = [self._emit("move", self._temporary(), Constant(0)) for _ in range(3)]
        with self._each(source) as item:
            found, wins, loses = item, Label(), Label()
            if isinstance(key, ast.Lambda):
                self._inner = self._inner | {key.args.args[0].arg: item}
                found = self._value(key.body, self._temporary())
            elif key is not None:
                found = self._value(ast.Call(key, [Taken(item)], []))
            self._emit("jump_unless", a=has_best, target=wins)
            holds = self._emit("operate", self._temporary(), found, best_key, operation="lt" if name == "min" else "gt")
            self._emit("jump_unless", a=holds, target=loses)
            self._place(wins)
            for cell, value in (best, item), (best_key, found), (has_best, Constant(1)):
                self._emit("move", cell, value)
            self._place(loses)
        self._emit("jump_if", a=has_best, target=(done := Label()))
        self._emit("fail", detail=f"its `{name}` has no items")
        self._place(done)
        return best

    def _product(self, node: ast.Call) -> Cell:
        self._expect(self._value(node.func), math.prod, "prod")
        total = self._emit("move", self._temporary(), Constant(1))
        with self._each(node.args[0]) as item:
            self._emit("operate", total, total, item, operation="mul")
        return total

    def _order(self, node: ast.Call) -> tuple[ast.expr, ast.expr]:
        """The `key` and the `reverse` of a sort."""
        given = {each.arg: self._take(each.value) if each.arg == "key" else each.value for each in node.keywords}
        if type(reverse := given.get("reverse", ast.Constant(False))) is not ast.Constant:
            raise Refusal(f"it has `{ast.unparse(node)[:40]}`")
        return given["key"], reverse

    def _sorted(self, node: ast.Call) -> Cell:
        self._expect_builtin(self._value(node.func), "sorted")
        source, order = self._source(node.args[0], [each.value for each in node.keywords]), self._order(node)
        return self._value(rewriting.sorted_by(Taken(self._apply(list, self._value(self._as_list(source)))), *order))

    def _sort(self, items: Cell, node: ast.Call) -> Cell:
        """The list is empty while its keys are taken, as in CPython."""
        order, old = self._order(node), self._apply(list, items)
        self._replace_items(items, [Constant(None), Constant(None)], Constant(()))
        new = self._value(rewriting.sorted_by(Taken(old), *order))
        self._expect(self._emit("not", self._temporary(), items), True, "sort")
        self._replace_items(items, [Constant(None), Constant(None)], new)
        return Constant(None)

    def _sum(self, node: Any) -> Cell:
        """With no list, up to the first term that Python has its own way to add."""
        (given,) = node.args
        self._expect_builtin(self._value(node.func), "sum")
        terms, is_lazy = self._as_list(given), not isinstance(given, ast.ListComp)
        if not isinstance(terms, ast.ListComp):
            raise Refusal(f"it has `{ast.unparse(node)[:40]}`")
        total = self._value(ast.Constant(0), self._temporary())
        rest, has_rest = self._emit("list", self._temporary()), self._value(ast.Constant(False), self._temporary())
        keep, late, taken, end, done = [Label() for _ in range(5)]
        with self._comprehension(terms.generators, end):
            term = self._value(terms.elt)
            self._emit("jump_unless", a=self._apply(ADDS_AT_ONCE, term, Constant(is_lazy)), target=keep)
            self._emit("jump_if", a=has_rest, target=late)
            self._emit("operate", total, total, term, operation="add")
            self._emit("jump", target=taken)
            self._place(late)
            self._emit("jump_if", a=self._apply(ADDS_AT_ONCE, term, Constant(False)), target=keep)
            self._emit("fail", detail="it sums arrays after other terms")  # which may change before they are added
            self._place(keep)
            self._emit("move", has_rest, Constant(True))
            self._emit("push", None, rest, term)
            self._place(taken)
        self._place(end)
        self._emit("jump_unless", a=has_rest, target=done)
        self._emit("move", total, self._apply(sum, rest, total))
        self._place(done)
        return total

    def _as_list(self, node: ast.expr) -> Any:
        """For a function that takes all the items."""
        match node:
            case ast.GeneratorExp(elt=item, generators=clauses):
                return ast.ListComp(item, clauses)
            case ast.Call(ast.Name("map" | "filter" as name) as callee, [function, first, *others], []):
                if ast.Starred not in map(type, node.args) and (name == "map" or not others):
                    self._expect_builtin(self._value(callee), name)
                    function = self._take(function, 1 + len(others))
                    return rewriting.mapped(function, first, *others, filters=name == "filter")
        return node

    def _table(self, node: ast.Call, shape: tuple[int, ...], items: list[ast.expr]) -> Cell:
        dtype = [*node.args[1:], *[keyword.value for keyword in node.keywords]]
        function, *cells = self._values([node.func, *items, *dtype])
        detail = shape, tuple([keyword.arg for keyword in node.keywords])
        given = tuple(cells[: len(items)])
        return self._emit("table", self._temporary(), function, *cells[len(items) :], more=given, detail=detail)

    def _numbers(self, source: ast.GeneratorExp) -> Cell:
        numbers = self._emit("list", self._temporary())
        with self._each(source) as item:
            self._expect(self._apply(isinstance, item, Constant(_NUMBERS)), True, "number")
            self._emit("push", None, numbers, item)
        return numbers

    def _call(self, node: ast.Call) -> Cell:
        callee, given, receiver = node.func, [*node.args, *[keyword.value for keyword in node.keywords]], None
        if isinstance(taken := self._take(callee) if isinstance(callee, ast.Attribute) else callee, Taken):
            function, receiver = taken.cell, taken.receiver
        else:
            function = self._kept(self._value(callee), given)
        match callee, given:
            case ast.Name(id=name), [first, *_] if name in _TAKES_ALL and (listed := self._as_list(first)) is not first:
                self._expect_builtin(function, name)
                given[0] = listed
            case ast.Name(id="dict"), [ast.Call(ast.Name("zip")) | ast.GeneratorExp(ast.Tuple()), *_] if node.args:
                self._expect_builtin(function, "dict")
                given[0] = ast.Call(ast.Constant(list), [self._as_list(given[0])], [])  # type: ignore[arg-type]
            case ast.Attribute(attr="join"), [ast.GeneratorExp() as first]:
                self._expect(function, str.join, "join")
                given[0] = self._as_list(first)
            case ast.Attribute(attr=name), [ast.GeneratorExp() as first, *rest] if name in _TAKES_NUMBERS:
                if rest[1:] or not all(map(_last_name, rest)):  # a count leaves items, and a call comes before them
                    raise Refusal(f"it has `{ast.unparse(node)[:40]}`")
                self._expect(function, _TAKES_NUMBERS[name], name)
                given[0] = Taken(self._numbers(first))
            case ast.Attribute(attr="extend"), [ast.GeneratorExp() as first] if receiver and node.args:
                self._expect(function, list.extend, "extend")
                with self._each(first) as item:  # which may look at what has been added so far
                    self._apply(list.append, receiver, item)
                return Constant(None)
            case ast.Name(id="super"), [] if "__class__" in self.variables and isinstance(self.scope.node, Function):
                self._expect_builtin(function, "super")
                own = self.variables["__class__"], *[self.variables[arg.arg] for arg in parameters(self.scope.node)[:1]]
                return self._emit("call", self._temporary(), function, more=own, detail=())
            case ast.Name(id="super"), []:
                raise Refusal("it has `super()`")
        names, count = tuple([keyword.arg for keyword in node.keywords if keyword.arg]), len(node.args)
        has_more = count > 0 and isinstance(given[count - 1], ast.Starred)
        has_keywords = count + len(names) < len(given)
        if has_more:
            given[count - 1] = given[count - 1].value  # type: ignore[attr-defined]
            if any(isinstance(part, ast.Call) for later in given[count:] for part in ast.walk(later)):
                raise Refusal("it makes a call after `*`")  # which might change the sequence
        cells = self._values(given)
        keywords = cells.pop() if has_keywords else Constant({})
        more = cells.pop(count - 1) if has_more else Constant(())
        key = ((more,), (keywords,)) if has_more or has_keywords else ()
        return self._emit("call", self._temporary(), function, receiver, more=tuple(cells), key=key, detail=names)


def _is_table(node: ast.Call) -> bool:
    """Whether it is given only small nested lists of one shape, and maybe a dtype."""
    others = [type(arg) is not ast.Starred for arg in node.args[1:]] + [each.arg == "dtype" for each in node.keywords]
    shape, items = rewriting.flattened(node.args[0])
    return others in ([], [True]) and bool(shape) and len(items) <= _LARGEST_TABLE


def _is_lazy(node: ast.expr) -> bool:
    match node:
        case ast.GeneratorExp() | ast.Call(ast.Name("map" | "filter" | "range")):
            return True
    return False


def _last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _has_key(keywords: list[ast.keyword]) -> bool:
    return {keyword.arg for keyword in keywords} in ({"key"}, {"key", "reverse"})
