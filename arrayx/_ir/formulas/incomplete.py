"""The regularised incomplete gamma and beta functions, and Student's t distribution.

Each method finds the tail that it can get to full relative accuracy. `upper` says which tail is wanted.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, nan, pi, sqrt

from arrayx._ir.dtypes import float64
from arrayx._ir.formulas.coefficients import TEMME
from arrayx._ir.formulas.gamma import ASYMPTOTIC_FROM, small_gammaln1p, stirling_error, stirling_series, stirling_slope
from arrayx._ir.formulas.normal import erfcx, ndtri
from arrayx._ir.formulas.precision import EPSILON, ln, ln1p, product_error, widened
from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()

_SMALL = 0.1  # a parameter below this puts nearly all the mass next to zero, so that 1 - lower would cancel
_ROOT_TAU = sqrt(2 * pi)
_ATANH = [2 / (2 * k + 3) for k in range(17)]


def _deviance(m: Target, a: Value, x: Value, gap: Value) -> Value:
    """gap - a log(x / a), where gap = x - a."""

    def near(m: Target, a: Value, x: Value, gap: Value) -> Value:
        v = 0.5 * gap / (a + 0.5 * gap)
        return v * (gap - a * v * v * m.polynomial(v * v, _ATANH))

    def far(m: Target, a: Value, x: Value, gap: Value) -> Value:
        ratio = x / a
        return gap - a * m.where((ratio > 1e-300) & (ratio < 1e300), ln(m, ratio), ln(m, x) - ln(m, a))

    return m.piecewise([a, x, gap], ((gap < a) & (gap > -0.5 * a), near), otherwise=far)


def _fraction(m: Target, first: Value, terms: Callable[[Value], tuple[Value, Value]], most: int) -> Value:
    """first + n1 / (d1 + n2 / (d2 + ...)), where `terms(k)` is (nk, dk), as a sum of shrinking corrections."""

    def advance(k: Value, total: Value, change: Value, ratio: Value) -> tuple[Value, Sequence[Value]]:
        numerator, denominator = terms(k)
        following = 1 / (denominator + numerator * ratio)
        change = m.where(k == 1, numerator, -numerator * ratio * change) * following
        return abs(change) > EPSILON / 4 * abs(total), (total + change, change, following)

    zero = m.constant(0, float64)
    return m.loop(advance, (first, zero, zero), most)[0]


def _small_parameter_tails(m: Target, a: Value, exponent: Value, ratio: Callable[[Value], Value]) -> Sequence[Value]:
    """exp(exponent) (1 + a sum(t[k] / (a + k))) and its complement, where t[k] = ratio(1) ... ratio(k)."""

    def advance(k: Value, total: Value, term: Value) -> tuple[Value, Sequence[Value]]:
        term = term * ratio(k)
        return abs(term) > EPSILON * abs(total), (total + term / (a + k), term)

    total = m.loop(advance, (m.constant(0, float64), m.constant(1, float64)), 100)[0]
    leading = m.exp(exponent)
    rest = leading * a * total
    return leading + rest, -m.expm1(exponent) - rest


def _incomplete_gamma(upper: bool, m: Target, a: Value, x: Value) -> Value:
    def small(m: Target, a: Value, x: Value, _: Value) -> Value:
        return _small_parameter_tails(m, a, a * ln(m, x) - small_gammaln1p(m, a), lambda k: -x / k)[upper]

    def uniform(m: Target, a: Value, x: Value, deviance: Value) -> Value:
        # Temme's expansion, with its coefficients found by a backward recurrence.
        eta, inverse = m.copysign(m.sqrt(2 * deviance / a), x - a), 1 / a
        later, last = (m.constant(c, float64) for c in TEMME[:-3:-1])
        series = later * eta + last
        for k in reversed(range(len(TEMME) - 3)):
            later, last = last, (k + 2) * inverse * later + TEMME[k + 1]
            series = series * eta + last
        correction = series / (1 + later * inverse) / (_ROOT_TAU * m.sqrt(a))
        tail = m.exp(-deviance) * (0.5 * erfcx(m, m.sqrt(deviance)) + m.where(x < a, -correction, correction))
        return m.where((x >= a) if upper else (x < a), tail, 1 - tail)

    def series(m: Target, a: Value, x: Value) -> Value:
        def advance(k: Value, total: Value, term: Value) -> tuple[Value, Sequence[Value]]:
            term = term * x / (a + k)
            return term > EPSILON / 2 * total, (total + term, term)

        return m.loop(advance, (m.constant(1, float64),) * 2, 200)[0] / a

    def fraction(m: Target, a: Value, x: Value) -> Value:
        return 1 / _fraction(m, x - a + 1, lambda k: (k * (a - k), x - a + (2 * k + 1)), 400)

    def general(m: Target, a: Value, x: Value, deviance: Value) -> Value:
        below = x < a + 1
        factor = m.piecewise([a, x], (below, series), otherwise=fraction) * m.sqrt(a) / _ROOT_TAU
        tail = factor * m.exp(-deviance - stirling_error(m, a))
        return m.where(~below if upper else below, tail, 1 - tail)

    deviance = _deviance(m, a, x, x - a)
    return m.piecewise(
        [a, x, deviance],
        (~((a >= 0) & (x >= 0)) | ((a == x) & ((a == 0) | (a == inf))), nan),
        ((a == 0) | (x == inf), float(not upper)),
        ((x == 0) | (a == inf), float(upper)),
        ((a < _SMALL) & (x < a + 1), small),
        ((a > 20) & (deviance < 0.4 * a), uniform),
        otherwise=general,
    )


widened(formula, "gammainc")(partial(_incomplete_gamma, False))
widened(formula, "gammaincc")(partial(_incomplete_gamma, True))


def _small_beta(m: Target, a: Value, b: Value, x: Value, y: Value, gap: Value, upper: Value) -> Value:
    # gammaln(b + a) - gammaln(b) to the relative accuracy of a small a: step b up, then use Stirling's series.
    growth = a / b
    for k in range(1, ASYMPTOTIC_FROM):
        growth = growth + a / (b + k) * (1 + growth)
    c = b + ASYMPTOTIC_FROM
    rest = m.where(a < 1e-4, a * stirling_slope(m, c + 0.5 * a), stirling_series(m, c + a) - stirling_series(m, c))
    rest = rest + m.where(a / c < EPSILON, a * (1 - 0.5 / c), (c - 0.5) * ln1p(m, a / c))  # a / c may underflow
    exponent = a * (ln(m, x * (c + a)) - 1) + rest - ln1p(m, growth)
    lower, complement = _small_parameter_tails(m, a, exponent - small_gammaln1p(m, a), lambda k: (k - b) * x / k)
    return m.where(upper, complement, lower)


def _nearly_normal_beta(m: Target, a: Value, b: Value, gap: Value, deviance: Value) -> Value:
    """The saddle-point formula of Lugannani and Rice, expanded about the mean."""
    p, q = 1 / (1 + b / a), 1 / (1 + a / b)
    spread = m.sqrt(a * q)
    skew = (q - p) / (3 * spread)
    correction = skew + (1.5 * skew * skew - 0.25 * (p * p * p + q * q * q) / (a * q)) * gap / spread
    tail, correction = 0.5 * erfcx(m, m.sqrt(deviance)), correction / _ROOT_TAU
    return m.where(gap < 0, m.exp(-deviance) * (tail + correction), 1 - m.exp(-deviance) * (tail - correction))


def _general_beta(m: Target, a: Value, b: Value, x: Value, y: Value, gap: Value, upper: Value) -> Value:
    def fraction(m: Target, a: Value, b: Value, x: Value, y: Value, gap: Value, deviance: Value) -> Value:
        # The continued fraction of DiDonato and Morris, which leaves all cancellation to `gap`.
        def terms(k: Value) -> tuple[Value, Value]:
            inverse = 1 / (a + (2 * k - 1))
            shared = (b - k) * x * inverse * k
            numerator = (a + (k - 1)) * inverse * ((a + b + (k - 1)) * x) * shared
            return numerator, k + shared + (a + k) / (a + (2 * k + 1)) * (1 - gap + k * (1 + y))

        scale = m.exp(stirling_error(m, a + b) - stirling_error(m, a) - stirling_error(m, b) - deviance)
        spread = m.sqrt(a / (a + b)) * m.sqrt(b)
        return spread / _ROOT_TAU / _fraction(m, a / (a + 1) * (1 - gap), terms, 20_000) * scale

    deviance = _deviance(m, a, (a + b) * x, gap) + _deviance(m, b, (a + b) * y, -gap)
    lower = m.piecewise(
        [a, b, x, y, gap, deviance],
        (deviance > 800, 0),
        # The fraction needs about min(a, b)**(1/3) terms near the mean.
        ((a > 1e9) & (b > 1e9) & (deviance < 2), lambda m, a, b, x, y, *rest: _nearly_normal_beta(m, a, b, *rest)),
        otherwise=fraction,
    )
    return m.where(upper, 1 - lower, lower)


def _beta(m: Target, a: Value, b: Value, x: Value, y: Value, gap: Value, upper: Value) -> Value:
    """A tail at 0 < x < 1. Callers know y = 1 - x and gap = (a + b) x - a better than a subtraction would."""
    swap = gap > y - x  # that is, x > (a + 1) / (a + b + 2)
    a, b, x, y, gap = (m.where(swap, *pair) for pair in ((b, a), (a, b), (y, x), (x, y), (-gap, gap)))
    return m.piecewise([a, b, x, y, gap, upper ^ swap], (a < _SMALL, _small_beta), otherwise=_general_beta)


def _incomplete_beta(upper: bool, m: Target, a: Value, b: Value, x: Value) -> Value:
    def inside(m: Target, a: Value, b: Value, x: Value) -> Value:
        y = 1 - x
        gap = (b * x - a * y) + (product_error(m, b, x) - product_error(m, a, y) - a * ((1 - y) - x))
        return _beta(m, a, b, x, y, gap, (x == x) if upper else (x != x))

    undefined = ~((a >= 0) & (b >= 0) & (x >= 0) & (x <= 1)) | ((a == b) & ((a == 0) | (a == inf)))
    return m.piecewise(
        [a, b, x],
        (undefined, nan),
        (x == 0, float(upper)),
        ((x == 1) | (a == 0) | (b == inf), float(not upper)),
        ((b == 0) | (a == inf), float(upper)),
        otherwise=inside,
    )


widened(formula, "betainc")(partial(_incomplete_beta, False))
widened(formula, "betaincc")(partial(_incomplete_beta, True))

_NORMAL_FROM = 1e25  # degrees of freedom, from which the t distribution is normal to the last bit
_POWER_LAW_FROM = 1e100  # |t|, from which its tails are a power of t, and before its square overflows


def _student_mass(m: Target, df: Value, t: Value, inner: Value) -> Value:
    """The probability beyond a positive t on both sides, or if `inner`, within a moderate one."""
    near = m.minimum(t, _POWER_LAW_FROM)
    square = near * near
    x, y = df / (df + square), square / (df + square)
    return _beta(m, 0.5 * df, m.constant(0.5, float64), x, y, 0.5 * (x - df * y), inner) * m.pow(near / t, df)


@widened(formula, "stdtr")
def _stdtr(m: Target, df: Value, t: Value) -> Value:
    def inside(m: Target, df: Value, t: Value) -> Value:
        tail = 0.5 * _student_mass(m, m.minimum(df, _NORMAL_FROM), abs(t), t != t)
        return m.where(t < 0, tail, 1 - tail)

    return m.piecewise([df, t], (~(df > 0) | (t != t), nan), (abs(t) < 1e-100, 0.5), otherwise=inside)


@widened(formula, "stdtrit")
def _stdtrit(m: Target, df: Value, p: Value) -> Value:
    def inside(m: Target, df: Value, p: Value) -> Value:
        # Newton's method on the logarithms of t and of the smaller mass, whose graph is concave.
        outer, a = 2 * m.minimum(p, 1 - p), 0.5 * df
        log_peak = a * ln1p(m, 0.5 / a) - 0.5 + stirling_error(m, a + 0.5) - stirling_error(m, a)
        z = abs(ndtri(m, p))
        # Start from a stretched normal quantile, or far out from the power law of the tails.
        power_law = m.sqrt(df) * m.exp((log_peak - ln(m, outer * m.sqrt(df) * (_ROOT_TAU / 2))) / df)
        stretched = m.sqrt(df * m.expm1(z * z / m.maximum(df - 0.5, 0.5)))
        far = power_law * power_law > 30 * df
        start, inner = m.where(far, power_law, stretched), (outer > 0.5) & ~far
        mass = m.where(inner, 1 - outer, outer)

        def advance(k: Value, t: Value) -> tuple[Value, Sequence[Value]]:
            found = _student_mass(m, df, t, inner)
            found = m.where(found == 0, mass, found)  # after an underflow, no step can do better
            spread = m.where(t < _POWER_LAW_FROM, ln1p(m, t * t / df), 2 * ln(m, t) - ln(m, df))
            slope = m.exp(log_peak - (a + 0.5) * spread + ln(m, t) - ln(m, found)) * (2 / _ROOT_TAU)
            step = ln(m, mass / found) / m.where(inner, slope, -slope)
            return abs(step) > 1e-9, [m.where(t == inf, t, t * m.exp(step))]

        return m.copysign(m.loop(advance, [start], 60)[0], p - 0.5)

    undefined = ~((df > 0) & (p >= 0) & (p <= 1))
    cases = (undefined, nan), (p == 0, -inf), (p == 1, inf), (p == 0.5, 0)
    return m.piecewise([m.minimum(df, _NORMAL_FROM), p], *cases, otherwise=inside)
