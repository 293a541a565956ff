"""A kernel's instructions as XLA op builders, for one piece of its index space."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from arrayx._codegen.host.tiling import Tiling
from arrayx._codegen.xla.lowering import SHORT_ROW, ScalarPacks, XlaTarget, broadcast, stored
from arrayx._ir.dtypes import bool_, int64
from arrayx._ir.formulas import Value
from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS, identity, is_exact
from arrayx._ir.program import Instr
from arrayx._ir.shapes import Shape
from arrayx._runtime.host.memory import Spec


class Piece(NamedTuple):
    """What a program knows of the piece that it is computing."""

    loads: Sequence[Any]
    position: Callable[[int], Any]  # 0 for an index reduction's order, then one for each iota
    counted: Callable[[], Any]  # the elements that belong to the piece, if a reduced axis is split
    moves: bool = False  # whether a loop in the program moves its loads along


class Body(NamedTuple):
    """It holds no length of a whole array, so it can key a compile cache."""

    instrs: tuple[Instr, ...]
    results: tuple[int, ...]
    shape: Shape
    axes: tuple[int, ...]
    split: tuple[bool, ...]
    outputs: tuple[Spec, ...]  # a split index reduction has two: its extreme, then the position

    @classmethod
    def of(cls, tiling: Tiling) -> "Body":
        kernel, outputs = tiling.kernel, []
        for store, result in zip(kernel.stores, kernel.results, strict=True):
            instr = kernel.body[result]
            if instr.op in INDEX_REDUCTIONS and any(tiling.split):
                outputs.append((tiling.tile_of(store), kernel.body[instr.args[0]].dtype))
            outputs.append((tiling.tile_of(store), store.dtype))
        return cls(kernel.body, kernel.results, tiling.shape, tiling.axes, tiling.split, tuple(outputs))

    def packs(self) -> ScalarPacks:
        return ScalarPacks(instr.dtype for instr in self.instrs if instr.op == "scalar")

    def trace(self, piece: Piece, packs: Sequence[Any]) -> list[Any]:
        scalars, one = self.packs().unpack(packs)
        m = XlaTarget("cpu", one)

        def masked(x: Value, op: str) -> Value:
            return m.where(Value(m, piece.counted(), bool_), x, identity(op, x.dtype)) if any(self.split) else x

        values: list[Value] = []
        # Inside a fold of slices, neither a moving load nor `exp` and the like would vectorise.
        short = self.axes == (len(self.shape) - 1,) and self.shape[-1] <= SHORT_ROW
        extremes, fold_apart = {}, piece.moves and not short
        for instr in self.instrs:
            inputs = [values[arg] for arg in instr.args]
            if instr.op in ("load", "scalar"):
                value = Value(m, (piece.loads if instr.op == "load" else scalars)[instr.param], instr.dtype)
            elif instr.op == "iota":
                value = Value(m, piece.position(1 + instr.param), int64)
            elif instr.op in INDEX_REDUCTIONS and any(self.split):
                x, order = masked(inputs[0], instr.op), masked(Value(m, piece.position(0), int64), "min")
                extremes[len(values)], value = m.locate(instr.op, x, order, self.shape, self.axes)
            elif instr.op in REDUCTIONS:
                x = masked(inputs[0], instr.op)
                if fold_apart:
                    x = Value(m, stored(x.handle), x.dtype)
                value = m.reduce(instr.op, x, self.shape, self.axes)
            else:
                value = m.instruction(instr.op, instr.dtype, inputs, instr.param)
                fold_apart |= instr.param is None and not is_exact(instr.op, inputs[-1].dtype)
            values.append(value)
        outputs = [x for result in self.results for x in (extremes.get(result), values[result]) if x is not None]
        return [broadcast(x.handle, shape) for x, (shape, _) in zip(outputs, self.outputs, strict=True)]
