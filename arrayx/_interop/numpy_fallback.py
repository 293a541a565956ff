"""Running a NumPy function that arrayx lacks, on the host. Each such call is counted."""

from collections.abc import Callable
from typing import Any

import numpy as np

from arrayx._config.counters import count
from arrayx._core import engine, placement, views, writing
from arrayx._core.engine import Array
from arrayx._interop import exporting
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import SUPPORTED


def mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: mapped(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([mapped(function, item) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make([mapped(function, item) for item in value])
    return function(value)


def run(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Whatever the function writes reaches the arrays, and its results come back to their device."""
    seen: dict[int, tuple[Array, np.ndarray]] = {}

    def to_host(x: Any) -> Any:
        if type(x) is not Array:
            return x
        if id(x) not in seen:
            seen[id(x)] = x, exporting.as_numpy(x, None, None)
            if not engine.is_writable(x):
                seen[id(x)][1].flags.writeable = False
        return seen[id(x)][1]

    host_args, host_kwargs = mapped(to_host, (args, kwargs))
    if not seen:  # they hide in some container of another type, and NumPy would only call us again
        return NotImplemented
    device, committed = placement.where_to_run(function.__name__, [x for x, _ in seen.values()])
    copies = [(x, values, values.tobytes()) for x, values in seen.values() if x.device is not CPU]
    count("fallbacks")
    result = function(*host_args, **host_kwargs)
    for x, values, before in copies:
        if values.tobytes() != before:
            writing.assign(x, values)
    outputs = kwargs.get("out", ())

    def to_device(value: Any) -> Any:
        if type(value) is not np.ndarray or value.dtype not in SUPPORTED:
            return value
        if any(value is out for out in (outputs if isinstance(outputs, tuple) else (outputs,))):
            return value
        sources = [(x, values) for x, values in seen.values() if np.may_share_memory(value, values)]
        if sources and value is sources[0][1]:
            return sources[0][0]
        if sources and device is CPU and placement.is_addressable(value):
            return engine.from_shared(value, CPU, committed)
        copy = placement.upload(value, device, committed)
        # NumPy meant a view. A write to this copy would be lost, so it refuses one.
        return views.broadcast(copy, copy.shape) if sources else copy

    return mapped(to_device, result)
