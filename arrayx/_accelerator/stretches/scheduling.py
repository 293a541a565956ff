"""From a trace to the order of its lines and kernels, and what that would gain over NumPy.

Nodes wait until a line needs one of them. Then all those that anything else than a node needs run as one kernel.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.sites import is_eager
from arrayx._accelerator.stretches.trace import Trace, arrays_read_by, original
from arrayx._accelerator.stretches.values import Node, Term, Value, Write, nbytes
from arrayx._ir.ops import NUMPY_LOOP, REDUCTIONS

Overlaps = Callable[[Any, Any], bool]

# Estimates in nanoseconds.
_ENTRY, _LINE = 250, 15
_LAUNCH, _OPERAND, _RESULT = 450, 45, 120
_VIEW = 120  # that a plan takes without its object
_WRITE = 300  # NumPy's, of an assignment
_BYTE = 0.04  # of an array that is stored and loaded again
_ROW = 12  # NumPy's, for each row of an array that it cannot take in one piece
_REMAINDER = 2  # by which the engine is quicker at one
_CHEAP, _DEAR = 0.3, 5  # for an element of the engine's arithmetic, and of one of NumPy's loops
_SHARED_FROM = 40_000  # the work that threads can take a part of

_LAZY_FROM = 128 << 10  # bytes, below which a whole backup costs less than walking in blocks
_COPIED_SHARE = 8  # an operand that overlaps the target is copied, if that is so many times as large
# The ops of which NumPy never warns. It warns of no others on integers either, but for divisions and its own loops.
_QUIET = {
    "scalar",
    "concat",
    "where",
    "negative",
    "abs",
    "max",
    "min",
    "chained_max",
    "chained_min",
    "maximum",
    "minimum",
    "isnan",
    "isinf",
    "isfinite",
}


class Kernel(NamedTuple):
    members: list[Node]
    results: list[Node]
    write: Write | None = None
    has_backup: bool = False  # whether it can put its target back after a floating-point error
    is_lazy: bool = False  # whether it keeps only what `replaying.py` needs to give the warning instead
    copied: Sequence[Value] = ()  # small operands that may overlap the target
    others: Sequence[Value] = ()  # arrays that the target must not overlap either
    sized_by: Sequence[Value] = ()  # arrays that only give it their lengths

    @property
    def terms(self) -> list[Term]:
        return [node.term for node in self.members] + ([self.write.term] if self.write else [])

    @property
    def needs(self) -> list[Value]:
        inside = set(self.members)
        leaves = [leaf for term in self.terms for leaf in term.leaves if leaf not in inside]
        return [*dict.fromkeys([*leaves, *(self.write[:1] if self.write else ()), *self.others, *self.sized_by])]

    @property
    def is_quiet(self) -> bool:
        return all(map(_is_quiet, self.terms))

    @property
    def replayed(self) -> list[Node] | None:
        """The nodes whose templates would do all that may warn again, on any of its elements."""
        assert self.write is not None
        target, term, update = self.write
        is_member = any(node.term is term for node in self.members)  # since a later node takes what is written
        nodes, known = [*self.members, *filter(None, [update] * (not is_member))], {*self.members, *self.needs}
        for node in nodes:
            has_inputs = all(value.is_constant or original(value) in known for value in node.inputs)
            if node.origin is None or node.shape != target.shape or not has_inputs:
                return None
        return nodes if update or _is_quiet(term) else None


class Schedule:
    def __init__(self, trace: Trace, handed: list[Value], strictness: int, overlaps: Overlaps) -> None:
        """It must be able to fail harmlessly under a policy of this `strictness`."""
        self.handed, self.strictness, self.draws = handed, 2, trace.draws
        self.order: list[Value | Kernel] = []
        self._write, self._pending = trace.write, list[Node]()
        last = [trace.scatter] if trace.scatter else []
        lines = used(trace.lines + last, [*handed, *(Kernel([], [], trace.write).needs)])
        self._nodes = [line for line in lines if isinstance(line, Node)]
        self._saved = sum([line.saved for line in lines])
        self.computes = bool(last) or not trace.calculators.isdisjoint(lines)
        self.read = [array for line in lines if line in trace.readers for array in arrays_read_by(line)]
        # A node that nothing uses is computed all the same, since it may warn.
        consumed = {leaf for term in Kernel(self._nodes, [], trace.write).terms for leaf in term.leaves}
        self._wanted = {*handed, *[value for line in lines if not isinstance(line, Node) for value in line.needs]}
        self._wanted |= set(self._nodes) - consumed
        for line in lines:
            if isinstance(line, Node):
                self._pending.append(line)
                continue
            if line is trace.scatter or not set(line.needs).isdisjoint(self._pending):
                self._flush(self._wanted)
            self.order.append(line)
        if trace.write is None:
            self._flush(self._wanted)
        else:
            self._finish(trace.write, strictness, overlaps)

    @property
    def kernels(self) -> list[Kernel]:
        return [part for part in self.order if isinstance(part, Kernel)]

    def _flush(self, roots: set[Value]) -> None:
        members = set(roots)
        for node in reversed(self._pending):
            if node in members:
                members.update(node.needs)
        inside = [node for node in self._pending if node in members]
        self._pending = [node for node in self._pending if node not in members]
        later = Kernel([node for node in self._nodes if node not in inside], [], self._write).needs
        if inside:
            self.order.append(Kernel(inside, [node for node in inside if node in self._wanted or node in later]))

    def _finish(self, write: Write, strictness: int, overlaps: Overlaps) -> None:
        """The last kernel stores the value as it goes, unless it still has to read what that would overwrite."""
        target = write.target

        def meets(value: Value) -> bool:
            return value.is_array and value is not target and overlaps(value.example, target.example)

        if target in [leaf for term in Kernel(self._pending, [], write).terms for leaf in term.leaves]:
            self._flush({node for node in self._pending if _holds(node.term, REDUCTIONS)})
        is_apart = not any(leaf in self._pending or meets(leaf) for leaf in write.term.leaves)
        if is_apart and any(map(meets, Kernel(self._pending, []).needs)):
            self._flush(self._wanted)
        last = Kernel(self._pending, [node for node in self._pending if node in self._wanted], write)
        is_read = target in [leaf for term in last.terms for leaf in term.leaves]
        is_copy = all(isinstance(arg, Value) and arg not in self._nodes for arg in write.term.args)
        met, joins = [*filter(meets, last.needs)], any(_holds(term, ["concat"]) for term in last.terms)
        if met and not is_copy and not joins and _COPIED_SHARE * max(map(nbytes, met)) <= nbytes(target):
            last = last._replace(copied=met)
        elif met or (is_read and joins):
            if is_copy:
                raise Refusal("it copies within one array")  # for vectors, NumPy has an order of its own
            value = Node("stored", write.term, target.miniature.copy("K"), "", (), 0)
            self.order.append(Kernel([*last.members, value], [*last.results, value], sized_by=[target]))
            self.order.append(Kernel([], [], Write(target, Term("cast", target.dtype, target.shape, (value,)))))
            return
        # After a floating-point error CPython does it all again, so what it reads must be as it was.
        earlier = [*self.read, *[value for kernel in self.kernels for value in kernel.needs if value.is_array]]
        earlier = [value for value in dict.fromkeys(earlier) if not value.is_new]
        if last.is_quiet:
            pass
        elif not strictness:
            self.strictness = 0
        elif strictness == 2 or is_read or met or target in earlier or any(map(meets, earlier)):
            is_lazy = strictness == 1 and not met and (nbytes(target) >= _LAZY_FROM or is_eager())
            last = last._replace(has_backup=True, is_lazy=is_lazy and last.replayed is not None)
            self.strictness -= last.is_lazy
        else:
            self.strictness, last = 1, last._replace(others=earlier)
        self.order.append(last)

    def gain(self, threads: int) -> float:
        """The nanoseconds that a run should save."""
        saved = self._saved + sum([_passes(node.term) for node in self._nodes]) - _ENTRY - _LINE * len(self.order)
        saved += _VIEW * sum([value.key is not None for kernel in self.kernels for value in kernel.needs])
        if self._write is not None:
            saved += _WRITE + _passes(self._write.term) * (1 + 3 * _holds(self._write.term, ["where"]))
        for kernel in self.kernels:
            backups = kernel.has_backup and not kernel.is_lazy
            stored = [*kernel.results, *(kernel.write[:1] * (1 + backups) if kernel.write else ())]
            saved -= _LAUNCH + _OPERAND * len(kernel.needs) + sum([_RESULT + _BYTE * nbytes(x) for x in stored])
            if (work := sum(map(_work, kernel.terms))) >= _SHARED_FROM:
                saved += 0.7 * work * (1 - 1 / threads)
        return saved

    @property
    def extra_bytes(self) -> int:
        """Roughly what it holds beyond NumPy's peak, since no name lets go of its old value before the end."""
        stored = [nbytes(node) for kernel in self.kernels for node in kernel.results]
        return sum(stored) - 2 * max(stored, default=0)


def used(lines: list[Value], roots: list[Value]) -> list[Value]:
    needed, kept = set(roots), []
    for line in reversed(lines):
        if line in needed or not line.is_optional:
            needed.update(line.needs)
            kept.append(line)
    return kept[::-1]


def _holds(term: Term, ops: Any) -> bool:
    return term.op in ops or any(isinstance(arg, Term) and _holds(arg, ops) for arg in term.args)


def _is_quiet(term: Term) -> bool:
    given = term.args[-1].dtype if term.op != "scalar" else term.dtype
    is_exact = given.kind in "biu" and term.op not in ("floor_divide", "remainder") and NUMPY_LOOP not in term.op
    is_copy, compares = (
        term.op == "cast" and given == term.dtype,
        term.op.startswith(("less", "greater", "equal", "not_equal")),
    )
    is_quiet = term.op in _QUIET or is_exact or is_copy or compares
    return is_quiet and all(_is_quiet(arg) for arg in term.args if isinstance(arg, Term))


def _passes(term: Term) -> float:
    """What NumPy spends on going over memory for it."""
    parts: list[Term | Value] = [term, *[leaf for leaf in term.leaves if leaf.is_array]]
    whole = max(parts, key=lambda part: prod(part.shape))
    in_rows = _holds(term, REDUCTIONS) and bool(term.shape)
    for leaf in term.leaves:
        in_rows |= leaf.is_array and (leaf.shape != whole.shape or not leaf.miniature.flags.forc)
    rows = prod(whole.shape[:-1]) * in_rows
    return (
        _ROW * rows
        + _REMAINDER * prod(whole.shape) * _holds(term, ["remainder"])
        + _BYTE * nbytes(whole) / (2 if _holds(term, REDUCTIONS) else 1)
    )


def _work(term: Term) -> float:
    size = max([prod(part.shape) for part in (term, *term.args)])
    own = size * (_DEAR if term.op.startswith(NUMPY_LOOP) else _CHEAP) * (term.op != "scalar")
    return own + sum([_work(arg) for arg in term.args if isinstance(arg, Term)])
