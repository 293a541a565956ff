"""On a device, an array has NumPy's memory order, and a write that NumPy would pass on either arrives or raises."""

import pickle

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np
from tests.helpers import DEVICES


@pytest.fixture(autouse=True, params=[name for name in DEVICES if name != "cpu"])
def elsewhere(request):
    with xp.default_device(request.param):
        yield xp.Device(request.param)


ORDERED = """np.zeros((3, 4), order="F"); np.array(c, order="F"); np.asfortranarray(c); c.copy("F"); np.copy(f)
np.zeros_like(f); f.astype("f4"); np.add(c, 1, order="F"); f * 2; np.clip(f, 1, 2); f.cumsum(0); np.pad(f, 1)
np.concatenate([f, f]); np.nan_to_num(f); f.copy(); f @ c.T; pickle.loads(pickle.dumps(f))"""


@pytest.mark.parametrize("code", ORDERED.replace("\n", "; ").split("; "))
def test_results_have_numpys_order(code, elsewhere):
    ours, theirs = (
        eval(code, {"np": m, "pickle": pickle, "c": m.arange(12.0).reshape(3, 4), "f": m.arange(12.0).reshape(4, 3).T})
        for m in (np, numpy)
    )
    assert (ours.device, ours.strides) == (elsewhere, theirs.strides)
    ours.ravel("K")[1] = theirs.ravel("K")[1] = -1
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("view", ["np.asarray(real)", "np.reshape(real, (2, 2))[0]", "np.frombuffer(real.data)"])
def test_a_view_of_host_memory_stays_on_cpu(view, elsewhere):
    real = numpy.zeros(4)
    x = eval(view)
    x[0] = 1
    real[1] = 2
    assert x.device == "cpu" and x[:2].tolist() == real[:2].tolist() == [1, 2]
    assert (np.ones(x.shape) + x).device == np.array(real).device == np.asarray(real, "f4").device == elsewhere


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("view", ["x.view('i8')", "x.view(np.recarray)", "np.ma.array(x)", "np.asmatrix(x)"])
def test_a_copy_that_stands_for_a_view_lets_no_write_go_missing(view):
    x = np.ones(4)
    copy = eval(view)[...]
    with pytest.raises(ValueError, match="read-only"):
        copy[0] = 2
    for key in 0, slice(None), x > 0, np.array([1, 2]):
        with pytest.raises(ValueError, match="would miss the write"):
            x[key] = 2
    del copy
    x[0] = 3
    assert x.tolist() == [3, 1, 1, 1]


def test_a_library_cannot_write_to_the_copy_that_it_gets():
    x = np.ones(4)
    with pytest.raises(ValueError, match="read-only"):
        numpy.asarray(x)[0] = 2
    assert numpy.array(x).flags.writeable and numpy.asarray(x, "f4").flags.writeable


def test_flat_sees_later_writes():
    x = np.zeros((2, 2))
    elements = x.flat
    next(elements)
    x[0, 1] = 7
    assert [float(value) for value in elements] == [7, 0, 0]
