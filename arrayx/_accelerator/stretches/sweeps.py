"""Sweeps: many iterations of a `for` over a range as one launch, with the loop as the outermost axis of the kernel.

The body must be one stretch that ends with a write, and whose views move by a fixed distance in each iteration. They do
if their keys are linear in the loop's variable and stay inside their arrays, and for that it is enough to check the
first and the last iteration. None can depend on another, since a plan takes no operand that overlaps its target.
"""

import ast
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from arrayx._accelerator.failures import Refusal
from arrayx._accelerator.scopes import target_names, targets_of
from arrayx._accelerator.sites import DONE, LoopSite, Sweep
from arrayx._accelerator.stretches import terms
from arrayx._accelerator.stretches.compiler import tracing
from arrayx._accelerator.stretches.generating import Program
from arrayx._accelerator.stretches.liveness import liveness_of
from arrayx._accelerator.stretches.scheduling import Kernel, Schedule, used
from arrayx._accelerator.stretches.trace import LAYOUT_GUARD, TYPE_GUARD, Trace, evaluate
from arrayx._accelerator.stretches.tracer import Tracer
from arrayx._accelerator.stretches.values import Node, Term, Value, Write, nbytes
from arrayx._accelerator.survey import LoopSpot, only_binds
from arrayx._core.execute import overlaps, span
from arrayx._ir.ops import NUMPY_LOOP, REDUCTIONS

# Of one launch, so that signals do not wait and the copy of its target stays in the cache.
_MOST_TERMS, _MOST_WRITTEN_BYTES = 1 << 20, 1 << 18
_FEWEST_ITERATIONS = 4

_LINEAR = ("{0} + {1}", "{0} - {1}", "-{0}", "+{0}")
_NOT_LINEAR = "its iterations differ by more than the places of their views"


def sweep_for(site: LoopSite, args: tuple[Any, ...], globals: dict[str, Any], step: int) -> Sweep:
    """At the top of an iteration that is not the last."""
    spot = site.source.survey.spots[site.number]
    with tracing() as strictness:
        trace = Trace(is_patient=True)
        tracer = Tracer(trace, spot, args, globals, site.source.original.co_filename)
        index = _follow(tracer, spot)
        sweeper, name = _Sweeper(trace, index, step), spot.node.target.id
        handed = [sweeper.last if each == name else trace.constant(None) for each in spot.assigned]
        schedule = sweeper.schedule(handed, strictness)
    function, name = Program(schedule).function(trace.namespace), None if name in spot.assigned else name
    return Sweep(function, sweeper.most_iterations, name, strictness=schedule.strictness, computes=schedule.computes)


def _follow(tracer: Tracer, spot: LoopSpot) -> Value:
    """Returns the loop's variable. The other names that the body assigns get no value, so they must need none."""
    loop: Any = spot.node
    if type(loop.target) is not ast.Name or (index := tracer.follow(loop.target)).kind is not int:
        raise Refusal("it has no single integer for a variable")
    for statement in loop.body:
        if type(statement) not in (ast.Assign, ast.AugAssign, ast.Expr) or tracer.trace.write is not None:
            raise Refusal("its body is not one stretch")
        is_done = tracer.follow(statement) is tracer.trace.constant(DONE)
        for target in [] if is_done else targets_of(statement):
            names = target_names(target)
            is_own = only_binds(target) and loop.target.id not in names and spot.scope.kind == "function"
            if not is_own or not all(liveness_of(spot.scope).is_dead_after(loop.body[-1], name) for name in names):
                raise Refusal(f"it needs `{ast.unparse(target)}` after each iteration")
    return index


class _Sweeper:
    """From the trace of one iteration to that of many, whose arguments end with the last index and their number."""

    def __init__(self, trace: Trace, index: Value, step: int) -> None:
        if trace.write is None or trace.draws:
            raise Refusal("its body is not one stretch that only writes")
        self._trace, self._write = trace, trace.write
        lines = used(trace.lines, Kernel([], [], trace.write).needs)
        self._nodes = [line for line in lines if isinstance(line, Node)]
        self.last, self._count = Value("last", index.example + step, "args[-2]"), Value("count", 2, "args[-1]")
        self._lines = [self.last, self._count]
        self._lasts = {index: self.last}  # for each value that moves, what it is in the last iteration
        self._views: dict[Value, Value] = {}  # of the elements that move
        self._moving_nodes: set[Value] = set()
        self._swept: dict[tuple[Value, int], Value] = {}  # for a value and a rank
        self._spans: dict[Value, Any] = {}  # of two iterations
        self._members: dict[Node, None] = {}
        for line in lines:
            self._take(line)
        parts = [part for term in Kernel(self._nodes, [], self._write).terms for part in _parts(term)]
        most_terms = _MOST_TERMS // max([prod(part.shape) for part in parts])
        self.most_iterations = min(most_terms, _MOST_WRITTEN_BYTES // nbytes(self._write.target))
        self._length = 1 + max([n for part in parts for n in part.shape])  # which a plan takes for no other axis's
        if self.most_iterations < _FEWEST_ITERATIONS:
            raise Refusal("its arrays are large, so its statements are compiled on their own")

    def schedule(self, handed: list[Value], strictness: int) -> Schedule:
        """After a floating-point error it puts its target back, and CPython goes on with the first iteration."""
        trace, (target, term, _) = self._trace, self._write
        if target not in self._lasts:
            raise Refusal("each iteration writes to the same elements")
        for value in Kernel(self._nodes, [], self._write).needs:
            if value.is_array:  # on which the number of iterations and NumPy's order of terms depend
                self._keep_layout(value)
        swept, stored = self._sweep_value(target, len(target.shape)), self._sweep(term, len(target.shape))
        if not {*self._nodes} <= {*self._members, *[node for node, _ in self._swept]}:
            raise Refusal("it computes more than it writes")
        assert isinstance(stored, Term)
        trace.lines, trace.write = [*self._lines, *self._members], Write(swept, stored._replace(shape=swept.shape))
        schedule = Schedule(trace, handed, 2 * bool(strictness), lambda *_: False)
        *earlier, last = schedule.kernels
        own = [each for (source, _), each in self._swept.items() if source is target]
        others = [*schedule.read, *[x for kernel in earlier for x in kernel.needs if x.is_array and x not in own]]
        others = [x for x in dict.fromkeys(others) if not x.is_new]
        read = [x for x in (*others, *last.needs) if x.is_array and x is not swept and not x.is_new]
        if any(overlaps(self._spans.get(x, x.example), self._spans[swept]) for x in read):
            raise Refusal("an iteration reads what another writes")
        schedule.order[-1] = last._replace(others=others)
        return schedule

    def _take(self, line: Value) -> None:
        if isinstance(line, Node):
            self._moving_nodes.update([line] * self._moves(line.term))
            return
        if any(isinstance(value, Node) for value in line.inputs):
            raise Refusal("its work does not all fuse")
        self._lines.append(line)
        if moving := [value for value in line.inputs if value in self._lasts]:
            self._repeat(line, moving)

    def _add(self, template: str, *inputs: Value, example: Any = None) -> Value:
        example = evaluate(template, [value.example for value in inputs]) if example is None else example
        self._lines.append(value := Value(f"s{len(self._lines)}", example, template, inputs))
        return value

    def _require(self, template: str, *inputs: Value) -> None:
        if not evaluate(template, [value.example for value in inputs]):
            raise Refusal(_NOT_LINEAR)
        self._lines.append(Value("", None, template, inputs))

    def _keep_layout(self, array: Value) -> None:
        shape, strides = self._trace.constant(array.shape), self._trace.constant(array.example.strides)
        self._require("{0}.shape == {1} and {0}.strides == {2}", array, shape, strides)

    def _repeat(self, line: Value, moving: list[Value]) -> None:
        """For the last iteration, unless it only asks about what stays the same."""
        asks_for_layout = line.template == LAYOUT_GUARD or line.template.endswith(".dtype") or ".shape" in line.template
        if line.template == TYPE_GUARD or (asks_for_layout and all(value.is_array for value in moving)):
            return
        if not line.name or not self._views.keys().isdisjoint(moving) or not self._is_linear(line, moving):
            raise Refusal(_NOT_LINEAR)
        template, inputs = line.template, [self._lasts.get(value, value) for value in line.inputs]
        if line.is_array:
            self._keep_inside(line)
        elif line in self._trace.readers:
            self._keep_positive(line.inputs[1].inputs if line.inputs[1].kind is tuple else line.inputs[1:])
            template = "{0}[{1} + (...,)]" if line.inputs[1].kind is tuple else "{0}[{1}, ...]"
            self._views[line] = self._add(template, *line.inputs)
        self._lasts[line] = self._add(template, *inputs)
        if line.is_array:
            self._keep_layout(line)
            self._require("{0}.shape == {1}.shape", line, self._lasts[line])

    def _is_linear(self, line: Value, moving: list[Value]) -> bool:
        if line in self._trace.calculators:
            return False
        if line.is_array:
            return line.key is not None or all(value.is_array for value in moving)
        if line in self._trace.readers:  # an element
            return line.template == "{0}[{1}]" and terms.is_operand(line.inputs[0])
        if line.kind is int:
            return line.template in _LINEAR or (line.template == "{0} * {1}" and len(moving) == 1)
        return line.is_optional and (line.kind is tuple or (line.kind is slice and line.inputs[2] not in moving))

    def _keep_positive(self, indices: Any) -> None:
        for index in indices:
            if index in self._lasts:
                self._require("{0} >= 0 <= {1}", index, self._lasts[index])

    def _keep_inside(self, view: Value) -> None:
        """No bound that moves may count from the end, or be clipped."""
        for axis, part in enumerate(filter(None, view.key or ())):
            self._keep_positive(part)
            if len(part) == 3 and (bounds := [bound for bound in part[:2] if bound in self._lasts]):
                if part[2] is not None:
                    self._require("{0} > 0", part[2])
                for bound in bounds:
                    assert bound is not None
                    self._require(f"{{1}} <= {{0}}.shape[{axis}] >= {{2}}", view.inputs[0], bound, self._lasts[bound])

    def _moves(self, part: Term | Value) -> bool:
        leaves = part.leaves if isinstance(part, Term) else [part]
        return any(leaf in self._lasts or leaf in self._moving_nodes for leaf in leaves)

    def _sweep(self, part: Term | Value, rank: int) -> Term | Value:
        """With the axis of the iterations before `rank` others, if it moves."""
        if not self._moves(part):
            for leaf in part.leaves if isinstance(part, Term) else [part]:
                self._keep_node(leaf)
            return part
        if isinstance(part, Value):
            return self._sweep_value(part, rank)
        added = rank - len(part.shape)
        if part.op == "scalar":
            if part.leaves[0] not in self._views or not terms.can_cast(part.leaves[0].dtype, part.dtype):
                raise Refusal(_NOT_LINEAR)
            return terms.cast(self._sweep_value(part.leaves[0], rank), part.dtype)
        has_scalars = any(not arg.shape and self._moves(arg) for arg in part.args)
        if part.op == "concat" or (part.op.startswith(NUMPY_LOOP) and has_scalars):  # a loop may treat those apart
            raise Refusal("its work cannot be done for several iterations at once")
        shape = (self._length, *[1] * added, *part.shape)
        if part.op not in REDUCTIONS:
            return part._replace(shape=shape, args=tuple([self._sweep(arg, rank) for arg in part.args]))
        reduced = self._sweep(part.args[0], len(part.args[0].shape) + added)
        return part._replace(shape=shape, args=(reduced,), param=tuple([1 + added + axis for axis in part.param]))

    def _keep_node(self, value: Value) -> None:
        if isinstance(value, Node) and value not in self._members:
            for leaf in value.needs:
                self._keep_node(leaf)
            self._members[value] = None

    def _sweep_value(self, value: Value, rank: int) -> Value:
        if rank >= terms.MOST_AXES:
            raise Refusal("its arrays have too many axes")
        if (value, rank) in self._swept:
            return self._swept[value, rank]
        if isinstance(value, Node):
            term = self._sweep(value.term, rank)
            assert isinstance(term, Term)
            node = Node(f"{value.name}_{rank}", term, np.empty([2] * (rank + 1), value.dtype), "", (), 0)
            self._members[node] = None
            return self._swept.setdefault((value, rank), node)
        ends = self._views.get(value, value), self._lasts[value]
        two = span(ends[0].example, ends[1].example, 2, rank)
        example = as_strided(two, (self._length, *two.shape[1:]), two.strides)  # whose elements nothing reads
        swept = self._add(
            f"{{0}}({{1}}, {{2}}, {{3}}, {rank})", self._trace.constant(span), *ends, self._count, example=example
        )
        self._spans[swept] = two
        return self._swept.setdefault((value, rank), swept)


def _parts(term: Term) -> list[Term | Value]:
    return [term, *[part for arg in term.args for part in (_parts(arg) if isinstance(arg, Term) else [arg])]]
