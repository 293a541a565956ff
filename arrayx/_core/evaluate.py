"""Computing pending nodes, and saying how that would be done."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from math import prod
from textwrap import indent
from typing import Any, NamedTuple

from arrayx._config.settings import current
from arrayx._core.capture import Key, Outline, capture, outline
from arrayx._core.pending import lock, nbytes, register
from arrayx._ir.device import CPU
from arrayx._ir.node import Node
from arrayx._runtime.discovery import backend_of
from arrayx._schedule.plans import KernelPlan, WholePlan, plan

_ONE_WRITE = 1 << 14  # an overwrite of fewer bytes is a single native call, which no signal can split


class _Prepared(NamedTuple):
    outline: Outline
    plan: WholePlan | KernelPlan
    new_bytes: int
    fragile: bool  # whether stopping midway would leave a buffer half overwritten


@lru_cache(maxsize=2048)
def _prepare(key: Key, always_fuse: bool) -> _Prepared:
    found, device = outline(key), key[0].forms[0].device
    steps = [found.region.steps[slot] for slot in found.region.outputs]
    sizes = [prod(step.shape) * step.dtype.itemsize for step in steps]
    chosen = plan(found.region, backend_of(device), always_fuse)
    # A store is over once it is launched, unless the host does it in tiles.
    in_pieces = device is CPU and any(step.op == "store" for step in steps) and max(sizes) >= _ONE_WRITE
    return _Prepared(found, chosen, sum(sizes), chosen.reuses_inputs or in_pieces)


def evaluate(wanted: Iterable[Node]) -> None:
    """Compute the nodes together. If this raises, every node still stands for the value that it had."""
    with lock:
        for nodes in _by_device(wanted):
            key, constants = capture(nodes)
            found, chosen, new_bytes, fragile = _prepare(key, current().fuse == "always")
            if fragile:
                with _uninterrupted():
                    _run(found, chosen, nodes, constants)
            else:
                _run(found, chosen, nodes, constants)
            register.add_bytes(new_bytes)
            evaluated = len(nodes)
            nodes.clear()
            register.tidy_after(evaluated)


def describe(wanted: Iterable[Node]) -> str:
    lines = []
    with lock:
        for nodes in _by_device(wanted):
            key, constants = capture(nodes)
            found, chosen, *_ = _prepare(key, current().fuse == "always")
            ops = [step.op for step in found.region.steps if step.op not in ("buffer", "scalar", "offset")]
            results = ", ".join(f"{nodes[k].dtype}{list(nodes[k].shape)}" for k in found.stored)
            lines.append(f"region on {nodes[0].device}: {len(ops)} pending op(s), storing {results}")
            lines.append(f"  ops: {' '.join(ops)}")
            for number, (who, source) in enumerate(chosen.describe(_values(found, nodes, constants)), 1):
                lines += [f"  launch {number}: {who}", indent(source.rstrip(), "    ")]
    return "\n".join(lines)


def _by_device(nodes: Iterable[Node]) -> Iterable[list[Node]]:
    """The distinct pending nodes on each device."""
    pending = [node for node in nodes if node.data is None]
    if len(pending) == 1:
        return [pending]
    found: dict[str, list[Node]] = {}
    for node in dict.fromkeys(pending):
        found.setdefault(node.form.device._name, []).append(node)
    return found.values()


def _values(found: Outline, nodes: list[Node], constants: list[Any]) -> list[Any]:
    """By slot: buffers, scalars and offsets."""
    sources = [node.data for node in nodes] + constants
    return [sources[k] for k in found.sources]


def _run(found: Outline, chosen: WholePlan | KernelPlan, nodes: list[Node], constants: list[Any]) -> None:
    values = _values(found, nodes, constants)
    try:
        results = chosen.run(values)
    except MemoryError as error:
        values.clear()  # the traceback would keep the temporaries alive
        raise _out_of_memory(max([nodes[k] for k in found.stored], key=nbytes), error) from None
    for k, data in zip(found.stored, results):
        nodes[k].resolve(data)
    for k in found.spared:
        nodes[k].spared = True


def _out_of_memory(node: Node, cause: MemoryError) -> MemoryError:
    op = "fill or copy" if node.op in ("cast", "view") else node.op
    return MemoryError(
        f"{op}: out of memory on {node.device} for a {node.dtype} result of shape {node.shape}; "
        f"delete arrays or work in pieces ({cause})"
    )


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, so that no buffer is left half written."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[Any] = []
    try:
        signal.signal(signal.SIGINT, lambda *args: caught.append(args))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if caught:
            handler(*caught[0])
