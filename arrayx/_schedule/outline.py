"""From the steps that the core has captured to a region: what to store, and which buffers may be overwritten."""

from collections.abc import Iterable, Sequence
from math import prod

from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Region, Step

# What the core says of each step.
WANTED = 1  # an array, or a node outside the region, will want its value
UNSTORED = 2  # and it was left pending once already
UNNAMED = 4  # or that array looks like an unnamed temporary
REUSABLE = 8  # a buffer that nothing outside the region refers to
ROOT = 16


def _nbytes(step: Step) -> int:
    return prod(step.shape) * step.dtype.itemsize


def _needed_by(slots: Iterable[int], steps: Sequence[Step]) -> set[int]:
    needed = set(slots)
    for slot in range(max(needed, default=-1), -1, -1):
        if slot in needed:
            needed.update(steps[slot].args)
    return needed


def _temporaries(held: list[int], steps: Sequence[Step], flags: Sequence[int]) -> list[int]:
    """The held steps that are probably temporaries, and are left pending. A guess that proves wrong is not repeated.

    They are the unnamed ones, and those far larger than all that the region reads and returns, such as a table of
    pairwise differences. One that reads the target of a write cannot wait.
    """
    if any(flag & UNSTORED for flag in flags):
        return []
    ends = sum(_nbytes(step) for step, flag in zip(steps, flags) if flag & ROOT or step.op == "buffer")
    limit = max(4 * ends, 1 << 18)
    overwritten = set(steps[-1].args[1:] if steps[-1].op == "store" else ())
    for slot, step in enumerate(steps):
        if not overwritten.isdisjoint(step.args):
            overwritten.add(slot)
    return [
        slot
        for slot in held
        if steps[slot].op not in REDUCTIONS
        and slot not in overwritten
        and (flags[slot] & UNNAMED or _nbytes(steps[slot]) > limit)
    ]


def outline(steps: tuple[Step, ...], flags: Sequence[int]) -> tuple[Region, tuple[int, ...]]:
    """The region, and the steps that are wanted elsewhere yet left pending."""
    wanted = [slot for slot, flag in enumerate(flags) if flag & WANTED]
    # A fill or an iota costs less to compute than to load.
    held = [slot for slot in wanted if any(steps[arg].op != "scalar" for arg in steps[slot].args)]
    unstored = _temporaries(held, steps, flags)
    outputs = sorted({*(slot for slot, flag in enumerate(flags) if flag & ROOT), *held}.difference(unstored))
    still_read = _needed_by(unstored, steps)
    reusable = [slot for slot, flag in enumerate(flags) if flag & REUSABLE and slot not in still_read]
    return Region(steps, tuple(outputs), tuple(reusable)), tuple(unstored)
