"""Plans: how a region runs on a backend. They are cached by the region's structure."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

from arrayx._codegen.host import launcher as host
from arrayx._config.counters import count
from arrayx._ir.program import Kernel, Region, Step
from arrayx._runtime.base import Buffer, Launcher, MutableBackend, RegionBackend
from arrayx._schedule import groups, kernels


class _KernelGenerator(NamedTuple):
    prepare: Callable[[Kernel], Launcher]
    describe: Callable[[Kernel], tuple[str, str]]  # who would run the kernel and why, and its source


class _RegionGenerator(NamedTuple):
    run: Callable[[Region, list[Any]], Sequence[Buffer]]
    describe: Callable[[Region, list[Any]], tuple[str, str]]


def _kernel_generator(backend: Any, always_fuse: bool) -> _KernelGenerator:
    if backend.device._kind == "cuda":
        from arrayx._codegen.cuda import launcher  # it imports CuPy

        return _KernelGenerator(partial(launcher.prepare, backend), launcher.describe)
    return _KernelGenerator(
        partial(host.prepare, always_fuse=always_fuse), partial(host.describe, always_fuse=always_fuse)
    )


def _region_generator(backend: Any) -> _RegionGenerator:
    if backend.device._kind == "traced":
        return _RegionGenerator(backend.run, lambda region, values: ("traced, as part of a combiner", ""))
    from arrayx._codegen.xla import running  # it imports JAX

    return _RegionGenerator(partial(running.run, backend), partial(running.describe, backend))


class WholePlan:
    """The backend's compiler takes the region as it is."""

    def __init__(self, region: Region, backend: RegionBackend) -> None:
        self.region, self._generator = region, _region_generator(backend)
        self.reuses_inputs = bool(region.spare)

    def run(self, values: list[Any]) -> Sequence[Buffer]:
        count("launches")
        return self._generator.run(self.region, values)

    def describe(self, values: list[Any]) -> list[tuple[str, str]]:
        return [self._generator.describe(self.region, values)]


class KernelPlan:
    """A sequence of kernels, and the buffers between them."""

    def __init__(self, region: Region, backend: MutableBackend, always_fuse: bool) -> None:
        self.region, self._backend, self._always_fuse = region, backend, always_fuse
        steps = groups.without_repeats(region)
        parts = groups.split(steps, region.outputs, backend.finishes_reductions)
        roots = {root for group in parts for root in group.roots}
        # Last to first, since a root is stored only if a later kernel loads it.
        stored = set(region.outputs)
        self.kernels: list[Kernel] = []
        self._last_loaded: list[set[int]] = []
        for group in reversed(parts):
            kernel = kernels.build(steps, group, roots, stored)
            self.kernels.insert(0, kernel)
            self._last_loaded.insert(0, {load.slot for load in kernel.loads} - stored)
            stored |= self._last_loaded[0]
        self._reused = _reusable(region, self.kernels[-1])
        self.reuses_inputs = bool(self._reused)

    @cached_property
    def _schedule(self) -> list[tuple[Launcher, list[tuple[int, Step, int | None]], set[int]]]:
        """For each kernel: its launcher, its new buffers with what each may overwrite, and those done with."""
        steps, reused = self.region.steps, self._reused
        prepare = _kernel_generator(self._backend, self._always_fuse).prepare
        return [
            (
                prepare(kernel),
                [(s.slot, steps[s.slot], reused.get(s.slot)) for s in kernel.stores if s.offset is None],
                finished,
            )
            for kernel, finished in zip(self.kernels, self._last_loaded)
        ]

    def run(self, values: list[Any]) -> Sequence[Buffer]:
        for launch, fresh, finished in self._schedule:
            for slot, step, spare in fresh:
                values[slot] = self._backend.empty(step.shape, step.dtype) if spare is None else values[spare]
            count("launches")
            launch(values)
            for slot in finished:
                values[slot] = None
        return [values[slot] for slot in self.region.outputs]

    def describe(self, values: list[Any]) -> list[tuple[str, str]]:
        return list(map(_kernel_generator(self._backend, self._always_fuse).describe, self.kernels))


def _reusable(region: Region, kernel: Kernel) -> dict[int, int]:
    """Outputs that can overwrite a spare input, which the kernel reads only where it is about to write.

    Only a plan's last kernel may, so that a failure in any other leaves every input whole.
    """
    reused: dict[int, int] = {}
    for store in kernel.stores:
        if store.offset is not None or 0 in store.strides:
            continue
        for slot in region.spare:
            reads = [load for load in kernel.loads if load.slot == slot]
            fits = reads == [store._replace(slot=slot)] and region.steps[slot].shape == region.steps[store.slot].shape
            if fits and slot not in reused.values():
                reused[store.slot] = slot
                break
    return reused


@lru_cache(maxsize=1024)
def plan(region: Region, backend: Any, always_fuse: bool) -> WholePlan | KernelPlan:
    return (
        WholePlan(region, backend) if isinstance(backend, RegionBackend) else KernelPlan(region, backend, always_fuse)
    )
