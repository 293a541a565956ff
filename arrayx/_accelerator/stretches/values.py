"""What the tracer computes with: the values of a stretch, each with an example of what it will be."""

from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
DType = np.dtype[Any]

NUMBERS = frozenset[type]([bool, int, float, complex, *[np.dtype(code).type for code in "?bhilqBHILQefdgFDG"]])
INTEGERS = frozenset([kind for kind in NUMBERS if kind is int or issubclass(kind, np.integer)])
SCALARS = NUMBERS | {str, type(None), type(...)}


class Value:
    """A variable of the generated function, or one of its constants. It is sure to have its example's `kind`.

    `template` is the expression that gives it, with a field for each of the `inputs`. If that would have needed values
    that the tracer has not computed, the example `is_guess`: it has only the right type, shape and strides.
    """

    is_constant = False
    is_guess = False
    is_new = False  # whether it is an array that the stretch has made, which NumPy might reuse as a temporary
    is_named = False  # whether a variable or a container may refer to it
    is_optional = False  # whether its line may go if nothing uses it
    saved = 0  # the nanoseconds that the program's own way would have taken beyond this
    # Of a view by a plain key, for each axis: an integer, or the three bounds of a slice, or for a new axis nothing.
    key: "list[tuple[Value | None, ...]] | None" = None
    twin: "Value | None" = None  # an earlier view of the same elements

    def __init__(self, name: str, example: Any, template: str = "", inputs: tuple["Value", ...] = ()) -> None:
        self.name, self.template, self.inputs, self.kind = name, template, inputs, type(example)
        self.example = example

    @property
    def is_array(self) -> bool:
        return self.kind is np.ndarray

    @property
    def shape(self) -> Shape:
        return self.example.shape if self.is_array else ()

    @property
    def dtype(self) -> DType:
        return np.dtype(self.example.dtype if self.is_array else self.kind)

    @property
    def miniature(self) -> Any:
        """At most two elements along each axis, of which NumPy makes a result of the same dtype and memory order."""
        if not self.is_array:
            return self.example
        corner = self.example[(*[slice(2)] * self.example.ndim, ...)]
        return corner.copy("K") if self.example.flags.forc else corner

    @property
    def strides(self) -> Shape:
        """In elements, and 0 along an axis of length 1."""
        return tuple([step // self.dtype.itemsize * (n > 1) for step, n in zip(self.example.strides, self.shape)])

    @property
    def needs(self) -> tuple["Value", ...]:
        return self.inputs

    @property
    def statement(self) -> str:
        """Its line of the generated function. A guard has no name."""
        expression = self.template.format(*[value.name for value in self.inputs])
        return f"{self.name} = {expression}" if self.name else f"if not ({expression}): return None"


class Term(NamedTuple):
    """A step of the engine's, as `_ir/program.py` has them. A "scalar" has the value as its argument."""

    op: str
    dtype: DType
    shape: Shape
    args: tuple["Term | Value", ...]
    param: Any = None

    @property
    def leaves(self) -> list[Value]:
        return [leaf for arg in self.args for leaf in (arg.leaves if isinstance(arg, Term) else [arg])]


class Origin(NamedTuple):
    """Where NumPy would give an operation's warning."""

    globals: dict[str, Any]
    filename: str
    line: int


class Node(Value):
    """The result of work that a kernel does. It has no memory unless something else than a node needs it."""

    is_guess = is_new = True
    is_exposed = False  # whether a line has seen it, and so may have a view of it
    origin: Origin | None = None  # if it is known, and the template works element by element

    def __init__(self, name: str, term: Term, result: Any, template: str, inputs: tuple[Value, ...], saved: int):
        """`result` is what the template gives for the miniatures. NumPy's call takes `saved` nanoseconds."""
        self.name, self.template, self.inputs, self.kind = name, template, inputs, type(result)
        self.term, self._result, self.saved = term, result, saved
        self.order = order_of(result) if self.is_array else ()
        self.owns_memory = self.is_array and result.base is None  # unlike a scalar, and the `roll` of a vector

    @cached_property
    def example(self) -> Any:
        """Its memory is never touched, so it costs nothing."""
        return np.empty_like(self._result, shape=self.shape) if self.is_array else self._result

    @property
    def shape(self) -> Shape:
        return self.term.shape

    @property
    def dtype(self) -> DType:
        return self.term.dtype

    @property
    def miniature(self) -> Any:
        return self._result

    @property
    def strides(self) -> Shape:
        return tuple([step * (n > 1) for step, n in zip(strides_for(self.shape, self.order), self.shape)])

    @property
    def needs(self) -> tuple[Value, ...]:
        return tuple(self.term.leaves)


class Pack(Value):
    """A tuple or a list that is only built if something needs the object."""

    def __init__(self, kind: type, items: list[Value]) -> None:
        self.kind, self.items = kind, items
        for item in items:
            item.is_named = True


class Instance(Value):
    """Likewise an object of one of the user's classes, which is the constant `owner`."""

    def __init__(self, owner: Value) -> None:
        self.kind, self.owner = owner.example, owner
        self.attributes: dict[str, Value] = {}


class Write(NamedTuple):
    """A stretch's one effect."""

    target: Value
    term: Term  # of the target's dtype
    update: Node | None = None  # the same work as a node, if it is a ufunc's in place


def is_in_numpys_memory(array: Any) -> bool:
    """Then no other process has it, and it is mapped only once."""
    owner = array if array.base is None else array.base
    return type(owner) is np.ndarray and owner.base is None and owner.flags.owndata


def order_of(array: Any) -> Shape:
    """Its axes, from the slowest in memory."""
    axes = range(array.ndim)
    return tuple(axes if array.flags.c_contiguous else sorted(axes, key=lambda axis: -array.strides[axis]))


def strides_for(shape: Shape, order: Shape) -> Shape:
    """In elements, of a new array."""
    return tuple([prod([shape[later] for later in order[order.index(axis) + 1 :]]) for axis in range(len(shape))])


def nbytes(value: Value | Term) -> int:
    return prod(value.shape) * value.dtype.itemsize
