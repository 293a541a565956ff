"""Arrays on a mesh of four CPU devices, and on two processes."""

import os
import pickle
import re
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import arrayx as xp
from arrayx._runtime.xla import runtime
from arrayx.sharding import NamedSharding, SingleDeviceSharding, from_callback, make_mesh, visualize
from arrayx.sharding import PartitionSpec as P
from benchmarks.workloads import WORKLOADS
from tests.engine import test_random_programs
from tests.helpers import ROOT, RUN, assert_close_in_scale, assert_same, run_files, run_python

LINE, SQUARE = xp.Device("mesh:4"), make_mesh((2, 2), ("x", "y"))
A = np.arange(96.0).reshape(8, 12)


def collectives(x):
    return re.search(r"collectives: (.*)", xp.explain(x))[1]


@pytest.mark.parametrize("mesh", [LINE, SQUARE], ids=["line", "square"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_match_numpy(name, mesh):
    inputs = WORKLOADS[name].make(np.random.default_rng(0), 2**14)
    result = WORKLOADS[name].run(xp, *[xp.asarray(a, device=mesh) for a in inputs])
    assert result.device is mesh
    assert_close_in_scale(result, WORKLOADS[name].run(np, *inputs))


def test_random_programs_on_split_arrays():
    with xp.default_device(LINE):
        test_random_programs.run(xp, test_random_programs.PROGRAMS, 0)


def test_data_stays_split():
    vectors = [xp.asarray(a, device=LINE) for a in np.ones((3, 4096))]
    assert collectives(WORKLOADS["blend"].run(xp, *vectors)) == "none"
    assert collectives(WORKLOADS["weighted_error"].run(xp, *vectors)) == "all-reduce"
    for spec in (P("x"), P(None, "y"), P("y", "x")):
        x = xp.asarray(A, device=NamedSharding(SQUARE, spec))
        assert (xp.exp(x) + xp.ones(12, device=SQUARE)).sharding.spec == xp.zeros_like(x).sharding.spec == spec
    assert (xp.asarray(A, device=LINE) @ A.T[:, :3]).sharding.spec == P("x")


@pytest.mark.parametrize("mesh", [LINE, SQUARE], ids=["line", "square"])
def test_a_stencil_never_holds_the_whole_grid(mesh, monkeypatch):
    programs, compiled = [], runtime.compiled
    monkeypatch.setattr(runtime, "compiled", lambda *args: programs.append(compiled(*args)) or programs[-1])
    u = WORKLOADS["heat"].run(xp, xp.asarray(np.ones((200, 200)), device=mesh))
    assert [shard.data.size for shard in u.addressable_shards] == [10_000] * 4
    shapes = re.findall(r"f64\[(\d+),(\d+)\]", "".join(program.as_text() for program in programs))
    assert 0 < max(int(rows) * int(columns) for rows, columns in shapes) < 12_000


def test_a_bare_mesh_suits_any_shape():
    for shape, spec in [((8, 3), P("x")), ((3, 8), P(None, "x")), ((3, 3), P()), ((), P())]:
        for x in (xp.zeros(shape, device=LINE), xp.asarray(np.zeros(shape), device="mesh:4")):
            assert (x.device, x.sharding, x.committed) == (LINE, NamedSharding(LINE, spec), True)
            assert x.is_fully_replicated == (spec == P()) and x.is_fully_addressable


def test_creation_builds_each_shard_in_place():
    layout = NamedSharding(SQUARE, P("y", "x"))
    x = xp.eye(8, device=layout)
    assert collectives(x) == "none" and x.sharding == layout
    assert_same(x, np.eye(8))
    asked = []
    y = from_callback(A.shape, layout, lambda index: asked.append(A[index].shape) or A[index])
    assert set(asked) == {(4, 6)} and y.sharding == layout
    assert_same(y, A)


def test_shards_are_snapshots_that_know_their_place():
    x = xp.asarray(A, device=NamedSharding(SQUARE, P("x")))
    shards = x.addressable_shards
    x += 1
    x.block_until_ready()
    assert [(str(s.device), s.replica_id) for s in shards] == [(f"xla:cpu:{n}", n % 2) for n in range(4)]
    for shard in shards:
        assert shard.data.device == shard.device
        assert_same(shard.data, A[shard.index])
    assert_same(x.addressable_data(3), A[4:] + 1)


def test_single_device_arrays_have_the_same_attributes(device):
    x = xp.asarray(A)
    [shard] = x.global_shards
    assert (x.sharding, shard.device, shard.index) == (SingleDeviceSharding(device), device, np.s_[0:8, 0:12])
    assert x.is_fully_replicated and x.is_fully_addressable
    x.copy_to_host_async()
    with xp.counters() as counts:
        assert_same(x[1:], A[1:])
    assert counts.transfers == 0
    x[0] = -1
    assert x[0].tolist() == [-1] * 12


def test_moving_and_resharding(device):
    x = xp.asarray(A).to_device(NamedSharding(SQUARE, P(None, ("x", "y"))))
    assert x.addressable_data(0).shape == (8, 3)
    for target in (NamedSharding(SQUARE, P()), LINE, device):
        x = x.to_device(target)
        assert_same(x, A)
    assert x.device == device


def test_nan_survives_a_reduction_across_devices():
    for position in range(0, 8, 2):
        x = xp.asarray(np.where(np.arange(8) == position, np.nan, 1.0), device=LINE)
        assert np.isnan(float(xp.max(x))) and int(xp.argmin(x)) == position


def test_layouts_are_plain_values():
    x = xp.asarray(A, device=NamedSharding(SQUARE, P("y")))
    for value in (SQUARE, P("x", None, ("y",)), x.sharding, SingleDeviceSharding("cpu"), x.global_shards[1]):
        copy = pickle.loads(pickle.dumps(value))
        assert (copy, hash(copy), repr(copy)) == (value, hash(value), repr(value))
    assert xp.Device(str(SQUARE)) is SQUARE
    assert pickle.loads(pickle.dumps(x)).sharding == x.sharding


def test_visualize(capsys):
    visualize(xp.asarray(A, device=NamedSharding(SQUARE, P("y", "x"))))
    assert re.search(
        r"0:6 +6:12\n.*\n0:4 \| xla:cpu:0 \| xla:cpu:2 \|\n.*\n4:8 \| xla:cpu:1 \| xla:cpu:3", capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xp.zeros(6, device=NamedSharding(LINE, P("x"))), "pass the bare mesh"),
        (lambda: NamedSharding(LINE, P("z")), "axes \\('x',\\)"),
        (lambda: xp.zeros(4, device=LINE) + xp.zeros(4, device=SQUARE), "to_device"),
        (lambda: make_mesh(64, "x"), "ARRAYX_CPU_DEVICES"),
        (lambda: make_mesh(2, "x", ["cpu", "xla:cpu"]), "distinct xla devices"),
        (lambda: from_callback((8,), LINE, lambda index: np.zeros(3)), "expected shape \\(2,\\)"),
        (lambda: xp.sharding.initialize("nowhere", 2, 0), "host:port"),
    ],
)
def test_errors_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_split_array_cannot_lend_its_memory():
    x = xp.asarray(A, device=LINE)
    assert_same(np.from_dlpack(x), A)
    with pytest.raises(BufferError, match="split"):
        np.from_dlpack(x, copy=False)


def test_a_mesh_leaves_jax_uninitialised():
    code = "import arrayx as xp, jax\nprint(xp.sum(xp.asarray([1] * 8, device='mesh:4')))\n"
    code += "jax.config.update('jax_num_cpu_devices', 3)"
    assert run_python(code + "\nprint(len(jax.devices('cpu')))").split() == ["8", "3"]


WORKER = """
import faulthandler, sys, time, numpy as np, pytest, arrayx as xp
from arrayx._core import engine
from benchmarks.workloads import WORKLOADS

faulthandler.dump_traceback_later(180, exit=True)
own = int(sys.argv[2])
xp.sharding.initialize(sys.argv[1], 2, own)
descent = WORKLOADS["logistic_descent"]
inputs = descent.make(np.random.default_rng(0), 2**12)
x, y = (xp.sharding.from_callback(a.shape, "mesh:4", a.__getitem__) for a in inputs)
assert not x.is_fully_addressable and [len(x.addressable_shards), len(x.global_shards)] == [2, 4]
total = xp.sum(x * 2)
if own == 0:  # a read that only one process makes
    assert abs(float(total) - 2 * inputs[0].sum()) < 1e-9
try:
    np.asarray(x)
except RuntimeError as error:
    print(error)
grid = np.random.default_rng(0).random((150, 150))
split = xp.asarray(grid, device="mesh:4")
with xp.counters() as counts:
    for u in [grid, split] * 60:  # many exchanges, of which few wait for one another
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
assert counts.launches == 60
assert all((np.asarray(shard.data) == grid[shard.index]).all() for shard in split.addressable_shards)
whole, kept = split.to_device(xp.sharding.NamedSharding(split.device, xp.sharding.PartitionSpec())), []
with xp.counters() as counts:
    for step in range(12):  # each process keeps, reads and computes other things
        slope, grid_slope = split[1:] - split[:-1], grid[1:] - grid[:-1]
        split, grid, halved = split * 0.5 + step, grid * 0.5 + step, whole / 2
        total = xp.max(slope[1:] + slope[:-1]) + xp.max(split)
        if own == step % 2:
            kept += [slope, split, xp.ones(1 << 21, device="cpu") * step]
            assert float(total) == (grid_slope[1:] + grid_slope[:-1]).max() + grid.max()
            assert all((np.asarray(shard.data) == grid[shard.index]).all() for shard in split.addressable_shards)
            assert (np.asarray(halved) * 2 == np.asarray(whole)).all()
            with pytest.raises(RuntimeError, match="other processes hold"):
                print(slope)
assert counts.compiles < 16
for step in range(40):  # what waits keeps few of its inputs alive
    split = split + xp.asarray(grid, device="mesh:4")
    assert len((engine.pending_work([split]) or [()])[0]) < 12
w = descent.run(xp, x, y).to_device(xp.sharding.NamedSharding(x.device, xp.sharding.PartitionSpec()))
print("agrees", np.allclose(np.asarray(w), descent.run(np, *inputs)), flush=True)
while True:
    float(xp.sum(x))
    time.sleep(0.05)
"""


def start_two(command):
    """`command` gives a process's arguments, from the coordinator's address and its own number."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
    env |= {"ARRAYX_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu", "ARRAYX_DEVICE": "cpu"}
    options = {"cwd": ROOT, "env": env, "stdout": subprocess.PIPE, "text": True}
    return [subprocess.Popen([sys.executable, *command(address, own)], **options) for own in range(2)]


HEAT = """
import numpy as np
u = np.zeros((203, 131))
u[0] = 1
for _ in range(8):
    u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
print("heat", u[1:].max(), u[8, 60], [s.data.size * 3.9 < u.size for s in getattr(u, "addressable_shards", ())])
"""


def test_a_numpy_program_runs_unchanged_across_two_processes(tmp_path):
    (script := tmp_path / "heat.py").write_text(HEAT)
    workers = start_two(lambda address, own: [*RUN, "--device", "mesh:4", f"--join={address},2,{own}", script])
    try:
        for worker in workers:
            assert worker.communicate(timeout=120)[0].endswith(run_python(HEAT).replace("[]", "[True, True]"))
    finally:
        for worker in workers:
            worker.kill()
    assert "--join: expected" in run_files(tmp_path, {}, *RUN, "--join", "nowhere:1,2,0", script)[2]


def test_two_processes_share_an_array_and_one_outlives_the_other_briefly():
    workers = start_two(lambda address, own: ["-c", WORKER, address, str(own)])
    try:
        for worker in workers:
            lines = (line for line in worker.stdout if line.startswith(("read", "agrees")))
            assert "addressable_shards" in next(lines)
            assert next(lines) == "agrees True\n"
        time.sleep(0.2)
        workers[1].kill()
        assert workers[0].wait(timeout=60) != 0  # the limit that docs/devices.md states
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()


UNEVEN = np.random.default_rng(0).standard_normal((203, 131))
UNEVEN[::2, ::3] = -0.0


@pytest.mark.parametrize("mesh", [LINE, SQUARE], ids=["line", "square"])
def test_lengths_that_do_not_divide_stay_split(mesh):
    x, a = xp.asarray(UNEVEN, device=mesh), UNEVEN
    pairs = [(x, a), (x[1:, 1:] - x[:-1, :-1], a[1:, 1:] - a[:-1, :-1]), (xp.sort(x, axis=1) + 0, np.sort(a) + 0)]
    pairs += [(xp.ones(a.shape, device=mesh), np.ones(a.shape)), (pickle.loads(pickle.dumps(x)), a)]
    pairs += [(from_callback(a.shape, x.sharding, a.__getitem__), a), (xp.xla.call(lambda v: v * 2, x), a * 2)]
    for ours, expected in pairs:
        assert_same(ours, expected)
        assert not ours.is_fully_replicated and len(ours.addressable_shards) == 4
        for shard in ours.addressable_shards:
            assert shard.data.size < 0.26 * expected.size
            assert_same(shard.data, expected[shard.index])
    assert float(xp.max(x - 100)) == a.max() - 100 and xp.sum(x != 7).item() == a.size


@pytest.mark.parametrize("dtype", ["float64", "complex64", "bool"])
def test_a_loop_over_rows_compiles_few_programs_and_gathers_nothing(dtype):
    a = UNEVEN.astype(dtype)
    x = xp.asarray(a, device=LINE)
    with xp.counters() as counts:
        for row in range(1, 200, 7):
            for u in a, x:
                u[row, 1::2] = u[row - 1, :-1:2]
            if row == 8:
                assert "all-gather" not in collectives(x)
            x.block_until_ready()
    assert counts.compiles <= 1
    assert_same(x, a)


def test_a_step_and_its_boundaries_are_one_program():
    a = UNEVEN.copy()
    x = xp.asarray(a, device=LINE)
    with xp.counters() as counts:
        for u in a, x:
            u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
            u[0], u[:, 0] = 0, 1
            u[-1] = u[-2]
        x.block_until_ready()
    assert counts.launches == 1 and not x.is_fully_replicated
    assert_same(x, a)
