"""From a group of steps to a kernel: instructions on elements, and strides over the fewest axes."""

from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Access, Instr, Kernel, Step
from arrayx._ir.shapes import Shape, c_strides
from arrayx._schedule.groups import Group, operands

Frame = tuple[int, ...]  # the axes of the group that a step's axes line up with, counted from the right


def build(steps: list[Step], group: Group, roots: set[int], stored: set[int]) -> Kernel:
    """`roots` are those of all groups, and `stored` those that must reach memory."""
    builder = _Builder(steps, group, roots)
    stores, results = [], []
    for root in group.roots:
        step, frame = steps[root], builder.frame(root)
        result = builder.emit(root)
        if step.op == "store":
            stores.append(builder.access(step.args[1], step, frame, step.args[2]))
        elif root in stored:
            stores.append(builder.access(root, step, frame))
        else:
            continue
        results.append(result)

    loads, iotas = list(builder.loads), list(builder.iotas)
    shape, axes = _collapse(group, [access.strides for access in loads + stores] + iotas)

    def along(strides: Shape) -> Shape:
        return tuple(strides[axis] for axis in axes) or (1,)

    return Kernel(
        shape or (1,),
        tuple(axis in group.axes for axis in axes) or (False,),
        tuple(access._replace(strides=along(access.strides)) for access in loads),
        tuple(map(along, iotas)),
        tuple(builder.scalars),
        tuple(builder.body),
        tuple(access._replace(strides=along(access.strides)) for access in stores),
        tuple(results),
    )


def _collapse(group: Group, walks: list[Shape]) -> tuple[Shape, list[int]]:
    """Merge neighbouring axes that every walk crosses as one. Returns the lengths, and each one's last axis."""
    lengths: list[int] = []
    axes: list[int] = []
    for axis, length in enumerate(group.shape):
        if length == 1:
            continue
        alike = axes and (axes[-1] in group.axes) == (axis in group.axes)
        if alike and all(walk[axes[-1]] == walk[axis] * length for walk in walks):
            length *= lengths.pop()
            axes.pop()
        lengths.append(length)
        axes.append(axis)
    return tuple(lengths), axes


class _Builder:
    def __init__(self, steps: list[Step], group: Group, roots: set[int]) -> None:
        self._steps, self._group, self._roots = steps, group, roots
        self._whole = tuple(range(len(group.shape)))
        self._finished: dict[int, int] = {}  # this group's roots
        self._emitted: dict[tuple[int, Frame], int] = {}
        self.body: dict[Instr, int] = {}  # a repeat, such as one sum with and without keepdims, is dropped
        self.loads: dict[Access, int] = {}
        self.iotas: list[Shape] = []
        self.scalars: list[int] = []

    def frame(self, root: int) -> Frame:
        if len(self._steps[root].shape) == len(self._whole):
            return self._whole
        return tuple(axis for axis in self._whole if axis not in self._group.axes)

    def access(self, slot: int, step: Step, frame: Frame, offset: int | None = None) -> Access:
        """How to walk the buffer in `slot` for `step`, which is a window on it if there is an `offset`."""
        strides = c_strides(step.shape) if offset is None else step.param
        moving = {axis: s for axis, n, s in zip(frame[::-1], step.shape[::-1], strides[::-1]) if n > 1}
        return Access(slot, step.dtype, tuple(moving.get(axis, 0) for axis in self._whole), offset)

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
            return self._load(self.access(step.args[0], step, frame, step.args[1]))
        if slot in self._finished:
            return self._finished[slot]
        if step.op == "buffer" or is_other_root:
            return self._load(self.access(slot, step, frame))
        if step.op == "scalar":
            self.scalars.append(slot)
            return self._append(Instr("scalar", step.dtype, (), len(self.scalars) - 1))
        if step.op == "iota":
            self.iotas.append(self.access(slot, step, frame).strides)
            return self._append(Instr("iota", step.dtype, (), len(self.iotas) - 1))
        args = tuple(self._emitted[arg, frame] for arg in operands(step))
        if step.op in ("store", "cast") and self._steps[step.args[0]].dtype == step.dtype:
            return args[0]
        return self._append(Instr(step.op, step.dtype, args, None if step.op in REDUCTIONS else step.param))

    def _load(self, access: Access) -> int:
        if access not in self.loads:
            self.loads[access] = self._append(Instr("load", access.dtype, (), len(self.loads)))
        return self.loads[access]

    def _append(self, instr: Instr) -> int:
        return self.body.setdefault(instr, len(self.body))
