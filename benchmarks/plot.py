"""`python -m benchmarks.plot FILE.json...`: speed-up against size, from what `benchmarks.speed --json` wrote."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks.workloads import WORKLOADS

NAMES = {"numpy": "NumPy, float64", "cupy": "CuPy, float32"}


def read(files: list[Path]) -> dict[str, dict[int, dict[str, float]]]:
    """Speed-ups of the main workloads, by title, size and workload."""
    found: dict[str, dict[int, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for file in files:
        run = json.loads(file.read_text())
        by_size = found[f"{run['device']} against {NAMES[run['baseline']]}"]
        for row in run["rows"]:
            if row["workload"] in WORKLOADS:
                by_size[row["size"]][row["workload"]] = row["warm"][run["baseline"]] / row["warm"]["arrayx"]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default=Path("docs/speed.png"))
    args = parser.parse_args()
    runs = read(args.files)
    figure = Figure(figsize=(4.5 * len(runs), 3.6), layout="constrained")
    panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for panel, (title, by_size) in zip(panels, runs.items()):
        sizes = sorted(by_size)
        dots = [(size, ratio) for size in sizes for ratio in by_size[size].values()]
        panel.axhline(1, color="black", linewidth=0.8)
        panel.scatter(*zip(*dots), s=10, color="0.65", label="one workload")
        panel.plot(sizes, [geometric_mean(by_size[size].values()) for size in sizes], "o-", label="geometric mean")
        panel.set(title=title, xlabel="elements", yscale="log")
        panel.set_xticks(sizes, [f"$2^{{{size}}}$" for size in sizes])
        panel.yaxis.set_major_formatter("{x:g}×")
    panels[0].set_ylabel("speed-up")
    panels[0].legend(frameon=False, loc="upper left")
    figure.savefig(args.output, dpi=100)


if __name__ == "__main__":
    main()
