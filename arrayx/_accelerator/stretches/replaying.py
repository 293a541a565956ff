"""Giving the warnings of a write that has already been made.

To let CPython do a statement again after an error, an update in place would have to copy all that it overwrites. It
keeps only the blocks that met an error instead. NumPy then does each operation on those, as if at the user's own line.
"""

from typing import Any

from numpy import broadcast_to

from arrayx._accelerator.stretches.scheduling import Kernel
from arrayx._accelerator.stretches.trace import original

Source = tuple[int, list[tuple[int, ...]]]  # the place among a plan's arguments, and those of the parts of a key


class Replay:
    def __init__(self, kernel: Kernel, sources: dict[str, Source]) -> None:
        nodes = kernel.replayed
        assert kernel.write is not None and nodes is not None
        self._sources, self._target = sources, kernel.write.target.name
        self._constants = {value.name: value.example for node in nodes for value in node.inputs if value.is_constant}
        self._steps = [
            (node.name, node.template.format(*[original(value).name for value in node.inputs]), node.origin)
            for node in nodes
            if node.origin
        ]

    def __call__(self, args: tuple[Any, ...], backup: Any, marks: Any) -> None:
        """The arguments are what a lazy `BoundPlan` gives."""
        values, args = {"abs": abs, **self._constants}, (None, *args[1:])
        for name, (place, parts) in self._sources.items():
            key = tuple([_part([args[k] for k in part]) for part in parts])
            values[name] = broadcast_to(args[place][key], marks.shape)[marks] if key else args[place]
        values[self._target] = backup[marks]
        for name, source, (globals, filename, line) in self._steps:
            code = compile("\n" * (line - 1) + source, filename, "eval", dont_inherit=True)
            values[name] = eval(code, globals, values)


def _part(integers: list[Any]) -> Any:
    return slice(*integers) if len(integers) == 3 else integers[0] if integers else None
