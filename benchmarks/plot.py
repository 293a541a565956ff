"""`python -m benchmarks.plot FILE.json...`: each program beside its ports, from `benchmarks.npbench --json`."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.npbench import KINDS
from benchmarks.npbench_program import ARRAYX, RUN

# Each library's label, marker and colour.
MARKS = {
    RUN: ("arrayx run", "o", "#c0392b"),
    ARRAYX: ("arrayx.numpy", "o", "#c0392b"),
    "jax": ("JAX port", "x", "#1f5fa8"),
    "numba": ("Numba port", "+", "#2e8b57"),
    "cupy": ("CuPy port", "1", "#7d3c98"),
}
LEAST, MOST = 0.125, 64  # speed-ups beyond these are drawn at the edge


def draw(panel: Axes, title: str, rows: list[dict[str, Any]]) -> None:
    ours = RUN if RUN in rows[0]["warm"] else ARRAYX
    rows = sorted(rows, key=lambda row: row["warm"]["numpy"] / row["warm"][ours])
    panel.axvline(1, color="black", linewidth=0.8)
    for library, (label, marker, colour) in MARKS.items():
        found = {k: row["warm"]["numpy"] / row["warm"][library] for k, row in enumerate(rows) if library in row["warm"]}
        if found:
            shown = [min(max(value, LEAST), MOST) for value in found.values()]
            label += f": {geometric_mean(found.values()):.2f}×"
            panel.scatter(shown, list(found), marker=marker, color=colour, s=24, label=label, clip_on=False, zorder=3)
    firsts = [max(row["warm"]["numpy"] / row["first"], LEAST) for row in rows]
    label = f"arrayx, first call: {geometric_mean([row['warm']['numpy'] / row['first'] for row in rows]):.2f}×"
    panel.scatter(firsts, range(len(rows)), s=24, facecolors="none", edgecolors=MARKS[ARRAYX][2], label=label)
    panel.set(title=title, xscale="log", xlim=(LEAST, MOST), xlabel="speed-up over NumPy")
    panel.set_yticks(range(len(rows)), [row["program"][:16] for row in rows], fontsize=8)
    panel.set_xticks([0.25, 1, 4, 16, 64], ["¼", "1", "4", "16", "64"])
    panel.minorticks_off()
    panel.grid(axis="y", color="0.92")
    panel.legend(frameon=False, fontsize=8, loc="upper center", bbox_to_anchor=(0.4, -0.1))


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default=Path("docs/speed.png"))
    args = parser.parse_args(argv)
    runs = [json.loads(file.read_text()) for file in args.files]
    tables = {
        f"{kind}, preset {run['preset']}": rows
        for kind in KINDS
        for run in runs
        if (rows := [row for row in run["rows"] if row["kind"] == kind and "error" not in row])
    }
    figure = Figure(figsize=(3.2 * len(tables), 5.6), layout="constrained")
    for panel, (title, rows) in zip(figure.subplots(1, len(tables), squeeze=False)[0], tables.items()):
        draw(panel, title, rows)
    figure.savefig(args.output, dpi=100)


if __name__ == "__main__":
    main()
