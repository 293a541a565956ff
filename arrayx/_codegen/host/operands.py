"""A kernel's loads and stores, as NumPy arrays."""

from itertools import islice
from typing import Any

import numpy as np

from arrayx._codegen.host.tiling import Tiling
from arrayx._ir.dtypes import DType, int64
from arrayx._ir.ops import INDEX_REDUCTIONS, identity
from arrayx._ir.program import Access
from arrayx._ir.shapes import Shape
from arrayx._runtime.host import memory, numpy_ops

Placed = tuple[np.ndarray, np.ndarray, int]  # an operand, its buffer, and where in that it starts


class Operand:
    """A load or a store, as a NumPy array in which broadcast axes have length 1."""

    def __init__(self, access: Access, shape: Shape) -> None:
        self._access, self._itemsize = access, access.dtype.itemsize
        self._shape = tuple(n if stride else 1 for n, stride in zip(shape, access.strides, strict=True))
        self._strides = tuple(stride * self._itemsize for stride in access.strides)

    def placed(self, values: list[Any]) -> Placed:
        slot, dtype, _, offset = self._access
        buffer, start = values[slot], 0 if offset is None else values[offset]
        return np.ndarray(self._shape, dtype, buffer, start * self._itemsize, self._strides), buffer, start


class Outputs:
    """Where tiles write: to each store itself, or to arrays that hold one partial result for each tile."""

    def __init__(self, tiling: Tiling) -> None:
        kernel, self._axes = tiling.kernel, tiling.axes
        lengths = zip(kernel.shape, tiling.shape, kernel.reduced, strict=True)
        self._parts_shape = tuple(-(-n // step) if reduced else n for n, step, reduced in lengths)
        self._stores: list[tuple[Operand, str, list[DType]]] = []  # with the dtypes of its partial results
        for store, result, in_parts in zip(kernel.stores, kernel.results, tiling.in_parts, strict=True):
            op, _, args, _ = kernel.body[result]
            types = [kernel.body[args[0]].dtype] + [int64] * (op in INDEX_REDUCTIONS) if in_parts else []
            self._stores.append((Operand(store, kernel.shape), op, types))
        self.partial = [bool(types) for *_, types in self._stores for _ in range(len(types) or 1)]

    def arrays(self, values: list[Any]) -> list[np.ndarray]:
        found = []
        for store, _, types in self._stores:
            found += [memory.allocate(self._parts_shape, dtype) for dtype in types] or [store.placed(values)[0]]
        return found

    def finish(self, values: list[Any], arrays: list[np.ndarray]) -> None:
        """Combine the partial results among `arrays` into their stores."""
        written = iter(arrays)
        for store, op, types in self._stores:
            own = list(islice(written, len(types) or 1))
            if types:
                store.placed(values)[0][...] = _combine(op, self._axes, *own)


def _combine(op: str, axes: tuple[int, ...], values: np.ndarray, positions: np.ndarray | None = None) -> np.ndarray:
    best: np.ndarray = numpy_ops.reduce(INDEX_REDUCTIONS.get(op, op), values, axes, values.dtype, True)
    if positions is None:
        return best
    first: np.ndarray = np.where((values == best) | (values != values), positions, identity("min", int64))
    return first.min(axes, keepdims=True)  # type: ignore[no-any-return, unused-ignore]
