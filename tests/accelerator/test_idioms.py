"""Single statements of everyday Python in a loop, each of which is also undone once."""

import textwrap

import pytest

import arrayx as xp
from tests.accelerator.comparing import compare, is_loop

PROGRAM = """
import bisect, copy, copyreg, functools, heapq, itertools, operator, statistics, sys
from functools import partial
from operator import attrgetter, itemgetter
def f(x, y=2.0, *more, z=0):
    log.append(x)
    return x * y + z + len(more)
def pairs(n):
    for k in range(n):
        log.append(k)
        yield k * 0.5
class Body:
    def __init__(self, x):
        self.x, self.path = x, [x]
    def __len__(self):
        return len(self.path)
    def __setitem__(self, key, value):
        self.path[key] = value
    @property
    def twice(self):
        return 2 * self.x
    @twice.setter
    def twice(self, value):
        log.append(value)
        self.x = value / 2
    fixed = property(lambda self: 1)
class Equal(Body):
    def __eq__(self, other):
        log.append("eq")
        return True
    def __hash__(self):
        return 1
class Odd(Body):
    def __len__(self):
        return self.x
    def __deepcopy__(self, memo):
        return 7
    def __getstate__(self):
        return {{"x": -1}}
class Table(dict):
    def __setitem__(self, key, value):
        log.append(key)
    def __iter__(self):
        return iter("q")
log, scaled, product = [], partial(f, y=3.0), partial(np.dot, np.eye(3))
shifted, nested = partial(f, 1.5, 2, z=1), partial(partial(f, z=4), 2.0)
def work(a, l, d, points, bodies, b, c, marks):
    t = u = v = 0
    try:
        for i in range(24):
{statement}
            if i == 17:
                sys.getrecursionlimit()
    except Exception as error:
        caught(error)
    show(t, u, v, a, l, d, points, bodies, b, c, [*marks.values()], log, i)
bodies = [Body(k * 7 % 5 + k / 100) for k in range(30)]
bodies[3].friend, bodies[3].table = bodies[4], {{"k": (np.ones(2), bodies[4].path), 2: None}}
points = [(1.0, 4.0), (3.0, 2.0), (0.5, 2.0)]
work(np.arange(1.0, 4), [3.0, 1.0, 2.0], {{"a": 1.0, "b": 2.0}}, points, bodies, bodies[3], copy.copy(bodies[5]), {{}})
"""

COMPILED = """
t += scaled(i) + scaled(i, y=1) + shifted(i, i) + nested(y=i)
t = product(a * i)
t, *u = l
*t, u, v = a * i
t, *u, v = i, 2, 3
t, u = *l[:1], i
for t, *u in points: v += t
for t, *u in zip(l, l): v += t
t, u = zip(*points)
t, u, v = map(float, a)
t, u, v = (x * i for x in a)
t, u, v = range(i, i + 3)
t, u = d.values()
(t, u), v = d.items()
t, u = "ab"
t, u, v = pairs(3)
w: float
l += [i, i, i]; del l[-2:], l[0]
l += [i, i]; del l[:1]
match i % 4:\\n    case 0: t += 1\\n    case 1 | 2 if i > 8: u += 1\\n    case _: v += 1
match None if i % 2 else "a":\\n    case None: t += 1\\n    case "a": continue\\nu += 1
t += functools.reduce(operator.add, l) + functools.reduce(f, l, i)
t = functools.reduce(operator.mul, [a, a, i]) + operator.sub(i, 1) + operator.truediv(i, 2)
t = sum(map(operator.mul, l, a))
t = list(map(f, l, a, range(2)))
t = list(map(lambda x, y: x - y, l, l[1:]))
t = sorted(points, key=itemgetter(1), reverse=True)
t = min(bodies, key=operator.attrgetter("x")); t.x += 1
t = sorted((x * i for x in l), key=abs)
t += max(pairs(3), key=f) + min(zip(pairs(2), l), key=lambda pair: f(-pair[1]))[0]
w = [3, 1]; t += min(w, key=lambda x: (len(w) < 4 and w.append(-len(w))) or x)
l.append(i * 7 % 5); l.sort(key=lambda x: (x - i) ** 2 + len(l))
bodies[i].x *= -1; bodies.sort(key=attrgetter("x"), reverse=True)
t = [*itertools.islice(l, 2)], [*itertools.pairwise(l)], [*itertools.combinations_with_replacement(l, 2)]
t = dict(zip("ab", l), c=i), dict(d), dict(points), dict((x, i) for x in l)
t = {**d, "a": i, **{"c": 1}}
d.update({i: 1}, a=i); d.update([("b", i)]); d.update(d)
t = statistics.mean(l) + statistics.stdev(l) + heapq.nsmallest(2, l)[1]
t = np.fromiter((x * i for x in l), float)
t = np.finfo(float).eps * np.finfo(a.dtype).max + np.iinfo("i1").max + a.nbytes + a.itemsize
t = np.nanvar(a / 2) + np.nanstd(a)
bisect.insort(points, (i % 3, 0.0)); bisect.insort_left(points, (i % 3, 0))
b.path.append(i); t += len(b)
b[-1] = i
b.twice += i
t = bodies[i] in bodies[10:], b not in tuple(bodies)
bodies.remove(bodies[i % 3]); l.append(i); l.remove(l[1])
marks[bodies[i % 5]] = marks.get(bodies[i % 5], 0) + i; t += marks[bodies[0]] + (b in marks)
marks.setdefault(bodies[i], []).append(i); marks.pop(bodies[i - 2], None)
t = len({bodies[0]: 1, bodies[i]: 2})
t = [0, 2**53 + 1, 1.5, i, float(i)].index(i + 0.0), [2.0**53, 2**53 + 1].index(2**53 + 1), (1, 2.0) in [(1.0, 2)]
t = copy.copy(b); u = t.path is b.path; t.x += i; v += t.x + b.x
t = copy.deepcopy(b); u = t.table["k"][1] is t.friend.path, t.friend is b.friend; t.path.append(i)
t = copy.deepcopy([d, b, b]); u = t[1] is t[2]; v = copy.copy(l), copy.copy(d)
c.x += i; t += c.x; c.path = [t]
""".strip().splitlines()

# CPython must get these, from some iteration on.
HANDED_BACK = """
t, *u, v = l[: 3 - i // 8]
t, u = range(2 + i // 20)
t, u = range(2 + i // 20 * 10**12)
t, u = pairs(2 + i // 20)
t, u = (f(x) for x in range(2 + i // 20 * 3))
t, u = {1: 2, 3: 4} if i < 20 else 5
w = l if i < 20 else a; del w[3:]
match a if i == 20 else i:\\n    case 1: t += 1
match points[0]:\\n    case x, y: t += x
t = functools.reduce(f, l[: 20 - i])
t = scaled(i, 1) if i > 20 else 0
t = list(map(lambda x: x, l, l)) if i > 20 else 0
t = sorted(points if i < 20 else l, key=itemgetter(1))
t = min(bodies, key=attrgetter("path.x" if i > 20 else "x"))
l.sort(key=lambda x: i > 20 and l.append(1) or -x)
l.sort(key=lambda x: 1 / (i - 20) * x)
w = l if i < 20 else a; w.sort(key=abs)
t = {**(d if i < 20 else points)}
t = {**(d if i < 20 else Table(q=1))}, dict(Table(q=2) if i > 20 else d)
dict.update(Table() if i > 20 else d, a=i)
d.update([(i, 1), (1, 2, 3)] if i > 20 else {})
t = np.fromiter((np.add(a, 1, out=a) for _ in l), (float, 3))
t = max(l, key=abs, reverse=True) if i > 20 else min(l[: 19 - i], key=abs)
u = u or {1, 2}\nfor x in u: i > 20 and u.add(9)
u = u or {1, 2}\nfor k, x in enumerate(u): i > 20 and u.add(9)
t = np.iinfo(float if i > 20 else int).max
t = len(Odd(20 - i))
t = len(Odd(1 if i < 20 else 1.5))
b[i // 20] = i
b.twice = 1 / (i - 20)
if i > 20: b.fixed = 2
t = (Equal(1) if i > 20 else b) in bodies
bodies.remove(b if i > 20 else bodies[0])
marks[Equal(i) if i > 20 else i] = i
t = copy.deepcopy(Odd(i) if i > 20 else b), copy.copy(Odd(i) if i > 19 else b)
b.me = b if i > 20 else None; t = copy.deepcopy(b); u = t.me is t; t = b.me = None
b.__deepcopy__ = len if i > 20 else None; t = copy.deepcopy(b); t = b.__deepcopy__ = type(t).__name__
if i == 20: copyreg.pickle(Body, lambda x: (int, ()))\\nt = copy.copy(b); i == 23 and copyreg.dispatch_table.pop(Body)
if i == 20: del c.x\\nt += c.x
if i == 9: c.__dict__.update({1: 2, "x": 5}); c.__dict__.pop(1)\\nt += c.x
""".strip().splitlines()


def main_loop(statement, compiling):
    text = PROGRAM.format(statement=textwrap.indent(statement.replace("\\n", "\n"), " " * 12))
    with xp.config(compile=compiling):
        source = compare(text)
    loops = {source.survey.spots[number].node.lineno: site for number, site in source.sites.items() if is_loop(site)}
    return loops[text.splitlines().index("        for i in range(24):") + 1]


@pytest.mark.parametrize("compiling", ["never", "auto"])
@pytest.mark.parametrize("statement", COMPILED)
def test_an_idiom_stays_in_the_machine(statement, compiling):
    loop = main_loop(statement, compiling)
    assert loop.hits >= 21, loop.reason


@pytest.mark.parametrize("compiling", ["never", "auto"])
@pytest.mark.parametrize("statement", HANDED_BACK)
def test_an_odd_use_of_an_idiom_does_the_same(statement, compiling):
    assert main_loop(statement, compiling).hits < 23


@pytest.mark.parametrize("use", ["total += alias.count", "alias.count += 1", "total += getattr(alias, 'count')"])
def test_an_object_whose_dictionary_is_that_of_its_module(use):
    text = f"""
        class Alias:
            pass
        alias, count, total = Alias(), 0, 0
        alias.__dict__ = globals()
        for i in range(30):
            count += i
            {use}
        show(count, total)
    """
    assert any(site.reason == "it uses the dictionary of a module" for site in compare(text).sites.values())


KINDS = """
import collections, copy
class Plain:
    scale = 2.0
    def __init__(self, x):
        self.x = x
    def value(self, by):
        return self.x * by
class Derived(Plain):
    def value(self, by):
        return -self.x
class Slotted:
    __slots__ = "w", "x", "scale"
    def __init__(self, x):
        self.x, self.scale = x, 3.0
    value = Plain.value
class Both(Slotted):
    pass
class Named(collections.namedtuple("Named", "scale x", defaults=[0])):
    value = Plain.value
def work(items):
    total = 0.0
    try:
        for item in items:
            total += item.value(2.0) + item.x * item.scale
    except Exception as error:
        caught(error)
    show(total)
"""
MAKERS = ["Plain(x)", "copy.copy(Plain(x))", "copy.deepcopy(Plain(x))", "Slotted(x)", "Both(x)", "Named(1.0, x)"]
CHANGES = [
    "pass",
    "late.value = abs",
    "vars(late)['value'] = abs",
    "late.__dict__ = {'x': 1, 'value': abs}",
    "late.__dict__ = Derived(5.0).__dict__",
    "late.scale = 7",
    "del late.x",
    "late.__class__ = Derived",
    "items[40] = Derived(1.0)",
    "items[40] = tuple.__new__(Named, [1.0])",
    "[setattr(late, f'a{k}', k) for k in range(40)]; late.value = abs",
    "type(late).value = lambda self, by: 1.0",
    "type(late).x = property(lambda self: 4.0)",
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("maker", MAKERS)
def test_attributes_and_methods_are_found_wherever_they_lie(maker, change):
    use = f"""
        items = [{maker} for x in np.arange(50.0).tolist()]
        work(items)
        late = items[40]
        try:
            {change}
        except (AttributeError, TypeError):
            pass
        work(items)
    """
    with xp.config(compile="auto"):
        source = compare(KINDS + textwrap.dedent(use))
    assert max([site.hits for site in source.sites.values() if is_loop(site)]) >= 80
