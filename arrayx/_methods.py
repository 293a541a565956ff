"""The methods and properties of `Array` that the upper layers supply. They are thin calls into those.

This is also where the core is given the general paths, for the calls that it leaves to Python.
"""

# `self` is an Array, which mypy refuses in a class that is no base of it.
# mypy: disable-error-code="misc"

import copyreg
import inspect
import sys
from types import FunctionType, SimpleNamespace
from typing import Any, Literal

import numpy as np

from arrayx._core import access, conversion, engine, partitioning, placement, rules, writing
from arrayx._core.engine import Array
from arrayx._core.native import native
from arrayx._extras import inspection, shards
from arrayx._interop import exporting, numpy_functions, numpy_ufuncs, pickling
from arrayx._ir.shapes import Axes
from arrayx._ir.sharding import DeviceLike, NamedSharding, SingleDeviceSharding
from arrayx._standard import data_types, elementwise, indexing, manipulation, products, searching, sorting, statistical

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class Methods:
    """Holds the members until the loop below gives them to `Array`. It has no instances."""

    @property
    def sharding(self: Array) -> SingleDeviceSharding | NamedSharding:
        """The array's exact layout. On a mesh XLA chooses it, so asking computes the array."""
        return partitioning.sharding_of(self)

    @property
    def global_shards(self: Array) -> list[shards.Shard]:
        """The piece on each device, in any process."""
        return shards.shards_of(self)

    @property
    def addressable_shards(self: Array) -> list[shards.Shard]:
        """The pieces in this process."""
        return [shard for shard in self.global_shards if shard.data is not None]

    def addressable_data(self: Array, index: int, /) -> Array:
        """The data of one of `addressable_shards`."""
        return [shard.data for shard in self.global_shards if shard.data is not None][index]

    @property
    def is_fully_addressable(self: Array) -> bool:
        """Whether all the array's devices are in this process."""
        return not self.device._spans_processes

    @property
    def is_fully_replicated(self: Array) -> bool:
        """Whether each of the array's devices holds all of it."""
        return shards.is_fully_replicated(self)

    def copy_to_host_async(self: Array) -> None:
        """Start a copy to the host, which a later read uses and a later write discards."""
        shards.copy_to_host_async(self)

    @property
    def mT(self: Array) -> Array:
        """A view with the last two axes swapped."""
        return products.matrix_transpose(self)

    @property
    def real(self: Array) -> Array:
        """A view of the real parts."""
        return elementwise.real(self)

    @real.setter
    def real(self: Array, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self: Array) -> Array:
        """A view of the imaginary parts."""
        return elementwise.imag(self)

    @imag.setter
    def imag(self: Array, value: Any) -> None:
        self.imag[...] = value

    def to_device(self: Array, device: DeviceLike, /, *, stream: Any = None) -> Array:
        """The array, committed to `device`. It is a copy unless it is there already."""
        if stream is not None:
            raise ValueError("to_device: expected stream=None; enter a CuPy stream's `with` block instead")
        return conversion.convert(self, None, device, None)

    def __array_namespace__(self: Array, /, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"api_version: expected one of {', '.join(API_VERSIONS)}, got {api_version!r}")
        return sys.modules["arrayx"]

    def __copy__(self: Array) -> Array:
        return engine.copy(self)

    def __deepcopy__(self: Array, memo: Any) -> Array:
        return engine.copy(self)

    def __reduce__(self: Array) -> tuple[Any, ...]:
        return copyreg.__newobj__, (type(self),), pickling.state_of(self)  # type: ignore[attr-defined]

    def __setstate__(self: Array, state: dict[str, Any]) -> None:
        pickling.restore(self, state)

    def __array__(self: Array, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return exporting.as_numpy(self, dtype, copy)

    def __array_function__(self: Array, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return numpy_functions.dispatch(self, function, types, args, kwargs)

    def __dlpack__(
        self: Array,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[Any, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return exporting.as_capsule(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self: Array) -> tuple[int, int]:
        return exporting.dlpack_device(self.device)

    @property
    def __cuda_array_interface__(self: Array) -> dict[str, Any]:
        return exporting.cuda_interface(self)

    def tolist(self: Array) -> Any:
        """The elements as nested lists of Python scalars."""
        return access.to_numpy(self).tolist()

    @native(engine.Cast, 1)
    def copy(self: Array) -> Array:
        """An array with the same values and its own memory."""
        return engine.copy(self)

    @native(engine.Cast, 2)
    def astype(self: Array, dtype: Any, *, copy: bool = True) -> Array:
        """See `arrayx.astype`."""
        return data_types.astype(self, dtype, copy=copy)

    @native(engine.Reshape, spread=True)
    def reshape(self: Array, *shape: Any, copy: bool | None = None) -> Array:
        """See `arrayx.reshape`. The lengths may be separate arguments."""
        return manipulation.reshape(self, shape[0] if len(shape) == 1 else shape, copy=copy)

    def ravel(self: Array) -> Array:
        """The elements along one axis, as a view where strides allow."""
        return manipulation.reshape(self, (-1,))

    def transpose(self: Array, *axes: Any) -> Array:
        """See `arrayx.permute_dims`. Without axes it reverses them."""
        order = axes[0] if len(axes) == 1 else axes or None
        return manipulation.permute_dims(self, tuple(range(self.ndim))[::-1] if order is None else order)

    @native(engine.Reduction, "sum", positional=True)
    def sum(self: Array, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.sum`."""
        return statistical.sum(self, axis=axis, dtype=dtype, keepdims=keepdims)

    @native(engine.Reduction, "mean", positional=True)
    def mean(self: Array, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.mean`."""
        return statistical.mean(self, axis=axis, dtype=dtype, keepdims=keepdims)

    def std(self: Array, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
        """See `arrayx.std`."""
        return statistical.std(self, axis=axis, ddof=ddof, keepdims=keepdims)

    def var(self: Array, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
        """See `arrayx.var`."""
        return statistical.var(self, axis=axis, ddof=ddof, keepdims=keepdims)

    @native(engine.Reduction, "min", positional=True)
    def min(self: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.min`."""
        return statistical.min(self, axis=axis, keepdims=keepdims)

    @native(engine.Reduction, "max", positional=True)
    def max(self: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.max`."""
        return statistical.max(self, axis=axis, keepdims=keepdims)

    @native(engine.Reduction, "any", positional=True)
    def any(self: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.any`."""
        return statistical.any(self, axis=axis, keepdims=keepdims)

    @native(engine.Reduction, "all", positional=True)
    def all(self: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.all`."""
        return statistical.all(self, axis=axis, keepdims=keepdims)

    @native(engine.Reduction, "argmin", positional=True)
    def argmin(self: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.argmin`."""
        return searching.argmin(self, axis=axis, keepdims=keepdims)

    @native(engine.Reduction, "argmax", positional=True)
    def argmax(self: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.argmax`."""
        return searching.argmax(self, axis=axis, keepdims=keepdims)

    def argsort(self: Array, axis: int | None = -1) -> Array:
        """See `arrayx.argsort`. `axis=None` flattens first."""
        return sorting.argsort(self.ravel()) if axis is None else sorting.argsort(self, axis=axis)

    def nonzero(self: Array) -> tuple[Array, ...]:
        """See `arrayx.nonzero`."""
        return searching.nonzero(self)

    def clip(self: Array, min: Any = None, max: Any = None) -> Array:
        """See `arrayx.clip`."""
        return elementwise.clip(self, min, max)

    def conj(self: Array) -> Array:
        """See `arrayx.conj`."""
        return elementwise.conj(self)

    def conjugate(self: Array) -> Array:
        """See `arrayx.conj`."""
        return elementwise.conj(self)

    def cumprod(self: Array, axis: int | None = None, dtype: Any = None) -> Array:
        """See `arrayx.cumulative_prod`. `axis=None` flattens first."""
        return _as_numpy_does(np.cumprod, self, axis, dtype)

    def cumsum(self: Array, axis: int | None = None, dtype: Any = None) -> Array:
        """See `arrayx.cumulative_sum`. `axis=None` flattens first."""
        return _as_numpy_does(np.cumsum, self, axis, dtype)

    def diagonal(self: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        """A view of the diagonal of two axes."""
        return _as_numpy_does(np.diagonal, self, offset, axis1, axis2)

    def dot(self: Array, other: Any, /) -> Array:
        """The product that `numpy.dot` gives."""
        return _as_numpy_does(np.dot, self, other)

    def fill(self: Array, value: Any, /) -> None:
        """Set every element to one value."""
        if np.ndim(value):
            raise ValueError(f"fill: expected a scalar, got shape {np.shape(value)}")
        self[...] = value

    def flatten(self: Array) -> Array:
        """A copy with one axis."""
        return self.copy().ravel()

    @native(engine.Reduction, "prod", positional=True)
    def prod(self: Array, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
        """See `arrayx.prod`."""
        return statistical.prod(self, axis=axis, dtype=dtype, keepdims=keepdims)

    def repeat(self: Array, repeats: int | Array, axis: int | None = None) -> Array:
        """See `arrayx.repeat`."""
        return manipulation.repeat(self, repeats, axis=axis)

    def round(self: Array, decimals: int = 0) -> Array:
        """Round to a number of decimal places, and halves to even."""
        return _as_numpy_does(np.round, self, decimals)

    def searchsorted(self: Array, values: Any, side: Literal["left", "right"] = "left") -> Array:
        """See `arrayx.searchsorted`."""
        return searching.searchsorted(self, values, side=side)

    def squeeze(self: Array, axis: Axes = None) -> Array:
        """See `arrayx.squeeze`."""
        return manipulation.squeeze(self, axis)

    def swapaxes(self: Array, axis1: int, axis2: int, /) -> Array:
        """A view with two axes swapped."""
        return _as_numpy_does(np.swapaxes, self, axis1, axis2)

    def take(self: Array, indices: Any, axis: int | None = None) -> Array:
        """See `arrayx.take`."""
        return _as_numpy_does(np.take, self, indices, axis)

    def trace(self: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        """The sum of the diagonal of two axes."""
        return _as_numpy_does(np.trace, self, offset, axis1, axis2)


def _as_numpy_does(function: Any, x: Array, *args: Any) -> Array:
    """NumPy hands the call to `numpy_functions`, which knows its rules. A fallback may give a scalar."""
    result = function(x, *args)
    return result if isinstance(result, Array) else placement.upload(np.asarray(result), x.device, x.committed)


def _operate(op: str, *operands: Any) -> Any:
    if op != "matmul":
        return rules.operate(op, *operands)
    return products.matmul(*operands) if all(map(placement.is_operand, operands)) else NotImplemented


def _update(op: str, x: Array, other: Any) -> Any:
    if not placement.is_operand(other):
        return NotImplemented
    return writing.update(op, x, _operate(op, x, writing.beside(op, x, other)))


def _contains(x: Array, value: Any) -> bool:
    return placement.is_operand(value) and bool(statistical.any(x == value))


def _represent(x: Array) -> str:
    if not (x.is_fully_addressable or x.is_fully_replicated):
        return f"Array(shape={x.shape}, dtype={x.dtype}, sharding={x.sharding})"
    values = np.array2string(inspection.shown(x), separator=", ", prefix="Array(", threshold=inspection.threshold(x))
    shape = f", shape={x.shape}" if x.size == 0 or "..." in values else ""
    return f"Array({values}{shape}, dtype={x.dtype}, device={str(x.device)!r})"


def _show(x: Array) -> str:
    return (
        np.array2string(inspection.shown(x), threshold=inspection.threshold(x)) if x.ndim else str(access.to_numpy(x))
    )


# `arrayx.numpy` adds those of its own arrays.
GENERAL_PATHS = SimpleNamespace(
    operate=_operate,
    update=_update,
    get=indexing.get,
    put=indexing.put,
    count_chosen=indexing.count_chosen,
    compress=indexing.compress,
    read=access.to_numpy,
    contains=_contains,
    represent=_represent,
    show=_show,
    call_ufunc=numpy_ufuncs.dispatch,
)
engine.connect(GENERAL_PATHS)

for _name, _member in vars(Methods).items():
    if isinstance(_member, FunctionType | engine.Function):  # pickles and errors about arguments show these names
        for _function in (_member, inspect.unwrap(_member)):
            _function.__module__, _function.__qualname__ = Array.__module__, f"Array.{_name}"
    if isinstance(_member, FunctionType | engine.Function | property):
        engine.attach(_name, _member)
engine.attach("__array_priority__", 100)  # for the libraries that defer by it, such as pandas and scipy.sparse
