"""NumPy's functions as the loop machine says them, on every kind of small array that may reach them."""

from unittest import mock

import numpy as np
import pytest

from arrayx._accelerator.loops import recipes
from tests.accelerator.comparing import compare, is_loop

OPERANDS = """
rng = np.random.default_rng(0)
np.random.seed(0)
def forms(values):
    yield from (values[:1], values[:2], values[:9], values[:140], values[20:2:-2], values[:0], values[:7].tolist())
    for shape in (1, 1), (1, 5), (5, 1), (4, 3), (11, 12), (2, 3, 4):
        block = values[: np.prod(shape)].reshape(shape).copy()
        yield from (block, block.T, block[..., ::2], np.asfortranarray(block))
    yield from ([values[:3], values[3:6]], (values[:1], values[1:2]), [values[:4]], values[:6].reshape(2, 3).tolist())
reals = rng.standard_normal(140) * 3
odd = np.resize([0.0, -0.0, 1.5, -0.0, np.inf, 0.0, -2.0, np.nan, -0.0], 140)
kinds = [reals, odd, odd[np.isfinite(odd)].repeat(2), reals > 0, reals + 1j]
kinds += [abs(reals).astype(dtype) for dtype in ("f4", "f2", "i8", "i1", "u8")]
operands = [x for values in kinds for x in forms(values)]
operands += [2, -7, 2.5, np.float64(-0.0), np.int64(9), np.int8(3), np.float32(1), np.inf, np.nan, True, np.array(2.0)]
grid, heights = np.linspace(-2, 2, 5), reals[:5]
"""
# The machine would give up a loop that often fails in its first iteration.
LOOP = """
def work(x):
    for is_due in False, False, True, False, False:
        if is_due:
            found = {}
    return found
for x in operands:
    try:
        show(found := work(x), x, found is x, getattr(found, "base", None) is x)
    except Exception as error:
        caught(error)
"""
CALLS = {
    **{name: [f"np.{name}(x)", f"np.{name}(x, axis=-1)", f"np.{name}(x, 0)"] for name in recipes.WITH_METHODS},
    **{name: [f"np.{name}(x)", f"np.{name}(x, axis=0)"] for name in ("cumsum", "argsort", "argmax", "argmin")},
    **{name: [f"np.{name}(x)"] for name in ("median", "sort", "diff", "stack", "column_stack")},
    "mean": ["np.mean(x)", "np.asarray(x).mean()"],
    "trace": ["np.trace(x)", "np.asarray(x).trace()", "np.trace(np.outer(x, x)[:11, :11].copy())"],
    "kron": ["np.kron(x, x)", "np.kron(x, reals[:6].reshape(2, 3))", "np.kron(reals[:6].reshape(3, 2), x)"],
    "cross": ["np.cross(x, heights[:3])", "np.cross(heights[:3], x)", "np.cross(x, x[::-1])", "np.cross(x, x[:1])"],
    **{name: [f"np.{name}(x)", f"np.{name}(x, 1)", f"np.{name}(x, k=-2)"] for name in ("triu", "tril")},
    "atleast_2d": ["np.atleast_2d(x)"],
    "take": ["np.take(x, [0, -1])", "np.take(x, 1, axis=-1)", "np.take(heights, x)"],
    "ptp": ["np.ptp(x)"],
    "linalg.norm": ["np.linalg.norm(x, 1)", "np.linalg.norm(x, ord=np.inf)", "np.linalg.norm(x, 2)"],
    "array_equal": ["np.array_equal(x, x)", "np.array_equal(x, np.ones(1))", "np.array_equal(heights, x)"],
    "polyval": ["np.polyval(x, 0.25)", "np.polyval(heights, x)"],
    "delete": ["np.delete(x, 0)", "np.delete(x, -1)", "np.delete(x, np.int64(4))", "np.delete(heights, x)"],
    "insert": ["np.insert(x, 0, -0.0)", "np.insert(x, -2, 3)", "np.insert(x, 9, 0.5)", "np.insert(heights, x, x)"],
    "gradient": ["np.gradient(x)", "np.gradient(x, 3)", "np.gradient(heights, x)"],
    "trapezoid": ["np.trapezoid(x)", "np.trapezoid(x, x)", "np.trapezoid(heights, dx=x)", "np.trapezoid(x, dx=0.1)"],
    "histogram": [
        "np.histogram(x)",
        "np.histogram(x, bins=7, range=(-1, 2.5))",
        "np.histogram(x, 1, [40, 50])",
        "np.histogram(x, 3, (1, 1 + 1e-15))",
        "np.histogram(np.append(np.linspace(-0.3, 0.7, 31), x), 30, (-0.3, 0.7))",
        "np.histogram(np.nextafter(np.linspace(0.1, 2.2, 50), 0), 49, (0.1, 2.2))",
        "np.histogram(heights, x)",
        "np.histogram(heights, 4, x)",
    ],
    "diag": ["np.diag(x)"],
    "meshgrid": ["np.meshgrid(x, heights)", "np.meshgrid(grid[::-1], x)"],
    "digitize": ["np.digitize(x, grid)", "np.digitize(0.0, x)", "np.digitize(x, grid[::-1])"],
    "unique": ["np.unique(x, return_counts=True)", "np.unique(x, return_counts=False)"],
    "append": [
        "np.append(x, 2)",
        "np.append(x, 2.5)",
        "np.append(x, 1 << 63)",
        "np.append(x, heights)",
        "np.append(heights, x)",
    ],
    "searchsorted": ["np.searchsorted(x, 1)", "np.searchsorted(grid, x, side='right')"],
    "repeat": ["np.repeat(x, 2)", "np.repeat(x, 3, axis=0)"],
    "average": ["np.average(x)", "np.average(x, weights=x)", "np.average(heights, weights=x)"],
    "isin": ["np.isin(x, np.arange(3))", "np.isin(x, x, invert=True)", "np.isin(np.arange(900), x)"],
    "expand_dims": [f"np.expand_dims(x, {axis})" for axis in (0, 1, "axis=-1", -3)],
    "tile": [f"np.tile(x, {reps})" for reps in (1, 3, (2, 1), (2, 2))],
    "pad": ["np.pad(x, 0)", "np.pad(x, 2)", "np.pad(x, 1, constant_values=-0.0)", "np.pad(x, 1, constant_values=None)"]
    + [f"np.pad(x, {width}, {mode!r})" for width in (1, 2) for mode in ("edge", "wrap", "reflect", "symmetric")],
    "quantile": [f"np.quantile(x, {q})" for q in (0, 0.0, 0.3, 0.5, 0.77, 1.0, 1.5)] + ["np.quantile(heights, x)"],
    "percentile": [f"np.percentile(x, {q})" for q in (0, 2.5, 37, 90, 100)] + ["np.percentile(reals, x)"],
    "nan_to_num": ["np.nan_to_num(x)"],
    "full": ["np.full(3, x)", "np.full(x, -0.0)"],
    "linspace": ["np.linspace(x, 2)", "np.linspace(-0.1, x, 7)", "np.linspace(0, 5e-324, num=x)"],
    "interp": ["np.interp(x, grid, heights)", "np.interp(0.5, x, x)"],
    "isclose": ["np.isclose(x, 1.5)", "np.isclose(x, x)", "np.isclose(x, 0)", "np.isclose(2.5, x, 0.5, atol=0.25)"],
    "allclose": ["np.allclose(x, 0.0, atol=4.0)", "np.allclose(x, x)"],
    "clip": ["np.clip(x, 0, 5)", "np.clip(x, 3, 1)", "np.clip(x, -0.0, x)", "np.clip(heights, x, 1.0)"],
}


def callees_in(call):
    """Of the loop in `work`, which the machine must have run for each of the operands."""
    text = OPERANDS + LOOP.format(call)
    if call.startswith(("np.sort", "np.unique")):  # on aarch64, NumPy orders the two zeros at random
        text = text.replace("-0.0", "0.0")
    site = next(site for site in compare(text).sites.values() if is_loop(site) and site.hits > 300)
    assert not site.was_given_up
    return [site.runner.code.history(place)[1] for place in range(len(site.runner.code.listing))]


@pytest.mark.parametrize("name", recipes.RECIPES)
def test_a_recipe_gives_numpys_result(name):
    callees = [callee for call in CALLS[name] for callee in callees_in(call)]
    assert any(callee.way and callee.way.recipe is recipes.RECIPES[name] and callee.code for callee in callees)


@pytest.mark.parametrize(
    "arguments",
    ["", "0", "axis=-1", "ddof=1", "axis=0, ddof=1, keepdims=True", "(0, 1), ddof=2", "None, keepdims=True"],
)
@pytest.mark.parametrize("name", ["var", "std"])
def test_variances_along_axes(name, arguments):
    assert any(callee.way and callee.way.routine == "variance" for callee in callees_in(f"np.{name}(x, {arguments})"))


MIXED = """2 in x | 1.5 in x | -0.0 not in x | np.int8(1) in x | True in x | 1 << 40 in x | x in {2, -7, 'a'}
x[...] | x[..., 0] | x[0, ...] | x[..., None, -1] | x[None, ..., ::2] | x[0, ..., 0, 0] | x[..., 0, ...] | x.shape
x.astype(int) | x.astype('f') | x.astype(bool) | x.astype(np.uint8) | x.astype(dtype=complex) | x.astype(reals.dtype)
x.astype('int32') | np.array(x, np.float32) | np.asarray(x, 'i8') | np.zeros([2, 3], x.dtype) | x.reshape([-1, 1])
x.sum() | x.sum(0) | x.sum(axis=-1) | x.max(0) | x.min() | x.mean() | x.mean(-1) | x[1:, 1:].sum() | x[1:, :-1].mean()
x[:, 1:, 1:].sum() | x[1:, 1:].sum(-1) | x[:1, 1:].sum(-1) | np.var(x) | np.linalg.norm(x) | np.maximum(x, x[..., :1])
np.where(x, 1, 0) | np.where(x > 1, x, 0) | np.where(x > 1, 2.5, x) | np.where(x > 1, 1, 0.0) | np.where(x > 1, 1, 0)
np.dot(x, x.T) | np.dot(x, x.T.copy()) | np.dot(x.T, x + x) | np.dot(x, x[0] + x[0]) | np.dot(x[:, 0].copy(), x)
np.dot(x, x[:1].T.copy()) | np.dot(x[:, :1].T.copy(), x) | np.dot(x, reals[: len(x.T)]) | np.dot(x, x) | x @ (x.T > 1)
np.dot([1, 2], x) | np.dot(x.astype('f'), x.T.copy()) | np.linalg.inv(x) | np.linalg.solve([[1, 2], [3, 5]], x)
np.linalg.det(x[:3, :3].copy())
x in [2.5, -7] | x + (1,) | [2.5] * np.asarray(x) | np.asarray(x) == [[1], [2]] | np.maximum(x, [0, 1]) | np.sqrt(x)
np.add(x, range(1)) | np.sum(x) | np.sum(np.asarray(x) * -0.0j, axis=-1) | np.matmul(x, np.transpose(x))
x[np.array([0, -1]), np.array([0, 0])] | x[[0, 0], [-1, 0]] | x[np.arange(1), np.zeros(2, int)] | x[0, [1, 0], [0, 1]]
x[np.array([0, -1]), np.array([0, 1]), :] | x[x[:, 0] > 0, np.arange(1)] | x[[0, 1], [1, 9]] | x[[0, 1], :, [1, 0]]
np.roll(x, 1) | np.roll(x, -7, 0) | np.roll(x, shift=2, axis=-1) | np.roll(x, 5, axis=1) | np.roll(heights, x, 0)
rng.normal(x) | rng.normal(1, x) | rng.normal(x, np.abs(x)) | rng.uniform(x, 9) | rng.uniform(-9, x)
np.random.uniform(x, np.add(x, 1)) | np.random.normal(scale=x) | np.random.normal(x, heights)
np.random.binomial(2, 0.3, x) | np.random.binomial(x, 0.7, 9) | np.random.randint(-1, x, 40) | np.random.choice(x, 20)
np.random.poisson(2.5, x) | rng.poisson(x, (2, 3)) | np.random.poisson(x) | rng.multivariate_normal(x, np.eye(9) + 1)
np.random.multivariate_normal(x, [[2, 1], [1, 2]], 3) | np.random.multivariate_normal(np.ones(4), np.inner(x, x))
rng.multivariate_normal([1, 2], [[1, 0.5], [0.5, 1]], x) | np.random.multivariate_normal([1, 2], [[1, x], [x, 1]])"""


@pytest.mark.parametrize("call", [call.strip() for line in MIXED.splitlines() for call in line.split("|")])
def test_operands_of_every_kind(call):
    compare(OPERANDS + LOOP.format(call))


def test_numpy_is_not_asked_for_the_variance_of_plain_floats():
    text = "x = np.arange(12.0).reshape(3, 4)\nfor _ in range(50):\n    found = x.std(), np.var(x, 0, ddof=1)"
    with mock.patch.object(np._core._methods, "_var", wraps=np._core._methods._var) as theirs:
        compare(text)
    assert 100 <= theirs.call_count < 110  # those of the run without sites
