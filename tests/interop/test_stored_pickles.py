"""Pickles that a release stored, which every later version must load.

Never rewrite a file under stored/: a new format gets a new folder. `format1_more` has the half types and the objects of
`arrayx.numpy`. Those for missing devices were made on devices that exist, by a pickler that swapped the device.
"""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import arrayx as xp
import arrayx.numpy as drop_in
from arrayx import random
from arrayx.sharding import NamedSharding, PartitionSpec, SingleDeviceSharding, make_mesh
from tests.helpers import DTYPES, HALVES, HAS_GPU, assert_same

FOLDER = Path(__file__).parents[1] / "stored" / "format1"
MORE = FOLDER.with_name("format1_more")
A = np.arange(24.0).reshape(4, 6)
SQUARE = make_mesh((2, 2), ("rows", "columns"))

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def load(name: str, folder: Path = FOLDER) -> Any:
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def test_every_dtype() -> None:
    arrays = load("dtypes")
    for dtype in DTYPES:
        assert_same(arrays[dtype.name], A[0].astype(dtype))


def test_half_types() -> None:
    arrays = load("halves", MORE)
    for dtype in HALVES:
        assert_same(arrays[dtype.name], np.array([-0.0, 0.1, 2**-24, 65504, -np.inf, np.nan]).astype(dtype))


def test_the_drop_ins_array_and_generators() -> None:
    stored = load("dropin", MORE)
    assert type(stored["array"]) is drop_in.ndarray
    assert_same(stored["array"], A)
    assert_same(stored["generator"].random(2), np.random.default_rng(7).random(5)[3:])
    assert_same(stored["state"].rand(2), np.random.RandomState(7).rand(5)[3:])


@pytest.mark.parametrize("name", ["cpu", "xla:cpu"])
def test_views_and_odd_shapes(name: str) -> None:
    arrays = load(name.replace(":", "_"))
    expected = {
        "whole": A,
        "view": A.T[::-2],
        "broadcast": np.broadcast_to(A[0], (2, 6)),
        "0-d": A[1, 2],
        "empty": A[:0],
        "edges": np.array([-0.0, np.inf, np.nan, 1 + 2**-52]),
        "uncommitted": A,
    }
    for label, values in expected.items():  # a write that reached another array would show in a later round
        x = arrays[label]
        assert (x.device, x.committed) == (name, label != "uncommitted")
        assert_same(x, values)
        x[...] = -1


def test_an_array_on_a_mesh_keeps_its_layout() -> None:
    x, shard = load("mesh"), load("shard")
    assert x.sharding == NamedSharding(SQUARE, PartitionSpec("columns", "rows"))
    assert_same(x, A)
    assert (shard.device, shard.index, shard.replica_id) == ("xla:cpu:3", np.s_[2:4, 0:6], 1)
    assert_same(shard.data, A[2:])


@pytest.mark.parametrize(("name", "missing"), [("cuda", "cuda:0"), ("missing_mesh", "xla:cpu:90")])
def test_an_array_from_a_missing_device_loads_on_the_default(device: xp.Device, name: str, missing: str) -> None:
    if name == "cuda" and HAS_GPU:
        x = load(name)
        assert (x.device, x.committed) == ("cuda:0", True)
    else:
        with pytest.warns(UserWarning, match=f"{missing} is not available"):
            x = load(name)
        assert (x.device, x.committed) == (device, False)
    assert_same(x, A)


def test_devices_and_shardings() -> None:
    assert load("layouts") == [
        *map(xp.Device, ["cpu", "cuda:1", "xla:tpu:3"]),
        SQUARE,
        PartitionSpec(None, ("rows", "columns")),
        NamedSharding(SQUARE, PartitionSpec("rows")),
        SingleDeviceSharding(xp.Device("xla:cpu:1")),
    ]


def test_keys_give_the_bits_that_they_gave() -> None:
    stored = load("random")
    assert (stored["threefry"], stored["philox"]) == (random.key(7), random.key(7, impl="philox"))
    assert stored["batch"] == random.split(random.key(7), 3)
    found = [random.bits(key, 2).tolist() for key in (stored["threefry"], stored["philox"], stored["batch"][2])]
    assert found == [[2895194379, 4185947648], [4099963437, 3221879260], [884754664, 1109997517]]


def test_a_generator_goes_on_where_it_was() -> None:
    rng = load("random")["generator"]
    assert rng.integers(1000, size=4).tolist() == [658, 570, 973, 101]
    assert rng.spawn(1)[0].integers(1000, size=4).tolist() == [551, 732, 762, 405]


class Recorder(pickle.Unpickler):
    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.modules: set[str] = set()

    def find_class(self, module: str, name: str) -> Any:
        self.modules.add(module)
        return super().find_class(module, name)


def test_stored_and_new_pickles_name_only_public_modules() -> None:
    names = ("cpu", "xla_cpu", "mesh", "shard", "layouts", "random")
    stored = [(FOLDER / f"{name}.pickle").read_bytes() for name in names]
    found = set()
    for data in (*stored, pickle.dumps([*map(load, names), xp.log1p, xp.linalg.solve])):
        recorder = Recorder(data)
        recorder.load()
        found |= {module for module in recorder.modules if module.startswith("arrayx")}
    assert found == {"arrayx", "arrayx.linalg", "arrayx.random", "arrayx.sharding"}


def test_a_newer_format_is_refused() -> None:
    rebuild, args, state = xp.ones(1).__reduce__()
    with pytest.raises(ValueError, match="upgrade arrayx"):
        rebuild(*args).__setstate__(state | {"format": state["format"] + 1})
