"""Native handlers, through XLA's foreign function interface."""

from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape


def register(name: str, handler: Any, platform: str) -> None:
    """Register a capsule or a ctypes function. The platform's client must exist, or errors would wait for it."""
    capsule = jax.ffi.pycapsule(handler) if callable(handler) else handler  # type: ignore[no-untyped-call]
    jax.ffi.register_ffi_target(name, capsule, platform="CUDA" if platform == "gpu" else platform)


class Numbers(NamedTuple):
    """A numeric attribute, in a form that tells 1 from 1.0 and 0.0 from -0.0."""

    dtype: DType
    shape: Shape
    data: bytes

    def value(self) -> Any:
        values = np.frombuffer(self.data, self.dtype).reshape(self.shape)
        return values if self.shape else values.item() if self.dtype.kind == "b" else values[()]


@dataclass(frozen=True)
class HandlerCall:
    """A function that calls a handler once for each index of the batch axes."""

    name: str
    results: tuple[tuple[Shape, DType], ...]
    batch: Shape
    attributes: tuple[tuple[str, str | Numbers], ...]

    def __call__(self, *args: Any) -> list[Any]:
        rank = len(self.batch)
        specs = [jax.ShapeDtypeStruct(shape[rank:], dtype) for shape, dtype in self.results]  # type: ignore[no-untyped-call]
        attributes = {key: value if isinstance(value, str) else value.value() for key, value in self.attributes}
        handler = jax.ffi.ffi_call(self.name, specs)
        if not rank:
            return list(handler(*args, **attributes))
        rows = [lax.reshape(x, (prod(self.batch), *x.shape[rank:])) for x in args]
        stacked = lax.map(lambda row: handler(*row, **attributes), rows)
        return [lax.reshape(x, shape) for x, (shape, _) in zip(stacked, self.results, strict=True)]
