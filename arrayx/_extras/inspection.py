"""Seeing what the engine does, and what an array holds."""

import sys
from textwrap import indent

import numpy as np

from arrayx._core import access, engine, views
from arrayx._core.engine import Array
from arrayx._ir.device import is_gpu
from arrayx._runtime.discovery import backend_of
from arrayx._schedule import plans
from arrayx._standard import manipulation


def _check(caller: str, arrays: tuple[Array, ...]) -> None:
    for x in arrays:
        if not isinstance(x, Array):
            raise TypeError(f"{caller}: expected arrayx arrays as separate arguments, got a {type(x).__name__}")


def block_until_ready(*arrays: Array) -> tuple[Array, ...]:
    """Compute the arrays together, wait for their devices, and return them."""
    _check("block_until_ready", arrays)
    engine.compute_together(arrays)
    return tuple([x.block_until_ready() for x in arrays])


def explain(x: Array, /) -> str:
    """Describe the work pending for `x`: where each part would run, why, and its code. Nothing is run."""
    _check("explain", (x,))
    if (work := engine.pending_work([x])) is None:
        return f"nothing pending: the array is computed, on {x.device}"
    steps, flags, values, offsets = work
    plan = plans.plan(steps, flags, backend_of(x.device))
    ops = [step.op for step in steps if step.op not in ("buffer", "scalar")]
    results = ", ".join(f"{steps[slot].dtype}{list(steps[slot].shape)}" for slot in plan.region.outputs)
    lines = [f"region on {x.device}: {len(ops)} pending op(s), storing {results}", f"  ops: {' '.join(ops)}"]
    for number, (who, source) in enumerate(plan.describe(values, offsets), 1):
        lines += [f"  launch {number}: {who}", indent(source.rstrip(), "    ")]
    return "\n".join(lines)


def threshold(x: Array) -> int:
    """What makes NumPy abbreviate `shown(x)` just where it would abbreviate `x`."""
    return 0 if x.size > np.get_printoptions()["threshold"] else sys.maxsize


def shown(x: Array) -> np.ndarray:
    """The values to print. Of a long GPU array, only the edges are fetched."""
    if is_gpu(x.device) and not threshold(x):
        edge = np.get_printoptions()["edgeitems"]
        for axis, length in enumerate(x.shape):
            if length > 2 * edge + 1:
                ends = slice(edge + 1), slice(length - edge, None)
                x = manipulation.concat([views.along(x, axis, end) for end in ends], axis=axis)
    return access.to_numpy(x)
