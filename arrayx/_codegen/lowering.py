"""A nest's instructions as primitives that `cpu` has a routine for. Both of its tiers start from these."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy._core import umath

from arrayx._ir import dtypes, float_errors
from arrayx._ir.dtypes import DType
from arrayx._ir.formulas import BEYOND_NUMPY, SHARED, Formulas, Target, Value
from arrayx._ir.formulas.target import Piece
from arrayx._ir.ops import BITCASTS, CUSTOM, INDEX_REDUCTIONS, ITERATIVE, NUMPY_LOOP, OPS, REDUCTIONS
from arrayx._ir.program import Instr
from arrayx._runtime.host import interpreter, numpy_formulas
from arrayx._runtime.host.interpreter import Routine

# Where NumPy departs from the standard's special cases, or loses digits near zero.
_REPLACED = [(op, "c") for op in ("expm1", "log1p", "sign", "tanh", "tan")]
UNLIKE_NUMPY = {*_REPLACED, ("floor_divide", "f")}
_LACKING = [("popcount", "i"), *((op, kind) for op in ("real", "imag", "fixed_pow") for kind in "biuf")]

FORMULAS = Formulas({key: formula for key, formula in SHARED.items() if key in [*_REPLACED, *_LACKING, ("cbrt", "f")]})
FORMULAS |= {key: formula for key, formula in SHARED.items() if key[0] in BITCASTS or key[1] == "h"}
FORMULAS |= {key: formula for key, formula in BEYOND_NUMPY.items() if key[0] not in ITERATIVE}


@FORMULAS("floor_divide", "f")
def _floor_divide(m: Target, x: Value, y: Value) -> Value:
    # NumPy follows Python for infinities; the standard prefers the true quotient.
    return m.where(m.isinf(x) | m.isinf(y), x / y, m.native("floor_divide", x, y))


if interpreter.own("hypot", dtypes.float64):  # which is quicker than NumPy's magnitude
    FORMULAS("abs", "c")(lambda m, z: m.hypot(m.real(z), m.imag(z)))


UFUNCS: dict[str, Any] = {
    **{name: op.typing for name, op in OPS.items() if isinstance(op.typing, np.ufunc)},
    **{name: getattr(np, name) for name in OPS if name.startswith("logical_")},
    "reciprocal": np.reciprocal,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}


def runs_in_python(op: str) -> bool:
    """A user's op, or one whose formula loops until it converges."""
    return op in CUSTOM or op in ITERATIVE


@lru_cache(maxsize=4096)
def routine(op: str, types: tuple[DType, ...]) -> Routine:
    """What computes a primitive. `types` are its inputs' and then its output's."""
    return _routine(op, types).blamed_on(suspects(op, types[-2], types[-1]))


def suspects(op: str, given: DType, dtype: DType) -> float_errors.Suspects:
    """Of the casts, only one to a signed integer or a narrower float is sure to raise no flag without cause."""
    is_checked = given.kind == "f" and given != dtype and (dtype.kind == "i" or dtype == dtypes.float32)
    return float_errors.suspects("" if op == "cast" and not is_checked else op)


def _routine(op: str, types: tuple[DType, ...]) -> Routine:
    if op in ("cast", "bitcast"):
        return interpreter.cast(types[op == "bitcast"], types[1])
    if op.startswith(NUMPY_LOOP):
        if loop := interpreter.of_ufunc(getattr(umath, op.removeprefix(NUMPY_LOOP)), types):
            return loop
        raise TypeError(f"{op} does not give out its loop for {types[0]}")
    if runs_in_python(op):
        function = CUSTOM[op].numpy if op in CUSTOM else partial(numpy_formulas.run, BEYOND_NUMPY[op, "f"])
        return interpreter.of_python(function, types)
    return (
        interpreter.own(op, types[-2])
        or interpreter.of_ufunc(UFUNCS[op], types)
        or interpreter.of_python(UFUNCS[op], types)
    )


class _Primitives(Target):
    """Its handles are positions in `body`. A "constant" has its bytes as its `param`."""

    formulas = FORMULAS

    def __init__(self) -> None:
        self.body: dict[Instr, int] = {}

    def append(self, instr: Instr) -> int:
        return self.body.setdefault(instr, len(self.body))

    def literal(self, value: np.generic) -> int:
        return self.append(Instr("constant", dtypes.SUPPORTED[value.dtype], (), value.tobytes()))

    def primitive(self, op: str, dtype: DType, *args: Value) -> int:
        return self.append(Instr(op, dtype, tuple([arg.handle for arg in args])))

    def native_cast(self, x: Value, dtype: DType) -> Value:
        return Value(self, self.primitive("cast", dtype, x), dtype)

    def instruction(self, op: str, dtype: DType, args: list[Value], param: Any) -> Value:
        if op.startswith(NUMPY_LOOP) or (runs_in_python(op) and not dtypes.is_half(dtype)):
            return Value(self, self.primitive(op, dtype, *args), dtype)
        return super().instruction(op, dtype, args, param)

    def piecewise(self, args: Sequence[Value], *cases: tuple[Value, Piece], otherwise: Piece) -> Value:
        result = self.piece(otherwise, args)
        for condition, piece in reversed(cases):
            result = self.where(condition, self.piece(piece, args), result)
        return result


def lower(body: tuple[Instr, ...], results: tuple[int, ...]) -> tuple[list[Instr], list[int]]:
    """Loads, scalars, iotas and reductions stay as they are. What no result needs is left out."""
    m = _Primitives()
    values: list[Value] = []
    for op, dtype, args, param in body:
        inputs = [values[arg] for arg in args]
        if op in INDEX_REDUCTIONS and inputs[0].dtype == dtypes.bool_:  # they compare bytes, and any but 0 is true
            inputs = [Value(m, m.primitive("cast", dtypes.bool_, *inputs), dtypes.bool_)]
        if not args or op in REDUCTIONS:
            values.append(Value(m, m.append(Instr(op, dtype, tuple([x.handle for x in inputs]), param)), dtype))
        else:
            values.append(m.instruction(op, dtype, inputs, param))
    lowered, needed = list(m.body), {values[result].handle for result in results}
    for position in reversed(range(len(lowered))):
        if position in needed:
            needed.update(lowered[position].args)
    places = {position: k for k, position in enumerate(sorted(needed))}
    kept = [lowered[k]._replace(args=tuple([places[arg] for arg in lowered[k].args])) for k in places]
    return kept, [places[values[result].handle] for result in results]
