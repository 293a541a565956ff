"""Compiling a write to the drop-in's arrays, on a GPU, where recording a statement takes longer than running it.

The stretch checks what it assumed, works out the scalars and the keys, and hands them to a write that the core binds.
"""

import ast
from types import ModuleType
from typing import Any

from arrayx import numpy
from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.scopes import targets_of
from arrayx._accelerator.sites import DONE, Site, Stretch
from arrayx._accelerator.stretches import arrays
from arrayx._accelerator.stretches.arrays import OPERATORS, Keywords
from arrayx._accelerator.stretches.compiler import check_variants, has_same_constants, tracing
from arrayx._accelerator.stretches.generating import function_of
from arrayx._accelerator.stretches.scheduling import used
from arrayx._accelerator.stretches.trace import Trace
from arrayx._accelerator.stretches.tracer import Tracer
from arrayx._accelerator.stretches.values import NUMBERS, Value
from arrayx._core import engine
from arrayx._core.signatures import ARITIES, UFUNCS
from arrayx.numpy._array import ndarray, scalar


class _Expression(Value):
    """An array of the drop-in that the stretch never makes. The op "view" has an array and a key."""

    def __init__(self, op: str, args: list[Value]) -> None:
        self.kind, self.op, self.args = _Expression, op, args


def _is_ours(value: Value) -> bool:
    return value.kind in (ndarray, scalar, _Expression)


class _WriteTracer(Tracer):
    """All that is no array, it follows as its base does."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._unused: set[Value] = set()

    def write_of(self, node: Any) -> tuple[Value, Value]:
        """The target and the value."""
        (place,) = targets_of(node)
        assert isinstance(place, ast.Subscript)
        array, key, value = self._values([place.value, place.slice, node.value])
        if not _is_ours(array):
            raise Refusal("it writes to none of the drop-in's arrays")
        target = self._item(array, key)
        if isinstance(node, ast.AugAssign):
            value = self._operate(type(node.op), [target, value], [place, node.value], node)
        if not _is_ours(value) and value.kind not in NUMBERS:
            raise Refusal(f"it writes a {value.kind.__name__}")
        if self._unused - {target, value}:  # which might have raised
            raise Refusal("it makes an array that it does not write")
        return target, value

    def _expression(self, op: str, args: list[Value]) -> Value:
        made = _Expression(op, args)
        self._unused = self._unused - {*args} | {made}
        return made

    def _item(self, container: Value, key: Value) -> Value:
        if not _is_ours(container):
            return super()._item(container, key)
        self.trace.check_plain(key)
        if not arrays.is_basic(self.trace, key):
            raise Refusal("it indexes by more than integers and slices")
        return self._expression("view", [self._made(container), self.trace.built(key)])

    def _made(self, value: Value) -> Value:
        if not isinstance(value, _Expression):
            return value
        if value.op != "view" or not _is_ours(made := self.trace.load("{0}[{1}]", *value.args)):
            raise Refusal("it looks into a result or an element")
        self._unused.discard(value)
        return made

    def _attribute(self, owner: Value, name: str) -> Value:
        if owner.kind is ModuleType and owner.example is numpy:
            getattr(numpy, name, None)  # it makes each member when that is first asked for
        if not _is_ours(owner):
            return super()._attribute(owner, name)
        if name not in ("T", "shape", "size", "ndim"):
            raise Refusal(f"it uses an array's `{name}`")
        return self.trace.load(f"{{0}}.{name}", self._made(owner))

    def _operate(self, op: type, operands: list[Value], syntax: list[ast.expr], node: Any) -> Value:
        if not any(map(_is_ours, operands)):
            return super()._operate(op, operands, syntax, node)
        return self._apply(UFUNCS.get(OPERATORS[op][2]), operands)

    def _call(self, function: Value, args: list[Value], keywords: Keywords) -> Value:
        if not issubclass(function.kind, engine.Elementwise) or keywords or (op := function.example._op) is None:
            return super()._call(function, args, keywords)
        self.trace.require("{0} is {1}", function, self.trace.constant(function.example))
        if len(args) == ARITIES[op] and all(x.kind in NUMBERS for x in args):
            return self.trace.scalar(arrays.call_template("{0}", 1, args, {}), function, *args, keeps_type=False)
        return self._apply(op, args)

    def _call_builtin(self, function: Value, args: list[Value]) -> Value | None:
        if not any(map(_is_ours, args)):
            return super()._call_builtin(function, args)
        if function.example is len and len(args) == 1:
            return self.trace.load("len({0})", self._made(args[0]))
        return self._apply("abs", args) if function.example is abs else None

    def _augment(self, node: ast.AugAssign) -> tuple[Value, bool]:
        if _is_ours(self._value(node.target)):
            raise Refusal("it calls a function that changes an array in place")
        return super()._augment(node)

    def _apply(self, op: str | None, args: list[Value]) -> Value:
        if op is None or len(args) != ARITIES[op] or not all(_is_ours(x) or x.kind in NUMBERS for x in args):
            raise Refusal("its value is not elementwise work on the drop-in's arrays")
        if op == "pow" and not _is_ours(args[1]):  # which chooses the op
            self.trace.fixed(args[1])
        return self._expression(op, args)


class _Steps:
    """The arguments, the operands and the steps of a `BoundWrite`, each once."""

    def __init__(self, target: Value, value: Value, whole: Value) -> None:
        self._whole = whole
        self._operands: list[tuple[Value, ...]] = []  # each a value and a key
        self._results: list[_Expression] = []
        self._visit(target)
        self._visit(value)
        varying = [key for _, key in self._operands if not key.is_constant]
        self.arguments = [*dict.fromkeys([*[x for x, _ in self._operands], *varying])]
        place = self.arguments.index
        self.operands = [(place(x), [key.example] if key.is_constant else place(key)) for x, key in self._operands]
        self.steps = [(result.op, [*map(self.position, result.args)]) for result in self._results]

    def _entry(self, value: Value) -> tuple[Value, ...] | _Expression:
        if not isinstance(value, _Expression):
            return value, self._whole
        return tuple(value.args) if value.op == "view" else value

    def _visit(self, value: Value) -> None:
        entry = self._entry(value)
        if not isinstance(entry, _Expression):
            self._operands += [entry] * (entry not in self._operands)
        elif entry not in self._results:
            for arg in entry.args:
                self._visit(arg)
            self._results.append(entry)

    def position(self, value: Value) -> int:
        return [*self._operands, *self._results].index(self._entry(value))


def stretch_for(site: Site, args: tuple[Any, ...], globals: dict[str, Any]) -> Stretch:
    check_variants(site)
    spot, trace = site.source.survey.spots[site.number], Trace(is_patient=False)
    with tracing():
        target, value = _WriteTracer(trace, spot, args, globals, site.source.original.co_filename).write_of(spot.node)
    steps = _Steps(target, value, trace.constant(...))
    if trace.draws or any(line.is_array for line in trace.lines):
        raise Refusal("it works on NumPy's own arrays too")
    # A warning in generated code is an error, but a handler that `errstate` names would be called twice.
    lines = ["if traps_errors(): return None"] * bool(trace.calculators)
    lines += [line.statement for line in used(trace.lines, steps.arguments)]
    lines.append(f"return done if write[{''.join([f'{x.name}, ' for x in steps.arguments])}] else None")
    description = steps.operands, steps.steps, steps.position(value), isinstance(spot.node, ast.AugAssign)
    if any(known.key == (lines, description) and has_same_constants(known, trace) for known in site.stretches):
        raise Refusal("its write is large or whole, reads what it writes, or takes the general path")
    helpers = {"write": engine.BoundWrite(*description), "done": (DONE,), "traps_errors": engine.traps_errors}
    function = function_of(lines, trace.namespace | helpers)
    return Stretch(function, (site,), (lines, description), strictness=2, computes=False)
