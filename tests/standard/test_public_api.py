"""The public names and signatures are promises, and so are their types."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import arrayx as xp
from tests.helpers import ROOT, run_python
from tools.reference import sections

PIN = Path(__file__).parents[1] / "public_api.txt"


def public_api() -> set[str]:
    return {
        f"{title}.{entry.usage}" + (f" -> {', '.join(entry.fields)}" if entry.fields else "")
        for title, entries in sections()
        for entry in entries
    }


def test_names_and_signatures_are_as_pinned() -> None:
    pinned = {line for line in PIN.read_text(encoding="utf-8").splitlines() if not line.startswith("#")}
    found = public_api()
    changes = [f"- {line}" for line in sorted(pinned - found)] + [f"+ {line}" for line in sorted(found - pinned)]
    assert not changes, "\n".join([f"if these changes are meant, make them in {PIN.name}:", *changes])


def test_the_namespace_holds_no_stray_name() -> None:
    assert {name for name in vars(xp) if not name.startswith("_")} <= {*xp.__all__, "numpy"}  # once imported


def test_names_that_are_imported_on_first_use_are_listed_and_pickle_as_public() -> None:
    code = """
import pickle, sys, arrayx as xp
assert "arrayx.random" not in sys.modules and set(xp.__all__) <= set(dir(xp))
for found in xp.profile, xp.linalg.matmul, xp.linalg.inv, xp.random.Key, xp.lib.stride_tricks.sliding_window_view:
    assert pickle.loads(pickle.dumps(found)) is found
    print(found.__module__)
"""
    assert run_python(code).split() == [
        "arrayx",
        "arrayx",
        "arrayx.linalg",
        "arrayx.random",
        "arrayx.lib.stride_tricks",
    ]


# Under --strict an ignore that is not needed is an error, so the last lines check that misuse is caught.
SCRIPT = """
from typing import assert_type

import numpy as np

import arrayx as xp
import arrayx.numpy as dropin
from arrayx import extend, random, special, xla
from arrayx.lib.stride_tricks import sliding_window_view
from arrayx.numpy.random import Generator
from arrayx.sharding import NamedSharding, PartitionSpec, from_callback, make_mesh


def standardize(x: xp.Array) -> xp.Array:
    return (x - xp.mean(x, axis=0)) / x.std(axis=0, ddof=1)


def fit(x: xp.Array, y: xp.Array, steps: int) -> tuple[xp.Array, float]:
    w = xp.zeros(x.shape[1], dtype=x.dtype, device=x.device)
    for _ in range(steps):
        w -= 0.1 * (x.T @ (special.expit(x @ w) - y)) / len(y)
    w[xp.abs(w) < 1e-3] = 0
    return w, float(xp.linalg.vector_norm(w))


rng = random.default_rng(random.fold_in(random.key(0), 1))
with xp.default_device("cpu"), xp.config(fuse="auto"), xp.counters() as counts:
    data = standardize(rng.normal(size=(64, 4), dtype=xp.float32))
    weights, norm = fit(data, xp.astype(data[:, 0] > 0, xp.float32), 10)
assert_type(counts.launches, int)
assert_type(weights.block_until_ready().device, xp.Device)
assert_type(xp.explain(xp.where(data > 0, data, 0.0)), str)
assert_type(xp.linalg.svd(data, full_matrices=False).S, xp.Array)
assert_type(xp.unique_counts(xp.argmax(data, axis=1)).counts, xp.Array)
assert_type(xp.fft.rfft(xp.concat([row for row in data])), xp.Array)
assert_type(special.logsumexp(data, axis=1), xp.Array)
assert_type(xla.top_k(weights, 2).indices, xp.Array)
assert_type(sliding_window_view(weights, 2), xp.Array)
assert_type(xp.finfo(data.dtype).eps, float)
running: xp.Array = extend.scan(xp.maximum, weights)
print(np.asarray(running).mean(), xp.pi * norm)

rows = NamedSharding(make_mesh((2, 2), ("a", "b")), PartitionSpec("a", None))
split = from_callback((8, 4), rows, lambda index: np.ones((8, 4))[index])
print([shard.index for shard in split.to_device(rows.mesh).addressable_shards])
assert_type(dropin.random.default_rng(0), Generator)
print(dropin.linalg.norm(dropin.ones(3).cumsum()))

dropin.no_such_function(data)  # type: ignore[attr-defined]
xp.config(fuse="sometimes")  # type: ignore[arg-type]
xp.sum(data, 0)  # type: ignore[call-arg]
xp.no_such_function(data)  # type: ignore[attr-defined]
"""


def test_a_users_script_passes_mypy_strict(tmp_path: Path) -> None:
    pytest.importorskip("mypy")
    (tmp_path / "script.py").write_text(SCRIPT)
    # No public signature names a type of JAX's, and reading JAX would take most of the time.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-jax.*,jaxlib.*,cupy.*,cupyx.*,cuda.*]\nfollow_imports = skip\n")
    # On PYTHONPATH, arrayx counts as an installed package, which needs its py.typed.
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", os.devnull, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
