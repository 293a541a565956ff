"""Arrays that alias others."""

from collections.abc import Callable

from arrayx._core import engine
from arrayx._core.engine import Array
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View


def along(x: Array, axis: int, index: int | slice) -> Array:
    return engine.basic_view(x, (slice(None),) * axis + (index,))


def reshape(x: Array, shape: Shape) -> Array:
    """A view if possible, else a copy."""
    found = engine.try_reshape(x, shape)
    if found is None and (found := engine.try_reshape(engine.copy(x), shape)) is None:
        raise ValueError(f"reshape: expected a shape with the {x.size} elements of {x.shape}, got {shape}")
    return found


def restride(x: Array, change: Callable[[View], View]) -> Array:
    """A read-only view with any strides that stay among the elements of `x`."""
    return engine.with_view(x, change(engine.view_of(x)), engine.part_of(x), False)


def broadcast(x: Array, shape: Shape) -> Array:
    return restride(x, lambda view: view.broadcast_to(shape))


def part(x: Array, name: str | None) -> Array:
    """The "real" or "imag" part of the complex elements that `x` sees, or with None both."""
    return engine.with_view(x, engine.view_of(x), name, True)
