"""Tiles computed by NumPy, for kernels that would gain nothing from a compiler."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from arrayx._codegen.host.operands import Placed
from arrayx._codegen.host.tile_launcher import TileFunction
from arrayx._codegen.host.tiling import Tile, Tiling
from arrayx._ir.ops import INDEX_REDUCTIONS, OPS, REDUCTIONS
from arrayx._ir.shapes import Shape
from arrayx._runtime.host import numpy_ops


def _positions(tile: Tile, strides: Shape) -> Any:
    ranges = np.ix_(*(np.arange(start, start + n) for start, n in zip(tile.start, tile.shape, strict=True)))
    return sum((index * stride for index, stride in zip(ranges, strides, strict=True) if stride), np.int64(0))


class NumpyTiles:
    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        body = tiling.kernel.body
        self._functions = [numpy_ops.function(i.op, body[i.args[-1]].dtype.kind) if i.op in OPS else None for i in body]
        # A lone result can be written where it belongs, with no temporary.
        self._direct = tiling.kernel.results == (len(body) - 1,) and isinstance(self._functions[-1], np.ufunc)

    def session(self, loads: Sequence[Placed], scalars: Sequence[np.generic]) -> AbstractContextManager[TileFunction]:
        return nullcontext(partial(self._compute, scalars))

    def _compute(
        self, scalars: Sequence[np.generic], tile: Tile, loads: list[np.ndarray], stores: list[np.ndarray]
    ) -> None:
        tiling, kernel = self._tiling, self._tiling.kernel
        values: list[Any] = []
        for instr, function in zip(kernel.body, self._functions, strict=True):
            args = [values[arg] for arg in instr.args]
            if function is not None:
                if self._direct and instr is kernel.body[-1]:
                    function(*args, out=stores[0])
                    return
                values.append(function(*args))
            elif instr.op == "load":
                # With several stores, one may reuse this very buffer before another has been written.
                aliased = len(stores) > 1 and len(values) in kernel.results
                values.append(loads[instr.param].copy() if aliased else loads[instr.param])
            elif instr.op == "scalar":
                values.append(scalars[instr.param])
            elif instr.op == "iota":
                values.append(_positions(tile, kernel.iotas[instr.param]))
            elif instr.op in REDUCTIONS:
                values.append(numpy_ops.reduce(instr.op, self._full(args[0], tile), tiling.axes, instr.dtype, True))
            else:
                values.append(numpy_ops.cast(args[0], instr.dtype))
        targets = iter(stores)
        for result in kernel.results:
            instr, value = kernel.body[result], values[result]
            if instr.op in INDEX_REDUCTIONS and any(tiling.split):
                source = self._full(values[instr.args[0]], tile)
                extreme = INDEX_REDUCTIONS[instr.op]
                next(targets)[...] = numpy_ops.reduce(extreme, source, tiling.axes, source.dtype, True)
                local = np.unravel_index(value, [tile.shape[axis] for axis in tiling.axes])
                value = sum((i + tile.start[a]) * tiling.order[a] for i, a in zip(local, tiling.axes, strict=True))
            next(targets)[...] = value

    @staticmethod
    def _full(value: Any, tile: Tile) -> Any:
        return value if value.shape == tile.shape else np.broadcast_to(value, tile.shape)
