"""A run of exact primitives as one function, which goes over the rows of a block.

The interpreter calls it with the block's values, their strides from row to row, and its columns and rows. So lengths
and strides are arguments. Each row takes whole vectors. The rest is one vector under a mask where the processor has
masks, and single elements elsewhere. Every lane always holds a real element, since an idle one could meet an error.
"""

from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from arrayx._codegen.llvm.expressions import Builder, Pair, Value, element_type, express
from arrayx._ir import dtypes
from arrayx._ir.dtypes import DType
from arrayx._ir.program import Instr
from arrayx._runtime.host.processors import Processor

_SHORT_BODY = 16  # instructions

# "scalar" is one element, "row" one for each row, "register" rows without gaps, "operand" rows with any, and
# "alternate" every other element of such rows.
Kind = Literal["scalar", "row", "register", "operand", "alternate"]


class Place(NamedTuple):
    """Where a kernel finds or leaves a value."""

    value: int  # its number in the interpreter
    kind: Kind

    @property
    def step(self) -> int:
        return 2 if self.kind == "alternate" else 1


class Kernel(NamedTuple):
    body: tuple[Instr, ...]  # an "input" has its Place as `param`
    outputs: tuple[tuple[int, Place], ...]
    overwrites: bool  # whether an output may be the memory of an input


def _memory_type(dtype: DType) -> str:
    return element_type(dtypes.uint8 if dtype.kind == "b" else dtypes.real_of(dtype))


def _shuffle(b: Builder, kind: str, x: str, y: str, order: list[int]) -> str:
    return b.emit(
        f"shufflevector {kind} {x}, {kind} {y}, <{len(order)} x i32> <{', '.join(f'i32 {k}' for k in order)}>"
    )


def _access(b: Builder, kind: str, address: str, mask: str, step: int, what: str, x: str) -> str:
    """The call that loads or stores every `step`th element, under any mask. A load takes the other lanes from `x`."""
    lanes, element = kind[1:-1].split(" x ")
    if (span := int(lanes) // b.width) > 1:
        order = [k // span if k % span < span // step else b.width for k in range(int(lanes))]
        mask = _shuffle(b, b.type_of(dtypes.bool_), mask or "splat (i1 true)", "zeroinitializer", order)
    args = [("ptr", address), ("i32", "1"), (f"<{lanes} x i1>", mask)]
    args.insert(0 if what == "store" else 3, (kind, x))
    suffix = {"float": "f32", "double": "f64"}.get(element, element)
    function = f"{'void' if what == 'store' else kind} @llvm.masked.{what}.v{lanes}{suffix}.p0"
    b.declarations.add(f"declare {function}({', '.join([kind for kind, _ in args])})")
    return f"call {function}({', '.join(map(' '.join, args))})"


def _load(
    b: Builder, address: str, dtype: DType, *, is_repeated: bool = False, mask: str = "", step: int = 1
) -> Value | Pair:
    """`width` elements. The lanes outside a mask repeat the first, so that they meet no error of their own."""
    parts, real = 1 + (dtype.kind == "c"), dtypes.uint8 if dtype.kind == "b" else dtypes.real_of(dtype)
    kind, single = (f"<{parts * count} x {_memory_type(dtype)}>" for count in (step * b.width, 1))
    is_masked = mask or step > 1  # the gap after the last element may lie beyond the array
    if is_repeated or is_masked:
        first = b.emit(f"load {single}, ptr {address}, align 1")
        loaded = _shuffle(b, single, first, "poison", [*range(parts)] * step * b.width)
        loaded = b.emit(_access(b, kind, address, mask, step, "load", loaded)) if is_masked else loaded
    else:
        loaded = b.emit(f"load {kind}, ptr {address}, align 1")
    span = parts * step
    found = [
        Value(_shuffle(b, kind, loaded, "poison", [*range(part, span * b.width, span)]) if span > 1 else loaded, real)
        for part in range(parts)
    ]
    return (found[0], found[1]) if parts == 2 else b.cast(found[0], dtype)


def _store(b: Builder, address: str, x: Value | Pair, count: int, mask: str, step: int) -> None:
    """The first `count` lanes."""
    parts = x if not isinstance(x, Value) else [b.cast(x, dtypes.uint8) if x.dtype.kind == "b" else x]
    span, stored = len(parts) * step, parts[0].name
    if count < b.width:  # LLVM would fill lanes that nobody needs with anything
        b.lines += [f"store volatile {b.type_of(part.dtype)} {part.name}, ptr %lanes, align 1" for part in parts]
    if span > 1 or count < b.width:
        order = [k // span + k % len(parts) * b.width for k in range(span * count)]
        stored = _shuffle(b, b.type_of(parts[0].dtype), stored, parts[-1].name, order)
    kind = f"<{span * count} x {element_type(parts[0].dtype)}>"
    plain = f"store {kind} {stored}, ptr {address}, align 1"
    b.lines.append(_access(b, kind, address, mask, step, "store", stored) if mask or step > 1 else plain)


def _load_alternate(b: Builder, address: str, dtype: DType) -> Value | Pair:
    """Without masks. The second half starts an element early, since the last gap may lie beyond the array."""
    parts, real = 1 + (dtype.kind == "c"), dtypes.uint8 if dtype.kind == "b" else dtypes.real_of(dtype)
    half, kind = parts * b.width, f"<{parts * b.width} x {_memory_type(dtype)}>"
    later = b.emit(f"getelementptr {_memory_type(dtype)}, ptr {address}, i64 {half - parts}")
    halves = [b.emit(f"load {kind}, ptr {start}, align 1") for start in (address, later)]
    orders = [[k + parts * (k >= half) for k in range(part, 2 * half, 2 * parts)] for part in range(parts)]
    found = [Value(_shuffle(b, kind, halves[0], halves[1], order), real) for order in orders]
    return (found[0], found[1]) if parts == 2 else b.cast(found[0], dtype)


def _store_alternate(b: Builder, address: str, x: Value | Pair) -> None:
    """Lane by lane, which on AMD's processors is several times as quick as AVX2's store under a mask."""
    parts = x if not isinstance(x, Value) else [b.cast(x, dtypes.uint8) if x.dtype.kind == "b" else x]
    for lane, (k, part) in product(range(b.width), enumerate(parts)):
        element = b.emit(f"extractelement {b.type_of(part.dtype)} {part.name}, i64 {lane}")
        place = b.emit(f"getelementptr {element_type(part.dtype)}, ptr {address}, i64 {2 * lane * len(parts) + k}")
        b.lines.append(f"store {element_type(part.dtype)} {element}, ptr {place}, align 1")


def _constant(b: Builder, instr: Instr) -> Value | Pair:
    parts = [b.constant(part) for part in np.frombuffer(instr.param, dtypes.real_of(instr.dtype))]
    return (parts[0], parts[1]) if len(parts) == 2 else parts[0]


class _Writer:
    def __init__(self, kernel: Kernel, processor: Processor, declarations: set[str]) -> None:
        self.kernel, self.lines, self.has_masks = kernel, ["entry:"], processor.has_masks
        widest = max(dtypes.real_of(instr.dtype).itemsize for instr in kernel.body)
        # A mask is stored at least 16 bytes at a time, since narrowing a vector costs as much however short it is.
        masks = any(kernel.body[k].dtype.kind == "b" for k, _ in kernel.outputs) and len(kernel.body) <= _SHORT_BODY
        # LLVM would pad fewer than four floats with idle lanes.
        floats = any(instr.dtype.kind in "fc" and dtypes.real_of(instr.dtype).itemsize < 8 for instr in kernel.body)
        self.builder = Builder(self.lines, declarations, max(processor.vector_bytes // widest, 16 * masks, 4 * floats))
        self.inputs = {k: instr.param for k, instr in enumerate(kernel.body) if instr.op == "input"}
        self.types = {place: kernel.body[k].dtype for k, place in (*self.inputs.items(), *kernel.outputs)}

    def entry_of(self, table: str, kind: str, index: int) -> str:
        address = self.builder.emit(f"getelementptr {kind}, ptr {table}, i64 {index}")
        return self.builder.emit(f"load {kind}, ptr {address}")

    def repeated(self, kind: str, starts: dict[Place, str]) -> dict[int, Value | Pair]:
        chosen = [(k, place) for k, place in self.inputs.items() if place.kind == kind]
        return {k: _load(self.builder, starts[place], self.types[place], is_repeated=True) for k, place in chosen}

    def elements(
        self,
        index: str,
        starts: dict[Place, str],
        known: dict[int, Value | Pair],
        mask: str = "",
        *,
        is_single: bool = False,
    ) -> None:
        """All loads come before any store, so a store may be to the very elements that were loaded."""
        b = self.builder

        def address(place: Place) -> str:
            size = place.step * self.types[place].itemsize
            return b.emit(f"getelementptr [{size} x i8], ptr {starts[place]}, i64 {index}")

        def step(place: Place) -> int:
            return 1 if is_single else place.step

        values = dict(known)
        for k, instr in enumerate(self.kernel.body):
            if instr.op == "constant":
                values[k] = _constant(b, instr)
            elif instr.op != "input":
                values[k] = express(b, instr.op, instr.dtype, [values[arg] for arg in instr.args])
            elif k not in values and step(instr.param) > 1 and not self.has_masks:
                values[k] = _load_alternate(b, address(instr.param), instr.dtype)
            elif k not in values:
                values[k] = _load(
                    b, address(instr.param), instr.dtype, is_repeated=is_single, mask=mask, step=step(instr.param)
                )
        for k, place in self.kernel.outputs:
            if step(place) > 1 and not self.has_masks:
                _store_alternate(b, address(place), values[k])
            else:
                _store(b, address(place), values[k], 1 if is_single else b.width, mask, step(place))

    def finish_row(self, columns: str, starts: dict[Place, str], known: dict[int, Value | Pair]) -> None:
        """The elements that are `%left` once those before `%done` are."""
        b, add = self.builder, self.lines.extend
        if self.has_masks:
            unset = b.emit("shl i64 -1, %left")
            bits = b.emit(f"xor i64 {unset}, -1")
            bits = b.emit(f"trunc i64 {bits} to i{b.width}") if b.width < 64 else bits
            mask = b.emit(f"bitcast i{b.width} {bits} to {b.type_of(dtypes.bool_)}")
            self.elements("%done", starts, known, mask)
            add(["br label %row_end"])
            return
        add(["%j = phi i64 [%done, %rest], [%next_j, %singles]"])
        self.elements("%j", starts, known, is_single=True)
        add(["%next_j = add i64 %j, 1", f"%again = icmp slt i64 %next_j, {columns}"])
        add(["br i1 %again, label %singles, label %row_end"])

    def write(self) -> list[str]:
        b, add = self.builder, self.lines.extend
        add([f"%lanes = alloca [{b.width} x i64]"] * (not self.has_masks))
        columns, rows = (self.entry_of("%lengths", "i64", k) for k in range(2))
        firsts = {place: self.entry_of("%values", "ptr", place.value) for place in self.types}
        strides = {
            place: b.emit(f"mul i64 {columns}, {dtype.itemsize}")
            if place.kind == "register"
            else self.entry_of("%strides", "i64", place.value)
            for place, dtype in self.types.items()
            if place.kind != "scalar"
        }
        scalars = self.repeated("scalar", firsts)
        add([f"%last = sub i64 {columns}, {b.width}", "%fills = icmp sge i64 %last, 0", "br label %row"])
        add(["row:", "%r = phi i64 [0, %entry], [%next_r, %row_end]"])
        starts = dict(firsts)
        for place, stride in strides.items():
            starts[place] = b.emit(f"getelementptr i8, ptr {firsts[place]}, i64 {b.emit(f'mul i64 %r, {stride}')}")
        known = scalars | self.repeated("row", starts)
        steps_back = not self.kernel.overwrites  # the last vector then computes some elements a second time
        add(["br i1 %fills, label %vectors, label %rest", "vectors:"])
        add(["%i = phi i64 [0, %row], [%next_i, %vectors]" + ", [%last, %tail]" * steps_back])
        self.elements("%i", starts, known)
        add([f"%next_i = add i64 %i, {b.width}", "%more = icmp sle i64 %next_i, %last"])
        if steps_back:
            add(["br i1 %more, label %vectors, label %tail", "tail:", f"%short = icmp slt i64 %next_i, {columns}"])
            add(["br i1 %short, label %vectors, label %row_end", "rest:", "%done = phi i64 [0, %row]"])
        else:
            add(["br i1 %more, label %vectors, label %rest", "rest:", "%done = phi i64 [0, %row], [%next_i, %vectors]"])
        add([f"%left = sub i64 {columns}, %done", "%has_left = icmp sgt i64 %left, 0"])
        add(["br i1 %has_left, label %singles, label %row_end", "singles:"])
        self.finish_row(columns, starts, known)
        add(["row_end:", "%next_r = add i64 %r, 1"])
        add([f"%goes_on = icmp slt i64 %next_r, {rows}", "br i1 %goes_on, label %row, label %end", "end:", "ret void"])
        return self.lines


def source(kernels: list[Kernel], processor: Processor) -> str:
    """A module with a function `kernel<n>` for each."""
    lines: list[str] = []
    declarations: set[str] = set()
    for number, kernel in enumerate(kernels):
        lines.append(f"define void @kernel{number}(ptr %values, ptr %lengths, ptr %strides, ptr %unused) #0 {{")
        lines += [*_Writer(kernel, processor, declarations).write(), "}"]
    attributes = f'attributes #0 = {{ nounwind "min-legal-vector-width"="{8 * processor.vector_bytes}" }}'
    return "\n".join([*lines, *sorted(declarations), attributes, ""])
