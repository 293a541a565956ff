"""The source of kernels that reduce."""

from collections.abc import Iterator
from contextlib import contextmanager

from arrayx._codegen.cuda.expressions import c_type
from arrayx._codegen.cuda.layout import Layout, is_long, phases
from arrayx._codegen.cuda.writer import Writer
from arrayx._ir.formulas import Value
from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS, identity
from arrayx._runtime.cuda.entry import BLOCK, PARTIAL_BYTES

_RUN = 8  # steps that a thread sums apart before adding them to its total, to keep sums accurate


class ReductionWriter(Writer):
    """Reduction `k` keeps its state in `total<k>`, one entry for each output that the thread owns."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.columns = layout.arrangement == "columns"
        self.owned = layout.width if self.columns else 1
        self.own = "j" if self.columns else "0"
        self.phase = phases(self.body)
        self.reductions = [k for k, instr in enumerate(self.body) if instr.op in REDUCTIONS]
        self.finished: dict[int, str] = {}

    def varies(self, walk: int) -> bool:
        """Whether a walk moves along the reduced axes."""
        return set(self.layout.walks[walk][self.layout.kept :]) != {"0"}

    def write_body(self) -> None:
        self.write_threads()
        self.write_outputs()

    def write_outputs(self) -> None:
        layout = self.layout
        for k in self.reductions:
            self.declare_reduction(k)
        stores = [k for k, walk in enumerate(layout.stores) if self.varies(walk)]
        # Stores wait for the last pass, since one may overwrite what an earlier pass reads.
        passes = max([*self.phase, *(self.phase[layout.results[k]] + 1 for k in stores)])
        for number in range(1, passes + 1):
            active = [k for k in self.reductions if self.phase[k] == number]
            if passes == 1 and not layout.held:
                with self.block("if (g.finishing)"):
                    self.gather_partials()
                with self.block("else"):
                    self.write_pass(active, stores)
            else:
                self.write_pass(active, stores if number == passes else [])
            for k in active:
                with self.unrolled("j", self.owned):
                    self.line(f"total{k}[j] = across(total{k}[j], lanes, gap, room, combine{k});")
                self.finished[k] = f"total{k}[{self.own}]" + ".at" * (self.body[k].op in INDEX_REDUCTIONS)
            if number < passes:
                self.hoist()
        with self.block("if (lane == 0 && live)"), self.unrolled("j", self.owned):
            if not layout.held:
                with self.block("if (gridDim.y > 1)"):
                    for k in self.reductions:
                        self.line(f"{self.partial(k, 'gridDim.y', 'blockIdx.y')} = total{k}[j];")
                    self.line("continue;")
            rest = [k for k in range(len(layout.stores)) if k not in stores]
            along = "j" if self.columns else ""
            names = self.compute([layout.results[k] for k in rest], self.finished, along)
            for k in rest:
                self.line(f"out{k}[{self.offset(layout.stores[k], along)}] = {names[layout.results[k]]};")

    def write_threads(self) -> None:
        """Which output a thread works on, and which part of the reduced axes."""
        self.line(f"__shared__ Pack<char, {PARTIAL_BYTES}> room[{BLOCK}];")
        self.line(f"const int bits = g.lane_bits, lanes = 1 << bits, groups = {BLOCK} >> bits;")
        if self.columns:
            self.line(f"const int gap = groups, lane = threadIdx.x >> ({BLOCK.bit_length() - 1} - bits);")
            self.line("const I group = (I)blockIdx.x * groups + (threadIdx.x & (groups - 1));")
        else:
            self.line("const int gap = 1, lane = threadIdx.x & (lanes - 1);")
            self.line("const I group = (I)blockIdx.x * groups + (threadIdx.x >> bits);")
        self.line("const bool live = group < (I)g.outputs;")
        self.line(f"const I output = (live ? group : 0) * {self.owned};")
        if self.layout.held:
            self.line("const I share = (I)g.items;")
        else:
            self.line("const I begin = (I)blockIdx.y * (I)g.chunk, share = min((I)g.chunk, (I)g.items - begin);")
        self.line("const I steps = live ? (share - lane + lanes - 1) >> bits : 0;")
        self.coordinates("output", self.kept_axes)

    def declare_reduction(self, k: int) -> None:
        op, dtype = self.body[k].op, self.body[self.body[k].args[0]].dtype
        state, start = c_type(dtype), self.m.literal(identity(op, dtype))
        if op in INDEX_REDUCTIONS:
            state, start = f"Found<{state}, I>", f"{{{start}, (I)(~0ULL >> (65 - 8 * sizeof(I)))}}"
        self.line(f"typedef {state} State{k};")
        self.line(f"const State{k} start{k} = {start};")
        with self.block(f"const auto combine{k} = [](State{k} a, State{k} b) -> State{k}", end="};"):
            if op in INDEX_REDUCTIONS:
                self.line("const bool a_nan = a.value != a.value, b_nan = b.value != b.value;")
                self.line("if (a.value == b.value || (a_nan && b_nan)) return a.at < b.at ? a : b;")
                self.line(f"return a_nan || a.value {'>' if op == 'argmax' else '<'} b.value ? a : b;")
            else:
                combined = self.m.apply(REDUCTIONS[op], Value(self.m, "a", dtype), Value(self.m, "b", dtype))
                self.line(f"return {combined.handle};")
        self.declare_state(k, "total")

    def declare_state(self, k: int, name: str) -> None:
        self.line(f"State{k} {name}{k}[{self.owned}] = {{{', '.join([f'start{k}'] * self.owned)}}};")

    def partial(self, k: int, splits: str, split: str) -> str:
        """Where one block's part of reduction `k` lies in scratch, for owned output `j`."""
        count = f"g.outputs * {self.owned}"
        array = f"(State{k}*)(scratch + {self.reductions.index(k) * PARTIAL_BYTES} * {count} * {splits})"
        return f"({array})[{count} * {split} + output + j]"

    @contextmanager
    def stepping(self, active: list[int], unroll: int) -> Iterator[None]:
        """The loop over a thread's items. Its body adds to `run<k>`."""
        with self.block(f"for (I done = 0; done < steps; done += {_RUN})"):
            for k in active:
                self.declare_state(k, "run")
            self.line(f"const int count = min((I){_RUN}, steps - done);")
            self.line(f"#pragma unroll {unroll}")
            with self.block("for (int step = 0; step < count; ++step)"):
                self.line("const I item = begin + lane + ((done + step) << bits);")
                yield
            for k in active:
                with self.unrolled("j", self.owned):
                    self.line(f"total{k}[j] = combine{k}(total{k}[j], run{k}[j]);")

    def gather_partials(self) -> None:
        with self.stepping(self.reductions, unroll=1), self.unrolled("j", self.owned):
            for k in self.reductions:
                self.line(f"run{k}[j] = combine{k}(run{k}[j], {self.partial(k, 'g.items', 'item')});")

    def find_item(self) -> None:
        layout = self.layout
        self.line(f"const I position = item * {1 if self.columns else layout.width};")
        self.coordinates("position", range(layout.kept, layout.kept + layout.reduced))

    def work_of(self, active: list[int], stores: list[int], known: dict[int, str]) -> list[int]:
        """The instructions that a pass computes for each element."""
        return self.needed([self.body[k].args[0] for k in active] + [self.layout.results[k] for k in stores], known)

    def accumulate(self, active: list[int], names: dict[int, str], into: str) -> None:
        for k in active:
            value = names[self.body[k].args[0]]
            if self.body[k].op in INDEX_REDUCTIONS:
                value = f"State{k}{{{value}, position{'' if self.columns else ' + j'}}}"
            self.line(f"{into}{k}[{self.own}] = combine{k}({into}{k}[{self.own}], {value});")

    def write_pass(self, active: list[int], stores: list[int]) -> None:
        known = dict(self.finished)
        work = self.work_of(active, stores, known)
        with self.stepping(active, unroll=1 if is_long(self.body) else 4):
            self.find_item()
            for k in work:
                if self.body[k].op == "load":
                    self.line(f"{self.pack_type(k)} x{k};")
                    self.load_pack(k, f"x{k}")
                    known[k] = f"x{k}.v[j]"
            with self.elements(work, stores, known) as names:
                self.accumulate(active, names, "run")
        if not self.columns and self.layout.width > 1 and self.layout.reduced == 1:
            self.write_leftovers(work, active, stores)

    def write_leftovers(self, work: list[int], active: list[int], stores: list[int]) -> None:
        """The last elements of a row, too few to fill a pack. A long row has a thread for each."""
        layout = self.layout
        with self.block(f"if (live && blockIdx.y == 0 && lane < (g.length{self.inner} & {layout.width - 1}))"):
            self.line(f"const I position = (I)g.items * {layout.width} + lane, i{self.inner} = position, j = 0;")
            names = self.compute(work, self.finished, "")
            for k in stores:
                self.line(f"out{k}[{self.offset(layout.stores[k])}] = {names[layout.results[k]]};")
            self.accumulate(active, names, "total")

    def hoist(self) -> None:
        """Compute, between passes, the values that are now fixed for the whole row."""
        fixed = set(self.finished)
        for k, instr in enumerate(self.body):
            walks = self.layout.iotas if instr.op == "iota" else self.layout.loads
            moves = instr.op in ("load", "lookup", "iota") and self.varies(walks[instr.param])
            if not moves and instr.op not in REDUCTIONS and fixed.issuperset(instr.args):
                fixed.add(k)
        self.finished = self.compute(fixed, self.finished, "")


class ShortRowWriter(ReductionWriter):
    """Keeps each value of a row in `x<k>`. The compiler drops those that no later pass reads."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.held: dict[int, str] = {}

    @contextmanager
    def each_step(self) -> Iterator[None]:
        with self.unrolled("u", self.layout.held):
            self.line("if (u >= steps) break;")
            self.line("const I item = lane + (u << bits);")
            self.find_item()
            yield

    def hold(self, values: list[int]) -> dict[int, str]:
        """Make room for the values, and load those that are loads, so that they are in flight together."""
        loads = [k for k in values if self.body[k].op == "load"]
        for k in values:
            self.line(f"{self.pack_type(k)} x{k}[{self.layout.held}];")
        with self.each_step():
            for k in loads:
                self.load_pack(k, f"x{k}[u]")
        places = {k: f"x{k}[u].v[j]" for k in values}
        self.held |= {k: places.pop(k) for k in loads}
        return places

    def write_outputs(self) -> None:
        """A thread's rounds lie evenly along the first axis. What is the same along it is loaded once."""
        layout = self.layout
        if layout.rounds == 1:
            return super().write_outputs()
        loads = {k: layout.walks[layout.loads[instr.param]] for k, instr in enumerate(self.body) if instr.op == "load"}
        self.hold([k for k, walk in loads.items() if walk[0] == "0" and walk[self.inner] != "0"])
        self.line(f"const I apart = ((I)g.length0 + {layout.rounds - 1}) / {layout.rounds}, first_row = i0;")
        self.line("const I own_steps = steps, end = live ? (I)g.length0 : 0;")
        self.line("#pragma unroll 1")
        with self.block(f"for (int turn = 0; turn < {layout.rounds}; ++turn)"):
            self.line("const bool live = first_row + turn * apart < end;")
            self.line("const I i0 = live ? first_row + turn * apart : 0, steps = live ? own_steps : 0;")
            super().write_outputs()

    def write_pass(self, active: list[int], stores: list[int]) -> None:
        work = self.work_of(active, stores, self.held | self.finished)
        places = self.hold(work)
        with self.each_step(), self.elements(work, stores, self.held | self.finished) as names:
            self.accumulate(active, names, "total")
            for k, place in places.items():
                self.line(f"{place} = {names[k]};")
        self.held |= places
