"""Python's operators on arrays."""

from __future__ import annotations

from typing import Any


class Operators:
    """The base of `Array`, and of nothing else."""

    __slots__ = ()

    def __abs__(self) -> Array:
        return shortcuts.unary("abs", self)

    def __neg__(self) -> Array:
        return shortcuts.unary("negative", self)

    def __invert__(self) -> Array:
        return shortcuts.unary("bitwise_invert", self)

    def __pos__(self: Any) -> Array:
        from arrayx._standard import elementwise

        return elementwise.positive(self)

    def __eq__(self, other: Any, /) -> Array:  # type: ignore[override]
        return shortcuts.binary("equal", self, other, True)

    def __ne__(self, other: Any, /) -> Array:  # type: ignore[override]
        return shortcuts.binary("not_equal", self, other, True)

    def __lt__(self, other: Any, /) -> Array:
        return shortcuts.binary("less", self, other, True)

    def __le__(self, other: Any, /) -> Array:
        return shortcuts.binary("less_equal", self, other, True)

    def __gt__(self, other: Any, /) -> Array:
        return shortcuts.binary("greater", self, other, True)

    def __ge__(self, other: Any, /) -> Array:
        return shortcuts.binary("greater_equal", self, other, True)

    def __add__(self, other: Any, /) -> Array:
        return shortcuts.binary("add", self, other, True)

    def __radd__(self, other: Any, /) -> Array:
        return shortcuts.binary("add", other, self, True)

    def __iadd__(self, other: Any, /) -> Array:
        return shortcuts.in_place("add", self, other)

    def __sub__(self, other: Any, /) -> Array:
        return shortcuts.binary("subtract", self, other, True)

    def __rsub__(self, other: Any, /) -> Array:
        return shortcuts.binary("subtract", other, self, True)

    def __isub__(self, other: Any, /) -> Array:
        return shortcuts.in_place("subtract", self, other)

    def __mul__(self, other: Any, /) -> Array:
        return shortcuts.binary("multiply", self, other, True)

    def __rmul__(self, other: Any, /) -> Array:
        return shortcuts.binary("multiply", other, self, True)

    def __imul__(self, other: Any, /) -> Array:
        return shortcuts.in_place("multiply", self, other)

    def __truediv__(self, other: Any, /) -> Array:
        return shortcuts.binary("divide", self, other, True)

    def __rtruediv__(self, other: Any, /) -> Array:
        return shortcuts.binary("divide", other, self, True)

    def __itruediv__(self, other: Any, /) -> Array:
        return shortcuts.in_place("divide", self, other)

    def __floordiv__(self, other: Any, /) -> Array:
        return shortcuts.binary("floor_divide", self, other, True)

    def __rfloordiv__(self, other: Any, /) -> Array:
        return shortcuts.binary("floor_divide", other, self, True)

    def __ifloordiv__(self, other: Any, /) -> Array:
        return shortcuts.in_place("floor_divide", self, other)

    def __mod__(self, other: Any, /) -> Array:
        return shortcuts.binary("remainder", self, other, True)

    def __rmod__(self, other: Any, /) -> Array:
        return shortcuts.binary("remainder", other, self, True)

    def __imod__(self, other: Any, /) -> Array:
        return shortcuts.in_place("remainder", self, other)

    def __pow__(self, other: Any, /) -> Array:
        return shortcuts.binary("pow", self, other, True)

    def __rpow__(self, other: Any, /) -> Array:
        return shortcuts.binary("pow", other, self, True)

    def __ipow__(self, other: Any, /) -> Array:
        return shortcuts.in_place("pow", self, other)

    def __and__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_and", self, other, True)

    def __rand__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_and", other, self, True)

    def __iand__(self, other: Any, /) -> Array:
        return shortcuts.in_place("bitwise_and", self, other)

    def __or__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_or", self, other, True)

    def __ror__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_or", other, self, True)

    def __ior__(self, other: Any, /) -> Array:
        return shortcuts.in_place("bitwise_or", self, other)

    def __xor__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_xor", self, other, True)

    def __rxor__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_xor", other, self, True)

    def __ixor__(self, other: Any, /) -> Array:
        return shortcuts.in_place("bitwise_xor", self, other)

    def __lshift__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_left_shift", self, other, True)

    def __rlshift__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_left_shift", other, self, True)

    def __ilshift__(self, other: Any, /) -> Array:
        return shortcuts.in_place("bitwise_left_shift", self, other)

    def __rshift__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_right_shift", self, other, True)

    def __rrshift__(self, other: Any, /) -> Array:
        return shortcuts.binary("bitwise_right_shift", other, self, True)

    def __irshift__(self, other: Any, /) -> Array:
        return shortcuts.in_place("bitwise_right_shift", self, other)

    def __matmul__(self: Any, other: Any, /) -> Array:
        from arrayx._standard import products

        return products.matmul(self, other) if placement.is_operand(other) else NotImplemented

    def __rmatmul__(self: Any, other: Any, /) -> Array:
        from arrayx._standard import products

        return products.matmul(other, self) if placement.is_operand(other) else NotImplemented

    def __imatmul__(self: Any, other: Any, /) -> Array:
        return writing.update("matmul", self, self @ other)

    def __divmod__(self, other: Any, /) -> tuple[Array, Array]:
        return self // other, self % other

    def __rdivmod__(self, other: Any, /) -> tuple[Array, Array]:
        return other // self, other % self


from arrayx._core import array, placement, shortcuts, writing  # noqa: E402, F401
from arrayx._core.array import Array  # noqa: E402
