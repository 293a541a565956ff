"""From a schedule to a stretch's function: its lines as Python, and its kernels as plans of the engine's."""

from collections.abc import Callable
from typing import Any, NamedTuple

from arrayx._accelerator.functions import FILENAME
from arrayx._accelerator.scheduling import Kernel, Schedule
from arrayx._accelerator.values import DType, Node, Term, Value, strides_for
from arrayx._core.execute import BoundPlan
from arrayx._ir.dtypes import SUPPORTED
from arrayx._ir.program import Step


class Description(NamedTuple):
    """The arguments of a `BoundPlan`."""

    steps: tuple[Step, ...]
    operands: dict[int, Any]
    results: dict[int, tuple[int, ...]]
    backup: int | None
    pieces: tuple[int, ...]


class _Steps:
    def __init__(self, kernel: Kernel) -> None:
        self._steps: list[Step] = []
        self._slots: dict[Any, int] = {}
        self._operands: dict[int, Any] = {}
        self._pieces: list[int] = []
        self.arguments: list[Value] = []
        for node in kernel.members:
            self._slots[node] = self._slot(node.term)
        # A result is a step of its own even if the work was a leaf's, or is another result's too.
        results = {self._copy(self._slots[node]): node.order for node in kernel.results}
        backup = None
        if kernel.write is not None:
            target = kernel.write.target
            if kernel.has_backup:
                backup = self._copy(self._slot(target))
                results[backup] = tuple(sorted(range(len(target.shape)), key=lambda axis: -abs(target.strides[axis])))
            args = self._slot(kernel.write.term), self._slot(target)
            self._append(Step("store", self._steps[args[1]].dtype, target.shape, args, target.strides))
        self.description = Description(tuple(self._steps), self._operands, results, backup, tuple(self._pieces))
        self.arguments += [other for other in kernel.others if other not in self.arguments]

    def _append(self, step: Step) -> int:
        self._steps.append(step)
        return len(self._steps) - 1

    def _copy(self, slot: int) -> int:
        step = self._steps[slot]
        if step.op != "buffer" and ("result", slot) not in self._slots:
            return self._slots.setdefault(("result", slot), slot)
        return self._append(Step("cast", step.dtype, step.shape, (slot,), None))

    def _operand(self, key: Any, value: Value, step: Step, example: Any) -> int:
        if key not in self._slots:
            self._slots[key] = slot = self._append(step)
            self._operands[slot] = example
            self.arguments.append(value)
        return self._slots[key]

    def _scalar(self, value: Value, dtype: DType) -> int:
        return self._operand((value, dtype), value, Step("scalar", SUPPORTED[dtype], (), (), None), value.kind(0))

    def _slot(self, part: Term | Value) -> int:
        dtype = SUPPORTED[part.dtype]
        if isinstance(part, Value):
            if part in self._slots:
                return self._slots[part]
            if not part.is_array:
                return self._scalar(part, dtype)
            return self._operand(part, part, Step("buffer", dtype, part.shape, (), None), part.strides)
        if part.op == "scalar":
            return self._scalar(part.leaves[0], dtype)
        if part.op == "concat":  # whose pieces have any length along its axis, and whose whole only gives the lengths
            whole, *pieces = part.leaves
            self._slot(whole)
            step, strides = (
                Step("buffer", dtype, part.shape, (), None),
                strides_for(part.shape, (*range(len(part.shape)),)),
            )
            args = tuple([self._operand(("piece", piece), piece, step, strides) for piece in pieces])
            self._pieces += args
        else:
            args = tuple(map(self._slot, part.args))
        return self._append(Step(part.op, dtype, part.shape, args, part.param))


class Program:
    """Two with equal keys do the same."""

    def __init__(self, schedule: Schedule) -> None:
        self._plans: list[Description] = []
        last_use = {value: k for k, part in enumerate(schedule.order) for value in part.needs}
        last_use |= dict.fromkeys(schedule.handed, len(schedule.order))
        holding: set[Value] = set()  # the variables that keep new memory alive
        lines = ["def stretch(watched, globals, args):"]
        for k, part in enumerate(schedule.order):
            if isinstance(part, Kernel):
                lines += self._launch(part)
                holding.update(part.results)
            else:
                text = part.template.format(*[value.name for value in part.inputs])
                lines.append(f"{part.name} = {text}" if part.name else f"if not ({text}): return None")
                if part.name and (part.is_new or not holding.isdisjoint(part.inputs)):
                    holding.add(part)
            if spent := sorted([value.name for value in holding if last_use.get(value, k) <= k]):
                holding = {value for value in holding if value.name not in spent}
                lines.append(f"del {', '.join(spent)}")
        lines.append("return " + "".join([f"{value.name}, " for value in schedule.handed]))
        self.source = "\n    ".join(lines)
        self.key = self.source, repr(self._plans)

    def _launch(self, kernel: Kernel) -> list[str]:
        steps = _Steps(kernel)
        self._plans.append(steps.description)
        results: list[Node] = kernel.results
        names = ", ".join([node.name for node in results])
        launch = f"plan{len(self._plans)}[watched, {', '.join([value.name for value in steps.arguments])}]"
        return [f"[{names}] = {launch}", *[f"{node.name} = {node.name}[()]" for node in results if not node.is_array]]

    def function(self, namespace: dict[str, Any]) -> Callable[..., Any]:
        namespace = namespace | {f"plan{k}": BoundPlan(*plan) for k, plan in enumerate(self._plans, 1)}
        exec(compile(self.source, FILENAME, "exec", dont_inherit=True), namespace)
        function: Callable[..., Any] = namespace.pop("stretch")
        return function
