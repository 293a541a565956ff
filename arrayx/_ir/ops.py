"""The op table: every elementwise op and reduction that a node can hold."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType

# An operand's type: its dtype, or `int`, `float` or `complex` for a Python scalar.
OperandType = DType | type


class Signature(NamedTuple):
    inputs: tuple[DType, ...]  # what the operands are cast to
    output: DType


class Op:
    def __init__(self, name: str, typing: np.ufunc | Callable[..., tuple[DType, ...]], exact: str = "") -> None:
        self.name = name
        self.typing = typing  # the NumPy ufunc whose type rules the op follows, or a function that gives the signature
        self.exact = exact  # the dtype kinds for which every backend gives the same bits
        self._signatures: dict[tuple[OperandType, ...], Signature] = {}

    def signature(self, types: tuple[OperandType, ...]) -> Signature:
        found = self._signatures.get(types)
        if found is None:
            found = self._signatures[types] = self._resolve(types)
        return found

    def _resolve(self, types: tuple[OperandType, ...]) -> Signature:
        strong = types
        if all(isinstance(t, type) for t in types):
            strong = tuple(dtypes.DEFAULTS[t] for t in types)  # type: ignore[index]
        try:
            if isinstance(self.typing, np.ufunc):
                known, half = dtypes.for_numpy(strong)
                loop = [half if t == np.float16 else t for t in self.typing.resolve_dtypes((*known, None))]
            else:
                loop = [*self.typing(*strong)]
            *inputs, output = (dtypes.SUPPORTED[t] for t in loop)
        except (TypeError, KeyError):
            got = " and ".join(f"a Python {t.__name__}" if isinstance(t, type) else str(t) for t in types)
            raise TypeError(f"{self.name}: expected {self._accepted()}, got {got}; cast with astype") from None
        return Signature(tuple(inputs), output)

    def _accepted(self) -> str:
        letters = "".join(loop[0] for loop in getattr(self.typing, "types", ()))
        if "D" in letters:
            return "a numeric dtype"
        return "a real dtype" if "d" in letters else "dtypes that promote to an integer or bool"


class Custom(NamedTuple):
    """How each backend computes an op that a user defined."""

    numpy: Callable[..., Any]
    cuda: str  # an expression in x0, x1, ..., all of type T
    lax: Callable[..., Any]


def _part(z: DType) -> tuple[DType, ...]:
    return z, dtypes.real_of(z)


def _from_parts(re: OperandType, im: OperandType) -> tuple[DType, ...]:
    part = dtypes.widened(dtypes.promote(re, im))
    return part, part, dtypes.complex_of(part)


def _choice(_: OperandType, x: OperandType, y: OperandType) -> tuple[DType, ...]:
    return dtypes.bool_, *(dtypes.promote(x, y),) * 3


def _logical(*types: OperandType) -> tuple[DType, ...]:
    return (dtypes.bool_,) * (len(types) + 1)


def _same_integer(x: DType) -> tuple[DType, ...]:
    if x.kind not in "iu":
        raise TypeError
    return x, x


def _reinterpreted(kind: str, x: DType) -> tuple[DType, ...]:
    return x, np.dtype(f"{kind}{x.itemsize}")


def _words(*types: OperandType) -> tuple[DType, ...]:
    return (dtypes.uint64,) * (len(types) + 1)


def _keyed(*types: OperandType) -> tuple[DType, ...]:
    return (dtypes.uint64, *(dtypes.float64,) * len(types))


def _floating(*types: OperandType) -> tuple[DType, ...]:
    common = dtypes.promote(*types)
    return (common if dtypes.is_half(common) else dtypes.inexact(common),) * (len(types) + 1)


_SPECIAL = (
    "betainc betaincc digamma erf erfc erfinv expit gammainc gammaincc gammaln hurwitz_zeta i0e i1e "
    "log_ndtr logit ndtr ndtri riemann_zeta stdtr stdtrit"
)
_VARIATES = "binomial_variate gamma_variate poisson_variate"
_LOOPING = f"betainc betaincc gammainc gammaincc hurwitz_zeta riemann_zeta stdtr stdtrit {_VARIATES}"

BITCASTS = ("bitcast_i", "bitcast_u", "bitcast_f")

_ALL, _REAL, _INTEGER = "biufc", "biuf", "biu"

OPS = {
    op.name: op
    for op in [
        Op("abs", np.abs, _REAL),
        Op("acos", np.arccos),
        Op("acosh", np.arccosh),
        Op("add", np.add, _ALL),
        Op("asin", np.arcsin),
        Op("asinh", np.arcsinh),
        Op("atan", np.arctan),
        Op("atan2", np.arctan2),
        Op("atanh", np.arctanh),
        *(Op(name, partial(_reinterpreted, name[-1]), _ALL) for name in BITCASTS),
        Op("bitwise_and", np.bitwise_and, _ALL),
        Op("bitwise_invert", np.invert, _ALL),
        Op("bitwise_left_shift", np.left_shift, _ALL),
        Op("bitwise_or", np.bitwise_or, _ALL),
        Op("bitwise_right_shift", np.right_shift, _ALL),
        Op("bitwise_xor", np.bitwise_xor, _ALL),
        Op("cbrt", np.cbrt),
        Op("ceil", np.ceil, _ALL),
        Op("complex", _from_parts, _ALL),
        Op("conj", np.conj, _ALL),
        Op("copysign", np.copysign, _ALL),
        Op("cos", np.cos),
        Op("cosh", np.cosh),
        Op("divide", np.divide, _REAL),
        Op("equal", np.equal, _ALL),
        Op("exp", np.exp),
        Op("exp2", np.exp2),
        Op("expm1", np.expm1),
        Op("floor", np.floor, _ALL),
        Op("floor_divide", np.floor_divide, _ALL),
        Op("fmod", np.fmod, _ALL),
        Op("greater", np.greater, _ALL),
        Op("greater_equal", np.greater_equal, _ALL),
        Op("hypot", np.hypot),
        Op("imag", _part, _ALL),
        Op("isfinite", np.isfinite, _ALL),
        Op("isinf", np.isinf, _ALL),
        Op("isnan", np.isnan, _ALL),
        Op("less", np.less, _ALL),
        Op("less_equal", np.less_equal, _ALL),
        Op("log", np.log),
        Op("log10", np.log10),
        Op("log1p", np.log1p),
        Op("log2", np.log2),
        Op("logaddexp", np.logaddexp),
        Op("logical_and", _logical, _ALL),
        Op("logical_not", _logical, _ALL),
        Op("logical_or", _logical, _ALL),
        Op("logical_xor", _logical, _ALL),
        Op("maximum", np.maximum, _ALL),
        Op("minimum", np.minimum, _ALL),
        Op("multiply", np.multiply, _REAL),
        Op("negative", np.negative, _ALL),
        Op("nextafter", np.nextafter, _ALL),
        Op("not_equal", np.not_equal, _ALL),
        Op("popcount", _same_integer, _ALL),
        Op("pow", np.power, _INTEGER),
        Op("real", _part, _ALL),
        Op("remainder", np.remainder, _ALL),
        Op("round", np.rint, _ALL),
        Op("sign", np.sign, _REAL),
        Op("signbit", np.signbit, _ALL),
        Op("sin", np.sin),
        Op("sinh", np.sinh),
        Op("sqrt", np.sqrt, _REAL),
        Op("square", np.square, _REAL),
        Op("subtract", np.subtract, _ALL),
        Op("tan", np.tan),
        Op("tanh", np.tanh),
        Op("trunc", np.trunc, _ALL),
        Op("where", _choice, _ALL),
        *(Op(name, _words, _ALL) for name in ("multiply_high", "philox", "threefry")),
        *(Op(name, _keyed) for name in _VARIATES.split()),
        *(Op(name, _floating) for name in _SPECIAL.split()),
    ]
}
CUSTOM: dict[str, Custom] = {}  # users' ops, which have rows in OPS too
ITERATIVE = frozenset(_LOOPING.split())  # those whose formulas loop until they converge

# Each reduction, and the op that combines two of its partial results. The index reductions
# compare values with that op and carry the position along.
REDUCTIONS = {
    "sum": "add",
    "prod": "multiply",
    "max": "maximum",
    "min": "minimum",
    "argmax": "maximum",
    "argmin": "minimum",
    # On `cpu`, in NumPy's orders: a chain along outer axes, and halves along the last ones.
    "chained_sum": "add",
    "chained_max": "maximum",
    "chained_min": "minimum",
    "halved_sum": "add",
}
NUMPY_LOOP = "numpy."  # on `cpu`, this and a ufunc's name make an op that calls its own loop
INDEX_REDUCTIONS = {"argmax": "max", "argmin": "min"}


def identity(reduction: str, dtype: DType) -> Any:
    """The value that leaves a reduction over `dtype` unchanged."""
    if reduction in ("sum", "prod"):
        return dtype.type(reduction == "prod")
    lowest = REDUCTIONS[reduction] == "maximum"
    if dtypes.kind_of(dtype) == "f":
        return dtype.type(-np.inf if lowest else np.inf)
    if dtype.kind == "b":
        return np.bool_(not lowest)
    return dtype.type(np.iinfo(dtype).min if lowest else np.iinfo(dtype).max)


def is_exact(op: str, input_dtype: DType) -> bool:
    """Whether it cannot matter to the result which backend computes this elementwise op."""
    return dtypes.kind_of(input_dtype) in OPS[op].exact if op in OPS else not op.startswith(NUMPY_LOOP)
