"""Shape and axis rules, with the errors that users see when they are broken."""

import operator
from functools import lru_cache
from typing import Any, TypeAlias

from numpy.exceptions import AxisError

Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | tuple[int, ...] | None

MAX_DIMENSIONS = 64


def as_int(value: Any, caller: str, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{caller}: expected an integer for {what}, got {value!r}") from None


def as_ints(values: Any, caller: str, what: str) -> tuple[int, ...]:
    """One integer or a sequence of them, as a tuple."""
    many = isinstance(values, tuple | list | range) or getattr(values, "ndim", 0) > 0
    return tuple([as_int(value, caller, what) for value in (values if many else (values,))])


def as_shape(shape: Any, caller: str) -> Shape:
    sizes = as_ints(shape, caller, "a length")
    if len(sizes) > MAX_DIMENSIONS or (sizes and min(sizes) < 0):
        raise ValueError(f"{caller}: expected at most {MAX_DIMENSIONS} lengths, none negative, got shape {sizes}")
    return sizes


def as_axis(axis: Any, ndim: int, caller: str) -> int:
    """`axis` counted from the front."""
    index = axis if type(axis) is int else as_int(axis, caller, "axis")
    if not -ndim <= index < ndim:
        raise AxisError(index, ndim, caller)
    return index % ndim


def as_axes(axes: Any, ndim: int, caller: str) -> tuple[int, ...]:
    """Distinct axes counted from the front, in the order given. `None` means all of them."""
    if axes is None:
        return tuple(range(ndim))
    if type(axes) is int and -ndim <= axes < ndim:
        return (axes % ndim,)
    found = tuple([as_axis(axis, ndim, caller) for axis in as_ints(axes, caller, "axis")])
    if len(set(found)) < len(found):
        raise ValueError(f"{caller}: expected distinct axes, got {axes}")
    return found


@lru_cache(maxsize=4096)
def broadcast(caller: str, *shapes: Shape) -> Shape:
    ndim = max(map(len, shapes), default=0)
    result = [1] * ndim
    for shape in shapes:
        for axis, length in enumerate(shape, ndim - len(shape)):
            if result[axis] == 1:
                result[axis] = length
            elif length not in (1, result[axis]):
                raise ValueError(
                    f"{caller}: expected shapes whose lengths, from the right, are equal or 1, "
                    f"got {' and '.join(map(str, shapes))}, which could not be broadcast together"
                )
    return tuple(result)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    return len(shape) <= len(target) and all(n in (1, m) for n, m in zip(shape[::-1], target[::-1], strict=False))


def reduced_shape(shape: Shape, axes: tuple[int, ...], keepdims: bool) -> Shape:
    if keepdims:
        return tuple([1 if axis in axes else n for axis, n in enumerate(shape)])
    return tuple([n for axis, n in enumerate(shape) if axis not in axes])


@lru_cache(maxsize=4096)
def c_strides(shape: Shape) -> Shape:
    """The strides, in elements, of a C-ordered array."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)
