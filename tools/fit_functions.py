"""Write arrayx/_runtime/host/functions_constants.h: `python tools/fit_functions.py`. Needs mpmath."""

from itertools import count
from pathlib import Path

import mpmath as mp

mp.mp.dps = 60
TARGET = Path(__file__).parent.parent / "arrayx/_runtime/host/functions_constants.h"
NODES = 48


def rounded(x, digits):
    with mp.workprec(digits):
        return +x


def in_parts(x, parts, digits):
    first = rounded(x, digits)
    return [first, *in_parts(x - first, parts - 1, digits)] if parts else []


def fit(function, weight, low, high, ulps, digits):
    """The shortest polynomial whose error, times `weight`, is within `ulps`. By least squares at Chebyshev nodes."""
    nodes = [low + (high - low) * (1 + mp.cospi(mp.mpf(2 * k + 1) / (2 * NODES))) / 2 for k in range(NODES)]
    for terms in count(2):
        powers = mp.matrix([[weight(x) * x**k for k in range(terms)] for x in nodes])
        rest, coefficients = mp.matrix([weight(x) * function(x) for x in nodes]), []
        normal = powers.T * powers
        for k in range(terms):  # one at a time, so that the later ones make up for its rounding
            coefficients.append(rounded(mp.lu_solve(normal[k:, k:], powers[:, k:].T * rest)[0], digits))
            rest -= powers[:, k] * coefficients[-1]
        if mp.norm(rest, mp.inf) < ulps * 2.0**-digits:
            return coefficients


def of_root(function):
    return lambda z: function(mp.sqrt(z))


def odd_rest(function):
    return of_root(lambda x: (function(x) - x) / x**3)


def even_rest(function):
    return of_root(lambda x: (function(x) - 1) / x**2)


def exp_rest(r):
    return (mp.expm1(r) - r) / r**2


def log_ratio(s):
    return 2 * mp.atanh(s)


# The ends of the reduced arguments, with room for a quotient that was rounded the other way.
R, S, ANGLE = mp.ln2 / 2 * 1.001, (3 - mp.sqrt(8)) * 1.001, mp.pi / 4 * 1.012

# The meaning, the function, the weight that makes its error the result's relative one, the interval, and the ulps.
POLYNOMIALS = {
    "EXP": ("exp(r) = 1 + r + r^2 P(r)", exp_rest, lambda r: r * r / mp.exp(r), -R, R, 0.2),
    "EXPM1": ("The same, for more digits", exp_rest, lambda r: r * r / mp.expm1(r), -R, R, 0.1),
    "EXP2": ("2^r = 1 + r P(r)", lambda r: (2**r - 1) / r, lambda r: r / 2**r, -0.5, 0.5, 0.3),
    "LOG": (
        "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)",
        of_root(lambda s: (log_ratio(s) - 2 * s) / s**3),
        lambda z: z / 2,
        *(0, S**2, 0.1),
    ),
    "LONG_LOG": (
        "The same = 2 s + 2/3 s^3 + s^5 P(s^2)",
        of_root(lambda s: (log_ratio(s) - 2 * s - 2 * s**3 / 3) / s**5),
        lambda z: z * z / 2,
        *(0, S**2, 2e-4),
    ),
    "SIN": ("sin(r) = r + r^3 P(r^2)", odd_rest(mp.sin), lambda z: z, 0, ANGLE**2, 0.2),
    "COS": ("cos(r) = 1 + r^2 P(r^2)", even_rest(mp.cos), lambda z: z, 0, ANGLE**2, 0.2),
    "COT": ("r cot(r) = 1 + r^2 P(r^2)", even_rest(lambda r: r * mp.cot(r)), lambda z: z, 0, ANGLE**2, 0.2),
    "ASIN": ("asin(s) = s + s^3 P(s^2)", odd_rest(mp.asin), lambda z: z, 0, 0.25, 0.2),
    "ATAN": ("atan(t) = t + t^3 P(t^2)", odd_rest(mp.atan), lambda z: z, 0, 0.25, 0.2),
}
SUMS = {
    "LN_2": (mp.ln2, 2),
    "LOG2_E": (1 / mp.ln2, 2),
    "LOG10_E": (1 / mp.ln10, 2),
    "LOG10_2": (mp.log10(2), 2),
    "TWO_THIRDS": (mp.mpf(2) / 3, 2),
    "HALF_PI": (mp.pi / 2, 3),
}


def array(name, values):
    numbers = [repr(float(value)) for value in values]
    rows = [", ".join(numbers[k : k + 3]) for k in range(0, len(numbers), 3)]
    return f"static const Real {name}[] = {{" + (rows[0] if len(rows) == 1 else "\n    " + ",\n    ".join(rows)) + "};"


lines = ["/* Polynomials, lowest power first, and constants as sums. Written by tools/fit_functions.py. */"]
for directive, digits in ("#if REAL_BITS == 32", 24), ("#else", 53):
    lines.append(directive)
    for name, (meaning, *problem) in POLYNOMIALS.items():
        lines += [f"/* {meaning} */", array(name, fit(*problem, digits))]
    lines += ["", *(array(name, in_parts(+value, parts, digits)) for name, (value, parts) in SUMS.items())]
TARGET.write_text("\n".join([*lines, "#endif", ""]))
