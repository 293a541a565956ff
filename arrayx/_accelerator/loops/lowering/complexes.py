"""Arithmetic on numbers that may be complex, by the formulas of `machine/complexes.pxi`."""

from arrayx._accelerator.loops.lowering import numbers
from arrayx._accelerator.loops.lowering.builder import Builder, Operand, double
from arrayx._accelerator.loops.lowering.values import (
    COMPLEX,
    COMPLEX128,
    COMPLEXES,
    FLOAT,
    FLOAT64,
    INT,
    Complex,
    Kinds,
    Number,
    Scalar,
    share_registers,
)
from arrayx._accelerator.loops.machine import HAS_PLAIN_FORMULAS, MIXES_MODES, OFFSETS

Parts = tuple[Operand, Operand]

_ZERO = double(0)
_REAL_KINDS = {COMPLEX: FLOAT, COMPLEX128: FLOAT64}


def _is_complex(builder: Builder, kinds: Kinds, kind: Operand) -> str:
    return "true" if kinds <= COMPLEXES else builder.compare("slt", COMPLEX - 1, kind)


def from_cell(builder: Builder, kinds: Kinds, kind: Operand, place: Operand) -> Complex:
    """`place` has the cell's bits, which for a complex number are the address of its object."""
    is_complex = _is_complex(builder, kinds, kind)
    parts = builder.select(is_complex, builder.integer("add", builder.load("i64", place), OFFSETS["number"]), place)
    real = numbers.from_cell(builder, kinds - COMPLEXES | {FLOAT}, kind, builder.load("i64", parts)).bits
    return Complex(kinds, kind, real, builder.select(is_complex, builder.load("double", parts, 8), _ZERO, "double"))


def _product(builder: Builder, a: Parts, b: Parts) -> Parts:
    rr, ri, ir, ii = [builder.floating("fmul", "double", x, y) for x in a for y in b]
    return builder.floating("fsub", "double", rr, ii), builder.floating("fadd", "double", ri, ir)


def _is_zero(builder: Builder, x: Operand) -> str:
    return builder.pure(f"fcmp oeq double {x}, 0.0")


def _square(builder: Builder, a: Scalar) -> Parts:
    product = _product(builder, (a.bits, a.imag), (a.bits, a.imag))
    pythons = _product(builder, (double(1), _ZERO), product) if a.kinds != {COMPLEX128} else product
    if COMPLEX128 not in a.kinds:
        return pythons
    is_zero = builder.both(_is_zero(builder, a.bits), _is_zero(builder, a.imag))
    numpys = [builder.select(is_zero, _ZERO, part, "double") for part in product]
    is_numpys = builder.compare("eq", a.kind, COMPLEX128)
    real, imag = [builder.select(is_numpys, *pair, "double") for pair in zip(numpys, pythons)]
    return real, imag


def operate(builder: Builder, operation: str, a: Scalar, b: Scalar) -> Complex | None:
    is_square = operation == "pow" and (b.kind, b.bits) == (INT, 2) and a.kinds <= COMPLEXES | {INT}
    if not (is_square or operation in ("add", "sub", "mul")) or not share_registers(a.kinds | b.kinds):
        return None
    b = a if is_square else b
    results = numbers.results_of("mul" if is_square else operation, a.kinds, b.kinds)
    if 0 in (kinds := frozenset(results.values())):
        return None
    x, y = (numbers.as_double(builder, a), a.imag), (numbers.as_double(builder, b), b.imag)
    real: Operand
    imag: Operand
    if operation in ("add", "sub"):
        real, imag = [builder.floating(f"f{operation}", "double", *pair) for pair in zip(x, y)]
    else:
        real, imag = _square(builder, a) if is_square else _product(builder, x, y)
    builder.guard(builder.both(numbers.is_below(builder, real), numbers.is_below(builder, imag)))
    if MIXES_MODES and not is_square and not a.kinds | b.kinds <= COMPLEXES:
        sides = [_is_complex(builder, side.kinds, side.kind) for side in (a, b)]
        has_zero = builder.either(_is_zero(builder, real), _is_zero(builder, imag))
        builder.guard(builder.either(builder.pure(f"icmp eq i1 {sides[0]}, {sides[1]}"), builder.negate(has_zero)))
    kind = numbers.kind_of_result(builder, results, a, b)
    imag = builder.select(_is_complex(builder, kinds, kind), imag, _ZERO, "double")
    return Complex(kinds, kind, numbers.as_whole(builder, kind, real) if INT in kinds else real, imag)


def part_of(builder: Builder, name: str, a: Complex) -> Number | None:
    """Its "real", its "imag" or its "abs"."""
    if name not in ("real", "imag", "abs") or not HAS_PLAIN_FORMULAS:
        return None
    kind, bits = a.kind, a.imag if name == "imag" else a.bits
    for own in sorted(a.kinds & COMPLEXES):
        kind = builder.select(builder.compare("eq", a.kind, own), _REAL_KINDS[own], kind)
    if name == "abs":
        bits = builder.emit(f"call double {builder.routine('hypot')}(double {a.bits}, double {a.imag}) strictfp")
        builder.guard(numbers.is_below(builder, bits))
    return Number(frozenset([_REAL_KINDS.get(own, own) for own in a.kinds]), kind, bits)
