"""Bad input raises at the call, says what was expected, and changes no array."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import LARGE

CASES = [
    (lambda x: x + x[:, :2], ValueError, "add: expected shapes whose lengths"),
    (lambda x: x & x, TypeError, "bitwise_and: expected .* got float64"),
    (lambda x: xp.add(x, "one"), TypeError, "add: expected an array"),
    (lambda x: x + None, TypeError, "unsupported operand"),
    (lambda x: xp.sum(x, axis=2), np.exceptions.AxisError, "sum: axis 2"),
    (lambda x: xp.sum(x, axis=(0, 0)), ValueError, "distinct axes"),
    (lambda x: x.__iadd__(1j), TypeError, "in-place result that fits float64"),
    (lambda x: x[0].__iadd__(x), ValueError, "in-place result of shape"),
    (lambda x: x.__setitem__(0, xp.ones(2)), ValueError, "broadcasts to shape"),
    (lambda x: x.__setitem__(0, 1j), TypeError, "real value"),
    (lambda x: xp.astype(x, xp.int8) + 300, OverflowError, "300"),
    (lambda x: xp.astype(x, xp.int8) ** -1, ValueError, "negative exponent"),
    (lambda x: xp.astype(x * 1j, xp.float64), TypeError, "real\\(x\\)"),
    (lambda x: xp.astype(x, "datetime64[s]"), TypeError, "astype\\('int64'\\)"),
    (lambda x: xp.reshape(x, (-1, 4)), ValueError, "reshape: expected a shape with"),
    (lambda x: xp.reshape(x.T, (-1,), copy=False), ValueError, "needs a copy"),
    (lambda x: x @ x, ValueError, "matmul: expected shapes"),
    (lambda x: xp.concat([x, x.T]), ValueError, "concat: expected shapes"),
    (lambda x: xp.linalg.inv(x), np.linalg.LinAlgError, "square matrix"),
    (lambda x: xp.einsum("ij,ij->k", x, x), ValueError, "einsum"),
    (lambda x: bool(x), ValueError, "any\\(\\) or all\\(\\)"),
    (lambda x: float(x), TypeError, "0-d array"),
    (lambda x: xp.zeros(-1), ValueError, "none negative"),
    (lambda x: xp.zeros((10**7, 10**7)), MemoryError, "can never fit"),
    (lambda x: xp.broadcast_to(x, (10**12, *x.shape)) + 1, MemoryError, "add: .* can never fit"),
    (lambda x: xp.asarray(np.array(["a"])), TypeError, "cast the data first"),
    (lambda x: xp.asarray([1], copy=False), ValueError, "copy=False"),
    (lambda x: xp.config(fuse="sometimes"), ValueError, "'auto', 'always', 'never'"),
    (lambda x: x.__array_namespace__(api_version="1999.12"), ValueError, "2025.12"),
]


@pytest.mark.parametrize("width", [5, LARGE])
@pytest.mark.parametrize(("call", "error", "message"), CASES, ids=[message for _, _, message in CASES])
def test_bad_input(device, width, call, error, message):
    x = xp.ones((3, width))
    with pytest.raises(error, match=message):
        call(x)
    assert float(xp.sum(x)) == x.size
