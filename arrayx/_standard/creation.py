"""Creation functions."""

import math
from typing import Any, Literal

from arrayx._core import dispatch, engine, partitioning, placement, views
from arrayx._core.dispatch import elementwise
from arrayx._core.engine import Array
from arrayx._core.native import native
from arrayx._ir import dtypes
from arrayx._ir.device import Mesh
from arrayx._ir.dtypes import DType, as_dtype
from arrayx._ir.shapes import Shape, as_int, as_shape
from arrayx._ir.sharding import DeviceLike
from arrayx._runtime.resolution import Placement, resolve
from arrayx._standard import data_types, manipulation


def _dtype(spec: Any, default: DType, caller: str) -> DType:
    return default if spec is None else as_dtype(spec, caller)


def _number(value: Any, caller: str) -> Any:
    """A Python scalar, from one or from a 0-d array."""
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if not isinstance(value, placement.Scalar):
        raise TypeError(f"{caller}: expected a number, got {value!r:.80}")
    return value


def _is_finite_real(value: Any) -> bool:
    return type(value) is not complex and abs(value) < math.inf


def filled(caller: str, shape: Shape, value: Any, dtype: DType, place: Placement) -> Array:
    if type(value) is complex:
        dtypes.check_cast(caller, dtypes.complex128, dtype)
    if type(value) in placement.PLAIN and type(value) is not Array:
        return dispatch.fill(shape, value, dtype, place)
    value = placement.brought(placement.operand(value, caller), *place)
    return engine.copy(manipulation.broadcast_to(data_types.astype(value, dtype, copy=False), shape))


def _new(caller: str, shape: Any, value: Any, dtype: Any, device: DeviceLike | None) -> Array:
    place = resolve(caller, [dispatch.place_of(value)] if type(value) is Array else (), device)
    default = dtypes.DEFAULTS.get(type(value)) or data_types.result_type(placement.operand(value, caller))
    return partitioning.laid_out(
        caller, filled(caller, as_shape(shape, caller), value, _dtype(dtype, default, caller), place), device
    )


def _like(caller: str, x: Array, value: Any, dtype: Any, device: DeviceLike | None) -> Array:
    x = placement.as_array(x, caller)
    place = dispatch.place_of(x) if device is None else resolve(caller, (), device)
    result = filled(caller, x.shape, value, _dtype(dtype, x.dtype, caller), place)
    if device is None and isinstance(x.device, Mesh) and not engine.is_view(x) and not engine.is_pending(x):
        return engine.alias(partitioning.laid_out(caller, result, x.sharding), x.committed)
    return partitioning.laid_out(caller, result, device)


@native(engine.Creation, 0)
def empty(shape: int | Shape, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array whose values are not specified."""
    return _new("empty", shape, 0.0, dtype, device)


@native(engine.Creation, 0, like=True)
def empty_like(x: Array, /, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array like `x` whose values are not specified."""
    return _like("empty_like", x, 0, dtype, device)


def full(shape: int | Shape, fill_value: complex, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array filled with one value."""
    return _new("full", shape, fill_value, dtype, device)


def full_like(x: Array, /, fill_value: complex, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array like `x`, filled with one value."""
    return _like("full_like", x, fill_value, dtype, device)


@native(engine.Creation, 1)
def ones(shape: int | Shape, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array of ones."""
    return _new("ones", shape, 1.0, dtype, device)


@native(engine.Creation, 1, like=True)
def ones_like(x: Array, /, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array like `x`, of ones."""
    return _like("ones_like", x, 1, dtype, device)


@native(engine.Creation, 0)
def zeros(shape: int | Shape, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array of zeros."""
    return _new("zeros", shape, 0.0, dtype, device)


@native(engine.Creation, 0, like=True)
def zeros_like(x: Array, /, *, dtype: Any = None, device: DeviceLike | None = None) -> Array:
    """An array like `x`, of zeros."""
    return _like("zeros_like", x, 0, dtype, device)


def arange(
    start: float, /, stop: float | None = None, step: float = 1, *, dtype: Any = None, device: DeviceLike | None = None
) -> Array:
    """Values from `start` up to but not including `stop`, `step` apart. One argument is the stop."""
    place = placement.where_to_run("arange", (start, stop, step)) if device is None else resolve("arange", (), device)
    first, last, stride = (_number(v, "arange") for v in ((0, start, step) if stop is None else (start, stop, step)))
    if stride == 0 or stride != stride or type(stride) is complex or not all(map(_is_finite_real, (first, last))):
        raise ValueError(f"arange: expected finite real bounds and a step that is not 0, got {first}, {last}, {stride}")
    integral = all(isinstance(v, int) for v in (first, last, stride))
    dtype = _dtype(dtype, dtypes.int64 if integral else dtypes.float64, "arange")
    length = max(-((first - last) // stride) if integral else math.ceil((last - first) / stride), 0)
    if not length and (last - first) * math.copysign(1, stride) > 0:
        length = 1  # the quotient underflowed
    x = dispatch.iota((length,), place)
    if integral and dtype.kind in "iu":
        if length:
            dtypes.scalar(first, dtype), dtypes.scalar(first + (length - 1) * stride, dtype)  # do they fit?
        # int64 wraps around, which also gives the right bits for uint64.
        first, stride = ((v + 2**63) % 2**64 - 2**63 for v in (first, stride))
    else:
        first, stride = float(first), (first + stride) - float(first) if length > 1 else 0.0  # NumPy's rounding
    x = x if stride == 1 and type(stride) is int else x * stride
    return partitioning.laid_out("arange", engine.cast(x + first if first else x, dtype), device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`."""
    place = placement.where_to_run("linspace", (start, stop)) if device is None else resolve("linspace", (), device)
    # As in NumPy, ends that are float32 arrays make the arithmetic, and by default the result, float32.
    natural = data_types.result_type(1.0, *[placement.operand(end, "linspace") for end in (start, stop)])
    working, dtype = dtypes.widened(dtypes.real_of(natural)), _dtype(dtype, natural, "linspace")
    start, stop, shape = _number(start, "linspace"), _number(stop, "linspace"), as_shape((num,), "linspace")
    index, steps = dispatch.iota(shape, place), max(shape[0] - bool(endpoint), 1)

    def line(first: float, last: float) -> Array:
        scale = 2.0 if abs(last - first) > data_types.finfo(working).max else 1.0  # halve ends too far apart
        span, counts = float(dtypes.scalar(last / scale - first / scale, working)), engine.cast(index, working)
        x = (counts * (span / steps) if span / steps else counts / steps * span) + first / scale
        x = elementwise("where", index == 0, first, x if scale == 1 else x * scale)
        return elementwise("where", index == steps, last, x) if endpoint else x

    x = line(float(start.real), float(stop.real))
    if natural.kind == "c":
        x = elementwise("complex", x, line(float(start.imag), float(stop.imag)))
    x = data_types.astype(elementwise("floor", x) if dtype.kind in "iu" else x, dtype, copy=False)
    return partitioning.laid_out("linspace", x, device)


def _diagonals(caller: str, rows: int, columns: int, k: int, place: Placement) -> tuple[Array, Array]:
    """The column of each element of a matrix, and that in which diagonal `k` crosses its row."""
    k = max(-rows, min(as_int(k, caller, "k"), columns))
    return dispatch.iota((1, columns), place), dispatch.iota((rows, 1), place) + k


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: Any = None, device: DeviceLike | None = None
) -> Array:
    """A matrix with ones on diagonal `k` and zeros elsewhere."""
    rows, columns = as_shape((n_rows, n_rows if n_cols is None else n_cols), "eye")
    column, crossing = _diagonals("eye", rows, columns, k, resolve("eye", (), device))
    return partitioning.laid_out("eye", engine.cast(column == crossing, _dtype(dtype, dtypes.float64, "eye")), device)


def _triangle(caller: str, comparison: str, x: Array, k: int) -> Array:
    x = placement.as_array(x, caller)
    if x.ndim < 2:
        raise ValueError(f"{caller}: expected a matrix or a stack of them, got shape {x.shape}")
    *_, rows, columns = x.shape
    lines = _diagonals(caller, rows, columns, k, dispatch.place_of(x))
    return elementwise("where", elementwise(comparison, *lines), x, False)


def tril(x: Array, /, *, k: int = 0) -> Array:
    """A copy with zeros above diagonal `k` of each matrix."""
    return _triangle("tril", "less_equal", x, k)


def triu(x: Array, /, *, k: int = 0) -> Array:
    """A copy with zeros below diagonal `k` of each matrix."""
    return _triangle("triu", "greater_equal", x, k)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Coordinate arrays for the grid that the vectors span. "xy" swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: expected indexing 'xy' or 'ij', got {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    vectors = zip(placement.together("meshgrid", *arrays), axes, strict=True)
    lines = [views.reshape(x, tuple(x.size if a == axis else 1 for a in range(len(axes)))) for x, axis in vectors]
    return tuple(map(engine.copy, manipulation.broadcast_arrays(*lines)))
