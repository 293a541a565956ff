"""The array type with NumPy's manners, and its scalars."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from arrayx._core import access, engine, placement
from arrayx._core.engine import Array
from arrayx._interop import numpy_ufuncs
from arrayx._ir.device import CPU
from arrayx._methods import GENERAL_PATHS
from arrayx._standard import elementwise, indexing, manipulation, products
from arrayx.numpy import _functions
from arrayx.numpy._forwarding import forward_elsewhere, is_on_host, python_operator, through_engine


class _ArrayType(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        if cls is not ndarray:
            return super().__instancecheck__(instance)
        return isinstance(instance, np.ndarray) or (super().__instancecheck__(instance) and type(instance) is not scalar)


def _method(name: str) -> Any:
    """A method that NumPy has as a function too runs as that, which may keep it on a GPU."""
    method, function = getattr(np.ndarray, name), _functions.find(name)

    def run(self: Array, *args: Any, **kwargs: Any) -> Any:
        if function is not None and name in _SAME_ARGUMENTS:
            return function(self, *args, **kwargs)
        return engine.forward(method, (self, *args), kwargs)

    run.__name__, run.__qualname__, run.__doc__ = name, f"ndarray.{name}", method.__doc__
    return run


_REDUCTIONS = ("all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "sum")
_SAME_ARGUMENTS = {
    *_REDUCTIONS, "argsort", "clip", "conj", "conjugate", "copy", "cumprod", "cumsum", "diagonal", "dot", "nonzero",
    "ravel", "repeat", "round", "searchsorted", "squeeze", "std", "swapaxes", "take", "trace", "var",
}  # fmt: skip


class ndarray(Array, metaclass=_ArrayType):
    """An arrayx array with NumPy's manners. `isinstance` also takes NumPy's own arrays for one."""

    __slots__ = ()
    __module__ = "arrayx.numpy"

    def __new__(cls, shape: Any = None, dtype: Any = float, *more: Any, **options: Any) -> Any:
        self = super().__new__(cls)
        if shape is not None:  # unpickling passes none
            plain = not more and not options
            made = _functions.empty(shape, dtype) if plain else engine.forward(np.ndarray, (shape, dtype, *more), options)
            if not isinstance(made, Array):
                return made
            engine.become(self, made, True)
        return self

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __repr__(self) -> str:
        return repr(access.to_numpy(self))

    def __str__(self) -> str:
        return str(access.to_numpy(self))

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        ours = _functions.find(function.__name__) if function.__module__ == "numpy" else None
        if ours is not None and not isinstance(ours, engine.Forwarded):
            return ours(*args, **kwargs)
        # NumPy's implementation, so that an array in a container which the rule does not open cannot lead back here.
        target = getattr(function, "_implementation", function) if self.device is CPU else function
        return engine.forward(target, args, kwargs)

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis."""
        size = self.itemsize * (2 if engine.part_of(self) else 1)
        return tuple([stride * size for stride in engine.view_of(self).strides])

    @property
    def mT(self) -> Any:
        """A view with the last two axes swapped."""
        return engine.as_numpy(products.matrix_transpose(self))

    @property
    def real(self) -> Any:
        """A view of the real parts."""
        return engine.as_numpy(elementwise.real(self))

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        """A view of the imaginary parts."""
        return engine.as_numpy(elementwise.imag(self))

    @imag.setter
    def imag(self, value: Any) -> None:
        self.imag[...] = value

    def transpose(self, *axes: Any) -> Any:
        """A view with the axes in a new order, by default reversed."""
        return _functions.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Any:
        """A copy with one axis."""
        return self.copy().reshape(-1) if order == "C" else engine.forward(np.ndarray.flatten, (self, order), {})

    def fill(self, value: Any) -> None:
        """Set every element to one value."""
        if np.ndim(value):
            raise ValueError(f"fill: expected a scalar, got shape {np.shape(value)}")
        self[...] = value

    def item(self, *index: Any) -> Any:
        """One element, as a Python scalar."""
        return access.to_numpy(self).item(*index) if index else super().item()

    def to_device(self, device: Any, /, *, stream: Any = None) -> Any:
        """The array, committed to `device`. It is a copy unless it is there already."""
        return engine.as_numpy(Array.to_device(placement.plain(self), device, stream=stream))


def _astype(self: Array, dtype: Any, *args: Any, **kwargs: Any) -> Any:
    """A copy in another dtype."""
    if self.device is CPU or args or kwargs.keys() - {"copy"}:
        return engine.forward(np.ndarray.astype, (self, dtype, *args), kwargs)
    return engine.forward(np.astype, (self, dtype), kwargs)


def _reshape(self: Array, *shape: Any, **kwargs: Any) -> Any:
    """The same elements in a new shape, as a view where strides allow."""
    return _functions.reshape(self, shape[0] if len(shape) == 1 else shape, **kwargs)


def _attribute(name: str) -> property:
    return property(lambda self: engine.forward(getattr, (self, name), {}), doc=getattr(np.ndarray, name).__doc__)


_NATIVE: dict[str, Callable[[Any], Any]] = {
    **{name: partial(engine.Reduction, name=name, positional=True, as_numpy=True) for name in _REDUCTIONS},
    "astype": lambda _: engine.Cast(_astype, 2, as_numpy=True),
    "copy": partial(engine.Cast, arity=1, as_numpy=True),
    "dot": partial(engine.Product, as_numpy=True),
    "reshape": lambda _: engine.Reshape(_reshape, spread=True, as_numpy=True),
}
_INHERITED = ("T", "device", "dtype", "itemsize", "nbytes", "ndim", "shape", "size", "tolist")

for _name, _member in vars(np.ndarray).items():
    if _name[0] != "_" and _name not in vars(ndarray) and _name not in _INHERITED:
        _ours = _method(_name) if callable(_member) else _attribute(_name)
        setattr(ndarray, _name, _NATIVE[_name](_ours) if _name in _NATIVE else _ours)


class scalar(ndarray):
    """Stands for a NumPy scalar on a device. It never changes, and does not wait until its value is needed."""

    __slots__ = ()
    __module__ = "arrayx.numpy"

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self.item())

    def __repr__(self) -> str:
        return repr(access.to_numpy(self)[()])

    def __reduce__(self) -> Any:
        return access.to_numpy(self)[()].__reduce__()


# The general paths: on `cpu` NumPy settles whatever the core leaves, so that answers and errors are its own.


def _operate(op: str, *operands: Any) -> Any:
    if is_on_host(*operands):
        return engine.forward(python_operator(op), operands, {})
    return through_engine(GENERAL_PATHS.operate, op, *operands)


def _update(op: str, x: Array, other: Any) -> Any:
    if type(x) is scalar:
        return NotImplemented  # Python then binds the name to a new one
    if is_on_host(x, other):
        result = engine.forward(python_operator(op, in_place=True), (x, other), {})
        return x if isinstance(result, Array) else result
    return through_engine(GENERAL_PATHS.update, op, x, other)


def _get(x: Array, key: Any) -> Any:
    items = key if type(key) is tuple else (key,)
    if is_on_host(x, *items):
        return engine.forward(operator.getitem, (x, key), {})
    return engine.as_numpy(indexing.get(placement.plain(x), key), not any(item is ... for item in items))


def _put(x: Array, key: Any, value: Any) -> None:
    if is_on_host(x, value, *(key if type(key) is tuple else (key,))):
        # NumPy misses some overlaps.
        overlaps = isinstance(value, Array) and (engine.share_storage(x, value) or engine.is_lent(value))
        engine.forward(operator.setitem, (x, key, engine.copy(value) if overlaps else value), {})
    else:
        indexing.put(placement.plain(x), key, value)


def _call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if is_on_host(*inputs, *kwargs.get("out", ())):
        return engine.forward(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)
    return through_engine(numpy_ufuncs.dispatch, ufunc, method, inputs, kwargs)


def _set_shape(x: Array, shape: Any) -> None:
    try:
        view = manipulation.reshape(x, shape, copy=False)
    except ValueError:
        manipulation.reshape(x, shape)  # a wrong size is a ValueError in NumPy too
        raise AttributeError("shape: expected one that needs no copy of this view; use reshape") from None
    engine.take_layout(x, view)


vars(GENERAL_PATHS).update(
    forward_elsewhere=forward_elsewhere,
    operate_as_numpy=_operate,
    update_as_numpy=_update,
    get_as_numpy=_get,
    put_as_numpy=_put,
    call_ufunc_as_numpy=_call_ufunc,
    set_shape=_set_shape,
)
engine.connect_numpy(ndarray, scalar)
