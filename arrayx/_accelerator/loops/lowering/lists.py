"""Reading the items of lists and tuples. Every index is checked against the length that the list has just then."""

from arrayx._accelerator.loops.lowering.builder import NEWS, Builder, Operand
from arrayx._accelerator.loops.lowering.values import FLOAT, FLOAT64, Number, Reference
from arrayx._accelerator.loops.lowering.views import offset_of
from arrayx._accelerator.loops.machine import OFFSETS, Cell, type_of_kind


def _is_list(builder: Builder, sequence: Reference) -> str:
    kind = builder.pure(f"load i64, ptr {builder.pointer(sequence.address, 'type')}")  # which it cannot change
    is_list = builder.compare("eq", kind, builder.address(id(list)))
    builder.guard(builder.either(is_list, builder.compare("eq", kind, builder.address(id(tuple)))))
    return is_list


def length_of(builder: Builder, sequence: Reference) -> str:
    _is_list(builder, sequence)
    return builder.load("i64", sequence.address, "length")


def item_of(builder: Builder, sequence: Reference, index: Operand) -> str:
    """The address of the item's object, which the list alone may be keeping alive."""
    offset = offset_of(builder, index, length_of(builder, sequence), 8)
    inline = builder.integer("add", sequence.address, OFFSETS["tuple_items"])
    items = builder.select(_is_list(builder, sequence), builder.load("i64", sequence.address, "list_items"), inline)
    return builder.load("i64", builder.integer("add", items, offset))


def as_float(builder: Builder, item: Operand, cell: Cell) -> Number | None:
    """If floats are all that the cell has held. One of Python's that is NaN must keep its object."""
    kinds, dtypes, _ = cell.history()
    if dtypes or not kinds or not set(kinds) <= {FLOAT, FLOAT64}:
        return None
    found, blame, builder.blame = builder.load("i64", item, "type"), builder.blame, NEWS
    types = [float if kind == FLOAT else type_of_kind(kind).type for kind in kinds]
    first, last = [builder.compare("eq", found, builder.address(id(types[k]))) for k in (0, -1)]
    builder.guard(builder.either(first, last))
    bits, kind = builder.load("double", item, "number"), builder.select(first, kinds[0], kinds[-1])
    builder.guard(builder.either(builder.compare("eq", kind, FLOAT64), builder.pure(f"fcmp ord double {bits}, 0.0")))
    builder.blame = blame
    return Number(frozenset(kinds), kind, bits)
