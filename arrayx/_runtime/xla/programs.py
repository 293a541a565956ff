"""Whole functions as XLA programs, run on the memory of any backend."""

import os
import re
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from arrayx._ir.dtypes import SUPPORTED, DType
from arrayx._ir.shapes import Shape
from arrayx._runtime.base import Backend, Buffer
from arrayx._runtime.host import memory
from arrayx._runtime.xla import runtime

Rebuild = Callable[[Sequence[Any]], Any]  # puts flat results back in the tuples that the function returned

_GPU_ALIGNMENT = 256  # bytes; XLA's kernels count on aligned arguments


@lru_cache(maxsize=256)
def _program(
    caller: str,
    function: Callable[..., Any],
    inputs: tuple[tuple[Shape, DType], ...],
    shardings: tuple[Any, ...],
    device: Any,
    exact: bool,
) -> tuple[runtime.Program, Rebuild]:
    structures = []

    def flat(*args: Any) -> tuple[Any, ...]:
        leaves, structure = jax.tree.flatten(function(*args))
        structures.append(structure)
        for leaf in leaves:
            if (dtype := getattr(leaf, "dtype", None)) is not None and dtype not in SUPPORTED:
                raise TypeError(f"{caller}: expected results in arrayx's dtypes, got {dtype}; convert them inside")
        return tuple(leaves)

    lowered = runtime.lower(flat, inputs, device, shardings=shardings)
    if re.search(r"@\w*python_\w*callback", text := lowered.as_text()):
        raise TypeError(f"{caller}: expected a pure function, got one that calls back into Python; do that outside it")
    # A function has no name that outlasts the process, so its text is its key on disk. JAX may keep
    # the arrays of a closure out of that text, and such a program must never be taken for another.
    key = text, exact, os.urandom(16) if "jax.const" in text else None
    executable = runtime.compiled(key, lambda: lowered, device, runtime.INEXACT_PASSES * exact)
    return executable, partial(jax.tree.unflatten, structures[0])


class _Owner:
    """Keeps alive an XLA result that nothing else refers to, whose memory is therefore ours to write."""

    def __init__(self, result: Any) -> None:
        self.result = result


def _to_numpy(result: Any) -> np.ndarray:
    return memory.aliased(np.asarray(result), result, writable=True)


def _from_cupy(buffer: Buffer, home: Any) -> Any:
    with home.current():
        return jax.dlpack.from_dlpack(buffer.copy() if buffer.data.ptr % _GPU_ALIGNMENT else buffer)


def _to_cupy(result: Any, home: Any) -> Buffer:
    buffer, owner = home.import_array(result), _Owner(result)
    # XLA knows nothing of our stream, and would reuse the memory under kernels that have yet to run.
    weakref.finalize(owner, home.wait, buffer).atexit = False
    return home.lend(buffer, owner)


def run(
    caller: str,
    function: Callable[..., Any],
    buffers: Sequence[Buffer],
    extras: Sequence[np.ndarray],
    exact: bool,
    home: Backend,
    xla: Any,
) -> tuple[list[Buffer], Rebuild]:
    """Run `function` through the backend `xla`, on buffers of `home`, and wait for its results."""
    kind = home.device._kind
    with runtime.untraced():
        if kind == "cuda":
            buffers = [_from_cupy(x, home) if x.size else xla.empty(x.shape, x.dtype) for x in buffers]
        elif kind == "cpu":
            buffers = [memory.canonical(x) for x in buffers]
        args = [*buffers, *extras]
        inputs = tuple([(x.shape, x.dtype) for x in args])
        shardings = tuple([x.sharding for x in buffers]) if kind == "mesh" else ()
        executable, rebuild = _program(caller, function, inputs, shardings, xla.native, exact)
        # The wait brings a handler's error to the call, and ends XLA's reading of mutable memory.
        results = list(jax.block_until_ready(xla.launch(executable, *args)))  # type: ignore[no-untyped-call]
        if home is not xla:
            adopt = _to_numpy if kind == "cpu" else lambda result: _to_cupy(result, home)
            results = [adopt(x) if x.size else home.empty(x.shape, x.dtype) for x in results]
    return results, rebuild
