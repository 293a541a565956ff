"""A user's combiner, once traced."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from arrayx._ir.dtypes import DType
from arrayx._ir.formulas import Target, Value
from arrayx._ir.program import Instr


class Combiner(NamedTuple):
    """A function from two states to one. A state is one element of each operand.

    The "load" instructions count through the earlier state's fields, and then the later one's.
    """

    body: tuple[Instr, ...]
    results: tuple[int, ...]

    @property
    def dtypes(self) -> list[DType]:
        return [self.body[result].dtype for result in self.results]

    @property
    def scalar_types(self) -> list[DType]:
        return [instr.dtype for instr in self.body if instr.op == "scalar"]

    def lower(self, m: Target, fields: Sequence[Any], scalars: Sequence[Any]) -> list[Any]:
        """The handles of the combined state, from those of both states' fields and of the scalars."""
        values: list[Value] = []
        for op, dtype, args, param in self.body:
            if op in ("load", "scalar"):
                values.append(Value(m, (fields if op == "load" else scalars)[param], dtype))
            else:
                values.append(m.instruction(op, dtype, [values[arg] for arg in args], param))
        return [values[result].handle for result in self.results]
