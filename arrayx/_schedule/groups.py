"""Splitting a region into groups of steps that can share one pass over memory."""

from collections import defaultdict
from math import prod

from arrayx._ir.ops import REDUCTIONS, is_exact
from arrayx._ir.program import ASSEMBLIES, VIEWS, Region, Step
from arrayx._ir.shapes import Shape, reduced_shape

LEAVES = ("buffer", "scalar", *VIEWS)

_LONGEST_ROW = 1 << 14  # that stays in cache between the passes of one kernel
_MOST_STEPS = 400  # in a group that takes on more results
_DEAREST_REPEAT = 12  # in cheap ops; an inexact function or a full-sized load counts as 4


class Group:
    """Roots that one nest computes. All other steps are computed afresh in each nest that needs them."""

    def __init__(self, shape: Shape, shaped_like: int, axes: tuple[int, ...] = ()) -> None:
        self.shape, self.axes = shape, axes
        self.shaped_like = shaped_like  # a slot
        self.roots: list[int] = []
        self.per_row: set[int] = set()  # the roots that do not vary along `axes`
        self.touched: set[int] = set()

    def rows_fit(self) -> bool:
        """Whether the reduced axes come last, and are short enough to go over twice."""
        length = prod(self.shape[axis] for axis in self.axes)
        return length <= _LONGEST_ROW and length == prod(self.shape[self.axes[0] :])


def without_repeats(region: Region) -> list[Step]:
    """The region's steps, each pointed at the first of any equal steps."""
    steps = []
    first: list[int] = []
    seen: dict[Step, int] = {}
    for slot, step in enumerate(region.steps):
        step = step._replace(args=tuple(first[arg] for arg in step.args))
        first.append(seen.setdefault(step, slot) if step.args and step.op not in VIEWS else slot)
        # A repeat that is an output needs a buffer of its own, so it becomes a copy.
        steps.append(step if first[slot] == slot else step._replace(op="cast", args=(first[slot],), param=None))
    return steps


def operands(step: Step) -> tuple[int, ...]:
    """The steps whose elements line up with this one's."""
    if step.op == "lookup":
        return step.args[1:]
    return () if step.op in VIEWS + ASSEMBLIES else step.args[:1] if step.op == "store" else step.args


def is_fill(steps: list[Step], slot: int) -> bool:
    step = steps[slot]
    return step.op == "cast" and steps[step.args[0]].op == "scalar" and steps[step.args[0]].dtype == step.dtype


def bases(steps: list[Step], slot: int) -> list[int]:
    """The steps that this one reads from memory, at other places than its own."""
    step = steps[slot]
    if step.op == "lookup":
        return bases(steps, step.args[0])
    if step.op not in ASSEMBLIES:
        return [step.args[0]] if step.op in VIEWS else []
    found = []
    for arg in step.args:
        if steps[arg].op in (*VIEWS, "concat"):
            found += bases(steps, arg)
        elif not is_fill(steps, arg):
            found.append(arg)
    return found


def split(steps: list[Step], outputs: tuple[int, ...], finishes_reductions: bool) -> list[Group]:
    """Groups, in an order in which they can run."""
    roots = _forced_roots(steps, outputs)
    groups = _gather(steps, roots, finishes_reductions)
    if dear := _dear_repeats(steps, roots, groups):
        groups = _gather(steps, roots | dear, finishes_reductions)
    return groups


def _forced_roots(steps: list[Step], outputs: tuple[int, ...]) -> set[int]:
    """Outputs, reductions, the bases of views, and values that a broadcast would compute many times."""
    roots, needed = set(outputs), set(outputs)
    for slot in reversed(range(len(steps))):
        if slot not in needed:
            continue
        step = steps[slot]
        needed.update(step.args)
        if step.op in REDUCTIONS:
            roots.add(slot)
        roots.update([base for base in bases(steps, slot) if steps[base].op != "buffer"])
        for arg in operands(step):
            source = steps[arg]
            reads = source.op not in LEAVES and any(steps[a].op != "scalar" for a in source.args)
            if reads and prod(source.shape) < prod(step.shape):
                roots.add(arg)
    return roots


def _tree(steps: list[Step], root: int, roots: set[int]) -> set[int]:
    """`root`, the steps computed along with it, and those at which that stops."""
    found, queue = {root}, [root]
    for slot in queue:
        if slot == root or slot not in roots:
            fresh = set(operands(steps[slot])) - found
            found |= fresh
            queue += fresh
    return found


def _gather(steps: list[Step], roots: set[int], finishes_reductions: bool) -> list[Group]:
    groups: list[Group] = []
    home: dict[int, int] = {}
    for root in sorted(roots):
        step, tree = steps[root], _tree(steps, root, roots)
        direct = {slot for slot in tree if slot in home and steps[slot].op != "view"}
        viewed = {base for slot in tree for base in bases(steps, slot)}
        earliest = max([0, *(home[slot] for slot in direct), *(home[slot] + 1 for slot in viewed if slot in home)])
        if step.op == "store":  # nothing may read its target, or fail, after it
            earliest = max(earliest, len(groups) - 1)
        for index in range(earliest, len(groups)):
            inside, group = {slot for slot in direct if home[slot] == index}, groups[index]
            if _joins(steps, step, tree, inside, group, finishes_reductions):
                break
        else:
            index = len(groups)
            like = step.args[0] if step.op in REDUCTIONS else root
            groups.append(Group(steps[like].shape, like))
        group, home[root] = groups[index], index
        group.roots.append(root)
        group.touched |= tree
        if step.op in REDUCTIONS:
            group.axes = step.param
        if step.shape != group.shape:
            group.per_row.add(root)
    return groups


def _joins(steps: list[Step], step: Step, tree: set[int], inside: set[int], group: Group, finishes: bool) -> bool:
    """Whether `step`, which uses the roots `inside` the group, can and should be computed with it."""
    if len(group.touched | tree) > _MOST_STEPS:
        return False
    row_shapes = {steps[slot].shape for slot in inside & group.per_row}
    if step.op in REDUCTIONS:
        if steps[step.args[0]].shape != group.shape or group.axes not in ((), step.param):
            return False
    elif step.shape != group.shape:  # it may still finish off the group's reductions
        return row_shapes == {step.shape} and inside <= group.per_row and finishes
    if row_shapes:
        kept = reduced_shape(group.shape, group.axes, keepdims=True)
        return (
            finishes
            and group.rows_fit()
            and all((1,) * (len(kept) - len(shape)) + shape == kept for shape in row_shapes)
        )
    return any(steps[slot].shape for slot in tree & group.touched)


def _dear_repeats(steps: list[Step], roots: set[int], groups: list[Group]) -> set[int]:
    """Steps that several kernels would compute, and that cost less to store."""
    users: dict[int, set[Group]] = defaultdict(set)
    for group in groups:
        for slot in group.touched - roots:
            users[slot].add(group)
    # Storing pays only where the kernels part ways.
    forks = {arg for g in groups for slot in g.touched for arg in operands(steps[slot]) if users[arg] != users[slot]}
    dear: set[int] = set()
    for slot in sorted(forks - roots):
        if len(users[slot]) < 2 or steps[slot].op in LEAVES:
            continue
        stops, loads, work = roots | dear, 0, 0
        for member in _tree(steps, slot, stops):
            step = steps[member]
            if member in stops or step.op in LEAVES:
                loads += step.shape == steps[slot].shape and not (step.op in VIEWS and 0 in step.param)
            elif step.op in (*ASSEMBLIES, "lookup"):
                loads += 1
            elif step.args:
                work += 1 if is_exact(step.op, steps[step.args[-1]].dtype) else 4
        if loads and 4 * loads + work > _DEAREST_REPEAT:
            dear.add(slot)
    return dear
