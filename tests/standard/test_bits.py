"""bitcast and popcount."""

import numpy as np
import pytest

import arrayx as xp
from arrayx._extras.bits import bitcast, popcount
from tests.helpers import LARGE, assert_same, host


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_popcount_counts_twos_complement_bits(device, dtype):
    limits = np.iinfo(dtype)
    values = [0, 1, 6, limits.min, limits.max, limits.min // 3, limits.max // 3]
    expected = [(value % (1 << limits.bits)).bit_count() for value in values]
    assert_same(popcount(xp.asarray(values, dtype=dtype)), np.array(expected, dtype))


@pytest.mark.parametrize(
    ("source", "target"),
    [("float32", "uint32"), ("int64", "float64"), ("int8", "uint8"), ("complex64", "int64"), ("float64", "complex64")],
)
def test_bitcast_keeps_the_bits(device, source, target):
    values = np.array([0, 1, -3, 100], source) * np.array(1 + 2j if source == "complex64" else 1, source)
    result = host(bitcast(xp.asarray(values), target))
    assert result.dtype == target
    assert result.tobytes() == values.tobytes()


def test_bitcast_copies(device):
    x = xp.asarray([1.0, 2.0])
    bitcast(x, xp.int64)[0] = 0
    assert_same(x, [1.0, 2.0])


def test_both_fuse(device):
    values = np.linspace(-1, 1, LARGE)
    x = xp.asarray(values)
    with xp.counters() as counts:
        result = host(popcount(bitcast(x * 2, xp.uint64)))
    assert counts.launches == 1
    assert_same(result, np.bitwise_count((values * 2).view("uint64")).astype("uint64"))


def test_bad_dtypes_are_refused():
    with pytest.raises(TypeError, match="one width, got float64 and int32"):
        bitcast(xp.ones(2), xp.int32)
    with pytest.raises(TypeError, match="numeric"):
        bitcast(xp.ones(2, dtype=xp.uint8), xp.bool)
    with pytest.raises(TypeError, match="popcount: expected an integer dtype"):
        popcount(xp.ones(2))
