# What only the arrays and functions of `arrayx.numpy` need.


@cython.no_gc
cdef class Exporter(Array):
    """An array with the buffer protocol. `Array` has none, since NumPy would try that first on every device."""

    def __getbuffer__(self, Py_buffer* view, int flags):
        if not self.place.on_host:
            raise BufferError(f"buffer: expected an array on cpu, got one on {self.place.device}; call tobytes()")
        export_buffer(lend(self), view, flags)


cdef class Composite(Function):
    """A function said in other ops by `recipe`, which takes NumPy's parameters and returns None if it cannot help.

    On `cpu` it is tried once the first array has `least` elements.
    """

    cdef object recipe
    cdef Py_ssize_t least

    def __init__(self, function, recipe, Py_ssize_t least):
        super().__init__(function, True)
        self.recipe, self.least = recipe, least

    cdef object attempt(self, tuple args, dict kwargs):
        x = args[0] if args else None
        if (type(x) is list or type(x) is tuple) and x:
            x = x[0]
        if not isinstance(x, Array) or ((<Array>x).layout.size < self.least and (<Array>x).place.on_host):
            return None
        try:
            return PyObject_Call(self.recipe, args, kwargs)
        except (TypeError, ValueError, IndexError, OverflowError):  # NumPy knows more arguments, and has its own errors
            return None


def whole(Array x not None, /):
    """An array of all of the storage that `x` looks into."""
    cdef Array base = new_array(x.storage, x.is_committed, False)
    owner = x.storage.node.owner
    base.writable = not x.place.on_host or not cnp.PyArray_Check(owner) or cnp.PyArray_ISWRITEABLE(owner)
    return base


def set_writable(Array x not None, bint writable, /):
    if writable and not (<Array>whole(x)).writable:
        raise ValueError("writeable: expected memory that its owner lets us write; copy the array")
    x.writable = writable


def take_over(Array x not None, Array source not None, /):
    """Make `x` an alias of another array of its dtype and device. Views of `x` keep the old storage."""
    if source.code != x.code or source.place is not x.place or x.storage.loans:
        raise ValueError("expected an array whose memory no other library holds")
    cdef Storage old = x.storage  # released last, since that may run other code
    copy_layout(&x.layout, &source.layout)
    look_into(x, source)
    del old
