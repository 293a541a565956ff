"""On `cpu` a reduction's bits depend only on its terms and their order in memory, and its values are NumPy's."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import host

# Around a lane, a chunk and a block, and then large enough for each way of sharing among threads.
SHAPES = [(7,), (129,), (4099,), (3, 5), (130, 9), (9, 1030), (5, 6, 7), (2, 131, 3, 17)]
SHAPES += [(400_003,), (3, 140_001), (140_001, 3), (700, 601), (41, 103, 101)]
SETTINGS = [("always", 1), ("never", 1), ("auto", 2), ("always", 3), ("never", 16)]
CASES = [
    *[("sum", dtype) for dtype in ("float32", "float64", "complex128", "int8")],
    ("prod", "float64"), ("mean", "float32"), ("max", "float32"), ("min", "int16"),
    ("argmax", "float64"), ("argmin", "uint8"), ("any", "bool"),
]  # fmt: skip


def axes_of(name, ndim):
    several = [(0, ndim - 1), (0, 1), (ndim - 2, ndim - 1)] if ndim > 2 and not name.startswith("arg") else []
    return [None, *range(ndim if ndim > 1 else 0), *several]


def terms(name, dtype, shape):
    rng = np.random.default_rng(0)
    if dtype.kind in "biu":
        return rng.random(shape) < 2 / max(shape) if dtype.kind == "b" else rng.integers(0, 100, shape).astype(dtype)
    real = 1 + rng.normal(size=shape) / 1000 if name == "prod" else rng.normal(size=shape)
    return (real + 1j * rng.normal(size=shape) if dtype.kind == "c" else real).astype(dtype)


def layouts(a):
    """Arrays with the values of `a`, each with other strides."""
    backwards, gapped = (slice(None, None, -1),) * a.ndim, np.zeros((*a.shape[:-1], 2 * a.shape[-1] + 1), a.dtype)
    gapped[..., 1::2] = a
    yield xp.asarray(a, device="cpu")
    yield xp.asarray(a.T.copy(), device="cpu").T
    yield xp.asarray(a[backwards].copy(), device="cpu")[backwards]
    yield xp.asarray(gapped, device="cpu")[..., 1::2]


@pytest.mark.parametrize(("name", "dtype"), CASES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_bits_do_not_depend_on_gaps_threads_or_cuts(shape, name, dtype):
    a, reduce = terms(name, np.dtype(dtype), shape), getattr(xp, name)
    arrays, one = list(layouts(a)), a.dtype.type(1)
    for axis in axes_of(name, a.ndim):
        first = host(reduce(arrays[0], axis=axis))
        if a.dtype.kind in "fc" and name in ("sum", "prod", "mean"):
            exact = getattr(np, name)(a.astype(np.result_type(a, np.longdouble)), axis=axis)
            scale = abs(exact) * a.size**0.5 if name == "prod" else getattr(np, name)(abs(a), axis=axis)
            assert first.dtype == a.dtype and (abs(first - exact) <= 4 * np.finfo(a.dtype).eps * scale).all(), axis
        else:
            np.testing.assert_array_equal(first, getattr(np, name)(a, axis=axis), strict=True)
        mirrored = tuple([a.ndim - 1 - k for k in axis]) if type(axis) is tuple else None
        in_memory_order = (
            first if type(axis) is int or name[:3] == "arg" else host(reduce(arrays[1].T, axis=mirrored).T)
        )
        for k, x in enumerate(arrays):
            for fuse, threads in SETTINGS:
                with xp.config(fuse=fuse, threads=threads, compile="always" if threads == 3 else "never"):
                    is_direct = fuse == "auto" or threads == 16
                    result = reduce(x if is_direct else x * one, axis=axis)
                    expected = in_memory_order if k == 1 and is_direct else first
                    assert host(result).tobytes() == expected.tobytes(), (axis, k, fuse, threads)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("given", [(1, 1), (1, 701), (603, 1)], ids=str)
def test_a_broadcast_sums_as_its_copy_does(given, axis):
    x = xp.broadcast_to(xp.asarray(terms("sum", np.dtype("f4"), given), device="cpu"), (603, 701))
    assert host(xp.sum(x, axis=axis)).tobytes() == host(xp.sum(x.copy().block_until_ready(), axis=axis)).tobytes()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_product_has_numpys_bits_and_so_overflows_only_where_that_does(dtype, threads):
    swings, ramp = np.tile(np.array([4, 0.25], dtype), 200_000), np.arange(1000, dtype=dtype)
    cases = [(swings, None), (ramp, None), (ramp[:, None] * np.ones(3, dtype), 0), (swings.reshape(500, -1), 1)]
    for a, axis in [*cases, *[(terms("prod", np.dtype(dtype), (700, 601)), axis) for axis in (None, 0, 1)]]:
        with xp.config(threads=threads):
            assert host(xp.prod(xp.asarray(a, device="cpu"), axis=axis)).tobytes() == a.prod(axis).tobytes()
