"""The stored form of an array. Every format that was ever released must stay readable."""

import warnings
from typing import Any

from arrayx._config.formats import FORMAT, check_format
from arrayx._core import access, engine, partitioning, placement
from arrayx._core.engine import Array
from arrayx._ir.sharding import NamedSharding
from arrayx._runtime.resolution import as_device, default


def state_of(x: Array) -> dict[str, Any]:
    is_fortran = type(x) is not Array and x.flags.fnc  # type: ignore[attr-defined]
    values = access.to_numpy(x).copy("F" if is_fortran else "C")  # pickle's out-of-band buffers may outlive the call
    return {"format": FORMAT, "values": values, "sharding": x.sharding, "committed": x.committed}


def restore(x: Array, state: dict[str, Any]) -> None:
    check_format(state)
    try:
        device, committed = as_device(state["sharding"]), state["committed"]
    except ValueError as error:
        device, committed = default(), False
        warnings.warn(f"loading an array on {device}, because {error}", stacklevel=3)
    loaded = placement.upload_in_order(placement.host_values(state["values"], "unpickling"), device, committed)
    if isinstance(state["sharding"], NamedSharding) and device is state["sharding"].mesh:
        loaded = partitioning.laid_out("unpickling", loaded, state["sharding"])
    engine.become(x, engine.alias(loaded, committed), type(x) is not Array)
