"""Running a kernel with one call from Python for each tile."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from arrayx._codegen.host import workers
from arrayx._codegen.host.operands import Operand, Outputs, Placed
from arrayx._codegen.host.tiling import Index, Tile, Tiling, is_shared
from arrayx._ir.dtypes import QUIET

# Computes one tile: (tile, loads, stores), the last two already cut to the tile.
TileFunction = Callable[[Tile, list[np.ndarray], list[np.ndarray]], None]


class TileProgram(Protocol):
    def session(self, loads: Sequence[Placed], scalars: Sequence[np.generic]) -> AbstractContextManager[TileFunction]:
        """One thread's means of computing tiles."""


def _cut(array: np.ndarray, index: Index) -> np.ndarray:
    """A tile's part of an array that may be broadcast."""
    if 1 in array.shape:
        index = tuple([slice(None) if n == 1 else part for n, part in zip(array.shape, index)])
    return array[index]


class TileLauncher:
    """Just above the size from which work is fused, a call costs as much as a tile, so it prepares all it can."""

    def __init__(self, tiling: Tiling, program: TileProgram) -> None:
        kernel = tiling.kernel
        self._program, self._tiles, self._scalars = program, tiling.tiles(), kernel.scalars
        self._shared = is_shared(kernel)
        self._loads, self._outputs = [Operand(load, kernel.shape) for load in kernel.loads], Outputs(tiling)

    def __call__(self, values: list[Any]) -> None:
        QUIET.copy().run(self._run, values)

    def _run(self, values: list[Any]) -> None:
        scalars = [values[slot] for slot in self._scalars]
        loads = [load.placed(values) for load in self._loads]
        sources, targets = [load[0] for load in loads], self._outputs.arrays(values)
        if len(self._tiles) == 1:
            with self._program.session(loads, scalars) as compute:
                return compute(self._tiles[0], sources, targets)
        writers = list(zip(targets, self._outputs.partial))

        def work(tiles: Iterator[Tile]) -> None:
            with self._program.session(loads, scalars) as compute:
                for tile in tiles:
                    parts = [_cut(array, tile.cell if partial else tile.place) for array, partial in writers]
                    compute(tile, [_cut(source, tile.place) for source in sources], parts)

        if self._shared:
            workers.share(lambda tiles: QUIET.copy().run(work, tiles), self._tiles)
        else:
            work(iter(self._tiles))
        self._outputs.finish(values, targets)
