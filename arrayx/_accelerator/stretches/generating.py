"""From a schedule to a stretch's function: its lines as Python, and its kernels as plans of the engine's."""

from collections.abc import Callable
from typing import Any, NamedTuple

from arrayx._accelerator.functions import FILENAME
from arrayx._accelerator.stretches.draws import JOURNAL
from arrayx._accelerator.stretches.replaying import Replay, Source
from arrayx._accelerator.stretches.scheduling import Kernel, Schedule
from arrayx._accelerator.stretches.trace import LAYOUT_GUARD, TYPE_GUARD
from arrayx._accelerator.stretches.values import DType, Term, Value, strides_for
from arrayx._core.execute import BoundPlan, compress, gather, scatter
from arrayx._ir.dtypes import SUPPORTED
from arrayx._ir.program import Step


class Description(NamedTuple):
    """The arguments of a `BoundPlan`."""

    steps: tuple[Step, ...]
    operands: dict[int, Any]
    results: dict[int, tuple[int, ...]]
    backup: int | None
    pieces: tuple[int, ...]
    copied: tuple[int, ...]
    others: tuple[int, ...]
    is_quiet: bool
    is_lazy: bool


class _Steps:
    """A kernel's steps. It takes a view as its base and its key, unless the view has to be made anyway."""

    def __init__(self, kernel: Kernel, made: set[Value]) -> None:
        self._made = made
        self._steps: list[Step] = []
        self._slots: dict[Any, int] = {}
        self._operands: dict[int, Any] = {}
        self._pieces: list[int] = []
        self.arguments: dict[Value, int] = {}  # with their places
        self.sources: dict[str, Source] = {}  # of its operands, by their names
        for value in kernel.sized_by:
            self._slot(value)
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
        slots = tuple(self._pieces), tuple([self._slots[value] for value in kernel.copied])
        others = tuple(map(self._place, kernel.others))
        self.description = Description(
            tuple(self._steps), self._operands, results, backup, *slots, others, kernel.is_quiet, kernel.is_lazy
        )

    def _place(self, value: Value | None) -> int:
        return 0 if value is None else self.arguments.setdefault(value, len(self.arguments) + 1)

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
            name = value.name
            if value.key is not None and value not in self._made:
                parts = [tuple(map(self._place, part)) for part in value.key]
                value = value.inputs[0]
            else:
                parts = [(0, 0, 0)] * len(value.shape)
            self._operands[slot] = self._place(value), example, tuple(parts)
            self.sources[name] = self._place(value), parts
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
            step = Step("buffer", dtype, part.shape, (), None)
            strides = strides_for(part.shape, tuple(range(len(part.shape))))
            args = tuple([self._operand(("piece", piece), piece, step, strides) for piece in pieces])
            self._pieces += args
        else:
            args = tuple(map(self._slot, part.args))
        return self._append(Step(part.op, dtype, part.shape, args, part.param))


class Program:
    """Two with equal keys do the same."""

    def __init__(self, schedule: Schedule) -> None:
        self._plans: list[Description] = []
        self.replay: Replay | None = None
        parts = _needed(schedule)
        last_use = {value: k for k, (_, needs, _) in enumerate(parts) for value in needs}
        last_use |= dict.fromkeys(schedule.handed, len(parts))
        holding: set[Value] = set()  # the variables that keep new memory alive
        lines: list[str] = []
        for k, (part, needs, steps) in enumerate(parts):
            if isinstance(part, Kernel):
                names = [value.name for value in needs]
                self._plans.append(steps.description)
                self.replay = Replay(part, steps.sources) if part.is_lazy else None
                results = [node.name for node in part.results] + ["unheard"] * part.is_lazy
                lines.append(f"[{', '.join(results)}] = plan{len(self._plans)}[watched, {', '.join(names)}]")
                lines += [f"{node.name} = {node.name}[()]" for node in part.results if not node.owns_memory]
                holding.update(part.results)
            else:
                lines.append(part.statement)
                holding.update([part] * (bool(part.name) and (part.is_new or not holding.isdisjoint(needs))))
            if spent := sorted([value.name for value in holding if last_use.get(value, k) <= k]):
                holding = {value for value in holding if value.name not in spent}
                lines.append(f"del {', '.join(spent)}")
        returned = [value.name for value in schedule.handed] + ["unheard"] * bool(self.replay)
        lines.append(f"return ({''.join([f'{name}, ' for name in returned])})")
        if schedule.draws:  # no call may follow the write, since CPython would then run signal handlers
            lines.insert(-1, "journal.saved = ()")
            lines = ["journal.saved = ()", "try:", *[f"    {line}" for line in lines], "finally:"]
            lines += ["    if journal.saved: journal.rewind()"]
        self._lines, self.key = lines, (lines, self._plans)

    def function(self, namespace: dict[str, Any]) -> Callable[..., Any]:
        namespace = namespace | {"compress": compress, "gather": gather, "scatter": scatter, "journal": JOURNAL}
        namespace |= {f"plan{k}": BoundPlan(*plan) for k, plan in enumerate(self._plans, 1)}
        return function_of(self._lines, namespace)


def function_of(lines: list[str], namespace: dict[str, Any]) -> Callable[..., Any]:
    source = "\n    ".join(["def stretch(watched, globals, args):", *lines])
    exec(compile(source, FILENAME, "exec", dont_inherit=True), namespace)
    function: Callable[..., Any] = namespace.pop("stretch")
    return function


def _needed(schedule: Schedule) -> list[tuple[Value | Kernel, list[Value], Any]]:
    """Each part with what it needs, and a kernel with its steps. What a plan does itself is left out."""
    made = {*schedule.handed, *[value for kernel in schedule.kernels for value in kernel.others]}
    taken = {value for kernel in schedule.kernels for value in kernel.needs}
    for line in [part for part in reversed(schedule.order) if isinstance(part, Value)]:
        if line.template not in (LAYOUT_GUARD, TYPE_GUARD) and (line in made or not _may_go(line, taken)):
            made.update(line.inputs)
        elif line.key is not None and line in taken and line.inputs[0].key is not None:  # a plan takes only one key
            made.add(line.inputs[0])
    parts: list[tuple[Value | Kernel, list[Value], Any]] = []
    used, checked = set(made), set[Value]()
    for part in reversed(schedule.order):
        if isinstance(part, Kernel):
            steps = _Steps(part, made)
            parts.append((part, [*steps.arguments], steps))
            checked.update([value for value in steps.arguments if value not in part.others])
        elif part.template == LAYOUT_GUARD and part.inputs[0] in checked - made:
            continue
        elif part in used or not _may_go(part, taken):
            parts.append((part, [*part.inputs], None))
        else:
            continue
        used.update(parts[-1][1])
    return parts[::-1]


def _may_go(line: Value, taken: set[Value]) -> bool:
    return line.is_optional or (line.key is not None and line in taken)
