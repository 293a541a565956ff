"""Manipulation functions."""

from collections.abc import Sequence
from math import prod
from typing import Any

from arrayx._core import dispatch, engine, faults, placement, views
from arrayx._core.engine import Array
from arrayx._core.native import native
from arrayx._ir import dtypes
from arrayx._ir.device import CPU
from arrayx._ir.shapes import Axes, Shape, as_axes, as_axis, as_ints, as_shape, broadcast, broadcasts_to
from arrayx._standard import indexing

_BACKWARDS = slice(None, None, -1)
_SHORTEST_ROW = 64  # elements for each index, from which making the indices costs next to nothing
_MOST_TILES = 8  # that are read in place as the pieces of a concatenation


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Views of the arrays in their common shape. Those that had to stretch are read-only."""
    found = [placement.as_array(x, "broadcast_arrays") for x in arrays]
    shape = broadcast("broadcast_arrays", *[x.shape for x in found])
    return tuple([x if x.shape == shape else views.broadcast(x, shape) for x in found])


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that arrays of these shapes broadcast to."""
    return broadcast("broadcast_shapes", *[as_shape(shape, "broadcast_shapes") for shape in shapes])


def broadcast_to(x: Array, /, shape: Shape) -> Array:
    """A read-only view of `x`, stretched to `shape`."""
    x, shape = placement.as_array(x, "broadcast_to"), as_shape(shape, "broadcast_to")
    if not broadcasts_to(x.shape, shape):
        raise ValueError(f"broadcast_to: expected a shape that {x.shape} broadcasts to, got {shape}")
    return views.broadcast(x, shape)


def _gathered(caller: str, arrays: Sequence[Array]) -> list[Array]:
    found = placement.together(caller, *arrays)
    if not found:
        raise ValueError(f"{caller}: expected at least one array, got none")
    return found


def _join(name: str, parts: list[Array], axis: int) -> Array:
    """Do `concat` or `stack` on arrays that fit together, have one dtype and device, and are not empty."""
    device = parts[0].device
    try:
        joined = engine.join(tuple(parts), axis, name == "stack")
    except MemoryError as error:
        raise faults.call_out_of_memory(name, [x.shape for x in parts], device, error) from None
    return dispatch.call(name, *parts, axis=axis)[0] if joined is None else joined


@native(engine.Join, stacks=False)
def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    """Join arrays along an existing axis. `axis=None` flattens them first."""
    parts = _gathered("concat", arrays)
    if axis is None:
        parts, axis = [views.reshape(x, (x.size,)) for x in parts], 0
    first = parts[0]
    axis = as_axis(axis, first.ndim, "concat")
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for x in parts:
        if (x.ndim, x.shape[:axis], x.shape[axis + 1 :]) != (first.ndim, before, after):
            raise ValueError(
                f"concat: expected shapes that differ only along axis {axis}, got {first.shape} and {x.shape}"
            )
    dtype = dtypes.promote(*{x.dtype for x in parts})
    if filled := [engine.cast(x, dtype) for x in parts if x.size]:
        return _join("concat", filled, axis)
    return dispatch.empty((*before, sum(x.shape[axis] for x in parts), *after), dtype, dispatch.place_of(first))


def expand_dims(x: Array, /, axis: int | tuple[int, ...] = 0) -> Array:
    """A view with new axes of length 1 at the given positions of the result."""
    x = placement.as_array(x, "expand_dims")
    if type(axis) is int:
        return x[(slice(None),) * as_axis(axis, x.ndim + 1, "expand_dims") + (None,)]
    given = as_ints(axis, "expand_dims", "axis")
    ndim, lengths = x.ndim + len(given), iter(x.shape)
    new = as_axes(given, ndim, "expand_dims")
    return views.reshape(x, tuple([1 if a in new else next(lengths) for a in range(ndim)]))


@native(engine.Flip)
def flip(x: Array, /, *, axis: Axes = None) -> Array:
    """A view with the elements reversed along `axis`, or along all axes."""
    x = placement.as_array(x, "flip")
    axes = as_axes(axis, x.ndim, "flip")
    return engine.basic_view(x, tuple([_BACKWARDS if a in axes else slice(None) for a in range(x.ndim)]))


def moveaxis(x: Array, source: int | tuple[int, ...], destination: int | tuple[int, ...], /) -> Array:
    """A view with some axes moved, and the others in their old order."""
    x = placement.as_array(x, "moveaxis")
    old, new = as_axes(source, x.ndim, "moveaxis"), as_axes(destination, x.ndim, "moveaxis")
    if len(old) != len(new):
        raise ValueError(f"moveaxis: expected as many destinations as sources, got {source} and {destination}")
    others = (a for a in range(x.ndim) if a not in old)
    return engine.permute(x, [old[new.index(a)] if a in new else next(others) for a in range(x.ndim)])


def permute_dims(x: Array, /, axes: tuple[int, ...]) -> Array:
    """A view with the axes in a new order."""
    x = placement.as_array(x, "permute_dims")
    order = as_axes(axes, x.ndim, "permute_dims")
    if len(order) != x.ndim:
        raise ValueError(f"permute_dims: expected each of the {x.ndim} axes once, got {axes}")
    return engine.permute(x, order)


def _stretched(x: Array, spaced: Shape, full: Shape, shape: Shape) -> Array:
    return views.reshape(engine.copy(views.broadcast(views.reshape(x, spaced), full)), shape)


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """Repeat each element along `axis`, all equally or each by its own count."""
    x = placement.as_array(x, "repeat")
    if axis is None:
        x, axis = views.reshape(x, (x.size,)), 0
    axis = as_axis(axis, x.ndim, "repeat")
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    counts: Any = placement.operand(repeats, "repeat")
    if getattr(counts, "size", 1) == 1:
        [n] = as_shape(counts.item() if hasattr(counts, "item") else counts, "repeat")
        if n > 1 < length and x.device is CPU and x.size >= _SHORTEST_ROW * length:  # a gather fuses with its users
            return indexing.gather(x, dispatch.iota((length * n,), dispatch.place_of(x)) // n, axis)
        return _stretched(x, (*before, length, 1, *after), (*before, length, n, *after), (*before, length * n, *after))
    x, counts = placement.together("repeat", x, counts)
    if counts.shape != (length,) or counts.dtype.kind not in "biu" or dispatch.reduce("sum", counts < 0, (0,), False):
        raise ValueError(
            f"repeat: expected 1 or {length} integer counts, none negative, got {counts.dtype}{list(counts.shape)}"
        )
    if not length:
        return engine.copy(x)
    [ends] = dispatch.call("scan", engine.cast(counts, dtypes.int64), function="cumsum", axis=0)
    sources = dispatch.iota((int(ends[-1]),), dispatch.place_of(x))
    return indexing.gather(
        x, dispatch.call("searchsorted", ends, sources, side="right")[0] if sources.size else sources, axis
    )


@native(engine.Reshape)
def reshape(x: Array, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """The same elements in a new shape, as a view where strides allow. One length may be -1."""
    x = placement.as_array(x, "reshape")
    lengths, size = as_ints(shape, "reshape", "a length"), x.size
    if lengths.count(-1) == 1 and (known := -prod(lengths)) > 0:
        lengths = tuple([size // known if n == -1 else n for n in lengths])
    if prod(lengths) != size or min(lengths, default=0) < 0:
        raise ValueError(f"reshape: expected a shape with the {size} elements of {x.shape}, got {shape}")
    if copy is not False:
        return views.reshape(engine.copy(x) if copy else x, lengths)
    if (view := engine.try_reshape(x, lengths)) is None:
        raise ValueError(f"reshape: copy=False, but this view of shape {x.shape} needs a copy to take shape {lengths}")
    return view


@native(engine.Roll)
def roll(x: Array, /, shift: int | tuple[int, ...], *, axis: Axes = None) -> Array:
    """Shift elements along axes, wrapping around. Without an axis, `x` rolls as if flat."""
    x = placement.as_array(x, "roll")
    if axis is None:
        return views.reshape(roll(views.reshape(x, (x.size,)), shift, axis=0), x.shape)
    shifts, axes = as_ints(shift, "roll", "shift"), as_ints(axis, "roll", "axis")
    [count] = broadcast("roll", (len(shifts),), (len(axes),))
    rolled = x
    for k in range(count):
        along = as_axis(axes[k % len(axes)], x.ndim, "roll")
        if x.size and (cut := -shifts[k % len(shifts)] % x.shape[along]):
            parts = [views.along(rolled, along, piece) for piece in (slice(cut, None), slice(cut))]
            rolled = concat(parts, axis=along)
    return engine.copy(x) if rolled is x else rolled


def squeeze(x: Array, /, axis: Axes = None) -> Array:
    """A view without the given axes, which must have length 1; by default, without all such axes."""
    x = placement.as_array(x, "squeeze")
    axes = [a for a, n in enumerate(x.shape) if n == 1] if axis is None else as_axes(axis, x.ndim, "squeeze")
    if any(x.shape[a] != 1 for a in axes):
        raise ValueError(f"squeeze: expected axes of length 1, got axis {axis} of shape {x.shape}")
    return views.reshape(x, tuple([n for a, n in enumerate(x.shape) if a not in axes]))


@native(engine.Join, stacks=True)
def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    parts = _gathered("stack", arrays)
    if len(shapes := {x.shape for x in parts}) > 1:
        raise ValueError(f"stack: expected arrays of one shape, got {' and '.join(map(str, sorted(shapes)))}")
    shape, axis = parts[0].shape, as_axis(axis, parts[0].ndim + 1, "stack")
    dtype = dtypes.promote(*{x.dtype for x in parts})
    if 0 in shape:
        return dispatch.empty((*shape[:axis], len(parts), *shape[axis:]), dtype, dispatch.place_of(parts[0]))
    return _join("stack", [engine.cast(x, dtype) for x in parts], axis)


def tile(x: Array, repetitions: tuple[int, ...], /) -> Array:
    """Repeat the whole array along each axis."""
    x, counts = placement.as_array(x, "tile"), as_shape(repetitions, "tile")
    pairs = list(zip((1,) * (x.ndim - len(counts)) + counts, (1,) * (len(counts) - x.ndim) + x.shape, strict=True))
    if x.size and 1 < prod(counts) <= _MOST_TILES:
        x = views.reshape(x, tuple([length for _, length in pairs]))
        for axis, (count, _) in enumerate(pairs):
            x = concat([x] * count, axis=axis) if count > 1 else x
        return x
    spaced, full = tuple(n for _, length in pairs for n in (1, length)), tuple(n for pair in pairs for n in pair)
    return _stretched(x, spaced, full, tuple(map(prod, pairs)))


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Views of the slices along `axis`."""
    x = placement.as_array(x, "unstack")
    axis = as_axis(axis, x.ndim, "unstack")
    return tuple([views.along(x, axis, k) for k in range(x.shape[axis])])
