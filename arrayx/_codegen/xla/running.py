"""Running a region as one XLA program, on a device or a mesh."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from arrayx._codegen.xla.padding import Limits, padding_of
from arrayx._codegen.xla.regions import RegionProgram
from arrayx._ir.program import Region
from arrayx._ir.sharding import PartitionSpec
from arrayx._ir.view import View
from arrayx._runtime.base import Buffer
from arrayx._runtime.xla import runtime, views
from arrayx._runtime.xla.backend import XlaBackend
from arrayx._runtime.xla.mesh import MeshBackend

_COLLECTIVE = re.compile(r" (all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)(?:-start)?\(")
_SURELY_FREE = 1 << 20  # bytes


_region_program = lru_cache(maxsize=1024)(RegionProgram)


@runtime.with_memory_errors
def run(backend: XlaBackend, region: Region, values: Sequence[Any], offsets: Sequence[int]) -> Sequence[Buffer]:
    """The region's outputs, from the buffers, scalars and offsets of its slots."""
    program, starts = _program(backend, region, values, offsets)
    packs = program.packs.pack([values[slot] for slot in program.scalars] + starts)
    if region.reusable and program.fresh_bytes > _SURELY_FREE:
        _check_room(backend, program.fresh_bytes)
    with runtime.isolated():
        return program.executable(*[values[slot] for slot in program.buffers], *map(backend.argument, packs))


def describe(backend: XlaBackend, region: Region, values: Sequence[Any], offsets: Sequence[int]) -> tuple[str, str]:
    """Who would run the region and why, and its program."""
    program = _program(backend, region, values, offsets)[0]
    if not isinstance(backend, MeshBackend):
        return "one XLA program, as for all work on this device", program.lower().as_text()
    executable: Any = program.executable
    inputs = ", ".join(str(backend.spec_of(values[slot])) for slot in program.buffers) or "none"
    outputs = ", ".join(str(PartitionSpec(*sharding.spec)) for sharding in jax.tree.leaves(executable.output_shardings))
    collectives = ", ".join(sorted(set(_COLLECTIVE.findall(executable.as_text())))) or "none"
    who = f"one partitioned XLA program; inputs: {inputs}; outputs: {outputs}; collectives: {collectives}"
    return who, program.lower().as_text()


def _program(
    backend: XlaBackend, region: Region, values: Sequence[Any], offsets: Sequence[int]
) -> tuple[RegionProgram, list[int]]:
    """The program, and the integers that it takes: the starts of its views, and any lengths that it pads."""
    limits: Limits = ()
    lengths: tuple[int, ...] = ()
    if region.views and not isinstance(backend, MeshBackend) and (padding := padding_of(region)).is_due():
        region, limits, lengths = padding.region, padding.limits, padding.lengths
    recipes = []
    starts: list[int] = []
    for slot in region.views:
        step = region.steps[slot]
        shape, strides = (step.shape, step.param) if step.op == "view" else step.param
        whole, view = region.steps[step.args[0]].shape, View(shape, strides, offsets[slot])
        if limits and set(limits[slot]) - {None}:
            recipe, start = views.gathered(view)
        else:
            recipe, start = backend.recipe(whole, view)
        recipes.append(recipe)
        starts += start
    buffers = [values[slot] for slot in region.buffers]
    program = _region_program(region, tuple(recipes), limits, backend.native, backend.shardings(buffers))
    return program, [*starts, *lengths]


def _check_room(backend: XlaBackend, nbytes: int) -> None:
    """Fail before the run, since XLA destroys the buffers that it may overwrite even if it then finds no room."""
    devices = runtime.members(backend.native)
    if backend.on_cpu:
        np.empty(nbytes * len(devices), np.uint8)
        return
    for device in devices:
        usage = device.memory_stats() if device.process_index == device.client.process_index() else None
        if usage and nbytes > (free := usage["bytes_limit"] - usage["bytes_in_use"]):
            raise MemoryError(f"{nbytes} bytes are needed, and {free} are free")
