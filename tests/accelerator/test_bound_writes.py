"""Under `run --device`, a write that is compiled does what the same write does when it is recorded."""

import ast
import random
import textwrap
import warnings
from functools import partial

import numpy
import pytest

import arrayx as xp
import arrayx.numpy as np
from arrayx._accelerator import sources
from tests.helpers import DEVICES, RUN, needs_gpu, run_files

PRELUDE = """
values = numpy.random.default_rng(0).random((3, 12, 14)) * 8 + 1
a, b = np.array(values[0]), np.array(values[1])
single, whole = np.array(values[2], dtype=np.float32), np.array(values[2].astype(int))
waves, row, s, n = np.array(values[0] + 1j * values[1]), np.array(values[1, 0]), 0.5, 2
"""


@pytest.fixture(params=[name for name in DEVICES if not name.startswith("xla")])
def place(request):
    """`run` gives sites only to programs on a GPU. On `cpu` they work too, while no warning is wanted."""
    with xp.default_device(request.param), numpy.errstate(all="ignore"):
        yield request.param


def outcome(code, given):
    names, seen = {"np": np, "numpy": numpy, "xp": xp, **given}, []
    names["show"] = lambda *values: seen.append([repr(numpy.asarray(x).tolist()) for x in values])
    with warnings.catch_warnings(record=True, action="always") as heard:
        try:
            exec(code, names)
        except Exception as error:
            seen.append(repr(error))
    names["show"](*[value for _, value in sorted(names.items()) if isinstance(value, xp.Array)])
    return seen, [str(warning.message) for warning in heard]


def bound_runs(text, **given):
    """Assert that nothing differs. Returns how many writes were bound."""
    text = PRELUDE + textwrap.dedent(text)
    original = compile(text, "<writes>", "exec")
    code = sources.with_sites(original, partial(ast.parse, text), is_drop_in=True)
    try:
        assert outcome(code, given) == outcome(original, given), text
    finally:
        (source,) = sources.by_file.pop("<writes>")
    assert not [site.reason for site in source.sites.values() if "the compiler failed" in (site.reason or "")], text
    return sum(site.hits for site in source.sites.values())


def repeated(statements):
    return "for i in range(1, 6):\n" + textwrap.indent(statements.replace("; ", "\n"), "    ")


@pytest.mark.parametrize(
    "statement",
    [
        "a[1:-1, 1:-1] = s**2 * (b[2:, 1:-1] + b[:-2, 1:-1]) / (2 * s) - abs(-b[1:-1, 2:]) ** 1.5",
        "a[0] = a[-1]",
        "a[i, :] = i",
        "whole[i] = 2.75 * i",
        "a[i] += row * s",
        "a[i, : i + 1] *= b[: i + 1, i]",
        "a[numpy.int64(i), ::-1] = np.where(row > 4, np.sqrt(row), np.maximum(b[i], np.sqrt(s)))",
        "a[1:] = a[1:] * a[1:] + row",
        "a[1:, :] = b[1:, None, 3] * row[None]",
        "single[1:] = a[1:] * numpy.float64(s) + whole[1:]",
        "whole[1:] = a[1:] * 3",
        "whole[1:] //= n",
        "waves[:, 0] = 2j * a[:, 1] - waves[:, 2]",
        "a.T[1:][i] = b.T[len(b) - i] / b.shape[0]",
        "old = a.copy(); a[1:] = old[:-1] + 1; show(old)",
        "before = a * 2; a[i] = b[i]; show(before)",
        "b = b * 1.5; a[i] = b[i]",
        "a, b = b, a; a[2:] = b[:-2] * 2",
        "b = b.astype([np.float32, np.int16][i % 2]); a[1:] = b[1:] * 3",
        "b = b[::-1]; a[1:] = b[1:] - i",
    ],
)
def test_each_run_is_bound(place, statement):
    assert bound_runs(repeated(statement)) == 5


@pytest.mark.parametrize("statement", ["s = i if i % 2 else i / 3; single[1:] *= s", "a[1:] = b[1:] ** (i / 2)"])
def test_a_scalar_may_change_its_type_and_an_exponent_its_value(place, statement):
    assert bound_runs(repeated(statement)) >= 3


@pytest.mark.parametrize(
    "statement",
    [
        "a[1:] = a[:-1] * 2",
        "a[:] = a * 2 + b",
        "a[1:] = np.sum(b[1:], axis=0)",
        "a[[1, 2]] = b[:2]",
        "a[a > 4] = 0",
        "a[1:] = values[0, 1:]",
        "a[1:] = waves[1:]",
        "whole[1:] += a[1:]",
        "whole[1:] = 2**70",
        "a[1:] = b",
        "a[12] = 1",
        "a[1:] = b[1:] * (1 / (i - 1))",
        "a.flags.writeable = False; a[1:] = 0",
        "waves.real[1:] = b[1:]",
        "a[i, :0] = 1",
        "a[0, :3] = [1, 2, i]",
    ],
)
def test_the_rest_is_recorded_or_raises_as_ever(place, statement):
    assert bound_runs(repeated(statement)) == 0


def test_objects_and_functions_are_followed(place):
    text = """
        class Grid:
            def __init__(self):
                self.u, self.rate = a, 0.1
            def spread(self, v):
                inner = v[1:-1]
                return v[2:] + v[:-2] - 2 * inner
            def step(self):
                self.u[1:-1] += self.rate * self.spread(b)
        class Logged:
            def __getitem__(self, key):
                return a[key]
            def __setitem__(self, key, value):
                show(value)
        def careless(v):
            unused = v[99]
            return v[1:]
        grid, logged = Grid(), Logged()
        for grid.rate in 0.1, 0.2, 3:
            grid.step()
            logged[1:] = b[1:]
        a[1:] = careless(b)
    """
    assert bound_runs(text) >= 2


def test_a_scalar_warns_once_and_at_its_own_line(place):
    text = """
        with numpy.errstate(divide="warn"):
            for s in numpy.array([1.0, 2.0, 0.0, 4.0]):
                a[1:] = b[1:] * (1 / s)
    """
    assert bound_runs(text) == (0 if place == "cpu" else 3)


def test_a_write_to_shared_memory_is_seen_at_once(place):
    text = f"""
        import {"numpy" if place == "cpu" else "cupy"} as theirs
        lent = theirs.from_dlpack(a)
        twin = np.asarray(xp.from_dlpack(lent))
        for i in range(1, 6):
            a[i] = b[i] * 2
            show(lent.tolist())
            twin[1:] = a[:-1] + 1
        del lent
    """
    assert bound_runs(text) == 5


def test_a_bound_write_is_one_launch_and_compiles_once(place):
    text = """
        def step(k):
            a[k, : k + 2] = b[k, : k + 2] * k
        step(5)
        with xp.counters() as counts:
            for _ in range(20):
                step(5)
                a.block_until_ready()
        launched.append((counts.launches, counts.compiles))
    """
    launched = []
    assert bound_runs(text, launched=launched) == 21 and launched[0] == (20, 0)


def _view(rng, rows, columns):
    top, left = rng.choice(["i", *map(str, range(12 - rows))]), rng.randrange(14 - columns)
    name = rng.choice(["a", "b", "a", "b", "single", "whole", "kept"])
    return f"{name}[{top} : {top} + {rows}, {left} : {left + columns}]" + rng.choice(["", "", "[::-1]"])


def _value(rng, rows, columns, depth):
    if not depth:
        others = ["s", "n", "i", "2.5", "numpy.float32(3)", f"row[:{columns}]", "a[i, 1]"]
        return rng.choice([_view(rng, rows, columns)] * 14 + others)
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "np.minimum({}, {})", "({} > {})", "abs({} - {}) ** 2"]
    return rng.choice(forms).format(*[_value(rng, rows, columns, rng.randrange(depth)) for _ in range(2)])


@pytest.mark.parametrize("seed", range(12))
def test_generated_writes(place, seed):
    rng, statements = random.Random(seed), []
    for _ in range(5):
        rows, columns = rng.randrange(1, 7), rng.randrange(1, 13)
        target = _view(rng, rows, columns).replace("whole", "a")
        statements += [f"{target} {rng.choice(['=', '=', '+=', '*='])} {_value(rng, rows, columns, rng.randrange(3))}"]
        statements += rng.choice([[], [], ["kept = a.copy()"], ["kept = b * 2"], ["a, b = b, a"], ["kept = a[::-1]"]])
    assert bound_runs("kept = b\n" + repeated("; ".join(statements))) > 0


@needs_gpu
def test_run_binds_the_writes_of_a_script_and_of_its_modules(tmp_path):
    script = """
import numpy as np, edges
from arrayx._accelerator.sources import by_file
u = np.zeros((9, 9))
for step in range(10):
    u[4] += 1
    edges.mirror(u)
print(u.sum(), u.device, sorted(site.hits for (source,) in by_file.values() for site in source.sites.values()))
"""
    files = {"job.py": script, "edges.py": "def mirror(u):\n    u[0] = u[4]\n"}
    assert run_files(tmp_path, files, *RUN, "--device", "cuda:0", "job.py") == (0, "180.0 cuda:0 [10, 10]\n", "")
    assert run_files(tmp_path, files, *RUN, "--device", "cuda:0", "--profile", "job.py")[1].startswith("180.0 cuda:0")
