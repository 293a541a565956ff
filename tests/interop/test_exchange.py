"""Sharing memory with other libraries, and pickles."""

import array
import copy
import pickle
from types import SimpleNamespace

import array_api_compat
import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DEVICES, DTYPES, LARGE, assert_same, needs_gpu

A = np.arange(24.0).reshape(4, 6)


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


UNTIDY = {
    "reversed": A[::-1, ::-2],
    "fortran": np.asfortranarray(A),
    "read-only": read_only(A),
    "broadcast": np.broadcast_to(A[0], (3, 6)),
    "byte-swapped": A.astype(">f8"),
    "unaligned": np.rec.fromarrays([np.zeros(24, "i1"), A.ravel()])["f1"].view(np.ndarray),
    "large": np.arange(2.0 * LARGE)[::-2],
}


@pytest.mark.parametrize("name", UNTIDY)
def test_untidy_input_acts_like_clean_input(device, name):
    a = UNTIDY[name]
    clean = np.array(a, np.float64, order="C")
    assert_same(xp.zeros(()) + a, clean)
    x = xp.asarray(a)
    x += 1
    assert_same(x, clean + 1)
    if name not in ("byte-swapped", "unaligned"):  # DLPack cannot describe those
        assert_same(xp.from_dlpack(a, device=device) + 1, clean + 1)


@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_a_negative_zero_arrives_whole(device, shape):
    assert_same(xp.asarray(np.full(shape, -0.0)), np.full(shape, -0.0))


def test_buffers_memory_maps_columns_and_lists_of_arrays(device, tmp_path):
    pandas = pytest.importorskip("pandas")
    np.save(tmp_path / "a.npy", A[0])
    for source in (
        array.array("d", A[0]),
        np.load(tmp_path / "a.npy", mmap_mode="r"),
        pandas.Series(A[0]),
        list(xp.asarray(A[0])),
    ):
        assert_same(xp.asarray(source), A[0])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_dlpack_both_ways(device, dtype):
    a = A.astype(dtype)
    x = xp.from_dlpack(a, device=device)
    assert_same(np.from_dlpack(xp.flip(x, axis=1).mT, device="cpu"), a[:, ::-1].T)


@pytest.mark.parametrize("size", [4, LARGE])
def test_asarray_copies_unless_asked_to_share(size):
    a = np.ones(size)
    copied, shared, imported = xp.asarray(a, device="cpu"), xp.asarray(a, copy=False, device="cpu"), xp.from_dlpack(a)
    doubled, kept, wide = shared * 2, shared.copy(), xp.broadcast_to(shared[:2], (LARGE, 2)) + 1
    a[0] = 7
    shared *= 3
    assert [float(x[0]) for x in (copied, imported, doubled, kept, wide[0])] == [1, 21, 2, 1, 2]
    assert a[:2].tolist() == [21, 3]


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_an_export_shares_memory_for_as_long_as_it_lives(export):
    x = xp.ones(LARGE, device="cpu") + 0
    before, twin = x * 2, x.copy()
    tail = export(x)[1:]
    tail[0] = 5
    x += 1
    assert [float(v) for v in (before[1], twin[1], x[1], tail[0])] == [2, 1, 6, 6]
    assert xp.explain(x * 2).startswith("nothing pending")
    del tail
    assert xp.explain(x * 2).startswith("region")


def test_an_xla_export_is_a_snapshot():
    x = xp.asarray(np.ones(2**20), device="xla:cpu")
    lent, copied = np.from_dlpack(x, copy=False), np.asarray(x)
    copied[0] = 9
    x += 1
    x[0] = 5
    assert (lent[:2].tolist(), lent.flags.writeable, x[:2].tolist()) == ([1, 1], False, [5, 2])


@pytest.mark.parametrize("version", [None, (1, 0)])
@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.reshape(2, 3), lambda x: x[::-2], lambda x: x[:0], lambda x: x.imag]
)
def test_xla_cpu_lends_any_view_without_a_copy(view, version):
    a = np.arange(6) * (1 + 2j)
    x = xp.asarray(a, device="xla:cpu")

    def borrow(array):
        capsule = array.__dlpack__(copy=False, max_version=version)
        return np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))

    lent = borrow(view(x))
    assert np.shares_memory(lent, borrow(x)) == bool(lent.size)
    x += 1
    x[0] = 9
    assert_same(lent, view(a))


def test_jax_arrays(device):
    import jax

    x = xp.asarray(jax.numpy.arange(4, dtype="int32"))
    assert str(x.device).startswith("xla:") and x.tolist() == [0, 1, 2, 3]
    assert jax.numpy.from_dlpack(x.to_device(device) + 1).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("target", DEVICES)
def test_moving_between_devices(device, target):
    x = xp.asarray(A).T[::-1]
    moved = xp.asarray(x, device=target, copy=True)
    x += 1
    assert moved.device == target and moved.committed
    assert_same(moved, A.T[::-1])


@needs_gpu
@pytest.mark.parametrize("size", [4, LARGE])
def test_cupy_and_torch_share_memory(size):
    import cupy

    torch = pytest.importorskip("torch")
    x = xp.ones(size, device="cuda:0") + 1
    before = x * 2
    torch.from_dlpack(x)[0] = 5
    cupy.from_dlpack(x[1:])[0] = 6
    cupy.asarray(x)[2] = 7
    assert (x[:4].tolist(), before[:3].tolist()) == ([5, 6, 7, 2], [4, 4, 4])
    assert cupy.from_dlpack(x[:3][::-1]).tolist() == [7, 6, 5]
    for source in (cupy.zeros(size), torch.zeros(size, device="cuda"), torch.zeros(size)):
        shared, copied = xp.from_dlpack(source), xp.asarray(source)
        shared += 3
        assert (float(source[0]), float(copied[0])) == (3, 0)
        assert shared.device == copied.device == ("cpu" if str(source.device) == "cpu" else "cuda:0")


@needs_gpu
def test_streams_are_ordered():
    import cupy

    torch = pytest.importorskip("torch")
    for _ in range(3):
        with cupy.cuda.Stream(non_blocking=True):
            x = xp.zeros(2**26, device="cuda:0")
            for _ in range(20):
                x = xp.sort(x + 1)  # slow enough for the host to run ahead
        with torch.cuda.stream(torch.cuda.Stream()):
            t = torch.from_dlpack(x + 1)
            for _ in range(20):
                t = t + 1
            y = xp.from_dlpack(t)
        with cupy.cuda.Stream(non_blocking=True):
            assert (float(xp.min(y)), float(cupy.asarray(x + 2).min())) == (41, 22)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_and_pickles(device, duplicate):
    x = xp.asarray(A, device=device)[::-1]
    twin = duplicate(x)
    x[0] = 0
    twin += 1
    assert (twin.device, twin.committed) == (device, True)
    assert_same(twin, A[::-1] + 1)


def test_pickles_name_only_public_paths():
    layout = xp.sharding.NamedSharding(xp.Device("mesh:4"), xp.sharding.PartitionSpec("x"))
    x = xp.asarray(A, device=layout)
    functions = [xp.log1p, xp.linalg.det, xp.special.erf, xp.xla.top_k]  # as a stored model may hold
    stored = pickle.dumps([x, x.global_shards, xp.random.default_rng(0), functions])
    assert b"arrayx._" not in stored and pickle.loads(stored)[-1] == functions


def test_a_pickle_from_a_missing_device_loads_on_the_default(device):
    stored = pickle.dumps(xp.asarray(A, device="xla:cpu:3")).replace(b"xla:cpu:3", b"xla:cpu:9")
    with pytest.warns(UserWarning, match="xla:cpu:9 is not available"):
        x = pickle.loads(stored)
    assert x.device == device
    assert_same(x, A)


def test_array_api_compat_helpers(device):
    x = xp.asarray(A)
    assert array_api_compat.array_namespace(x, 1.0) is x.__array_namespace__(api_version="2022.12") is xp
    assert array_api_compat.device(array_api_compat.to_device(x, "cpu")) == "cpu"
    assert (
        array_api_compat.size(x) == 24
        and array_api_compat.is_writeable_array(x)
        and not array_api_compat.is_lazy_array(x)
    )


def test_printing(device):
    assert repr(xp.asarray([1.5, 2])) == f"Array([1.5, 2. ], dtype=float64, device='{device}')"
    big = np.arange(4000).reshape(40, 100)
    assert str(xp.asarray(big)) == str(big) and f"{xp.asarray(2.0):.2f}" == "2.00"


@pytest.mark.parametrize("code", "qQlL")
def test_every_c_name_of_an_integer_dtype_is_the_same_dtype(device, code):
    a = np.arange(LARGE).astype(code)
    canonical = getattr(xp, a.dtype.name)
    for x in (xp.asarray(a), xp.asarray(a.data), xp.asarray(a.tolist(), dtype=code), xp.zeros(1, dtype=canonical) + a):
        assert x.dtype.type is canonical.type
        assert_same((x >> 1) + a.dtype.type(1), (a >> 1) + 1)
        assert_same(xp.sort(x)[x[:9]] * a[:9], a[:9] ** 2)
    assert np.shares_memory(np.asarray(xp.asarray(a, device="cpu", copy=False)), a)
