"""What several test modules share."""

import os
import subprocess
import sys
import textwrap
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import arrayx as xp
from arrayx._runtime.host import pool

ROOT = Path(__file__).parent.parent
DTYPES = list(xp.__array_namespace_info__().dtypes().values())
HALVES = [xp.float16, xp.bfloat16]
RUN = "-m", "arrayx", "run"
LARGE = 70_001  # above the size from which `cpu` fuses, and no multiple of a tile

IS_EMULATED = "ARRAYX_TEST_EMULATED" in os.environ
HAS_GPU = "cuda:0" in xp.__array_namespace_info__().devices()
_HAS_XLA_GPU = HAS_GPU and any(find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))
_PRESENT = ["cpu", "xla:cpu", *["cuda:0"] * HAS_GPU, *["xla:gpu"] * _HAS_XLA_GPU]
DEVICES = os.environ.get("ARRAYX_TEST_DEVICES", " ".join(_PRESENT)).split()

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs forks, signals or the files of POSIX")
needs_hardware = pytest.mark.skipif(IS_EMULATED, reason="an emulator is too slow, or lacks it")
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU and CuPy")


def host(x):
    """A NumPy copy, which leaves `x` unshared."""
    return np.array(x, copy=True)


def assert_same(x, expected, message=""):
    """The same dtype, shape and values, with NaN equal to NaN and the two zeros apart."""
    got, expected = host(x), np.asarray(expected)
    if got.dtype == expected.dtype == xp.bfloat16:  # whose NaN NumPy's comparisons do not see
        got, expected = got.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(got, expected, message, strict=True)
    if expected.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got) & (got == 0), np.signbit(expected) & (expected == 0), message)


def assert_close(x, expected, ulps=64, atol=0.0):
    got, expected = host(x), np.asarray(expected)
    rtol = ulps * float(np.finfo(expected.dtype).eps) if expected.dtype.kind in "fc" else 0
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol, strict=True)


def assert_close_in_scale(x, expected):
    """Within 128 ulp of the largest element. Sums cancel, so that the small ones carry the errors of the large."""
    expected = np.asarray(expected)
    ulp = np.finfo(expected.dtype).eps * abs(expected).max(initial=0) if expected.dtype.kind in "fc" else 0
    assert_close(x, expected, ulps=0, atol=128 * ulp)


def child_environment(*folders):
    """Ours, for a new interpreter that imports what this one can and what is in `folders`, and runs on `cpu`."""
    path = os.pathsep.join(map(str, [ROOT, *folders, *sys.path]))
    return os.environ | {"PYTHONPATH": path, "ARRAYX_DEVICE": "cpu"}


def run_python(code, **environment):
    """What `code` prints in a new interpreter, which must succeed."""
    env = child_environment() | environment
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_files(folder, files, *command, **environment):
    """The status, output and errors of a new interpreter in `folder`, with `src` and `site-packages` on its path."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    env = child_environment(folder / "src", folder / "site-packages") | {"IPYTHONDIR": str(folder)} | environment
    done = subprocess.run([sys.executable, *command], cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


def peak_bytes(function):
    """Of host memory, on a second run."""
    with xp.default_device("cpu"):
        function()
        pool.release()
        tracemalloc.start()
        try:
            function()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
