"""What native code has in registers for a cell."""

from collections.abc import Callable
from functools import cache

import numpy as np

from arrayx._accelerator.loops.lowering.builder import Operand, double
from arrayx._accelerator.loops.machine import TAGS, Cell

# The kind of a number is its tag, and above that the dtype of one of NumPy's integers.
BOOL, INT, NUMPY_BOOL = TAGS["bool"], TAGS["int"], TAGS["numpy_bool"]
FLOAT, FLOAT64, FLOAT32 = TAGS["float"], TAGS["float64"], TAGS["float32"]
COMPLEX, COMPLEX128, ARRAY, OBJECT = TAGS["complex"], TAGS["complex128"], TAGS["array"], TAGS["object"]
IN_CELL = 0  # stands for a value of any type that is in the cell, and not in the registers

Kinds = frozenset[int]
FLOATS = frozenset([FLOAT, FLOAT64, FLOAT32])
COMPLEXES = frozenset([COMPLEX, COMPLEX128])
DOUBLES = FLOATS | COMPLEXES
EXACT = 1 << 53  # integers up to this are floats too

DTYPES: dict[int, np.dtype] = {dtype.num: dtype for dtype in map(np.dtype, "?bBhHiIlLqQfdgFD")}


def share_registers(kinds: Kinds) -> bool:
    """Beside floats, Python's ints are held as doubles, since so many totals start from 0."""
    if kinds & COMPLEXES:
        return kinds <= COMPLEXES | {INT, FLOAT, FLOAT64, IN_CELL}
    if kinds & FLOATS:
        return kinds <= FLOATS | {INT, IN_CELL}
    return bool(kinds - {IN_CELL}) and not kinds & {ARRAY, OBJECT, TAGS["iterator"]}


@cache
def bounds_of(kinds: Kinds) -> tuple[int, int]:
    """Of the integers that all of these kinds can hold."""
    infos = [np.iinfo(np.int64), *[np.iinfo(DTYPES[kind >> 4]) for kind in kinds if kind >> 4]]
    return max([info.min for info in infos]), min([info.max for info in infos])


class Value:
    holders: tuple[Cell, ...] = ()  # the cells whose contents it borrows
    has_identity = False  # whether it stands for an object that has yet to be made


class Nothing(Value):
    """The receiver of what is no method, or a variable that has not been assigned."""


class Scalar(Value):
    """It is of one of `kinds`, and `kind` says which. `bits` are a double if any of them is a float or complex."""

    imag: Operand = double(0)
    origin: Operand = 0  # the address of the object that it has come from, if any

    def __init__(self, kinds: Kinds, kind: Operand, bits: Operand) -> None:
        self.kinds, self.kind, self.bits = kinds, min(kinds) if len(kinds) == 1 else kind, bits
        self.is_double = bool(kinds & DOUBLES)


class Complex(Scalar):
    """It may be complex. Its `bits` are the real part."""

    def __init__(self, kinds: Kinds, kind: Operand, real: Operand, imag: Operand) -> None:
        super().__init__(kinds, kind, real)
        self.imag = imag


class Number(Scalar):
    """It is real."""

    def __init__(self, kinds: Kinds, kind: Operand, bits: Operand, origin: Operand = 0) -> None:
        super().__init__(kinds, kind, bits)
        self.origin = origin

    @property
    def is_index(self) -> bool:
        return all(kind == INT or kind >> 4 for kind in self.kinds)


def number(kind: int, bits: Operand) -> Number:
    return Number(frozenset([kind]), kind, bits)


class Reference(Value):
    """The object in a cell, which is no array."""

    def __init__(self, holder: Cell, address: Operand) -> None:
        self.holders, self.address = (holder,), address


class View(Value):
    """Elements of the array in a cell. If it is `is_whole`, it is that array."""

    def __init__(
        self,
        holder: Cell,
        address: Operand,
        dtype: np.dtype,
        data: Operand,
        axes: list[tuple[Operand, Operand]],
        *,
        is_whole: bool = False,
    ) -> None:
        """An axis has a length and a stride."""
        self.holders, self.address, self.dtype, self.data, self.axes = (holder,), address, dtype, data, axes
        self.has_identity = not is_whole

    def part(self, data: Operand, axes: list[tuple[Operand, Operand]]) -> "View":
        return View(self.holders[0], self.address, self.dtype, data, axes)


class Vector(Value):
    """Floats, or a mask, yet to be computed from `views`.

    `start_row(row, width)` does what stays the same along a row. Its result gives so many elements, from a column on.
    """

    has_identity = True

    def __init__(
        self,
        dtype: np.dtype,
        shape: list[Operand],
        start_row: Callable[[Operand, int], Callable[[str], str]],
        views: list[View],
        *,
        size: int = 1,
        is_scattered: bool = False,
    ) -> None:
        self.dtype, self.shape, self.start_row, self.views = dtype, shape, start_row, views
        self.size, self.is_scattered = size, is_scattered
        self.holders = tuple([view.holders[0] for view in views])


class Items(Value):
    """A tuple that has no object. Its items are numbers, or have theirs."""

    has_identity = True

    def __init__(self, items: list[Value]) -> None:
        self.items, self.holders = items, tuple([holder for item in items for holder in item.holders])


class Instance(Value):
    """An object of a class of the user's that has yet to be made. Its fields are as the items of a tuple.

    Unlike the others it may be in several cells, which then all have this very value.
    """

    has_identity = True

    def __init__(self, kind: type, fields: dict[str, Value]) -> None:
        self.kind, self.fields = kind, fields
        self.holders = tuple([holder for field in fields.values() for holder in field.holders])
