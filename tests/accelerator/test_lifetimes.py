"""Compiled code and the engine keep none of the program's objects alive, while that runs or when it ends."""

import textwrap

import pytest

from tests.accelerator.comparing import compare, is_loop
from tests.helpers import RUN, run_files

LOUD = """
import gc, warnings
import numpy as np

class Loud:
    def __init__(self, name):
        self.name, self.k, self.a = name, 2.0, np.ones(20_000)
    def __del__(self):
        print("end of", self.name, np.pi)
    def scale(self, v):
        return v * self.k

def drive(f, t=0.0, count=30_000):
    for _ in range(count):
        t = f(t) * 0.1 + 1
    return t
"""
WORK = {
    "nothing hot": "drive(abs, count=3)",
    "a loop": "drive(x.scale)",
    "a loop of the module's": "t = 0.0\nfor i in range(30_000):\n    t = x.scale(t) * 0.1 + np.random.rand()",
    "stretches": "drive(x.scale, x.a, 300)",
    "a passage": "for i in range(3000):\n    iter([]).__next__\n    b = x.scale(x.a[:3]) * 2 + 1",
    "a sweep": "m = np.ones((3000, 5000), 'f4')\nfor i in range(3000):\n    m[i, :] = m[i, :] * x.k + 1",
    "a generator": "def g():\n    yield x.k\nfor i in range(30_000):\n    for v in g():\n        pass",
    "a filter": "class W(Warning):\n    pass\nwarnings.simplefilter('ignore', W)\ndrive(x.scale, x.a, 300)",
    "an exit handler": "import atexit\natexit.register(drive, x.scale)",
    "a finalizer": "class Busy:\n    def __del__(self):\n        print(drive(abs))\nbusy = Busy()\ndrive(abs)",
    "an exit": "drive(x.scale)\nraise SystemExit(3)",
    "an error": "drive(x.scale)\n1 / 0",
    "an imported module": "import library",
}
LIBRARY = LOUD + "y = Loud('y')\ndrive(y.scale)\ndrive(y.scale, y.a, 300)\n"
MODES = pytest.mark.parametrize("mode", ["auto", "always"])


@MODES
@pytest.mark.parametrize("work", WORK)
def test_a_file_that_is_left_open_is_flushed(tmp_path, work, mode):
    job = LOUD + f"x = Loud('x')\nlog = open('log', 'w')\nlog.write('kept')\n{WORK[work]}\n"
    outcomes = []
    for command in ((), RUN):
        files = {"job.py": job, "library.py": LIBRARY}
        status, output, errors = run_files(tmp_path, files, *command, "job.py", ARRAYX_COMPILE=mode)
        outcomes.append((status, sorted(output.splitlines()), errors, (tmp_path / "log").read_text()))
    assert outcomes[0] == outcomes[1] and outcomes[0][-1] == "kept"


OTHER_WAYS = {
    "a decorated function": "arrayx.accelerate(drive)(lambda t: t)",
    "a custom op": """
atexit.register(lambda: float(twice(arrayx.ones(3, device="cpu"))[0]))
twice = arrayx.extend.define_elementwise("twice", nin=1, dtypes=[float], numpy=lambda x: 2 * x, cuda="x0", lax=drive)
float(twice(arrayx.ones(100_000, device="cpu"))[0])
""",
    "a handler of errors": """
import arrayx.numpy
with np.errstate(call=lambda *_: None, all="call"):
    arrayx.numpy.ones(3, device="cpu") / 0
""",
}


@pytest.mark.parametrize("way", OTHER_WAYS)
def test_so_it_is_without_run(tmp_path, way):
    job = LOUD + "import arrayx, atexit\nlog = open('log', 'w')\nlog.write('kept')\n" + OTHER_WAYS[way]
    assert run_files(tmp_path, {"job.py": job}, "job.py") == (0, "", "")
    assert (tmp_path / "log").read_text() == "kept"


@MODES
def test_what_a_function_captures_ends_with_it(tmp_path, mode):
    job = """
def closure(x):
    drive(lambda v: v * x.k)
def default(x):
    drive(lambda v, x=x: v * x.k)
def method(x):
    drive(x.scale)
def on_arrays(x):
    drive(lambda v: v * x.k + x.a, x.a, 300)
def generator(x):
    def items():
        yield x.k
    drive(lambda v: sum(items()))
for case in (closure, default, method, on_arrays, generator):
    case(Loud(case.__name__))
    print("after")
"""
    expected = run_files(tmp_path, {"job.py": LOUD + job}, "job.py")
    assert run_files(tmp_path, {}, *RUN, "job.py", ARRAYX_COMPILE=mode) == expected
    assert expected[1].count("end of") == 5


# Each is a loop, after which comes a line of its body.
ENDINGS = {
    "an item that is popped": "for i in range(30):\n    things.pop()",
    "an item that is replaced": "for i in range(30):\n    things[i] = None",
    "an item in a tuple": "things = [(k, [x]) for k, x in enumerate(things)]\nwhile things:\n    del things[0]",
    "an attribute": "for box in [Box(things.pop()) for _ in range(30)]:\n    box.inside = 0",
    "a variable": "a = None\nwhile things:\n    a = Box((a, things.pop()))\nwhile a:\n    a = a.inside[0]",
    "a closure": "things = [(lambda x: lambda: x)(x) for x in things]\nfor i in range(30):\n    things.pop()",
}
THINGS = {
    "a finalizer": "class Thing:\n    def __del__(self):\n        end()\nthings = [Thing() for _ in range(30)]",
    "a weak reference": "import weakref\nthings = [*np.ones((30, 2))]\nrefs = [weakref.ref(x, end) for x in things]",
}


@pytest.mark.parametrize("things", THINGS)
@pytest.mark.parametrize("ending", ENDINGS)
def test_an_object_ends_in_the_iteration_that_lets_go_of_it(things, ending):
    start = "class Box:\n    def __init__(self, inside):\n        self.inside = inside\n"
    start += "def end(*_):\n    global ended\n    ended += 1\nended = 0\n"
    body = textwrap.indent(f"total = 0\n{THINGS[things]}\n{ENDINGS[ending]}\n    total += ended\nshow(total)\n", "    ")
    compare(f"{start}def main():\n{body}main()\n")


def test_loops_that_let_go_of_plain_objects_are_compiled_beside_a_finalizer():
    text = "class Thing:\n    def __del__(self):\n        pass\nrows = [[k] for k in range(9)]\n"
    source = compare(text + "for i in range(9):\n    rows[i] = [i * 2]\nshow(rows)")
    assert [site.hits for site in source.sites.values() if is_loop(site)] == [9]


def test_a_collection_may_run_compiled_code_at_any_allocation(tmp_path):
    job = """
        import gc
        import numpy as np

        def work(x):
            for _ in range(2):
                x = x * 0.5 + 1
            return x

        def collecting(phase, _):
            totals.add(work(np.ones(2)).sum())

        totals = {work(np.ones(2)).sum()}
        gc.callbacks.append(collecting)
        for threshold in range(1, 40):
            gc.set_threshold(threshold)
            kept = [[work(np.ones(2))] for _ in range(100)]
        print(*totals)
    """
    assert run_files(tmp_path, {"job.py": job}, *RUN, "job.py", ARRAYX_COMPILE="always") == (0, "3.5\n", "")
