"""Subclasses of NumPy's array as operands. Those that mean more than their elements are never read as plain."""

import operator

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from tests.helpers import assert_same

VALUES = np.array([3.0, 4.0])


class Tagged(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return np.asarray(getattr(ufunc, method)(*map(np.asarray, inputs), **options)).view(Tagged)


class Aloof(np.ndarray):
    __array_ufunc__ = None

    def __radd__(self, other):
        return "reflected"


class Plain(np.ndarray):
    pass


MEANINGFUL = [VALUES.view(Tagged), VALUES.view(Aloof), np.ma.array(VALUES, mask=[True, False])]


@pytest.mark.parametrize("namespace", [xp, anp])
def test_a_subclass_handles_operators_and_ufuncs(device, namespace):
    x, (tagged, aloof, masked) = namespace.asarray([1.0, 4.0]), MEANINGFUL
    for function in operator.mul, operator.sub, operator.lt, operator.matmul, np.maximum:
        for order in 1, -1:
            got = function(*(x, tagged)[::order])
            assert type(got) is Tagged
            assert got.tolist() == function(*(np.array([1.0, 4.0]), VALUES)[::order]).tolist()
    assert x + aloof == "reflected"
    assert (x * masked).tolist() == np.multiply(x, masked).tolist() == [None, 16]


@pytest.mark.parametrize("other", MEANINGFUL, ids=lambda other: type(other).__name__)
def test_functions_and_writes_refuse_to_drop_the_meaning(device, other):
    x = xp.asarray([1.0, 2.0])
    for call in (
        lambda: xp.multiply(x, other),
        lambda: xp.where(x > 1, x, other),
        lambda: xp.matmul(x, other),
        lambda: xp.concat([x, other]),
        lambda: xp.sum(other),
        lambda: x.__setitem__(..., other),
        lambda: x.__setitem__(xp.asarray([1, 0]), other),
        lambda: x.__setitem__(x > 0, other),
    ):
        with pytest.raises(TypeError, match=f"{type(other).__name__}, whose meaning would be lost"):
            call()
    assert_same(x + xp.asarray(other), [4.0, 6.0])


def test_any_other_subclass_is_an_operand(device):
    x = xp.asarray([1.0, 2.0])
    for got in x + VALUES.view(Plain), xp.add(x, VALUES.view(Plain)):
        assert (got.device, got.tolist()) == (device, [4, 6])
