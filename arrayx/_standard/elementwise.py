"""Elementwise functions. Operands broadcast, and Python scalars take the array's dtype where they can."""

import numpy as np

from arrayx._core import dispatch, engine, placement, rules, views
from arrayx._core.engine import Array, Elementwise
from arrayx._core.native import native
from arrayx._ir.dtypes import kind_of


@native(Elementwise, "abs")
def abs(x: Array, /) -> Array:
    """The absolute value, or magnitude, of each element."""
    return rules.apply("abs", x)


@native(Elementwise, "acos")
def acos(x: Array, /) -> Array:
    """The inverse cosine, in radians."""
    return rules.apply("acos", x)


@native(Elementwise, "acosh")
def acosh(x: Array, /) -> Array:
    """The inverse hyperbolic cosine."""
    return rules.apply("acosh", x)


@native(Elementwise, "add")
def add(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 + x2`."""
    return rules.apply("add", x1, x2)


@native(Elementwise, "asin")
def asin(x: Array, /) -> Array:
    """The inverse sine, in radians."""
    return rules.apply("asin", x)


@native(Elementwise, "asinh")
def asinh(x: Array, /) -> Array:
    """The inverse hyperbolic sine."""
    return rules.apply("asinh", x)


@native(Elementwise, "atan")
def atan(x: Array, /) -> Array:
    """The inverse tangent, in radians."""
    return rules.apply("atan", x)


@native(Elementwise, "atan2")
def atan2(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The angle of the point (`x2`, `x1`), in radians."""
    return rules.apply("atan2", x1, x2)


@native(Elementwise, "atanh")
def atanh(x: Array, /) -> Array:
    """The inverse hyperbolic tangent."""
    return rules.apply("atanh", x)


@native(Elementwise, "bitwise_and")
def bitwise_and(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 & x2`."""
    return rules.apply("bitwise_and", x1, x2)


@native(Elementwise, "bitwise_invert")
def bitwise_invert(x: Array, /) -> Array:
    """Flip every bit."""
    return rules.apply("bitwise_invert", x)


@native(Elementwise, "bitwise_left_shift")
def bitwise_left_shift(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 << x2`. A count past the width gives 0."""
    return rules.apply("bitwise_left_shift", x1, x2)


@native(Elementwise, "bitwise_or")
def bitwise_or(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 | x2`."""
    return rules.apply("bitwise_or", x1, x2)


@native(Elementwise, "bitwise_right_shift")
def bitwise_right_shift(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 >> x2`, keeping the sign."""
    return rules.apply("bitwise_right_shift", x1, x2)


@native(Elementwise, "bitwise_xor")
def bitwise_xor(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 ^ x2`."""
    return rules.apply("bitwise_xor", x1, x2)


@native(Elementwise, "ceil")
def ceil(x: Array, /) -> Array:
    """Round up to a whole number."""
    return rules.apply("ceil", x)


def clip(x: Array, /, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    """Limit each element to the range from `min` to `max`, keeping the dtype of `x`."""
    x = result = placement.as_array(x, "clip")
    for limit, bound in ((maximum, min), (minimum, max)):
        if type(bound) is int and x.dtype.kind in "iu":
            limits = np.iinfo(x.dtype)
            bound = sorted([limits.min, bound, limits.max])[1]
        if bound is not None:
            result = limit(bound, result)  # in the order that gives zeros NumPy's signs
    if result is x:
        return engine.copy(x)
    # Fractional bounds on integers are outside the standard, and promote as in NumPy.
    return result if x.dtype.kind in "biu" and kind_of(result.dtype) == "f" else engine.cast(result, x.dtype)


def conj(x: Array, /) -> Array:
    """The complex conjugate."""
    x = placement.as_array(x, "conj")
    return rules.apply("conj", x) if x.dtype.kind == "c" else engine.copy(x)


@native(Elementwise, "copysign")
def copysign(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The magnitude of `x1` with the sign of `x2`."""
    return rules.apply("copysign", x1, x2)


@native(Elementwise, "cos")
def cos(x: Array, /) -> Array:
    """The cosine of an angle in radians."""
    return rules.apply("cos", x)


@native(Elementwise, "cosh")
def cosh(x: Array, /) -> Array:
    """The hyperbolic cosine."""
    return rules.apply("cosh", x)


@native(Elementwise, "divide")
def divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 / x2`."""
    return rules.apply("divide", x1, x2)


@native(Elementwise, "equal")
def equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 == x2`."""
    return rules.apply("equal", x1, x2)


@native(Elementwise, "exp")
def exp(x: Array, /) -> Array:
    """e to the power of each element."""
    return rules.apply("exp", x)


@native(Elementwise, "expm1")
def expm1(x: Array, /) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return rules.apply("expm1", x)


@native(Elementwise, "floor")
def floor(x: Array, /) -> Array:
    """Round down to a whole number."""
    return rules.apply("floor", x)


@native(Elementwise, "floor_divide")
def floor_divide(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 // x2`. An integer divided by 0 gives 0."""
    return rules.apply("floor_divide", x1, x2)


@native(Elementwise, "greater")
def greater(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 > x2`."""
    return rules.apply("greater", x1, x2)


@native(Elementwise, "greater_equal")
def greater_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 >= x2`."""
    return rules.apply("greater_equal", x1, x2)


@native(Elementwise, "hypot")
def hypot(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`sqrt(x1**2 + x2**2)`, without early overflow."""
    return rules.apply("hypot", x1, x2)


def imag(x: Array, /) -> Array:
    """A view of the imaginary parts. For a real dtype, read-only zeros."""
    x = placement.as_array(x, "imag")
    if x.dtype.kind == "c":
        return views.part(x, "imag")
    return views.broadcast(dispatch.fill((), 0, x.dtype, dispatch.place_of(x)), x.shape)


@native(Elementwise, "isfinite")
def isfinite(x: Array, /) -> Array:
    """Whether each element is neither infinite nor NaN."""
    return rules.apply("isfinite", x)


@native(Elementwise, "isinf")
def isinf(x: Array, /) -> Array:
    """Whether each element is infinite."""
    return rules.apply("isinf", x)


@native(Elementwise, "isnan")
def isnan(x: Array, /) -> Array:
    """Whether each element is NaN."""
    return rules.apply("isnan", x)


@native(Elementwise, "less")
def less(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 < x2`."""
    return rules.apply("less", x1, x2)


@native(Elementwise, "less_equal")
def less_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 <= x2`."""
    return rules.apply("less_equal", x1, x2)


@native(Elementwise, "log")
def log(x: Array, /) -> Array:
    """The natural logarithm."""
    return rules.apply("log", x)


@native(Elementwise, "log10")
def log10(x: Array, /) -> Array:
    """The logarithm to base 10."""
    return rules.apply("log10", x)


@native(Elementwise, "log1p")
def log1p(x: Array, /) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return rules.apply("log1p", x)


@native(Elementwise, "log2")
def log2(x: Array, /) -> Array:
    """The logarithm to base 2."""
    return rules.apply("log2", x)


@native(Elementwise, "logaddexp")
def logaddexp(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`log(exp(x1) + exp(x2))`, without early overflow."""
    return rules.apply("logaddexp", x1, x2)


@native(Elementwise, "logical_and")
def logical_and(x1: Array | complex, x2: Array | complex, /) -> Array:
    """Whether both are true."""
    return rules.apply("logical_and", x1, x2)


@native(Elementwise, "logical_not")
def logical_not(x: Array, /) -> Array:
    """Whether each element is false."""
    return rules.apply("logical_not", x)


@native(Elementwise, "logical_or")
def logical_or(x1: Array | complex, x2: Array | complex, /) -> Array:
    """Whether either is true."""
    return rules.apply("logical_or", x1, x2)


@native(Elementwise, "logical_xor")
def logical_xor(x1: Array | complex, x2: Array | complex, /) -> Array:
    """Whether exactly one is true."""
    return rules.apply("logical_xor", x1, x2)


@native(Elementwise, "maximum")
def maximum(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The larger of each pair, or NaN if either is."""
    return rules.apply("maximum", x1, x2)


@native(Elementwise, "minimum")
def minimum(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The smaller of each pair, or NaN if either is."""
    return rules.apply("minimum", x1, x2)


@native(Elementwise, "multiply")
def multiply(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 * x2`."""
    return rules.apply("multiply", x1, x2)


@native(Elementwise, "negative")
def negative(x: Array, /) -> Array:
    """`-x`."""
    return rules.apply("negative", x)


@native(Elementwise, "nextafter")
def nextafter(x1: Array | complex, x2: Array | complex, /) -> Array:
    """The float next to `x1` in the direction of `x2`."""
    return rules.apply("nextafter", x1, x2)


@native(Elementwise, "not_equal")
def not_equal(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 != x2`."""
    return rules.apply("not_equal", x1, x2)


def positive(x: Array, /) -> Array:
    """`+x`, which is a copy."""
    return engine.copy(placement.as_array(x, "positive"))


@native(Elementwise, "pow")
def pow(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 ** x2`."""
    return rules.apply("pow", x1, x2)


def real(x: Array, /) -> Array:
    """A view of the real parts."""
    x = placement.as_array(x, "real")
    return views.part(x, "real") if x.dtype.kind == "c" else engine.alias(x, x.committed)


def reciprocal(x: Array, /) -> Array:
    """`1 / x`."""
    return rules.apply("divide", 1.0, x)


@native(Elementwise, "remainder")
def remainder(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 % x2`, which has the sign of `x2`."""
    return rules.apply("remainder", x1, x2)


@native(Elementwise, "round")
def round(x: Array, /) -> Array:
    """Round to the nearest whole number, and halves to the even one."""
    return rules.apply("round", x)


@native(Elementwise, "sign")
def sign(x: Array, /) -> Array:
    """-1, 0 or 1 by sign; `x / abs(x)` for complex numbers."""
    return rules.apply("sign", x)


@native(Elementwise, "signbit")
def signbit(x: Array, /) -> Array:
    """Whether each sign bit is set."""
    return rules.apply("signbit", x)


@native(Elementwise, "sin")
def sin(x: Array, /) -> Array:
    """The sine of an angle in radians."""
    return rules.apply("sin", x)


@native(Elementwise, "sinh")
def sinh(x: Array, /) -> Array:
    """The hyperbolic sine."""
    return rules.apply("sinh", x)


@native(Elementwise, "sqrt")
def sqrt(x: Array, /) -> Array:
    """The principal square root."""
    return rules.apply("sqrt", x)


@native(Elementwise, "square")
def square(x: Array, /) -> Array:
    """`x * x`."""
    return rules.apply("square", x)


@native(Elementwise, "subtract")
def subtract(x1: Array | complex, x2: Array | complex, /) -> Array:
    """`x1 - x2`."""
    return rules.apply("subtract", x1, x2)


@native(Elementwise, "tan")
def tan(x: Array, /) -> Array:
    """The tangent of an angle in radians."""
    return rules.apply("tan", x)


@native(Elementwise, "tanh")
def tanh(x: Array, /) -> Array:
    """The hyperbolic tangent."""
    return rules.apply("tanh", x)


@native(Elementwise, "trunc")
def trunc(x: Array, /) -> Array:
    """Round towards zero."""
    return rules.apply("trunc", x)
