"""On `cuda`, the core launches by itself, and what it remembers neither grows nor changes an answer."""

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy
from arrayx._core import engine
from tests.engine.test_native_core import WARM, both_namespaces, frames_entered, operands
from tests.helpers import assert_close, assert_same, host, needs_gpu

pytestmark = needs_gpu

STATEMENTS = [*WARM, "c[1, 2] -= a[1, :2] @ b[:2, 2]", "s = a[0, 0]; s *= 2; c[0] = s"]
STATEMENTS += ["k = a > 0.5; c[k] = b[k] * 2", "c[:] = a[(b[:, 0] * 4).astype(m.int32)]"]
STATEMENTS += ["i = (b[:, 0] * 4).astype(m.int32); c[i, i] = 1; c[:, 0] = a[i, i]"]


@pytest.fixture(autouse=True)
def on_gpu():
    with xp.default_device("cuda:0"):
        yield


@both_namespaces
@pytest.mark.parametrize("rows", [4, 1 << 13])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_a_warm_statement_enters_no_python_frame(m, statement, rows):
    names, code = operands(m, rows), compile(f"{statement}; c.block_until_ready()", "<statement>", "exec")
    for _ in range(3):
        exec(code, names)
    assert frames_entered(code, names) == []


def test_a_triangular_loop_plans_for_few_of_its_lengths():
    def substitute(lower, x):
        for i in range(x.shape[0]):
            x[i] = (x[i] - lower[i, :i] @ x[:i]) / lower[i, i]
        return x

    rng = np.random.default_rng(0)
    lower, x = rng.random((600, 600)) + 600 * np.eye(600), 1 + rng.random(600)
    xp.extend.clear_caches()
    assert_close(substitute(xp.asarray(lower), xp.asarray(x)), substitute(lower, x.copy()))
    assert engine.plan_count() < 60


def test_bits_do_not_depend_on_the_lengths_that_came_first():
    def centred(rows, columns):
        x = xp.asarray(np.random.default_rng(0).random((3, rows, columns), np.float32))
        return host(x - xp.sum(x, axis=(1, 2), keepdims=True))

    results = []
    for first in (70, 130), (127, 250):  # on either side of the longest row that one kernel goes over twice
        xp.extend.clear_caches()
        centred(*first)
        results.append(centred(101, 201))
    assert_same(*results)


@pytest.mark.parametrize("shape", [(1 << 22,), (2100, 2000), (170, 160, 165)])
def test_a_large_stencil_takes_no_temporary_copy(shape):
    inner, shifted = (slice(1, -2),) * len(shape), (slice(3, None),) * len(shape)
    expected = np.random.default_rng(0).random(shape)
    x = xp.asarray(expected)
    before, original = x.copy(), expected.copy()
    for _ in range(2):  # first while the copy shares its buffer
        expected[inner] += 2 * expected[shifted]
        with xp.counters() as counts:
            x[inner] += 2 * x[shifted]
            x.block_until_ready()
        assert counts.launches == 1 + 2 * len(shape)  # the statement, and the edges
    assert_same(x, expected)
    assert_same(before, original)


def test_a_kernel_that_is_forgotten_is_unloaded_after_its_launches(monkeypatch):
    from arrayx._runtime.cuda import loading

    xp.extend.clear_caches()
    unloaded, unload = [], loading._unload
    monkeypatch.setattr(loading, "_unload", lambda *args: unloaded.append(unload(*args)))
    x = xp.arange(1 << 20) * 3
    engine.compute_together([x])
    assert not unloaded
    xp.extend.clear_caches()
    assert len(unloaded) == 1
    assert int(x[-1]) == 3 * (2**20 - 1)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("size", [1, 33, 257, 70_001, (1 << 18) + 1, 3_000_001])
def test_masks_and_rows(size, dtype):
    rng = np.random.default_rng(size)
    values = rng.integers(0, 100, (size + 1, 3)).astype(dtype)
    x = xp.asarray(values)
    for share in 0, 0.3, 1:
        mask, index = rng.random((size, 3)) < share, rng.integers(-size, size, (size, 1), np.int32)
        assert_same(x[:-1][::-1][xp.asarray(mask)], values[:-1][::-1][mask])
        assert_same(x[:0:-1][xp.asarray(index)], values[:0:-1][index])
        x[1:][xp.asarray(mask)], values[1:][mask] = x[:-1][xp.asarray(mask)], values[:-1][mask]
        assert_same(x, values)
    index[-1] = size + 1
    with pytest.raises(IndexError, match=f"index {size + 1} is out"):
        x[xp.asarray(index)]
    with pytest.raises(ValueError, match="broadcast"):
        x[x == x] = xp.zeros(2, dtype=x.dtype)
    assert_same(x, values)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64", "complex128"])
@pytest.mark.parametrize("count", [1, 2, 4, 5])
@pytest.mark.parametrize("view", ["x", "x[::-1, 1:]", "x[..., ::2]", "x.T"])
@pytest.mark.parametrize("order", ["ascending", "repeated", "any"])
def test_rows_along_several_axes(dtype, count, view, order):
    rng = np.random.default_rng(count)
    values = rng.integers(0, 100, (40, 9, 8, 7, 6)).astype(dtype)
    x = xp.asarray(values)
    ours, theirs = eval(view, {"x": x}), eval(view, {"x": values})
    lengths = theirs.shape[:count]
    places = np.flatnonzero(rng.random(lengths) < 0.7)
    if order != "ascending":
        places = np.append(places, places[-1]) if order == "repeated" else rng.choice(places, (5, 30))
    key = tuple(i - n * (rng.random(i.shape) < 0.3) for i, n in zip(np.unravel_index(places, lengths), lengths))
    for given in tuple(map(xp.asarray, key)), tuple(xp.asarray(i.astype(np.int16)) + 0 for i in key):
        assert_same(ours[given], theirs[key])
        before, old = x * 1, values.copy()
        for value in 7, rng.integers(0, 100, theirs[key].shape).astype(dtype), np.array(3, dtype):
            ours[given], theirs[key] = xp.asarray(value) if type(value) is np.ndarray else value, value
            assert_same(x, values)
        assert_same(before, old)
    outside = (*given[:-1], given[-1] + 2 * lengths[-1] * (xp.arange(places.size) == 1).reshape(places.shape))
    for statement in "ours[outside]", "ours[outside] = 1", "ours[outside] = ours[given] + 1":
        with pytest.raises(IndexError, match="out of"):
            exec(statement, {"ours": ours, "outside": outside, "given": given})
    assert_same(x, values)


def test_a_write_whose_indices_or_values_are_its_target():
    x, y = xp.asarray([3, 0, 1, 2]), xp.arange(6)
    x[x] = xp.arange(4)
    y[xp.arange(1, 6)] = y[:5]
    assert (x.tolist(), y.tolist()) == ([1, 2, 3, 0], [0, 0, 1, 2, 3, 4])


def test_an_array_that_is_left_unfilled_is_not_uploaded():
    with xp.counters() as counts:
        x = arrayx.numpy.ndarray((300, 3), dtype=np.float32)
    assert (x.shape, x.dtype, x.device, counts.transfers) == ((300, 3), np.float32, "cuda:0", 0)


@pytest.mark.parametrize(
    "write",
    [
        "i[1] = 9",
        "i += 7",
        "i[i > 1] = 9",
        "i[[0, 1]] = 9",
        "i[xp.asarray([0, 1])] = 9",
        "i[i > 2] = xp.asarray([9])",
        "cupy.from_dlpack(i).fill(9)",
    ],
)
def test_indices_are_checked_again_after_a_write(write):
    import cupy

    for read in "x[i]", "x[:, i]":
        names = {"xp": xp, "cupy": cupy, "x": xp.eye(4), "i": xp.asarray([0, 3, 2])}
        exec(f"{write}; i.block_until_ready()", names)
        with pytest.raises(IndexError, match="out of"):
            eval(read, names)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
@pytest.mark.parametrize("shape", [(33_001, 32, 16), (350_003, 3, 3), (9, 120_000, 5), (1031, 1021, 40)])
def test_tables_of_short_sums(shape, dtype):
    rng, (rows, columns, length) = np.random.default_rng(0), shape
    a, b = (rng.integers(0, 9, (n, length)).astype(dtype) for n in (rows, columns))
    table = xp.ones((rows, columns), dtype=dtype)
    table += xp.sum(xp.asarray(a)[:, None] * xp.asarray(b), axis=-1, dtype=dtype)
    assert_same(table, 1 + a @ b.T)


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
@pytest.mark.parametrize(("size", "length"), [(1, 1), (31, 3), (300_001, 2), (300_001, 1000), (70_000, 1 << 14)])
def test_sums_at_few_places(size, length, dtype):
    rng = np.random.default_rng(0)
    places, values = rng.integers(0, length, size), (100 * rng.random(2 * size)).astype(dtype)
    x, *arguments = xp.ones(length, dtype=dtype), xp.asarray(places), xp.asarray(values)[::-2]
    first = host(xp.xla.scatter_add(x, *arguments))
    assert_close(first, (1 + np.bincount(places, values[::-2], length)).astype(dtype))
    assert_same(xp.xla.scatter_add(x, *arguments), first)


def waits_of(statement, names):
    with xp.profile() as report:
        exec(statement, names)
    return sum(line.waits for line in report.lines)


@pytest.mark.parametrize("size", [5, 3000, 300_000])
@pytest.mark.parametrize(
    "statement",
    [
        "x[i[m], j[m]] = 7",
        "x[i[m], j[m]] = v[m] * 2",
        "x[i[v > 0.5]] = 3",
        "x[i, j] = v",
        "x[i] = v[:, None] + x[0]",
        "x[j[m]]",
    ],
)
def test_indices_that_have_been_checked_are_not_waited_for_again(statement, size):
    rng = np.random.default_rng(size)
    theirs = {"x": rng.random((9, 3)), "v": rng.random(size), "m": rng.random(size) < 0.6}
    theirs |= {"i": rng.integers(-9, 9, size), "j": rng.integers(-3, 3, size)}
    theirs["m"][0] = True
    ours = {name: xp.asarray(x) for name, x in theirs.items()}
    ours["i"], ours["j"] = ours["i"] + 0, ours["j"] + 0  # so that nothing is known of them
    ours["x"][ours["i"], ours["j"]]
    assert waits_of(statement, ours) == ("=" not in statement)  # a read must learn its length
    exec(statement, theirs)
    assert_same(ours["x"], theirs["x"])


def test_only_the_chosen_indices_have_to_be_in_bounds():
    x, i = xp.zeros(4), xp.asarray([1, 9, 3, 1]) + 0
    x[i[i < 4]] = xp.arange(4.0)[i < 4]
    assert x.tolist() == [0, 3, 0, 2]
    with pytest.raises(IndexError, match="index 9 is out"):
        x[i[i > 2]] = 5
    assert x.tolist() == [0, 3, 0, 2]


@pytest.mark.parametrize("write", ["i[1] = 9", "i += 7", "i[i > 1] = 9", "i[i] = i + 9", "cupy.from_dlpack(i).fill(9)"])
def test_a_check_that_was_passed_is_forgotten_with_a_write(write):
    import cupy

    names = {"cupy": cupy, "x": xp.eye(4), "i": xp.asarray([0, 1, 2]) * 1}
    exec(f"x[i]; {write}; i.block_until_ready()", names)
    for statement in "x[i]", "x[i[i > 0]]", "x[i[i > 0]] = 1", "x[:2][i]":
        with pytest.raises(IndexError, match="out of"):
            exec(statement, names)


def test_the_last_of_very_many_writes_wins():
    places = np.random.default_rng(0).integers(0, 1000, (1 << 20) + 5)
    x, expected = xp.zeros(1000), np.zeros(1000)
    x[xp.asarray(places)], expected[places] = xp.arange(places.size, dtype=xp.float64), np.arange(places.size)
    assert_same(x, expected)
