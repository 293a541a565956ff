"""The primitives that every function is built from: fills, casts, elementwise ops, reductions and library calls.

Each one either runs in NumPy at once or records a node.
"""

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from arrayx._config.counters import count
from arrayx._config.settings import current
from arrayx._core import access, placement, views
from arrayx._core.array import Array
from arrayx._core.evaluate import evaluate
from arrayx._core.record import record, record_form
from arrayx._ir import dtypes
from arrayx._ir.device import CPU, Device
from arrayx._ir.dtypes import QUIET, DType
from arrayx._ir.node import Form, form_of
from arrayx._ir.ops import INDEX_REDUCTIONS, OPS, OperandType, identity, is_exact
from arrayx._ir.shapes import Shape, broadcast, reduced_shape
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.host import numpy_ops
from arrayx._runtime.resolution import Placement

_SURELY_FITS = 1 << 27  # elements


def check_fits(caller: str, shape: Shape, dtype: DType, device: Device) -> None:
    if prod(shape) > _SURELY_FITS and prod(shape) * dtype.itemsize > (capacity := backend_of(device).capacity()):
        raise MemoryError(
            f"{caller}: a {dtype} array of shape {shape} can never fit in the {capacity / 2**30:.1f} GiB "
            f"that {device} may use; work in pieces"
        )


def deferred(
    op: str, inputs: tuple[Any, ...], param: Any, shape: Shape, dtype: DType, place: Placement, now: bool = False
) -> Array:
    check_fits("array" if op in ("cast", "iota") else op, shape, dtype, place[0])
    return _pending(form_of(op, param, shape, dtype, place[0]), inputs, place[1], now)


def _pending(form: Form, inputs: tuple[Any, ...], committed: bool, now: bool) -> Array:
    x = access.from_node(record_form(form, inputs), committed)
    if now or current().fuse == "never":
        evaluate([x._storage._node])
    return x


def _by_numpy(committed: bool, function: Any, *args: Any) -> Array:
    count("launches")
    return access.from_buffer(np.asarray(QUIET.copy().run(function, *args), None, "C"), CPU, committed)


def _waits(size: int, device: Device, x: Array) -> bool:
    """Whether an exact op on `x` is recorded. A small one is, if that lets it fuse with pending work."""
    return not access.runs_in_numpy(device, size) or (access.is_pending(x) and current().fuse != "never")


def empty(shape: Shape, dtype: DType, place: Placement) -> Array:
    return access.from_buffer(backend_of(place[0]).empty(shape, dtype), *place)


def fill(shape: Shape, value: Any, dtype: DType, place: Placement) -> Array:
    value, size = dtypes.scalar(value, dtype), prod(shape)
    if size == 0:
        return empty(shape, dtype, place)
    if access.runs_in_numpy(place[0], size) and size <= _SURELY_FITS:
        count("launches")
        values = np.empty(shape, dtype)
        values.fill(value)
        return access.from_buffer(values, CPU, place[1])
    return deferred("cast", (value,), None, shape, dtype, place)


def iota(shape: Shape, place: Placement) -> Array:
    """Each element's position in C order."""
    size = prod(shape)
    if size == 0:
        return empty(shape, dtypes.int64, place)
    if access.runs_in_numpy(place[0], size) and size <= _SURELY_FITS:
        return _by_numpy(place[1], lambda: np.arange(size, dtype=np.int64).reshape(shape))
    return deferred("iota", (), None, shape, dtypes.int64, place)


def place_of(x: Array) -> Placement:
    return x._form.device, x._committed


@lru_cache(maxsize=4096)
def _cast_form(form: Form, dtype: DType) -> Form:
    check_fits("array", form.shape, dtype, form.device)
    return form_of("cast", None, form.shape, dtype, form.device)


def cast(x: Array, dtype: DType) -> Array:
    """`x` itself if it has that dtype already."""
    form = x._form
    if form.dtype == dtype:
        return x
    if form.size == 0:
        return empty(form.shape, dtype, place_of(x))
    if x._host is not None and current().shortcut:
        return access.from_host(QUIET.copy().run(numpy_ops.cast, x._host, dtype), x._committed)
    if _waits(form.size, form.device, x):
        return _pending(_cast_form(form, dtype), (access.node_of(x),), x._committed, access.is_lent(x))
    return _by_numpy(x._committed, numpy_ops.cast, access.to_numpy(x), dtype)


def type_of(operand: Any) -> OperandType:
    kind = type(operand)
    if kind is Array or kind is np.ndarray:
        return operand.dtype  # type: ignore[no-any-return]
    return dtypes.bool_ if kind is bool else kind


def elementwise(op: str, *operands: Any, param: Any = None) -> Array:
    """Apply an op of the table to what `placement.operand` returns."""
    input_types, dtype = OPS[op].signature(tuple(map(type_of, operands)))
    shape = broadcast(op, *[getattr(x, "shape", ()) for x in operands])
    place = device, committed = placement.where_to_run(op, operands)
    size = prod(shape)
    if access.runs_in_numpy(device, size):
        fusable = current().fuse != "never" and is_exact(op, input_types[-1])
        if not (
            size and fusable and any(type(x) is Array and x.device is CPU and access.is_pending(x) for x in operands)
        ):
            values = map(_host_input, operands, input_types)
            return _by_numpy(committed, numpy_ops.function(op, input_types[-1].kind), *values)
    if size == 0:
        return empty(shape, dtype, place)
    inputs, now = [], False
    for x, input_type in zip(operands, input_types, strict=True):
        if type(x) is Array and (x._host is None or x._host.ndim):
            x = x if x.device is device else placement.brought(x, device, committed)
        elif type(x) is np.ndarray and x.ndim:
            x = placement.brought(x, device, committed)
        else:
            inputs.append(_host_input(x, input_type)[()] if hasattr(x, "shape") else dtypes.scalar(x, input_type))
            continue
        node = access.node_of(x)
        now = now or access.is_lent(x)
        inputs.append(
            node if node.dtype == input_type else record("cast", (node,), None, node.shape, input_type, device)
        )
    return deferred(op, tuple(inputs), param, shape, dtype, place, now)


def _host_input(x: Any, dtype: DType) -> Any:
    if type(x) is Array:
        x = access.to_numpy(x, implicit=True)
    elif type(x) is not np.ndarray:
        return dtypes.scalar(x, dtype)
    return x if x.dtype == dtype else QUIET.copy().run(numpy_ops.cast, x, dtype)


@lru_cache(maxsize=4096)
def _reduction(op: str, form: Form, axes: tuple[int, ...], keepdims: bool, dtype: DType) -> tuple[Form, int]:
    """The form of the result, and the number of elements that go into each of its own."""
    shape, result_type = reduced_shape(form.shape, axes, keepdims), dtypes.int64 if op in INDEX_REDUCTIONS else dtype
    check_fits(op, shape, result_type, form.device)
    return form_of(op, axes, shape, result_type, form.device), prod([form.shape[axis] for axis in axes])


def reduce(op: str, x: Array, axes: tuple[int, ...], keepdims: bool, dtype: DType | None = None) -> Array:
    """Reduce `x`, cast to `dtype`, over ascending `axes`."""
    form = x._form
    dtype = form.dtype if dtype is None else dtype
    result, length = _reduction(op, form, axes, bool(keepdims), dtype)
    if x._host is not None and form.size and axes and current().shortcut:
        values = QUIET.copy().run(numpy_ops.reduce, op, x._host, axes, result.dtype, keepdims)
        return access.from_host(np.asarray(values, None, "C"), x._committed, result.computed)
    if length == 0 and op not in ("sum", "prod"):
        raise ValueError(f"{op}: expected at least one element along the reduced axes, got shape {x.shape}")
    if form.size == 0 or (length == 1 and op in INDEX_REDUCTIONS):
        return fill(result.shape, identity(op, dtype) if length == 0 else 0, result.dtype, place_of(x))
    if length == 1:
        only = views.reshape(cast(x, dtype), result.shape)
        return only + 0 if op == "sum" and dtype.kind in "fc" else access.copy(only)  # a sum is never -0.0
    if access.runs_in_numpy(form.device, form.size):
        return _by_numpy(x._committed, numpy_ops.reduce, op, access.to_numpy(x), axes, result.dtype, keepdims)
    node = access.node_of(x)
    node = node if form.dtype == dtype else record("cast", (node,), None, form.shape, dtype, form.device)
    return _pending(result, (node,), x._committed, access.is_lent(x))


def call(name: str, *arrays: Array, **params: Any) -> list[Array]:
    """Run a function of `_runtime.library` on arrays that are on one device and not empty."""
    device, committed = arrays[0].device, True in [x._committed for x in arrays]
    operands = access.operands_of(arrays)
    count("launches")
    try:
        results = backend_of(device).call(name, operands, **params)
    except MemoryError as error:
        shapes = " and ".join(dict.fromkeys(str(x.shape) for x in arrays))
        raise MemoryError(f"{name}: out of memory on {device} for operands of shape {shapes} ({error})") from None
    return [access.from_buffer(result, device, committed) for result in results]
