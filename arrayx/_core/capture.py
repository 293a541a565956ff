"""From the nodes that are asked for to a region: what to compute, what to store and what to reuse.

Only `capture` runs on every evaluation. It boils the graph down to a key, and `outline` works from that alone.
"""

from collections import Counter
from collections.abc import Iterable
from math import prod
from sys import getrefcount
from typing import Any, NamedTuple

import numpy as np

from arrayx._core.pending import unreferenced
from arrayx._core.structure import Structure, structure_of
from arrayx._ir.dtypes import SUPPORTED, int64
from arrayx._ir.node import Form, Node, new_node
from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Region, Step

# Smaller buffers are not worth overwriting, which costs a pause in the handling of Ctrl-C.
_REUSED_FROM = 4 << 20

# After the structure: the reference count of each node but the roots, and each node's `spared`.
Key = tuple[Structure, tuple[int, ...], tuple[bool, ...]]


class Outline(NamedTuple):
    region: Region
    sources: list[int]  # for each slot, a node's number or, counted after those, a constant's
    stored: list[int]  # the nodes that are the region's outputs
    spared: list[int]  # those wanted elsewhere, yet left pending


def capture(nodes: list[Node]) -> tuple[Key, list[Any]]:
    """The key, and the scalars and offsets, of the region with these roots: distinct, pending, and on one device.

    The region's other nodes are appended to the list.
    """
    structure, nodes[:], constants = structure_of(nodes)
    references = tuple(map(getrefcount, nodes[structure.roots :]))
    return (structure, references, tuple([node.spared for node in nodes])), constants


_OWN_REFERENCES = capture([new_node(unreferenced().form, (unreferenced(),))])[0][1][0] - 1


def _parse(structure: Structure) -> tuple[list[list[int]], list[Step]]:
    """The nodes' inputs, numbered as in `Outline.sources`, and a step for each constant."""
    inputs: list[list[int]] = []
    constants: list[Step] = []
    total = len(structure.forms)
    for tokens in structure.inputs:
        inputs.append([])
        for token in tokens:
            if type(token) is int:
                inputs[-1].append(token)
            elif type(token) is tuple:
                inputs[-1].append(total + token[0])
                constants += [Step("offset", int64, (), (), None)] * (token[0] == len(constants))
            else:
                inputs[-1].append(total + len(constants))
                constants.append(Step("scalar", SUPPORTED[np.dtype(token)], (), (), None))
    return inputs + [[]] * len(constants), constants


def _inputs_first(roots: Iterable[int], inputs: list[list[int]]) -> list[int]:
    """The roots and all that they need, each after its inputs."""
    order: dict[int, None] = {}
    stack = list(roots)[::-1]
    while stack:
        if missing := [source for source in inputs[stack[-1]] if source not in order]:
            stack += missing[::-1]
        else:
            order[stack.pop()] = None
    return list(order)


def outline(key: Key) -> Outline:
    structure, references, flags = key
    count, forms = structure.roots, structure.forms
    inputs, constants = _parse(structure)
    total, uses = len(forms), Counter(source for sources in inputs for source in sources)
    # Whatever refers to a node from outside the region, an array or another node, will want its value.
    wanted = {k for k in range(count, total) if references[k - count] - uses[k] > _OWN_REFERENCES}
    # Buffers need no storing, and a fill or an iota costs less to compute than to load.
    held = [k for k in sorted(wanted) if any(source < total for source in inputs[k])]
    guessed_before = any(flag and form.op != "buffer" for flag, form in zip(flags, forms))
    spared = [] if guessed_before else _temporaries(held, forms, count)
    still_read = wanted.union(_inputs_first(spared, inputs))

    order = _inputs_first(range(count), inputs)
    slots = {source: slot for slot, source in enumerate(order)}
    steps = [
        constants[k - total]
        if k >= total
        else Step(forms[k].op, forms[k].dtype, forms[k].shape, tuple([slots[s] for s in inputs[k]]), forms[k].param)
        for k in order
    ]
    stored = sorted({*range(count), *held}.difference(spared), key=slots.__getitem__)
    large = [k for k, form in enumerate(forms) if form.op == "buffer" and form.nbytes >= _REUSED_FROM]
    spare = tuple(slots[k] for k in large if k not in still_read and not flags[k])
    return Outline(Region(tuple(steps), tuple(slots[k] for k in stored), spare), order, stored, spared)


def _temporaries(held: list[int], forms: list[Form], count: int) -> list[int]:
    """The held nodes that are probably temporaries, and dear to store.

    They are those far larger than all that the region reads and returns, such as a table of pairwise
    differences, and the right side of an assignment. A guess that proves wrong is not repeated.
    """
    limit = max(4 * sum(form.nbytes for k, form in enumerate(forms) if k < count or form.op == "buffer"), 1 << 18)
    written = {prod(f.shape if f.op == "store" else f.param[0]) for f in forms[:count] if f.op in ("store", "update")}
    return [
        k
        for k in held
        if forms[k].op not in REDUCTIONS and (forms[k].nbytes > limit or prod(forms[k].shape) in written)
    ]
