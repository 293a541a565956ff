"""What the core asks once about an op and its operands' types, and then remembers."""

from typing import Any, NamedTuple

import numpy as np

from arrayx._codegen import lowering
from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType
from arrayx._ir.formulas.real_ops import FIXED_EXPONENTS
from arrayx._ir.ops import OPS, OperandType, is_exact
from arrayx._runtime.host.interpreter import Routine

EXPONENTS = (1, 2, *FIXED_EXPONENTS)  # Python numbers for which `pow` is said in simpler ops
ROOT = "root"  # NumPy's exponent 0.5, which unlike the standard's is `sqrt` at -0 and -inf too
ROUNDINGS = ("round", "ceil", "floor", "trunc")

UFUNCS = {ufunc: name for name, ufunc in lowering.UFUNCS.items() if name in OPS}
UFUNCS[np.fabs] = "fabs"  # `abs`, for floats alone
ARITIES = {name: ufunc.nin for ufunc, name in UFUNCS.items()} | {"where": 3}

may_raise = lowering.runs_in_python


def is_slow(op: str) -> bool:
    """Whether an element takes the time of many additions."""
    return may_raise(op) or (op in OPS and not is_exact(op, dtypes.float64))


class Rule(NamedTuple):
    op: str
    param: Any
    inputs: tuple[DType, ...]  # what the first operands are cast to; any others are not needed
    output: DType
    routine: Routine | None  # that computes it on `cpu`, if a single native one does
    suits_numpy: bool  # whether it gives NumPy's answer too


def rule(op: str, types: tuple[OperandType, ...], exponent: float | str | None) -> Rule | None:
    """None where the operands' values matter, or an error is due, which is for `rules.py` to settle."""
    if op == "fabs":
        return rule("abs", types, None) if np.dtype(types[0]).kind == "f" else None
    try:
        inputs, output = OPS[op].signature(types)
    except TypeError:
        return None
    param, kinds = None, {dtypes.kind_of(dtype) for dtype in inputs}
    # NumPy computes small integers in float16, and `rint` of any in floats.
    suits_numpy = output != dtypes.float32 or any(isinstance(kind, np.dtype) and kind.itemsize > 1 for kind in types)
    suits_numpy &= op != "pow" or types[0] != dtypes.bool_  # its `**` and its `power` disagree on the dtype
    if op in ROUNDINGS and np.dtype(types[0]).kind in "biu":
        op, inputs, output, suits_numpy = "cast", (np.dtype(types[0]),), np.dtype(types[0]), op != "round"
    elif exponent in (1, 2, ROOT):
        op, inputs = {1: "cast", 2: "square", ROOT: "sqrt"}[exponent], (output,)
    elif exponent == -1 and kinds == {"f"}:
        loop = None if dtypes.is_half(output) else lowering.routine("reciprocal", (output, output))
        return Rule(op, -1.0, (output,), output, loop, suits_numpy)
    elif exponent is not None and exponent != -1:
        param = float(exponent)
    elif kinds == {"i", "u"} or (op == "pow" and output.kind == "i"):
        return None
    key = op, dtypes.kind_of(inputs[-1])
    by_formula = param is not None or key in lowering.FORMULAS or any(map(dtypes.is_half, (inputs[-1], output)))
    routine = None if by_formula else lowering.routine(op, (*inputs, output))
    suits_numpy &= key not in lowering.UNLIKE_NUMPY
    return Rule(op, param, inputs, output, None if routine and routine.in_python else routine, suits_numpy)


def reduction(name: str) -> tuple[str, list[DType | None]]:
    """The op behind a function such as `mean`, and for each dtype the one that it works in, if that is all it does."""
    wide = [*dtypes.STANDARD, *[dtypes.float32] * len(dtypes.HALVES)]  # the core rounds the results of these
    if name in ("any", "all"):
        return "sum" if name == "any" else "prod", [dtypes.bool_ for _ in wide]
    if name in ("sum", "prod"):
        return name, [dtypes.accumulator(dtype) for dtype in wide]
    if name == "mean":
        return "sum", [None if dtype.kind == "c" else dtypes.inexact(dtype) for dtype in wide]
    return name, [None if dtype.kind == "c" else dtype for dtype in wide]
