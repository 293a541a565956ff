"""Reading and writing through indices."""

import operator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from arrayx._core import access, dispatch, engine, faults, placement, views, writing
from arrayx._core.dispatch import elementwise
from arrayx._core.engine import Array
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import int64
from arrayx._ir.shapes import Shape, as_axis, broadcast, broadcasts_to
from arrayx._runtime.base import RegionBackend
from arrayx._runtime.discovery import backend_of

_BASIC = frozenset({int, slice, type(None), type(...)})
_ALL = slice(None)


def _is_basic(items: tuple[Any, ...]) -> bool:
    return all(type(item) in _BASIC for item in items)


def get(x: Array, key: Any) -> Array:
    """`x[key]`, for the keys that the core leaves."""
    if _is_basic(items := _parse(x.shape, key)):
        return x[items]
    source, *_ = placement.together("index", x, *[item for item in items if type(item) is Array])
    return _gather(*_select(source, items))


def put(x: Array, key: Any, value: Any) -> None:
    """`x[key] = value`, for the keys and values that the core leaves."""
    if _is_basic(items := _parse(x.shape, key)):
        writing.assign(engine.basic_view(x, items), value)
        return
    items = tuple([writing.beside("index", x, item) if type(item) is Array else item for item in items])
    if not _put_by_mask(x, items, value):
        _scatter(_select(x, items), value, distinct=sum(map(_is_array, items)) == 1 and any(map(_is_mask, items)))


def _is_array(item: Any) -> bool:
    return type(item) in (Array, np.ndarray)


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype.kind == "b"


def _width(item: Any) -> int:
    """How many axes an item indexes."""
    return 0 if item is None or item is ... else item.ndim if _is_mask(item) else 1


def _item(item: Any) -> Any:
    if type(item) is slice:
        return slice(*[None if end is None else operator.index(end) for end in (item.start, item.stop, item.step)])
    if type(item) in _BASIC:
        return item
    if type(item := placement.plain(item)) is not Array:
        if not isinstance(item, bool | np.bool_) and not np.ndim(item) and hasattr(item, "__index__"):
            return operator.index(item)
        values = np.asarray(item)
        item = values.astype(int64) if values.size == 0 and not hasattr(item, "dtype") else values
    if item.dtype.kind not in "biu":
        raise IndexError(f"index: expected integers, slices, ..., None, or integer or boolean arrays, got {item.dtype}")
    if type(item) is np.ndarray:
        item = placement.host_values(item, "index")
    return int(item) if item.ndim == 0 and item.dtype.kind != "b" else item


def _parse(shape: Shape, key: Any) -> tuple[Any, ...]:
    """The items of `key`, checked against `shape`, but for the values in integer arrays."""
    items = tuple(map(_item, key if isinstance(key, tuple) else (key,)))
    spare = len(shape) - sum(map(_width, items))
    if spare < 0:
        raise IndexError(f"index: expected at most {len(shape)} indices for shape {shape}, got {len(shape) - spare}")
    if sum([item is ... for item in items]) > 1:
        raise IndexError("index: expected at most one ellipsis")
    axis = 0
    for item in items:
        if type(item) is int and not -shape[axis] <= item < shape[axis]:
            raise faults.out_of_bounds(item, axis, shape[axis])
        if _is_mask(item) and any(n not in (0, m) for n, m in zip(item.shape, shape[axis:], strict=False)):
            raise IndexError(f"index: expected a mask of shape {shape[axis : axis + item.ndim]}, got {item.shape}")
        axis += spare if item is ... else _width(item)
    return items


class _Selection(NamedTuple):
    """Integer arrays, in bounds, that index neighbouring axes of a view."""

    source: Array
    indices: list[Array]
    axis: int


def _select(x: Array, items: tuple[Any, ...]) -> _Selection:
    spare = x.ndim - sum(map(_width, items))
    key: list[Any] = []
    indices = []
    axes: list[int] = []
    source_axis = view_axis = 0
    for item in items:
        if _is_array(item):
            array = placement.brought(item, x.device, x.committed)
            if not _is_mask(array):
                found = [bounded(array, source_axis, x.shape[source_axis])]
            else:  # a 0-d mask indexes a new axis of length 1
                found = list(true_indices(array if array.ndim else views.reshape(array, (1,))))
            key += [_ALL] * len(found) if _width(item) else [None]
            indices += found
            axes += range(view_axis, view_axis + len(found))
            view_axis += len(found)
        else:
            key.append(item)
            view_axis += spare if item is ... else type(item) is not int
        source_axis += spare if item is ... else _width(item)
    try:
        broadcast("index", *[index.shape for index in indices])
    except ValueError as error:
        raise IndexError(str(error)) from None
    view = engine.basic_view(x, tuple(key))
    # As in NumPy, the indexed axes go to the front unless their indices, integers included, stand together.
    places = [k for k, item in enumerate(items) if _is_array(item) or type(item) is int]
    if places[-1] - places[0] == len(places) - 1:
        return _Selection(view, indices, axes[0])
    return _Selection(engine.permute(view, axes + [a for a in range(view.ndim) if a not in axes]), indices, 0)


def count_chosen(mask: Array) -> int:
    return int(dispatch.reduce("sum", mask, tuple(range(mask.ndim)), False, int64))


def compress(x: Array, mask: Array, length: int) -> Array:
    """`x[mask]` on an `xla` device, for a mask of its shape that chooses so many elements."""
    return _gather(x, list(true_indices(mask, length)), 0)


def true_indices(mask: Array, size: int | None = None) -> tuple[Array, ...]:
    """`nonzero`, for a boolean array with at least one axis."""
    if size is None:  # XLA must know the size of a result before it runs
        size = count_chosen(mask) if isinstance(backend_of(mask.device), RegionBackend) else mask.size
    if size:
        [flat] = dispatch.call("flatnonzero", mask, size=size)
    else:
        flat = dispatch.empty((0,), int64, dispatch.place_of(mask))
    indices = []
    for length in mask.shape[:0:-1]:
        flat, index = divmod(flat, length)
        indices.append(index)
    return flat, *indices[::-1]


def bounded(index: Array, axis: int, length: int) -> Array:
    """`index` as non-negative int64. This may wait for its values, so that a bad one is an error at the call."""
    if index.size == 0:
        return engine.cast(index, int64)
    low, high = engine.known_extremes(index) or (0, length)
    if low < -length or high >= length:
        extremes = [dispatch.reduce(op, index, tuple(range(index.ndim)), False) for op in ("min", "max")]
        access.operands_of([index, *extremes])
        low, high = map(int, extremes)
    if low < -length or high >= length:
        raise faults.out_of_bounds(low if low < -length else high, axis, length)
    index = engine.cast(index, int64)
    return index if low >= 0 else elementwise("where", index < 0, index + length, index)


def _shape(source: Array, indices: list[Array], axis: int) -> Shape:
    picked = broadcast("index", *[index.shape for index in indices])
    return (*source.shape[:axis], *picked, *source.shape[axis + len(indices) :])


def _gather(source: Array, indices: list[Array], axis: int) -> Array:
    shape = _shape(source, indices, axis)
    if 0 in shape:
        return dispatch.empty(shape, source.dtype, dispatch.place_of(source))
    if isinstance(backend_of(source.device), RegionBackend):
        return engine.record_take(source, tuple(indices), axis, shape)
    if (recorded := engine.try_gather(source, (_ALL,) * axis + tuple(indices))) is not None:
        return recorded
    return dispatch.call("gather", source, *indices, axis=axis)[0]


def gather(x: Array, index: Array, axis: int = 0) -> Array:
    """`take`, for int64 indices that are known to be in bounds and not negative."""
    return _gather(x, [index], axis)


def _put_by_mask(x: Array, items: tuple[Any, ...], value: Any) -> bool:
    """Assign one value through a lone mask without finding its indices. On `cpu` that saves no wait."""
    mask = items[0]
    if x.device is CPU or len(items) > 1 or not _is_mask(mask) or mask.shape != x.shape[: mask.ndim]:
        return False
    value, rest = writing.beside("assignment", x, value), x.shape[mask.ndim :]
    if not broadcasts_to(getattr(value, "shape", ()), (1, *rest)):
        return False
    mask = views.reshape(placement.brought(mask, x.device, x.committed), mask.shape + (1,) * len(rest))
    return writing.assign_where(x, mask, writing.fitted("assignment", x, value, rest))


def _scatter(selection: _Selection, value: Any, distinct: bool) -> None:
    source, indices, axis = selection
    shape, count = _shape(*selection), len(indices)
    values = writing.fitted("assignment", source, value, shape)
    if 0 in shape:
        return
    picked = shape[axis : len(shape) - source.ndim + axis + count]
    target = engine.permute(source, _to_front(axis, count, source.ndim))
    varies = values.size > 1
    values = engine.permute(views.broadcast(values, shape), _to_front(axis, len(picked), len(shape)))
    if varies and not distinct and source.device is not CPU:
        # Parallel writes land in any order, so give every repeat of an index the last one's value.
        flat = indices[0]
        for index, length in zip(indices[1:], target.shape[1:], strict=False):
            flat = flat * length + index
        flat = views.reshape(flat, (prod(picked),))
        if not _ascends(flat):
            [order] = dispatch.call("argsort", flat, axis=0, stable=True)
            [ends] = dispatch.call("searchsorted", gather(flat, order), flat, side="right")
            rows = views.reshape(values, (prod(picked), *values.shape[len(picked) :]))
            values = views.reshape(gather(rows, gather(order, ends - 1)), values.shape)
    writing.scatter(target, indices, values)


def _ascends(flat: Array) -> bool:
    """Whether indices are known to have no repeat. On `cuda`, asking costs far less than the sort that it may save."""
    return flat.device._kind == "cuda" and bool((flat[1:] > flat[:-1]).all())


def _to_front(start: int, count: int, ndim: int) -> list[int]:
    return [*range(start, start + count), *range(start), *range(start + count, ndim)]


def integer_indices(caller: str, x: Any, indices: Any) -> list[Array]:
    x, indices = placement.together(caller, x, indices)
    if indices.dtype.kind not in "iu" and indices.size:
        raise TypeError(f"{caller}: expected integer indices, got {indices.dtype}; cast with astype")
    return [x, indices]


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    """Pick elements along `axis`. Without an axis, `x` is flattened."""
    x, indices = integer_indices("take", x, indices)
    if axis is None:
        x, axis = views.reshape(x, (x.size,)), 0
    axis = as_axis(axis, x.ndim, "take")
    return gather(x, bounded(indices, axis, x.shape[axis]), axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """Pick from each lane along `axis` with that lane's own indices."""
    x, indices = integer_indices("take_along_axis", x, indices)
    axis = as_axis(axis, x.ndim, "take_along_axis")
    if indices.ndim != x.ndim:
        raise ValueError(f"take_along_axis: expected indices with {x.ndim} axes, got shape {indices.shape}")
    lanes = [tuple(n if a == own else 1 for a, n in enumerate(x.shape)) for own in range(x.ndim)]
    grid = [
        dispatch.iota(shape, dispatch.place_of(x)) if a != axis else bounded(indices, a, x.shape[a])
        for a, shape in enumerate(lanes)
    ]
    return _gather(x, grid, 0)
