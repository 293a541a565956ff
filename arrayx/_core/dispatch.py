"""The primitives that every function is built from: fills, elementwise ops, reductions and library calls."""

from math import prod
from typing import Any

import numpy as np

from arrayx._core import access, engine, faults, placement, views
from arrayx._core.engine import Array
from arrayx._ir import dtypes
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType
from arrayx._ir.ops import INDEX_REDUCTIONS, OPS, OperandType, identity
from arrayx._ir.shapes import Shape, broadcast, reduced_shape
from arrayx._runtime.discovery import backend_of
from arrayx._runtime.resolution import Placement


def empty(shape: Shape, dtype: DType, place: Placement) -> Array:
    faults.check_fits("array", shape, dtype, place[0])
    return engine.empty(shape, dtype, *place)


def fill(shape: Shape, value: Any, dtype: DType, place: Placement) -> Array:
    return engine.record_elementwise("cast", None, (dtypes.scalar(value, dtype),), shape, dtype, *place)


def iota(shape: Shape, place: Placement) -> Array:
    """Each element's position in C order."""
    return engine.record_elementwise("iota", None, (), shape, dtypes.int64, *place)


def place_of(x: Array) -> Placement:
    return x.device, x.committed


def type_of(operand: Any) -> OperandType:
    kind = type(operand)
    if kind is Array or kind is np.ndarray:
        return operand.dtype  # type: ignore[no-any-return]
    return dtypes.bool_ if kind is bool else kind


def elementwise(op: str, *operands: Any) -> Array:
    """Apply an op of the table to what `placement.operand` returns."""
    if (result := engine.try_elementwise(op, operands)) is not None:
        return result
    input_types, dtype = OPS[op].signature(tuple(map(type_of, operands)))
    shape = broadcast(OPS[op].name, *[getattr(x, "shape", ()) for x in operands])
    place = placement.where_to_run(OPS[op].name, operands)
    inputs = [_input(x, input_type, place) for x, input_type in zip(operands, input_types, strict=True)]
    return engine.record_elementwise(op, None, inputs, shape, dtype, *place)


def _input(x: Any, dtype: DType, place: Placement) -> Array | np.generic:
    """A scalar that is on the host becomes an argument, and moves nowhere."""
    if not hasattr(x, "shape"):
        return dtypes.scalar(x, dtype)
    if x.ndim or (type(x) is Array and (x.device is not CPU or place[0] is CPU)):
        return engine.cast(placement.brought(x, *place), dtype)
    values: Any = access.to_numpy(x) if type(x) is Array else x
    value: np.generic = QUIET.copy().run(values.astype, dtype)[()]
    return value


def reduce(op: str, x: Array, axes: tuple[int, ...], keepdims: bool, dtype: DType | None = None) -> Array:
    """Reduce `x`, cast to `dtype`, over ascending `axes`."""
    shape, dtype = x.shape, x.dtype if dtype is None else dtype
    if dtypes.is_half(dtype):
        wide = reduce(op, engine.cast(x, dtype), axes, keepdims, dtypes.float32)
        return wide if op in INDEX_REDUCTIONS else engine.cast(wide, dtype)
    length, result_type = prod([shape[axis] for axis in axes]), dtypes.int64 if op in INDEX_REDUCTIONS else dtype
    if length > 1 and x.size:
        return engine.record_reduction(op, engine.cast(x, dtype), axes, keepdims, result_type)
    if length == 0 and op not in ("sum", "prod"):
        raise ValueError(f"{op}: expected at least one element along the reduced axes, got shape {shape}")
    shape = reduced_shape(shape, axes, keepdims)
    if x.size == 0 or op in INDEX_REDUCTIONS:
        return fill(shape, identity(op, dtype) if length == 0 else 0, result_type, place_of(x))
    only = views.reshape(engine.cast(x, dtype), shape)
    return only + 0 if op == "sum" and dtype.kind in "fc" else engine.copy(only)  # a sum is never -0.0


def call(name: str, *arrays: Array, **params: Any) -> list[Array]:
    """Run a function of `_runtime.library` on arrays that are on one device and not empty."""
    device, committed = arrays[0].device, True in [x.committed for x in arrays]
    backend, operands = backend_of(device), access.operands_of(arrays)
    try:
        results = backend.launch(backend.call, name, operands, **params)
    except MemoryError as error:
        raise faults.call_out_of_memory(name, [x.shape for x in arrays], device, error) from None
    return [engine.from_buffer(result, device, committed) for result in results]
