"""Indexing, views and writes."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import assert_same

S = np.s_
ROWS = np.array([2, -1, 0, 2])
KEYS = [
    1, S[-1, 2, 3], S[::-1], S[1:, ::-2], S[..., None, 1], S[3:1], S[None], S[()], S[:, 1:-1, 1:-1],
    ROWS, S[:, ROWS], S[ROWS, :, ROWS], S[:, ROWS, ROWS], S[1, :, ROWS], S[ROWS[:, None], ROWS], S[..., ROWS, None],
    [0, 1], [], ROWS.astype(np.int8), np.array([True, False, True, True]), S[:, np.arange(6) > 1, 0], True, False,
    np.array(1), S[ROWS, None, 2],
]  # fmt: skip


def on_device(key):
    if isinstance(key, tuple):
        return tuple(map(on_device, key))
    return xp.asarray(key) if isinstance(key, np.ndarray) else key


@pytest.mark.parametrize("depth", [5, 3000])
@pytest.mark.parametrize("key", KEYS, ids=lambda key: " ".join(str(key).split()))
def test_reading_and_writing(device, key, depth):
    a = np.arange(24.0 * depth).reshape(4, 6, depth)
    x = xp.asarray(a)
    assert_same(x[on_device(key)], a[key])
    value = -1 - np.arange(a[key].size, dtype=float).reshape(a[key].shape)
    x[on_device(key)], a[key] = xp.asarray(value), value
    assert_same(x, a)
    x[key], a[key] = 7, 7
    assert_same(x, a)
    x[on_device(key)], a[key] = 8, 8
    assert_same(x, a)


VIEWS = {
    "slice": lambda m, x: x[1:, ::-2],
    "row": lambda m, x: next(iter(x)),
    "mT": lambda m, x: x.mT,
    "flip": lambda m, x: m.flip(x),
    "expand": lambda m, x: m.squeeze(m.expand_dims(x, axis=(0, 2)), axis=0),
    "unstack": lambda m, x: m.unstack(x, axis=1)[2],
    "reshape": lambda m, x: m.reshape(x, (2, -1)),
    "composed": lambda m, x: m.reshape(m.moveaxis(x, 0, 1)[::2], (-1, 2, 2))[:, ::-1],
    "real": lambda m, x: m.real(x),
    "imag": lambda m, x: m.imag(x[1]),
}


@pytest.mark.parametrize("width", [6, 20_000])
@pytest.mark.parametrize("name", VIEWS)
def test_views_alias_their_base_both_ways(device, name, width):
    a = np.arange(4.0 * width).reshape(4, width) + 1j
    x = xp.asarray(a)
    view, expected = VIEWS[name](xp, x), VIEWS[name](np, a)
    before, old = view * 1, expected * 1
    x *= 2
    a *= 2
    assert_same(view, expected)
    view += 5
    expected += 5
    view[[0, -1]], expected[[0, -1]] = 3, 3
    assert_same(x, a)
    assert_same(before, old)


def test_integer_indices_copy_so_that_swaps_work(device):
    x = xp.asarray([1, 2, 3])
    x[0], x[1] = x[1], x[0]
    assert x.tolist() == [2, 1, 3]


@pytest.mark.parametrize("size", [10, 200_000])
@pytest.mark.parametrize("keys", [(S[3:], S[:-3]), (S[:-3], S[3:]), (S[:], S[::-1]), (S[:10:2], S[:5])], ids=str)
def test_overlapping_assignment_reads_first(device, size, keys):
    a = np.arange(size)
    x = xp.asarray(a)
    x[keys[0]], a[keys[0]] = x[keys[1]], a[keys[1]].copy()
    x[keys[0]] += x[keys[1]]
    a[keys[0]] += a[keys[1]].copy()
    assert_same(x, a)


def test_the_last_write_to_a_repeated_index_wins(device):
    x = xp.zeros((3, 2), dtype=xp.int64)
    x[xp.arange(6000) % 3, xp.arange(6000) % 2] = xp.arange(6000)
    assert x.tolist() == [[5994, 5997], [5998, 5995], [5996, 5999]]


def test_an_index_or_value_may_be_the_target(device):
    x = xp.asarray([1, 2, 0])
    x[x] = x
    assert x.tolist() == [0, 1, 2]
    y = xp.asarray([1, 0, 3, 2])
    y[y] = 0
    assert y.tolist() == [0, 0, 0, 0]


def test_narrow_index_dtypes_do_not_overflow(device):
    x = xp.reshape(xp.arange(1200), (400, 3))
    assert xp.take(x, xp.asarray([250], dtype=xp.uint8), axis=0).tolist() == [[750, 751, 752]]
    assert x[xp.asarray([-1], dtype=xp.int8)].tolist() == [[1197, 1198, 1199]]


BAD_LISTS = [[1, 4], [-5], [2**64 - 1], [True], [1.0]]


@pytest.mark.parametrize("key", [4, -5, *BAD_LISTS, *map(np.array, BAD_LISTS), (0, 0), 1.0, (..., ...)], ids=str)
def test_a_bad_index_raises_and_changes_nothing(device, key):
    x = xp.arange(4)
    for index in (key, on_device(key)):
        with pytest.raises(IndexError):
            x[index]
        with pytest.raises(IndexError):
            x[index] = 9
    assert x.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("rows", [2, 40_000])
def test_a_broadcast_is_a_read_only_view(device, rows):
    x = xp.arange(3.0)
    wide = xp.broadcast_to(x, (rows, 3))
    before = wide + 0
    x[0] = 5
    assert (wide[-1].tolist(), before[-1].tolist()) == ([5, 1, 2], [0, 1, 2])
    with pytest.raises(ValueError, match="read-only"):
        wide[0][0] = 1


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64", "complex128"])
@pytest.mark.parametrize("run", [1, 5, 20, 64, 300])
def test_masks_with_runs_of_any_length(dtype, run):
    rng = np.random.default_rng(run)
    mask = np.repeat(np.arange(2000) % 2 == 0, rng.integers(1, 2 * run + 1, 2000))[:3001]
    a = np.arange(mask.size).astype(dtype)
    x, chosen = xp.asarray(a, device="cpu"), xp.asarray(mask, device="cpu")
    assert_same(x[chosen], a[mask])
    x[chosen], a[mask] = x[chosen][::-1] + 1, a[mask][::-1] + 1
    assert_same(x, a)


ROWS, PAIRS = np.array([3, -1, 0, 3]), np.array([[0, 2], [-3, 2]], np.int8)
CHOICES = [
    np.s_[ROWS, ...],
    np.s_[:, ROWS],
    np.s_[..., PAIRS],
    np.s_[..., ROWS, :],
    np.s_[:, PAIRS, PAIRS.T],
    np.s_[ROWS, ROWS[::-1]],
    np.s_[ROWS, [1, 1, 2, -5], ROWS],
    np.s_[:, :, [2, 0, 1]],
    np.s_[np.arange(2000) % 4, np.arange(2000) % 5],
    np.s_[np.arange(20).reshape(4, 5) % 3 == 0, :],
    np.s_[:, np.arange(30).reshape(5, 6) % 7 > 1],
    np.s_[..., np.zeros(6, bool)],
]


def ours_in(key):
    return tuple(xp.asarray(item) if isinstance(item, np.ndarray) else item for item in key)


@pytest.mark.parametrize("key", CHOICES)
@pytest.mark.parametrize("view", [np.s_[:4, :, :6], np.s_[::-2, :, 6:], np.s_[4:, ::-1, ::2], None])
def test_arrays_side_by_side_in_an_index_read_and_write_as_numpys(device, key, view):
    base = np.arange(480.0).reshape(8, 5, 12) if view else np.arange(120, dtype=np.int16).reshape(4, 5, 6)
    ours = xp.asarray(base)
    x, a = ours[view or ...], base[view or ...]
    assert x[ours_in(key)].tolist() == a[key].tolist()
    for value in (-7, np.arange(a[key].size, dtype=a.dtype).reshape(a[key].shape)):
        x[ours_in(key)], a[key] = xp.asarray(value) if np.ndim(value) else value, value
        assert ours.tolist() == base.tolist()


def test_a_late_index_out_of_bounds_leaves_the_array_whole(device):
    x, index = xp.zeros((3, 4)), xp.asarray([1] * 3000 + [4])
    for key in (np.s_[:, index], np.s_[index % 3, index], np.s_[index % 3, -index - 1]):
        with pytest.raises(IndexError):
            x[key] = 1
        with pytest.raises(IndexError):
            x[key]
    assert not xp.any(x)


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 0.99])
def test_threads_share_a_long_mask(density):
    rng = np.random.default_rng(0)
    a, chosen = rng.random(600_011), rng.random(600_011) < density
    with xp.default_device("cpu"), xp.config(threads=3):
        x, mask = xp.asarray(a), xp.asarray(chosen)
        assert np.array_equal(x[mask], a[chosen])
        x[mask], a[chosen] = x[mask] * 2, a[chosen] * 2
        assert np.array_equal(x, a)
        x[mask] = a[chosen] = -1
        assert np.array_equal(x, a)


def test_long_transposed_rows_are_taken_in_strips():
    a = np.arange(3 * 1100 * 40.0).reshape(1100, 40, 3)
    for threads, order in ((1, (2, 0, 1)), (3, (2, 1, 0)), (3, (1, 2, 0))):
        with xp.default_device("cpu"), xp.config(threads=threads):
            x = xp.permute_dims(xp.asarray(a), order)
            assert np.array_equal(x * 2, a.transpose(order) * 2) and np.array_equal(x.copy(), a.transpose(order))
