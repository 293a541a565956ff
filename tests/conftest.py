"""Fixtures that run one test body on every device present, and what keeps a run short."""

import gc
import os
import random
import subprocess
from collections import defaultdict

os.environ.setdefault("ARRAYX_CPU_DEVICES", "4")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import pytest  # noqa: E402

import arrayx as xp  # noqa: E402
from tests.helpers import DEVICES, IS_EMULATED, ROOT  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--every-case", action="store_true", help="on xla devices, run all cases and not a sample")


def pytest_collection_modifyitems(config, items):
    """XLA compiles for most cases, so each test runs a third of its cases there, and at least four.

    The commit chooses them, so that all come up in time.
    """
    if config.getoption("every_case") or config.getoption("keyword") or any("::" in arg for arg in config.args):
        return
    on_xla = defaultdict(list)
    for item in items:
        values = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(type(value) is str and value.startswith("xla:") for value in values):
            on_xla[item.nodeid.partition("[")[0]].append(item)
    left_out, commit = set(), b""
    if on_xla and (ROOT / ".git").exists():
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT)
    for test, cases in on_xla.items():
        left_out.update(random.Random(test.encode() + commit).sample(cases, len(cases))[max(4, len(cases) // 3) :])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """The emulators have no JAX, which crashes under Wine and takes minutes under QEMU."""
    try:
        return (yield)
    except Exception as error:
        if IS_EMULATED and "No module named 'jax" in str(error):
            pytest.skip("needs JAX")
        raise


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """`clear_caches` collects garbage, which takes half a second if it must visit all that earlier modules left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(params=[*DEVICES, "cpu+always"])
def device(request):
    """Each device, as the default. `cpu` comes twice, since small arrays are only fused under "always"."""
    name, _, fuse = request.param.partition("+")
    with xp.default_device(name), xp.config(fuse=fuse or None):
        yield xp.Device(name)


@pytest.fixture
def on_cpu():
    with xp.default_device("cpu"):
        yield
