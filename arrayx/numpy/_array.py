"""The array type with NumPy's semantics, and its scalars."""

import math
import operator
import sys
from collections.abc import Callable
from functools import cache, partial, wraps
from importlib import import_module
from types import MethodDescriptorType, WrapperDescriptorType
from typing import Any

import numpy as np

from arrayx._core import access, engine, placement
from arrayx._core.engine import Array, forward
from arrayx._interop import numpy_functions, pickling
from arrayx._interop.numpy_fallback import leaves, mapped
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import SUPPORTED
from arrayx._methods import GENERAL_PATHS
from arrayx._standard import elementwise, manipulation, products
from arrayx.numpy import _attributes, _functions
from arrayx.numpy._forwarding import OPERATORS, UPDATES, forward_elsewhere
from arrayx.numpy._members import replace, stand_in


class _Subclass(np.ndarray):
    """The base of a class that a user derives from `ndarray`."""

    def view(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = mapped(lambda x: np.ndarray if x is ndarray else x, (args, kwargs))
        return super().view(*args, **kwargs)


_ASKED_OF_TYPES = ("__getattribute__", "__array_function__")


def _method_for_both(ours: Any, theirs: Any) -> Callable[..., Any]:
    @wraps(theirs)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return (ours if isinstance(self, Array) else theirs)(self, *args, **kwargs)

    method.__module__ = "arrayx.numpy"
    return method


class _ArrayType(engine.ArrayMetaclass):
    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any], **options: Any) -> Any:
        if members.get("__module__") == "arrayx.numpy":
            return super().__new__(cls, name, bases, members)
        # Only NumPy's own subclasses keep their type, and have their hooks called, through all of its functions.
        return type(name, tuple([_Subclass if base is ndarray else base for base in bases]), members, **options)

    def __subclasscheck__(cls, kind: type) -> bool:
        if cls is ndarray and kind is not scalar:
            return kind is ndarray or issubclass(kind, np.ndarray)
        return kind is cls is scalar

    def __instancecheck__(cls, instance: Any) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __setattr__(cls, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        _ArrayType._look_up.cache_clear()

    @cache  # noqa: B019  (the two classes live for good)
    def _look_up(cls, name: str) -> Any:
        """A subclass that calls `np.ndarray.method(self)` is one of NumPy's own array."""
        ours, theirs = type.__getattribute__(cls, name), vars(np.ndarray).get(name)
        if not isinstance(theirs, MethodDescriptorType | WrapperDescriptorType) or name in _ASKED_OF_TYPES:
            return ours
        return _method_for_both(ours, theirs)

    __array_finalize__ = staticmethod(np.ndarray.__array_finalize__)  # for subclasses to call


def _on_host(x: Any, name: str) -> Any:
    if x.device is not CPU:
        raise AttributeError(f"{name}: expected an array on cpu, got one on {x.device}; move it with to_device")
    return x


class ndarray(engine.Exporter, metaclass=_ArrayType):
    """An arrayx array with NumPy's semantics. `isinstance` also takes NumPy's own arrays for one."""

    __slots__ = ()
    __module__ = "arrayx.numpy"

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(cls, _ArrayType):
            return np.ndarray.__new__(cls, *args, **kwargs)
        if not args and not kwargs:  # as in unpickling
            return super().__new__(cls)
        is_plain = len(args) + len(kwargs) <= 2 and kwargs.keys() <= {"dtype"}
        if is_plain and np.dtype(args[1] if args[1:] else kwargs.get("dtype")) in SUPPORTED:  # a GPU needs no upload
            return stand_in(np.empty)(*args, **kwargs)
        return forward(np.ndarray, args, kwargs)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Libraries sort their input by `isinstance`. C code that needs the real type still refuses ours."""
        return np.ndarray if type(self) is ndarray else type(self)

    def __reduce__(self) -> Any:
        """On `cpu` it is stored as NumPy's own, which joblib can map from its file."""
        if self.device is CPU:
            return np.asarray, (access.to_numpy(self).copy("K"),)
        return type(self), (), pickling.state_of(self)

    def __class_getitem__(cls, parameters: Any) -> Any:
        return np.ndarray[parameters]

    def __repr__(self) -> str:
        return repr(access.to_numpy(self))

    def __str__(self) -> str:
        return str(access.to_numpy(self))

    def __copy__(self) -> Any:
        return self.copy() if type(self) is scalar else _functions.copy_in_order(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    def __array_namespace__(self, /, **version: Any) -> Any:
        """`arrayx.numpy`, or `arrayx` for a caller that passes `api_version`, as code for the standard does.

        Each copy of array-api-compat has its own namespace for NumPy's arrays, with which ours on `cpu` must mix.
        """
        home, compat, _ = sys._getframe(1).f_globals.get("__name__", "").partition("array_api_compat.")
        if compat and self.device is CPU:
            return import_module(f"{home}{compat}numpy")
        return Array.__array_namespace__(self, **version) if version else import_module("arrayx.numpy")

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """NumPy's own functions give its own arrays, since the library that calls one will pass the result to C."""
        if numpy_functions.is_creation(function):
            return forward(function, args, kwargs | {"device": self.device} if self.device is not CPU else kwargs)
        if self.device is CPU and any(x is self for x in args):  # the common case; NumPy comes back for any others
            lent = [engine.export(x) if isinstance(x, Array) and x.device is CPU else x for x in args]
            return function(*lent, **kwargs)
        if function is np.may_share_memory and any(type(x) is np.ndarray and not x.flags.writeable for x in args):
            return True  # it may be what `__array__` gave, and a library that asks will then write to a copy
        arrays = [x for x in leaves((args, kwargs)) if isinstance(x, Array)]
        if not arrays:  # they hide in some container of another type, and NumPy would only call us again
            return function._implementation(*args, **kwargs)
        if all(x.device is CPU for x in arrays):
            args, kwargs = mapped(lambda x: engine.export(x) if isinstance(x, Array) else x, (args, kwargs))
            return function(*args, **kwargs)
        return mapped(partial(_fetched, arrays), forward(function, args, kwargs))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Off `cpu`, what would be a view is a copy. It refuses writes, which would be lost."""
        values = Array.__array__(self, dtype, copy)
        if self.device is not CPU and not copy and values.dtype == self.dtype and type(self) is ndarray:
            values.flags.writeable = False
        return values

    def __array_wrap__(self, *args: Any) -> Any:
        return forward(np.ndarray.__array_wrap__, (self, *args), None)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self.dtype.kind == "V":  # NumPy would read raw bytes, and never try `__array__`
            raise AttributeError(f"__array_interface__: expected a dtype that this protocol can name, got {self.dtype}")
        return _attributes.lent_for_good(_on_host(self, "__array_interface__")).__array_interface__

    @property
    def _typ(self) -> str | None:
        """pandas takes a mask only from its own types and NumPy's. It knows its wrapper of NumPy's by this mark.

        Where it makes an index of a list, it takes all but its own indexes and NumPy's very type for mere labels.
        """
        asker = sys._getframe(1)
        while asker.f_back and asker.f_globals.get("__name__") == "pandas.core.dtypes.generic":
            asker = asker.f_back
        return None if self.ndim != 1 else "index" if asker.f_code.co_name == "ensure_index" else "npy_extension"

    def to_numpy(self) -> np.ndarray:
        """A copy as NumPy's own array, on the host."""
        return np.array(self)

    @property
    def _numba_type_(self) -> Any:
        return import_module("arrayx.numpy._numba").type_of_array(self)

    @property
    def base(self) -> Any:
        """An array of all the memory that this one looks into, or None if it sees all of that as it lies."""
        return None if engine.is_owner(self) else engine.as_numpy(engine.whole_of(self))

    @property
    def ctypes(self) -> Any:
        """The memory, for `ctypes`. It stays in place for as long as the array lives."""
        return _attributes.lent_for_good(_on_host(self, "ctypes")).ctypes

    @property
    def data(self) -> memoryview:
        """A buffer on the memory."""
        return memoryview(_on_host(self, "data"))

    @property
    def flags(self) -> _attributes.Flags:
        """Facts about the layout."""
        return _attributes.Flags(self)

    @property
    def flat(self) -> Any:
        """The elements in C order, to iterate over or to index."""
        return _attributes.Flat(self)

    @flat.setter
    def flat(self, value: Any) -> None:
        self.flat[:] = value

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes from one element to the next along each axis."""
        return _attributes.strides_of(self)

    @property
    def mT(self) -> Any:
        """A view with the last two axes swapped."""
        return engine.as_numpy(products.matrix_transpose(self))

    @property
    def real(self) -> Any:
        """A view of the real parts."""
        return engine.as_numpy(elementwise.real(self), type(self) is scalar) if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Any:
        """A view of the imaginary parts."""
        return engine.as_numpy(elementwise.imag(self), type(self) is scalar)

    @imag.setter
    def imag(self, value: Any) -> None:
        if self.dtype.kind != "c":
            raise TypeError(f"imag: expected a complex array to set, got {self.dtype}")
        self.imag[...] = value

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """Change the shape and size in place."""
        values = np.array(access.to_numpy(self), order="C")
        values.resize(*shape, refcheck=False)
        if values.size == self.size:
            self.shape = values.shape
        elif not engine.is_owner(self):
            raise ValueError("resize: expected an array that owns its data, got a view; use the function resize")
        elif refcheck and engine.has_views(self):
            raise ValueError("resize: expected an array that has no views; use the function resize, or refcheck=False")
        else:
            engine.take_over(self, placement.upload(values, self.device, self.committed))

    def setflags(self, write: Any = None, align: Any = None, uic: Any = None) -> None:
        """Allow or forbid writes through this array."""
        if uic or (align is not None and not align):
            raise ValueError("setflags: expected only `write`, since arrays are always aligned and never write back")
        if write is not None:
            engine.set_writable(self, bool(write))

    def to_device(self, device: Any, /, *, stream: Any = None) -> Any:
        """The array, committed to `device`. It is a copy unless it is there already."""
        return engine.as_numpy(Array.to_device(placement.plain(self), device, stream=stream), type(self) is scalar)


def _fetched(given: list[Array], x: Any) -> Any:
    """A result on a device as NumPy's. The copy of a view refuses writes, which would be lost."""
    if not isinstance(x, Array):
        return x
    values = np.array(x)
    values.flags.writeable = not any(engine.share_storage(x, other) for other in given)
    return values[()] if type(x) is scalar else values


def _clip(x: Array, min: Any = None, max: Any = None) -> Any:
    return numpy_functions.spellings()[np.clip](x, min, max)


def _transpose(x: Array, *axes: Any) -> Any:
    return _functions.transpose(x, axes[0] if len(axes) == 1 else axes or None)


# Methods that the engine records or runs itself, each made from the forwarded one.
_NATIVE: dict[str, Callable[[Any], Any]] = {
    **{name: partial(engine.Reduction, name=name, positional=True, as_numpy=True) for name in _functions.REDUCTIONS},
    "astype": partial(engine.Cast, arity=2, as_numpy=True),
    **{name: partial(engine.Delegated, **_functions.delegation(getattr(np, name))) for name in ("std", "var")},
    "clip": partial(engine.Delegated, spelling=_clip, takes_out=True),
    "copy": partial(engine.Cast, arity=1, in_c_order=True, as_numpy=True),
    "dot": partial(engine.Product, in_stacks=False, as_numpy=True),
    "flatten": partial(engine.Ravel, copies=True, as_numpy=True),
    "ravel": partial(engine.Ravel, as_numpy=True),
    "reshape": partial(engine.Reshape, spread=True, as_numpy=True),
    "searchsorted": partial(engine.Composite, recipe=_functions.searchsorted),
    "transpose": partial(engine.Composite, recipe=_transpose),
}

_METHODS = [
    name
    for name, member in vars(np.ndarray).items()
    if name[0] != "_" and callable(member) and name not in vars(ndarray)
]

for _name in _METHODS:
    _forwarded = engine.Forwarded(getattr(np.ndarray, _name))
    setattr(ndarray, _name, _NATIVE[_name](_forwarded) if _name in _NATIVE else _forwarded)


class scalar(ndarray):
    """Stands for a NumPy scalar on a device. It never changes, and does not wait until its value is needed."""

    __slots__ = ()
    __module__ = "arrayx.numpy"

    def _value(self) -> Any:
        return access.to_numpy(self)[()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._value(), name)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._value())

    def __repr__(self) -> str:
        return repr(self._value())

    def __reduce__(self) -> Any:
        return self._value().__reduce__()

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._value(), ndigits)

    def __trunc__(self) -> int:
        return math.trunc(self.item())  # type: ignore[no-any-return]

    def item(self, *index: Any) -> Any:
        """The value, as a Python scalar."""
        return self._value().item(*index)

    def __pos__(self) -> Any:
        return self

    @property
    def T(self) -> Any:
        """The scalar itself."""
        return self

    def astype(self, dtype: Any, **kwargs: Any) -> Any:
        """The value in another dtype."""
        if kwargs or np.dtype(dtype) not in SUPPORTED or self.dtype.kind == "c":
            return self._value().astype(dtype, **kwargs)
        return engine.as_numpy(engine.cast(self, np.dtype(dtype)), True)


def _call_method(value: np.generic, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(value, name)(*args, **kwargs)


def _scalar_method(name: str) -> Any:
    return lambda self, *args, **kwargs: forward(_call_method, (self, name, *args), kwargs)


for _name in _METHODS:
    if _name not in vars(scalar):
        setattr(scalar, _name, _scalar_method(_name))


# The general paths, for what the core leaves of operators, indexing and ufuncs.


def _update(op: str, x: Array, other: Any) -> Any:
    if type(x) is scalar:
        return NotImplemented  # Python then binds the name to a new one
    return forward(UPDATES[op], (x, other), None)


def _get(x: Array, key: Any) -> Any:
    result = forward(operator.getitem, (x, key), None)
    if x.device is not CPU and any(isinstance(item, ndarray) and not item.ndim for item in leaves(key)):
        return result.copy()  # the layers below take a 0-d array for an integer, and give a view
    return result


def _put(x: Array, key: Any, value: Any) -> None:
    if isinstance(value, Array) and value.ndim and (engine.share_storage(x, value) or engine.is_lent(value)):
        value = engine.copy(value)  # NumPy misses some overlaps
    forward(operator.setitem, (x, key, value), None)


def _call_ufunc(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if len(kwargs.get("out", ())) == 1:  # so that the rule knows it when it comes back
        kwargs = kwargs | {"out": kwargs["out"][0]}
    return forward(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)


def _set_shape(x: Array, shape: Any) -> None:
    try:
        view = manipulation.reshape(x, shape, copy=False)
    except ValueError:
        manipulation.reshape(x, shape)  # a wrong size is a ValueError in NumPy too
        raise AttributeError("shape: expected one that needs no copy of this view; use reshape") from None
    engine.take_layout(x, view)


class _IteratorType(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, np.nditer)


class nditer(metaclass=_IteratorType):
    """NumPy's, which writes only to arrays of its own."""

    def __new__(cls, op: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any) -> Any:
        if "write" in str(op_flags):
            for x in leaves(op):
                if isinstance(x, Array) and x.device is not CPU:
                    raise TypeError(f"nditer: expected arrays on cpu to write to, got one on {x.device}; move it first")
        return forward(np.nditer, (op, flags, op_flags, *args), kwargs)


vars(GENERAL_PATHS).update(
    forward_elsewhere=forward_elsewhere,
    operate_as_numpy=lambda op, *operands: forward(OPERATORS[op], operands, None),
    update_as_numpy=_update,
    get_as_numpy=_get,
    put_as_numpy=_put,
    call_ufunc_as_numpy=_call_ufunc,
    set_shape=_set_shape,
)
engine.connect_numpy(ndarray, scalar)
replace(np.ndarray, ndarray)
replace(np.nditer, nditer)
