"""Computing pending nodes, and saying how that would be done."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from textwrap import indent
from typing import Any

from arrayx._config.settings import current
from arrayx._devices.discovery import backend_of
from arrayx._engine.capture import Capture, capture
from arrayx._engine.pending import lock, nbytes, register
from arrayx._engine.plans import KernelPlan, WholePlan, plan
from arrayx._ir.node import Node

_ONE_WRITE = 1 << 14  # an overwrite of fewer bytes is a single native call, which no signal can split


def evaluate(nodes: Iterable[Node]) -> None:
    """Compute the nodes together. If this raises, every node still stands for the value that it had."""
    with lock:
        for roots in _by_device(nodes):
            captured, found = _plan(roots)
            if found.overwrites and max(map(nbytes, captured.stored)) >= _ONE_WRITE:
                with _uninterrupted():
                    _run(captured, found)
            else:
                _run(captured, found)


def describe(nodes: Iterable[Node]) -> str:
    lines = []
    with lock:
        for roots in _by_device(nodes):
            captured, found = _plan(roots)
            ops = [step.op for step in found.region.steps if step.op not in ("buffer", "scalar", "offset")]
            results = ", ".join(f"{node.dtype}{list(node.shape)}" for node in captured.stored)
            lines.append(f"region on {captured.stored[0].device}: {len(ops)} pending op(s), storing {results}")
            lines.append(f"  ops: {' '.join(ops)}")
            for number, (who, source) in enumerate(found.describe(captured.values), 1):
                lines += [f"  launch {number}: {who}", indent(source.rstrip(), "    ")]
    return "\n".join(lines)


def _by_device(nodes: Iterable[Node]) -> Iterable[dict[Node, None]]:
    found: dict[str, dict[Node, None]] = {}
    for node in nodes:
        if node.data is None:
            found.setdefault(node.device._name, {})[node] = None
    return found.values()


def _plan(roots: dict[Node, None]) -> tuple[Capture, WholePlan | KernelPlan]:
    captured = capture(roots)
    return captured, plan(captured.key, backend_of(captured.stored[0].device), current().fuse == "always")


def _run(captured: Capture, found: WholePlan | KernelPlan) -> None:
    try:
        results = found.run(captured.values)
    except MemoryError as error:
        captured.values.clear()  # the traceback would keep the temporaries alive
        raise out_of_memory(max(captured.stored, key=nbytes), error) from None
    for node, data in zip(captured.stored, results, strict=True):
        register.new_bytes += nbytes(node)
        node.resolve(data)
    for node in captured.spared:
        node.spared = True


def out_of_memory(node: Node, cause: MemoryError) -> MemoryError:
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
