"""The profiler finds the line and the reason that a script has planted, and changes nothing."""

import gc
import json
import subprocess
import sys
import threading
import tracemalloc
from html.parser import HTMLParser
from textwrap import dedent

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as dropin
from tests.helpers import DEVICES, LARGE, assert_same, child_environment, host, needs_gpu, needs_posix

OTHER_DEVICES = [name for name in DEVICES if name != "cpu"]


@pytest.fixture
def profiled(tmp_path):
    """Runs a script as job.py, and gives its report and that report's lines by their numbers."""

    def run(source, device="cpu", name="job.py"):
        path = tmp_path / name
        path.write_text(dedent(source).strip() + "\n")
        code = compile(path.read_text(), str(path), "exec")
        with xp.default_device(device), xp.profile() as report:
            exec(code, {"xp": xp, "np": dropin, "numpy": np})
        assert {line.file for line in report.lines} <= {str(path)}
        return report, {line.number: line for line in report.lines}

    return run


def causes(line):
    return {reason.kind: reason.cause for reason in line.reasons}


@pytest.mark.parametrize("sharing", ["pandas.Series(a, copy=False)", "numpy.asarray(a)", "numpy.from_dlpack(a)"])
def test_memory_that_another_library_holds_is_traced_to_the_line_that_gave_it(profiled, sharing):
    if "pandas" in sharing:
        pytest.importorskip("pandas")
    _, lines = profiled(f"""
        {"import pandas" * ("pandas" in sharing)} # first
        a, b = xp.ones(100_000), xp.ones(100_000)
        other = {sharing}
        c = (a * 2 + a).block_until_ready()
        d = (b * 2 + b).block_until_ready()
        del other
        e = (a * 2 + a).block_until_ready()
    """)
    assert "shared with another library since job.py:3," in causes(lines[4])["shared"]
    assert "shared" not in causes(lines[5]) | causes(lines[7])
    assert (lines[4].launches, lines[7].launches) == (2, 1)


def test_memory_that_came_from_numpy_is_traced_to_the_line_that_took_it(profiled):
    _, lines = profiled("""
        given = numpy.ones(100_000)
        a = np.asarray(given)
        b = a * 2 + 1
    """)
    assert "since job.py:2," in causes(lines[3])["shared"]


@pytest.mark.parametrize("name", DEVICES)
@pytest.mark.parametrize("read", ["float(xp.max(a))", "bool(np.max(a) > 0)"])
def test_a_read_inside_a_loop(profiled, name, read):
    script = f"""
        a = np.ones(300_000).block_until_ready()
        for _ in range(12):
            a = a * 0.5 + 1
            {read}
        {read}
    """
    _, lines = profiled(script, name)
    assert "read inside a loop," in causes(lines[4])["read"]
    assert "read inside a loop at job.py:4," in causes(lines[3])["read"]
    assert lines[3].forced_by == "job.py:4"
    assert "read" not in causes(lines[5])
    assert lines[4].waits == (0 if name == "cpu" else 12)


@pytest.mark.parametrize("name", OTHER_DEVICES)
def test_a_call_through_the_host(profiled, name):
    script = """
        a = np.arange(1000.0)
        b = np.sqrt(a).block_until_ready()
        c = np.apply_along_axis(sorted, 0, b)
    """
    _, lines = profiled(script, name)
    assert "went through the host" in causes(lines[3])["host"]
    assert "host" not in causes(lines[2])
    assert bool(lines[3].transfers) == (name != "xla:cpu")


@pytest.mark.parametrize("name", DEVICES)
def test_arrays_that_are_too_small_for_their_device(profiled, name):
    script = """
        small, large = xp.block_until_ready(xp.ones(16), xp.ones(300_000))
        for _ in range(12):
            (small * 2).block_until_ready()
            (large * 2).block_until_ready()
    """
    _, lines = profiled(script, name)
    assert f"too small for {xp.Device(name)}:" in causes(lines[3])["small"]
    assert "small" not in causes(lines[4])


@pytest.mark.parametrize("name", DEVICES)
@pytest.mark.parametrize("call, word", [("xp.sort(a)", "sort"), ("np.linalg.inv(a)", "inv"), ("a @ a", "matmul")])
def test_a_library_call(profiled, name, call, word):
    script = f"""
        a = (np.eye(100) + 1).block_until_ready()
        b = (a * 2).block_until_ready()
        c = {call}
    """
    _, lines = profiled(script, name)
    assert word in causes(lines[3])["library"]
    assert "library" not in causes(lines[2])


@pytest.mark.parametrize("name", [name for name in DEVICES if not name.startswith("xla")])
@pytest.mark.parametrize("statement", ["float(a[mask][0])", "c = a[rows]", "a[rows] = 1", "a[mask] = values"])
def test_indexing_of_large_arrays_is_not_called_small(profiled, name, statement):
    script = f"""
        a, rows, values = xp.block_until_ready(xp.arange(1e5), xp.arange(0, 100_000, 2), xp.ones(50_000))
        mask = (a % 2 == 0).block_until_ready()
        for _ in range(12):
            {statement}
    """
    _, lines = profiled(script, name)
    assert "small" not in causes(lines[4])
    assert (name, statement) == ("cpu", "c = a[rows]") or "indexes" in causes(lines[4])["unfused"]  # that one fuses
    waits = 1 if "rows" in statement else 12 * (1 + ("float" in statement))  # indices are checked once
    assert name == "cpu" or (lines[4].waits == waits and lines[4].gpu_seconds > 0)


def test_large_draws_are_not_called_small(profiled):
    _, lines = profiled("""
        rng = xp.random.default_rng(0)
        for _ in range(12):
            rng.poisson(3, 5000)
    """)
    assert "rejection" in causes(lines[3])["unfused"] and "small" not in causes(lines[3])


def test_deferred_work_is_charged_to_the_lines_that_wrote_it(profiled):
    report, lines = profiled("""
        a = xp.ones(1_000_000).block_until_ready()
        b = xp.sin(a)
        b = b + a
        b.block_until_ready()
    """)
    assert [lines[number].forced_by for number in (1, 2, 3, 4)] == [None, "job.py:4", "job.py:4", None]
    assert [lines[number].launches for number in (1, 2, 3, 4)] == [1, 1, 0, 0]
    assert lines[2].nbytes + lines[3].nbytes == pytest.approx(16_000_000, abs=1)
    assert lines[2].nbytes > lines[3].nbytes > lines[4].nbytes == 0
    assert lines[2].bytes_per_second == pytest.approx(lines[3].bytes_per_second, rel=0.01)
    assert lines[2].bandwidth > 0
    assert report.seconds == pytest.approx(sum(line.seconds for line in lines.values()))
    assert all(line.reasons for line in lines.values())


def test_a_stencil_moves_its_source_once(profiled):
    _, lines = profiled("""
        a, b = xp.block_until_ready(xp.ones(100_000), xp.zeros(100_000))
        b[1:-1] = a[2:] + a[:-2]
        b.block_until_ready()
    """)
    assert lines[2].nbytes == 8 * (100_000 + 99_998)


def program(device):
    a = xp.astype(xp.arange(LARGE, device=device), xp.float64)
    for step in range(5):
        a[1:-1] = xp.sin(a[2:]) + a[:-2] * step
        a[3] += float(xp.max(a))
    return host(xp.sort(a))


def test_results_and_plans_stay_the_same_and_the_counts_agree(device):
    with xp.config(compile="never"):
        program(device)
        with xp.counters() as without:
            expected = program(device)
        with xp.counters() as counts, xp.profile() as report:
            result = program(device)
    assert_same(result, expected)
    assert counts == without
    for name in ("launches", "compiles", "transfers"):
        assert sum(getattr(line, name) for line in report.lines) == getattr(counts, name)


def test_a_compile_is_counted_on_its_line(profiled, monkeypatch):
    monkeypatch.setattr("arrayx._runtime.disk_cache.load", lambda key: None)
    xp.extend.clear_caches()
    with xp.config(compile="always"):
        _, lines = profiled("""
            a = xp.asarray(numpy.ones(100_000))
            b = (a * a - a) / 3
            b.block_until_ready()
        """)
    assert (lines[2].compiles, lines[3].compiles) == (1, 0)


def test_work_from_before_the_profile_goes_to_the_line_that_forces_it():
    with xp.profile():
        earlier = xp.ones(LARGE, device="cpu") * 2
    with xp.profile() as report:
        earlier.block_until_ready()
    [line] = report.lines
    assert (line.source, line.launches, line.forced_by) == ("earlier.block_until_ready()", 1, None)


def test_an_inner_profile_takes_its_own_lines_and_an_error_ends_it():
    a = xp.ones(4, device="cpu")
    with xp.profile() as outer:
        with pytest.raises(IndexError), xp.profile() as inner:
            a[7]
        a[1]
    a[2]
    assert [[line.source for line in report.lines] for report in (inner, outer)] == [["a[7]"], ["a[1]"]]


def test_each_thread_is_charged_its_own_lines():
    def first(a):
        for _ in range(50):
            xp.exp(a).block_until_ready()

    def second(a):
        for _ in range(70):
            xp.cos(a).block_until_ready()

    a = xp.ones(LARGE, device="cpu").block_until_ready()
    threads = [threading.Thread(target=work, args=(a,)) for work in (first, second)]
    with xp.profile() as report:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert {line.source[:6]: line.launches for line in report.lines} == {"xp.exp": 50, "xp.cos": 70}


def test_memory_stays_bounded(tmp_path):
    a = xp.ones(4096, device="cpu").block_until_ready()
    code = compile("(a + 1).block_until_ready(); " * 2, "made.py", "exec")

    def churn(start, stop):  # each call is on a line of its own, and long enough to be traced
        for number in range(start, stop):
            exec(code.replace(co_firstlineno=number + 1), {"a": a})

    with xp.profile() as report:
        churn(0, 17_000)
        tracemalloc.start()
        churn(17_000, 20_000)
        gc.collect()  # without the GIL, only that frees code objects
        grown = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert grown < 100_000
    lines = report.lines
    assert (len(lines), sum(line.launches for line in lines)) == (1 << 14, 40_000)
    report.save_trace(tmp_path / "trace.json")
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) <= (1 << 16) + 1


def test_the_trace_has_events_that_nest(profiled, tmp_path):
    report, _ = profiled("""
        a = xp.sin(xp.ones(1_000_000))
        float(xp.sum(a))  # "quoted"
    """)
    report.save_trace(tmp_path / "trace.json")
    events = [e for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if e["ph"] == "X"]
    launch = next(e for e in events if e["name"] == "job.py:1 launch")
    [read] = [e for e in events if e["name"] == "job.py:2" and e["ts"] <= launch["ts"] < e["ts"] + e["dur"]]
    assert launch["ts"] + launch["dur"] <= read["ts"] + read["dur"] and launch["tid"] == read["tid"]
    assert read["args"]["source"] == 'float(xp.sum(a))  # "quoted"'


@needs_posix
def test_names_and_source_are_escaped(profiled):
    script = """
        a = xp.ones(100_000); held = numpy.asarray(a)  # </code><script>alert(1)</script> \x1b[2J
        b = xp.sin(a)
    """
    report, _ = profiled(script, name="<img src=x>&.py")
    tags, text, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), text.append
    parser.feed(report._repr_html_())
    assert tags == {"table", "caption", "tr", "th", "td", "code"}
    assert "<img src=x>&.py:2" in text and any("<script>alert(1)</script>" in part for part in text)
    assert "\x1b" not in str(report) + report._repr_html_()


def test_an_empty_report_prints():
    with xp.profile() as report:
        pass
    assert (str(report), report.lines) == ("0.0 ms in arrayx", [])
    assert "0.0 ms" in report._repr_html_()


def test_the_command_reports_on_standard_error_even_if_the_program_fails(tmp_path):
    script = "import numpy as np, sys\nprint(np.sort(np.arange(1e6)).sum(), sys.argv[1:])\n1 / 0\n"
    (tmp_path / "job.py").write_text(script)
    command = [sys.executable, "-m", "arrayx", "run", "--device", "cpu", "--profile=trace.json", "job.py", "--profile"]
    done = subprocess.run(command, cwd=tmp_path, env=child_environment(), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "499999500000.0 ['--profile']\n")
    assert done.stderr.index("ZeroDivisionError") < done.stderr.index("job.py:2: it is a library call")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


@needs_gpu
def test_gpu_time_comes_from_events_and_goes_to_the_lines_that_wrote_the_work(profiled, tmp_path):
    script = """
        a, m = xp.block_until_ready(xp.ones(1 << 24), xp.ones((512, 512)))
        for _ in range(1500):
            a[1:] = a[1:] * 0.5 + 1
        m = m @ m
        a.block_until_ready()
    """
    report, lines = profiled(script, "cuda:0")
    assert (lines[3].launches, lines[3].waits, lines[5].waits) == (1500, 0, 1)
    assert lines[3].gpu_seconds > lines[4].gpu_seconds > lines[5].gpu_seconds == 0
    assert lines[3].bytes_per_second == pytest.approx(lines[3].nbytes / lines[3].gpu_seconds)
    report.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    [track] = [e["tid"] for e in events if e["ph"] == "M" and e["args"]["name"] == "cuda:0"]
    assert sum(e["tid"] == track and e["name"] == "job.py:3 launch" for e in events) == 1500
