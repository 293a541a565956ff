"""The structure of a graph of nodes: all of it but its buffers, scalars and offsets."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from arrayx._ir.node import Form, Node

_WALKS_BEFORE_MATCHING = 64  # making a matcher costs a few hundred walks, so a short loop does without
_MOST_RECENT = 4


class Structure:
    """Equal graphs share one, so caches can be keyed by its identity.

    Nodes are numbered breadth first from the roots. An input is a node's number, a scalar's type, or a 1-tuple with
    an offset's number among the constants. `tokens` has each node's form and then its inputs.
    """

    def __init__(self, roots: int, tokens: tuple[Any, ...]) -> None:
        self.roots = roots
        self.forms: list[Form] = []
        self.inputs: list[list[Any]] = []
        for token in tokens:
            if type(token) is Form:
                self.forms.append(token)
                self.inputs.append([])
            else:
                self.inputs[-1].append(token)
        self.walks = 0

    @cached_property
    def match(self) -> Callable[..., tuple[list[Node], list[Any]] | None]:
        """A function from roots to their graph's nodes and constants, or to None if it has another structure.

        A GPU is idle while a region is captured, and code without loops or look-ups takes a third of a walk's time.
        """
        names: dict[str, Any] = {"Node": Node}
        exec(_matcher_source(self, names), names)
        return names.pop("match")  # type: ignore[no-any-return]


def _matcher_source(structure: Structure, names: dict[str, Any]) -> str:
    """The source of `Structure.match`. The forms and types that it mentions are added to `names`.

    For each node it tests the form, unpacks the inputs and tests those. At the end, what differs in the
    structure must differ in the graph.
    """
    nodes = [f"n{k}" for k in range(structure.roots)]
    lines = [f"def match({', '.join(nodes)}):"]
    constants: list[str] = []
    offsets: list[str] = []
    for k, (form, inputs) in enumerate(zip(structure.forms, structure.inputs, strict=True)):
        names[f"form{k}"] = form
        targets, tests = [], []
        for place, token in enumerate(inputs):
            target = f"x{k}_{place}"
            if type(token) is int and token == len(nodes):
                nodes.append(target := f"n{token}")
                tests.append(f"type({target}) is not Node")
            elif type(token) is int:
                tests.append(f"{target} is not n{token}")
            elif type(token) is not tuple:
                names[f"type{len(constants)}"] = token
                tests.append(f"type({target}) is not type{len(constants)}")
                constants.append(target)
            elif token[0] == len(constants):
                offsets.append(f"(n{inputs[place - 1]}, {target})")
                constants.append(target)
            else:
                tests.append(f"{target} != {constants[token[0]]}")
            targets.append(target)
        lines.append(f"if n{k}.form is not form{k}: return")
        if inputs:
            lines += [f"{', '.join(targets)}, = n{k}.inputs", f"if {' or '.join(tests) or False}: return"]
    distinct = nodes + offsets
    lines.append(f"if len({{{', '.join(distinct)}}}) < {len(distinct)}: return")
    lines.append(f"return [{', '.join(nodes)}], [{', '.join(constants)}]")
    return "\n ".join(lines)


_shared = lru_cache(maxsize=2048)(Structure)


def walk(roots: list[Node]) -> tuple[Structure, list[Node], list[Any]]:
    """The structure of all that the roots need, with its nodes and its constants."""
    nodes = roots.copy()
    numbers = {node: number for number, node in enumerate(nodes)}
    offsets: dict[tuple[Any, int], int] = {}
    tokens: list[Any] = []
    constants: list[Any] = []
    for node in nodes:
        tokens.append(node.form)
        for source in node.inputs:
            if type(source) is Node:
                if source not in numbers:
                    numbers[source] = len(nodes)
                    nodes.append(source)
                tokens.append(numbers[source])
            elif type(source) is int:
                # One constant for each offset into a base lets the planner see that two views are the same.
                number = offsets.setdefault((tokens[-1], source), len(constants))
                tokens.append((number,))
                if number == len(constants):
                    constants.append(source)
            else:
                tokens.append(type(source))
                constants.append(source)
    return _shared(len(roots), tuple(tokens)), nodes, constants


@lru_cache(maxsize=1024)
def _recent(root: Form, roots: int) -> list[Structure]:
    return []


def structure_of(roots: list[Node]) -> tuple[Structure, list[Node], list[Any]]:
    """What `walk` returns. Programs repeat themselves, so it first tries the latest structures with such roots."""
    recent = _recent(roots[0].form, len(roots))
    for structure in recent:
        if found := structure.match(*roots):
            return structure, *found
    structure, nodes, constants = walk(roots)
    structure.walks += 1
    if structure.walks >= _WALKS_BEFORE_MATCHING:
        recent[:] = structure, *recent[: _MOST_RECENT - 1]
    return structure, nodes, constants
