"""Statements whose parts have effects on one another, so that the order in which they are evaluated shows."""

import textwrap

import pytest

import arrayx as xp
from tests.accelerator.comparing import compare, compare_in_each_tier

PROGRAM = """
import math, functools, operator, itertools, copy
log = []
COUNT = 1
ARRAY = np.ones(3)
LIST = [1, 2, 3]
vector = np.zeros(2)
box = [0]
single = np.zeros(1)
def count(x=None):
    global COUNT
    COUNT += 1
    log.append(COUNT)
    return COUNT if x is None else x
def rebind(x=0):
    global ARRAY, LIST, chosen
    ARRAY = ARRAY + 1
    LIST = LIST + [COUNT]
    chosen = negated if chosen is same else same
    return x
def same(x):
    return x
def negated(x):
    return -x
chosen = same
def rebind_itself(x):
    global fickle
    fickle = negated
    return x
fickle = rebind_itself
def reset():
    global fickle
    fickle = rebind_itself
def same_vector(k=0):
    vector[:] += 1
    return vector
def same_list(k=0):
    box[0] = (box[0] * 7 + 3) % 11
    return box
def same_single(k=0):
    single[0] = (single[0] * 7 + 3) % 11
    return single
def counts(k):
    for j in range(k):
        yield count()
def grow(l, x=0):
    l.append(len(l))
    return x
def change(a):
    a += 1
    return 1.0
class Thing:
    def __init__(self):
        self.v = 1.0
        self.l = [1.0]
        self.a = np.ones(2)
    def up(self):
        self.v += 1
        self.l = [self.v]
        self.a = self.a * 2
        return 1
    tick = property(lambda self: count())
    def __add__(self, k):
        return rebind(k)
    def __getitem__(self, k):
        return count()
    def first(self, x):
        self.m = negated
        return x
def work(a, l, d, thing):
    t = u = 0
    for i in range(14):
STATEMENT
        log.append(copy.deepcopy(t))
    show(t, u, a, l, d, thing.v, thing.l, thing.a, log, COUNT, ARRAY, LIST, vector)
work(np.arange(1.0, 4), [3.0, 1.0, 2.0], {"a": 1.0, "b": 2.0}, Thing())
"""

STATEMENTS = """
t = COUNT + count() + COUNT
t = [COUNT, count(), COUNT]
t = {COUNT: count(), count(): COUNT}
t = {count(): count() for _ in range(2)}
t = {**{COUNT: count()}, COUNT: count(), **{count(): COUNT}}
t = COUNT < count() < COUNT + 5
t = f"{COUNT}{count()}{COUNT}"
t = f"{COUNT:{count() % 5}}"
t = ARRAY[rebind()]
ARRAY[rebind()] = i
ARRAY[0] += rebind(1)
LIST[rebind()] += 1
t = ARRAY + rebind(1)
t = chosen(rebind(1))
t = chosen(*[rebind(1)])
t = list(map(chosen, [rebind(1), 2]))
reset(); t = list(map(fickle, l))
reset(); t = sorted(l, key=fickle)
reset(); t = min(l, key=fickle)
reset(); t = sum(map(fickle, l))
thing.m = thing.first; t = list(map(thing.m, l)); thing.m = 0
t = thing.v + thing.up() + thing.v
thing.v += thing.up()
thing.l[0] += thing.up()
thing.a += thing.up()
thing.a[0] = thing.up()
t = a * 2 + change(a)
t = a + change(a)
t = (a * 2) * change(a) + a
t = a[0] + change(a)
t = a[:2] * change(a)
t = np.dot(a * 1.0, a * change(a))
t = sum(same_vector() for _ in range(3))
t = sum([same_vector() for _ in range(3)])
t = sum((0.5 if j == 0 else same_vector()) for j in range(3))
t = sum((1j if j == 0 else same_vector()) for j in range(3))
t = sum((same_vector() for _ in range(3)), 0.0)
t = sum(map(same_vector, range(3)))
t = math.prod(same_vector() for _ in range(3))
t = math.fsum(same_single()[0] for _ in range(3))
t = math.fsum(same_single().reshape(()) for _ in range(3))
t = np.fromiter((count() for _ in range(3)), float)
t = np.fromiter((count() for _ in range(3)), float, 2)
t = np.fromiter((same_single().reshape(()) for _ in range(3)), float)
t = [type(x) is set for _, x in np.ndenumerate({i, 2})]
t = max([5] if j == 0 else same_list() for j in range(4))
t = min(5.0 if j == 0 else same_single() for j in range(4))
t = max((j % 2, same_list()) if j else (1, [5]) for j in range(4))
t = np.array([same_vector() for _ in range(3)])
t = list(zip(counts(2), counts(3)))
t = [x for x in zip(counts(3), counts(2))]
t = [(x, y) for x, y in zip(counts(3), counts(2))]
t = [x for x, y in zip(counts(2), range(count() % 3 + 1))]
t = [(k, x, count()) for k, x in enumerate(counts(2))]
t = any(count() % 3 == 0 for _ in range(4))
t = next(x for x in counts(5) if x % 3 == 0)
t = count() + 1 in [count() for _ in range(2)]
t = count() + 1 in (count() for _ in range(3))
t = count() + 1 in counts(3)
t = list(filter(lambda x: count() % 2, counts(3)))
t = list(itertools.islice(counts(5), 2))
t = list(itertools.chain(counts(1), counts(2)))
t = list(itertools.product(counts(2), counts(2)))
t = dict((count(), count()) for _ in range(2))
t = sorted(counts(3), key=lambda x: -count())
t = sorted(l, key=lambda x: grow(l, x)); del l[3:]
t = [grow(l, x) for x in l[:]]; del l[3:]
t = [x for x in l if len(l) < 6 and grow(l, 1)]; del l[3:]
t = len(l) + grow(l) + len(l); del l[3:]
t = l + [grow(l)]; del l[3:]
t = [*l, grow(l), *l]; del l[3:]
t = (*l, grow(l)); del l[3:]
t = max(*l, grow(l, 0)); del l[3:]
l.extend(x for x in l if len(l) < 6); t = l[:]; del l[3:]
l += [grow(l)]; t = l[:]; del l[3:]
l[count() % 3], l[count() % 3] = count(), count()
u = l[u % 3] = count()
u, l[u % 3] = count(), count()
l[u % 3], u = count(), count()
u, *t = counts(3)
d[count() % 2] = count()
t = d.get(count(), count())
t = d.setdefault(count() % 3, count())
t = range(count(), count() + 2)[0]
t = [j for j in range(COUNT, count() + 2)]
t = (lambda x, y=COUNT: x + y)(count())
t = same(x=count()) + pow(exp=count() % 3, base=count())
t = count() if count() % 2 else -count()
t = count() % 2 and count() or count()
t = a[count() % 2 : count() % 2 + 2].sum()
assert count(), count()
t = functools.reduce(lambda x, y: x + count() * y, [count(), count(), count()], count())
t = functools.reduce(operator.add, [same_vector(), same_vector()])
match count()%3:\\n    case 0 if count()%2: t=1\\n    case 0|1 if count(): t=2
for x in a: t += x; change(a)
for x, y in zip(a, a[1:]): t += x * y; change(a)
for x in LIST[:3]: t += rebind(x)
for k, x in enumerate(l, count()): t += k
t = a.copy(); a, t = t, a; change(t)
t = np.where(a > count() % 3, a * 2, change(a))
t = a @ a + change(a) + a @ a
t = np.sum(a * a) * change(a)
t = -a + change(a)
t = [a * 2, change(a)][0]
t = same(a * 2) + change(a)
t = COUNT + thing.tick + COUNT
t = COUNT * 2 + thing[0] * COUNT
t = ARRAY + (thing + 1)
ARRAY[0] += thing + 1
t = [COUNT, thing.tick]
before = COUNT; t = before if COUNT < thing.tick else 0
t = min([rebind(1), 2], key=chosen)
t = sorted([rebind(1), 2], key=chosen)
t = max((count() % 5 for _ in range(4)), key=lambda x: x * count() % 7)
t = max(range(3), key=lambda j: count() % 3)
t = min(map(lambda j: count() % 4, l), key=functools.partial(operator.mul, -1))
""".strip().splitlines()


@pytest.mark.parametrize("statement", STATEMENTS)
def test_its_parts_are_evaluated_in_pythons_order(statement):
    text = PROGRAM.replace("STATEMENT", textwrap.indent(statement.replace("\\n", "\n"), " " * 8))
    with xp.config(compile="never"):
        compare(text)
    with xp.config(compile="auto"):
        compare_in_each_tier(text, "always")
