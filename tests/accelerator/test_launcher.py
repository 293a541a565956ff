"""`python -m arrayx run`, `%load_ext arrayx` and `accelerate`: what they reach, and that nothing else changes."""

import json
import os
import py_compile
import sys
from importlib.util import find_spec

import pytest

import arrayx as xp
from tests.helpers import RUN, needs_hardware, needs_posix, run_files

WORK = """
    import numpy as np

    def work(x):
        for _ in range(20):
            x = x * 0.5 + x * x * 0.25 + 0.25
        return x

    def fused(_=None):
        import arrayx
        with arrayx.counters() as counts:
            x = work(np.ones(1 << 13))
        assert type(x) is np.ndarray and np.__name__ == "numpy"
        return 0 < counts.launches <= 20
"""
EAGER = {"ARRAYX_COMPILE": "always"}


def needs(*modules):
    return pytest.mark.skipif(not all(map(find_spec, modules)), reason=f"needs {' and '.join(modules)}")


def printed(folder, files, *command, **environment):
    status, output, errors = run_files(folder, files, *command, **environment)
    assert (status, errors) == (0, ""), output + errors
    return output.split()


FACTS = "import sys\nprint(sys.argv, sys.path[0], __name__, __file__, __package__, list(globals()), type(__loader__))\n"
SCRIPTS = {
    "exit": FACTS + "sys.exit(3)",
    "a failing import": FACTS + "import beside",
    "a module with a syntax error": "import broken",
    "an interrupt": "raise KeyboardInterrupt",
    "a syntax error": "print(1)\ndef",
    "a syntax warning": "x = 1\nprint(x + x is 2, '\\d')\nimport warned",
    "another encoding": "# coding: latin-1\nx = 1\nprint(ascii('é' * x * 2), 1 / (x - 1))".encode("latin-1"),
    "an undeclared encoding": "print(1)  # é".encode("latin-1"),
    "a null byte": b"print(1)\n\0",
    "a deep expression": "x = 1\nprint(x" + " + x" * 900 + ")",
    "annotations": "from __future__ import annotations\ndef f(a: x * y + z): pass\nb: p * q + r = 1\n"
    "print(f.__annotations__, __annotations__)",
    "a builtin that raises": "import builtins, numpy\nown = len\nbuiltins.len = lambda x: own(hash(x) * 0 * x)\n"
    "for i in range(10**6):\n    n = i * 2 + 1\nbuiltins.len = own\nprint(n)",
    "a hook": "import sys\nsys.excepthook = lambda k, e, t: print(t.tb_lineno, t.tb_next)\n1 / 0",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_runs_as_under_python(tmp_path, name):
    files = {"job/job.py": SCRIPTS[name], "job/beside.py": "import absent", "job/broken.py": "def"}
    files["job/warned.py"] = "x = 1\nx * x + x is 2"
    command = ("-B", "job/job.py", "-m", "a b")
    assert run_files(tmp_path, files, "-B", *RUN, *command[1:]) == run_files(tmp_path, files, *command)


@pytest.mark.parametrize("command", [("-m", "job", "-h"), ("job",), ("job.pyc",), ("-m", "absent.module")])
def test_a_package_a_folder_and_bytecode_run_as_under_python(tmp_path, command):
    files = {"job/__init__.py": "", "job/__main__.py": FACTS + "sys.exit(len(sys.argv) * 2 + 1)"}
    run_files(tmp_path, files, "-c", "")
    py_compile.compile(tmp_path / "job/__main__.py", tmp_path / "job.pyc")
    assert run_files(tmp_path, files, *RUN, *command) == run_files(tmp_path, files, *command)


@pytest.mark.parametrize(
    "options, environment, status, message",
    [
        (["absent.py"], {}, 2, "can't open"),
        (["--bogus", "job.py"], {}, 2, "usage"),
        (["--include"], {}, 2, "usage"),
        (["--include", "absent", "job.py"], {}, 1, "--include absent: no such module"),
        (["--exclude=json.absent", "job.py"], {}, 1, "--exclude json.absent: no such module"),
        (["--include", "numpy", "job.py"], {}, 1, "always stay as they are"),
        (["--device", "abacus", "job.py"], {}, 1, "abacus"),
        (["--profile=absent/trace.json", "job.py"], {}, 1, "can be written"),
        (["job.py"], {"ARRAYX_THREADS": "many"}, 1, "ARRAYX_THREADS"),
    ],
)
def test_what_cannot_run(tmp_path, options, environment, status, message):
    got, output, errors = run_files(tmp_path, {"job.py": "print('ran')"}, *RUN, *options, **environment)
    assert (got, output) == (status, "") and message in errors and "Traceback" not in errors


def test_a_program_that_never_gets_hot_loads_no_engine(tmp_path):
    job = "import numpy, sys\nprint(numpy.ones(3) * 2 + 1)\nprint(*sys.modules)"
    loaded = printed(tmp_path, {"job.py": job}, *RUN, "job.py")
    assert "arrayx._accelerator.sites" in loaded
    assert not [name for name in loaded if name.startswith(("arrayx._core", "arrayx._runtime.host.inter", "llvmlite"))]


@pytest.mark.parametrize(("value", "is_loaded"), [("Decimal(2)", "False"), ("np.ones(50_000)", "True")])
def test_only_statements_on_arrays_load_their_compiler(tmp_path, value, is_loaded):
    job = f"""
        import numpy as np, sys, time
        from decimal import Decimal
        x = {value}
        for _ in range(300):
            y = x * x + x * (time.sleep(0.0005) or 2)
        print("arrayx._accelerator.stretches.compiler" in sys.modules)
    """
    assert printed(tmp_path, {"job.py": job}, *RUN, "job.py") == [is_loaded]


def test_a_hot_program_is_compiled_unasked_and_warns_once(tmp_path):
    job = """
        import numpy as np, sys
        x = np.ones(1 << 18)
        for step in range(100_000):
            np.float64(1) / 0
            x = x * 0.5 + x * x * 0.25 + 0.25
            if "arrayx._core.execute" in sys.modules:
                break
        print(step < 99_999, np.float64(1) * 2)
        for _ in range(2):
            np.log(x - x)
    """
    status, output, errors = run_files(tmp_path, {"job.py": job}, *RUN, "job.py")
    assert (status, output, errors.count("RuntimeWarning")) == (0, "True 2.0\n", 2)


def test_reach(tmp_path):
    names = "mine", "mine.part", "theirs", "theirs.part"
    files = {
        f"{'src' if 'mine' in name else 'site-packages'}/{name.replace('.', '/')}/__init__.py": WORK for name in names
    }
    files["scripts/job.py"] = f"import {', '.join(names)}\nprint({', '.join(name + '.fused()' for name in names)})"
    for options, expected in [
        ([], "True True False False"),
        (["--include", "theirs", "--exclude", "theirs.part,mine"], "False False True False"),
    ]:
        assert printed(tmp_path, files, *RUN, *options, "scripts/job.py", **EAGER) == expected.split()


def test_a_large_program_goes_through_the_cache(tmp_path):
    files = {
        "mine.py": WORK + "    ends = [1, 2][:1]\n" + "    # padding\n" * 4000,
        "job.py": "import mine; print(mine.fused())",
    }
    for _ in range(2):
        settings = {"ARRAYX_CACHE_DIR": "cache", "ARRAYX_FUSE": "always", "ARRAYX_COMPILE": "never"}
        assert printed(tmp_path, files, *RUN, "job.py", **settings) == ["True"]
        assert len([*tmp_path.glob("cache/programs/*")]) == 1


@needs("joblib")
@needs_hardware
def test_workers(tmp_path):
    job = """
    if __name__ == "__main__":
        import joblib, mine, multiprocessing, os
        print(*joblib.Parallel(2)([joblib.delayed(mine.fused)(), joblib.delayed(fused)()]))
        for method in ("spawn", "fork", "forkserver")[: 3 if os.name == "posix" else 1]:
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(pool.apply(mine.fused), pool.apply(fused))
    """
    files = {"mine.py": WORK, "job.py": WORK + job}
    workers = 8 if os.name == "posix" else 4
    assert printed(tmp_path, files, "-W", "ignore", *RUN, "job.py", **EAGER) == ["True"] * workers


@pytest.mark.parametrize("workers", ["0", pytest.param("1", marks=needs("xdist"))])
def test_pytest(tmp_path, workers):
    tests = """
    import mine
    def test_fused():
        assert fused() and mine.fused()
    def test_explained():
        x = np.ones(3)
        assert (x * 2 + 1).sum() == 8
    """
    command = (*RUN, "-m", "pytest", "-q", "test_mine.py", *["-n", workers] * int(workers))
    files = {"pytest.ini": "", "mine.py": WORK, "test_mine.py": WORK + tests}
    for _ in range(2 - int(workers)):  # the second time its code comes from pytest's files
        status, output, _ = run_files(tmp_path, files, *command, **EAGER)
        assert status == 1 and "1 failed, 1 passed" in output and "np.float64(9.0) == 8" in output, output


@needs("IPython")
def test_a_notebook(tmp_path):
    cells = [WORK, "import mine", "%load_ext arrayx", WORK.replace("work", "later").replace("fused", "also")]
    cells += ["import other", "print(fused(), mine.fused(), also(), other.fused())", "np.ones(2) * 2 + 1"]
    cells += ["%%arrayx_profile\nfused();", "%unload_ext arrayx", "print(fused(), mine.fused(), also(), other.fused())"]
    job = f"""
        from IPython.core.interactiveshell import InteractiveShell
        for cell in {cells!r}:
            InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
    """
    output = " ".join(printed(tmp_path, {"mine.py": WORK, "other.py": WORK, "job.py": job}, "job.py", **EAGER))
    assert output.startswith("True True True True Out[7]: array([3., 3.])") and "ms in all" in output
    assert output.endswith("False False False False")


def test_one_function(tmp_path):
    job = WORK.replace("    def work", "    import arrayx\n    @arrayx.accelerate\n    def work")
    job += "\n    print(fused(), work.__name__, arrayx.accelerate(eval('lambda x: x * x + 1'))(2))"
    assert printed(tmp_path, {"job.py": job}, "job.py", **EAGER) == ["True", "work", "5"]
    assert printed(tmp_path, {}, "job.py", ARRAYX_FUSE="never", **EAGER)[0] == "False"
    with pytest.raises(TypeError, match="directly above a `def`"):
        xp.accelerate(len)


def test_others_see_the_function_that_was_written(tmp_path):
    job = """
    import dis, inspect, marshal, sys
    work(np.ones(9))
    dis.dis(work)
    print(inspect.getsource(work), inspect.signature(work))
    print(marshal.loads(marshal.dumps(work.__code__)) == work.__code__)
    lines = []
    def trace(frame, event, _):
        lines.append((event, frame.f_lineno, sorted(frame.f_locals)))
        return trace
    sys.settrace(trace)
    work(np.ones(9))
    sys.settrace(None)
    print(lines)
    """
    files = {"job.py": WORK + job}
    assert run_files(tmp_path, files, *RUN, "job.py", **EAGER) == run_files(tmp_path, files, "job.py")


@needs_posix
def test_an_error_from_a_signal_handler_is_never_swallowed(tmp_path):
    job = """
        import numpy as np, signal
        class Late(Exception):
            pass
        def stop(number, frame):
            del frame
            raise Late
        signal.signal(signal.SIGALRM, stop)
        x = np.ones(50)
        for delay in np.geomspace(1e-4, 0.1, 40):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                while True:
                    x = np.cumsum(x * 0.5 + 1) * np.float32(0.001)
            except Late:
                pass
        print(x.shape)
    """
    assert printed(tmp_path, {"job.py": job}, *RUN, "job.py", **EAGER) == ["(50,)"]


def test_an_interrupt_while_a_loop_is_handed_back_reaches_the_program(tmp_path):
    job = """
        import numpy as np
        from arrayx._accelerator import hooks
        def interrupt(*_):
            raise KeyboardInterrupt
        hooks.note_loop_failure, total = interrupt, 0
        try:
            for step in range(9):
                total += step < 5 or id(total)
        except KeyboardInterrupt:
            print(total, step)
    """
    # By the clock, the machine may have paused just before the iteration that it cannot do.
    assert printed(tmp_path, {"job.py": job}, *RUN, "job.py", **EAGER) in (["5", "4"], ["5", "5"])


def assert_interrupt_is_caught(tmp_path, hook):
    """The hook is a module that has an array `x`, and interrupts the import of the compiler."""
    job = """
        from installed import x
        try:
            x = x * 2 + 1
        except KeyboardInterrupt:
            print(x[0])
    """
    files = {"job.py": job, "site-packages/installed.py": hook}
    assert printed(tmp_path, files, *RUN, "job.py", **EAGER) == ["1.0"]


@needs_posix
def test_an_error_from_a_signal_handler_gets_past_a_finalizer_in_the_compilers_import(tmp_path):
    hook = """
        import numpy as np, signal, sys
        class Signalling:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)
        class Finder:
            def find_spec(self, name, *_):
                name.endswith("stretches.tracer") and Signalling()
        x = np.ones(5000)
        sys.meta_path.insert(0, Finder())
    """
    assert_interrupt_is_caught(tmp_path, hook)


def test_the_profile_says_what_became_of_each_line(tmp_path):
    job = """
        import numpy as np, time, theirs
        x = np.ones(1 << 18)
        for _ in range(300):
            x = x * 0.5 + np.exp(-x)
        for _ in range(2):
            time.sleep(x[0] * 0.3)
        for _ in range(30):
            theirs.work(x)
        1 / 0
    """
    files = {"job.py": job, "site-packages/theirs.py": WORK}
    status, _, report = run_files(tmp_path, files, *RUN, "--profile=trace.json", "job.py", **EAGER)
    assert status == 1 and report.index("ZeroDivisionError") < report.index("ms in all")
    for wanted in "compiled, for 300 of 300 runs", "since it calls `sleep`", "try --include theirs":
        assert wanted in report, report
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def test_the_profile_blames_the_loop_for_a_statement_that_was_only_tried(tmp_path):
    job = """
        import numpy as np
        x, total = np.ones(9), 0
        for step in range(200_000):
            total += x[step % 9] * x[0] + x[1]
            id(total)
    """
    report = run_files(tmp_path, {"job.py": job}, *RUN, "--profile", "job.py")[2]
    assert "not compiled: its loop in line 4 stays with CPython, since it calls `id`" in report, report


def test_the_profile_does_not_call_a_loop_compiled_that_was_given_up(tmp_path):
    job = """
        import numpy as np
        x, total = np.ones(9), 0
        for step in range(3_000_000):
            total += x[step % 9] * x[0] + x[1] if step < 100_000 else 1
            step < 100_000 or id(total)
    """
    report = run_files(tmp_path, {"job.py": job}, *RUN, "--profile", "job.py")[2]
    assert "back to CPython, since it calls `id`" in report and "compiled with its loop" not in report, report


def test_a_failure_of_the_compiler_costs_only_speed(tmp_path):
    job = """
        import numpy as np
        from arrayx._accelerator.stretches import generating
        generating.Program = None
        x = np.ones(1 << 18)
        for _ in range(200):
            x = x * 0.5 + x * 0.5
        print(x[0])
    """
    status, output, report = run_files(tmp_path, {"job.py": job}, *RUN, "--profile", "job.py", **EAGER)
    assert (status, output) == (0, "1.0\n") and "not compiled: the compiler failed with TypeError" in report


HOT = """
import numpy as np
def loop(a):
    t = 0.0
    for i in range(40_000):
        t += a[i % 9] * 2
    return t
def stencil(a):
    for i in range(300):
        a[1:-1] = 0.5 * (a[2:] + a[:-2]) + 1
    return a[5]
"""


@pytest.mark.parametrize("name", ["bisect", "heapq", "hashlib", "dataclasses", "threading"])
def test_a_script_with_the_name_of_one_of_pythons_modules_runs_once(tmp_path, name):
    if printed(tmp_path, {}, "-c", f"import numpy, sys; print({name!r} in sys.modules)") == ["True"]:
        pytest.skip("NumPy imports it, so the script fails under Python too")
    job = HOT + "print(__name__, loop(np.ones(9)), stencil(np.ones(50_000)))\n" + "#" * 4000
    status, expected, _ = run_files(tmp_path, {f"job/{name}.py": job}, f"job/{name}.py")
    assert (status, expected.count("\n")) == (0, 1)
    assert printed(tmp_path, {}, *RUN, f"job/{name}.py", **EAGER) == expected.split()


def test_the_profile_names_a_module_that_hides_one_of_pythons(tmp_path):
    status, _, errors = run_files(
        tmp_path, {"job/cmath.py": HOT + "loop(np.ones(9))"}, *RUN, "--profile", "job/cmath.py"
    )
    assert status == 0
    assert ("hides Python's own `cmath`" in errors) == ("cmath" not in sys.builtin_module_names)


def test_the_program_still_imports_its_own_module_of_such_a_name(tmp_path):
    files = {"job.py": "import sched\nprint(sched.own)", "sched.py": "own = 3\nprint(__name__)"}
    assert printed(tmp_path, files, *RUN, "job.py") == ["sched", "3"]
    assert printed(tmp_path, files, *RUN, "-m", "sched") == ["__main__"]


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_code_that_gets_hot_near_the_limit_of_recursion_goes_on(tmp_path, mode):
    job = """
def descend(depth, leaf, a):
    return descend(depth - 1, leaf, a) if depth else leaf(a)
def has_room(depth):
    try:
        return descend(depth, lambda a: a + 1, np.ones(1))
    except RecursionError:
        return False
deepest = next(depth for depth in range(1000, 0, -1) if has_room(depth))
for room in [*range(12), *range(12, 120, 9), 0, 1, 2]:
    print(descend(deepest - room, loop, np.ones(9)), descend(deepest - room, stencil, np.ones(5000)))
"""
    expected = printed(tmp_path, {"job.py": HOT + job}, "job.py")
    assert printed(tmp_path, {}, *RUN, "job.py", ARRAYX_COMPILE=mode) == expected


def test_the_program_may_patch_the_builtins_that_the_compiler_uses(tmp_path):
    job = """
import builtins
from unittest import mock
def wrapping(function):
    def wrapper(*args):
        calls[0] = calls[0] * 1 + 1
        return function(*args)
    return wrapper
calls = [0]
builtins.isinstance, builtins.len = wrapping(isinstance), wrapping(len)
with mock.patch("builtins.open", side_effect=AssertionError) as opened:
    print(loop(np.ones(9)), stencil(np.ones(50_000)), sum([np.ptp(np.ones(3)) for _ in range(3000)]))
print(opened.call_count)
"""
    expected = printed(tmp_path, {"job.py": HOT + job}, "job.py")
    assert printed(tmp_path, {}, *RUN, "job.py") == expected


def test_a_patch_of_numpy_does_not_reach_the_compiler(tmp_path):
    job = """
add, np.add = np.add, np.subtract
print(loop(np.ones(9)), stencil(np.ones(50_000)), stencil(np.ones(9)))
np.add = add
print(loop(np.ones(9)), stencil(np.ones(50_000)), stencil(np.ones(9)))
"""
    expected = printed(tmp_path, {"job.py": HOT + job}, "job.py")
    assert printed(tmp_path, {}, *RUN, "job.py", **EAGER) == expected


def test_an_interrupt_in_the_compilers_import_leaves_the_exit_status_to_the_program(tmp_path):
    """Named tuples and dataclasses run text while they are defined."""
    hook = """
        import numpy as np, sys
        x = np.ones(5000)
        class Finder:
            def find_spec(self, name, *_):
                name.endswith("stretches.tracer") and sys.meta_path.pop(0) and exec("raise KeyboardInterrupt")
        sys.meta_path.insert(0, Finder())
    """
    assert_interrupt_is_caught(tmp_path, hook)


def test_an_assertion_does_nothing_when_python_optimises(tmp_path):
    job = """
        import numpy as np
        np.random.seed(0)
        def checked(a):
            assert np.random.rand(3).sum() > 0
            return a * 2 + 1
        a = np.ones(5000)
        b = checked(a) - a / 3
        for i in range(9):
            assert np.random.rand() > 0
        print(b[0], np.random.rand())
    """
    expected = printed(tmp_path, {"job.py": job}, "-O", "job.py")
    assert printed(tmp_path, {}, "-O", *RUN, "job.py", **EAGER) == expected


@needs("IPython")
def test_an_operator_from_another_cell_may_assign_a_global(tmp_path):
    cells = ["%load_ext arrayx", "import numpy\nN = 0"]
    cells += ["class A:\n    @property\n    def tick(self):\n        global N\n        N += 1\n        return 0"]
    cells += ["a, total = A(), 0\nfor i in range(50):\n    total += N + a.tick\nprint(total)"]
    job = f"""
        from IPython.core.interactiveshell import InteractiveShell
        for cell in {cells!r}:
            InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()
    """
    assert printed(tmp_path, {"job.py": job}, "job.py", **EAGER) == [str(sum(range(50)))]


def test_a_moved_script_is_not_translated_again_and_knows_its_place(tmp_path):
    job = "import sys\ndef f(x):\n    return x * 2 + 1\n"
    job += "print(f.__code__.co_filename, sys._getframe().f_code.co_filename)" + "\n#" * 2000
    for name in "here", "there":
        (tmp_path / name).mkdir()
        paths = printed(tmp_path / name, {"job.py": job}, *RUN, "job.py", ARRAYX_CACHE_DIR=str(tmp_path))
        assert paths == [str(tmp_path / name / "job.py")] * 2
        assert len(list((tmp_path / "programs").iterdir())) == 1
