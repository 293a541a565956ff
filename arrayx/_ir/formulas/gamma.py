"""The logarithm of the gamma function, its derivative, and the zeta functions."""

from collections.abc import Sequence
from math import factorial, inf, log, nan, pi

from arrayx._ir.dtypes import float64
from arrayx._ir.formulas import coefficients
from arrayx._ir.formulas.coefficients import BERNOULLI
from arrayx._ir.formulas.precision import EPSILON, ln, ln1p, widened
from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()

ASYMPTOTIC_FROM = 10  # where seven terms of Stirling's series are enough
_HALF_LOG_TAU = log(2 * pi) / 2
STIRLING = [b / ((2 * k + 1) * (2 * k + 2)) for k, b in enumerate(BERNOULLI[:7])]
_STIRLING_SLOPE = [b / (2 * k + 2) for k, b in enumerate(BERNOULLI[:7])]
_EULER_MACLAURIN = [b / factorial(2 * k + 2) for k, b in enumerate(BERNOULLI)]


def stirling_series(m: Target, x: Value) -> Value:
    inverse = 1 / x
    return inverse * m.polynomial(inverse * inverse, STIRLING)


def stirling_slope(m: Target, x: Value) -> Value:
    """The derivative of `stirling_series`."""
    z = 1 / (x * x)
    return -z * m.polynomial(z, _STIRLING_SLOPE)


def _stirling(m: Target, x: Value) -> Value:
    return (x - 0.5) * (ln(m, x) - 1) + (_HALF_LOG_TAU - 0.5)


def _small_gammaln(m: Target, x: Value) -> Value:
    """By recurrence from the neighbourhood of 2, which keeps the relative accuracy near both roots."""
    nearest = m.round(x)
    z = x - nearest
    factor = m.where(nearest == 0, x * (x + 1), m.where(nearest == 1, x, 1))
    for k in range(2, ASYMPTOTIC_FROM):
        factor = m.where(nearest > k, factor * (z + k), factor)
    shift = ln(m, factor)
    return z * m.polynomial(z, coefficients.GAMMALN) + m.where(nearest < 2, -shift, shift)


def stirling_error(m: Target, x: Value) -> Value:
    """What Stirling's formula lacks of gammaln(x), for any positive x."""
    small = x < ASYMPTOTIC_FROM
    return m.piecewise([x], (small, lambda m, x: _small_gammaln(m, x) - _stirling(m, x)), otherwise=stirling_series)


def small_gammaln1p(m: Target, z: Value) -> Value:
    """gammaln(1 + z), for |z| <= 1/2."""
    return z * m.polynomial(z, coefficients.GAMMALN) - ln1p(m, z)


def _positive_gammaln(m: Target, x: Value) -> Value:
    small = x < ASYMPTOTIC_FROM
    return m.piecewise([x], (small, _small_gammaln), otherwise=lambda m, x: _stirling(m, x) + stirling_series(m, x))


def _sin_pi(m: Target, x: Value) -> Value:
    """sin(pi x) for |x| <= 1/2."""
    return m.native("sin", pi * x)


@widened(formula, "gammaln")
def _gammaln(m: Target, x: Value) -> Value:
    def reflected(m: Target, x: Value, mirror: Value) -> Value:
        return -ln(m, abs(_sin_pi(m, x - m.round(x))) / pi) - ln(m, -x) - mirror

    args = x, _positive_gammaln(m, abs(x))
    return m.where(m.isinf(x), x, m.piecewise(args, (x < 0, reflected), otherwise=lambda m, x, value: value))


def _small_digamma(m: Target, x: Value) -> Value:
    whole = m.floor(x)
    z = x - whole
    total = m.where(whole == 0, -1 / x, 0)
    for k in range(1, ASYMPTOTIC_FROM - 1):
        total = m.where(whole > k, total + 1 / (z + k), total)
    root, rest = coefficients.DIGAMMA_ROOT
    return (z - (root - 1) - rest) * m.polynomial(z - 0.5, coefficients.DIGAMMA) + total


@widened(formula, "digamma")
def _digamma(m: Target, x: Value) -> Value:
    def near_root(m: Target, x: Value, _: Value) -> Value:
        root, rest = coefficients.DIGAMMA_NEGATIVE_ROOT
        return (x - root - rest) * m.polynomial(x + 0.5, coefficients.DIGAMMA_NEGATIVE)

    def reflected(m: Target, x: Value, mirror: Value) -> Value:
        z = x - m.round(x)
        return m.where(z == 0, nan, mirror - pi * _sin_pi(m, 0.5 - abs(z)) / _sin_pi(m, z))

    y = m.where(x < 0, 1 - x, x)
    value = m.piecewise(
        [y], (y < ASYMPTOTIC_FROM, _small_digamma), otherwise=lambda m, y: ln(m, y) - 0.5 / y + stirling_slope(m, y)
    )
    cases = (abs(x + 0.5) < 1 / 32, near_root), (x < 0, reflected)
    return m.piecewise([x, value], *cases, otherwise=lambda m, x, value: value)


def _zeta_sum(m: Target, s: Value, q: Value, excess: Value) -> Value:
    """The sum of (q + k)**-s over k >= 0, for a positive q. `excess` is s - 1, which callers may know better."""

    def add_term(k: Value, total: Value, base: Value) -> tuple[Value, Sequence[Value]]:
        term = m.pow(base, -s)
        return (base < s + 8) & (term > EPSILON / 16 * total), (total + term, q + k)

    total, base = m.loop(add_term, (m.constant(0, float64), q), 200)
    # The rest by Euler and Maclaurin. It is negligible where the terms died out before it would converge.
    inverse = 1 / base
    series = m.constant(_EULER_MACLAURIN[-1], float64)
    for k in reversed(range(1, len(_EULER_MACLAURIN))):
        series = series * ((s + (2 * k - 1)) * inverse) * ((s + 2 * k) * inverse) + _EULER_MACLAURIN[k - 1]
    rest = m.pow(base, -excess) * (1 / excess + inverse * (0.5 + s * inverse * series))
    return m.where(base < s + 8, total, total + rest)


@widened(formula, "hurwitz_zeta")
def _hurwitz_zeta(m: Target, s: Value, q: Value) -> Value:
    def summed(m: Target, s: Value, q: Value) -> Value:
        return _zeta_sum(m, s, q, s - 1)

    def shifted(m: Target, s: Value, q: Value) -> Value:
        # The terms with a negative base are a difference of two sums, so a distant q costs no more than a near one.
        fraction = q - m.floor(q)
        negative = summed(m, s, m.floor(q) + 1 - q) - summed(m, s, 1 - q)
        return summed(m, s, fraction) + m.where(m.floor(0.5 * s) == 0.5 * s, negative, -negative)

    return m.piecewise(
        [s, q],
        (s == 1, inf),
        ((s > 1) & (q == inf), 0),
        (~(s > 1), nan),
        ((q <= 0) & (q == m.floor(q)), inf),
        ((q < 0) & (s != m.floor(s)), nan),
        (q < 0, shifted),
        otherwise=summed,
    )


@widened(formula, "riemann_zeta")
def _riemann_zeta(m: Target, s: Value) -> Value:
    def reflected(m: Target, s: Value, mirror: Value) -> Value:
        turns = m.round(0.5 * s)
        sine = _sin_pi(m, 0.5 * s - turns)
        sine = m.where(m.floor(0.5 * turns) == 0.5 * turns, sine, -sine)
        # The root of gamma(1 - s) (2 pi)**s, which overflows later than the whole.
        root = m.exp(0.5 * (_positive_gammaln(m, 1 - s) + s * log(2 * pi)))
        return m.where(sine == 0, 0, sine / pi * mirror * root * root)

    low = s < -EPSILON
    value = _zeta_sum(m, m.where(low, 1 - s, s), m.constant(1, float64), m.where(low, -s, s - 1))
    return m.piecewise([s, value], (abs(s) <= EPSILON, -0.5), (low, reflected), otherwise=lambda m, s, value: value)
