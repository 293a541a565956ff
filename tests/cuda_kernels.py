"""Compiling, without a GPU, the CUDA kernels that a pending array would launch."""

import pytest

from arrayx._engine.capture import capture, outline
from arrayx._engine.plans import plan


class _Planning:
    finishes_reductions = True


def compiled_kernels(x):
    """The cubins of the kernels for `x`, which may be pending on any device."""
    pytest.importorskip("cuda.bindings.nvrtc")
    from arrayx._backends.cuda import nvrtc, source
    from arrayx._backends.cuda.layout import Arranged

    arranged = map(Arranged, plan(outline(capture([x._storage.node])[0]).region, _Planning(), False)._kernels)
    return [nvrtc.compile_source(source.generate(a.layout(a.width)), "90") for a in arranged]
