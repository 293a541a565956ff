"""From the nodes that are asked for to a region: what to compute, what to store and what to reuse."""

from collections.abc import Collection
from math import prod
from typing import Any, NamedTuple

from arrayx._engine.pending import by_serial, nbytes, uses_among, wanted_elsewhere
from arrayx._ir.dtypes import int64
from arrayx._ir.node import Node
from arrayx._ir.ops import REDUCTIONS

# Smaller buffers are not worth overwriting, which costs a pause in the handling of Ctrl-C.
_REUSED_FROM = 4 << 20
_OFFSET = ("offset", int64, (), (), None)


class Capture(NamedTuple):
    key: tuple[Any, ...]  # the fields of a Region, as plain tuples, which are quicker to build
    values: list[Any]  # by slot: buffers, scalars and offsets
    stored: list[Node]  # in the order of the region's outputs
    spared: list[Node]  # wanted elsewhere, yet left pending


def capture(roots: Collection[Node]) -> Capture:
    uses = uses_among(roots)
    wanted = wanted_elsewhere(uses)
    nodes = sorted([node for node in uses if node.data is None], key=by_serial)
    held = [node for node in nodes if node in wanted and node not in roots and not _is_free(node)]
    spared = _spared(held, roots, uses) if held else []
    stored = {*roots, *held}.difference(spared)

    steps: list[tuple[Any, ...]] = []
    values: list[Any] = []
    slots: dict[Any, int] = {}
    large = []
    for node in nodes:
        args: list[int] = []
        for source in node.inputs:
            slot = len(steps)
            if type(source) is Node:
                if source in slots:
                    slot = slots[source]
                else:
                    slots[source] = slot
                    steps.append(("buffer", source.dtype, source.shape, (), None))
                    values.append(source.data)
                    if source not in wanted and not source.spared and nbytes(source) >= _REUSED_FROM:
                        large.append(source)
            elif type(source) is int:
                # One slot for each offset into a base lets the planner see that two views are the same.
                slot = slots.setdefault((args[-1], source), slot)
                if slot == len(steps):
                    steps.append(_OFFSET)
                    values.append(source)
            else:
                steps.append(("scalar", source.dtype, (), (), None))
                values.append(source)
            args.append(slot)
        slots[node] = len(steps)
        steps.append((node.op, node.dtype, node.shape, tuple(args), node.param))
        values.append(None)

    outputs = [node for node in nodes if node in stored]
    still_read = uses_among(spared) if large else ()
    spare = tuple([slots[node] for node in large if node not in still_read])
    return Capture((tuple(steps), tuple([slots[node] for node in outputs]), spare), values, outputs, spared)


def _is_free(node: Node) -> bool:
    """Whether it is a fill or an iota, which costs less to compute than to load."""
    return not any(type(source) is Node for source in node.inputs)


def _spared(held: list[Node], roots: Collection[Node], uses: dict[Node, int]) -> list[Node]:
    """The held nodes that are probably temporaries, and dear to store.

    They are those far larger than all that the region reads and returns, such as a table of pairwise
    differences, and the right side of an assignment. A guess that proves wrong is not repeated.
    """
    if any(node.spared and node.data is None for node in uses):
        return []
    limit = max(4 * sum(nbytes(node) for node in uses if node.data is not None or node in roots), 1 << 18)
    written = [root.shape if root.op == "store" else root.param[0] for root in roots if root.op in ("store", "update")]
    sizes = set(map(prod, written))
    return [node for node in held if node.op not in REDUCTIONS and (nbytes(node) > limit or prod(node.shape) in sizes)]
