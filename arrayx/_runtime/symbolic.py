"""The backend on which combiners are traced. Its buffers are expressions, so it can never yield a value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from math import prod
from typing import Any

import numpy as np

from arrayx._ir.combiner import Combiner
from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType
from arrayx._ir.program import Instr, Region
from arrayx._ir.shapes import Shape
from arrayx._ir.view import View
from arrayx._runtime.base import Buffer, Operand, RegionBackend

_serials = count()


@dataclass(eq=False, slots=True)
class Symbol:
    """One element. The `param` of a "scalar" is its value, and that of a "load" its place among the arguments."""

    op: str
    dtype: DType
    args: tuple["Symbol", ...] = ()
    param: Any = None
    serial: int = field(default_factory=_serials.__next__)

    shape = ()
    size = 1
    nbytes = 0


def _not_elementwise(what: str) -> TypeError:
    return TypeError(f"combiner: expected elementwise ops on 0-d arrays, got {what}; pass one operand for each number")


class SymbolicBackend(RegionBackend):
    def __init__(self) -> None:
        # No string names this device, so only a combiner's arguments lead to it.
        self.device = object.__new__(Device)
        self.device._kind, self.device._index, self.device._name = "traced", 0, "<combiner>"

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        return self.upload(np.zeros(shape, dtype))

    def upload(self, host: np.ndarray) -> Buffer:
        if host.shape:
            raise _not_elementwise(f"an array of shape {host.shape}")
        return Symbol("scalar", host.dtype, param=host[()])

    def receive(self, array: Any) -> Buffer:
        raise TypeError(
            "combiner: expected its arguments and scalars, got an array on a GPU; read it with item() first"
        )

    def download(self, buffer: Buffer, view: View | None) -> np.ndarray:
        raise TypeError(
            "combiner: expected a function that does not branch on its arguments or read their values, "
            "got one that does; use arrayx.where, maximum and minimum in place of if, max and min"
        )

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        raise _not_elementwise(f"a call of {name}")

    def run(self, region: Region, values: Sequence[Any], offsets: Sequence[int]) -> Sequence[Buffer]:
        """The region's outputs, as expressions of what its slots hold."""
        symbols = list(values)
        for slot, (op, dtype, shape, args, param) in enumerate(region.steps):
            if prod(shape) != 1:
                raise _not_elementwise(f"an array of shape {shape}")
            if op in ("scalar", "iota"):
                symbols[slot] = Symbol("scalar", dtype, param=values[slot] if op == "scalar" else dtype.type(0))
            elif op in ("view", "update"):  # of the only element
                symbols[slot] = symbols[args[0 if op == "view" else 1]]
            elif op != "buffer":
                symbols[slot] = Symbol(op, dtype, tuple([symbols[arg] for arg in args]), param)
        return [symbols[slot] for slot in region.outputs]


def combiner_of(results: Sequence[Symbol], arguments: Sequence[Symbol]) -> tuple[Combiner, list[np.generic]]:
    """The combiner that computes `results`, and the values of its scalars."""
    found = set(results)
    queue = list(found)
    for symbol in queue:
        queue += (fresh := set(symbol.args) - found)
        found |= fresh
    body: list[Instr] = []
    scalars: list[np.generic] = []
    places: dict[Symbol, int] = {}
    for symbol in sorted(found, key=lambda symbol: symbol.serial):
        places[symbol], param = len(body), symbol.param
        if symbol.op == "scalar":
            param = len(scalars)
            scalars.append(symbol.param)
        elif symbol.op == "load" and symbol not in arguments:
            raise TypeError("combiner: expected results made from its arguments, got one kept from another call")
        body.append(Instr(symbol.op, symbol.dtype, tuple([places[arg] for arg in symbol.args]), param))
    return Combiner(tuple(body), tuple([places[result] for result in results])), scalars
