"""Compiling a kernel on first use, and launching it."""

import struct
from functools import lru_cache
from operator import mod
from typing import Any

import cupy

from arrayx._codegen.cuda import source
from arrayx._codegen.cuda.layout import Arranged, Launch, Layout, scalar_order
from arrayx._config.counters import count
from arrayx._ir.program import Kernel
from arrayx._runtime.base import Launcher
from arrayx._runtime.cuda import loading
from arrayx._runtime.cuda.backend import CudaBackend


@lru_cache(maxsize=2048)
def _function(layout: Layout, device: int) -> loading.PackedFunction:
    return loading.PackedFunction(source.generate(layout), device)


class _Launcher:
    """Packs all arguments into the kernel's one struct, which is quicker than converting them one by one."""

    def __init__(self, backend: CudaBackend, kernel: Kernel) -> None:
        self._backend = backend
        self._arranged = Arranged(kernel)
        self._places = [(access.slot, access.offset, access.dtype.itemsize) for access in kernel.loads + kernel.stores]
        scalars = scalar_order(kernel.body)
        self._scalars = [kernel.scalars[instr.param] for instr in scalars]
        padding = -sum(instr.dtype.itemsize for instr in scalars) % 8
        self._pack_pointers = struct.Struct(f"={padding}x{len(self._places) + 1}Q").pack
        self._variants: dict[bool, tuple[loading.PackedFunction, list[Launch], int]] = {}

    def __call__(self, values: list[Any]) -> None:
        arranged = self._arranged
        pointers = [
            values[slot].data.ptr + (0 if offset is None else values[offset] * itemsize)
            for slot, offset, itemsize in self._places
        ]
        aligned = not any(map(mod, pointers, arranged.alignments))
        with self._backend.current():
            if aligned not in self._variants:
                layout = arranged.layout(aligned)
                self._variants[aligned] = _function(layout, self._backend.device._index), *arranged.launches(layout)
            function, launches, scratch_bytes = self._variants[aligned]
            scratch = cupy.cuda.alloc(scratch_bytes) if scratch_bytes else None
            common = b"".join([values[slot] for slot in self._scalars])
            common += self._pack_pointers(*pointers, 0 if scratch is None else scratch.ptr)
            for grid, geometry in launches:
                function(grid, common + geometry)
        if scratch_bytes:
            count("launches")  # the one that finishes split reductions


def prepare(backend: CudaBackend, kernel: Kernel) -> Launcher:
    return _Launcher(backend, kernel)


def describe(kernel: Kernel) -> tuple[str, str]:
    """Who would run the kernel and why, and its source."""
    layout = Arranged(kernel).layout(aligned=True)
    return f"a generated CUDA kernel ({layout.arrangement}), as for all fused work here", source.generate(layout)
