"""Other libraries on arrayx arrays."""

import subprocess
import sys

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DEVICES, ROOT, assert_close, assert_same, run_python

A = np.random.default_rng(0).standard_normal((12, 5))
A[3, 1] = np.nan


@pytest.mark.parametrize("name", DEVICES)
def test_a_scikit_learn_pipeline_predicts_what_it_does_on_numpy(name):
    # SciPy reads its switch at import, so this needs a new interpreter.
    code = f"""
import pickle, joblib, numpy as np, arrayx as xp
from benchmarks.demo import digits_pipeline
model, predicted = digits_pipeline(lambda a: xp.asarray(a, device={name!r}))
assert predicted.device == {name!r}
print((np.asarray(predicted) == digits_pipeline(np.asarray)[1]).all())
print(pickle.loads(pickle.dumps(model))[-1].coef_.device == {name!r})
print([float(x) for x in joblib.Parallel(2)(joblib.delayed(xp.sum)(xp.ones(n, device={name!r})) for n in (3, 300_000))])
"""
    assert run_python(code, SCIPY_ARRAY_API="1").splitlines() == ["True", "True", "[3.0, 300000.0]"]


@pytest.mark.parametrize(
    ("suite", "part"), [("sklearn", "mixture"), ("scipy", "cluster"), ("array-api-extra", "tests.main.test_at")]
)
def test_a_slice_of_their_own_tests(suite, part):
    command = [sys.executable, "-m", "conformance", suite, "--only", part, "--workers", "0"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[-3]) >= 10


XARRAY = {
    "arithmetic": lambda d: np.exp(d) * d.isel(x=0) + 1,
    "where": lambda d: d.where(d > 0).fillna(9),
    **{
        name: lambda d, name=name: getattr(d, name)("t")
        for name in ("sum", "mean", "max", "min", "argmax", "cumsum", "count", "median")
    },
    "std": lambda d: d.std("t", ddof=1),
    "plain var": lambda d: d.var("t", ddof=1, skipna=False),
    "rolling": lambda d: d.rolling(t=3).mean(),
    "rolling max": lambda d: d.rolling(t=4, center=True, min_periods=1).max(),
    "groupby": lambda d: d.groupby("label").mean(),
    "groupby arithmetic": lambda d: d.groupby("label") - d.groupby("label").max(),
    "shift": lambda d: d.shift(t=2).transpose(),
}


@pytest.mark.parametrize("name", XARRAY)
def test_xarray_keeps_arrayx_arrays(device, name):
    xarray = pytest.importorskip("xarray")
    ours, plain = (
        xarray.DataArray(data, dims=("t", "x"), coords={"label": ("t", np.arange(12) % 3)})
        for data in (xp.asarray(A), A)
    )
    with xp.counters() as counts, xp.config(transfers="allow"):
        result = XARRAY[name](ours).data
    assert type(result) is xp.Array and result.device == device and counts.fallbacks == 0
    assert_close(result, XARRAY[name](plain).data, atol=1e-14)


def test_einops(device):
    einops = pytest.importorskip("einops.array_api")
    x = xp.asarray(A[4:])
    assert_same(
        einops.rearrange(x, "(a b) c -> b (c a)", a=2), A[4:].reshape(2, 4, 5).transpose(1, 2, 0).reshape(4, 10)
    )
    assert_same(einops.reduce(x, "a c -> c", "max"), A[4:].max(0))


def test_matplotlib(device):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    [line] = figure.subplots().plot(xp.arange(5.0) ** 2)
    assert line.get_xydata()[:, 1].tolist() == [0, 1, 4, 9, 16]


def test_estimators_fit_row_sharded_data():
    code = """
import arrayx as xp, numpy as np, sklearn
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
sklearn.set_config(array_api_dispatch=True)
a = np.random.default_rng(0).normal(2, 3, (400, 5))
b = (a[:, 0] + np.sin(9 * a[:, 1]) > 2).astype(float)
x, y = xp.asarray(a, device="mesh:4"), xp.asarray(b, device="mesh:4")
assert x.addressable_data(0).shape == (100, 5)
for model, name in ((StandardScaler(), "scale_"), (Ridge(solver="svd"), "coef_"), (LogisticRegression(), "coef_")):
    expected, got = getattr(model.fit(a, b), name), getattr(model.fit(x, y), name)
    np.testing.assert_allclose(np.asarray(got), expected, rtol=1e-6)
    print(got.device == x.device)
"""
    assert run_python(code, SCIPY_ARRAY_API="1").split() == ["True"] * 3
