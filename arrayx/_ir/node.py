"""The one node type of the deferred graph."""

from functools import lru_cache
from math import prod
from typing import Any

from arrayx._ir.device import Device
from arrayx._ir.dtypes import SUPPORTED, DType
from arrayx._ir.shapes import Shape


class Form:
    """All of a node but its inputs. Nodes share forms, so caches can be keyed by a form's identity."""

    __slots__ = ("computed", "device", "dtype", "nbytes", "op", "param", "shape", "size")

    def __init__(self, op: str, param: Any, shape: Shape, dtype: DType, device: Device) -> None:
        self.op, self.param, self.shape, self.device = op, param, shape, device
        self.dtype = SUPPORTED[dtype]  # equal dtypes share a form, so it holds the one that every backend knows
        self.size = prod(shape)
        self.nbytes = self.size * dtype.itemsize
        self.computed: Form = self if op == "buffer" else form_of("buffer", None, shape, dtype, device)


# After an eviction two equal forms may be alive, which only costs a miss in those caches.
form_of = lru_cache(maxsize=1 << 14)(Form)


class Node:
    """A value that never changes: either computed (`data`) or pending (`op` applied to `inputs`).

    `op` is one of:

    - an elementwise op, or "cast". Inputs are nodes or NumPy scalars, and broadcast to `shape`;
    - a reduction, whose `param` is its axes. It keeps them if `shape` has the input's rank;
    - "iota", the position of each element in C order;
    - "view", with inputs (base, offset) and the strides as `param`;
    - "update", with inputs (base, offset, value) and (shape, strides) as `param`: the base with a window replaced;
    - "layout", its input split over a mesh as `param` says;
    - "store", with inputs (value, target, offset) and the strides as `param`: a write into a buffer, run at once;
    - "buffer", once computed. `data` is then a C-ordered backend array that no other node holds.
    """

    # There is no `__init__`, which would double the cost of making one. See `new_node`.
    __slots__ = ("__weakref__", "ancestry", "bit", "data", "form", "inputs", "spared")

    form: Form
    inputs: tuple[Any, ...]
    data: Any
    spared: bool  # pending: computed once already without being stored; buffer: never to be reused
    ancestry: int  # 0, or the `bit` of each pending node that this one needs, itself included
    bit: int

    @property
    def op(self) -> str:
        return self.form.op

    @property
    def param(self) -> Any:
        return self.form.param

    @property
    def shape(self) -> Shape:
        return self.form.shape

    @property
    def dtype(self) -> DType:
        return self.form.dtype

    @property
    def device(self) -> Device:
        return self.form.device

    def resolve(self, data: Any) -> None:
        """Take the computed value, and let go of the inputs."""
        self.data, self.form, self.inputs, self.ancestry, self.spared = data, self.form.computed, (), 0, False


def new_node(form: Form, inputs: tuple[Any, ...], data: Any = None) -> Node:
    node = Node()
    node.form = form
    node.inputs = inputs
    node.data = data
    node.spared = False
    node.ancestry = 0
    return node
