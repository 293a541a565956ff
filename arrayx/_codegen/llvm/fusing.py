"""The compiled form of a program: kernels in place of its exact primitives, between the calls of routines that stay.

Those are the very routines that the interpreter calls, and reductions are its own too, so no bit can differ.
"""

from functools import reduce
from operator import or_

from arrayx._codegen import lowering
from arrayx._codegen.llvm import kernels
from arrayx._codegen.llvm.expressions import ORDERINGS, ROUNDINGS, has_expression
from arrayx._codegen.llvm.kernels import Kernel, Place
from arrayx._codegen.programs import Call, Listing, Values
from arrayx._ir.dtypes import float16, float32
from arrayx._ir.program import Instr
from arrayx._runtime.host import interpreter, jit, linking, processors
from arrayx._runtime.host.interpreter import Program

_KINDS: dict[str, kernels.Kind] = {"dense": "register", "rows": "operand", "row heads": "row", "alternate": "alternate"}


def _levels(listing: Listing, fused: set[int]) -> dict[int, int]:
    """Level n runs a kernel and then some routines. A routine runs as early as it can, and a fused op as late."""
    body = listing.body
    levels: dict[int, int] = {}
    for k in listing.operations:
        levels[k] = max([levels[arg] + (arg not in fused) for arg in body[k].args if arg in levels], default=0)
    latest = dict.fromkeys(fused, max(levels.values()))
    for k in reversed(listing.operations):
        levels[k] = latest.get(k, levels[k])
        latest.update({arg: min(latest[arg], levels[k]) for arg in body[k].args if arg in fused})
    return levels


class Fusion:
    """`pattern` tells how the operands move along a row, as `_runtime/host/blocks.h` describes."""

    def __init__(self, listing: Listing, pattern: int, processor: processors.Processor) -> None:
        self.listing = listing = _overwriting_last(listing)
        body, operations = listing.body, listing.operations
        self.fused = fused = {
            k
            for k in operations
            if has_expression(body[k].op, body[body[k].args[-1]].dtype, body[k].dtype)
            and (processor.rounds_vectors or body[k].op not in ROUNDINGS)
            and (processor.converts_float16 or {body[k].dtype, body[body[k].args[-1]].dtype} != {float16, float32})
        }
        levels = _levels(listing, fused)
        last = max(level + (k not in fused) for k, level in levels.items())
        levels |= dict.fromkeys(listing.overwriting, last)
        self.stages: list[list[int]] = []  # the members of a kernel, or a lone routine
        for level in sorted(set(levels.values())):
            members = [k for k in operations if levels[k] == level]
            self.stages += filter(None, [[k for k in members if k in fused], *([k] for k in members if k not in fused)])
        self.calls = [self._call(members) for members in self.stages]
        self.values = Values(listing, self.calls)
        # A routine or a reduction takes a whole block at once, so what they touch has no gaps between rows.
        self._flat = listing.terms.union(*[(k, *body[k].args) for k in operations if k not in fused])
        self._flat |= {k for k in self.values.walked if body[k].op == "iota"}
        self._pattern = pattern
        self.kernels = [self._kernel(*stage) for stage in zip(self.stages, self.calls) if stage[0][0] in fused]

    def _call(self, members: list[int]) -> Call:
        body, inside = self.listing.body, set(members)
        inputs = [arg for k in members for arg in body[k].args if arg not in inside]
        wanted = set(self.listing.results).union(*[instr.args for k, instr in enumerate(body) if k not in inside])
        return Call(list(dict.fromkeys(inputs)), [k for k in members if k in wanted], False)

    def _place(self, position: int) -> Place:
        number = self.values.numbers[position]
        if number >= self.values.operands:
            return Place(number, "register" if number >= self.values.first_register else "scalar")
        return Place(number, _KINDS[self._reads(position)])

    def _kernel(self, members: list[int], call: Call) -> Kernel:
        given, places = self.listing.body, {}
        body: list[Instr] = []
        for k in members:
            for arg in given[k].args:  # each is loaded just before its first use, which spares vector registers
                if arg not in places:
                    places[arg] = len(body)
                    body.append(
                        given[arg]
                        if given[arg].op == "constant"
                        else Instr("input", given[arg].dtype, (), self._place(arg))
                    )
            places[k] = len(body)
            body.append(given[k]._replace(args=tuple([places[arg] for arg in given[k].args])))
        outputs = tuple([(places[k], self._place(k)) for k in call.outputs])
        return Kernel(tuple(body), outputs, not set(members).isdisjoint(self.listing.overwriting))

    def _reads(self, position: int) -> str:
        if position in self._flat:
            return "dense"
        moves, dtype = self._pattern >> 2 * self.values.numbers[position] & 3, self.listing.body[position].dtype
        # Few processors can store narrower elements under a mask.
        return "row heads" if moves == 1 else "alternate" if moves == 2 and dtype.itemsize >= 4 else "rows"

    def _suspects(self, members: list[int]) -> list[int]:
        """A comparison with NaN raises the flag of an invalid value too, so beside one that says nothing."""
        body = self.listing.body
        given = [(body[k].op, body[body[k].args[-1]].dtype, body[k].dtype) for k in members]
        divide, over, invalid = (reduce(or_, ops) for ops in zip(*[lowering.suspects(*one) for one in given]))
        return [divide, over, 0 if any(op in ORDERINGS and dtype.kind == "f" for op, dtype, _ in given) else invalid]

    def program(self, addresses: list[int], owner: object) -> Program:
        listing, compiled = self.listing, iter(addresses)
        instructions = [
            (interpreter.of_kernel(next(compiled), owner).blamed_on(self._suspects(members)), [])
            if members[0] in self.fused
            else self.values.instruction(members[0])
            for members in self.stages
        ]
        # In a kernel, the cheap ops overlap each other and the loads.
        costs = [
            listing.cost(k) / (3 if k in self.fused and listing.cost(k) == 1 else 1) for k in range(len(listing.body))
        ]
        return self.values.program(instructions, round(sum(costs)) + len(listing.results), self._reads)


def _overwriting_last(listing: Listing) -> Listing:
    """With a copy for each result that overwrites a load, which can then wait for the last kernel."""
    body, copies = list(listing.body), {}
    for k in listing.overwriting:
        copies[k] = len(body)
        body.append(Instr("cast", body[k].dtype, (k,)))
    return Listing(tuple(body), tuple([copies.get(k, k) for k in listing.results]), tuple(copies.values()))


def compiled(listing: Listing, pattern: int, *, may_compile: bool) -> Program | None:
    """Unless it `may_compile`, it only looks in the disk cache."""
    fusion = Fusion(listing, pattern, processors.host())
    code = (jit.compiled if may_compile else jit.cached)(kernels.source(fusion.kernels, processors.host()))
    names = [f"kernel{number}" for number in range(len(fusion.kernels))]
    return fusion.program(*linking.load(code, names)) if code else None
