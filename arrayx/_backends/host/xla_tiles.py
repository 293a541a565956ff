"""Tiles computed by a fused XLA program."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import pairwise
from math import prod
from operator import mul
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from arrayx._backends.host import memory
from arrayx._backends.host.memory import Spec
from arrayx._backends.host.staging import Staging
from arrayx._backends.host.tiling import Placed, Tile, TileFunction, Tiling
from arrayx._backends.xla import runtime
from arrayx._backends.xla.lowering import INEXACT_PASSES, ScalarPacks, XlaTarget, broadcast, stored
from arrayx._ir.dtypes import DType, int64
from arrayx._ir.formulas import Value
from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS, identity, is_exact
from arrayx._ir.program import Access, Instr
from arrayx._ir.shapes import Shape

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
    shape = _tile_of(access, tiling)
    axes, size = _moving(shape, access.strides), prod(shape)
    nested = all(stride >= n * inner for (_, stride), (n, inner) in pairwise(axes))
    if size < _STRETCHED_FROM or not nested or axes[-1][1] < 1 or prod(axes[0]) > 2 * size:
        return _Load(shape, access.dtype, None)
    if access.offset is None and prod(axes[0]) == size and size * access.dtype.itemsize % memory.ALIGNMENT == 0:
        return _Load(shape, access.dtype, None)
    return _Load(shape, access.dtype, tuple(s if n > 1 else 0 for n, s in zip(shape, access.strides)))


def _tile_of(access: Access, tiling: Tiling) -> Shape:
    return tuple(n if stride else 1 for n, stride in zip(tiling.shape, access.strides, strict=True))


class _Key(NamedTuple):
    """All that is fixed in a tile's program."""

    body: tuple[Instr, ...]
    results: tuple[int, ...]
    shape: Shape
    axes: tuple[int, ...]
    split: tuple[bool, ...]
    loads: tuple[_Load, ...]
    outputs: tuple[Spec, ...]
    iotas: int


class _Program:
    """Takes spare outputs, loads, packs of scalars and, if it needs one, a table that places the tile.

    The table holds the tile's true shape; a starting position and strides for the index reductions, and
    for each iota; and where in its stretch each load starts.
    """

    def __init__(self, key: _Key) -> None:
        self._key = key
        self.packs = ScalarPacks(instr.dtype for instr in key.body if instr.op == "scalar")
        self.needs_table = any(key.split) or key.iotas > 0 or any(load.strides for load in key.loads)

    def lower(self) -> Any:
        key = self._key
        table = [(((2 + key.iotas) * (len(key.shape) + 1) + len(key.loads),), int64)] * self.needs_table
        inputs = [*key.outputs, *(load.spec for load in key.loads), *self.packs.specs, *table]
        return runtime.lower(self._trace, inputs, runtime.cpu_devices()[0], donate=range(len(key.outputs)))

    @cached_property
    def executable(self) -> runtime.Program:
        # Tiles already run on every core.
        without = (*INEXACT_PASSES, "cpu-parallel-task-assigner")
        return runtime.compiled(self._key, self.lower, runtime.cpu_devices()[0], without)

    def _trace(self, *args: Any) -> tuple[Any, ...]:
        key = self._key
        loads, table = args[len(key.outputs) :], args[-1]
        scalars, one = self.packs.unpack(loads[len(key.loads) :])
        m = XlaTarget("cpu", one)

        def entry(row: int, column: int) -> Any:
            return lax.index_in_dim(table, row * (len(key.shape) + 1) + column, keepdims=False)

        def index(axis: int) -> Any:
            return lax.broadcasted_iota(int64, key.shape, axis)

        def position(row: int) -> Value:
            terms = (index(axis) * entry(row, axis + 1) for axis in range(len(key.shape)))
            return Value(m, sum(terms, entry(row, 0)), int64)

        def masked(x: Value, fill: Any) -> Value:
            """`x` with `fill` in the padding of an edge tile."""
            for axis in np.flatnonzero(key.split).tolist():
                x = m.where(Value(m, index(axis) < entry(0, axis), np.dtype(bool)), x, fill)
            return x

        values: list[Value] = []
        extremes, after_function = {}, False
        for instr in key.body:
            inputs = [values[arg] for arg in instr.args]
            if instr.op == "load" and (load := key.loads[instr.param]).strides:
                value = Value(m, load.cut(loads[instr.param], entry(2 + key.iotas, instr.param)), instr.dtype)
            elif instr.op in ("load", "scalar"):
                value = Value(m, (loads if instr.op == "load" else scalars)[instr.param], instr.dtype)
            elif instr.op == "iota":
                value = position(2 + instr.param)
            elif instr.op in INDEX_REDUCTIONS and any(key.split):
                x, order = (
                    masked(inputs[0], identity(instr.op, inputs[0].dtype)),
                    masked(position(1), identity("min", int64)),
                )
                extremes[len(values)], value = m.locate(instr.op, x, order, key.shape, key.axes)
            elif instr.op in REDUCTIONS:
                x = masked(inputs[0], identity(instr.op, inputs[0].dtype))
                if after_function:  # inside the fold, `exp` and the like would not vectorise
                    x = Value(m, stored(x.handle), x.dtype)
                value = m.reduce(instr.op, x, key.shape, key.axes)
            else:
                value = m.instruction(instr.op, instr.dtype, inputs, instr.param)
                after_function |= instr.param is None and not is_exact(instr.op, inputs[-1].dtype)
            values.append(value)
        outputs = [x for result in key.results for x in (extremes.get(result), values[result]) if x is not None]
        return tuple(broadcast(x.handle, shape) for x, (shape, _) in zip(outputs, key.outputs, strict=True))


_program = lru_cache(maxsize=512)(_Program)


def _spare_output(spec: Spec) -> Any:
    found = memory.spare_outputs.take(spec)
    return jax.device_put(np.zeros(*spec), runtime.cpu_devices()[0]) if found is None else found


class XlaTiles:
    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        kernel = tiling.kernel
        outputs = []
        for store, result in zip(kernel.stores, kernel.results, strict=True):
            instr = kernel.body[result]
            if instr.op in INDEX_REDUCTIONS and any(tiling.split):
                outputs.append((_tile_of(store, tiling), kernel.body[instr.args[0]].dtype))
            outputs.append((_tile_of(store, tiling), store.dtype))
        loads = tuple(_load(access, tiling) for access in kernel.loads)
        layout = tiling.shape, tiling.axes, tiling.split
        self._key = _Key(kernel.body, kernel.results, *layout, loads, tuple(outputs), len(kernel.iotas))
        self._program = _program(self._key)
        self._lengths = [load.spec[0][0] for load in loads]  # of stretches

    def source(self) -> str:
        return str(self._program.lower().as_text())

    def compile(self) -> None:
        """Compile in the calling thread, which is the one that counts compiles."""
        self._program.executable  # noqa: B018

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
            outputs = tuple([_spare_output(spec) for spec in key.outputs])
            yield compute
        for spec, output in zip(key.outputs, outputs):
            memory.spare_outputs.put(spec, output)
