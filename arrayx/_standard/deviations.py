"""The squared deviations of float32 values from their mean, summed in one pass with float64's spare bits."""

from arrayx._config.settings import current
from arrayx._core import dispatch, engine, views
from arrayx._core.engine import Array
from arrayx._ir.dtypes import float32, float64
from arrayx._ir.view import View
from arrayx._runtime.discovery import backend_of

# Shorter rows stay in cache for a second pass, and longer ones could cancel more bits than are spare.
_LENGTHS = range(1 << 14, 1 << 28)


def suit_one_pass(x: Array, count: int) -> bool:
    """Whether one pass over rows of `count` elements saves a trip to memory, and stores nothing large."""
    if x.dtype != float32 or count not in _LENGTHS or x.device._kind != "cuda":  # XLA is faster in two
        return False
    fuses = current().fuse != "never" and not engine.is_lent(x)
    return fuses and not engine.is_pending(x) and 0 < 2 * x.nbytes <= backend_of(x.device).capacity()


def sum_of_squares(x: Array, axes: tuple[int, ...], keepdims: bool, count: int) -> Array:
    # Measured from one of the elements, the last two terms are at most `count` times their difference.
    shifted = engine.cast(x, float64) - engine.cast(
        views.restride(x, lambda view: _first_everywhere(view, axes)), float64
    )
    total = dispatch.reduce("sum", shifted, axes, keepdims)
    return dispatch.reduce("sum", shifted * shifted, axes, keepdims) - total * (total / float(count))


def _first_everywhere(view: View, axes: tuple[int, ...]) -> View:
    return view._replace(strides=tuple([0 if axis in axes else stride for axis, stride in enumerate(view.strides)]))
