"""What a draw asks for: its shape, its device, and its parameters, checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from arrayx._core import dispatch, partitioning, placement
from arrayx._core.engine import Array, cast
from arrayx._ir.dtypes import DType, as_dtype, float32, float64, kind_of
from arrayx._ir.shapes import Shape, as_shape, broadcast, broadcasts_to
from arrayx._ir.sharding import DeviceLike
from arrayx._runtime.resolution import Placement, resolve
from arrayx._standard import statistical

Size = int | Shape | None


class Request(NamedTuple):
    shape: Shape
    place: Placement
    parameters: Sequence[Any] = ()  # Python numbers, and arrays on the device
    device: DeviceLike | None = None  # as given, since it may ask for an exact layout

    def result(self, values: Array, dtype: DType) -> Array:
        return partitioning.laid_out("random", cast(values, dtype), self.device)


def request_for(caller: str, size: Size, device: DeviceLike | None, *parameters: Any) -> Request:
    operands = [placement.operand(x, caller) for x in parameters]
    operands = [x.item() if type(x) is np.ndarray and not x.ndim else x for x in operands]
    if any(np.dtype(dispatch.type_of(x)).kind == "c" for x in operands):
        raise TypeError(f"{caller}: expected real parameters, got a complex one")
    shape = needed = broadcast(caller, *(getattr(x, "shape", ()) for x in operands))
    if size is not None and not broadcasts_to(needed, shape := as_shape(size, caller)):
        raise ValueError(f"{caller}: expected parameters that broadcast to size {shape}, got shape {needed}")
    place = resolve(caller, [dispatch.place_of(x) for x in operands if type(x) is Array], device)
    partitioning.check_layout(caller, shape, device)  # before the stream moves on
    operands = [placement.brought(x, *place) if hasattr(x, "shape") else x for x in operands]
    return Request(shape, place, operands, device)


def anywhere(condition: Any) -> bool:
    return bool(statistical.any(condition) if type(condition) is Array else condition)


def refuse_negative(caller: str, **parameters: Any) -> None:
    for name, value in parameters.items():
        if anywhere(value < 0):
            raise ValueError(
                f"{caller}: expected {name} >= 0, got {'a negative element' if type(value) is Array else value}"
            )


def float_type(caller: str, dtype: Any) -> DType:
    found = float64 if dtype is None else as_dtype(dtype, caller)
    if kind_of(found) != "f":
        raise TypeError(f"{caller}: expected a real floating dtype, got {found}")
    return found


def vector_request(caller: str, size: Size, device: DeviceLike | None, vector: Any) -> Request:
    """For draws that each have the length of `vector`."""
    if len(shape := np.shape(vector)) != 1 or not shape[0]:
        raise ValueError(f"{caller}: expected a vector with at least one element, got shape {shape}")
    return request_for(caller, (*(() if size is None else as_shape(size, caller)), *shape), device, vector)


def positive(caller: str, **parameters: Any) -> list[Any]:
    """The parameters in float64."""
    for name, value in parameters.items():
        if anywhere((value <= 0) | (value != value)):
            raise ValueError(
                f"{caller}: expected {name} > 0, got {'another element' if type(value) is Array else value}"
            )
    return [cast(value, float64) if type(value) is Array else value for value in parameters.values()]


def square_root(cov: Any, length: int) -> np.ndarray:
    """The symmetric root of a covariance. Unlike a factor, it does not depend on the signs that a solver picks."""
    given = placement.host_values(cov, "multivariate_normal")
    if given.shape != (length, length) or given.dtype.kind == "c" or not np.isfinite(given).all():
        raise ValueError(f"multivariate_normal: expected a finite, real cov of shape {(length, length)}")
    matrix = given.astype(float64)
    values, vectors = np.linalg.eigh(matrix)
    slack = (1e-5 if given.dtype == float32 else 1e-8) * np.abs(matrix).max()
    if values[0] < -slack or np.abs(matrix - matrix.T).max() > slack:
        raise ValueError("multivariate_normal: expected cov to be symmetric and positive semidefinite")
    root: np.ndarray = vectors * np.sqrt(values.clip(0)) @ vectors.T
    return root
