# Public functions whose common calls never leave the core.


cdef class Function:
    """Stands in for a Python function, with its name, signature and docstring.

    A subclass takes the calls that it can, and the function itself takes the rest. With `as_numpy`, results have
    NumPy's semantics.
    """

    def __init__(self, function, bint as_numpy=False):
        self.general, self.as_numpy = function, as_numpy
        update_wrapper(self, function, updated=())
        set_call(type(self), <void*>call_function)

    cdef object attempt(self, tuple args, dict kwargs):
        """The result, or None."""
        return None

    cdef object call(self, tuple args, dict kwargs):
        if not self.finds_lengths:
            require_lengths(args)
        result = self.attempt(args, kwargs)
        if result is not None:
            return result
        return PyObject_Call(self.general, args, kwargs) if kwargs else self.general(*args)

    def __call__(self, /, *args, **kwargs):
        return self.call(args, kwargs)

    def __get__(self, instance, owner):
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self):
        return self.__qualname__

    def __repr__(self):
        return f"<function {self.__qualname__}>"


cdef dict NO_KEYWORDS = {}


cdef object call_function(function, args, PyObject* kwargs):
    """The slot behind `__call__`, which no subclass overrides. Cython's own makes a dict for each call."""
    if is_new_call():
        return timed_function(function, args, kwargs)
    return (<Function>function).call(<tuple>args, NO_KEYWORDS if kwargs == NULL else <dict>kwargs)


cdef object timed_function(function, args, PyObject* kwargs):
    begin_call()
    try:
        return noting_reads(call_function(function, args, kwargs))
    finally:
        end_call()


cdef class Forwarded(Function):
    """A function of NumPy's, under the forwarding rule."""

    cdef object call(self, tuple args, dict kwargs):
        return forward(self.general, args, kwargs)


cdef class Elementwise(Function):
    """An op of the table. With NumPy's semantics it also takes `out`, and with that `where`."""

    cdef Op op
    cdef int arity

    def __init__(self, function, str op, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.op, self.arity, self.finds_lengths = op_named(op), signatures.ARITIES[op], True

    cdef object attempt(self, tuple args, dict kwargs):
        if len(args) == self.arity and not kwargs:
            return apply_op(self.op, tuple_items(args), self.arity, self.as_numpy)
        mask = kwargs.get("where")
        if not self.as_numpy or self.op is WHERE or len(args) < self.arity:
            return None
        if len(args) + len(kwargs) != self.arity + 1 + (mask is not None):
            return None
        out = args[self.arity] if len(args) > self.arity else kwargs.get("out")
        if not isinstance(out, Array) or (len(args) > self.arity + 1):
            return None
        if mask is not None:
            return out if apply_where(self.op, tuple_items(args), self.arity, out, mask) else None
        return out if apply_into(self.op, tuple_items(args), self.arity, out, as_numpy=True) else None


cdef class Reduction(Function):
    """A reduction with `axis` and `keepdims`. If `positional`, the axis may follow the array."""

    cdef Reducer reducer
    cdef bint positional

    def __init__(self, function, str name, bint positional=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.reducer, self.positional, self.finds_lengths = Reducer(name), positional, True

    cdef object attempt(self, tuple args, dict kwargs):
        if not 1 <= len(args) <= 1 + self.positional:
            return None
        cdef bint is_unnamed = is_unnamed_argument(PyTuple_GET_ITEM(args, 0))  # a mere hint: a wrong one costs time
        cdef Py_ssize_t unread = len(kwargs)
        x, axis, keepdims = args[0], None, False
        if len(args) == 2:
            axis = args[1]
        elif unread and "axis" in kwargs:
            axis, unread = kwargs["axis"], unread - 1
        if unread and "keepdims" in kwargs:
            keepdims, unread = kwargs["keepdims"], unread - 1
        if self.as_numpy and cnp.PyArray_CheckExact(x):
            x = own_operand(x, has_ours=False)
        if unread or type(keepdims) is not bool or not isinstance(x, Array):
            return None
        if (<Array>x).is_unsized and axis is None and not keepdims and not traps_errors():
            if (result := reduce_masked(self.reducer, x, self.as_numpy)) is not None:
                return result
        require_length(x)
        return reduce_array(self.reducer, <Array>x, axis, keepdims is True, self.as_numpy, is_unnamed)


cdef class Creation(Function):
    """An array filled with `value`, from a shape or, if `like`, from another array. None leaves it unfilled."""

    cdef object value
    cdef bint like

    def __init__(self, function, value, bint like=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.value, self.like = value, like

    cdef object attempt(self, tuple args, dict kwargs):
        cdef Py_ssize_t[MOST_AXES] shape
        cdef int k, ndim, code = FLOAT64
        cdef bint committed = False
        cdef Place place
        cdef Value value
        cdef Py_ssize_t[MOST_AXES] order
        cdef bint is_reordered = False
        if not args or len(args) + len(kwargs) > 2 or (len(args) == 2 and not self.as_numpy):
            return None
        given, dtype = args[0], kwargs.get("dtype", ELSEWHERE) if kwargs else args[1] if len(args) == 2 else None
        if not self.like:
            place, ndim = default_place(), plain_lengths(given, shape)
        elif isinstance(given, Array) and (<Array>given).place.mutable:  # on a mesh it takes the layout too
            place, committed, code = (<Array>given).place, (<Array>given).is_committed, (<Array>given).code
            ndim = (<Array>given).layout.ndim
            is_reordered = keeps_order(given, self.as_numpy) and find_own_order(order, &(<Array>given).layout)
            for k in range(ndim):
                shape[k] = (<Array>given).layout.shape[order[k] if is_reordered else k]
        else:
            return None
        if dtype is not None:
            code = code_of(dtype)
        if ndim < 0 or code == NO_TYPE:
            return None
        for k in range(ndim):
            if shape[k] < 0:
                return None
        if self.value is None and place.on_host and checked_size(shape, ndim) <= SURELY_FITS:
            make_room()
            result = new_array(storage_on(place, code, shape, ndim), committed, self.as_numpy)
        else:
            read_scalar(self.value or 0, WEAK_INT, code, value.bytes)
            result = filled(shape, ndim, &value, code, place, committed, self.as_numpy)
        return restored(result, order, ndim) if is_reordered else result


cdef class Product(Function):
    """`matmul`, or without `in_stacks` NumPy's `dot`, which agree on vectors and matrices."""

    cdef bint in_stacks

    def __init__(self, function, bint in_stacks=True, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.in_stacks = in_stacks

    cdef object attempt(self, tuple args, dict kwargs):
        if len(args) != 2 or kwargs:
            return None
        return multiply_matrices(args[0], args[1], self.as_numpy, self.in_stacks)


cdef class Reshape(Function):
    """`reshape(x, shape)`, or as a method `x.reshape(*shape)`."""

    cdef bint spread

    def __init__(self, function, bint spread=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.spread = spread

    cdef object attempt(self, tuple args, dict kwargs):
        if kwargs or len(args) < 2 or (len(args) > 2 and not self.spread) or not isinstance(args[0], Array):
            return None
        return reshape_array(args[0], args[1] if len(args) == 2 else args[1:], self.as_numpy)


cdef class Ravel(Function):
    """NumPy's `ravel`, a view only of what lies packed, or if it `copies` its `flatten`."""

    cdef bint copies

    def __init__(self, function, bint copies=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.copies = copies

    cdef object attempt(self, tuple args, dict kwargs):
        if kwargs or len(args) != 1 or not isinstance(args[0], Array):
            return None
        cdef Array x = args[0]
        x = x if is_dense(x) and not self.copies else copy_of(x, x.code, as_numpy=False)
        return reshaped(x, &x.layout.size, 1, self.as_numpy)


cdef class Cast(Function):
    """`astype(x, dtype)`, or with `x` alone a copy. NumPy's has the order of `x`, unless `in_c_order`."""

    cdef int arity
    cdef bint in_c_order

    def __init__(self, function, int arity, bint in_c_order=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.arity, self.in_c_order = arity, in_c_order

    cdef object attempt(self, tuple args, dict kwargs):
        if kwargs or len(args) != self.arity or not isinstance(args[0], Array):
            return None
        cdef Array x = args[0]
        cdef int code = code_of(args[1]) if self.arity == 2 else x.code
        if code == NO_TYPE or (is_complex(x.code) and not is_complex(code)):
            return None
        if self.as_numpy and code != x.code and traps_errors():
            return None
        return copy_of(x, code, self.as_numpy) if self.in_c_order else copy_in_order(x, code, self.as_numpy)


cdef enum:
    MOST_NUMBERS = 1024

cdef struct Numbers:  # those of nested lists, in C order
    int ndim, count, code
    Py_ssize_t[INLINE_AXES] shape
    PyObject* items[MOST_NUMBERS]


cdef bint find_numbers(PyObject* nested, Numbers* found, int depth) noexcept:
    """False unless they are a few of `int`, `float` and `float64`, in lists or tuples of one shape. No Python runs."""
    cdef Py_ssize_t k, length
    if type(<object>nested) is list or type(<object>nested) is tuple:
        length = tuple_size(<object>nested)
        if found.count == 0 and depth < INLINE_AXES:
            found.shape[depth], found.ndim = length, depth + 1
        if depth >= found.ndim or length != found.shape[depth] or length == 0:
            return False
        for k in range(length):
            if not find_numbers(tuple_items(<object>nested)[k], found, depth + 1):
                return False
        return True
    if type(<object>nested) is float or type(<object>nested) is FLOAT64_SCALAR:
        found.code = FLOAT64
    elif type(<object>nested) is not int or not plain_integer(nested, &length):
        return False
    if depth == 0 or depth != found.ndim or found.count == MOST_NUMBERS:
        return False
    found.items[found.count], found.count = nested, found.count + 1
    return True


cdef Array array_of_numbers(nested):
    """NumPy's `array` on `cpu` of what `find_numbers` takes. Else None."""
    cdef Numbers found
    cdef int k
    found.ndim, found.count, found.code = 0, 0, INT64
    if not default_place().on_host or not find_numbers(<PyObject*>nested, &found, 0):
        return None
    cdef Storage storage = storage_on(HOST, found.code, found.shape, found.ndim)
    for k in range(found.count):
        read_scalar(<object>found.items[k], scalar_type(<object>found.items[k]), found.code, storage.node.data + 8 * k)
    return new_array(storage, committed=False, as_numpy=True)


cdef object array_of_list(items):
    if (type(items) is not list and type(items) is not tuple) or not items:
        return None
    if not is_array(tuple_items(items)[0]):
        return array_of_numbers(items)
    if not (<Array>tuple_items(items)[0]).layout.ndim:
        return None
    stacked = join_arrays(tuple(items), 0, stacks=True, as_numpy=False)
    return None if stacked is None else alias_of(stacked, as_numpy=True)


cdef class Conversion(Function):
    """`asarray` of one of our arrays, with `copy` or nothing else. If it `copies`, that is the default.

    With NumPy's semantics it also takes short lists of numbers, and a list of arrays.
    """

    cdef bint copies

    def __init__(self, function, bint copies=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.copies = copies

    cdef object attempt(self, tuple args, dict kwargs):
        if len(args) != 1 or len(kwargs) > 1:
            return None
        if not isinstance(args[0], Array):
            return array_of_list(args[0]) if self.as_numpy and not kwargs else None
        cdef Array x = args[0]
        if kwargs and kwargs.get("copy") is not True:
            return None
        if kwargs or self.copies:
            return copy_in_order(x, x.code, self.as_numpy)
        return x if type(x) is (numpy_array_type if self.as_numpy else Array) else None


cdef class Join(Function):
    """`concat` or `stack`."""

    cdef bint stacks

    def __init__(self, function, bint stacks, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.stacks = stacks

    cdef object attempt(self, tuple args, dict kwargs):
        if not args or len(args) + len(kwargs) > 2 or (len(args) == 2 and not self.as_numpy):
            return None
        parts, axis = args[0], kwargs.get("axis") if kwargs else args[1] if len(args) == 2 else 0
        if (type(parts) is not list and type(parts) is not tuple) or not parts or type(axis) is not int:
            return None
        if abs(axis) > MOST_AXES:
            return None
        try:
            return join_arrays(tuple(parts), axis, self.stacks, self.as_numpy)
        except MemoryError:  # the general path says what was too large
            return None


cdef class Roll(Function):
    """`roll(x, shift, axis=axis)` with an axis for each shift. With NumPy's semantics the axis may follow the shift."""

    cdef object attempt(self, tuple args, dict kwargs):
        cdef Py_ssize_t steps, along = 0
        if not args or len(args) > 2 + self.as_numpy or not isinstance(args[0], Array):
            return None
        if len(kwargs) != (len(args) == 1 and "shift" in kwargs) + (len(args) < 3 and "axis" in kwargs):
            return None
        shift = args[1] if len(args) > 1 else kwargs.get("shift")
        axis = args[2] if len(args) == 3 else kwargs.get("axis")
        if type(shift) is not tuple or type(axis) is not tuple or not 0 < len(shift) == len(axis):
            shift, axis = (shift,), (0 if axis is None and (<Array>args[0]).layout.ndim == 1 else axis,)
        cdef Array x = args[0]
        for k in range(len(shift)):
            if not plain_integer(<PyObject*>(<tuple>shift)[k], &steps) or x is None or not x.layout.size:
                return None
            if not plain_integer(<PyObject*>(<tuple>axis)[k], &along) or not -x.layout.ndim <= along < x.layout.ndim:
                return None
            x = roll_array(x, steps, along + x.layout.ndim if along < 0 else along, self.as_numpy)
        return x
