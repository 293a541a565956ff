"""`python -m benchmarks.wild FOLDER`: whole programs by other people, under `python` and under `python -m arrayx run`.

FOLDER holds each repository of wild.toml as OWNER+NAME: `git archive COMMIT '*.py' DATA...` gives enough.
A time is that of the whole process, and the best of its repeats. "cold" starts with an empty kernel
cache, and "warm" with the cache that the cold run left.
"""

import argparse
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.tables import figure, print_head, print_row, print_summary

STAGE = Path(__file__).with_name("wild_stage.py")
NUMPY_LIMIT = 300.0  # seconds
NUMBER = re.compile(r"[-+]?(?:\d+\.?(\d*))(?:e([-+]?\d+))?")
CLOCK = re.compile(r"took|time|date:|finished in|start!!", re.IGNORECASE)  # lines that differ from run to run


@dataclass(frozen=True)
class Program:
    name: str
    kind: str
    repo: str
    commit: str
    path: str
    home: str | None = None  # the folder that it is started from, if not its own
    data: list[str] = field(default_factory=list)  # files of the repository that it reads
    args: list[str] = field(default_factory=list)
    edits: list[list[str]] = field(default_factory=list)  # pattern, text, and a file beside the script if not itself
    tolerance: float = 1e-6  # relative to the largest element of an array
    chaotic: bool = False  # last bits grow until the answers differ, so only running counts


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    printed: str
    arrays: dict[str, np.ndarray]


class Failure(Exception):
    pass


def prepare(program: Program, root: Path, copy: Path) -> Path:
    """Copy and edit the program. Returns the folder to start it from."""
    shutil.copytree(root / program.repo.replace("/", "+"), copy)
    script = copy / program.path
    for pattern, text, *other in program.edits:
        file = script.parent / other[0] if other else script
        source, count = re.subn(pattern, text, file.read_text("utf-8"), flags=re.MULTILINE)
        if not count:
            raise Failure(f"{file.name} has no {pattern!r}")
        file.write_text(source, "utf-8")
    source = script.read_text("utf-8")
    start = max((found.end() for found in re.finditer(r"(?m)^from __future__ .*\n", source)), default=0)
    script.write_text(f"{source[:start]}import {STAGE.stem}\n{source[start:]}", "utf-8")
    home = script.parent if program.home is None else copy / program.home
    shutil.copy(STAGE, home)
    return home


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(program: Program, root: Path, runner: list[str], settings: dict[str, str], limit: float) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        copy, answers = Path(folder, "copy"), Path(folder, "answers.npz")
        home = prepare(program, root, copy)
        command = [sys.executable, "-W", "ignore", *runner, str(copy / program.path)]
        paths = os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))
        start, cpu = time.perf_counter(), children_cpu()
        try:
            done = subprocess.run(
                command + program.args,
                cwd=home,
                env=os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": paths, "WILD_ANSWERS": str(answers)} | settings,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=limit,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"no end after {limit:.0f} s") from None
        seconds, cpu = time.perf_counter() - start, children_cpu() - cpu
        if done.returncode or not answers.exists():
            raise Failure(f"status {done.returncode}: " + done.stderr.strip().rpartition("\n")[2])
        with np.load(answers) as arrays:
            return Run(seconds, cpu, done.stdout, dict(arrays))


def lines_agree(ours: str, theirs: str, tolerance: float) -> bool:
    """With any tolerance, numbers may also differ by one in the last digit printed."""
    if not tolerance:
        return ours == theirs
    if NUMBER.sub("", ours).split() != NUMBER.sub("", theirs).split():
        return False
    for a, b in zip(NUMBER.finditer(ours), NUMBER.finditer(theirs)):
        digit = 10.0 ** (int(b[2] or 0) - len(b[1])) if b[1] else 0.0
        if abs(float(a[0]) - float(b[0])) > tolerance * max(abs(float(b[0])), 1e-3) + 1.01 * digit:
            return False
    return True


def difference(ours: Run, theirs: Run, tolerance: float) -> str | None:
    printed = [[line for line in side.printed.splitlines() if not CLOCK.search(line)] for side in (ours, theirs)]
    for a, b in zip(*printed):
        if not lines_agree(a, b, tolerance):
            return f"prints {a.strip()!r:.60}, not {b.strip()!r:.60}"
    if len(printed[0]) != len(printed[1]) or ours.arrays.keys() != theirs.arrays.keys():
        return "has other lines or arrays"
    for name, want in theirs.arrays.items():
        got = ours.arrays[name]
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
        scale = np.abs(want[np.isfinite(want)].astype(complex)).max(initial=1e-3)
        if wrong := np.count_nonzero(~np.isclose(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)):
            return f"{name} differs in {wrong} of {want.size} elements"
    return None


def measure(program: Program, root: Path, device: str | None, repeat: int) -> tuple[Run, Run, Run]:
    """NumPy's best run, and arrayx's best cold and warm ones."""
    rounds = []
    for _ in range(repeat):
        try:
            theirs = run(program, root, [], {}, NUMPY_LIMIT)
        except Failure as failure:
            raise Failure(f"under NumPy, {failure}") from None
        with tempfile.TemporaryDirectory() as cache:
            settings = {"ARRAYX_CACHE_DIR": cache, "ARRAYX_DEVICE": "cpu"}
            runner = ["-m", "arrayx", "run", *(["--device", device] if device else [])]
            ours = [run(program, root, runner, settings, 10 * theirs.seconds) for _ in range(2)]
        rounds.append((theirs, *ours))
    theirs, cold, warm = (min(runs, key=lambda one: one.seconds) for runs in zip(*rounds))
    return theirs, cold, warm


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wild", description=__doc__)
    parser.add_argument("root", type=Path, metavar="FOLDER")
    parser.add_argument("--manifest", type=Path, default=Path(__file__).with_suffix(".toml"))
    parser.add_argument("--only", action="append", metavar="NAME")
    parser.add_argument("--device", help="of the drop-in, whose answers need only be close")
    parser.add_argument("--repeat", type=int, default=1, metavar="N")
    options = parser.parse_args(argv)
    programs = [Program(**entry) for entry in tomllib.loads(options.manifest.read_text())["program"]]
    if options.device is None:
        programs = [replace(program, tolerance=0, chaotic=False) for program in programs]
    if unknown := set(options.only or ()) - {program.name for program in programs}:
        parser.error(f"no such program: {' '.join(unknown)}")

    rows: list[list[float | None]] = []
    misses = []
    print_head("", "kind", "NumPy, s", "answers", "cold", "warm", "warm, by CPU time")
    for program in programs:
        if options.only and program.name not in options.only:
            continue
        try:
            theirs, cold, warm = measure(program, options.root, options.device, options.repeat)
        except Failure as failure:
            print_row(f"`{program.name}`", program.kind, "", f"FAILS: {failure}")
            misses.append(f"{program.name} fails")
            continue
        row = theirs.seconds / cold.seconds, theirs.seconds / warm.seconds, theirs.cpu_seconds / warm.cpu_seconds
        rows.append([*row])
        differs = difference(cold, theirs, program.tolerance) or difference(warm, theirs, program.tolerance)
        verdict = "same" if not differs else "chaotic" if program.chaotic else f"DIFFERS: {differs}"
        print_row(f"`{program.name}`", program.kind, figure(theirs.seconds), verdict, *map(figure, row))
        if differs and not program.chaotic:
            misses.append(f"{program.name} differs")
    if rows:
        print_row("median", "", "", "", *[figure(median(column)) for column in zip(*rows)])
        print_summary(rows, skip=3)
    sys.exit("; ".join(misses) or 0)


if __name__ == "__main__":
    main()
