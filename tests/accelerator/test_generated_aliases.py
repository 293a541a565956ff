"""Generated statements read and assign a few places, which hold numbers, arrays or views of one another."""

import random

import pytest

import arrayx as xp
from tests.accelerator.comparing import compare_in_each_tier
from tests.accelerator.test_generated_programs import COUNT, FIRST

PRELUDE = """
def make(start, dtype=float):
    return (np.sin(np.arange(start, start + 5)) * 3).astype(dtype)

class Body:
    shared = 0.5
    def __init__(self, v, w): self.v, self.w = v, w
    def mixed(self, q): return self.v * q + self.w
    def push(self, q): self.v += q
    def reset(self, q): self.w = q
    twice = property(lambda self: self.v * 2)

def from_global(q):
    return G * 0.5 + q

def add_to(target, q):
    target += q
    return target

def same(q):
    return q
"""
PLACES = ["x", "y", "x", "y", "G", "o.v", "o.v", "o.w", "p.v", "o.shared", "Body.shared", "items[0]", "table['k']"]
PLACES += ["u", "z", "u[:]", "u[::-1]", "grid[0]", "grid[i]", "grid[:, 1]"]
VALUES = ["0", "1.5", "np.float64(2)", "make(1)", "make(2)", "make(3)", "make(4, 'f4')", "u", "u[::-1]", "grid[0]"]
FORMS = ["({x} + {y})", "({x} - {y})", "({x} * 0.5 + {y})", "({x} * {y})", "np.sin({x})", "np.maximum({x}, {y})"]
FORMS += ["o.mixed({x})", "p.mixed({x})", "from_global({x})", "same({x})", "({x} + o.twice)", "np.sum({x})"]
FORMS += ["add_to({x}, {y})", "np.asarray({x})", "({x} + closed())", "np.where({x} > 0, {y}, 1.0)", "(+{x})"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.places = self.random.sample(PLACES, self.random.randint(1, 3))

    def expression(self, depth):
        if depth == 0:
            return self.pick([*self.places, *self.places, "u", "z", "z", "u[i]"])
        return self.pick(FORMS).format(**{name: self.expression(self.random.randrange(depth)) for name in "xy"})

    def statement(self):
        place, other, value = self.pick(self.places), self.pick(self.places), self.expression(self.pick([0, 1, 1, 2]))
        forms = [f"{place} = {value}"] * 4 + [f"{place} {self.pick('++-*')}= {value}"] * 8
        forms += [f"{place}, {other} = {value}, {place}", f"{place} = {other} = {value}", f"{place} = 0"]
        forms += [f"{self.pick('op')}.{self.pick(['push', 'reset'])}({value})", f"add_to({place}, {value})"]
        return self.pick([*forms, f"if np.sum({other}) > 0: {place} = {value}"])

    def program(self):
        first = [self.pick(VALUES) for _ in range(9)]
        calls = [first, first, *[[self.pick([x, x, self.pick(VALUES)]) for x in first] for _ in range(3)]]
        lines = ["def work(x, y, u, z, grid, o, p, items, table):", "    global G"]
        lines += ["    closed = lambda: " + self.pick(["0.25", "x", "z"]), "    for i in range(3):"]
        lines += [f"        {self.statement()}" for _ in range(self.random.randint(2, 6))]
        lines += [f"    return {self.pick(['x, y, u, z', 'x, y', 'z, 1'])}"]
        for values in calls:
            lines += ["u, grid = make(5), np.array([make(k) for k in range(5)])"]
            lines += [f"x, y, G, v, w, other, Body.shared, item, entry = {', '.join(values)}"]
            lines += ["o, items, table = Body(v, w), [item], {'k': entry}", f"p = {self.pick(['o', 'Body(other, w)'])}"]
            lines += ["try:", "    found = work(x, y, u, make(6), grid, o, p, items, table)"]
            lines += ["except Exception as error:", "    found = [caught(error)]"]
            lines += ["show(*found, x, y, u, grid, G, o.v, o.w, p.v, p.w, o.shared, Body.shared, *items, table['k'])"]
        return PRELUDE + "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_each_place_holds_what_python_puts_there(seed):
    program, action = Writer(seed).program(), ("always", "ignore", "error")[seed % 3]
    with xp.config(compile="always" if seed % 4 == 0 else "never"):
        compare_in_each_tier(program, action)
