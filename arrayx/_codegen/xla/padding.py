"""Padding the lengths of a region's views, so that a loop in which they change needs few programs.

A length can be padded if no buffer and no result has it. The padded lanes read whatever is near, and are left out of
reductions and writes.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import prod

from arrayx._ir.dtypes import kind_of
from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS
from arrayx._ir.program import Region, Step
from arrayx._ir.shapes import Shape

Axis = tuple[int, int]  # a slot, and an axis of what that step covers
Limits = tuple[tuple[int | None, ...], ...]  # for each of those, the number of the run-time length that ends it

_SHORTEST = 32
_EXACT_PROGRAMS = 3  # that regions of one form get, before their lengths are taken to be changing
_WORTH_A_COMPILE = 1 << 22  # padded elements
_ALWAYS_PADDED_UP_TO = 1 << 14  # likewise


def _covered(step: Step) -> Shape:
    """An update goes over its view. Its result has the shape of its base, which is never padded."""
    return step.param[0] if step.op == "update" else step.shape


def _axes(steps: tuple[Step, ...], slot: int) -> list[Axis]:
    return [(slot, axis) for axis in range(len(_covered(steps[slot])))]


def _aligned(steps: tuple[Step, ...], slot: int) -> Iterator[tuple[Axis, Axis]]:
    """The axes of a step that line up with those of its arguments."""
    step, own = steps[slot], _axes(steps, slot)
    if step.op in REDUCTIONS:
        given = _axes(steps, step.args[0])
        yield from zip(own, given if len(own) == len(given) else [a for a in given if a[1] not in step.param])
    elif step.op not in ("concat", "take"):
        for arg in step.args[step.op in ("view", "update") :]:
            yield from zip(reversed(own), reversed(_axes(steps, arg)))


def _fixed(region: Region) -> Iterator[int]:
    """The steps whose shapes must stay: what is in memory, and what counts positions over several axes."""
    steps = region.steps
    yield from (slot for slot in region.outputs if steps[slot].op != "update")
    for slot, step in enumerate(steps):
        if step.op == "buffer" or (step.op == "iota" and len(step.shape) > 1):
            yield slot
        elif step.op in ("concat", "take"):
            yield from (slot, *step.args)
        elif step.op in ("view", "update") or (step.op in INDEX_REDUCTIONS and len(step.param) > 1):
            yield step.args[0]


def _free_axes(region: Region) -> list[set[Axis]]:
    """Sets of axes that have one length, which may be padded."""
    steps = region.steps
    sets = {a: {a} for slot, step in enumerate(steps) for a in _axes(steps, slot) if _covered(step)[a[1]] > 1}
    for slot in range(len(steps)):
        for first, second in _aligned(steps, slot):
            if first in sets and second in sets and sets[first] is not sets[second]:
                small, large = sorted((sets[first], sets[second]), key=len)
                large |= small
                sets.update(dict.fromkeys(small, large))
    fixed = {a for slot in _fixed(region) for a in _axes(steps, slot)}
    return [members for members in {id(s): s for s in sets.values()}.values() if members.isdisjoint(fixed)]


@lru_cache(maxsize=1024)
def _exact_programs(form: tuple[Region, Limits]) -> set[tuple[int, ...]]:
    return set()


class Padding:
    """A region's padded twin, and which of the two is to run."""

    def __init__(self, region: Region) -> None:
        steps, free = region.steps, _free_axes(region)
        numbers = {a: number for number, members in enumerate(free) for a in members}
        self.lengths = tuple([_covered(steps[slot])[axis] for slot, axis in map(min, free)])
        self.limits: Limits = tuple([tuple(map(numbers.get, _axes(steps, slot))) for slot in range(len(steps))])
        self.region = self._with_lengths(region, [max(1 << (n - 1).bit_length(), _SHORTEST) for n in self.lengths])
        self._form = self._with_lengths(region, [0] * len(free)), self.limits
        padded = [step for step, limits in zip(self.region.steps, self.limits) if set(limits) - {None}]
        self._elements, self._spent = max([prod(_covered(step)) for step in padded], default=0), 0
        self._changes_bits = any(
            step.op in ("sum", "prod")
            and kind_of(step.dtype) in "fc"
            and any((step.args[0], axis) in numbers for axis in range(len(steps[step.args[0]].shape)))
            for step in steps
        )

    def _with_lengths(self, region: Region, lengths: list[int]) -> Region:
        steps = []
        for step, limits in zip(region.steps, self.limits, strict=True):
            shape = tuple([n if k is None else lengths[k] for n, k in zip(_covered(step), limits, strict=True)])
            steps.append(
                step._replace(**{"param": (shape, step.param[1])} if step.op == "update" else {"shape": shape})
            )
        return Region(tuple(steps), region.outputs, region.reusable)

    def is_due(self) -> bool:
        """Whether this run is to be padded. Unless the bits would differ, that depends on what ran before."""
        if not self.lengths or self._changes_bits:
            return 0 < self._elements <= _ALWAYS_PADDED_UP_TO
        exact = _exact_programs(self._form)
        if len(exact) < _EXACT_PROGRAMS:
            exact.add(self.lengths)
        self._spent += self._elements
        return self.lengths not in exact and self._spent < _WORTH_A_COMPILE


padding_of = lru_cache(maxsize=4096)(Padding)
