"""The compiled tier on `cpu`. The interpreter is its oracle: no setting may change a bit."""

import ctypes
import mmap
import random
import re
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
from llvmlite import binding

import arrayx as xp
from arrayx import extend
from arrayx import numpy as np_like
from arrayx._codegen.llvm import expressions, fusing, kernels
from arrayx._core import rules
from arrayx._ir.ops import OPS
from arrayx._runtime.host import jit, linking, llvm, processors
from arrayx._runtime.host.processors import Processor
from tests.helpers import DTYPES, HALVES, assert_close, assert_same, host, needs_posix, run_python

X86 = "x86_64-unknown-linux-gnu"
# For each, what its features are, and a register that only its vectors have.
PROCESSORS = {
    "sse2": (Processor(X86, "x86-64", "+sse2"), "%xmm"),
    "avx2": (Processor(X86, "x86-64", "+sse4.1,+avx2,+f16c"), "%ymm"),
    "avx512": (Processor(X86, "x86-64", "+sse4.1,+avx2,+f16c,+avx512f,+avx512bw,+avx512dq,+avx512vl"), "%zmm"),
    "aarch64": (Processor("aarch64-unknown-linux-gnu", "generic", "+neon"), ".2d"),
}
FUSED_OPS = sorted({op for op, _ in expressions._EXPRESSIONS} & set(OPS) - {"complex"})


@pytest.fixture(autouse=True)
def on_cpu():
    with xp.default_device("cpu"), xp.config(fuse="always"):
        yield


def can_run(name):
    return set(PROCESSORS[name][0].features.split(",")) <= set(processors.host().features.split(","))


@pytest.fixture(params=list(filter(can_run, PROCESSORS)))
def processor(request, monkeypatch):
    """Generates for each kind of processor whose code this machine can run."""
    chosen = PROCESSORS[request.param][0]._replace(triple=processors.host().triple)
    monkeypatch.setattr(processors, "host", lambda: chosen)
    extend.clear_caches()
    yield
    extend.clear_caches()


@pytest.fixture
def loaded(monkeypatch):
    """The sources that were compiled, or found in the disk cache."""
    sources, compiled = [], jit.compiled
    monkeypatch.setattr(jit, "compiled", lambda source: sources.append(source) or compiled(source))
    extend.clear_caches()
    return sources


@contextmanager
def no_warnings():
    """Under an "error" filter NumPy itself would do the work."""
    with warnings.catch_warnings(record=True, action="always") as given:
        yield
    assert not [str(warning.message) for warning in given]


def awkward(dtype, seed, length=75):
    """Extremes first, then random bits. 75 elements leave a tail after vectors of any width."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype in HALVES:
        with np.errstate(over="ignore"):
            return awkward("f4", seed, length).astype(dtype)
    if dtype.kind == "b":
        return rng.random(length) < 0.5
    if dtype.kind == "c":
        return awkward(f"f{dtype.itemsize // 2}", seed, 2 * length).view(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        edges = [0.0, -0.0, 0.5, -1.5, 2.5, np.inf, -np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
        values = (rng.standard_normal(length) * 10.0 ** rng.integers(-3, 10, length)).astype(dtype)
    else:
        info = np.iinfo(dtype)
        edges = [0, 1, 3, info.bits - 1, info.bits, info.max, info.min, info.max - 1]
        values = rng.integers(info.min, info.max, length, dtype=dtype, endpoint=True)
    values[: 3 * len(edges)] = edges * 3
    return rng.permutation(values)


def assert_same_parts(x, expected):
    got = host(x)
    assert_same(got.real, expected.real)
    assert_same(got.imag, expected.imag)


def every_op(dtype):
    x, y, mask = xp.asarray(awkward(dtype, 1)), xp.asarray(awkward(dtype, 2)), xp.asarray(awkward(bool, 3))
    results = {
        f"cast to {other}": xp.astype(x, other) for other in DTYPES + HALVES if dtype.kind != "c" or other.kind in "bc"
    }
    for op in FUSED_OPS + ["complex"] * (dtype.kind == "f"):
        count = getattr(OPS[op].typing, "nin", 1 if op in ("real", "imag", "logical_not") else 2)
        try:
            results[op] = rules.apply(op, *([mask, x, y] if op == "where" else [x, y][:count]))
        except TypeError:  # the op does not take this dtype
            continue
    xp.block_until_ready(*results.values())
    return results


@pytest.mark.parametrize("dtype", DTYPES + HALVES, ids=str)
def test_every_op_gives_the_interpreters_bits(processor, dtype, loaded):
    with xp.config(compile="never"):
        expected = {op: host(x) for op, x in every_op(dtype).items()}
    assert not loaded and len(expected) > 10
    with xp.config(compile="always"):
        for op, x in every_op(dtype).items():
            assert_same_parts(x, expected[op])
    assert loaded


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "i1"])
def test_the_end_of_a_row_is_left_alone_and_meets_no_error(processor, dtype, loaded):
    for length in 4, 5, 15, 17, 63, 65, 70:
        values = np.zeros((40, 72), dtype)
        values[:, :length] = 3
        x = np_like.asarray(values.copy())
        with xp.config(compile="always"), no_warnings():
            part = x[:, :length]
            part[...] = part * part + part if dtype == "i1" else (part + 6) / part + part
            xp.block_until_ready(x)
        values[:, :length] = 12 if dtype == "i1" else 6
        assert_same(x, values)
    assert loaded


def test_floats_beside_doubles_meet_no_error_in_idle_lanes(processor, loaded):
    x = np_like.asarray(np.full(9001, 3, "f4"))
    with xp.config(compile="always"), no_warnings():
        assert_same((x + 6) / x * np.inf + np_like.asarray(np.ones(9001)), np.full(9001, np.inf))
    assert loaded


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i4", "i2"])
@pytest.mark.parametrize("shape", [(7,), (150,), (9000,), (40, 9), (40, 67), (5, 6, 33)])
def test_every_other_element_is_taken_where_it_lies(processor, dtype, shape, loaded):
    values = np.random.default_rng(0).integers(1, 9, (2, *shape)).astype(dtype)
    values[0, ..., 1::2] = 0  # by which nothing may divide
    x, inner = np_like.asarray(values.copy()), (*[slice(1, None)] * (len(shape) - 1), slice(None, None, 2))
    with xp.config(compile="always"), no_warnings():
        for a, b in x, values:
            a[inner] = (b[inner] * 3 + a[inner]) if dtype[0] != "f" else b[inner] / a[inner] + 1
            b[inner] -= np.sign(a[inner].real).astype(dtype) * 2
        assert_same(x, values)
    stores_alternately = "x i1> splat" if processors.host().has_masks else "extractelement"
    assert (stores_alternately in "".join(loaded)) == (dtype != "i2")


@needs_posix
def test_the_gap_after_the_last_of_every_other_element_is_not_touched(processor):
    memory = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    whole = np.frombuffer(memory, np.float64, mmap.PAGESIZE // 8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_size_t(whole.ctypes.data + mmap.PAGESIZE), mmap.PAGESIZE, 0) == 0
    for length in 8, 16, 19, 64:
        whole[:] = 1
        x = xp.asarray(whole[1 - 2 * length :: 2], copy=False)
        with xp.config(compile="always"):
            x[...] = x * x + 2
        assert whole.sum() == len(whole) + 2 * length


@pytest.mark.parametrize("name", PROCESSORS)
def test_code_is_emitted_with_each_processors_vectors(name, monkeypatch):
    target, register = PROCESSORS[name]
    listings, compiled = [], fusing.compiled
    monkeypatch.setattr(fusing, "compiled", lambda *args, **more: listings.append(args) or compiled(*args, **more))
    extend.clear_caches()
    with xp.config(compile="always"):
        for dtype in (xp.float64, xp.int16, xp.complex64, xp.float16):
            every_op(dtype)
            x = xp.ones(64, dtype=dtype).block_until_ready()
            x[::2] = x[1::2] * x[::2] + 1
            x.block_until_ready()
    sources = [kernels.source(fusing.Fusion(*args, target).kernels, target) for args in listings]
    for source in sources:  # the linker knows every relocation, though the code may be another processor's
        assert linking.load(llvm.object_code(source, target), ["kernel0"])[0][0]
    assembly = "".join(llvm._machine(target, 2).emit_assembly(binding.parse_assembly(source)) for source in sources)
    assert register in assembly
    # Nothing is contracted, and nothing needs a library that the kernel would have to be linked with.
    assert not re.search(r"\n\t(v?fn?m(add|sub|la|ls)\w*|callq?|bl)\s", assembly)


STEPS = [
    lambda r, a, b: a + b,
    lambda r, a, b: a * b - r.random(),
    lambda r, a, b: a / (xp.abs(b) + 1),
    lambda r, a, b: xp.where(a > b, a, b * 0.5),
    lambda r, a, b: xp.sqrt(xp.abs(a)) ** r.choice([2, 3, 0.3]),
    lambda r, a, b: r.choice([xp.sin, xp.cos, xp.tanh, xp.atan])(a),
    lambda r, a, b: xp.exp(-a * a) + xp.log1p(b * b),
    lambda r, a, b: xp.astype(a, r.choice([xp.float32, xp.float64])) - xp.floor(b),
    lambda r, a, b: xp.real((a + 1j * b) * (b - 2j)),
    lambda r, a, b: a - r.choice([xp.sum, xp.mean, xp.max])(b, axis=r.choice([None, 0, -1]), keepdims=True),
    lambda r, a, b: a * b[..., :1] + b[:1],
    lambda r, a, b: xp.flip(a, axis=r.choice([0, -1])) - b,
]


def random_program(seed, share):
    """Formulas, reductions and writes on views. That share of the steps is computed at once."""
    r, rng, cuts = random.Random(seed), np.random.default_rng(seed), random.Random(-seed)
    shape = r.choice([(100_003,), (301, 257), (20_000, 3), (3, 20_000), (37, 41, 43), (9, 7)])
    margins = [slice(1, -1)] * len(shape)
    grid = xp.asarray(rng.standard_normal([n + 2 for n in shape]))
    values = [
        xp.asarray(rng.standard_normal(shape).astype(r.choice(["f4", "f8"]))),
        xp.permute_dims(xp.asarray(rng.standard_normal(shape[::-1])), tuple(reversed(range(len(shape))))),
        xp.asarray(rng.standard_normal((*shape[:-1], 2 * shape[-1])))[..., ::2],
        grid[(*margins[1:], slice(2, None))],
    ]
    for _ in range(12):
        value = r.choice(STEPS)(r, r.choice(values), r.choice(values))
        if r.random() < 0.2:
            grid[tuple(margins)] += value
        values[r.randrange(3)] = value.block_until_ready() if cuts.random() < share else value
    return [host(x) for x in (xp.sum(values[0] * values[1]), *values, grid)]


@pytest.mark.parametrize("seed", range(40))
def test_no_bit_depends_on_the_tier_the_threads_or_the_cuts(seed):
    with xp.config(compile="never", threads=1):
        expected = random_program(seed, 0)
    for tier, threads, share in [("always", 1, 0), ("always", 3, 0.3), ("never", 3, 0), ("never", 1, 1)]:
        with xp.config(compile=tier, threads=threads, fuse="auto" if share else "always"):
            for got, wanted in zip(random_program(seed, share), expected):
                assert_same(got, wanted)


LOOP = """
import sys, arrayx as xp
x = xp.linspace(0, 1, 50_000)
with xp.counters() as counts:
    for _ in range({}):
        x[1:] = x[1:] * 0.5 + 0.25 - x[1:] * x[1:] * 0.125
print(float(x[5]), counts.compiles, "llvmlite.binding" in sys.modules, "jax" in sys.modules)
"""


def test_only_long_work_loads_the_compiler(tmp_path):
    def run(steps):
        return run_python(LOOP.format(steps), ARRAYX_CACHE_DIR=str(tmp_path), ARRAYX_COMPILE="auto").split()

    short, long, again = run(100), run(3000), run(3000)
    assert (short[1:], long[1:], again[1:]) == (
        ["0", "False", "False"],
        ["1", "True", "False"],
        ["0", "False", "False"],
    )
    assert short[0] == long[0] == again[0]  # it has long reached its fixed point


def test_short_work_takes_a_kernel_that_an_earlier_process_has_left(tmp_path):
    spy = "from arrayx._runtime.host import linking\nloads, load = [], linking.load\n"
    spy += "linking.load = lambda *args: loads.append(args) or load(*args)"
    run_python(LOOP.format(3), ARRAYX_CACHE_DIR=str(tmp_path), ARRAYX_COMPILE="always")
    printed = run_python(
        f"{spy}\n{LOOP.format(100)}print(len(loads))", ARRAYX_CACHE_DIR=str(tmp_path), ARRAYX_COMPILE="auto"
    )
    assert printed.split()[1:] == ["0", "False", "False", "1"]


def test_the_linker_finds_constants_and_refuses_unknown_functions():
    def linked(body):
        source = f"declare double @unknown(double)\ndefine double @f(double %x) nounwind {{\n{body}\nret double %y\n}}"
        return linking.load(llvm.object_code(source, processors.host()), ["f"])

    [address], owner = linked("%t = fmul double %x, 0x3FB999999999999A\n%y = fadd double %t, 0x400921FB54442D18")
    assert ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(address)(3) == 3 * 0.1 + np.pi
    with pytest.raises(ValueError, match="one image"):
        owner.seal(b"")
    with pytest.raises(linking.NotExecutable, match="`unknown`"):
        linked("%y = call double @unknown(double %x)")


def test_a_frame_of_many_pages_can_be_used():
    body = "%m = alloca [40000 x i64]\nstore volatile i64 %x, ptr %m\n%y = load volatile i64, ptr %m\nret i64 %y"
    code = llvm.object_code(f"define i64 @f(i64 %x) nounwind {{\n{body}\n}}", processors.host())
    [address], _owner = linking.load(code, ["f"])
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(address)(7) == 7


def test_kernels_serve_every_length_and_offset(loaded):
    x = xp.asarray(np.arange(40_000.0).reshape(200, 200))
    with xp.config(compile="always"):
        for k in range(10, 190):
            x[k + 1 :, k + 1 :] -= x[k + 1 :, k : k + 1] * x[k : k + 1, k + 1 :] * 1e-9
        x.block_until_ready()
    assert 1 <= len(loaded) <= 4


@needs_posix
def test_threads_and_kernels_survive_a_fork():
    code = """
import os, arrayx as xp
def work():
    return float(xp.sum(xp.sin(xp.linspace(0, 1, 1 << 21)) * 3 + 1))
before = work()
if (child := os.fork()) == 0:
    same = work() == before
    os._exit(0 if same and len(os.listdir("/proc/self/task")) >= 3 else 1)
print(os.waitpid(child, 0)[1], work() == before)
"""
    assert run_python(code, ARRAYX_THREADS="3", ARRAYX_COMPILE="always").split() == ["0", "True"]


ROW_FORMULAS = {
    "softmax": lambda m, x: m.exp(x - m.max(x, axis=1, keepdims=True)) / m.sum(m.abs(x), axis=1, keepdims=True),
    "in place": lambda m, x: x.__isub__(m.max(x, axis=1, keepdims=True)),
    "into a view": lambda m, x: x[1:].__isub__(m.max(x[:-1], axis=1, keepdims=True)),
    "from other rows": lambda m, x: x.__isub__(m.max(x[::-1] * 2, axis=1, keepdims=True)),
    "from columns": lambda m, x: x.__isub__(m.max(x.T * 2, axis=1, keepdims=True)),
    "across": lambda m, x: x - m.max(x, axis=1),
    "transposed": lambda m, x: x.T - m.min(x.T, axis=1, keepdims=True) * m.arange(x.size).reshape(x.shape),
    "twice": lambda m, x: m.argmin(m.max(x[:, None, :] - x[:3], axis=2), axis=1),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("tier", ["never", "always"])
@pytest.mark.parametrize("name", ROW_FORMULAS)
def test_reductions_over_rows_take_turns_with_their_consumers(name, tier, threads):
    a = np.random.default_rng(0).standard_normal((701, 701))
    with xp.config(compile=tier, threads=threads):
        got = ROW_FORMULAS[name](xp, xp.asarray(a))
        assert_close(got, ROW_FORMULAS[name](np, a), ulps=8)


@pytest.mark.parametrize("tier", ["never", "always"])
def test_a_result_too_large_for_the_caches_is_whole_at_any_alignment(tier):
    values = np.resize(np.arange(251, dtype=np.uint8), (4001, 8003))
    with xp.config(compile=tier):
        x, out = xp.asarray(values, device="cpu"), xp.zeros((4001 * 8003 + 9,), dtype=xp.uint8, device="cpu")
        out[3:-6] = xp.reshape(x, (-1,)) + 7
        assert np.array_equal(np.asarray(out), np.pad(values.ravel() + 7, (3, 6)))
        assert np.array_equal(np.asarray(x[:, 1:] - x[:, :1]), values[:, 1:] - values[:, :1])
