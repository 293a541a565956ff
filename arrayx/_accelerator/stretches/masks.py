"""Writes under a mask as one pass, which computes every element and stores the old value where the mask is false.

There the operands are 1, which few operations object to. If one does, CPython does the statement after all.
"""

from typing import Any

import numpy as np

from arrayx._accelerator.failures import Refusal, is_alone
from arrayx._accelerator.stretches import terms
from arrayx._accelerator.stretches.trace import Trace, original
from arrayx._accelerator.stretches.values import DType, Node, Term, Value, is_in_numpys_memory
from arrayx._ir.ops import NUMPY_LOOP, REDUCTIONS

_SELECTING = 2500  # nanoseconds that NumPy takes for a selection, and
_SELECTING_ONE = 1  # for each element that it looks at
_CHEAP_LOOPS = [NUMPY_LOOP + name for name in ("multiply", "square", "maximum", "minimum")]


def is_private(array: Any) -> bool:
    """Whether nothing else can be writing to its memory, so that an element may be written back unchanged."""
    return is_alone() and is_in_numpys_memory(array)


def is_mask(value: Value) -> bool:
    return value.is_array and value.dtype == terms.BOOL and terms.is_operand(value)


def or_one(trace: Trace, mask: Value, part: Value | Term) -> Term:
    return terms.mapped("where", part.dtype, original(mask), part, terms.cast(trace.constant(True), part.dtype))


def require_private(trace: Trace, target: Value) -> None:
    if not (target.is_guess or is_private(target.example)):
        raise Refusal("it writes to a part of memory that other threads or processes may be writing to")
    if not isinstance(target, Node):
        trace.require("{0}({1})", trace.constant(is_private), target)


def or_old(trace: Trace, mask: Value, new: Value | Term, target: Value) -> Term:
    require_private(trace, target)
    return terms.mapped("where", target.dtype, original(mask), terms.cast(new, target.dtype), original(target))


class Selection:
    """The tracing of one right side, in which `x[mask]` stands for all of `x`."""

    def __init__(self, trace: Trace, mask: Value) -> None:
        self._trace, self.mask = trace, mask
        self._start, self._measured = len(trace.lines), len(trace.measured)
        self._whole: set[Value] = set()

    def of(self, array: Value) -> Value:
        if not array.is_array or array.shape != self.mask.shape or not terms.is_operand(array):
            raise Refusal("its mask has another shape")
        term, saved = (
            or_one(self._trace, self.mask, original(array)),
            _SELECTING + _SELECTING_ONE * np.prod(array.shape),
        )
        node = self._trace.node(term, np.ascontiguousarray(array.miniature), "{0}", (array,), int(saved))
        self._whole.add(node)
        return node

    def check(self, value: Value, dtype: DType) -> None:
        """That it has come from selections and scalars alone, by cheap elementwise work."""
        trace, whole = self._trace, self._whole
        for line in trace.lines[self._start :]:
            if line not in whole and not whole.isdisjoint(line.needs):
                is_cheap = isinstance(line, Node) and _is_cheap(line.term)
                if not is_cheap or any(leaf.is_array and leaf not in whole for leaf in line.needs):
                    raise Refusal("it does more with a selection than arithmetic")
                whole.add(line)
        if not whole.isdisjoint(trace.measured[self._measured :]):
            raise Refusal("it does more with a selection than arithmetic")
        if not terms.can_assign(value, dtype) or (value.is_array and value not in whole):
            raise Refusal("it assigns something else than selections and scalars under a mask")


def _is_cheap(term: Term) -> bool:
    is_dear = (
        term.op in REDUCTIONS or term.op == "concat" or (term.op.startswith(NUMPY_LOOP) and term.op not in _CHEAP_LOOPS)
    )
    return not is_dear and all(_is_cheap(arg) for arg in term.args if isinstance(arg, Term))
