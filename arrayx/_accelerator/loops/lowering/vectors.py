"""Exact work on small vectors and matrices of floats, and their masks. A statement is one loop, with no temporary."""

from collections.abc import Callable
from functools import partial

import numpy as np

from arrayx._accelerator.loops import natives
from arrayx._accelerator.loops.lowering import numbers, views
from arrayx._accelerator.loops.lowering.builder import Builder, Operand, suffix_of
from arrayx._accelerator.loops.lowering.values import FLOAT, FLOAT64, INT, Number, Scalar, Value, Vector, View
from arrayx._accelerator.loops.machine import LIMITS, STORES, Cell, type_of_kind
from arrayx._runtime.host import processors

MOST_OPERATIONS = 64
UFUNCS = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide},
    **{"neg": np.negative, "pos": np.positive, "abs": np.absolute, "sqrt": np.sqrt, "square": np.square},
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater},
    **{"ge": np.greater_equal, "and": np.logical_and, "or": np.logical_or, "invert": np.logical_not},
}
_LOGICAL = ("and", "or", "invert")
_MASK, _DOUBLE = np.dtype(bool), np.dtype(float)
_REGISTER_BYTES = 32

Row = Callable[[str], str]


def _type(dtype: np.dtype, width: int) -> str:
    return views.type_of(dtype) if width == 1 else f"<{width} x {views.type_of(dtype)}>"


def is_vector(value: Value | None, chars: str = "fd") -> bool:
    """A matrix is one too."""
    return isinstance(value, View | Vector) and len(shape_of(value)) <= 2 and value.dtype.char in chars


def shape_of(value: Value) -> list[Operand]:
    return [length for length, _ in value.axes] if isinstance(value, View) else value.shape  # type: ignore[attr-defined]


def _size(builder: Builder, shape: list[Operand]) -> Operand:
    return shape[0] if len(shape) == 1 else numbers.checked(builder, "mul", *shape)


def _broadcast(builder: Builder, shapes: list[list[Operand]]) -> list[Operand]:
    """Only beside a matrix may a length of 1 stretch. `as_vector` checks each operand."""
    shape = [*max(shapes, key=len)]
    for other in shapes if len(shape) == 2 else ():
        for k in range(-len(other), 0):
            shape[k] = builder.select(builder.compare("eq", shape[k], 1), other[k], shape[k])
    return shape


def as_vector(builder: Builder, value: Value, dtype: np.dtype, shape: list[Operand]) -> Vector:
    """A number is repeated."""
    if isinstance(value, Number):
        bits, name = numbers.as_element(builder, value, views.kind_of(dtype)), views.type_of(dtype)

        def repeated(row: Operand, width: int) -> Row:
            lanes, kind = str(bits), _type(dtype, width)
            if width > 1:
                first = builder.pure(f"insertelement {kind} poison, {name} {bits}, i64 0")
                lanes = builder.pure(f"shufflevector {kind} {first}, {kind} poison, <{width} x i32> zeroinitializer")
            return lambda column: lanes

        return Vector(dtype, shape, repeated, [])
    for own, length in zip(shape_of(value)[::-1], shape[::-1]):
        fits = builder.compare("eq", own, length)
        builder.guard(fits if len(shape) == 1 else builder.either(fits, builder.compare("eq", own, 1)))
    if isinstance(value, Vector):
        return value
    assert isinstance(value, View)
    axes = value.axes
    if len(shape) == 2:
        axes = [(1, 0), *[(n, builder.select(builder.compare("eq", n, 1), 0, stride)) for n, stride in axes]][-2:]
    view = value.part(value.data, axes)

    def loaded(row: Operand, width: int) -> Row:
        start = builder.integer("add", view.data, builder.integer("mul", row, axes[0][1] if axes[1:] else 0))
        kind, step = _type(dtype, width), axes[-1][1] if width == 1 else dtype.itemsize
        return lambda at: builder.load_once(kind, builder.integer("add", start, builder.integer("mul", at, step)), at)

    return Vector(dtype, shape, loaded, [view])


def dtypes_for(operation: str, operands: list[Value | None]) -> list[np.dtype] | None:
    """Of each operand and of the result, if that is a vector and none of the vectors would be cast."""
    if operation in _LOGICAL:
        return [_MASK] * (len(operands) + 1) if all(is_vector(value, "?") for value in operands) else None
    if operation == "where":
        kinds = [x.kinds if isinstance(x, Number) else {FLOAT64 if is_vector(x, "d") else None} for x in operands[1:]]
        gives_doubles = len(kinds) == 2 and {*kinds[0], *kinds[1]} <= {INT, FLOAT, FLOAT64}
        gives_doubles = gives_doubles and any(INT not in each for each in kinds)
        return [_MASK, _DOUBLE, _DOUBLE, _DOUBLE] if gives_doubles and is_vector(operands[0], "?") else None
    vectors = [value for value in operands if isinstance(value, View | Vector) and is_vector(value)]
    scalars = [value for value in operands if isinstance(value, Number)]
    if operation not in UFUNCS or not vectors or len(vectors + scalars) < len(operands):
        return None
    dtype = vectors[0].dtype
    dtypes = [*[dtype] * len(operands), _MASK if operation in numbers.COMPARISONS else dtype]
    others = [type_of_kind(kind) for scalar in scalars for kind in scalar.kinds] or [vectors[-1].dtype]
    loops = [natives.loop_for(UFUNCS[operation], *[dtype, other][: len(operands)]) for other in others]
    is_uniform = all(loop is not None and loop.dtypes == [each.num for each in dtypes] for loop in loops)
    return dtypes if is_uniform and vectors[-1].dtype == dtype else None


def _express(builder: Builder, operation: str, dtype: np.dtype, width: int, args: list[str]) -> str:
    """`dtype` is that of the last argument. A mask is bytes, of which any but 0 is true."""
    kind, mask, truths = _type(dtype, width), _type(_MASK, width), _type(_MASK, width).replace("i8", "i1")

    def is_set(lanes: str, predicate: str = "ne") -> str:
        return builder.pure(f"icmp {predicate} {mask} {lanes}, zeroinitializer")

    match operation:
        case "pos":
            return args[0]
        case "neg":
            return builder.pure(f"fneg {kind} {args[0]}")
        case "abs":
            return builder.intrinsic(f"fabs.{suffix_of(kind)}", kind, f"{kind} {args[0]}")
        case "square":
            return builder.floating("fmul", kind, *args, *args)
        case "where":
            return builder.pure(f"select {truths} {is_set(args[0])}, {kind} {args[1]}, {kind} {args[2]}")
        case "invert":
            holds = is_set(args[0], "eq")
        case "and" | "or":
            holds = builder.pure(f"{operation} {truths} {is_set(args[0])}, {is_set(args[1])}")
        case _ if operation in numbers.COMPARISONS:
            holds = builder.compare_quietly(numbers.COMPARISONS[operation][1], kind, truths, *args)
        case _:
            return builder.floating(numbers.ON_FLOATS.get(operation, operation), kind, *args)
    return builder.pure(f"zext {truths} {holds} to {mask}")


def operate(builder: Builder, operation: str, operands: list[Value], dtypes: list[np.dtype]) -> Vector:
    """Operands that are `Vector`s must have the result's rank."""
    shape = _broadcast(builder, [shape_of(value) for value in operands if not isinstance(value, Number)])
    builder.guard(builder.is_within(_size(builder, shape), len(shape) - 1, LIMITS["elements"]))
    parts = [as_vector(builder, value, dtype, shape) for value, dtype in zip(operands, dtypes)]
    for value in operands:
        if isinstance(value, View) and len(value.axes) == 2:  # else NumPy's result would not be in C order
            (rows, outer), (columns, inner) = value.axes
            is_line = builder.either(builder.compare("eq", rows, 1), builder.compare("eq", columns, 1))
            is_ordered = builder.both(builder.compare("slt", 0, inner), builder.compare("slt", inner, outer))
            builder.guard(builder.either(is_line, is_ordered))

    def start_row(row: Operand, width: int) -> Row:
        rows = [part.start_row(row, width) for part in parts]
        return lambda column: _express(builder, operation, dtypes[-2], width, [each(column) for each in rows])

    sources, size = [view for part in parts for view in part.views], 1 + sum([part.size for part in parts])
    is_scattered = any(part.is_scattered for part in parts)
    return Vector(dtypes[-1], shape, start_row, sources, size=size, is_scattered=is_scattered)


def gather(builder: Builder, view: View, indices: View) -> Vector | None:
    if not is_vector(view) or len(view.axes + indices.axes) != 2 or not views.kind_of(indices.dtype) >> 4:
        return None

    def element(column: str) -> str:
        place = builder.integer("add", indices.data, builder.integer("mul", column, indices.axes[0][1]))
        offset = views.offset_of(builder, views.load(builder, indices.dtype, place).bits, *view.axes[0])
        return builder.load(views.type_of(view.dtype), builder.integer("add", view.data, offset))

    builder.guard(builder.is_within(indices.axes[0][0], 0, LIMITS["elements"]))
    return Vector(view.dtype, shape_of(indices), lambda row, width: element, [view, indices], is_scattered=True)


def _compute(
    builder: Builder, vector: Vector, shape: list[Operand], target: Operand, stride: Operand, *, reads_target: bool
) -> None:
    """Into contiguous rows, and several elements at a time if the rows of all the operands are contiguous.

    The last of a row's registers steps back over elements that are done, unless it would read their new values.
    """
    itemsize, length = vector.dtype.itemsize, shape[-1]
    widest = max([itemsize, *[view.dtype.itemsize for view in vector.views]])
    most = (_REGISTER_BYTES if reads_target or not shape[1:] else processors.host().vector_bytes) // widest
    is_dense = str(not vector.is_scattered).lower()
    for view in vector.views if not vector.is_scattered else ():
        is_dense = builder.both(is_dense, builder.compare("eq", view.axes[-1][1], view.dtype.itemsize))
    last = builder.integer("sub", length, most)
    filled = (
        builder.integer("and", length, -most)
        if reads_target
        else builder.select(builder.compare("slt", last, 0), 0, length)
    )
    wide = builder.select(is_dense, filled, 0)

    def compute_row(row: Operand) -> None:
        start = builder.integer("add", target, builder.integer("mul", row, stride))

        def compute(elements: Row, width: int, column: str) -> None:
            if width > 1 and not reads_target:
                column = builder.intrinsic("smin.i64", "i64", f"i64 {column}", f"i64 {last}")
            place = builder.integer("add", start, builder.integer("mul", column, itemsize))
            builder.store(_type(vector.dtype, width), elements(column), place)

        if wide != 0:
            builder.count_up(0, wide, most, partial(compute, vector.start_row(row, most), most))
        builder.count_up(wide, length, 1, partial(compute, vector.start_row(row, 1), 1))

    compute_row(0) if len(shape) == 1 else builder.count_up(0, shape[0], 1, compute_row)


def store(builder: Builder, target: View, value: Value) -> None:
    """By way of scratch memory if something may overlap. A `Vector` must have the target's rank."""
    shape, (rows, columns), itemsize = shape_of(target), [(1, 0), *target.axes][-2:], target.dtype.itemsize
    builder.guard(builder.is_within(_size(builder, shape), len(shape) - 1, LIMITS["elements"]))
    vector, (own,) = (
        as_vector(builder, value, target.dtype, shape),
        as_vector(builder, target, target.dtype, shape).views,
    )
    others = [view for view in vector.views if vector.is_scattered or (view.data, view.axes) != (own.data, own.axes)]
    sources = [*dict.fromkeys([view.address for view in others])]
    layout = target.data, *rows, *columns
    way = builder.call("begin_store", target.address, *layout, len(sources), builder.store_all(sources))
    if isinstance(value, View) and len(shape) == 1:  # NumPy copies a vector over itself in an order of its own
        is_apart = builder.pure(f"icmp ne i32 {way}, {STORES['overlaps']}")
        builder.guard(builder.either(is_apart, builder.compare("eq", value.axes[0][1], columns[1])))
    is_direct = builder.pure(f"icmp eq i32 {way}, {STORES['direct']}")
    stride = builder.select(is_direct, rows[1], builder.integer("mul", columns[0], itemsize)) if shape[1:] else 0
    place = builder.select(is_direct, target.data, builder.room())
    _compute(builder, vector, shape, place, stride, reads_target=len(others) < len(vector.views))
    builder.call_unless(is_direct, "copy_rows", *layout, itemsize, builder.room())


def make_array(builder: Builder, vector: Vector, cell: Cell) -> View:
    """In a cell that it does not read."""
    place, rank = builder.address(cell.address), len(vector.shape)
    builder.call("put_vector", place, vector.dtype.num, rank, builder.store_all(vector.shape))
    array = views.of_array(builder, cell, builder.load("i64", place, "bits"), vector.dtype, rank)
    _compute(builder, vector, vector.shape, array.data, array.axes[0][1], reads_target=False)
    axes = [(length, stride) for length, (_, stride) in zip(vector.shape, array.axes)]
    return View(cell, array.address, vector.dtype, array.data, axes, is_whole=True)


def multiply(builder: Builder, a: Value | None, b: Value | None, *, is_dot: bool) -> Scalar | None:
    if not (isinstance(a, View) and isinstance(b, View) and len(a.axes + b.axes) == 2):
        return None
    if not is_vector(a) or a.dtype != b.dtype:
        return None
    builder.guard(builder.compare("eq", a.axes[0][0], b.axes[0][0]))
    factors = [field for view in (a, b) for field in (view.address, view.data, view.axes[0][1])]
    builder.call("multiply_vectors", builder.room(), int(is_dot), a.axes[0][0], *factors)
    return views.load(builder, a.dtype, builder.room())
