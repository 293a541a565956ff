"""Kernels that `cpu` runs as a loop over tiles, writing in place: overlapping last tiles, alignment and aliasing."""

import weakref
from contextlib import suppress
from itertools import product

import jax
import numpy as np
import pytest

import arrayx as xp
from arrayx._codegen.host import workers, xla_sweeps
from arrayx._codegen.xla.lowering import XlaTarget
from arrayx._ir.formulas import Value
from arrayx._ir.ops import CUSTOM, ITERATIVE, OPS
from arrayx._runtime.host import memory
from arrayx._runtime.xla import runtime
from tests.helpers import DTYPES, LARGE, assert_close, assert_same, host

# One run or several, with a last tile that is whole, all but new, or all but repeated.
LENGTHS = [3 << 16, (1 << 17) + 1, (1 << 17) - 1, (1 << 21) + 5]
REUSED = 1 << 19  # from this many float64 values, a result overwrites an input that nothing else needs


@pytest.fixture(autouse=True)
def on_cpu():
    with xp.default_device("cpu"):
        yield


def whole_numbers(shape, dtype=np.float64):
    """Their sums are exact in any order."""
    return np.random.default_rng(0).integers(0, 50, shape).astype(dtype)


def address(x):
    return memory.address(np.asarray(x))


def traced(name, signature):
    def apply(one, *args):
        m = XlaTarget("cpu", one)
        return m.instruction(name, signature.output, [Value(m, x, x.dtype) for x in args], None).handle

    with runtime.isolated():
        return str(jax.make_jaxpr(apply)(1.0, *(np.ones(2, dtype) for dtype in signature.inputs)))


def swept(x):
    assert "loops over tiles" in xp.explain(x)
    return x


@pytest.mark.parametrize("length", LENGTHS)
def test_each_element_counts_once(length):
    a = whole_numbers(length)
    x = xp.asarray(a)
    assert_same(swept(x * 3 + xp.arange(length)), a * 3 + np.arange(length))
    assert_same(swept(xp.sum(x * 3)), np.sum(a * 3))
    for place in 0, length - 8192, length - 2:
        a[place:] += 100
        assert_same(swept(xp.argmax(xp.asarray(a) * 3)), np.argmax(a))


@pytest.mark.parametrize("length", [REUSED, REUSED + 1, 2 * REUSED - 1, LENGTHS[-1]])
def test_arrays_that_overwrite_each_other(length):
    a, b = whole_numbers((2, length))
    x, y = xp.asarray(a), xp.asarray(b)
    before = {address(x), address(y)}
    x, y, total = x * 2 + y, x - y * 3, xp.sum(x * y)
    xp.block_until_ready(swept(x), y, total)
    assert {address(x), address(y)} == before
    assert_same(x, a * 2 + b)
    assert_same(y, a - b * 3)
    assert_same(total, np.sum(a * b))


@pytest.mark.parametrize("shape", [(3 * LARGE, 3), (2063, 257), (33, 16384), (15_001, 4, 9)])
def test_rows_overwritten_with_their_own_sums(shape):
    a = whole_numbers(shape)
    x, axes = xp.asarray(a), tuple(range(1, len(shape)))
    before = address(x)
    sums = xp.sum(x * 2, axis=axes, keepdims=True)
    x -= sums
    xp.block_until_ready(swept(x), sums)
    assert address(x) == before
    assert_same(sums, np.sum(a * 2, axes, keepdims=True))
    assert_same(x, a - np.sum(a * 2, axes, keepdims=True))


@pytest.mark.parametrize("shape", [(LARGE, 3), (1031, 257), (2200, 4, 9)])
def test_reductions_down_the_rows(shape):
    a = whole_numbers(shape)
    a[-1, 0] = np.nan
    x = xp.asarray(a)
    for name in "sum", "argmin":
        assert_same(swept(getattr(xp, name)(x * 2, axis=0)), getattr(np, name)(a * 2, axis=0))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_partial_write_touches_nothing_else(dtype):
    a, b = whole_numbers((2, LARGE + 40), dtype)
    x, y = xp.asarray(a), xp.asarray(b)
    for start in 0, 1, 17, 40:
        part, other = slice(start, start + LARGE), slice(40 - start, 40 - start + LARGE)
        x[part] = swept(xp.where(x[part] == y[other], x[part], y[other] + x[part]))
        a[part] = np.where(a[part] == b[other], a[part], b[other] + a[part])
    assert_same(x, a)
    assert_same(y, b)


def test_rows_with_gaps_between_them():
    a, b = whole_numbers((2, 300, 301))
    x, y = xp.asarray(a), xp.asarray(b)
    x[1:, 1:-1] = swept(x[1:, 1:-1] * 2 + y[:-1, 2:] - y[1:, :1])
    a[1:, 1:-1] = a[1:, 1:-1] * 2 + b[:-1, 2:] - b[1:, :1]
    assert_same(x, a)


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 8), (np.float64, 56), (np.complex128, 8)])
def test_borrowed_memory_at_any_address(dtype, offset):
    size = LARGE * np.dtype(dtype).itemsize
    raw = memory.aligned((size + 128,), np.dtype(np.uint8))
    borrowed, a = raw[offset : offset + size].view(dtype), whole_numbers(LARGE, dtype)
    borrowed[...] = a
    with xp.config(fuse="always"):
        x = xp.asarray(borrowed, copy=False)
        x += 1
    assert_same(borrowed, a + 1)
    assert not raw[:offset].any() and not raw[offset + size :].any()


def test_a_branch_that_only_some_tiles_take():
    a = np.linspace(0, 9, REUSED + 7)
    a[::20_000] = 1e22
    x = xp.asarray(a)
    x = xp.sin(x) * 2 + x % 2
    assert_close(swept(x), np.sin(a) * 2 + a % 2, atol=1e-15)


def test_ops_that_loop_are_listed():
    looping = set()
    for name, dtype, count in product(OPS.keys() - CUSTOM.keys(), ["f8", "c16", "u8"], range(1, 6)):
        with suppress(TypeError, ValueError, KeyError):  # not for this dtype, or this number of operands
            if "while[" in traced(name, OPS[name].signature((np.dtype(dtype),) * count)):
                looping.add(name)
    assert looping == ITERATIVE


def test_a_deleted_result_frees_its_memory_at_once():
    x = xp.asarray(whole_numbers(LARGE))
    result = weakref.ref(swept(y := x * 5 - 2).block_until_ready()._storage._node.data.base)
    del y
    assert result() is None


def test_threads_do_not_change_the_bits(monkeypatch):
    x, results = xp.asarray(np.random.default_rng(0).random(LENGTHS[-1])), set()
    for threads in 1, 3, 8:
        monkeypatch.setattr(workers, "thread_count", lambda count=threads: count)
        xp.extend.clear_caches()
        results.add(float(swept(xp.sum(x * x))))
    assert len(results) == 1


def test_a_runtime_that_copies_is_an_error(monkeypatch):
    a = whole_numbers(LARGE)
    y = swept(xp.asarray(a) * 5 - 2)
    real = xla_sweeps.XlaSweep._executable

    def copying(*args):
        return lambda *arrays: real(*args)(*map(jax.numpy.array, arrays))

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="did not compute in place"):
        patch.setattr(xla_sweeps.XlaSweep, "_executable", copying)
        host(y)
    assert_same(y, a * 5 - 2)
