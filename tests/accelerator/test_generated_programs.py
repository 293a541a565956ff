"""Generated programs, with aliasing, strides, mixed dtypes, calls and errors, do the same with sites as without."""

import os
import random
import warnings

import numpy as np
import pytest

import arrayx as xp
from tests.accelerator.comparing import compare

COUNT = int(os.environ.get("ARRAYX_TEST_PROGRAMS", 120))
FIRST = int(os.environ.get("ARRAYX_TEST_FIRST_PROGRAM", 0))

PRELUDE = """
import math
rng, old = np.random.default_rng({seed}), np.random.RandomState({seed})

def make(shape, dtype, layout, special):
    wide = tuple(2 * n + 1 for n in shape)
    values = rng.uniform(0.2 if special == "" else -3, 3, wide)
    if dtype[0] == "c":
        values = values + 1j * rng.uniform(-2, 2, wide)
    if special == "odd" and dtype[0] in "fc":
        values.flat[rng.integers(values.size, size=values.size // 9)] = rng.choice([0.0, -0.0, np.inf, np.nan, 1e30])
    if dtype[0] in "?iu":
        values = values > 1.5 if dtype == "?" else (abs(values) if dtype[0] == "u" else values) * 9 + 1
    values = values.astype(dtype)
    inner = values[tuple(slice(1, n + 1) for n in shape)]
    if layout == "steps":
        return values[tuple(slice(1, None, 2) for n in shape)]
    if layout == "field":
        record = np.zeros(shape, [("u", dtype), ("v", dtype)])
        record["v"] = inner
        return record["v"]
    return {{"C": inner.copy("C"), "F": inner.copy("F"), "inner": inner, "backwards": inner.copy()[::-1]}}[layout]

def blend(p, q, weight=0.25):
    t = p * weight
    if weight > 0.5:
        return t - q
    return t + q * (1 - weight)

def both(p, q):
    return p + q, p * q

def nudge(p, q):
    p += q

def bumped(p, q):
    p *= 2
    p -= q
    return p * p + q

def noisy(p):
    show(p)
    return p

class Pair:
    scale = 3
    def __init__(self, x, y):
        self.x, self.y = x, y
    def __add__(self, other):
        return Pair(self.x + other.x, self.y + other.y)
    def __mul__(self, factor):
        return Pair(self.x * factor, self.y * factor)
    @property
    def total(self):
        return self.x * self.scale + self.y
"""
UNARY = "sqrt exp log sin cos tanh arctan abs fabs floor rint sign square negative isnan log1p cbrt reciprocal copy"
BINARY = "maximum minimum hypot arctan2 power logical_and add multiply fmod copysign less"
OPERATORS = [*"+-*" * 5, *"//<>&|%", "//", "==", ">=", "**"]
REDUCTIONS = "sum sum sum mean mean max min any all std var prod argmax"
SCALARS = [
    "2",
    "0.5",
    "3",
    "-1",
    "1.5",
    "s",
    "k",
    "s",
    "g",
    "True",
    "1j",
    "(0.3 + 0.7j)",
    "np.float32(1.1)",
    "300",
    "0",
    "1e30",
]
KEYS = ["1:", ":-1", "::2", "1::2", "::-1", ":", "k", "0", "k:", "..., 1:", "..., :-1", "..., k", "..., None", "None"]
DTYPES = ["f8"] * 8 + ["f4"] * 4 + ["i8", "i8", "i4", "u1", "i2", "?", "c16", "c8", "f2", ">f8", "u8"]
LAYOUTS = ["C"] * 6 + ["F", "inner", "inner", "steps", "backwards", "field"]
ARRAYS = list("abcd")


class Writer:
    """It runs each statement as it writes it, and keeps few of those that raise."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.prelude = PRELUDE.format(seed=seed)
        self.shape = self.pick([(7,), (300,), (5, 3), (4, 4), (9, 130), (3, 1, 4), (2, 3, 5), (70_001,), (260, 270)])
        self.special = self.pick(["", "", "signed", "odd"])
        self.is_mixed = self.random.random() < 0.6
        self.kinds = [self.kind(self.shape if k < 2 else self.smaller()) for k in range(4)]
        self.names = list(ARRAYS)

    def smaller(self):
        return self.pick([self.shape] * 4 + [self.shape[-1:], (*self.shape[:-1], 1)])

    def kind(self, shape):
        dtype, layout = (
            (self.pick(DTYPES), self.pick(LAYOUTS)) if self.is_mixed else ("f8", self.pick(["C", "C", "inner"]))
        )
        return shape, dtype, layout, self.special

    def leaf(self):
        name, chance = self.pick(self.names), self.random.random()
        return (
            name if chance < 0.85 else self.pick([f"{name}.T.T", f"{name}[k]", f"{name}[::-1]", "box.x", "box.total"])
        )

    def expression(self, depth, key=""):
        if depth == 0:
            return self.leaf() + key
        x, y = (self.expression(self.random.randrange(depth), key) for _ in range(2))
        scalar, axis = self.pick(SCALARS), self.pick(["", "0", "-1", "axis=-1, keepdims=True", "axis=0, keepdims=True"])
        forms = [f"({x} {self.pick(OPERATORS)} {y})"] * 8 + [f"({x} {self.pick(OPERATORS)} {scalar})"] * 4
        forms += [
            f"({scalar} {self.pick(OPERATORS)} {x})",
            f"(-{x})",
            f"({x} ** {self.pick(['2', '0.5', '-1', '3', 's'])})",
        ]
        forms += [f"np.{self.pick(UNARY.split())}({x})"] * 3 + [
            f"np.{self.pick(BINARY.split())}({x}, {self.pick([y, scalar])})"
        ] * 2
        forms += [
            f"np.where({x} > 1, {y}, {self.pick([x, scalar])})",
            f"np.clip({x}, 0.5, {self.pick([y, '2', 'None'])})",
        ]
        forms += [
            f"({x}).{self.pick(REDUCTIONS.split())}({axis})",
            f"np.{self.pick(REDUCTIONS.split())}({x}, {axis})",
            f"abs({x})",
        ]
        forms += [f"({x} - ({y}).{self.pick(REDUCTIONS.split())}({axis}))", f"({x}).astype({self.pick(DTYPES)!r})"]
        forms += [f"np.roll({x}, {self.pick(['1', '-2', 'k', '0'])}, {self.pick(['0', '-1'])})", f"({x}).copy()"]
        forms += [f"np.select([{x} > {y}], [{x}], {scalar})", f"np.isclose({x}, {y}, 0.5)", f"np.nan_to_num({x})"]
        forms += [f"np.round({x}, 2)", f"({x} - np.nansum({y}))", f"np.cumsum({x}, {self.pick(['0', '-1'])})"]
        forms += [f"({x} / np.std({y}, ddof=1))", f"({x} + np.average({x}, weights={y}))"]
        forms += [f"blend({x}, {y})", f"blend({x}, {y}, weight=s)", f"(Pair({x}, {y}) * s + box).total"]
        rare = [
            f"noisy({x})",
            f"({x})[{self.pick(KEYS)}]",
            f"({x}).T",
            f"({x} @ ({y}).T)",
            f"np.diff({x})",
            f"np.diff({x}, {self.pick('012')}, axis=0)",
            f"len({x})",
        ]
        rare += [
            f"({x})[({y}) > 1]",
            f"np.cumsum({x}, 0)",
            f"({x}).reshape(-1)",
            f"({x} / ({y}).shape[-1])",
            f"({x}).real",
        ]
        rare += [f"({x} if k else {y})", f"({x} * math.sqrt(s))", f"np.subtract.outer(({x})[..., :5], ({y})[..., :4])"]
        draw = self.pick(["old.standard_normal(", "old.uniform(s, 3, ", "rng.random(", "old.randint(1, 5, "])
        rare += [f"({x} * {draw}np.shape({y})))", f"({x})[old.randint(-2, 2, 5), rng.integers(2, size=(3, 1))]"] * 2
        rare += [f"np.linalg.norm({x}, axis={self.pick('01')})", f"np.fft.{self.pick(['fftn', 'irfft', 'rfft2'])}({x})"]
        rare += [f"sum({x} * k for k in range(k, 3))", f"[{x} + s for s in (1, {y})][k]"]
        return self.pick([*forms, self.pick(rare), self.pick(rare), self.pick(rare)])

    def statement(self):
        name, old, key = self.pick(["t", "u", "v", "w", *ARRAYS[2:]]), self.pick(self.names), self.pick(KEYS)
        value = self.expression(self.random.randint(1, 3))
        part = self.expression(self.random.randint(0, 2), f"[{self.pick([key, key, self.pick(KEYS)])}]")
        update = self.pick(["+=", "+=", "*=", "-=", "/=", "**=", "|="])
        forms = [f"{name} = {value}"] * 9 + [f"{old}[{key}] = {part}"] * 3 + [f"{old} {update} {value}"] * 2
        forms += [
            f"{old}[{key}] {update} {part}",
            f"{old}[...] = {value}",
            f"{old}[{value} > 1] = {self.pick(SCALARS)}",
        ]
        forms += [f"{name}, u = both({value}, {old})", f"np.multiply({value}, s, out={old})", f"{name} = {old}"]
        rare = [f"box.x = {value}", f"box.x {update} {value}", f"nudge({old}, {value})", f"show({value})", "k = 1 - k"]
        rare += [
            f"np.copyto({old}, {value})",
            f"{name} = {old}[{key}]",
            f"s = s * 0.5 + float(np.mean({old}.real > 1))",
        ]
        rare += [f"box = box * s + Pair({value}, {old})", f"if ({value} > 1).any(): {name} = {old} * 2 + 1"]
        forms += [f"{old}[{key}] = {self.pick(SCALARS)}"]
        mask, other = self.pick([f"{self.leaf()} > 1", f"{old} < 2", "m"]), self.pick(self.names)
        chosen = self.expression(self.random.randint(0, 2), f"[{mask}]")
        forms += [f"{old}[{mask}] {self.pick(['=', '=', update])} {chosen}", f"m = {value} > 1"]
        rare += [f"{old}[k, m[0]] = {other}[0, m[0]]", f"np.divide({value}, {other}, out={old}, where={mask})"]
        places = f"old.randint(-2, 3, np.shape({value}))", f"(({value}) > 1) * k", f"np.ones(np.shape({other}), int)"
        rare += [f"{old}[{self.pick(places)}, {self.pick([*places, ':', '0'])}] = {self.pick([value, other, 's'])}"] * 2
        rare += [f"show({self.pick(['max', 'min', 'sum'])}(({value}).ravel()[:99]))"]
        return self.pick([*forms, *self.random.sample(rare, 4), *[self.chain(old, key)] * 4])

    def chain(self, old, key):
        """Writes to one array or view, each of which may read it or its neighbours."""
        key = self.pick(["", "", f"[{key}]"])
        target, writes = self.pick([old + key] * 5 + ["box.x"]), []
        for _ in range(self.random.randint(2, 4)):
            other = self.pick([self.expression(self.random.randint(0, 1), key), self.pick(SCALARS), target])
            other = self.pick([other, other, f"{other} * {target}", f"np.sin({target})", f"{target}[::-1]"])
            forms = [f"{target} {self.pick('+-*/')}= {other}"] * 4 + [f"{target}[...] = {other}"]
            forms += [f"np.add({target}, {other}, {target})", f"np.copyto({target}, {other})"]
            forms += [f"{target}[{target} > 1] = s", f"np.clip({target}, 0.5, {other}, out={target})"]
            writes.append(self.pick([*forms, f"t = bumped({target}, {other})"]))
        return "; ".join(writes)

    def body(self):
        space = {"np": np, "show": lambda *_: None, "s": 0.75, "k": 1, "g": np.float64(1.25)}
        exec(self.prelude, space)
        space.update({name: space["make"](*kind) for name, kind in zip(ARRAYS, self.kinds)})
        space["box"], lines = space["Pair"](space["a"].copy(), space["b"]), []
        for _ in range(self.random.randint(3, 12)):
            line, before = self.statement(), dict(space)
            if max(self.shape) > 1000 and "@" in line:
                continue
            try:
                with warnings.catch_warnings(action="ignore"):
                    exec(line, space)
                is_kept = all(np.size(space[name]) < 300_000 for name in "tuvwcd" if name in space)
            except Exception:
                is_kept = self.random.random() < 0.04
            lines += [line] * is_kept
            space.update({} if is_kept else before)
            self.names = [
                name
                for name in "abcdtuvw"
                if isinstance(space.get(name), np.ndarray) and (is_kept or name in self.names)
            ]
        return lines or ["t = a * 2 + b"]

    def calls(self):
        """The same kinds twice, and then others, views of one another, and other lengths for all or for one."""
        short = [f"make{kind}" for kind in self.kinds]
        long = [f"make{(tuple(n + (n > 1) for n in shape), *rest)}" for shape, *rest in self.kinds]
        same, longer = ", ".join(short), ", ".join(long)
        uneven = [", ".join([*short[:k], long[k], *short[k + 1 :]]) for k in range(4)]
        changed = ", ".join(f"make{self.kind(kind[0]) if self.random.random() < 0.4 else kind}" for kind in self.kinds)
        others = ", ".join(f"make{kind}" for kind in self.kinds[2:])
        alias = self.pick(["x, x", "x, x[::-1]", "x[1:], x[:-1]", "x, x[...]"])
        overlapping = f"*(lambda x: ({alias}))(make{self.kinds[0]}), {others}"
        return [same, same, longer, overlapping, changed, changed, same, overlapping, *self.random.sample(uneven, 2)]

    def program(self):
        body = self.body()
        kept = ", ".join([*self.random.sample(self.names, min(len(self.names), 3)), "box", "s"])
        state = self.pick(["", "", "", "all='ignore'", "all='ignore'", "all='raise'", "under='warn'"])
        if self.random.random() < 0.3:
            lines, run = [], [*body, f"show({kept})"]
        else:
            lines = ["def work(a, b, c, d, s, k, box):", *[f"    {line}" for line in body], f"    return {kept}"]
            run = ["show(*work(a, b, c, d, s, k, box), *given)"]
        lines += ["g = np.float64(1.25)", "for turn, given in enumerate(("]
        lines += [f"    lambda: ({call})," for call in self.calls()] + [")):"]
        lines += [
            "    a, b, c, d = given = given()",
            "    s, k, box = (0.75, 2.0, 0.3)[turn % 7 // 3], 1 - turn % 5 // 4, Pair(a * 1, b)",
        ]
        lines += ["    try:", f"        with np.errstate({state}):", *[f"            {line}" for line in run]]
        lines += ["    except Exception as error:", "        caught(error)", "    show(*given)"]
        return self.prelude + "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_generated_program_does_the_same(seed):
    with xp.config(compile="always" if seed % 4 == 0 else "never"):
        program, action = Writer(seed).program(), ("always", "always", "ignore", "default", "error")[seed % 5]
        compare(program, action)
        compare(program, action, with_loops=False, with_passages=True)


def test_most_generated_programs_are_compiled():
    with xp.config(compile="never"):
        found = [compare(Writer(seed).program(), "ignore") for seed in range(12)]
    own = [
        [site for n, site in source.sites.items() if source.survey.spots[n].node.lineno > PRELUDE.count(chr(10))]
        for source in found
    ]
    assert sum(any(site.hits for site in sites) for sites in own) >= 9
