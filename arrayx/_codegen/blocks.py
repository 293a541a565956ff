"""From a loop nest to what the core launches on `cpu`: an interpreted program, which compiles itself once that pays."""

from functools import lru_cache, partial
from importlib import import_module
from typing import Any, NamedTuple

from arrayx._codegen import lowering
from arrayx._codegen.llvm.expressions import has_expression
from arrayx._codegen.programs import Call, Listing, Values
from arrayx._ir.ops import REDUCTIONS
from arrayx._ir.program import Assembly, Instr, Nest, Walk
from arrayx._runtime.host.interpreter import Program


class Blocks(NamedTuple):
    """A program, and where the core finds its operands and scalars."""

    program: Program
    sources: list[Walk | bytes]  # a constant is its bytes
    positions: list[int]  # those that have no memory: the iotas and the assemblies
    assemblies: list[Assembly]
    shape: int
    reduced: tuple[int, ...]
    is_fill: bool  # whether it only fills a new buffer with a scalar


def listing_of(nest: Nest, fresh: dict[int, int | None]) -> Listing:
    """`fresh` has the buffers that the nest fills, each with the one whose memory it takes over, if any.

    Copies are added so that each store has an instruction that can write straight to it. One that overwrites a load
    must come after every read of that load.
    """
    body, results = lowering.lower(nest.body, nest.results)

    def copy(k: int) -> None:
        body.append(Instr("cast", body[results[k]].dtype, (results[k],)))
        results[k] = len(body) - 1

    for k, result in enumerate(results):
        if body[result].op not in REDUCTIONS and (not body[result].args or result in results[:k]):
            copy(k)
    overwriting = []
    for k, store in enumerate(nest.stores):
        overwritten = fresh.get(store.slot, store.slot)
        loads = {
            p for p, instr in enumerate(body) if instr.op == "load" and nest.loads[instr.param].slot == overwritten
        }
        if loads and any(not loads.isdisjoint(instr.args) for instr in body[results[k] + 1 :]):
            copy(k)
        overwriting += [results[k]] * bool(loads)
    return Listing(tuple(body), tuple(results), tuple(overwriting))


def _compiled(listing: Listing, pattern: int, may_compile: bool) -> Program | None:
    """None if it has to stay interpreted. LLVM may fail to load, as for want of memory or while Python exits."""
    try:
        return import_module("arrayx._codegen.llvm.fusing").compiled(listing, pattern, may_compile=may_compile)  # type: ignore[no-any-return]
    except (ImportError, OSError) as error:
        if type(error) is TimeoutError:  # a signal handler's
            raise
        return None


@lru_cache(maxsize=1024)
def _interpreted(listing: Listing) -> tuple[Program, list[int], list[int]]:
    """The program, and its inputs that are walked and that are scalars."""
    body, operations, dense = listing.body, listing.operations, listing.dense
    # NumPy may choose another algorithm for an inexact op in place.
    values = Values(listing, [Call(body[k].args, [k], not listing.is_inexact(body[k])) for k in operations])
    fused = [k for k in operations if has_expression(body[k].op, body[body[k].args[-1]].dtype, body[k].dtype)]
    is_slow = any(listing.cost(k) > 1 for k in fused)  # even alone it gains, from the kernels' wider vectors
    program = values.program(
        [values.instruction(k) for k in operations],
        sum(map(listing.cost, range(len(body)))) + len(listing.results),
        lambda k: "dense" if k in dense else "flat",
        is_copy=listing.is_copy,
        fusable=0 if listing.is_copy else max(len(fused), 2 * is_slow),
        compiler=partial(_compiled, listing),
    )
    return program, values.walked, values.scalars


def generate(nest: Nest, fresh: dict[int, int | None]) -> Blocks:
    listing = listing_of(nest, fresh)
    program, walked, scalars = _interpreted(listing)

    def source(position: int) -> Any:
        op, dtype, _, param = listing.body[position]
        if op == "scalar":
            return Walk(nest.scalars[param], dtype, ())
        if op == "assemble":
            return nest.assemblies[param].whole
        return param if op == "constant" else (nest.loads if op == "load" else nest.iotas)[param]

    inputs = [listing.body[position] for position in walked]
    return Blocks(
        program,
        [*map(source, walked), *nest.stores, *map(source, scalars)],
        [k for k, instr in enumerate(inputs) if instr.op in ("iota", "assemble")],
        [nest.assemblies[instr.param] for instr in inputs if instr.op == "assemble"],
        nest.shape,
        nest.reduced,
        listing.is_copy and listing.body[0].op == "scalar" and bool(fresh),
    )


def describe(nest: Nest) -> tuple[str, str]:
    lines = [f"v{k} = {instr.op}({', '.join(f'v{arg}' for arg in instr.args)})" for k, instr in enumerate(nest.body)]
    return "a loop nest, interpreted in blocks until compiling it pays", "\n".join(lines)
