"""Which cells each instruction reads and writes, and which may still be read after it."""

from arrayx._accelerator.loops.expressions import Line
from arrayx._accelerator.loops.machine import Cell, Code, Constant, Global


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


class Analysis:
    def __init__(self, code: Code) -> None:
        self.operands = [*map(operands, code.listing)]
        self.live = self._live_cells(code)
        cells = [cell for groups in self.operands for group in groups for cell in group]
        self.cells = {cell for cell in cells + code.variables if not isinstance(cell, Global)}
        jumps = [(k, line.target.position) for k, line in enumerate(code.listing) if line.target]
        own = code.variables[len(code.parameters) + len(code.free) :] if code.returned else []
        self.unassigned = [cell for cell in own if cell in self.live[0]]  # at the start of a function
        self.loop_heads = {target for k, target in jumps if target <= k}

    def _live_cells(self, code: Code) -> list[frozenset[Cell]]:
        """Before each instruction. Globals are left out, since they are always live."""
        live, effects = [frozenset[Cell]()] * (len(code.listing) + 1), []
        for line, (reads, writes) in zip(code.listing, self.operands):
            reads = reads + code.results * (line.name == "return")
            effects.append(({cell for cell in reads if not isinstance(cell, Global | Constant)}, set(writes)))
        has_changed = True
        while has_changed:
            has_changed = False
            for k in reversed(range(len(code.listing))):
                line, (read, written) = code.listing[k], effects[k]
                found = frozenset[Cell]() if line.name in ("jump", "return", "fail") else live[k + 1] - written
                found = found.union(read, live[line.target.position] if line.target else ())
                has_changed, live[k] = has_changed or found != live[k], found
        return live


def analysis_of(code: Code) -> Analysis:
    if code.analysis is None:
        code.analysis = Analysis(code)
    analysis: Analysis = code.analysis
    return analysis
