"""The hottest paths: small `cpu` arrays straight to a ufunc, and other arrays straight to a node.

Everything here is an optimisation of `rules.apply`, and falls back to it. A Python call costs a tenth of a
whole operation, which is why these functions repeat a few lines instead of sharing them.
"""

import operator
from collections.abc import Callable
from functools import cache
from itertools import count
from math import prod
from typing import Any

import numpy as np

from arrayx._config.settings import current
from arrayx._core import access, dispatch, placement, rules, writing
from arrayx._core.access import from_node
from arrayx._core.array import Array
from arrayx._core.record import record_form
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType, scalar
from arrayx._ir.node import Form, Node, form_of
from arrayx._ir.ops import OPS, OperandType
from arrayx._ir.shapes import broadcast
from arrayx._runtime.host import numpy_ops
from arrayx._runtime.host.backend import FUSE_FROM

_new, _quiet, _asarray = object.__new__, QUIET.copy, np.asarray


class _Scalars(dict[Any, Any]):
    """Python scalars of one type, each converted once. NumPy takes longer over that than over a short array."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        self._convert = convert

    def __missing__(self, value: Any) -> Any:
        converted = self._convert(value)
        if type(value) is int or (type(value) is float and value):  # as keys, zeros of either sign are equal
            if len(self) > 1024:
                self.clear()
            self[value] = converted
        return converted


_INTEGERS = _Scalars(int)  # left as they are, for NumPy to compare by value or to take as exponents


@cache
def _scalars(kind: type, dtype: DType, for_numpy: bool) -> _Scalars:
    return _Scalars(lambda value: _asarray(scalar(value, dtype)) if for_numpy else scalar(value, dtype))


# The form of an op's result; the NumPy function that runs it at once, if it is not to be recorded; and for each of
# the last two operands, its `_Scalars` unless it is an array. A rule without a form leaves the work to `rules.apply`.
_Rule = tuple[Any, Any, Any, Any]
_GENERAL = None, None, None, None

# Rules by op, then by each operand's form or Python type. Nested dicts answer in a quarter of the time of `lru_cache`.
_known: dict[str, dict[Any, Any]] = {}
_learnt = count(1)


def _in_numpy(op: str, types: tuple[OperandType, ...], inputs: tuple[DType, ...]) -> Any:
    """A NumPy function that takes these operands as they are, or None."""
    function = numpy_ops.function(op, inputs[-1].kind)
    if op == "pow":
        return operator.pow if types[1] is int and inputs[0].kind == "f" else None
    return function if isinstance(function, np.ufunc) or op == "where" else None


def _derive(op: str, operands: tuple[Form | type, ...]) -> _Rule:
    forms = [x for x in operands if isinstance(x, Form)]
    if not forms or any(x not in (int, float, complex) for x in operands if not isinstance(x, Form)):
        return _GENERAL
    device, types = forms[0].device, tuple([x.dtype if isinstance(x, Form) else x for x in operands])
    (inputs, dtype), shape = OPS[op].signature(types), broadcast(op, *[form.shape for form in forms])
    if any(isinstance(x, Form) and (x.dtype != t or x.device is not device) for x, t in zip(operands, inputs)):
        return _GENERAL
    small, special = device is CPU and prod(shape) < FUSE_FROM, rules.applies(op, types)
    converters = [
        None if isinstance(x, Form) else _INTEGERS if special else _scalars(x, t, small)
        for x, t in zip(operands, inputs)
    ]
    left, right = converters[-2:] if len(operands) > 1 else (None, None)
    if small and (function := _in_numpy(op, types, inputs)):
        return form_of("buffer", None, shape, dtype, CPU), function, left, right
    if small or special or 0 in shape:
        return _GENERAL
    dispatch.check_fits(op, shape, dtype, device)
    return form_of(op, None, shape, dtype, device), None, left, right


def _learn(op: str, *operands: Any) -> _Rule:
    if not next(_learnt) % (1 << 14):
        _known.clear()
    kinds = tuple([x._form if type(x) is Array else type(x) for x in operands])
    table = _known.setdefault(op, {})
    for kind in kinds[:-1]:
        table = table.setdefault(kind, {})
    rule = table[kinds[-1]] = _derive(op, kinds)
    return rule


def _node(x: Array) -> Node | None:
    """None for an array whose memory may change behind our back."""
    if x._host is not None or (storage := x if x._base is None else x._base)._loans:
        return None
    return storage._node if x._window is None else access.node_of(x)


def unary(op: str, x: Any) -> Array:
    if type(x) is Array:
        try:
            rule = _known[op][x._form]
        except KeyError:
            rule = None
        form, function, _, _ = rule or _learn(op, x)
        if function is not None:
            if (a := x._host) is not None and current().shortcut:
                result = _new(Array)
                result._host = _asarray(_quiet().run(function, a), None, "C")
                result._form = form
                result._committed = x._committed
                return result
        elif form is not None and current().fuse != "never" and (a := _node(x)) is not None:
            return from_node(record_form(form, (a,)), x._committed)
    return rules.apply(op, x)


def binary(op: str, x1: Any, x2: Any, is_operator: bool = False) -> Array:
    try:
        rule = _known[op][x1._form if type(x1) is Array else type(x1)][x2._form if type(x2) is Array else type(x2)]
    except KeyError:
        rule = None
    form, function, left, right = rule or _learn(op, x1, x2)
    if function is not None:
        if left is not None:
            a, b, committed = left[x1], x2._host, x2._committed
        elif right is not None:
            a, b, committed = x1._host, right[x2], x1._committed
        else:
            a, b, committed = x1._host, x2._host, x1._committed or x2._committed
        if a is not None and b is not None and current().shortcut:
            values = _quiet().run(function, a, b)
            result = _new(Array)
            result._host = values if values.ndim == 1 else _asarray(values, None, "C")
            result._form = form
            result._committed = committed
            return result
    elif form is not None and current().fuse != "never":
        if left is None:
            a, committed = (
                x1._node if x1._host is None and x1._base is None and not x1._loans else _node(x1),
                x1._committed,
            )
        else:
            a, committed = left[x1], False
        if right is None:
            b = x2._node if x2._host is None and x2._base is None and not x2._loans else _node(x2)
            committed = committed or x2._committed
        else:
            b = right[x2]
        if a is not None and b is not None:
            result = _new(Array)
            result._node = record_form(form, (a, b))
            result._loans = ()
            result._host = result._base = result._window = None
            result._form = form.computed
            result._committed = committed
            return result
    if is_operator and not placement.is_operand(x2 if type(x1) is Array else x1):
        return NotImplemented  # type: ignore[no-any-return]
    if op == "pow" and type(x1) is Array and type(x2) is int and x2 == 2 and x1._form.dtype.kind != "b":
        return unary("square", x1)
    return rules.apply(op, x1, x2)


def where(condition: Any, x1: Any, x2: Any) -> Array:
    if type(condition) is Array:
        kind1, kind2 = x1._form if type(x1) is Array else type(x1), x2._form if type(x2) is Array else type(x2)
        try:
            rule = _known["where"][condition._form][kind1][kind2]
        except KeyError:
            rule = None
        form, function, left, right = rule or _learn("where", condition, x1, x2)
        if form is not None:
            committed = condition._committed or (left is None and x1._committed) or (right is None and x2._committed)
            if function is not None:
                c = condition._host
                a, b = x1._host if left is None else left[x1], x2._host if right is None else right[x2]
                if c is not None and a is not None and b is not None and current().shortcut:
                    return access.from_host(_asarray(function(c, a, b), None, "C"), committed, form)
            elif current().fuse != "never":
                c = _node(condition)
                a, b = _node(x1) if left is None else left[x1], _node(x2) if right is None else right[x2]
                if c is not None and a is not None and b is not None:
                    return from_node(record_form(form, (c, a, b)), committed)
    return rules.apply("where", condition, x1, x2)


def in_place(op: str, target: Any, other: Any) -> Array:
    x: Array = target
    try:
        rule = _known[op][x._form][other._form if type(other) is Array else type(other)]
    except KeyError:
        rule = None
    form, function, _, right = rule or _learn(op, x, other)
    if function is not None:
        a, b = x._host, other._host if right is None else right[other]
        direct = a is not None and b is not None and form is x._form and op != "pow"
        if direct and current().shortcut and a.flags.writeable:
            _quiet().run(function, a, b, a)
            return x
    elif form is not None and form.computed is x._form and x._host is x._window is None:
        b, storage = _node(other) if right is None else right[other], x._storage
        if b is not None and not storage._loans and current().fuse != "never":
            storage._node = record_form(form, (storage._node, b))
            return x
        del b  # a reference here would pass for a user's
    if not placement.is_operand(other):
        return NotImplemented  # type: ignore[no-any-return]
    return writing.update(op, x, binary(op, x, writing.beside(op, x, other)))
