"""Loops in which native code could stray from the machine."""

import sys
import sysconfig
import textwrap

import pytest

import arrayx as xp
from arrayx._accelerator.loops import tiering
from arrayx._accelerator.loops.lowering import compiler, forecast
from arrayx._runtime import disk_cache
from tests.accelerator.comparing import compare, is_loop
from tests.accelerator.test_launcher import printed
from tests.accelerator.test_statements import GRID
from tests.helpers import RUN, needs_hardware

# Native code must have done an iteration of a loop whose line ends with `# yes`.
CASES = {
    "a warning whose result nothing uses": """
        def work(x):
            for i in range(60):  # yes
                unused = 1.0 / x[i]
                row = x[i : i + 3] / x[i : i + 3]
                unused = row = None
        work(np.arange(-40.0, 30.0))
    """,
    "masks and choices": """
        def work(x, y, given, out, kept):
            for i in range(40):  # yes
                limit = i % 3 * 0.75
                small = np.fabs(x) <= abs(y)
                out[...] = np.where(small & ~(x == y) | (limit > y), x, out * 0.5)
                chosen = np.where(np.logical_or(given, np.logical_not(x != limit)), i, 0.5 * y)
                kept[:] = small, chosen, np.where(x >= 1, 1, -1), np.where(given, -0.0, 2), given + small, x < i
                small &= given
        for shape in (1,), (3,), (37,), (5, 9), (1, 6), (70, 1):
            for dtype in "f8", "f4":
                x, y = grid(*shape, dtype=dtype), 3 - grid(*shape, dtype=dtype)
                x.flat[::3], y.flat[::4], x.flat[1::5] = np.nan, 0.0, -0.0
                given = (grid(*shape) * 1.3).astype("u1").view(bool)
                for a, b in (x, y), (x[::-1], y[-1]), (np.asfortranarray(x), np.asfortranarray(y)), (x, y[..., :1]):
                    work(a, b, given, out := np.ones(shape, dtype), kept := [])
                    show(out, *kept)
    """,
    "arrays of listed numbers": """
        from numpy import array
        class Own:
            def array(self, rows, dtype=None):
                return rows, dtype
        def work(values, module, kept):
            for i in range(len(values)):  # yes
                x = values[i]
                kept += [array([x, i]), module.array([[x, 2], [i, -1]]), np.array([[x], [0.5]], dtype=float)]
                kept += [module.array([i, 1], "f4"), module.array([[], []]), np.array([[i, x], [*[i, x]]])]
                kept.append(module.array([[i], [1, 2]] if i == 55 else [[[[[i]]]]], dtype=None))
            return module.array([[i], [1, 2]])
        for late in 1, -0.0, 2**53 + 1, 2**63, 2**64, True, np.int32(3), np.float32(0.1), np.nan, 1j, "2", np.ones(1):
            for module in np, Own():
                try:
                    show(work([0.25, 3, np.int64(4), np.float64(5)] * 12 + [late], module, kept := []))
                except Exception as error:
                    caught(error)
                show(kept[-35:])
    """,
    "a choice computes both sides": """
        def work(x):
            for i in range(50):  # yes
                y = np.where(x > i, 1 / (x - i), 0.0)
            return y
        show(work(np.arange(45.0, 56)))
    """,
    "Python's sum of a mask": """
        def work(masks):
            for mask in masks:  # yes
                total = sum(mask), sum(mask[::-3]), sum(mask[:0])
            return total
        show(*work((grid(50, 9) * 1.3).astype("u1").view(bool)))
    """,
    "floats are stored among integers": """
        def work(values, out, rows):
            for i in range(len(values)):  # yes
                out[i] = values[i]
                rows[i] = values[i], i % 7, True
        for dtype in "u1", "i2", "i8", "u8":
            for late in -0.5, -1.0, 255.9, 256.0, 2.0**62, 2.0**63, 1e19, np.inf, np.nan:
                for values in [*np.arange(50) * 1.7, late], [k * 1.7 for k in range(50)] + [late]:
                    for given in values, np.array(values), np.array(values, "f4"):
                        try:
                            work(given, out := np.ones(51, dtype), rows := np.ones((51, 3), dtype))
                        except Exception as error:
                            caught(error)
                        show(out, rows)
    """,
    "a row is given a sequence": """
        def work(rows, out):
            for i in range(len(rows)):  # yes
                out[i, ::-1] = rows[i]
        for dtype in "f8", "f4", "i1", "?", "c16":
            for late in [1], (1, 2, 3), [1, "2"], [1, None], [1, [2]], (1, 1j), [1, 1e300], [2**70, 1], [grid(), 2]:
                try:
                    work([[k, np.float32(0.1) * k] for k in range(50)] + [late], out := np.ones((51, 2), dtype))
                except Exception as error:
                    caught(error)
                show(out)
    """,
    "parameters in a dictionary": """
        import collections
        def work(tables, name):
            total = 0
            for i in range(len(tables)):  # yes
                tables[0]["step"] += 1
                total += tables[i]["step"] * tables[i][name if i > 55 else "rate"][0]
            return total
        usual = {"step": 1, "rate": np.ones(2), "other": [0.5], (1, 2): "x"}
        for late in usual, {}, {"step": 0.5, "rate": [2]}, collections.defaultdict(int), collections.Counter(), [1]:
            for name in "rate", "other", "none", (1, 2):
                try:
                    show(work([usual] * 50 + [late] * 9, name))
                except Exception as error:
                    caught(error)
    """,
    "an assignment inside an expression": """
        def work(x, kept):
            a = b = 1.0
            while (k := len(kept)) < 60 * 3:  # yes
                kept.append(a + (a := x[k % 5] + a) * a)
                if (d := x[k % 5] - 2) > 0:
                    b += (b := d) - b
                x[(k := k % 5)] = k + float("inf") if a < float("-inf") else k
                kept.append((k, (k := 7), k))
                if len(kept) > 170:
                    kept.append(max(x, key=lambda item: (d := -item)) + d)
            return a, b, d, k
        def plain(x):
            for i in range(60):  # yes
                if (last := x[i % 5] * i) > 100:
                    y = last
            return last, y
        show(plain(np.arange(5.0)))
        total = 0
        for i in range(60):  # yes
            total += (total := i) + total
        show(total, work(np.arange(5.0), kept := []), kept)
    """,
    "parts of complex numbers": """
        def work(values, kept):
            for i in range(len(values)):  # yes
                z = values[i]
                kept.append((z.conjugate(), np.real(z), np.imag(z), z))
        values = [complex(k, -k % 3) for k in range(50)]
        for given in values, np.array(values), np.array(values, "c8"), [*values, 2, np.float64(1), np.ones(2)]:
            work(given, kept := [])
            show(kept)
        for z in np.array(values):
            kept.append(complex.conjugate(z))
        show(kept)
    """,
    "dtypes that are equal, but have their own scalars": """
        def work(x):
            found = []
            for i in range(60):  # yes
                found.append((x[i % 3], x * x))
            return found
        for code in "qlQLi":
            show(work(np.ones(3, code)))
    """,
    "objects of an abstract base class": """
        from abc import ABC, abstractmethod
        class Body(ABC):
            @abstractmethod
            def __add__(self, other): ...
        class Ball(Body):
            def __init__(self, mass):
                self.mass = mass
            def __add__(self, other):
                return Ball(self.mass + other.mass)
        def work(first, total):
            for i in range(60):  # yes
                total += (first + Ball(i)).mass
            return total
        show(work(Ball(0.5), 0.0))
        Ball.__abstractmethods__ = frozenset(["roll"])
        work(None, 0.0)
    """,
    "a vector is copied over itself in NumPy's order": """
        def work(x, y, z):
            for i in range(50):  # yes
                x[:] = y
                x[:: 1 + i // 40][:4] = x[:4]
                z[i] = x
            return z
        show(work(np.zeros(8), np.arange(8.0), np.zeros((50, 8))))
    """,
    "complex numbers that start as real ones": """
        def work(values, out, first):
            for i in range(len(values)):  # yes
                z, c = first, complex(values[i], -values[i - 1] * (i % 3))
                for _ in range(3):
                    z = z**2 - c if i % 2 else z * z + c
                    if abs(z) > 2:
                        break
                out[i] = z * out[i - 1] + (z.real - z.imag)
            return out, z
        for first in 0, -0.0, 0j, np.complex128(0):
            show(work(np.linspace(-1, 1, 41), np.zeros(41, complex), first))
    """,
    "numbers that may still be ints": """
        def work(out):
            for i in range(60):  # yes
                x, v = 0, -3 - (i > 50) * 2**52
                for j in range(3):
                    out[i, j] = 1 / (x * v + 1) + (-x) ** 2 + v // 2 + v % 5 + np.copysign(1, x * v)
                    x, v = x + 0.5 * j, v * 0.25
            return out
        show(work(np.zeros((60, 3))))
    """,
    "a list changes under its reader": """
        def work(items):
            total = 0
            for i in range(70):  # yes
                for item in items:
                    total += item * items[-1]
                if i > 50:
                    items.pop()
                    items[0] = [float("nan"), np.float64("nan"), 2][i % 3] if i > 55 else 1.5
            return total
        try:
            show(work([k / 2 for k in range(20)]))
        except IndexError as error:
            caught(error)
    """,
    "lists are written, and later are no lists": """
        from collections import deque
        def work(targets, x):
            for i in range(len(targets)):  # yes
                items = targets[i]
                items.append(x[i % 4] if i % 2 else x[:2])
                items[i // 55 * 9 - 1] = [k * i for k, _ in pairs]
                items[0] = len(items) + len(pairs[i % 3])
        for late in [], deque([1]), (1,), {"append": 1}, [0] * 9:
            pairs, targets = [(1, 2.0), [3, None], (-4, "x")], [[k] for k in range(50)] + [late] * 9
            try:
                work(targets, np.arange(4.0))
            except (AttributeError, IndexError) as error:
                caught(error)
            show([list(items) for items in targets])
    """,
    "items that stop being small ints or pairs": """
        def work(rows, kept):
            for i in range(len(rows)):  # yes
                for a, b in rows[i]:
                    kept.append(a - b)
        for late in (2**63, 1), (-(2**63), 0), (True, 0.5), (1, 2, 3), (1,), {1: 2, 3: 4}, np.arange(2), None:
            for row in [late], late:
                try:
                    work([[(k, 2), [3, -k]] for k in range(50)] + [row, [(1, 1)]], kept := [])
                except (TypeError, ValueError) as error:
                    caught(error)
                show(kept)
    """,
    "functions of math on any numbers": """
        import math
        def work(function, values, count, kept):
            for i in range(len(values)):  # yes
                a, b = values[i], values[i - 1]
                kept.append(function(a) if count == 1 else function(a, b) if count == 2 else function(a, b, 2))
        names = "asinh atanh cbrt degrees erf erfc exp2 expm1 gamma lgamma log1p log2 radians".split()
        pairs = [(name, 2) for name in "atan2 copysign fmod hypot pow remainder".split()]
        for name, count in [(name, 1) for name in names] + pairs + [("hypot", 3)]:
            for late in -0.0, -3, 1e308, math.inf, math.nan, np.float32(0.1), np.int64(2**62 + 1), 10**400:
                try:
                    work(getattr(math, name), [k / 41 for k in range(1, 40)] + [late, 0.5], count, kept := [])
                except (ValueError, OverflowError) as error:
                    caught(error)
                show(kept)
    """,
    "squares, which are not always products": """
        def work(x, out):
            for i in range(len(x)):  # yes
                out[i, 0], out[i, 1] = x[i] ** 2, float(x[i]) ** 2.0
            return out
        rng = np.random.default_rng(0)
        x = rng.normal(size=100_000) * 10.0 ** rng.integers(-140, 140, 100_000)
        show(work(x, np.zeros((len(x), 2))).tobytes())
    """,
    "an error in the middle of a batch": """
        x, total = grid(300), 0
        try:
            for i in range(1, 400):  # yes
                x[i - 1] += np.random.default_rng(0).random() if i == 150 else 1
                total += x[i]
        except IndexError as error:
            caught(error)
        show(x, total, i)
    """,
    "a break in the middle of a batch": """
        x, rng = grid(300), np.random.default_rng(0)
        for step in 1, -3:
            for i in range(150, 150 + 140 * step // abs(step), step):  # yes
                x[i] = rng.random()
                if abs(i - 150) > 101:
                    break
            show(x, i, rng.random())
    """,
    "integers leave their range": """
        def work(a, b, c):
            for i in range(140):  # yes
                a, b, c = a + 2**56, b + 1, c * 2 - (i << 3) // -(i % 5 + 1)
            return a, b, c
        show(work(0, np.int8(0), 1), work(np.int64(0), np.uint8(200), np.int32(1)))
    """,
    "a total starts from an int": """
        def work(x):
            totals = []
            for i in range(len(x)):  # yes
                total, best = 0, -1
                for j in range(i % 3):
                    total += x[j] * 2
                    best = max(best, x[i] if j else 0.5)
                totals.append((total, best, total * -1))
            return totals
        show(work(grid(30)), work(grid(30, dtype="f4")), work(grid(30, dtype="i2")))
    """,
    "slices that overlap": """
        def work(a, b):
            for i in range(1, 19):  # yes
                a[i, 1:] = a[i, :-1] * 0.5 + b[i, ::-1][1:]
                a[:i, i] += a[1 : i + 1, i] / 3 - abs(b[i, 0] - b[0, -i:])
                a[i] *= a[i]
            return a
        x = grid()
        show(work(x, x), work(grid(dtype="f4"), grid(dtype="f4")), work(grid().T.copy().T, grid()))
    """,
    "matrices": """
        def work(a, b):
            kept = []
            for i in range(1, 19):  # yes
                a[1:-1, i:] = (a[2:, i:] + a[:-2, : -i]) * 0.25 - b[0, i:] / 3
                a[:i] -= a[:i, :1] * b[i] * 0.01
                a[i:, ::2] = b[i, ::2] + 1
                kept += [a[: 1 + i % 2, :3] * 2 - a[:, None, 0][:2], -b[:i].T]
            return a, *kept
        for dtype in "df":
            show(*work(grid(dtype=dtype), grid(dtype=dtype)))
        show(*work(grid(30, 20).T, grid()))
    """,
    "lengths that broadcast, or do not": """
        x, y = grid(40), grid(40)
        for i in range(40):  # yes
            try:
                y[:5] = x[:5] + y[: 5 if i < 20 else i % 4]
            except ValueError as error:
                caught(error)
        show(y)
    """,
    "a view outlives its array's name": """
        def work():
            a, kept = grid(4, 5), []
            for i in range(30):  # yes
                row = a[i % 4]
                same = row
                a = a * 1.5
                row[0] += 1
                kept.append((row, same, row is same, row[1:] * 2))
            return kept
        for items in work():
            show(*items)
    """,
    "a vector is computed before its operands change": """
        def bump(x):
            x[0] += 1
            return 2.0
        def work(x):
            for i in range(20):  # yes
                y = x * 2
                x[1] = i
                x[:] = y * 0.25 + (x + 1) / bump(x)
            return x
        show(work(grid(9)))
    """,
    "products of vectors": """
        def work(a, index):
            found = np.zeros((70, 4), a.dtype)
            for i in range(70):  # yes
                x, y = a[:i], a[::-1][:i]
                found[i, 0], found[i, 1] = x @ y, np.dot(x, y)
                found[i, 2], found[i, 3] = a[index[:i]] @ x, (x * -1).dot(a[: 2 * i : 2])
            return found
        show(*[work(grid(150, dtype=dtype), np.arange(-35, 35)) for dtype in "df"])
    """,
    "a gather out of bounds": """
        a, index, out = grid(30), np.arange(40), np.zeros(3)
        try:
            for i in range(35):  # yes
                out[:] = a[index[i : i + 3]] * 2
        except IndexError as error:
            caught(error)
        show(out, i)
    """,
    "attributes and globals change": """
        class Box:
            def scaled(self, x, by=2):
                return x * by * self.rate + LEVEL
        def rise():
            global LEVEL
            LEVEL += 1
        box, x, LEVEL = Box(), grid(50), 0
        box.rate, members = 1.0, box.__dict__
        for i in range(50):  # yes
            x[i] = box.scaled(x[i]) + box.scaled(1, by=i)
            if i % 9 == 0:
                box.rate += 1
                rise()
            if i % 20 == 19:
                members["rate"] = 0.5
        show(x, LEVEL, box)
    """,
    "the function that is called changes": """
        def make(k):
            return lambda x: x + k
        def deep(n):
            return 0.5 if n == 0 else n + deep(n - 1)
        functions, x = [make(1), make(2.5), abs, deep], np.zeros(40)
        for i in range(40):  # yes
            x[i] = functions[i // 10](i % 4) + deep(i % 3)
        show(x)
    """,
    "attributes lie in other places, or in none": """
        import copy
        class Cell:
            rate = 0.5
            def __init__(self, k, names):
                for name in names:
                    setattr(self, name, float(k))
        class Other:
            level = rate = 7.0
        cells = [Cell(k, ["level", "rate"][:: 1 if k % 2 else -1]) for k in range(60)]
        cells[40], cells[42] = copy.copy(cells[0]), Cell(1, [f"n{k}" for k in range(40)] + ["level"])
        cells[44].__class__, cells[46].level, cells[48].level = Other, float("nan"), 2**70
        cells[50].__dict__ = {"level": 1}
        del cells[52].rate, cells[58].level
        def work(cells, total):
            for i in range(len(cells)):  # yes
                total = cells[i].level * cells[i].rate
                cells[i].level += total
                cells[i].rate = 1 / np.float64(i - 55)
        try:
            work(cells, 0)
        except AttributeError as error:
            caught(error)
        show(cells)
    """,
    "a class changes between two runs": """
        class Pair:
            __slots__ = "x", "y"
            def __init__(self, x, y):
                self.x, self.y = x, y
            def __mul__(self, other):
                return Pair(self.x * other, self.y) if other < 45 else NotImplemented
            def __rmul__(self, other):
                return Pair(type(other) is float, other)
        def spare(self, x, y):
            self.x = self.y = self.z = y
        def work(u, count):
            for i in range(count):  # yes
                u[i] = (Pair(i, 1) * i).x + (u[i] * Pair(0, 0)).x
            return u
        for name, value in ("k", 0), ("k", 1), ("__array_ufunc__", None), ("__init__", spare):
            setattr(Pair, name, value)
            try:
                show(work(np.arange(50.0), 50 if value == 1 else 40))
            except (TypeError, AttributeError) as error:
                caught(error)
    """,
    "an object that NumPy takes for an array": """
        class Weight:
            def __init__(self, k):
                self.k = k
            def __rmul__(self, other):
                return other * self.k
        class Count(int):
            __rmul__ = Weight.__rmul__
        weights, u, kept = [Weight(k) for k in range(40)], np.arange(40.0), np.ones(3)
        weights[30].__array_interface__, weights[35] = kept.__array_interface__, Count(2)
        for i in range(40):  # yes
            found = u[i] * weights[i]
            weights[i] = found, 1.5 * weights[i]
        show(weights)
    """,
    "a generator sees what its reader changes": """
        class Ring:
            def __init__(self, items):
                self.items = items
            def __iter__(self):
                for k in range(len(self.items)):
                    yield self.items[k - 1] + LEVEL
                    self.items[k] *= 0.5
        def tidy(u):
            try:
                yield from u
            finally:
                u[0] += 1
        def failing(u, i):
            yield u[0]
            yield u[i // 10]
        ring, LEVEL, u = Ring(np.arange(4.0)), 0, np.ones(4)
        try:
            for i in range(50):  # yes
                for value in ring:
                    ring.items[i % 4], LEVEL = value, LEVEL + 0.25
                    if value > 3 * i:
                        break
                for value in tidy(u) if i == 30 else u:
                    break
                total = list(enumerate(failing(u, i)))
        except IndexError as error:
            caught(error)
        show(ring, LEVEL, u, total, i)
    """,
    "items that tie in a heap": """
        import heapq
        class Job:
            def __init__(self, cost, name):
                self.cost, self.name = cost, name
            def __lt__(self, other):
                compared.append((self.name, other.name))
                return self.cost < other.cost
        def work(heap, keys, taken):
            for i in range(90):  # yes
                heapq.heappush(heap, (keys[i * 7 % len(keys)], Job(i % 3, i)))
                if i % 3 == 2:
                    taken.append(heapq.heappop(heap))
                    keys[0] = 1 / np.float64(i - 50)
            while True:
                taken.append(heapq.heappop(heap))
        for keys in [0, 1.0, np.float64(1), True, 2**70, np.nan], [0, np.int8(2), (1,)], [0] * 60 + ["a"]:
            heap, taken, compared = [], [], []
            try:
                work(heap, keys, taken)
            except (IndexError, TypeError) as error:
                caught(error)
            show(heap, taken, compared)
    """,
    "an old set grows, and keeps its order": """
        def work(seen, others, u):
            for i in range(300):  # yes
                for place in (i * 37 % 101, 0.5), i * 64, float(i):
                    if place not in seen:
                        seen.add(place)
                        u[i] += len(seen) + (place in seen) + bool(others)
                others.add(i // 100)
                u[i] /= i % 70
                if i % 90 == 89:
                    seen.discard(i * 64)
                    u[i] = len(seen | others) + len([*seen])
            return [*seen], [*others], u
        show(work({1, 64}, set(), np.ones(300)))
    """,
    "a list is extended by what it has so far": """
        found = []
        for i in range(40):  # yes
            found.extend(k % 7 for k in range(i, i + 9) if k % 7 not in found[-3:])
        show(found)
    """,
    "unsigned integers of 64 bits": """
        def work(x, y):
            for i in range(60):  # yes
                x[i % 4] += 1 << i
                y[i] = x[i % 4] / 3 + (x[0] > -1) + x[1] * np.int64(2) + x[2] % 7
            return x, y, y[x[:2] % 9], y[np.array([-1]).astype("u8")]
        for start in 0, 2**63 - 2**50, 2**64 - 2**55:
            show(*work(np.full(4, start, np.uint64), np.zeros(60)))
    """,
    "lengths near ties": """
        import math
        rng = np.random.default_rng(0)
        m, n = rng.integers(2**25, 2**27, (2, 30_000))  # whose hypotenuses are integers, and ties if odd and large
        pairs = [(m * m - n * n, 2 * m * n), rng.integers(-9, 9, (2, 30_000)), rng.normal(size=(2, 30_000))]
        pairs += [rng.random((2, 30_000)) * 10.0 ** rng.integers(-span, span, (2, 30_000)) for span in (9, 150)]
        def work(x, y, lengths):
            for i in range(len(x)):  # yes
                lengths[i] = math.hypot(x[i], y[i])
            return lengths
        show(*[work(x * 1.0, y * 1.0, np.zeros(30_000)) for x, y in pairs])
    """,
    "a variable without a value": """
        def pick(i):
            if i < 25:
                found = i * 0.5
            return found
        x = np.zeros(30)
        try:
            for i in range(30):  # yes
                x[i] = pick(i)
        except NameError as error:
            caught(error)
        show(x)
    """,
    "a read-only array": """
        def work(x):
            for i in range(20):  # yes
                x[i] = 1
                x[i:] += 1
        frozen = grid(20)
        work(frozen)
        frozen.flags.writeable = False
        work(frozen)
    """,
}


@pytest.mark.parametrize("action", ["always", "ignore", "error"])
@pytest.mark.parametrize("name", CASES)
def test_a_trap(name, action, monkeypatch):
    if action == "ignore":
        monkeypatch.setattr(forecast, "DEEPEST", 0)
    text, have_run, consider = GRID + textwrap.dedent(CASES[name]), set(), tiering.consider
    monkeypatch.setattr(
        tiering, "consider", lambda runner: (runner.code.compiled and have_run.add(runner), consider(runner))
    )
    with xp.config(compile="auto"):
        source = compare(text, action)
    runners = {source.survey.spots[n].node.lineno: site.runner for n, site in source.sites.items() if is_loop(site)}
    for number, line in enumerate(text.splitlines(), 1):
        if line.endswith("# yes") and action != "error":
            assert runners[number].code.compiled or runners[number] in have_run, line


JOB = """
    import arrayx, numpy as np, sys
    def work(x):
        for i in range(1, len(x)):
            x[i] = x[i - 1] * 0.5 + i % 3
        return x[-1]
    with arrayx.counters() as counts:
        work(np.zeros(9))
    print("llvmlite.binding" in sys.modules, counts.compiles)
"""


@needs_hardware
def test_native_code_comes_from_the_disk_cache(tmp_path):
    settings = {"ARRAYX_COMPILE": "always", "ARRAYX_CACHE_DIR": str(tmp_path / "cache")}
    first, second = [printed(tmp_path, {"job.py": JOB}, *RUN, "job.py", **settings) for _ in range(2)]
    assert first[1] != "0" and second == ["False", "0"]


def test_a_loop_that_was_worth_compiling_once_is_compiled_sooner(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "_directory", lambda: tmp_path)
    monkeypatch.setattr(tiering, "is_eager", lambda: False)
    monkeypatch.setattr(tiering, "_LEAST_LAG", 1000)

    def compiles(step, cost):
        monkeypatch.setattr(tiering, "_costs", lambda code: (cost, 1 << 50))
        monkeypatch.setattr(tiering, "_LLVM_COST", 0)
        with xp.config(compile="auto"):
            source = compare(f"x = np.ones(1)\nfor i in range(5000):\n    x[0] = x[0] {step} 1\nshow(x)")
        return sum(site.runner.code.compiles for site in source.sites.values() if is_loop(site))

    assert [compiles("+", 1 << 40), compiles("+", 1), compiles("+", 1 << 40), compiles("-", 1 << 40)] == [0, 1, 1, 0]


def test_a_loop_that_is_soon_done_loads_no_llvm(tmp_path):
    assert printed(tmp_path, {"job.py": JOB.replace("(9)", "(20_000)")}, *RUN, "job.py") == ["False", "0"]


def test_a_loop_whose_guards_keep_failing_stops_being_compiled():
    branches = "".join([f"    if i == {k}:\n        x[0] += {k}\n" for k in range(2, 60, 2)])
    with xp.config(compile="auto"):
        source = compare(f"x = np.zeros(1)\nfor i in range(60):\n{branches}show(x)")
    (runner,) = [site.runner for site in source.sites.values() if is_loop(site)]
    assert runner.code.compiles == 6 and runner.code.native is None


def test_a_loop_past_the_limit_stays_in_the_machine(monkeypatch):
    monkeypatch.setattr(compiler, "MOST_INSTRUCTIONS", 20)
    with xp.config(compile="auto"):
        source = compare("x = np.zeros(3)\nfor i in range(3):\n" + "    x[i] += 1\n" * 9 + "show(x)")
    (loop,) = [site for site in source.sites.values() if is_loop(site)]
    assert (loop.hits, loop.runner.code.native) == (3, None) and "longer than 20 operations" in loop.reason


@pytest.mark.skipif(
    sys.version_info >= (3, 15) or sysconfig.get_config_var("Py_GIL_DISABLED"), reason="no known layout"
)
def test_attributes_are_found_in_their_places():
    text = """
        class Body:
            def __init__(self, k):
                self.mass, self.speed = 1.0, k
        total = 0
        for body in [*map(Body, range(9))]:
            total += body.speed * body.mass
        show(total)
    """
    (runner,) = [site.runner for site in compare(text).sites.values() if is_loop(site)]
    reads = [k for k, line in enumerate(runner.code.listing) if line.name == "get_attribute"]
    callees = [runner.code.history(k)[1] for k in reads]
    assert [(callee.place, callee.has_looked_up) for callee in callees] == [(1, False), (0, False)]
