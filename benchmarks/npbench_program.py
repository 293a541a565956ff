"""Time and check one NPBench program on one library. `benchmarks.npbench` runs this in a process of its own."""

import ast
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import arrayx
from arrayx._accelerator.reach import Reach
from arrayx._accelerator.session import Session, wants_drop_in
from arrayx._accelerator.sources import with_sites
from benchmarks.peers import Peer, best_times, flatten, make_peer, meet_other_processes, timed

ARRAYX = "arrayx.numpy"
RUN = "arrayx run"
PEERS = {ARRAYX: ARRAYX, RUN: "numpy", "numpy": "numpy", "numba": "numpy", "jax": "jax.jit", "cupy": "cupy"}

# A chaotic program magnifies any rounding, so it is checked with these arguments, which stop it early.
FIRST_STEPS = {"nbody": {"Nt": 5}}

Values = dict[str, Any]


def load(path: Path, *, as_under_run: bool = False) -> ModuleType:
    """A new module each time, so that two can differ in their `np`. Nothing is written to the checkout."""
    module, text = ModuleType(path.stem), path.read_bytes()
    code = compile(text, path, "exec")
    if as_under_run:
        session = Session(Reach(exclude=("benchmarks",)), is_drop_in=wants_drop_in())
        session.start()
        if session.has_sites:
            code = with_sites(code, lambda: ast.parse(text), text, is_drop_in=session.is_drop_in)
    exec(code, vars(module))
    return module


class Program:
    """What a checkout says of one program."""

    def __init__(self, folder: Path, name: str) -> None:
        self.info = json.loads((folder / "bench_info" / f"{name}.json").read_text())["benchmark"]
        self.home = folder / "npbench" / "benchmarks" / self.info["relative_path"]

    def file(self, ending: str) -> Path:
        return self.home / f"{self.info['module_name']}_{ending}.py"

    def arguments(self, preset: str) -> Values:
        values = dict(self.info["parameters"][preset])
        if init := self.info.get("init"):
            initialize = getattr(load(self.home / f"{self.info['module_name']}.py"), init["func_name"])
            made = initialize(*[values[name] for name in init["input_args"]])
            values.update(zip(init["output_args"], made if len(init["output_args"]) > 1 else [made], strict=True))
        return {name: values[name] for name in self.info["input_args"]}

    def difference(self, got: np.ndarray, expected: np.ndarray) -> str | None:
        """How `got` fails NPBench's test, if it does: it must be close in each element, or else in norm."""
        if got.shape != expected.shape:
            return f"shape {got.shape}, not {expected.shape}"
        rtol, atol = self.info.get("rtol", 1e-5), self.info.get("atol", 1e-8)
        if np.array_equal(got, expected) or np.allclose(expected, got, rtol, atol, equal_nan=True):
            return None
        with np.errstate(all="ignore"):
            error = np.linalg.norm(1.0 * expected - got) / np.linalg.norm(expected)
        return None if error < self.info.get("norm_error", 1e-5) else f"a relative error of {error:.2g}"


@dataclass
class Version:
    """A program's function, and the library whose arrays it takes."""

    function: Callable[..., Any]
    peer: Peer

    def call(self, arguments: Values) -> tuple[float, Any, Values]:
        """The time of a call on fresh copies of the arrays, its result, and the copies as it left them."""
        arrays = {name: self.peer.put(np.array(a)) for name, a in arguments.items() if isinstance(a, np.ndarray)}
        given, copies = list((arguments | arrays).values()), list(arrays.values())
        self.peer.wait(copies)
        meet_other_processes()

        def run() -> Any:
            result = self.function(*given)
            self.peer.wait([result, copies])  # programs write in place
            return result

        return *timed(run), arrays

    def outputs(self, result: Any, arrays: Values) -> dict[str, np.ndarray]:
        values = {f"result {i}": value for i, value in enumerate(flatten(result))} | arrays
        return {name: self.peer.get(value) for name, value in values.items()}


def check_drop_in(program: Program, got: Values, expected: Values) -> None:
    if got.keys() != expected.keys():
        raise SystemExit(f"wrong outputs: {', '.join(got)}, not {', '.join(expected)}")
    for name, value in expected.items():
        if got[name].dtype != value.dtype:
            raise SystemExit(f"wrong {name}: dtype {got[name].dtype}, not {value.dtype}")
        if difference := program.difference(got[name], value):
            raise SystemExit(f"wrong {name}: {difference}")


def check_bits(got: Values, expected: Values) -> None:
    ours, theirs = [{name: (x.dtype, x.shape, x.tobytes()) for name, x in side.items()} for side in (got, expected)]
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            raise SystemExit(f"wrong {name}: not NumPy's bits")


def check_port(program: Program, got: Values, expected: Values, arguments: Values) -> None:
    """A port may return what NumPy's version writes, or keep its scratch work to itself, so any output may match."""
    returned = [name for name in expected if name not in arguments]
    for name in returned or [name for name in expected if not np.array_equal(expected[name], arguments[name])]:
        if all(program.difference(value, expected[name]) for value in got.values()):
            raise SystemExit(f"wrong {name}: no output of the port matches NumPy's")


def measure(folder: Path, name: str, preset: str, library: str, source: Path, seconds: float) -> dict[str, Any]:
    """The first call and the best warm call, in seconds. A wrong result ends the process."""
    program = Program(folder, name)
    arguments, function_name = program.arguments(preset), program.info["func_name"]
    way = ARRAYX if library == RUN and wants_drop_in() else library  # whose arrays it has
    peer = make_peer(PEERS[way], os.environ["ARRAYX_DEVICE"])  # before a port is loaded: it turns on JAX's x64
    checked = arguments | (FIRST_STEPS.get(name, {}) if way != RUN else {})
    original = Version(getattr(load(program.file("numpy")), function_name), make_peer("numpy", "cpu"))
    expected = original.outputs(*original.call(checked)[1:])
    warm = {}
    if way == RUN:  # NumPy goes first, since its own calls are given reused memory too once anything is hot
        warm = best_times({"numpy": lambda: original.call(arguments)[0]}, seconds / 2)
    module = load(source, as_under_run=library == RUN)
    if way == ARRAYX:
        module.np = peer.xp
    version = Version(getattr(module, function_name), peer)

    def check(result: Any, arrays: Values) -> None:
        if way == RUN:
            check_bits(version.outputs(result, arrays), expected)
        elif way == ARRAYX:
            check_drop_in(program, version.outputs(result, arrays), expected)
        else:
            check_port(program, version.outputs(result, arrays), expected, checked)

    first, *outcome = version.call(arguments)
    check(*(version.call(checked)[1:] if name in FIRST_STEPS and way != RUN else outcome))
    del outcome
    versions = {"numpy": original, library: version} if way == ARRAYX else {library: version}
    warm |= best_times({key: lambda each=each: each.call(arguments)[0] for key, each in versions.items()}, seconds)
    if library in (ARRAYX, RUN):  # once warm, it may run compiled code that the first call did not
        check(*version.call(checked)[1:])
    return {"first": first, "warm": warm}


def main() -> None:
    folder, name, preset, library, source, seconds, figures, coordinator, count, own = sys.argv[1:]
    if int(count) > 1:
        arrayx.sharding.initialize(coordinator, int(count), int(own))
    found = measure(Path(folder), name, preset, library, Path(source), float(seconds))
    if own == "0":
        Path(figures).write_text(json.dumps(found))


if __name__ == "__main__":
    main()
