"""Real functions that XLA lacks, computes to worse than 4 ulp, or is slow at.

Those marked `_widened` work in float64 and round once to float32.
"""

from collections.abc import Callable, Sequence
from math import comb, exp, factorial, inf, log, nan, pi, sqrt

from numpy.polynomial import Chebyshev, Polynomial

from arrayx._ir.dtypes import DType, float32, float64, int64
from arrayx._ir.formulas import Formulas, Target, Value
from arrayx._ir.formulas.real_ops import bits_of

accurate = Formulas()  # for every platform
vectorised = Formulas()  # for the CPU

# Constants in pieces whose leading parts are short enough to multiply by an exponent or a quadrant exactly.
_LN2 = float.fromhex("0x1.62e42fee00000p-1"), float.fromhex("0x1.a39ef35793c76p-33")
_LOG10_2 = float.fromhex("0x1.34413509f6000p-2"), float.fromhex("0x1.9fef311f12b36p-42")
_HALF_PI = tuple(
    map(float.fromhex, ("0x1.921fb544p0", "0x1.0b4611a6p-34", "0x1.3198a2ep-69", "0x1.b839a252049c1p-104"))
)
_HALF_PI_TAIL = 6.123233995736766e-17  # what the float `pi / 2` lacks
_LARGEST_REDUCIBLE = 2.0**20


def _widened(table: Formulas, op: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    def add(function: Callable[..., Value]) -> Callable[..., Value]:
        table(op, "f")(lambda m, *args: function(m, *(x.astype(float64) for x in args)).astype(args[0].dtype))
        return function

    return add


def _economised(series: Sequence[float], upper: float, terms: int) -> list[float]:
    """A shorter polynomial that matches a power series on [0, upper]."""
    short = Polynomial(series).convert(kind=Chebyshev, domain=[0, upper]).truncate(terms)
    return [float(c) for c in short.convert(kind=Polynomial).coef]


_SIN = [(-1) ** k / factorial(2 * k + 1) for k in range(1, 9)]
_COS = [(-1) ** k / factorial(2 * k) for k in range(1, 9)]
_EXPM1 = [1 / factorial(k) for k in range(2, 19)]
_LOG = _economised([2 / (2 * k + 1) for k in range(1, 20)], 0.03, 7)
_ASIN_SERIES = [comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(1, 36)]
_ASIN = {float32: _economised(_ASIN_SERIES, 0.25, 6), float64: _economised(_ASIN_SERIES, 0.25, 13)}
_ATAN = _economised([(-1) ** k / (2 * k + 1) for k in range(1, 30)], 0.172, 12)


def _log_parts(m: Target, x: Value) -> tuple[Value, Value]:
    """(e, log(f)), where x = f * 2**e and f is near 1."""
    tiny = x < 2.0**-1000
    bits = bits_of(m.where(tiny, x * 2.0**64, x))
    exponent = (bits - bits_of(m.constant(sqrt(0.5), float64))) >> 52
    f = (bits - (exponent << 52)).bitcast(float64) - 1
    s = f / (2 + f)
    z, half_square = s * s, 0.5 * f * f
    fraction = f - (half_square - s * (half_square + z * m.polynomial(z, _LOG)))
    return m.where(tiny, exponent - 64, exponent).astype(float64), fraction


def _log_domain(m: Target, x: Value, result: Value) -> Value:
    return m.where(x > 0, m.where(x == inf, inf, result), m.where(x == 0, m.constant(-inf, float64), nan))


@_widened(vectorised, "log")
def _log(m: Target, x: Value) -> Value:
    exponent, fraction = _log_parts(m, x)
    return _log_domain(m, x, exponent * _LN2[0] + (fraction + exponent * _LN2[1]))


@_widened(accurate, "log2")
def _log2(m: Target, x: Value) -> Value:
    exponent, fraction = _log_parts(m, x)
    return _log_domain(m, x, exponent + fraction * (1 / log(2)))


@_widened(accurate, "log10")
def _log10(m: Target, x: Value) -> Value:
    exponent, fraction = _log_parts(m, x)
    return _log_domain(m, x, exponent * _LOG10_2[0] + (fraction / log(10) + exponent * _LOG10_2[1]))


@_widened(accurate, "log1p")
def _log1p(m: Target, x: Value) -> Value:
    rounded = x + 1
    correction = m.where((rounded > 0) & (rounded < 2.0**53), (x - (rounded - 1)) / rounded, 0)
    return m.where(rounded == 1, x, m.log(rounded) + correction)


@vectorised("exp", "f")
def _exp(m: Target, x: Value) -> Value:
    if x.dtype == float64:
        return m.native("exp", x)
    large = x > 88  # just short of overflow, jaxlib 0.10 is 5 ulp out
    result = m.native("exp", m.where(large, x - 1, x))
    return m.where(large, result * exp(1), result)


@_widened(accurate, "expm1")
def _expm1(m: Target, x: Value) -> Value:
    return m.where(abs(x) < 1, m.copysign(x + x * x * m.polynomial(x, _EXPM1), x), m.exp(x) - 1)


@_widened(accurate, "exp2")
def _exp2(m: Target, x: Value) -> Value:
    return m.pow(2, x)


def _half_exp(m: Target, x: Value) -> Value:
    """exp(x) / 2 for a positive x, finite as long as that is."""
    large = x > 709
    e = m.exp(m.where(large, x - 32, x))
    return e * m.where(large, m.constant(39481480091340.35, float64), 0.5)  # exp(32) / 2


@_widened(accurate, "sinh")
def _sinh(m: Target, x: Value) -> Value:
    z, half = x * x, _half_exp(m, abs(x))
    near = x + x * z * m.polynomial(z, [1 / factorial(2 * k + 1) for k in range(1, 10)])
    return m.where(z < 1, near, m.copysign(half - 0.25 / half, x))


@_widened(accurate, "cosh")
def _cosh(m: Target, x: Value) -> Value:
    half = _half_exp(m, abs(x))
    return half + 0.25 / half


@_widened(accurate, "tanh")
def _tanh(m: Target, x: Value) -> Value:
    t = m.expm1(2 * abs(x))
    return m.copysign(m.where(t > 2, 1 - 2 / (t + 2), t / (t + 2)), x)


@_widened(accurate, "asinh")
def _asinh(m: Target, x: Value) -> Value:
    a = abs(x)
    far = a > 1e9
    result = m.log1p(m.where(far, a - 1, a + a * a / (1 + m.sqrt(1 + a * a))))
    return m.copysign(m.where(far, result + log(2), result), x)


@_widened(accurate, "acosh")
def _acosh(m: Target, x: Value) -> Value:
    t = x - 1
    far = t > 1e9
    result = m.log1p(m.where(far, t, t + m.sqrt(2 * t + t * t)))
    return m.where(t < 0, nan, m.where(far, result + log(2), result))


@_widened(accurate, "atanh")
def _atanh(m: Target, x: Value) -> Value:
    a = abs(x)
    return m.where(a > 1, nan, m.copysign(0.5 * m.log1p(2 * a / (1 - a)), x))


@_widened(accurate, "hypot")
def _hypot(m: Target, x: Value, y: Value) -> Value:
    size = m.maximum(abs(x), abs(y))
    scale = m.where(size > 1e150, 2.0**-600, m.where(size < 1e-130, m.constant(2.0**600, float64), 1))
    a, b = x * scale, y * scale
    return m.where(m.isinf(x) | m.isinf(y), inf, m.sqrt(a * a + b * b) / scale)


def _sine(m: Target, x: Value, op: str) -> Value:
    turns = m.round(x * (2 / pi))
    r = x
    for piece in _HALF_PI:
        r = r - turns * piece
    z = r * r
    quadrant = turns.astype(int64) + int(op == "cos")
    result = m.where((quadrant & 1) == 0, r + r * z * m.polynomial(z, _SIN), 1 + z * m.polynomial(z, _COS))
    result = m.where((quadrant & 2) == 0, result, -result)
    return m.where(x == 0, x, result) if op == "sin" else result


def _add_sine(op: str) -> None:
    @_widened(vectorised, op)
    def lowered(m: Target, x: Value) -> Value:
        return m.where_rarely(abs(x) > _LARGEST_REDUCIBLE, lambda: m.native(op, x), lambda: _sine(m, x, op))


_add_sine("sin")
_add_sine("cos")


def _half_pi_tail(dtype: DType) -> float:
    return pi / 2 - float(dtype.type(pi / 2)) + _HALF_PI_TAIL


def _arcsine_parts(m: Target, x: Value) -> tuple[Value, Value]:
    """Whether |x| is small; then asin(|x|), else asin(sqrt((1 - |x|) / 2))."""
    a = abs(x)
    small = a <= 0.5
    z = m.where(small, a * a, (1 - a) * 0.5)
    s = m.where(small, a, m.sqrt(z))
    return small, s + s * z * m.polynomial(z, _ASIN[x.dtype])


# On a GPU, XLA's own `asin` and `acos` halve the speed of a kernel that also holds a sine.
@accurate("asin", "f")
def _asin(m: Target, x: Value) -> Value:
    small, angle = _arcsine_parts(m, x)
    return m.copysign(m.where(small, angle, pi / 2 - (2 * angle - _half_pi_tail(x.dtype))), x)


@accurate("acos", "f")
def _acos(m: Target, x: Value) -> Value:
    small, angle = _arcsine_parts(m, x)
    large = m.where(x > 0, 2 * angle, pi - 2 * (angle - _half_pi_tail(x.dtype)))
    return m.where(small, pi / 2 - (m.copysign(angle, x) - _half_pi_tail(x.dtype)), large)


@_widened(vectorised, "atan2")
def _atan2(m: Target, y: Value, x: Value) -> Value:
    a, b = abs(y), abs(x)
    t = m.where(a == b, (a != 0).astype(float64), m.minimum(a, b) / m.maximum(a, b))
    upper = t > sqrt(2) - 1
    t = m.where(upper, (t - 1) / (t + 1), t)
    z = t * t
    angle = t + t * z * m.polynomial(z, _ATAN)
    angle = m.where(upper, pi / 4 + (angle + _HALF_PI_TAIL / 2), angle)
    angle = m.where(a > b, pi / 2 - (angle - _HALF_PI_TAIL), angle)
    return m.copysign(m.where(m.signbit(x), pi - (angle - 2 * _HALF_PI_TAIL), angle), y)


@_widened(vectorised, "atan")
def _atan(m: Target, x: Value) -> Value:
    return _atan2(m, x, m.constant(1, float64))
