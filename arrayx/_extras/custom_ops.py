"""Elementwise ops that users define."""

import atexit
import os
import weakref
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from arrayx._core import dispatch, placement
from arrayx._core.engine import Array
from arrayx._ir import dtypes as types
from arrayx._ir.device import CPU
from arrayx._ir.dtypes import QUIET, DType
from arrayx._ir.formulas import Value
from arrayx._ir.ops import CUSTOM, OPS, Custom, Op, OperandType
from arrayx._ir.shapes import as_int

# The engine's caches outlive Python's exit, so they hold a rule only weakly. Else it would keep the program's globals
# alive, and a file that was left open would never be flushed. Until then, pending work may need any rule.
_all_rules: list[object] = []
atexit.register(_all_rules.clear)


def define_elementwise(
    name: str,
    *,
    nin: int,
    dtypes: Iterable[Any],
    numpy: Callable[..., Any],
    cuda: str,
    lax: Callable[..., Any],
) -> Callable[..., Array]:
    """A new elementwise function of `nin` operands, which broadcasts and fuses like the built-in ones.

    The operands are promoted to one dtype: their own if `dtypes` lists it, else the first listed that holds
    their values. The result has that dtype too. `numpy` and `lax` are pure functions of NumPy and JAX arrays
    of one shape. `cuda` is a C++ expression in `x0`, `x1`, ..., whose type is `T`. All three see a half type
    as float32.
    """
    for what, value, kind in (("name", name, str), ("cuda", cuda, str)):
        if not isinstance(value, kind) or not value.strip():
            raise TypeError(f"define_elementwise: expected a string that is not empty for {what}, got {value!r}")
    for what, rule in (("numpy", numpy), ("lax", lax)):
        if not callable(rule):
            raise TypeError(f"define_elementwise: expected a function for {what}, got {rule!r}")
    if as_int(nin, "define_elementwise", "nin") < 1:
        raise ValueError(f"define_elementwise: expected nin >= 1, got {nin}")
    if isinstance(dtypes, str | type) or not isinstance(dtypes, Iterable) or not (dtypes := list(dtypes)):
        raise TypeError(f"define_elementwise: expected a list of one or more dtypes, got {dtypes!r}")
    accepted = [types.as_dtype(dtype, "define_elementwise") for dtype in dtypes]

    # Programs are cached on disk by the names of their ops, and nothing tells whether two Python functions agree.
    op = f"{name}#{os.urandom(12).hex()}"
    _all_rules.append(rules := (partial(_by_numpy, name, numpy), partial(lax)))
    CUSTOM[op] = Custom(_weakly(rules[0]), cuda, _weakly(rules[1]))
    OPS[op] = Op(name, lambda *given: (_common_type(name, accepted, given),) * (nin + 1))

    def function(*values: Any) -> Array:
        if len(values) != nin:
            raise TypeError(f"{name}: expected {nin} operand(s), got {len(values)}")
        operands = [placement.operand(x, name) for x in values]
        dtype = _common_type(name, accepted, map(dispatch.type_of, operands))
        device, _ = placement.where_to_run(name, operands)
        # A rule that first failed inside a fused region would take all of that region's results with it.
        if str(device).startswith("cuda"):
            check_cuda(op, nin, dtype)
        else:
            (_check_numpy if device is CPU else _check_lax)(op, nin, types.widened(dtype))
        return dispatch.elementwise(op, *operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The elementwise op {name}, of {nin} operand(s)."
    vars(function)["_rules"] = rules
    return function


def _weakly(rule: Callable[..., Any]) -> Callable[..., Any]:
    proxy = weakref.proxy(rule)
    return lambda *arrays: proxy(*arrays)


def _common_type(name: str, accepted: list[DType], given: Iterable[OperandType]) -> DType:
    given = tuple(given)
    common = types.promote(*given)
    weak = all(isinstance(t, type) for t in given)  # Python numbers fit any dtype of their kind
    for dtype in [common] * (common in accepted) + accepted:
        if types.promote(dtype, *(given if weak else [common])) == dtype:
            return dtype
    raise TypeError(f"{name}: expected {' or '.join(map(str, accepted))}, got {common}; cast with astype")


def _by_numpy(name: str, rule: Callable[..., Any], *arrays: Any) -> np.ndarray:
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    # The rule sees read-only views and its result is copied, so that it cannot change or alias an operand.
    result = np.asarray(rule(*(np.broadcast_to(x, shape) for x in arrays)))
    _check_result(name, "numpy", result, shape, arrays[0].dtype)
    return result.astype(arrays[0].dtype, order="C")


def _check_result(name: str, rule: str, result: Any, shape: tuple[int, ...], dtype: DType) -> None:
    found: Any = getattr(result, "shape", None), getattr(result, "dtype", type(result).__name__)
    if found[0] != shape or not (types.is_same_kind(found[1], dtype) or {found[1].kind, dtype.kind} == {*"iu"}):
        raise TypeError(
            f"{name}: expected the {rule} rule to return {dtype} of shape {shape}, got {found[1]} of shape {found[0]}"
        )


@cache
def _check_numpy(op: str, nin: int, dtype: DType) -> None:
    QUIET.copy().run(CUSTOM[op].numpy, *[np.ones(2, dtype)] * nin)


@cache
def _check_lax(op: str, nin: int, dtype: DType) -> None:
    import jax

    from arrayx._runtime.xla import runtime

    name, shape = OPS[op].name, (2, 3)
    try:
        with runtime.isolated():
            result = jax.eval_shape(CUSTOM[op].lax, *[np.empty(shape, dtype)] * nin)
    except Exception as error:
        raise TypeError(f"{name}: expected a lax rule that can be traced on {dtype} arrays, got: {error}") from error
    _check_result(name, "lax", result, shape, dtype)


@cache
def check_cuda(op: str, nin: int, dtype: DType) -> None:
    """Compile the op's expression alone. This needs no GPU."""
    from arrayx._codegen.cuda.expressions import CudaTarget, c_type
    from arrayx._runtime.cuda import nvrtc

    m = CudaTarget()
    result = m.instruction(op, dtype, [Value(m, f"data[{k}]", dtype) for k in range(nin)], None)
    lines = [f"__global__ void check({c_type(dtype)}* data) {{", *m.lines, f"data[0] = {result.handle};", "}"]
    try:
        nvrtc.cubin("\n".join(lines), "90")
    except RuntimeError as error:
        operands = ", ".join(f"x{k}" for k in range(nin))
        raise ValueError(
            f"{OPS[op].name}: expected a CUDA expression in {operands} that compiles for {dtype}, "
            f"got {CUSTOM[op].cuda!r}; {error}"
        ) from None
