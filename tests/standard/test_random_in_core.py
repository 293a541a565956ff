"""Draws that the core makes itself have the bits of the recorded ones, and leave the stream at the same place."""

import numpy as np
import pytest

import arrayx as xp
from arrayx import random
from tests.helpers import assert_same

DRAWS = """random() | uniform() | uniform(-3, 0.7) | uniform(high=9) | standard_normal() | normal(1, 0.3)
normal(scale=np.float64(2)) | lognormal(0.5, 2) | exponential(3) | gamma(2.5, 3) | gamma(0.2) | gamma(0) | gamma(1)
chisquare(3) | standard_t(1.5) | beta(2, 3) | beta(1e-3, 0.5) | binomial(37, 0.3) | binomial(0, 0.5) | binomial(5, 1)
binomial(5, 0) | binomial(2**40, 0.5) | poisson() | poisson(0) | poisson(1234.5) | integers(-5, 2**24 - 5)
binomial(20, 0.5) | binomial(150, 0.93) | binomial(9, 0.7) | poisson(9.9) | poisson(10) | poisson(1e15)
integers(10) | integers(-5, 2**24 - 4) | integers(-2**51, 2**51)""".replace("\n", " | ").split(" | ")


def arguments(*args, **kwargs):
    return args, kwargs


@pytest.mark.parametrize("impl", ["threefry", "philox"])
@pytest.mark.parametrize("draw", DRAWS)
def test_same_bits_as_recorded(draw, impl):
    name, _, given = draw.partition("(")
    (args, kwargs), method = eval(f"arguments({given}"), getattr(random.Generator, name)
    quick, recorded = (random.default_rng(random.key(3, impl=impl)) for _ in range(2))
    with xp.default_device("cpu"):
        for size in (None, (2, 3), 1000, ()):
            with xp.counters() as counts:
                got = method(quick, *args, **kwargs, size=size)
            assert counts.launches == 1 and not got.committed
            assert_same(got, np.asarray(method.__wrapped__(recorded, *args, **kwargs, size=size)))
            assert repr(quick) == repr(recorded)
