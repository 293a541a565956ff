"""NumPy's memory order for the results of calls that stay on a device, where the layers below give C's."""

from typing import Any

import numpy as np

from arrayx._core import engine, placement
from arrayx._core.engine import Array
from arrayx._interop.numpy_fallback import leaves, mapped
from arrayx._ir.dtypes import QUIET


def _order_of(x: Any) -> list[int]:
    return placement.axes_by_stride(engine.view_of(x).strides if isinstance(x, Array) else x.strides)


def _is_reordered(x: Any) -> bool:
    if not isinstance(x, Array) or x.ndim < 2:
        return False
    moving = [abs(stride) for length, stride in zip(x.shape, engine.view_of(x).strides) if stride and length > 1]
    return moving != sorted(moving, reverse=True)


def _miniature(x: Any) -> Any:
    """Zeros, in the same order, with at most three along each axis."""
    if not isinstance(x, Array | np.ndarray):
        return x
    order = _order_of(x)
    return np.zeros([min(x.shape[axis], 3) for axis in order], x.dtype).transpose(np.argsort(order))


def in_numpys_order(result: Any, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """NumPy itself shows the order, on miniatures of the arguments. If it refuses those, the result stays as it is."""
    given = leaves((args, kwargs))
    if not isinstance(result, Array) or result.ndim < 2 or not ("order" in kwargs or any(map(_is_reordered, given))):
        return result
    if any(isinstance(x, Array) and engine.share_storage(x, result) for x in given):
        return result
    small_args, small_kwargs = mapped(_miniature, (args, kwargs))
    try:
        model = QUIET.copy().run(function, *small_args, **small_kwargs)
    except (ValueError, IndexError):
        return result
    if model.flags.c_contiguous or model.ndim != result.ndim:
        return result
    order = _order_of(model)
    return engine.as_numpy(engine.permute(engine.copy(engine.permute(result, order)), np.argsort(order).tolist()))
