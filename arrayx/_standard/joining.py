"""The three ways to `concat` and `stack`: NumPy at once, kernels that write the parts in place, or a library call."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from arrayx._config.settings import current
from arrayx._core import access, dispatch
from arrayx._core.array import Array
from arrayx._core.evaluate import evaluate
from arrayx._core.storage import assembled
from arrayx._ir.node import Form, form_of
from arrayx._ir.view import View
from arrayx._runtime.base import MutableBackend
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host.backend import FUSE_FROM

_MOST_FUSED = 8  # parts; each may take a launch, where a library joins any number in one


def by_numpy(function: Callable[..., np.ndarray], arrays: Sequence[Any], axis: Any) -> Array | None:
    """NumPy's `concatenate` or `stack`, if the arrays and the result are small and on `cpu`, and all is well."""
    if type(arrays) not in (list, tuple):
        return None
    values, size, committed = [], 0, False
    for x in arrays:
        if type(x) is not Array or x._host is None or x._form.dtype is not arrays[0]._form.dtype:
            return None
        values.append(x._host)
        size += x._form.size
        committed = committed or x._committed
    if size >= FUSE_FROM or not current().shortcut:
        return None
    try:
        return access.from_host(np.asarray(function(values, axis), None, "C"), committed)
    except (ValueError, TypeError):
        return None


@lru_cache(maxsize=1024)
def _places(name: str, forms: tuple[Form, ...], axis: int) -> tuple[Form, list[View]]:
    """The result's form, and each part's view of it."""
    first, stacks = forms[0], name == "stack"
    lengths = [1 if stacks else form.shape[axis] for form in forms]
    shape = (*first.shape[:axis], sum(lengths), *first.shape[axis + (not stacks) :])
    dispatch.check_fits(name, shape, first.dtype, first.device)
    views, start = [], 0
    for length in lengths:
        index = start if stacks else slice(start, start + length)
        views.append(View.whole(shape).select([*[slice(None)] * axis, index]))
        start += length
    return form_of("buffer", None, shape, first.dtype, first.device), views


def join(name: str, parts: list[Array], axis: int) -> Array:
    """Do `concat` or `stack` on arrays that fit together, have one dtype and device, and are not empty."""
    if len(parts) <= _MOST_FUSED and isinstance(backend_of(parts[0].device), MutableBackend):
        form, views = _places(name, tuple([x._form for x in parts]), axis)
        if not access.runs_in_numpy(form.device, form.size // len(parts)):
            # The bases of views must be stored anyway. Doing that first frees their inputs before the result is made.
            evaluate([x._storage._node for x in parts if x._host is None and x._window is not None])
            node = assembled(form, [(view, access.node_of(x)) for view, x in zip(views, parts)])
            return access.from_node(node, parts[0]._committed)
    return dispatch.call(name, *parts, axis=axis)[0]
