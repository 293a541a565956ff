"""Exact arithmetic on short vectors of floats. A statement becomes one loop, with no temporary."""

import numpy as np

from arrayx._accelerator.loops import natives
from arrayx._accelerator.loops.lowering import numbers, views
from arrayx._accelerator.loops.lowering.builder import ROOM, Builder, Operand
from arrayx._accelerator.loops.lowering.values import Number, Value, Vector, View
from arrayx._accelerator.loops.machine import LIMITS, Cell, type_of_kind

ROOM_BYTES = 8 * LIMITS["elements"]
MOST_OPERATIONS = 64
UFUNCS = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"neg": np.negative, "abs": np.absolute, "sqrt": np.sqrt, "square": np.square},
}
_REGISTER_BYTES = 32


def _type(dtype: np.dtype, width: int) -> str:
    return views.type_of(dtype) if width == 1 else f"<{width} x {views.type_of(dtype)}>"


def is_vector(value: Value | None) -> bool:
    return isinstance(value, Vector) or (isinstance(value, View) and len(value.axes) == 1 and value.dtype.char in "fd")


def length_of(value: Value) -> Operand:
    return value.axes[0][0] if isinstance(value, View) else value.length  # type: ignore[attr-defined]


def as_vector(builder: Builder, value: Value, dtype: np.dtype, length: Operand) -> Vector:
    """A number is repeated."""
    if isinstance(value, Number):
        bits, name = numbers.as_element(builder, value, views.kind_of(dtype)), views.type_of(dtype)

        def repeated(index: str, width: int) -> str:
            if width == 1:
                return str(bits)
            first = builder.pure(f"insertelement {(kind := _type(dtype, width))} poison, {name} {bits}, i64 0")
            return builder.pure(f"shufflevector {kind} {first}, {kind} poison, <{width} x i32> zeroinitializer")

        return Vector(dtype, length, repeated, [])
    builder.guard(builder.compare("eq", length_of(value), length))
    if isinstance(value, Vector):
        return value
    assert isinstance(value, View)
    data, stride = value.data, value.axes[0][1]

    def loaded(index: str, width: int) -> str:
        offset = builder.integer("mul", index, stride if width == 1 else dtype.itemsize)
        return builder.load(_type(dtype, width), builder.integer("add", data, offset))

    return Vector(dtype, length, loaded, [value])


def dtype_for(operation: str, operands: list[Value | None]) -> np.dtype | None:
    """Of the result, if that is a vector and none of the vectors would be cast."""
    vectors = [value for value in operands if isinstance(value, View | Vector) and is_vector(value)]
    scalars = [value for value in operands if isinstance(value, Number)]
    if operation not in UFUNCS or not vectors or len(vectors + scalars) < len(operands):
        return None
    dtype = vectors[0].dtype
    others = [type_of_kind(kind) for scalar in scalars for kind in scalar.kinds] or [vectors[-1].dtype]
    loops = [natives.loop_for(UFUNCS[operation], *[dtype, other][: len(operands)]) for other in others]
    is_uniform = all(loop is not None and set(loop[1]) == {dtype.num} for loop in loops)
    return dtype if is_uniform and vectors[-1].dtype == dtype else None


def operate(builder: Builder, operation: str, operands: list[Value], dtype: np.dtype) -> Vector:
    length = next(length_of(value) for value in operands if is_vector(value))
    parts = [as_vector(builder, value, dtype, length) for value in operands]

    def elements(index: str, width: int) -> str:
        kind, args = _type(dtype, width), [part.elements(index, width) for part in parts]
        if operation == "neg":
            return builder.pure(f"fneg {kind} {args[0]}")
        if operation == "abs":
            suffix = f"{f'v{width}' * (width > 1)}f{8 * dtype.itemsize}"
            return builder.intrinsic(f"fabs.{suffix}", kind, f"{kind} {args[0]}")
        if operation == "square":
            return builder.floating("fmul", kind, *args, *args)
        return builder.floating(numbers.ON_FLOATS.get(operation, operation), kind, *args)

    sources, size = [view for part in parts for view in part.views], 1 + sum([part.size for part in parts])
    return Vector(dtype, length, elements, sources, size=size, is_scattered=any(part.is_scattered for part in parts))


def gather(builder: Builder, view: View, indices: View) -> Vector | None:
    if not is_vector(view) or len(indices.axes) != 1 or not views.kind_of(indices.dtype) >> 4:
        return None

    def element(index: str, width: int) -> str:
        place = builder.integer("add", indices.data, builder.integer("mul", index, indices.axes[0][1]))
        offset = views.offset_of(builder, views.load(builder, indices.dtype, place).bits, *view.axes[0])
        return builder.load(views.type_of(view.dtype), builder.integer("add", view.data, offset))

    return Vector(view.dtype, length_of(indices), element, [view, indices], is_scattered=True)


def _compute(builder: Builder, vector: Vector, target: Operand) -> None:
    """Into contiguous memory, and several elements at a time if all the operands are contiguous."""
    itemsize = vector.dtype.itemsize

    def loop(start: Operand, stop: Operand, width: int) -> None:
        def body(index: str) -> None:
            place = builder.integer("add", target, builder.integer("mul", index, itemsize))
            builder.store(_type(vector.dtype, width), vector.elements(index, width), place)

        builder.count_up(start, stop, width, body)

    is_dense, width = str(not vector.is_scattered).lower(), _REGISTER_BYTES // itemsize
    for view in vector.views if not vector.is_scattered else ():
        is_dense = builder.both(is_dense, builder.compare("eq", view.axes[0][1], itemsize))
    if (wide := builder.select(is_dense, builder.integer("and", vector.length, -width), 0)) != 0:
        loop(0, wide, width)
    loop(wide, vector.length, 1)


def store(builder: Builder, target: View, value: Value) -> None:
    """By way of scratch memory, so that it does not matter what overlaps."""
    length, stride = target.axes[0]
    builder.guard(builder.is_within(length, 0, LIMITS["elements"]))
    _compute(builder, as_vector(builder, value, target.dtype, length), ROOM)
    builder.call("store_row", target.address, target.data, length, stride, ROOM)


def make_array(builder: Builder, vector: Vector, cell: Cell) -> View:
    """In a cell that it does not read."""
    builder.guard(builder.is_within(vector.length, 0, LIMITS["elements"]))
    builder.call("put_vector", builder.address(cell.address), vector.dtype.num, vector.length)
    address = builder.load("i64", builder.address(cell.address), "bits")
    array = views.of_array(builder, cell, address, vector.dtype, 1)
    _compute(builder, vector, array.data)
    return View(cell, address, vector.dtype, array.data, [(vector.length, array.axes[0][1])], is_whole=True)


def multiply(builder: Builder, a: Value | None, b: Value | None, *, is_dot: bool) -> Number | None:
    if not (isinstance(a, View) and isinstance(b, View) and is_vector(a) and is_vector(b) and a.dtype == b.dtype):
        return None
    builder.guard(builder.compare("eq", length_of(a), length_of(b)))
    factors = [field for view in (a, b) for field in (view.address, view.data, view.axes[0][1])]
    builder.call("multiply_vectors", ROOM, int(is_dot), length_of(a), *factors)
    return views.load(builder, a.dtype, ROOM)
