"""Estimate pi from random points on a GPU, beside CuPy: `python benchmarks/monte_carlo.py [--bits 28]`."""

import argparse
from statistics import median
from time import perf_counter

import cupy

import arrayx as xp
import arrayx.random as random


def estimate(namespace, rng, n):
    x, y = rng.random(n), rng.random(n)
    return 4 * int(namespace.sum(x * x + y * y < 1)) / n  # reading the count waits for the GPU


def measure(namespace, rng, n, repeats):
    """The estimate, the median seconds of a warm run, and the most bytes that CuPy's pool had to hold."""
    pool = cupy.get_default_memory_pool()  # which arrayx allocates from too
    pool.free_all_blocks()
    estimate(namespace, rng, n)
    seconds = []
    for _ in range(repeats):
        start = perf_counter()
        value = estimate(namespace, rng, n)
        seconds.append(perf_counter() - start)
    return value, median(seconds), pool.total_bytes()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, default=28, help="draw 2**bits points")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    contenders = {
        "CuPy default_rng": (cupy, lambda: cupy.random.default_rng(0)),
        "CuPy random.random": (cupy, lambda: cupy.random),
        "arrayx threefry": (xp, lambda: random.default_rng(0)),
        "arrayx philox": (xp, lambda: random.default_rng(random.key(0, impl="philox"))),
    }
    with xp.default_device("cuda:0"):
        rows = {
            name: measure(namespace, make(), 1 << options.bits, options.repeats)
            for name, (namespace, make) in contenders.items()
        }
    baseline = min(seconds for name, (_, seconds, _) in rows.items() if name.startswith("CuPy"))
    print(f"2**{options.bits} float64 points on {cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}")
    print(f"{'':20}{'pi':>10}{'ms':>10}{'speed-up':>10}{'peak MiB':>10}")
    for name, (value, seconds, peak) in rows.items():
        print(f"{name:20}{value:10.6f}{seconds * 1e3:10.2f}{baseline / seconds:10.2f}{peak / 2**20:10.2f}")


if __name__ == "__main__":
    main()
