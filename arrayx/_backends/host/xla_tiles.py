"""Tiles computed by a fused XLA program."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from arrayx._backends.host import memory
from arrayx._backends.host.tiling import Tile, TileFunction, Tiling
from arrayx._backends.xla import runtime
from arrayx._backends.xla.lowering import INEXACT_PASSES, ScalarPacks, XlaTarget, broadcast
from arrayx._ir.dtypes import DType, int64
from arrayx._ir.formulas import Value
from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS, identity
from arrayx._ir.program import Instr
from arrayx._ir.shapes import Shape

Spec = tuple[Shape, DType]


class _Key(NamedTuple):
    """All that is fixed in a tile's program."""

    body: tuple[Instr, ...]
    results: tuple[int, ...]
    shape: Shape
    axes: tuple[int, ...]
    split: tuple[bool, ...]
    loads: tuple[Spec, ...]
    outputs: tuple[Spec, ...]
    iotas: int


class _Program:
    """Takes spare outputs, loads, packs of scalars and, if it needs one, a table that places the tile.

    The table's first row is the tile's true shape. Each other row is a starting position and strides:
    those of the index reductions, then those of the iotas.
    """

    def __init__(self, key: _Key) -> None:
        self._key = key
        self.packs = ScalarPacks(instr.dtype for instr in key.body if instr.op == "scalar")
        self.needs_table = any(key.split) or key.iotas > 0

    def lower(self) -> Any:
        key = self._key
        table = [((2 + key.iotas, len(key.shape) + 1), int64)] * self.needs_table
        inputs = [*key.outputs, *key.loads, *self.packs.specs, *table]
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
            return lax.reshape(lax.slice(table, (row, column), (row + 1, column + 1)), ())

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
        extremes = {}
        for instr in key.body:
            inputs = [values[arg] for arg in instr.args]
            if instr.op in ("load", "scalar"):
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
                value = m.reduce(instr.op, masked(inputs[0], identity(instr.op, inputs[0].dtype)), key.shape, key.axes)
            else:
                value = m.instruction(instr.op, instr.dtype, inputs, instr.param)
            values.append(value)
        outputs = [x for result in key.results for x in (extremes.get(result), values[result]) if x is not None]
        return tuple(broadcast(x.handle, shape) for x, (shape, _) in zip(outputs, key.outputs, strict=True))


_program = lru_cache(maxsize=512)(_Program)

# Tile-sized buffers between uses, by spec. Fresh ones would cost page faults on every call.
_staging: dict[Spec, list[np.ndarray]] = {}
_spares: dict[Spec, list[Any]] = {}
_MOST_SPECS = 32


def _borrow(shelf: dict[Spec, list[Any]], spec: Spec) -> Any:
    try:
        return shelf[spec].pop()
    except (KeyError, IndexError):
        if shelf is _staging:
            return memory.aligned(*spec)
        return jax.device_put(np.zeros(*spec), runtime.cpu_devices()[0])


def _shelve(shelf: dict[Spec, list[Any]], spec: Spec, buffer: Any) -> None:
    if spec not in shelf and len(shelf) >= _MOST_SPECS:
        shelf.clear()
    shelf.setdefault(spec, []).append(buffer)


def _corner(shape: Shape) -> tuple[slice, ...]:
    return tuple([slice(n) for n in shape])


class XlaTiles:
    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        kernel = tiling.kernel

        def shape(strides: Shape) -> Shape:
            return tuple(n if stride else 1 for n, stride in zip(tiling.shape, strides, strict=True))

        outputs = []
        for store, result in zip(kernel.stores, kernel.results, strict=True):
            instr = kernel.body[result]
            if instr.op in INDEX_REDUCTIONS and any(tiling.split):
                outputs.append((shape(store.strides), kernel.body[instr.args[0]].dtype))
            outputs.append((shape(store.strides), store.dtype))
        loads = tuple((shape(load.strides), load.dtype) for load in kernel.loads)
        layout = tiling.shape, tiling.axes, tiling.split
        self._key = _Key(kernel.body, kernel.results, *layout, loads, tuple(outputs), len(kernel.iotas))

    def source(self) -> str:
        return str(_program(self._key).lower().as_text())

    def compile(self) -> None:
        """Compile in the calling thread, which is the one that counts compiles."""
        _program(self._key).executable  # noqa: B018

    def _in_place(self, load: np.ndarray, tile: Shape) -> bool:
        """Whether every full tile of `load` is contiguous and aligned, so that XLA can read it where it lies."""
        steps = [t * stride for n, t, stride in zip(load.shape, tile, load.strides, strict=True) if t < n]
        aligned = not any(step % memory.ALIGNMENT for step in [memory.address(load), *steps])
        return aligned and load[_corner(tile)].flags.c_contiguous

    def _table(self, tile: Tile) -> np.ndarray:
        rows = [(*tile.shape, 0)]
        for strides in (self._tiling.order, *self._tiling.kernel.iotas):
            rows.append((sum(map(int.__mul__, tile.start, strides)), *strides))
        return np.array(rows, int64)

    @contextmanager
    def session(self, loads: list[np.ndarray], scalars: Sequence[np.generic]) -> Iterator[TileFunction]:
        key = self._key
        program = _program(key)
        executable, packs = program.executable, program.packs.pack(scalars)
        in_place = [self._in_place(load, shape) for load, (shape, _) in zip(loads, key.loads, strict=True)]
        staged: dict[int, np.ndarray] = {}

        def compute(tile: Tile, pieces: list[np.ndarray], stores: list[np.ndarray]) -> None:
            nonlocal outputs
            for k, piece in enumerate(pieces):
                full = piece.shape == key.loads[k][0]
                if not (full and in_place[k]):
                    if k not in staged:
                        staged[k] = _borrow(_staging, key.loads[k])
                    pieces[k] = staged[k]
                    staged[k][... if full else _corner(piece.shape)] = piece
            outputs = executable(*outputs, *pieces, *packs, *([self._table(tile)] if program.needs_table else ()))
            for store, output in zip(stores, outputs, strict=True):
                values = np.asarray(output)
                store[...] = values if values.shape == store.shape else values[_corner(store.shape)]

        with runtime.isolated():
            outputs = tuple(_borrow(_spares, spec) for spec in key.outputs)
            yield compute
        for spec, output in zip(key.outputs, outputs, strict=True):
            _shelve(_spares, spec, output)
        for k, buffer in staged.items():
            _shelve(_staging, key.loads[k], buffer)
