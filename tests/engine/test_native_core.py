"""What the compiled core promises of its warm path, told by counts rather than times."""

import inspect
import pickle
import pydoc
import sys
import threading
from contextlib import nullcontext

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as anp
from arrayx._core import engine
from arrayx._schedule import plans
from tests.helpers import host, run_python

both_namespaces = pytest.mark.parametrize("m", [xp, anp], ids=["standard", "numpy"])

pytestmark = pytest.mark.usefixtures("on_cpu")


def operands(m, rows=4):
    rng = np.random.default_rng(0)
    return {"m": m} | {name: m.asarray(rng.random((rows, 4)), copy=True) for name in "abc"}


WARM = [
    "c[...] = a + b",
    "c[3] = a[3] * 2 + a[2]",
    "c[1:-1, 1:] = 0.25 * (a[2:, 1:] + a[:-2, :-1])",
    "c[1:] = c[:-1]",
    "c += a",
    "c[:, 1] -= b[:, 2] / 3",
    "c[1, 2] = a[0, 1] * b[2, 3] + 1",
    "r = float(a[1, 2]) + len(a) + a.shape[1] + a.ndim + bool(a[0, 0] < 2)",
    "c[:] = m.where(a > b, m.sqrt(a), m.exp(-b)) ** 2",
    "c[:] = m.maximum(abs(a), 0.5)",
    "r = float(m.sum(a * b))",
    "c[0] = a.max(axis=0) + m.mean(b, axis=0)",
    "c[:] = a @ b[:4].T",
    "c[:] = m.reshape(a, (4, -1)).T",
    "c[:] = m.zeros(a.shape) + m.ones_like(a) + a.copy().astype(m.float32)",
    "c[a > 0.5] = 0.0",
    "c[:2] = m.concat([a[:1], b[:1] * 2])",
]


def frames_entered(code, names):
    entered = []
    sys.setprofile(lambda frame, event, _: entered.append(frame.f_code) if event == "call" else None)
    try:
        exec(code, names)
    finally:
        sys.setprofile(None)
    return [found.co_qualname for found in entered if found is not code]


@both_namespaces
@pytest.mark.parametrize(("rows", "tier"), [(4, "auto"), (1 << 14, "never"), (1 << 14, "always")])
@pytest.mark.parametrize("statement", WARM)
def test_a_warm_statement_enters_no_python_frame(m, statement, rows, tier):
    names, code = operands(m, rows), compile(f"{statement}; c.block_until_ready()", "<statement>", "exec")
    xp.extend.clear_caches()
    assert frames_entered(compile("(m.ones(1 << 17) - 1).block_until_ready()", "<cold>", "exec"), names)
    for counting in (nullcontext(), xp.counters()):
        with counting, xp.config(compile=tier):  # under "auto" any large call might be the one that compiles
            for _ in range(600 if rows == 4 else 8):  # a small region is planned once it has run often enough
                exec(code, names)
            assert frames_entered(code, names) == []


def test_recording_on_a_huge_array_enters_no_python_frame_but_still_refuses_what_cannot_fit():
    x = xp.broadcast_to(xp.ones(1, dtype=xp.float16, device="cpu"), (1 << 28,))
    code = compile("x * x + 1", "<statement>", "exec")
    exec(code, {"x": x})
    assert frames_entered(code, {"x": x}) == []
    for _ in range(2):
        with pytest.raises(MemoryError, match="can never fit"):
            x[:, None] + x[:4096]


@both_namespaces
def test_counting_changes_neither_results_nor_plans(m):
    def run():
        xp.extend.clear_caches()
        names, seen = operands(m), []
        for statement in WARM * 3:
            exec(statement, names)
            seen.append((host(names["c"]).tobytes(), names.get("r"), engine.plan_count()))
        return seen

    with xp.counters() as counts:
        counted = run()
    assert counted == run() and counts.launches > len(WARM)


@both_namespaces
def test_plans_do_not_grow_as_lengths_and_offsets_change(m):
    a, b = m.ones((1000, 50)).block_until_ready(), m.zeros((1000, 50)).block_until_ready()

    def run(lengths):
        for n in lengths:
            b[n // 3 : n, 1:] = a[: n - n // 3, :-1] * n + a[n, 1:]
            assert float(m.sum(a[:n] * 2)) == 100 * n and float(b[n - 1, 1]) == n + 1
        return engine.plan_count()

    xp.extend.clear_caches()
    with xp.config(fuse="always"):
        assert 0 < run(range(100, 104)) == run(range(104, 1000))


def chain(x, n):
    for _ in range(n):
        x = x * 0.5 + 1
    return [x]


def diamonds(x, n):
    for _ in range(n):
        x = (x + x) * 0.25 + x * 0.5
    return [x]


def held_results(x, n):
    results = [x]
    for _ in range(n):
        results.append(results[-1] + 1)
    return results


def readers_then_writes(x, n):
    readers = [x + k for k in range(n)]
    for k in range(n):
        x[k % 4] += 1
    return readers


@pytest.mark.parametrize("program", [chain, diamonds, held_results, readers_then_writes])
def test_recording_work_grows_linearly(program, monkeypatch):
    """No region that reaches the planner grows with the program, and launches grow only in step with it."""
    sizes, plan = [], plans.plan
    monkeypatch.setattr(plans, "plan", lambda steps, *more: sizes.append(len(steps)) or plan(steps, *more))

    def work(n):
        xp.extend.clear_caches()
        sizes.clear()
        with xp.config(fuse="always"), xp.counters() as counts:
            for result in reversed(program(xp.asarray(np.ones(8)), n)):
                result.block_until_ready()
        return np.array([counts.launches, sum(sizes), max(sizes)])

    assert (work(6000) <= work(1500) * [4.5, 4.5, 1.1]).all()


CHAINS = {
    "ops": "x + 1",
    "views": "x[::-1]",
    "copies of views": "x[::-1].copy()",
    "reductions": "x - xp.max(x)",
    "loans": "xp.asarray(np.asarray(x), copy=False)",
    "loans in another dtype": "xp.asarray(np.asarray(x).view('i8' if x.dtype.kind == 'f' else 'f8'), copy=False)",
}


@pytest.mark.parametrize("link", CHAINS)
def test_dropping_a_long_chain_does_not_overflow_the_stack(link):
    code = f"""
import threading, numpy as np, arrayx as xp
def work():
    x = xp.zeros(4)
    for _ in range(30_000):
        x = {CHAINS[link]}
    del x
    print("dropped")
threading.stack_size({1 << 19 if sys.version_info < (3, 13) else 1 << 23})  # 3.13 lets releases nest deeper
threading.Thread(target=work).start()
"""
    assert run_python(code) == "dropped\n"


LONG_KERNELS = {
    "elementwise": lambda x, mask: x * x + 1,
    "write": lambda x, mask: x.__setitem__(np.s_[::2], x[::2] * 1) or x,
    "reduction": lambda x, mask: xp.sum(x, axis=0),
    "product": lambda x, mask: x @ x[:, :32],
    "mask": lambda x, mask: x[mask],
}


@pytest.mark.parametrize("name", LONG_KERNELS)
def test_a_long_kernel_releases_the_gil(name):
    """With switching off, the other thread can only run when this one lets go."""
    x, mask = xp.asarray(np.ones((1024, 1024))), xp.asarray(np.ones((1024, 1024), bool))
    go, ran, interval = threading.Lock(), [], sys.getswitchinterval()
    go.acquire()
    other = threading.Thread(target=lambda: ran.append(go.acquire()))
    with xp.config(threads=1, compile="never"):
        for _ in range(3):
            LONG_KERNELS[name](x, mask).block_until_ready()
        sys.setswitchinterval(1000)
        try:
            other.start()
            go.release()
            for _ in range(2000):
                LONG_KERNELS[name](x, mask).block_until_ready()
                if ran:
                    break
            released = bool(ran)
        finally:
            sys.setswitchinterval(interval)
    other.join()
    assert released


@pytest.mark.parametrize("function", [xp.add, xp.sum, xp.zeros, xp.reshape, xp.concat, xp.matmul, xp.Array.sum])
def test_a_compiled_function_still_describes_itself(function):
    text = pydoc.render_doc(function, renderer=pydoc.plaintext)
    assert inspect.isroutine(function) and pickle.loads(pickle.dumps(function)) is function
    assert f"\n{function.__name__}(" in text and inspect.getdoc(function).splitlines()[0] in text
    assert inspect.signature(function) == inspect.signature(inspect.unwrap(function))


@pytest.mark.parametrize("name", ["item", "block_until_ready", "tolist", "copy"])
def test_methods_pickle_by_name(name):
    assert pickle.loads(pickle.dumps(getattr(xp.Array, name))) is getattr(xp.Array, name)
    assert pickle.loads(pickle.dumps(getattr(xp.ones(1), name)))() == getattr(xp.ones(1), name)()


def test_operators_have_signatures_and_can_be_overridden():
    class Traced(xp.Array):
        def __rsub__(self, other):
            return "mine", super().__rsub__(other).tolist()

    engine.become(x := Traced.__new__(Traced), xp.ones(2), False)
    assert 5 - x == xp.full(2, 5.0) - x == ("mine", [4, 4]) and (x - 5).tolist() == [-4, -4]
    assert len(inspect.signature(xp.Array.__add__).parameters) == 2
