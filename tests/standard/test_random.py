"""Keys, generators and distributions."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import arrayx as xp
import arrayx.random as random
from arrayx._core.dispatch import elementwise
from arrayx.extend import define_prng
from tests.cuda_kernels import compiled_kernels
from tests.helpers import LARGE, assert_same, host, run_python

ONES = 2**64 - 1
IMPLS = ["threefry", "philox"]
N = 20_000


def words(*values):
    return xp.asarray(values, dtype=xp.uint64)


def test_threefry_known_answers(device):
    # The vectors of Random123 for threefry2x32 with 20 rounds: zeros, ones and the digits of pi.
    result = elementwise("threefry", words(0, ONES, 0x13198A2E_03707344), words(0, ONES, 0x243F6A88_85A308D3))
    assert host(result).tolist() == [0x6B200159_99BA4EFE, 0x1CB996FC_BB002BE7, 0xC4923A9C_483DF7A0]


def test_philox_known_answers(device):
    # The same for philox4x32 with 10 rounds. Each pair of words is written second word first.
    key = words(0, ONES, 0x299F31D0_A4093822)
    low, high = words(0, ONES, 0x85A308D3_243F6A88), words(0, ONES, 0x03707344_13198A2E)
    assert host(elementwise("philox", key, low, high, words(0, 1)[:, None])).tolist() == [
        [0xE169C58D_6627E8D5, 0x41C83B0E_408F276D, 0x94FDCCEB_D16CFE09],
        [0x9B00DBD8_BC57AC4C, 0x6D5451FD_A20BC7C6, 0x24126EA1_5001E420],
    ]
    stream = random.bits(random.key(0, impl="philox"), 4)
    assert host(stream).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_threefry_keys_agree_with_jax():
    code = """
import jax, numpy as np, arrayx.random as r
jax.config.update("jax_enable_x64", True)
def draws(r):
    key = r.fold_in(r.split(r.key(2**40 + 7), 3)[2], 11)
    return [np.asarray(x).tolist() for x in (r.key_data(key), *(r.bits(key, (2, 3), f"u{n}") for n in (1, 4, 8)))]
print(draws(r) == draws(jax.random))
"""
    assert run_python(code, JAX_PLATFORMS="cpu").strip() == "True"


@pytest.mark.parametrize("impl", IMPLS)
def test_every_device_gives_the_bits_of_numpy(device, impl):
    def draws():
        rng = random.default_rng(random.key(5, impl=impl))
        return [rng.random(LARGE), rng.uniform(-1, 3, (7, 9), dtype=xp.float32), rng.integers(-(2**62), 2**61, 4099)]

    with xp.default_device("cpu"), xp.config(fuse="never"):
        expected = [host(x) for x in draws()]
    for x, wanted in zip(draws(), expected, strict=True):
        assert x.device == device
        assert_same(x, wanted)


def _pi(seed, n):
    rng = random.default_rng(seed)
    x, y = rng.random(n), rng.random(n)
    return x, xp.sum(x * x + y * y < 1)


def test_monte_carlo_is_one_kernel_and_seeds_do_not_recompile(device):
    n = 1 << 18
    with xp.config(compile="always"):
        int(_pi(0, n)[1])
    with xp.config(compile="always"), xp.counters() as counts:
        x, inside = _pi(2**63 + 1, n)
        assert abs(4 * int(inside) / n - np.pi) < 0.02
    assert counts.compiles == 0
    assert counts.launches <= (2 if str(device).startswith("cuda") else 1)  # CUDA finishes a long sum apart
    assert xp.explain(x).startswith("region")


def test_cuda_kernels_compile():
    with xp.default_device("xla:cpu"):
        assert len(compiled_kernels(_pi(0, 1 << 20)[1])) == 1
        rng = random.default_rng(random.key(0, impl="philox"))
        assert compiled_kernels(rng.gamma(2.0, size=9) + rng.normal(size=9) + rng.integers(2**40, size=9))
        assert compiled_kernels(rng.poisson(xp.ones(9)) + rng.binomial(7, xp.ones(9) / 2))


@pytest.mark.parametrize(
    ("method", "args", "law"),
    [
        ("uniform", (-2, 5), stats.uniform(-2, 7)),
        ("standard_normal", (), stats.norm()),
        ("normal", (3, 0.5), stats.norm(3, 0.5)),
        ("exponential", (4,), stats.expon(scale=4)),
        *(("gamma", (shape, 2), stats.gamma(shape, scale=2)) for shape in (0.05, 1, 3.5, 1e6)),
    ],
)
def test_continuous_distributions_fit(device, method, args, law):
    sample = host(getattr(random.default_rng(1), method)(*args, size=N))
    assert stats.kstest(sample, law.cdf).pvalue > 0.001


@pytest.mark.parametrize("impl", IMPLS)
def test_draws_and_children_are_uniform_and_unrelated(impl):
    rng = random.default_rng(random.key(2, impl=impl))
    sources = [rng, rng, *rng.spawn(2), *rng.spawn(1)]
    samples = np.stack([host(source.random(N, xp.float32)) for source in sources])
    assert samples.dtype == np.float32 and samples.max() < 1
    assert stats.kstest(samples.ravel(), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef(samples) - np.eye(5)).max() < 4 / N**0.5


def test_discrete_distributions_fit(device):
    rng, p = random.default_rng(3), np.array([0.1, 0, 0.6, 0.3])
    assert stats.chisquare(np.bincount(host(rng.integers(-3, 4, N)) + 3, minlength=7)).pvalue > 0.001
    wide = host(rng.integers(3 * 2**62, size=N, dtype=xp.uint64))
    assert stats.chisquare(np.bincount((wide % 3 + 3 * (wide >> 62)).astype(int), minlength=9)).pvalue > 0.001
    counts = np.bincount(host(rng.choice(4, N, p=p)))
    assert counts[1] == 0 and stats.chisquare(counts[p > 0], N * p[p > 0]).pvalue > 0.001


def test_orders_are_fair():
    rng, p = random.default_rng(4), [0.5, 0.3, 0.2]
    _, counts = np.unique([host(rng.permutation(3)) for _ in range(600)], axis=0, return_counts=True)
    assert len(counts) == 6 and stats.chisquare(counts).pvalue > 0.001
    pairs, counts = np.unique([host(rng.choice(3, 2, False, p)) for _ in range(600)], axis=0, return_counts=True)
    assert stats.chisquare(counts, [600 * p[i] * p[j] / (1 - p[i]) for i, j in pairs]).pvalue > 0.001


def test_permutation_and_choice_keep_whole_items(device):
    rng, table = random.default_rng(5), xp.reshape(xp.arange(40), (2, 20))
    for shuffled in map(host, (rng.permutation(table, axis=1), rng.choice(table, 20, replace=False, axis=-1))):
        assert sorted(shuffled[0]) == list(range(20)) != list(shuffled[0])
        assert_same(shuffled[1] - shuffled[0], np.full(20, 20))
    assert rng.choice(table, (3, 4)).shape == (3, 4, 20)
    assert int(rng.choice([7])) == 7
    assert rng.choice(0, 0).shape == rng.permutation(0).shape == (0,)


def test_integers_reach_their_bounds():
    rng = random.default_rng(6)
    assert set(host(rng.integers(-128, 127, N, xp.int8, endpoint=True))) == set(range(-128, 128))
    assert set(host(rng.integers(2, size=99, dtype=bool))) == {False, True}
    assert set(host(rng.integers(2**64 - 2, 2**64, 99, xp.uint64)).tolist()) == {2**64 - 2, 2**64 - 1}
    assert 40 < np.count_nonzero(host(rng.integers(-(2**63), 2**63, 128)) < 0) < 88
    rows = host(rng.integers(xp.asarray([[-5], [100]]), [[-3], [101]], (2, 50), endpoint=True))
    assert [set(row) for row in rows] == [{-5, -4, -3}, {100, 101}]


def test_parameters_broadcast_and_choose_the_device():
    rng, loc = random.default_rng(7), xp.asarray([0.0, 100.0], device="xla:cpu")
    x = rng.normal(loc, [[1], [0]], dtype=xp.float32)
    assert (x.shape, x.dtype, x.device) == ((2, 2), xp.float32, loc.device)
    assert_same(x[1], np.float32([0, 100]))
    assert rng.random(device="xla:cpu").device == loc.device
    assert rng.random().shape == () and rng.gamma(2, size=(0, 3)).shape == (0, 3)
    assert float(rng.gamma(0)) == 0


def test_seeds():
    def first(seed):
        return float(random.default_rng(seed).random())

    seeds = [0, 1, 2**64, [1, 2], [2, 1], None, None]
    assert len(set(map(first, seeds))) == len(seeds)
    assert first(np.int32(1)) == first(random.key(1)) == first(1)
    assert random.default_rng(rng := random.default_rng(0)) is rng


@pytest.mark.parametrize("impl", IMPLS)
def test_keys_round_trip(impl):
    batch = random.split(random.key(9, impl=impl), 3)
    assert batch.shape == (3,) and len(set(batch)) == 3 and random.key_impl(batch[0]) == impl
    assert random.wrap_key_data(random.key_data(batch), impl=impl) == batch == pickle.loads(pickle.dumps(batch))
    assert random.fold_in(batch[0], 1) != random.fold_in(batch[0], 2**32 + 1)


def test_a_pickled_generator_goes_on_where_it_was():
    rng = random.default_rng(8)
    rng.random(3), rng.spawn(2)
    stored = pickle.dumps(rng)
    assert b"arrayx.random" in stored and b"arrayx._" not in stored
    twins = [pickle.loads(stored), copy.deepcopy(rng), rng]
    assert len({(float(twin.random()), float(twin.spawn(1)[0].random())) for twin in twins}) == 1
    with pytest.raises(ValueError, match="upgrade arrayx"):
        rng.__setstate__(rng.__getstate__() | {"format": 99})


def test_streams_do_not_change():
    assert host(random.default_rng(0).random(2)).tolist() == pytest.approx([0.15903025, 0.82219666], abs=1e-8)


def _mix(x):
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        x = (x ^ (x >> 30)) * multiplier
    return x ^ (x >> 31)


def _stream(data, count):
    return _mix(_mix(xp.astype(data[0], xp.uint64)) + xp.arange(1, count + 1, dtype=xp.uint64) * 0x9E3779B97F4A7C15)


RULES = {
    "key_shape": (1,),
    "seed": lambda seed: xp.asarray([seed % 2**32], dtype=xp.uint32),
    "split": lambda data, count: xp.astype(_stream(data, count)[:, None], xp.uint32),
    "fold_in": lambda data, number: data * 747796405 + number,
    "random_bits": lambda data, width, shape: xp.astype(
        xp.reshape(_stream(data, int(np.prod(shape))), shape), f"uint{width}"
    ),
}
MIXER = define_prng("mixer", **RULES)


def test_a_defined_generator_drives_the_distributions(device):
    key = pickle.loads(pickle.dumps(random.key(3, impl=MIXER)))
    assert random.key_impl(key) == "mixer" and host(random.key_data(random.fold_in(key, 1))) == 3 * 747796405 + 1
    sample = random.default_rng(key).normal(size=N)
    assert sample.device == device and stats.kstest(host(sample), "norm").pvalue > 0.001


KEY, RNG = random.key(0), random.default_rng(0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: random.key(-1), ValueError, "0 <= seed"),
        (lambda: random.key(1.5), TypeError, "expected an integer"),
        (lambda: random.key(0, impl="twister"), ValueError, "one of the generators"),
        (lambda: random.bits(random.split(KEY)), ValueError, "a single key"),
        (lambda: random.bits(KEY, 2, xp.int32), TypeError, "unsigned"),
        (lambda: random.split(xp.zeros(2)), TypeError, "expected a Key"),
        (lambda: KEY[0], TypeError, "a batch of keys"),
        (lambda: random.wrap_key_data(xp.zeros(3, dtype=xp.uint32)), ValueError, r"ends in \(2,\)"),
        (lambda: random.wrap_key_data(xp.zeros(2)), TypeError, "uint32"),
        (lambda: random.default_rng(-1), ValueError, "none negative"),
        (lambda: RNG.random(-1), ValueError, "none negative"),
        (lambda: RNG.random(2, xp.int32), TypeError, "real floating dtype"),
        (lambda: RNG.normal(0, xp.asarray([1, -1])), ValueError, "scale >= 0"),
        (lambda: RNG.normal(xp.zeros(3), size=2), ValueError, "broadcast"),
        (lambda: RNG.uniform(0, np.inf), ValueError, "finite"),
        (lambda: RNG.gamma(-1), ValueError, "shape >= 0"),
        (lambda: RNG.integers(3, 3), ValueError, "low < high"),
        (lambda: RNG.integers(257, dtype=xp.uint8), ValueError, "uint8 can hold"),
        (lambda: RNG.integers(2.5), TypeError, "integer bounds"),
        (lambda: RNG.choice(3, 4, replace=False), ValueError, "at least 4"),
        (lambda: RNG.choice(3, 2, replace=False, p=[1, 0, 0]), ValueError, "at least 2"),
        (lambda: RNG.choice(2, p=[0.5, 0.6]), ValueError, "sum to 1"),
        (lambda: define_prng("philox", **RULES), ValueError, "no generator has yet"),
        (lambda: random.key(0, impl=define_prng("odd", **RULES | {"key_shape": (2,)})), ValueError, r"shape \(2,\)"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
