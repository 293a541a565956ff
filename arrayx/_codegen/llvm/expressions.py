"""Exact primitives as LLVM instructions on vectors. Each gives the bits of the interpreter's routine for it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType


class Value(NamedTuple):
    """A vector of real numbers or of `i1`. A complex one is a pair of these."""

    name: str
    dtype: DType


Pair = tuple[Value, Value]


def element_type(dtype: DType) -> str:
    """A half type is held as its bits."""
    if dtype.kind == "f" and not dtypes.is_half(dtype):
        return "float" if dtype.itemsize == 4 else "double"
    return "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"


def bits_type(dtype: DType) -> DType:
    return dtypes.SUPPORTED[np.dtype(f"i{dtype.itemsize}")]


class Builder:
    """Appends instructions on vectors of `width` elements."""

    def __init__(self, lines: list[str], declarations: set[str], width: int) -> None:
        self.lines, self.declarations, self.width = lines, declarations, width

    def type_of(self, dtype: DType) -> str:
        return f"<{self.width} x {element_type(dtype)}>"

    def typed(self, x: Value) -> str:
        return f"{self.type_of(x.dtype)} {x.name}"

    def emit(self, instruction: str) -> str:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def constant(self, value: np.generic) -> Value:
        dtype = value.dtype
        if dtypes.kind_of(dtype) == "f":  # as bits, which is exact and covers NaN
            return self.convert("bitcast", self.constant(value.view(bits_type(dtype))), dtype)
        number = int(value) if dtype.kind == "b" else int(value.view(bits_type(dtype)))
        return Value(f"<{', '.join([f'{element_type(dtype)} {number}'] * self.width)}>", dtype)

    def like(self, x: Value, number: float) -> Value:
        return self.constant(np.array([number]).astype(x.dtype)[0])

    def binary(self, instruction: str, x: Value, y: Value) -> Value:
        return Value(self.emit(f"{instruction} {self.typed(x)}, {y.name}"), x.dtype)

    def compare(self, relation: str, x: Value, y: Value) -> Value:
        """`relation` is "eq", "ne", "lt", "le", "gt" or "ge"."""
        if x.dtype.kind == "f":
            instruction = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
        else:
            instruction = "icmp " + ("" if relation in ("eq", "ne") else "s" if x.dtype.kind == "i" else "u") + relation
        return Value(self.binary(instruction, x, y).name, dtypes.bool_)

    def select(self, condition: Value, x: Value, y: Value) -> Value:
        return Value(self.emit(f"select {self.typed(condition)}, {self.typed(x)}, {self.typed(y)}"), x.dtype)

    def convert(self, instruction: str, x: Value, dtype: DType) -> Value:
        return Value(self.emit(f"{instruction} {self.typed(x)} to {self.type_of(dtype)}"), dtype)

    def intrinsic(self, name: str, *args: Value) -> Value:
        dtype = args[0].dtype
        kind, function = self.type_of(dtype), f"@llvm.{name}.v{self.width}f{8 * dtype.itemsize}"
        self.declarations.add(f"declare {kind} {function}({', '.join([kind] * len(args))})")
        return Value(self.emit(f"call {kind} {function}({', '.join(map(self.typed, args))})"), dtype)

    def cast(self, x: Value, dtype: DType) -> Value:
        given, signed = x.dtype, x.dtype.kind == "i"
        if element_type(given) == element_type(dtype):
            return Value(x.name, dtype)
        if dtypes.is_half(given) or dtypes.is_half(dtype):
            return (_cast_float16 if dtypes.float16 in (given, dtype) else _cast_bfloat16)(self, x, dtype)
        if dtype.kind == "b":
            return self.compare("ne", x, self.like(x, 0))
        if given.kind == "f":
            return self.convert("fpext" if dtype.itemsize > given.itemsize else "fptrunc", x, dtype)
        if dtype.kind == "f":
            return self.convert("sitofp" if signed else "uitofp", x, dtype)
        narrows = given.kind != "b" and dtype.itemsize < given.itemsize
        return self.convert("trunc" if narrows else "sext" if signed else "zext", x, dtype)


def _cast_float16(b: Builder, x: Value, dtype: DType) -> Value:
    """To or from float32."""
    halves = f"<{b.width} x half>"
    first, second = ("bitcast", "fpext") if dtype == dtypes.float32 else ("fptrunc", "bitcast")
    between = b.emit(f"{first} {b.typed(x)} to {halves}")
    return Value(b.emit(f"{second} {halves} {between} to {b.type_of(dtype)}"), dtype)


def _cast_bfloat16(b: Builder, x: Value, dtype: DType) -> Value:
    """To or from float32, whose upper half it is. Processors' own instructions flush subnormals."""
    sixteen = b.constant(np.uint32(16))
    if dtype == dtypes.float32:
        return b.convert("bitcast", b.binary("shl", b.convert("zext", x, dtypes.uint32), sixteen), dtype)
    bits = b.convert("bitcast", x, dtypes.uint32)
    odd = b.binary("and", b.binary("lshr", bits, sixteen), b.like(bits, 1))
    nearest = b.binary("add", bits, b.binary("add", odd, b.like(bits, 0x7FFF)))
    rounded = b.select(b.compare("ne", x, x), b.binary("or", bits, b.like(bits, 1 << 22)), nearest)
    return b.convert("trunc", b.binary("lshr", rounded, sixteen), dtype)


def _instruction(name: str) -> Callable[..., Value]:
    return lambda b, x, y: b.binary(name, x, y)


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda b, *args: b.intrinsic(name, *args)


def _comparison(relation: str) -> Callable[..., Value]:
    return lambda b, x, y: b.compare(relation, x, y)


def _extreme(relation: str) -> Callable[..., Value]:
    return lambda b, x, y: b.select(b.binary("or", b.compare(relation, x, y), b.compare("ne", x, x)), x, y)


def _shift(b: Builder, x: Value, count: Value, right: bool) -> Value:
    """A count past the width, or below 0, shifts every bit out."""
    last = b.like(x, 8 * x.dtype.itemsize - 1)
    fits = Value(b.binary("icmp ule", count, last).name, dtypes.bool_)
    if right and x.dtype.kind == "i":
        return b.binary("ashr", x, b.select(fits, count, last))
    return b.select(fits, b.binary("lshr" if right else "shl", x, count), b.like(x, 0))


def _where(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    """The fences keep AVX-512 from computing only the chosen elements, which would hide the errors of the others."""
    if x.dtype in (dtypes.float32, dtypes.float64):
        x, y = b.intrinsic("arithmetic.fence", x), b.intrinsic("arithmetic.fence", y)
    return b.select(condition, x, y)


def _negative(b: Builder, x: Value) -> Value:
    return Value(b.emit(f"fneg {b.typed(x)}"), x.dtype) if x.dtype.kind == "f" else b.binary("sub", b.like(x, 0), x)


def _signbit(b: Builder, x: Value) -> Value:
    bits = b.convert("bitcast", x, bits_type(x.dtype))
    return b.compare("lt", bits, b.like(bits, 0))


def _multiply_complex(b: Builder, x: Pair, y: Pair) -> Pair:
    (p, q), (r, s) = x, y
    return (
        b.binary("fsub", b.binary("fmul", p, r), b.binary("fmul", q, s)),
        b.binary("fadd", b.binary("fmul", p, s), b.binary("fmul", q, r)),
    )


def _each_part(name: str) -> Callable[..., tuple[Value, ...]]:
    return lambda b, x, y: tuple([b.binary(name, *parts) for parts in zip(x, y)])


_RELATIONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}

# The ops, the dtype kinds of their last input, and what builds them.
_ROWS: list[tuple[str, str, Callable[..., object]]] = [
    ("add", "f", _instruction("fadd")),
    ("add", "iu", _instruction("add")),
    ("add", "c", _each_part("fadd")),
    ("subtract", "f", _instruction("fsub")),
    ("subtract", "iu", _instruction("sub")),
    ("subtract", "c", _each_part("fsub")),
    ("multiply", "f", _instruction("fmul")),
    ("multiply", "iu", _instruction("mul")),
    ("multiply", "c", _multiply_complex),
    ("square", "f", lambda b, x: b.binary("fmul", x, x)),
    ("square", "iu", lambda b, x: b.binary("mul", x, x)),
    ("square", "c", lambda b, x: _multiply_complex(b, x, x)),
    ("divide", "f", _instruction("fdiv")),
    ("negative", "iuf", _negative),
    ("negative", "c", lambda b, z: (_negative(b, z[0]), _negative(b, z[1]))),
    ("abs", "f", _intrinsic("fabs")),
    ("abs", "i", lambda b, x: b.select(b.compare("lt", x, b.like(x, 0)), _negative(b, x), x)),
    ("abs", "bu", lambda b, x: x),
    ("sqrt", "f", _intrinsic("sqrt")),
    ("copysign", "f", _intrinsic("copysign")),
    *[(op, "f", _intrinsic(op)) for op in ("floor", "ceil", "trunc")],
    ("round", "f", _intrinsic("roundeven")),
    ("maximum", "iuf", _extreme("gt")),
    ("minimum", "iuf", _extreme("lt")),
    *[(op, "biuf", _comparison(relation)) for op, relation in _RELATIONS.items()],
    ("isnan", "f", lambda b, x: b.compare("ne", x, x)),
    ("isinf", "f", lambda b, x: b.compare("eq", b.intrinsic("fabs", x), b.like(x, np.inf))),
    ("isfinite", "f", lambda b, x: b.compare("lt", b.intrinsic("fabs", x), b.like(x, np.inf))),
    ("signbit", "f", _signbit),
    ("bitwise_and", "biu", _instruction("and")),
    ("bitwise_or", "biu", _instruction("or")),
    ("bitwise_xor", "biu", _instruction("xor")),
    ("logical_and multiply minimum", "b", _instruction("and")),
    ("logical_or add maximum", "b", _instruction("or")),
    ("logical_xor", "b", _instruction("xor")),
    ("bitwise_invert logical_not", "biu", lambda b, x: b.binary("xor", x, b.like(x, -1))),
    ("bitwise_left_shift shift_left", "iu", lambda b, x, count: _shift(b, x, count, right=False)),
    ("bitwise_right_shift shift_right", "iu", lambda b, x, count: _shift(b, x, count, right=True)),
    ("where", "biuf", _where),
    ("where", "c", lambda b, condition, x, y: tuple([_where(b, condition, *parts) for parts in zip(x, y)])),
    ("complex", "f", lambda b, re, im: (re, im)),
    ("real", "c", lambda b, z: z[0]),
    ("imag", "c", lambda b, z: z[1]),
    ("conj", "c", lambda b, z: (z[0], _negative(b, z[1]))),
]
_EXPRESSIONS = {(op, kind): build for ops, kinds, build in _ROWS for op in ops.split() for kind in kinds}
ROUNDINGS = ("floor", "ceil", "trunc", "round")
ORDERINGS = ("less", "less_equal", "greater", "greater_equal", "maximum", "minimum", "isfinite")


def has_expression(op: str, given: DType, dtype: DType) -> bool:
    """`given` is the last input's dtype. The ops that have none keep their routines."""
    if op == "cast":  # processors disagree about floats that do not fit an integer
        return not (given.kind in "fc" and dtype.kind in "iu") and not (given.kind == "c" and dtype.kind == "b")
    return op == "bitcast" or (op, given.kind) in _EXPRESSIONS


def express(b: Builder, op: str, dtype: DType, args: list[Value | Pair]) -> Value | Pair:
    x = args[-1]
    if op == "bitcast":
        assert isinstance(x, Value)
        return b.convert("bitcast", x, dtype)
    if op != "cast":
        return _EXPRESSIONS[op, x.dtype.kind if isinstance(x, Value) else "c"](b, *args)  # type: ignore[return-value]
    part = dtypes.real_of(dtype)
    re = b.cast(x if isinstance(x, Value) else x[0], part)
    if dtype.kind != "c":
        return re
    return re, b.like(re, 0) if isinstance(x, Value) else b.cast(x[1], part)
