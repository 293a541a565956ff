"""The parts of the DLPack protocol that NumPy and CuPy do not speak for us."""

import ctypes
from typing import Any

HOST = (1, 0)

_VERSIONED = b"dltensor_versioned"
_FLAGS_OFFSET = 8 + 2 * ctypes.sizeof(ctypes.c_void_p)  # past the version, the manager and the deleter
_IS_COPIED = 2

_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def marked_as_copy(capsule: Any) -> Any:
    """Tell the consumer that the memory is its alone. Asking the exporting library to say so would copy it again."""
    if _is_named(capsule, _VERSIONED):  # a legacy capsule has no flags
        ctypes.c_uint64.from_address(_address(capsule, _VERSIONED) + _FLAGS_OFFSET).value |= _IS_COPIED
    return capsule


class Uncopied:
    """A producer that is told not to copy, whichever library asks it."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        try:
            return self._producer.__dlpack__(**options | {"copy": False})
        except TypeError:  # it is older than the keyword, and never copies
            return self._producer.__dlpack__(**options)
