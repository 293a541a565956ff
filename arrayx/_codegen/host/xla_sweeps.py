"""Sweeps as XLA programs that write straight into our memory.

XLA returns results only in buffers that it owns, and copying from those takes a third of a light kernel's time. But
it updates a loop's state in place, and the pass that would first copy an argument to protect it can be left out. So
the stores' windows are the state of the loop over tiles.

That pass also orders each read before the write that replaces its value. Here `_after` does so, and kernels with
loops of their own are not swept. The program counts its tiles in place too, which shows after every call that XLA
has worked on our memory and not on a copy.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple

import jaxlib
import numpy as np
from jax import lax

from arrayx._codegen.host import sweeping, workers
from arrayx._codegen.host.operands import Operand, Outputs
from arrayx._codegen.host.sweeping import Track, Window
from arrayx._codegen.host.tiling import Tiling, is_shared
from arrayx._codegen.host.xla_body import Body, Piece
from arrayx._codegen.xla.lowering import stored
from arrayx._ir.dtypes import QUIET, int64
from arrayx._ir.shapes import Shape
from arrayx._runtime.host import memory
from arrayx._runtime.xla import runtime
from arrayx._runtime.xla.runtime import INEXACT_PASSES
from arrayx._runtime.xla.views import positions

# Runs already share out the cores. The last would drop the barriers of `stored` before fusion, on jaxlib 0.10.
_WITHOUT = (*INEXACT_PASSES, "cpu-parallel-task-assigner", "copy-insertion", "cse_barrier_expander")

# A run's table starts with these, and goes on with the start of each window: the outputs', then the loads'.
_TILE, _STOP, _LAST_ROW, _ZERO, _STARTS = range(5)


class _Key(NamedTuple):
    """All that is fixed in a sweep's program."""

    body: Body
    outputs: tuple[Window, ...]
    partial: tuple[bool, ...]  # for each output, whether it has a row for each tile
    loads: tuple[Window, ...]
    walks: tuple[Shape, ...]  # the strides behind `Piece.position`
    overwritten: tuple[tuple[int, int], ...] = ()  # loads that are the very memory of outputs

    @property
    def table_length(self) -> int:
        """Whole cache lines, so that the tables of all runs are aligned."""
        unit = memory.ALIGNMENT // int64.itemsize
        return -(-(_STARTS + len(self.outputs) + len(self.loads)) // unit) * unit


def _entry(table: Any, index: int) -> Any:
    return lax.index_in_dim(table, index, keepdims=False)


def _after(arrays: Sequence[Any], number: Any, zero: Any) -> Any:
    """`number`, but not known until all of `arrays` are."""
    for x in arrays:
        first = _entry(lax.reshape(x, (x.size,)), 0)
        number += lax.convert_element_type(first != x.dtype.type(0), int64) * zero
    return number


def _read(flat: Any, start: Any, shape: Shape) -> Any:
    return lax.reshape(lax.dynamic_slice(flat, [start], [prod(shape)], allow_negative_indices=False), shape)


def _written(flat: Any, start: Any, tile: Any) -> Any:
    return lax.dynamic_update_slice(flat, lax.reshape(tile, (tile.size,)), [start], allow_negative_indices=False)


class _Program:
    """Takes a run's table, the windows of outputs and loads, and packs of scalars."""

    def __init__(self, key: _Key) -> None:
        self._key = key

    def lower(self) -> Any:
        key = self._key
        windows = (window.spec for window in key.outputs + key.loads)
        inputs = [((key.table_length,), int64), *windows, *key.body.packs().specs]
        lowered = runtime.lower(self._trace, inputs, runtime.cpu_devices()[0])
        if lowered.as_text().count("stablehlo.while") > 1:
            raise RuntimeError("an op with a loop is missing from arrayx's list of iterative ops; please report this")
        return lowered

    @cached_property
    def executable(self) -> runtime.Program:
        return runtime.compiled(self._key, self.lower, runtime.cpu_devices()[0], _WITHOUT)

    def _trace(self, *args: Any) -> tuple[Any, ...]:
        changing = 1 + len(self._key.outputs)
        table, *_ = lax.while_loop(
            lambda state: _entry(state[0], _TILE) < _entry(state[0], _STOP),
            lambda state: self._tile(state[0], state[1:], args[changing:]),
            list(args[:changing]),
        )
        return (_entry(table, _TILE),)

    def _tile(self, table: Any, outputs: list[Any], inputs: Sequence[Any]) -> list[Any]:
        """The loop's state after one more tile."""
        key, shape = self._key, self._key.body.shape
        tile, zero = _entry(table, _TILE), _entry(table, _ZERO)
        row = lax.min(tile * shape[0], _entry(table, _LAST_ROW))
        rows = [tile if partial else row for partial in key.partial] + [row] * len(key.loads)
        starts = [_entry(table, _STARTS + k) + rows[k] * w.stride for k, w in enumerate(key.outputs + key.loads)]

        def new_rows(own: Shape = shape) -> Any:
            """Those that the tile before did not hold."""
            return lax.broadcasted_iota(int64, own, 0) >= tile * shape[0] - row

        def position(walk: int) -> Any:
            return positions(shape, key.walks[walk]) + row * key.walks[walk][0]

        places = zip(inputs, starts[len(outputs) :], key.loads)
        loads = [_read(x, start, window.shape) if window.stride else x for x, start, window in places]
        for load, output in key.overwritten:
            loads[load] = _read(outputs[output], starts[output], key.loads[load].shape)
        results = key.body.trace(Piece(loads, position, new_rows, moves=True), inputs[len(loads) :])
        if key.overwritten:
            for k in range(len(results)):
                if not key.partial[k]:  # what the tile before overwrote must not be computed with again
                    old = _read(outputs[k], starts[k], results[k].shape)
                    results[k] = lax.select(new_rows(old.shape), results[k], old)
            results = stored(results)
            starts = [_after(results, start, zero) for start in starts[: len(outputs)]]
        outputs = stored(list(map(_written, outputs, starts, results)))
        return [_written(table, np.int64(_TILE), stored(_after(outputs, tile + 1, zero))), *outputs]


_program = lru_cache(maxsize=512)(_Program)


class XlaSweep:
    def __init__(self, tiling: Tiling) -> None:
        kernel, body, tiles = tiling.kernel, Body.of(tiling), sweeping.longest_run(tiling)
        self._scalars, self._runs, self._packs = kernel.scalars, sweeping.runs(tiling), body.packs()
        self._loads, self._outputs = [Operand(load, kernel.shape) for load in kernel.loads], Outputs(tiling)
        strides = (store.strides[0] for store, in_parts in zip(kernel.stores, tiling.in_parts) if not in_parts)
        outputs = tuple(
            Window.of(shape, dtype, prod(shape) if partial else next(strides), tiles)
            for (shape, dtype), partial in zip(body.outputs, self._outputs.partial, strict=True)
        )
        loads = tuple(Window.of(tiling.tile_of(load), load.dtype, load.strides[0], tiles) for load in kernel.loads)
        self._key = _Key(body, outputs, tuple(self._outputs.partial), loads, (tiling.order, *kernel.iotas))
        self._last_row, self._shared = kernel.shape[0] - tiling.shape[0], is_shared(kernel)
        self._executables: dict[tuple[tuple[int, int], ...], runtime.Program] = {}

    def describe(self) -> tuple[str, str]:
        return f"that loops over tiles of {self._key.body.shape}", str(_program(self._key).lower().as_text())

    def _executable(self, outputs: list[Track], loads: list[Track]) -> runtime.Program:
        # A plan lets a store share memory with a load only if both walk it alike.
        written = {track.address: k for k, track in enumerate(outputs)}
        overwritten = tuple([(k, written[track.address]) for k, track in enumerate(loads) if track.address in written])
        if overwritten not in self._executables:
            self._executables[overwritten] = _program(self._key._replace(overwritten=overwritten)).executable
        return self._executables[overwritten]

    def __call__(self, values: list[Any]) -> None:
        targets, sources = self._outputs.arrays(values), [load.placed(values)[0] for load in self._loads]
        in_use = targets + sources
        outputs = [Track(array, window, in_use) for array, window in zip(targets, self._key.outputs)]
        loads = [Track(array, window, in_use) for array, window in zip(sources, self._key.loads)]
        executable, packs = self._executable(outputs, loads), self._packs.pack([values[k] for k in self._scalars])
        tables = memory.aligned((len(self._runs), self._key.table_length), int64)
        calls = []
        for table, (first, stop) in zip(tables, self._runs):
            windows, starts = zip(*[track.window(first) for track in outputs + loads])
            table[: _STARTS + len(starts)] = first, stop, self._last_row, 0, *starts
            calls.append((table, *windows, *packs))

        def work(calls: Iterator[tuple[np.ndarray, ...]]) -> None:
            with runtime.isolated():
                for args in calls:
                    executable(*args)[0].block_until_ready()
                    if args[0][_TILE] != args[0][_STOP]:
                        raise RuntimeError(
                            f"jaxlib {jaxlib.__version__} did not compute in place; "
                            'install another version, or use config(fuse="never")'
                        )

        if self._shared:
            workers.share(work, calls)
        else:
            work(iter(calls))
        in_use.clear()  # JAX holds its arguments until some later call, which would keep their buffers from the pool
        for track in outputs:
            track.write_back()
        QUIET.copy().run(self._outputs.finish, values, targets)
