"""`python -m benchmarks.statements`: what single statements cost on arrayx and arrayx.numpy, beside NumPy or CuPy."""

import argparse
import math
import re
import timeit
from collections.abc import Callable

import numpy as np

import arrayx
from benchmarks.peers import Peer, best_times, make_peer, on_gpu
from benchmarks.tables import figure, print_head, print_row, print_summary

LIBRARIES = ("numpy", "arrayx", "arrayx.numpy")

# Each statement begins with the name that holds its result.
STATEMENTS = (
    "c[:] = a + b",
    "c = a * 2 + b",
    "a += b",
    "c[1:-1] = a[2:] - a[:-2]",
    "c[3] = a[3] * 2 + a[4]",
    "s = float(a[3])",
    "c = a[1:-1]",
    "s = xp.sum(a)",
    "s = xp.max(a)",
    "s = xp.mean(a)",
    "s = a @ b",
    "c = m @ v",
    "c = xp.where(a > b, a, b)",
    "c = xp.sqrt(a)",
    "c = xp.exp(a)",
    "c = a < b",
    "c[mask] = 0.0",
    "c = a[mask]",
    "c = a[indices]",
    "c = xp.astype(a, xp.float32)",
    "c = xp.asarray(a, copy=True); c[0] = 1.0",  # a large copy is made only when it is written
    "c = xp.zeros(n)",
    "c = xp.reshape(m, (-1,))",
    "c = m + m.T",
    "m[2, :] = v",
    "c = xp.sum(m, axis=0)",
    "c = xp.sum(m, axis=1)",
    "c = xp.concat([a, b])",
)

# These should cost what they touch, however large the array is.
SMALL_ACCESSES = (
    "a[77] = 1.5",
    "s = float(a[77])",
    "m[7, :] = v",
    "m[one_row_mask] = v",
    "c = xp.zeros(1 << 27); c[5] = 1",
)
LARGE = 1 << 24

# Vectors of `n` elements, and a square matrix `m` of about as many, whose rows are as long as `v`.
INPUTS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    **dict.fromkeys("abc", lambda rng, n: rng.random(n)),
    "mask": lambda rng, n: rng.random(n) < 0.5,
    "indices": lambda rng, n: rng.integers(n, size=n),
    "m": lambda rng, n: rng.random((math.isqrt(n),) * 2),
    "v": lambda rng, n: rng.random(math.isqrt(n)),
    "one_row_mask": lambda rng, n: np.arange(math.isqrt(n)) == 2,
}


class Statement:
    """A statement on one library, with its own copies of the inputs that it names."""

    def __init__(self, text: str, size: int, peer: Peer) -> None:
        self.text, self.peer, self.loops = text, peer, 1
        rng, names = np.random.default_rng(0), re.findall(r"\w+", text)
        inputs = {name: peer.put(make(rng, size)) for name, make in INPUTS.items() if name in names}
        values = {"xp": peer.xp, "n": size, "wait": peer.wait, **inputs}
        exec(text, {}, after := dict(values))
        self.result = after[names[0]]
        waiting = f"; {names[0]}.block_until_ready()" if isinstance(self.result, arrayx.Array) else ""
        waiting += "; wait(None)" * (peer.name == "cupy")
        # The setup makes the names local, as they are in a function.
        self.timer = timeit.Timer(text + waiting, f"{', '.join(values)} = values", globals={"values": values.values()})

    def check(self, reference: "Statement") -> None:
        """Compare with the baseline's result. This must precede the timing, which repeats writes."""
        got, expected, label = self.result, reference.result, f"`{self.text}` on {self.peer.name}"
        np.testing.assert_equal(getattr(got, "shape", ()), np.shape(expected), err_msg=label)
        if np.ndim(expected):  # no more of the largest result than is quick to copy
            got, expected = got[: 1 << 22, ...], expected[: 1 << 22]
        got, expected = self.peer.get(got), reference.peer.get(expected)
        np.testing.assert_allclose(got, expected, rtol=1e-10, strict=True, err_msg=label)

    def time(self) -> float:
        """Seconds for one run, in a loop that grows until the clock's own cost does not count."""
        loops, seconds = self.loops, self.timer.timeit(self.loops)
        if seconds < 2e-3:
            self.loops *= 2
        return seconds / loops


def checked(text: str, size: int, peers: list[Peer]) -> list[Statement]:
    """The statement on each peer, of which the baseline is the first."""
    statements = [Statement(text, size, peer) for peer in peers]
    for statement in statements[1:]:
        statement.check(statements[0])
    return statements


def report(title: str, texts: tuple[str, ...], size: int, args: argparse.Namespace) -> None:
    baseline = "cupy" if on_gpu(args.device) else LIBRARIES[0]
    peers = [make_peer(library, args.device) for library in (baseline, *LIBRARIES[1:])]
    print(f"{title}, n = {size}, {args.device}; above 1 is faster than {baseline}\n")
    print_head("", f"{baseline}, us", *[f"{library} over {baseline}" for library in LIBRARIES[1:]])
    speed_ups = []
    for text in texts:
        times = best_times({each.peer.name: each.time for each in checked(text, size, peers)}, args.seconds)
        speed_ups.append([times[baseline] / times[library] for library in LIBRARIES[1:]])
        print_row(f"`{text}`", figure(times[baseline] * 1e6), *map(figure, speed_ups[-1]))
    print_summary(speed_ups, skip=1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.statements", description=__doc__)
    parser.add_argument("--size", type=int, nargs="+", default=[16, 1 << 20], help="numbers of elements, from 9")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seconds", type=float, default=0.15, help="of timing, for each statement and library")
    args = parser.parse_args()
    if min(args.size) < 9:
        parser.error(f"--size: expected at least 9, for a matrix of three rows, got {min(args.size)}")
    with arrayx.default_device(args.device):
        for size in args.size:
            report("single statements", STATEMENTS, size, args)
        report("small accesses to a large array", SMALL_ACCESSES, LARGE, args)


if __name__ == "__main__":
    main()
