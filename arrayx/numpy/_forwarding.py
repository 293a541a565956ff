"""The forwarding rule away from `cpu`, where the core applies it.

A call stays on its device if arrayx or CuPy has it and gives NumPy's answer. Any other goes through the host, and so
does one that fails, so that errors are NumPy's too.
"""

import operator
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from arrayx._core import dispatch, engine, placement, signatures
from arrayx._core.engine import Array
from arrayx._interop import numpy_fallback, numpy_functions, numpy_ufuncs
from arrayx._interop.numpy_fallback import leaves, mapped
from arrayx._ir.device import Device
from arrayx._ir.dtypes import SUPPORTED, float16
from arrayx._runtime.resolution import default, default_device
from arrayx._standard import creation, indexing, manipulation
from arrayx.numpy import _cupy
from arrayx.numpy._order import in_numpys_order

_OPERATOR_NAMES = {
    "abs": "abs", "add": "add", "bitwise_and": "and_", "bitwise_invert": "invert", "bitwise_left_shift": "lshift",
    "bitwise_or": "or_", "bitwise_right_shift": "rshift", "bitwise_xor": "xor", "divide": "truediv", "equal": "eq",
    "floor_divide": "floordiv", "greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le",
    "matmul": "matmul", "multiply": "mul", "negative": "neg", "not_equal": "ne", "pow": "pow", "remainder": "mod",
    "subtract": "sub",
}  # fmt: skip
OPERATORS = {op: getattr(operator, name) for op, name in _OPERATOR_NAMES.items()}
UPDATES = {op: f for op, name in _OPERATOR_NAMES.items() if (f := getattr(operator, f"i{name.rstrip('_')}", None))}

_CREATIONS = (np.array, np.asarray, np.empty, np.full, np.ones, np.zeros)  # any other's 0-d result stays NumPy's

# Methods that take the arguments of the function of their name.
_LIKE_FUNCTIONS = """all any argmax argmin argsort copy cumprod cumsum diagonal dot max mean min nonzero prod ravel
repeat round searchsorted squeeze std sum swapaxes take trace var"""


def _suits_numpy(ufunc: np.ufunc, inputs: Any) -> bool:
    types = tuple([dispatch.type_of(placement.operand(x, ufunc.__name__)) for x in inputs])
    if np.float16 in ufunc.resolve_dtypes((*types, *[None] * ufunc.nout)) and float16 not in types:
        return False
    op = "floor_divide" if ufunc is np.divmod else signatures.UFUNCS.get(ufunc)
    rule = op and signatures.rule(op, types, None)
    return not rule or rule.suits_numpy


def _call(ufunc: np.ufunc, /, *args: Any, **kwargs: Any) -> Any:
    inputs, outs = args[: ufunc.nin], args[ufunc.nin :] or kwargs.get("out")
    if not _suits_numpy(ufunc, inputs):
        return NotImplemented
    return numpy_ufuncs.attempt(
        ufunc, "__call__", inputs, kwargs | {"out": tuple(leaves(outs)) if outs is not None else ()}
    )


def _fold(method: Any, x: Any, /, axis: Any = 0, dtype: Any = None, out: Any = None, **kwargs: Any) -> Any:
    options = kwargs | {"axis": axis, "dtype": dtype, "out": tuple(leaves(out))}
    return numpy_ufuncs.attempt(method.__self__, method.__name__, (x,), options)


def _get(x: Array, key: Any) -> Any:
    return engine.as_numpy(indexing.get(x, key), not any(item is ... for item in leaves(key)))


def _sort(x: Array, axis: int = -1) -> None:
    x[...] = _attempt(np.sort, (x, operator.index(axis)), {})


def _function(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return numpy_functions.attempt(function, args, kwargs)


def _update(ufunc: np.ufunc, x: Array, other: Any) -> Any:
    return _call(ufunc, x, other, out=x)


# How calls that are neither ufuncs nor in `numpy_functions` run on a device.
_FORMS: dict[Any, Callable[..., Any]] = {
    **{function: partial(_call, getattr(np, op)) for op, function in OPERATORS.items()},
    **{function: partial(_update, getattr(np, op)) for op, function in UPDATES.items()},
    **{getattr(np.ndarray, name): partial(_function, getattr(np, name)) for name in _LIKE_FUNCTIONS.split()},
    np.ndarray.astype: lambda x, dtype, *, copy=True: x.astype(dtype, copy=copy),
    np.ndarray.clip: lambda x, min=None, max=None, **more: _function(np.clip, x, min, max, **more),
    np.ndarray.conj: lambda x: x.conj() if x.dtype.kind == "c" else x,
    np.ndarray.conjugate: lambda x: x.conj() if x.dtype.kind == "c" else x,
    np.ndarray.fill: lambda x, value: x.fill(value),
    np.ndarray.flatten: lambda x: x.flatten(),
    np.ndarray.reshape: lambda x, length, *more: x.reshape(length, *more),
    np.ndarray.sort: _sort,
    np.ndarray.transpose: lambda x, *axes: x.transpose(*axes),
    np.ndarray.view: lambda x: x[...],
    operator.getitem: lambda x, key: _get(x, key) if type(x) is Array else NotImplemented,
    operator.setitem: indexing.put,
}


def _attempt(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if isinstance(function, np.ufunc):
        return _call(function, *args, **kwargs)
    if isinstance(getattr(function, "__self__", None), np.ufunc):
        return _fold(function, *args, **kwargs)
    return _FORMS[function](*args, **kwargs) if function in _FORMS else _function(function, *args, **kwargs)


def _on_device(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """The result, or NotImplemented. The layers below know only the standard's arrays, so they get aliases."""
    given: dict[int, tuple[Array, Array]] = {}

    def plain(x: Any) -> Any:
        alias = placement.plain(x)
        if isinstance(x, Array):
            given[id(alias)] = alias, x
        return alias

    def as_dropin(x: Any) -> Any:
        if type(x) is not Array or id(x) in given:
            return given[id(x)][1] if id(x) in given else x
        return engine.as_numpy(x, not any(engine.share_storage(x, alias) for alias, _ in given.values()))

    args, kwargs = mapped(plain, (args, kwargs))
    for attempt in (_attempt, _cupy.attempt):
        try:
            result = attempt(function, args, kwargs)
        except (TypeError, ValueError, IndexError, OverflowError, AttributeError, NotImplementedError) as refusal:
            engine.note_declined(refusal)
            continue
        if result is not NotImplemented:
            return mapped(as_dropin, result)
    return NotImplemented


def _quiet(function: Any) -> Any:
    return function if engine.traps_errors() else np.errstate(all="ignore")(function)


def _through_host(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    found = leaves((args, kwargs))

    @wraps(function, updated=())
    def run(*host_args: Any, **host_kwargs: Any) -> Any:
        originals = iter(found)
        # Only a scalar's stand-in can be hashed.
        restored = mapped(
            lambda value: value[()] if isinstance(x := next(originals), Array) and x.__hash__ is not None else value,
            (host_args, host_kwargs),
        )
        return function(*restored[0], **restored[1])

    result = numpy_fallback.run(_quiet(run), args, kwargs)
    return mapped(lambda x: engine.as_numpy(x) if isinstance(x, Array) else x, result)


def _line(values: np.ndarray) -> Array:
    """An axis of a grid. Only one of integers is sure to have NumPy's values if the device makes it."""
    if values.dtype != np.int64 or values.size < 2:
        return placement.upload(placement.host_values(values, "mgrid"), default(), False)
    first, second = values.flat[:2].tolist()
    return creation.arange(first, first + values.size * (second - first), second - first).reshape(values.shape)


def _owner(value: Any) -> Any:
    """What holds the memory of a NumPy array or a buffer."""
    below = value.base if isinstance(value, np.ndarray) else value.obj if type(value) is memoryview else None
    return value if below is None else _owner(below)


def _without_arrays(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if function == np.mgrid.__getitem__ and type(args[0]) is tuple and args[0]:  # dear to upload whole
        lines = [_line(values) for values in np.ogrid[args[0]]]
        return engine.as_numpy(manipulation.stack(manipulation.broadcast_arrays(*lines)))
    result, given = _quiet(function)(*args, **kwargs), (*args, *kwargs.values())

    def uploaded(value: Any) -> Any:
        if type(value) is not np.ndarray or value.dtype not in SUPPORTED:
            return value
        if any(value is argument for argument in given) or not (value.ndim or function in _CREATIONS):
            return value
        if any(_owner(value) is _owner(argument) for argument in given):  # a write to a copy would not cross
            return engine.adopted(value)
        return engine.as_numpy(placement.upload_in_order(placement.host_values(value, "numpy"), default(), False))

    return mapped(uploaded, result)


def _is_foreign(value: Any) -> bool:
    """Whether `value`, as a masked array or a pandas column does, means more than its elements."""
    return (
        hasattr(type(value), "__array__")
        and type(value) is not np.ndarray
        and not isinstance(value, Array | np.generic)
    )


def _is_swapped(value: Any) -> bool:
    """Whether `value` names a dtype in the other byte order, for which the layers below would take the machine's."""
    if isinstance(value, str):
        return value.startswith(">" if sys.byteorder == "little" else "<")
    return isinstance(value, np.dtype) and not value.isnative


def forward_elsewhere(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The rule for a call whose arrays, or whose default device if it has none, are not on `cpu`."""
    device = kwargs.get("device")
    if isinstance(device, Device) or device == "cpu":
        with default_device(device):
            result = engine.forward(function, args, {key: kwargs[key] for key in kwargs if key != "device"})
        return mapped(lambda x: x.to_device(device) if isinstance(x, Array) else x, result)
    found = leaves((args, kwargs))
    if any(isinstance(value, type) and issubclass(value, Array) for value in found):
        args, kwargs = mapped(
            lambda x: np.ndarray if isinstance(x, type) and issubclass(x, Array) else x, (args, kwargs)
        )
    arrays = [x for x in found if isinstance(x, Array)]
    if not arrays:
        return _without_arrays(function, args, kwargs)
    needs_numpy = engine.traps_errors() or any(_is_foreign(value) or _is_swapped(value) for value in found)
    # NumPy has many special rules for scalars and 0-d arrays, and these cost little to fetch.
    if any(x.ndim for x in arrays) and not needs_numpy:
        result = _on_device(function, args, kwargs)
        if result is not NotImplemented:
            return in_numpys_order(result, function, args, kwargs)
    return _through_host(function, args, kwargs)
