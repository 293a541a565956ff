"""Numba's types for our arrays and functions. Numba asks for them by `_numba_type_`, so it is loaded already."""

from typing import Any

import numpy as np
from numba import extending, typeof, types
from numba.core.registry import cpu_target

from arrayx._core.engine import Array


class _Lent(types.Array):  # type: ignore[misc]
    """An array whose memory is lent to NumPy on the way into compiled code."""

    def __init__(self, plain: Any) -> None:
        self.plain = plain
        super().__init__(plain.dtype, plain.ndim, plain.layout, not plain.mutable, name=f"arrayx {plain.name}")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return context.can_convert(self.plain, other)

    def unify(self, context: Any, other: Any) -> Any:
        return context.unify_pairs(self.plain, getattr(other, "plain", other))


def _unbox(kind: _Lent, array: Any, context: Any) -> Any:
    lent = context.pyapi.call_method(array, "__array__")
    native = context.unbox(kind.plain, lent)  # which keeps it alive
    context.pyapi.decref(lent)
    return native


def type_of_array(x: Array, context: Any = None) -> Any:
    if x.device != "cpu":  # writes to a copy would be lost
        raise TypeError(f"numba: expected an array on cpu, got one on {x.device}; move it with to_device")
    return _Lent(typeof(x.__array__()))


def _type_of_any_array(x: Any, context: Any) -> Any:
    """Numba goes by `__class__`, which is NumPy's for ours too."""
    return type_of_array(x) if isinstance(x, Array) else _type_of_numpys(x, context)


def type_of_function(theirs: Any) -> Any:
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(theirs)


_type_of_numpys = extending.typeof_impl.dispatch(np.ndarray)
extending.typeof_impl.register(np.ndarray, _type_of_any_array)
extending.register_model(_Lent)(extending.models.ArrayModel)
extending.unbox(_Lent)(_unbox)
extending.lower_cast(_Lent, types.Array)(lambda context, builder, source, target, value: value)
extending.typeof_impl.register(Array, type_of_array)  # or it would be taken for a bare buffer
