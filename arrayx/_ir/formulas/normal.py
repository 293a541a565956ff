"""The error function, the normal distribution and their inverses."""

from math import inf, sqrt

from arrayx._ir.formulas.coefficients import ERF, ERFCX, ERFINV, ERFINV_FAR, ERFINV_TAIL
from arrayx._ir.formulas.precision import ln, product_error, widened
from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()


def erfcx(m: Target, x: Value) -> Value:
    """exp(x**2) erfc(x), for a finite x that is not negative."""
    return m.polynomial((x - 4) / (x + 4), ERFCX) / (x + 0.5)


def _tail(m: Target, x: Value, rate: float) -> Value:
    """erfc(sqrt(rate) |x|). The exponential would magnify the rounding of the square, so that is put back."""
    x = m.minimum(abs(x), 40)
    return erfcx(m, x * sqrt(rate)) * (1 - rate * product_error(m, x, x)) * m.exp(-rate * (x * x))


def _small_erf(m: Target, x: Value) -> Value:
    return x * m.polynomial(x * x - 0.5, ERF)


@widened(formula, "erf")
def _erf(m: Target, x: Value) -> Value:
    return m.piecewise([x], (abs(x) < 1, _small_erf), otherwise=lambda m, x: m.copysign(1 - _tail(m, x, 1), x))


@widened(formula, "erfc")
def _erfc(m: Target, x: Value) -> Value:
    tail = m.where(x == 0, 1, _tail(m, x, 1))
    return m.where(x < 0, 2 - tail, tail)


@widened(formula, "ndtr")
def _ndtr(m: Target, x: Value) -> Value:
    tail = m.where(x == 0, 0.5, 0.5 * _tail(m, x, 0.5))
    return m.where(x < 0, tail, 1 - tail)


@widened(formula, "log_ndtr")
def _log_ndtr(m: Target, x: Value) -> Value:
    return m.piecewise(
        [x],
        (x == -inf, -inf),
        (x < 0, lambda m, x: ln(m, 0.5 * erfcx(m, x * -sqrt(0.5))) - 0.5 * x * x),
        otherwise=lambda m, x: m.log1p(-0.5 * _tail(m, x, 0.5)),
    )


def _erfinv_ratio(m: Target, w: Value) -> Value:
    """erfinv(x) / x, where w = -log(1 - x**2)."""

    def tail(m: Target, w: Value) -> Value:
        u = ln(m, w)
        return m.sqrt(w) * m.where(u < 3.75, m.polynomial(u - 2.75, ERFINV_TAIL), m.polynomial(u - 5.25, ERFINV_FAR))

    return m.piecewise([w], (w < 6, lambda m, w: m.polynomial(w - 3, ERFINV)), (w == inf, inf), otherwise=tail)


@widened(formula, "erfinv")
def _erfinv(m: Target, x: Value) -> Value:
    return x * _erfinv_ratio(m, -m.log((1 - x) * (1 + x)))


@widened(formula, "ndtri")
def ndtri(m: Target, p: Value) -> Value:
    return sqrt(2) * (2 * p - 1) * _erfinv_ratio(m, -m.log(4 * p * (1 - p)))
