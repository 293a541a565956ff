"""Padding and sliding windows, which rolling computations are made of."""

from typing import Any, Literal

import numpy as np

from arrayx._core import dispatch, engine, placement, views
from arrayx._core.engine import Array
from arrayx._ir.shapes import Axes, as_axis, as_ints, as_shape
from arrayx._ir.view import View
from arrayx._standard import creation, elementwise, indexing, manipulation

PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def _pairs(value: Any, ndim: int, what: str) -> Any:
    if type(value) in (int, float):
        return [(value, value)] * ndim
    try:
        return np.broadcast_to(np.asarray(value, object), (ndim, 2)).tolist()
    except ValueError:
        raise ValueError(f"pad: expected {what} as one value, a pair, or {ndim} pairs, got {value!r}") from None


def _ends(length: int, before: int, after: int, mode: str) -> tuple[slice, slice]:
    """What is joined on at each end, if that is shorter than the axis."""
    if mode == "wrap":
        return slice(length - before, length), slice(after)
    if mode == "edge":
        return slice(1), slice(-1, None)
    skip = mode == "reflect"
    return slice(before + skip - 1, 0 if skip else None, -1), slice(-1 - skip, -1 - skip - after, -1)


def _sources(position: Array, length: int, mode: str) -> Array:
    """The element that each position, counted from the start of the old axis, repeats."""
    if mode == "edge" or length == 1:
        return elementwise.clip(position, 0, length - 1)
    if mode == "wrap":
        return position % length
    folded = position % (2 * length - 2 * (mode == "reflect"))
    return elementwise.minimum(folded, 2 * length - 1 - (mode == "reflect") - folded)


def pad(
    x: Array,
    pad_width: Any,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: Any = 0,
) -> Array:
    """Lengthen each axis at both ends. `pad_width` is a number, a (before, after) pair, or a pair for each axis."""
    x = placement.as_array(x, "pad")
    if mode not in PAD_MODES:
        raise ValueError(f"pad: expected one of the modes {', '.join(PAD_MODES)}, got {mode!r}")
    fills, place, given = _pairs(constant_values, x.ndim, "constant_values"), dispatch.place_of(x), x
    for axis, widths in enumerate(_pairs(pad_width, x.ndim, "pad_width")):
        (before, after), length = as_shape(tuple(widths), "pad"), x.shape[axis]
        if not before + after:
            continue
        shapes = [(*x.shape[:axis], width, *x.shape[axis + 1 :]) for width in (before, after)]
        if mode == "constant":
            ends = [creation.filled("pad", shape, value, x.dtype, place) for shape, value in zip(shapes, fills[axis])]
        elif max(before, after) < length:
            ends = [views.along(x, axis, piece) for piece in _ends(length, before, after, mode)]
            if mode == "edge":
                ends = [views.broadcast(end, shape) for end, shape in zip(ends, shapes)]
        elif length:
            position = dispatch.iota((before + length + after,), place) - before
            x = indexing.gather(x, _sources(position, length, mode), axis)
            continue
        else:
            raise ValueError(f"pad: expected elements to repeat along axis {axis}, got shape {x.shape}")
        x = manipulation.concat([ends[0]] * (before > 0) + [x] + [ends[1]] * (after > 0), axis=axis)
    return engine.copy(x) if x is given else x


def sliding_window_view(x: Array, window_shape: int | tuple[int, ...], axis: Axes = None) -> Array:
    """A read-only view of every window, whose own axes come last."""
    caller = "sliding_window_view"
    x, windows = placement.as_array(x, caller), as_shape(window_shape, caller)
    axes = range(x.ndim) if axis is None else [as_axis(a, x.ndim, caller) for a in as_ints(axis, caller, "axis")]
    shape = list(x.shape)
    for a, window in zip(axes, windows):
        shape[a] -= window - 1
    if len(axes) != len(windows) or any(shape[a] < 1 for a in axes):
        raise ValueError(
            f"{caller}: expected a window that fits each of the axes {tuple(axes)} of {x.shape}, got {windows}"
        )
    return views.restride(x, lambda v: View((*shape, *windows), (*v.strides, *(v.strides[a] for a in axes)), v.offset))
