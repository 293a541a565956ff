"""What the compiler's walk of the code is going to find, guessed from the types that its cells have held.

Whatever the guess lacks costs another walk, and whatever it has too much of only makes the code a little slower.
"""

from arrayx._accelerator.loops.expressions import Line
from arrayx._accelerator.loops.lowering.frames import Form
from arrayx._accelerator.loops.lowering.liveness import analysis_of
from arrayx._accelerator.loops.lowering.values import IN_CELL, share_registers
from arrayx._accelerator.loops.machine import Cell, Code, Global

Place = tuple[int, ...]  # the position of each call that an instruction is inlined in, and then its own

DEEPEST = 6  # calls that are inlined
_COMPUTING = ("operate", "update", "unary", "not", "is", "in", "range", "next_in_range")  # which pass no number on


def may_inline(code: Code, calls: list[Code]) -> bool:
    is_plain = not (code.takes_more or code.takes_keywords or code.is_generator)
    return is_plain and code not in calls and len(calls) <= DEEPEST


class Forecast:
    def __init__(self, code: Code) -> None:
        self.inputs: dict[Cell, None] = {}  # that are read before they are written, and so observed once at the start
        self.forms: dict[Place, dict[Cell, Form]] = {}  # at the head of each loop
        self._given, self._written = analysis_of(code).live[code.body], {*analysis_of(code).unassigned}
        self._walk([code], ())

    def _walk(self, calls: list[Code], place: Place) -> list[tuple[Cell, Form]]:
        """Along the branches that the machine has taken. Returns what it writes to globals."""
        code, writes = calls[-1], list[tuple[Cell, Form]]()
        analysis, reached, earlier = analysis_of(code), {code.body}, dict[int, int]()
        for position, line in enumerate(code.listing):
            if position not in reached:
                continue
            (_, callee, goes_on, jumps), (read, written) = code.history(position), analysis.operands[position]
            earlier[position] = len(writes)
            for cell in read + [callee.cell] * (callee.module is not None):
                if cell not in self._written and (isinstance(cell, Global) or cell in self._given):
                    self.inputs[cell] = None
            if callee.code is not None and line.result and may_inline(callee.code, calls):
                writes += self._walk([*calls, callee.code], (*place, position))
            elif callee.code is not None:
                writes += [(cell, Form(frozenset([IN_CELL]))) for cell in self.inputs if isinstance(cell, Global)]
            self._written.update(written)
            writes += [(cell, form) for cell in written if (form := _form_after(line, cell))]
            if goes_on if line.target else line.name not in ("return", "fail"):
                reached.add(position + 1)
            if line.target and (jumps or line.name == "jump"):
                reached.add(target := line.target.position)
                if target in earlier:
                    forms = self.forms.setdefault((*place, target), {})
                    for cell, form in writes[earlier[target] :]:
                        if isinstance(cell, Global) or cell in analysis.live[target]:
                            forms[cell] = forms.get(cell, form).joined(form)
        return [(cell, form) for cell, form in writes if isinstance(cell, Global)]


def _form_after(line: Line, cell: Cell) -> Form | None:
    """None if the cell keeps its value."""
    kinds, dtypes, _ = cell.history()
    if dtypes or not share_registers(frozenset(kinds)):
        return None if line.name == "update" and not kinds else Form(frozenset([IN_CELL]))
    is_position = cell is line.b and line.name in ("iterate", "next")
    return Form(frozenset(kinds), is_unspilled=True, has_origin=line.name not in _COMPUTING and not is_position)
