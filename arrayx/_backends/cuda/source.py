"""CUDA source for a kernel's layout."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files

from arrayx._backends.cuda.expressions import C_TYPES, GUARDED, CudaTarget
from arrayx._backends.cuda.layout import (
    BLOCK,
    PARTIAL_BYTES,
    Layout,
    geometry_names,
    is_long,
    packed,
    phases,
    scalar_order,
)
from arrayx._ir.formulas import Value
from arrayx._ir.ops import INDEX_REDUCTIONS, REDUCTIONS, identity
from arrayx._ir.program import Instr

ENTRY = "fused"
_RUN = 8  # steps that a thread sums apart before adding them to its total, to keep sums accurate


def prelude() -> str:
    return "".join(files(__package__).joinpath(name).read_text() for name in ("prelude.cuh", "guarded.cuh"))


def generate(layout: Layout) -> str:
    """The kernel. Its one argument holds the scalars, the loads, the stores, scratch and the geometry."""
    writer = _MapWriter if layout.arrangement == "map" else _ShortRowWriter if layout.held else _ReductionWriter
    return writer(layout).source()


class _Writer:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.body = layout.body
        self.m = CudaTarget()
        self.line = self.m.lines.append
        # The axis along which a thread's `width` elements lie.
        self.inner = layout.kept - 1 + (layout.reduced if layout.arrangement == "rows" else 0)
        self.kept_axes = range(layout.kept)

    def write_body(self) -> None:
        raise NotImplementedError

    def source(self) -> str:
        layout = self.layout
        fields = {f"scalar{instr.param}": C_TYPES[instr.dtype] for instr in scalar_order(self.body)}
        fields |= {f"in{k}": f"const {C_TYPES[dtype]}*" for k, dtype in enumerate(layout.load_types)}
        fields |= {f"out{k}": f"{self.type_of(result)}*" for k, result in enumerate(layout.results)}
        fields["scratch"] = "char*"
        self.line(f"typedef {'long long' if layout.wide else 'int'} I;")
        with self.block("struct Arguments", end="};"):
            self.line(" ".join(f"{kind} {name};" for name, kind in fields.items()))
            self.line(f"long long {', '.join(geometry_names(layout))};")
        with self.block(f'extern "C" __global__ void __launch_bounds__({BLOCK}) {ENTRY}(const Arguments g)'):
            self.line(" ".join(f"const auto {name} = g.{name};" for name in fields))
            self.write_body()
        text, depth = [], 0
        for line in self.m.lines:
            depth -= line.startswith("}")
            text.append("  " * depth + line)
            depth += line.endswith("{")
        return "\n".join(text) + "\n"

    def type_of(self, instr: int) -> str:
        return C_TYPES[self.body[instr].dtype]

    @contextmanager
    def block(self, head: str, end: str = "}") -> Iterator[None]:
        self.line(head + " {")
        yield
        self.line(end)

    @contextmanager
    def unrolled(self, variable: str, count: int) -> Iterator[None]:
        self.line("#pragma unroll")
        with self.block(f"for (int {variable} = 0; {variable} < {count}; ++{variable})"):
            yield

    def coordinates(self, position: str, axes: range) -> None:
        """Declare `i<axis>` for a C-order position among `axes`."""
        for axis in reversed(axes[1:]):
            self.line(f"const I q{axis} = quotient({position}, (I)g.length{axis}, g.multiplier{axis}, g.shift{axis});")
            self.line(f"const I i{axis} = {position} - q{axis} * (I)g.length{axis};")
            position = f"q{axis}"
        if axes:
            self.line(f"const I i{axes[0]} = {position};")

    def offset(self, walk: int, along: str = "") -> str:
        """Where a walk stands, `along` elements past the thread's first."""
        terms = []
        for axis, letter in enumerate(self.layout.walks[walk]):
            index = f"(i{axis} + {along})" if along and axis == self.inner else f"i{axis}"
            if letter != "0":
                terms.append(index if letter == "1" else f"{index} * (I)g.stride{walk}_{axis}")
        return " + ".join(terms) or "0"

    def pack_type(self, instr: int) -> str:
        return f"Pack<{self.type_of(instr)}, {self.layout.width}>"

    def load_pack(self, instr: int, name: str) -> None:
        k = self.body[instr].param
        walk = self.layout.loads[k]
        if self.layout.walks[walk][self.inner] == "1":
            self.line(f"{name} = *(const {self.pack_type(instr)}*)(in{k} + ({self.offset(walk)}));")
        else:
            with self.unrolled("j", self.layout.width):
                self.line(f"{name}.v[j] = in{k}[{self.offset(walk, 'j')}];")

    def store_pack(self, k: int) -> None:
        walk = self.layout.stores[k]
        if self.layout.walks[walk][self.inner] == "1":
            self.line(f"*({self.pack_type(self.layout.results[k])}*)(out{k} + ({self.offset(walk)})) = y{k};")
        else:
            with self.unrolled("j", self.layout.width):
                self.line(f"out{k}[{self.offset(walk, 'j')}] = y{k}.v[j];")

    def needed(self, wanted: Iterable[int], known: dict[int, str]) -> list[int]:
        """The instructions that lie between `known` and `wanted`, in order. A fold computes its own terms."""
        found = set(wanted) - known.keys()
        for k in reversed(range(len(self.body))):
            if k in found and self.body[k].op != "fold":
                found.update(arg for arg in self.body[k].args if arg not in known)
        return sorted(found)

    def compute(self, wanted: Iterable[int], known: dict[int, str], along: str) -> dict[int, str]:
        """Emit one element's arithmetic. Returns the C name of each value."""
        names = dict(known)
        for k in self.needed(wanted, known):
            instr = self.body[k]
            if instr.op == "scalar":
                names[k] = f"scalar{instr.param}"
            elif instr.op == "load":
                names[k] = self.m.declare(
                    instr.dtype, f"in{instr.param}[{self.offset(self.layout.loads[instr.param], along)}]"
                )
            elif instr.op == "fold":
                names[k] = self.fold(instr, along)
            elif instr.op == "iota":
                names[k] = self.m.declare(instr.dtype, self.offset(self.layout.iotas[instr.param], along))
            else:
                args = [Value(self.m, names[arg], self.body[arg].dtype) for arg in instr.args]
                names[k] = self.m.instruction(instr.op, instr.dtype, args, instr.param).handle
        return names

    def fold(self, instr: Instr, along: str) -> str:
        """Emit a fold's terms, combine them in pairs, and return the name of the result."""
        (reduction, length), (term,) = instr.param, instr.args
        terms = self.m.name()
        self.line(f"{C_TYPES[instr.dtype]} {terms}[{length}];")
        with self.block(""):
            loads = {k: self.fold_load(k, length, along) for k in self.needed([term], {}) if self.body[k].op == "load"}
            with self.unrolled("f", length):
                self.line(f"{terms}[f] = {self.compute([term], loads, along)[term]};")
        values = [Value(self.m, f"{terms}[{f}]", instr.dtype) for f in range(length)]
        values.append(self.m.constant(identity(reduction, instr.dtype), instr.dtype))  # as other sums, never -0.0
        while len(values) > 1:
            values = [*values[2:], self.m.apply(REDUCTIONS[reduction], *values[:2])]
        return str(values[0].handle)

    def fold_load(self, instr: int, length: int, along: str) -> str:
        """The name of a load's value in a fold's term `f`."""
        k, dtype = self.body[instr].param, self.body[instr].dtype
        start, letter = f"(in{k} + ({self.offset(self.layout.loads[k], along)}))", self.layout.fold_walks[k]
        if letter != "p":
            return f"{start}[f * {f'g.fold_stride{k}' if letter == 'n' else letter}]"
        count = packed(dtype)
        pack = f"Pack<{C_TYPES[dtype]}, {count}>"
        self.line(f"{pack} z{k}[{length // count}];")
        with self.unrolled("f", length // count):
            self.line(f"z{k}[f] = ((const {pack}*){start})[f];")
        return f"z{k}[f / {count}].v[f % {count}]"

    def compute_guarded(self, wanted: list[int], known: dict[int, str]) -> dict[int, str]:
        """Emit each guarded op for a whole pack, and what it needs. Returns `known` with those values."""
        known = dict(known)
        for k in self.needed(wanted, known):
            instr = self.body[k]
            if (instr.op, instr.dtype) not in GUARDED:
                continue
            earlier = self.needed(instr.args, known)
            packs = {f"p{e}": e for e in earlier} | {f"a{k}_{n}": arg for n, arg in enumerate(instr.args)}
            self.line(" ".join(f"{self.pack_type(value)} {pack};" for pack, value in packs.items()))
            with self.unrolled("j", self.layout.width):
                names = self.compute(instr.args, known, "j")
                self.line(" ".join(f"{pack}.v[j] = {names[value]};" for pack, value in packs.items()))
            args = ", ".join(f"a{k}_{n}" for n in range(len(instr.args)))
            self.line(f"const auto p{k} = guarded<{GUARDED[instr.op, instr.dtype]}>({args});")
            known |= {e: f"p{e}.v[j]" for e in (*earlier, k)}
        return known

    @contextmanager
    def elements(self, wanted: list[int], stores: list[int], known: dict[int, str]) -> Iterator[dict[int, str]]:
        """The loop over a thread's `width` elements. It computes `wanted` and `stores`, and writes the latter."""
        results = [self.layout.results[k] for k in stores]
        known = self.compute_guarded(wanted + results, known)
        for k, result in zip(stores, results, strict=True):
            self.line(f"{self.pack_type(result)} y{k};")
        with self.unrolled("j", self.layout.width):
            names = self.compute(wanted + results, known, "j")
            for k, result in zip(stores, results, strict=True):
                self.line(f"y{k}.v[j] = {names[result]};")
            yield names
        for k in stores:
            self.store_pack(k)


class _MapWriter(_Writer):
    def write_body(self) -> None:
        width, rounds = self.layout.width, self.layout.rounds
        loads = [k for k in self.needed(self.layout.results, {}) if self.body[k].op == "load"]
        self.line(f"const I first = (I)blockIdx.x * {BLOCK * rounds} + threadIdx.x;")
        for k in loads:
            self.line(f"{self.pack_type(k)} x{k}[{rounds}];")
        # All loads come first, so that they are in flight together although a store may alias them.
        with self.unrolled("u", rounds):
            self.line(f"const I position = min(first + u * {BLOCK}, (I)g.outputs - 1) * {width};")
            self.coordinates("position", self.kept_axes)
            for k in loads:
                self.load_pack(k, f"x{k}[u]")
        with self.unrolled("u", rounds):
            self.line(f"if (first + u * {BLOCK} >= (I)g.outputs) return;")
            self.line(f"const I position = (first + u * {BLOCK}) * {width};")
            self.coordinates("position", self.kept_axes)
            with self.elements([], list(range(len(self.layout.stores))), {k: f"x{k}[u].v[j]" for k in loads}):
                pass


class _ReductionWriter(_Writer):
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
        layout = self.layout
        self.write_threads()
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
        self.line("if (lane != 0 || !live) return;")
        with self.unrolled("j", self.owned):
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
        state, start = C_TYPES[dtype], self.m.literal(identity(op, dtype))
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
            if instr.op in ("load", "iota"):
                if not self.varies((self.layout.loads if instr.op == "load" else self.layout.iotas)[instr.param]):
                    fixed.add(k)
            elif instr.op not in REDUCTIONS and fixed.issuperset(instr.args):
                fixed.add(k)
        self.finished = self.compute(fixed, self.finished, "")


class _ShortRowWriter(_ReductionWriter):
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

    def write_pass(self, active: list[int], stores: list[int]) -> None:
        known = self.held | self.finished
        work = self.work_of(active, stores, known)
        loads = [k for k in work if self.body[k].op == "load"]
        places = {k: f"x{k}[u].v[j]" for k in work}
        for k in work:
            self.line(f"{self.pack_type(k)} x{k}[{self.layout.held}];")
        with self.each_step():  # all loads first, so that they are in flight together
            for k in loads:
                self.load_pack(k, f"x{k}[u]")
        with self.each_step(), self.elements(work, stores, known | {k: places[k] for k in loads}) as names:
            self.accumulate(active, names, "total")
            for k in work:
                if k not in loads:
                    self.line(f"{places[k]} = {names[k]};")
        self.held |= places
