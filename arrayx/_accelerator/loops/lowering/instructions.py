"""One instruction in native code. What has no translation here, the machine interprets in its place."""

from typing import Any, TypeGuard

import numpy as np

from arrayx._accelerator.loops.expressions import Line
from arrayx._accelerator.loops.lowering import complexes, lists, numbers, objects, vectors, views
from arrayx._accelerator.loops.lowering.builder import Operand
from arrayx._accelerator.loops.lowering.frames import Frame, observe
from arrayx._accelerator.loops.lowering.liveness import operands
from arrayx._accelerator.loops.lowering.values import (
    BOOL,
    COMPLEX,
    EXACT,
    FLOAT,
    FLOAT64,
    IN_CELL,
    INT,
    Complex,
    Instance,
    Items,
    Nothing,
    Number,
    Reference,
    Scalar,
    Value,
    Vector,
    View,
    number,
)
from arrayx._accelerator.loops.machine import (
    LIMITS,
    MATH_FUNCTIONS,
    SUMS_FLOATS_PLAINLY,
    Callee,
    Cell,
    Code,
    Constant,
    Global,
    has_own_class,
)

_OPERATIONS = {ufunc: operation for operation, ufunc in vectors.UFUNCS.items()} | {np.fabs: "abs"}
_INLINE_ROUTINES = "abs ufunc dot extreme pow complex len flip float int math on_floats round_one_way adds_at_once"
_INLINE_ROUTINES += " append isinstance type where"


class Needs:
    """What the code needs beside its frames."""

    def __init__(self) -> None:
        self.kept: list[object] = []  # whose addresses it has
        self.codes: dict[Code, None] = {}  # that are inlined
        self.globals: dict[Global, None] = {}  # which must have been fetched


class Instruction:
    """Its methods with the names of instructions return whether they have done it. `live` is what is read later."""

    def __init__(
        self, line: Line, address: int, callee: Callee, frame: Frame, live: frozenset[Cell], needs: Needs
    ) -> None:
        self.line, self.address, self.callee, self.live, self.needs = line, address, callee, live, needs
        self.frame, self.builder = frame, frame.builder
        self.reads, self.writes = operands(line)

    def translate(self) -> bool:
        method = getattr(self, f"_{self.line.name}", None)
        return method is not None and method()

    def interpret(self) -> str:
        """Returns whether it jumps. Only a call that is known to reach the user's code may see the globals."""
        frame, callee = self.frame, self.callee
        may_call = callee.code is not None or callee.module is not None
        frame.spill_vectors()
        for cell in self.reads + self.writes * bool(self.line.target):
            frame.spill(cell)
        for cell, value in [*frame.values.items()] if may_call else ():
            if isinstance(cell, Global) or value.holders:
                frame.spill(cell)
        for cell in self.writes + [callee.found] * bool(callee.found):
            frame.release(cell)
        jumps = self.builder.ask("interpret", self.builder.address(self.address), int(may_call))
        for cell in self.writes + [cell for cell in frame.values if may_call and isinstance(cell, Global)]:
            frame.forget(cell)
        return jumps

    def observe_results(self) -> None:
        for cell in self.writes if self.line.name != "get_method" else ():
            if cell in self.live:
                self.frame.observe(cell)

    # Operands.

    def get(self, cell: Cell | None, *, is_lazy: bool = False) -> Value | None:
        """A vector that is still to be computed is given only if `is_lazy`, and only to its last reader."""
        if cell is None:
            return None
        value = self.frame.values.get(cell)
        is_last = cell not in self.live or cell in self.writes
        if isinstance(value, Nothing):
            self.frame.spill(cell)
            return None
        if (isinstance(value, Vector) and not (is_lazy and is_last)) or (
            isinstance(value, Scalar) and IN_CELL in value.kinds
        ):
            self.frame.spill(cell)
        return self.frame.values.get(cell) or self.frame.observe(cell)

    def shared(self, cell: Cell | None, *, is_lazy: bool = False) -> Value | None:
        """For a second name, which must be one of the same object."""
        value = self.get(cell, is_lazy=is_lazy)
        if (
            cell
            and value
            and value.has_identity
            and type(value) is not Instance
            and (cell in self.live or isinstance(cell, Global))
        ):
            self.frame.spill(cell)
            return self.get(cell)
        return value

    def give(self, value: Value | None, cell: Cell | None = None) -> bool:
        cell = cell or self.line.result
        if value is not None and cell is not None:
            for old in [old for old in self.reads if isinstance(self.frame.values.get(old), Vector)]:
                self.frame.forget(old)
            self.frame.assign(cell, value)
            if isinstance(value, Vector) and cell not in self.live:
                self.frame.spill(cell)
        return value is not None

    def copy(self, target: Cell, source: Cell) -> bool:
        if not self.give(self.shared(source, is_lazy=True), target):
            self.frame.release(target)
            self.frame.forget(target)
            self.builder.call("move", self.frame.prepare(target), self.builder.address(source.address))
        return True

    def expect(self, cell: Cell | None, expected: object) -> bool:
        if isinstance(found := self.get(cell), Reference):
            self.builder.guard(self.builder.compare("eq", found.address, self.address_of(expected)))
        return isinstance(found, Reference)

    def address_of(self, content: object) -> Operand:
        self.needs.kept.append(content)
        return self.builder.address(id(content))

    def as_items(self, cells: list[Cell]) -> list[Value] | None:
        """As a container holds them: each is a number, or has its object."""
        values: Any = [self.get(cell) for cell in cells]
        if len(cells) > LIMITS["items"] or not all(isinstance(x, Number | Reference | View | Instance) for x in values):
            return None
        for cell, value in zip(cells, values):
            if value.has_identity:
                self.frame.spill(cell)
        return [self.get(cell) for cell in cells]  # type: ignore[misc]

    def _index(self, cell: Cell) -> Operand | None:
        value = self.get(cell)
        return value.bits if isinstance(value, Number) and value.is_index else None

    def _key(self) -> views.Key | None:
        key: views.Key = []
        for part in self.line.key:
            if isinstance(items := self.get(part[0]), Items) and len(part) == 1 and self.line.detail is not tuple:
                indices = [item.bits for item in items.items if isinstance(item, Number) and item.is_index]
                return [*indices] if len(indices) == len(items.items) > 0 else None
            bounds = [self._index(cell) for cell in part]
            if any(bound is None and not _is_none(cell) for bound, cell in zip(bounds, part)):
                return None
            key.append(bounds[0] if len(part) == 1 else (bounds[0], bounds[1], bounds[2]))
        return key

    def _part_of(self, view: Value | None) -> View | None:
        key = self._key() if isinstance(view, View) else None
        part = views.index(self.builder, view, key) if isinstance(view, View) and key is not None else None
        return part if part is not None and (part.axes or views.kind_of(part.dtype)) else None

    def _element_or(self, part: View) -> Value:
        return part if part.axes else views.load(self.builder, part.dtype, part.data)

    # Instructions.

    def _move(self) -> bool:
        return self.copy(self.writes[0], self.reads[0])

    _assign_global = _move

    def _operate(self) -> bool:
        operation, (first, second) = self.line.operation, self.reads
        if operation == "matmul":
            return self.give(vectors.multiply(self.builder, self.get(first), self.get(second), is_dot=False))
        is_two = isinstance(second, Constant) and type(second.content) is int and second.content == 2
        if operation == "pow" and is_two and self._on_vectors("square", [first]):
            return True
        a, b = self.get(first, is_lazy=True), self.get(second, is_lazy=True)
        if isinstance(a, Number) and isinstance(b, Number):
            return self.give(numbers.operate(self.builder, operation, a, b))
        if isinstance(a, Scalar) and isinstance(b, Scalar):
            return self.give(complexes.operate(self.builder, operation, a, b))
        if isinstance(a, Reference) and isinstance(b, Reference) and self.callee.has_compared_objects:
            holds = objects.answer_of(self.builder, "are_equal", a.address, b.address)
            return self._give_truth(holds if operation == "eq" else self.builder.negate(holds))
        return self._on_vectors(operation, self.reads)

    def _give_truth(self, holds: str) -> bool:
        return self.give(number(BOOL, numbers.from_truth(self.builder, holds)))

    def _on_vectors(self, operation: str, cells: list[Cell]) -> bool:
        found: Any = [self.get(cell, is_lazy=True) for cell in cells]
        rank = max(map(_rank, found))
        found = [self.get(cell, is_lazy=_rank(value) == rank) for cell, value in zip(cells, found)]
        dtypes = vectors.dtypes_for(operation, found)
        return dtypes is not None and self.give(vectors.operate(self.builder, operation, found, dtypes))

    def _update(self) -> bool:
        target, operation = self.get(self.line.a, is_lazy=True), self.line.operation
        if isinstance(target, Scalar):
            return self._operate()
        if self.line.a is not self.line.result:
            self.shared(self.line.a)
        target = self.get(self.line.a)
        if not isinstance(target, View) or (value := self._source_for(target)) is None:
            return False
        if not vectors.is_vector(target) or (dtypes := vectors.dtypes_for(operation, [target, value])) is None:
            return False
        self._store(target, vectors.operate(self.builder, operation, [target, value], dtypes))
        return self.give(target)

    def _source_for(self, target: View) -> Value | None:
        rank = _rank(self.get(self.line.b, is_lazy=True))
        return self.get(self.line.b, is_lazy=rank == len(target.axes)) if rank <= len(target.axes) else None

    def _store(self, target: View, value: Value) -> None:
        if self.line.b and isinstance(self.frame.values.get(self.line.b), Vector):
            self.frame.forget(self.line.b)
        self.frame.spill_vectors()
        vectors.store(self.builder, target, value)

    def _unary(self, operation: str = "", cell: Cell | None = None) -> bool:
        operation, cell = operation or self.line.operation, cell or self.reads[0]
        if isinstance(a := self.get(cell, is_lazy=True), Number):
            return self.give(numbers.unary(self.builder, operation, a))
        if isinstance(a, Complex):
            return self.give(complexes.part_of(self.builder, operation, a))
        return self._on_vectors(operation, [cell])

    def _not(self) -> bool:
        return isinstance(a := self.get(self.line.a), Number) and self.give(numbers.negation(self.builder, a))

    def _is(self) -> bool:
        a, b = self.get(self.line.a), self.get(self.line.b)
        if not isinstance(b, Reference) or not isinstance(a, Reference | Number | View | Instance):
            return False
        is_same = self.builder.compare("eq", a.address, b.address) if isinstance(a, Reference) else "false"
        return self._give_truth(is_same)

    def _range(self) -> bool:
        bounds: Any = [self._index(cell) for cell in self.line.more[3:]]
        if None in bounds or not self.expect(self.line.a, range):
            return False
        bounds = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
        self.builder.guard(self.builder.negate(self.builder.compare("eq", bounds[2], 0)))
        for cell, bound in zip(self.writes, bounds):
            self.builder.guard(self.builder.is_within(bound, -EXACT, EXACT))
            self.give(number(INT, bound), cell)
        return True

    def _iterate(self) -> bool:
        source = self.shared(self.line.a)
        if self._is_of_lists(source):
            lists.is_list(self.builder, source)
        elif not isinstance(source, View):
            return False
        return self.give(source) and self.give(number(INT, 0), self.line.b)

    def _is_of_lists(self, container: Value | None) -> TypeGuard[Reference]:
        return isinstance(container, Reference) and self.callee.has_met_lists and not self.callee.has_met_others

    def _give_item(self, sequence: Reference, index: Operand, result: Cell) -> bool:
        return self._give_object(lists.item_of(self.builder, sequence, index), result)

    def _give_object(self, item: Operand, result: Cell) -> bool:
        if lists.has_held_numbers(result):
            return self.give(lists.as_number(self.builder, item, result), result)
        self.frame.release(result)
        self.frame.forget(result)
        self.builder.call("put_object", self.frame.prepare(result), item)
        if result in self.live:
            self.frame.observe(result)
        return True

    def _put_item(self, routine: str, items: Cell, item: Cell, *index: Operand) -> bool:
        """In a list, by a routine that says whether it could."""
        values, container = self.as_items([item]), self.get(items)
        if not isinstance(container, Reference) or values is None:
            return False
        (value,) = values
        self.builder.guard(self.builder.ask(routine, container.address, *index, *self.frame.kind_and_bits(value)))
        return True

    def _push(self) -> bool:
        return self._put_item("append_item", self.reads[0], self.reads[1])

    def single_key(self) -> Cell | None:
        return self.line.key[0][0] if self.line.detail is not tuple and len(self.line.key[0]) == 1 else None

    def _get_item(self) -> bool:
        container, first = self.get(self.line.a), self.single_key()
        if isinstance(container, Items) and first and isinstance(place := self._index(first), int):
            return -len(container.items) <= place < len(container.items) and self.give(container.items[place])
        if self._is_of_lists(container) and first and (place := self._index(first)) is not None:
            return self._give_item(container, place, self.writes[0])
        if (
            self.callee.met is dict
            and isinstance(container, Reference)
            and isinstance(name := self.get(first), Reference)
        ):
            found = objects.found_by(self.builder, "find_value", container.address, name.address)
            return self._give_object(found, self.writes[0])
        if isinstance(container, View) and first and isinstance(indices := self.get(first), View):
            return self.give(vectors.gather(self.builder, container, indices))
        return (part := self._part_of(container)) is not None and self.give(self._element_or(part))

    def _set_item(self) -> bool:
        if self._is_of_lists(self.get(self.line.a)) and (first := self.single_key()):
            place = self._index(first)
            return place is not None and self._put_item("store_item", self.reads[0], self.reads[1], place)
        part = self._part_of(self.get(self.line.a))
        if part is None or (value := self._source_for(part)) is None:
            return False
        if not part.axes:
            self.frame.spill_vectors()
            return isinstance(value, Scalar) and views.store(self.builder, part, value)
        if isinstance(value, View) and (value.data, value.axes, value.dtype) == (part.data, part.axes, part.dtype):
            self.builder.call("begin_store", part.address, part.data, *[0] * 6)  # which checks that it may
            return True
        is_like = isinstance(value, View | Vector) and vectors.is_vector(value) and value.dtype == part.dtype
        if is_done := vectors.is_vector(part) and (is_like or isinstance(value, Number)):
            self._store(part, value)
        return is_done

    def _get_attribute(self) -> bool:
        owner, callee, result = self.get(self.line.a), self.callee, self.writes[0]
        if isinstance(owner, View):
            return self.give(self._attribute_of(owner))
        if isinstance(owner, Instance) and self.line.detail in owner.fields:
            return self.give(owner.fields[self.line.detail])
        if isinstance(owner, Instance) and self.line.detail == "__class__" and has_own_class(owner.kind):
            return self.give(self._constant(owner.kind))
        if isinstance(owner, Complex):
            return self.line.detail != "abs" and self.give(complexes.part_of(self.builder, self.line.detail, owner))
        if callee.module is not None and self.expect(self.line.a, callee.module):
            self.needs.globals[callee.cell] = None
            return self.copy(result, callee.cell)
        if not isinstance(owner, Reference) or callee.code is not None or not any(callee.found.history()):
            return False
        if callee.version and callee.place >= 0 and not callee.has_looked_up and lists.has_held_numbers(callee.found):
            item = objects.attribute_at(self.builder, owner, callee)
            return self.give(lists.as_number(self.builder, item, callee.found))
        self.frame.release(callee.found)
        owner = self.get(self.line.a)
        assert isinstance(owner, Reference)
        self.builder.guard(self.builder.ask("recall", self.builder.address(self.address), owner.address))
        if not self.give(observe(self.builder, callee.found)):
            self.copy(result, callee.found)
        return True

    def _set_attribute(self) -> bool:
        if self.callee.code is not None:
            return False
        values, owner, name = self.as_items(self.reads[1:]), self.get(self.line.a), self.line.detail
        if values and isinstance(owner, Reference):
            where = self.builder.address(self.address), owner.address
            self.builder.call("store_attribute", *where, *self.frame.kind_and_bits(values[0]))
            return True
        if not values or not isinstance(owner, Instance) or not objects.can_set(owner.kind, name):
            return False
        if has_room := len(owner.fields) < LIMITS["items"]:
            self.frame.replace(owner, Instance(owner.kind, owner.fields | {name: values[0]}))
        return has_room

    def _attribute_of(self, view: View) -> Value | None:
        if self.line.detail == "shape":
            return Items([number(INT, length) for length, _ in view.axes])
        if self.line.detail == "size" and len(view.axes) == 1:
            return number(INT, view.axes[0][0])
        return view.part(view.data, view.axes[::-1]) if self.line.detail == "T" else None

    def _get_method(self) -> bool:
        owner = self.get(self.line.a)
        if isinstance(owner, Instance) and (function := objects.method_of(owner, self.line.detail)):
            return self.give(owner, self.line.b) and self.give(self._constant(function))
        if isinstance(owner, Reference) and self.callee.has_found_method:
            found = objects.found_by(self.builder, "method_of", self.builder.address(self.address), owner.address)
            return self.give(owner, self.line.b) and self._give_object(found, self.writes[0])
        if self._is_of_lists(owner) and self.line.detail == "append":
            self.builder.guard(lists.is_list(self.builder, owner))
        elif not isinstance(owner, View):
            return self._get_attribute() and self.give(Nothing(), self.line.b)
        if not callable(method := vars(np.ndarray if isinstance(owner, View) else list).get(self.line.detail)):
            return False
        return self.give(self.shared(self.line.a), self.line.b) and self.give(self._constant(method))

    def _constant(self, content: object) -> Value | None:
        self.needs.kept.append(constant := Constant(content))
        return self.get(constant)

    def _tuple(self) -> bool:
        return (items := self.as_items(self.reads)) is not None and self.give(Items(items))

    def _unpack(self) -> bool:
        source, count = self.get(self.line.a), len(self.writes)
        if self._is_of_lists(source):
            self.builder.guard(self.builder.compare("eq", lists.length_of(self.builder, source), count))
            for k, cell in enumerate(self.writes):
                self._give_item(source, k, cell)
            return True
        if isinstance(source, View) and (len(source.axes) > 1 or views.kind_of(source.dtype)):
            self.builder.guard(self.builder.compare("eq", source.axes[0][0], count))
            source = Items([self._element_or(views.index(self.builder, source, [k])) for k in range(count)])  # type: ignore[arg-type]
        if not isinstance(source, Items) or len(source.items) != count or set(source.holders) & set(self.writes):
            return False
        for item, cell in zip(source.items, self.writes):
            self.give(item, cell)
        return True

    def arguments(self) -> list[Cell] | None:
        """Of a call, with its receiver. None if it is not known whether it has one, or how many others."""
        if self.line.key:
            return None
        receiver = self.frame.values.get(self.line.b) if self.line.b else Nothing()
        if isinstance(receiver, Nothing):
            return [*self.line.more]
        return [self.line.b, *self.line.more] if receiver and self.line.b else None

    def _call(self) -> bool:
        """The machine has said which of its routines the function has."""
        builder, way, function, cells = self.builder, self.callee.way, self.callee.function, self.arguments()
        if not cells or self.line.detail or self.callee.is_bound or function is None or way is None:
            return False
        if way.routine not in _INLINE_ROUTINES.split() or not self.expect(self.line.a, function):
            return False
        if way.routine == "abs":
            return self._unary("abs", cells[0])
        if way.routine == "ufunc" and self._on_vectors(_OPERATIONS.get(function, ""), cells):
            return True
        if way.routine == "where":
            return self._on_vectors("where", cells)
        args: Any = [self.get(cell) for cell in cells]
        match way.routine, args:
            case "isinstance", [value, classes]:
                return self._is_instance(value, classes.items if isinstance(classes, Items) else [classes])
            case "type", [Instance(kind=kind)]:
                return self.give(self._constant(kind))
            case "dot", [a, b]:
                return self.give(vectors.multiply(builder, a, b, is_dot=True))
            case "extreme", [_, _, *_] if all(isinstance(arg, Number) for arg in args):
                return self.give(numbers.extreme(builder, "gt" if way.detail else "lt", args))
            case "pow", [Number() as a, Number() as b]:
                return self.give(numbers.operate(builder, "pow", a, b))
            case "complex", [Number() as a, Number() as b] if a.kinds | b.kinds <= {INT, FLOAT, FLOAT64}:
                parts = [numbers.as_double(builder, part) for part in (a, b)]
                return self.give(Complex(frozenset([COMPLEX]), COMPLEX, *parts))
            case "adds_at_once", [Number() as a, _] if SUMS_FLOATS_PLAINLY or FLOAT not in a.kinds:
                return self.give(number(BOOL, 1))
            case "len", [View(axes=axes)]:
                return self.give(number(INT, axes[0][0]))
            case "len", [items] if self._is_of_lists(items):
                return self.give(number(INT, lists.length_of(builder, items)))
            case "append", [_, _]:
                return self._put_item("append_item", cells[0], cells[1]) and self.give(self._constant(None))
            case "on_floats", _ if len(args) <= 3 and all(isinstance(arg, Number) for arg in args):
                return self.give(numbers.of_floats(builder, builder.address(id(function)), args))
            case "flip", [View(axes=[_]) as view]:
                return self.give(views.index(builder, view, [(None, None, -1)]))
            case "float", [Number() as a]:
                return self.give(a if a.kinds == {FLOAT} else number(FLOAT, numbers.as_double(builder, a)))
            case "int", [Number() as a]:
                return self.give(numbers.to_int(builder, a))
            case "math" | "round_one_way", [Number() as a]:
                result = numbers.of_math(builder, MATH_FUNCTIONS[way.detail], a)
                return self.give(result if way.routine == "math" else numbers.to_int(builder, result))
            case "ufunc", [Number() as a]:
                return self.give(numbers.of_ufunc(builder, function.__name__, a))
        return False

    def _is_instance(self, value: Value | None, given: list[Any]) -> bool:
        classes = self.callee.met if type(self.callee.met) is tuple else (self.callee.met,)
        is_plain = all(type(kind) is type for kind in classes) and all(isinstance(x, Reference) for x in given)
        if not is_plain or len(given) != len(classes):
            return False
        for found, kind in zip(given, classes):
            self.builder.guard(self.builder.compare("eq", found.address, self.address_of(kind)))
        holds = objects.is_instance(self.builder, value, classes)
        return holds is not None and self._give_truth(holds)

    # Branches. The first method of each returns whether it jumps, and the second is for when it does not.

    def test(self) -> str | None:
        builder, name, values = self.builder, self.line.name, [self.get(cell) for cell in self.reads]
        match name, values:
            case "jump_if" | "jump_unless", [Number() as a]:
                holds = numbers.truth(builder, a)
                return holds if name == "jump_if" else builder.negate(holds)
            case "next_in_range", [Number(bits=position), Number(bits=stop), Number(bits=step)]:
                if (is_up := builder.compare("slt", 0, step)) != "false":
                    has_ended = builder.compare("sge", position, stop)
                    if is_up == "true":
                        return has_ended
                    return str(builder.select(is_up, has_ended, builder.compare("sle", position, stop), "i1"))
                return builder.compare("sle", position, stop)
            case "next", [View() as view, Number(bits=position)] if view.axes[1:] or views.kind_of(view.dtype):
                return builder.compare("sge", position, view.axes[0][0])
            case "next", [Reference() as items, Number(bits=position)] if self._is_of_lists(items):
                return builder.compare("sge", position, lists.length_of(builder, items))
        return None

    def advance(self) -> None:
        values: Any = [self.get(cell) for cell in self.reads]
        if self.line.name == "next_in_range":
            position, _, step = values
            self.give(number(INT, self.builder.integer("add", position.bits, step.bits)), self.writes[1])
            self.give(position)
        elif self.line.name == "next":
            view, position = values
            self.give(number(INT, self.builder.integer("add", position.bits, 1)), self.writes[1])
            if isinstance(view, Reference):
                self._give_item(view, position.bits, self.writes[0])
                return
            data = self.builder.integer("add", view.data, self.builder.integer("mul", position.bits, view.axes[0][1]))
            self.give(self._element_or(view.part(data, view.axes[1:])))


def _rank(value: Value | None) -> int:
    return len(vectors.shape_of(value)) if isinstance(value, View | Vector) else 0


def _is_none(cell: Cell) -> bool:
    return isinstance(cell, Constant) and cell.content is None
