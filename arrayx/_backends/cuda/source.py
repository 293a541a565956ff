"""CUDA source for a kernel's layout."""

from importlib.resources import files

from arrayx._backends.cuda.layout import Layout
from arrayx._backends.cuda.reduction_writer import ReductionWriter, ShortRowWriter
from arrayx._backends.cuda.writer import MapWriter


def prelude() -> str:
    return "".join(files(__package__).joinpath(name).read_text() for name in ("prelude.cuh", "guarded.cuh"))


def generate(layout: Layout) -> str:
    """The kernel. Its one argument holds the scalars, the loads, the stores, scratch and the geometry."""
    writer = MapWriter if layout.arrangement == "map" else ShortRowWriter if layout.held else ReductionWriter
    return writer(layout).source()
