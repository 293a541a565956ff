"""What deferral costs and keeps alive, told by counts rather than times."""

import threading

import numpy as np
import pytest

import arrayx as xp
from benchmarks.more_workloads import MORE_WORKLOADS
from benchmarks.workloads import WORKLOADS
from tests.helpers import LARGE, assert_close_in_scale, assert_same, peak_bytes, run_python

EVERY_WORKLOAD = WORKLOADS | MORE_WORKLOADS


@pytest.mark.parametrize("fuse", ["auto", "always", "never"])
@pytest.mark.parametrize("name", EVERY_WORKLOAD)
def test_workloads_match_numpy_and_compile_once(device, name, fuse):
    workload = EVERY_WORKLOAD[name]
    inputs = workload.make(np.random.default_rng(0), 2**17 if fuse == "auto" else 4096)
    with xp.config(fuse=fuse, compile="always" if fuse == "auto" else "never"):
        arrays = [xp.asarray(a) for a in inputs]
        assert_close_in_scale(workload.run(xp, *arrays), workload.run(np, *inputs))
        with xp.counters() as counts:
            workload.run(xp, *arrays).block_until_ready()
    assert (counts.compiles, counts.fallbacks, counts.transfers) == (0, 0, 0)


@pytest.mark.parametrize(("fuse", "launches"), [("auto", 1), ("never", 8)])
def test_blend_is_one_launch(device, fuse, launches):
    arrays = [xp.asarray(np.ones(LARGE)) for _ in range(3)]
    with xp.config(fuse=fuse), xp.counters() as counts:
        WORKLOADS["blend"].run(xp, *arrays).block_until_ready()
    assert counts.launches == launches


@pytest.mark.parametrize("body", [1, 2, 7])
def test_a_loop_with_a_changing_scalar_compiles_a_few_times(device, body):
    a = np.linspace(0, 1, LARGE)
    x = xp.asarray(a)
    with xp.counters() as counts:
        for step in range(200):
            for _ in range(body):
                x, a = x * 0.5 + step / 7, a * 0.5 + step / 7
            x, a = abs(x - 1), abs(a - 1)
        assert_same(x, a)
    assert counts.compiles <= 5


def test_slice_offsets_do_not_recompile(device):
    x = xp.asarray(np.arange(2.0 * LARGE))
    with xp.config(compile="always"), xp.counters() as counts:
        for start in range(0, 80, 4):
            assert float((x[start : start + LARGE] * 2 + 1)[0]) == 2 * start + 1
    assert counts.compiles <= 3


def test_changing_lengths_rarely_recompile(device):
    if str(device) not in ("cpu", "cuda:0"):
        pytest.skip("an xla device compiles for each shape")
    with xp.config(compile="always"), xp.counters() as counts:
        for length in np.geomspace(2**16, 2**21.5, 200).astype(int):
            x = xp.asarray(np.ones(length, np.float32))
            y = x * 3 - xp.sqrt(x)
            assert float(y[-1]) == 2
    assert counts.compiles <= (2 if str(device) == "cpu" else 3)  # in packs, singly, and the element


def test_a_second_process_compiles_nothing(device, tmp_path):
    code = "import arrayx as xp\nwith xp.counters() as c:"
    code += " print(float(xp.sum(xp.exp(xp.arange(1e5) / 1e5))), c.compiles > 0)"
    settings = {"ARRAYX_CACHE_DIR": str(tmp_path), "ARRAYX_DEVICE": str(device), "ARRAYX_COMPILE": "always"}
    first, second = (run_python(code, **settings).split() for _ in range(2))
    assert (first, second) == ([second[0], "True"], [first[0], "False"])


def test_a_stored_factorisation_runs_in_a_second_process(tmp_path):
    code = "import arrayx as xp; print(xp.linalg.inv(xp.eye(1, device='xla:cpu') * 2))"
    assert [run_python(code, ARRAYX_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["[[0.5]]\n"] * 2


def test_a_held_intermediate_is_computed_once(device):
    y = xp.asarray(np.ones(LARGE)) * 2 + 1
    (y * y).block_until_ready()
    assert xp.explain(y).startswith("nothing pending")


def test_results_are_computed_together(device):
    x = xp.asarray(np.ones(LARGE))
    with xp.counters() as counts:
        xp.block_until_ready(x * 2 + 1, x * 3 - 1)
    assert counts.launches == 1


def test_equal_results_do_not_share_memory(device):
    x = xp.asarray(np.ones(LARGE))
    a, b = xp.block_until_ready(x * x, x * x)
    a[0] = 5
    assert float(b[0]) == 1


def test_explain_shows_the_code_and_runs_nothing(device):
    y = xp.exp(xp.asarray(np.ones(LARGE))) + 1
    with xp.counters() as counts:
        text = xp.explain(y)
    assert f"region on {device}" in text and "exp add" in text
    assert {"cuda:0": "__global__", "cpu": "= add("}.get(str(device), "stablehlo.add") in text
    assert (counts.launches, counts.compiles) == (0, 0)


@pytest.mark.parametrize("size", [2, 600_000])
def test_a_result_keeps_the_values_that_its_inputs_had(device, size):
    x = xp.asarray(np.ones(size))
    doubled, copy, total = x * 2, x.copy(), xp.sum(x)
    x[0] = -50
    x += 1
    x.block_until_ready()
    assert (float(doubled[0]), float(copy[0]), float(total), float(x[0])) == (2, 1, size, -49)


def test_a_long_chain_does_not_recurse(device):
    x = xp.asarray([0, 5])
    for _ in range(5000):
        x = x + 1
    assert x.tolist() == [5000, 5005]


def test_threads_share_pending_arrays_and_keep_their_own_settings(device):
    shared, results = xp.arange(LARGE) * 2, {}

    def work(k):
        with xp.config(fuse=("auto", "always", "never")[k % 3]), xp.counters() as counts:
            mine = shared + k
            mine[1:] += 1
            results[k] = int(xp.sum(mine)), counts.launches > 0

    threads = [threading.Thread(target=work, args=(k,)) for k in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {k: (LARGE * (LARGE + k) - 1, True) for k in range(8)}


def test_pending_sums_do_not_keep_all_their_inputs():
    block = np.ones(2**20)
    assert peak_bytes(lambda: [xp.sum(xp.asarray(block)) for _ in range(100)]) < 25 * block.nbytes


def test_a_held_table_of_pairs_is_not_stored():
    inputs = WORKLOADS["nbody"].make(np.random.default_rng(0), 2**22)
    assert peak_bytes(lambda: WORKLOADS["nbody"].run(xp, *map(xp.asarray, inputs))) < 8 * 2**22


def test_an_in_place_update_reuses_its_buffer():
    x = xp.ones(2**22, device="cpu").block_until_ready()
    assert peak_bytes(lambda: x.__iadd__(1).block_until_ready()) < x.nbytes / 4
    assert float(x[-1]) == 3


def test_a_new_thread_launches_what_another_compiled(device):
    x = xp.asarray(np.arange(LARGE, dtype=float))
    (x * 2 + 1).block_until_ready()  # its memory is pooled, so the thread's first call to the device is the launch
    result = x * 3 + 1
    thread = threading.Thread(target=result.block_until_ready)
    thread.start()
    thread.join()
    assert xp.explain(result).startswith("nothing pending")
    assert_same(result, np.arange(LARGE) * 3.0 + 1)


@pytest.mark.parametrize("skew", [0, 3], ids=["aligned", "skewed"])
@pytest.mark.parametrize("gap", [1, 700, 90_000])
def test_windows_that_reach_either_end_of_a_buffer(gap, skew):
    size = 200_003
    a = np.zeros(size + skew)[skew:]
    a[:] = np.random.default_rng(0).random(size)
    x = xp.asarray(a, device="cpu", copy=not skew)
    with xp.config(fuse="always"):
        assert_same(x[: -2 * gap] - x[2 * gap :] + x[gap:-gap], a[: -2 * gap] - a[2 * gap :] + a[gap:-gap])


def test_a_loop_that_reads_a_reduction_stores_its_state(device):
    a = xp.ones(300_000)
    for _ in range(12):
        a = a * 0.5 + 1
        assert float(xp.max(a)) > 1
    assert xp.explain(a).count("multiply") <= 4
