"""Elementwise cases that are said in other ops, once for all backends."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from arrayx._core import access, dispatch, placement
from arrayx._core.array import Array
from arrayx._core.dispatch import elementwise, type_of
from arrayx._ir import dtypes
from arrayx._ir.formulas.real_ops import FIXED_EXPONENTS
from arrayx._ir.ops import OPS, OperandType

_COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def apply(op: str, *values: Any) -> Array:
    """Apply an elementwise op to anything that users may pass."""
    operands = [x if type(x) in placement.PLAIN else placement.operand(x, op) for x in values]
    rule = _RULES.get(op)
    return rule(*operands) if rule else elementwise(op, *operands)


def applies(op: str, types: tuple[OperandType, ...]) -> bool:
    """Whether a rule could change what `op` does on operands of these types."""
    return op == "pow" or (op in _RULES and any(not isinstance(t, type) and t.kind in "biu" for t in types))


def _kind(x: Any) -> str:
    return x.dtype.kind if hasattr(x, "dtype") else ""


def _compare(op: str, x1: Any, x2: Any) -> Array:
    """Integers compare by value, even where no dtype holds both."""
    outcome = _COMPARISONS[op]
    for array, other, order in ((x1, x2, 1), (x2, x1, -1)):
        kind = _kind(array)
        if type(other) is int and kind and kind in "biu":
            limits = np.iinfo(dtypes.int64 if kind == "b" else array.dtype)
            if not limits.min <= other <= limits.max:
                return dispatch.fill(
                    array.shape, outcome(*(0, other)[::order]), dtypes.bool_, placement.where_to_run(op, [array])
                )
        elif kind == "i" and _kind(other) == "u" and other.dtype.itemsize == 8:
            array, other = placement.together(op, array, other)
            unsigned = elementwise(op, *(dispatch.cast(array, dtypes.uint64), other)[::order])
            return elementwise("where", elementwise("less", array, 0), outcome(*(-1, 0)[::order]), unsigned)
    return elementwise(op, x1, x2)


def _is_known_scalar(x: Any) -> bool:
    """Whether `x` is a 0-d array whose value costs nothing to read."""
    values = x._host if type(x) is Array else x
    return type(values) is np.ndarray and not values.ndim


def _pow(x: Any, exponent: Any) -> Array:
    dtype = OPS["pow"].signature((type_of(x), type_of(exponent))).output
    if dtype.kind == "i" and _kind(exponent) not in ("b", "u"):
        negative = exponent < 0
        if negative.any() if hasattr(negative, "any") else negative:
            raise ValueError("pow: expected no negative exponent of an integer; cast the base to a floating dtype")
    if dtype.kind == "f" and type(x) is Array and _is_known_scalar(exponent):
        x = placement.brought(dispatch.cast(x, dtype), *placement.where_to_run("pow", (x, exponent)))
        exponent = float(exponent)
    if type(exponent) in (int, float) and type(x) is Array:
        if exponent == 2:
            return elementwise("square", dispatch.cast(x, dtype))
        if exponent == 1:
            return access.copy(dispatch.cast(x, dtype))
        if exponent in FIXED_EXPONENTS:
            return elementwise("pow", x, exponent, param=float(exponent))
    return elementwise("pow", x, exponent)


def _unless_integral(op: str, x: Any) -> Array:
    x = placement.as_array(x, op)
    return access.copy(x) if x.dtype.kind in "biu" else elementwise(op, x)


_RULES: dict[str, Callable[..., Array]] = {
    "pow": _pow,
    **{op: partial(_compare, op) for op in _COMPARISONS},
    **{op: partial(_unless_integral, op) for op in ("round", "ceil", "floor", "trunc")},
}
