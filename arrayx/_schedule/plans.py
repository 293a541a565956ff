"""Plans: how a region runs on a backend. The core remembers them by the region's structure."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from arrayx._codegen import blocks
from arrayx._codegen.cuda.pieces import predicated
from arrayx._ir.device import CPU
from arrayx._ir.program import VIEWS, Nest, Region, Step, Walk
from arrayx._runtime.base import Backend, MutableBackend
from arrayx._schedule import groups, nests, stripes
from arrayx._schedule.outline import ROOT, outline

Description = tuple[str, str]  # who would run one launch and why, and its code
Launch = tuple[blocks.Blocks, Any, set[int]]  # on `cpu`, with the buffers that it makes and frees


class WholePlan:
    """The backend's compiler takes the region as it is. Its buffers never change, so a write gives a new one."""

    early = -1

    def __init__(self, region: Region, unstored: tuple[int, ...], backend: Any) -> None:
        steps = list(region.steps)
        self._parts = {slot: step.args[0] for slot, step in enumerate(steps) if step.op == "replace"}
        for slot, part in self._parts.items():
            _, dtype, shape, (base,), strides = steps[part]
            steps[slot] = Step("update", dtype, steps[base].shape, (base, steps[slot].args[1]), (shape, strides))
            steps[part] = Step("cast", dtype, steps[base].shape, (base,), None)  # which nothing reads
        self.region = Region(tuple(steps), region.outputs, region.reusable)
        self.unstored, self._backend = unstored, backend
        self._xla = None if backend.device._kind == "traced" else import_module("arrayx._codegen.xla.running")

    def _starts(self, offsets: list[int]) -> list[int]:
        return [offsets[self._parts.get(slot, slot)] for slot in range(len(offsets))] if self._parts else offsets

    def run(self, values: list[Any], offsets: list[int], results: list[Any]) -> None:
        work = self._backend.run if self._xla is None else partial(self._xla.run, self._backend)
        results += self._backend.launch(work, self.region, values, self._starts(offsets))

    def describe(self, values: list[Any], offsets: list[int]) -> list[Description]:
        if self._xla is None:
            return [("traced, as part of a combiner", "")]
        return [self._xla.describe(self._backend, self.region, values, self._starts(offsets))]


class Stage(NamedTuple):
    nest: Nest
    fresh: dict[int, int | None]  # the buffers that it fills, each with the one whose memory it takes over, if any
    finished: set[int]  # those that no later stage reads


class NestPlan:
    """A sequence of loop nests, and the buffers between them."""

    early = -1

    def __init__(self, region: Region, unstored: tuple[int, ...], backend: MutableBackend) -> None:
        self.region, self.unstored, self._backend = region, unstored, backend
        steps = groups.without_repeats(region)
        parts = groups.split(steps, region.outputs, backend.finishes_reductions)
        roots = {root for group in parts for root in group.roots}
        # Last to first, since a root is stored only if a later nest loads it.
        stored = set(region.outputs)
        self.stages: list[Stage] = []
        for group in reversed(parts):
            nest = nests.build(steps, group, roots, stored)
            # Only the last may overwrite an input, so that a failure in any other leaves every input whole.
            fresh = _fresh(region, nest, () if self.stages or nest.reduced else region.reusable)
            self.stages.insert(0, Stage(nest, fresh, {walk.slot for walk in nest.reads} - stored))
            stored |= self.stages[0].finished


class HostPlan(NestPlan):
    """The core runs its launches."""

    def __init__(self, steps: tuple[Step, ...], flags: Sequence[int], backend: MutableBackend) -> None:
        super().__init__(*outline(steps, flags), backend)
        for nest, fresh, _ in self.stages:
            for slot, reused in _fresh(self.region, nest, self.region.reusable).items():
                if reused != fresh[slot] and slot in self.region.outputs and not flags[slot] & ROOT:
                    self.early = slot

    @property
    def launches(self) -> list[list[Launch]]:
        """In teams, whose members can take turns on stripes of rows."""
        teams: list[list[Stage]] = []
        for stage in self.stages:
            overwritten = {slot for slot in stage.fresh.values() if slot is not None}
            earlier = [other.nest for team in teams[-1:] for other in team]
            if not stripes.can_join(stage.nest, overwritten, earlier, self.region.steps):
                teams.append([])
            teams[-1].append(stage)
        return [[*map(self._launch, team)] for team in teams]

    def _launch(self, stage: Stage) -> Launch:
        return blocks.generate(stage.nest, stage.fresh), stage.fresh.items(), stage.finished

    def describe(self, values: list[Any], offsets: list[int]) -> list[Description]:
        return [blocks.describe(stage.nest) for stage in self.stages]


class BoundHostPlan(HostPlan):
    """Its buffers and `results` are given to it, with any strides."""

    def __init__(self, steps: tuple[Step, ...], results: Sequence[int], backend: MutableBackend) -> None:
        roots = {*results, *[slot for slot, step in enumerate(steps) if step.op == "store"]}
        super().__init__(steps, [ROOT * (slot in roots) for slot in range(len(steps))], backend)
        self._given = {*results, *self.region.buffers}
        if steps[-1].op == "store" and len(self.stages) > 1:
            self._reduce_into(steps[-1].args[1])

    def _reduce_into(self, target: int) -> None:
        """If the last nest would only copy a result of the one before, which does not read the target."""
        (nest, fresh, finished), copy, steps = self.stages[-2], self.stages[-1].nest, self.region.steps
        if len(copy.body) > 1 or not copy.loads or len(copy.stores) > 1 or target in [x.slot for x in nest.reads]:
            return
        slot = copy.loads[0].slot
        if slot in fresh and slot not in self._given and steps[slot].shape == steps[target].shape:
            stores = [x._replace(slot=target, view=target) if x.slot == slot else x for x in nest.stores]
            fresh = {other: reused for other, reused in fresh.items() if other != slot}
            self.stages[-2:] = [Stage(nest._replace(stores=tuple(stores)), fresh, finished)]

    def _strided(self, walk: Any) -> Any:
        return walk._replace(view=walk.slot) if isinstance(walk, Walk) and walk.slot in self._given else walk

    def _launch(self, stage: Stage) -> Launch:
        program, fresh, finished = super()._launch(stage)
        program = program._replace(
            sources=[walk if k in program.positions else self._strided(walk) for k, walk in enumerate(program.sources)],
            assemblies=[whole._replace(pieces=(*map(self._strided, whole.pieces),)) for whole in program.assemblies],
        )
        return program, [pair for pair in fresh if pair[0] not in self._given], finished


class CudaPlan(NestPlan):
    """The core runs its launches. Their order of summing must not depend on which lengths came first."""

    def __init__(self, steps: tuple[Step, ...], flags: Sequence[int], backend: MutableBackend) -> None:
        super().__init__(*outline(_typical(steps), flags), backend)
        self._steps = steps
        self.stages = [stage._replace(nest=predicated(stage.nest, steps)) for stage in self.stages]

    @property
    def launches(self) -> list[tuple[Any, Nest, list[int], Any, set[int]]]:
        from arrayx._codegen.cuda.kernels import kernel_of, scalar_slots

        device = self._backend.device._index
        return [(kernel_of(nest, device), nest, scalar_slots(nest), new.items(), end) for nest, new, end in self.stages]

    def describe(self, values: list[Any], offsets: list[int]) -> list[Description]:
        from arrayx._codegen.cuda import kernels, source

        layouts = [kernels.layout_for(stage.nest, self._steps, offsets) for stage in self.stages]
        who = "a generated CUDA kernel ({}), as for all fused work here"
        return [(who.format(layout.arrangement), source.generate(layout)) for layout in layouts]


def _typical(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The steps with only what a key for `cuda` says: which lengths are equal, and the power of two above each."""
    typical: dict[int, int] = {0: 0, 1: 1}
    taken: Counter[int] = Counter()
    for length in dict.fromkeys([length for step in steps for length in step.shape if length > 1]):
        bits = (length - 1).bit_length()
        typical[length] = (1 << bits) - taken[bits]
        taken[bits] += 1
    steps = tuple([step._replace(shape=tuple([typical[length] for length in step.shape])) for step in steps])
    return tuple([step._replace(param=()) if step.op in (*VIEWS, "store") else step for step in steps])


def _fresh(region: Region, nest: Nest, reusable: Sequence[int]) -> dict[int, int | None]:
    """A result may overwrite an input that the nest reads only where it is about to write."""
    fresh: dict[int, int | None] = {store.slot: None for store in nest.stores if store.view is None}
    for slot in reusable:
        reads = [walk for walk in nest.reads if walk.slot == slot]
        for store in nest.stores:
            same = reads == [store._replace(slot=slot)] and region.steps[slot].shape == region.steps[store.slot].shape
            if same and store.view is None and fresh[store.slot] is None:
                fresh[store.slot] = slot
                break
    return fresh


def plan(steps: tuple[Step, ...], flags: Sequence[int], backend: Backend) -> WholePlan | HostPlan | CudaPlan:
    if not isinstance(backend, MutableBackend):
        return WholePlan(*outline(steps, flags), backend)
    return (HostPlan if backend.device is CPU else CudaPlan)(steps, flags, backend)
