# A statement `x[key] = an elementwise expression` of the drop-in's, which is recorded once and then only launched. The
# accelerator makes these. It is recorded by the usual rules on stand-ins for its operands, and again if their dtypes or
# shapes change. A run takes the steps of the write protocol at once, so it needs no update.

cdef enum:
    BOUND_UP_TO = 1 << 18  # elements; more take longer than recording does, and gain from waiting in the window
    MOST_ATTEMPTS = 8  # each of which prepares or compiles something


@cython.final
@cython.no_gc
cdef class BoundScalar:
    """A scalar in the region of a bound write, which each run reads from the argument in its `place`."""

    cdef Node node
    cdef int place
    cdef int given  # its type, or NO_TYPE if it is assigned as it is

    def __cinit__(self, Node node not None, int place, int given):
        self.node, self.place, self.given = node, place, given

    cdef inline bint take(self, PyObject** args) except -1:
        cdef PyObject* value = args[self.place]
        if self.given == NO_TYPE:
            return not is_array(value) and read_assigned(<object>value, self.node.code, self.node.data)
        if scalar_type(<object>value) != self.given:
            return False
        return read_scalar(<object>value, self.given, self.node.code, self.node.data)


@cython.final
@cython.no_gc
cdef class BoundView:
    """Likewise a view. Its key is a constant, or else the argument in `key_place`."""

    cdef Node node
    cdef Place device
    cdef int place, key_place, code, slot  # the last is that of its buffer
    cdef object key  # of the latest run, whose array had the layout `base`
    cdef Layout base

    def __cinit__(self, Node node not None, int place, int key_place, key):
        self.node, self.device, self.code = node, node.place, node.code
        self.place, self.key_place, self.key = place, key_place, key
        start_layout(&self.base)
        self.base.offset = -1

    def __dealloc__(self):
        free_layout(&self.base)

    cdef inline bint take(self, PyObject** args) except -1:
        cdef PyObject* x = args[self.place]
        cdef PyObject* key = <PyObject*>self.key if self.key_place < 0 else args[self.key_place]
        if not is_bindable(x) or (<Array>x).code != self.code or (<Array>x).place is not self.device:
            return False
        if likely(key == <PyObject*>self.key and same_elements(&(<Array>x).layout, &self.base)):
            return True
        return self.move_to(<Array>x, <object>key)

    cdef bint move_to(self, Array x, key) except -1:
        cdef Array view = view_under(x, key)
        if view is None or not same_shape(&view.layout, &self.node.layout):
            return False
        copy_layout(&self.node.layout, &view.layout)
        copy_layout(&self.base, &x.layout)
        self.key = key
        return True

    cdef inline Extent extent_in(self, Array x) noexcept:
        return Extent(address_of(x, self.node.layout.offset), &self.node.layout, ITEMSIZE[x.code], ITEMSIZE[x.code])


cdef inline bint is_bindable(PyObject* operand) noexcept:
    return is_dropin(<object>operand) and not (<Array>operand).part and not (<Array>operand).is_unsized


cdef Array view_under(Array x, key):
    """None unless the key is basic."""
    cdef tuple items = key if type(key) is tuple else (key,)
    view = select(x, tuple_items(items), len(items), as_numpy=False)
    if view is None and (items := made_plain(tuple_items(items), len(items))) is not None:
        return select(x, tuple_items(items), len(items), as_numpy=False)
    return view


cdef Node stand_in_for(Array view):
    """The same view of a buffer that has no memory. On `cpu` a lone element would be a scalar, with its own rules."""
    if view is None or not 0 < view.layout.size <= BOUND_UP_TO or not view.place.mutable:
        return None
    if view.place.on_host and not view.layout.ndim:
        return None
    cdef Node buffer = new_node(BUFFER_KIND, view.code, view.place)
    set_layout(&buffer.layout, view.layout.ndim, view.layout.shape, NULL, 0)
    return view_node(buffer, &view.layout)


cdef Array unlisted_array(Node node):
    """Nothing may find work on stand-ins, and try to run it."""
    cdef Array x = array_of(node)
    leave_ledger(node)
    return x


@cython.final
@cython.no_gc
cdef class Recording:
    """The region for operands of some dtypes and shapes."""

    cdef BoundStore store
    cdef list views, scalars  # the first view is the target
    cdef Node written  # the store, which has its layout too
    cdef bint is_ready  # whether the latest operands are computed, and the target has a buffer of its own

    cdef bint take(self, PyObject** args) except -1:
        """False if an operand is of another kind or shape. No Python runs."""
        cdef PyObject* view
        cdef Py_ssize_t k
        self.is_ready = is_ready_to_write((<Array>args[0]).storage)
        for k in range(len(self.views)):
            view = tuple_items(self.views)[k]
            if not (<BoundView>view).take(args):
                return False
            self.is_ready &= is_computed(<Array>args[(<BoundView>view).place])
        for k in range(len(self.scalars)):
            if not (<BoundScalar>tuple_items(self.scalars)[k]).take(args):
                return False
        copy_layout(&self.written.layout, &(<BoundView>self.views[0]).node.layout)
        return True

    cdef bint lend_buffers(self, PyObject** args) except -1:
        """False if the write might read its own stores."""
        cdef Extent written = (<BoundView>self.views[0]).extent_in(<Array>args[0])
        cdef PyObject* view
        cdef PyObject* x
        cdef Py_ssize_t k
        for k in range(len(self.views)):
            view = tuple_items(self.views)[k]
            x = args[(<BoundView>view).place]
            if k and may_share_memory(<Array>x, <Array>args[0]):
                if overlap((<BoundView>view).extent_in(<Array>x), written) == TANGLED:
                    return False
            self.store.lend((<BoundView>view).slot, (<Array>x).storage.node)
        return not may_repeat(&self.written.layout)


@cython.final
cdef class BoundWrite:
    """`write[target, *others]` is whether it has been done. If not, no value has changed.

    Each of the `operands` has its place among those arguments, and its key, as a place or in a list of its own. The
    first is the target's. Each of the `steps` is an op and the positions of its inputs, among the operands and then the
    steps, and `result` is that of the value. If that is written `in_place`, it must need no cast. A scalar exponent
    chooses the op, so it must stay the same.
    """

    cdef list operands, steps
    cdef int count, result
    cdef bint in_place
    cdef Recording latest

    def __cinit__(self, operands, steps, int result, bint in_place):
        self.operands = [(place, -1, key[0]) if type(key) is list else (place, key, None) for place, key in operands]
        self.steps = [(op_named(op), tuple(positions)) for op, positions in steps]
        self.count, self.result, self.in_place = 1 + max([max(own[:2]) for own in self.operands]), result, in_place
        for k, (op, positions) in enumerate(steps, len(operands)):
            if len(positions) != ARITIES[op] or not all([0 <= position < k for position in positions]):
                raise ValueError(f"{op}: expected {ARITIES[op]} of the values before it, got {positions}")
        places = [place for place, _ in operands]
        if places[0] or min(places) < 0 or not 0 <= result < len(operands) + len(steps):
            raise ValueError(f"expected the target first and a result among the values, got {operands} and {result}")

    cdef Node record_step(self, Op op, tuple positions, list values, list scalars):
        """On the `values` at these positions. Those that are scalars are added to `scalars`."""
        cdef tuple given = tuple([values[position] for position in positions])
        cdef Call call
        cdef int k
        call.operands, call.count, call.as_numpy, call.follows_operands = tuple_items(given), op.arity, True, False
        call.reorders, call.target, call.is_quiet = False, NULL, False
        cdef Rule rule = rule_for(op, &call) if any([isinstance(x, Array) for x in given]) else None
        cdef Node node = None if rule is None else record(rule, &call)
        if node is None or node.weight > MOST_WEIGHT_OF_ONE:
            return None
        for k in range(node.count):
            if not call.is_array[k]:
                scalars.append(BoundScalar(input_of(node, k), self.operands[positions[k]][0], call.types[k]))
        return node

    cdef Node record_value(self, tuple args, Recording made):
        cdef list values = []
        cdef Node node
        for place, key_place, key in self.operands:
            x, key = args[place], key if key_place < 0 else args[key_place]
            if is_array(<PyObject*>x):
                view = view_under(x, key) if is_bindable(<PyObject*>x) else None
                if (node := stand_in_for(view)) is None or (not values and is_whole(view)):  # which needs no launch
                    return None
                made.views.append(BoundView(node, place, key_place, key))
                x = unlisted_array(node)
            values.append(x)
        for op, positions in self.steps:
            if (node := self.record_step(op, positions, values, made.scalars)) is None:
                return None
            values.append(unlisted_array(node))
        if is_array(<PyObject*>values[self.result]):
            return (<Array>values[self.result]).storage.node
        node = scalar_node(SCALAR_KIND, (<Array>args[0]).code, (<Array>args[0]).place)
        made.scalars.append(BoundScalar(node, self.operands[self.result][0], NO_TYPE))
        return node

    cdef Recording record(self, tuple args):
        """None if only the general path can do it, or give its error."""
        cdef Recording made = Recording.__new__(Recording)
        cdef BoundView view
        made.views, made.scalars = [], []
        cdef Node value = self.record_value(args, made)
        if value is None:
            return None
        cdef Node target = (<BoundView>made.views[0]).node
        if value.place is not target.place or value.may_raise or not broadcasts_to(&value.layout, &target.layout):
            return None
        if value.code != target.code and (self.in_place or is_complex(value.code)):
            return None
        made.written = store_node(as_type(value, target.code), &target.layout, target.place)
        made.store = BoundStore(input_of(target, 0), made.written)
        for view in made.views:
            view.slot = input_of(view.node, 0).slot
        return made

    cdef bint run(self, tuple args) except -1:
        cdef Recording recording
        cdef Array target = <Array>args[0]
        for _ in range(MOST_ATTEMPTS):
            if profiling or settings().fuses_never or traps_errors() or warns_at(target.place, True):
                return False
            recording = self.latest
            if recording is None or not recording.take(tuple_items(args)):
                recording = self.latest = self.record(args)
                if recording is None or not recording.take(tuple_items(args)):
                    return False
            if not target.writable or target.storage.freezes:
                return False
            if not recording.is_ready:
                for view in recording.views:
                    compute(<Array>args[(<BoundView>view).place])
                make_private(target.storage)
            elif not recording.lend_buffers(tuple_items(args)):
                return False
            elif recording.store.run(target.storage.node):
                return True
        return False

    def __getitem__(self, tuple args not None):
        """It is no call, since CPython would run signal handlers after one, between a write and what must follow it."""
        if len(args) != self.count or not is_array(tuple_items(args)[0]):
            raise TypeError(f"expected an array and {self.count - 1} more arguments")
        the_lock.acquire()
        try:
            return self.run(args)
        finally:
            the_lock.release()
