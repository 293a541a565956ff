"""Where each cell's value is at one place in the code, and how such places meet.

A value stays in registers until the machine or another path needs it in its cell, to which it is then *spilled*. A
value that has an object borrows it from the cell that holds it, so it is spilled before that cell is written.
"""

from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from arrayx._accelerator.loops.lowering import complexes, numbers, vectors, views
from arrayx._accelerator.loops.lowering.builder import NEWS, Builder, Operand, Path, double
from arrayx._accelerator.loops.lowering.values import (
    ARRAY,
    BOOL,
    COMPLEXES,
    DTYPES,
    FLOAT,
    IN_CELL,
    INT,
    NUMPY_BOOL,
    OBJECT,
    Complex,
    Instance,
    Items,
    Kinds,
    Nothing,
    Number,
    Reference,
    Scalar,
    Value,
    Vector,
    View,
    number,
    share_registers,
)
from arrayx._accelerator.loops.machine import LIMITS, OFFSETS, Cell, Constant, Global


def observe(builder: Builder, cell: Cell) -> Value | None:
    """What is in a cell, on the guard that it is like all that the cell has held. None if that has varied too much."""
    found, dtypes, ranks = cell.history()
    kinds = frozenset(found)
    if isinstance(cell, Constant) and kinds <= {BOOL, INT, FLOAT} and type(cell.content) in (bool, int, float):
        return number(found[0], double(cell.content) if FLOAT in kinds else int(cell.content))
    is_array = not kinds and len(dtypes) == len(ranks) == 1 and 0 < ranks[0] <= LIMITS["axes"]
    if not is_array and (dtypes or not (kinds == {OBJECT} or share_registers(kinds))):
        return None
    place = builder.address(cell.address)
    kind: Operand = builder.load_int(place, "tag")
    if any(kind >> 4 for kind in kinds):
        kind = builder.integer("or", kind, builder.integer("shl", builder.load_int(place, "extra"), 4))
    is_known = reduce(builder.either, [builder.compare("eq", kind, each) for each in found or [ARRAY]])
    blame, builder.blame = builder.blame, NEWS
    builder.guard("true" if isinstance(cell, Constant) else is_known)
    bits, value = builder.load("i64", place, "bits"), Value()
    if is_array:
        value = views.of_array(builder, cell, bits, DTYPES[dtypes[0]], ranks[0])
    elif kinds & COMPLEXES:
        value = complexes.from_cell(builder, kinds, kind, builder.integer("add", place, OFFSETS["bits"]))
    elif OBJECT in kinds:
        value = Reference(cell, bits)
    else:
        value = numbers.from_cell(builder, kinds, kind, bits)
        if not kinds <= {BOOL, NUMPY_BOOL}:
            value.origin = builder.pinned(builder.optional(f"load i64, ptr {builder.pointer(place, 'held')}"))
    builder.blame = blame
    return value


class Frame:
    """A cell that is not among its `values` has its own. Those that are `unspilled` have stale ones."""

    def __init__(self, builder: Builder, scratch: Cell, path: Path) -> None:
        self.builder, self.scratch, self.path = builder, scratch, path
        self.values: dict[Cell, Value] = {}
        self.unspilled: set[Cell] = set()

    def copy(self, path: Path) -> "Frame":
        frame = Frame(self.builder, self.scratch, path)
        frame.values, frame.unspilled = self.values.copy(), self.unspilled.copy()
        return frame

    def forget(self, cell: Cell) -> None:
        self.values.pop(cell, None)
        self.unspilled.discard(cell)

    def keep_only(self, live: frozenset[Cell], among: set[Cell]) -> None:
        for cell in [cell for cell in self.values if cell in among and cell not in live]:
            self.forget(cell)

    def observe(self, cell: Cell) -> Value | None:
        self.forget(cell)
        if (value := observe(self.builder, cell)) is not None and not isinstance(cell, Constant):
            self.values[cell] = value
        return value

    def release(self, holder: Cell) -> None:
        """Spill what borrows from a cell."""
        for cell in [cell for cell, value in self.values.items() if holder in value.holders and cell is not holder]:
            self.spill(cell)

    def assign(self, cell: Cell, value: Value) -> None:
        if self.values.get(cell) is value:
            return
        aliases = [other for other in self.values if self.values[other] is value] if type(value) is Instance else []
        self.release(cell)
        self.values[cell] = value = self.values[aliases[0]] if aliases else value  # which may just have been made
        self.unspilled.add(cell)
        if cell in value.holders or (isinstance(value, Vector) and value.size > vectors.MOST_OPERATIONS):
            self.spill(cell)

    def spill_vectors(self) -> None:
        """Before their operands may change, and before a branch that might drop them with their errors."""
        for cell in [cell for cell, value in self.values.items() if isinstance(value, Vector)]:
            self.spill(cell)

    def spill_instances(self) -> None:
        for cell in [cell for cell, value in self.values.items() if isinstance(value, Instance)]:
            if isinstance(self.values[cell], Instance):
                self.spill(cell)

    def replace(self, old: Instance, new: Value) -> None:
        self.values |= {cell: new for cell, value in self.values.items() if value is old}

    def spill(self, cell: Cell) -> None:
        if cell not in self.unspilled:
            return
        builder, value = self.builder, self.values[cell]
        self.unspilled.remove(cell)
        if isinstance(value, Scalar):
            self._spill_scalar(cell, value)
            if IN_CELL in value.kinds:
                self.forget(cell)
            return
        place = self.prepare(cell)
        if isinstance(value, Instance):
            fields = [part for field in value.fields.values() for part in self.kind_and_bits(field)]
            kind, names = [builder.address(id(x)) for x in (value.kind, _lasting(tuple(value.fields)))]
            builder.call("put_instance", place, kind, names, builder.store_all(fields))
            self.replace(value, Reference(cell, builder.load("i64", place, "bits")))
            return
        if isinstance(value, Vector):
            value = vectors.make_array(builder, value, self.scratch if cell in value.holders else cell)
            if self.scratch in value.holders:
                builder.call("move", place, builder.address(self.scratch.address))
        elif isinstance(value, Items):
            items = [field for item in value.items for field in self.kind_and_bits(item)]
            builder.call("put_tuple", place, len(value.items), builder.store_all(items))
        elif isinstance(value, View) and value.has_identity:
            layout = builder.store_all([field for fields in zip(*value.axes) for field in fields])
            builder.call("put_view", place, value.address, value.data, len(value.axes), layout)
        elif value.holders:
            builder.call("move", place, builder.address(value.holders[0].address))
        else:
            builder.call("unbind", place, may_fail=False)
        if isinstance(value, View):
            address = builder.load("i64", place, "bits") if value.has_identity else value.address
            self.values[cell] = View(cell, address, value.dtype, value.data, value.axes, is_whole=True)
        elif isinstance(value, Reference):
            self.values[cell] = Reference(cell, value.address)
        elif not isinstance(value, Nothing):
            self.forget(cell)

    def _spill_scalar(self, cell: Cell, value: Scalar) -> None:
        builder = self.builder
        if isinstance(value, Complex):
            if isinstance(cell, Global):
                builder.call_unless(
                    builder.compare("eq", value.kind, IN_CELL), "note_global", builder.address(id(cell))
                )
            parts = [builder.pure(f"bitcast double {part} to i64") for part in (value.bits, value.imag)]
            builder.call("put_complex", builder.address(cell.address), value.kind, *parts)
            return
        fields = value.kind, numbers.bits_in_cell(builder, value), value.origin
        if isinstance(cell, Global):
            builder.call("put_global", builder.address(id(cell)), *fields)
        else:
            builder.call("put_number", builder.address(cell.address), *fields, may_fail=False)

    def prepare(self, cell: Cell) -> str:
        """The address of a cell that is about to be written."""
        if isinstance(cell, Global):
            self.builder.call("note_global", self.builder.address(id(cell)))
        return self.builder.address(cell.address)

    def kind_and_bits(self, value: Value) -> tuple[Operand, Operand]:
        """Of what a container is to hold."""
        if isinstance(value, Number):
            builder, is_new = self.builder, self.builder.compare("eq", value.origin, 0)
            bits = builder.select(is_new, numbers.bits_in_cell(builder, value), value.origin)
            return builder.select(is_new, value.kind, OBJECT), bits
        assert isinstance(value, Reference | View)
        return OBJECT, value.address


@cache
def _lasting(names: tuple[str, ...]) -> tuple[str, ...]:
    return names


class Form(NamedTuple):
    """How a cell's value passes a place where paths meet with different ones."""

    kinds: Kinds = frozenset()
    is_unspilled: bool = False
    has_origin: bool = False

    def with_that_of(self, frame: Frame, cell: Cell) -> "Form":
        if isinstance(value := frame.values.get(cell), Scalar):
            return self.joined(Form(value.kinds, cell in frame.unspilled, value.origin != 0))
        return Form(self.kinds | {IN_CELL}, self.is_unspilled, self.has_origin)

    def joined(self, other: "Form") -> "Form":
        return Form(*map(or_, self, other))

    @property
    def is_in_registers(self) -> bool:
        return share_registers(self.kinds) and (self.is_unspilled or IN_CELL not in self.kinds)


class Meeting:
    """Paths that meet. The cells that are not in `forms` have the same value on all of them as in `first`."""

    def __init__(self, first: Frame, forms: dict[Cell, Form], path: Path) -> None:
        self.forms, self._path, builder = forms, path, first.builder
        self._phis: dict[Cell, tuple[Scalar, list[tuple[Operand, ...]]]] = {}
        for cell, form in forms.items():
            if form.is_in_registers and form.kinds & COMPLEXES:
                self._phis[cell] = Complex(form.kinds, builder.register(), builder.register(), builder.register()), []
            elif form.is_in_registers:
                origin = builder.register(is_optional=True) if form.has_origin else 0
                self._phis[cell] = Number(form.kinds, builder.register(), builder.register(), origin), []
        self.arrive(first)
        self.frame = first.copy(path)
        for cell, form in forms.items():
            self.frame.forget(cell)
            if cell in self._phis:
                self.frame.values[cell] = self._phis[cell][0]
                self.frame.unspilled |= {cell} if form.is_unspilled else set()

    def arrive(self, frame: Frame) -> None:
        builder, given = frame.builder, {}
        builder.path = frame.path
        for cell, form in self.forms.items():
            value = frame.values.get(cell)
            if cell in self._phis and isinstance(value, Scalar):
                given[cell] = value.kind, numbers.bits_among(builder, value, form.kinds), value.imag, value.origin
            else:
                frame.spill(cell)
        for cell, (phi, sources) in self._phis.items():
            absent = IN_CELL, double(0) if phi.is_double else 0, double(0), 0
            sources.append((*given.get(cell, absent), builder.path.label))
        builder.jump(self._path)

    def close(self) -> None:
        """Once every path has arrived."""
        lines = []
        for phi, sources in self._phis.values():
            kinds = "i64", "double" if phi.is_double else "i64", "double", "i64"
            for k, (register, kind) in enumerate(zip((phi.kind, phi.bits, phi.imag, phi.origin), kinds)):
                if str(register).startswith("%"):
                    lines.append(f"{register} = phi {kind} " + ", ".join([f"[{s[k]}, %{s[-1]}]" for s in sources]))
        self._path.lines[:0] = lines


def _differing(frames: list[Frame]) -> list[Cell]:
    cells = dict.fromkeys([cell for frame in frames for cell in frame.values])
    return [cell for cell in cells if any(f.values.get(cell) is not frames[0].values.get(cell) for f in frames[1:])]


def merge(frames: list[Frame]) -> Frame:
    """Of paths that all lead forwards to one place."""
    first, *others = frames
    if not others:
        return first
    # Making an object changes all the cells that have it, so that comes first.
    while unmade := [(f, cell) for cell in _differing(frames) for f in frames if type(f.values.get(cell)) is Instance]:
        frame, cell = unmade[0]
        frame.builder.path = frame.path
        frame.spill(cell)
    forms: dict[Cell, Form] = {}
    for cell in _differing(frames):
        for frame in frames:
            forms[cell] = forms.get(cell, Form()).with_that_of(frame, cell)
    meeting = Meeting(first, forms, first.builder.new_path(*[frame.path for frame in frames]))
    for frame in others:
        meeting.arrive(frame)
        meeting.frame.unspilled |= frame.unspilled - forms.keys()
    meeting.close()
    return meeting.frame
