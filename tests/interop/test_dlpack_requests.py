"""What DLPack producers are asked, and what consumers are told."""

import ctypes
import struct

import numpy as np
import pytest

import arrayx as xp
from tests.helpers import assert_same, needs_gpu

HOST, CUDA, ROCM = (1, 0), (2, 0), (10, 0)


class Producer:
    """Host memory that claims to be on `device`, from where only a copy can fetch it."""

    def __init__(self, device):
        self.values, self.device, self.copies = np.arange(3.0), device, []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.copies.append(copy)
        if self.device != HOST and (dl_device != HOST or copy is False):
            raise BufferError("the memory is elsewhere")
        return self.values.__dlpack__(max_version=max_version, copy=copy or self.device != HOST)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


@pytest.mark.parametrize("convert", [xp.from_dlpack, xp.asarray])
def test_a_producer_is_told_not_to_copy(convert):
    new, old = Producer(HOST), OldProducer(HOST)
    for producer in new, old:
        x = convert(producer, copy=False)
        producer.values[0] = 7
        assert x.tolist() == [7, 1, 2]
    assert new.copies == [False]


@pytest.mark.parametrize("target", ["cpu", "xla:cpu"])
@pytest.mark.parametrize("source", [CUDA, ROCM])
def test_a_producer_is_asked_for_host_memory(source, target):
    for convert in xp.from_dlpack, xp.asarray:
        x = convert(Producer(source), device=target)
        assert (x.device, x.committed, x.tolist()) == (target, True, [0, 1, 2])


def test_memory_that_cannot_be_had_is_a_buffer_error():
    for producer, options in (
        (Producer(ROCM), {}),
        (Producer(ROCM), {"device": "cpu", "copy": False}),
        (OldProducer(ROCM), {"device": "cpu"}),
    ):
        with pytest.raises(BufferError, match="device type 10"):
            xp.from_dlpack(producer, **options)


def says_copied(x, **options):
    capsule = x.__dlpack__(max_version=(1, 0), **options)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    header = struct.Struct("IIPPQ")
    return bool(header.unpack(ctypes.string_at(address, header.size))[-1] & 2)


def test_an_export_says_whether_it_is_a_copy(device):
    x = xp.ones(3)
    assert says_copied(x, dl_device=HOST, copy=True)
    assert says_copied(x, dl_device=HOST) == (device != "cpu")
    if device != "xla:gpu":  # whose capsules have no version
        assert says_copied(x, copy=True) and not says_copied(x, copy=False)


@needs_gpu
def test_cuda_producers():
    import cupy

    torch = pytest.importorskip("torch")
    for source in cupy.arange(4.0), torch.arange(4.0, dtype=torch.float64, device="cuda"):
        shared = xp.from_dlpack(source, copy=False)
        source += 1
        with xp.counters() as counts:
            fetched = xp.from_dlpack(source, device="cpu")
        assert shared.tolist() == fetched.tolist() == [1, 2, 3, 4]
        assert (fetched.device, counts.transfers) == ("cpu", 1)
    flags = xp.asarray(cupy.asarray([4, 0, 255], dtype="uint8").view(bool))
    assert_same(xp.astype(flags, xp.int64), [1, 0, 1])
