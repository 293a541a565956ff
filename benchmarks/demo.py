"""`make demo`: NumPy programs, workloads and a scikit-learn pipeline, on arrayx beside NumPy, and CuPy on a GPU."""

import os
import subprocess
import sys

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads this when it is imported

from collections.abc import Callable  # noqa: E402
from functools import partial  # noqa: E402
from typing import Any  # noqa: E402

import numpy as np  # noqa: E402
import sklearn  # noqa: E402
from sklearn.datasets import load_digits  # noqa: E402
from sklearn.decomposition import PCA  # noqa: E402
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402

import arrayx  # noqa: E402
from benchmarks.peers import Peer, check, make_peer, timed, warm_times  # noqa: E402
from benchmarks.programs import PROGRAMS  # noqa: E402
from benchmarks.workloads import WORKLOADS  # noqa: E402

RUNS = 20


def digits_pipeline(put: Callable[[np.ndarray], Any]) -> tuple[Any, Any]:
    """The fitted model, and its predictions for the digits that it did not see."""
    x, y = map(put, load_digits(return_X_y=True))
    model = make_pipeline(StandardScaler(), PCA(30, svd_solver="full"), LinearDiscriminantAnalysis())
    with sklearn.config_context(array_api_dispatch=True):
        return model, model.fit(x[:1200], y[:1200]).predict(x[1200:])


def compare(label: str, peers: dict[str, Peer], calls: dict[str, Callable[[], Any]]) -> list[float]:
    """The warm time of each call, once its result has been checked against NumPy's."""
    results = {name: peers[name].get(timed(call)[1]) for name, call in calls.items()}
    for name, result in results.items():
        check(f"{label} on {name}", result, results["NumPy"])
    return list(warm_times(calls, 0.3).values())


def show(label: str, times: list[float], *notes: str) -> None:
    show_line(label, *[f"{time * 1e3:.2f}" for time in times], *notes)


def show_line(label: str, *cells: str) -> None:
    print(f"{label:16}" + "".join(f"{cell:>15}" for cell in cells), flush=True)


def run_apart(name: str, *launcher: str) -> tuple[float, str]:
    command = [sys.executable, *launcher, "-m", "benchmarks.programs", name, str(RUNS)]
    return timed(lambda: subprocess.check_output(command, env=os.environ | {"ARRAYX_DEVICE": "cpu"}, text=True))


def show_programs() -> None:
    print(f"NumPy programs as they are, under `python` and `python -m arrayx run`. Processes of {RUNS} runs, in ms.\n")
    show_line("", "python", "arrayx run", "speed-up")
    for name in PROGRAMS:
        (theirs, expected), (ours, got) = run_apart(name), run_apart(name, "-m", "arrayx", "run")
        if got != expected:
            raise SystemExit(f"{name}: the bits differ from NumPy's")
        show(name, [theirs, ours], f"{theirs / ours:.1f}x")


def show_workloads() -> None:
    peers = {"NumPy": make_peer("numpy", "cpu"), "arrayx cpu": make_peer("arrayx", "cpu")}
    if "cuda:0" in arrayx.__array_namespace_info__().devices():
        peers |= {"CuPy": make_peer("cupy", "cuda:0"), "arrayx cuda": make_peer("arrayx", "cuda:0")}
    print("Array API code. Warm times in ms. The workloads have 2^22 float64 elements.\n")
    show_line("", *peers)
    for label in ("blend", "black_scholes", "softmax", "nbody", "adam"):
        inputs = WORKLOADS[label].make(np.random.default_rng(0), 2**22)
        calls = {name: peer.bind(WORKLOADS[label].run, inputs) for name, peer in peers.items()}
        show(label, compare(label, peers, calls))
    pipelines = {
        name: peer.bind(partial(lambda put, _: digits_pipeline(put)[1], peer.put), []) for name, peer in peers.items()
    }
    show("digits pipeline", compare("digits pipeline", peers, pipelines))


def main() -> None:
    show_programs()
    print()
    show_workloads()
    print("\nEvery answer agrees with NumPy's.")


if __name__ == "__main__":
    main()
