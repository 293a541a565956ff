"""On `cpu`, results lie in memory as NumPy's do, and memory that was lent stays where it is."""

import ctypes
import operator

import numpy
import pytest

import arrayx.numpy as np
from tests.helpers import assert_same

pytestmark = pytest.mark.usefixtures("on_cpu")

CALLS = """f * 2 | f + c | c + f | -t | t * t[:1] | np.where(f > 3, f, 0) | np.copy(f) | f.copy() | np.array(t) | +t
t.astype("f4") | np.zeros_like(f) | np.empty_like(t) * 0 > 1 | np.full_like(t, 2) | np.ascontiguousarray(t) | t.sum(1)
t.max(0, keepdims=True) | np.roll(f, 1, 0) | np.concatenate([f, f]) | np.stack([t, t], 1) | np.array([f, f])
np.pad(f, 1) | np.diff(t) | np.clip(f, 1, 5) | np.tile(f, 2) | c[:, [0, 2, 1]] | t[[1, 0]] | c[0][i] | c[i, i]
np.concatenate([np.broadcast_to(c[0], c.shape)] * 2) | f.flatten()
np.var(t, axis=1) | np.broadcast_to(c, (2, *c.shape))[..., [0, 1]]""".replace("\n", " | ").split(" | ")


def operands(m, length):
    c = m.arange(length * (length + 1.0)).reshape(length, -1)
    t = m.arange(length * length * 4.0).reshape(4, length, length).transpose(2, 0, 1)
    return {"np": m, "c": c, "f": m.asfortranarray(c), "t": t, "i": m.asfortranarray(c.astype(int) % 3)}


@pytest.mark.parametrize("length", [3, 150])
@pytest.mark.parametrize("call", CALLS)
def test_a_result_has_numpys_order(call, length):
    got, expected = (eval(call, operands(m, length)) for m in (np, numpy))
    long_axes = [k for k, n in enumerate(expected.shape) if n > 1]
    assert [got.strides[k] for k in long_axes] == [expected.strides[k] for k in long_axes]
    numpy.testing.assert_allclose(got, expected, rtol=1e-14)


ADDRESSES = {
    "ctypes of a view": lambda x: x.ravel().ctypes.data,
    "the interface of a view": lambda x: x[:].__array_interface__["data"][0],
    "asarray": lambda x: numpy.asarray(x).ctypes.data,
    "the buffer protocol": lambda x: ctypes.addressof(ctypes.c_char.from_buffer(x)),
}


@pytest.mark.parametrize("how", ADDRESSES)
def test_an_address_stays_good_while_the_array_lives(how):
    x = np.zeros(100_000)
    address = ADDRESSES[how](x)
    earlier = x.copy()
    x[:] = 1
    x[1:] += x[:-1]
    x *= 2
    assert x[5] == ctypes.c_double.from_address(address + 5 * 8).value == 4 and earlier[5] == 0


def test_an_empty_view_passes_its_order_on_and_an_array_that_was_made_empty_has_none():
    def results(m):
        view = m.zeros((4, 3, 2)).T[:0].T
        made = [m.zeros((2, 3, 0)), view, view + 1, view.copy("K")]
        return [reduce(x.T, axis=0).strides for x in made for reduce in (m.sum, m.any)]

    assert results(np) == results(numpy)


def test_a_named_row_stays_a_view_however_it_is_written():
    x = np.arange(6.0).reshape(3, 2)
    queue, row = [x[1]], x[0]
    operator.setitem(x, len(x) - 3, queue.pop())
    row[0] = 99
    assert_same(x, [[99.0, 3], [2, 3], [4, 5]])


@pytest.mark.parametrize(("dtype", "value"), [("int64", numpy.nan), ("int8", 300)])
def test_pad_refuses_a_constant_that_does_not_fit(dtype, value):
    with pytest.raises((ValueError, OverflowError)):
        np.pad(np.ones(3, dtype), 1, constant_values=value)
