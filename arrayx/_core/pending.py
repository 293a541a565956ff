"""The register of pending nodes, and who still refers to a node."""

import os
import threading
from collections.abc import Iterable
from sys import getrefcount
from typing import Any
from weakref import ref

from arrayx._ir.device import CPU, Device
from arrayx._ir.dtypes import bool_
from arrayx._ir.node import Node, form_of, new_node

# Held while nodes are evaluated or buffers written. Recording needs no lock.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]

MOST_NODES = 192  # in one region


class Register:
    """The pending nodes in the order of recording, and when the bounds on them next need a look."""

    def __init__(self) -> None:
        self.refs: list[ref[Node]] = []  # may hold nodes that have since died or been computed
        self.longest = 1024  # the length at which `refs` must be tidied
        self.new_bytes = 0  # of buffers made since memory was last looked at
        self.crowded = False  # whether so many nodes are pending that a region might outgrow its bound
        self.room = 0  # the length of `refs` up to which no bound can be broken

    def nodes(self) -> list[Node]:
        """All pending nodes, oldest first. The caller holds the lock."""
        seen = len(self.refs)  # other threads may append meanwhile
        found = [node for weak in self.refs[:seen] if (node := weak()) is not None and node.data is None]
        self.refs[:seen] = map(ref, found)
        self.longest = 1024 + 2 * len(found)
        self.crowded &= len(found) > MOST_NODES // 2
        return found

    def tidy_after(self, evaluated: int) -> None:
        """Tidy if most entries have just gone stale. A GPU is busy now, and would have to wait for it later."""
        if evaluated > 8 and 2 * evaluated > len(self.refs):
            self.nodes()

    def since(self, wanted: set[Node]) -> list[Node]:
        """The pending nodes from the oldest of `wanted` on, found without a look at older ones."""
        found, missing = [], len(wanted)
        for weak in reversed(self.refs):
            if (node := weak()) is not None and node.data is None:
                found.append(node)
                if not (missing := missing - (node in wanted)):
                    break
        return found[::-1]

    def add_bytes(self, nbytes: int) -> None:
        self.new_bytes += nbytes
        if self.memory_is_due():
            self.room = 0

    def memory_is_due(self) -> bool:
        """A look at memory costs time for each pending node, so new bytes or new nodes must earn it."""
        length = len(self.refs)
        return self.new_bytes > (length + 256) << 12 or length > self.longest


register = Register()


def buffer_node(data: Any, device: Device) -> Node:
    form = form_of("buffer", None, data.shape, data.dtype, device)
    register.add_bytes(form.nbytes)
    return new_node(form, (), data)


def nbytes(node: Node) -> int:
    return node.form.nbytes


def uses_among(roots: Iterable[Node]) -> dict[Node, int]:
    """The roots and all that they need, each with the number of times that those nodes use it."""
    uses = dict.fromkeys(roots, 0)
    queue = list(uses)
    for node in queue:
        for source in node.inputs:
            if type(source) is Node:
                if source in uses:
                    uses[source] += 1
                else:
                    uses[source] = 1
                    queue.append(source)
    return uses


def _other_references(uses: dict[Node, int]) -> list[int]:
    return [getrefcount(node) - count for node, count in uses.items()]


def unreferenced() -> Node:
    """A node to which nothing refers, for learning how many references the counting itself makes."""
    return new_node(form_of("buffer", None, (), bool_, CPU), ())


_OWN_REFERENCES = _other_references({unreferenced(): 0})[0]


def wanted_elsewhere(uses: dict[Node, int]) -> set[Node]:
    """The nodes to which an array, or a node outside `uses`, refers.

    Reference counts tell this at no cost to recording. A stray reference only errs on the safe side.
    """
    counts = _other_references(uses)
    return {node for node, count in zip(uses, counts, strict=True) if count > _OWN_REFERENCES}
