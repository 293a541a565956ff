"""Arithmetic on numbers. The machine says what type comes out. A function returns None for what it leaves to that."""

from functools import cache
from itertools import product

from arrayx._accelerator.loops.lowering.builder import Builder, Operand, double
from arrayx._accelerator.loops.lowering.values import (
    BOOL,
    DOUBLES,
    DTYPES,
    EXACT,
    FLOAT,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INT,
    NUMPY_BOOL,
    Kinds,
    Number,
    Scalar,
    bounds_of,
    number,
    share_registers,
)
from arrayx._accelerator.loops.machine import OPERATIONS, result_kind

ON_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
COMPARISONS = {
    "eq": ("eq", "oeq"),
    "ne": ("ne", "une"),
    **{name: (f"s{name}", f"o{name}") for name in ("lt", "le", "gt", "ge")},
}


def as_double(builder: Builder, a: Scalar) -> Operand:
    if a.is_double:
        return a.bits
    builder.guard(builder.is_within(a.bits, -EXACT, EXACT))
    return double(a.bits) if isinstance(a.bits, int) else builder.pure(f"sitofp i64 {a.bits} to double")


def as_single(builder: Builder, a: Operand) -> str:
    return builder.floating("fptrunc", "double", a, result="float")


def widened(builder: Builder, single: str) -> str:
    return builder.pure(f"fpext float {single} to double")


def bits_among(builder: Builder, a: Scalar, kinds: Kinds) -> Operand:
    """As a number of any of `kinds` has them."""
    return as_double(builder, a) if kinds & DOUBLES else a.bits


def bits_in_cell(builder: Builder, a: Scalar) -> Operand:
    if not a.is_double:
        return a.bits
    bits = builder.pure(f"bitcast double {a.bits} to i64")
    if INT not in a.kinds:
        return bits
    is_int = builder.compare("eq", a.kind, INT)
    whole = builder.select(is_int, a.bits, double(0), "double")
    return builder.select(is_int, builder.intrinsic("fptosi.sat.i64.f64", "i64", f"double {whole}"), bits)


def from_cell(builder: Builder, kinds: Kinds, kind: Operand, bits: Operand) -> Number:
    if not kinds & FLOATS:
        return Number(kinds, kind, bits)
    value: Operand = builder.pure(f"bitcast i64 {bits} to double")
    if INT in kinds:
        is_int = builder.compare("eq", kind, INT)
        value = builder.select(
            is_int, as_double(builder, number(INT, builder.select(is_int, bits, 0))), value, "double"
        )
    return Number(kinds, kind, value)


def truth(builder: Builder, a: Number) -> str:
    if a.is_double:
        return builder.pure(f"fcmp une double {a.bits}, 0.0")
    return builder.negate(builder.compare("eq", a.bits, 0))


def from_truth(builder: Builder, holds: str) -> Operand:
    return {"true": 1, "false": 0}[holds] if holds[0] != "%" else builder.pure(f"zext i1 {holds} to i64")


@cache
def results_of(operation: str, first: Kinds, second: Kinds) -> dict[tuple[int, int], int]:
    return {pair: result_kind(operation, *pair) for pair in product(sorted(first), sorted(second))}


def operate(builder: Builder, operation: str, a: Number, b: Number) -> Number | None:
    results = results_of(operation, a.kinds, b.kinds)
    kinds, has_float = frozenset(results.values()), a.is_double or b.is_double
    is_single = {FLOAT32 in pair and FLOAT64 not in pair for pair in results}
    if 0 in kinds or len(is_single) > 1:
        return None
    bits: Operand | None
    if operation in COMPARISONS and not has_float:
        bits = from_truth(builder, builder.compare(COMPARISONS[operation][0], a.bits, b.bits))
    elif operation in COMPARISONS or (operation in ON_FLOATS and kinds & FLOATS and share_registers(kinds)):
        _guard_operands(builder, a, b)
        bits = _on_floats(builder, operation, a, b, is_single=True in is_single, may_raise=FLOAT in kinds)
    elif operation in ("floordiv", "mod", "pow") and kinds & FLOATS and share_registers(kinds):
        bits = _by_routine(builder, operation, a, b, may_be_int=INT in kinds)
    else:
        bits = None if has_float else _on_integers(builder, operation, a, b, kinds)
    if bits is None:
        return None
    kind = kind_of_result(builder, results, a, b)
    return Number(kinds, kind, as_whole(builder, kind, bits) if kinds & FLOATS and INT in kinds else bits)


def kind_of_result(builder: Builder, results: dict[tuple[int, int], int], a: Scalar, b: Scalar) -> Operand:
    usual = max(sorted({*results.values()}), key=[*results.values()].count)
    kind: Operand = usual
    for (first, second), other in results.items():
        if other != usual:
            is_pair = builder.both(builder.compare("eq", a.kind, first), builder.compare("eq", b.kind, second))
            kind = builder.select(is_pair, other, kind)
    return kind


def as_whole(builder: Builder, kind: Operand, x: Operand) -> Operand:
    """A double that may stand for an int. That must be exact, and has no negative zero."""
    is_int = builder.compare("eq", kind, INT)
    builder.guard(builder.either(builder.negate(is_int), is_below(builder, x, double(EXACT))))
    return builder.floating("fadd", "double", x, builder.select(is_int, double(0.0), double(-0.0), "double"))


def _by_routine(builder: Builder, operation: str, a: Number, b: Number, *, may_be_int: bool) -> Operand:
    x, y = as_double(builder, a), as_double(builder, b)
    if may_be_int and operation == "pow":  # an int to a negative power is a float
        builder.guard(builder.pure(f"fcmp oge double {y}, 0.0"))
    args = f"i64 {OPERATIONS.index(operation)}, double {x}, double {y}"
    result = builder.pure(f"call double {builder.routine('on_doubles')}({args}) strictfp")
    builder.guard(builder.pure(f"fcmp ord double {result}, 0.0"))
    return result


def _guard_operands(builder: Builder, a: Number, b: Number) -> None:
    """One of Python's ints must fit the type of one of NumPy's that it meets."""
    for own, other in (a, b), (b, a):
        if INT in own.kinds and bounds_of(other.kinds) != bounds_of(frozenset()):
            whole = builder.select(builder.compare("eq", own.kind, INT), bits_in_cell(builder, own), 0)
            builder.guard(builder.is_within(whole, *bounds_of(other.kinds)))


def _on_floats(builder: Builder, operation: str, a: Number, b: Number, *, is_single: bool, may_raise: bool) -> Operand:
    x, y, kind = as_double(builder, a), as_double(builder, b), "float" if is_single else "double"
    if operation == "truediv" and may_raise:
        builder.guard(builder.pure(f"fcmp une double {y}, 0.0"))
    if is_single:
        x, y = as_single(builder, x), as_single(builder, y)
    if operation in COMPARISONS:
        return from_truth(builder, builder.pure(f"fcmp {COMPARISONS[operation][1]} {kind} {x}, {y}"))
    result = builder.floating(ON_FLOATS[operation], kind, x, y)
    return widened(builder, result) if is_single else result


def checked(builder: Builder, operation: str, x: Operand, y: Operand) -> Operand:
    if isinstance(x, int) and isinstance(y, int) and max(abs(x), abs(y)) < 1 << 31:
        return builder.integer(operation, x, y)
    pair = builder.intrinsic(f"s{operation}.with.overflow.i64", "{i64, i1}", f"i64 {x}", f"i64 {y}")
    builder.guard(builder.negate(builder.pure(f"extractvalue {{i64, i1}} {pair}, 1")))
    return builder.pure(f"extractvalue {{i64, i1}} {pair}, 0")


def _on_integers(builder: Builder, operation: str, a: Number, b: Number, kinds: Kinds) -> Operand | None:
    x, y = a.bits, b.bits
    if operation == "pow" and not (isinstance(y, int) and 0 < y < 8):
        return None
    _guard_operands(builder, a, b)
    if operation in ("add", "sub", "mul"):
        result = checked(builder, operation, x, y)
    elif operation == "pow":
        result = x
        for _ in range(int(y) - 1):
            result = checked(builder, "mul", result, x)
    elif operation in ("floordiv", "mod"):
        builder.guard(builder.compare("slt", 0, y))
        rest = builder.integer("srem", x, y)
        is_below = builder.integer("ashr", rest, 63)
        if operation == "mod":
            result = builder.integer("add", rest, builder.integer("and", is_below, y))
        else:
            result = builder.integer("add", builder.integer("sdiv", x, y), is_below)
    elif operation in ("lshift", "rshift"):
        builder.guard(builder.is_within(y, 0, 62))
        if operation == "rshift":
            result = builder.integer("ashr", x, y)
        else:
            result = checked(builder, "mul", x, builder.integer("shl", 1, y))
    else:
        result = builder.integer(operation, x, y)
    builder.guard(builder.is_within(result, *bounds_of(kinds)))
    return result


def unary(builder: Builder, operation: str, a: Number) -> Number | None:
    if a.is_double and operation != "invert":
        if operation != "neg":
            return Number(a.kinds, a.kind, _magnitude(builder, a.bits)) if operation == "abs" else a
        result: Operand = builder.pure(f"fneg double {a.bits}")
        return Number(a.kinds, a.kind, as_whole(builder, a.kind, result) if INT in a.kinds else result)
    if operation == "invert":
        return number(INT, builder.integer("xor", a.bits, -1)) if a.kinds == {INT} else None
    if not a.is_index or operation == "pos":
        return None
    result = checked(builder, "sub", 0, a.bits)
    if operation == "abs":
        result = builder.select(builder.compare("slt", a.bits, 0), result, a.bits)
    builder.guard(builder.is_within(result, *bounds_of(a.kinds)))
    return Number(a.kinds, a.kind, result)


def _magnitude(builder: Builder, x: Operand) -> str:
    return builder.intrinsic("fabs.f64", "double", f"double {x}")


def is_below(builder: Builder, x: Operand, limit: str = double(float("inf"))) -> str:
    return builder.pure(f"fcmp olt double {_magnitude(builder, x)}, {limit}")


def extreme(builder: Builder, operation: str, numbers: list[Number]) -> Number | None:
    """Python's `min` for "lt" and its `max` for "gt"."""
    best, *others = numbers
    for other in others:
        kinds = best.kinds | other.kinds
        if not share_registers(kinds) or (wins := operate(builder, operation, other, best)) is None:
            return None
        holds, x, y = truth(builder, wins), bits_among(builder, other, kinds), bits_among(builder, best, kinds)
        bits = builder.select(holds, x, y, "double" if kinds & FLOATS else "i64")
        origins = other.origin, best.origin
        origin = builder.optional(f"select i1 {holds}, i64 {origins[0]}, i64 {origins[1]}") if any(origins) else 0
        best = Number(kinds, builder.select(holds, other.kind, best.kind), bits, origin)
    return best


def to_int(builder: Builder, a: Number) -> Number:
    if not a.is_double:
        return a if a.kinds == {INT} else number(INT, a.bits)
    builder.guard(is_below(builder, a.bits, double(1e18)))
    return number(INT, builder.pure(f"fptosi double {a.bits} to i64"))


def of_math(builder: Builder, name: str, a: Number) -> Number:
    """`math` raises where C gives no finite result."""
    x = as_double(builder, a)
    if name in ("sqrt", "fabs"):
        result = builder.floating("sqrt", "double", x) if name == "sqrt" else _magnitude(builder, x)
    else:
        result = builder.emit(f"call double {builder.routine(name)}(double {x}) strictfp")
    builder.guard(is_below(builder, result))
    return number(FLOAT, result)


def of_floats(builder: Builder, function: Operand, args: list[Number]) -> Number:
    """By the function's own object."""
    given = [as_double(builder, arg) for arg in args] + [double(0)] * (3 - len(args))
    listed = ", ".join([f"i64 {function}, i64 {len(args)}", *[f"double {x}" for x in given]])
    result = builder.emit(f"call double {builder.routine('apply_to_floats')}({listed}) strictfp")
    builder.guard(builder.pure(f"fcmp ord double {result}, 0.0"))
    return number(FLOAT, result)


def of_ufunc(builder: Builder, name: str, a: Number) -> Number | None:
    """Those that are exact."""
    if name == "sqrt" and a.kinds <= {INT, FLOAT, FLOAT64}:
        return number(FLOAT64, builder.floating("sqrt", "double", as_double(builder, a)))
    if name == "absolute" and a.kinds <= {FLOAT, FLOAT64}:
        return number(FLOAT64, _magnitude(builder, a.bits))
    return None


def negation(builder: Builder, a: Number) -> Number:
    return number(BOOL, from_truth(builder, builder.negate(truth(builder, a))))


def as_element(builder: Builder, a: Number, kind: int) -> Operand | None:
    """What is stored for it in an array whose elements are of `kind`."""
    if kind == FLOAT64:
        return as_double(builder, a)
    if kind == FLOAT32:
        return as_single(builder, as_double(builder, a))
    if not kind or (a.is_double and kind == NUMPY_BOOL):
        return None
    if kind == NUMPY_BOOL:
        return builder.pure(f"zext i1 {truth(builder, a)} to i8")
    a = to_int(builder, a)
    builder.guard(builder.is_within(a.bits, *bounds_of(frozenset([kind]))))
    width = 8 * DTYPES[kind >> 4].itemsize
    return a.bits if width == 64 else builder.pure(f"trunc i64 {a.bits} to i{width}")
