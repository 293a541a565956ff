"""Generated CUDA kernels compile, for every op and dtype. This needs NVRTC but no GPU."""

import inspect
from importlib.resources import files

import numpy as np
import pytest

import arrayx as xp
from arrayx._codegen.cuda import source
from arrayx._runtime.cuda.chaining import chain_source
from arrayx._standard import elementwise
from benchmarks.workloads import WORKLOADS
from tests.cuda_kernels import compiled_kernels
from tests.helpers import DTYPES, HALVES

EVERY_DTYPE = [*DTYPES, xp.float16, xp.bfloat16]
ELEMENTWISE = [getattr(xp, name) for name in xp.__all__ if name in vars(elementwise) and name != "Array"]


@pytest.fixture(autouse=True)
def record_everything():
    with xp.default_device("cpu"), xp.config(fuse="always"):
        yield


@pytest.mark.parametrize("dtype", EVERY_DTYPE, ids=str)
def test_every_elementwise_op_and_cast(dtype):
    x, y = (xp.asarray(np.ones(8, dtype)) for _ in range(2))
    results = [xp.where(x, x, y), *[xp.astype(x, t) for t in EVERY_DTYPE if dtype.kind != "c" or t.kind in "bc"]]
    for function in ELEMENTWISE:
        try:
            results.append(function(*(x, y)[: inspect.unwrap(function).__code__.co_argcount]).copy())
        except TypeError as error:
            assert "expected" in str(error)
    assert len({instr.op for kernel in compiled_kernels(*results) for instr in kernel.body}) > 35


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_reduction(dtype):
    for length, axis, arrangement in ((64, 0, "columns"), (64, 1, "rows"), (1024, 1, "rows")):
        x = xp.asarray(np.ones((64, length), dtype))
        results = [function(x, axis=axis, dtype=dtype) for function in (xp.sum, xp.prod)]
        results += [function(x, axis=axis) for function in (xp.max, xp.min, xp.argmax, xp.argmin) if dtype.kind != "c"]
        assert [kernel.arrangement for kernel in compiled_kernels(*results)] == [arrangement]


@pytest.mark.parametrize(
    ("name", "kernels"),
    [("blend", 1), ("softmax", 1), ("weighted_error", 1), ("nearest_centre", 2), ("adam", 1), ("standardize", 3)],
)
def test_how_many_kernels_a_workload_takes(name, kernels):
    inputs = WORKLOADS[name].make(np.random.default_rng(0), 2**18)
    assert len(compiled_kernels(WORKLOADS[name].run(xp, *map(xp.asarray, inputs)))) == kernels


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cube_roots(dtype):
    [kernel] = compiled_kernels(np.cbrt(xp.asarray(np.ones(8, dtype))))
    assert "cbrt" in {instr.op for instr in kernel.body}


@pytest.mark.parametrize("architecture", ["75", "80", "90"])
@pytest.mark.parametrize("dtype", [xp.float16, xp.bfloat16], ids=str)
def test_half_types_move_in_packs_of_16_bytes_on_every_card(dtype, architecture):
    x, y = (xp.asarray(np.ones(64, dtype)) for _ in range(2))
    result = xp.where(x < y, xp.exp(x) / y, x / 3 * y - xp.sin(x) * xp.cos(y)) + xp.astype(xp.sqrt(x) != y, dtype)
    result += xp.asin(x) * xp.acos(y) * xp.log(x)
    [kernel] = compiled_kernels(result, architecture=architecture)
    assert kernel.width == 8


def test_a_periodic_stencil_wraps_around_in_its_kernel():
    u = xp.asarray(np.ones((64, 64), np.float32))
    [kernel] = compiled_kernels(xp.roll(u, 1, axis=0) + xp.roll(u, -1, axis=1) - u)
    assert "bb" in kernel.walks and kernel.width == 4


@pytest.mark.parametrize("dtype", DTYPES + HALVES, ids=str)
def test_a_concatenation_compiles_in_every_dtype(dtype):
    u = xp.asarray(np.ones((128, 256), dtype))
    [kernel] = compiled_kernels(xp.roll(u, 1, axis=0) == xp.pad(u[:, 2:], ((0, 0), (1, 1))))
    assert "bb" in kernel.walks


def test_a_thread_takes_several_rows_of_a_large_table():
    a, b = xp.asarray(np.ones((4096, 1, 4))), xp.asarray(np.ones((512, 4)))
    assert [compiled_kernels(xp.sum(x * b, axis=-1))[0].rounds for x in (a, a[:8])] == [8, 1]


@pytest.mark.parametrize("name", ["binning", "permutation", "indexing"])
def test_written_kernels_compile(name):
    nvrtc = pytest.importorskip("arrayx._runtime.cuda.nvrtc")
    source = "typedef double T;" + files("arrayx._runtime.cuda").joinpath(f"{name}.cuh").read_text()
    assert nvrtc.compile_source(source, "90").startswith(b"\x7fELF")


def test_a_chain_of_kernels_compiles():
    nvrtc = pytest.importorskip("arrayx._runtime.cuda.nvrtc")
    x = xp.asarray(np.ones((9, 9), np.complex128))
    layouts = [*compiled_kernels(x[1:] * 2j), *compiled_kernels(xp.sum(x * x, axis=1))]
    links = [(source.generate(layout), 256) for layout in layouts * 2]
    links.append((files("arrayx._runtime.cuda").joinpath("indexing.cuh").read_text(), 224))
    text = chain_source(links)
    assert text.count("__global__") == 1 and nvrtc.compile_source(text, "90").startswith(b"\x7fELF")
