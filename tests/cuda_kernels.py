"""Compiling, without a GPU, the CUDA kernels that pending arrays would launch."""

import pytest

from arrayx._codegen.cuda import kernels, source
from arrayx._core import engine
from arrayx._schedule.plans import CudaPlan


class _Backend:
    """What planning asks of a `cuda` backend."""

    finishes_reductions = True


def _compiled(nest, steps, offsets):
    nvrtc = pytest.importorskip("arrayx._runtime.cuda.nvrtc")
    aligned, unaligned = (kernels.layout_for(nest, steps, offsets, start) for start in (0, 1))
    for layout in {aligned, unaligned}:
        assert nvrtc.compile_source(source.generate(layout), "90").startswith(b"\x7fELF")
    return aligned


def compiled_kernels(*arrays):
    """The layout of each kernel, which has compiled. The arrays may be pending on any device."""
    steps, flags, _, offsets = engine.pending_work(arrays)
    return [_compiled(stage.nest, steps, offsets) for stage in CudaPlan(steps, flags, _Backend()).stages]
