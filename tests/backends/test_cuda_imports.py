"""Memory that kernels cannot take as it lies, and GPUs that cannot be the default."""

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import needs_gpu, run_python

pytestmark = needs_gpu
cupy = pytest.importorskip("cupy")


class Lender:
    def __init__(self, memory, **changes):
        self.memory, self.__cuda_array_interface__ = memory, memory.__cuda_array_interface__ | changes


@pytest.mark.parametrize("first, step", [(0, 12), (4, 8), (20, -12)])
def test_unaligned_elements_are_copied(first, step):
    raw = np.arange(16, dtype=np.float32)
    memory, expected = cupy.asarray(raw), np.ndarray(2, np.complex64, raw, first, (step,))
    changes = {"typestr": "<c8", "descr": [("", "<c8")], "data": (memory.data.ptr + first, False)}
    lender = Lender(memory, shape=(2,), strides=(step,), **changes)
    assert (xp.asarray(lender) * 1).tolist() == expected.tolist()
    with pytest.raises(ValueError, match="not aligned"):
        xp.asarray(lender, copy=False)


def test_read_only_memory_stays_so():
    memory = cupy.zeros(4)
    lender = Lender(memory, data=(memory.data.ptr, True))
    with pytest.raises(ValueError, match="read-only"):
        xp.asarray(lender, copy=False)[0] = 1
    xp.asarray(lender)[0] = 1
    assert memory.tolist() == [0] * 4


def test_a_card_that_nvrtc_lacks_is_not_the_default():
    code = """if True:
        import cupy, pytest
        import arrayx as xp
        cupy.cuda.Device = type("Old", (cupy.cuda.Device,), {"compute_capability": "30"})
        assert xp.ones(3).device == "cpu"
        pytest.raises(ValueError, xp.ones, 3, device="cuda:0").match("compute capability 3.0")
    """
    run_python(code, ARRAYX_DEVICE="")


def test_a_forked_worker_takes_the_cpu():
    code = """if True:
        import os
        import arrayx.numpy as np
        assert np.ones(3).device == "cuda:0" and np.ones(3).sum() == 3
        if not os.fork():
            os._exit(not (np.ones(4).device == "cpu" and np.ones(4).sum() == 4))
        assert os.wait()[1] == 0
    """
    run_python(code, ARRAYX_DEVICE="")
