"""The logistic function, its inverse, and the scaled Bessel functions."""

from functools import partial
from math import factorial, pi, prod, sqrt

from arrayx._ir.formulas.precision import widened
from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()


@widened(formula, "expit")
def _expit(m: Target, x: Value) -> Value:
    small = m.exp(-abs(x))
    return m.where(x < 0, small, 1) / (1 + small)


@widened(formula, "logit")
def _logit(m: Target, p: Value) -> Value:
    # Near one half, log(p / (1 - p)) would lose the digits of a small result.
    return m.piecewise(
        [p], (p > 0.25, lambda m, p: m.log1p((2 * p - 1) / (1 - p))), otherwise=lambda m, p: m.log(p / (1 - p))
    )


def _bessel_series(order: int, m: Target, x: Value) -> Value:
    half = 0.5 * x
    series = m.polynomial(half * half, [1 / (factorial(k) * factorial(k + order)) for k in range(36)])
    return (series * half if order else series) * m.exp(-x)


_ASYMPTOTIC = [
    [prod(((2 * j + 1) ** 2 - 4 * order) / (8 * j + 8) for j in range(k)) / sqrt(2 * pi) for k in range(24)]
    for order in (0, 1)
]


def _scaled_bessel(order: int, m: Target, x: Value) -> Value:
    value = m.piecewise(
        [abs(x)],
        (abs(x) < 20, partial(_bessel_series, order)),
        otherwise=lambda m, x: m.polynomial(1 / x, _ASYMPTOTIC[order]) / m.sqrt(x),
    )
    return m.copysign(value, x) if order else value


widened(formula, "i0e")(partial(_scaled_bessel, 0))
widened(formula, "i1e")(partial(_scaled_bessel, 1))
