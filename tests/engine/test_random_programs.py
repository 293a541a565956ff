"""Random programs, run on `arrayx` or `arrayx.numpy` and on NumPy, which must agree.

They draw every dtype, both tiers, threads, signals that raise, allocations that fail, and memory shared with NumPy.
ARRAYX_TEST_PROGRAMS sets how many run in each namespace on each device, in seeded shards for pytest-xdist.
"""

import operator
import os
from contextlib import ExitStack
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import arrayx as xp
import arrayx.numpy
from arrayx._ir.dtypes import finfo, is_half, kind_of, widened
from arrayx._schedule import outline
from tests import hazards
from tests.helpers import DTYPES, HALVES, host

PROGRAMS = int(os.environ.get("ARRAYX_TEST_PROGRAMS", 16))
SHARD = 50

SMALL = [(), (0,), (1,), (5,), (3, 0), (4, 4), (2, 3, 4), (1, 6), (33, 3), (8, 12), (255,), (257,), (1025,), (4, 1024)]
# Around the size from which a region is planned at once, the longest fused row, and enough to share among threads.
LARGE = [(65535,), (65536,), (257, 256), (4, 16384), (4, 16385), (131073,), (3, 150, 150), (513, 1024)]
BINARY = [operator.add, operator.sub, operator.mul, operator.lt, operator.eq, operator.and_, operator.truediv]
IN_PLACE = [operator.iadd, operator.isub, operator.imul]
# Before 0.7, ml_dtypes promotes bfloat16 by other rules than ours, and cannot say what to expect.
EVERY_DTYPE = DTYPES + (HALVES if np.lib.NumpyVersion(ml_dtypes.__version__) >= "0.7.0" else HALVES[:1]) * 2

# A signal or a failed allocation may land in a finalizer, and ml_dtypes warns when it compares a NaN.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::RuntimeWarning")

dice = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def choose(rng, options):
    return options[rng.integers(len(options))]


def values(rng, shape, dtype):
    whole = np.asarray(rng.integers(0 if dtype.kind in "bu" else -4, 2 if dtype.kind == "b" else 5, shape))
    return np.asarray(whole + 1j * rng.integers(-2, 3, shape) if dtype.kind == "c" else whole).astype(dtype)


def basic_key(rng, shape):
    def item(n):
        if n and rng.random() < 0.2:
            return int(rng.integers(-n, n))
        ends = [choose(rng, [None, None, 1, -1, int(rng.integers(-n - 1, n + 2))]) for _ in range(2)]
        return slice(*ends, choose(rng, [1, 1, 1, -1, -1, 2, -3]))

    return (*[item(n) for n in shape[: rng.integers(len(shape) + 1) + 1]], *choose(rng, [(), (), (), (None,)]), ...)


def fancy_key(rng, shape):
    picks = [rng.integers(-n, n, 7) for n in shape]
    masks = [rng.random(part) < 0.5 for part in (shape, shape[:1], shape[-1:])]
    keys = [(masks[0],), (masks[1],), (..., masks[2]), (picks[0],), (..., picks[-1]), tuple(picks)]
    return choose(rng, keys + [(slice(None), picks[1]), (picks[0][:, None], picks[1])] if shape[1:] else keys)


def documented_difference(result):
    """Subnormals may be flushed, and complex products may round differently once they are inexact."""
    if result.dtype.kind == "c":
        return not (abs(result) < 2**20).all() or (result != np.round(result)).any()
    return kind_of(result.dtype) == "f" and ((result != 0) & (abs(result) < finfo(widened(result.dtype)).tiny)).any()


def comparable(a):
    """NumPy's own comparisons do not see bfloat16's NaN."""
    return a.astype(np.float32) if is_half(a.dtype) else a


def long_strides(x):
    return [stride for stride, length in zip(x.strides, x.shape) if length > 1]


def overwritten(x, y):
    x[...] = y
    return x


def doubled_rows(x, rows):
    x[rows] += x[rows]


class Program(RuleBasedStateMachine):
    """Keeps pairs of an arrayx array and the NumPy array that it must equal. Only some rules read them."""

    namespace = xp

    def __init__(self):
        super().__init__()
        self.pairs, self.exports, self.settings_in_force = [], [], ExitStack()

    @initialize(rng=dice)
    def start(self, rng):
        self.shape = choose(rng, LARGE if rng.random() < 0.15 else SMALL)
        self.dtypes = [choose(rng, EVERY_DTYPE), xp.float64, choose(rng, [xp.float32, xp.int64])]
        if rng.random() < 0.25:  # so that narrow types meet each other too
            self.dtypes[1:] = self.dtypes[0], choose(rng, EVERY_DTYPE)
        self.create(rng)

    @property
    def order(self):
        """In which results lie. That decides whether a reshape of one is a view."""
        return "K" if self.namespace is not xp and self.pairs[0][0].device == "cpu" else "C"

    def pick(self, rng):
        return choose(rng, self.pairs[-3:] if rng.random() < 0.5 else self.pairs)

    def partner(self, rng, shape):
        """An operand that broadcasts to `shape`: another array, perhaps reversed, or a scalar."""
        fitting = [
            (x, a)
            for x, a in self.pairs
            if a.ndim <= len(shape) and all(n in (1, m) for n, m in zip(a.shape[::-1], shape[::-1]))
        ]
        if not fitting or rng.random() < 0.25:
            return (choose(rng, [1, 2, 3, 0.5]),) * 2
        x, a = choose(rng, fitting)
        if self.namespace is not xp and x.device == "cpu" and a.ndim and rng.random() < 0.25:
            convert = choose(rng, [np.array, np.asarray])  # NumPy's own, perhaps on the same memory
            x, a = convert(x), convert(a)
        return (x[::-1], a[::-1]) if a.ndim and rng.random() < 0.3 else (x, a)

    def derive(self, function, *pairs):
        try:
            with np.errstate(all="ignore"):
                expected = np.array(function(np, *[a for _, a in pairs]), order=self.order)
        except TypeError:
            return
        if not documented_difference(expected):
            self.keep(function(self.namespace, *[x for x, _ in pairs]), expected)

    def keep(self, x, a):
        if self.namespace is not xp and not a.ndim:  # a scalar, which cannot be written to
            x = self.namespace.array(x)
        assert type(x) is getattr(self.namespace, "ndarray", xp.Array)
        if self.order == "K" and a.size:
            assert long_strides(x) == long_strides(a)
        self.pairs.append((x, a))

    def own(self, a):
        return xp.asarray(a) if self.namespace is xp else self.namespace.array(a)

    def check(self, x, a):
        assert x.dtype == a.dtype
        np.testing.assert_array_equal(comparable(host(x)), comparable(a), strict=True)

    @rule(rng=dice)
    def create(self, rng):
        shape, dtype = choose(rng, [self.shape, self.shape, self.shape[1:]]), choose(rng, self.dtypes)
        a = values(rng, shape, dtype) if rng.random() < 0.8 else None
        if a is None:
            self.pairs.append((self.namespace.ones(shape, dtype=dtype), np.ones(shape, dtype)))
        else:
            self.pairs.append((self.own(a), a))

    @rule(rng=dice)
    def borrow(self, rng):
        """Arrays on the memory of one NumPy array, which may be let go later."""
        if self.pairs[0][0].device != "cpu":
            return
        a = values(rng, self.shape, choose(rng, self.dtypes))
        theirs, options = a.copy(), {"copy": False} if self.namespace is xp else {}
        for key in [..., basic_key(rng, a.shape)][rng.integers(2) :]:
            self.pairs.append((self.namespace.asarray(theirs[key], **options), a[key]))
        self.exports.append((theirs, a))

    @rule(rng=dice)
    def configure(self, rng):
        self.settings_in_force.close()
        fuse = choose(rng, [None, None, "always", "never"])
        threads, tier = choose(rng, [1, 2, 3, 7]), choose(rng, [None, None, "never", "always"])
        self.settings_in_force.enter_context(xp.config(threads=threads, fuse=fuse, compile=tier))

    @rule(rng=dice)
    def join(self, rng):
        first = self.pick(rng)
        alike = [(x, a) for x, a in self.pairs if a.shape == first[1].shape and a.dtype == first[1].dtype]
        parts, name = [first, *[choose(rng, alike) for _ in range(rng.integers(3))]], choose(rng, ["concat", "stack"])
        axes = first[1].ndim + (name == "stack")
        if 0 < axes < 6 and first[1].size < 2**18:
            axis = int(rng.integers(-axes, axes))
            self.derive(lambda m, *arrays: getattr(m, name)(arrays, axis=axis), *parts)

    @rule(rng=dice)
    def arithmetic(self, rng):
        for _ in range(rng.integers(1, 4)):
            first, op = self.pick(rng), choose(rng, BINARY)
            pairs = [first, self.partner(rng, first[1].shape)][:: choose(rng, [1, -1])]
            if op is not operator.truediv or not any(np.iscomplexobj(a) for _, a in pairs):
                self.derive(lambda m, x, y, op=op: op(x, y), *pairs)

    @rule(rng=dice)
    def select(self, rng):
        first = self.pick(rng)
        self.derive(lambda m, x, y: m.where(x != 0, x, y), first, self.partner(rng, first[1].shape))

    @rule(rng=dice)
    def cast_or_copy(self, rng):
        pair = self.pick(rng)
        dtype = choose(rng, [pair[1].dtype, choose(rng, EVERY_DTYPE)])
        if self.castable(pair[1], dtype):
            self.derive(lambda m, x: m.astype(x, dtype), pair)

    @staticmethod
    def castable(a, dtype):
        a = np.asarray(a)
        if a.dtype.kind == "c" and dtype.kind != "c":
            return False
        with np.errstate(all="ignore"):
            if kind_of(a.dtype) == "f" and dtype.kind in "iu":
                return ((a >= 0) & (a < 127)).all()
            return not documented_difference(a.astype(dtype))

    @rule(rng=dice)
    def reduce(self, rng):
        x, a = self.pick(rng)
        options = {"axis": choose(rng, [None, *range(a.ndim)]), "keepdims": bool(rng.integers(2))}
        name = choose(rng, ["sum", "max", "argmin", "any"]) if a.size and a.dtype.kind != "c" else "sum"
        wide = comparable(a)
        if name == "sum" and wide.dtype.kind in "fc" and not (np.isin(wide, range(-16, 17)).all() and a.size < 2**20):
            if abs(wide).sum() < min(1e30, float(finfo(a.dtype).max)):  # the order of rounding is free
                exact, total = wide.sum(dtype=np.result_type(wide, "f8"), **options), self.namespace.sum(x, **options)
                slack = 16 * float(finfo(wide.dtype).eps * abs(wide).sum())
                assert (total.dtype, total.shape) == (a.dtype, exact.shape)
                np.testing.assert_allclose(comparable(host(total)), exact, float(finfo(a.dtype).eps), slack)
        elif is_half(a.dtype):  # which NumPy would round at every step
            expected = np.array(getattr(np, name)(a, **options))  # for its dtype and its order
            expected[...] = getattr(np, name)(wide, **options) + False
            self.keep(getattr(self.namespace, name)(x, **options) + False, np.array(expected, order=self.order))
        else:  # adding False settles which zero a tie gives
            self.derive(lambda m, x: getattr(m, name)(x, **options) + False, (x, a))

    @rule(rng=dice)
    def view(self, rng):
        x, a = self.pick(rng)
        key, order = basic_key(rng, a.shape), tuple(rng.permutation(a.ndim).tolist())
        options = [lambda m, x: x[key]] * 3 + [
            lambda m, x: m.permute_dims(x, order),
            lambda m, x: m.reshape(x, (a.size,)),
            lambda m, x: m.reshape(x, a.shape[::-1]),
            lambda m, x: m.broadcast_to(x, (2, *a.shape)) if a.size < 2**18 else x,
            lambda m, x: m.imag(x) if a.dtype.kind == "c" else m.real(x),
        ]
        function = choose(rng, options)
        self.pairs.append((function(self.namespace, x), function(np, a)))

    def writable(self, rng):
        return choose(rng, [pair for pair in self.pairs if pair[1].flags.writeable and pair[1].size] or [None])

    @rule(rng=dice)
    def assign(self, rng):
        if (pair := self.writable(rng)) is None:
            return
        (x, a), key = pair, basic_key(rng, pair[1].shape)
        y, b = self.partner(rng, a[key].shape)
        if a.ndim and rng.random() < 0.3:  # overlapping
            key, y, b = slice(1, None), x[:-1], a[:-1]
        if self.castable(b, a.dtype):
            x[key], a[key] = y, np.copy(b)

    @rule(rng=dice)
    def in_place(self, rng):
        if (pair := self.writable(rng)) is None:
            return
        (x, a), op = pair, choose(rng, IN_PLACE)
        key = choose(rng, [..., basic_key(rng, a.shape)])
        y, b = self.partner(rng, a[key].shape)
        try:
            with np.errstate(all="ignore"):
                expected = op(a[key].copy(), b)
        except TypeError:
            return
        if not documented_difference(expected):
            x[key], a[key] = op(x[key], y), expected

    @rule(rng=dice)
    def in_place_on_a_held_view(self, rng):
        """No assignment follows, so the write waits until something next uses the storage."""
        if (pair := self.writable(rng)) is None:
            return
        key = basic_key(rng, pair[1].shape)
        x, a = pair[0][key], pair[1][key]
        for _ in range(rng.integers(1, 3)):
            (y, b), op = self.partner(rng, a.shape), choose(rng, IN_PLACE)
            try:
                with np.errstate(all="ignore"):
                    expected = op(a.copy(), b)
            except TypeError:
                continue
            if not documented_difference(expected):
                assert op(x, y) is x
                a[...] = expected
        self.pairs.append((x, a))

    @rule(rng=dice)
    def write_back_temporaries(self, rng):
        """`t = f(x[key]); u = g(t); x[key] = u`, after which some of the names are still in use."""
        if (pair := self.writable(rng)) is None:
            return
        (x, a), key = pair, basic_key(rng, pair[1].shape)
        first = len(self.pairs)
        value = x[key], a[key]
        if a.ndim and rng.random() < 0.2:
            value = x[::-1][key], a[::-1][key]
        for op in [choose(rng, BINARY[:3]) for _ in range(rng.integers(1, 4))]:
            self.derive(lambda m, x, y, op=op: op(x, y), value, self.partner(rng, value[1].shape))
            value = self.pairs[-1] if len(self.pairs) > first else value
        if self.castable(value[1], a.dtype):
            x[key], a[key] = value[0], value[1].copy()
        self.pairs[first:] = [pair for pair in self.pairs[first:] if rng.random() < 0.7]

    @rule(rng=dice)
    def masked(self, rng):
        """The mask and the values come from other arrays, or from the target itself."""
        if (pair := self.writable(rng)) is None or not pair[1].ndim:
            return
        x, a = pair
        alike = [(y, b) for y, b in self.pairs if b.shape == a.shape]
        (y, b), (z, c), level = choose(rng, alike), choose(rng, alike), int(rng.integers(2))
        mask, chosen = (y, b.copy()) if b.dtype == bool else (y != level, b != level)
        if rng.random() < 0.3:
            self.pairs += [(x[mask], a[chosen]), (z[mask], c[chosen])]  # later rules meet them with no length yet
        if rng.random() < 0.3:
            x[mask] = a[chosen] = level
        elif rng.random() < 0.5 and a.dtype == c.dtype and a.dtype.kind in "if":
            with np.errstate(all="ignore"):
                expected = a[chosen] * c[chosen] + 1
            if not documented_difference(a[chosen] * c[chosen]):
                x[mask], a[chosen] = x[mask] * z[mask] + 1, expected
        elif self.castable(c, a.dtype):
            x[mask], a[chosen] = z[mask], c[chosen]

    @rule(rng=dice)
    def fancy(self, rng):
        x, a = self.pick(rng)
        if not a.ndim or not a.size:
            return
        key = fancy_key(rng, a.shape)
        convert = choose(rng, [self.own, self.own, np.ndarray.tolist])
        own_key = tuple([convert(item) if isinstance(item, np.ndarray) else item for item in key])
        own_key = own_key[0] if len(own_key) == 1 else own_key
        if a.flags.writeable and rng.random() < 0.6:
            b = values(rng, choose(rng, [(), a[key].shape]), a.dtype)
            x[own_key], a[key] = self.own(b), b
        elif a[key].size < 2**20:
            self.keep(x[own_key], np.array(a[key], order=self.order))

    @rule(rng=dice)
    def roll(self, rng):
        """Rolls of rolls, and sums of rolls, which may be written back to their base."""
        (x, a), first = self.pick(rng), len(self.pairs)
        if not a.ndim or documented_difference(a):
            return
        for _ in range(rng.integers(1, 4)):
            axes = tuple(rng.integers(-a.ndim, a.ndim, rng.integers(1, 3)).tolist())
            shifts = tuple([choose(rng, [1, -1, 0, int(rng.integers(-2 * a.size - 1, 2 * a.size + 1))]) for _ in axes])
            shift, axis = choose(rng, [(shifts, axes), (shifts[0], axes[0]), (shifts[0], None)])
            self.derive(lambda m, x, s=shift, k=axis: m.roll(x, s, axis=k), choose(rng, [(x, a), *self.pairs[first:]]))
        self.derive(lambda m, x, y: x + y, self.pairs[first], self.pairs[-1])
        if a.flags.writeable and rng.random() < 0.5:
            x[...], a[...] = self.pairs[-1]
        self.pairs[first:] = [pair for pair in self.pairs[first:] if rng.random() < 0.5]

    @rule(rng=dice)
    def rearrange(self, rng):
        """Each result is mostly used through views, and at once, so that those are pushed into its pieces."""
        (x, a), first = self.pick(rng), len(self.pairs)
        if not 0 < a.ndim < 5 or not 0 < a.size < 2**18 or documented_difference(a):
            return
        axis, counts = int(rng.integers(a.ndim)), tuple(rng.integers(1, 3, a.ndim).tolist())
        widths, mode = rng.integers(0, 3, (a.ndim, 2)).tolist(), choose(rng, ["constant", "edge", "reflect", "wrap"])
        rows = rng.integers(-a.shape[axis], a.shape[axis], a.shape[axis])
        options = [
            lambda m, x: m.pad(x, widths, mode),
            lambda m, x: m.tile(x, counts),
            lambda m, x: m.repeat(x, counts[0], axis=axis),
            lambda m, x: m.concat([x, x[::-1], m.zeros_like(x)], axis=axis),
            lambda m, x: x[(slice(None),) * axis + (rows if m is np else self.own(rows),)],
        ]
        self.derive(choose(rng, options), (x, a))
        for _ in range(rng.integers(3)):
            key = basic_key(rng, self.pairs[first][1].shape)
            self.derive(lambda m, x, key=key: x[key] * x[key][::-1] if x[key].ndim else x[key] * 1, self.pairs[first])
        if rng.random() < 0.5 and len(self.pairs) > first + 1:
            del self.pairs[first]

    @rule(rng=dice)
    def view_of_unnamed_work(self, rng):
        first = self.pick(rng)
        shape, op = first[1].shape, choose(rng, BINARY[:3])
        key, order = basic_key(rng, shape), tuple(rng.permutation(len(shape)).tolist())
        view = choose(rng, [lambda m, x: x[key], lambda m, x: m.permute_dims(x, order), lambda m, x: x.reshape(-1)])
        if shape and first[1].dtype.kind != "c":
            self.derive(lambda m, x, y: view(m, op(x, y)) * view(m, x), first, self.partner(rng, shape))

    @rule(rng=dice)
    def neighbouring_writes(self, rng):
        """A stack of updates to boxes of one array, which read that array and others where they write or beside it."""
        if (pair := self.writable(rng)) is None or not pair[1].ndim or pair[1].dtype.kind not in "if":
            return
        x, a = pair
        alike = [(y, b) for y, b in self.pairs if (b.shape, b.dtype) == (a.shape, a.dtype)]
        for _ in range(rng.integers(2, 7)):
            sides = [choose(rng, [np.s_[:, :], np.s_[1:, :-1], np.s_[:-1, 1:], np.s_[1:-1, 1:-1]]) for _ in a.shape]
            (key, beside), (y, b) = zip(*sides), choose(rng, alike)
            op = choose(rng, [*IN_PLACE, overwritten])
            with np.errstate(all="ignore"):
                expected = op(a[key].copy(), b[beside])
            if not documented_difference(expected):
                x[key], a[key] = op(x[key], y[beside]), expected

    def hazard(self, rng):
        """JAX, which is not ours to harden, is spared, and CUDA's libraries are spared failing allocations."""
        device = str(self.pairs[0][0].device)
        if device.startswith("xla") or not hazards.CAN_INTERRUPT:
            return hazards.undisturbed
        starves = device == "cpu" and hazards.CAN_STARVE
        return partial(choose(rng, [hazards.interrupted, hazards.starved][: 1 + starves]), rng)

    @rule(rng=dice)
    def disturbed_read(self, rng):
        (x, _), (y, _) = self.pick(rng), self.pick(rng)
        # The drop-in would forward a number that the dtype cannot hold, and NumPy crashes if it finds no buffer.
        number = y.size if self.namespace is xp else y.ndim
        self.hazard(rng)(choose(rng, [lambda: xp.block_until_ready(x, y), lambda: xp.sum(x != number), x.copy]))

    @rule(rng=dice)
    def disturbed_write(self, rng):
        """It happens whole or not at all."""
        if (pair := self.writable(rng)) is None:
            return
        key = basic_key(rng, pair[1].shape)
        x, a = pair[0][key], pair[1][key]
        (y, b), op = self.partner(rng, a.shape), choose(rng, [*IN_PLACE, overwritten])
        try:
            expected = op(a.copy(), b) if self.castable(b, a.dtype) else None
        except TypeError:
            return
        if expected is None or documented_difference(expected):
            return
        finished = self.hazard(rng)(lambda: xp.block_until_ready(op(x, y)))
        if finished or np.array_equal(comparable(host(x)), comparable(expected), equal_nan=True):
            a[...] = expected

    @rule(rng=dice)
    def threads(self, rng):
        """Some threads each update their own rows of one array, while others read arrays that are no views of it."""
        target, stripes = self.writable(rng), int(rng.integers(1, 4))
        actions, others = [], self.pairs
        if target is not None and target[1].ndim and target[1].dtype != bool and not documented_difference(target[1]):
            x, a = target
            others = [(y, b) for y, b in self.pairs if not np.may_share_memory(a, b)]
            actions = [partial(doubled_rows, x, slice(k, None, stripes)) for k in range(stripes)]
            a += a
        actions += [partial(self.check, *choose(rng, others)) for _ in range(3 if others else 0)]
        hazards.run_together(actions)

    @rule(rng=dice)
    def export(self, rng):
        x, a = self.pick(rng)
        exported = np.asarray(x)
        if x.device != "cpu":  # the drop-in's copy refuses writes, since they would be lost
            a = a.copy()
            a.flags.writeable = type(x) is xp.Array
        self.exports.append((exported, a))

    @rule(rng=dice)
    def write_through_export(self, rng):
        if self.exports:
            exported, a = choose(rng, self.exports)
            self.check(exported, a)
            if a.flags.writeable:
                exported[...] = a[...] = values(rng, a.shape, a.dtype)

    @rule(rng=dice)
    def delete(self, rng):
        if len(self.pairs) > 1:
            del self.pairs[rng.integers(len(self.pairs))]
        del self.exports[: rng.integers(3)]

    @rule(rng=dice)
    def read(self, rng):
        self.check(*self.pick(rng))

    def teardown(self):
        with self.settings_in_force:
            for pair in reversed(self.pairs + self.exports):
                self.check(*pair)


def run(namespace, programs, shard):
    options = {
        "deadline": None,
        "database": None,
        "suppress_health_check": list(HealthCheck),
        "phases": [Phase.generate],
    }
    machine = seed(shard)(type("Program", (Program,), {"namespace": namespace}))
    run_state_machine_as_test(machine, settings=settings(max_examples=programs, stateful_step_count=20, **options))


@pytest.mark.parametrize("shard", range(-(-PROGRAMS // SHARD)))
@pytest.mark.parametrize("namespace", [xp, arrayx.numpy], ids=["standard", "numpy"])
def test_programs_agree_with_numpy(device, namespace, shard):
    run(namespace, min(SHARD, PROGRAMS), shard)


def test_a_planted_aliasing_fault_is_caught(monkeypatch):
    # Leave every held result pending, even one whose input is about to be overwritten.
    monkeypatch.setattr(outline, "_temporaries", lambda held, steps, flags: held if steps[-1].op == "store" else [])
    xp.extend.clear_caches()
    with xp.default_device("cpu"), xp.config(fuse="always"), pytest.raises((AssertionError, ExceptionGroup)):
        for shard in range(10):
            run(xp, 300, shard)
    xp.extend.clear_caches()
