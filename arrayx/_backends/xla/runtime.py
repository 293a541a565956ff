"""Compiling and calling XLA programs, apart from the user's own JAX state."""

import os
import pickle
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from arrayx._backends import disk_cache
from arrayx._backends.processes import claim_xla, cpu_device_count
from arrayx._config.counters import count
from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape

Program = Callable[..., tuple[Any, ...]]

_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {
        # Without algsimp, jaxlib 0.10 and 0.11 give wrong sums unless this is empty.
        "xla_cpu_experimental_ynn_fusion_type": "",
        "xla_cpu_prefer_vector_width": 512,
    },
    # No atomics, and no kernel chosen by timing: the same bits on every run.
    "gpu": {"xla_gpu_deterministic_ops": True, "xla_gpu_autotune_level": 0},
}


@cache
def cpu_devices() -> Sequence[Any]:
    """The devices of a CPU client of our own.

    `jax.devices()` would start every platform, reserve GPU memory and freeze JAX's settings. This is
    the package's only call of an undocumented API.
    """
    from jaxlib.xla_client import make_cpu_client

    claim_xla()
    devices: Sequence[Any] = make_cpu_client(asynchronous=False, num_devices=cpu_device_count()).devices()
    return devices


@contextmanager
def isolated() -> Iterator[None]:
    """Override, for this thread, the JAX settings that affect a call."""
    claim_xla()
    with jax.enable_x64(True), jax.debug_nans(False), jax.debug_infs(False), jax.transfer_guard("allow"):
        yield


@contextmanager
def _tracing() -> Iterator[None]:
    """Override also those that affect tracing."""
    with (
        isolated(),
        jax.disable_jit(False),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.default_matmul_precision("highest"),
    ):
        yield


@cache
def _sharding(device: Any) -> Any:
    # The class that names a single device differs between JAX versions; an array's attribute does not.
    with isolated():
        return jax.device_put(np.zeros((), np.int32), device).sharding


@cache
def _environment(device: Any) -> str:
    """What a stored executable depends on, besides its program."""
    features = np.show_config(mode="dicts").get("SIMD Extensions")
    versions = jax.__version__, device.client.platform_version, os.environ.get("XLA_FLAGS")
    return repr((versions, device.platform, device.device_kind, device.id, features))


def lower(function: Program, inputs: Sequence[tuple[Shape, DType]], device: Any, donate: Sequence[int] = ()) -> Any:
    sharding = _sharding(device)
    with _tracing():
        jitted = jax.jit(function, donate_argnums=tuple(donate), keep_unused=True, out_shardings=sharding)
        return jitted.lower(*(jax.ShapeDtypeStruct(shape, dtype, sharding=sharding) for shape, dtype in inputs))


def compiled(key: Hashable, lowered: Callable[[], Any], device: Any, without_passes: Sequence[str]) -> Program:
    """The executable for `key`, from the disk cache or else by compiling `lowered()`."""
    name = _environment(device) + repr(key)
    program: Program
    with _tracing():
        if (stored := disk_cache.load(name)) is not None:
            client = {"backend": device.client, "execution_devices": [device]}
            program = serialize_executable.deserialize_and_load(*pickle.loads(stored), **client)
            return program
        options = {"xla_disable_hlo_passes": ",".join(without_passes), "xla_allow_excess_precision": False}
        program = lowered().compile(options | _OPTIONS.get(device.platform, {}))
        count("compiles")
        disk_cache.save(name, pickle.dumps(serialize_executable.serialize(program)))  # type: ignore[arg-type]
    return program
