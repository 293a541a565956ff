"""The hottest path: elementwise ops on small `cpu` arrays, straight to a NumPy ufunc.

Everything here is an optimisation of `rules.apply`, and falls back to it.
"""

import operator
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from arrayx._api import placement, rules, writing
from arrayx._api.array import Array
from arrayx._backends.host import numpy_ops
from arrayx._backends.host.backend import FUSE_FROM
from arrayx._config.settings import current
from arrayx._ir.dtypes import QUIET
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


def unary(op: str, x: Any) -> Array:
    if type(x) is Array and (a := x._host) is not None and current().shortcut and (function := _DIRECT[op, a.dtype]):
        values = _quiet().run(function, a)
        result = _new(Array)
        result._host = values if values.ndim == 1 else _asarray(values, order="C")
        result._committed = x._committed
        return result
    return rules.apply(op, x)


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
    if is_operator and not placement.is_operand(x2 if type(x1) is Array else x1):
        return NotImplemented  # type: ignore[no-any-return]
    return rules.apply(op, x1, x2)


def where(condition: Any, x1: Any, x2: Any) -> Array:
    if type(condition) is type(x1) is type(x2) is Array and current().shortcut:
        c, a, b = condition._host, x1._host, x2._host
        if c is not None and a is not None and b is not None and c.shape == a.shape == b.shape and a.dtype == b.dtype:
            result = _new(Array)
            result._host = _asarray(np.where(c, a, b), order="C")
            result._committed = condition._committed or x1._committed or x2._committed
            return result
    return rules.apply("where", condition, x1, x2)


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
    return writing.update(op, x, rules.apply(op, x, writing.beside(op, x, other)))
