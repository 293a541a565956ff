"""Set functions. Results are sorted, each NaN is distinct, and the two zeros are one value."""

from typing import NamedTuple

from arrayx._core import dispatch, engine, placement, views, writing
from arrayx._core.engine import Array
from arrayx._ir.dtypes import bool_, int64, uint64
from arrayx._standard import data_types, elementwise, manipulation, searching, sorting, statistical
from arrayx._standard.indexing import gather


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def _runs(ordered: Array) -> tuple[Array, Array]:
    """Whether each element of a sorted vector starts a run of equal ones, and where those are."""
    first = dispatch.fill((min(ordered.size, 1),), True, bool_, dispatch.place_of(ordered))
    is_start = manipulation.concat([first, ordered[1:] != ordered[:-1]])
    return is_start, searching.nonzero(is_start)[0]


def _counts(starts: Array, size: int) -> Array:
    return statistical.diff(starts, append=dispatch.fill((1,), size, int64, dispatch.place_of(starts)))


def unique_all(x: Array, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, indices that rebuild `x`, and the counts."""
    x = placement.as_array(x, "unique_all")
    flat = x.ravel()
    order = sorting.argsort(flat)
    is_start, starts = _runs(gather(flat, order))
    inverse = dispatch.fill(flat.shape, 0, int64, dispatch.place_of(x))
    if x.size:
        writing.scatter(inverse, [order], statistical.cumulative_sum(is_start) - 1)
    indices = gather(order, starts)
    return UniqueAllResult(gather(flat, indices), indices, views.reshape(inverse, x.shape), _counts(starts, x.size))


def unique_counts(x: Array, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    ordered = sorting.sort(placement.as_array(x, "unique_counts").ravel(), stable=False)
    starts = _runs(ordered)[1]
    return UniqueCountsResult(gather(ordered, starts), _counts(starts, ordered.size))


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    """The distinct values, and indices into them that rebuild `x`."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: Array, /) -> Array:
    """The distinct values."""
    ordered = sorting.sort(placement.as_array(x, "unique_values").ravel(), stable=False)
    return gather(ordered, _runs(ordered)[1])


def isin(x1: Array | complex, x2: Array | complex, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` occurs in `x2`; with `invert`, whether it does not."""
    if isinstance(x1, placement.Scalar) or isinstance(x2, placement.Scalar):
        equal = elementwise.equal(x1, x2)
        found = equal if isinstance(x2, placement.Scalar) else statistical.any(equal)
        return ~found if invert else found
    x, members = placement.together("isin", x1, x2)
    members, dtype = members.ravel(), data_types.result_type(x, members)
    if dtype.kind == "f" and {x.dtype.kind, members.dtype.kind} == {"i", "u"}:
        members, dtype = members[members >= 0], uint64  # float64 would round them
    if not members.size or not x.size:
        return dispatch.fill(x.shape, invert, bool_, dispatch.place_of(x))
    ordered = sorting.sort(engine.cast(members, dtype), stable=False)
    places = elementwise.minimum(searching.searchsorted(ordered, engine.cast(x, dtype)), ordered.size - 1)
    found = gather(ordered, places) == x
    return ~found if invert else found
