"""NumPy's functions that the engine records or runs itself. Each forwards the calls that it cannot take."""

from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any

import numpy as np

from arrayx._core import engine, placement, signatures
from arrayx._core.engine import Array, Forwarded
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import SUPPORTED
from arrayx._runtime.resolution import default
from arrayx._standard import creation, manipulation, statistical
from arrayx.numpy._forwarding import forwarded

_OURS: dict[str, Any] = {}


@cache
def find(name: str) -> Any:
    """What stands for `numpy.<name>`, or None if NumPy has no such name."""
    member = vars(np).get(name)
    if isinstance(member, np.ufunc):
        return _ufunc(member)
    return _OURS.get(name) or forwarded(member)


def _ours(function: Callable[..., Any]) -> Any:
    """`function` takes the calls that it can, and returns None for the others. It has NumPy's parameters."""
    name = function.__name__.lstrip("_")
    theirs = getattr(np, name)

    @wraps(theirs)
    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except (TypeError, ValueError, IndexError, OverflowError):  # NumPy knows more arguments, and says its own errors
            result = None
        return engine.forward(theirs, args, kwargs) if result is None else result

    run.__module__ = "arrayx.numpy"
    _OURS[name] = run
    return run


def _native(name: str, kind: type[engine.Function], /, *args: Any, **kwargs: Any) -> Any:
    _OURS[name] = kind(_OURS.get(name) or Forwarded(getattr(np, name)), *args, **kwargs, as_numpy=True)
    _OURS[name].__module__ = "arrayx.numpy"
    return _OURS[name]


class _UfuncMembers:
    """The methods and attributes of the ufunc that a function stands for."""

    ufunc: np.ufunc

    def __getattr__(self, name: str) -> Any:
        if name == "ufunc":
            raise AttributeError(name)
        return forwarded(getattr(self.ufunc, name))

    def __repr__(self) -> str:
        return repr(self.ufunc)

    def __reduce__(self) -> str:
        return self.ufunc.__name__


class _RecordedUfunc(_UfuncMembers, engine.Elementwise):
    def outer(self, a: Any, b: Any, /, **kwargs: Any) -> Any:
        """The op on every pair of an element of `a` and one of `b`."""
        if kwargs or self.ufunc.nin != 2 or not isinstance(a, Array) or not isinstance(b, Array):
            return engine.forward(self.ufunc.outer, (a, b), kwargs)
        return self(a[(..., *[None] * b.ndim)], b)


class _ProductUfunc(_UfuncMembers, engine.Product):
    pass


class _ForwardedUfunc(_UfuncMembers, Forwarded):
    pass


@cache
def _ufunc(theirs: np.ufunc) -> Any:
    ours: Any
    if theirs in signatures.UFUNCS:
        ours = _RecordedUfunc(Forwarded(theirs), signatures.UFUNCS[theirs], as_numpy=True)
    else:
        ours = _ProductUfunc(Forwarded(theirs), as_numpy=True) if theirs is np.matmul else _ForwardedUfunc(theirs)
    ours.ufunc, ours.__module__ = theirs, "arrayx.numpy"
    return ours


def _is_ours(dtype: Any) -> bool:
    return dtype is None or np.dtype(dtype) in SUPPORTED


@_ours
def _array(object: Any, dtype: Any = None, *, copy: bool | None = True) -> Any:
    if not isinstance(object, Array) or not _is_ours(dtype):
        if type(object) is np.ndarray and copy and object.dtype in SUPPORTED and dtype is None and object.ndim:
            return engine.as_numpy(placement.upload(placement.host_values(object, "array"), default(), False))
        return None
    if dtype is None or np.dtype(dtype) == object.dtype:
        return engine.as_numpy(engine.copy(object) if copy else object)
    return None if copy is False or object.dtype.kind == "c" else engine.as_numpy(engine.cast(object, np.dtype(dtype)))


@_ours
def _asarray(a: Any, dtype: Any = None, *, copy: bool | None = None) -> Any:
    if type(a) is np.ndarray and not copy and default() is CPU:
        return engine.adopted(np.asarray(a, dtype, copy=copy))
    return _OURS["array"](a, dtype, copy=copy) if isinstance(a, Array) else None


def _filled(value: Any, shape: Any, dtype: Any, like: Array | None = None) -> Any:
    if not _is_ours(dtype) or type(value) not in (bool, int, float):
        return None
    if like is None:
        return engine.as_numpy(creation.full(shape, value, dtype=dtype))
    return engine.as_numpy(creation.full_like(like, value, dtype=dtype)) if isinstance(like, Array) else None


@_ours
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _filled(fill_value, shape, dtype)


@_ours
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _filled(fill_value, None, dtype, a) if a is not None else None


@_ours
def transpose(a: Any, axes: Any = None) -> Any:
    if isinstance(a, Array):
        return engine.as_numpy(a.T if axes is None else engine.permute(a, axes))
    return None


@_ours
def _ravel(a: Any) -> Any:
    if isinstance(a, Array):
        return reshape(a if engine.view_of(a).is_contiguous() else engine.copy(a), -1)
    return None


@_ours
def _flip(m: Any, axis: Any = None) -> Any:
    if not isinstance(m, Array) or not m.ndim:
        return None
    return engine.as_numpy(m[::-1] if axis is None and m.ndim == 1 else manipulation.flip(m, axis=axis))


@_ours
def _outer(a: Any, b: Any) -> Any:
    return find("multiply").outer(_ravel(a), _ravel(b)) if isinstance(a, Array) and isinstance(b, Array) else None


@_ours
def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    if not isinstance(a, Array) or a_min is None or a_max is None:
        return None
    return find("minimum")(find("maximum")(a, a_min), a_max)


def _spread(function: Any, a: Any, axis: Any, ddof: float, keepdims: bool) -> Any:
    if not isinstance(a, Array) or ddof not in (0, 1) or a.size < 2 or 1 in a.shape:
        return None
    return engine.as_numpy(function(a, axis=axis, correction=ddof, keepdims=keepdims), True)


@_ours
def _std(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return _spread(statistical.std, a, axis, ddof, keepdims)


@_ours
def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return _spread(statistical.var, a, axis, ddof, keepdims)


for _name in ("all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "sum", "amax", "amin"):
    _native(_name, engine.Reduction, {"amax": "max", "amin": "min"}.get(_name, _name), positional=True)
for _name, _value in (("empty", None), ("zeros", 0), ("ones", 1)):
    _native(_name, engine.Creation, _value)
    _native(f"{_name}_like", engine.Creation, _value, like=True)
empty, reshape = _OURS["empty"], _native("reshape", engine.Reshape)
_native("where", engine.Elementwise, "where")
_native("dot", engine.Product)
_native("copy", engine.Cast, 1)
_native("astype", engine.Cast, 2)
_native("concatenate", engine.Join, stacks=False)
_OURS["concat"] = _OURS["concatenate"]
_native("stack", engine.Join, stacks=True)
