"""Write arrayx/_ir/formulas/coefficients.py: `python tools/fit_special.py`. Needs mpmath."""

from pathlib import Path

import mpmath as mp

mp.mp.dps = 50
TARGET = Path(__file__).parent.parent / "arrayx/_ir/formulas/coefficients.py"
POSITIVE_ROOT, NEGATIVE_ROOT = mp.findroot(mp.digamma, 1.46), mp.findroot(mp.digamma, -0.504)


def fit(function, low, high, terms):
    """Interpolate at Chebyshev nodes. The polynomial is in the distance from the middle of the interval."""
    middle, radius = mp.mpf(low + high) / 2, mp.mpf(high - low) / 2
    coefficients, error = mp.chebyfit(lambda z: function(middle + z), [-radius, radius], terms, error=True)
    assert error < 1e-16 * abs(function(middle + radius / 3)), error
    return coefficients[::-1]


def scaled_erfc(t):
    x = 4 * (1 + t) / (1 - t) if t < 1 else mp.mpf(10) ** 20
    return (x + 0.5) * mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi)


def erfinv_ratio(w):
    """erfinv(x) / x, where w = -log(1 - x**2)."""
    x = mp.sqrt(-mp.expm1(-w))
    if w < 7:
        return mp.erfinv(x) / x if w else mp.sqrt(mp.pi) / 2
    return mp.findroot(lambda y: mp.log(mp.erfc(y) * (1 + x)) + w, mp.sqrt(w)) / x


def erfinv_tail(log_w):
    return erfinv_ratio(mp.exp(log_w)) / mp.exp(log_w / 2)


def over_root(function, root):
    return lambda x: function(x) / (x - root) if abs(x - root) > 1e-30 else mp.diff(function, root)


def temme(terms):
    """The series of e / u in e, where e**2 / 2 = u - log(1 + u). It follows from u * u' = e * (1 + u)."""
    u = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, terms + 1):
        u.append(u[n - 1] / (n + 1) - sum(u[k] * u[n + 1 - k] for k in range(2, n)) / 2)
    inverse = [mp.mpf(1)]
    for n in range(1, terms):
        inverse.append(-sum(u[k + 1] * inverse[n - k] for k in range(1, n + 1)))
    return inverse


def in_two(x):
    return [x, x - float(x)]


def erf_ratio(z):
    return 2 / mp.sqrt(mp.pi) * mp.hyp1f1(0.5, 1.5, -z)


TABLES = {
    "ERF": ("erf(x) / x in x**2 - 1/2, for |x| <= 1", fit(erf_ratio, 0, 1, 12)),
    "ERFCX": ("(x + 1/2) exp(x**2) erfc(x) in (x - 4) / (x + 4), for x >= 0", fit(scaled_erfc, -1, 1, 25)),
    "ERFINV": ("erfinv(x) / x in w - 3, for w = -log(1 - x**2) <= 6", fit(erfinv_ratio, 0, 6, 25)),
    "ERFINV_TAIL": ("erfinv(x) / (x sqrt(w)) in log(w) - 2.75, for 6 <= w <= 42", fit(erfinv_tail, 1.75, 3.75, 29)),
    "ERFINV_FAR": ("The same in log(w) - 5.25, for 42 <= w <= 850", fit(erfinv_tail, 3.75, 6.75, 18)),
    "GAMMALN": ("gammaln(2 + z) / z, for |z| <= 1/2", fit(over_root(mp.loggamma, 2), 1.5, 2.5, 18)),
    "DIGAMMA_ROOT": ("The positive root of digamma, as a sum", in_two(POSITIVE_ROOT)),
    "DIGAMMA": (
        "digamma(x) / (x - root) in x - 3/2, for 1 <= x <= 2",
        fit(over_root(mp.digamma, POSITIVE_ROOT), 1, 2, 22),
    ),
    "DIGAMMA_NEGATIVE_ROOT": ("The largest negative root of digamma, as a sum", in_two(NEGATIVE_ROOT)),
    "DIGAMMA_NEGATIVE": (
        "digamma(x) / (x - root) in x + 1/2, for |x + 1/2| <= 1/32",
        fit(over_root(mp.digamma, NEGATIVE_ROOT), -17 / 32, -15 / 32, 12),
    ),
    "BERNOULLI": ("The Bernoulli numbers B2, B4, ...", [mp.bernoulli(2 * k) for k in range(1, 13)]),
    "TEMME": ("e / u in e, where e**2 / 2 = u - log(1 + u)", temme(28)),
}

lines = ['"""Polynomials of the special functions, lowest power first. Written by tools/fit_special.py."""', ""]
lines.append("# fmt: off")
for name, (meaning, values) in TABLES.items():
    numbers = [repr(float(value)) for value in values]
    rows = [f"    {', '.join(numbers[k : k + 4])}," for k in range(0, len(numbers), 4)]
    lines += [f"# {meaning}", f"{name} = (", *rows, ")"]
TARGET.write_text("\n".join([*lines, "# fmt: on", ""]))
