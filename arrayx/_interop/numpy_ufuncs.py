"""NumPy's ufuncs on arrayx arrays, kept on the device and fused."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from arrayx._core import dispatch as primitives
from arrayx._core import engine, placement, rules, writing
from arrayx._core.engine import Array
from arrayx._extras import bits
from arrayx._interop import numpy_fallback
from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType, UnsupportedTypeError
from arrayx._ir.ops import OPS
from arrayx._standard import data_types, elementwise, manipulation, products, statistical
from arrayx._standard.data_types import narrowed, widened
from arrayx._standard.searching import where


def _reciprocal(x: Array) -> Array:
    return 1 / x if dtypes.kind_of(x.dtype) in "fc" else where(abs(x) == 1, x, 0)


def _times(factor: float, x: Array) -> Array:
    return narrowed(widened(x) * factor, x.dtype)


def _logaddexp2(x: Array, y: Array) -> Array:
    if dtypes.is_half(x.dtype):
        return narrowed(_logaddexp2(widened(x), widened(y)), x.dtype)
    tail = elementwise.log1p(rules.apply("exp2", -abs(x - y))) / math.log(2)
    return where(x == y, x + 1, elementwise.maximum(x, y) + tail)


def _ignoring_nan(op: str, x: Array, y: Array) -> Array:
    return where(elementwise.isnan(x), y, where(elementwise.isnan(y), x, rules.apply(op, x, y)))


def _gcd(x: Array, y: Array) -> Array:
    dtype, unsigned = x.dtype, np.dtype(f"u{x.itemsize}")
    x, y = (engine.cast(abs(v), unsigned) for v in (x, y))
    while True:
        for _ in range(6):  # a read ends each round, so take several steps at once
            x, y = where(y == 0, x, y), x % y
        if not statistical.any(y):
            return engine.cast(x, dtype)


def _scaled(x: Array, exponent: Array) -> Array:
    """`x * 2**exponent` in float64. Only the last of the three steps can round."""
    wide, exponent = (
        engine.cast(x, dtypes.float64),
        elementwise.clip(engine.cast(exponent, dtypes.int64), -2900, 2900),
    )
    last = elementwise.clip(exponent, -1022, 1022)
    middle = elementwise.clip(exponent - last, -1022, 1022)
    for step in (exponent - last - middle, middle, last):
        wide = wide * bits.bitcast((step + 1023) << 52, dtypes.float64)
    return engine.cast(wide, x.dtype)


def _frexp(x: Array) -> tuple[Array, Array]:
    wide = engine.cast(x, dtypes.float64)
    tiny = abs(wide) < 2.0**-1000
    field = (bits.bitcast(where(tiny, wide * 2.0**100, wide), dtypes.int64) >> 52) & 0x7FF
    exponent = where(elementwise.isfinite(x) & (x != 0), where(tiny, field - 1122, field - 1022), 0)
    return _scaled(x, -exponent), engine.cast(exponent, dtypes.int32)


def _modf(x: Array) -> tuple[Array, Array]:
    whole = elementwise.trunc(x)
    return elementwise.copysign(where(elementwise.isinf(x), 0, x - whole), x), whole


def _spacing(x: Array) -> Array:
    if x.dtype == dtypes.float16:  # for which alone NumPy looks upwards from negative numbers too
        return elementwise.nextafter(x, math.inf) - x
    return where(x < 0, elementwise.nextafter(x, -math.inf), elementwise.nextafter(x, math.inf)) - x


# Each takes arrays that already have the dtypes of NumPy's loop.
UFUNCS: dict[Any, Callable[..., Any]] = {
    **{op.typing: partial(rules.apply, name) for name, op in OPS.items() if isinstance(op.typing, np.ufunc)},
    **{getattr(np, name): partial(rules.apply, name) for name in OPS if name.startswith("logical_")},
    np.deg2rad: partial(_times, math.pi / 180),
    np.degrees: partial(_times, 180 / math.pi),
    np.divmod: divmod,
    np.fabs: abs,
    np.float_power: pow,
    np.fmax: partial(_ignoring_nan, "maximum"),
    np.fmin: partial(_ignoring_nan, "minimum"),
    np.frexp: _frexp,
    np.gcd: _gcd,
    np.lcm: lambda x, y: abs(x) // _gcd(x, y) * abs(y),
    np.ldexp: _scaled,
    np.logaddexp2: _logaddexp2,
    np.matmul: products.matmul,
    np.modf: _modf,
    np.positive: engine.copy,
    np.rad2deg: partial(_times, 180 / math.pi),
    np.radians: partial(_times, math.pi / 180),
    np.reciprocal: _reciprocal,
    np.spacing: _spacing,
    np.vecdot: products.vecdot,
}
_TAKE_PYTHON_SCALARS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal, np.power}

REDUCE: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
    np.logical_and: "all",
    np.logical_or: "any",
}
_ACCUMULATE = {np.add: statistical.cumulative_sum, np.multiply: statistical.cumulative_prod}


def _call(ufunc: np.ufunc, inputs: Any, dtype: Any = None, casting: Any = "same_kind", **_: Any) -> Any:
    name = ufunc.__name__
    operands = [placement.operand(x, name) for x in inputs]
    fixed = {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout}
    loop = ufunc.resolve_dtypes((*map(primitives.type_of, operands), *(None,) * ufunc.nout), casting=casting, **fixed)  # type: ignore[arg-type]
    place = placement.where_to_run(name, operands)
    # NumPy computes small integers in float16, and we in float32.
    is_asked_for = dtype is not None or dtypes.float16 in map(primitives.type_of, operands)

    def prepared(x: Any, wanted: DType) -> Any:
        wanted = dtypes.float32 if wanted == np.float16 and not is_asked_for else dtypes.as_dtype(wanted, name)
        weak = ufunc in _TAKE_PYTHON_SCALARS and not hasattr(x, "shape")
        return x if weak else data_types.converted(x, wanted, place)

    return UFUNCS[ufunc](*map(prepared, operands, loop))


def _reduce(ufunc: np.ufunc, x: Array, axis: Any = 0, dtype: Any = None, keepdims: bool = False, **more: Any) -> Any:
    name, mask, initial = REDUCE[ufunc], more.get("where", True), more.get("initial")
    neutral = initial if ufunc.identity is None else ufunc.identity
    if (neutral is None and mask is not True) or (ufunc.identity is None and initial is not None and not x.size):
        return NotImplemented
    x = x if dtype is None else engine.cast(x, dtypes.as_dtype(dtype, name))
    if mask is not True:
        x = where(mask, x, primitives.fill((), neutral, x.dtype, primitives.place_of(x)))
    options = {"dtype": dtype} if name in ("sum", "prod") else {}
    result = getattr(statistical, name)(x, axis=axis if x.ndim else None, keepdims=keepdims, **options)
    return result if initial is None else UFUNCS[ufunc](result, np.asarray(initial, result.dtype))


def _accumulate(ufunc: np.ufunc, x: Array, axis: int = 0, dtype: Any = None) -> Array:
    if ufunc in _ACCUMULATE:
        return _ACCUMULATE[ufunc](x, axis=axis, dtype=dtype)
    # Doubling the reach each round suits the other ufuncs, for which a repeated element does no harm.
    x = manipulation.moveaxis(UFUNCS[ufunc](*[x if dtype is None else x.astype(dtype)] * 2), axis, 0)
    for power in range(max(len(x) - 1, 0).bit_length()):
        x[1 << power :] = UFUNCS[ufunc](x[: -(1 << power)], x[1 << power :])
    return engine.copy(manipulation.moveaxis(x, 0, axis))


def deliver(caller: str, result: Array, out: Any, mask: Any = True, casting: Any = "same_kind") -> Any:
    """Write `result` into NumPy's `out` argument, where `mask` is true."""
    if out is None:
        return result
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"{caller}: cannot cast the {result.dtype} result to {out.dtype} under casting={casting!r}")
    if type(out) is not Array:
        np.copyto(out, np.asarray(result), casting, np.asarray(mask))
        return out
    result = writing.fitted(caller, out, result, out.shape)
    if mask is True:
        writing.assign(out, result, caller)
        return out
    mask = engine.cast(placement.brought(writing.beside(caller, out, mask), out.device, out.committed), dtypes.bool_)
    if not writing.assign_where(out, mask, result):
        mask = manipulation.broadcast_to(mask, out.shape)
        out[mask] = manipulation.broadcast_to(result, out.shape)[mask]
    return out


_KEYWORDS = {
    "__call__": {"out", "where", "dtype", "casting", "order", "subok"},
    "reduce": {"out", "where", "dtype", "axis", "keepdims", "initial"},
    "accumulate": {"out", "dtype", "axis"},
}


def _on_device(ufunc: np.ufunc, method: str, inputs: Any, outs: Any, options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if method == "__call__":
        results = _call(ufunc, inputs, **options)
        mask, casting = options.get("where", True), options.get("casting", "same_kind")
        if ufunc.nout == 1:
            return deliver(name, results, outs[0], mask, casting)
        return tuple([deliver(name, result, out, mask, casting) for result, out in zip(results, outs)])
    x, [out] = placement.as_array(inputs[0], name), outs
    if out is not None and options.get("dtype") is None and ufunc in _ACCUMULATE:
        options["dtype"] = np.promote_types(x.dtype, out.dtype)  # a wider `out` widens the arithmetic
    result = (_reduce if method == "reduce" else _accumulate)(ufunc, x, **options)
    if result is NotImplemented:
        return result
    if out is not None and out.shape != result.shape:
        raise ValueError(f"{name}.{method}: expected an out of shape {result.shape}, got {out.shape}")
    return deliver(name, result, out, casting="unsafe")


def _overrides(value: Any) -> bool:
    """Whether `value` is of a type, such as xarray's, that handles ufuncs itself."""
    return not isinstance(value, np.ndarray) and getattr(value, "__array_ufunc__", None) is not None


def attempt(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    """The result, or NotImplemented if it cannot be had on the device."""
    outs = kwargs.get("out") or (None,) * ufunc.nout
    known = method in _KEYWORDS and ufunc in (UFUNCS if method == "__call__" else REDUCE)
    if known and kwargs.keys() <= _KEYWORDS[method] and not _strangers(inputs, kwargs):
        with suppress(UnsupportedTypeError):
            return _on_device(ufunc, method, inputs, outs, {key: kwargs[key] for key in kwargs if key != "out"})
    return NotImplemented


def _strangers(inputs: Any, kwargs: dict[str, Any]) -> list[Any]:
    outs = [out for out in kwargs.get("out") or () if out is not None]
    return [x for x in (*inputs, *outs) if not placement.is_operand(x)]


def dispatch(ufunc: np.ufunc, method: str, inputs: Any, kwargs: dict[str, Any]) -> Any:
    if any(map(_overrides, _strangers(inputs, kwargs))):
        return NotImplemented
    if (result := attempt(ufunc, method, inputs, kwargs)) is not NotImplemented:
        return result
    return numpy_fallback.run(ufunc if method == "__call__" else getattr(ufunc, method), inputs, kwargs)
