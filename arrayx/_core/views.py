"""Arrays that alias others. NumPy makes the views of small `cpu` arrays, and `View` all the rest."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from arrayx._core import access
from arrayx._core.array import Array, Window
from arrayx._ir.device import CPU
from arrayx._ir.node import Form
from arrayx._ir.shapes import Shape
from arrayx._ir.view import BasicIndex, View
from arrayx._runtime.host import memory
from arrayx._runtime.host.backend import FUSE_FROM


def _window(x: Array) -> Window:
    return x._window or Window(View.whole(x.shape))


def _unless_plain(window: Window, whole: Shape) -> Window | None:
    view, part, writable = window
    return (
        None if writable and not part and view.shape == whole and not view.offset and view.is_contiguous() else window
    )


def _seen(x: Array, view: View, part: str | None, writable: bool) -> Array:
    return access.from_storage(
        x._storage, x._committed, _unless_plain(Window(view, part, writable), x._storage._node.shape)
    )


@lru_cache(maxsize=4096)
def _changed(whole: Form, window: Window | None, change: Callable[..., View | None], how: Any) -> Any:
    """The window and the form after `change(view, how)`, if there is such a view."""
    view, part, writable = window or Window(View.whole(whole.shape))
    if (changed := change(view, how)) is None:
        return None
    window = _unless_plain(Window(changed, part, writable), whole.shape)
    return window, access.form_seen(whole, window)


def derive(x: Array, change: Callable[..., View | None], how: Any) -> Any:
    """The view of a stored array under `change(view, how)`, if there is one. Loops repeat these, so they are cached."""
    storage = x._storage
    found = _changed(storage._node.form.computed, x._window, change, how)
    return found and access.from_storage(storage, x._committed, found[0], found[1])


def select(x: Array, key: tuple[BasicIndex, ...]) -> Array:
    """The view under a basic index that is known to be valid."""
    if x._host is not None:
        return access.from_host(x._host[key if ... in key else (*key, ...)], x._committed)
    view, part, writable = _window(x)
    return _seen(x, view.select(key), part, writable)


def along(x: Array, axis: int, index: int | slice) -> Array:
    return select(x, (slice(None),) * axis + (index,))


def permute(x: Array, axes: Sequence[int]) -> Array:
    if x._host is not None:
        return access.from_host(x._host.transpose(axes), x._committed)
    return derive(x, View.permute, tuple(axes))  # type: ignore[no-any-return]


def try_reshape(x: Array, shape: Shape) -> Array | None:
    """The view with a new shape of the same size, if strides allow one."""
    if x._host is not None:
        try:
            return access.from_host(x._host.reshape(shape, copy=False), x._committed)
        except ValueError:
            return None
    return derive(x, View.reshape, shape)  # type: ignore[no-any-return]


def reshape(x: Array, shape: Shape) -> Array:
    """A view if possible, else a copy."""
    found = try_reshape(x, shape)
    return reshape(access.copy(x), shape) if found is None else found


def restride(x: Array, change: Callable[[View], View]) -> Array:
    """A read-only view with any strides that stay among the elements of `x`."""
    if x._host is None:
        view, part, _ = _window(x)
        return _seen(x, change(view), part, False)
    buffer, view = memory.adopt(x._host) if x._host.size else (x._host, View.whole(x.shape))
    values = memory.window(buffer, change(view))
    values.flags.writeable = False
    return access.from_shared(values, CPU, x._committed, writable=False)


def broadcast(x: Array, shape: Shape) -> Array:
    if x._host is not None and prod(shape) < FUSE_FROM:
        return access.from_host(np.broadcast_to(x._host, shape), x._committed)
    return restride(x, lambda view: view.broadcast_to(shape))


def part(x: Array, name: str) -> Array:
    """The "real" or "imag" part of a complex array."""
    if x._host is not None:
        return access.from_host(getattr(x._host, name), x._committed)
    view, _, writable = _window(x)
    return _seen(x, view, name, writable)
