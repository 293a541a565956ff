"""Short reductions of tables, such as all pairwise differences, that one thread can do as an elementwise op."""

from math import prod

from arrayx._ir.ops import INDEX_REDUCTIONS, OPS, REDUCTIONS
from arrayx._ir.program import Step

_LONGEST = 32  # the loop is unrolled, so each length compiles a kernel
_SMALLEST = 1 << 16  # table that is worth such a compile
_SMALLER_BY = 4  # than a table, its operands


def with_folds(steps: list[Step], outputs: tuple[int, ...], any_size: bool) -> list[Step]:
    """The steps, with "fold" for each such reduction. Its `param` is the reduction and the axis.

    A fold fuses with whatever follows it, another reduction included. Only tables are folded, since a thread
    that walks a row of an array in memory would not read it together with its neighbours.
    """
    tables: set[int] = set()
    found = []
    for slot, step in enumerate(steps):
        if step.op in OPS or step.op == "cast":
            if slot not in outputs and all(arg in tables or _is_small(steps[arg], step) for arg in step.args):
                tables.add(slot)
        elif step.op in REDUCTIONS and step.op not in INDEX_REDUCTIONS and step.args[0] in tables:
            shape = steps[step.args[0]].shape
            if len(step.param) == 1 and shape[step.param[0]] <= _LONGEST and (any_size or prod(shape) >= _SMALLEST):
                step = step._replace(op="fold", param=(step.op, step.param[0]))
        found.append(step)
    return found


def _is_small(operand: Step, table: Step) -> bool:
    return operand.op != "iota" and _SMALLER_BY * prod(operand.shape) <= prod(table.shape)
