"""The source that all fused kernels share: arguments, indices, loads, arithmetic and stores."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from arrayx._codegen.cuda.expressions import CudaTarget, c_type, loaded_type, pack_function
from arrayx._codegen.cuda.layout import Layout, geometry_names, scalar_order
from arrayx._ir.formulas import Value
from arrayx._runtime.cuda.entry import BLOCK, HEAD

_IN_PACK = ".v[j]"  # how the name of a pack's present element ends


class Writer:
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
        fields = {f"scalar{instr.param}": c_type(instr.dtype) for instr in scalar_order(self.body)}
        fields |= {f"in{k}": f"const {loaded_type(dtype)}*" for k, dtype in enumerate(layout.load_types)}
        fields |= {f"out{k}": f"{self.type_of(result)}*" for k, result in enumerate(layout.results)}
        fields["scratch"] = "char*"
        self.line(f"typedef {'long long' if layout.wide else 'int'} I;")
        with self.block("struct Arguments", end="};"):
            self.line(" ".join(f"{kind} {name};" for name, kind in fields.items()))
            self.line(f"long long {', '.join(geometry_names(layout))};")
        with self.block(HEAD):
            self.line(" ".join(f"const auto {name} = g.{name};" for name in fields))
            self.write_body()
        text, depth = [], 0
        for line in self.m.lines:
            depth -= line.startswith("}")
            text.append("  " * depth + line)
            depth += line.endswith("{")
        return "\n".join(text) + "\n"

    def type_of(self, instr: int) -> str:
        return c_type(self.body[instr].dtype)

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

    def index(self, axis: int, along: str) -> str:
        return f"(i{axis} + {along})" if along and axis == self.inner else f"i{axis}"

    def offset(self, walk: int, along: str = "") -> str:
        """Where a walk stands, `along` elements past the thread's first."""
        terms = [
            self.index(axis, along) + ("" if letter == "1" else f" * (I)g.stride{walk}_{axis}")
            for axis, letter in enumerate(self.layout.walks[walk])
            if letter != "0"
        ]
        return " + ".join(terms) or "0"

    def inside(self, walk: int, along: str = "") -> str:
        """The condition that a walk is within its box, or nothing if it has none."""
        bounded = [axis for axis, letter in enumerate(self.layout.walks[walk]) if letter == "b"]
        return " && ".join(f"within({self.index(axis, along)}, g.span{walk}_{axis})" for axis in bounded)

    def element(self, load: int, along: str) -> str:
        walk = self.layout.loads[load]
        value, inside = f"in{load}[{self.offset(walk, along)}]", self.inside(walk, along)
        return f"({inside} ? {value} : zero_like(in{load}))" if inside else value

    def pack_type(self, instr: int) -> str:
        return f"Pack<{self.type_of(instr)}, {self.layout.width}>"

    def load_pack(self, instr: int, name: str) -> None:
        k, dtype = self.body[instr].param, self.body[instr].dtype
        walk = self.layout.loads[k]
        if self.layout.walks[walk][self.inner] == "1":
            pack = f"Pack<{loaded_type(dtype)}, {self.layout.width}>"
            value, inside = f"loaded((const {pack}*)(in{k} + ({self.offset(walk)})))", self.inside(walk)
            self.line(f"{name} = {inside} ? {value} : {self.pack_type(instr)}{{}};" if inside else f"{name} = {value};")
        else:
            with self.unrolled("j", self.layout.width):
                self.line(f"{name}.v[j] = {self.element(k, 'j')};")

    def store_pack(self, k: int) -> None:
        walk = self.layout.stores[k]
        if self.layout.walks[walk][self.inner] == "1":
            self.line(f"*({self.pack_type(self.layout.results[k])}*)(out{k} + ({self.offset(walk)})) = y{k};")
        else:
            with self.unrolled("j", self.layout.width):
                self.line(f"out{k}[{self.offset(walk, 'j')}] = y{k}.v[j];")

    def needed(self, wanted: Iterable[int], known: dict[int, str]) -> list[int]:
        """The instructions that lie between `known` and `wanted`, in order."""
        found = set(wanted) - known.keys()
        for k in reversed(range(len(self.body))):
            if k in found:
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
                names[k] = self.m.declare(instr.dtype, self.element(instr.param, along))
            elif instr.op == "lookup":
                offset = self.offset(self.layout.loads[instr.param], along)
                names[k] = self.m.declare(instr.dtype, f"in{instr.param}[{offset} + {names[instr.args[0]]}]")
            elif instr.op == "iota":
                describe = self.inside if instr.dtype.kind == "b" else self.offset
                names[k] = self.m.declare(instr.dtype, describe(self.layout.iotas[instr.param], along))
            else:
                args = [Value(self.m, names[arg], self.body[arg].dtype) for arg in instr.args]
                names[k] = self.m.instruction(instr.op, instr.dtype, args, instr.param).handle
        return names

    def compute_packs(self, wanted: list[int], known: dict[int, str]) -> dict[int, str]:
        """Emit each op that takes whole packs, and what it needs. Returns `known` with those values."""
        known = dict(known)
        for k in self.needed(wanted, known):
            op, dtype, args, _ = self.body[k]
            last = self.body[args[-1]] if args else None
            if not last or not (function := pack_function(op, dtype, last.dtype, last.op == "scalar")):
                continue
            loose = [arg for arg in args if not known.get(arg, "").endswith(_IN_PACK)]
            if earlier := sorted({*loose, *self.needed(args, known)}):
                self.line(" ".join(f"{self.pack_type(e)} p{e};" for e in earlier))
                with self.unrolled("j", self.layout.width):
                    names = self.compute(args, known, "j")
                    self.line(" ".join(f"p{e}{_IN_PACK} = {names[e]};" for e in earlier))
                known |= {e: f"p{e}{_IN_PACK}" for e in earlier}
            self.line(f"const auto p{k} = {function}({', '.join(known[arg].removesuffix(_IN_PACK) for arg in args)});")
            known[k] = f"p{k}{_IN_PACK}"
        return known

    @contextmanager
    def elements(self, wanted: list[int], stores: list[int], known: dict[int, str]) -> Iterator[dict[int, str]]:
        """The loop over a thread's `width` elements. It computes `wanted` and `stores`, and writes the latter."""
        results = [self.layout.results[k] for k in stores]
        known = self.compute_packs(wanted + results, known)
        for k, result in zip(stores, results, strict=True):
            self.line(f"{self.pack_type(result)} y{k};")
        with self.unrolled("j", self.layout.width):
            names = self.compute(wanted + results, known, "j")
            for k, result in zip(stores, results, strict=True):
                self.line(f"y{k}.v[j] = {names[result]};")
            yield names
        for k in stores:
            self.store_pack(k)


class MapWriter(Writer):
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
