"""What the special functions share to keep their digits."""

from collections.abc import Callable

from arrayx._ir.dtypes import float64
from arrayx._ir.formulas.target import Formula, Formulas, Target, Value

EPSILON = 2.0**-53


def widened(table: Formulas, op: str) -> Callable[[Formula], Formula]:
    """Add a float64 formula, which serves float32 by rounding once at the end."""

    def add(function: Formula) -> Formula:
        table(op, "f")(lambda m, *args: function(m, *(x.astype(float64) for x in args)).astype(args[0].dtype))
        return function

    return add


def _leading_half(m: Target, x: Value) -> Value:
    return m.bitcast_f(m.bitcast_i(x) & -(1 << 27))


def product_error(m: Target, x: Value, y: Value) -> Value:
    """What rounding takes from `x * y`."""
    x_high, y_high = _leading_half(m, x), _leading_half(m, y)
    x_low, y_low = x - x_high, y - y_high
    return (x_high * y_high - x * y) + x_high * y_low + x_low * y_high + x_low * y_low


def ln(m: Target, x: Value) -> Value:
    """The target's own logarithm. In a long formula, one that is spelt out costs more to compile than it saves."""
    return m.native("log", x)


def ln1p(m: Target, x: Value) -> Value:
    """log(1 + x) for a finite x above -1, by way of `ln`."""
    rounded = x + 1
    return ln(m, rounded) + (x - (rounded - 1)) / rounded
