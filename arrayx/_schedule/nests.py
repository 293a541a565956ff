"""From a group of steps to a loop nest: instructions on elements, and walks over memory."""

from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import ASSEMBLIES, VIEWS, Assembly, Box, Instr, Nest, Step, Walk
from arrayx._schedule.groups import Group, is_fill, operands

Frame = tuple[int, ...]  # the axes of the group that a step's axes line up with, counted from the right


def build(steps: list[Step], group: Group, roots: set[int], stored: set[int]) -> Nest:
    """`roots` are those of all groups, and `stored` those that must reach memory."""
    builder = _Builder(steps, group, roots)
    stores, results = [], []
    for root in group.roots:
        step, frame = steps[root], builder.frame(root)
        result = builder.emit(root)
        if step.op == "store":
            stores.append(builder.walk(step.args[1], step, frame, root))
        elif root in stored:
            stores.append(builder.walk(root, step, frame))
        else:
            continue
        results.append(result)
    return Nest(
        group.shaped_like,
        group.axes,
        tuple(builder.loads),
        tuple(builder.iotas),
        tuple(builder.scalars),
        tuple(builder.body),
        tuple(stores),
        tuple(results),
        tuple(builder.assemblies),
    )


class _Builder:
    def __init__(self, steps: list[Step], group: Group, roots: set[int]) -> None:
        self._steps, self._group, self._roots = steps, group, roots
        self._whole = tuple(range(len(group.shape)))
        self._finished: dict[int, int] = {}  # this group's roots
        self._emitted: dict[tuple[int, Frame], int] = {}
        self.body: dict[Instr, int] = {}  # a repeat, such as one sum with and without keepdims, is dropped
        self.loads: dict[Walk, int] = {}
        self.iotas: list[Walk] = []
        self.scalars: list[int] = []
        self.assemblies: list[Assembly] = []

    def frame(self, root: int) -> Frame:
        if len(self._steps[root].shape) == len(self._whole):
            return self._whole
        return tuple(axis for axis in self._whole if axis not in self._group.axes)

    def walk(self, slot: int, step: Step, frame: Frame, view: int | None = None) -> Walk:
        """How to walk the buffer in `slot` for `step`, which is in the slot `view` if it sees only a view of that."""
        extra = len(frame) - len(step.shape)
        axes = tuple([frame[k] if n > 1 else -1 for k, n in enumerate(step.shape, extra)])
        return Walk(slot, step.dtype, axes, view)

    def emit(self, root: int) -> int:
        """Append the instructions that `root` needs, and return its own."""
        frame = self._whole if self._steps[root].op in REDUCTIONS else self.frame(root)
        stops, needed = self._roots - {root}, {root}
        for slot in range(root, -1, -1):
            if slot in needed and slot not in stops:
                needed.update(operands(self._steps[slot]))
        for slot in sorted(needed):
            if (slot, frame) not in self._emitted:
                self._emitted[slot, frame] = self._instruction(slot, frame, slot in stops)
        self._finished[root] = self._emitted[root, frame]
        return self._finished[root]

    def _instruction(self, slot: int, frame: Frame, is_other_root: bool) -> int:
        step = self._steps[slot]
        if step.op == "view":
            return self._load(self._read(slot, frame))
        if slot in self._finished:
            return self._finished[slot]
        if step.op == "buffer" or is_other_root:
            return self._load(self._read(slot, frame))
        if step.op in ASSEMBLIES:
            self.assemblies.append(self._assembly(slot, frame))
            return self._append(Instr("assemble", step.dtype, (), len(self.assemblies) - 1))
        if step.op == "scalar":
            self.scalars.append(slot)
            return self._append(Instr("scalar", step.dtype, (), len(self.scalars) - 1))
        if step.op == "iota":
            self.iotas.append(self.walk(slot, step, frame))
            return self._append(Instr("iota", step.dtype, (), len(self.iotas) - 1))
        args = tuple(self._emitted[arg, frame] for arg in operands(step))
        if step.op == "lookup":
            origin = self._read(step.args[0], frame)
            self.loads.setdefault(origin, -1)
            return self._append(Instr("lookup", step.dtype, args, list(self.loads).index(origin)))
        if step.op in ("store", "cast") and self._steps[step.args[0]].dtype == step.dtype:
            return args[0]
        return self._append(Instr(step.op, step.dtype, args, None if step.op in REDUCTIONS else step.param))

    def _read(self, slot: int, frame: Frame) -> Walk:
        step = self._steps[slot]
        return self.walk(step.args[0], step, frame, slot) if step.op in VIEWS else self.walk(slot, step, frame)

    def _assembly(self, slot: int, frame: Frame) -> Assembly:
        step, whole = self._steps[slot], self._read(slot, frame)
        if step.op == "concat":
            return Assembly(whole, tuple(self._pieces(Box(slot, (), whole.axes), frame)))
        origin, *indices = [self._read(arg, frame) for arg in step.args]
        return Assembly(whole, (origin._replace(box=Box(slot, (), whole.axes)),), tuple(indices))

    def _pieces(self, box: Box, frame: Frame) -> list[Walk]:
        step = self._steps[box.slot]
        if is_fill(self._steps, box.slot):
            return [Walk(step.args[0], step.dtype, (), box=box)]
        if step.op != "concat":
            return [self._read(box.slot, frame)._replace(box=box)]
        pieces, before = [], box.before
        for part in step.args:
            pieces += self._pieces(Box(part, before, box.axes), frame)
            before += ((step.param, part),)
        return pieces

    def _load(self, walk: Walk) -> int:
        if walk not in self.loads:
            self.loads[walk] = self._append(Instr("load", walk.dtype, (), len(self.loads)))
        return self.loads[walk]

    def _append(self, instr: Instr) -> int:
        return self.body.setdefault(instr, len(self.body))
