"""The libraries that the benchmarks compare, behind one interface, and how they are timed."""

import importlib
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import arrayx
from arrayx._runtime import processes


@dataclass
class Peer:
    name: str
    xp: Any
    put: Callable[[np.ndarray], Any]
    wait: Callable[[Any], Any]
    get: Callable[[Any], np.ndarray] = np.asarray
    compile: Callable[[Callable], Callable] | None = None  # a compiler takes only the pure workloads

    def bind(self, run: Callable, inputs: list[np.ndarray]) -> Callable[[], Any]:
        """A call that runs the workload on inputs that are already on the device, and waits for its result."""
        arrays, function = [self.put(a) for a in inputs], partial(run, self.xp)
        function = self.compile(function) if self.compile else function

        def call() -> Any:
            self.wait(result := function(*arrays))
            return result

        return call


def on_gpu(device: str) -> bool:
    return device.startswith(("cuda", "xla:gpu"))


def provide(device: str, processes: int = 1) -> None:
    """For a mesh, give arrayx and JAX each process's share of its CPU devices, here and in child processes."""
    if device.startswith("mesh:"):
        share = int(device.removeprefix("mesh:")) // processes
        os.environ["ARRAYX_CPU_DEVICES"] = os.environ["JAX_NUM_CPU_DEVICES"] = str(share)


def make_peer(name: str, device: str) -> Peer:
    if name == "arrayx":
        return Peer(name, arrayx, partial(arrayx.asarray, device=device), arrayx.Array.block_until_ready)
    if name == "float32":
        return Peer(name, arrayx, partial(arrayx.asarray, dtype=np.float32, device=device), _wait_for_arrayx)
    if name == "arrayx.numpy":  # names no device, so the caller makes `device` the default
        drop_in = importlib.import_module(name)
        return Peer(name, drop_in, drop_in.array, _wait_for_arrayx, _gather_from_arrayx)
    if name == "numpy":
        return Peer(name, np, np.asarray, lambda _: None)
    if name == "cupy":
        import array_api_compat.cupy
        import cupy

        stream = cupy.cuda.get_current_stream()
        return Peer(name, array_api_compat.cupy, cupy.asarray, lambda _: stream.synchronize(), cupy.asnumpy)
    if name == "jax.jit":
        import jax

        jax.config.update("jax_enable_x64", True)
        put = partial(jax.device_put, device=jax.devices("gpu" if on_gpu(device) else "cpu")[0])
        if device.startswith("mesh"):
            put = partial(_put_like_arrayx, device)
            return Peer(name, jax.numpy, put, jax.block_until_ready, _gather_from_jax, jax.jit)
        return Peer(name, jax.numpy, put, jax.block_until_ready, compile=jax.jit)
    import array_api_compat.torch
    import torch

    def put(values: np.ndarray) -> Any:
        bits = torch.asarray(values.view(f"i{values.itemsize}"), device="cuda" if on_gpu(device) else "cpu")
        return bits.view(getattr(torch, values.dtype.name))  # PyTorch does not know NumPy's bfloat16

    def get(x: Any) -> np.ndarray:
        return (x.float() if x.dtype == torch.bfloat16 else x).cpu().numpy()

    wait = (lambda _: torch.cuda.synchronize()) if on_gpu(device) else (lambda _: None)
    compiler = (lambda f: torch.compile(lambda *args: f(*args), dynamic=False)) if name == "torch.compile" else None
    if compiler:
        torch.compiler.reset()
    return Peer(name, array_api_compat.torch, put, wait, get, compiler)


def flatten(values: Any) -> list[Any]:
    """The arrays and scalars in a result, which may be one value, None, or tuples and lists of those."""
    if isinstance(values, tuple | list):
        return [leaf for value in values for leaf in flatten(value)]
    return [] if values is None else [values]


def _wait_for_arrayx(values: Any) -> None:
    arrayx.block_until_ready(*[x for x in flatten(values) if isinstance(x, arrayx.Array)])


def _gather_from_arrayx(x: Any) -> np.ndarray:
    if isinstance(x, arrayx.Array) and not x.is_fully_addressable:
        x = x.to_device(arrayx.sharding.NamedSharding(x.device, arrayx.sharding.PartitionSpec()))
    return np.array(x)


def _gather_from_jax(x: Any) -> np.ndarray:
    from jax.experimental.multihost_utils import process_allgather

    return np.asarray(x) if getattr(x, "is_fully_addressable", True) else process_allgather(x, tiled=True)


def _put_like_arrayx(device: str, values: np.ndarray) -> Any:
    import jax

    layout = arrayx.asarray(values, device=device).sharding
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[: layout.mesh.size]), layout.mesh.axis_names)
    return jax.device_put(values, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*layout.spec)))


def meet_other_processes() -> None:
    """So that no time includes waiting for one that began later."""
    if processes.joined:
        from jax.experimental.multihost_utils import sync_global_devices

        sync_global_devices("benchmark")


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def take_turns(timers: dict[str, Callable[[], float]], seconds: float) -> dict[str, list[float]]:
    """What each timer gives in `seconds`. They take turns in three rounds, so that noise does not fall on one."""
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(3):
        for name, timer in timers.items():
            end = time.perf_counter() + seconds / 3
            samples[name].append(timer())
            while time.perf_counter() < end:
                samples[name].append(timer())
    return samples


def warm_times(calls: dict[str, Callable[[], Any]], seconds: float) -> dict[str, float]:
    """The median time of each call."""
    timers = {name: lambda call=call: timed(call)[0] for name, call in calls.items()}
    return {name: statistics.median(times) for name, times in take_turns(timers, seconds).items()}


def best_times(timers: dict[str, Callable[[], float]], seconds: float) -> dict[str, float]:
    """The least time that each timer gives."""
    return {name: min(times) for name, times in take_turns(timers, seconds).items()}


def check(label: str, got: np.ndarray, expected: np.ndarray, wide: np.ndarray | None = None) -> None:
    """Rounding may flip a comparison or a tie for a few elements in a million, but not more.

    For a half type, `wide` is the result in float32, and either will do: a compiler does not round after each op, and
    NumPy's sums down columns do. Some workloads overflow in a half type.
    """
    half = wide is not None
    tolerance, share = (5e-2, 5e-2) if half else (2e-3 if expected.dtype == np.float32 else 1e-8, 1e-4)
    step = max(expected.size >> 22, 1) | 1  # a sample of the largest results, whose full check outlasts the timing

    def agrees(reference: np.ndarray) -> bool:
        x, y = (a.ravel()[::step].astype(np.float32 if half else a.dtype) for a in (got, reference))
        slack = tolerance * abs(np.nan_to_num(y, posinf=0, neginf=0)).mean()
        return np.mean(~np.isclose(x, y, tolerance, slack, equal_nan=half)) <= share

    if got.shape != expected.shape or not (agrees(expected) or (half and agrees(wide))):
        raise SystemExit(f"{label}: the result differs from the baseline's")
