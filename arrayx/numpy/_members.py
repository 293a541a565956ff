"""What stands for each member of NumPy's modules. Functions are forwarded, and types and constants are NumPy's own."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import MethodType
from typing import Any

import numpy as np

from arrayx._core import engine, signatures
from arrayx._core.engine import Array

_MOST_AXES = 64
_STAND_INS: dict[int, tuple[Any, Any]] = {}  # by the identity of NumPy's member, which the entry keeps alive


class _Member:
    """Gives a function the attributes and habits of the one that it stands for."""

    _theirs: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._theirs, name)
        return vars(self).setdefault(name, method_of(self, name, value)) if callable(value) else value

    def __reduce__(self) -> Any:
        return (getattr, vars(self)["_bound_to"]) if "_bound_to" in vars(self) else self.__qualname__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        binds = instance is not None and hasattr(type(self._theirs), "__get__")
        return MethodType(self, instance) if binds else self  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        """A class's `__array_ufunc__` or `__array_function__` is handed NumPy's, and compares it with ours."""
        return self._theirs is getattr(other, "_theirs", other) if callable(other) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._theirs)

    def __repr__(self) -> str:
        return repr(self._theirs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.ufunc if isinstance(self._theirs, np.ufunc) else type(self)

    @property
    def _numba_type_(self) -> Any:
        return import_module("arrayx.numpy._numba").type_of_function(self._theirs)


@cache
def _member_type(kind: type) -> type:
    return type(kind.__name__, (_Member, kind), {"__module__": __name__})


def function_for(theirs: Any, kind: type[engine.Function], general: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A function of the core that stands for `theirs`, and leaves to `general` the calls that it cannot take."""
    ours = _member_type(kind)(general, *args, **kwargs)  # type: ignore[arg-type]
    ours._theirs = theirs
    return ours


def _forwarded(theirs: Any) -> Any:
    return function_for(theirs, engine.Forwarded, theirs)


def method_of(owner: object, name: str, theirs: Any) -> Any:
    """It is pickled and copied with its owner."""
    ours = _forwarded(theirs)
    ours._bound_to = owner, name
    return ours


def replace(theirs: Any, ours: Any) -> None:
    _STAND_INS[id(theirs)] = theirs, ours


class _Indexer:
    """An object such as `mgrid` or `r_`, whose indexing is forwarded."""

    def __init__(self, theirs: Any) -> None:
        self._theirs, self.__doc__ = theirs, theirs.__doc__

    def __getitem__(self, key: Any) -> Any:
        return engine.forward(self._theirs.__getitem__, (key,), None)

    def __repr__(self) -> str:
        return repr(self._theirs)


def _outer(theirs: np.ufunc, ours: Callable[..., Any]) -> Callable[..., Any]:
    def outer(a: Any, b: Any, /, **kwargs: Any) -> Any:
        """The op on every pair of an element of `a` and one of `b`."""
        if kwargs or not isinstance(a, Array) or not isinstance(b, Array) or a.ndim + b.ndim > _MOST_AXES:
            return engine.forward(theirs.outer, (a, b), kwargs)
        return ours(a[..., None] if b.ndim == 1 else a[(..., *[None] * b.ndim)], b)

    outer.__module__, outer.__qualname__ = "arrayx.numpy", f"{theirs.__name__}.outer"
    return outer


def _made_for(theirs: Any) -> Any:
    if isinstance(theirs, np.ufunc) and theirs in signatures.UFUNCS:
        ours = function_for(theirs, engine.Elementwise, _forwarded(theirs), signatures.UFUNCS[theirs], as_numpy=True)
        if theirs.nin == 2:
            ours.outer = _outer(theirs, ours)
        return ours
    home = type(theirs).__module__
    if isinstance(theirs, type) or home.startswith("typing") or home == "types":
        return theirs
    if callable(theirs):
        return _forwarded(theirs)
    is_indexer = home in (type(np.mgrid).__module__, "numpy.ma.extras") and hasattr(theirs, "__getitem__")
    return _Indexer(theirs) if is_indexer else theirs


def stand_in(theirs: Any) -> Any:
    if id(theirs) not in _STAND_INS:
        replace(theirs, _made_for(theirs))
    return _STAND_INS[id(theirs)][1]


def published(theirs: Any, module: str, name: str) -> Any:
    """The stand-in for a module's member, under a name by which pickle finds it."""
    ours = stand_in(theirs)
    if isinstance(ours, _Member):
        vars(ours).update(__module__=module, __qualname__=name)
    return ours


# The rule turns warnings off for the length of a call, which these would see or undo. The last two make no arrays.
for _own in (np.seterr, np.geterr, np.seterrcall, np.geterrcall, np.setbufsize, np.getbufsize, np.s_, np.index_exp):
    replace(_own, _own)
