# Public functions whose common calls never leave the core.


cdef class Function:
    """Stands in for a Python function, with its name, signature and docstring.

    A subclass takes the calls that it can, and the function itself takes the rest. With `as_numpy`, results have
    NumPy's semantics.
    """

    def __cinit__(self):
        self.vectorcall = <void*>call_function
        use_vectorcall(self, &self.vectorcall, Function)

    def __init__(self, function, bint as_numpy=False):
        self.general, self.as_numpy = function, as_numpy
        update_wrapper(self, function, updated=())

    cdef object attempt(self, const Arguments* given):
        """The result, or None."""
        return None

    cdef object call(self, const Arguments* given):
        cdef Py_ssize_t k
        for k in range(0 if self.finds_lengths else given.count):
            if is_array(given.values[k]):
                require_length(<Array>given.values[k])
        result = self.attempt(given)
        return vectorcall(self.general, given.values, given.count, given.names) if result is None else result

    def __call__(self, /, *args, **kwargs):
        return call_by_vectorcall(self, args, kwargs)

    def __get__(self, instance, owner):
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self):
        return self.__qualname__

    def __repr__(self):
        return f"<function {self.__qualname__}>"


cdef object call_function(function, PyObject** values, size_t count, PyObject* names):
    cdef Arguments given = Arguments(values, positional_count(count), tuple_size(<object>names) if names else 0, names)
    return timed_function(function, &given) if is_new_call() else (<Function>function).call(&given)


cdef object timed_function(Function function, const Arguments* given):
    begin_call()
    try:
        return noting_reads(function.call(given))
    finally:
        end_call()


cdef class Forwarded(Function):
    """A function of NumPy's, under the forwarding rule."""

    cdef object call(self, const Arguments* given):
        return forward_call(self.general, given)


cdef class Elementwise(Function):
    """An op of the table. With NumPy's semantics it also takes `out`, and with that `where`."""

    cdef Op op
    cdef int arity

    def __init__(self, function, str op, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.op, self.arity, self.finds_lengths = op_named(op), signatures.ARITIES[op], True

    @property
    def _op(self):
        """Its name, if it has NumPy's semantics."""
        return self.op.name if self.as_numpy else None

    cdef object attempt(self, const Arguments* given):
        cdef PyObject* args[5]
        if given.count == self.arity and not given.keywords:
            return apply_op(self.op, given.values, self.arity, self.as_numpy)
        if not self.as_numpy or self.op is WHERE or not bind(given, self.arity, self.arity + 1, ("out", "where"), args):
            return None
        out, mask = or_default(args[self.arity], None), args[self.arity + 1]
        if not isinstance(out, Array):
            return None
        if mask != NULL:
            return out if apply_where(self.op, args, self.arity, out, <object>mask) else None
        return out if apply_into(self.op, args, self.arity, out, as_numpy=True) else None


cdef class Reduction(Function):
    """A reduction with `axis` and `keepdims`. If `positional`, the axis may follow the array."""

    cdef Reducer reducer
    cdef bint positional

    def __init__(self, function, str name, bint positional=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.reducer, self.positional, self.finds_lengths = Reducer(name), positional, True

    cdef object attempt(self, const Arguments* given):
        cdef PyObject* args[3]
        if not bind(given, 1, 1 + self.positional, ("axis", "keepdims"), args):
            return None
        cdef bint is_unnamed = is_unnamed_argument(args[0])  # a mere hint: a wrong one costs time
        x, axis, keepdims = <object>args[0], or_default(args[1], None), or_default(args[2], False)
        if self.as_numpy and cnp.PyArray_CheckExact(x):
            x = own_operand(x, has_ours=False)
        if type(keepdims) is not bool or not isinstance(x, Array):
            return None
        if (<Array>x).is_unsized and axis is None and not keepdims and not traps_errors():
            if (result := reduce_masked(self.reducer, x, self.as_numpy)) is not None:
                return result
        require_length(x)
        return reduce_array(self.reducer, <Array>x, axis, keepdims is True, self.as_numpy, is_unnamed)


cdef class Creation(Function):
    """An array filled with `value`, from a shape or, if `like`, from another array. None leaves it unfilled."""

    cdef object value
    cdef bint like, is_unfilled

    def __init__(self, function, value, bint like=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.value, self.like, self.is_unfilled = value or 0, like, value is None

    cdef object attempt(self, const Arguments* given):
        cdef Py_ssize_t[MOST_AXES] shape
        cdef int k, ndim, code = FLOAT64
        cdef bint committed = False
        cdef Place place
        cdef Value value
        cdef Py_ssize_t[MOST_AXES] order
        cdef bint is_reordered = False
        cdef PyObject* args[2]
        if not bind(given, 1, 1 + self.as_numpy, ("dtype",), args):
            return None
        model, dtype = <object>args[0], or_default(args[1], None)
        if not self.like:
            place, ndim = default_place(), plain_lengths(model, shape)
        elif isinstance(model, Array) and (<Array>model).place.mutable:  # on a mesh it takes the layout too
            place, committed, code = (<Array>model).place, (<Array>model).is_committed, (<Array>model).code
            ndim = (<Array>model).layout.ndim
            is_reordered = keeps_order(model, self.as_numpy) and find_own_order(order, &(<Array>model).layout)
            for k in range(ndim):
                shape[k] = (<Array>model).layout.shape[order[k] if is_reordered else k]
        else:
            return None
        if dtype is not None:
            code = code_of(dtype)
        if ndim < 0 or code == NO_TYPE:
            return None
        for k in range(ndim):
            if shape[k] < 0:
                return None
        if self.is_unfilled and place.on_host and checked_size(shape, ndim) <= SURELY_FITS:
            make_room()
            result = new_array(storage_on(place, code, shape, ndim), committed, self.as_numpy)
        else:
            read_scalar(self.value, WEAK_INT, code, value.bytes)
            result = filled(shape, ndim, &value, code, place, committed, self.as_numpy)
        return restored(result, order, ndim) if is_reordered else result


cdef class Product(Function):
    """`matmul`, or without `in_stacks` NumPy's `dot`, which agree on vectors and matrices."""

    cdef bint in_stacks

    def __init__(self, function, bint in_stacks=True, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.in_stacks = in_stacks

    cdef object attempt(self, const Arguments* given):
        if given.count != 2 or given.keywords:
            return None
        return multiply_matrices(<object>given.values[0], <object>given.values[1], self.as_numpy, self.in_stacks)


cdef class Reshape(Function):
    """`reshape(x, shape)`, or as a method `x.reshape(*shape)`."""

    cdef bint spread

    def __init__(self, function, bint spread=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.spread = spread

    cdef object attempt(self, const Arguments* given):
        if given.keywords or given.count < 2 or (given.count > 2 and not self.spread) or not is_array(given.values[0]):
            return None
        shape = <object>given.values[1] if given.count == 2 else values_from(given, 1)
        return reshape_array(<Array>given.values[0], shape, self.as_numpy)


cdef class Flip(Function):
    """`flip(x, axis=axis)`. With NumPy's semantics the axis may follow the array."""

    cdef object attempt(self, const Arguments* given):
        cdef PyObject* args[2]
        if not bind(given, 1, 1 + self.as_numpy, ("axis",), args) or not is_array(args[0]):
            return None
        return flipped(<Array>args[0], or_default(args[1], None), self.as_numpy)


cdef class Ravel(Function):
    """NumPy's `ravel`, a view only of what lies packed, or if it `copies` its `flatten`."""

    cdef bint copies

    def __init__(self, function, bint copies=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.copies = copies

    cdef object attempt(self, const Arguments* given):
        if given.keywords or given.count != 1 or not is_array(given.values[0]):
            return None
        cdef Array x = <Array>given.values[0]
        x = x if is_dense(x) and not self.copies else copy_of(x, x.code, as_numpy=False)
        return reshaped(x, &x.layout.size, 1, self.as_numpy)


cdef class Cast(Function):
    """`astype(x, dtype)`, or with `x` alone a copy. NumPy's has the order of `x`, unless `in_c_order`."""

    cdef int arity
    cdef bint in_c_order

    def __init__(self, function, int arity, bint in_c_order=False, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.arity, self.in_c_order = arity, in_c_order

    cdef object attempt(self, const Arguments* given):
        if given.keywords or given.count != self.arity or not is_array(given.values[0]):
            return None
        cdef Array x = <Array>given.values[0]
        cdef int code = code_of(<object>given.values[1]) if self.arity == 2 else x.code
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

    cdef object attempt(self, const Arguments* given):
        cdef PyObject* args[2]
        if not bind(given, 1, 1, ("copy",), args) or or_default(args[1], True) is not True:
            return None
        if not is_array(args[0]):
            return array_of_list(<object>args[0]) if self.as_numpy else None
        cdef Array x = <Array>args[0]
        if args[1] != NULL or self.copies:
            return copy_in_order(x, x.code, self.as_numpy)
        return x if type(x) is (numpy_array_type if self.as_numpy else Array) else None


cdef class Join(Function):
    """`concat` or `stack`."""

    cdef bint stacks

    def __init__(self, function, bint stacks, bint as_numpy=False):
        super().__init__(function, as_numpy)
        self.stacks = stacks

    cdef object attempt(self, const Arguments* given):
        cdef PyObject* args[2]
        cdef Py_ssize_t axis = 0
        if not bind(given, 1, 1 + self.as_numpy, ("axis",), args):
            return None
        parts = <object>args[0]
        if type(parts) is not list and type(parts) is not tuple:
            return None
        if args[1] != NULL and not plain_integer(args[1], &axis):
            return None
        try:
            return join_arrays(tuple(parts), axis, self.stacks, self.as_numpy)
        except MemoryError:  # the general path says what was too large
            return None


cdef class Roll(Function):
    """`roll(x, shift, axis=axis)` with an axis for each shift. With NumPy's semantics the axis may follow the shift."""

    cdef object attempt(self, const Arguments* given):
        cdef Py_ssize_t steps, along = 0
        cdef PyObject* args[3]
        if not bind(given, 1, 2 + self.as_numpy, ("shift", "axis"), args) or not is_array(args[0]):
            return None
        cdef Array x = <Array>args[0]
        shift, axis = or_default(args[1], None), or_default(args[2], None)
        if type(shift) is not tuple or type(axis) is not tuple or not 0 < len(shift) == len(axis):
            shift, axis = (shift,), (0 if axis is None and x.layout.ndim == 1 else axis,)
        for k in range(len(shift)):
            if not plain_integer(<PyObject*>(<tuple>shift)[k], &steps) or x is None or not x.layout.size:
                return None
            if not plain_integer(<PyObject*>(<tuple>axis)[k], &along) or not -x.layout.ndim <= along < x.layout.ndim:
                return None
            x = roll_array(x, steps, along + x.layout.ndim if along < 0 else along, self.as_numpy)
        return x
