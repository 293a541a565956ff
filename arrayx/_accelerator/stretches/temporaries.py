"""NumPy puts an operator's result in a large temporary, if it is sure that nothing else refers to that.

The result then has that array's memory order and dtype. And if it is the right factor of a product, the factors change
places, which changes how complex numbers round.
"""

import ast
from functools import cache
from math import prod
from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.stretches import terms
from arrayx._accelerator.stretches.trace import Trace
from arrayx._accelerator.stretches.values import NUMBERS, DType, Value, order_of

_REUSED_FROM = 256 << 10  # bytes


def in_numpys_order(trace: Trace, op: type, operands: list[Value], syntax: list[ast.expr]) -> list[Value]:
    """The operands as NumPy's loop gets them. `syntax` has their expressions."""
    may_reuse = [x.is_new and x.is_array and not isinstance(node, ast.Name) for x, node in zip(operands, syntax)]
    if len(operands) < 2 or not any(may_reuse):
        return operands
    left, right = operands
    is_numeric = all(x.is_array or x.kind in NUMBERS for x in operands)
    if is_numeric and left.dtype == right.dtype and left.dtype.char != right.dtype.char:
        raise Refusal("its operands have equal dtypes of different C types")
    if left.shape == right.shape != ():
        order = order_of(np.equal(left.miniature, right.miniature))
        if any(reused and order_of(x.miniature) != order for x, reused in zip(operands, may_reuse)):
            raise Refusal("its operands have different memory orders")
    if op is not ast.Mult or not may_reuse[1] or right.dtype.kind != "c" or left.shape not in ((), right.shape):
        return operands
    if not (left.is_array or left.kind in NUMBERS) or not right.shape:
        return operands
    is_left_reused = may_reuse[0] and left.dtype == right.dtype and left.shape == right.shape
    if is_left_reused and _is_unseen(left):
        return operands
    lengths = [terms.length(trace, right, axis) for axis in range(len(right.shape))]
    size = trace.scalar(" * ".join([f"{{{k}}}" for k in range(len(lengths))]), *lengths)
    least = _REUSED_FROM // right.dtype.itemsize
    is_large = prod(right.shape) >= least
    trace.require("{0} >= {1}" if is_large else "{0} < {1}", size, trace.constant(least))
    kind: Any = left.kind
    if not is_large or not _reuses(kind, left.dtype, len(left.shape) > 0, right.dtype):
        return operands
    if is_left_reused or not _is_unseen(right):
        raise Refusal("NumPy may swap its complex factors, which changes their rounding")
    for axis, length in enumerate(lengths if left.shape else ()):  # or the left one would be broadcast
        trace.require("{0} == {1}", terms.length(trace, left, axis), length)
    return [right, left]


def _is_unseen(value: Value) -> bool:
    return not value.is_named and getattr(value, "owns_memory", True)


@cache
def _reuses(kind: Any, dtype: DType, has_axes: bool, right_dtype: DType) -> bool:
    """Whether it does so on this system, for such a left factor."""
    length, addresses = _REUSED_FROM // right_dtype.itemsize, []
    left: Any = np.ones([length] * has_axes, dtype) if kind is np.ndarray else kind(1)

    def temporary() -> Any:
        made = np.zeros(length, right_dtype)
        addresses.append(made.__array_interface__["data"])
        return made

    return (left * temporary()).__array_interface__["data"] in addresses
