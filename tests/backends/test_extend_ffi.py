"""Native handlers, and dropping caches."""

import numpy as np
import pytest

import arrayx as xp
from arrayx._core import engine
from arrayx._runtime.host import pool
from arrayx.extend import clear_caches, ffi_call, register_ffi_target, scan
from tests.ffi_handlers import registered
from tests.helpers import LARGE, assert_same

ATTRIBUTES = {"a": np.float32(2), "negate": True, "name": "plain", "terms": (10, 20)}


@pytest.fixture(params=["cpu", "xla:cpu"])
def on_cpu(request):
    registered()
    with xp.default_device(request.param):
        yield request.param


def test_typed_attributes_and_several_results(on_cpu):
    x = xp.arange(6.0)
    z, count = ffi_call("axpy", x[::2], x[:3] + 1, out=[x[:3], ((), xp.int64)], **ATTRIBUTES)
    assert z.device == on_cpu
    assert_same(z, [1.0, -2.0, -5.0])
    assert_same(count, np.int64(33))


def test_batch_axes(on_cpu):
    x = np.arange(24.0).reshape(2, 3, 4)
    z, count = ffi_call("axpy", xp.asarray(x), x + 1, out=(x, ((2, 3), "int64")), batch_dims=2, **ATTRIBUTES)
    assert_same(z, 1 - x)
    assert_same(count, np.full((2, 3), 34))
    assert ffi_call("shift", xp.ones((0, 4)), out=((0, 4), float), batch_dims=1, by=1.0).shape == (0, 4)


def test_equal_attributes_with_other_bits_are_told_apart(on_cpu):
    x = xp.asarray([-0.0])
    assert_same(ffi_call("shift", x, out=x, by=0.0), [0.0])
    assert_same(ffi_call("shift", x, out=(1, xp.float64), by=-0.0), [-0.0])
    with pytest.raises(RuntimeError, match="Wrong scalar data type"):
        ffi_call("shift", x, out=x, by=0)


def test_errors_come_at_the_call(on_cpu):
    x = xp.ones(3)
    with pytest.raises(RuntimeError, match="no such mode"):
        ffi_call("axpy", x, x, out=[x, ((), xp.int64)], **ATTRIBUTES | {"name": "other"})
    with pytest.raises(ValueError, match="share 1 leading axes"):
        ffi_call("shift", x, out=((2,), xp.float64), batch_dims=1, by=1.0)
    with pytest.raises(TypeError, match="expected out to be"):
        ffi_call("shift", x, out=3, by=1.0)
    with pytest.raises(TypeError, match="for by, got None"):
        ffi_call("shift", x, out=x, by=None)


def test_unknown_target(device):
    with pytest.raises(ValueError, match="got 'absent'; call register_ffi_target"):
        ffi_call("absent", xp.ones(3), out=xp.ones(3))


def test_bad_registrations():
    library = registered()
    register_ffi_target("shift", library.Shift, "cpu")  # the same handler again is harmless
    with pytest.raises(ValueError, match="only one handler"):
        register_ffi_target("shift", library.Axpy, "cpu")
    with pytest.raises(TypeError, match="PyCapsule"):
        register_ffi_target("other", print, "cpu")
    with pytest.raises(ValueError, match="platform"):
        register_ffi_target("other", library.Shift, "fpga")


def test_clear_caches_keeps_arrays(device):
    values = np.arange(LARGE, dtype=np.float64)
    computed = (xp.asarray(values) * 2 + 1).block_until_ready()
    pending, sums = computed * 2 + 1, scan(xp.add, xp.ones(2))
    (computed * 2 + 1).block_until_ready()  # dies at once, into a pool
    assert engine.plan_count()
    clear_caches()
    assert not engine.plan_count()
    assert not pool.pooled_bytes()
    assert_same(pending, values * 4 + 3)
    assert_same(scan(xp.add, sums), [1.0, 3.0])


def test_clear_caches_returns_gpu_memory(device):
    if not str(device).startswith("cuda"):
        pytest.skip("needs a cuda device")
    import cupy

    (xp.ones(1 << 24) * 2).block_until_ready()
    before = cupy.get_default_memory_pool().total_bytes()
    clear_caches()
    assert cupy.get_default_memory_pool().total_bytes() < before
