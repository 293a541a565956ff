"""Generated loops that make, share, change and keep objects of the user's classes, and run generators and heaps."""

import random

import numpy as np
import pytest

import arrayx as xp
from arrayx._accelerator.loops.lowering.builder import Builder
from tests.accelerator.comparing import compare, is_loop, vary_native_code
from tests.accelerator.test_generated_programs import COUNT, FIRST

OPERATORS = """
    def __add__(self, other):
        if isinstance(other, V):
            return V(self.x + other.x, self.y + other.y)
        return V(self.x + other, self.y + other) if isinstance(other, (int, float)) else NotImplemented
    def __sub__(self, other):
        return type(self)(self.x - other.x, self.y - other.y)
    def __mul__(self, factor):
        return self.__class__(self.x * factor, y=self.y * factor)
    __rmul__, __radd__ = __mul__, __add__
    def __neg__(self):
        return V(-self.x, -self.y)
    def __abs__(self):
        return abs(self.x) + abs(self.y)
    def __lt__(self, other):
        return self.x < other.x
    def __repr__(self):
        return f"V({self.x}, {self.y})"
    @property
    def area(self):
        return self.x * self.y
    def bounded(self, most=2):
        return self if abs(self) < most else self * (most / abs(self))
"""
INITIALIZER = "    def __init__(self, x, y=0.5):\n        self.x, self.y = x, y"
IN_PLACE = "    def __iadd__(self, other):\n        self.x += other.x\n        return self"
CLASSES = [
    f"class V:\n{INITIALIZER}",
    f"class V:\n{INITIALIZER}\n{IN_PLACE}",
    f"class V:\n    __slots__ = 'x', 'y', 'link'\n{INITIALIZER}",
    f"class V:\n    y = link = 3\n{INITIALIZER}\n    def __getitem__(self, k):\n        return (self.x, self.y)[k]",
    "@dataclasses.dataclass\nclass V:\n    x: float\n    y: float = 0.5",
    "@dataclasses.dataclass(frozen=True, slots=True)\nclass V:\n    x: float\n    y: float = 0.5",
    "class V(collections.namedtuple('V', 'x y', defaults=[0.5])):",
]
PRELUDE = """
class W(V):
    def __radd__(self, other):
        return V(7.0, other.x)
class Holder:
    def __init__(self, first, second):
        self.first, self.second, self.name = first, second, "one"
def moved(p, q):
    p.x = q.y + 1
    return q
def around(p, count):
    for k in range(count):
        if k != 1:
            yield V(p.x + k, G.x)
    yield from (p, G)
def nested(depth, t):
    yield t
    for _ in range(2 if depth else 0):
        for value in nested(depth - 1, t / 2):
            yield value + depth
def parts(*objects):
    return [(type(p).__name__, p.x, p.y, hasattr(p, "link"), [p is q for q in objects]) for p in objects]
def state():
    points = [V(0.25 * k, np.float64(1 - k)) for k in range(4)]
    return V(1.0, 2.0), V(-0.5, 3), points[1], points, Holder(points[0], V(2.0)), [], [], 0.5, np.linspace(-1, 2, 9)
G = V(0.125, -1.0)
"""
VARIABLES = "a, b, c, points, holder, kept, heap, t, u"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.prelude = f"import collections, dataclasses, heapq\n{CLASSES[seed % len(CLASSES)]}{OPERATORS}{PRELUDE}"

    def number(self, depth):
        if not depth:
            return self.pick(["t", "i", "0.5", "2", "u[i % 9]", "a.x", "b.y", "c.x", "holder.first.y"])
        p, q, n = self.object(depth - 1), self.object(0), self.number(depth - 1)
        forms = [f"{p}.x", f"{p}.y", f"{p}.area", f"abs({p})", f"({p} is {q})", f"({p} < {q})", f"({n} * 0.5 - t)"]
        forms += [f"isinstance({self.pick([p, n])}, {self.pick(['V', 'W', '(float, W)', 'int'])})", f"{p}[i % 2]"]
        forms += [f"({p} == {q})", f"({p} != None)", f"(1 if {p} else 2)", "(holder.name == 'one')", f"{p}.link.x"]
        forms += [f"sum(p.x for p in around({p}, i % 3))", f"list(nested(2, {n}))[i % 7]", "points.index(c)"]
        return self.pick([*forms, "[p.y for p in points].index(points[i % 4].y)", f"len(tuple(around({p}, 3)))"])

    def object(self, depth):
        if not depth:
            return self.pick(["a", "a", "b", "b", "c", "G", "points[i % 4]", "holder.first", "holder.second"])
        p, q, n = self.object(depth - 1), self.object(self.random.randrange(depth)), self.number(depth - 1)
        forms = [f"V({n}, t)", f"V({n})", f"V(y={n}, x=1.5)", f"({p} + {q})", f"({p} - {q})"] * 2
        forms += [f"({p} * {n})", f"({n} * {p})", f"({p} + {n})", f"({n} + {p})", f"(-{p})", f"{p}.bounded()"]
        forms += [f"({p} if i % 3 else {q})", f"moved({p}, {q})", f"Holder({p}, {q}).second", f"({p}, {q})[i % 2]"]
        return self.pick([*forms, f"({p} + W({n}))", f"min({p}, {q}, key=abs)"])

    def simple(self):
        p, q, n = self.object(self.random.randint(0, 2)), self.object(1), self.number(self.random.randint(0, 2))
        name, other, owner = self.pick("abc"), self.pick("abc"), self.object(0)
        forms = [f"{name} = {p}"] * 4 + [f"{name} = {other} = {q}", f"{name} = {other}", f"{name}, {other} = {p}, {q}"]
        forms += [f"{owner}.{self.pick('xy')} {self.pick(['=', '+='])} {n}"] * 3 + [f"t = {n}", f"kept.append({n})"]
        forms += [f"{name} += {q}", f"{name} *= 0.5", f"{owner}.link = {p}", f"points[i % 4] = {p}", f"G = {p}"]
        forms += [f"holder.first = {p}", f"holder = Holder({p}, {name})", f"if i % 7 == 6: kept.append({p})"]
        forms += [f"heapq.heappush(heap, (round({n}), i % 2, {p}))", "if len(heap) > 2: c = heapq.heappop(heap)[2]"]
        forms += ["if i == 15: V.area = property(abs)", "if i == 12: vars(points[2])['x'] = 9.0", "holder.name += ''"]
        return self.pick([*forms, "if i == 14: points[3].bounded = G.__neg__", "if i == 17: del c.y"])

    def statement(self):
        """Few of those that raise are kept."""
        while True:
            line, space = self.simple(), {"np": np, "i": 5}
            try:
                exec(
                    f"{self.prelude}{VARIABLES} = state()\n{line}\nassert isinstance(a, V) and isinstance(G, V)", space
                )
                return line
            except Exception:
                if self.random.random() < 0.01:
                    return line

    def block(self, depth, size):
        lines = []
        for _ in range(self.random.randint(2, size)):
            if not depth or self.random.random() < 0.75:
                lines.append(self.statement())
                continue
            heads = ["if i % 2:", "if i % 3 == 0:", "if i > 13:", "for j in range(i % 3):", "for c in around(a, 3):"]
            heads += ["for t, b in zip(nested(1, t), around(b, 2)):", "for j, t in enumerate(nested(2, 1.0)):"]
            for head in [self.pick(heads), *["else:"] * (self.random.random() < 0.4)]:
                lines += [head, *[f"    {line}" for line in self.block(depth - 1, 3)]]
        return lines

    def program(self):
        loop = ["for i in range(24):", *[f"    {line}" for line in self.block(2, 7)]]
        lines = [f"{VARIABLES} = state()", "try:", *[f"    {line}" for line in loop], "except Exception as error:"]
        lines += ["    caught(error)", "found = [a, b, c, G, *points, holder.first, *[item[2] for item in heap]]"]
        lines += ["found += [p for p in kept + [getattr(p, 'link', 0) for p in found] if isinstance(p, V)]"]
        lines += ["show(t, i, [n for n in kept if not isinstance(n, V)])", "show(parts(*found))"]
        if self.random.random() < 0.75:
            lines = ["def work():", "    global G", *[f"    {line}" for line in lines], "work()"]
        return self.prelude + "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 2 * COUNT))
def test_a_generated_loop_on_objects_does_the_same(seed, monkeypatch):
    vary_native_code(seed, monkeypatch)
    with xp.config(compile="auto" if seed % 10 else "never"):
        compare(Writer(seed).program(), with_loops=seed % 9 > 0, with_passages=True)


def test_most_generated_loops_on_objects_become_native():
    with xp.config(compile="auto"):
        found = [compare(Writer(seed).program()) for seed in range(20)]
    runners = [[site.runner for site in source.sites.values() if is_loop(site) and site.runner] for source in found]
    assert sum(any(runner.code.compiles for runner in some) for some in runners) >= 12


TEMPORARIES = """
def measure(t):
    p = V(0.5 * t, 1.0)
    q = t * p - V(y=3.0, x=0.25)
    return abs(q + p) + (-q + 1).area
u = np.arange(30.0)
for i in range(30):
    u[i] = measure(float(i))
show(u)
"""


@pytest.mark.parametrize("kind", range(len(CLASSES)))
def test_an_object_that_nothing_keeps_is_never_made(kind, monkeypatch):
    routines, call = set(), Builder.call
    monkeypatch.setattr(Builder, "call", lambda self, name, *a, **k: routines.add(name) or call(self, name, *a, **k))
    with xp.config(compile="auto"):
        compare(f"import collections, dataclasses\n{CLASSES[kind]}{OPERATORS}{TEMPORARIES}")
    assert "note_span" in routines and not {"put_instance", "interpret"} & routines
