# The Array type. `_methods.py` attaches the methods that the layers above supply.
#
# Its methods can have no `except` or `with`: see `add_frame` in `python_api.h`.

cdef Op ADD = op_named("add")
cdef Op SUBTRACT = op_named("subtract")
cdef Op MULTIPLY = op_named("multiply")
cdef Op FLOOR_DIVIDE = op_named("floor_divide")
cdef Op REMAINDER = op_named("remainder")
cdef Op AND = op_named("bitwise_and")
cdef Op OR = op_named("bitwise_or")
cdef Op XOR = op_named("bitwise_xor")
cdef Op LEFT_SHIFT = op_named("bitwise_left_shift")
cdef Op RIGHT_SHIFT = op_named("bitwise_right_shift")
cdef Op ABS = op_named("abs")
cdef Op NEGATIVE = op_named("negative")
cdef Op INVERT = op_named("bitwise_invert")
cdef tuple COMPARISONS = tuple([  # in Python's order
    op_named(name) for name in ("less", "less_equal", "equal", "not_equal", "greater", "greater_equal")
])
cdef dict UFUNC_OPS = {ufunc: op_named(name) for ufunc, name in signatures.UFUNCS.items()}
del UFUNC_OPS[np.rint]  # unlike `round`, it turns integers into floats
cdef object MATMUL = np.matmul


cdef inline bint is_dropin(x) noexcept:
    return is_array(<PyObject*>x) and (<Array>x).as_numpy


cdef object by_general_path(name, tuple operands, bint as_numpy):
    return general.operate_as_numpy(name, *operands) if as_numpy else general.operate(name, *operands)


cdef object unary(Op op, Array x):
    if is_new_call():
        return timed_operator(op, x, None)
    cdef PyObject* operand = <PyObject*>x
    result = apply_op(op, &operand, 1, x.as_numpy)
    return by_general_path(op.name, (x,), x.as_numpy) if result is None else result


cdef object binary(Op op, x, y):
    if is_new_call():
        return timed_operator(op, x, y)
    result = apply_binary(op, x, y, follows_operands=True)
    if result is not None:
        return result
    return by_general_path(op.name, (x, y), is_dropin(x) or is_dropin(y))


cdef object in_place(Op op, Array x, y):
    if is_new_call():
        return timed_in_place(op, x, y)
    cdef PyObject* operands[2]
    operands[0], operands[1] = <PyObject*>x, <PyObject*>y
    if apply_into(op, operands, 2, x, x.as_numpy):
        return x
    if type(x) is numpy_scalar_type:
        return NotImplemented  # Python then binds the name to a new one
    return general.update_as_numpy(op.name, x, y) if x.as_numpy else general.update(op.name, x, y)


cdef object product(x, y):
    if is_new_call():
        return timed_operator(None, x, y)
    cdef bint as_numpy = is_dropin(x) or is_dropin(y)
    result = multiply_matrices(x, y, as_numpy)
    return by_general_path("matmul", (x, y), as_numpy) if result is None else result


cdef object only_element(Array x):
    if is_new_call():
        return timed_wait(x, reads=True)
    if not x.place.on_host:
        return read_from_cuda(x) if x.place.mutable else general.read(x).item()
    compute(x)
    return python_scalar(address_of(x, x.layout.offset), x.code)


cdef object scalar_of(Array x, str caller):
    if x.layout.ndim:
        raise TypeError(f"{caller}: expected a 0-d array, got shape {x.shape}; index it or call item()")
    return only_element(x)


@cython.no_gc
cdef class Array:
    """A mutable n-dimensional array on some device. Make one with `asarray` or a creation function."""

    def __cinit__(self):
        self.storage, self.place, self.code = NOTHING, HOST, FLOAT64
        start_layout(&self.layout)
        self.layout.ndim, self.layout.size = 1, 0

    def __init__(self):
        raise TypeError("Array: expected to be made by arrayx.asarray or a creation function, not called directly")

    def __dealloc__(self):
        free_layout(&self.layout)

    @property
    def dtype(self):
        """The type of the elements."""
        return DTYPES[self.code]

    @property
    def shape(self):
        """The length of each axis."""
        require_length(self)
        if self.layout.ndim == 1:
            return (self.layout.shape[0],)
        return as_tuple(self.layout.shape, self.layout.ndim)

    @shape.setter
    def shape(self, shape):
        if not self.as_numpy:
            raise AttributeError("shape: expected to stay as it is; use reshape")
        general.set_shape(self, shape)

    @property
    def ndim(self):
        """The number of axes."""
        return self.layout.ndim

    @property
    def size(self):
        """The number of elements."""
        require_length(self)
        return self.layout.size

    @property
    def itemsize(self):
        """The bytes in one element."""
        return ITEMSIZE[self.code]

    @property
    def nbytes(self):
        """The bytes that the elements would take if stored."""
        require_length(self)
        return self.layout.size * ITEMSIZE[self.code]

    @property
    def device(self):
        """Where the array lives."""
        return self.place.device

    @property
    def committed(self):
        """Whether the device was chosen explicitly, so that other operands must come to it."""
        return self.is_committed

    @property
    def T(self):
        """A view with the axes reversed."""
        return reversed_axes(self)

    def block_until_ready(self):
        """Compute the array, wait for its device, and return it. This is only needed for timing."""
        if is_new_call():
            return timed_wait(self, reads=False)
        compute(self)
        if self.place.queue is not None:
            self.place.queue.wait()
        elif not self.place.on_host:
            self.place.backend.wait(self.storage.node.owner)
        return self

    def item(self):
        """The only element, as a Python scalar."""
        require_length(self)
        if self.layout.size != 1:
            raise ValueError(f"item: expected one element, got shape {self.shape}")
        return only_element(self)

    def __getitem__(self, key):
        if is_new_call():
            return timed_get(self, key)
        require_length(self)
        result = get_item(self, key)
        if result is None:
            return general.get_as_numpy(self, key) if self.as_numpy else general.get(self, key)
        return result

    def __setitem__(self, key, value):
        if is_new_call():
            timed_set(self, key, value)
            return
        require_length(self)
        if unlikely(exchange.array == <PyObject*>self) and is_array(<PyObject*>value):
            value = exchanged_value(self, key, <Array>value)
        if not set_item(self, key, value):
            (general.put_as_numpy if self.as_numpy else general.put)(self, key, value)

    def __len__(self):
        require_length(self)
        if self.layout.ndim == 0:
            raise TypeError("expected an array with an axis to measure or iterate over, got a 0-d array")
        if self.layout.ndim > 1:
            note_call(self)
        return self.layout.shape[0]

    def __iter__(self):
        return Rows.__new__(Rows, self, len(self))

    def __contains__(self, value):
        return general.contains(self, value)

    def __bool__(self):
        require_length(self)
        if self.layout.size != 1:
            raise ValueError(f"bool: expected one element, got shape {self.shape}; use any() or all()")
        return bool(only_element(self))

    def __int__(self):
        return int(scalar_of(self, "int"))

    def __float__(self):
        if self.code == FLOAT64 and is_known_scalar(self):
            return (<double*>address_of(self, self.layout.offset))[0]
        return float(scalar_of(self, "float"))

    def __complex__(self):
        return complex(scalar_of(self, "complex"))

    def __index__(self):
        if not is_integer(self.code):  # NumPy tries this on every mask, and a dtype is slow to print
            raise TypeError(f"index: expected an integer dtype, got {self.dtype.type.__name__}")
        return scalar_of(self, "index")

    def __format__(self, spec):
        return format(scalar_of(self, "format"), spec) if spec else str(self)

    def __round__(self, ndigits=None):
        return round(scalar_of(self, "round"), ndigits)

    def __repr__(self):
        return general.represent(self)

    def __str__(self):
        return general.show(self)

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        cdef Op op = UFUNC_OPS.get(ufunc) if not kwargs and <str?>method == "__call__" else None
        cdef bint as_numpy = self.as_numpy
        result = None
        if op is not None and len(inputs) == op.arity:
            as_numpy = as_numpy or is_dropin(inputs[len(inputs) - 1])
            result = apply_op(op, tuple_items(inputs), len(inputs), as_numpy)
        elif ufunc is MATMUL and as_numpy and self.place.on_host and not kwargs and method == "__call__":
            result = multiply_matrices(inputs[0], inputs[1], as_numpy=True) if len(inputs) == 2 else None
        if result is not None:
            return result
        return (general.call_ufunc_as_numpy if as_numpy else general.call_ufunc)(ufunc, method, inputs, kwargs)

    def __abs__(self):
        return unary(ABS, self)

    def __neg__(self):
        return unary(NEGATIVE, self)

    def __invert__(self):
        return unary(INVERT, self)

    def __pos__(self):
        return copy_in_order(self, self.code, self.as_numpy)

    def __richcmp__(self, other, int comparison):
        return binary(COMPARISONS[comparison], self, other)

    def __add__(self, other):
        return binary(ADD, self, other)

    def __radd__(self, other):
        return binary(ADD, other, self)

    def __iadd__(self, other):
        return in_place(ADD, self, other)

    def __sub__(self, other):
        return binary(SUBTRACT, self, other)

    def __rsub__(self, other):
        return binary(SUBTRACT, other, self)

    def __isub__(self, other):
        return in_place(SUBTRACT, self, other)

    def __mul__(self, other):
        return binary(MULTIPLY, self, other)

    def __rmul__(self, other):
        return binary(MULTIPLY, other, self)

    def __imul__(self, other):
        return in_place(MULTIPLY, self, other)

    def __truediv__(self, other):
        return binary(DIVIDE, self, other)

    def __rtruediv__(self, other):
        return binary(DIVIDE, other, self)

    def __itruediv__(self, other):
        return in_place(DIVIDE, self, other)

    def __floordiv__(self, other):
        return binary(FLOOR_DIVIDE, self, other)

    def __rfloordiv__(self, other):
        return binary(FLOOR_DIVIDE, other, self)

    def __ifloordiv__(self, other):
        return in_place(FLOOR_DIVIDE, self, other)

    def __mod__(self, other):
        return binary(REMAINDER, self, other)

    def __rmod__(self, other):
        return binary(REMAINDER, other, self)

    def __imod__(self, other):
        return in_place(REMAINDER, self, other)

    def __pow__(self, other):
        return binary(POW, self, other)

    def __rpow__(self, other):
        return binary(POW, other, self)

    def __ipow__(self, other):
        return in_place(POW, self, other)

    def __and__(self, other):
        return binary(AND, self, other)

    def __rand__(self, other):
        return binary(AND, other, self)

    def __iand__(self, other):
        return in_place(AND, self, other)

    def __or__(self, other):
        return binary(OR, self, other)

    def __ror__(self, other):
        return binary(OR, other, self)

    def __ior__(self, other):
        return in_place(OR, self, other)

    def __xor__(self, other):
        return binary(XOR, self, other)

    def __rxor__(self, other):
        return binary(XOR, other, self)

    def __ixor__(self, other):
        return in_place(XOR, self, other)

    def __lshift__(self, other):
        return binary(LEFT_SHIFT, self, other)

    def __rlshift__(self, other):
        return binary(LEFT_SHIFT, other, self)

    def __ilshift__(self, other):
        return in_place(LEFT_SHIFT, self, other)

    def __rshift__(self, other):
        return binary(RIGHT_SHIFT, self, other)

    def __rrshift__(self, other):
        return binary(RIGHT_SHIFT, other, self)

    def __irshift__(self, other):
        return in_place(RIGHT_SHIFT, self, other)

    def __matmul__(self, other):
        return product(self, other)

    def __rmatmul__(self, other):
        return product(other, self)

    def __imatmul__(self, other):
        return (general.update_as_numpy if self.as_numpy else general.update)("matmul", self, other)

    def __divmod__(self, other):
        return self // other, self % other

    def __rdivmod__(self, other):
        return other // self, other % self


@cython.no_gc
cdef class Exporter(Array):
    """An array with the buffer protocol. `Array` has none, since NumPy would try that first on every device."""

    def __getbuffer__(self, Py_buffer* view, int flags):
        if not self.place.on_host:
            raise BufferError(f"buffer: expected an array on cpu, got one on {self.place.device}; call tobytes()")
        export_buffer(export(self), view, flags)


@cython.final
@cython.no_gc
cdef class Rows:
    """Iterates over the first axis."""

    cdef Array array
    cdef Py_ssize_t position, length

    def __cinit__(self, Array array not None, Py_ssize_t length):
        self.array, self.length = array, length

    def __iter__(self):
        return self

    def __next__(self):
        cdef Py_ssize_t k = self.position
        if k >= self.length:
            raise StopIteration
        self.position += 1
        cdef const Layout* layout = &self.array.layout
        if layout.ndim != 1 or k >= layout.shape[0] or not self.array.place.on_host or not is_computed(self.array):
            return self.array[k]
        if unlikely(profiling):
            return self.array[k]
        return element(address_of(self.array, layout.offset + k * layout.strides[0]), self.array.code,
                       self.array.is_committed, self.array.as_numpy)

    def __length_hint__(self):
        return self.length - self.position

    def __reduce__(self):
        return iter, ([self.array[k] for k in range(self.position, self.length)],)


set_name(Array, "arrayx.Array")  # pickles name it so


cdef int expose_operators() except -1:
    for name, model in vars(np.ndarray).items():
        if type(model) is WrapperDescriptorType and type(vars(Array).get(name)) is MethodDescriptorType:
            expose_slot(Array, name, model)
    return 0


expose_operators()


def attach(name, member, /):
    """Give `Array` a method or a property. Python looks up operators elsewhere, so it cannot be one of those."""
    set_member(Array, name, member)
