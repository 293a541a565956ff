"""Functions that become native code on their own, since no loop has them inlined."""

import textwrap

import pytest

import arrayx as xp
from arrayx._accelerator.loops.lowering import compiler, forecast
from tests.accelerator.comparing import compare, is_loop
from tests.accelerator.test_launcher import printed
from tests.helpers import RUN, needs_hardware

# The function `f` of each must be compiled.
CASES = {
    "it calls itself twice": """
        def f(n):
            return n if n < 2 else f(n - 1) + f(n - 2)
        show([f(k % 9) for k in range(3)])
        total = 0
        for k in range(40):
            total += f(k % 9 if k < 30 else k % 5 + 0.5)
        show(total)
    """,
    "its variables outlast a call of itself": """
        class Node:
            def __init__(self, depth):
                self.mass, self.place = depth + 0.5, np.arange(3.0) * depth
                self.children = [Node(depth - 1) for _ in range(depth)]
        def f(node, scale):
            moment, row, mass = node.place * scale, node.place[1:], node.mass
            for child in node.children:
                inner, more = f(child, scale / 2)
                moment, mass = moment + inner, mass + more
            row[0] += 1
            return moment, mass
        root, found = Node(3), []
        for k in range(30):
            found.append(f(root, k / 7))
        show(found, root.place)
    """,
    "two call each other, and count in a global": """
        calls = 0
        def f(n):
            global calls
            calls += 1
            return n == 0 or g(n - 1) and calls > 0
        def g(n):
            global calls
            calls += 2
            return n != 0 and f(n - 1)
        for k in range(40):
            calls += f(k % 11)
        show(calls)
    """,
    "a guard fails after its caller has written": """
        def f(x, k):
            x[0] += 1
            if k % 17 == 16:
                return x[1:]
            return x[k % 4] * 2 if k < 50 else 2**k
        x, seen = np.zeros(4), []
        for k in range(70):
            x[1] += np.random.RandomState(k).rand() if k == 0 else 1
            seen.append(k)
            seen.append(f(x, k))
        show(x, seen)
    """,
    "it raises or warns late": """
        def f(x, k):
            x[0] += 1
            return x[k] / (k - 30) * 1.0
        x, total = np.ones(45), 0
        try:
            for k in range(50):
                x[1] += 1
                total += f(x, k)
        except IndexError as error:
            caught(error)
        show(x, total, k)
    """,
    "a variable may have no value": """
        def f(k):
            if k != 33:
                last = k * 0.5
            return last
        total = 0
        try:
            for k in range(40):
                total += f(k)
        except UnboundLocalError as error:
            caught(error)
        show(total)
    """,
    "it returns what it was given, or a new object": """
        class P:
            def __init__(self, x):
                self.x = x
        def f(first, *more, scale=2.5, **named):
            return first if first.x % 3 else P(first.x * scale + len(more) + len(named))
        same = []
        for k in range(40):
            p = P(k)
            q = f(p, 1, 2, other=3)
            same.append((q is p, q.x))
        show(same)
    """,
    "closures share its code": """
        def make(step):
            def f(x, bias=step * 2):
                return x * step + bias
            return f
        functions, total = [make(1), make(0.5), make(np.float32(3))], 0
        for k in range(60):
            total += functions[k % 2 + (k > 50)](k)
        show(total)
    """,
}


def functions_of(code, found):
    for called in code.called():
        if called not in found:
            found.append(called)
            functions_of(called, found)
    return found


@pytest.mark.parametrize("is_inlined", [False, True])
@pytest.mark.parametrize("action", ["always", "error"])
@pytest.mark.parametrize("name", CASES)
def test_a_function_does_the_same(name, action, is_inlined, monkeypatch):
    if not is_inlined:
        monkeypatch.setattr(forecast, "DEEPEST", 0)
    with xp.config(compile="auto"):
        source = compare(CASES[name], action)
    loops = [site.runner.code for site in source.sites.values() if is_loop(site) and site.runner]
    compiled = {code.origin.co_name for loop in loops for code in functions_of(loop, []) if code.compiles}
    assert "f" in compiled or is_inlined


def test_a_function_whose_guards_keep_failing_stops_being_compiled(monkeypatch):
    monkeypatch.setattr(forecast, "DEEPEST", 0)
    branches = "".join([f"    if i == {k}:\n        return {k}.5\n" for k in range(2, 90, 3)])
    with xp.config(compile="auto"):
        source = compare(f"def f(i):\n{branches}    return 0\nt = 0\nfor i in range(90):\n    t += f(i)\nshow(t)")
    (function,) = [code for site in source.sites.values() if is_loop(site) for code in site.runner.code.called()]
    assert (function.compiles, function.native) == (6, None)


def test_a_plain_loop_is_walked_once(monkeypatch):
    walks, translate = [], compiler.Compiler._translate
    monkeypatch.setattr(compiler.Compiler, "_translate", lambda self, *a: walks.append(self) or translate(self, *a))
    text = """
        def work(a, b):
            best = 0
            for i in range(len(a)):
                total = 0
                for j in range(a.shape[1]):
                    total += a[i, j] * b[j]
                if total > best:
                    best, place = total, i
            return best, place
        show(work(np.arange(300.0).reshape(30, 10), np.ones(10)))
    """
    with xp.config(compile="auto"):
        compare(text)
    assert 0 < len(walks) == len(set(walks))


@needs_hardware
def test_a_long_function_may_recur_on_a_small_stack(tmp_path):
    steps = "".join([f"    x = x * 0.5 + a[{k % 3}] if x > {k % 5} else x + 1\n" for k in range(150)])
    job = f"def f(a, x, n):\n{steps}    return x if n == 0 else f(a, x, n - 1) + 1\n" + textwrap.dedent("""
        import threading, numpy as np
        def work():
            total = 0.0
            for k in range(20):
                total += f(np.ones(3), np.float64(k), 60)
            print(total)
        threading.stack_size(512 << 10)
        threading.Thread(target=work).start()
    """)
    expected = printed(tmp_path, {"job.py": job}, "job.py")
    assert printed(tmp_path, {}, *RUN, "job.py", ARRAYX_COMPILE="always") == expected
