"""The names of `arrayx.numpy`, and how its arrays and functions behave as Python objects."""

import copy
import hashlib
import importlib
import inspect
import io
import json
import pickle
import warnings
from collections import deque

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np

MODULES = ["", ".linalg", ".fft", ".random", ".ma", ".polynomial", ".polynomial.chebyshev", ".testing", ".lib"]
MODULES += [".lib.stride_tricks", ".lib.recfunctions", ".typing", ".exceptions", ".strings"]


@pytest.fixture
def cpu():
    with xp.default_device("cpu"):
        yield


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # NumPy's own, for some names
@pytest.mark.parametrize("module", MODULES)
def test_no_public_name_is_missing(module):
    theirs, ours = importlib.import_module(f"numpy{module}"), importlib.import_module(f"arrayx.numpy{module}")
    names = getattr(theirs, "__all__", None) or [name for name in dir(theirs) if name[0] != "_"]
    assert [name for name in names if not hasattr(ours, name) or name not in ours.__all__] == []
    assert [name for name in names if callable(getattr(theirs, name)) != callable(getattr(ours, name))] == []


def test_no_attribute_of_arrays_is_missing(cpu):
    x = np.ones((2, 2))
    assert [name for name in dir(numpy.ndarray) if name[0] != "_" and not hasattr(x, name)] == []


def test_what_numpy_lacks_is_missing():
    with pytest.raises(AttributeError, match="removed in the NumPy 2.0"):
        np.float_  # noqa: B018
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("arrayx.numpy.nothing")


def test_functions_have_the_habits_of_numpys():
    class Layer:
        activation = np.tanh

    assert Layer().activation(0.0) == 0
    assert (
        isinstance(np.add, np.ufunc) and not isinstance(np.sum, np.ufunc) and np.add.nin == 2 and np.abs is np.absolute
    )
    assert inspect.signature(np.roll) == inspect.signature(numpy.roll) and np.sum.__doc__ == numpy.sum.__doc__
    for value in np.add, np.sum, np.array, np.sort, np.linalg.norm, np.random.rand, np.random.default_rng, np, xp:
        assert pickle.loads(pickle.dumps(value)) is value


def test_pickles_and_copies(device):
    x = np.arange(4.0)[::-1]
    loaded = pickle.loads(stored := pickle.dumps(x))
    assert (type(loaded) is numpy.ndarray and b"arrayx" not in stored) == (device == "cpu")
    for y in np.asarray(loaded), copy.copy(x), copy.deepcopy(x):
        y[0] += 1
        assert type(y) is np.ndarray and y.device == device and (y.tolist(), x[0]) == ([4, 2, 1, 0], 3)
    assert type(pickle.loads(pickle.dumps(x.sum()))) is numpy.float64


@pytest.mark.parametrize("duplicate", [lambda value: pickle.loads(pickle.dumps(value)), copy.deepcopy])
def test_methods_are_pickled_and_copied_with_their_owners(duplicate):
    for generator in np.random.default_rng(0), np.random.RandomState(0):
        assert duplicate(generator.normal)(size=2).tolist() == generator.normal(size=2).tolist()
        ours, theirs = [*range(9)], [*range(9)]
        duplicate(generator.shuffle)(ours), generator.shuffle(theirs)
        assert ours == theirs
    for method in np.add.reduce, np.add.outer, np.random.shuffle:
        assert duplicate(method) is method


def test_a_subclass_calls_its_base_by_name():
    class FromOne(np.ndarray):
        def __getitem__(self, key):
            return np.ndarray.__getitem__(self, key - 1)

        def sum(self):
            return np.ndarray.sum(self) + 1

    x = np.arange(3).view(FromOne)
    assert (x[1], x.sum(), np.ndarray.sum(np.arange(3))) == (0, 4, 3)


def test_resize_refuses_to_leave_a_view_behind(device):
    x = np.arange(4.0)
    view = x[1:]
    with pytest.raises(ValueError, match="no views"):
        x.resize(6)
    del view
    x.resize(6)
    assert x.tolist() == [0, 1, 2, 3, 0, 0]


@pytest.mark.parametrize("size", [3, 100_000])
def test_a_warning_that_is_an_error_is_raised_at_the_call(size):
    with xp.default_device("cpu"), warnings.catch_warnings():
        x = np.full(size, -1.0)
        with pytest.warns(RuntimeWarning):
            np.log(x).block_until_ready()
        warnings.simplefilter("error", RuntimeWarning)
        with pytest.raises(RuntimeWarning, match="invalid value encountered in log"):
            np.log(x)
        with np.errstate(invalid="ignore"):
            assert np.isnan(np.log(x)).all()


def test_scalars_are_values(device):
    x = np.array([6, 2, 6])
    first, total = x[0], x.sum()
    kept = total
    x += 1
    total += 1
    assert (first, kept, total) == (6, 14, 15) and {6: "six"}[first] == "six" and not isinstance(first, np.ndarray)
    assert device != "cpu" or json.dumps(x.mean()) == str(17 / 3)


def test_files(device):
    file = io.BytesIO()
    np.save(file, np.ones(3) * 2)
    file.seek(0)
    loaded = np.load(file)
    assert type(loaded) is np.ndarray and loaded.device == device and loaded.tolist() == [2, 2, 2]


def test_buffers_share_memory(cpu):
    x = np.ones(3) + 1
    before = x * 2
    memoryview(x)[0] = 5.0
    numpy.asarray(x)[1] = 6
    np.asarray(numpy.asarray(x))[2] = 7
    assert (x.tolist(), before.tolist()) == ([5, 6, 7], [4, 4, 4])
    assert hashlib.sha1(x).digest() == hashlib.sha1(x.tobytes()).digest()
    assert memoryview(np.broadcast_to(x, (2, 3))).readonly


def test_an_address_stays_good(cpu):
    x = np.asarray([1.0, 2.0])
    address = x.__array_interface__["data"][0]
    x[...] = x * 2
    assert x.ctypes.data == address == numpy.asarray(x).ctypes.data


def test_read_only_memory_stays_so(cpu):
    with pytest.raises(ValueError, match="writeable"):
        np.frombuffer(bytes(8)).flags.writeable = True


def test_a_device_has_no_buffer():
    x = np.ones(2, device=xp.Device("xla:cpu"))
    with pytest.raises(BufferError, match="on cpu"):
        memoryview(x)
    with pytest.raises(TypeError, match="on cpu"):
        np.nditer(x, op_flags=["readwrite"])
    with pytest.raises(ValueError, match="read-only"):
        numpy.reshape(x, (1, 2))[0] = 0


def test_nditer_writes(cpu):
    x = np.arange(3)
    with np.nditer(x, op_flags=["readwrite"]) as elements:
        for element in elements:
            element[...] *= 2
    assert x.tolist() == [0, 2, 4]


def test_subclasses(cpu):
    class Tagged(np.ndarray):
        def __new__(cls, values, tag):
            self = np.asarray(values).view(cls)
            self.tag = tag
            return self

        def __array_finalize__(self, source):
            self.tag = getattr(source, "tag", None)

        def sum(self, *args, **kwargs):
            return np.ndarray.sum(self.view(np.ndarray), *args, **kwargs), self.tag

    x = Tagged([1.0, 2.0], "m")
    assert isinstance(x, np.ndarray) and issubclass(Tagged, np.ndarray) and not isinstance(np.ones(1), Tagged)
    assert np.sqrt(np.ones(2) * x)[:1].sum() == (1, "m")


def test_random_streams_are_numpys(device):
    for make in lambda n: n.random.default_rng(3), lambda n: n.random.RandomState(3):
        ours, theirs = make(np), make(numpy)
        assert isinstance(ours, type(theirs)) and ours.normal(size=3).device == device
        theirs.normal(size=3)
        ours = pickle.loads(pickle.dumps(ours))
        assert ours.normal(size=3).tolist() == theirs.normal(size=3).tolist()
        assert ours.choice(np.arange(9), 4, replace=False).tolist() == theirs.choice(9, 4, replace=False).tolist()
        for build in lambda n: n.arange(12).reshape(6, 2), lambda n: list(n.arange(12).reshape(6, 2)):
            got, expected = build(np), build(numpy)
            ours.shuffle(got)
            theirs.shuffle(expected)
            assert np.array_equal(got, expected)


def test_numpys_own_functions_give_its_own_arrays(device):
    x = np.arange(3.0)
    for result in numpy.atleast_1d(x), numpy.concatenate([x, x]), numpy.concatenate(deque([x, x])), numpy.cov([x, x]):
        assert type(result) is numpy.ndarray
    assert type(numpy.sum(x)) is numpy.float64


def test_a_missing_name_points_the_way():
    for name, hint in ("concatenate", "use arrayx.concat,"), ("histogram", "import arrayx.numpy"), ("nothing", "'$"):
        with pytest.raises(AttributeError, match=hint):
            getattr(xp, name)


METHODS = """
clip(0,2) clip(max=1) conj() conjugate() cumprod(1) cumsum() diagonal(1) dot(x.T) flatten() prod(0) repeat(2,1)
round(1) ravel().searchsorted(x) take([1,0],0) trace() swapaxes(0,1) reshape(1,6).squeeze() fill(2)or(x)
sum().round(30)
"""


@pytest.mark.parametrize("call", METHODS.split())
def test_methods_of_the_standards_arrays(device, call):
    values = numpy.arange(6.0).reshape(2, 3) * 0.75
    got, expected = eval(f"x.{call}", {"x": xp.asarray(values)}), eval(f"x.{call}", {"x": values})
    assert type(got) is xp.Array and got.device == device
    numpy.testing.assert_allclose(numpy.asarray(got), expected, strict=True)


def test_numpys_functions_on_the_standards_arrays(device):
    x = xp.asarray([1.0, 2.0, 4.0])
    assert numpy.take(x, [True, False]).tolist() == [2, 1]
    with pytest.warns(RuntimeWarning):
        assert numpy.var(x, ddof=3) == numpy.inf
    assert numpy.zeros(2, like=x).device == device
    assert xp.gradient(x, 0.5).tolist() == [2, 3, 4]


def test_an_update_gives_back_the_very_array(device):
    z = np.arange(6) * (1 + 1j)
    for x in z.imag, z.real[::-2], np.ones((3, 4), "f2")[2:2, 1:]:
        assert x.__isub__(np.ones(1, int)) is x and np.add(x, 1, out=x, where=True) is x
    assert z.tolist() == (numpy.arange(6) * (1 + 1j)).tolist()


def test_bfloat16_can_go_through_the_host(device):
    x = np.astype(np.arange(6), xp.bfloat16)[1:]
    assert np.delete(x, 1).tolist() == [1, 3, 4, 5]
