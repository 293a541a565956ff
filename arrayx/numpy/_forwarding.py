"""The forwarding rule: what the engine does not do itself, NumPy does on the same memory.

On `cpu` the core applies it. Elsewhere a call stays on its device if arrayx has it, and else goes through the host.
"""

import operator
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from arrayx._core import engine, placement
from arrayx._core.engine import Array
from arrayx._interop import numpy_fallback, numpy_functions, numpy_ufuncs
from arrayx._interop.numpy_fallback import mapped
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import SUPPORTED
from arrayx._runtime.resolution import default


def with_manners(result: Any) -> Any:
    """A result of arrayx's as NumPy would give it."""
    return mapped(lambda x: engine.as_numpy(x, True) if isinstance(x, Array) else x, result)


def through_engine(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call a function that knows only the standard's arrays. An argument that comes back is the caller's own."""
    given: dict[int, Array] = {}

    def plain(x: Any) -> Any:
        if (alias := placement.plain(x)) is not x:
            given[id(alias)] = x
        return alias

    args, kwargs = mapped(plain, (args, kwargs))
    return mapped(lambda x: given[id(x)] if id(x) in given else with_manners(x), function(*args, **kwargs))


def _has_arrays(value: Any) -> bool:
    found: list[bool] = []
    mapped(lambda x: found.append(isinstance(x, Array)), value)
    return any(found)


def _on_default_device(value: Any) -> Any:
    if type(value) is not np.ndarray or value.dtype not in SUPPORTED:
        return value
    return engine.as_numpy(placement.upload(placement.host_values(value, "numpy"), default(), False))


def _on_device(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    ufunc = getattr(function, "__self__", function)
    if not isinstance(ufunc, np.ufunc):
        return numpy_functions.dispatch(function, (Array,), args, kwargs)
    if ufunc is function and len(args) > ufunc.nin:
        args, kwargs["out"] = args[: ufunc.nin], args[ufunc.nin :]
    if not isinstance(kwargs.get("out", ()), tuple):
        kwargs["out"] = (kwargs["out"],)
    if ufunc is not function and function.__name__ in ("reduce", "accumulate") and len(args) > 1:
        return numpy_fallback.run(function, args, kwargs)
    return numpy_ufuncs.dispatch(ufunc, "__call__" if ufunc is function else function.__name__, args, kwargs)


def forward_elsewhere(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The rule for a call whose arrays, or whose default device if it has none, are not on `cpu`."""
    if _has_arrays((args, kwargs)):
        return through_engine(_on_device, function, *args, **kwargs)
    with np.errstate(all="ignore"):
        return mapped(_on_default_device, function(*args, **kwargs))


def is_on_host(*values: Any) -> bool:
    return all(x.device is CPU for x in values if isinstance(x, Array))


_OPERATORS = {
    "abs": "abs", "add": "add", "bitwise_and": "and_", "bitwise_invert": "invert", "bitwise_left_shift": "lshift",
    "bitwise_or": "or_", "bitwise_right_shift": "rshift", "bitwise_xor": "xor", "divide": "truediv", "equal": "eq",
    "floor_divide": "floordiv", "greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le",
    "matmul": "matmul", "multiply": "mul", "negative": "neg", "not_equal": "ne", "pow": "pow", "remainder": "mod",
    "subtract": "sub",
}  # fmt: skip


def python_operator(op: str, in_place: bool = False) -> Any:
    return getattr(operator, "i" + _OPERATORS[op].rstrip("_") if in_place else _OPERATORS[op])


class Proxy:
    """An object of NumPy's, such as `mgrid` or a generator, whose methods and indexing are forwarded."""

    def __init__(self, target: Any) -> None:
        self._target, self.__doc__ = target, target.__doc__

    def __getattr__(self, name: str) -> Any:
        if name == "_target":
            raise AttributeError(name)
        return forwarded(getattr(self._target, name))

    def __getitem__(self, key: Any) -> Any:
        return engine.forward(operator.getitem, (self._target, key), {})

    def __repr__(self) -> str:
        return repr(self._target)


def forwarded(value: Any) -> Any:
    """What stands for a member of NumPy. Types and constants are NumPy's own."""
    if isinstance(value, ModuleType) or isinstance(value, type):
        return value
    if callable(value):
        return engine.Forwarded(value)
    return Proxy(value) if type(value).__module__ == type(np.mgrid).__module__ and value not in _PLAIN else value


_PLAIN = (np.s_, np.index_exp)
