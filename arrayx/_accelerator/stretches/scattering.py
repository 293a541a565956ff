"""`ufunc.at` in a stretch. NumPy is quick at it only on a vector, so it is done on a flat copy of the target."""

from math import prod
from typing import Any

import numpy as np
from numpy import broadcast_to

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.stretches import arrays, masks
from arrayx._accelerator.stretches.trace import Trace
from arrayx._accelerator.stretches.values import Pack, Value

_SCATTERED_ELEMENT, _COPIED_ELEMENT = 6, 1.5  # nanoseconds


def apply_at(trace: Trace, function: Value, args: list[Value], keywords: arrays.Keywords) -> Value:
    if len(args) != 3 or keywords or function.example not in (np.add, np.subtract, np.multiply):
        raise Refusal("its `at` is not of a sum or a product")
    target, key, terms = args
    for value in args:
        trace.check_plain(value)
    parts = trace.items(key) if key.kind is tuple else [key]
    are_vectors = all(part.is_array and len(part.shape) == 1 and part.dtype == np.int64 for part in parts)
    if not target.is_array or not 0 < len(parts) <= len(target.shape) or not are_vectors:
        raise Refusal("its `at` is not at vectors of integers")
    if target.dtype.kind not in "if" or terms.dtype != target.dtype:
        raise Refusal("its `at` has to cast")
    masks.require_private(trace, target)  # since all its elements are written back
    inputs = trace.constant(_changed_copy), function, target, Pack(tuple, parts), terms
    changed = trace.call("{0}({1}, {2}, {3}, {4})", *inputs, example=np.empty(target.shape, target.dtype))
    moved = parts[0].shape[0] * prod(target.shape[len(parts) :]) * (len(target.shape) > 1)
    changed.saved = int(_SCATTERED_ELEMENT * moved - _COPIED_ELEMENT * prod(target.shape))
    if not arrays.store(trace, target, changed):
        raise Refusal("its `at` writes to an array in a way that does not fuse")
    return trace.constant(None)


def _changed_copy(function: np.ufunc, target: Any, key: tuple[Any, ...], terms: Any) -> Any:
    from arrayx._core.execute import gather

    changed = target.copy()
    places = key[0] if target.ndim == 1 else gather(np.arange(target.size).reshape(target.shape), key)
    function.at(changed.reshape(-1), places.reshape(-1), broadcast_to(terms, places.shape).reshape(-1))
    return changed
