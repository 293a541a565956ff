"""Compiling and calling XLA programs, apart from the user's own JAX state."""

import os
import pickle
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, wraps
from importlib import import_module
from operator import attrgetter
from typing import Any, ParamSpec, TypeVar

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable
from jax.extend.core import take_current_trace

from arrayx._config.counters import compiling, count
from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape
from arrayx._ir.sharding import Spec, padded_shape
from arrayx._runtime import disk_cache, processes
from arrayx._runtime.processes import claim_xla, cpu_device_count
from arrayx._runtime.xla import uneven

Program = Callable[..., tuple[Any, ...]]
_P = ParamSpec("_P")
_R = TypeVar("_R")

# The options that keep arithmetic exact are not part of XLA's stable interface.
if not jaxlib.__version__.startswith(("0.10.", "0.11.", "0.12.")):
    warnings.warn(
        f"arrayx is tested with jaxlib 0.10.2 to 0.12, not {jaxlib.__version__}; install one for exact results",
        stacklevel=1,
    )

# XLA's algebraic simplifier rewrites `x / 3`, `mask * x` and more, which changes results.
INEXACT_PASSES = ("algsimp",)

_HEARTBEAT_SECONDS = 20  # of silence, after which the other processes give up

_OPTIONS: dict[str, dict[str, Any]] = {
    "cpu": {
        # Without algsimp, jaxlib 0.10 and 0.11 give wrong sums unless this is empty.
        "xla_cpu_experimental_ynn_fusion_type": "",
        "xla_cpu_prefer_vector_width": 512,
        # Whatever the user's XLA_FLAGS say.
        "xla_cpu_enable_fast_math": False,
        "xla_cpu_enable_fast_min_max": False,
    },
    # No atomics, and no kernel chosen by timing: the same bits on every run.
    "gpu": {
        "xla_gpu_deterministic_ops": True,
        "xla_gpu_autotune_level": 0,
        "xla_gpu_enable_fast_min_max": False,
        "xla_gpu_ftz": False,
    },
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


_UNWANTED = attrgetter(
    "jax_debug_nans",
    "jax_debug_infs",
    "jax_disable_jit",
    "jax_transfer_guard_host_to_device",
    "jax_transfer_guard_device_to_device",
    "jax_transfer_guard_device_to_host",
)


def isolated() -> AbstractContextManager[Any]:
    """Override, for this thread, the JAX settings that affect a call. Each costs as much as a small launch."""
    claim_xla()
    if any(_UNWANTED(jax.config)):
        return _overridden()
    return nullcontext() if jax.enable_x64.value else jax.enable_x64(True)


@contextmanager
def _overridden() -> Iterator[None]:
    with (
        jax.enable_x64(True),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
        jax.disable_jit(False),
    ):
        yield


@contextmanager
def untraced() -> Iterator[None]:
    """`isolated`, and outside any `jax.jit` that is tracing, which would give tracers in place of arrays."""
    with isolated(), take_current_trace():
        yield


def _without_mesh() -> AbstractContextManager[Any]:
    if jax.sharding.get_abstract_mesh().empty:
        return nullcontext()
    try:
        return jax.set_mesh(None)
    except ValueError:
        raise RuntimeError(
            "XLA work cannot be compiled inside jax.shard_map, or inside jax.vmap under jax.set_mesh; "
            "compute the array outside it, or use the 'cpu' device"
        ) from None


@contextmanager
def _tracing() -> Iterator[None]:
    """Override also the settings that affect tracing."""
    with (
        untraced(),
        _without_mesh(),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.default_matmul_precision("highest"),
    ):
        yield


def with_memory_errors(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Report XLA's running out of memory as Python does."""

    @wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except (RuntimeError, ValueError) as error:
            if "RESOURCE_EXHAUSTED" not in str(error) and "Out of memory" not in str(error):
                raise
            raise MemoryError(str(error).partition("\n")[0]) from None

    return wrapper


@cache
def _sharding(device: Any) -> Any:
    # The class that names a single device differs between JAX versions; an array's attribute does not.
    with untraced():
        return jax.device_put(np.zeros((), np.int32), device).sharding


def is_mesh(device: Any) -> bool:
    return isinstance(device, jax.sharding.Mesh)


def members(device: Any) -> list[Any]:
    """The devices of a mesh, or the one device."""
    return list(device.devices.flat) if is_mesh(device) else [device]


def named(mesh: Any, spec: Spec) -> Any:
    return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec(*(names or None for names in spec)))  # type: ignore[no-untyped-call]


@cache
def _environment(device: Any) -> str:
    """What a stored executable depends on, besides its program."""
    first = members(device)[0]
    features = import_module("arrayx._runtime.host.llvm").exact_host() if first.platform == "cpu" else None
    versions = jax.__version__, first.client.platform_version, os.environ.get("XLA_FLAGS"), _OPTIONS
    grid = dict(device.shape) if is_mesh(device) else None
    return repr((versions, first.platform, first.device_kind, [one.id for one in members(device)], grid, features))


def lower(
    function: Program,
    inputs: Sequence[tuple[Shape, DType]],
    device: Any,
    donate: Sequence[int] = (),
    shardings: Sequence[Any] = (),
) -> Any:
    """On a mesh, the inputs after those that have `shardings` are replicated, and XLA lays out the results."""
    rest = named(device, ()) if is_mesh(device) else _sharding(device)
    spec: Any = jax.ShapeDtypeStruct
    args = [
        uneven.with_shape(spec(padded_shape(device, shape), dtype, sharding=layout), shape)
        for (shape, dtype), layout in zip(inputs, shardings)
    ]
    args += [spec(*given, sharding=rest) for given in inputs[len(shardings) :]]

    @wraps(function)
    def on_mesh(*args: Any) -> tuple[Any, ...]:
        return tuple([uneven.padded(device, result) for result in function(*map(uneven.trimmed, args))])

    body, results = (on_mesh, {}) if is_mesh(device) else (function, {"out_shardings": rest})
    with _tracing():
        return jax.jit(body, donate_argnums=tuple(donate), keep_unused=True, **results).lower(*args)


def _jax_has_a_cache() -> bool:
    return all(attrgetter("jax_enable_compilation_cache", "jax_compilation_cache_dir")(jax.config))


@compiling
def compiled(key: Hashable, lowered: Callable[[], Any], device: Any, without_passes: Sequence[str]) -> Program:
    """The executable for `key`, from the disk cache or else by compiling `lowered()`."""
    version = disk_cache.version_of("_ir/**/*.py", "_runtime/**/*.py", "_codegen/**/*.py")
    name, devices = version + _environment(device) + repr(key), members(device)
    program: Any
    with _tracing():
        if not processes.joined and (stored := disk_cache.load(name)) is not None:
            client = {"backend": devices[0].client, "execution_devices": devices}
            program = serialize_executable.deserialize_and_load(*pickle.loads(stored), **client)
        else:
            options = {"xla_disable_hlo_passes": ",".join(without_passes), "xla_allow_excess_precision": False}
            program = lowered().compile(options | _OPTIONS.get(devices[0].platform, {}))
            count("compiles")
            # What JAX loads from a cache of its own lacks its machine code when it is serialised again.
            if not processes.joined and not _jax_has_a_cache():
                disk_cache.save(name, pickle.dumps(serialize_executable.serialize(program)))
    return program  # type: ignore[no-any-return]


def join(coordinator: str, num_processes: int, process_id: int) -> None:
    """Start JAX's distributed runtime, whose devices then stand in for our own."""
    claim_xla()
    jax.config.update("jax_num_cpu_devices", cpu_device_count())  # type: ignore[no-untyped-call]
    jax.distributed.initialize(
        coordinator,
        num_processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,  # by default it listens on every interface
        heartbeat_timeout_seconds=_HEARTBEAT_SECONDS,
    )
    processes.joined = True
