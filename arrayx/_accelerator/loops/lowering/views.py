"""Elements and views of arrays. Every index is checked, and one out of bounds is left to NumPy, which raises."""

import numpy as np

from arrayx._accelerator.loops.lowering import numbers
from arrayx._accelerator.loops.lowering.builder import Builder, Operand
from arrayx._accelerator.loops.lowering.values import (
    COMPLEX128,
    FLOAT32,
    NUMPY_BOOL,
    Complex,
    Number,
    Scalar,
    View,
    number,
)
from arrayx._accelerator.loops.machine import LIMITS, WRITEABLE, Cell, element_kind

Slice = tuple[Operand | None, Operand | None, Operand | None]
Key = list[Operand | Slice | None]


def kind_of(dtype: np.dtype) -> int:
    return element_kind(dtype.num)


def type_of(dtype: np.dtype) -> str:
    return {"f": "float", "d": "double"}.get(dtype.char, f"i{8 * dtype.itemsize}")


def of_array(builder: Builder, holder: Cell, address: Operand, dtype: np.dtype, rank: int) -> View:
    builder.guard(builder.compare("eq", builder.load_int(address, "nd"), rank))
    builder.guard(builder.compare("eq", builder.load_int(builder.load("i64", address, "descr"), "type_num"), dtype.num))
    lengths, strides = builder.load("i64", address, "dimensions"), builder.load("i64", address, "strides")
    axes: list[tuple[Operand, Operand]] = [
        (builder.load("i64", lengths, 8 * k), builder.load("i64", strides, 8 * k)) for k in range(rank)
    ]
    return View(holder, address, dtype, builder.load("i64", address, "data"), axes, is_whole=True)


def offset_of(builder: Builder, index: Operand, length: Operand, stride: Operand) -> Operand:
    index = builder.select(builder.compare("slt", index, 0), builder.integer("add", index, length), index)
    builder.guard(builder.compare("ult", index, length))
    return builder.integer("mul", index, stride)


def _slice(builder: Builder, bounds: Slice, length: Operand) -> tuple[Operand, Operand, Operand]:
    """Its start, length and step. One that goes backwards must be known to."""
    step = 1 if bounds[2] is None else bounds[2]
    is_backward = isinstance(step, int) and step < 0
    size = -int(step) if is_backward else step
    builder.guard(builder.is_within(size, 1, 1 << 31))
    low, high = (-1, builder.integer("sub", length, 1)) if is_backward else (0, length)

    def clamp(bound: Operand | None, default: Operand) -> Operand:
        if bound is None:
            return default
        if (is_negative := builder.compare("slt", bound, 0)) != "true":
            from_start = builder.intrinsic("smin.i64", "i64", f"i64 {bound}", f"i64 {high}")
            if is_negative == "false":
                return from_start
        from_end = builder.intrinsic("smax.i64", "i64", f"i64 {builder.integer('add', bound, length)}", f"i64 {low}")
        return from_end if is_negative == "true" else builder.select(is_negative, from_end, from_start)

    start, stop = clamp(bounds[0], high if is_backward else low), clamp(bounds[1], low if is_backward else high)
    span = builder.integer("sub", *((start, stop) if is_backward else (stop, start)))
    if None not in bounds[:2]:
        span = builder.intrinsic("smax.i64", "i64", f"i64 {span}", "i64 0")
    if size != 1:
        span = builder.integer("udiv", builder.integer("add", span, builder.integer("sub", size, 1)), size)
    is_empty = builder.compare("eq", span, 0)  # for which NumPy keeps the data and the stride
    return builder.select(is_empty, 0, start), span, builder.select(is_empty, 1, step)


def index(builder: Builder, view: View, key: Key) -> View | None:
    """An element is a view of no axes."""
    taken = len([part for part in key if part is not None])
    rank = len(view.axes) - taken + len([part for part in key if part is None or isinstance(part, tuple)])
    if taken > len(view.axes) or rank > LIMITS["axes"]:
        return None
    data, axes, old_axes = view.data, list[tuple[Operand, Operand]](), iter(view.axes)
    for part in key:
        if part is None:
            axes.append((1, 0))
            continue
        length, stride = next(old_axes)
        if isinstance(part, tuple):
            start, length, step = _slice(builder, part, length)
            offset = builder.integer("mul", start, stride)
            axes.append((length, builder.integer("mul", stride, step)))
        else:
            offset = offset_of(builder, part, length, stride)
        data = builder.integer("add", data, offset)
    return view.part(data, [*axes, *old_axes])


def load(builder: Builder, dtype: np.dtype, address: Operand) -> Scalar:
    kind, name = kind_of(dtype), type_of(dtype)
    if kind == COMPLEX128:
        return Complex(frozenset([kind]), kind, builder.load("double", address), builder.load("double", address, 8))
    bits: Operand = builder.load(name, address)
    if kind == NUMPY_BOOL:
        bits = numbers.from_truth(builder, builder.pure(f"icmp ne i8 {bits}, 0"))
    elif kind == FLOAT32:
        bits = numbers.widened(builder, str(bits))
    elif dtype.itemsize < 8:
        bits = builder.pure(f"{'sext' if dtype.kind == 'i' else 'zext'} {name} {bits} to i64")
    elif dtype.kind == "u":  # the larger half keep their objects
        builder.guard(builder.compare("sge", bits, 0))
    return number(kind, bits)


def _note(builder: Builder, element: View) -> None:
    """Each store keeps the span that the journal has last taken in for it, and asks again only outside that."""
    if builder.is_first(f"note {element.address} {element.data}"):
        span, flags = builder.zeroed(16), builder.pure(f"load i32, ptr {builder.pointer(element.address, 'flags')}")
        is_writeable = builder.pure(f"icmp ne i32 {builder.pure(f'and i32 {flags}, {WRITEABLE}')}, 0")
        offset = builder.integer("sub", element.data, builder.load("i64", span))
        is_noted = builder.compare("ult", offset, builder.load("i64", span, 8))
        builder.call_unless(builder.both(is_writeable, is_noted), "note_span", element.address, element.data, span)


def store(builder: Builder, element: View, value: Scalar) -> bool:
    parts: list[Operand | None] = [None]
    if (kind := kind_of(element.dtype)) == COMPLEX128:
        parts = [numbers.as_double(builder, value), value.imag]
    elif isinstance(value, Number):
        parts = [numbers.as_element(builder, value, kind)]
    if None in parts:
        return False
    _note(builder, element)
    for k, part in enumerate(parts):
        builder.store("double" if kind == COMPLEX128 else type_of(element.dtype), str(part), element.data, 8 * k)
    return True
