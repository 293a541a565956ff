"""Statements in which a compiler could stray from Python or NumPy."""

import gc
import textwrap
import weakref

import numpy as np
import pytest
from numpy._core import umath

import arrayx as xp
from tests.accelerator.comparing import compare, compiled_lines

GRID = "grid = lambda *shape, dtype=float: (np.random.default_rng(0).random(shape or (20, 30)) * 3).astype(dtype)\n"

# A line that ends with `# yes` must have been compiled, and one with `# no` must not.
CASES = {
    "differences": """
        for x in grid(), grid().T, grid(dtype="u1"), grid(2, 9), grid(1, 9), grid()[::-1]:
            for n, axis in (1, -1), (2, 0), (0, 1):
                y = np.diff(x, n, axis=axis)
                show(y, x)
        x = grid()
        for _ in range(2):
            y = np.diff(x, axis=0)  # yes
            show(y)
    """,
    "reductions along outer axes": """
        zeros = np.where(grid(9, 8, 37) > 1.5, 0.0, -0.0)
        holes = np.where(zeros.cumsum(0) + grid(9, 8, 37) > 2.9, np.nan, zeros)
        for x in zeros, zeros.astype("f4")[1:, ::2, 2:5], holes, grid(9, 8, 37)[:, 1:, 1:], zeros[::-1], zeros.T:
            r = x.max(0) * 2, np.min(x * 2, axis=(0, 1)), x.max(1, keepdims=True) * 2, x.sum((0, 1)) * 2  # yes
            show(*r)
    """,
    "sums over neighbours": """
        STEPS, WEIGHTS, dx = [(0, 1), (1, 0), (-1, -1)], np.array([0.5, 2, -1]), 7
        def count(x, steps):
            total = x * 0
            for k, (dx, dy) in enumerate(steps):
                if dx == dy == 0 or k == 1:
                    continue
                total += np.roll(x, (dx, dy), (0, 1)) * k
            return total
        def spread(x):
            total = 0
            for dx in -1, 0, 1:
                for weight, dy in zip(WEIGHTS, range(-1, 2)):
                    if (dx, dy) == (0, 0):
                        continue
                    total = total + weight * np.roll(x, [dy, dx, 2], axis=[1, 0, -1])
            return total
        for x in grid() > 1, grid(), grid().T, grid(4, 5, 6), grid(1, 9):
            r = sum(np.roll(np.roll(x, dx, 0), dy, 1) for dx, dy in STEPS if (dx, dy) != (1, 0))  # yes
            show(r, dx)
            r = spread(x * 1.0)  # yes
            show(r, count(x * 2, STEPS), count(x * 2, np.array(STEPS)))
            WEIGHTS[0], STEPS[0] = WEIGHTS[0] + 1, STEPS[0][::-1]
        try:
            r = sum(x * dx for dx, dy in [(1, 2), (1, 2, 3)])
        except ValueError as error:
            caught(error)
    """,
    "extremes that are zeros": """
        positive = np.maximum(grid(9, 6, 2) - 2, 0)
        mixed = np.where(grid(9, 6, 2) > 1.4, -0.0, positive[::-1])
        for x in positive, positive.astype("f4")[:, ::2], mixed, -positive:
            r = x.max(-1) * 2, (x * 2).max(axis=2), x.min() * 1, x.min((1, 2)) * 2  # yes
            show(*r)
    """,
    "writes that build on one another": """
        class Body:
            def __setattr__(self, name, value):
                show(value)
                object.__setattr__(self, name, value)
        plain, watched = type("Plain", (), {})(), Body()
        for x, y in (grid(), grid() - 1), (grid().T, grid(30, 20)), (grid(200, 300), np.zeros(300)):
            for y in y, x, x[::-1]:
                np.copyto(x, y)  # yes
                np.multiply(x, -4.0, x)  # yes
                x /= y  # yes
                x[x > 0.25] = 0.25  # yes
                np.clip(x, -9, y, out=x)  # yes
                show(x)
                x[1:] = x[:-1] * 2
                x[1:] -= x[:-1]
                x[1:] *= x[1, 0]
                x[1:] += x[1:].sum(0)
                for body in plain, watched:
                    body.v = x
                    body.v += 1
                    body.v *= y
                    show(x)
    """,
    "a write that warns, and is read again": """
        def shifted(p, q):
            p -= q
            return p * 0 + 1
        for x in grid(), np.full((20, 30), np.inf), grid():
            r = shifted(x, np.inf)  # yes
            show(r, x)
    """,
    "writes by indices that cast": """
        I, J = np.indices((20, 30))
        for dtype in "f4", "i2", bool, "c8":
            for scale in 2, 1e39, np.nan:
                x, v = grid(dtype=dtype), grid()
                x[I // 2, -J] = v * scale + 1  # yes
                show(x)
    """,
    "writes by indices": """
        I, J = np.indices((20, 30))
        for x in grid(), grid(30, 20).T, grid(40, 30)[::-2], grid(dtype="f4"), grid(dtype=int), grid(19, 30):
            for v in x * 2, (x * 2).T.copy().T, x, x[0] + 1, 7, 2.5, grid(dtype="c16"), x[:3] * 2:
                try:
                    x[(I + 3) % 7 - 2, J // 2] = v  # yes
                    show(x)
                    x[np.arange(20)[:, None] // 2, -J[0]] = v  # yes
                    show(x)
                    x[I[:, 0] * 1] = v * 1  # yes
                    x[(x > 1) & (I > 2)] = (x * 3).ravel()[: ((x > 1) & (I > 2)).sum()]
                    J[J * 0, J % 3] = J // 2
                except (IndexError, ValueError) as error:
                    caught(error)
                show(x, J)
        x.flags.writeable = False
        for target in grid(), x:
            try:
                target[I // 2, J * 1] = grid() * 2
            except ValueError as error:
                caught(error)
    """,
    "a temporary that is reused keeps its dtype, beside an equal one": """
        x = np.arange(80_000)
        for other in x.astype("q"), np.longlong(3):
            first = x * 2 + other
            second = other * (x * 2)
            show(first, second)
    """,
    "a module that changes its class": """
        import types
        class Watched(types.ModuleType):
            def __getattribute__(self, name):
                return 3 if name == "k" else super().__getattribute__(name)
        module, x = types.ModuleType("module"), grid()
        module.k = 2
        for module.__class__ in types.ModuleType, Watched:
            r = x * module.k + 1  # yes
            show(r)
    """,
    "six axes": """
        for x in grid(2, 3, 4, 2, 5, 2), grid(2, 3, 4, 2, 5, 2).T, grid(2, 3, 2, 2, 2, 2, 2):
            r = x.max(axis=3).max(axis=4) * 2, x.sum((0, 1)) + 1, x.mean(-1) * 2, np.roll(x, 1, 2) + x  # yes
            show(*r, (x == x.max(3, keepdims=True)) * x[:, :, :1, :1])
    """,
    "tables that arrays index": """
        table, at = grid(50), (grid() * 16).astype(int)
        for values, index in (table, at), (table, at.T), (table[::2], at // 2), (grid(50, 2), -at), (table, at + 9):
            try:
                r = values[index % 50] * 2 + values[index + 1]  # yes
                show(r)
            except IndexError as error:
                caught(error)
    """,
    "long gathers": """
        table, rows = grid(300, 3), (grid(70001) * 100).astype(int)
        for _ in range(3):
            r = table[:, 0][rows - 50] * 2, table[rows] + 1, table[rows[:300, None], rows[:400] % 3] * 2  # yes
            show(*r)
    """,
    "a ufunc at places that repeat": """
        rows, terms = (grid(200) * 3).astype(int) - 4, grid(200, 3) * 10.0 ** (grid(200, 1) * 9).round()
        for x in grid(5, 3), grid(3, 5).T, grid(10, 3)[::2], grid(5, 3, dtype="f4"), grid(4, 3), grid(5, 3) * 5e307:
            try:
                np.add.at(x, rows, terms * 2)  # yes
                np.subtract.at(x, (rows, rows % 3), terms[:, 0] + 1)  # yes
                np.multiply.at(x, rows % 4, 1.25)
                np.add.at(x[:, 1], rows, terms[rows, 2] / 3)  # yes
                np.add.at(x, rows[:5], x[::-1])
                np.maximum.at(x, (rows, 1), terms[:, 0])
                np.add.at(x, rows, terms[:, :2])
            except (IndexError, ValueError) as error:
                caught(error)
            show(x)
    """,
    "means without NaN": """
        holes = np.where(grid() > 1, np.nan, grid())
        for x in holes, holes.T, holes[:2], holes * np.nan:
            r = np.nanmean(x * 2) + 1, np.nanmean(x, axis=0) * 2, np.nanmean(x + 1, 1)  # yes
            show(*r)
    """,
    "polynomials are fitted": """
        x = grid(500) * 40
        for points, degree in (x, 5), (x[::-2], 1), (x[:9], 3), (-x * 0 + 1, 2), (x[:3], 3), (x, 0), (x * 9, 25):
            r = np.polyfit(points * 1, np.sin(points) * 2, degree)  # yes
            show(r)
        try:
            r = np.polyfit(x * 2, x[1:] * 2, 2)
        except TypeError as error:
            caught(error)
    """,
    "Poisson's counts": """
        np.random.seed(1)
        for mean in 0.01, 0.5, 9.99, 10, 0, np.float64(3), 2, -1.0:
            try:
                r = np.random.poisson(mean, (30, 70)) * 2.0 + np.random.randn(70)  # yes
                show(r, np.random.rand())
            except ValueError as error:
                caught(error)
    """,
    "whole numbers": """
        np.random.seed(1)
        for low, high in (0, 2), (-3, 3), (5, 6), (0, 1000), (np.int64(1), 9), (0, 1 << 32), (0, 1 << 70), (2, 2):
            try:
                r = np.random.randint(low, high, (30, 70)) * 2.0, np.random.randint(high, size=700) + 1  # yes
                show(*r, np.random.rand())
            except ValueError as error:
                caught(error)
        for trials, chance in (1, 0.3), (1, 0.9), (3, 0.5), (60, 0.5), (61, 0.5), (900, 0.99), (4, 1e-60), (2, 1.5):
            try:
                r = np.random.binomial(trials, chance, (30, 70)) / chance  # yes
                show(r, np.random.rand())
            except ValueError as error:
                caught(error)
        for items in [-1, 1], (0.5, 2, 3), 7, 1, grid(9)[::2], grid(1), grid(2, 2), [[1, 2]], [], 0:
            try:
                r = np.random.choice(items, size=(30, 70)) * 2, np.random.choice(items, 900)  # yes
                show(*r, np.random.rand())
            except ValueError as error:
                caught(error)
    """,
    "angles, and means of narrow integers": """
        for dtype in "F", "D", "d":
            z = (grid() - 1.5).astype(dtype) ** 0.5 if dtype != "d" else grid()
            r = np.angle(z * z) * 2, np.angle(z), np.angle(z.T) + 1  # yes
            show(*r)
        for dtype in "u1", "i1", "i2", "i4":
            image = (grid(30, 20, 3) * 40).astype(dtype)
            r = image.mean(axis=2) * 2, np.mean(image + image), image[1:].mean(0, keepdims=True)  # yes
            show(*r)
    """,
    "positions in masks": """
        for x in grid(), grid(3, 1, 5000), grid(5000, 2), grid().T, grid()[::2], grid(2, 3, 4, 5):
            for least in 0, 1.5, 2.9, 3, 1:
                r = *np.where(x > least), *(x < least).nonzero(), np.argwhere(x * 2 > least), x[np.nonzero(x > least)]
                rows, *others = np.where(x > least)  # yes
                show(*r, rows, *others, [each.strides for each in r if each.size > 1])
                r = np.argwhere(x > least) + 1, x[np.nonzero(x > least)] * 2, len(np.where(x < least)[0])  # yes
                show(*r)
    """,
    "searches in sorted vectors": """
        x = np.append(grid(501) - 1, [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0]).reshape(3, -1)
        vectors = [np.sort(grid(n).round(1)) for n in (2, 3, 4, 7, 8, 100, 9000)] + [np.array([-np.inf, -0.0, np.inf])]
        for edges in *vectors, grid(50), np.array([0, 1, np.nan]), np.ones(1), np.arange(5), vectors[5][::-1], x[0, :0]:
            for keys in x, x.T, x[0, ::2]:
                r = np.searchsorted(edges, keys * 1), edges.searchsorted(keys, side="right") + 1  # yes
                show(*r)
            try:
                r = np.digitize(x * 1, np.unique(edges)) + 1
                r = r, np.digitize(x * 2, edges)
                show(*r)
            except ValueError as error:
                caught(error)
    """,
    "many choices by weights": """
        usual = grid(50) / grid(50).sum()
        for rng in np.random.RandomState(0), np.random.default_rng(0):
            for items, p in (50, usual), (grid(50), usual[::-1]), ([-1, 0, 1], [0.5, 0, 0.5]), (["a", "b"], (0.5, 0.5)):
                for size in 700, (20, 30), (20, 30):
                    r = rng.choice(items, size, p=p), rng.choice(items, size=size, p=p)[::-1]  # yes
                    show(*r)
            for items, p in (50, usual), (49, usual), (50, usual * 2), (2, [1.5, -0.5]), (2, [np.nan, 1]), (2, [1, 0]):
                try:
                    r = rng.choice(items, 700, p=p) + 1
                    show(r)
                except ValueError as error:
                    caught(error)
    """,
    "functions that are said in steps": """
        odd = np.resize([0.0, -0.0, np.inf, 1.25, -np.inf, np.nan, 1e308, 1.25 + 1e-9, 5e-324], (20, 30))
        for x, y in (grid(), grid() + 1e-6), (odd, odd[::-1].copy()), (grid(), odd), (grid(600), grid(600) * 0):
            r = np.nansum(x * 2), np.nansum(x, axis=0), np.nan_to_num(x), np.nan_to_num(y - x, nan=-1.5)  # yes
            show(*r)
            r = np.isclose(x, y), np.isclose(x * 1, 1.25, 0.1, atol=0.5), np.allclose(x, y), np.allclose(x, x)  # yes
            show(*r)
            r = np.select([x < 1, y < 2], [x, 7]), np.select([x > 1], [y * 2], default=np.nan)  # yes
            show(*r)
            r = np.round(x * 2, 3), x.round(decimals=1), np.average(x + 1)  # yes
            show(*r)
            try:
                show(np.average(x * 2, weights=y), np.isclose(x * 2, y, np.inf))
            except ZeroDivisionError as error:
                caught(error)
        for x in grid().T, grid(dtype="f4"), grid(dtype=int), grid(1, 9), grid()[:, ::2]:
            for f in np.nansum, np.nan_to_num, np.average, lambda x: np.isclose(x, x), lambda x: np.round(x, 2):
                show(f(x) * 1, f(x))
            show(np.select([x > 1, x > 0], [x, 1.5], 2), np.select([x > 1], [grid()[:1, :1]]))
    """,
    "running sums and products": """
        for x in grid(), grid(3, 4, 5) - 1, grid(dtype="f4"), grid(dtype=int) * 2**61, grid() * 1e307, -grid(9) * 0:
            for axis in None, 0, -1:
                r = np.cumsum(x, axis), (x * 1).cumprod(axis=axis)  # yes
                show(*r)
        for x in grid(), grid().T, grid()[:, ::2], grid(dtype="i1"), grid(1, 5), grid() > 1:
            show(np.cumsum(x, 0) * 1, x.cumsum(1) * 1)
    """,
    "normal numbers of a generator": """
        for bits in np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64:
            rng = np.random.Generator(bits(1))
            for _ in range(2):
                r = rng.standard_normal(200_000) * 2, rng.normal(1, 3, (30, 7))  # yes
                show(*r, rng.integers(9, dtype="u4"))
    """,
    "degrees of freedom": """
        for x in grid(), grid(2, 30), grid(3, 4, 5), grid(dtype="f4"):
            for ddof in 1, 2, 1, -1, 0.5:
                r = (x * 2).var(0, ddof=ddof), np.std(x + 1, ddof=ddof), x.std((0, -1), ddof=ddof, keepdims=True)  # yes
                show(*r)
    """,
    "reducing a list by a ufunc": """
        from functools import reduce
        for parts in [grid(), grid(30), 1.5], [grid()], (grid(), -grid()):
            r = reduce(np.minimum, parts) * 2  # yes
            show(r, reduce(np.add, parts), parts[0])
    """,
    "memory order": """
        f, c = np.asfortranarray(grid()), grid(4, 5, 6)
        for _ in range(2):
            r = f * 2 + 1, f + f[0], np.exp(c.transpose(2, 0, 1)) * 2, (f > 0.5) & (f < 0.7), f[::-1] * 2 - 1  # yes
            show(*r)
    """,
    "a reused temporary keeps its order": """
        f, c = np.asfortranarray(grid(300, 300)), grid(300, 300)
        r = (f * 2) + c
        show(r, c + (f * 2), (c * 1j) * np.exp(c * 2j))
    """,
    "complex factors that change places": """
        def same(t):
            return t
        def named(z):
            t = z + 1
            return t
        def work(k, z):
            r = k * (z + 1), k * np.exp(z * 1j), (k + 1) * (z + 1), (z + 1) * k, k * np.fft.fft(z + 1)  # yes
            show(*r)
            t = z + 2
            r = k * same(t), k * named(z), same(t) * (z + 1), k * np.roll(z, 1), k * np.add(t, 1, out=t), k * [z + 1][0]
            show(*r)
        for length, dtype in (16384, "c16"), (16383, "c16"), (16384, "c16"), (32768, "c8"):
            z = (grid(2, length // 2 + length % 2).ravel()[:length] * (1 + 0.3j) + 0.1j).astype(dtype)
            for k in z[::-1].copy(), 0.3 + 0.7j, z[5], z[:1], np.array(z[5]), z.real, (z * 3).astype("c8"):
                work(k, z)
                work(k, z)
    """,
    "functions that are made of others": """
        def work(x):
            r = np.linalg.norm(x * 2, axis=-1), np.linalg.norm(x, axis=0, keepdims=True), x.std(0), np.var(x)  # yes
            show(*r, np.std(x + 1), x.var(axis=-1, keepdims=True), np.std(x, (0, 1)), np.linalg.norm(x, 1, 0))
            q = np.pad(x * 2, 1, mode="edge")[1:] * 2 + np.gradient(x, axis=0).sum()  # yes
            show(q, np.bincount((x.ravel() * 2).real.astype(int)) * 2)
        for x in grid(), grid(9, 700, dtype="f4"), grid(5, 6, 3), grid().T, grid(dtype=int), grid(2, 2) * 1j:
            work(x)
        show(np.linalg.norm(grid() * 1e200, axis=1) + 1, (grid() * 1e200).std(1) + 1, (grid()[:1] * 2).var(0) + 1)
    """,
    "warnings of updates in place": """
        def grow(a, b):
            a *= (b +
                  1 / b)
            return a
        def add(a, b):
            a += b  # yes
        def part(a, b):
            t = b * 10  # yes
            a[1:] -= np.log(a[1:] - 1) * t[1:] + abs(b[:-1]) ** 2  # yes
            return t
        def row(a, b):
            a /= np.sqrt(b[0] - 1) * b  # yes
        def divide(a, b):
            return np.divide(a, b, out=a)  # yes
        def choose(a, b):
            a[...] = np.where(b > 1, a * a, np.sqrt(
                a)) / b[:]
        for work in grow, add, part, row, divide, choose:
            for shape, order in ((20, 30), "C"), ((700, 300), "F"), ((40_000, 3), "C"):
                for place, x, y in (0, 2, 2), (-1, 1e308, 1e308), (7, -np.inf, np.inf), (0, 0, 0), (5, 1e-300, 1e200):
                    a, b = np.array(grid(*shape) + 2, order=order), np.array(grid(*shape) + 1, order=order)
                    a[place, place % 3], b[place, place % 3] = x, y
                    with np.errstate(under="warn"):
                        try:
                            show(work(a, b))
                        except RuntimeWarning as error:
                            caught(error)
                    show(a)
    """,
    "a list as an axis": """
        a = np.arange(12.0).reshape(3, 4)
        for k in range(3):
            b = a * 2 + k
            show(b)
            c = np.roll(a * 2, 1, [0, 1]) + 1
            show(c)
    """,
    "a new array as the `out` of operands whose lengths change": """
        def product(a, b):
            d = b * 2
            e = np.argsort(b + 1)
            np.multiply(a + 1, 3, out=d)
            return d, e
        def clipped(a, b):
            d = b * 2
            e = np.argsort(b + 1)
            np.clip(a + 1, 0, 4, out=d)
            return d + d.shape[0], e
        for work in product, clipped:
            for shapes in [(7, 7), (7, 7), (6, 7), (7, 6), (1, 7), (7, (3, 7)), (7, (3, 7)), (7, (4, 7)), (6, (4, 7))]:
                try:
                    show(work(*map(np.ones, shapes)))
                except ValueError as error:
                    caught(error)
    """,
    "an `out` by position, which NumPy 2.4 deprecates for `maximum`": """
        a = np.linspace(-1, 1, 9)
        for k in range(3):
            np.maximum(a * 2 - k, 0, a)
            np.add(a * 2, k, a)
            show(a)
    """,
    "a key that is None at first, or comes from a function that changes": """
        import types
        def fill(a, key):
            for k in range(2):
                a[key] = 2.0 + k
        def fill_at(a, x, find):
            for k in range(2):
                a[find(x) :] = x[0] * 2 + k
        def fill_from(a, x, library):
            for k in range(2):
                a[library.argmax(x) :] = x[0] * 2 + k
        def fill_row(a, x, pick):
            for k in range(2):
                a[pick(x, 1)] = a[0] * 2 + k
        for key in None, 1, ..., 2, None:
            fill(a := np.zeros(4), key)
            show(a)
        other, x = types.ModuleType("other"), np.array([1.0, 5, 0, 2])
        other.argmax = np.argmin
        for find, library, pick in (np.argmax, np, max), (np.argmin, other, min):
            fill_at(a := np.zeros(6), x, find)
            fill_from(b := np.zeros(6), x, library)
            fill_row(c := np.ones((3, 4)), 2, pick)
            show(a, b, c)
    """,
    "an attribute that is a number until an array is added to it": """
        class Body:
            def step(self, start, x, y):
                for k in range(2):
                    self.force = start
                    self.force += x * 2 + 1
                    self.force += y * 3 + x
                    twice = self.force * 2
                return twice
        body, x = Body(), np.arange(5.0)
        for start in 0, 0, np.float64(1), np.zeros(5), np.zeros(5), 1.5:
            show(body.step(start, x, x + 1), body)
    """,
    "a handler of warnings sees the old values": """
        import warnings
        a, b = grid(), grid() - grid()
        warnings.showwarning = lambda *_: show(a)
        a += 1 / b
        a[...] = b / b
    """,
    "a small part of the target is an operand": """
        def work(a, k):
            a[:] = np.minimum(a, np.add.outer(a[:, k], a[k])[:, ::-1] + 1)
            a[:] = np.minimum(a[:], np.add.outer(a[:, k], a[k]))  # yes
            a -= a[:, k, None] * a[k, ::-1]  # yes
            a[1:] *= a[2] + a[0]  # yes
            show(a)
        for dtype in "i4", "f8", "f4":
            for a in grid(40, 40, dtype=dtype), grid(300, 300, dtype=dtype).T, grid(3, 3, dtype=dtype):
                for k in 0, 2, 1, 1, 1, 1:
                    work(a, k)
    """,
    "reductions into a part of an array": """
        def work(out, x, k):
            out[:, k] = np.sum(x * 2, axis=1)  # yes
            out[k, ::-1] = (x + 1).sum(0)[:4]
            out[k, ::-1] = (x[:, :4] + 1).sum(0)  # yes
            out[:, k:k + 1] = np.max(x + 1, axis=1, keepdims=True)  # yes
            out[:, 1:3] = np.mean(x * x, axis=1, keepdims=True)  # yes
            out[:, 3] = (out + 1).sum(1)  # yes
            out[:10**30, 2] = (x - out[:, 2:3]).sum(1)
            show(out)
        for rows, columns in (6, 9), (70_000, 5), (4, 90_000):
            for out in grid(rows, 4), grid(4, rows).T, grid(rows, 4, dtype="f4"):
                for k in 0, 3:
                    work(out, grid(rows, columns) * (5e307 if k else 1), k)
    """,
    "masks with names": """
        def work(x, points):
            near = x > 1
            show(near)
            kept = x[near]  # yes
            show(kept)
            far = ~near & near[::-1] | near
            show(far)
            show(points[far], points.T.copy().T[far], points[:, :1][far])
            rows = points[near], np.extract(near, points)
            show(*rows)
        for x, shape in (grid(50), (50, 3)), (grid(50) * 0, (50, 3)), (grid(9), (9, 2, 2)), (grid(9), (8, 2, 2)):
            work(x, grid(*shape))
    """,
    "polynomials": """
        def work(p, x):
            y = np.polyval(p, x * 2) + 1  # yes
            show(y, np.polyval([1, 2.5], x))
        coefficients = np.array([0.5, -1.25, 3.0, 0.1])
        for p in coefficients, coefficients[:2], coefficients.astype("f4"), np.arange(3), coefficients[:0]:
            for x in grid(30, 7), grid(30, 7).T, grid(30, 7, dtype="f4"), grid(9, 4, dtype="i4"), np.array([np.inf, 1]):
                work(p, x)
    """,
    "repeats and clips": """
        def work(x, n, low):
            r = np.repeat(x, n, axis=1) * 2, x.repeat(n, -1), np.exp(np.repeat(x.T, n, 0)).sum(0)  # yes
            show(*r, np.repeat(x, n, None) + 1)
            q = np.clip(x.astype("i1"), low, 2) * 3, np.clip(x.astype("u8"), x.T.astype("u8"), 1) + 1  # yes
            show(*q)
        for x in grid(30, 1), grid(30, 4)[::-1, :1], grid(30, 2), grid(1, 1), grid(0, 1), grid(5, 1, dtype="i4"):
            for n, low in (4, 1), (1, 3), (9, -200), (0, 1), (np.int8(3), 0.5), (-1, 1):
                try:
                    work(x, n, low)
                except ValueError as error:
                    caught(error)
    """,
    "stars": """
        def slope(y, a, b=2):
            return y * a + b
        def step(f, y, *args):
            return y + f(y + f(y, *args), *args), args
        x = grid()
        for y in x, x + 1, x[0]:
            r = step(slope, y, 2), step(slope, y, y * 2, 3)  # yes
            show(*r[0], *r[1])
        r = step(slope, x * 2, 1, 2, 3)
    """,
    "short loops": """
        def laplacian(u, axes):
            total = -2 * len(axes) * u
            for axis in axes:
                for shift in range(-1, 2, 2):
                    total += np.roll(u, shift, axis)
            return total
        def first_above(state, limit):
            x, y, z = state
            for k in range(3):
                if k > limit:
                    return x * k + y * z
            return x, k
        def work(u, state, i, axes):
            near = sum(np.roll(np.roll(u, i, 0), j, 1) for i in (-1, 0, i) for j in (-1, 1) if i or j > 0) + i  # yes
            parts = [u * i + 1 for i in range(i)]  # yes
            return near, parts, laplacian(u, axes) * i, first_above(state, i), sum([row * 2 for row in state])  # yes
        i = 7
        for args in (1, (0, 1)), (1, [1]), (2, ()), (17, (0,)), (0, (0, 2)), (1.5, (0,)):
            for u, state in (grid(), grid(3, 50)), (grid(), grid(4, 50)), (grid(300, 200).T, grid(3, 2, 9)):
                try:
                    show(work(u, state, *args))
                except (TypeError, ValueError) as error:
                    caught(error)
            doubled = [u * i for i in (2, 3)] + [0]
            show(doubled, i, sum(x * 0.1 for x in (1, 2, 3)), sum(u * 2 for _ in ()))
    """,
    "the roll of a vector is a view": """
        x = grid(40)
        rolled, moved = np.roll(x, 3), np.roll(x * 2, 1, axis=0)  # yes
        show(rolled, moved)
    """,
    "order of sums": """
        for a in grid(30, 700, dtype="f4"), grid(600, 700, dtype="f4"), grid(3, 40_000):
            r = (a * a).sum(), (a * a).sum(0), (a * 2).mean(1), (a[::2, 1:] + 1).sum()  # yes
            show(*r, (a.T * 2).sum(1), a[::2, 1:].mean(), a.std(1), a[0] @ a[1], a[0].prod())
    """,
    "sums down a few columns": """
        for columns in 2, 3, 5, 8, 15, 16, 63, 70:
            a = grid(300, columns, dtype="f4")
            r = (a * a).sum(0), (a * a[:, :1]).astype(float).sum(0), (a[:, ::2] + 1).sum(0)  # yes
            show(*r)
    """,
    "overlap": """
        def step(a, b):
            a[1:] = 0.5 * (b[1:] + b[:-1])  # yes
            a += b * 0.01  # yes
        x, y = grid(500), grid(500) + 1
        for a, b in (x, y), (x, y), (x, x), (x[1:], x[:-1]), (x[::-1], x), (x, y):
            step(a, b)
            show(x, y)
    """,
    "a write that broadcasts over what was read": """
        z, w = grid(), grid(20, 30) + 1
        for _ in range(2):
            n = z[:-2, 1:] + z[2:, :-1]  # yes
            z[...] = 0.5
            w[1:] = w[0] * 2 + w[1]  # yes
            show(n, z, w)
    """,
    "a copy within one array": """
        a, b = grid(6, 6), grid(12)
        for i in range(5):
            a[:, i + 1] = a[i]
            b[::2] = b[:6]
            show(a, b)
    """,
    "identity": """
        x, kept = grid(), []
        first = x
        for i in range(3):
            x += 0.01 * x  # yes
            y = x * 2 + 1  # yes
            z, rows = y, (y[3], y[3])
            w = rows[0] * 2
            p, q = x[:2] * 3  # yes
            again, v = p, p + q
            show(p, again, v)
            kept.append(y)
        show(x, first, y, z, *rows, *kept)
    """,
    "a temporary that is changed in place under two names": """
        def work(a):
            t = a * 2  # yes
            u = t
            t += a  # yes
            v = u * 3
            row = t[0]
            t *= 2
            return t, u, v, row
        show(*work(grid()))
    """,
    "other kinds of array": """
        def work(a, b):
            return a * b + a  # yes
        square = grid(9, 9)
        for a in square, np.ma.masked_less(square, 0.5), square.astype(">f8"), square[0], square > 0.5:
            for _ in range(3):
                show(work(a, a))
        show(work([1, 2], 2), work(square.astype(object), 2).tolist(), work(np.array(2.0), 3), work(square[:0], 1))
    """,
    "a callee writes to an operand": """
        x = grid()
        def bump():
            x.flat[::7] += 1
            return 2.0
        for _ in range(3):
            t = x * 0.5
            y = (x * 3 + 1) * bump() + x - t
            show(x, y)
    """,
    "a library keeps arrays and writes to them": """
        import pickle
        from scipy import ndimage, sparse
        heat, labels, weights = grid(), np.zeros((20, 30), "i4"), np.ones(20)
        matrix = sparse.csr_array((weights, np.arange(20), np.arange(21)), copy=False)
        for _ in range(4):
            before = labels * 2 + 1  # yes
            ndimage.label(heat * heat > 4, output=labels)
            weights[:] = weights * 0.5 + 0.25  # yes
            heat = matrix @ (heat + (labels - before) % 3)
            show(before, labels, heat, pickle.dumps(heat))
    """,
    "shapes that disagree, and a read-only target": """
        x, out = grid(), np.zeros((20, 30))
        for i in range(5):
            y = x[: 19 if i == 3 else 20]
            out.flags.writeable = i < 4
            try:
                out += 1  # yes
                out[:] = x * 2 + y  # yes
            except ValueError as error:
                caught(error)
            show(out)
    """,
    "a late zero": """
        x, out = grid() + 1, grid()
        def work():
            t = 1 / x  # yes
            out[...] = t + np.log(x)  # yes
            out[1:] += 1 / x[1:]  # yes
        for state in {}, {"divide": "ignore"}, {"all": "raise"}, {"all": "call", "call": show}:
            for x[5, 5] in 1, 1, 1, 0:
                try:
                    with np.errstate(**state):
                        work()
                except (FloatingPointError, RuntimeWarning) as error:
                    caught(error)
                show(out)
    """,
    "errors that nothing would keep": """
        def work(x):
            unused = np.log(x)  # yes
            return np.where(x > 0, 1 / x, 0), (np.sqrt(x - 1) > -1).any()
        x = grid(300, 300) + 2
        for x[-1, -1] in 2, 2, 0:
            show(*work(x))
    """,
    "the sign of the larger zero": """
        for x in grid(2, 40) + 1, np.tile([0.0, -0.0], (2, 20)), np.tile([-0.0, 0.0], (2, 20)):
            show((x * 1).max(), (x * 1).min(1), np.maximum(x, -x), max(x[0]), sum(x[0][1::2]))
    """,
    "names are rebound": """
        SCALE = 1.0
        class Body:
            def force(self, x, by=2):
                return x * by * SCALE
        body, damp, x = Body(), np.sin, grid()
        for i in range(12):
            y = damp(x) + body.force(x)  # yes
            show(y)
            if i == 2: SCALE = 3
            if i == 4: damp = np.cos
            if i == 6: Body.force.__defaults__ = (7,)
            if i == 8: Body.force = lambda self, x: x * 5
            if i == 10: body.force = abs
    """,
    "a callee reads what the stretch has assigned": """
        def outer(a):
            t = a
            def inner():
                return t + 1
            for _ in range(3):
                t = t * 2  # yes
                u = inner() * 2
                show(u)
        def later():
            return g + 1
        for a in grid(), grid():
            outer(a)
            g = a * 3  # yes
            h = later() * 2  # yes
            show(h)
    """,
    "a patch of NumPy's own name": """
        from unittest import mock
        def work(x):
            return np.sqrt(x) + np.sum(x * x)  # yes
        show(work(grid()))
        for name in "numpy.sqrt", "numpy.sum":
            with mock.patch(name, lambda x: 7):
                show(work(grid()))
        show(work(grid()))
    """,
    "attributes that do work": """
        class Model:
            reads = 0
            @property
            def rate(self):
                self.reads += 1
                return self.reads % 3
        class Lazy:
            def __getattr__(self, name):
                show(name)
                return 2
        model, lazy, x = Model(), Lazy(), grid()
        for _ in range(3):
            y = x * model.rate + model.rate  # no
            z = x * lazy.rate + 1  # no
            show(y, z, model.reads)
    """,
    "variables that others can see": """
        import sys
        def seen_by_locals(a):
            t = a * 2  # yes
            u = t + 1
            return sorted(locals().items(), key=lambda pair: pair[0])
        def look_up(name):
            return sys._getframe(1).f_locals[name]
        def named_in_a_string(a):
            t = a * 2  # yes
            u = t + 1
            return u, look_up("t")
        def read_by_a_handler(a):
            try:
                t = a * 2  # yes
                u = t + 1
                {}[1]
                t = u
            except KeyError:
                return t
        def read_in_the_next_round(a):
            for i in range(3):
                if i:
                    show(t)
                t = a * i  # yes
                a = t + 1
        def captured(a):
            get = lambda: t
            t = a * 2  # yes
            u = t + 1
            return u, get()
        for work in seen_by_locals, named_in_a_string, read_by_a_handler, read_in_the_next_round, captured:
            show(work(grid()))
    """,
    "a variable without a value": """
        def work(a, has):
            if has:
                b = a
            t = a * 2  # yes
            show(t)
            t = a * 3  # yes
            return t * b
        for has in True, False, True:
            try:
                show(work(grid(), has))
            except NameError as error:
                caught(error)
    """,
    "every kind of place": """
        def steps(x):
            while (x * x).max() > 1:  # yes
                yield x * 2 + 1  # yes
                x = x / 2  # yes
        class Holder:
            twice = grid() * 2 + 1  # no
            def method(self, x):
                self.__private = x * 2 + 1  # yes
                return self.__private * 2
        x, rate = grid(), lambda x: x * x + 1  # yes
        show(*steps(x), Holder().method(x), [rate(row) for row in x], {k: k * x + 1 for k in (1, 2)}[2])
        if x * x > 1:
            pass
    """,
    "masks": """
        x, y, cube = grid() - 1, grid(), grid(3, 20, 30)
        for _ in range(2):
            m = x > 0.5
            x[m] = x[m] * y[m] + 1  # yes
            y[y > 2] /= 3  # yes
            cube[1, m] = cube[2, m]  # yes
            np.divide(y, x * m, out=y, where=m)  # yes
            show(np.divide(y, 2, out=y + 1j, where=m))
            y[m] = x[m] - x[m].mean()
            y[m] = x[m] / len(x[m])
            y[m] = x[m][::-1]
            show(x, y, cube)
    """,
    "draws": """
        old, new, x = np.random.RandomState(1), np.random.default_rng(2), grid()
        np.random.seed(3)
        def noise(n):
            return old.randn(n) * 2
        for n in 1, 7, 700, 1301, 8, 0:
            a = np.random.randn(n) * 2 + np.random.rand(n) - old.standard_normal(n) + noise(n)  # yes
            b = old.normal(n, 3, (2, n)) * old.uniform(size=n, high=np.float64(4)) + old.exponential(2, [n])  # yes
            c = new.random(n) + new.normal(x[0, 0], 2, n) * old.poisson(3, n) + new.integers(5, size=n)  # yes
            d = x + old.uniform(3, 1, x.shape) + old.normal(x, 1) + old.normal(0, n % 7, 30) * old.rand()
            show(a, b, c, d, old.get_state(), new.random(), np.random.randn())
    """,
    "draws in a stretch that fails": """
        rng, x = np.random.RandomState(1), grid(40) + 1
        def work(x):
            t = rng.randn(41)[1:] * 2  # yes
            x[:] = t / x + rng.rand(40)  # yes
        for y in x, x, x * 0, x[:9], x.astype("f4"), np.broadcast_to(x, 40), x:
            try:
                work(y)
            except (ValueError, RuntimeWarning) as error:
                caught(error)
            show(y, rng.get_state())
    """,
    "draws in a target": """
        rng, x = np.random.RandomState(1), grid(40)
        def kick(x):
            x[rng.randint(9, size=3)[0] :] += 1.5
            return x
        for _ in range(3):
            x[rng.randint(40, size=9)] += rng.rand(9) * 2
            x[rng.rand(40) < 0.5] = rng.rand(2)[0] * 2
            x[rng.rand(40) < 2] = x[rng.rand(40) < 2] * 2
            x[rng.randint(9, size=3)[0] :][:9] = rng.rand(9) * 2
            y = kick(x * 2) + 1
            show(x, y, rng.rand())
    """,
    "gathers": """
        cube, rng = grid(5, 6, 7), np.random.default_rng(0)
        def work(a, i, j):
            r = a[i, j] * 2, a[i, j], a[i], a[j, :], a[i, j, :], a[i, j, i]  # yes
            return r
        i, j = rng.integers(-5, 5, (2, 8, 9))
        for a in cube, cube.T, cube[::-1, 1:], cube.astype("u1"), cube.astype(">f8"):
            for k in (i, j), (i.T, j.T), (i[:, :1] + 0, j[0]), (i[:1], j[:1]), (i[:0], j[:0]), (i, j + 9), (i, j.T):
                try:
                    show(*work(a, *k))
                except IndexError as error:
                    caught(error)
    """,
    "transforms": """
        def work(x):
            r = np.fft.fft2(x * 2), np.fft.ifftn(x), np.fft.irfftn(x), np.fft.fft(x, axis=0), np.fft.irfft(x)  # yes
            show(*r)
            r = np.fft.rfftn(x.real * 2), np.fft.irfft2(np.fft.rfft2(x.real)), np.fft.fftn(x, axes=(0, 1))  # yes
            show(*r)
        for x in grid(250, 170), grid(250, 340)[:, ::2], grid(250, 170)[::-1], grid(300, 200)[9:, 9:], grid(1, 9):
            work(x)
        huge = grid(250, 170)
        huge[-1] = 1e307
        for x in grid(250, 170), grid(170, 250).T, huge, grid(37, 41, 35, dtype="c8"), grid(3, 15000, dtype="i4"):
            work(x)
    """,
    "a column times a row": """
        odd = np.array([0.0, -0.0, 1e-300, -1e-300, 3, np.inf])
        def work(total, a, b):
            total += np.dot(a, b.T)  # yes
            return total, a @ b.T, a.dot(a.T) * 2
        for a in grid(9, 1), grid(200, 1), odd[:5, None], odd[:, None], grid(9, 2), grid(9, 1, dtype="f4"), grid(1, 1):
            for b in a, -a[::-1]:
                show(*work(np.full((len(a), len(a)), -0.0), a, b))
    """,
    "objects of the user's": """
        class Vector:
            def __init__(self, x, y):
                self.x, self.y = x, y
            def __sub__(self, other):
                return Vector(self.x - other.x, self.y - other.y)
            def __rmul__(self, factor):
                return Vector(self.x * factor, self.y * factor)
            def __abs__(self):
                return np.sqrt(self.x**2 + self.y**2)
        class Counted(Vector):
            def __setattr__(self, name, value):
                show(name)
                super().__setattr__(name, value)
        def work(kind, x):
            d = 2 * (kind(x, 1.5) - kind(x.T.T, x))  # yes
            return d, d, abs(d)
        for kind in Vector, Vector, Counted, Counted:
            d, e, r = work(kind, grid())
            show(d, d is e, r)
    """,
}


@pytest.mark.parametrize("action", ["always", "ignore", "error"])
@pytest.mark.parametrize("name", CASES)
def test_a_trap(name, action):
    text = GRID + textwrap.dedent(CASES[name])
    compiled = compiled_lines(compare(text, action, with_loops=False))
    compare(text, action)
    compare(text, action, with_loops=False, with_passages=True)
    for number, line in enumerate(text.splitlines(), 1):
        assert not line.endswith("# yes") or number in compiled or action == "error", line
        assert not line.endswith("# no") or number not in compiled, line


UFUNCS = sorted(
    {f.__name__ for f in vars(umath).values() if isinstance(f, np.ufunc) and getattr(np, f.__name__, 0) is f}
)


@pytest.mark.parametrize("name", UFUNCS)
def test_a_ufunc_has_numpys_bits_and_warnings(name):
    compare(f"""
        rng = np.random.default_rng(0)
        odd = np.array([0.0, -0.0, 1, -1, 0.5, np.inf, -np.inf, np.nan, 1e-310, 1e300, 127, -128])
        for dtype in "f8", "f4", "c16", "i8", "u1", "?":
            with np.errstate(all="ignore"):
                x, y = rng.uniform(0.1, 0.9, (2, 1031)) * (1 if dtype[0] in "fc" else 9), np.meshgrid(odd, odd)
                x, y = (x + 1j * x[::-1] if dtype == "c16" else x).astype(dtype), np.array(y).astype(dtype)
            for a, b in x, y, (x[0], 3), (2, x[1]), x[:, ::2], (x[0, ::-1], x[1]), (x, x[0]):
                for state in "warn", "ignore":
                    try:
                        with np.errstate(all=state):
                            r = np.{name}({"a, b" if getattr(np, name).nin == 2 else "a"})
                        show(r)
                    except (TypeError, ValueError) as error:
                        caught(error)
    """)


@pytest.mark.parametrize("call", ["np.fft.fftn(x, (2, 2))", "np.fft.fft2(x, (None, 2))", "np.full_like(x, 1j)"])
@pytest.mark.parametrize("category", ["Warning", "DeprecationWarning", "np.exceptions.ComplexWarning"])
@pytest.mark.parametrize("with_loops", [False, True])
def test_a_warning_about_a_line_of_numpys_is_given_once(call, category, with_loops):
    text = f"""
        import warnings
        warnings.simplefilter("always", {category})
        x, kept = np.arange(6.0).reshape(2, 3), []
        for k in range(4):
            kept.append({call} * 2 + k)
        show(kept)
    """
    compare(text, "ignore", with_loops=with_loops)


def test_a_stretch_is_one_launch_and_stores_no_temporary():
    text = """
        def blend(p, q):
            return 0.5 * p + q
        def fused(a):
            t = np.exp(a) * 2
            u = blend(t, a)
            return u * t
        fused(*[np.ones(1000)])
    """
    with xp.counters() as counts:
        source = compare(text)
    (stretch,) = [stretch for site in source.sites.values() for stretch in site.stretches]
    assert (counts.launches, len(stretch.sites)) == (1, 3)
    globals = next(value for value in stretch.function.__globals__.values() if type(value) is dict and "fused" in value)
    assert [value is None for value in stretch.function(0, globals, (np.ones(5),))] == [True, True, False]


def test_no_array_outlives_its_last_name():
    found = []
    gc.disable()
    try:
        np.watch = lambda x: found.append(weakref.ref(x))
        compare("""
            def work(a):
                np.watch(a)
                t = a @ a * 2 + a[0]
                np.watch(t)
                try:
                    u = t * 2 + a[:2]
                except ValueError:
                    pass
            for _ in range(3):
                work(np.ones((9, 9)))
        """)
    finally:
        del np.watch
        gc.enable()
    assert len(found) == 12 and not any(reference() is not None for reference in found)


def test_writes_that_build_on_one_another_take_one_pass():
    with xp.counters() as counts:
        compare(
            """
            class Adam:
                def step(self, g):
                    self.m *= 0.9
                    self.m += 0.1 * g
            def limit(v, g):
                v[1:] += g[1:] * 2
                v[1:] /= 3
                show(v)
                v[v > 1] = 1
                np.multiply(v, g, out=v)
            adam, adam.m, g = Adam(), np.ones(5000), np.ones(5000)
            adam.step(g)
            limit(adam.m, g)
            show(adam.m)
            """
        )
    assert counts.launches == 3


@pytest.mark.parametrize("length", [40, 50_000])
@pytest.mark.parametrize("with_loops", [False, True])
def test_one_file_may_be_mapped_twice(tmp_path, length, with_loops):
    compare(
        f"""
        a = np.asarray(np.memmap({str(tmp_path / "file")!r}, float, "w+", shape={length}))
        b, places = np.asarray(np.memmap({str(tmp_path / "file")!r}, float, "r+")), np.arange({length})
        for _ in range(30):
            a *= 0.5
            a += b * 0.5 + 1
            a[1:] = b[:-1] * 0.5 + places[1:] * 1.0
            a[1:] = b[:-1] * 0.5 + 1
        show(a)
        """,
        with_loops=with_loops,
    )


@pytest.mark.parametrize("with_passages", [False, True])
@pytest.mark.parametrize(
    "first", ["v = v * 2", "v += v", "v, w = v * 2, w + 1", "w = v = v * 2", "[(v, w)] = [(w * 2, v)]"]
)
@pytest.mark.parametrize("second", ["kick(2 * 0.5)", "u = kick(w) + 1", "w = w + kick(1)"])
def test_a_call_assigns_a_global_that_the_statement_before_has_assigned(first, second, with_passages):
    start = "def kick(t):\n    global v\n    v = v + t\n    return 1\nv, w = np.ones(3), np.ones(3)\n"
    body = f"for _ in range(3):\n    {first}\n    {second}\n    if w is not None:\n        show(v, w)\n"
    for text in body, f"def main():\n    global v, w\n{textwrap.indent(body, '    ')}main()\n":
        compare(start + text, with_loops=False, with_passages=with_passages)
