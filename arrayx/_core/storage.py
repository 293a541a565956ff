"""Storages: the mutable cells that arrays look into, and the rules for writing to them and lending them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from arrayx._config.counters import count
from arrayx._core.evaluate import evaluate
from arrayx._core.pending import buffer_node, lock, nbytes, register, wanted_elsewhere
from arrayx._core.record import record, record_form
from arrayx._ir.node import Form, Node, form_of, new_node
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View
from arrayx._runtime.base import MutableBackend, Operand
from arrayx._runtime.discovery import backend_of

_COPIED_WHOLE_BELOW = 1 << 20  # bytes; one copy of it all costs less than a launch for each gap
_complement = lru_cache(maxsize=256)(View.complement)

# Copies on their way to the host, each as the function that waits for it.
prefetched: WeakKeyDictionary[Node, Callable[[], np.ndarray]] = WeakKeyDictionary()


class Storage:
    """Points at its current node. Several storages may point at one node, until one of them is written.

    While it has loans, others can reach its memory: it keeps its buffer, and no pending node reads it.
    """

    __slots__ = ("_loans", "_node")  # private, since arrays inherit them

    _node: Node
    _loans: tuple[object, ...]


class Loan:
    """Keeps a storage's memory in place for as long as it lives."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._token = storage, object()
        with lock:
            make_private(storage)
            storage._loans += (self._token,)

    def __del__(self) -> None:
        # No lock, as this can run anywhere. A lost update leaves a stale token, which is merely slow.
        self._storage._loans = tuple([token for token in self._storage._loans if token is not self._token])


def pin(storage: Storage) -> None:
    """Lend the memory for good, to a borrower that will not say when it is done."""
    with lock:
        make_private(storage)
        if None not in storage._loans:
            storage._loans += (None,)


@lru_cache(maxsize=4096)
def _strided_form(op: str, whole: Form, shape: Shape, strides: Shape) -> Form:
    return form_of(op, strides, shape, whole.dtype, whole.device)


def view_node(base: Node, view: View) -> Node:
    return record_form(_strided_form("view", base.form.computed, view.shape, view.strides), (base, view.offset))


def copied(node: Node) -> Node:
    """A computed node with the same values in a buffer of its own."""
    if node.data is not None:
        node = view_node(node, View.whole(node.shape))
    evaluate([node])
    return node


def _is_private(storage: Storage) -> bool:
    return not wanted_elsewhere({storage._node: 1})


def make_private(storage: Storage) -> None:
    """Compute the storage, and see that nothing else needs its buffer to stay as it is."""
    with lock:
        evaluate([storage._node])
        prefetched.pop(storage._node, None)
        if storage._loans or _is_private(storage):
            return
        readers = [node for node in register.nodes() if any(source is storage._node for source in node.inputs)]
        if sum(map(nbytes, readers)) <= nbytes(storage._node):
            evaluate(readers)
        if not _is_private(storage):
            storage._node = copied(storage._node)


def write(storage: Storage, view: View | None, value: Node) -> None:
    """Assign `value`, which has the storage's dtype, broadcasts to the view and reads no lent memory."""
    form = storage._node.form
    shape, dtype, device = form.shape, form.dtype, form.device
    if view is None and not storage._loans:
        storage._node = value if value.shape == shape else record("cast", (value,), None, shape, dtype, device)
        return
    view = view or View.whole(shape)
    backend = backend_of(device)
    with lock:
        if not isinstance(backend, MutableBackend):
            _update(storage, view, value)
            return
        gaps = None
        if not storage._loans and 2 * prod(view.shape) >= form.size:
            gaps = _complement(view, form.size)
        if gaps != []:
            evaluate([storage._node])
        if gaps is None or (storage._node.data is not None and _is_private(storage)):
            make_private(storage)
            evaluate([_store(storage._node, view, value)])
            return
        # Most of a buffer that is still being read is to change, as in a stencil: fill a new one.
        if gaps and form.nbytes < _COPIED_WHOLE_BELOW:
            count("launches")
            fresh = buffer_node(backend.duplicate(storage._node.data), device)
            evaluate([_store(fresh, view, value)])
        else:
            fresh = assembled(form, [(view, value), *[(gap, view_node(storage._node, gap)) for gap in gaps]])
        storage._node = fresh


def assembled(form: Form, parts: Sequence[tuple[View, Node]]) -> Node:
    """A new buffer of a mutable backend. Each value is computed straight into its view, and these cover it."""
    fresh = buffer_node(backend_of(form.device).empty(form.shape, form.dtype), form.device)
    evaluate([_store(fresh, view, value) for view, value in parts])
    return fresh


def _store(target: Node, view: View, value: Node) -> Node:
    """It is not registered as pending: if it fails, nothing may run it later."""
    return new_node(_strided_form("store", target.form, view.shape, view.strides), (value, target, view.offset))


def _update(storage: Storage, view: View, value: Node) -> None:
    """A partial write to an immutable buffer. XLA does it in place if the old one is spare."""
    evaluate([storage._node])
    shape, dtype, device = storage._node.shape, storage._node.dtype, storage._node.device
    storage._node = record("update", (storage._node, view.offset, value), view[:2], shape, dtype, device)
    try:
        evaluate([storage._node])
    finally:
        if storage._node.data is None:
            storage._node = storage._node.inputs[0]


def scatter(storage: Storage, view: View | None, indices: Sequence[Operand], values: Operand) -> None:
    """`view[indices] = values` in a mutable backend. The operands' nodes must outlive this call."""
    backend: Any = backend_of(storage._node.device)
    with lock:
        make_private(storage)
        count("launches")
        backend.scatter((storage._node.data, view), indices, values)
