"""Compiling a kernel on first use, and launching it."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from operator import mod
from typing import Any

import cupy

from arrayx._codegen.cuda import source
from arrayx._codegen.cuda.kernels import kernel_of
from arrayx._codegen.cuda.layout import Arranged, Launch, Layout, scalar_order
from arrayx._config.counters import count
from arrayx._ir.program import Nest, Step
from arrayx._runtime.cuda import loading
from arrayx._runtime.cuda.backend import CudaBackend


@lru_cache(maxsize=2048)
def _function(layout: Layout, device: int) -> loading.PackedFunction:
    return loading.PackedFunction(source.generate(layout), device)


class Launcher:
    """Packs all arguments into the kernel's one struct, which is quicker than converting them one by one."""

    def __init__(self, backend: CudaBackend, nest: Nest, steps: Sequence[Step]) -> None:
        self._backend, kernel = backend, kernel_of(nest, steps)
        self._arranged = Arranged(kernel)
        self._places = [(access.slot, access.view, access.dtype.itemsize) for access in kernel.loads + kernel.stores]
        scalars = scalar_order(kernel.body)
        self._scalars = [kernel.scalars[instr.param] for instr in scalars]
        padding = -sum(instr.dtype.itemsize for instr in scalars) % 8
        self._pack_pointers = struct.Struct(f"={padding}x{len(self._places) + 1}Q").pack
        self._variants: dict[bool, tuple[loading.PackedFunction, list[Launch], int]] = {}

    def __call__(self, values: list[Any], offsets: list[int], receipt: list[Any], results: list[Any]) -> None:
        """`results` are added to `receipt` in the same step as the last launch."""
        arranged = self._arranged
        pointers = [
            values[slot].data.ptr + (0 if view is None else offsets[view] * itemsize)
            for slot, view, itemsize in self._places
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
            for launch in launches:
                function(launch.grid, common + launch.geometry, receipt, results if launch is launches[-1] else [])
        if scratch_bytes:
            count("launches")  # the one that finishes split reductions

    def describe(self) -> tuple[str, str]:
        layout = self._arranged.layout(aligned=True)
        return f"a generated CUDA kernel ({layout.arrangement}), as for all fused work here", source.generate(layout)
