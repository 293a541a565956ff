"""`python -m benchmarks.startup`: short NumPy scripts as whole processes, with nothing compiled in the disk cache."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.programs import PROGRAMS
from benchmarks.tables import figure, print_head, print_row, print_summary

SCRIPT = """
import sys, time
import {library} as np
from benchmarks.programs import {name}
start = time.perf_counter()
print(float(np.sum({name}(np))), time.perf_counter() - start, *sys.modules.keys() & ["jax", "llvmlite.binding"])
"""
RUNS = 7


def run(name: str, library: str, bytecode: str) -> tuple[float, list[str]]:
    """The process's time, and what it printed."""
    with tempfile.TemporaryDirectory() as cache:
        # Python's bytecode is kept, as it is for an installed package.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        env |= {"ARRAYX_CACHE_DIR": cache, "ARRAYX_DEVICE": "cpu"}
        command = [sys.executable, "-c", SCRIPT.format(library=library, name=name)]
        start = time.perf_counter()
        printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], env=env, text=True)
        return time.perf_counter() - start, printed.split()


def main() -> None:
    print_head("", "NumPy's work, ms", "its process, ms", "ours, ms", "we import", "over NumPy")
    speed_ups: list[list[float | None]] = []
    with tempfile.TemporaryDirectory() as bytecode:
        for name in PROGRAMS:
            turns = [[run(name, library, bytecode) for library in ("numpy", "arrayx.numpy")] for _ in range(RUNS)]
            (theirs, (expected, work, *_)), (ours, (got, _, *imported)) = map(min, zip(*turns))
            if abs(float(got) - float(expected)) > 1e-9 * (1 + abs(float(expected))):
                raise SystemExit(f"{name}: expected {expected}, got {got}")
            speed_ups.append([theirs / ours])
            times = [figure(1e3 * seconds) for seconds in (float(work), theirs, ours)]
            print_row(f"`{name}`", *times, " ".join(imported), figure(theirs / ours))
    print_summary(speed_ups, skip=4)


if __name__ == "__main__":
    main()
