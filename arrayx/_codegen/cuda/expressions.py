"""Elementwise ops as CUDA C++ expressions."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType
from arrayx._ir.formulas import SHARED, Formulas, Target, Value
from arrayx._ir.formulas.target import Piece, Round
from arrayx._ir.ops import Custom

_C_TYPES = {  # by name, since bfloat16's library takes long to import
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "Float16",
    "bfloat16": "BFloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "Complex<float>",
    "complex128": "Complex<double>",
}


@cache
def c_type(dtype: DType) -> str:
    return _C_TYPES[dtype.name]


def loaded_type(dtype: DType) -> str:
    return "Flag" if dtype.kind == "b" else c_type(dtype)


# CUDA's math library has these under the same name, overloaded for float and double.
_FUNCTIONS = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "ceil",
    "copysign",
    "cos",
    "cosh",
    "exp",
    "exp2",
    "expm1",
    "floor",
    "fmod",
    "hypot",
    "log",
    "log10",
    "log1p",
    "log2",
    "nextafter",
    "pow",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "trunc",
]

# The functions of guarded.cuh and halves.cuh, which take whole packs.
_ON_FLOAT32 = {op: f"guarded<{op.title()}>" for op in ("cos", "divide", "sin", "sqrt")}
_ON_HALVES = {
    **{op: f"paired_{op}" for op in ("add", "subtract", "multiply", "equal", "not_equal")},
    **{op: f"paired_{op}" for op in ("less", "less_equal", "greater", "greater_equal")},
    **{op: f"rounded<Half{op.title()}>" for op in ("acos", "asin", "cos", "exp", "log", "sin", "sqrt")},
    "abs": "magnitude",
    "divide": "divided",
    "negative": "negated",
    "square": "squared",
    "where": "chosen",
}
_TO_HALVES = {dtypes.bool_: "ones_where", dtypes.float32: "narrowed"}

_EXPRESSIONS = {
    "abs": "fabs({0})",
    "add": "{0} + {1}",
    "bitcast": "bitcast<{type}>({0})",
    "bitwise_and": "{0} & {1}",
    "bitwise_invert": "~{0}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "cast": "({type}){0}",
    "complex": "{{{0}, {1}}}",
    "divide": "{0} / {1}",
    "equal": "{0} == {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "imag": "{0}.im",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "multiply": "{0} * {1}",
    "negative": "-{0}",
    "not_equal": "{0} != {1}",
    "popcount": "__popcll({0})",
    "real": "{0}.re",
    "round": "rint({0})",
    "shift_right": "{0} >> {1}",
    "subtract": "{0} - {1}",
    "truncated_divide": "{0} / {1}",
    "truncated_remainder": "{0} % {1}",
    "where": "{0} ? {1} : {2}",
}

# Signed overflow is undefined in C++, so integers wrap by way of an unsigned type.
_WRAPPING = {
    "add": "({unsigned}){0} + ({unsigned}){1}",
    "multiply": "({unsigned}){0} * ({unsigned}){1}",
    "negative": "0 - ({unsigned}){0}",
    "shift_left": "({unsigned}){0} << {1}",
    "subtract": "({unsigned}){0} - ({unsigned}){1}",
}


def pack_function(op: str, dtype: DType, operand: DType, by_scalar: bool = False) -> str | None:
    """What computes the op for a whole pack, if that beats one element at a time. `operand` is its last one's dtype."""
    if op == "divide" and by_scalar and dtypes.is_half(dtype):
        return "scaled_down"
    if op == "cast":
        return f"{_TO_HALVES[operand]}<{c_type(dtype)}>" if dtypes.is_half(dtype) and operand in _TO_HALVES else None
    return _ON_HALVES.get(op) if dtypes.is_half(operand) else _ON_FLOAT32.get(op) if operand == dtypes.float32 else None


class CudaTarget(Target):
    """Appends one declaration for each op to `lines`."""

    formulas = Formulas({key: formula for key, formula in SHARED.items() if key != ("copysign", "f")})

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._count = 0

    def name(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def declare(self, dtype: DType, expression: str) -> str:
        name = self.name()
        self.lines.append(f"const {c_type(dtype)} {name} = {expression};")
        return name

    def literal(self, value: np.generic) -> str:
        dtype = value.dtype
        if dtype.kind == "c":
            return f"{c_type(dtype)}{{{self.literal(value.real)}, {self.literal(value.imag)}}}"
        # Written as bits, which is exact and covers NaN and the infinities.
        unsigned = np.dtype(f"u{dtype.itemsize}")
        bits = f"({c_type(unsigned)}){int(value.view(unsigned)):#x}ULL"
        return f"bitcast<{c_type(dtype)}>({bits})" if dtype.kind == "f" else f"(({c_type(dtype)}){bits})"

    def instruction(self, op: str, dtype: DType, args: list[Value], param: Any) -> Value:
        if pack_function(op, dtype, args[-1].dtype):  # so that an element has the same bits alone as in a pack
            return Value(self, self.primitive(op, dtype, *args), dtype)
        return super().instruction(op, dtype, args, param)

    def primitive(self, op: str, dtype: DType, *args: Value) -> str:
        names = [arg.handle for arg in args]
        if function := pack_function(op, dtype, args[-1].dtype):
            packs = ", ".join(f"Pack<{c_type(arg.dtype)}, 1>{{{arg.handle}}}" for arg in args)
            return self.declare(dtype, f"{function}({packs}).v[0]")
        if op in _FUNCTIONS:
            return self.declare(dtype, f"{op}({', '.join(names)})")
        if op == "bitwise_invert" and dtype.kind == "b":
            template = "!{0}"
        elif op in _WRAPPING and dtype.kind in "iu":
            template = _WRAPPING[op]
        else:
            template = _EXPRESSIONS[op]
        unsigned = "unsigned long long" if dtype.itemsize == 8 else "unsigned int"
        return self.declare(dtype, template.format(*names, type=c_type(dtype), unsigned=unsigned))

    def custom(self, op: Custom, dtype: DType, *args: Value) -> str:
        # A lambda keeps the user's names and the kernel's apart.
        params = ", ".join(f"const {c_type(dtype)} x{k}" for k in range(len(args)))
        body = f"typedef {c_type(dtype)} T; return T({op.cuda});"
        return self.declare(dtype, f"[]({params}) {{ {body} }}({', '.join(arg.handle for arg in args)})")

    def _variable(self, start: Value) -> Value:
        name = self.name()
        self.lines.append(f"{c_type(start.dtype)} {name} = {start.handle};")
        return Value(self, name, start.dtype)

    def piecewise(self, args: Sequence[Value], *cases: tuple[Value, Piece], otherwise: Piece) -> Value:
        result = self._variable(self.constant(0, dtypes.float64))
        heads = [f"{'} else ' * bool(k)}if ({condition.handle}) {{" for k, (condition, _) in enumerate(cases)]
        for head, piece in zip([*heads, "} else {"], [*(piece for _, piece in cases), otherwise], strict=True):
            self.lines.append(head)
            self.lines.append(f"{result.handle} = {self.piece(piece, args).handle};")
        self.lines.append("}")
        return result

    def loop(self, advance: Round, state: Sequence[Value], most: int) -> Sequence[Value]:
        variables = [self._variable(value) for value in state]
        number = self._variable(self.constant(1, dtypes.float64))
        self.lines += ["#pragma unroll 1", f"for (; {number.handle} <= {most}; ++{number.handle}) {{"]
        going, following = advance(number, *variables)
        # Copied first, since one variable's next value may be another's present one.
        copies = [self.declare(value.dtype, value.handle) for value in following]
        self.lines += [f"{variable.handle} = {copy};" for variable, copy in zip(variables, copies, strict=True)]
        self.lines += [f"if (!{going.handle}) break;", "}"]
        return variables
