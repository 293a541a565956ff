"""Tiles computed by a fused XLA program."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, reduce
from itertools import pairwise
from math import prod
from operator import and_, mul
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from arrayx._codegen.host.operands import Placed
from arrayx._codegen.host.staging import Staging
from arrayx._codegen.host.tile_launcher import TileFunction, TileLauncher
from arrayx._codegen.host.tiling import Tile, Tiling
from arrayx._codegen.host.xla_body import Body, Piece
from arrayx._ir.dtypes import DType, int64
from arrayx._ir.program import Access
from arrayx._ir.shapes import Shape
from arrayx._runtime.host import memory
from arrayx._runtime.host.memory import Spec
from arrayx._runtime.xla import runtime
from arrayx._runtime.xla.runtime import INEXACT_PASSES

_STRETCHED_FROM = 1 << 12  # elements; fewer are simply copied


class _Load(NamedTuple):
    """How a tile of one operand reaches the program.

    XLA reads memory where it lies only if that is contiguous and aligned. So a tile with small gaps, or
    one that may start anywhere, travels as the aligned stretch of memory around it, and the program cuts it out.
    """

    shape: Shape  # with 1 for a broadcast axis
    dtype: DType
    strides: Shape | None  # if it travels in a stretch

    @property
    def spec(self) -> Spec:
        if self.strides is None:
            return self.shape, self.dtype
        return (self.span + memory.ALIGNMENT // self.dtype.itemsize,), self.dtype

    @property
    def span(self) -> int:
        return max(n * stride for n, stride in zip(self.shape, self.strides or ()))

    def cut(self, stretch: Any, start: Any) -> Any:
        x = lax.dynamic_slice(stretch, [start], [self.span], allow_negative_indices=False)
        outer: Shape = ()
        for n, stride in _moving(self.shape, self.strides or ()):
            x = lax.reshape(lax.slice_in_dim(x, 0, n * stride, axis=len(outer)), (*outer, n, stride))
            outer = x.shape[:-1]
        return lax.reshape(lax.slice_in_dim(x, 0, 1, axis=len(outer)), self.shape)


def _moving(shape: Shape, strides: Shape) -> list[tuple[int, int]]:
    return [(n, stride) for n, stride in zip(shape, strides) if n > 1]


def _load(access: Access, tiling: Tiling) -> _Load:
    shape = tiling.tile_of(access)
    axes, size = _moving(shape, access.strides), prod(shape)
    nested = all(stride >= n * inner for (_, stride), (n, inner) in pairwise(axes))
    if size < _STRETCHED_FROM or not nested or axes[-1][1] < 1 or prod(axes[0]) > 2 * size:
        return _Load(shape, access.dtype, None)
    if access.offset is None and prod(axes[0]) == size and size * access.dtype.itemsize % memory.ALIGNMENT == 0:
        return _Load(shape, access.dtype, None)
    return _Load(shape, access.dtype, tuple(s if n > 1 else 0 for n, s in zip(shape, access.strides)))


class _Key(NamedTuple):
    """All that is fixed in a tile's program."""

    body: Body
    loads: tuple[_Load, ...]
    iotas: int


class _Program:
    """Takes spare outputs, loads, packs of scalars and, if it needs one, a table that places the tile.

    The table holds the tile's true shape; a starting position and strides for the index reductions, and
    for each iota; and where in its stretch each load starts.
    """

    def __init__(self, key: _Key) -> None:
        self._key = key
        self.packs = key.body.packs()
        self.needs_table = any(key.body.split) or key.iotas > 0 or any(load.strides for load in key.loads)

    def lower(self) -> Any:
        body, loads, iotas = self._key
        table = [(((2 + iotas) * (len(body.shape) + 1) + len(loads),), int64)] * self.needs_table
        inputs = [*body.outputs, *(load.spec for load in loads), *self.packs.specs, *table]
        return runtime.lower(self._trace, inputs, runtime.cpu_devices()[0], donate=range(len(body.outputs)))

    @cached_property
    def executable(self) -> runtime.Program:
        # Tiles already run on every core.
        without = (*INEXACT_PASSES, "cpu-parallel-task-assigner")
        return runtime.compiled(self._key, self.lower, runtime.cpu_devices()[0], without)

    def _trace(self, *args: Any) -> tuple[Any, ...]:
        body, loads, iotas = self._key
        inputs, table = args[len(body.outputs) :], args[-1]

        def entry(row: int, column: int) -> Any:
            return lax.index_in_dim(table, row * (len(body.shape) + 1) + column, keepdims=False)

        def index(axis: int) -> Any:
            return lax.broadcasted_iota(int64, body.shape, axis)

        def position(walk: int) -> Any:
            return sum((index(axis) * entry(1 + walk, axis + 1) for axis in range(len(body.shape))), entry(1 + walk, 0))

        def outside_padding() -> Any:
            return reduce(and_, (index(axis) < entry(0, axis) for axis in np.flatnonzero(body.split).tolist()))

        pieces = [
            load.cut(inputs[k], entry(2 + iotas, k)) if load.strides else inputs[k] for k, load in enumerate(loads)
        ]
        return tuple(body.trace(Piece(pieces, position, outside_padding), inputs[len(loads) :]))


_program = lru_cache(maxsize=512)(_Program)


def _spare_output(spec: Spec) -> Any:
    found = memory.spare_outputs.take(spec)
    return jax.device_put(np.zeros(*spec), runtime.cpu_devices()[0]) if found is None else found


class XlaTiles:
    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        loads = tuple(_load(access, tiling) for access in tiling.kernel.loads)
        self._key = _Key(Body.of(tiling), loads, len(tiling.kernel.iotas))
        self._program = _program(self._key)
        self._lengths = [load.spec[0][0] for load in loads]  # of stretches
        self._launch = TileLauncher(tiling, self)

    def __call__(self, values: list[Any]) -> None:
        self._program.executable  # noqa: B018  # compiled in the calling thread, which is the one that counts compiles
        self._launch(values)

    def describe(self) -> tuple[str, str]:
        return f"on tiles of {self._tiling.shape}", str(self._program.lower().as_text())

    def _table(self, tile: Tile, starts: list[int]) -> np.ndarray:
        entries = [*tile.shape, 0]
        for strides in (self._tiling.order, *self._tiling.kernel.iotas):
            entries += (sum(map(mul, tile.start, strides)), *strides)
        return np.array(entries + starts, int64)

    @contextmanager
    def session(self, loads: Sequence[Placed], scalars: Sequence[np.generic]) -> Iterator[TileFunction]:
        key, program = self._key, self._program
        executable, packs = program.executable, program.packs.pack(scalars)
        addresses = {k: memory.address(buffer) for k, buffer in {id(load[1]): load[1] for load in loads}.items()}
        outputs: tuple[Any, ...]

        def compute(tile: Tile, pieces: list[np.ndarray], stores: list[np.ndarray]) -> None:
            nonlocal outputs
            staging, starts = Staging(), [0] * len(pieces)
            for k, (load, access, (_, buffer, offset)) in enumerate(zip(key.loads, self._tiling.kernel.loads, loads)):
                position, address = offset + sum(map(mul, tile.start, access.strides)), addresses[id(buffer)]
                if load.strides is None:
                    pieces[k] = staging.block(pieces[k], address + position * buffer.itemsize, load.shape)
                else:
                    pieces[k], starts[k] = staging.stretch(buffer, address, position, self._lengths[k])
            table = [self._table(tile, starts)] if program.needs_table else ()
            outputs = executable(*outputs, *pieces, *packs, *table)
            for store, output in zip(stores, outputs):
                values = np.asarray(output)
                store[...] = values if values.shape == store.shape else values[tuple(map(slice, store.shape))]
            staging.release()

        with runtime.isolated():
            outputs = tuple([_spare_output(spec) for spec in key.body.outputs])
            yield compute
        for spec, output in zip(key.body.outputs, outputs):
            memory.spare_outputs.put(spec, output)
