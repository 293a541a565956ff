"""Running one source as Python does and with sites, and noting all that a program could tell the two apart by."""

import _thread
import ast
import hashlib
import linecache
import sys
import textwrap
import traceback
import warnings
from contextlib import contextmanager
from functools import partial
from itertools import count
from unittest import mock

import numpy as np

from arrayx._accelerator import hooks, sites, sources
from arrayx._accelerator.failures import own_threads
from arrayx._accelerator.loops.lowering import compiler, forecast

_numbers = count()


def describe(value):
    """Which of two NaNs comes out of an operation is not fixed in NumPy either, so all count as one."""
    if isinstance(value, tuple | list):
        return type(value).__name__, [*map(describe, value)]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        parts = np.stack([value.real, value.imag]) if value.dtype.kind == "c" else np.asarray(value)
        plain = np.where(np.isnan(parts), parts.dtype.type(7), parts) if parts.dtype.kind == "f" else parts
        digest = hashlib.md5(plain.tobytes()).hexdigest()[:10]
        base = None if value.base is None else np.shape(value.base)
        return type(value).__name__, value.dtype.char, value.shape, value.strides, value.flags.num, base, digest
    if isinstance(value, dict):
        return "dict", [*map(describe, value.items())]
    if type(value).__module__ == "program":
        return type(value).__name__, [(name, describe(item)) for name, item in vars(value).items()]
    return type(value).__name__, repr(value)


@contextmanager
def eagerly():
    sources.with_sites(compile("", "<nothing>", "exec"), partial(ast.parse, ""))
    sites.set_eager(True)
    own_threads.update(range(_thread._count()))  # pytest's write to no array
    try:
        yield
    finally:
        sites.set_eager(False)
        sites.set_finalizers(False)
        own_threads.clear()


def observe(code, action="always"):
    """The values that it shows, its warnings and its errors, in order."""

    def show(*values):
        log.append([*map(describe, values)])
        arrays = [value for value in values if isinstance(value, np.ndarray)]
        log.append([[(a is b) + 2 * (a.base is b) for b in arrays] for a in arrays])

    def caught(error):
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        places = [(frame.name, frame.lineno, frame.end_lineno, frame.colno, frame.end_colno) for frame in frames]
        if sys.version_info < (3, 12) and type(error) is UnboundLocalError:  # its column moves once the code is warm
            places[-1:] = [place[:3] for place in places[-1:]]
        log.append([type(error).__name__, str(error), places])

    with warnings.catch_warnings(record=True, action=action) as log:
        try:
            exec(code, {"__name__": "program", "np": np, "show": show, "caught": caught})
        except Exception as error:
            caught(error)
    return [x if type(x) is list else [x.category.__name__, str(x.message), x.filename, x.lineno] for x in log]


def compare(text, action="always", *, with_loops=True, with_passages=False, with_machine=True):
    """Assert that nothing differs. Returns the source, whose sites say what was compiled.

    Statements outside the machine's loops go to the engine, or else `with_passages` to the machine. Loops that
    the machine does not take may be swept.
    """
    compilers = ["loops.passages" if with_passages else "stretches.compiler"]
    text, filename = textwrap.dedent(text), f"<program {next(_numbers)}>"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    original = compile(text, filename, "exec")
    expected = observe(original, action)
    consider_loop = hooks.consider_loop if with_machine else lambda *_: None
    with eagerly(), mock.patch.multiple(hooks, compilers_for=lambda site: compilers, consider_loop=consider_loop):
        code = sources.with_sites(original, partial(ast.parse, text))
        assert code is not original, sources.untranslated[filename]
        for site in sources.by_file[filename][0].sites.values():
            site.on = with_loops or not is_loop(site)
        got = observe(code, action)
    (source,) = sources.by_file.pop(filename)
    del linecache.cache[filename]
    for ours, theirs in zip(got, expected):
        differences = [pair for pair in zip(ours, theirs) if pair[0] != pair[1]]
        assert ours == theirs, f"{differences[:2] or (ours, theirs)}\n{text}"
    assert len(got) == len(expected), f"{got[len(expected) :][:2]} {expected[len(got) :][:2]}\n{text}"
    failures = [site.reason for site in source.sites.values() if "the compiler failed" in (site.reason or "")]
    assert not failures, f"{failures}\n{text}"
    return source


def compare_in_each_tier(text, action):
    """With its loops in the machine, and then its statements as stretches and as passages."""
    compare(text, action)
    compare(text, action, with_loops=False)
    compare(text, action, with_loops=False, with_passages=True)


def vary_native_code(seed, monkeypatch):
    """Mostly it is not optimised, which is quicker. Where no call is inlined, functions are compiled on their own."""
    compile_code = compiler.compile_code
    monkeypatch.setattr(compiler, "compile_code", lambda code, is_quick: compile_code(code, is_quick=seed % 4 > 0))
    if seed % 3 == 1:
        monkeypatch.setattr(forecast, "DEEPEST", 0)


def compiled_lines(source):
    """Those of the statements and expressions that a stretch has done."""
    return {
        source.survey.spots[number].node.lineno
        for number, site in source.sites.items()
        if site.hits and not is_loop(site)
    }


def is_loop(site):
    return isinstance(site, sites.LoopSite)
