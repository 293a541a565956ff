"""Which function or class of the user's an instruction runs, by a call or an operator, so that it can be inlined."""

from collections.abc import Mapping
from types import FunctionType
from typing import NamedTuple

from arrayx._accelerator.loops.lowering import numbers, objects
from arrayx._accelerator.loops.lowering.builder import Builder, Operand
from arrayx._accelerator.loops.lowering.instructions import Instruction
from arrayx._accelerator.loops.lowering.values import FLOAT, FLOAT64, INT, Instance, Number, Reference, Value
from arrayx._accelerator.loops.machine import Cell, Code, Constant, gets_plainly
from arrayx._accelerator.sites import code_of, member


class Call(NamedTuple):
    function: Operand  # its address, which has yet to be checked against the code
    places: Mapping[int, Cell | Value]  # the argument of each parameter that has one
    is_bound: bool = False  # whether the first parameter comes from the function
    made: Instance | None = None  # which it initializes, in the cell of the result
    may_decline: bool = False  # by returning NotImplemented


def resolve(instruction: Instruction, code: Code) -> Call | None:
    """`code` is what the instruction last ran in the machine."""
    line, callee = instruction.line, instruction.callee
    if line.name == "call" and callee.is_function:
        return _function(instruction, code)
    if line.name == "call" and callee.is_class:
        return _initializer(instruction, code)
    if line.name == "call" and callee.function is abs and len(cells := instruction.arguments() or []) == 1:
        return _special(instruction, code, cells, ["__abs__"]) if instruction.expect(line.a, abs) else None
    if line.name == "get_item" and (key := instruction.single_key()):
        return _special(instruction, code, [instruction.reads[0], key], ["__getitem__"])
    if line.name == "get_attribute":
        return _special(instruction, code, instruction.reads, [line.detail])
    return _operator(instruction, code) if line.name in ("operate", "update", "unary") else None


def begin(builder: Builder, call: Call, code: Code) -> None:
    """Guard that the function is that of the code, and fetch what it gives the call: an object, defaults, a closure."""
    missing = sum([1 << k for k in range(call.is_bound, len(code.parameters)) if k not in call.places])
    if call.is_bound or missing or code.free:
        builder.guard(builder.ask("begin_call", builder.address(id(code)), call.function, +call.is_bound, missing))
        return
    for field, expected in ("type", FunctionType), ("code", code.origin), ("globals", code.globals):
        found = builder.pure(f"load i64, ptr {builder.pointer(call.function, field)}")
        builder.guard(builder.compare("eq", found, builder.address(id(expected))))


def make_record(instruction: Instruction) -> bool:
    """Whether it calls a named tuple or a dataclass with all of its fields, and has been done."""
    callee = instruction.callee
    if instruction.line.name != "call" or not callee.knows_class or callee.detail is not None:
        return False
    if not (cells := instruction.arguments()) or not (names := objects.fields_of(callee.function)):
        return False
    places = _bind(names, cells, instruction.line.detail, first=0, unnamed=0, positional=len(names))
    if places is None or len(places) < len(names) or (kind := _expect_maker(instruction)) is None:
        return False
    values = instruction.as_items([places[k] for k in range(len(names))])
    return values is not None and instruction.give(Instance(kind, dict(zip(names, values))))


def _expect_maker(instruction: Instruction) -> type | None:
    """The class that a call has made objects of, on the guard that it is the same, and unchanged."""
    kind: type = instruction.callee.function
    if not instruction.callee.knows_class or not gets_plainly(kind) or not instruction.expect(instruction.line.a, kind):
        return None
    return kind if objects.guard_version(instruction.builder, instruction.address_of(kind), kind) else None


def _bind(
    names: tuple[str, ...], cells: list[Cell], keywords: tuple[str, ...], *, first: int, unnamed: int, positional: int
) -> dict[int, Cell] | None:
    """The argument of each parameter from the `first` on that has one. The last cells are those of the keywords."""
    count = first + len(cells) - len(keywords)
    if count > positional or not set(keywords) <= set(names[max(unnamed, count) :]):
        return None
    return dict(zip([*range(first, count), *map(names.index, keywords)], cells))


def _places(code: Code, cells: list[Cell], keywords: tuple[str, ...] = (), first: int = 0) -> dict[int, Cell] | None:
    return _bind(code.parameters, cells, keywords, first=first, unnamed=code.unnamed, positional=code.positional)


def _function(instruction: Instruction, code: Code) -> Call | None:
    cells, function = instruction.arguments(), instruction.get(instruction.line.a)
    if cells is None or not isinstance(function, Reference):
        return None
    is_bound = instruction.callee.count > len(cells)
    places = _places(code, cells, instruction.line.detail, first=is_bound)
    return None if places is None else Call(function.address, places, is_bound)


def _initializer(instruction: Instruction, code: Code) -> Call | None:
    returned = [line.a for line in code.listing if line.name == "return"]
    cells = instruction.arguments()
    if cells is None or not all(isinstance(cell, Constant) and cell.content is None for cell in returned):
        return None
    places = _places(code, [*instruction.writes, *cells], instruction.line.detail)
    if places is None or not instruction.callee.detail or (kind := _expect_maker(instruction)) is None:
        return None
    return Call(instruction.address_of(instruction.callee.detail), places, made=Instance(kind, {}))


def _operator(instruction: Instruction, code: Code) -> Call | None:
    name, cells = instruction.line.operation, instruction.reads
    values = [instruction.get(cell, is_lazy=True) for cell in cells]
    if isinstance(values[0], Number):
        return _reflected(instruction, code, values[0]) if len(cells) == 2 else None
    if None in values:
        return None
    names = [f"__i{name}__"] * (instruction.line.name == "update") + [f"__{name}__"]
    return _special(instruction, code, cells, names, rival=values[1] if values[1:] else None)


def _reflected(instruction: Instruction, code: Code, left: Number) -> Call | None:
    """As `reflect` in the machine."""
    builder, name, cells = instruction.builder, instruction.line.operation, instruction.reads[::-1]
    if not left.kinds <= {INT, FLOAT, *[FLOAT64] * (name in numbers.ON_FLOATS)}:
        return None
    call = _special(instruction, code, cells, [f"__r{name}__"])
    if call is None or FLOAT64 not in left.kinds:
        return call
    owner = instruction.get(cells[0])
    if isinstance(owner, Reference):
        builder.guard(builder.ask("passes_numpy", owner.address))
    elif not isinstance(owner, Instance) or not objects.passes_numpy(owner):
        return None
    kind = builder.select(builder.compare("eq", left.kind, FLOAT64), FLOAT, left.kind)
    return call._replace(places={0: cells[0], 1: Number(left.kinds - {FLOAT64} | {FLOAT}, kind, left.bits)})


def _special(
    instruction: Instruction, code: Code, cells: list[Cell], names: list[str], rival: Value | None = None
) -> Call | None:
    """The first of these methods or properties that the first cell's class has. A `rival` of a subclass comes first."""
    builder, owner = instruction.builder, instruction.get(cells[0], is_lazy=True)
    kind = owner.kind if isinstance(owner, Instance) else instruction.callee.met
    if not isinstance(owner, Instance | Reference) or not isinstance(kind, type) or issubclass(kind, int):
        return None
    found = next((found for name in names if (found := member(kind, name)) is not None), None)
    if is_property := instruction.line.name == "get_attribute":
        found = found.fget if type(found) is property and gets_plainly(kind) else None
    if type(found) is not FunctionType or code_of(found) is not code.origin or not (places := _places(code, cells)):
        return None
    if isinstance(rival, Instance) and rival.kind is not kind and kind in rival.kind.__mro__:
        return None
    if not objects.expect_class(builder, owner, kind):
        return None
    if isinstance(rival, Reference):
        is_derived = builder.ask("is_derived", objects.class_of(builder, rival), instruction.address_of(kind))
        builder.guard(builder.negate(is_derived))
    return Call(instruction.address_of(found), places, may_decline=not is_property)
