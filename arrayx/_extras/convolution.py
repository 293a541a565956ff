"""Convolutions and reductions over windows, said in views, elementwise ops and matrix products."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from arrayx._core import dispatch, engine, placement, views, writing
from arrayx._core.engine import Array
from arrayx._extras import combining
from arrayx._ir.shapes import Shape, as_int, as_ints
from arrayx._ir.view import View
from arrayx._standard import manipulation, products

Steps = int | Sequence[int]
Padding = Literal["valid", "same"] | Sequence[tuple[int, int]]

_DIRECT_UP_TO = 8  # positions of a window that are combined in one pass
_PATCH_ELEMENTS = 1 << 24  # that a convolution copies out at a time


class _Axis(NamedTuple):
    """How windows lie along one axis, once it is padded."""

    size: int
    dilation: int
    stride: int
    padding: tuple[int, int]
    windows: int


def _positive(caller: str, what: str, values: Steps, rank: int) -> Shape:
    found = as_ints(values, caller, what)
    found = found if np.ndim(values) else found * rank
    if len(found) != rank or min(found, default=1) < 1:
        raise ValueError(f"{caller}: expected 1 or {rank} positive integers for {what}, got {values}")
    return found


def _axes(caller: str, shape: Shape, window: Steps, strides: Steps, padding: Padding, dilation: Steps) -> list[_Axis]:
    rank, rule = len(shape), padding.lower() if isinstance(padding, str) else None
    pairs = [] if rule or not isinstance(padding, Iterable) else [as_ints(pair, caller, "padding") for pair in padding]
    if rule not in ("valid", "same") and (len(pairs) != rank or any(len(p) != 2 or min(p) < 0 for p in pairs)):
        raise ValueError(
            f"{caller}: expected padding 'valid', 'same' or {rank} (low, high) pairs, none negative, got {padding!r}"
        )
    given = {"the window": window, "dilation": dilation, "strides": strides}
    axes = []
    for k, (size, gap, stride) in enumerate(zip(*[_positive(caller, *item, rank) for item in given.items()])):
        length, reach = shape[k], (size - 1) * gap + 1
        missing = max((-(-length // stride) - 1) * stride + reach - length, 0) if rule == "same" else 0
        before, after = pairs[k] if pairs else (missing // 2, missing - missing // 2)
        axes.append(_Axis(size, gap, stride, (before, after), max((before + length + after - reach) // stride + 1, 0)))
    return axes


def _padded(x: Array, axis: int, widths: tuple[int, int], value: Array) -> Array:
    before, after = (views.broadcast(value, (*x.shape[:axis], n, *x.shape[axis + 1 :])) for n in widths)
    return manipulation.concat([before, x, after], axis=axis) if any(widths) else x


def _fold(fn: Callable[[Array, Array], Array], x: Array, axis: int, along: _Axis) -> Array:
    """Combine each window along one axis, in order."""
    size, gap, stride, _, windows = along

    def members(k: int) -> Array:
        return views.along(x, axis, slice(k * gap, k * gap + (windows - 1) * stride + 1, stride))

    if size <= _DIRECT_UP_TO:
        total, done = members(0), 1
    else:  # a window is half as many pairs, so a long one takes few passes
        pairs = fn(views.along(x, axis, slice(-gap)), views.along(x, axis, slice(gap, None)))
        total, done = _fold(fn, pairs, axis, along._replace(size=size // 2, dilation=2 * gap)), size - size % 2
    for k in range(done, size):
        total = fn(total, members(k))
    return total


def reduce_window(
    fn: Callable[[Array, Array], Array],
    x: Array,
    init: Any,
    window: Steps,
    /,
    *,
    strides: Steps = 1,
    padding: Padding = "valid",
    dilation: Steps = 1,
) -> Array:
    """Combine the elements of each window, in C order, with an associative and elementwise `fn`.

    `init` is an identity of `fn`, and fills the padding. A single integer stands for every axis.
    """
    x = placement.as_array(x, "reduce_window")
    axes = _axes("reduce_window", x.shape, window, strides, padding, dilation)
    combining.trace("reduce_window", fn, [x.dtype], None)  # for its checks
    start = writing.fitted("reduce_window", dispatch.empty((), x.dtype, dispatch.place_of(x)), init, ())
    if 0 in (shape := tuple([along.windows for along in axes])):
        return dispatch.empty(shape, x.dtype, dispatch.place_of(x))
    for axis in reversed(range(x.ndim)):
        x = _fold(fn, _padded(x, axis, axes[axis].padding, start), axis, axes[axis])
    return engine.copy(x)


def _spread(x: Array, factors: Shape) -> Array:
    """`x` with zeros between the elements of its spatial axes."""
    if set(factors) <= {1}:
        return x
    lengths = [max((n - 1) * factor + 1, 0) for n, factor in zip(x.shape[2:], factors, strict=True)]
    spread = dispatch.fill((*x.shape[:2], *lengths), 0, x.dtype, dispatch.place_of(x))
    writing.assign(engine.basic_view(spread, (..., *[slice(None, None, factor) for factor in factors])), x)
    return spread


def _patches(x: Array, axes: Sequence[_Axis]) -> Array:
    """A view of shape (batch, channels, *window, *positions)."""

    def change(view: View) -> View:
        steps = list(zip(view.strides[2:], axes, strict=True))
        strides = (*view.strides[:2], *[s * a.dilation for s, a in steps], *[s * a.stride for s, a in steps])
        return View((*view.shape[:2], *[a.size for a in axes], *[a.windows for a in axes]), strides, view.offset)

    return views.restride(x, change)


def convolve(
    x: Array,
    kernel: Array,
    /,
    *,
    strides: Steps = 1,
    padding: Padding = "valid",
    dilation: Steps = 1,
    input_dilation: Steps = 1,
    groups: int = 1,
) -> Array:
    """Slide `kernel`, of shape (outputs, channels / groups, *window), over `x`, of shape (batch, channels, *space).

    As in XLA and neural networks, the kernel is not flipped. `dilation` spaces out the kernel's
    elements, and `input_dilation` those of `x`.
    """
    x, kernel = products.promoted("convolve", x, kernel)
    groups = as_int(groups, "convolve", "groups")
    if (
        x.ndim < 3
        or kernel.ndim != x.ndim
        or groups < 1
        or kernel.shape[0] % groups
        or x.shape[1] != groups * kernel.shape[1]
    ):
        raise ValueError(
            f"convolve: expected shapes (batch, channels, *space) and (outputs, channels / groups, *window) "
            f"that split into {groups} group(s), got {x.shape} and {kernel.shape}; add missing axes with [None, None]"
        )
    x = _spread(x, _positive("convolve", "input_dilation", input_dilation, x.ndim - 2))
    axes = _axes("convolve", x.shape[2:], kernel.shape[2:], strides, padding, dilation)
    batch, outputs, positions = x.shape[0], kernel.shape[0], tuple([along.windows for along in axes])
    if 0 in (batch, outputs, *positions, x.shape[1]):
        return dispatch.fill((batch, outputs, *positions), 0, x.dtype, dispatch.place_of(x))
    for axis, along in enumerate(axes, 2):
        x = _padded(x, axis, along.padding, dispatch.fill((), 0, x.dtype, dispatch.place_of(x)))
    patches, terms = _patches(x, axes), prod(kernel.shape[1:])
    weights = views.reshape(kernel, (groups, outputs // groups, terms))
    rows, parts = max(_PATCH_ELEMENTS * positions[0] // patches.size, 1), []
    for start in range(0, positions[0], rows):
        part = views.along(patches, x.ndim, slice(start, start + rows))
        product = products.matmul(weights, manipulation.reshape(part, (batch, groups, terms, -1), copy=True))
        parts.append(manipulation.reshape(product, (batch, outputs, -1, *positions[1:])))
    return manipulation.concat(parts, axis=2) if len(parts) > 1 else parts[0]
