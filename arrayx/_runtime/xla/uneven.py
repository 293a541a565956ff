"""Buffers on a mesh whose lengths do not divide among its devices. Programs see only their true elements."""

from dataclasses import dataclass
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayx._ir.shapes import Shape
from arrayx._ir.sharding import padded_shape


@dataclass(frozen=True, eq=False)
class Padded:
    """The first elements of `whole` along each axis. Its dtype, layout and shards are those of that."""

    whole: Any
    shape: Shape

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.whole, name)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.ascontiguousarray(np.asarray(self.whole)[tuple(map(slice, self.shape))], dtype)


jax.tree_util.register_dataclass(Padded, data_fields=["whole"], meta_fields=["shape"])


def with_shape(whole: Any, shape: Shape) -> Any:
    return whole if whole.shape == shape else Padded(whole, shape)


def padded(mesh: Any, x: Any) -> Any:
    """As the mesh stores it."""
    shape = np.shape(x)
    extra = [(0, stored - n) for stored, n in zip(padded_shape(mesh, shape), shape)]
    return Padded(jnp.pad(x, extra), shape) if any(after for _, after in extra) else x


def trimmed(x: Any) -> Any:
    return jax.lax.slice(x.whole, (0,) * len(x.shape), x.shape) if isinstance(x, Padded) else x
