"""Generated functions are compiled for some inputs, and then called with one of those changed. A guard must notice."""

import random
import re
import warnings

import numpy as np
import pytest

import arrayx as xp
from tests.accelerator.comparing import compare_in_each_tier
from tests.accelerator.test_generated_programs import COUNT, FIRST

PRELUDE = """
import collections, functools, math, operator, types

def make(*shape, dtype="f8"):
    return (np.sin(np.arange(1, 1 + math.prod(shape)).reshape(shape)) * 3).astype(dtype)

class Plain:
    w = 2.0
    def __init__(self, v): self.v = v
    def m(self, x): return x * self.w + 1
    def __call__(self, x): return x + self.w

class Derived(Plain):
    w = 3
    def m(self, x): return x - self.v

class Managed(Plain):
    v = property(lambda self: self.held * 2, lambda self, v: setattr(self, "held", v - 1))
    m = staticmethod(lambda x: x * x)

class Slotted:
    __slots__ = "v", "w"
    def __init__(self, v): self.v, self.w = v, 5.0
    m = classmethod(lambda kind, x: x / 3)

class Subclass(np.ndarray):
    def __mul__(self, other): return np.asarray(self) * other + 1

class Index:
    def __index__(self): return 2

def having(owner, **attributes):
    vars(owner).update(attributes)
    return owner

def module(**attributes):
    return having(types.ModuleType("other"), **attributes)

def scaled(factor):
    return lambda x, shift=factor: x * factor + shift
"""
# The first of each is the most usual. Any may be None too. `G` and `H` are globals, and the others parameters.
INPUTS = {
    name: [*values.split("; "), "None"]
    for name, values in {
        "a": "make(4, 4); make(4, 4, dtype='f4'); make(4, 4, dtype=int); make(5, 4); make(4, 4).T; make(4);"
        " make(4, 4).view(Subclass); make(4, 4).tolist(); make(4, 4, dtype='>f8'); np.broadcast_to(make(4), (4, 4))",
        "b": "make(4); make(4, dtype=int); make(1); make(5); make(8)[::2]; make(4).tolist(); 2.5; make(4) * 1j; make()",
        "s": "0.5; 2.0; 3; -1; 0; True; np.float32(1.5); np.float64(0.1); np.int64(2); np.nan; 2**62; 2**70; 1j",
        "key": "1; None; -1; ...; slice(1, 3); slice(None, None, -1); (1, 2); (slice(None), 1); (None, 1); [0, 2];"
        " np.array([1, 1, 3]); make(4) > 0; True; np.int64(3); Index(); 9; ()",
        "f": "np.sin; np.cos; abs; np.square; np.sum; np.cumsum; math.sin; float; int; scaled(2); scaled(3.5);"
        " Plain(1).m; Derived(2).m; Plain(1); np.float32; functools.partial(np.multiply, 2); operator.neg",
        "g": "max; min; np.maximum; np.minimum; np.add; np.multiply; operator.sub; (lambda x, y: x); math.hypot",
        "o": "Plain(1.5); Plain(2); Derived(1.5); Managed(1.5); Slotted(1.5); Plain(None); Plain(make(4)); Derived;"
        " having(Plain(1.5), w=7.0); having(Plain(1.5), m=np.sin); module(v=1.5, w=2.0, m=np.cos)",
        "library": "np; math; module(sin=np.cos, pi=3)",
        "items": "[1.0, 2.0, 3.0]; [1, 2, 3]; (1.0, 2.0); [None, 1]; make(3); {0: 1.0, 1: 2.0}; [make(4), make(4)];"
        " range(3); collections.deque([1.0, 2.0]); collections.defaultdict(float); []",
        "kind": "float; int; np.float32; bool; 'f4'; complex; np.dtype('f8'); np.dtype('f4')",
        "flag": "True; False; 0; 1; 'x'; ''; []; np.True_",
        "G": "1.5; 2; np.float32(3); make(4)",
        "H": "np.sin; np.exp; abs; scaled(2)",
    }.items()
}
PARAMETERS = ", ".join(name for name in INPUTS if name.islower())
LEAVES = ["s", "a[key]", "o.v", "o.w", "G", "items[1]", "library.pi"]
FORMS = [f"({{x}} {symbol} {{y}})" for symbol in "++-*/"] + ["f({x})", "f({x})", "H({x})", "g({x}, {y})", "o.m({x})"]
FORMS += [f"({{x}} if {test} else {{y}})" for test in ("flag", "key is None", "isinstance(s, float)", "f is np.sin")]
FORMS += ["library.sin({x})", "sum(item * {x} for item in items)", "kind({x})"]
ON_ARRAYS = ["({x}).astype(kind)", "np.clip({x}, G, s)", "np.sum({x}, key, keepdims=flag)", "({x})[key]"]
TARGETS = ["total", "a[key]", "o.v", "items[1]", "a[g(i, 2)]", "a[int(f(0.5)) % 4]"]


class Writer:
    """It keeps only statements that work on the first inputs."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.first = {name: self.pick([values[0], self.pick(values)]) for name, values in INPUTS.items()}
        self.is_scalar = self.random.random() < 0.4
        self.leaves = LEAVES + (["a[i, j]", "a[i][j]", "b[j]", "i"] if self.is_scalar else ["a", "a", "b", "a[i]"])

    def expression(self, depth):
        if depth == 0:
            return self.pick(self.leaves)
        x, y = (self.expression(self.random.randrange(depth)) for _ in range(2))
        return self.pick(FORMS + ON_ARRAYS * (not self.is_scalar)).format(x=x, y=y)

    def statement(self):
        others = ["a[i, j]", "b[j]"] if self.is_scalar else ["a[:]", "a[i, key]", f"a[{self.expression(1)} > 0]"]
        value = self.expression(self.random.randint(0, 3))
        return f"{self.pick(TARGETS + others)} {self.pick(['=', '=', '+=', '*='])} {value}"

    def body(self):
        space, lines, count = {"np": np, "i": 1, "j": 1, "total": 0.0}, [], self.random.randint(1, 3)
        exec(PRELUDE + assignments(self.first), space)
        while len(lines) < count:
            try:
                with warnings.catch_warnings(action="ignore"):
                    exec(line := self.statement(), space)
            except Exception:
                continue
            lines.append(line)
        return lines

    def program(self):
        body = self.body()
        used = [name for name in INPUTS if re.search(rf"\b{name}\b", " ".join(body))] or ["a"]
        changes = [{}, {}, *[{name: self.pick(INPUTS[name])} for name in self.random.choices(used, k=10)]]
        lines = [f"def work({PARAMETERS}):", "    total = 0.0", "    for i in range(3):"]
        lines += [f"        for j in range({4 if self.is_scalar else 1}):", *[f"            {line}" for line in body]]
        lines += ["    return total", "for inputs in ["]
        lines += [f"    {assignments(self.first | change)!r}," for change in changes]
        lines += ["]:", "    exec(inputs)", "    try:", f"        show(work({PARAMETERS}))"]
        lines += ["    except Exception as error:", "        caught(error)"]
        lines += ["    show(a, b, items, getattr(o, 'v', 0))"]
        return PRELUDE + "\n".join(lines) + "\n"


def assignments(inputs):
    return "; ".join(f"{name} = {value}" for name, value in inputs.items())


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_changed_input_is_noticed(seed):
    program, action = Writer(seed).program(), ("always", "always", "ignore", "default", "error")[seed % 5]
    with xp.config(compile="always" if seed % 3 == 0 else "never"):
        compare_in_each_tier(program, action)
