"""Compiling a passage that has become hot.

A stretch is compiled once the time that it would have saved, so far and in the iterations that can be foreseen, pays
for that and for loading the engine.
"""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from arrayx._accelerator import policy  # noqa: F401  (`hooks.py` needs it from now on)
from arrayx._accelerator.failures import Premature, Refusal
from arrayx._accelerator.scopes import targets_of
from arrayx._accelerator.sites import DONE, Site, Stretch, foresight, is_eager, present_policy
from arrayx._accelerator.stretches.draws import JOURNAL
from arrayx._accelerator.stretches.liveness import liveness_of
from arrayx._accelerator.stretches.scheduling import Overlaps, Schedule
from arrayx._accelerator.stretches.trace import Mark, Trace
from arrayx._accelerator.stretches.tracer import Tracer
from arrayx._accelerator.stretches.values import Pack, Value
from arrayx._accelerator.survey import Spot
from arrayx._config.settings import current

_MOST_VARIANTS = 12
_MOST_EXTRA_BYTES = 16 << 20
_TRIAL_RUNS = 32  # after which one more, to find the results of library calls, hardly counts
# In nanoseconds.
_QUICK_TRIAL = 200_000
_LEAST_GAIN = 200
_ENGINE_COST = 10_000_000
_KERNEL_COST, _NODE_COST = 300_000, 30_000

_waiting: dict[Site, float] = {}  # for the engine, with the time that each run would have saved

Traced = tuple[Spot, Value, Mark]  # a statement that has been traced, its value, and the trace after it


def stretch_for(site: Site, args: tuple[Any, ...], globals: dict[str, Any]) -> Stretch:
    if site in _waiting:
        _check_engine()
    with tracing() as strictness:
        return _compile(site, args, globals, strictness)


@contextmanager
def tracing() -> Iterator[int]:
    """Inside it nothing warns, and draws are undone afterwards. It gives the strictness of the program's policy."""
    present = present_policy()
    JOURNAL.saved, token = (), present.enter()
    try:
        with np.errstate(all="ignore"):  # the examples that are guesses hold anything
            yield present.strictness
    finally:
        present.leave(token)
        JOURNAL.rewind()


def check_variants(site: Site) -> None:
    if len(site.stretches) >= _MOST_VARIANTS:
        raise Refusal(f"it has met more than {_MOST_VARIANTS} kinds of operands")


def _compile(site: Site, args: tuple[Any, ...], globals: dict[str, Any], strictness: int) -> Stretch:
    check_variants(site)
    is_patient = is_eager() or max(site.runs, 1) * foresight() >= _TRIAL_RUNS or 0 < site.pace <= _QUICK_TRIAL
    trace = Trace(is_patient=is_patient)
    steps = _follow(trace, site, args, globals)
    while (schedule := _schedule(trace, steps, strictness, _may_overlap)).extra_bytes > _MOST_EXTRA_BYTES and steps[1:]:
        steps.pop()
    if not is_eager():
        _check_gain(site, schedule)

    from arrayx._accelerator.stretches.generating import Program
    from arrayx._core.execute import overlaps

    while _waiting:
        _waiting.popitem()[0].look_soon()
    while True:
        schedule = _schedule(trace, steps, strictness, overlaps)
        program = Program(schedule)
        key = program.key, strictness
        same = [stretch for stretch in site.stretches if stretch.key == key and has_same_constants(stretch, trace)]
        if not same:
            break
        if not site.keeps_missing or len(steps) == 1:
            raise Refusal(site.reason or "its guards fail")
        site.stretches.remove(same[0])  # the statement that fails may be a later one
        del steps[len(steps) // 2 :]
    sites = tuple([site.source.sites[spot.number] for spot, _, _ in steps])
    function = program.function(trace.namespace)
    if trace.write is not None:
        _offer_sweeps(site, steps[-1][0])
    return Stretch(
        function, sites, key, strictness=schedule.strictness, computes=schedule.computes, replay=program.replay
    )


def _offer_sweeps(site: Site, last: Spot) -> None:
    """To the loop whose body ends with this statement, if any."""
    loop = site.source.survey.spots.get(last.group)
    if loop is not None and type(loop.node) is ast.For and loop.node.body[-1] is last.node:
        site.source.sites[loop.number].offer_sweeps()


def has_same_constants(stretch: Stretch, trace: Trace) -> bool:
    theirs = stretch.function.__globals__
    return all(name in theirs and _is_same(theirs[name], value) for name, value in trace.namespace.items())


def _is_same(a: object, b: object) -> bool:
    if type(a) is tuple and type(b) is tuple:
        return len(a) == len(b) and all(map(_is_same, a, b))
    return a is b or (type(a) is type(b) and isinstance(a, int | float | complex | str | slice) and repr(a) == repr(b))


def _follow(trace: Trace, site: Site, args: tuple[Any, ...], globals: dict[str, Any]) -> list[Traced]:
    """The statements from the site's to the last one that gives a kernel work, before any that is refused."""
    first = site.source.survey.spots[site.number]
    tracer, steps, useful = Tracer(trace, first, args, globals, site.source.original.co_filename), list[Traced](), 0
    spot: Spot | None = first
    while spot is not None and trace.scatter is None:
        start, write = len(trace.lines), trace.write
        try:
            if steps and not tracer.leaves_nothing(steps[-1][0].node, steps[-1][1]):
                break
            steps.append((spot, tracer.follow(spot.node), trace.mark()))
        except Refusal:
            if not steps:
                raise
            break
        gains = any(line.saved > 0 for line in [*trace.lines[start:], *filter(None, [trace.scatter])])
        if trace.write is not write or (write is None and gains) or (trace.scatter and useful):
            useful = len(steps)
        elif not useful:
            is_library = any(line.is_new for line in trace.lines) or bool(trace.calculators & trace.readers)
            raise Refusal("its work is a library's" if is_library else "it does no arithmetic on arrays")
        elif write is not None:  # the rest is better off in the next stretch
            break
        spot = spot.following
    return steps[:useful]


def _schedule(trace: Trace, steps: list[Traced], strictness: int, overlaps: Overlaps) -> Schedule:
    last, last_value, mark = steps[-1]
    trace.rewind(mark)
    if last.place[1] == "test" and last_value.is_array:  # the traceback would point at the statement, and not at it
        raise Refusal("it tests an array")
    names = _Names(trace, last, [spot for spot, value, _ in steps if value is not trace.constant(DONE)])
    handed = []
    for spot, value, _ in reversed(steps):
        targets = targets_of(spot.node)
        handed.append(trace.built(names.value_for(targets[0], value) if len(targets) == 1 else value))
    return Schedule(trace, handed[::-1], strictness, overlaps)


class _Names:
    """What to hand over for the names that a stretch assigns, from its last statement to its first.

    One that nothing will read is given None, and one that is assigned again its last value.
    """

    def __init__(self, trace: Trace, last: Spot, unstored: list[Spot]) -> None:
        self._trace, self._last, self._final = trace, last, dict[str, Value]()
        # CPython is still to evaluate the targets that the stretch has not stored to.
        nodes = [node for spot in unstored for target in targets_of(spot.node) for node in ast.walk(target)]
        self._read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}

    def value_for(self, target: ast.expr, value: Value) -> Value:
        scope = self._last.scope
        if isinstance(target, ast.Name) and target.id not in self._read:
            is_dead = scope.kind == "function" and liveness_of(scope).is_dead_after(self._last.node, target.id)
            return self._final.setdefault(target.id, self._trace.constant(None) if is_dead else value)
        if isinstance(target, ast.Tuple | ast.List) and isinstance(value, Pack):
            return Pack(tuple, [*map(self.value_for, target.elts[::-1], self._trace.items(value)[::-1])][::-1])
        return value


def _may_overlap(read: Any, written: Any) -> bool:
    try:
        return np.shares_memory(read, written, max_work=256)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _check_gain(site: Site, schedule: Schedule) -> None:
    gain, kernels = schedule.gain(current().threads), schedule.kernels
    if gain < _LEAST_GAIN * max(len(kernels), 1):
        raise Refusal("it has too little to fuse, for the size of its arrays")
    if "arrayx._core.execute" not in sys.modules:
        _waiting[site] = gain
        _check_engine()
    if _saved(site, gain) < sum([_KERNEL_COST + _NODE_COST * len(kernel.members) for kernel in kernels]):
        raise Premature("it has not run long enough to repay compiling")


def _check_engine() -> None:
    if sum(map(_saved, _waiting, _waiting.values())) < _ENGINE_COST:
        raise Premature("the program has not run long enough to repay loading the engine")


def _saved(site: Site, gain: float) -> float:
    """Its arrays may have been larger than they are now."""
    return max(gain * (site.runs + 1), site.time_spent / 8) * foresight()
