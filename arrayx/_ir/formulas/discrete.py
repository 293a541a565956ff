"""Poisson and binomial variates, as whole numbers in float64. Each element has a key for all the uniforms it needs.

A small mean is inverted term by term. Any other takes Hörmann's transformed rejection with squeeze (1993), whose
constants these are, and whose cost does not grow with the mean.
"""

from collections.abc import Callable, Sequence
from math import pi

from arrayx._ir.dtypes import float64
from arrayx._ir.formulas.gamma import stirling_error
from arrayx._ir.formulas.precision import ln, ln1p
from arrayx._ir.formulas.random_ops import keyed_uniform
from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()

REJECTING_FROM = 10  # the least mean for which the constants hold
MOST_ROUNDS = 64  # either method needs more with a chance below 1e-30


def _log_poisson(m: Target, k: Value, mean: Value) -> Value:
    """The logarithm of the chance of `k`, in a form that keeps its digits for a huge mean."""
    excess = k + 1 - mean
    return excess - k * ln1p(m, excess / mean) - 0.5 * ln(m, 2 * pi * (k + 1)) - stirling_error(m, k + 1)


def _inverted(m: Target, key: Value, first: Value, ratio: Callable[[Value], Value]) -> Value:
    """`first` is the chance of 0, and `ratio(k)` that of `k` over that of `k - 1`."""

    def step(k: Value, _: Value, left: Value, term: Value) -> tuple[Value, Sequence[Value]]:
        following = term * ratio(k)
        return (left > term) & (following > 0), [k - 1, left - term, following]

    return m.loop(step, [first, keyed_uniform(m, key, m.constant(0, float64)), first], MOST_ROUNDS)[0]


def _accepted(m: Target, key: Value, hat: Sequence[Value], most: Value, weight: Callable[[Value], Value]) -> Value:
    """`hat` has Hörmann's a, b, c, alpha and v_r. `weight(k)` is the logarithm of what it must cover at `k`."""
    a, b, centre, height, squeeze = hat

    def attempt(number: Value, _: Value) -> tuple[Value, Sequence[Value]]:
        u, v = keyed_uniform(m, key, 2 * number) - 0.5, keyed_uniform(m, key, 2 * number + 1)
        edge = 0.5 - abs(u)
        k = m.floor((2 * a / edge + b) * u + centre)
        fits = ((edge >= 0.07) & (v <= squeeze)) | (ln(m, v * height / (a / (edge * edge) + b)) <= weight(k))
        return ~(fits & (k >= 0) & (k <= most)), [k]

    return m.loop(attempt, [centre], MOST_ROUNDS)[0]


@formula("poisson_variate", "f")
def _poisson_variate(m: Target, key: Value, mean: Value) -> Value:
    def small(m: Target, key: Value, mean: Value) -> Value:
        return _inverted(m, key, m.exp(-mean), lambda k: mean / k)

    def large(m: Target, key: Value, mean: Value) -> Value:
        b = 0.931 + 2.53 * m.sqrt(mean)
        hat = -0.059 + 0.02483 * b, b, mean + 0.43, 1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2)
        return _accepted(m, key, hat, m.constant(2.0**53, float64), lambda k: _log_poisson(m, k, mean))

    return m.piecewise([key, mean], (mean < REJECTING_FROM, small), otherwise=large)


@formula("binomial_variate", "f")
def _binomial_variate(m: Target, key: Value, n: Value, p: Value) -> Value:
    def small(m: Target, key: Value, n: Value, p: Value) -> Value:
        odds = p / (1 - p)
        return _inverted(m, key, m.exp(n * ln1p(m, -p)), lambda k: (n - (k - 1)) * odds / k)

    def large(m: Target, key: Value, n: Value, p: Value) -> Value:
        def weight(k: Value) -> Value:  # a binomial is two Poisson counts whose sum is known
            return _log_poisson(m, k, n * p) + _log_poisson(m, n - k, n - n * p)

        spread = m.sqrt(n * p * (1 - p))
        b, peak = 1.15 + 2.53 * spread, weight(m.floor((n + 1) * p))
        hat = -0.0873 + 0.0248 * b + 0.01 * p, b, n * p + 0.5, (2.83 + 5.1 / b) * spread, 0.92 - 4.2 / b
        return _accepted(m, key, hat, n, lambda k: weight(k) - peak)

    rarer = m.where(p > 0.5, 1 - p, p)
    count = m.piecewise([key, n, rarer], (n * rarer < REJECTING_FROM, small), otherwise=large)
    return m.where(p > 0.5, n - count, count)
