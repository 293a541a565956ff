"""Which cells each instruction reads and writes, and which may still be read after it."""

from collections.abc import Iterable

from arrayx._accelerator.loops.expressions import Line
from arrayx._accelerator.loops.machine import Cell, Constant, Global


def operands(line: Line) -> tuple[list[Cell], list[Cell]]:
    """Those that it reads and those that it writes."""
    reads, writes = [line.a, line.b, *line.more, *[cell for part in line.key for cell in part]], [line.result]
    if line.name == "range":
        reads, writes = [line.a, *line.more[3:]], [*line.more[:3]]
    elif line.name == "unpack":
        reads, writes = [line.a], [*line.more]
    elif line.name in ("iterate", "get_method"):
        reads, writes = [line.a], [line.result, line.b]
    elif line.name in ("next", "next_in_range"):
        writes = [line.result, line.b or line.more[0]]
    elif line.name == "assign_global":
        writes = [line.detail]
    return [cell for cell in reads if cell], [cell for cell in writes if cell]


def live_cells(listing: list[Line], at_return: Iterable[Cell]) -> list[frozenset[Cell]]:
    """Before each instruction. Globals are left out, since they are always live."""
    live, effects = [frozenset[Cell]()] * (len(listing) + 1), []
    for line in listing:
        reads, writes = operands(line)
        reads += at_return if line.name == "return" else ()
        effects.append(({cell for cell in reads if not isinstance(cell, Global | Constant)}, set(writes)))
    has_changed = True
    while has_changed:
        has_changed = False
        for k in reversed(range(len(listing))):
            line, (read, written) = listing[k], effects[k]
            found = frozenset[Cell]() if line.name in ("jump", "return", "fail") else live[k + 1] - written
            found = found.union(read, live[line.target.position] if line.target else ())
            has_changed, live[k] = has_changed or found != live[k], found
    return live
