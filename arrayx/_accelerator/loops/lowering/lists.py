"""The items of lists and tuples. Every index is checked against the length that the list has just then."""

from arrayx._accelerator.loops.lowering.builder import NEWS, Builder, Operand
from arrayx._accelerator.loops.lowering.objects import class_of
from arrayx._accelerator.loops.lowering.values import FLOAT, FLOAT64, INT, Number, Reference, number
from arrayx._accelerator.loops.lowering.views import offset_of
from arrayx._accelerator.loops.machine import OFFSETS, Cell, type_of_kind


def is_list(builder: Builder, sequence: Reference) -> str:
    """On the guard that it is else a tuple."""
    kind = class_of(builder, sequence)
    holds = builder.compare("eq", kind, builder.address(id(list)))
    builder.guard(builder.either(holds, builder.compare("eq", kind, builder.address(id(tuple)))))
    return holds


def length_of(builder: Builder, sequence: Reference) -> str:
    is_list(builder, sequence)
    return builder.load("i64", sequence.address, "length")


def item_of(builder: Builder, sequence: Reference, index: Operand) -> str:
    """The address of the item's object, which the list alone may be keeping alive."""
    offset = offset_of(builder, index, length_of(builder, sequence), 8)
    inline = builder.integer("add", sequence.address, OFFSETS["tuple_items"])
    items = builder.select(is_list(builder, sequence), builder.load("i64", sequence.address, "list_items"), inline)
    return builder.load("i64", builder.integer("add", items, offset))


def has_held_numbers(cell: Cell) -> bool:
    """Only floats, or only Python's ints."""
    kinds, dtypes, _ = cell.history()
    return bool(kinds) and not dtypes and (set(kinds) <= {FLOAT, FLOAT64} or set(kinds) == {INT})


def as_number(builder: Builder, item: Operand, cell: Cell) -> Number:
    """On the guard that the object is like those that the cell has held."""
    kinds = cell.history()[0]
    blame, builder.blame = builder.blame, NEWS
    found = _as_int(builder, item) if INT in kinds else _as_float(builder, item, kinds)
    builder.blame, found.origin = blame, builder.pinned(item)
    return found


def _as_int(builder: Builder, item: Operand) -> Number:
    bits = builder.emit(f"call i64 {builder.routine('whole_number')}(i64 {item}) strictfp")
    builder.guard(builder.negate(builder.compare("eq", bits, -1 << 63)))
    return number(INT, bits)


def _as_float(builder: Builder, item: Operand, kinds: list[int]) -> Number:
    """One of Python's that is NaN must keep its object."""
    found = builder.load("i64", item, "type")
    types = [float if kind == FLOAT else type_of_kind(kind).type for kind in kinds]
    first, last = [builder.compare("eq", found, builder.address(id(types[k]))) for k in (0, -1)]
    builder.guard(builder.either(first, last))
    bits, kind = builder.load("double", item, "number"), builder.select(first, kinds[0], kinds[-1])
    builder.guard(builder.either(builder.compare("eq", kind, FLOAT64), builder.pure(f"fcmp ord double {bits}, 0.0")))
    return Number(frozenset(kinds), kind, bits)
