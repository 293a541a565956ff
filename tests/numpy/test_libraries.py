"""The libraries around NumPy take the arrays of `arrayx.numpy`, and give the answers that they give for NumPy's."""

import io
import operator
from pkgutil import resolve_name

import numpy
import pytest
from array_api_compat import array_namespace

import arrayx as xp
import arrayx.numpy as np
from tests.helpers import DEVICES, run_python

CALLS = {
    "scipy.optimize": [
        "minimize(lambda p: np.sum((p - w) ** 2), w * 0, jac=lambda p: 2 * (p - w), method='L-BFGS-B').x"
    ],
    "scipy.signal": ["filtfilt(np.ones(2) / 2, np.ones(1), w)"],
    "scipy.stats": ["spearmanr(w, x[:, 0])[0]", "norm.rvs(size=3, random_state=np.random.default_rng(0))"],
    "sklearn.ensemble": ["RandomForestClassifier(2, random_state=np.random.RandomState(0)).fit(x, g).predict(x)"],
    "sklearn.cluster": ["KMeans(2, random_state=0).fit(x).cluster_centers_"],
    "pandas": [
        "DataFrame(x)[w > 0.5]",
        "DataFrame(x).loc[w > 0.5, 1]",
        "Series(w)[w > 0.5]",
        "Series(w, index=[g, np.arange(12)]).unstack().shape",
        "DataFrame(x.T, columns=[g, w]).columns.nlevels",
        "Series(w).apply(lambda v: np.where(v > 0.5, 1, 0)).dtype.num",
        "DataFrame({'w': w, 'g': g}).groupby('g').w.agg(np.mean)",
        "DataFrame(x).assign(w=w).iloc[np.argsort(w)].apply(np.sqrt)",
        "DataFrame(x, index=range(12, 0, -1)).groupby(g).sum()",
        "Series(w).groupby([g, w > 0.5]).mean()",
        "DataFrame(x).pivot_table(index=g, values=0)",
        "DataFrame(x).set_index(g).index",
        "factorize(g)[0]",
        "DataFrame(x) + x",
        "DataFrame(x[:2]).mask(x[:2] > 0.1, x[2:4])",
        "[frame := DataFrame(x), frame.__setitem__(x > 0.5, 0)][0]",
        "w * Series(w) + np.log(Series(w, index=np.arange(12)))",
        "[held := (Series(w), DataFrame(x)[0]), w.fill(0), x.fill(0)][0]",
        "cut(w, np.linspace(0, 1, 3), labels=False)",
    ],
    "xarray": [
        "corr(*[DataArray(y, dims='t') for y in (w, x[:, 0])])",
        *[
            f"DataArray(w, coords={{'t': numpy.arange(12.0)}}).{call}"
            for call in ("round(1)", "differentiate('t')", "interp(t=w)", "polyfit('t', 1).polyfit_coefficients")
        ],
    ],
    "matplotlib.figure": ["Figure().subplots().hist(w, bins=np.linspace(0, 1, 3))[0]"],
}


def inputs(np):
    rng = np.random.default_rng(0)
    return {"np": np, "numpy": numpy, "x": rng.random((12, 2)), "w": rng.random(12), "g": np.arange(12) % 2}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("module, call", [(module, call) for module, calls in CALLS.items() for call in calls])
def test_as_with_numpy(module, call, device):
    pytest.importorskip(module)
    with xp.default_device(device):
        got, expected = (eval(call, vars(resolve_name(module)) | inputs(library)) for library in (np, numpy))
    numpy.testing.assert_allclose(numpy.asarray(got), numpy.asarray(expected), rtol=1e-6, strict=True)


def test_as_with_numpy_under_array_api_dispatch():
    pytest.importorskip("sklearn")
    code = """
import numpy, sklearn, arrayx.numpy
from scipy import signal
from sklearn import cluster, ensemble, linear_model

def results(np):
    x, g = np.random.default_rng(0).random((12, 2)), np.arange(12) % 2
    yield cluster.KMeans(2, random_state=0).fit(x).predict(x)
    yield ensemble.RandomForestClassifier(2, random_state=0).fit(x, g).predict(x)
    yield linear_model.Ridge().fit(x, numpy.arange(12)).coef_
    yield signal.filtfilt(*signal.butter(2, 0.3), x[:, 0])

sklearn.set_config(array_api_dispatch=True)
print([numpy.allclose(*pair) for pair in zip(results(arrayx.numpy), results(numpy))])
"""
    assert run_python(code, SCIPY_ARRAY_API="1").strip() == str([True] * 4)


def test_xarray_indexes_by_a_scalar():
    xarray = pytest.importorskip("xarray")
    with xp.default_device("cpu"):
        assert xarray.DataArray(np.array([1.0, 5.0]), coords={"t": [3, 4]}).idxmax() == 4


def test_array_api_compat_mixes_arrays_as_their_device_does(device):
    x = np.ones(3)
    assert array_namespace(x, x.sum()) is array_namespace(numpy.ones(1) if device == "cpu" else xp.ones(1))
    assert x.__array_namespace__() is np and x.__array_namespace__(api_version="2025.12") is xp


def test_a_library_fills_the_output_that_it_is_given():
    from scipy import ndimage

    with xp.default_device("cpu"):
        seed, grown, distances = np.eye(3, dtype=bool), np.zeros((3, 3), bool), np.full(3, -1.0)
        ndimage.binary_dilation(seed, output=grown)
        ndimage.distance_transform_edt(np.array([0, 1, 1]), distances=distances)
    assert grown.sum() == 7 and distances.tolist() == [0, 1, 2]


def test_libraries_that_sort_their_input_by_its_type():
    import pandas
    from sklearn.model_selection import ParameterGrid

    with xp.default_device("cpu"):
        table = np.ones((3, 4))
        assert pandas.DataFrame(table[table[:, 0] > 9]).shape == (0, 4)
        assert len(ParameterGrid({"alpha": np.logspace(-2, 1, 3)})) == 3


def test_joblib_maps_a_stored_array(tmp_path):
    import joblib

    joblib.dump(np.zeros(4, device="cpu"), path := tmp_path / "stored")
    joblib.load(path, mmap_mode="r+")[:] = 5
    assert joblib.load(path).tolist() == [5] * 4


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("library", [np, xp])
@pytest.mark.parametrize("generator", [numpy.random.default_rng, numpy.random.RandomState])
@pytest.mark.parametrize("shape", [(12,), (6, 2), (3, 2, 2)])
def test_numpys_own_shuffles_lose_no_row(device, library, generator, shape):
    ours, theirs = (module.arange(24)[::-2].reshape(shape) for module in (library, numpy))
    for x in ours, theirs:
        generator(0).shuffle(x)
    assert ours.tolist() == theirs.tolist()


def test_rows_stay_views_in_other_swaps(device):
    def swapped(library):
        x = library.arange(8).reshape(4, 2)
        x[0], x[1] = x[1], x[0]
        named = x[3], x[2]
        operator.setitem(x, 2, x[3])
        x[3] = 9
        return x.tolist(), named[1].tolist()

    assert swapped(np) == swapped(xp) == swapped(numpy)


def test_h5py(device):
    h5py = pytest.importorskip("h5py")
    with h5py.File(io.BytesIO(), "w") as file:
        file["x"] = np.arange(4.0) * 2
        file["x"][np.array([0, 1]).to_numpy()] = np.ones(2)
        assert np.asarray(file["x"]).tolist() == [1, 1, 4, 6]


def test_numba():
    numba = pytest.importorskip("numba")

    @numba.njit
    def double(x):
        x *= 2
        x = x + 0.0
        return np.sqrt(np.sum(x) + np.ones(1))

    with xp.default_device("cpu"):
        x = np.ones(4) + 2
        assert double(x).tolist() == [5] and x.tolist() == [6] * 4
