"""`python -m benchmarks.npbench FOLDER`: NPBench's programs on arrayx, beside NumPy and NPBench's own ports."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.npbench_program import ARRAYX, RUN, Program
from benchmarks.peers import on_gpu, provide
from benchmarks.tables import figure, print_head, print_row, print_summary

# What bounds a program in NumPy: passes over arrays, the cost of each small operation, or BLAS and the like.
KINDS = ("array", "scalar", "library")
SCALAR = """adi cholesky crc16 deriche durbin gramschmidt lu ludcmp nussinov scattering_self_energies seidel_2d spmv
    symm syr2k syrk trisolv trmm"""
LIBRARY = """atax azimint_hist bicg cholesky2 contour_integral correlation covariance covariance2 doitgen gemm k2mm
    k3mm mlp mvt"""

# How the names of each peer's files end. Numba has up to six ports of a program, and the fastest counts.
PORTS = {"jax": "jax", "numba": "numba_*", "cupy": "cupy", ARRAYX: "numpy"}


def kind_of(name: str) -> str:
    return "scalar" if name in SCALAR.split() else "library" if name in LIBRARY.split() else "array"


def run_apart(name: str, library: str, source: Path, args: argparse.Namespace) -> dict[str, Any]:
    """The figures of `npbench_program`, or an "error". Its own process keeps a crash or a hang from spreading."""
    with tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch, "figures.json")
        # An empty cache, so that a first call compiles.
        env = {"ARRAYX_CACHE_DIR": scratch, "XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
        env["ARRAYX_DEVICE"] = args.device
        if library == "jax" and not on_gpu(args.device):
            env["JAX_PLATFORMS"] = "cpu"
        # Several processes must make the same calls, so no clock may end their rounds.
        job = [args.folder, name, args.preset, library, source, args.seconds * (args.processes == 1), figures]
        command = [sys.executable, "-m", "benchmarks.npbench_program", *map(str, job)]
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            command += [f"127.0.0.1:{free.getsockname()[1]}", str(args.processes)]
        options = {"cwd": Path(__file__).parents[1], "env": env, "capture_output": True, "text": True}
        try:
            with ThreadPoolExecutor(args.processes) as pool:
                run = partial(subprocess.run, **options, timeout=args.limit)
                ends = [*pool.map(run, [[*command, str(own)] for own in range(args.processes)])]
        except subprocess.TimeoutExpired:
            return {"error": f"not done in {args.limit:g} s"}
        if failed := next((done for done in ends if done.returncode), None):
            return {"error": f"exit status {failed.returncode}\n{failed.stderr}".strip()}
        return json.loads(figures.read_text())


def measure(name: str, args: argparse.Namespace) -> dict[str, Any]:
    program = Program(args.folder, name)
    row = {"program": name, "kind": kind_of(name), "warm": {}} | run_apart(name, args.way, program.file("numpy"), args)
    if "error" in row and args.peers:  # the ports still need NumPy's time
        row["warm"] = run_apart(name, "numpy", program.file("numpy"), args).get("warm", {})
    for peer in args.peers:
        pattern = program.file(PORTS[peer])
        runs = {port.name: run_apart(name, peer, port, args) for port in sorted(pattern.parent.glob(pattern.name))}
        row.setdefault("ports", {}).update(runs)
        if times := [run["warm"][peer] for run in runs.values() if "error" not in run]:
            row["warm"][peer] = min(times)
    return row


def report(kind: str, names: list[str], args: argparse.Namespace) -> list[dict[str, Any]]:
    """Measure the programs, and print their table and then arrayx's errors."""
    print(f"{kind} programs, preset {args.preset}, {args.device}; above 1 is faster than NumPy\n")
    libraries = [args.way, *args.peers]
    print_head("", "NumPy, ms", "first call, ms", "warm, ms", *[f"{library} over NumPy" for library in libraries])
    rows, speed_ups = [], []
    for name in names:
        rows.append(row := measure(name, args))
        warm = row["warm"]
        speed_ups.append([warm["numpy"] / warm[key] if {"numpy", key} <= warm.keys() else None for key in libraries])
        cells = [figure(time and time * 1e3) for time in (warm.get("numpy"), row.get("first"), warm.get(args.way))]
        cells += map(figure, speed_ups[-1])
        if "error" in row:
            cells[1:4] = "", "", "**failed**: " + row["error"].splitlines()[-1].replace("|", r"\|")
        print_row(f"`{name}`", *cells)
    print_summary(speed_ups, skip=3)
    for row in rows:
        if "error" in row:
            print(f"`{row['program']}` failed:\n\n```\n{row['error']}\n```\n", flush=True)
    return rows


def chosen_programs(parser: argparse.ArgumentParser, args: argparse.Namespace) -> list[str]:
    """Those of `--only`, or else all that the checkout has."""
    known = sorted(path.stem for path in args.folder.glob("bench_info/*.json"))
    if not known:
        parser.error(f"expected a checkout of spcl/npbench, but {args.folder} has no bench_info/*.json")
    if unknown := [name for name in args.only or [] if name not in known]:
        parser.error(f"--only: expected some of {', '.join(known)}, got {', '.join(unknown)}")
    return args.only or known


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.npbench", description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve(), help="a checkout of spcl/npbench")
    parser.add_argument("--preset", default="S", choices=["S", "M", "L", "paper"], help="NPBench's sizes")
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS, help="what bounds the programs in NumPy")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--peers", nargs="*", default=[], choices=list(PORTS), help="NPBench's ports, or the drop-in")
    parser.add_argument("--run", dest="way", action="store_const", const=RUN, default=ARRAYX, help="as under `run`")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--processes", type=int, default=1, help="that share the devices of a mesh")
    parser.add_argument("--seconds", type=float, default=0.5, help="of timing, for each program and library")
    parser.add_argument("--limit", type=float, default=120, help="seconds that each process may take")
    parser.add_argument("--json", type=Path, help="also write the figures here, and why any port is missing")
    args = parser.parse_args(argv)
    provide(args.device, args.processes)
    chosen = chosen_programs(parser, args)
    rows = []
    for kind in args.kinds:
        if names := [name for name in chosen if kind_of(name) == kind]:
            rows += report(kind, names, args)
    if not rows:
        parser.error(f"--kinds: none of the chosen programs is of kind {' or '.join(args.kinds)}")
    if args.json:
        args.json.write_text(json.dumps({"device": args.device, "preset": args.preset, "rows": rows}))
    if failed := [row["program"] for row in rows if "error" in row]:
        raise SystemExit(f"wrong or failing on {args.way}: {', '.join(failed)}")


if __name__ == "__main__":
    main()
