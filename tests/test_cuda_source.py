"""Generated CUDA kernels compile, for every op and dtype. This needs NVRTC but no GPU."""

import numpy as np
import pytest

import arrayx as xp
from arrayx._api import elementwise
from arrayx._backends.cuda import source
from arrayx._backends.cuda.layout import Arranged
from arrayx._engine.capture import capture, outline
from arrayx._engine.plans import plan
from benchmarks.workloads import WORKLOADS
from tests.helpers import DTYPES

nvrtc = pytest.importorskip("arrayx._backends.cuda.nvrtc")
ELEMENTWISE = [getattr(xp, name) for name in xp.__all__ if name in vars(elementwise) and name != "Array"]


class Compiler:
    """A backend that only compiles."""

    finishes_reductions = True

    def describe(self, kernel, always_fuse):
        arranged = Arranged(kernel)
        for width in {1, arranged.width}:
            layout = arranged.layout(width)
            assert nvrtc.compile_source(source.generate(layout), "90").startswith(b"\x7fELF")
            assert arranged.launches(layout)[0]
        return layout.arrangement, kernel


def compiled(arrays):
    key, _ = capture(list({x._storage.node: None for x in arrays if x._storage.node.data is None}))
    return plan(outline(key).region, Compiler(), False).describe([])


@pytest.fixture(autouse=True)
def record_everything():
    with xp.default_device("cpu"), xp.config(fuse="always"):
        yield


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_elementwise_op_and_cast(dtype):
    x, y = (xp.asarray(np.ones(8, dtype)) for _ in range(2))
    results = [xp.where(x, x, y), *[xp.astype(x, t) for t in DTYPES if dtype.kind != "c" or t.kind in "bc"]]
    for function in ELEMENTWISE:
        try:
            results.append(function(*(x, y)[: function.__code__.co_argcount]).copy())
        except TypeError as error:
            assert "expected" in str(error)
    assert len({instr.op for _, kernel in compiled(results) for instr in kernel.body}) > 35


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_reduction(dtype):
    for length, axis, arrangement in ((64, 0, "columns"), (64, 1, "rows"), (1024, 1, "rows")):
        x = xp.asarray(np.ones((64, length), dtype))
        results = [function(x, axis=axis, dtype=dtype) for function in (xp.sum, xp.prod)]
        results += [function(x, axis=axis) for function in (xp.max, xp.min, xp.argmax, xp.argmin) if dtype.kind != "c"]
        assert [found for found, _ in compiled(results)] == [arrangement]


@pytest.mark.parametrize(
    ("name", "kernels"),
    [("blend", 1), ("softmax", 1), ("weighted_error", 1), ("nearest_centre", 2), ("adam", 1), ("standardize", 3)],
)
def test_how_many_kernels_a_workload_takes(name, kernels):
    inputs = WORKLOADS[name].make(np.random.default_rng(0), 2**18)
    assert len(compiled([WORKLOADS[name].run(xp, *map(xp.asarray, inputs))])) == kernels
