"""`python -m benchmarks.scaling FOLDER`: how NPBench's array programs gain from threads on `cpu`."""

import argparse
from pathlib import Path

import numpy as np

import arrayx
from benchmarks.npbench import chosen_programs, kind_of
from benchmarks.npbench_program import ARRAYX, Program, Version, load
from benchmarks.peers import make_peer
from benchmarks.tables import figure, print_head, print_row, print_summary


def measure(program: Program, preset: str, threads: list[int], seconds: float) -> list[float]:
    """The best time for each count of threads. Each must give the results of the first call, which is not timed."""
    module, peer = load(program.file("numpy")), make_peer(ARRAYX, "cpu")
    module.np = peer.xp
    version, arguments = Version(getattr(module, program.info["func_name"]), peer), program.arguments(preset)
    with arrayx.config(threads=max(threads), compile="always"):
        expected = version.outputs(version.call(arguments)[1], {})
    best = []
    for count in threads:
        times: list[float] = []
        with arrayx.config(threads=count, compile="always"):
            while sum(times) < seconds:
                time, result, _ = version.call(arguments)
                times.append(time)
        for name, value in version.outputs(result, {}).items():
            np.testing.assert_array_equal(value, expected[name], err_msg=f"{name} on {count} threads")
        best.append(min(times))
    return best


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("folder", type=Path, help="a checkout of spcl/npbench")
    parser.add_argument("--preset", default="L", choices=["S", "M", "L", "paper"], help="NPBench's sizes")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    parser.add_argument("--seconds", type=float, default=0.1, help="of timing, for each program and count")
    args = parser.parse_args(argv)
    names = [name for name in chosen_programs(parser, args) if args.only or kind_of(name) == "array"]
    print_head("", f"{args.threads[0]} thread(s), ms", *[f"gain on {count}" for count in args.threads[1:]])
    gains: list[list[float | None]] = []
    with arrayx.default_device("cpu"):
        for name in names:
            first, *others = measure(Program(args.folder, name), args.preset, args.threads, args.seconds)
            gains.append([first / time for time in others])
            print_row(f"`{name}`", figure(first * 1e3), *map(figure, gains[-1]))
    print_summary(gains, skip=1)


if __name__ == "__main__":
    main()
