"""Floating-point warnings on `cpu`, which come at the latest when the work runs, and where errors end."""

import itertools
import os
import traceback
import warnings

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np
from tests.helpers import run_python

pytestmark = pytest.mark.usefixtures("on_cpu")

UFUNCS = """add subtract multiply divide floor_divide remainder fmod power sqrt square exp exp2 expm1 log log2 log10
log1p sin cos tan arcsin arccos arctanh sinh cosh tanh hypot arctan2 maximum less sign isfinite"""
SMALL, LARGE = 5, 70_000


def warnings_of(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        numpy.asarray(work())
    assert all(
        warning.filename.endswith((__file__, "_methods.py")) and warning.category is RuntimeWarning
        for warning in caught
    )
    return sorted({str(warning.message) for warning in caught})


@pytest.mark.parametrize("name", UFUNCS.split())
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_ufunc_warns_as_numpys_does(name, dtype):
    specials = [0, -1, -2.5, 1000, numpy.finfo(dtype).max, numpy.inf, numpy.nan]
    for values, length in itertools.product(itertools.product(specials, repeat=getattr(np, name).nin), (SMALL, 3000)):
        ours, theirs = (
            warnings_of(lambda: getattr(module, name)(*[module.full(length, value, dtype) for value in values]))  # noqa: B023
            for module in (np, numpy)
        )
        # NumPy's `power` for AVX-512, and the C runtime of Windows, raise flags without cause for some of these.
        is_doubtful = (name == "power" or os.name == "nt") and not numpy.isfinite(values).all()
        assert ours == theirs or (is_doubtful and not ours), values


@pytest.mark.parametrize("code", ["x.sum()", "x.prod()", "x @ x", "x.astype(int)", "x.max()", "(x > 0) // (x < 0)"])
@pytest.mark.parametrize("value", [2.0, 1e308, numpy.nan])
def test_reductions_casts_and_integers_warn_as_numpys_do(code, value):
    work = eval(compile(f"lambda x: {code}", __file__, "eval"))
    for length in SMALL, 3000:
        ours, theirs = (warnings_of(lambda: work(module.full(length, value))) for module in (np, numpy))  # noqa: B023
        assert ours == theirs


@pytest.mark.parametrize("code", ["x + 1", "np.log(x)", "x.sum()", "x @ x", "x.astype('f4')", "x.__iadd__(x)"])
def test_an_error_in_pythons_own_arithmetic_is_not_taken_for_that_of_small_work(code):
    def work(np):
        x, large = np.full(SMALL, 2.0), 1e308
        function = eval(compile(f"lambda np, x, large: (large * 10, {code})[1]", __file__, "eval"))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            return function(np, x, large).tolist(), caught

    assert work(np) == work(numpy)


@pytest.mark.parametrize("compile", ["never", "always"])
def test_fused_work_names_the_op_at_fault_in_any_thread(compile):
    x = np.ones(1 << 20)
    x[-1] = 0
    with xp.config(compile=compile, threads=2), xp.counters() as counts:
        x.block_until_ready()
        before = counts.launches
        assert warnings_of(lambda: np.log(x) + np.exp(-x)) == ["divide by zero encountered in log"]
        assert counts.launches == before + 1
        assert warnings_of(lambda: 2 / x + 1) == ["divide by zero encountered in divide"]
        assert warnings_of(lambda: np.where(x * np.nan > 0, x, 1) * 2) == []


def test_what_was_silenced_at_the_call_stays_silent():
    x = np.zeros(LARGE)
    with np.errstate(divide="ignore"):
        by_state = 1 / x
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "divide by zero encountered in log")
        by_filter = np.log(x)
    assert warnings_of(lambda: by_state / 2) == warnings_of(lambda: by_filter * 2) == []
    assert warnings_of(lambda: 1 / xp.zeros(LARGE)) == []


def test_elements_that_a_mask_leaves_out_do_not_warn():
    def masked():
        x = np.arange(float(LARGE))
        x[x > 0] = 1 / x[x > 0]
        return np.divide(1, x, out=np.zeros(LARGE), where=x != 0)

    assert warnings_of(masked) == []


@pytest.mark.parametrize("code", ["x + x[1:]", "x[9]", "x.reshape(7)", "np.concatenate([x, x[None]])", "np.diff(x[0])"])
def test_an_error_has_none_of_our_frames(code):
    with pytest.raises((ValueError, IndexError)) as caught:
        eval(code, {"np": np, "x": np.ones(3)})
    assert not [
        frame for frame, _ in traceback.walk_tb(caught.tb) if frame.f_globals.get("__name__", "")[:6] == "arrayx"
    ]


def test_development_mode_keeps_our_frames():
    code = """if True:
        import sys, traceback
        import arrayx as xp
        sys._xoptions["dev"] = True
        try:
            xp.ones(3) + xp.ones(2)
        except ValueError as error:
            assert len(traceback.extract_tb(error.__traceback__)) > 2
    """
    run_python(code)
