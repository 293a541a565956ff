"""`python -m benchmarks.speed --device cpu --size 22`: the workloads on arrayx and its peers, as Markdown tables."""

import argparse
import json
import os
import statistics
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import arrayx
from arrayx import extend
from benchmarks.more_workloads import MORE_WORKLOADS
from benchmarks.peers import check, make_peer, on_gpu, provide, timed, warm_times
from benchmarks.tables import print_head, print_row
from benchmarks.workloads import WORKLOADS, Workload

SETS = {"main": WORKLOADS, "more": MORE_WORKLOADS}
DTYPES = ["float16", "bfloat16", "float32", "float64"]
PEERS = ["jax.jit", "torch", "torch.compile", "float32"]


def peak_megabytes(call: Callable[[], Any], gpu: bool) -> float:
    """The array memory that a warm call takes beyond its inputs, pooled buffers included."""
    extend.clear_caches()
    if not gpu:
        tracemalloc.start()
        call()
        tracemalloc.reset_peak()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6
    import cupy

    pool = cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        call()
    return pool.total_bytes() / 1e6


def device_copy(xp: Any, source: Any, target: Any) -> None:
    """The driver's own copy, which is faster than CuPy's kernel."""
    target.data.copy_from_device_async(source.data, source.nbytes)


def measure(name: str, workload: Workload, size: int, args: argparse.Namespace) -> dict[str, Any]:
    inputs = [a.astype(getattr(arrayx, args.dtype)) for a in workload.make(np.random.default_rng(0), 1 << size)]
    peers = [make_peer(peer, args.device) for peer in (args.baseline, "arrayx", *args.peers)]
    calls, first, expected, wide = {}, {}, None, None
    if inputs[0].itemsize == 2:
        wide = peers[0].get(peers[0].bind(workload.run, [a.astype(np.float32) for a in inputs])())
    for peer in peers:
        if workload.pure or not peer.compile:
            calls[peer.name] = peer.bind(workload.run, inputs)
            first[peer.name], result = timed(calls[peer.name])
            expected = peer.get(result) if expected is None else expected
            check(f"{name} on {peer.name}", peer.get(result), expected, wide)
            del result
    row = {"workload": name, "size": size, "first": first["arrayx"], "warm": warm_times(calls, args.seconds)}
    if name == "blend" and on_gpu(args.device):
        copy = peers[0].bind(device_copy, inputs[:1] * 2)
        times = warm_times({"copy": copy, "blend": calls["arrayx"]}, args.seconds)
        print(f"blend moves bytes at {2 * times['copy'] / times['blend']:.0%} of the rate of a copy\n")
    if args.memory:
        row["memory"] = [peak_megabytes(calls[peer], on_gpu(args.device)) for peer in (args.baseline, "arrayx")]
    return row


def report(rows: list[dict[str, Any]], args: argparse.Namespace) -> None:
    others = [args.baseline, *args.peers]
    head = ["", "first call, ms", "warm, ms", *[f"vs {name}" for name in others]]
    head += [f"MB, {args.baseline}", "MB, arrayx"] * args.memory
    ratios = [{name: time / row["warm"]["arrayx"] for name, time in row["warm"].items()} for row in rows]
    print_head(*head)
    for row, ratio in zip(rows, ratios):
        cells = [f"`{row['workload']}`", f"{row['first'] * 1e3:.0f}", f"{row['warm']['arrayx'] * 1e3:.3g}"]
        cells += [f"{ratio[name]:.2f}" if name in ratio else "" for name in others]
        print_row(*cells, *[f"{megabytes:.0f}" for megabytes in row.get("memory", ())])
    means = [statistics.geometric_mean([r[name] for r in ratios if name in r] or [float("nan")]) for name in others]
    print_row("geometric mean", "", "", *[f"**{mean:.2f}**" for mean in means], *["", ""] * args.memory)
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", choices=DTYPES, help="by default float32 on a GPU, else float64")
    parser.add_argument("--size", type=int, nargs="+", default=[22], help="log2 of the number of elements")
    parser.add_argument("--peers", nargs="*", default=[], choices=PEERS, help="float32 is arrayx in that dtype")
    parser.add_argument("--sets", nargs="+", default=["main"], choices=list(SETS))
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, *MORE_WORKLOADS], metavar="WORKLOAD")
    parser.add_argument("--seconds", type=float, default=0.6, help="of timing, for each workload and library")
    parser.add_argument("--memory", action="store_true", help="on cpu and cuda, also measure peak memory")
    parser.add_argument("--json", type=Path, help="also write the figures here")
    args = parser.parse_args()
    args.baseline = "cupy" if on_gpu(args.device) else "numpy"
    args.dtype = args.dtype or ("float32" if on_gpu(args.device) else "float64")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    provide(args.device)
    figures = []
    with tempfile.TemporaryDirectory() as empty_cache:  # so that a first call compiles
        os.environ.setdefault("ARRAYX_CACHE_DIR", empty_cache)
        for size in args.size:
            for name in args.sets:
                print(f"{args.device}, {args.dtype}, n = 2^{size}, {name} workloads; above 1, arrayx is faster\n")
                chosen = {key: workload for key, workload in SETS[name].items() if key in (args.only or [key])}
                figures += (rows := [measure(key, workload, size, args) for key, workload in chosen.items()])
                report(rows, args)
    if args.json:
        args.json.write_text(json.dumps({"device": args.device, "baseline": args.baseline, "rows": figures}))


if __name__ == "__main__":
    main()
