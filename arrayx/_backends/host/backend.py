"""The backend of the `cpu` device."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayx._backends import library
from arrayx._backends.base import Buffer, Launcher, MutableBackend, Operand
from arrayx._backends.host import memory, sweeping
from arrayx._backends.host.numpy_tiles import NumpyTiles
from arrayx._backends.host.tile_launcher import TileLauncher
from arrayx._backends.host.tiling import Tiling, in_memory_order, tile_shape
from arrayx._backends.processes import xla_usable
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType
from arrayx._ir.ops import INDEX_REDUCTIONS, OPS, REDUCTIONS, is_exact
from arrayx._ir.program import Kernel
from arrayx._ir.shapes import Shape, broadcast
from arrayx._ir.view import View

if TYPE_CHECKING:
    from arrayx._backends.host.xla_sweeps import XlaSweep
    from arrayx._backends.host.xla_tiles import XlaTiles

# Arrays with fewer elements go to NumPy op by op: recording and launching would cost more than fusion saves.
FUSE_FROM = 1 << 16


class _NumpyLibrary(library.Library):
    """Large results go into pooled memory, which costs no page faults and which XLA reads without a copy."""

    def matmul(self, x: np.ndarray, y: np.ndarray) -> Any:
        shape = broadcast("matmul", x.shape[:-2], y.shape[:-2]) + x.shape[-2:-1] + y.shape[1:][-1:]
        return np.matmul(x, y, out=memory.allocate(shape, x.dtype))

    def concat(self, *arrays: np.ndarray, axis: int) -> Any:
        first = arrays[0]
        shape = (*first.shape[:axis], sum(x.shape[axis] for x in arrays), *first.shape[axis + 1 :])
        return np.concatenate(arrays, axis, out=memory.allocate(shape, first.dtype))

    def gather(self, x: np.ndarray, *indices: np.ndarray, axis: int) -> Any:
        if len(indices) > 1 or not x.flags.c_contiguous:
            return super().gather(x, *indices, axis=axis)
        shape = (*x.shape[:axis], *indices[0].shape, *x.shape[axis + 1 :])
        return x.take(indices[0], axis, memory.allocate(shape, x.dtype), "clip")  # "raise" would buffer the result


@cache
def _library() -> _NumpyLibrary:
    import array_api_compat.numpy  # it loads all of NumPy's subpackages, which takes longer than the rest of arrayx

    return _NumpyLibrary(array_api_compat.numpy)


def _choose(kernel: Kernel, always_fuse: bool) -> tuple[bool, str]:
    """Whether XLA runs the kernel, and why. Only exact ops may go either way."""
    body = kernel.body
    if not xla_usable():
        return False, "this process was forked after XLA started"
    if always_fuse:
        return True, 'fuse is "always"'
    if not all(is_exact(instr.op, body[instr.args[-1]].dtype) for instr in body if instr.op in OPS):
        return True, "it holds an inexact function, which XLA computes for every large array"
    if prod(kernel.shape) < FUSE_FROM:
        return False, f"it has fewer than {FUSE_FROM} elements"
    work = [instr.op for instr in body if instr.op in OPS or instr.op in REDUCTIONS]
    # NumPy pays for each row that it reduces, except in its search along the last axis.
    long_rows = kernel.shape[-1] >= 256 or (kernel.reduced[-1] and any(op in INDEX_REDUCTIONS for op in work))
    if len(work) <= 1 and (long_rows or not any(kernel.reduced)):
        return False, "a lone op has nothing to fuse with"
    return True, f"it fuses {len(work)} ops over at least {FUSE_FROM} elements"


class HostBackend(MutableBackend):
    device = CPU
    finishes_reductions = folds_tables = False

    def capacity(self) -> int:
        return memory.capacity()

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        return memory.allocate(shape, dtype)

    def upload(self, host: np.ndarray) -> Buffer:
        buffer = memory.allocate(host.shape, host.dtype)
        buffer[...] = host
        return buffer

    def duplicate(self, buffer: Buffer) -> Buffer:
        return self.upload(buffer)

    def release(self) -> None:
        memory.release_pool()

    def window(self, buffer: Buffer, view: View | None) -> Any:
        return buffer if view is None else memory.window(buffer, view)

    download = window

    def adopt(self, array: Any) -> tuple[Buffer, View]:
        return memory.adopt(array)

    def scatter(self, target: Operand, indices: Sequence[Operand], values: Operand) -> None:
        self.window(*target)[tuple(self.window(*index) for index in indices)] = self.window(*values)

    def call(self, name: str, operands: Sequence[Operand], **params: Any) -> tuple[Buffer, ...]:
        arrays = [self.window(*operand) for operand in operands]
        try:
            results = library.as_tuple(QUIET.copy().run(getattr(_library(), name), *arrays, **params))
        except np.linalg.LinAlgError:
            raise library.failure(name) from None
        return tuple([_owned(np.asarray(result), arrays) for result in results])

    def prepare(self, kernel: Kernel, always_fuse: bool) -> Launcher:
        kernel = in_memory_order(kernel)
        if not _choose(kernel, always_fuse)[0]:
            return _by_numpy(kernel)
        by_xla = _by_xla(kernel)
        # A forked child inherits its parent's plans.
        return lambda values: (by_xla if xla_usable() else _by_numpy(kernel))(values)

    def describe(self, kernel: Kernel, always_fuse: bool) -> tuple[str, str]:
        kernel = in_memory_order(kernel)
        by_xla, reason = _choose(kernel, always_fuse)
        if not by_xla:
            lines = (f"v{k} = {i.op}({', '.join(f'v{arg}' for arg in i.args)})" for k, i in enumerate(kernel.body))
            return f"NumPy, because {reason}", "\n".join(lines)
        method, source = _by_xla(kernel).describe()
        return f"an XLA program {method}, because {reason}", source


def _by_numpy(kernel: Kernel) -> Launcher:
    tiling = Tiling(kernel, tile_shape(kernel))
    return TileLauncher(tiling, NumpyTiles(tiling))


def _by_xla(kernel: Kernel) -> "XlaSweep | XlaTiles":
    # These import JAX.
    from arrayx._backends.host.xla_sweeps import XlaSweep
    from arrayx._backends.host.xla_tiles import XlaTiles

    tile = tile_shape(kernel)
    if tile != kernel.shape and (swept := sweeping.tile_shape(kernel)):  # a lone tile is one call, and a sweep two
        return XlaSweep(Tiling(kernel, swept))
    return XlaTiles(Tiling(kernel, tile))


def _owned(result: np.ndarray, operands: Sequence[np.ndarray]) -> np.ndarray:
    """`result` as a writable C-ordered array that shares no operand's memory."""
    flags = result.flags
    aliased = not flags.owndata and any(np.may_share_memory(result, operand) for operand in operands)
    if aliased or id(result) in map(id, operands) or not flags.carray:
        return result.copy()
    return result
