"""The hottest paths: small `cpu` arrays straight to a ufunc, and other arrays straight to a node.

Everything here is an optimisation of `rules.apply`, and falls back to it. A Python call costs a tenth of a
whole operation, which is why these functions repeat a few lines instead of sharing them.
"""

import operator
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from arrayx._api import access, dispatch, placement, rules, writing
from arrayx._api.access import from_node
from arrayx._api.array import Array
from arrayx._backends.host import numpy_ops
from arrayx._backends.host.backend import FUSE_FROM
from arrayx._config.settings import current
from arrayx._engine.record import record_form
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType, scalar
from arrayx._ir.node import Form, form_of
from arrayx._ir.ops import OPS, OperandType
from arrayx._ir.shapes import broadcast

_new, _quiet, _asarray = object.__new__, QUIET.copy, np.asarray

# The form of an op's result, and either the NumPy function that runs it at once, or its inputs' dtypes for a node.
_Rule = tuple[Any, Any, Any]
_GENERAL = None, None, None
# By op, and each operand's form or Python type. A plain dict answers in half the time of `lru_cache`.
_known: dict[tuple[Any, ...], _Rule] = {}


@lru_cache(maxsize=4096, typed=True)
def _nonzero_scalar(value: int | float, dtype: DType) -> np.generic:
    return scalar(value, dtype)


def _input(x: Any, dtype: DType) -> Any:
    """An operand as a node's input. None for an array whose memory may change behind our back."""
    if type(x) is not Array:  # as keys of a cache, zeros of either sign are equal
        return _nonzero_scalar(x, dtype) if x and type(x) is not complex else scalar(x, dtype)
    if x._host is not None or (storage := x._storage).loans:
        return None
    return storage.node if x._window is None else access.node_of(x)


def _in_numpy(op: str, types: tuple[OperandType, ...], inputs: tuple[DType, ...]) -> Any:
    """A NumPy function that takes these operands as they are, or None."""
    function = numpy_ops.function(op, inputs[-1].kind)
    if op == "pow":
        return operator.pow if types[1] is int and inputs[0].kind == "f" else None
    return function if isinstance(function, np.ufunc) or op == "where" else None


def _derive(op: str, *operands: Form | type) -> _Rule:
    forms = [x for x in operands if isinstance(x, Form)]
    if not forms or any(x not in (int, float, complex) for x in operands if not isinstance(x, Form)):
        return _GENERAL
    device, types = forms[0].device, tuple([x.dtype if isinstance(x, Form) else x for x in operands])
    (inputs, dtype), shape = OPS[op].signature(types), broadcast(op, *[form.shape for form in forms])
    if any(isinstance(x, Form) and (x.dtype != t or x.device is not device) for x, t in zip(operands, inputs)):
        return _GENERAL
    if device is CPU and prod(shape) < FUSE_FROM:
        return form_of("buffer", None, shape, dtype, CPU), _in_numpy(op, types, inputs), None
    if 0 in shape or rules.applies(op, types):
        return _GENERAL
    dispatch.check_fits(op, shape, dtype, device)
    return form_of(op, None, shape, dtype, device), None, inputs


def _learn(key: tuple[Any, ...]) -> _Rule:
    if len(_known) > 1 << 14:
        _known.clear()
    rule = _known[key] = _derive(*key)
    return rule


def unary(op: str, x: Any) -> Array:
    if type(x) is Array:
        form, function, dtypes = _known.get(key := (op, x._form)) or _learn(key)
        if function is not None:
            if (a := x._host) is not None and current().shortcut:
                result = _new(Array)
                result._host = _asarray(_quiet().run(function, a), None, "C")
                result._form = form
                result._committed = x._committed
                return result
        elif dtypes is not None and current().fuse != "never" and (a := _input(x, dtypes[0])) is not None:
            return from_node(record_form(form, (a,)), x._committed)
    return rules.apply(op, x)


def binary(op: str, x1: Any, x2: Any, is_operator: bool = False) -> Array:
    key: tuple[Any, ...]
    if type(x1) is Array:
        a = x1._host
        if type(x2) is Array:
            key, b, committed = (op, x1._form, x2._form), x2._host, x1._committed or x2._committed
        else:
            key, b, committed = (op, x1._form, type(x2)), x2, x1._committed
    elif type(x2) is Array:
        a = x1
        key, b, committed = (op, type(x1), x2._form), x2._host, x2._committed
    else:
        return rules.apply(op, x1, x2)
    form, function, dtypes = _known.get(key) or _learn(key)
    if function is not None:
        if a is not None and b is not None and current().shortcut:
            values = _quiet().run(function, a, b)
            result = _new(Array)
            result._host = values if values.ndim == 1 else _asarray(values, None, "C")
            result._form = form
            result._committed = committed
            return result
    elif dtypes is not None and current().fuse != "never":
        a, b = _input(x1, dtypes[0]), _input(x2, dtypes[1])
        if a is not None and b is not None:
            return from_node(record_form(form, (a, b)), committed)
    if is_operator and not placement.is_operand(x2 if type(x1) is Array else x1):
        return NotImplemented  # type: ignore[no-any-return]
    if op == "pow" and type(x2) is int and x2 == 2 and x1._form.dtype.kind != "b":
        return unary("square", x1)
    return rules.apply(op, x1, x2)


def where(condition: Any, x1: Any, x2: Any) -> Array:
    if type(condition) is Array:
        kind1, kind2 = x1._form if type(x1) is Array else type(x1), x2._form if type(x2) is Array else type(x2)
        form, function, dtypes = _known.get(key := ("where", condition._form, kind1, kind2)) or _learn(key)
        committed = condition._committed or getattr(x1, "_committed", False) or getattr(x2, "_committed", False)
        if function is not None:
            c = condition._host
            a = x1._host if type(x1) is Array else _input(x1, form.dtype)
            b = x2._host if type(x2) is Array else _input(x2, form.dtype)
            if c is not None and a is not None and b is not None and current().shortcut:
                return access.from_host(_asarray(function(c, a, b), None, "C"), committed)
        elif dtypes is not None and current().fuse != "never":
            c, a, b = _input(condition, dtypes[0]), _input(x1, dtypes[1]), _input(x2, dtypes[2])
            if c is not None and a is not None and b is not None:
                return from_node(record_form(form, (c, a, b)), committed)
    return rules.apply("where", condition, x1, x2)


def in_place(op: str, target: Any, other: Any) -> Array:
    x: Array = target
    kind, b = (other._form, other._host) if type(other) is Array else (type(other), other)
    form, function, dtypes = _known.get(key := (op, x._form, kind)) or _learn(key)
    if function is not None:
        direct = (a := x._host) is not None and b is not None and form is x._form and op != "pow"
        if direct and current().shortcut and a.flags.writeable:
            _quiet().run(function, a, b, a)
            return x
    elif dtypes is not None and form.computed is x._form and x._host is x._window is None and not x._storage.loans:
        x._storage.node = binary(op, x, other)._storage.node
        return x
    if not placement.is_operand(other):
        return NotImplemented  # type: ignore[no-any-return]
    return writing.update(op, x, binary(op, x, writing.beside(op, x, other)))
