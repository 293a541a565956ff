"""Counter-based generators (Salmon, Moraes, Dror and Shaw, 2011), and draws too long to record op by op.

A uint64 holds two 32-bit words: Threefry's first word is the high one, and Philox's the low one.
"""

from collections.abc import Sequence

from arrayx._ir.dtypes import float64, int64, uint32, uint64
from arrayx._ir.formulas.normal import ndtri
from arrayx._ir.formulas.target import Formulas, Target, Value

formula = Formulas()

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)


def _halves(x: Value) -> tuple[Value, Value]:
    return (x >> 32).astype(uint32), x.astype(uint32)


def _joined(high: Value, low: Value) -> Value:
    return (high.astype(uint64) << 32) | low.astype(uint64)


@formula("threefry", "u")
def _threefry(m: Target, key: Value, counter: Value) -> Value:
    """Threefry-2x32 with 20 rounds."""
    k0, k1 = _halves(key)
    keys = k0, k1, k0 ^ k1 ^ 0x1BD11BDA
    x, y = _halves(counter)
    x, y = x + k0, y + k1
    for group in range(1, 6):
        for rotation in _ROTATIONS[(group - 1) % 2]:
            x = x + y
            y = ((y << rotation) | (y >> (32 - rotation))) ^ x
        x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)
    return _joined(x, y)


@formula("philox", "u")
def _philox(m: Target, key: Value, low: Value, high: Value, half: Value) -> Value:
    """Half 0 or 1 of the block of Philox-4x32 with 10 rounds, at a counter in two parts."""
    (k1, k0), (x1, x0), (x3, x2) = _halves(key), _halves(low), _halves(high)
    for _ in range(10):
        high0, low0 = _halves(x0.astype(uint64) * 0xD2511F53)
        high2, low2 = _halves(x2.astype(uint64) * 0xCD9E8D57)
        x0, x1, x2, x3 = high2 ^ x1 ^ k0, low2, high0 ^ x3 ^ k1, low0
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return m.where(half == 0, _joined(x1, x0), _joined(x3, x2))


@formula("multiply_high", "u")
def _multiply_high(m: Target, x: Value, y: Value) -> Value:
    """The upper 64 bits of the product."""
    x_high, x_low, y_high, y_low = x >> 32, x & 0xFFFFFFFF, y >> 32, y & 0xFFFFFFFF
    middle = x_high * y_low + ((x_low * y_low) >> 32)
    return x_high * y_high + (middle >> 32) + ((x_low * y_high + (middle & 0xFFFFFFFF)) >> 32)


def keyed_uniform(m: Target, key: Value, counter: Value) -> Value:
    """On (0, 1): that of an element's own stream at a position given in float64."""
    word = m.threefry(key, counter.astype(uint64))
    return ((word >> 12).astype(int64).astype(float64) + 0.5) * 2.0**-52


@formula("gamma_variate", "f")
def _gamma_variate(m: Target, key: Value, shape: Value) -> Value:
    """The rejection method of Marsaglia and Tsang. Each element has a key for as many attempts as it needs."""

    def attempt(k: Value, _: Value) -> tuple[Value, Sequence[Value]]:
        z = ndtri(m, keyed_uniform(m, key, 2 * k))
        v = 1 + z / m.sqrt(9 * d)
        v = v * v * v
        u = keyed_uniform(m, key, 2 * k + 1)
        return (v <= 0) | (m.log(u) > 0.5 * z * z + d * (1 - v + m.log(v))), [d * v]

    d = m.where(shape < 1, shape + 1, shape) - 1 / 3
    [variate] = m.loop(attempt, [d], 64)  # at most 5% of attempts fail
    return variate * m.where(shape < 1, m.exp(m.log(keyed_uniform(m, key, m.constant(0, float64))) / abs(shape)), 1)
