"""Device resolution, and living beside JAX and CuPy."""

import subprocess
import sys

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import HAS_GPU, ROOT, needs_gpu, run_python

OTHER, THIRD = xp.Device("xla:cpu:0"), xp.Device("xla:cpu:1")


def test_names():
    assert str(xp.Device(" CUDA ")) == "cuda:0"
    assert {xp.Device("cuda:0"): 1}[xp.Device("cuda")] == 1
    assert xp.zeros(1, device="XLA:CPU").device == OTHER


def test_the_order_of_resolution():
    with xp.default_device(OTHER):
        loose = xp.ones(2)
    with xp.default_device("cpu"):
        here, pinned = xp.ones(2), xp.ones(2, device=THIRD)
        found = [loose + pinned, pinned + np.ones(2), loose + loose, loose + here, xp.zeros_like(pinned, device="cpu")]
    assert [(x.device, x.committed) for x in found] == [
        (THIRD, True),
        (THIRD, True),
        (OTHER, False),
        ("cpu", False),
        ("cpu", True),
    ]


def test_two_committed_devices_are_refused(device):
    x, y = xp.ones(2, device=device), xp.ones(2, device=THIRD)
    for call in (
        lambda: x + y,
        lambda: xp.concat([x, y]),
        lambda: x @ y,
        lambda: x.__iadd__(y),
        lambda: x.__setitem__(0, y[0]),
    ):
        with pytest.raises(ValueError, match=f"{device} and {THIRD}.*to_device"):
            call()
    assert x.tolist() == [1, 1]


def test_the_target_of_a_write_never_moves(device):
    x = xp.ones(2)
    x += xp.ones(2, device=THIRD)
    x[xp.asarray([0], device=THIRD)] = 5
    assert (x.device, x.tolist()) == (device, [5, 2])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpu", "expected 'cpu', 'cuda:N'"),
        ("xla:cpu:99", "ARRAYX_CPU_DEVICES"),
        ("cuda:99", "numbered from 0" if HAS_GPU else "not available"),
    ],
)
def test_a_missing_device_is_an_error(name, message):
    with pytest.raises(ValueError, match=message):
        xp.zeros(1, device=name)


@needs_gpu
def test_transfers_are_counted_and_implicit_ones_can_be_forbidden():
    with xp.counters() as counts:
        x = xp.asarray(np.ones(4), device="cuda:0")
        float(xp.sum(x * np.float64(2)))
        np.asarray(x)
    assert counts.transfers == 2
    with xp.config(transfers="raise"):
        assert x.to_device("cpu").tolist() == [1] * 4
        for call in (lambda: np.asarray(x), lambda: x + np.ones(4), lambda: np.interp(x, x, x)):
            with pytest.raises(RuntimeError, match="implicit copy"):
                call()


def test_importing_and_small_work_load_no_slow_module():
    slow = {"jax", "cupy", "scipy", "array_api_compat.numpy"}
    code = f"import sys, arrayx as xp\nxp.sum(xp.ones(9) * 2)\nprint({slow} & set(sys.modules))"
    assert run_python(code) == "set()\n"


def test_jax_keeps_its_settings_and_stays_uninitialised():
    code = """
import jax, arrayx as xp
for name in ("jax_debug_nans", "jax_disable_jit"):
    jax.config.update(name, True)
jax.config.update("jax_transfer_guard", "disallow")
jax.config.update("jax_numpy_rank_promotion", "raise")
for device in ("cpu", "xla:cpu"):
    x = xp.arange(1e5, device=device)
    print(float(xp.sum(xp.log(x - 1))), float(xp.sort(x + 2.0**-30)[1]) - 1 == 2.0**-30)
jax.config.update("jax_num_cpu_devices", 3)  # refused once the backends have started
print(len(jax.devices("cpu")), jax.config.jax_enable_x64)
"""
    assert run_python(code).split() == ["nan", "True", "nan", "True", "3", "False"]


def test_the_report_says_why_a_device_is_missing():
    report = subprocess.run(
        [sys.executable, "-m", "arrayx"], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout
    assert (
        f"arrayx {xp.__version__}" in report
        and "xla:cpu:0" in report
        and "no xla:tpu: JAX finds none; install" in report
    )
