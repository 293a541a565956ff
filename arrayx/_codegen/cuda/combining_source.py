"""CUDA source for a reduction or scan with a traced combiner. The walks are in combining.cuh."""

from importlib.resources import files

from arrayx._codegen.cuda.expressions import CudaTarget, c_type
from arrayx._ir.combiner import Combiner
from arrayx._runtime.cuda.entry import BLOCK, ENTRY

_GEOMETRY = ("outer", "length", "inner", "span", "segments", "reverse")
_ARRAYS = ("in", "carries", "out")


def generate(combiner: Combiner, by_warps: bool, scans: bool) -> str:
    """The kernel. Its arguments are the members of a `Job`, one by one."""
    fields = {f"f{k}": c_type(dtype) for k, dtype in enumerate(combiner.dtypes)}
    scalars = {f"s{k}": c_type(dtype) for k, dtype in enumerate(combiner.scalar_types)}
    m = CudaTarget()
    results = combiner.lower(m, [f"{state}.{f}" for state in "ab" for f in fields], [f"scalars.{s}" for s in scalars])
    params = [f"I {name}" for name in _GEOMETRY]
    params += [f"{ctype}* {array}_{f}" for array in _ARRAYS for f, ctype in fields.items()]
    params += [f"{ctype} {s}" for s, ctype in scalars.items()]
    groups = [*([f"{array}_{f}" for f in fields] for array in _ARRAYS), list(scalars)]
    members = [*_GEOMETRY, *(f"{{{', '.join(group)}}}" for group in groups)]
    lines = [
        f"struct State {{ {' '.join(f'{ctype} {f};' for f, ctype in fields.items())} }};",
        f"struct Arrays {{ {' '.join(f'{ctype}* {f};' for f, ctype in fields.items())} }};",
        f"struct Scalars {{ {' '.join(f'{ctype} {s};' for s, ctype in scalars.items())} }};",
        f"#define FIELDS(APPLY) {' '.join(f'APPLY({f})' for f in fields)}",
        "__device__ __forceinline__ State combine(const State a, const State b, const Scalars& scalars) {",
        *(f"  {line}" for line in m.lines),
        f"  return {{{', '.join(results)}}};",
        "}",
        files(__package__).joinpath("combining.cuh").read_text(),
        f'extern "C" __global__ void __launch_bounds__({BLOCK}) {ENTRY}({", ".join(params)}) {{',
        f"  by_{'warps' if by_warps else 'threads'}<{str(scans).lower()}>(Job{{{', '.join(members)}}});",
        "}",
    ]
    return "\n".join(lines) + "\n"
