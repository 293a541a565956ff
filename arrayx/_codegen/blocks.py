"""From a loop nest to a program of the block interpreter: routines, and the registers between them."""

from typing import Any, NamedTuple

from arrayx._codegen import lowering
from arrayx._ir.dtypes import DType
from arrayx._ir.ops import OPS, REDUCTIONS, is_exact
from arrayx._ir.program import Instr, Nest, Walk
from arrayx._runtime.host.interpreter import Program, Routine

_CACHE_BYTES = 24 << 10  # of the first cache, for a block of each value
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 8, 1 << 12
_PYTHON_BLOCK = 1 << 14  # a call into Python costs as much as thousands of elements
_SLOW_OPS = {"divide": 4, "sqrt": 6, "floor_divide": 20, "remainder": 20, "fmod": 20}
_INEXACT_COST = 24  # in additions, as those are

_Call = tuple[Routine, list[int], int]  # its inputs and its output, as positions in the body


class Blocks(NamedTuple):
    """A program, and where the core finds its operands and scalars."""

    program: Program
    sources: list[Walk | bytes]  # a constant is its bytes
    iotas: list[int]  # which of them
    shape: int
    reduced: tuple[int, ...]
    is_fill: bool  # whether it only fills a new buffer with a scalar


def _is_input(instr: Instr) -> bool:
    return not instr.args


def _is_inexact(instr: Instr, body: list[Instr]) -> bool:
    return instr.op in OPS and not is_exact(instr.op, body[instr.args[-1]].dtype)


def _source(nest: Nest, instr: Instr) -> Walk | bytes:
    if instr.op == "scalar":
        return Walk(nest.scalars[instr.param], instr.dtype, ())
    if instr.op == "constant":
        return bytes(instr.param)
    return (nest.loads if instr.op == "load" else nest.iotas)[int(instr.param)]


def _with_own_results(nest: Nest, fresh: dict[int, int | None]) -> tuple[list[Instr], list[int]]:
    """The lowered body, with copies added so that each store has an instruction that can write straight to it.

    A store that overwrites a load must come after every read of that load.
    """
    lowered = lowering.lower(nest.body, nest.results)
    body, results = list(lowered.body), list(lowered.results)

    def copy(k: int) -> None:
        body.append(Instr("cast", body[results[k]].dtype, (results[k],)))
        results[k] = len(body) - 1

    for k, result in enumerate(results):
        if body[result].op not in REDUCTIONS and (_is_input(body[result]) or result in results[:k]):
            copy(k)
    for k, store in enumerate(nest.stores):
        overwritten = fresh.get(store.slot, store.slot)
        loads = {
            p for p, instr in enumerate(body) if instr.op == "load" and nest.loads[instr.param].slot == overwritten
        }
        if loads and any(not loads.isdisjoint(instr.args) for instr in body[results[k] + 1 :]):
            copy(k)
    return body, results


def _cost(instr: Instr, body: list[Instr]) -> int:
    if instr.op in REDUCTIONS or _is_input(instr):
        return instr.op not in ("scalar", "constant")
    return _INEXACT_COST if _is_inexact(instr, body) else _SLOW_OPS.get(instr.op, 1)


def _assign_registers(calls: list[_Call], body: list[Instr], values: dict[int, int], kept: set[int], first: int) -> int:
    """Give a register, numbered from `first`, to each output that is not among `values`. Returns how many it took."""
    last_use = {arg: number for number, (_, args, _) in enumerate(calls) for arg in args}
    free: list[int] = []
    count = 0
    for number, (_, args, output) in enumerate(calls):
        ending = [a for a in dict.fromkeys(args) if last_use[a] == number and values[a] >= first and a not in kept]
        # An exact op may write over an input of its own width. NumPy may choose another algorithm for the others.
        in_place = not _is_inexact(body[output], body)
        early = [a for a in ending if in_place and body[a].dtype.itemsize == body[output].dtype.itemsize]
        free += [values[a] for a in early]
        if output not in values:
            if not free:
                free.append(first + count)
                count += 1
            values[output] = free.pop()
        free += [values[a] for a in ending if a not in early]
    return count


def generate(nest: Nest, fresh: dict[int, int | None]) -> Blocks:
    """`fresh` has the buffers that the nest fills, each with the one whose memory it takes over, if any."""
    body, results = _with_own_results(nest, fresh)
    is_copy = len(body) == 2 and body[0].op in ("load", "scalar") and body[1] == Instr("cast", body[0].dtype, (0,))
    # NumPy's inexact loops may take shortcuts, with other bits, for an operand that does not move.
    dense = {arg for instr in body if instr.op in REDUCTIONS or _is_inexact(instr, body) for arg in instr.args}
    inputs = [position for position, instr in enumerate(body) if _is_input(instr)]
    scalars = [p for p in inputs if body[p].op in ("scalar", "constant") and p not in dense and not is_copy]
    walked = [p for p in inputs if p not in scalars]

    first_scalar = len(walked) + len(results)
    values = {position: k for k, position in enumerate(walked + results + scalars)}
    calls = [
        (
            lowering.routine(instr.op, (*[body[arg].dtype for arg in instr.args], instr.dtype)),
            list(instr.args),
            position,
        )
        for position, instr in enumerate(body)
        if not _is_input(instr) and instr.op not in REDUCTIONS
    ]
    terms = {body[result].args[0] for result in results if body[result].op in REDUCTIONS}
    registers = _assign_registers(calls, body, values, terms, first_scalar + len(scalars))

    operands: list[tuple[str, DType, bool, int, DType | None]] = [
        ("iota" if body[p].op == "iota" else "load", body[p].dtype, p in dense, 0, None) for p in walked
    ]
    for op, dtype, args, _ in (body[result] for result in results):
        reduces = op in REDUCTIONS
        operands.append(
            (op, dtype, False, values[args[0]], body[args[0]].dtype) if reduces else ("store", dtype, False, 0, None)
        )
    instructions: list[Any] = [
        (routine, [(values[p], body[p].dtype) for p in (*args, output)]) for routine, args, output in calls
    ]
    room = _CACHE_BYTES // (max(instr.dtype.itemsize for instr in body) * (registers + min(first_scalar, 4)))
    block = min(max(1 << room.bit_length() >> 1, _SMALLEST_BLOCK), _LARGEST_BLOCK)
    if any(routine.in_python for routine, _, _ in calls):
        block = _PYTHON_BLOCK
    cost = sum(_cost(instr, body) for instr in body) + len(results)
    return Blocks(
        Program(operands, len(scalars), registers, instructions, block, cost, is_copy),
        [*(_source(nest, body[p]) for p in walked), *nest.stores, *(_source(nest, body[p]) for p in scalars)],
        [k for k, position in enumerate(walked) if body[position].op == "iota"],
        nest.shape,
        nest.reduced,
        is_copy and body[0].op == "scalar" and bool(fresh),
    )


def describe(nest: Nest) -> tuple[str, str]:
    lines = [f"v{k} = {instr.op}({', '.join(f'v{arg}' for arg in instr.args)})" for k, instr in enumerate(nest.body)]
    return "the block interpreter, as for all fused work here", "\n".join(lines)
