"""The table in docs/reference/xla.md: each call runs, and gives what its row says."""

import operator
import re
from functools import partial
from importlib.util import find_spec

import jax
import numpy as np
import pytest
import scipy.linalg
import scipy.special

import arrayx as xp
from arrayx import extend, random, special, xla
from tests.ffi_handlers import registered
from tests.helpers import ROOT, host

_TABLE = (ROOT / "docs" / "reference" / "xla.md").read_text().partition("| operation |")[2].splitlines()[2:]
ROWS = [[cell.strip() for cell in line.split("|")[1:-1]] for line in _TABLE]
CALLS = {name: (call.strip("`"), equals.strip("`")) for name, call, equals in ROWS if call.startswith("`")}

OPERANDS = {
    "x": np.array([0.3, 0.9, 0.55, 0.11]),
    "y": np.array([1.5, 2.25, 4.0, 1.125]),
    "s": np.array([-2.5, 0.5, 1.75, -0.25]),
    "z": np.array([1 + 2j, -0.5j, 3 - 1j, 0.25]),
    "i": np.array([1, -7, 12, 2]),
    "j": np.array([1, 3, 0, 3]),
    "m": np.array([[5.0, 1, 2, -1], [1, 6, 1, 2], [2, 1, 7, 1], [-1, 2, 1, 8]]),
}
MODULES = {"xp": xp, "xla": xla, "extend": extend, "special": special, "random": random}
MODULES |= {"np": np, "jax": jax, "lax": jax.lax, "operator": operator}
REFERENCES = {"np": np, "sc": scipy.special, "sl": scipy.linalg, "about": partial(pytest.approx, rel=0.03)}
REFERENCES["slope"] = lambda f, a: pytest.approx((f(a + 1e-6) - f(a - 1e-6)) / 2e-6, rel=1e-6)


def test_every_operation_has_a_call_or_a_reason():
    assert len({name for name, _, _ in ROWS}) == len(ROWS) == 140
    assert all(equals if name in CALLS else re.fullmatch(r"[A-Z].+\.", reason) for name, reason, equals in ROWS)


@pytest.mark.parametrize("name", CALLS)
def test_row(device, name):
    call, equals = CALLS[name]
    if "shift" in call:
        if "cpu" not in str(device):
            pytest.skip("the handler is for the CPU")
        registered()
    if "xla.call" in call and "cuda" in str(device) and not any(find_spec(f"jax_cuda{n}_plugin") for n in (12, 13)):
        pytest.skip("needs JAX's GPU plugin")
    got = host(eval(call, MODULES | {key: xp.asarray(values) for key, values in OPERANDS.items()}))
    expected = eval(equals, REFERENCES | OPERANDS)
    if equals.startswith(("about", "slope")):
        assert got == expected
    elif got.dtype.kind in "fc":
        np.testing.assert_allclose(got, expected, rtol=1e-11, strict=True)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)
