"""CUDA source for a kernel's layout."""

from arrayx._codegen.cuda.layout import Layout
from arrayx._codegen.cuda.reduction_writer import ReductionWriter, ShortRowWriter
from arrayx._codegen.cuda.writer import MapWriter


def generate(layout: Layout) -> str:
    """The kernel. Its one argument holds the scalars, the loads, the stores, scratch and the geometry."""
    writer = MapWriter if layout.arrangement == "map" else ShortRowWriter if layout.held else ReductionWriter
    return writer(layout).source()
