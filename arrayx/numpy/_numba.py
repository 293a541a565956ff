"""Numba's types for our arrays and functions. Numba asks for them by `_numba_type_`, so it is loaded already."""

from typing import Any

from numba import extending, typeof, types
from numba.core.registry import cpu_target

from arrayx._core.engine import Array


class _Lent(types.Array):  # type: ignore[misc]
    """An array whose memory is lent to NumPy on the way into compiled code."""

    def __init__(self, plain: Any) -> None:
        self.plain = plain
        super().__init__(plain.dtype, plain.ndim, plain.layout, not plain.mutable, name=f"arrayx {plain.name}")


def _unbox(kind: _Lent, array: Any, context: Any) -> Any:
    lent = context.pyapi.call_method(array, "__array__")
    native = context.unbox(kind.plain, lent)  # which keeps it alive
    context.pyapi.decref(lent)
    return native


def type_of_array(x: Array, context: Any = None) -> Any:
    if x.device != "cpu":  # writes to a copy would be lost
        raise TypeError(f"numba: expected an array on cpu, got one on {x.device}; move it with to_device")
    return _Lent(typeof(x.__array__()))


def type_of_function(theirs: Any) -> Any:
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context.resolve_value_type(theirs)


extending.register_model(_Lent)(extending.models.ArrayModel)
extending.unbox(_Lent)(_unbox)
extending.typeof_impl.register(Array, type_of_array)  # or it would be taken for a bare buffer
