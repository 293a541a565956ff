"""The straight line of code that tracing leaves: loads, guards, views, calls of NumPy, and nodes.

No line has an effect but a draw, which can be undone. None may run code of the user's, so a value's type is guarded
before anything is done to it.
The user's constants and names never become source: they are variables of the generated function's module.

The one write is made after all the lines. A node that is traced after it takes the written value in place of the
target, so that a chain of updates is one pass. Nothing else that follows the write may read an element.
"""

from collections.abc import Callable
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy import may_share_memory

from arrayx._accelerator.failures import Premature, Refusal, reason_for
from arrayx._accelerator.functions import FILENAME, name_of, new_namespace
from arrayx._accelerator.stretches.values import (
    NUMBERS,
    SCALARS,
    Instance,
    Node,
    Origin,
    Pack,
    Term,
    Value,
    Write,
    is_in_numpys_memory,
    nbytes,
)
from arrayx._accelerator.survey import MOST_ITEMS
from arrayx._ir.ops import REDUCTIONS

MOST_NODES = 160
TYPE_GUARD = "type({0}) is {1}"
LAYOUT_GUARD = "type({0}.dtype) is {1} and {0}.ndim == {2}"

_AFTER_WRITE = "it does more after writing to an array"
_BY_VALUE = SCALARS | {slice}  # constants of which one stands for all that are equal
_STORE = 750  # nanoseconds that NumPy takes for a write
_MOST_HELD = 64 << 20  # bytes of examples
_UNIQUE = (type, ModuleType, np.ufunc, type(None), type(...), CodeType, property)


@lru_cache(maxsize=1024)
def _function_of(template: str, count: int) -> Callable[..., Any]:
    names = [f"x{k}" for k in range(count)]
    code = compile(f"lambda {', '.join(names)}: {template.format(*names)}", FILENAME, "eval")
    function: Callable[..., Any] = eval(code, new_namespace())
    return function


def evaluate(template: str, examples: list[Any]) -> Any:
    try:
        return _function_of(template, len(examples))(*examples)
    except Exception as error:
        reason_for(error)
        raise Refusal(f"it warns or raises ({type(error).__name__}: {error})") from None


class Mark(NamedTuple):
    lines: int
    known: int
    write: Write | None
    scatter: Value | None
    successors: dict[Value, Value]
    built: dict[Value, Value]


class Trace:
    def __init__(self, *, is_patient: bool) -> None:
        """Unless it `is_patient`, there is no time to compute examples."""
        self.lines: list[Value] = []  # a guard is a line with no name
        self.namespace = new_namespace()
        self.write: Write | None = None
        self.scatter: Value | None = None  # in its place, the line of a write by indices, which nothing may follow
        self.successors: dict[Value, Value] = {}  # of the nodes that were changed in place
        self.readers: set[Value] = set()  # the lines that read the elements of arrays
        self.calculators: set[Value] = set()  # those that may meet a floating-point error
        self.measured: list[Value] = []  # the arrays whose lengths were asked for
        self.draws = 0  # that have been traced, even if they were dropped again
        self.origin: Origin | None = None  # of the operation that is being traced
        self.is_patient = is_patient
        self._built: dict[Value, Value] = {}
        self._constants: dict[tuple[Any, ...], Value] = {}
        self._known: dict[tuple[Any, ...], Value] = {}  # what its lines have found out, in their order
        self._held = 0

    def mark(self) -> Mark:
        return Mark(len(self.lines), len(self._known), self.write, self.scatter, {**self.successors}, {**self._built})

    def rewind(self, mark: Mark) -> None:
        del self.lines[mark.lines :]
        self.write, self.scatter = mark.write, mark.scatter
        self.successors, self._built = dict(mark.successors), dict(mark.built)
        while len(self._known) > mark.known:  # even a look-up that gave a constant, since its guard has gone
            self._known.popitem()

    def latest(self, value: Value) -> Value:
        while value in self.successors:
            value = self.successors[value]
        return value

    def constant(self, example: Any) -> Value:
        key = (type(example), repr(example)) if type(example) in _BY_VALUE else (id(example),)
        if key not in self._constants:
            self._constants[key] = value = Value(f"c{len(self.namespace)}", example)
            value.is_constant, self.namespace[value.name] = True, example
        return self._constants[key]

    def require(self, template: str, *inputs: Value) -> None:
        """A guard, which the caller knows to hold now."""
        inputs = tuple(map(self.built, inputs))
        is_settled = all(value.is_constant and value.kind in SCALARS | {tuple} for value in inputs)
        if not is_settled and (key := ("guard", template, *inputs)) not in self._known:
            self._known[key] = self._append(Value("", None, template, inputs))

    def fixed(self, value: Value) -> Any:
        """The example, with a guard that it is always that. It must be a scalar, a type, a dtype or a tuple."""
        if value.kind is tuple:
            return tuple(map(self.fixed, self.items(value)))
        if not value.is_constant:
            if value.kind not in SCALARS and not issubclass(value.kind, np.dtype):
                raise Refusal(f"it gives a {value.kind.__name__} where arrayx needs a constant")
            self.require("{0} == {1}", value, self.constant(self.real(value)))
        return value.example

    def load(self, template: str, *inputs: Value) -> Value:
        """Look up something of any type, which stays the same for the rest of the stretch."""
        key = ("load", template, *inputs)
        if key not in self._known:
            self._known[key] = self.guarded(self.line(template, *inputs))
        return self._known[key]

    def given(self, template: str, example: Any) -> Value:
        """Likewise, for one of the generated function's own arguments."""
        if (key := ("given", template)) not in self._known:
            self._known[key] = self.guarded(self._append(Value(f"v{len(self.lines)}", example, template)))
        return self._known[key]

    def scalar(self, template: str, *inputs: Value, keeps_type: bool = True) -> Value:
        """Work on scalars. The result's type follows from theirs if it `keeps_type`."""
        inputs = tuple(map(self.built, inputs))
        if all(value.is_constant for value in inputs) and not any(issubclass(x.kind, np.generic) for x in inputs):
            result = evaluate(template, [value.example for value in inputs])
            if type(result) in SCALARS or type(result) is slice:
                return self.constant(result)
        if (key := ("scalar", template, *inputs)) not in self._known:
            value = self.line(template, *inputs)
            value.is_optional = value.kind is slice
            if issubclass(value.kind, np.generic) or any(issubclass(x.kind, np.generic) for x in inputs):
                self.calculators.add(value)
            self._known[key] = value if keeps_type else self.guarded(value)
        return self._known[key]

    def view(self, template: str, *inputs: Value) -> Value:
        """A view or an element of an array of numbers. Each view is an object of its own."""
        value = self.line(template, *inputs)
        if not value.is_array:
            self._check_unwritten()
            self.readers.add(value)
        elif (first := self._known.setdefault(("view", template, *map(original, value.inputs)), value)) is not value:
            value.twin, value.is_optional = first, True
        return value

    def library(self, template: str, *inputs: Value, example: Any = None, is_quick: bool = False) -> Value:
        """A call of NumPy's. One that `is_quick` gives a result whose type and shape depend on no element."""
        for value in inputs[template.startswith("{0}(") :]:  # but for the function
            self.check_plain(value)
        return self.call(template, *inputs, example=example, is_quick=is_quick)

    def call(self, template: str, *inputs: Value, example: Any = None, is_quick: bool = False) -> Value:
        """Likewise, where the caller has checked the inputs."""
        self._check_unwritten()
        inputs = tuple(map(self.built, inputs))
        if example is None:
            needed = [leaf for leaf in _leaves(inputs) if not (is_quick and leaf.is_array)]
            if not is_quick:
                self._take_time(inputs)
            for leaf in needed:
                self.real(leaf)
        value = self.line(template, *inputs, example=example)
        self.readers.add(value)
        self.calculators.add(value)
        if value.is_array and value.example.flags.owndata and not any(x.example is value.example for x in inputs):
            value.is_new, self._held = True, self._held + value.example.nbytes * (not value.is_guess)
        return self.guarded(value)

    def line(self, template: str, *inputs: Value, example: Any = None) -> Value:
        inputs = tuple(map(self.built, inputs))
        is_guess = example is not None or any(value.is_guess for value in _leaves(inputs))
        if example is None:
            example = evaluate(template, [value.example for value in inputs])
        value = Value(f"v{len(self.lines)}", example, template, inputs)
        value.is_guess = is_guess
        return self._append(value)

    def node(self, term: Term, result: Any, template: str, inputs: tuple[Value, ...], saved: int) -> Node:
        if len(self.lines) >= MOST_NODES:
            self.check_nodes(self.count_nodes() + 1)
        term, inputs = self._forwarded(term, inputs)
        node = Node(f"v{len(self.lines)}", term, result, template, inputs, saved)
        self._append(node)
        return node

    def store(self, target: Value, term: Term, update: Node | None = None) -> None:
        """Make this the write. An earlier one must be to the same target, and lead to this one."""
        if isinstance(target, Node):
            self.line("{0}", target)  # it needs its memory first
        if self.write is None:
            self._check_unwritten()
        else:
            term, inputs = self._forwarded(term, update.inputs if update else ())
            if original(target) is not self.write.target or not _reaches(term, self._stored(self.write)):
                raise Refusal(_AFTER_WRITE)
            if update:
                update.term, update.inputs = term, inputs
        self.write = Write(original(target), term, update)

    def store_at(self, array: Value, key: Value, value: Value) -> Value:
        """NumPy checks all the indices before it writes, so this either fails or is done whole."""
        self._check_unwritten()
        inputs = tuple(map(self.built, (array, key, value)))
        self.scatter = Value("scattered", None, "scatter[{0}, {1}, {2}]", inputs)
        return self.scatter

    def _check_unwritten(self) -> None:
        if self.write or self.scatter:
            raise Refusal(_AFTER_WRITE)

    def _forwarded(self, term: Term, inputs: tuple[Value, ...]) -> tuple[Term, tuple[Value, ...]]:
        if (write := self.write) is None:
            return term, inputs

        def forward(part: Any) -> Any:
            if not isinstance(part, Term):
                return self._stored(write) if original(part) is write.target else part
            if part.op in REDUCTIONS:  # whose order of terms goes by the target's strides
                raise Refusal(_AFTER_WRITE)
            return part._replace(args=tuple(map(forward, part.args)))

        self._require_apart(term, write.target)
        return forward(term), tuple(map(forward, inputs))

    def _stored(self, write: Write) -> Value:
        """What the target is about to hold."""
        if (key := ("stored", write.target, write.term)) not in self._known:
            self._require_apart(write.term, write.target)
            template, inputs = (write.update.template, write.update.inputs) if write.update else ("", ())
            node = Node(f"v{len(self.lines)}", write.term, write.target.miniature.copy("K"), template, inputs, _STORE)
            node.origin = write.update.origin if write.update else None
            self._known[key] = self._append(node)
        return self._known[key]

    def _require_apart(self, term: Term, target: Value) -> None:
        if not is_in_numpys_memory(target.example):
            raise Refusal(_AFTER_WRITE)
        if not isinstance(target, Node):
            self.require("{0}({1})", self.constant(is_in_numpys_memory), target)
        for leaf in map(original, term.leaves):
            if leaf.is_array and leaf is not target and (not isinstance(leaf, Node) or leaf.is_exposed):
                if may_share_memory(leaf.example, target.example):
                    raise Refusal(_AFTER_WRITE)
                self.require("not {0}({1}, {2})", self.constant(may_share_memory), leaf, target)

    def count_nodes(self) -> int:
        return [*map(type, self.lines)].count(Node)

    def check_nodes(self, count: int) -> None:
        if count > MOST_NODES:
            raise Refusal(f"it has more than {MOST_NODES} operations")

    def guarded(self, value: Value) -> Value:
        example, kind = value.example, self.constant(value.kind)
        is_builtin = value.kind is BuiltinFunctionType and type(example.__self__) in (ModuleType, type(None))
        if is_builtin or issubclass(value.kind, _UNIQUE) or name_of(example):
            self.require("{0} is {1}", value, self.constant(example))
            return self.constant(example)
        self.require(TYPE_GUARD, value, kind)
        if value.is_array:
            self.require(LAYOUT_GUARD, value, self.constant(type(example.dtype)), self.constant(example.ndim))
        return value

    def items(self, value: Value, *, of_vectors: bool = False) -> list[Value]:
        """Of a short tuple or list, or the rows of a short array. With `of_vectors`, the elements of one too."""
        if isinstance(value, Pack):
            return [self.latest(item) for item in value.items]
        if value.is_array and len(value.shape) > (not of_vectors) and value.shape[0] <= MOST_ITEMS:
            self.check_plain(value)
            self.require(f"len({{0}}) == {value.shape[0]}", value)
            return [self.view(f"{{0}}[{k}]", value) for k in range(value.shape[0])]
        if value.kind not in (tuple, list) or len(value.example) > MOST_ITEMS:
            raise Refusal(f"it takes a {value.kind.__name__} apart")
        if value.is_constant:
            return [self.constant(item) for item in value.example]
        self.require(f"len({{0}}) == {len(value.example)}", value)
        return [self.load(f"{{0}}[{k}]", value) for k in range(len(value.example))]

    def bounds(self, value: Value) -> list[Value]:
        """Of a slice."""
        if value.is_constant:
            return [*map(self.constant, (value.example.start, value.example.stop, value.example.step))]
        if value.is_optional:
            return [*value.inputs]
        return [self.load(f"{{0}}.{name}", value) for name in ("start", "stop", "step")]

    def check_plain(self, value: Value) -> None:
        """Guard that NumPy can be given it without running any of the user's code."""
        if value.kind in (tuple, list):
            parts = self.items(value)
        elif value.kind is slice:
            parts = self.bounds(value)
        elif value.dtype.kind in "biufc" if value.is_array else _is_atom(value):
            parts = []
        else:
            what = f"an array of {value.dtype}" if value.is_array else f"a {value.kind.__name__}"
            raise Refusal(f"it works on {what}")
        for part in parts:
            self.check_plain(part)

    def built(self, value: Value) -> Value:
        """As an object that a line can take."""
        if type(value) is Value:
            return value
        value = self.latest(value)
        if isinstance(value, Pack | Instance) and value not in self._built:
            self._built[value] = self._build(value)
        return self._built.get(value, value)

    def real(self, value: Value) -> Any:
        """Its true example, which may take NumPy's time to compute."""
        return self._compute(self.built(value))

    def _compute(self, value: Value) -> Any:
        if isinstance(value, _Built):
            for part in value.inputs:
                self._compute(part)
        elif value.is_guess:
            self._take_time(value.inputs)
            value.example = evaluate(value.template, [*map(self._compute, value.inputs)])
            value.is_guess, self._held = False, self._held + (nbytes(value) if value.is_new else 0)
        return value.example

    def _take_time(self, inputs: tuple[Value, ...]) -> None:
        if not self.is_patient and any(leaf.is_array for leaf in _leaves(inputs)):
            raise Premature("it calls a library, and has not run often enough to repay a trial")
        if self._held + sum([nbytes(x) for x in _leaves(inputs) if x.is_guess and x.is_array]) > _MOST_HELD:
            raise Refusal("it calls a library on arrays that are too large for a trial")

    def _build(self, value: Pack | Instance) -> Value:
        if isinstance(value, Pack):
            inputs = tuple(map(self.built, value.items))
            fields = "".join([f"{{{k}}}, " for k in range(len(inputs))])
            template = f"({fields})" if value.kind is tuple else f"[{fields}]"
            if value.kind is tuple:  # equal keys give the same views
                key = ("tuple", *inputs)
                if key not in self._known and all(item.is_constant for item in inputs):
                    self._known[key] = self.constant(tuple([item.example for item in inputs]))
                elif key not in self._known:
                    self._known[key] = self._append(_Built(f"v{len(self.lines)}", tuple, template, inputs))
                return self._known[key]
        else:
            inputs = self.constant(_new_instance), value.owner, self.constant(tuple(value.attributes))
            inputs += tuple(map(self.built, value.attributes.values()))
            template = "{0}(" + ", ".join([f"{{{k}}}" for k in range(1, len(inputs))]) + ")"
        return self._append(_Built(f"v{len(self.lines)}", value.kind, template, inputs))

    def _append(self, value: Value) -> Value:
        if self.scatter and not isinstance(value, _Built):
            raise Refusal(_AFTER_WRITE)
        if not isinstance(value, Node):
            for needed in value.inputs:
                if isinstance(needed, Node):
                    needed.is_exposed = True
        self.lines.append(value)
        return value


class _Built(Value):
    """The line that builds a pack or an instance. Its example is made anew from those of its parts."""

    is_optional = True

    def __init__(self, name: str, kind: type, template: str, inputs: tuple[Value, ...]) -> None:
        self.name, self.kind, self.template, self.inputs = name, kind, template, inputs

    @property
    def example(self) -> Any:
        return evaluate(self.template, [value.example for value in self.inputs])

    @property
    def miniature(self) -> Any:
        return evaluate(self.template, [value.miniature for value in self.inputs])


def _new_instance(kind: type, names: tuple[str, ...], *values: object) -> object:
    instance: object = object.__new__(kind)
    for name, value in zip(names, values):
        setattr(instance, name, value)
    return instance


def _is_atom(value: Value) -> bool:
    is_number_type = value.kind is type and value.example in NUMBERS
    return (
        value.kind in SCALARS or is_number_type or (issubclass(value.kind, np.dtype) and value.example.kind in "biufc")
    )


def _leaves(values: tuple[Value, ...]) -> list[Value]:
    return [leaf for value in values for leaf in (_leaves(value.inputs) if isinstance(value, _Built) else [value])]


def _reaches(term: Term, node: Value) -> bool:
    """Whether it is computed from that node."""
    pending, seen = term.leaves, set[Value]()
    while pending:
        if isinstance(leaf := pending.pop(), Node) and leaf not in seen:
            seen.add(leaf)
            pending += leaf.needs
    return node in seen


def original(value: Value) -> Value:
    return value.twin or value


def arrays_read_by(line: Value) -> list[Value]:
    return [original(leaf) for leaf in _leaves(line.inputs) if leaf.is_array]
