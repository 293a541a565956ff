"""Generated loops that are long enough for batches: over every kind of iterable, and with writes that are undone."""

import random

import pytest

import arrayx as xp
from tests.accelerator.comparing import compare, is_loop, vary_native_code
from tests.accelerator.test_generated_programs import COUNT, FIRST

PRELUDE = """
import itertools
def state(n):
    np.random.seed(n)
    large = np.arange(150_000.0)  # too large for the journal to take whole
    frozen = large[5:]
    frozen.flags.writeable = False
    arrays = np.arange(n) * 0.5, np.arange(3 * n, dtype={dtype!r}).reshape(n, 3), large, frozen
    return *arrays, [k * 1.5 for k in range(n + {longer})], tuple(range(300, 300 + n)), np.zeros(9 * n, {target!r})
def same(value):
    return value
"""
VARIABLES = "a, M, large, frozen, items, fixed, small"
SOURCES = """a a[::-1] a[::2] M[:,1] a.astype('>f8') a.astype(object) items items items fixed range(n) range(n,0,-2)
    range(2**60,2**60+n) reversed(a) reversed(items) reversed(fixed) reversed(range(n)) iter(items) same(items) shared
    same(shared) list(a) large[:n] small[:n] dict.fromkeys(fixed) reversed([]) ((k+1)for(k)in(a))
    a.flat M.flat M.T.flat"""
STATEMENTS = [
    *["t += x", "t = t * 0.5 + y", "kept.append(x)", "kept.append((k, y))", "t += np.random.rand()", "x = x * 2"],
    *["a[(k + 1) % n] += 1", "a[-1 - k % n] = k", "items[(k + 2) % len(items)] = k", "M[(k + 1) % n, 1] += 1"],
    *["large[k] += 1; large[k] *= 2", "large[-1 - k] += k", "large[8 * k] -= 1", "large[k * k % 150_000] += 1"],
    *[
        "large[9 * n - 3 * k] += 1",
        "small[k] += 1",
        "small[-1 - k] += 1",
        "small[::-3][k % n] += 1",
        "t += a[5 - k % n]",
    ],
    *["(frozen if k == late else large)[k + 9] += 1", "large.view('c16')[k] += 1j", "large[1:-1].view('c16')[k] += 1"],
    *["new = np.zeros(4); new[k % 4] += k; t += new.sum()", "t += items[(late - k) // 20]", "t += same(k)"],
]
LATE = [
    *["break", "continue", "show(k, t)", "t += 1 // 0", "t += np.float64(1) / 0", "items.append(7.0)", "items.pop()"],
    *["del items[0]", "items.clear()", "items.reverse()", "t = 2**70", "next(shared, 0)", "a = a * 2", "t = [t][0]"],
    *["t += a[n]", "t += a[-n - 1]", "return t"],
]


def head(pick):
    """The lines that begin the loop, and give `x` and `y` their numbers."""
    first, second = pick(SOURCES.split()), pick(SOURCES.split())
    start = pick(["", ", 1", ", -5", ", 2**52 - 9", ", 2**63 - 9"])
    return pick(
        [
            [f"for x in {first}:"],
            [f"for y, x in enumerate({first}{start}):"],
            [f"for x, y in zip({first}, {second}{pick(['', '', '', ', strict=True'])}):"],
            [f"for j, (x, y) in enumerate(zip({first}, {second})):"],
            [f"for (j, x), [y] in zip(enumerate({first}), zip({second})):"],
            [f"for pair in zip({first}, {second}):", "    x, y = pair"],
            [f"for x, items[0] in zip({first}, {second}):"],
            [f"pairs = enumerate({first})", f"for y, x in {pick(['pairs', 'same(pairs)'])}:"],
            [f"for x, y in zip(*[iter({first})] * 2):"],
            [f"for x, y, j in {pick(['M', 'M.tolist()', '[*M[:late], fixed]'])}:"],
            [f"for x, y in itertools.{pick(['product(a[:9], range(n))', 'combinations(items[:40], 2)'])}:"],
            [f"for j, (x, y) in {pick(['enumerate(', 'zip(a, '])}np.ndindex(n // 2, 17)):"],
            [f"for (j, y), x in np.ndenumerate({pick(['M', 'M', 'M.T', 'M[::2]', 'M[:0]'])}):"],
            [f"pairs = {pick(['np.ndenumerate(a)', 'np.ndindex(n, 2)'])}", "for j, x in same(pairs):"],
            ["for row in M:", "    x = row[0]", "    row[2] += 1"],
            ["while k < n:"],
            ["while np.random.rand() < 0.99 and k < n:"],
            ["while k < n and items.pop() > 30:"],
            ["while a[k + 1] >= 0:"],
            ["while True:", "    if k >= n:", "        break"],
        ]
    )


def program(seed):
    chooser = random.Random(seed)
    pick = chooser.choice
    body = chooser.sample(STATEMENTS, chooser.randint(1, 4))
    for _ in range(pick([0, 1, 1, 2])):
        body.insert(chooser.randint(0, len(body)), f"if {pick(['k == late', 'k % late == 0'])}: {pick(LATE)}")
    loop = [*head(pick), "    k += 1", *[f"    {line}" for line in body], *pick([[], [], ["else:", "    t = -t"]])]
    lines = [f"{VARIABLES} = state(n)", "shared, pairs = iter(items), iter(())", "k, t, x, y, kept = 0, 0.0, 1, 2, []"]
    lines += ["try:", *[f"    {line}" for line in loop], "except Exception as error:", "    caught(error)"]
    lines += [f"show({VARIABLES}, k, t, x, y, kept, np.random.rand(), next(shared, None), next(pairs, None))"]
    calls = [(chooser.randint(40, 160), chooser.randint(15, 90)) for _ in range(3)]
    if chooser.random() < 0.7:
        lines = ["def work(n, late):", *[f"    {line}" for line in lines], *[f"show(work{call})" for call in calls]]
    else:
        lines = [f"n, late = {calls[0]}", *[line.replace("return t", "break") for line in lines]]
    dtypes = {"dtype": pick(["f8", "i4", "f4"]), "target": pick(["f8", "u1", "i2", "c16"])}
    return PRELUDE.format(longer=pick([0, 5, -5]), **dtypes) + "\n".join(lines) + "\n"


@pytest.mark.parametrize("seed", range(FIRST, FIRST + 3 * COUNT))
def test_a_long_generated_loop_does_the_same(seed, monkeypatch):
    vary_native_code(seed, monkeypatch)
    with xp.config(compile="auto" if seed % 5 else "never"):
        compare(program(seed), with_passages=True)


@pytest.mark.parametrize(
    "line",
    [
        "for x in a:",
        "for x in reversed(items):",
        "for k, x in enumerate(items, 1):",
        "for k, (x, y) in enumerate(zip(a, range(400))):",
        "for x, y in itertools.permutations(range(21), 2):",
        "for k, x in np.ndenumerate(a):",
        "for x in a.flat:",
        "while t < 400:",
    ],
)
def test_a_loop_goes_on_to_its_next_iteration_by_itself(line):
    """Only a batch takes the branch past its first induction."""
    with xp.config(compile="never"):
        source = compare(f"import itertools\na, items, t = np.ones(400), [1] * 400, 0\n{line}\n    t += 1\nshow(t)")
    (code,) = [site.runner.code for site in source.sites.values() if is_loop(site)]
    first = [each.name for each in code.listing].index("next_in_range")
    assert code.history(first)[2]
