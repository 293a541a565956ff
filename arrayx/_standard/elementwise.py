"""Elementwise functions. Operands broadcast, and Python scalars take the array's dtype where they can."""

import numpy as np

from arrayx._core import access, dispatch, placement, shortcuts, views
from arrayx._core.array import Array


def abs(x: Array, /) -> Array:
    """The absolute value, or magnitude, of each element."""
    return shortcuts.unary("abs", x)


def acos(x: Array, /) -> Array:
    """The inverse cosine, in radians."""
    return shortcuts.unary("acos", x)


def acosh(x: Array, /) -> Array:
    """The inverse hyperbolic cosine."""
    return shortcuts.unary("acosh", x)


def add(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 + x2`."""
    return shortcuts.binary("add", x1, x2)


def asin(x: Array, /) -> Array:
    """The inverse sine, in radians."""
    return shortcuts.unary("asin", x)


def asinh(x: Array, /) -> Array:
    """The inverse hyperbolic sine."""
    return shortcuts.unary("asinh", x)


def atan(x: Array, /) -> Array:
    """The inverse tangent, in radians."""
    return shortcuts.unary("atan", x)


def atan2(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The angle of the point (`x2`, `x1`), in radians."""
    return shortcuts.binary("atan2", x1, x2)


def atanh(x: Array, /) -> Array:
    """The inverse hyperbolic tangent."""
    return shortcuts.unary("atanh", x)


def bitwise_and(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 & x2`."""
    return shortcuts.binary("bitwise_and", x1, x2)


def bitwise_invert(x: Array, /) -> Array:
    """Flip every bit."""
    return shortcuts.unary("bitwise_invert", x)


def bitwise_left_shift(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 << x2`. A count past the width gives 0."""
    return shortcuts.binary("bitwise_left_shift", x1, x2)


def bitwise_or(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 | x2`."""
    return shortcuts.binary("bitwise_or", x1, x2)


def bitwise_right_shift(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 >> x2`, keeping the sign."""
    return shortcuts.binary("bitwise_right_shift", x1, x2)


def bitwise_xor(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 ^ x2`."""
    return shortcuts.binary("bitwise_xor", x1, x2)


def ceil(x: Array, /) -> Array:
    """Round up to a whole number."""
    return shortcuts.unary("ceil", x)


def clip(x: Array, /, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    """Limit each element to the range from `min` to `max`, keeping the dtype of `x`."""
    x = result = placement.as_array(x, "clip")
    for op, bound in (("maximum", min), ("minimum", max)):
        if type(bound) is int and x.dtype.kind in "iu":
            limits = np.iinfo(x.dtype)
            bound = sorted([limits.min, bound, limits.max])[1]
        if bound is not None:
            result = shortcuts.binary(op, result, bound)
    if result is x:
        return access.copy(x)
    # Fractional bounds on integers are outside the standard, and promote as in NumPy.
    return result if x.dtype.kind in "biu" and result.dtype.kind == "f" else dispatch.cast(result, x.dtype)


def conj(x: Array, /) -> Array:
    """The complex conjugate."""
    x = placement.as_array(x, "conj")
    return shortcuts.unary("conj", x) if x.dtype.kind == "c" else access.copy(x)


def copysign(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The magnitude of `x1` with the sign of `x2`."""
    return shortcuts.binary("copysign", x1, x2)


def cos(x: Array, /) -> Array:
    """The cosine of an angle in radians."""
    return shortcuts.unary("cos", x)


def cosh(x: Array, /) -> Array:
    """The hyperbolic cosine."""
    return shortcuts.unary("cosh", x)


def divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 / x2`."""
    return shortcuts.binary("divide", x1, x2)


def equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 == x2`."""
    return shortcuts.binary("equal", x1, x2)


def exp(x: Array, /) -> Array:
    """e to the power of each element."""
    return shortcuts.unary("exp", x)


def expm1(x: Array, /) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return shortcuts.unary("expm1", x)


def floor(x: Array, /) -> Array:
    """Round down to a whole number."""
    return shortcuts.unary("floor", x)


def floor_divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 // x2`. An integer divided by 0 gives 0."""
    return shortcuts.binary("floor_divide", x1, x2)


def greater(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 > x2`."""
    return shortcuts.binary("greater", x1, x2)


def greater_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 >= x2`."""
    return shortcuts.binary("greater_equal", x1, x2)


def hypot(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`sqrt(x1**2 + x2**2)`, without early overflow."""
    return shortcuts.binary("hypot", x1, x2)


def imag(x: Array, /) -> Array:
    """A view of the imaginary parts. For a real dtype, read-only zeros."""
    x = placement.as_array(x, "imag")
    if x.dtype.kind == "c":
        return views.part(x, "imag")
    return views.broadcast(dispatch.fill((), 0, x.dtype, dispatch.place_of(x)), x.shape)


def isfinite(x: Array, /) -> Array:
    """Whether each element is neither infinite nor NaN."""
    return shortcuts.unary("isfinite", x)


def isinf(x: Array, /) -> Array:
    """Whether each element is infinite."""
    return shortcuts.unary("isinf", x)


def isnan(x: Array, /) -> Array:
    """Whether each element is NaN."""
    return shortcuts.unary("isnan", x)


def less(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 < x2`."""
    return shortcuts.binary("less", x1, x2)


def less_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 <= x2`."""
    return shortcuts.binary("less_equal", x1, x2)


def log(x: Array, /) -> Array:
    """The natural logarithm."""
    return shortcuts.unary("log", x)


def log10(x: Array, /) -> Array:
    """The logarithm to base 10."""
    return shortcuts.unary("log10", x)


def log1p(x: Array, /) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return shortcuts.unary("log1p", x)


def log2(x: Array, /) -> Array:
    """The logarithm to base 2."""
    return shortcuts.unary("log2", x)


def logaddexp(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`log(exp(x1) + exp(x2))`, without early overflow."""
    return shortcuts.binary("logaddexp", x1, x2)


def logical_and(x1: Array | complex, x2: Array | complex, /) -> Array:
    """Whether both are true."""
    return shortcuts.binary("logical_and", x1, x2)


def logical_not(x: Array, /) -> Array:
    """Whether each element is false."""
    return shortcuts.unary("logical_not", x)


def logical_or(x1: Array | complex, x2: Array | complex, /) -> Array:
    """Whether either is true."""
    return shortcuts.binary("logical_or", x1, x2)


def logical_xor(x1: Array | complex, x2: Array | complex, /) -> Array:
    """Whether exactly one is true."""
    return shortcuts.binary("logical_xor", x1, x2)


def maximum(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The larger of each pair, or NaN if either is."""
    return shortcuts.binary("maximum", x1, x2)


def minimum(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The smaller of each pair, or NaN if either is."""
    return shortcuts.binary("minimum", x1, x2)


def multiply(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 * x2`."""
    return shortcuts.binary("multiply", x1, x2)


def negative(x: Array, /) -> Array:
    """`-x`."""
    return shortcuts.unary("negative", x)


def nextafter(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The float next to `x1` in the direction of `x2`."""
    return shortcuts.binary("nextafter", x1, x2)


def not_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 != x2`."""
    return shortcuts.binary("not_equal", x1, x2)


def positive(x: Array, /) -> Array:
    """`+x`, which is a copy."""
    return access.copy(placement.as_array(x, "positive"))


def pow(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 ** x2`."""
    return shortcuts.binary("pow", x1, x2)


def real(x: Array, /) -> Array:
    """A view of the real parts."""
    x = placement.as_array(x, "real")
    return views.part(x, "real") if x.dtype.kind == "c" else access.alias(x, x._committed)


def reciprocal(x: Array, /) -> Array:
    """`1 / x`."""
    return shortcuts.binary("divide", 1.0, x)


def remainder(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 % x2`, which has the sign of `x2`."""
    return shortcuts.binary("remainder", x1, x2)


def round(x: Array, /) -> Array:
    """Round to the nearest whole number, and halves to the even one."""
    return shortcuts.unary("round", x)


def sign(x: Array, /) -> Array:
    """-1, 0 or 1 by sign; `x / abs(x)` for complex numbers."""
    return shortcuts.unary("sign", x)


def signbit(x: Array, /) -> Array:
    """Whether each sign bit is set."""
    return shortcuts.unary("signbit", x)


def sin(x: Array, /) -> Array:
    """The sine of an angle in radians."""
    return shortcuts.unary("sin", x)


def sinh(x: Array, /) -> Array:
    """The hyperbolic sine."""
    return shortcuts.unary("sinh", x)


def sqrt(x: Array, /) -> Array:
    """The principal square root."""
    return shortcuts.unary("sqrt", x)


def square(x: Array, /) -> Array:
    """`x * x`."""
    return shortcuts.unary("square", x)


def subtract(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 - x2`."""
    return shortcuts.binary("subtract", x1, x2)


def tan(x: Array, /) -> Array:
    """The tangent of an angle in radians."""
    return shortcuts.unary("tan", x)


def tanh(x: Array, /) -> Array:
    """The hyperbolic tangent."""
    return shortcuts.unary("tanh", x)


def trunc(x: Array, /) -> Array:
    """Round towards zero."""
    return shortcuts.unary("trunc", x)
