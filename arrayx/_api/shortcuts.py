"""The hottest paths: small `cpu` arrays straight to a ufunc, and other arrays straight to a node.

Everything here is an optimisation of `rules.apply`, and falls back to it.
"""

import operator
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from arrayx._api import access, dispatch, placement, rules, writing
from arrayx._api.access import from_storage
from arrayx._api.array import Array
from arrayx._api.placement import PLAIN
from arrayx._backends.host import numpy_ops
from arrayx._backends.host.backend import FUSE_FROM
from arrayx._config.settings import current
from arrayx._engine.record import record_form
from arrayx._engine.storage import Storage
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType, scalar
from arrayx._ir.node import Form, form_of
from arrayx._ir.ops import OPS
from arrayx._ir.shapes import Shape, broadcast

_WEAK = (int, float, complex)
_new, _quiet, _asarray = object.__new__, QUIET.copy, np.asarray


class _Direct(dict[tuple[Any, ...], Any]):
    """For an op and its operands' types, a NumPy function that needs no casts around it, or None."""

    def __missing__(self, key: tuple[Any, ...]) -> Any:
        op, *types = key
        inputs, _ = OPS[op].signature(tuple(types))
        function: Any = numpy_ops.function(op, inputs[-1].kind)
        if op == "pow" and types[1] is int and inputs[0].kind == "f":
            function = operator.pow
        elif not isinstance(function, np.ufunc) or op == "pow":
            function = None
        exact_types = all(
            isinstance(given, type) or given == wanted for given, wanted in zip(types, inputs, strict=True)
        )
        self[key] = function if exact_types else None
        return self[key]


_DIRECT = _Direct()


@lru_cache(maxsize=1024)
def _stays_small(op: str, *shapes: Shape) -> bool:
    return prod(broadcast(op, *shapes)) < FUSE_FROM


@lru_cache(maxsize=4096)
def _rule(op: str, *operands: Any) -> tuple[Form, list[tuple[int, DType]]] | None:
    """The form of the result, and the dtype for each Python scalar. None if the general path is needed."""
    forms = [x for x in operands if type(x) is Form]
    types = tuple([x.dtype if type(x) is Form else x for x in operands])
    if not forms or any(form.device is not forms[0].device for form in forms) or rules.applies(op, types):
        return None
    (inputs, dtype), shape = OPS[op].signature(types), broadcast(op, *[form.shape for form in forms])
    device, scalars = forms[0].device, [(k, inputs[k]) for k, x in enumerate(operands) if type(x) is not Form]
    if any(type(x) is Form and x.dtype != wanted for x, wanted in zip(operands, inputs)):
        return None
    if prod(shape) < (FUSE_FROM if device is CPU else 1):
        return None
    dispatch.check_fits(op, shape, dtype, device)
    return form_of(op, None, shape, dtype, device), scalars


def _recorded(op: str, *operands: Any) -> Array:
    inputs, kinds, committed = [], [], False
    for x in operands:
        if type(x) is Array and x._host is None and not (storage := x._storage).loans:
            node = storage.node if x._window is None else access.node_of(x)
            inputs.append(node)
            kinds.append(node.form.computed)
            committed |= x._committed
        elif type(x) in _WEAK:
            inputs.append(x)
            kinds.append(type(x))
        else:
            break
    else:
        if (rule := _rule(op, *kinds)) is not None and current().fuse != "never":
            for position, dtype in rule[1]:
                inputs[position] = scalar(inputs[position], dtype)
            return from_storage(Storage(record_form(rule[0], tuple(inputs))), committed)
    return rules.apply(op, *operands)


def unary(op: str, x: Any) -> Array:
    if type(x) is Array and (a := x._host) is not None and current().shortcut and (function := _DIRECT[op, a.dtype]):
        values = _quiet().run(function, a)
        result = _new(Array)
        result._host = values if values.ndim == 1 else _asarray(values, order="C")
        result._committed = x._committed
        return result
    return _recorded(op, x)


def binary(op: str, x1: Any, x2: Any, is_operator: bool = False) -> Array:
    function = None
    if type(x1) is Array:
        if (a := x1._host) is not None:
            committed = x1._committed
            if type(x2) is Array:
                b = x2._host
                if b is not None and (a.shape == b.shape or _stays_small(op, a.shape, b.shape)):
                    function, committed = _DIRECT[op, a.dtype, b.dtype], committed or x2._committed
            elif type(x2) in _WEAK:
                b, function = x2, _DIRECT[op, a.dtype, type(x2)]
    elif type(x2) is Array and type(x1) in _WEAK and (b := x2._host) is not None:
        a, function, committed = x1, _DIRECT[op, type(x1), b.dtype], x2._committed
    if function is not None and current().shortcut:
        values = _quiet().run(function, a, b)
        result = _new(Array)
        result._host = values if values.ndim == 1 else _asarray(values, order="C")
        result._committed = committed
        return result
    if (
        is_operator
        and (type(x1) not in PLAIN or type(x2) not in PLAIN)
        and not placement.is_operand(x2 if type(x1) is Array else x1)
    ):
        return NotImplemented  # type: ignore[no-any-return]
    if op == "pow" and type(x2) is int and x2 == 2 and type(x1) is Array and x1.dtype.kind != "b":
        return _recorded("square", x1)
    return _recorded(op, x1, x2)


def where(condition: Any, x1: Any, x2: Any) -> Array:
    if type(condition) is type(x1) is type(x2) is Array and current().shortcut:
        c, a, b = condition._host, x1._host, x2._host
        if c is not None and a is not None and b is not None and c.shape == a.shape == b.shape and a.dtype == b.dtype:
            result = _new(Array)
            result._host = _asarray(np.where(c, a, b), order="C")
            result._committed = condition._committed or x1._committed or x2._committed
            return result
    return _recorded("where", condition, x1, x2)


def in_place(op: str, x: Array, other: Any) -> Array:
    if (a := x._host) is not None and op != "pow" and current().shortcut and a.flags.writeable:
        function = None
        if type(other) is Array:
            if (b := other._host) is not None and b.shape == a.shape and b.dtype == a.dtype:
                function = _DIRECT[op, a.dtype, a.dtype]
        elif type(other) is float and a.dtype.kind == "f":
            b, function = other, _DIRECT[op, a.dtype, float]
        if function is not None:
            _quiet().run(function, a, b, a)
            return x
    if not placement.is_operand(other):
        return NotImplemented  # type: ignore[no-any-return]
    return writing.update(op, x, _recorded(op, x, writing.beside(op, x, other)))
