"""The source of one kernel that runs several in turn, each on one block. `chains.pxi` says why."""

from collections.abc import Sequence

from arrayx._runtime.cuda.entry import HEAD


def chain_source(links: Sequence[tuple[str, int]]) -> str:
    """Each link is a kernel's source, and the bytes that a launch gives its argument."""
    numbers = {source: k for k, source in enumerate(dict.fromkeys([source for source, _ in links]))}
    as_function = "__device__ __forceinline__ void run(const Arguments g)"
    parts = [f"namespace link{k} {{\n{source.replace(HEAD, as_function)}}}\n" for source, k in numbers.items()]
    fields, calls = [], []
    for k, (source, nbytes) in enumerate(links):
        fields.append(f"  union {{ link{numbers[source]}::Arguments given{k}; char room{k}[{nbytes}]; }};\n")
        calls.append(f"  link{numbers[source]}::run(g.given{k});\n")
    body = "  __syncthreads();\n".join(calls)
    return f"{''.join(parts)}struct Arguments {{\n{''.join(fields)}}};\n{HEAD} {{\n{body}}}\n"
