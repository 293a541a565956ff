"""A lowered nest as a program of the block interpreter: its values, and calls with registers between them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from arrayx._codegen import lowering
from arrayx._ir.dtypes import DType
from arrayx._ir.ops import NUMPY_LOOP, REDUCTIONS, is_exact
from arrayx._ir.program import Instr
from arrayx._runtime.host.interpreter import Program, Routine

_CACHE_BYTES = 24 << 10  # of the first cache, for a block of each value
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 8, 1 << 12
_PYTHON_BLOCK = 1 << 14  # a call into Python costs as much as thousands of elements
_SLOW_OPS = {"divide": 4, "sqrt": 6, "floor_divide": 20, "remainder": 20, "fmod": 20}
_INPUT_COSTS = {"load": 1, "iota": 1, "assemble": 2}
_INEXACT_COST = 24  # in additions, as those are


class Call(NamedTuple):
    """Its values are positions in a body."""

    inputs: Sequence[int]
    outputs: Sequence[int]
    in_place: bool  # whether an output may take the register of an input as wide as itself


class Listing(NamedTuple):
    """A nest's primitives, and all else that its code depends on. Nests that are equal in this share their code."""

    body: tuple[Instr, ...]
    results: tuple[int, ...]  # for each store, an instruction of its own
    overwriting: tuple[int, ...]  # the results whose memory may be that of a load

    def is_inexact(self, instr: Instr) -> bool:
        return bool(instr.args) and not is_exact(instr.op, self.body[instr.args[-1]].dtype)

    @property
    def is_copy(self) -> bool:
        first, *rest = self.body
        return first.op in ("load", "assemble", "scalar") and rest == [Instr("cast", first.dtype, (0,))]

    @property
    def operations(self) -> list[int]:
        return [k for k, instr in enumerate(self.body) if instr.args and instr.op not in REDUCTIONS]

    @property
    def terms(self) -> set[int]:
        return {instr.args[0] for instr in self.body if instr.op in REDUCTIONS}

    @property
    def dense(self) -> set[int]:
        """Values that must be whole runs. NumPy's inexact loops may take shortcuts, with other bits, for a lone one.

        An op that is to have NumPy's very bits takes its scalars as NumPy gives them.
        """
        return self.terms | {
            k
            for instr in self.body
            for k in instr.args
            if self.is_inexact(instr) and not (instr.op.startswith(NUMPY_LOOP) and self.body[k].op == "scalar")
        }

    def inputs(self) -> tuple[list[int], list[int]]:
        """Those that are walked, and the scalars."""
        found, dense = [k for k, instr in enumerate(self.body) if not instr.args], self.dense
        scalars = [
            k for k in found if self.body[k].op in ("scalar", "constant") and k not in dense and not self.is_copy
        ]
        return [k for k in found if k not in scalars], scalars

    def cost(self, position: int) -> int:
        """Of one element, in additions."""
        instr = self.body[position]
        if not instr.args:
            return _INPUT_COSTS.get(instr.op, 0)
        return _INEXACT_COST if self.is_inexact(instr) else _SLOW_OPS.get(instr.op, 1)

    def routine(self, position: int) -> Routine:
        op, dtype, args, _ = self.body[position]
        return lowering.routine(op, (*[self.body[arg].dtype for arg in args], dtype))


class Values:
    """The interpreter's number for each value that is in memory between calls."""

    def __init__(self, listing: Listing, calls: Sequence[Call]) -> None:
        self.listing = listing
        self.walked, self.scalars = listing.inputs()
        self.operands = len(self.walked) + len(listing.results)
        self.first_register = self.operands + len(self.scalars)
        self.numbers = {k: number for number, k in enumerate([*self.walked, *listing.results, *self.scalars])}
        self.registers = 0
        self._assign_registers(calls)

    def _assign_registers(self, calls: Sequence[Call]) -> None:
        body, numbers, kept = self.listing.body, self.numbers, self.listing.terms
        last_use = {k: turn for turn, call in enumerate(calls) for k in call.inputs}
        free: list[int] = []
        for turn, (inputs, outputs, in_place) in enumerate(calls):
            ending = [k for k in set(inputs) - kept if last_use[k] == turn and numbers[k] >= self.first_register]
            early = [k for k in ending if in_place and body[k].dtype.itemsize == body[outputs[0]].dtype.itemsize]
            free += [numbers[k] for k in early]
            for output in outputs:
                if output not in numbers:
                    self.registers += not free
                    numbers[output] = free.pop() if free else self.first_register + self.registers - 1
            free += [numbers[k] for k in ending if k not in early]

    def instruction(self, position: int) -> tuple[Routine, list[tuple[int, DType]]]:
        """The call of one primitive's routine."""
        body = self.listing.body
        return self.listing.routine(position), [
            (self.numbers[k], body[k].dtype) for k in (*body[position].args, position)
        ]

    def program(
        self,
        instructions: Sequence[tuple[Routine, Sequence[tuple[int, DType]]]],
        cost: int,
        reads: Callable[[int], str],
        **options: Any,
    ) -> Program:
        """`reads` tells how the calls take each operand: "flat", "dense", "rows", "row heads" or "alternate"."""
        body = self.listing.body
        operands: list[Any] = [
            (body[k].op if body[k].op in _INPUT_COSTS else "load", body[k].dtype, reads(k)) for k in self.walked
        ]
        for k in self.listing.results:
            op, dtype, args, _ = body[k]
            reduces = op in REDUCTIONS
            operands.append(
                (op, dtype, "flat", self.numbers[args[0]], body[args[0]].dtype)
                if reduces
                else ("store", dtype, reads(k))
            )
        alternate = [2 * dtype.itemsize for _, dtype, read, *_ in operands if read == "alternate"]  # in a buffer too
        widest = max([*[instr.dtype.itemsize for instr in body], *alternate])
        buffers = self.registers + min(sum(read in ("flat", "dense") for _, _, read, *_ in operands), 4)
        room = _CACHE_BYTES // (widest * max(buffers, 1))
        block = min(max(1 << room.bit_length() >> 1, _SMALLEST_BLOCK), _LARGEST_BLOCK)
        if any(routine.in_python for routine, _ in instructions):
            block = _PYTHON_BLOCK
        return Program(operands, len(self.scalars), self.registers, instructions, widest, block, cost, **options)
