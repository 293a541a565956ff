"""Seeing what the engine does, and what an array holds."""

import sys

import numpy as np

from arrayx._core import access, views
from arrayx._core.array import Array
from arrayx._core.evaluate import describe, evaluate
from arrayx._ir.device import is_gpu
from arrayx._ir.node import Node
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host.backend import FUSE_FROM
from arrayx._standard import manipulation


def _stored(caller: str, arrays: tuple[Array, ...]) -> list[Array]:
    for x in arrays:
        if type(x) is not Array:
            raise TypeError(f"{caller}: expected arrayx arrays as separate arguments, got a {type(x).__name__}")
    return [x for x in arrays if x._host is None]


def block_until_ready(*arrays: Array) -> tuple[Array, ...]:
    """Compute the arrays together, wait for their devices, and return them."""
    finish([x._storage._node for x in _stored("block_until_ready", arrays)])
    return arrays


def finish(nodes: list[Node]) -> None:
    evaluate(nodes)
    for node in nodes:
        backend_of(node.form.device).wait(node.data)


def explain(x: Array, /) -> str:
    """Describe the work pending for `x`: where each part would run, why, and its code. Nothing is run."""
    if not _stored("explain", (x,)):
        return f"nothing pending: NumPy computes cpu arrays of fewer than {FUSE_FROM} elements at the call"
    return describe([x._storage._node]) or f"nothing pending: the array is computed, on {x.device}"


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
