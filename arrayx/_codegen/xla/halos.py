"""Stencils on a mesh, with one exchange for each distance that they reach.

XLA splits every value evenly, so it moves the edges of each slice, even of `u[1:-1]`, and moves them back to write the
result. Here a value instead keeps the length of the array that it was cut from, along the split axes, and lies at some
place in that. Operands are shifted to one place, and those that are there already need nothing from a neighbour.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Region, Step
from arrayx._ir.shapes import Shape, c_strides
from arrayx._runtime.xla.views import Recipe

_NOT_ELEMENTWISE = {"buffer", "scalar", "iota", "view", "update", "concat", "take", "layout", *REDUCTIONS}


class _Place(NamedTuple):
    frame: Shape
    origin: Shape  # of the value's first element

    def moved(self, by: Sequence[int]) -> "_Place":
        return _Place(self.frame, tuple([at + step for at, step in zip(self.origin, by)]))


def _plain(shape: Shape) -> _Place:
    return _Place(shape, (0,) * len(shape))


class _Framing:
    def __init__(self, region: Region, recipes: Sequence[Recipe], shardings: Sequence[Any]) -> None:
        self.steps, self.recipes = region.steps, dict(zip(region.views, recipes))
        self._split = {
            (len(self.steps[slot].shape), axis)
            for slot, sharding in zip(region.buffers, shardings)
            for axis, names in enumerate(sharding.spec)
            if names
        }
        self.boxes = {slot: box for slot in self.recipes if (box := self._box(slot))}
        self.places = self._natural_places()
        self._move_to_users()

    def merged(self, split: _Place, rest: _Place) -> _Place:
        """One place along the split axes, and another along the rest."""
        chosen = [split if (len(rest.frame), axis) in self._split else rest for axis in range(len(rest.frame))]
        return _Place(*[tuple([place[part][axis] for axis, place in enumerate(chosen)]) for part in range(2)])

    def _box(self, slot: int) -> _Place | None:
        """Where a view or an update lies in its base, if it is a plain slice of most of each split axis."""
        recipe, base = self.recipes[slot], self.steps[self.steps[slot].args[0]].shape
        shape, starts = recipe.view.shape, recipe.fixed_starts
        if starts is None or recipe.frame != base or recipe.lengths != shape:
            return None
        if any(n > 1 and own != unit for n, own, unit in zip(shape, recipe.view.strides, c_strides(base))):
            return None
        box = _Place(base, starts)
        return box if all(2 * n > room for n, room in zip(shape, self.merged(box, _plain(shape)).frame)) else None

    def is_alike(self, slot: int, shape: Shape) -> bool:
        """Whether an operand has the split axes of `shape`."""
        own = self.steps[slot].shape
        return len(own) == len(shape) and self.merged(_plain(shape), _plain(own)).frame == own

    def is_flat(self, slot: int, ndim: int) -> bool:
        """Whether an operand is broadcast along them all, and so is the same at any place."""
        own = (1,) * (ndim - len(self.steps[slot].shape)) + self.steps[slot].shape
        return self.merged(_plain((1,) * ndim), _plain(own)).frame == own

    def _may_move(self, slot: int) -> bool:
        op, _, shape, args, _ = self.steps[slot]
        if op in _NOT_ELEMENTWISE:
            return op == "view" and slot in self.boxes
        return all(self.is_alike(arg, shape) or self.is_flat(arg, len(shape)) for arg in args)

    def _natural_places(self) -> list[_Place]:
        """Where each value would lie if its first sliced operand stayed put."""
        places: list[_Place] = []
        for slot, (op, _, shape, args, _) in enumerate(self.steps):
            found = []
            if self._may_move(slot) and op == "view":
                found = [places[args[0]].moved(self.boxes[slot].origin)]
            elif self._may_move(slot):
                found = [places[arg] for arg in args if self.is_alike(arg, shape)]
            found = [self.merged(place, _plain(shape)) for place in found]
            places.append(next((place for place in found if place != _plain(shape)), _plain(shape)))
        return places

    def _move_to_users(self) -> None:
        """Each value goes where its last user wants it, as far as it fits."""
        asked: dict[int, _Place] = {}
        for slot, step in reversed(list(enumerate(self.steps))):
            if slot in asked and self._may_move(slot):
                frame, origin = self.merged(asked[slot], _plain(step.shape))
                spare = [room - n for room, n in zip(frame, step.shape)]
                if min(spare, default=0) >= 0:
                    self.places[slot] = _Place(frame, tuple([min(max(at, 0), n) for at, n in zip(origin, spare)]))
            if self._may_move(slot) or self.is_inlaid(slot):
                asked = dict(zip(step.args, self.wanted(slot))) | asked

    def wanted(self, slot: int) -> list[_Place]:
        """Where a step needs each of its arguments."""
        op, _, shape, args, _ = self.steps[slot]
        plain = [_plain(self.steps[arg].shape) for arg in args]
        if op == "view" and slot in self.boxes:
            return [self.merged(self.places[slot].moved([-at for at in self.boxes[slot].origin]), plain[0])]
        if self.is_inlaid(slot) and self.is_alike(args[1], self.recipes[slot].view.shape):
            return [plain[0], self.merged(self.boxes[slot], plain[1])]
        if not self._may_move(slot):
            return plain
        return [self.merged(self.places[slot], own) if self.is_alike(a, shape) else own for a, own in zip(args, plain)]

    def is_inlaid(self, slot: int) -> bool:
        if self.steps[slot].op != "update" or slot not in self.boxes:
            return False
        value, shape = self.steps[slot].args[1], self.recipes[slot].view.shape
        return self.is_alike(value, shape) or self.is_flat(value, len(shape))


def with_halos(region: Region, recipes: Sequence[Recipe], shardings: Sequence[Any]) -> tuple[Region, list[Recipe]]:
    """The same work, and the recipes that it still needs. Its buffers and scalars keep their order.

    It has two more ops. A "shift" pads its argument, or cuts it, by the pair in `param` for each axis. An "inlay" is
    its second argument, but for the edges that `param` gives likewise, where it is its first.
    """
    framing = _Framing(region, recipes, shardings)
    steps: list[Step] = []
    slots: list[int] = []
    shifts: dict[tuple[int, _Place, _Place], int] = {}
    kept = []

    def append(step: Step) -> int:
        steps.append(step)
        return len(steps) - 1

    def shifted(slot: int, old: _Place, new: _Place) -> int:
        if old != new and (slot, old, new) not in shifts:
            edges = tuple([(b - a, m - n - b + a) for n, a, m, b in zip(*old, *new)])
            shifts[slot, old, new] = append(Step("shift", steps[slot].dtype, new.frame, (slot,), edges))
        return shifts.get((slot, old, new), slot)

    for slot, step in enumerate(region.steps):
        place, wanted = framing.places[slot], framing.wanted(slot)
        args = [shifted(slots[arg], framing.places[arg], new) for arg, new in zip(step.args, wanted)]
        if step.op == "view" and slot in framing.boxes:
            slots.append(shifted(args[0], wanted[0].moved(framing.boxes[slot].origin), place))
        elif framing.is_inlaid(slot):
            box, shape = framing.boxes[slot], framing.recipes[slot].view.shape
            inner = framing.merged(box, _plain(shape))
            value = shifted(append(Step("cast", step.dtype, inner.frame, (args[1],), None)), inner, box)
            edges = tuple([(at, room - at - n) for room, at, n in zip(*box, shape)])
            slots.append(append(Step("inlay", step.dtype, step.shape, (args[0], value), edges)))
        else:
            kept += [framing.recipes[slot]] if slot in framing.recipes else []
            slots.append(append(step._replace(shape=place.frame, args=tuple(args))))
    outputs = [shifted(slots[k], framing.places[k], _plain(region.steps[k].shape)) for k in region.outputs]
    return Region(tuple(steps), tuple(outputs), ()), kept
