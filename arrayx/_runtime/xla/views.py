"""Strided views as XLA slices, which fuse, rather than as gathers."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
from jax import lax

from arrayx._ir.shapes import Shape, c_strides
from arrayx._ir.view import View


class Recipe(NamedTuple):
    """How to cut a view out of its base. Where it starts is left to run time."""

    view: View  # with offset 0
    frame: Shape | None = None  # the base, reshaped so that the view is a slice; None if nothing serves
    lengths: Shape = ()  # of that slice
    steps: Shape = ()
    fixed_starts: Shape | None = None  # if the program is to know them after all
    is_indexed: bool = False  # whether the slice is said as an index for each element

    @property
    def start_count(self) -> int:
        return 1 if self.frame is None else 0 if self.fixed_starts is not None else len(self.frame)


@lru_cache(maxsize=4096)
def recipe(base: Shape, view: View, way: Literal["sliced", "fixed", "indexed"]) -> tuple[Recipe, Shape]:
    """The recipe, and the starts to run it with."""
    moving = [(n, s) for n, s in zip(view.shape, view.strides, strict=True) if s]
    ordered = View(tuple(n for n, _ in moving), tuple(s for _, s in moving), view.offset).ascending()
    runs = ordered.runs()
    bounds = [prod(base), *(stride for _, stride in runs[:-1]), 1]
    attempts = [(base, list(zip(ordered.shape, ordered.strides, strict=True))), (base, runs)]
    if all(outer % inner == 0 for outer, inner in zip(bounds, bounds[1:], strict=False)):
        attempts.append((tuple(outer // inner for outer, inner in zip(bounds, bounds[1:], strict=False)), runs))
    for frame, axes in attempts:
        if (fitted := _fit(frame, axes, ordered.offset)) is not None:
            found = Recipe(view._replace(offset=0), frame, *fitted[1:], is_indexed=way == "indexed")
            return (found._replace(fixed_starts=fitted[0]), ()) if way == "fixed" else (found, fitted[0])
    return gathered(view)


def gathered(view: View) -> tuple[Recipe, Shape]:
    """The recipe that serves any view, by the position of each element."""
    return Recipe(view._replace(offset=0)), (view.offset,)


def _fit(frame: Shape, axes: list[tuple[int, int]], offset: int) -> tuple[Shape, Shape, Shape] | None:
    """(starts, lengths, steps) of the slice of `frame` that has these (length, stride) axes, if any."""
    units = c_strides(frame)
    starts = tuple(offset // unit % size for unit, size in zip(units, frame, strict=True))
    lengths, steps = [1] * len(frame), [1] * len(frame)
    for length, stride in axes:
        axis = next(a for a, unit in enumerate(units) if unit <= stride)
        step, leftover = divmod(stride, units[axis])
        if leftover or lengths[axis] > 1 or starts[axis] + (length - 1) * step >= frame[axis]:
            return None
        lengths[axis], steps[axis] = length, step
    return starts, tuple(lengths), tuple(steps)


def _orientation(view: View) -> tuple[list[int], list[int]]:
    """The axes that move through memory, slowest first, and which of those run backwards."""
    moving = [axis for axis, n in enumerate(view.shape) if n > 1 and view.strides[axis]]
    order = sorted(moving, key=lambda axis: -abs(view.strides[axis]))
    return order, [k for k, axis in enumerate(order) if view.strides[axis] < 0]


def _spans(recipe: Recipe) -> Shape:
    return tuple((n - 1) * step + 1 for n, step in zip(recipe.lengths, recipe.steps, strict=True))


def _box(framed: Any, recipe: Recipe, starts: Sequence[Any]) -> Any:
    spans = _spans(recipe)
    if recipe.fixed_starts is not None:
        return lax.slice(framed, recipe.fixed_starts, [a + n for a, n in zip(recipe.fixed_starts, spans)])
    return framed if spans == recipe.frame else lax.dynamic_slice(framed, starts, spans, allow_negative_indices=False)


def positions(shape: Shape, strides: Sequence[int]) -> Any:
    """The position that `strides` reach at each index."""
    terms = [lax.broadcasted_iota(np.int64, shape, axis) * np.int64(s) for axis, s in enumerate(strides) if s]
    return sum(terms[1:], terms[0]) if terms else lax.full(shape, np.int64(0))


def _indices(recipe: Recipe, starts: Sequence[Any]) -> tuple[Any, ...]:
    places = [lax.broadcasted_iota(np.int64, recipe.lengths, axis) for axis in range(len(starts))]
    return tuple([start + place * np.int64(step) for start, place, step in zip(starts, places, recipe.steps)])


def _looked_up(framed: Any, indices: tuple[Any, ...]) -> Any:
    """A mesh adds up what each device finds, and to a zero, so the elements go as their bits."""
    if framed.dtype.kind == "c":
        return lax.complex(_looked_up(framed.real, indices), _looked_up(framed.imag, indices))
    if framed.dtype.kind in "biu":
        return framed.at[indices].get(mode="promise_in_bounds")
    bits = lax.bitcast_convert_type(framed, np.dtype(f"i{framed.dtype.itemsize}"))
    return lax.bitcast_convert_type(_looked_up(bits, indices), framed.dtype)


def read(base: Any, recipe: Recipe, starts: Sequence[Any]) -> Any:
    view = recipe.view
    if recipe.frame is None:
        return base.ravel().at[positions(view.shape, view.strides) + starts[0]].get(mode="clip")  # it may be padded
    framed = lax.reshape(base, recipe.frame)
    x = _looked_up(framed, _indices(recipe, starts)) if recipe.is_indexed else _box(framed, recipe, starts)
    if x.shape != recipe.lengths:
        x = lax.slice(x, (0,) * x.ndim, x.shape, recipe.steps)
    order, backwards = _orientation(view)
    x = lax.reshape(x, tuple(view.shape[axis] for axis in order))
    x = lax.transpose(lax.rev(x, backwards) if backwards else x, tuple(np.argsort(order).tolist()))
    return lax.broadcast_in_dim(x, view.shape, sorted(order))


def inlaid(x: Any, padding: Sequence[tuple[int, int, int]], background: Any) -> Any:
    """`x`, with `background` where `lax.pad` would have put padding. A mesh works that out with no communication."""
    inside = lax.full(x.shape, True)
    for axis, (low, high, gap) in enumerate(padding):
        if low or high or gap:
            place = lax.broadcasted_iota(np.int64, x.shape, axis) - np.int64(low)
            inside &= (place >= 0) & (place < x.shape[axis] - low - high)
            inside &= lax.rem(place, np.int64(gap + 1)) == 0 if gap else True
    return lax.select(inside, x, background)


def _spread(x: Any, padding: list[tuple[int, int, int]], background: Any) -> Any:
    """`x` padded out to the shape of `background`, which shows through."""
    return inlaid(lax.pad(x, np.zeros((), x.dtype), padding), padding, background)


def shifted(x: Any, edges: Sequence[tuple[int, int]]) -> Any:
    """With so many zeros before and after along each axis, or as many elements fewer."""
    if max(map(max, edges)) <= 0:
        return lax.slice(x, [-low for low, _ in edges], [n + high for n, (_, high) in zip(x.shape, edges)])
    return lax.pad(x, np.zeros((), x.dtype), [(*edge, 0) for edge in edges])


def write_padded(base: Any, view: View, start: Any, value: Any, wanted: Any) -> Any:
    """`write` where `wanted` is true. Each other element goes to a place of its own past the end."""
    nowhere = positions(view.shape, c_strides(view.shape)) + np.int64(base.size)
    places = lax.select(wanted, positions(view.shape, view.strides) + start, nowhere)
    return base.ravel().at[places].set(value, unique_indices=True, mode="drop").reshape(base.shape)


def write(base: Any, recipe: Recipe, starts: Sequence[Any], value: Any) -> Any:
    """`base`, with `value` in place of the view. `value` has the view's shape."""
    view = recipe.view
    if recipe.frame is None:
        where = base.ravel().at[positions(view.shape, view.strides) + starts[0]]
        return where.set(value, unique_indices=True, mode="promise_in_bounds").reshape(base.shape)
    order, backwards = _orientation(view)
    moving = sorted(order)
    x = lax.transpose(lax.reshape(value, tuple(view.shape[axis] for axis in moving)), [moving.index(a) for a in order])
    x = lax.reshape(lax.rev(x, backwards) if backwards else x, recipe.lengths)
    framed = lax.reshape(base, recipe.frame)
    if recipe.is_indexed:
        x = framed.at[_indices(recipe, starts)].set(x, unique_indices=True, mode="promise_in_bounds")
    elif recipe.fixed_starts is not None:
        edges = zip(recipe.fixed_starts, _spans(recipe), recipe.frame, recipe.steps)
        x = _spread(x, [(start, n - start - span, step - 1) for start, span, n, step in edges], framed)
    elif x.shape != _spans(recipe):
        x = _spread(x, [(0, 0, step - 1) for step in recipe.steps], _box(framed, recipe, starts))
    if x.shape != recipe.frame:
        x = lax.dynamic_update_slice(framed, x, starts, allow_negative_indices=False)
    return lax.reshape(x, base.shape)
