"""Loops in which the machine could stray from Python or NumPy."""

import textwrap
import warnings

import pytest

from arrayx._accelerator import sites
from tests.accelerator.comparing import compare, is_loop
from tests.accelerator.test_launcher import printed
from tests.accelerator.test_statements import GRID
from tests.helpers import RUN, needs_hardware, needs_posix, run_files

# The machine must have done an iteration of a loop whose line ends with `# yes`.
CASES = {
    "results in a given array": """
        x, total, sums = grid(3, 4), np.zeros(4), np.zeros((3, 4))
        try:
            for k in range(4):  # yes
                same = np.clip(x, 0.5, 3 - k / 2, out=x) is x
                np.dot(x[:, k], x, out=total), x.cumsum(0, out=sums), np.add.reduce(sums, out=x[0])
                x[k, 0] += total[k]
        except IndexError as error:
            caught(error)
        show(x, total, sums, same)
    """,
    "a module's globals are read through their dictionary": """
        names, boxed, x, found = globals(), [globals()], 0, []
        for i in range(40):
            x += 1
            found.append(names["x"])
        for i in range(40):
            x += 1
            found.append(boxed[0].get("x"))
        for i in range(40):
            if i == 20:
                late = 1
            found.append(("late" in names, len(names)))
        show(found)
    """,
    "an array changes its shape under its loop": """
        for x, shape in (np.ones(1), ()), (np.arange(6), (2, 3)), (np.arange(6).reshape(2, 3), (6,)):
            for k, item in enumerate(x):
                show(k, item)
                x.resize(shape)
    """,
    "reductions of windows": """
        zeros, found = np.where(grid(4, 6, 7) > 1.5, 0.0, -0.0), []
        blocks = [grid(4, 6, 7, dtype=dtype) for dtype in ("f8", "f4", int)] + [zeros, abs(zeros), grid(7, 6, 4).T]
        for x in blocks:  # yes
            for k in range(3):
                w = x[k : k + 2, 1:, k:]
                found += [w.max(), w.min(-1), w.sum(), np.sum(w, (0, 1)), w.max(axis=(1, 0), keepdims=True), w.sum(1)]
                found += [w.sum((0, 2)), w.min((-1, -2)), x.sum((1, 2)), x.mean((0, 1)), x.sum(()), (w > 1).sum()]
        show(*found)
        for axes in (0, 0), (0, 3), (0, -3), (0, 1.0):
            try:
                for k in range(3):
                    found = x.copy().sum(axes)
            except Exception as error:
                caught(error)
    """,
    "sums of windows in a small buffer": """
        x, found = np.random.default_rng(0).random((40, 40)), []
        with np.errstate():
            for size in 16, 64, 8192:
                np.setbufsize(size)
                for k in range(20):  # yes
                    found += [x[k : k + 9, k : k + 20].sum(), x[k:, 1:].mean(), (x * 1e17).astype(int)[k:].mean()]
        show(*found)
    """,
    "updates that narrow": """
        x, y = grid(3, 4, dtype="f4"), grid(3, 4) / 3
        for k in range(9):  # yes
            x += y
            x[0] *= y[1, 1] * 1e9
            x[..., 1] /= y[:, 2] + 1
        show(x)
    """,
    "errors of SciPy's ufuncs": """
        from scipy import special
        for action in "ignore", "warn", "raise":
            total, x = 0.0, np.array([0.5, 1.5])
            try:
                with special.errstate(all=action):
                    for k in range(9, -3, -1):  # yes
                        total += special.gammaln(k + 0.0) + special.ndtri(x / (k + 2.5))
            except special.SpecialFunctionError as error:
                caught(error)
            show(total, k)
    """,
    "arrays of objects": """
        class Agent:
            def __init__(self, wealth):
                self.wealth = wealth
            def __add__(self, other):
                show("added")
                return other
        cells, names, found = np.full((3, 4), None), np.array(["a", "bc", "def"]), []
        for k in range(14):  # yes
            place = k % len(cells), k % cells.shape[1]
            old, cells[place] = cells[place], Agent(k) if k % 5 else [k, np.ones(2)]
            cells[0, 0], cells[-1][-1] = cells[-1, -1], cells[0][0]
            found += [old, names[k % 3], sum([each is None for row in cells for each in row])]
            if k == 9:
                show(cells[1:2, 1] + 1, *cells.flat)
        for k in range(4):
            cells[0, k], cells[1] = np.array(k), k
        show(*found, *cells.flat)
    """,
    "cached properties": """
        from functools import cached_property
        class Disc:
            def __init__(self, radius):
                self.radius = radius
            @cached_property
            def area(self):
                show("computed")
                return 3 * self.radius**2
        discs, total = [Disc(k) for k in range(3)], 0
        for k in range(60):  # yes
            total += discs[k // 20].area
        show(total)
    """,
    "a nested comprehension in a closure": """
        def outer(n):
            def table():
                return [[i * j for i in range(n)] for j in range(n)] + [n + 1]
            found = table()
            for i in range(3):  # yes
                found.append(i)
            return found
        show(outer(3))
    """,
    "lambdas that share a line": """
        half, twice, nested = lambda x: x / 2, lambda x: x * 2, lambda x: (lambda y: y + 1)(x) + 3
        x = np.ones(9)
        for k in range(9):  # yes
            x[k] = half(k) + 10 * twice(x[k - 1])
        for k in range(9):
            x[k] += nested(k)
        show(x)
    """,
    "complex numbers": """
        import cmath
        def orbit(c):
            z, kept = 0, []
            for k in range(40):  # yes
                before = z
                z = z * z + c if k % 2 else -(z**2) - c
                kept += [before, 2 - z, z * np.float64(3), np.float64(3) * z, z.real, cmath.phase(z), z * 0, z - z]
                if abs(z) > 1e200:
                    break
            return kept
        for c in 0.1 - 0.2j, complex(-1, 0), 2j, np.complex128(0.3, -0.4), np.complex128(9 + 9j), 1e-160 + 1e-160j:
            show(orbit(c))
    """,
    "keys, maps and generators": """
        import math
        class Body:
            def __init__(self, x):
                self.x = x
            @classmethod
            def at(cls, x):
                return cls(x * 2)
        def far(body):
            return -abs(body.x - 3)
        def work(shift, x):
            for i in range(12):  # yes
                bodies = [Body.at(k * 7 % 5) for k in range(i % 4 + 1)] + [Body(1).at(1)]
                near = min(bodies, key=lambda x: abs(x.x - shift - i)), max(bodies, key=far)
                order = sorted(bodies, key=lambda body: body.x % 3, reverse=True)
                kept.append([near, order[1:] * 2, sorted(x, key=abs), max(table, key=table.get) if i == 5 else x])
                kept.append([sum(map(far, bodies)), list(filter(lambda v: v > i, x)), [*x, i, *range(2)], (*x,)])
                kept.append([next((v for v in x if v > i), None), math.fsum(v / 10 for v in x)])
                kept.append(["-".join(str(k) for k in range(3)), getattr(near[0], "y", i), getattr(near[0], "x")])
            show(kept, x)
            for i in range(12):  # yes
                kept.append([next(v for v in x if v > i), min(x[i:], key=lambda v: -v)])
        for x in np.array([1.0, -1.0, 20.0]), [3, -9, 4.5, 4], [3, -9, 4.5, np.nan, 4]:
            kept, table = [], {"a": 1, "b": 2}
            try:
                work(2, x)
            except (StopIteration, ValueError) as error:
                caught(error)
            show(kept)
    """,
    "returning from a loop": """
        def find(x, limit):
            for k, value in enumerate(x):  # yes
                for shift in 0, 1:
                    try:
                        if value + shift > limit:
                            return k, x[k:], value * 2
                    finally:
                        steps[0] += 1
                if k == 40:
                    break
                if k == 30 and limit < 40:
                    return
            else:
                return "none"
            return -k
        def stubborn(x):
            while True:  # yes
                x += 1
                try:
                    return x
                finally:
                    if x < 9:
                        continue
        def each(n):
            total = 0
            for k in range(n):  # yes
                total += k
                if total > 50:
                    return total
            yield total
        steps = np.zeros(1)
        for length, limit in (50, 20), (50, 0), (50, 35), (50, 99), (35, 99), (50, 3.5):
            show(find(np.arange(length) * 1.0, limit), steps)
        show(stubborn(0), stubborn(np.float64(3)), list(each(5)), list(each(50)))
    """,
    "choices": """
        kept = []
        for rng in np.random.RandomState(1), np.random.default_rng(1):
            p, x, letters = np.arange(5) / 10, np.arange(5.0)[::-1], ["a", "bc", "", "d", "e"]
            for i in range(1, 30):  # yes
                n = i % 5 + 1
                kept += [rng.choice(5, n), rng.choice(x, size=n, p=p), rng.choice([1, 2, 3, 4, 5], n, False)]
                kept += [rng.choice(5, n, replace=False), rng.choice(range(5), replace=False), rng.choice(1, 1, False)]
                kept += [rng.choice(letters), "".join([rng.choice(letters, p=p)]), rng.choice(5, 1, False, p)]
                kept += [rng.choice(x, (n, 2)), rng.choice(5, None), rng.choice(5, 100), np.unique(rng.choice(9, n))]
                kept += [rng.choice(5, replace=False), sorted(set(range(9)) - set(kept[-1]) | {n}), rng.random()]
            for size in 5, 5, 0, 6:
                try:
                    for i in range(3):
                        kept += [rng.choice(5, size, False)]
                except ValueError as error:
                    caught(error)
        show(kept)
    """,
    "choices among objects": """
        class Plain:
            pass
        class Pair(Plain):
            def __len__(self): return 2
            def __getitem__(self, k): return (5, 6)[k]
        class Lent(Plain):
            def __array__(self, dtype=None, copy=None): return np.array(2.5)
        class Count(int):
            pass
        steps, things, marked = [lambda x: x + 1, lambda x: 2 * x], (Plain(), Plain(), Plain()), Plain()
        marked.__array_interface__ = (lent := np.array(7)).__array_interface__
        for rng in np.random.RandomState(1), np.random.default_rng(1):
            x, kept = 0, []
            for i in range(30):  # yes
                x = rng.choice(steps, p=[0.3, 0.7])(x)
                kept.append(things.index(rng.choice(things)) if i > 20 else rng.choice(things) is things[1])
            show(x, kept)
            for items in [Pair()], [Lent()], [Count(3)], [marked], [steps[0], 1], ["a", steps[0]], [], ("a", "b"):
                try:
                    for i in range(3):
                        chosen = rng.choice(items)
                    show(type(chosen).__name__, rng.random())
                except (ValueError, TypeError) as error:
                    caught(error)
    """,
    "draws of Python's": """
        import random
        own, kept = random.Random(3), []
        for i in range(700):  # yes
            kept += [own.random(), own.randrange(1 << i % 32), own.randint(-i, i), own.uniform(1, i + 2)]
            kept += [own.choice("abc") if i % 99 == 0 else own.randrange(2**31 - 2)]
        show(kept, own.getstate())
    """,
    "samples of Python's": """
        import random
        own, kept, items = random.Random(3), [], list("abcdefghij")
        weights = [1, 0, 2.5], np.arange(3.0), (0, np.int64(2), 0), np.arange(3), np.ones(3, "f4"), [1, -1, 5], None
        for i in range(400):  # yes
            kept += [own.gauss(i, 2), own.normalvariate(mu=0.5, sigma=i), own.expovariate(i + 0.5), own.gauss(1, -1)]
            kept += [own.sample(range(i + 9), i % 9), own.sample(items, k=i % 11), own.sample(range(i + 70), i % 70)]
            kept += [own.choices(items, k=i % 4), own.choices((4, 5, 6), weights[i % 7], k=2), own.choices("ab")]
            own.shuffle(items)
            kept += [items[0], own.gauss(np.float64(1), 2) if i % 3 else 0]
        show(kept, own.getstate())
        for items, more in ([], 1), ([1], 2), ([1], -1), ([1], 1.0), ([1, 2], [0, 0]), ([1, 2], [1]), ([1], [np.inf]):
            for draw in own.sample, own.choices, lambda items, _: own.shuffle(tuple(items)):
                try:
                    for _ in range(3):
                        kept = draw(items, more)
                except (ValueError, TypeError, IndexError) as error:
                    caught(error)
        show(own.random())
    """,
    "counts and shuffles of NumPy's": """
        for rng in np.random.RandomState(1), np.random.default_rng(1):
            kept, items, whole, rows = [], list(range(7)), np.arange(20.0), np.arange(6).reshape(3, 2)
            vectors = whole[::-3], np.arange(5, dtype="i1"), np.arange(3) * 1j, whole[:0], rows, items
            for i in range(1500):  # yes
                kept += [rng.poisson(i / 100), rng.poisson(), rng.binomial(i % 90, i % 11 / 10), rng.binomial(i, 0.02)]
                kept += [rng.choice([True, False]), rng.choice((False, True), p=[0.9, 0.1]), rng.choice([True, 2])]
                rng.shuffle(vectors[i % 6])
                if i % 97 == 0:
                    kept += [1 / np.float64(0)]  # which has the iteration undone
            show(kept, whole, *vectors)
            whole.flags.writeable = False
            try:
                for i in range(3):
                    rng.shuffle(whole)
            except ValueError as error:
                caught(error)
    """,
    "running sums, and searches in them": """
        kept, odd = [], np.array([-0.0, 1e308, 1e308, -np.inf, np.nan])
        terms = grid(9), grid(9)[::-2], [0.1, 0.2, 3], np.arange(5), grid(2, 3), np.array([1.0, 1, 1, 2]), grid(300)
        for x in terms:  # yes
            for wanted in 0, 1, 1.0, np.float64(2), 7.5, np.inf, np.nan, np.float32(0.1), 2**60:
                sums = np.cumsum(x)
                kept += [sums, np.searchsorted(sums, wanted), sums.searchsorted(wanted, side="right")]
                kept += [np.searchsorted(np.ravel(x), wanted, "right"), np.searchsorted(odd, wanted)]
        for k in range(1, 6):
            kept += [odd[:k].cumsum()]
        show(*kept)
    """,
    "deep copies": """
        import copy
        row, x, ring = [1, 2.5, "a", None, np.float64(2)], grid(3, 4).T, []
        ring.append(ring)
        for given in [row, row, [row]], (x, x, x[1]), (1, (2, "b")), (row,), x, 3.5, [{1: row}], [[[[[row]]]]]:  # yes
            made = copy.deepcopy(given)
            if type(given) in (list, tuple):
                row += [made is given, made[0] is given[0], made[0] is made[len(made) // 2]]
            x = x + 0 * len(row)
            last = made
        for _ in range(3):
            made, turned = copy.deepcopy(ring), copy.deepcopy([x])[0]
        show(row, last, made[0] is made, turned, turned.strides, turned is x)
    """,
    "powers of NumPy's integers": """
        kept = []
        for dtype in "i8", "i4", "u1":  # yes
            for n in np.arange(120, dtype=dtype):
                kept += [n**0.5, (n + 1) ** -0.5, n**2.0, (n + 1) ** -1.0, n**1.7, 1.3**n, 0.5**n, n ** np.float64(0.3)]
        for n in np.arange(3, -3, -1):
            kept += [n**-0.5, 1e200**n]
        show(kept)
    """,
    "positions in masks": """
        rng, kept = np.random.default_rng(0), []
        shapes = (9,), (1, 1), (5, 7), (3, 1, 4), (2, 9000), (90, 70), (5000, 2), (0, 3), (2, 3, 2, 17), (5000,)
        masks = [rng.random(shape) < share for shape in shapes for share in (0, 0.05, 0.6, 1)]
        masks += [masks[10].T, masks[2][::-2], masks[22][:, 1:], (masks[10] * np.uint8(2)).view(bool)]
        for mask in masks:  # yes
            kept += [*np.where(mask), *np.nonzero(mask), np.argwhere(mask), np.flatnonzero(mask)]
        show(*kept, [(x.strides, x.base.shape) for x in kept if x.size > 1])
    """,
    "places that a walk has seen": """
        nan, kept = float("nan"), []
        places = [(0, 1), (2**70, 1), (1.0, 2), ("a", -0.0), (nan, 1), (True, 5), (np.int64(3), 3), (), [0, 1]]
        wanted = places + [(0, 2), (1, 2), ("a", 0.0), ("b", 0.0), (float("nan"), 1), (1, 5), (3, 3), (-(2**63), 1)]
        for place in wanted:  # yes
            for k in range(len(places)):
                kept += [place in places[k:], place not in (places[k],), [0, k] in [[0, 0], [0, 3]]]
        show(kept)
    """,
    "a sum takes each term as it comes": """
        buffer = np.zeros(3)
        def term(k):
            buffer[:] = k
            return buffer if k % 2 else buffer[:]
        for i in range(9):  # yes
            total = sum(term(k + i) for k in range(4)) + sum(map(term, range(3)))
            last = sum([term(k + i) for k in range(4)])
        show(total, last)
        mixed = [1, True, 1e16, 1.0, -1e16, np.float32(2), 0.1]
        for terms in [0.1] * 10, mixed, [np.int8(100)] * 2, [2**62] * 3 + [0.5]:
            for i in range(9):  # yes
                sums = sum(x for x in terms[i:]), sum([x * 1j for x in terms]), sum(x for x in [-0.0]), sum([])
                kept = sums if i == 0 else kept
            show(kept, sums)
    """,
    "sets, dictionaries and parts of lists": """
        from collections import Counter
        def cluster(start):
            seen, edge = {start}, set([start, 64])
            while edge:
                here = edge.pop()
                for there in (here * 5 + 1) % 97, here * 8 % 97:
                    if there not in seen and len(seen) < 30:
                        seen.add(there)
                        edge.add(there)
                edge.discard(start)
                both = seen
                both |= edge & seen
            if start == 9:
                return list({(0, 1), (1, 0), (2, 2), (5, 1), (8, 8)})
            return list(seen), len({k % 3 for k in seen})
        table, counts, items, old, kept = dict.fromkeys(range(30), 1), Counter(), [1, 2, 3], set(), []
        for i in range(25):  # yes
            kept.append([cluster(i), table.pop(i * 7 % 30, None), table.setdefault(i % 9, [i]), table.copy()])
            counts[i % 4] += 1
            items[1:2] = [i, i]
            del items[0]
            if i % 3 == 0:
                del table[i % 9]
            if i % 5 == 4:
                old.add(i)
            if i == 7:
                alias = old
                alias |= {i}
        show(kept, table, dict(counts), items, list(old))
        for i in range(5):
            del table[29]
    """,
    "errstate": """
        def ratio(a, b, i):
            with np.errstate(divide="ignore", invalid="ignore"):
                if i % 7 == 6:
                    return np.cumsum(np.log(a * 0)) * 0
                q = a / b + a[0] / b[0]
                with np.errstate(all="ignore"):
                    r = a * 1e308 * 10
                if i == 20:
                    r = a * 1e308 * 10
            return q + r[0]
        a, b, kept = np.arange(1.0, 4.0), np.arange(3.0), []
        for i in range(40):  # yes
            before = a[1] / b[int(i != 25)]
            kept.append(ratio(a, b, i if i != 33 else 2.5))
            with np.errstate(over="ignore"):
                if i % 2:
                    continue
                kept.append(a[2] * 1e308)
            kept.append([before, a[2] * (1e308 if i == 30 else 1), np.cumsum(a * (5e307 if i == 36 else 1))])
        show(kept, np.geterr())
    """,
    "more ways over an array": """
        x, total, kept = grid(3, 4).T, 0, []
        for i in range(9):  # yes
            for place in np.ndindex(x.shape):
                total += x[place]
            for (row, column), value in np.ndenumerate(x):
                x[-1, -1] += value * row / 50
            for value in x.flat:
                total += value
            kept.append([np.resize(x, 5), np.partition(x[0], 1), np.nan_to_num(x), x.view(), np.ix_([0], [1])])
        for i in range(9):
            y = np.array([np.nan, 2, 1, i])
            flat, z = x.flat, y.copy()
            kept.append(y)
        for i in range(9):
            np.nan_to_num(kept[-1 - i], copy=False)
        for i in range(9):
            kept[-1 - i].partition(1)
            i == 5 and id(i)
        show(total, x, kept, next(flat))
    """,
    "stars": """
        def slope(y, a, b=2, *, c=3):
            return y * a + b * c
        def step(f, y, /, h=0.5, *args, scale=1, **options):
            return f(y, *args, **options) * h * scale, args, options
        class Model:
            def __init__(self, *parts, **named):
                self.parts, self.named = parts, named
            def total(self, *more):
                return sum(self.parts + more)
        y, model, pair = np.ones(3), Model(1, 2), np.array([2.0, 3.0])
        for i in range(40):  # yes
            a = step(slope, y, 0.25, i, c=i), step(slope, y, 0.5, *pair, scale=2), step(slope, i, a=1, **{"b": i})
            b = Model(*[i, y], y=i), model.total(*range(i % 3)) if i > 35 else model.total(*(i, 1)), max(1, *pair)
            y = np.zeros(*[3], **({"dtype": int} if i % 8 == 7 else {})) + a[0][0] % 5
            if i % 9 == 8:
                show(a, b, y)
        for args, options in ((1,), {}), ((), {}), ((1, 2, 3), {}), ((1,), {"a": 1}), ((1,), {"c": 1}), ((1,), {1: 1}):
            try:
                for i in range(9):
                    y = slope(y, *args, c=2, **options) if i > 5 else step(slope, y, 1, *args, **options)[0]
            except TypeError as error:
                caught(error)
            show(y)
    """,
    "deques": """
        from collections import deque
        x, latest, queue = grid(), deque(maxlen=3), deque([0])
        for i in range(200):  # yes
            own = deque([i, x[0]])
            while own:
                queue.append(own.popleft())
            queue.appendleft(queue.pop() if i % 2 else None)
            total = len(queue) + sum([1 for item in queue if item is None]) + (queue.popleft() is None)
            if i % 61 == 60:
                latest.append(total)
                show([*queue], [*latest])
        for i in range(999):
            queue.pop()
    """,
    "variances": """
        for x in grid(7), grid(3, 50), grid(300)[::3], grid(9, dtype=int), grid(5, dtype="f4"), grid(4, 5).T, grid(1):
            found = []
            for i in range(5):  # yes
                found += [np.var(x + i), x.std(), np.std([i, 2.5]), x.var(0), np.std(i), (x * 1e160**(i > 3)).var()]
            show(found, x)
    """,
    "literals, and private names outside a class": """
        def __twice(__x):
            return [__x * 2, (1, -2.0, ())]
        class Model:
            def step(self):
                return __twice(1)
        found, _Model__twice = [], abs
        for i in range(6):  # yes
            for dx, dy in [(-1, 0), (1, -0.0)]:
                found += [dx * i in {2, -3}, i not in [1, 4.0], __twice(dy)]
        for i in range(3):
            found.append(Model().step())
        show(found)
    """,
    "functions that a loop makes": """
        def integrate(f, n):
            return sum([f(k / n) for k in range(n)])
        def scaled(x, rate):
            shift = x[0] * rate
            def inner(t, by=shift * 2):
                "Its text."
                return t * rate + shift + by
            return inner, lambda: inner(shift) * rate
        x, found, kept = grid(5), [], []
        for i in range(5):  # yes
            f, g = scaled(x, i)
            found += [integrate(lambda t: t * x[i], 3), integrate(f, 2), g(), integrate(lambda t, i=i: t + i, 2)]
            kept += [f, g, lambda: i]
        show(found, [f(*[1.5][: f.__code__.co_argcount]) for f in kept])
        show([(f.__qualname__, f.__doc__, f.__defaults__, f.__module__, f.__closure__ is None) for f in kept])
    """,
    "closures whose variables change": """
        def later(k):
            f = lambda: k
            k += 1
            return f
        def itself(k):
            k = (lambda f: [f, 7])(lambda: k)
            return lambda: k[0]()[1]
        def shared(k):
            def bump():
                nonlocal k
                k += 1
            f = lambda: k
            bump()
            return f
        def looped(k):
            return [lambda: j for j in range(k + 2)][0]
        def outer():
            kept, step = [], 1
            for i in range(4):
                kept += [lambda: i, lambda: step]
            step = 2
            return kept
        def lazily():
            kept, steps = [], (last := j for j in range(4))
            for _ in steps:
                kept.append(lambda: last)
            return kept
        for make in later, itself, shared, looped:
            kept = []
            for i in range(4):
                kept.append(make(i))
            show([f() for f in kept + outer() + lazily()])
    """,
    "permutations": """
        for rng in np.random.RandomState(0), np.random.default_rng(0):
            found = []
            for i in range(9):  # yes
                found += [rng.permutation(i), rng.permutation(np.int8(i)), rng.permutation([i, 3]), rng.random()]
            show(found)
    """,
    "private attributes": """
        import bisect
        class _Base:
            __rate = 2
            def step(self):
                self.__total = self.__scaled(1.0 if self.is_new else self.__total)
                self.__total += 1
            def __scaled(self, x):
                return x / self.__rate
        class Derived(_Base):
            __rate = 3
        model, other = Derived(), Derived()
        for i in range(9):  # yes
            model.is_new, model.__total = i == 0, bisect.bisect([1, 4.5], i) + (other == None) + (model != other)
            model.step()
        show(model)
    """,
    "what is undone was new, or was noted all at once": """
        def work(grid, rows, body):
            for i in range(400):  # yes
                made = np.zeros(3)
                made[1] = i
                rows.append([made, i])
                rows[-1][1] = body.last = rows.pop(0)[1] + 1
                rows.append(rows.pop())
                rows.insert(1, rows.pop())
                for j in range(40):
                    grid[j % 7, j % 5] += made[1]
                if i % 97 == 96:
                    show(grid, rows, body.last)
        class Body:
            last = 0
        work(np.ones((7, 5)), [[None, k] for k in range(4)], Body())
    """,
    "objects that Python makes": """
        import collections, dataclasses
        Pair, seen = collections.namedtuple("Pair", "a b"), collections.defaultdict(list)
        @dataclasses.dataclass
        class Plain:
            x: float
            more: list = dataclasses.field(default_factory=list)
        @dataclasses.dataclass
        class Loud:
            x: float
            def __post_init__(self):
                show(self.x)
        class Base:
            def size(self):
                return 2
        class Derived(Base):
            def size(self):
                return super().size() * 3
        for i in range(20):  # yes
            seen[i % 3].append(Pair(Plain(i), b=Derived().size()).a)
            if i % 8 == 7:
                Loud(any(x.x > 9 for x in seen[0]))
        show(dict(seen))
    """,
    "a vector is copied over itself in NumPy's order": """
        def work(x):
            for i in range(50):  # yes
                x[:] = np.arange(8.0) + i
                x[:: 1 + i // 40][:4] = x[:4]
            return x
        show(work(np.zeros(8)))
    """,
    "integers grow": """
        grown, wrapped, small = 1, np.int64(1), np.uint8(250)
        for i in range(90):  # yes
            grown, wrapped, small = grown * 3 + i, wrapped * 3, small + 1
        show(grown, wrapped, small, -(2**63) // -1, 1 << 62 << 1)
    """,
    "names change their types": """
        x, total, best = grid(50, dtype="f4"), 0, None
        for i in range(100):  # yes
            total = total + x[i % 50] * 0.1
            best = i / 2 if best is None or i % 7 else i
        show(total, best, i)
    """,
    "division": """
        x, total = np.arange(-5.0, 5.0), 0
        for i in range(-30, 3):  # yes
            total += i // 7 + i % -3 + i % 4 + round(i / 4) + int(i / 3) + (i * 0.5) % 2 + (i + 0.5) ** 2
            last = 1 / x[i % 10]
            try:
                total += 1 / i
            except ZeroDivisionError as error:
                caught(error)
        show(total, last)
    """,
    "the bits of functions": """
        import math
        x, y, z = 0.3, np.float64(0.3), np.float32(0.3)
        for _ in range(300):  # yes
            x, y, z = math.sin(3.1 * math.exp(x)) ** 2, np.sin(3.1 * np.exp(y)) ** 2, np.tanh(3 * np.cos(7 * z)) ** 3
        show(x, y, z)
    """,
    "products with any strides": """
        for dtype in "f8", "f4", "c16", "i4":
            a, found = grid(40, 70, dtype=dtype), []
            for k in range(40):  # yes
                found.append((a[k, :k] @ a[:k, k], np.dot(a[:k, k], a[k, :k]), np.dot(np.flip(a[0, :k]), a[1, :k])))
                found.append((a[:k, :9] @ a[:9, :k], a[:3, :k].dot(a[k, :k]), a[k, :9] @ a[:k, :9].T, a[k, k:].sum()))
            show(*found)
    """,
    "None in the place of a function": """
        def work(f):
            for i in range(3):  # yes
                y = f(2.0)
            return y
        for first in float, abs, np.sin, lambda x: x:
            for f in first, np.dtype(float), None:
                try:
                    show(work(f))
                except TypeError as error:
                    caught(error)
    """,
    "an error leaves all as it was": """
        def inner(x, i):
            x[i] += np.random.rand()
            return x[i + 1]
        def work(x):
            total, seen = 0.0, []
            try:
                for i in range(len(x)):  # yes
                    before = i * 2
                    seen.append(before)
                    total += inner(x, i) + 1
                    after = i
            except IndexError as error:
                caught(error)
            show(x, total, i, before, after, seen, np.random.rand())
        np.random.seed(0)
        work(np.zeros(40))
    """,
    "names are rebound in mid-loop": """
        import math
        SCALE = 1.0
        class Body:
            def force(self, x):
                return x * 2
        def work():
            def change():
                global SCALE
                nonlocal damp
                SCALE, damp, Body.force = 3, math.cos, lambda self, x: x * 5
            body, damp, x = Body(), math.sin, np.zeros(4)
            for i in range(60):  # yes
                x[i % 4] += SCALE * damp(i) + body.force(i)
                if i == 40:
                    change()
            show(x)
        work()
    """,
    "a closure reads what the loop assigns": """
        def work():
            get, total = lambda: i, np.zeros(1)
            for i in range(9):
                total[0] += get()
            show(total)
        work()
    """,
    "a global is read before a call assigns it": """
        def bump():
            global G
            G += 1
            return G
        G, x = 0, np.zeros(200)
        for i in range(9):  # yes
            x[G] = G + bump() * G
            x[G] += bump()
            G = G + bump()
        show(x, G)
    """,
    "a list grows under its loop": """
        class Model:
            reads = 0
            @property
            def rate(self):
                self.reads += 1
                return self.reads % 3
        model, x, queue = Model(), np.zeros(3), [1]
        for item in queue:  # yes
            x[0] += model.rate * item + model.rate
            if len(queue) < 50:
                queue.append(item % 5 + 1.5)
            if len(queue) == 20:
                show(model)
        show(x, model, queue)
    """,
    "control flow": """
        def work(x):
            total = 0
            for value in x:  # yes
                for k in range(3):
                    try:
                        if value == k:
                            break
                        if k:
                            continue
                    finally:
                        total += 1
                else:
                    total += value
                if total < 0:
                    never = 1
                if value == 7:
                    break
            else:
                total = None
            while total:  # yes
                total -= 1
                if total == 3:
                    return total, k
            return never
        show(work(np.arange(9)))
        work(np.arange(3))
    """,
    "an iterator that others hold": """
        x, pairs = np.zeros(9), enumerate(zip(range(9), grid(9)))
        for i, (j, value) in pairs:  # yes
            x[i] = value
            if i == 3:
                show(next(pairs))
            if i == 6:
                break
        def noisy():
            for i in range(4):
                show(x)
                yield i
        for i, j in enumerate(noisy()):  # yes
            x[i] += 1
        for i in range(3):
            for _ in pairs:
                x[0] += 1
            show(x)
    """,
    "a NaN is known by its identity": """
        def reading(i):
            return np.nan if i % 2 else i / 2
        x, found = np.zeros(6), []
        for i in range(6):  # yes
            x[i] = last = reading(i)
            found.append(last)
        show(x, last is np.nan, [item is np.nan for item in found], found.count(np.nan))
    """,
    "an iterator that raises": """
        def failing():
            yield 1
            raise KeyError
        x = np.zeros(3)
        for items in enumerate(failing()), zip(range(2), x, strict=True), np.array(1.0), 5:
            try:
                for _ in items:
                    x[0] += 1
            except (KeyError, ValueError, TypeError) as error:
                caught(error)
        show(x)
    """,
    "an iterator that the loop keeps": """
        x = np.zeros(9)
        for i in range(4):
            if i % 2 == 0:
                pairs = enumerate(x)
            else:
                for j, _ in pairs:
                    x[j] += j
                show(x)
    """,
    "arrays that are kept are never reused": """
        a, kept = grid(9, 4), []
        for i in range(9):  # yes
            row, twice = a[i], a[i] * 2
            part = twice[1:]
            kept.append((row, part, (twice + 1)[::-1].T))
            twice += 1
        show(a, row, twice, part, *[item for items in kept for item in items])
    """,
    "overlap": """
        def sweep(a, b):
            for i in range(1, len(a)):  # yes
                a[i] = b[i - 1] * 0.5 + a[i]
                a[i:] += b[:-i]
                a[: i + 1] = b[i::-1]
        x = grid(12)
        for a, b in (x, grid(12)), (x, x), (x[1:], x[:-1]), (x[::-1], x):
            sweep(a, b)
            show(x)
    """,
    "what may not be written": """
        frozen, wide = np.broadcast_to(1.0, 5), np.broadcast_arrays(np.ones(5), np.ones((2, 1)))[0]
        for target in np.ones(5), frozen, wide, np.ones(5, "u1"), (1, 2), np.ones(5, ">f8"), np.ma.ones(5):
            try:
                for i in range(5):
                    target[i % 2] = 100 * i
                show(target)
            except (ValueError, TypeError, OverflowError) as error:
                caught(error)
    """,
    "recursion and arguments": """
        def fib(n, /, low=1, *, high=2):
            return low * np.float64(n) if n < high else fib(n - 1, low, high=high) + fib(n - 2, low=low)
        def deep(n):
            return n and deep(n - 1) + 1
        x = np.zeros(9)
        for i in range(9):  # yes
            x[i] = fib(i) + fib(i, 2, high=3) + deep(i * 20)
        show(x)
        for i in range(3):
            x[i] = fib(i, n=2) if i == 2 else 0
    """,
    "a generator does not go on handling its caller's exception": """
        import sys
        def steps(x):
            while True:
                for i in range(3):  # yes
                    x = x * 0.5 + 1
                y = x * 2 + x
                yield sys.exception()
        running = steps(np.ones(4))
        try:
            1 / 0
        except ZeroDivisionError:
            show(next(running))
        show(next(running))
    """,
    "a ufunc of another library may change its inputs": """
        from numpy._core._operand_flag_tests import inplace_add
        a, b = np.zeros(4, int), np.arange(4)
        for i in range(20):
            inplace_add(a, b + 1)
            c = a * 2 + 1 // (i % 5 + 1)
            if i % 3:
                iter([]).__next__
        show(a)
    """,
}


@pytest.mark.parametrize("action", ["always", "ignore", "error"])
@pytest.mark.parametrize("name", CASES)
def test_a_trap(name, action):
    text = GRID + textwrap.dedent(CASES[name])
    compare(text, action, with_loops=False, with_passages=True)
    source = compare(text, action)
    done = {source.survey.spots[n].node.lineno for n, site in source.sites.items() if is_loop(site) and site.hits}
    for number, line in enumerate(text.splitlines(), 1):
        assert not line.endswith("# yes") or number in done or action == "error", line


@pytest.mark.parametrize("key", ["i", "-i - 1", "0, i", "i, ::2", ":, i", "[0, i]", "np.array([i, 0])", "(1, i)"])
def test_no_index_reaches_outside_its_array(key):
    compare(f"""
        for x in np.arange(12.0).reshape(3, 4), np.arange(9)[3:6], np.zeros((0, 2)), np.array(1.0):
            for i in 0, 1, 2, 3, 4, -4, -5, 2**31, 2**63 - 1, -(2**63), 2**64:
                try:
                    for _ in range(2):
                        x[{key}] += x[{key}]
                except (IndexError, OverflowError) as error:
                    caught(error)
            show(x, x.base)
    """)


@needs_posix
def test_a_loop_lets_signals_and_threads_in(tmp_path):
    job = """
        import numpy as np, signal, threading
        x, flag = np.zeros(2), np.zeros(1)
        threading.Timer(0.2, flag.fill, [1]).start()
        for _ in range(2):
            while flag[0] == 0:
                x[0] += 1
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(20):
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            count, x[:] = 0, 0
            try:
                while True:
                    count += 1
                    x[0] += 1
                    x[1] = np.sum(x[:1], axis=None)
            except KeyboardInterrupt:
                assert 0 <= count - x[0] <= 1, (count, x)
        print("ended")
    """
    assert printed(tmp_path, {"job.py": job}, *RUN, "job.py") == ["ended"]


def test_undoing_an_iteration_keeps_what_another_thread_has_appended(tmp_path):
    job = """
        import numpy as np, threading
        found, x = [], np.ones(3000)
        def work():
            for i in range(1500):
                found.append(i)
                total = np.cumsum(x)[-1]  # which lets the other thread run
                if i % 3 == 0:
                    id(total)
        threads = [threading.Thread(target=work) for _ in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        print(sorted(found) == sorted(3 * [*range(1500)]))
    """
    assert printed(tmp_path, {"job.py": job}, *RUN, "job.py", ARRAYX_COMPILE="always") == ["True"]


@needs_hardware
@pytest.mark.parametrize("encoding", ["ascii", "ascii:namereplace"])
def test_a_loop_prints_each_line_once_and_in_order(tmp_path, encoding):
    job = """
        import numpy as np, sys
        from arrayx._accelerator import sources
        x = np.linspace(3, 0, 400)
        try:
            for i in range(400):
                print(i, x[i], f"{x[i]:{i % 9}.2f} {i!r}", [x[i], None], sep=";", end="" if i % 3 else "!\\n")
                if i % 50 == 7:
                    print(x[:2], np.float64(1) / (i - 57), "%5.1e" % x[i], flush=True)
                    sys.stdout.buffer.write(b"direct")
                x[i] += sys.stdout.write("<" * (i % 4))
                i % 9 or sys.stdout.flush()
                print("{:>5} {unit}".format(i, unit="\\u00b5s" if i > 390 else "s"))
        except UnicodeError:
            print("stopped at", i)
        sites = [site for (source,) in sources.by_file.values() for site in source.sites.values()]
        sys.exit(any(site.hits and type(site).__name__ == 'LoopSite' for site in sites))
    """
    options = {"PYTHONIOENCODING": encoding, "ARRAYX_COMPILE": "always"}
    status, *outputs = run_files(tmp_path, {"job.py": job}, *RUN, "job.py", **options)
    assert (status, *outputs) == (1, *run_files(tmp_path, {}, "job.py", **options)[1:]) and "390" in outputs[0]


@needs_hardware
def test_quick_code_goes_back_to_its_own_bytecode(tmp_path):
    job = """
        from arrayx._accelerator.sites import code_of
        import abc
        class Holder(abc.ABC):
            def quick(x):
                return x + 1
        quick = Holder.quick
        print(code_of(quick) is quick.__code__, sum(map(quick, range(1000))), code_of(quick) is quick.__code__)
    """
    assert printed(tmp_path, {"job.py": job}, *RUN, "job.py") == ["False", "500500", "True"]


def test_a_loop_past_the_limit_stays_with_cpython(monkeypatch):
    from arrayx._accelerator.loops import expressions

    monkeypatch.setattr(expressions, "MOST_INSTRUCTIONS", 20)
    source = compare("x = np.zeros(3)\nfor i in range(3):\n" + "    x[i] += 1\n" * 9 + "show(x)")
    (loop,) = [site for site in source.sites.values() if isinstance(site, sites.LoopSite)]
    assert (loop.hits, loop.reason) == (0, "it is longer than 20 operations")


@pytest.mark.parametrize("with_loops, with_passages", [(True, False), (False, True), (False, False)])
@pytest.mark.parametrize("state", ["warn", "ignore"])
def test_a_warning_about_a_line_of_numpys_is_given_once(with_loops, with_passages, state):
    program = f"""
        x, empty = np.ones(4, "f4"), np.ones((4, 0), "f4")
        with np.errstate(all={state!r}):
            for k in range(4):
                y = np.mean(empty, axis=1) * 2 + np.std(x[:1], ddof=1) * x + 1
                try:
                    z = np.var(x[:k]) * y + 1 // (k - 1)
                except ZeroDivisionError as error:
                    caught(error)
        show(y, z)
    """
    filters = warnings.filters[:]
    compare(program, with_loops=with_loops, with_passages=with_passages)
    assert warnings.filters == filters
