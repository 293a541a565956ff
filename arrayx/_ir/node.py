"""The one node type of the deferred graph."""

from typing import Any

from arrayx._ir.device import Device
from arrayx._ir.dtypes import DType
from arrayx._ir.shapes import Shape


class Node:
    """A value that never changes: either computed (`data`) or pending (`op` applied to `inputs`).

    `op` is one of:

    - an elementwise op, or "cast". Inputs are nodes or NumPy scalars, and broadcast to `shape`;
    - a reduction, whose `param` is its axes. It keeps them if `shape` has the input's rank;
    - "iota", the position of each element in C order;
    - "view", with inputs (base, offset) and the strides as `param`;
    - "update", with inputs (base, offset, value) and (shape, strides) as `param`: the base with a window replaced;
    - "store", with inputs (value, target, offset) and the strides as `param`: a write into a buffer, run at once;
    - "buffer", once computed. `data` is then a C-ordered backend array that no other node holds.
    """

    __slots__ = (
        "__weakref__",
        "ancestry",
        "data",
        "device",
        "dtype",
        "inputs",
        "op",
        "param",
        "serial",
        "shape",
        "spared",
    )

    serial: int  # order of recording

    def __init__(
        self,
        op: str,
        inputs: tuple[Any, ...],
        param: Any,
        shape: Shape,
        dtype: DType,
        device: Device,
        data: Any = None,
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.param = param
        self.shape = shape
        self.dtype = dtype
        self.device = device
        self.data = data
        self.ancestry = 0  # one bit for each pending node that this one needs, itself included
        self.spared = False  # pending: computed once already without being stored; buffer: never to be reused

    def resolve(self, data: Any) -> None:
        """Take the computed value, and let go of the inputs."""
        self.data = data
        self.op, self.inputs, self.param, self.ancestry, self.spared = "buffer", (), None, 0, False
