"""The register of pending nodes, and who still refers to a node."""

import os
import threading
from collections.abc import Iterable
from operator import attrgetter
from sys import getrefcount
from typing import Any
from weakref import ref

from arrayx._ir.device import CPU, Device
from arrayx._ir.dtypes import bool_
from arrayx._ir.node import Node, form_of

# Held while nodes are evaluated or buffers written. Recording needs no lock.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]

by_serial = attrgetter("serial")


class Register:
    def __init__(self) -> None:
        self.refs: list[ref[Node]] = []  # may hold nodes that have since died or been computed
        self.room = 1024  # the length at which `refs` is next tidied
        self.new_bytes = 0  # of buffers made since memory was last looked at

    def nodes(self) -> list[Node]:
        """All pending nodes, oldest first. The caller holds the lock."""
        seen = len(self.refs)  # other threads may append meanwhile
        found = [node for weak in self.refs[:seen] if (node := weak()) is not None and node.data is None]
        found.sort(key=by_serial)
        self.refs[:seen] = map(ref, found)
        self.room = 1024 + 2 * len(found)
        return found

    def since(self, first: Node) -> list[Node]:
        """The pending nodes from `first` on, found without a look at older ones."""
        found = []
        for weak in reversed(self.refs):
            if (node := weak()) is not None and node.data is None:
                found.append(node)
                if node is first:
                    break
        return sorted(found, key=by_serial)


register = Register()


def buffer_node(data: Any, device: Device) -> Node:
    register.new_bytes += data.nbytes
    return Node(form_of("buffer", None, data.shape, data.dtype, device), (), data)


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
    return Node(form_of("buffer", None, (), bool_, CPU), ())


_OWN_REFERENCES = _other_references({unreferenced(): 0})[0]


def wanted_elsewhere(uses: dict[Node, int]) -> set[Node]:
    """The nodes to which an array, or a node outside `uses`, refers.

    Reference counts tell this at no cost to recording. A stray reference only errs on the safe side.
    """
    counts = _other_references(uses)
    return {node for node, count in zip(uses, counts, strict=True) if count > _OWN_REFERENCES}
