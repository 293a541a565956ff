"""Generated loops over numbers, elements, small arrays, objects and random draws do the same in the machine."""

import random
import warnings

import numpy as np
import pytest

import arrayx as xp
from tests.accelerator.comparing import compare, is_loop, vary_native_code
from tests.accelerator.test_generated_programs import COUNT, FIRST

PRELUDE = """
import collections, copy, dataclasses, enum, itertools, math, random
np.random.seed({seed}), random.seed({seed})
rng, setup = np.random.default_rng({seed}), np.random.default_rng(0)
G, COUNTS, kept, Side = 1.5, {{}}, [], enum.Enum("Side", "LEFT RIGHT")

def make(shape, dtype, order="C"):
    values = setup.uniform(-2, 3, shape) * (1 if dtype[0] in "fc" else 20)
    values = values + 1j * values[::-1] if dtype[0] == "c" else abs(values) if dtype[0] == "u" else values
    return values.astype(dtype, order)

def pick(p, q=2, *, scale=1):
    if p > q:
        return p * scale
    for step in range(3):
        q = q + step
    return q

def bump(values, at):
    global G
    values[at] += 1
    G = G * 0.5 + 1
    return values[at]

def imported(p):
    import numpy as again
    from math import tanh as squash
    return squash(p) * again.pi

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)

def first_above(values, limit):
    for value in values:
        if value > limit:
            return value

def hushed(p, q):
    with np.errstate(divide="ignore", invalid="ignore"):
        return p / q

class Body:
    drag = 0.5
    def __init__(self, mass, position):
        self.mass, self.position = mass, position
    def push(self, force):
        self.position = self.position + force * self.drag
        return self.position
    def __add__(self, other):
        return Body(self.mass + other.mass, self.position)
    @property
    def weight(self):
        return self.mass * G

class Heavy(Body):
    def __init__(self, mass):
        super().__init__(2 * mass, 0)

Pair, TOTALS = collections.namedtuple("Pair", "left right"), collections.defaultdict(lambda: np.zeros(2))
Point, own = dataclasses.make_dataclass("Point", ["x", ("y", float, 1.5)]), random.Random({seed})

def state():
    kind = {dtype!r}
    arrays = make(6, "f8"), make(12, kind)[::{step}][:6], make((6, 6), "f8", {order!r})
    arrays += make((6, 6), kind), make(150, "f8")
    return *arrays, [1, 2.5, 3], Body(2.0, make(6, "f8")), 0, 1.0, np.float32(0.5), np.int32(3), 1
"""
VARIABLES = "u, v, A, B, w, items, body, n, x, y, m, z"
NUMBERS = ["1", "2", "3", "-2", "7", "0.5", "1.5", "-0.25", "True", "0", "0.0", "2**40", "1e200", "255", "1j", "G"]
NUMBERS += ["(0.3-1.7j)", "np.complex128(0.1+2j)", "complex(x, 0.7)", "(x + 1.1j)"]
NUMBERS += ["np.uint8(200)", "np.int64(5)", "np.True_", "np.float64(0.1)", "np.int8(-7)", "np.uint64(9)"]
NUMBERS += ["np.uint64(2**63 - 2)"]
OPERATORS = [*"+-*" * 4, *"//%<>&|^", "//", "==", "!=", ">=", "<=", "**", ">>", "<<"]
INDICES = ["i", "i", "j", "j", "0", "-1", "i - j", "(i + j) % 6", "5 - i", "np.int64(2)"]
SLICES = [":", "1:", ":-1", "::-1", ":i", "j:", "::2", "i:j", "-3:", "5:0:-2"]
DRAWS = """np.random.rand() np.random.randn() np.random.randint(7) np.random.randint(-2,i+1) np.random.uniform(-1,2)
    np.random.normal(x,2) np.random.random() np.random.choice(items) rng.random() rng.normal() rng.integers(5)
    np.random.choice(u) np.random.choice(j+1) np.random.choice(range(i,9,2)) np.random.choice([i,np.int64(7)])
    np.random.choice(6,p=abs(u)/abs(u).sum()) np.random.choice(v,p=np.ones(6)/(6+(i==5))) np.random.randint(1)
    np.random.uniform() np.random.exponential(2) np.random.normal(scale=y) np.random.choice(3,p=[.5,.25,.25])
    rng.choice(7) rng.choice(u) rng.integers(i,9) rng.exponential() rng.standard_normal() np.random.binomial(1,.3)
    np.random.choice(6,2,False)[1] rng.choice(u,3)[2] np.random.choice(v,j+1,p=np.ones(6)/6)[-1]
    random.choice(items) random.randrange(j+1) own.random() own.randint(i,i) random.uniform(x,3)
    rng.poisson(abs(x)) np.random.poisson(j) np.random.binomial(i,.7) random.normalvariate(x,y) own.expovariate(i)
    random.sample(items,j)[-1] own.choices(items,u)[0] (random.shuffle(items),i)[1] (rng.shuffle(v),j)[1]
    rng.uniform(0,2) random.random() random.gauss(0,1) random.randint(1,6) random.uniform(1,2)"""


class Writer:
    """It runs each statement as it writes it, and keeps few of those that raise."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        dtype = self.pick(["f8", "f8", "f8", "f4", "i8", "i4", "u1", "u8", "c16", "?"])
        self.prelude = PRELUDE.format(seed=seed, dtype=dtype, step=self.pick([1, 2, -1]), order=self.pick("CCF"))

    def number(self, depth):
        index, other = self.pick(INDICES), self.pick(INDICES)
        if depth == 0:
            leaves = [*"nxymzij", *"nxij", f"u[{index}]", f"v[{index}]", f"A[{index}, {other}]", f"B[{index}][{other}]"]
            return self.pick([*leaves, *self.random.sample(NUMBERS, 5), "items[j % 3]", "body.mass", "body.weight"])
        a, b, p, q = (
            self.number(depth - 1),
            self.number(self.random.randrange(depth)),
            self.array(depth - 1),
            self.array(0),
        )
        operator = self.pick(OPERATORS)
        forms = [f"({a} {operator} {self.pick(['2', '3', '0.5', 'j']) if operator in ('**', '<<') else b})"] * 12
        forms += [f"(-{a})", f"(~{a})", f"(not {a})", f"({a} if {b} else 1)", f"({a} and {b})", f"(0 < {a} <= {b})"]
        forms += [
            f"{self.pick(['abs', 'int', 'float', 'round', 'bool'])}({a})",
            f"{self.pick(['min', 'max'])}({a}, {b})",
        ]
        forms += [
            f"math.{self.pick(['sqrt', 'exp', 'log', 'sin', 'tanh', 'floor', 'fabs'])}({a})",
            f"math.hypot({a}, {b})",
        ]
        forms += [f"np.{self.pick(['sqrt', 'exp', 'log', 'cos', 'tanh', 'abs', 'sign'])}({a})", f"np.power({a}, {b})"]
        forms += [f"np.dot({p}, {q})", f"({p} @ {q})", f"{p}.{self.pick(['sum', 'max', 'min', 'mean', 'argmax'])}()"]
        forms += [f"np.linalg.norm({p})", f"len({p})", f"sum({p})", f"{p}.shape[0]", self.pick(DRAWS.split())]
        forms += [f"pick({a})", f"pick({a}, scale={b})", f"bump(u, {index})", "fib(j)", "(body + body).mass"]
        forms += [
            f"sum(k * {a} for k in range(j) if k != 2)",
            f"({a} in items)",
            "np.dot(w[i:140:2], w[i + 1 : 141 : 2])",
        ]
        forms += [f"np.{self.pick(['any', 'all'])}({p} > {a})", f"{self.pick(['min', 'max'])}({p})"]
        forms += [f"np.linalg.det(A[j:, j:] * {a})", f"({p} * 1).flatten()[:1].item()", "items.index(items[0])"]
        forms += [f"math.atan2({a}, {b})", f"imported({a})", "(Side.LEFT == (Side.LEFT if i > j else Side.RIGHT))"]
        forms += ["sum([key * count for key, count in COUNTS.items()])", "np.linalg.slogdet(A).sign"]
        forms += [f"({a} * (0.3 + 1.1j)).{self.pick(['real', 'imag'])}", f"abs(({a} - 0.7j) ** 2 * {b})"]
        forms += [f"{{1: {a}, j: {b}}}[1]", f"(type({a}) is float)"]
        forms += [f"round({a}, {self.pick('025')})", f"np.round({a}, 1)", f"pow({a}, {self.pick(['2', 'j', '-1'])})"]
        forms += [f"({self.pick('xyz')} := {a})"] * 2 + [f"np.imag({a})", f"({a} * 1j).conjugate()", "float('inf')"]
        forms += [f"math.ceil({a})", f"({a} ** -2)", f"{self.pick(['sum', 'min', 'max'])}([{a}, {b}, x])"]
        forms += [f"{self.pick(['any', 'all'])}(k > {a} for k in items if k != 1)", f"Pair({a}, {b})[j % 2]"]
        forms += [f"Point({a}).{self.pick('xy')}", f"Heavy({a}).mass", "TOTALS[j][1]", f"{{k: {a} for k in (1, j)}}[1]"]
        forms += [f"isinstance({self.pick([a, 'body'])}, (float, Body))", "hasattr(body, 'mass')", f"len(tuple({p}))"]
        forms += [
            f"np.add.reduce({p})",
            f"np.float64({a}).astype(int)",
            "sum(k * h for k, h in itertools.product(u, v))",
        ]
        forms += [f"{self.pick(['min', 'max'])}({p}, key=lambda k: abs(k - {a}))", f"sorted(items, key=pick)[{index}]"]
        forms += [f"sum([k * {a} for k in {p}])", f"sum(map(pick, {p}))", f"next((k for k in u if k > {a}), 0)"]
        forms += [f"hushed({a}, {b})", f"hushed({p}, {a}).sum()", f"(first_above({p}, {a}) or 0)", "COUNTS.pop(i, 1)"]
        forms += [
            f"list({{i, j, 9}} - set(range({index})))[0]",
            f"COUNTS.setdefault(j, {a})",
            "np.unique([i, j, 1])[0]",
        ]
        forms += [f"({a} in {p})", f"({a} not in {{1, 2.5, -2}})", f"np.average({p}, weights=abs({q}))"]
        forms += [f"(lambda k, h={b}: k * h + G)({a})", f"np.linalg.norm({p}, 2)", f"np.random.permutation(6)[{index}]"]
        summary = self.pick(["sum", "max", "min", "mean", "argmax", "argmin", "count_nonzero", "linalg.norm"])
        forms += [f"np.{summary}({self.pick([p, f'[{a}, {b}]', f'{p}[:1]', f'{p} > {a}', 'range(j + 1)'])})"] * 4
        forms += [
            f"np.clip({a}, {self.pick(['-0.0', '0', b])}, 2)",
            f"((u[{index}] > 1) {self.pick(OPERATORS[:-3])} {a})",
        ]
        forms += [f"len(f'{{{a}!r:>{{j}}}} {{x:.3f}}' + '{{}}'.format({b}) + str(items[:2]))"] * ("'" not in a + b)
        return self.pick([*forms, "w[i:].sum()", "(w[j:] @ w[::-1][j:])", f"COUNTS.get(i, {a})", "COUNTS[0]"])

    def array(self, depth):
        index, key = self.pick(INDICES), self.pick(SLICES)
        if depth == 0:
            leaves = ["u", "v", "u", f"A[{index}]", f"A[:, {index}]", f"B[{index}, :]", "u[::-1]", "body.position"]
            return self.pick([*leaves * 3, "A", "B.T", f"u[{key}]", f"A[{key}, {index}]", f"A[{key}]", "u[:, None]"])
        p, q, a = (
            self.array(depth - 1),
            self.array(self.random.randrange(depth)),
            self.number(self.random.randrange(depth)),
        )
        forms = [f"({p} {self.pick(OPERATORS[:-3])} {self.pick([q, q, a])})"] * 8 + [f"({a} * {p})", f"({a} - {p})"]
        forms += [f"(-{p})", f"({p} ** {self.pick(['2', '3', '0.5'])})", f"abs({p})", f"(A @ {p})", f"{p}.dot(B)"]
        forms += [f"np.{self.pick(['sqrt', 'exp', 'sin', 'rint', 'copy', 'flip', 'cumsum'])}({p})", f"({p} @ B.T)"]
        forms += [
            f"np.{self.pick(['maximum', 'arctan2', 'power', 'multiply'])}({p}, {self.pick([q, a])})",
            f"{p}[{key}]",
        ]
        forms += [
            f"np.array([{a}, 1, 2, 3, x, 5])",
            f"np.array([{p}, {q}]).T",
            "np.zeros(6)",
            f"np.where({p} > 0, {q}, 0)",
        ]
        forms += [
            f"np.sum({p} * A, axis={self.pick([0, 1, -1])})",
            f"np.where({p} > {a}, {a}, {q})",
            f"np.where(({p} <= {q}) & ~({a} == {q}) | (v != {p}), {p}, {self.pick([q, a])})",
            "(A[:, :2] * u[:2]).sum(1)",
        ]
        joining, shape = (
            self.pick(["hstack", "vstack", "concatenate"]),
            self.pick(["6", "-1", "(2, 3)", "-1, 1", "1, 6"]),
        )
        forms += [f"np.{joining}(({p}, {q}))", f"np.{joining}([{p}, {q}])[:6]", f"{p}.reshape({shape})"]
        forms += [f"np.{self.pick(['array', 'asarray', 'zeros_like', 'ones_like', 'transpose', 'fabs'])}({p})"] * 2
        forms += [f"{p}.{self.pick(['copy', 'flatten', 'transpose'])}()", f"np.ones(({shape}), dtype=float)"]
        forms += [f"np.linalg.solve({self.pick(['A', 'B', 'A * (i - 2)'])}, {p})", f"np.linalg.inv(A + {p})"]
        forms += [f"np.linalg.cholesky(A @ A.T - {a})", f"np.random.rand({shape})", f"rng.random(({shape}))"]
        forms += [f"({p} {self.pick(OPERATORS[:-3])} [1, {a}, 3, 4, 5, 6])", f"np.maximum(({a},), {p})"]
        forms += [f"np.linspace({a}, x, 6)", f"np.full(6, {a})", f"np.tile({p}[:3], 2)", f"np.pad({p}[:4], 1)"]
        forms += [f"np.nan_to_num({p})", f"np.expand_dims({p}, 0)", f"np.matmul({p}, A)", f"np.isin({p}, {q})"]
        forms += [f"B[np.arange(6) - {index}, np.argsort({p})]"]
        finding = self.pick(["np.where({})[0]", "np.nonzero({})[-1]", "np.flatnonzero({})", "np.argwhere({})"])
        forms += [
            finding.format(f"{p} > {a}"),
            f"{p}[{q} > {a}]",
            f"np.extract({q} > 1, {p})",
            f"np.roll({p}, {index})",
        ]
        forms += [
            f"np.cross({p}[:3], {q}[3:])",
            f"np.outer(B[:, {index}], np.ravel({q})[:6])",
            f"np.clip({p}, {a}, 2.5)",
            f"np.eye({index})",
        ]
        summary, matrix = (
            self.pick(["sum", "max", "min", "mean", "linalg.norm"]),
            self.pick(["A", "B", "w.reshape(5, 6, 5)"]),
        )
        matrix = self.pick([matrix, matrix, "w.reshape(6, 25)", f"A[:, :2] * {a}", f"{p} + B", "A[:1]"])
        forms += [f"np.{summary}({matrix}, axis={self.pick([0, 1, -1, None])}{self.pick(['', ', keepdims=True'])})"] * 3
        forms += [f"{self.pick('AB')}[{self.picker()}{self.pick(['', f', {index}', f', {key}'])}]"] * 3
        forms += [f"A[{index}, {self.picker()}]", f"np.round({p}, {self.pick('02')})", f"sum([{p}, {q}])", f"(+{p})"]
        forms += [f"(A.T {self.pick('+*<')} {self.pick([p, 'B', 'B.T', a])})", f"(2 ** {p})", f"({p} @ np.arange(6))"]
        forms += [f"np.logical_and({p} > 0, {q} < 2)", f"np.zeros(({shape}), {self.pick(['int', 'bool', 'complex'])})"]
        forms += ["np.hstack((np.zeros((6, j)), A))", f"np.array([1, {index}], dtype=float)", f"np.sort({p})"]
        forms += [
            "np.random.randn(6)",
            "rng.integers(0, 9, 6)",
            "np.random.randint(3, size=(2, 3))",
            "rng.uniform(size=6)",
        ]
        forms += [f"np.r_[{a}, u[1:]]", f"np.mgrid[0:6, {index} : 2][0]", f"copy.deepcopy({p})"]
        forms += [f"np.arange({self.pick([index, f'{index}, 6', 'np.int8(6)'])})"]
        return self.pick([*forms, "rng.normal(size=6)", "np.random.rand(6)", f"body.push({p})", f"u[[{index}, 1]]"])

    def picker(self):
        forms = ["[0, i]", "[j, -1, j]", "u > 1", "u > 9", "np.where(v > 0)", "np.arange(6)[::-1]", "np.arange(j)"]
        return self.pick([*forms, "np.array([i, 7], dtype='u1')", "np.flatnonzero(u < 0)"])

    def simple(self):
        a, p = self.number(self.random.randint(0, 3)), self.array(self.random.randint(0, 2))
        index, other, key = self.pick(INDICES), self.pick(INDICES), self.pick(SLICES)
        name, sign = self.pick("nxymz"), self.pick(["=", "=", "=", "+=", "-=", "*=", "/="])
        array = self.pick(
            [f"A[{index}]", f"B[:, {index}]", f"u[{key}]", "v[:]", f"A[{key}, {key}]", "u[[0, i]]", "u[u > 1]"]
            + [f"{self.pick('ABv')}[{self.picker()}]", f"A[{self.picker()}, {self.pick([index, key])}]", "A[A > 1]"]
            + [f"A[..., {index}]", "u[slice(1, None)]"]
        )
        forms = [f"{name} {sign} {a}"] * 5 + [
            f"{self.pick('uv')}[{index}] {sign} {a}",
            f"A[{index}, {other}] {sign} {a}",
        ] * 2
        forms += [f"{array} {sign} {self.pick([a, p, p])}"] * 3 + [f"{self.pick('uv')} {sign} {p}", f"B[(i, j)] = {a}"]
        forms += [
            f"x, y = y, {a}",
            f"items.append({self.pick([a, a, p])})",
            f"items[j % 3] {sign} {a}",
            f"x, z = {p}[:2]",
        ]
        forms += [f"u[{key}] = u[{self.pick(SLICES)}]", f"np.add.at(u, [i, i, j], {a})", f"np.multiply(u, {a}, out=v)"]
        forms += [f"A[{index}].fill({a})", "np.random.shuffle(u)", f"items.insert(1, {a})", f"TOTALS[i][0] += {a}"]
        forms += [
            f"body.mass {sign} {a}",
            f"body.drag = {a}",
            f"COUNTS[j] = {a}",
            f"u[i], u[j] = u[j], {a}",
            f"fresh = {a}",
        ]
        forms += [f"items += [{a}, 2]; del items[{index}]", f"items.extend((x, {a})); z = items.pop()", f"fresh = {p}"]
        matrix = self.pick(["A", f"A[{key}]", f"A[:, {key}]", "A[i : i + 1]", "B"])
        forms += [f"{matrix} {sign} {matrix} * 0.5 - {p}", f"kept.append(({p} * 2 - {matrix}) / A[:, :1])"] * 2
        forms += [f"{self.pick('AB')}[{index}, 1:4] = {a}, x, 2"]
        forms += [f"fresh = {p}", f"kept.append({p})", f"kept.append({p})", f"kept.append({a})"]
        return self.pick(
            [*forms, f"z = [{a} for k in items[:3]][-1]", "assert i < 5 or j < 3", f"body = Body({a}, {p})"]
        )

    def statement(self, space):
        while True:
            line, before = self.simple(), dict(space)
            try:
                with warnings.catch_warnings(action="error" if self.random.random() < 0.9 else "ignore"):
                    exec(line, space)
                if all(np.ndim(space[name]) == 0 for name in "nxymz") and space["u"].shape == space["v"].shape == (6,):
                    return line
            except Exception:
                if self.random.random() < 0.02:
                    return line
            space.update(before)

    def block(self, space, depth, size):
        lines = []
        for _ in range(self.random.randint(1, size)):
            chance, inner = self.random.random(), []
            if chance < 0.3 and depth:
                inner = [f"    {line}" for line in self.block(space, depth - 1, 3)]
            if not inner:
                lines.append(self.statement(space))
            elif chance < 0.15:
                ending = self.pick(["pass", "pass", "pass", "continue", "break", "show(i, x)", "return x"])
                lines += [f"if {self.pick(['i == 4', 'j % 2', 'i > j', 'u[j] > 0'])}:", *inner, f"    {ending}"]
                lines += self.pick([[], ["else:", f"    {self.statement(space)}"]])
            else:
                head = [
                    "for j in range(i):",
                    "for j in range(4, -1, -2):",
                    "for j, z in enumerate(u):",
                    "for j in (1, 2):",
                ]
                head += ["for j, (x, z) in enumerate(zip(v, items)):", "for j in np.arange(3):", "try:"]
                lines += [head := self.pick(head), *inner]
                closing = ["except ArithmeticError:", "finally:"] if head == "try:" else ["else:", ""]
                lines += [closer, "    n += 1"] if (closer := self.pick(closing)) else []
        return lines

    def program(self):
        space = {"np": np, "i": 3, "j": 2}
        exec(f"{self.prelude}\n{VARIABLES} = state()", space)
        body = self.block(space, 2, 6)
        heads = [["for i in range(6):"]] * 3 + [["i = -1", "while i < 5 and rng.random() < 2:", "    i += 1"]]
        heads += [["for i, m in enumerate(np.arange(6, dtype='i4')):"], ["for i in (k for k in [0, 5, 3, 4]):"]]
        loop = [f"{VARIABLES} = state()", "j = 1", "try:", *[f"    {line}" for line in self.pick(heads)]]
        loop += [f"        {line}" for line in body] + ["except Exception as error:", "    caught(error)"]
        loop += [
            f"show({VARIABLES}, i, j, G, COUNTS, TOTALS, kept)",
            "show(own.random(), np.random.randn(), rng.random(), random.gauss(0, 1))",
            "show(fresh)",
        ]
        if self.random.random() < 0.7:
            loop = ["def work():", *[f"    {line}" for line in loop], "show(work(), G, COUNTS, kept, rng.random())"]
        else:
            loop = [line.replace("return x", "break") for line in loop]
        return self.prelude + "\n".join(loop) + "\n"


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 3 * COUNT))
def test_a_generated_loop_does_the_same(seed, monkeypatch):
    vary_native_code(seed, monkeypatch)
    program, action = Writer(seed).program(), ("always", "always", "ignore", "default", "error")[seed % 5]
    with xp.config(compile="auto" if seed % 3 else "never"):
        compare(program, action, with_loops=seed % 7 > 1, with_passages=seed % 2 or seed % 7 <= 1)


def test_most_generated_loops_run_in_the_machine():
    with xp.config(compile="never"):
        found = [compare(Writer(seed).program(), "ignore") for seed in range(30)]
    assert sum(any(site.hits > 1 for site in source.sites.values() if is_loop(site)) for source in found) >= 15
