"""Choosing who runs a kernel on `cpu`."""

from math import prod
from typing import TYPE_CHECKING

from arrayx._codegen.host import sweeping
from arrayx._codegen.host.numpy_tiles import NumpyTiles
from arrayx._codegen.host.tile_launcher import TileLauncher
from arrayx._codegen.host.tiling import Tiling, in_memory_order, tile_shape
from arrayx._ir.ops import INDEX_REDUCTIONS, OPS, REDUCTIONS, is_exact
from arrayx._ir.program import Kernel
from arrayx._runtime.base import Launcher
from arrayx._runtime.host.backend import FUSE_FROM
from arrayx._runtime.processes import xla_usable

if TYPE_CHECKING:
    from arrayx._codegen.host.xla_sweeps import XlaSweep
    from arrayx._codegen.host.xla_tiles import XlaTiles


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


def prepare(kernel: Kernel, always_fuse: bool) -> Launcher:
    kernel = in_memory_order(kernel)
    if not _choose(kernel, always_fuse)[0]:
        return _by_numpy(kernel)
    by_xla = _by_xla(kernel)
    # A forked child inherits its parent's plans.
    return lambda values: (by_xla if xla_usable() else _by_numpy(kernel))(values)


def describe(kernel: Kernel, always_fuse: bool) -> tuple[str, str]:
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
    from arrayx._codegen.host.xla_sweeps import XlaSweep
    from arrayx._codegen.host.xla_tiles import XlaTiles

    tile = tile_shape(kernel)
    if tile != kernel.shape and (swept := sweeping.tile_shape(kernel)):  # a lone tile is one call, and a sweep two
        return XlaSweep(Tiling(kernel, swept))
    return XlaTiles(Tiling(kernel, tile))
