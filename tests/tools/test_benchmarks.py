"""The benchmarks' programs agree with NumPy, and their runners notice when they do not."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import arrayx
from benchmarks import figures, idioms, npbench, profiler, scaling, statements, wild
from benchmarks.peers import make_peer
from benchmarks.programs import PROGRAMS

# `ours` lets a toy go wrong on arrayx.numpy alone.
TOY = """
import time
import numpy
import numpy as np

def kernel(steps, x):
    ours = np is not numpy
    for _ in range(steps):
        x[1:] += 0.5 * x[:-1]
    total = np.sum(x)
    {fault}
    return total, x * 2
"""

pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_agree_with_numpy(name: str) -> None:
    sizes = {"n": 12} if name == "elimination" else {"n": 20, "steps": 4}
    got = PROGRAMS[name](make_peer("arrayx.numpy", "cpu").xp, **sizes)
    assert isinstance(got, arrayx.Array)
    np.testing.assert_allclose(np.array(got), PROGRAMS[name](np, **sizes), rtol=1e-10, atol=1e-14, strict=True)


@pytest.mark.parametrize("text", [*statements.STATEMENTS, *statements.SMALL_ACCESSES])
def test_statements_agree_with_numpy_and_can_be_timed(text: str) -> None:
    peers = [make_peer(library, "cpu") for library in statements.LIBRARIES]
    for statement in statements.checked(text.replace("1 << 27", "1 << 7"), 100, peers):
        statement.time()


@pytest.mark.parametrize("name", idioms.IDIOMS)
def test_idioms_agree_with_numpy_and_can_be_timed(name: str) -> None:
    assert all(idioms.seconds_of(function, 1) > 0 for function in idioms.prepared(idioms.IDIOMS[name]))


def test_one_wrong_element_fails_a_statement() -> None:
    right = make_peer("numpy", "cpu")
    wrong = replace(right, name="wrong", put=lambda a: np.append(a[:-1], 2.0))
    with pytest.raises(AssertionError, match="on wrong"):
        statements.checked("a[77] = 1.5", 100_000, [right, wrong])


def add_toy(folder: Path, name: str, fault: str = "", **ports: str) -> None:
    """Lay out a program of ours as NPBench lays out its own."""
    info = {
        "relative_path": name,
        "module_name": name,
        "func_name": "kernel",
        "parameters": {"S": {"n": 50, "steps": 3}},
        "init": {"func_name": "initialize", "input_args": ["n"], "output_args": ["x"]},
        "input_args": ["steps", "x"],
    }
    (folder / "bench_info").mkdir(exist_ok=True)
    (folder / "bench_info" / f"{name}.json").write_text(json.dumps({"benchmark": info}))
    (home := folder / "npbench" / "benchmarks" / name).mkdir(parents=True)
    (home / f"{name}.py").write_text("import numpy as np\ndef initialize(n): return np.linspace(1, 2, n)")
    for ending, line in {"numpy": fault, **ports}.items():
        (home / f"{name}_{ending}.py").write_text(TOY.format(fault=line))


def test_npbench_reports_each_kind_and_leaves_out_bad_ports(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    add_toy(tmp_path, "toy", numba_n="", numba_np="total += 1")
    add_toy(tmp_path, "trisolv", numba_n="raise ValueError")
    npbench.main([str(tmp_path), "--seconds", "0", "--peers", "numba", "--json", str(tmp_path / "figures.json")])
    toy, trisolv = json.loads((tmp_path / "figures.json").read_text())["rows"]
    assert (toy["kind"], set(toy["warm"])) == ("array", {"numpy", "arrayx.numpy", "numba"})
    assert (trisolv["kind"], set(trisolv["warm"])) == ("scalar", {"numpy", "arrayx.numpy"})
    assert "wrong result 0" in toy["ports"]["toy_numba_np.py"]["error"]
    output = capsys.readouterr().out
    assert output.count("geometric mean") == 2
    assert ["missing" in line for line in output.splitlines() if line.startswith("| `")] == [False, True]


def test_the_profilers_check_notices_lines_that_do_not_add_up(tmp_path: Path) -> None:
    add_toy(tmp_path, "hdiff", "time.sleep(0.1)")  # which is no time in arrayx
    with pytest.raises(SystemExit, match="off by over 15%: hdiff"):
        profiler.main([str(tmp_path), "--seconds", "0"])


def test_scaling_notices_a_result_that_depends_on_the_threads(tmp_path: Path) -> None:
    add_toy(tmp_path, "toy", "from arrayx._config.settings import current; total += current().threads")
    with pytest.raises(AssertionError, match="result 0 on 1 threads"):
        scaling.main([str(tmp_path), "--preset", "S", "--threads", "1", "2", "--seconds", "0.001"])


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        ("total += ours", [], "wrong result 0: a relative error"),
        ("y = x * 2; x[3] += ours; return total, y", [], "wrong x: a relative error"),
        ("if ours: x = x.astype(np.float32)", [], "wrong result 1: dtype float32"),
        ("if ours: raise ValueError('no luck')", [], "ValueError: no luck"),
        ("if ours: time.sleep(60)", ["--limit", "0.5"], "not done in 0.5 s"),
    ],
)
def test_npbench_reports_a_wrong_or_failing_run(
    fault: str, options: list[str], message: str, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    add_toy(tmp_path, "toy", fault)
    with pytest.raises(SystemExit, match="wrong or failing on arrayx.numpy: toy"):
        npbench.main([str(tmp_path), "--seconds", "0", *options])
    assert f"**failed**: {message}" in capsys.readouterr().out


def test_npbench_under_run_asks_for_numpys_bits(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    add_toy(tmp_path, "toy")
    add_toy(tmp_path, "trisolv", "from arrayx._accelerator import session; total += 1e-12 * bool(session.current)")
    with pytest.raises(SystemExit, match="wrong or failing on arrayx run: trisolv$"):
        npbench.main([str(tmp_path), "--seconds", "0", "--run"])
    assert "wrong result 0: not NumPy's bits" in capsys.readouterr().out


def test_whole_programs_are_timed_and_compared(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    (tmp_path / "us+toys").mkdir()
    manifest = ""
    for name, factor in ("same", "2"), ("other", "1 + 1e-15 * ('arrayx' in sys.modules)"):
        (tmp_path / "us+toys" / f"{name}.py").write_text(f"import numpy, sys\nx = numpy.ones(9) * ({factor})\n")
        manifest += f"[[program]]\nname = '{name}'\nkind = 'toy'\nrepo = 'us/toys'\ncommit = ''\npath = '{name}.py'\n"
    (tmp_path / "toys.toml").write_text(manifest)
    with pytest.raises(SystemExit, match="^other differs$"):
        wild.main([str(tmp_path), "--manifest", str(tmp_path / "toys.toml")])
    assert "| geometric mean |" in capsys.readouterr().out


def test_a_section_of_figures_replaces_its_earlier_one() -> None:
    page = figures.with_section(figures.with_section("# Figures\n\n", "One", "1"), "Two", "2")
    assert figures.with_section(page, "One", "3\n") == "# Figures\n\n## One\n\n3\n\n## Two\n\n2\n"
