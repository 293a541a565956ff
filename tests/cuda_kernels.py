"""Compiling, without a GPU, the CUDA kernels that pending arrays would launch."""

import pytest

from arrayx._codegen.cuda import source
from arrayx._codegen.cuda.kernels import kernel_of
from arrayx._codegen.cuda.layout import Arranged
from arrayx._core import engine
from arrayx._schedule.outline import outline
from arrayx._schedule.plans import NestPlan


class _Backend:
    """What planning asks of a `cuda` backend."""

    finishes_reductions = True


def _compiled(kernel):
    nvrtc = pytest.importorskip("arrayx._runtime.cuda.nvrtc")
    arranged = Arranged(kernel)
    for layout in {arranged.layout(aligned=False), arranged.layout(aligned=True)}:
        assert nvrtc.compile_source(source.generate(layout), "90").startswith(b"\x7fELF")
        assert arranged.launches(layout)[0]
    return layout


def compiled_kernels(*arrays):
    """The layout of each kernel, which has compiled. The arrays may be pending on any device."""
    steps, flags, *_ = engine.pending_work(arrays)
    return [_compiled(kernel_of(stage.nest, steps)) for stage in NestPlan(*outline(steps, flags), _Backend()).stages]
