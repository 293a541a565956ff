"""Recording nodes, within bounds on the size of a region and on the memory that pending work keeps alive."""

from itertools import accumulate, cycle
from typing import Any
from weakref import ref

from arrayx._core.evaluate import evaluate
from arrayx._core.pending import MOST_NODES, lock, nbytes, register, uses_among, wanted_elsewhere
from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType
from arrayx._ir.node import Form, Node, form_of
from arrayx._ir.shapes import Shape

_ORPHAN_BYTES = 128 << 20  # that only pending nodes may keep alive, or four of the largest such buffers

# Each node has one of these bits, so the bits of a node's ancestors count them without a walk.
_bits = cycle([1 << bit for bit in range(1021)])
_refs = register.refs


def record(op: str, inputs: tuple[Any, ...], param: Any, shape: Shape, dtype: DType, device: Device) -> Node:
    return record_form(form_of(op, param, shape, dtype, device), inputs)


def record_form(form: Form, inputs: tuple[Any, ...]) -> Node:
    node = Node()  # as `new_node` does, less a call on the hottest path
    node.form = form
    node.inputs = inputs
    node.data = None
    node.spared = False
    node.ancestry = 0
    _refs.append(ref(node))
    if len(_refs) > register.room or form.device._spans_processes:
        _keep_bounds(node)
    return node


def _keep_bounds(newest: Node) -> None:
    if newest.form.device._spans_processes:
        # All must run the same programs in the same order, whatever each reads or has collected as garbage.
        evaluate([newest])
    elif (register.crowded or _becomes_crowded()) and _trace_ancestry(newest).bit_count() > MOST_NODES:
        _cut(newest)
    if register.memory_is_due():
        _release_orphans(newest)
    register.room = 0 if register.crowded else MOST_NODES


def _becomes_crowded() -> bool:
    """Start to trace ancestry if a region could soon be too large. Most programs read a value before that."""
    if len(_refs) <= MOST_NODES:
        return False
    with lock:
        if len(pending := register.nodes()) > MOST_NODES * 7 // 8:  # any closer, and tidying would free too little
            register.crowded = True
            for node in pending:
                _trace_ancestry(node)
        return register.crowded


def _trace_ancestry(node: Node) -> int:
    bits = 0
    for source in node.inputs:
        if type(source) is Node:
            bits |= source.ancestry
    if not node.ancestry:
        node.bit = next(_bits)
    own = node.bit
    node.ancestry = bits = bits | (bits + 1 if bits & own else own)  # if its bit is taken, the lowest free one
    return bits


def _cut(newest: Node) -> None:
    """Compute the older part of a region that has grown too large."""
    with lock:
        ancestors = {node for node in uses_among([newest]) if node.data is None}
        nodes = register.since(ancestors)
        for node in filter(ancestors.__contains__, nodes):  # bits outlive the ancestors that have been computed
            _trace_ancestry(node)
        if newest.ancestry.bit_count() <= MOST_NODES:
            return
        nodes = _with_descendants(ancestors, nodes)
        end = _cut_position(nodes)
        used = {source for node in nodes[:end] for source in node.inputs if type(source) is Node}
        crossing = {source for node in nodes[end:] for source in node.inputs if type(source) is Node}
        roots = [node for node in nodes[:end] if node in crossing or node not in used]
        later = nodes[end:]
        del ancestors, nodes, used, crossing, node  # a reference here would pass for a user's
        evaluate(roots)
        for node in later:
            if node.data is None:
                _trace_ancestry(node)


def _with_descendants(found: set[Node], everything: list[Node]) -> list[Node]:
    """The pending nodes that are in `found` or need one that is, oldest first."""
    found = {node for node in found if node.data is None}
    for node in everything:
        if any(type(source) is Node and source in found for source in node.inputs):
            found.add(node)
    return [node for node in everything if node in found]


def _cut_position(nodes: list[Node]) -> int:
    """Where to cut: where the fewest bytes cross.

    Ties are broken by the ops just before, so a loop is always cut at the same point of its body, and
    its regions repeat.
    """
    position = {node: k for k, node in enumerate(nodes)}
    last_use = {s: k for k, node in enumerate(nodes) for s in node.inputs if type(s) is Node and s in position}
    change = [0] * (len(nodes) + 1)
    for node, last in last_use.items():
        change[position[node] + 1] += nbytes(node)
        change[last + 1] -= nbytes(node)
    crossing = list(accumulate(change))
    ops = [node.op for node in nodes]
    return min(range(len(nodes) // 2, len(nodes)), key=lambda k: (crossing[k], ops[k - 32 : k], -k))


def _release_orphans(newest: Node) -> None:
    """Compute pending work if it alone keeps too many buffers alive."""
    with lock:
        register.new_bytes = 0
        if len(pending := register.nodes()) <= 1:
            return
        uses = uses_among(pending)
        del pending  # a reference here would pass for a user's
        wanted = wanted_elsewhere(uses)
        orphans = {node for node in uses if node.data is not None and node not in wanted}
        sizes = [nbytes(node) for node in orphans]
        if sum(sizes) <= max(_ORPHAN_BYTES, 4 * max(sizes, default=0)):
            return
        pending = [node for node in uses if node.data is None]
        readers = {node for node in pending if any(type(s) is Node and s in orphans for s in node.inputs)}
        roots = [n for n in _with_descendants(readers, pending) if n in wanted and n is not newest]
        del uses, wanted, orphans, pending, readers
        while roots:
            evaluate([roots.pop()])
