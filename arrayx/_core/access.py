"""Getting at the values that an array holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayx._config.counters import count_transfer
from arrayx._core import engine
from arrayx._core.engine import Array
from arrayx._ir.device import CPU, is_gpu
from arrayx._runtime import processes
from arrayx._runtime.base import Operand
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host import memory


def operands_of(arrays: Sequence[Array]) -> list[Operand]:
    """Compute arrays of one device together, and return their buffers. These are good until the next write."""
    if arrays[0].device is not CPU:
        arrays = [engine.copy(x) if engine.part_of(x) else x for x in arrays]
    if len(arrays) > 1:
        engine.compute_together(arrays)
    return [(engine.peek(x), None) if x.device is CPU else engine.operand_of(x) for x in arrays]


def seen_part(native: Any, x: Array) -> Any:
    """What `x` sees of a native array of its storage's elements."""
    return getattr(native, part) if (part := engine.part_of(x)) else native


def to_numpy(x: Array, implicit: bool = False) -> np.ndarray:
    """The values on the host, to be used at once: they may alias the array's memory."""
    device = x.device
    if device is CPU:
        return engine.peek(x)
    # Across processes only split arrays wait, and the other processes would not join in.
    if device._spans_processes and engine.is_pending(x):
        raise processes.unreadable()
    if (finish := engine.prefetch_of(x)) is not None:
        return np.array(seen_part(memory.viewed(finish(), engine.view_of(x)), x), order="C")
    if is_gpu(device) and x.size > 1:
        count_transfer(implicit, device, CPU)
    values: np.ndarray = seen_part(backend_of(device).download(*engine.picked_element(x) or engine.operand_of(x)), x)
    return values
