"""Compiling, without a GPU, the CUDA kernels that pending arrays would launch."""

import pytest

from arrayx._backends.cuda import source
from arrayx._backends.cuda.layout import Arranged
from arrayx._engine.capture import capture, outline
from arrayx._engine.plans import plan


class _Compiler:
    """A backend that only compiles."""

    finishes_reductions = folds_tables = True

    def describe(self, kernel, always_fuse):
        nvrtc = pytest.importorskip("arrayx._backends.cuda.nvrtc")
        arranged = Arranged(kernel)
        for layout in {arranged.layout(aligned=False), arranged.layout(aligned=True)}:
            assert nvrtc.compile_source(source.generate(layout), "90").startswith(b"\x7fELF")
            assert arranged.launches(layout)[0]
        return layout


def compiled_kernels(*arrays):
    """The layout of each kernel, which has compiled. The arrays may be pending on any device."""
    key, _ = capture(list({x._storage._node: None for x in arrays if x._storage._node.data is None}))
    return plan(outline(key).region, _Compiler(), False).describe([])
