"""The launches of a reduction or scan with a traced combiner.

A reduction takes the totals of segments until one is left. A scan takes them too, scans those, and
walks the segments again: it reads its operands twice and writes its results once. The order of
combination depends on the shape alone.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

import numpy as np

from arrayx._codegen.cuda import combining_source
from arrayx._ir.combiner import Combiner
from arrayx._ir.shapes import Shape
from arrayx._runtime.base import Buffer
from arrayx._runtime.cuda import loading
from arrayx._runtime.cuda.backend import CudaBackend
from arrayx._runtime.cuda.entry import BLOCK
from arrayx._runtime.cuda.library import canonical

_WARP_SPAN, _THREAD_SPAN = 1024, 32  # positions in a segment


@lru_cache(maxsize=256)
def _function(combiner: Combiner, by_warps: bool, scans: bool, device: int) -> loading.Function:
    return loading.Function(combining_source.generate(combiner, by_warps, scans), device)


def run(
    backend: CudaBackend,
    combiner: Combiner,
    scalars: Sequence[np.generic],
    operands: Sequence[Buffer],
    axis: int,
    scans: bool,
    reverse: bool,
) -> list[Buffer]:
    """Scan or reduce C-ordered arrays of one shape, which are not empty."""
    with backend.current():
        operands = [canonical(x) for x in operands]
    shape = operands[0].shape
    before, length, after = shape[:axis], shape[axis], shape[axis + 1 :]
    outer, inner = prod(before), prod(after)
    by_warps = inner == 1 and length > _THREAD_SPAN
    span = _WARP_SPAN if by_warps else _THREAD_SPAN
    segments = -(-length // span)
    blocks = -(-outer * segments * (32 if by_warps else inner) // BLOCK)

    def launch(scanning: bool, carries: Sequence[Buffer], result_shape: Shape) -> list[Buffer]:
        outputs = [backend.empty(result_shape, x.dtype) for x in operands]
        pointers = [x.data.ptr for x in (*operands, *carries, *outputs)]
        with backend.current():
            function = _function(combiner, by_warps, scanning, backend.device._index)
        backend.launch(function, blocks, outer, length, inner, span, segments, int(reverse), *pointers, *scalars)
        return outputs

    # Where no carry is read, the operands fill that place among the arguments.
    if segments == 1:
        return launch(scans, operands, shape if scans else before + after)
    totals = launch(False, operands, (*before, segments, *after))
    combined = run(backend, combiner, scalars, totals, axis, scans, reverse=False)
    return launch(True, combined, shape) if scans else combined
