"""`python -m benchmarks.idioms`: what NumPy programs say beside plain arithmetic, on arrayx.numpy and one thread."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy

import arrayx as xp
import arrayx.numpy
from benchmarks.peers import best_times, check
from benchmarks.tables import figure, print_head, print_row, print_summary

INPUTS = """
rng = np.random.default_rng(0)
m, x, y, c = rng.random((640, 640)), rng.random(200_000), rng.random(200_000), rng.random(6)
column, point, short = rng.random((100, 1)), rng.random(3), rng.random(2000)
images, places = rng.random((256, 16, 10, 10)), rng.integers(0, 10, (144, 64))
flags = np.arange(2_000_000) % 2 == 1
"""

# Each leaves its result in `r`.
IDIOMS = {
    "padded stencil": "p = np.pad(m, 1); r = p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]",
    "shifted updates": "r = m * -4; r[1:] += m[:-1]; r[:-1] += m[1:]; r[:, 1:] += m[:, :-1]; r[:, :-1] += m[:, 1:]",
    "masked update": "r = x.copy(); k = x > 0.5; r[k] = x[k] * y[k]",
    "select": "r = np.select([x > 0.5, x < 0.2], [x + 1, x * 2], 0.0)",
    "polyval": "r = np.polyval(c, x)",
    "where=": "r = np.divide(x, y * y, out=x + 1, where=y != 0)",
    "early search": "r = flags.argmax() + flags.any()",
    "transposed sum": "r = m.T.sum()",
    "rank-one updates": "r = sum(np.dot(column, column.T) for _ in range(25))",
    "patches": "r = images[:, places[:, :1], places, places].transpose(1, 2, 0).reshape(144, -1)",
    "iteration": "r = max(short)",
    "short norm": "r = np.linalg.norm(point)",
    "nested lists": "r = np.array([[1.0, 2.0], [3.0, 4.0]])",
    "single draw": "r = rng.standard_normal()",
}


def prepared(text: str) -> list[Callable[[], Any]]:
    """The idiom as a function for NumPy and one for arrayx, whose first results agree."""
    functions = []
    for np, ending in ((numpy, "r"), (arrayx.numpy, "r.block_until_ready() if type(r) is np.ndarray else r")):
        names: dict[str, Any] = {"np": np}
        exec(f"{INPUTS}def idiom():\n    {text}\n    return {ending}", names)
        functions.append(names["idiom"])
    check(text, numpy.array(functions[1]()), numpy.array(functions[0]()))
    return functions


def seconds_of(function: Callable[[], Any], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls


def main() -> None:
    print_head("", "NumPy, µs", "over NumPy")
    speed_ups: list[list[float | None]] = []
    with xp.default_device("cpu"), xp.config(threads=1):
        for name, text in IDIOMS.items():
            theirs, ours = prepared(text)
            calls = max(int(2e-3 / seconds_of(theirs, 3)), 1)
            best = best_times({"np": partial(seconds_of, theirs, calls), "xp": partial(seconds_of, ours, calls)}, 1.0)
            speed_ups.append([best["np"] / best["xp"]])
            print_row(name, figure(best["np"] * 1e6), figure(speed_ups[-1][0]))
    print_summary(speed_ups, 1)


if __name__ == "__main__":
    main()
