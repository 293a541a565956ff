"""Concatenations on `cuda`: each piece is a load that only the threads in its box make, and `where` picks one."""

from collections.abc import Sequence

from arrayx._ir.dtypes import bool_
from arrayx._ir.program import Instr, Nest, Step, Walk


def predicated(nest: Nest, steps: Sequence[Step]) -> Nest:
    """The nest without its assemblies. A boolean "iota" tells whether an element is in the box of its walk."""
    body: list[Instr] = []
    places: list[int] = []
    loads, iotas, scalars = list(nest.loads), list(nest.iotas), list(nest.scalars)

    def append(instr: Instr) -> int:
        body.append(instr)
        return len(body) - 1

    def read(piece: Walk) -> int:
        if steps[piece.slot].op == "scalar":
            scalars.append(piece.slot)
            return append(Instr("scalar", piece.dtype, (), len(scalars) - 1))
        loads.append(piece)
        return append(Instr("load", piece.dtype, (), len(loads) - 1))

    for instr in nest.body:
        if instr.op != "assemble":
            places.append(append(instr._replace(args=tuple([places[arg] for arg in instr.args]))))
            continue
        *pieces, last = nest.assemblies[instr.param].pieces
        value = read(last)
        for piece in pieces:
            iotas.append(piece)
            inside = append(Instr("iota", bool_, (), len(iotas) - 1))
            value = append(Instr("where", instr.dtype, (inside, read(piece), value)))
        places.append(value)
    return nest._replace(
        loads=tuple(loads),
        iotas=tuple(iotas),
        scalars=tuple(scalars),
        body=tuple(body),
        results=tuple([places[result] for result in nest.results]),
        assemblies=(),
    )
