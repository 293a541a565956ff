"""XLA work amid the user's own use of JAX."""

import sys

import jax
import numpy as np
import pytest

import arrayx as xp
from tests.helpers import DEVICES, run_python


def work(device):
    """3.0, from an upload, a region, a library call and a JAX function, all compiled here."""
    xp.extend.clear_caches()
    x = xp.sort(xp.asarray(np.ones(8), device=device) + 1)
    return float(xp.mean(xp.xla.call(lambda values: values + 1, x)))


@pytest.mark.parametrize("name", [*DEVICES, "mesh:4"])
def test_work_runs_inside_jit_and_set_mesh(name):
    assert float(jax.jit(lambda scale: scale * work(name))(2.0)) == 6
    with jax.set_mesh(mesh := jax.make_mesh((1,), ("rows",))):
        assert work(name) == 3
        assert float(jax.jit(lambda scale: scale * work(name))(2.0)) == 6
        assert jax.sharding.get_abstract_mesh() == mesh.abstract_mesh


def test_compiling_inside_shard_map_works_or_says_why_not():
    mesh, whole = jax.make_mesh((1,), ("rows",)), jax.sharding.PartitionSpec()
    mapped = jax.shard_map(lambda scale: scale * work("xla:cpu"), mesh=mesh, in_specs=whole, out_specs=whole)
    try:
        assert jax.jit(mapped)(2.0) == 6
    except RuntimeError as error:  # which it is depends on JAX's version
        assert "inside jax.shard_map" in str(error)


def test_programs_from_the_cache_of_jax_do_not_spoil_ours(tmp_path):
    code = "import arrayx as xp; print(float(xp.sum(xp.arange(4.0, device='xla:cpu') * 2)))"
    theirs = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "jax"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    for settings, ours in (theirs, "first"), (theirs, "second"), ({}, "second"):
        assert run_python(code, ARRAYX_CACHE_DIR=str(tmp_path / ours), **settings) == "12.0\n"
    assert any((tmp_path / "jax").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="uses fork and Linux's names of threads")
def test_a_child_forked_after_jax_has_started_refuses_xla():
    code = """
import os, signal, jax, arrayx as xp

def in_a_child(device):
    if not os.fork():
        signal.alarm(100)
        try:
            print(float(xp.sum(xp.ones(9, device=device))), flush=True)
        except RuntimeError as error:
            print("spawn" in str(error), flush=True)
        os._exit(0)
    os.wait()

in_a_child("xla:cpu")
jax.jit(lambda x: x + 1)(1.0).block_until_ready()
in_a_child("xla:cpu")
in_a_child("cpu")
"""
    assert run_python(code).split() == ["9.0", "True", "9.0"]
