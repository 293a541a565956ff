"""Inputs that could lead the compiled core out of bounds, and references that it could leak.

A stray access that happens to give the right values shows only under `make sanitize`.
"""

import gc
import pickle
import sys
import tracemalloc
import weakref
from contextlib import suppress

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import arrayx as xp
import arrayx.numpy as anp
from arrayx._runtime.host import pool
from tests.helpers import assert_same, host

REFUSALS = (ValueError, MemoryError, OverflowError)


@pytest.fixture(params=["auto", "always", "compiled"], autouse=True)
def on_cpu(request):
    fuse, tier = ("always", "always") if request.param == "compiled" else (request.param, "never")
    with xp.default_device("cpu"), xp.config(fuse=fuse, compile=tier):
        yield


@pytest.fixture(params=[xp, anp], ids=["standard", "numpy"])
def m(request):
    return request.param


def own(m, a):
    return xp.asarray(a) if m is xp else m.array(a)


def borrowed(m, a):
    return xp.asarray(a, copy=False) if m is xp else m.asarray(a)


def assign(x, key, value):
    x[key] = value
    return x


def add_in_place(x, value):
    x += value
    return x


READS = {
    "arithmetic": lambda m, x: x * 2 + x,
    "where": lambda m, x: m.where(x > 3, x, 1),
    "copy": lambda m, x: x.copy(),
    "cast": lambda m, x: x.astype(np.complex64),
    "reversed": lambda m, x: x[..., ::-1] - x,
    "transposed": lambda m, x: x.T + 1,
    "flattened": lambda m, x: x.reshape(-1),
    "sum": lambda m, x: x.sum(),
    "sum of the first axis": lambda m, x: x.sum(axis=0),
    "sum of the last axis": lambda m, x: (x + 1).sum(axis=-1, keepdims=True),
    "any": lambda m, x: x.any(axis=-1),
    "argmax": lambda m, x: x.argmax(axis=-1) if x.shape[-1] else x,
    "mask": lambda m, x: x[x > 3] if x.ndim < 64 else x,  # NumPy takes no more than 63 index arrays
    "concat": lambda m, x: m.concat([x, x], axis=-1),
    "product": lambda m, x: x @ x.T if x.ndim < 3 else x,
}
WRITES = {
    "fill": lambda x: assign(x, ..., 7),
    "update": lambda x: add_in_place(x, x),
    "reverse": lambda x: assign(x, np.s_[..., ::-1], x * 2),
    "shift": lambda x: assign(x, np.s_[..., 1:], x[..., :-1] + 1),
    "mask": lambda x: assign(x, x > 3, 0) if x.ndim < 64 else x,
}


def check_reads(m, x, a):
    for name, read in READS.items():
        np.testing.assert_array_equal(host(read(m, x)), read(np, a), name)
        assert read(m, x).shape == read(np, a).shape, name


def check_writes(x, a):
    for name, write in reversed(WRITES.items()):
        before, old = x.copy(), a.copy()
        np.testing.assert_array_equal(host(write(x)), write(a), name)
        np.testing.assert_array_equal(host(before), old, name)


@pytest.mark.parametrize(
    "shape",
    [(2**62,), (2**31, 2**31), (2**32, 2**32), (2**63,), (2**64 + 3,), (3,) * 64, (0, 2**62, 4), (-1,), (2**50,)],
)
def test_a_huge_shape_is_refused_at_the_call(m, shape):
    for make in (m.empty, m.zeros, m.ones, lambda shape: m.full(shape, 2.0)):
        with pytest.raises(REFUSALS):
            make(shape)


def test_a_huge_broadcast_can_be_indexed_but_not_stored(m):
    x = m.broadcast_to(m.arange(3.0), (2**28, 2**28, 3))
    assert float(x[-1, 2**27, 2]) == 2 and x[:: 2**27, :: -(2**27)].tolist() == [[[0, 1, 2]] * 2] * 2
    for name in ("arithmetic", "where", "copy", "cast", "flattened", "sum of the last axis", "argmax", "concat"):
        with pytest.raises(REFUSALS):
            READS[name](m, x)
    with pytest.raises(REFUSALS):
        x[:, :1, 0] @ x[:1, :, 0]
    with pytest.raises(REFUSALS):
        m.concat([x] * 100)


@pytest.mark.parametrize("number", [2**31, 2**62, 2**63 - 1, 2**63, 2**64, 2**64 + 1, 10**30])
@pytest.mark.parametrize("sign", [1, -1])
def test_huge_indices_steps_axes_and_lengths(m, number, sign):
    n, a = sign * number, np.arange(12.0).reshape(3, 4)
    x = own(m, a)
    for key in (np.s_[n:], np.s_[:n], np.s_[::n], np.s_[n:-n:n, 1::n], np.s_[::n, ::-n]):
        assert_same(x[key] + 1, a[key] + 1)
        assert_same(assign(x, key, 5), assign(a, key, 5))
    for key in (n, (0, n), (n, slice(None)), [n]):
        with pytest.raises((IndexError, OverflowError)):
            x[key]
        with pytest.raises((IndexError, OverflowError)):
            x[key] = 1
    for call in (
        lambda: x.sum(axis=n),
        lambda: m.stack([x, x], axis=n),
        lambda: x.reshape(n, n, 12),
        lambda: x.reshape(4, 2**62 + 3),  # the product wraps to 12
    ):
        with pytest.raises((*REFUSALS, IndexError)):
            call()
    assert_same(x, a)


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
@pytest.mark.parametrize("shape", [(7,), (5, 6), (3, 700), (700, 3), (3, 4, 5)], ids=str)
@pytest.mark.parametrize("step", [-1, -2, 3])
@pytest.mark.parametrize("make", [own, borrowed])
def test_negative_strides(m, make, step, shape, dtype):
    a, key = (np.arange(np.prod(shape)) % 7).reshape(shape).astype(dtype), (slice(None, None, step),) * len(shape)
    whole = own(m, a) if make is own else a.copy()
    x = whole[key] if make is own else borrowed(m, whole[key])
    check_reads(m, x, a[key])
    check_writes(x, a[key])
    assert_same(whole, a)


@pytest.mark.parametrize("given", [(), (1, 300), (5, 1)], ids=str)
def test_zero_strides(m, given):
    a = np.arange(4.0, 4 + np.prod(given)).reshape(given)
    expected = np.broadcast_to(a, (5, 300))
    for x in (m.broadcast_to(own(m, a), (5, 300)), borrowed(m, expected)):
        check_reads(m, x, expected)
        for write in WRITES.values():
            with pytest.raises(ValueError, match="read-only"):
                write(x)


@pytest.mark.parametrize("strides", [(0, 8), (8, 8), (8, 0), (800, 8)], ids=str)
def test_an_update_of_a_view_that_repeats_elements_reads_the_old_values(m, strides):
    memory = np.zeros(5000)
    view = as_strided(memory, (4, 3000), strides)
    add_in_place(borrowed(m, view), 1)
    assert (view == 1).all() and memory[-1] == 0


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 2), (0, 0), (1,) * 63 + (0,)], ids=str)
def test_empty_arrays(m, shape):
    a = np.zeros(shape)
    sliced = m.ones(tuple(n or 2 for n in shape))[tuple(slice(None) if n else slice(2, None) for n in shape)]
    for x in (m.zeros(shape), m.empty(shape), own(m, a), borrowed(m, a), sliced):
        copy = x.copy()
        assert np.asarray(x).shape == np.asarray(copy).shape == shape
        check_reads(m, x, a)
        check_writes(x, a)
        with pytest.raises(IndexError):
            x[(0,) * len(shape)]
        with pytest.raises(ValueError):
            x.max()


@pytest.mark.parametrize("long_axes", [(), (0,), (63,), (0, 31, 32, 63), tuple(range(3, 64, 6))], ids=str)
def test_64_axes(m, long_axes):
    shape = tuple(1 + (axis in long_axes) for axis in range(64))
    a = np.arange(2.0 ** len(long_axes)).reshape(shape)
    x = own(m, a)
    check_reads(m, x, a)
    for axes in (63, (0, 63), tuple(range(1, 64, 2)), tuple(range(32, 64))):
        assert_same(x.sum(axis=axes), a.sum(axis=axes))
    assert float(x[(-1,) * 64]) == a.size - 1 and x[(0, None) * 64].shape == (1,) * 64
    check_writes(x, a)
    for call in (
        lambda: x[None],
        lambda: x[(0,) * 65],
        lambda: x[(None,) * 200],
        lambda: m.stack([x, x]),
        lambda: x.reshape(*shape, 1),
        lambda: m.zeros((1,) * 65),
        lambda: m.broadcast_to(x, (1, *shape)),
    ):
        with pytest.raises((ValueError, IndexError)):
            call()


def awkward(kind):
    values = np.arange(600.0).reshape(20, 30) % 7
    if kind == "swapped":
        return values.astype(values.dtype.newbyteorder())
    if kind == "unaligned":
        a = np.zeros(values.nbytes + 1, np.uint8)[1:].view(float).reshape(values.shape)
    else:
        a = np.zeros(values.shape, [("value", "f8"), ("tag", "i4")])["value"]
    return assign(a, ..., values)


@pytest.mark.parametrize("kind", ["unaligned", "swapped", "field"])
def test_unaligned_and_byte_swapped_memory(m, kind):
    a = awkward(kind)
    plain = a.astype(float)
    check_reads(m, own(m, a), plain)
    assert_same(m.ones(a.shape) + a, plain + 1)
    assert_same(assign(m.ones(a.shape), np.s_[::-1], a), plain[::-1])
    assert_same(m.arange(7.0)[a.astype(np.dtype(int).newbyteorder())], plain)
    if m is xp:
        with pytest.raises(ValueError):
            borrowed(m, a)
    else:  # it stays NumPy's
        check_writes(borrowed(m, a), plain)
        np.testing.assert_array_equal(a, plain)


class Index:
    """Runs `action` whenever it is asked for its value."""

    def __init__(self, value, action):
        self.value, self.action = value, action

    def __index__(self):
        self.action()
        return self.value


class Integer(np.int64):
    """The core takes NumPy's integers itself."""

    def __new__(cls, value, action):
        self = super().__new__(cls, value)
        self.action = action
        return self

    def __index__(self):
        self.action()
        return int(self)


USES_OF_AN_INDEX = {
    "element": lambda x, i: x[3, i],
    "row": lambda x, i: x[i],
    "start": lambda x, i: x[1:, i:],
    "step": lambda x, i: x[::i],
    "write of an element": lambda x, i: assign(x, (3, i), 1.0),
    "write of a slice": lambda x, i: assign(x, np.s_[:, i:], 1.0),
    "sum": lambda x, i: x.sum(axis=i),
    "reshape": lambda x, i: x.reshape(i, -1),
    "transpose": lambda x, i: x.transpose(i, 0),
}


@pytest.mark.parametrize("use", USES_OF_AN_INDEX)
def test_an_index_that_raises(m, use):
    x = m.zeros((4, 6))
    with pytest.raises((ZeroDivisionError, IndexError, TypeError)):  # NumPy puts some errors in its own words
        USES_OF_AN_INDEX[use](x, Index(1, lambda: 1 / 0))
    assert_same(x, np.zeros((4, 6)))


@pytest.mark.parametrize("kind", [Index, Integer])
@pytest.mark.parametrize("shape", [(24,), (2, 12), (24, 1), (1, 1, 1, 1, 1, 2, 3, 4)], ids=str)
@pytest.mark.parametrize("use", USES_OF_AN_INDEX)
def test_an_index_that_changes_the_shape(use, shape, kind):
    """The call sees either shape, but no mixture of them."""

    def outcome(x, index):
        try:
            return host(USES_OF_AN_INDEX[use](x, index)).ravel().tolist()
        except (IndexError, ValueError):
            return "refused"

    for old, new in [((4, 6), shape), (shape, (4, 6))]:
        x = anp.arange(24.0).reshape(old)
        allowed = [outcome(np.arange(24.0).reshape(either), 1) for either in (old, new)]
        assert outcome(x, kind(1, lambda x=x, new=new: setattr(x, "shape", new))) in allowed


@pytest.mark.parametrize("use", USES_OF_AN_INDEX)
def test_an_index_that_replaces_the_buffer(m, use):
    x = m.zeros((4, 6000)) + 1

    def replace():
        x[...] = m.full(x.shape, 2.0)
        x.block_until_ready()

    result = host(USES_OF_AN_INDEX[use](x.block_until_ready(), Index(1, replace)))
    assert any(np.array_equal(result, USES_OF_AN_INDEX[use](np.full(x.shape, v), 1)) for v in (1.0, 2.0))


@pytest.mark.parametrize("kind", [xp.Array, anp.ndarray])
def test_an_array_that_was_never_set_up_is_empty(kind):
    x = xp.Array.__new__(kind)
    assert (x.shape, x.tolist(), float(xp.sum(x))) == ((0,), [], 0)
    copy = x.copy()
    assert np.asarray(x).shape == copy.shape == (x + 1).shape == pickle.loads(pickle.dumps(x)).shape == (0,)
    for call in (lambda: x[0], lambda: assign(x, 0, 1), lambda: add_in_place(x, 1), lambda: x.item()):
        with pytest.raises((IndexError, ValueError)):
            call()
    assert pickle.loads(pickle.dumps(xp.ones(2))).tolist() == [1, 1]


def test_an_array_cannot_be_set_up_twice():
    x = xp.ones(100)
    view = np.asarray(x)
    with pytest.raises(ValueError, match="set up"):
        x.__setstate__(xp.zeros(2).__reduce__()[2])
    assert x.shape == (100,) and view.sum() == 100


STATEMENTS = [
    "(x * s + y).block_until_ready()",
    "x * s + y",
    "float(x[i, 2]), x[i], x[None, ..., ::i], x.T, x.shape, list(x)",
    "x[i, 2] = s",
    "x[1:] = y[:-1] * s",
    "x[1:] = x[:-1]",
    "t = x[1:] * s; x[1:] = t; x[0] = t[0]",
    "v = x[1:]; v *= s",
    "x[y > s] = s; x[mask] = y[mask]; x[rows] = y[rows]",
    "float(m.sum(x * y)), x.mean(axis=i).block_until_ready(), x.argmax()",
    "x @ y, x[0] @ y[0]",
    "m.concat([x, y + s]), m.stack((x, y), axis=i)",
    "x.reshape(-1), x.T.reshape(-1), x.reshape(1, 1, 1, 1, 8, 8).copy(), x.astype(dtype)",
    "m.zeros((3, 4), dtype=dtype).block_until_ready(), m.empty_like(x), m.ones((1,) * 9)",
    "np.asarray(x), np.add(x, y), x + theirs, m.asarray(theirs), m.sort(x), x.tolist()",
    "m.logaddexp(x, y).block_until_ready(), (x + 1j).imag.copy().block_until_ready()",
]
FAILURES = [
    "x + y[:3]",
    "x + unknown",
    "x & y",
    "x[big]",
    "x[i, big] = s",
    "x[i, i, i]",
    "x[unknown:]",
    "x[rows + big]",
    "x[1:] = y",
    "x[mask] = y[0]",
    "x[i] = unknown",
    "rows += y[0, :2]",
    "rows.astype(np.int8) + big",
    "x.sum(axis=big)",
    "x @ y[:3]",
    "x.reshape(big, 1, 1, 1, 1, 1, 1)",
    "m.concat([x, y[0]])",
    "m.zeros((big, big, big, 1, 1, 1))",
    "float(x)",
]


@pytest.mark.parametrize("statement", STATEMENTS + FAILURES)
def test_a_statement_leaks_nothing(m, statement):
    x, y = m.ones((8, 8)), own(m, np.arange(64.0).reshape(8, 8))
    given = {"x": x, "y": y, "mask": y > 9, "rows": own(m, np.array([1, 5])), "theirs": np.ones(8), "s": float("0.75")}
    given |= {"big": int("1000000000"), "unknown": object(), "dtype": np.dtype("float32")}
    names, code, rounds = given | {"m": m, "np": np, "i": 1}, compile(statement, "<statement>", "exec"), 300
    if statement in FAILURES:
        with pytest.raises((TypeError, IndexError, *REFUSALS)):
            exec(code, names)

    def measure():
        for _ in range(rounds):
            with suppress(*[Exception] * (statement in FAILURES)):
                exec(code, names)
        x.block_until_ready()
        sys._clear_type_cache()  # it keeps the names that were looked up
        gc.collect()
        pool.release()
        return tracemalloc.get_traced_memory()[0], [sys.getrefcount(v) for v in (*given.values(), x.dtype, type(x))]

    try:
        measure()
        tracemalloc.start()
        (bytes_1, counts_1), (bytes_2, counts_2), (bytes_3, counts_3) = measure(), measure(), measure()
    finally:
        tracemalloc.stop()
    # A leak shows in both stretches. Free lists, caches and the collector may be what moves one.
    assert min(bytes_2 - bytes_1, bytes_3 - bytes_2) < 16 * rounds  # the least allocation
    assert all(min(abs(b - a), abs(c - b)) < rounds // 2 for a, b, c in zip(counts_1, counts_2, counts_3))


def test_borrowed_memory_lives_exactly_as_long_as_it_is_needed(m):
    a = np.arange(5000.0)
    alive, view = weakref.ref(a), borrowed(m, a)[::-1]
    del a
    result = view + 1
    assert alive() is not None
    del view
    assert_same(result, np.arange(5000.0, 0, -1))
    del result
    assert alive() is None
