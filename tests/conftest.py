"""Fixtures that run one test body on every device present."""

import os

os.environ.setdefault("ARRAYX_CPU_DEVICES", "4")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import pytest  # noqa: E402

import arrayx as xp  # noqa: E402
from tests.helpers import DEVICES  # noqa: E402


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
