"""Complex functions in real arithmetic, with the standard's branch cuts, signed zeros and infinities.

The inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions" (1987).
"""

from collections.abc import Callable
from functools import partial
from math import inf, log, nan, pi

from arrayx._ir import dtypes
from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()

Pair = tuple[Value, Value]
OnParts = Callable[..., Pair]

_EXP_OVERFLOWS = 709.0
_SMALL_EXPONENT = 100  # below it, NumPy too raises to a whole power by multiplying


def _parts(m: Target, *numbers: Value) -> list[Value]:
    return [part for z in numbers for part in (m.real(z), m.imag(z))]


def _on_parts(op: str, wide: bool = True) -> Callable[[OnParts], OnParts]:
    """Register a function of real and imaginary parts. `wide` ones always work in float64."""

    def add(function: OnParts) -> OnParts:
        def lowered(m: Target, *numbers: Value) -> Value:
            parts = [part.astype(dtypes.float64) if wide else part for part in _parts(m, *numbers)]
            return m.complex(*(part.astype(dtypes.real_of(numbers[0].dtype)) for part in function(m, *parts)))

        formula(op, "c")(lowered)
        return function

    return add


def _plain(op: str, function: Callable[..., Value]) -> None:
    """Register a function of the parts whose result is real or boolean."""
    formula(op, "c")(lambda m, *numbers: function(m, *_parts(m, *numbers)))


def _pick(m: Target, condition: Value, first: Pair, second: Pair) -> Pair:
    return m.where(condition, first[0], second[0]), m.where(condition, first[1], second[1])


_on_parts("add", wide=False)(lambda m, a, b, c, d: (a + c, b + d))
_on_parts("subtract", wide=False)(lambda m, a, b, c, d: (a - c, b - d))
_multiply = _on_parts("multiply", wide=False)(lambda m, a, b, c, d: (a * c - b * d, a * d + b * c))
_on_parts("negative", wide=False)(lambda m, x, y: (-x, -y))
_on_parts("conj", wide=False)(lambda m, x, y: (x, -y))
_on_parts("round", wide=False)(lambda m, x, y: (m.round(x), m.round(y)))
_plain("abs", lambda m, x, y: m.hypot(x, y))
_plain("isnan", lambda m, x, y: m.isnan(x) | m.isnan(y))
_plain("isinf", lambda m, x, y: m.isinf(x) | m.isinf(y))
_plain("isfinite", lambda m, x, y: m.isfinite(x) & m.isfinite(y))
_plain("equal", lambda m, a, b, c, d: (a == c) & (b == d))
_plain("not_equal", lambda m, a, b, c, d: (a != c) | (b != d))


def _ordered(op: str, m: Target, a: Value, b: Value, c: Value, d: Value) -> Value:
    """NumPy's order: by real part, then by imaginary part."""
    return m.where(a == c, m.apply(op, b, d), m.apply(op, a, c) & (b == b) & (d == d))


for _comparison in ("less", "less_equal", "greater", "greater_equal"):
    _plain(_comparison, partial(_ordered, _comparison))


@_on_parts("divide")
def _divide(m: Target, a: Value, b: Value, c: Value, d: Value) -> Pair:
    # Smith's method, after halving operands whose sums could overflow.
    scale = m.where(
        (abs(a) > 1e307) | (abs(b) > 1e307) | (abs(c) > 1e307) | (abs(d) > 1e307), m.constant(0.25, a.dtype), 1
    )
    a, b, c, d = a * scale, b * scale, c * scale, d * scale
    wide = abs(c) >= abs(d)
    (big, small), (p, q) = _pick(m, wide, (c, d), (d, c)), _pick(m, wide, (a, b), (b, a))
    ratio = small / big
    size = big + small * ratio
    quotient = (p + q * ratio) / size, m.where(wide, b - a * ratio, b * ratio - a) / size
    return _pick(m, (c == 0) & (d == 0), (a / abs(big), b / abs(big)), quotient)


@_on_parts("sign")
def _sign(m: Target, x: Value, y: Value) -> Pair:
    scale = m.where((abs(x) > 1e307) | (abs(y) > 1e307), m.constant(0.25, x.dtype), 1)
    x, y = x * scale, y * scale
    size = m.where(m.isnan(x) | m.isnan(y), nan, m.hypot(x, y))
    return m.where(size == 0, 0, x / size), m.where(size == 0, 0, y / size)


@_on_parts("sqrt")
def _sqrt(m: Target, x: Value, y: Value) -> Pair:
    size = m.maximum(abs(x), abs(y))
    root = m.where(size > 1e300, 0.5, m.where(size < 1e-290, m.constant(2.0**54, x.dtype), 1))
    a, b = abs(x) * root * root, y * root * root
    large = m.sqrt((a + m.hypot(a, b)) * 0.5) / root
    small = m.where(large == 0, 0, abs(y) / (2 * large))
    re, im = _pick(m, x >= 0, (large, small), (small, large))
    return m.where(m.isinf(y), inf, re), m.copysign(m.where(m.isinf(y), inf, im), y)


@_on_parts("exp")
def _exp(m: Target, x: Value, y: Value) -> Pair:
    # exp(x) can overflow where its product with a sine does not: apply it in two halves.
    large = x > _EXP_OVERFLOWS
    first = m.exp(m.where(large, x * 0.5, x))
    second = m.where(large, first, 1)
    re, im = first * m.cos(y) * second, first * m.sin(y) * second
    no_angle = m.isinf(x) & ~m.isfinite(y)
    return m.where(no_angle, first, re), m.where(y == 0, y, m.where(no_angle & (x < 0), 0, im))


@_on_parts("exp2")
def _exp2(m: Target, x: Value, y: Value) -> Pair:
    return _exp(m, x * log(2), y * log(2))


@_on_parts("expm1")
def _expm1(m: Target, x: Value, y: Value) -> Pair:
    re, im = _exp(m, x, y)
    half = m.sin(y * 0.5)
    re = m.where(abs(x) < 1, m.expm1(x) * m.cos(y) - 2 * half * half, re - 1)
    return m.where(re == 0, 0, re), im  # never -0; XLA would drop a `+ 0`


def _log_abs(m: Target, x: Value, y: Value) -> Value:
    big, small = m.maximum(abs(x), abs(y)), m.minimum(abs(x), abs(y))
    scale = m.where(big > 1e300, 0.5, m.where(big < 1e-290, m.constant(2.0**54, x.dtype), 1))
    size = m.hypot(x * scale, y * scale)
    near_one = m.log1p((big - 1) * (big + 1) + small * small) * 0.5
    return m.where((size > 0.7) & (size < 1.4), near_one, m.log(size) - m.log(scale))


@_on_parts("log")
def _log(m: Target, x: Value, y: Value) -> Pair:
    return _log_abs(m, x, y), m.atan2(y, x)


_on_parts("log2")(lambda m, x, y: (_log_abs(m, x, y) / log(2), m.atan2(y, x) / log(2)))
_on_parts("log10")(lambda m, x, y: (_log_abs(m, x, y) / log(10), m.atan2(y, x) / log(10)))


@_on_parts("log1p")
def _log1p(m: Target, x: Value, y: Value) -> Pair:
    re, im = _log(m, x + 1, y)
    return m.where((abs(x) < 0.5) & (abs(y) < 0.5), m.log1p(x * (x + 2) + y * y) * 0.5, re), im


def _whole_power(m: Target, base: Pair, exponent: Value) -> Pair:
    """By repeated squaring. No factor of 1 comes into it, since that would make NaN of an infinite part."""
    count, result = abs(exponent).astype(dtypes.int32), base
    for bit in range(1, (_SMALL_EXPONENT - 1).bit_length()):
        base = _multiply(m, *base, *base)
        product = _pick(m, (count & ((1 << bit) - 1)) == 0, base, _multiply(m, *result, *base))
        result = _pick(m, (count & (1 << bit)) != 0, product, result)
    one, zero = (m.constant(part, exponent.dtype) for part in (1, 0))
    return _pick(m, exponent < 0, _divide(m, one, zero, *result), result)


@_on_parts("pow")
def _pow(m: Target, a: Value, b: Value, c: Value, d: Value) -> Pair:
    size, angle = _log(m, a, b)
    re, im = _exp(m, c * size - d * angle, m.where(d == 0, c * angle, c * angle + d * size))
    whole = (d == 0) & (c == m.floor(c)) & (abs(c) < _SMALL_EXPONENT)
    re, im = _pick(m, whole, _whole_power(m, (a, b), m.where(whole, c, 1)), (re, im))
    of_zero = m.where(c > 0, m.constant(0, a.dtype), nan)
    re, im = _pick(m, (a == 0) & (b == 0), (of_zero, of_zero), (re, im))
    zeroth = (c == 0) & (d == 0)
    return m.where(zeroth, 1, re), m.where(zeroth, 0, im)


def _hyperbolic(m: Target, x: Value) -> tuple[Value, Value, Value]:
    """sinh(x) and cosh(x), each short of a last factor that is 1 unless they would overflow."""
    large = abs(x) > _EXP_OVERFLOWS
    half = m.exp(abs(x) * 0.5)
    sinh = m.where(large, m.copysign(half * 0.5, x), m.sinh(x))
    return sinh, m.where(large, half * 0.5, m.cosh(x)), m.where(large, half, 1)


@_on_parts("sinh")
def _sinh(m: Target, x: Value, y: Value) -> Pair:
    sinh, cosh, factor = _hyperbolic(m, x)
    re = m.where(~m.isfinite(y) & ((x == 0) | m.isinf(x)), x, sinh * m.cos(y) * factor)
    return re, m.where(y == 0, y, cosh * m.sin(y) * factor)


@_on_parts("cosh")
def _cosh(m: Target, x: Value, y: Value) -> Pair:
    sinh, cosh, factor = _hyperbolic(m, x)
    no_angle = ~m.isfinite(y)
    im = m.where(y == 0, y * m.copysign(1, x), m.where(no_angle & (x == 0), 0, sinh * m.sin(y) * factor))
    return m.where(no_angle & m.isinf(x), inf, cosh * m.cos(y) * factor), im


@_on_parts("tanh")
def _tanh(m: Target, x: Value, y: Value) -> Pair:
    tan, sinh = m.tan(y), m.sinh(x)
    secant2 = 1 + tan * tan
    size = 1 + secant2 * sinh * sinh
    near = secant2 * m.sqrt(1 + sinh * sinh) * sinh / size, tan / size
    # Past 22, tanh(x) rounds to 1.
    far = m.copysign(1, x) + 0 * tan, 4 * tan / secant2 * m.exp(-2 * abs(x))
    re, im = _pick(m, m.isinf(x), (m.copysign(1, x), m.copysign(0, y)), _pick(m, abs(x) > 22, far, near))
    return m.where(x == 0, x, re), m.where(y == 0, y, im)


def _arc(m: Target, x: Value, y: Value) -> tuple[Value, Value, Value]:
    """The real parts of asin and acos, and the imaginary part of asin."""
    (a, b), (c, d) = _sqrt(m, 1 - x, -y), _sqrt(m, 1 + x, y)
    far = (abs(x) > 1e9) | (abs(y) > 1e9)  # where 1 no longer counts beside z squared
    asin = m.atan2(x, m.where(far, abs(y), a * c - b * d))
    acos = m.where(far, m.atan2(abs(y), x), 2 * m.atan2(a, c))
    im = m.where(far, _log_abs(m, x, y) + log(2), m.asinh(a * d - b * c))
    return m.where(x == 0, x, asin), m.where(x == 0, pi / 2, acos), m.copysign(im, y)


@_on_parts("asin")
def _asin(m: Target, x: Value, y: Value) -> Pair:
    re, _, im = _arc(m, x, y)
    return re, im


@_on_parts("acos")
def _acos(m: Target, x: Value, y: Value) -> Pair:
    _, re, im = _arc(m, x, y)
    return re, -im


@_on_parts("acosh")
def _acosh(m: Target, x: Value, y: Value) -> Pair:
    _, angle, size = _arc(m, x, y)
    return abs(size), m.copysign(angle, y)


@_on_parts("atanh")
def _atanh(m: Target, x: Value, y: Value) -> Pair:
    a, b = abs(x), abs(y)
    re = m.log1p(4 * a / ((1 - a) * (1 - a) + b * b)) * 0.25
    re = m.where((a == 1) & (b < 1e-150), (log(2) - m.log(b)) * 0.5, re)
    im = m.atan2(2 * b, (1 - a) * (1 + a) - b * b) * 0.5
    im = m.where((a == 1) & (b > 0) & (b < 1e-150), pi / 4, im)
    half = m.hypot(a * 0.5, b * 0.5)
    far = m.where(m.isinf(half), 0, a * 0.25 / half / half), m.where(m.isnan(y), y, pi / 2)
    re, im = _pick(m, (a > 1e150) | (b > 1e150), far, (re, im))
    nan_beside_finite = m.isnan(x) & ~m.isinf(y)
    return m.where(x == 0, x, m.copysign(re, x)), m.where(nan_beside_finite, nan, m.copysign(im, y))


def _mirrored(function: OnParts) -> OnParts:
    """-i f(iz), for an odd `function` that commutes with conjugation."""
    return lambda m, x, y: function(m, y, x)[::-1]


_on_parts("sin")(_mirrored(_sinh))
_on_parts("tan")(_mirrored(_tanh))
_on_parts("atan")(_mirrored(_atanh))
_on_parts("asinh")(_mirrored(_asin))
_on_parts("cos")(lambda m, x, y: _cosh(m, -y, x))
