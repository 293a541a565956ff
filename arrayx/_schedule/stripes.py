"""Which nests on `cpu` can take turns on a few rows at a time, so that a reduction's consumers find those in cache."""

from collections.abc import Sequence

from arrayx._codegen.lowering import runs_in_python
from arrayx._ir.program import Nest, Step, Walk


def _by_rows(walk: Walk) -> bool:
    return walk.view is None and walk.axes[:1] == (0,)


def _has_rows(nest: Nest, steps: Sequence[Step]) -> bool:
    shape = steps[nest.shape].shape
    is_plain = not any(runs_in_python(instr.op) for instr in nest.body) and not nest.assemblies
    return bool(shape) and 0 not in nest.reduced and is_plain


def can_join(nest: Nest, overwritten: set[int], earlier: Sequence[Nest], steps: Sequence[Step]) -> bool:
    """Whether `nest` uses a reduction of the `earlier` ones, and each of its rows only the same row of theirs."""
    if not earlier or not _has_rows(nest, steps) or not _has_rows(earlier[0], steps):
        return False
    stores = {store.slot: (store, other) for other in earlier for store in other.stores}
    uses = [(load, *stores[load.slot]) for load in nest.loads if load.slot in stores]
    written = overwritten | {store.slot for store in nest.stores if store.view is not None}
    return (
        steps[nest.shape].shape[0] == steps[earlier[0].shape].shape[0]
        and any(other.reduced for _, _, other in uses)
        and all(_by_rows(load) and _by_rows(store) for load, store, _ in uses)
        and all(
            _by_rows(load) and load.slot in overwritten
            for other in earlier
            for load in other.loads
            if load.slot in written
        )
    )
