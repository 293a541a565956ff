"""NumPy's functions that the engine records or runs itself. Each forwards the calls that it cannot take.

The recipes have NumPy's parameters, and return None for a call that is better left to NumPy. They use the arrays of
`arrayx.numpy` and its functions, whose promotion is NumPy's.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from arrayx._core import engine, placement
from arrayx._core.engine import Array, as_numpy
from arrayx._interop.numpy_functions import spellings
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import SUPPORTED
from arrayx._runtime.resolution import default
from arrayx._standard import creation, searching
from arrayx.numpy._members import function_for, replace, stand_in

_Recipe = TypeVar("_Recipe", bound=Callable[..., Any])

REDUCTIONS = ("all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "sum")
LARGE = 1 << 13  # elements, from which saving a pass over memory pays for a recipe's Python
NUMBERS = (bool, int, float)


def _native(theirs: Any, kind: type[engine.Function], /, *args: Any, **kwargs: Any) -> Any:
    replace(theirs, function_for(theirs, kind, stand_in(theirs), *args, **kwargs, as_numpy=True))
    return stand_in(theirs)


def recipe_for(*functions: Any) -> Callable[[_Recipe], _Recipe]:
    def register(recipe: _Recipe) -> _Recipe:
        for theirs in functions:
            replace(theirs, function_for(theirs, engine.Composite, stand_in(theirs), recipe))
        return recipe

    return register


def _general_path_of(theirs: Any) -> Callable[[Callable[..., Any]], None]:
    """For a function whose first argument is none of our arrays."""

    def register(path: Callable[..., Any]) -> None:
        replace(theirs, function_for(theirs, engine.Function, wraps(theirs, updated=())(path)))

    return register


for _name in REDUCTIONS:
    _native(getattr(np, _name), engine.Reduction, _name, positional=True)
_native(np.amax, engine.Reduction, "max", positional=True)
_native(np.amin, engine.Reduction, "min", positional=True)
for _name, _value in (("empty", None), ("zeros", 0), ("ones", 1)):
    _native(getattr(np, _name), engine.Creation, _value)
    _native(getattr(np, f"{_name}_like"), engine.Creation, _value, like=True)
_native(np.astype, engine.Cast, 2)
copy_in_order = _native(np.copy, engine.Cast, 1)
_native(np.dot, engine.Product, in_stacks=False)
_native(np.matmul, engine.Product)
_native(np.ravel, engine.Ravel)
_native(np.reshape, engine.Reshape)
_native(np.stack, engine.Join, stacks=True)
_native(np.where, engine.Elementwise, "where")
_native(np.concatenate, engine.Join, stacks=False)


# Conversion and creation


@_general_path_of(np.array)
def _array_of_other(*args: Any, **kwargs: Any) -> Any:
    values = args[0] if len(args) == 1 and not kwargs else None
    if type(values) is np.ndarray and values.size >= LARGE and values.dtype in SUPPORTED and values.flags.c_contiguous:
        return as_numpy(placement.upload(placement.host_values(values, "array"), default(), False))  # better aligned
    return engine.adopted(engine.forward(np.array, args, kwargs))


@_general_path_of(np.asarray)
def _asarray_of_other(*args: Any, **kwargs: Any) -> Any:
    result = engine.forward(np.asarray, args, kwargs)
    # The rule hands back an argument as it is, but this call asks for one of ours.
    return result if "device" in kwargs else engine.adopted(result)


@recipe_for(np.array)
def _array(object: Any, dtype: Any = None, *, copy: Any = True) -> Any:
    if not isinstance(object, Array) or not object.ndim or not isinstance(copy, bool | None):
        return None
    x = as_numpy(object)
    if dtype is None or np.dtype(dtype) == x.dtype:
        return copy_in_order(x) if copy else x
    return None if copy is False or np.dtype(dtype) not in SUPPORTED else x.astype(np.dtype(dtype))


@recipe_for(np.asarray, np.asanyarray)
def _asarray(a: Any, dtype: Any = None, *, copy: Any = None) -> Any:
    return _array(a, dtype, copy=copy)


@recipe_for(np.ascontiguousarray)
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return _asarray(a if _is_dense(a) else as_numpy(a).copy(), dtype) if isinstance(a, Array) else None


def _is_dense(x: Array) -> bool:
    return not engine.is_view(x) or (engine.view_of(x).is_contiguous() and not engine.part_of(x))


_native(np.array, engine.Conversion, copies=True)
_native(np.asarray, engine.Conversion)


@_general_path_of(np.full)
def _full(*args: Any, **kwargs: Any) -> Any:
    shape = args[0] if len(args) > 1 and type(args[1]) in NUMBERS else ()
    size = shape if type(shape) is int else math.prod(shape) if type(shape) is tuple else 0
    if size >= LARGE and len(args) < 4 and kwargs.keys() <= {"dtype"}:
        one = np.full((), *args[1:], **kwargs)
        if one.dtype in SUPPORTED:
            return as_numpy(creation.full(shape, one.item(), dtype=one.dtype))
    return engine.forward(np.full, args, kwargs)


@recipe_for(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    if not isinstance(a, Array) or type(fill_value) not in NUMBERS:
        return None
    if a.device is CPU and (a.size < LARGE or not _is_dense(a)):
        return None
    one = np.full((), fill_value, a.dtype if dtype is None else dtype)
    return as_numpy(creation.full_like(a, one.item(), dtype=one.dtype)) if one.dtype in SUPPORTED else None


@_general_path_of(np.copyto)
def _copyto(*args: Any, **kwargs: Any) -> Any:
    is_plain = len(args) == 2 and not kwargs and isinstance(args[0], Array) and isinstance(args[1], Array)
    if not (is_plain and args[0].dtype is args[1].dtype and engine.try_assign(*args)):
        engine.forward(np.copyto, args, kwargs)


# Questions and views, for which lending the array to NumPy would compute it or its readers too early.

recipe_for(np.shape)(lambda a: a.shape if isinstance(a, Array) else None)
recipe_for(np.ndim)(lambda a: a.ndim if isinstance(a, Array) else None)
recipe_for(np.size)(lambda a: a.size if isinstance(a, Array) else None)
recipe_for(np.real)(lambda val: as_numpy(val).real if isinstance(val, Array) else None)
recipe_for(np.imag)(lambda val: as_numpy(val).imag if isinstance(val, Array) else None)


@recipe_for(np.transpose)
def transpose(a: Any, axes: Any = None) -> Any:
    if not isinstance(a, Array) or not a.ndim or type(axes) not in (tuple, list, type(None)):
        return None
    return as_numpy(a.T if axes is None else engine.permute(a, axes))


@recipe_for(np.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    """Only for uint64 against signed integers, which NumPy would round to float64."""
    if not isinstance(a, Array) or a.dtype.kind not in "iu":
        return None
    theirs = v.dtype if hasattr(v, "dtype") else np.asarray(v).dtype
    if theirs.kind not in "iu" or np.promote_types(a.dtype, theirs).kind != "f":
        return None
    places = as_numpy(searching.searchsorted(a, v, side=side, sorter=sorter))
    return places if places.ndim else places[()]


# Functions whose bodies are arrayx's own.


def delegation(theirs: Any) -> dict[str, Any]:
    """What `engine.Delegated` takes for a function of NumPy's."""
    least = LARGE if theirs in _QUICKER_IF_SMALL else 0
    return {
        "spelling": spellings()[theirs],
        "least": least,
        "gives_view": theirs in _VIEWS,
        "takes_out": theirs in _WITH_OUT,
    }


_VIEWS = (np.expand_dims, np.flip, np.swapaxes)
_QUICKER_IF_SMALL = (np.polyval, np.repeat, np.select, np.take)  # in NumPy
_WITH_OUT = (np.clip, np.outer)
_OTHERS = """allclose column_stack cross diff dstack extract gradient hstack isclose meshgrid pad roll std tile tril
triu var vstack"""

for _theirs in (
    np.linalg.norm,
    *_VIEWS,
    *_QUICKER_IF_SMALL,
    *_WITH_OUT,
    *[getattr(np, name) for name in _OTHERS.split()],
):
    replace(_theirs, function_for(_theirs, engine.Delegated, stand_in(_theirs), **delegation(_theirs)))
_native(np.flip, engine.Flip)
_native(np.roll, engine.Roll)
