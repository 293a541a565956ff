# A statement `x[key] = an elementwise expression` of the drop-in's, which is recorded once and then only launched. The
# accelerator makes these. It is recorded by the usual rules on stand-ins for its operands, and again if their dtypes or
# shapes change. A run takes the steps of the write protocol at once, so it needs no update.

cdef enum:
    BOUND_UP_TO = 1 << 18  # elements; more take longer than recording does, and gain from waiting in the window
    MOST_ATTEMPTS = 8  # each of which prepares or compiles something


@cython.final
@cython.no_gc
cdef class Input:
    """A scalar or a view in the region of a bound write, which each run fills in from an operand."""

    cdef Node node
    cdef int place  # of the operand among the arguments. Its key comes next
    cdef int given  # the type of a scalar, or NO_TYPE if it is assigned as it is
    cdef object key  # of the latest view, whose array had the layout `base`
    cdef Layout base

    def __cinit__(self, Node node not None, int place, int given):
        self.node, self.place, self.given = node, place, given
        start_layout(&self.base)
        self.base.size = -1

    def __dealloc__(self):
        free_layout(&self.base)

    cdef bint take(self, tuple args) except -1:
        """False if the operand is of another kind or shape. No Python runs."""
        cdef PyObject* operand = tuple_items(args)[self.place]
        cdef PyObject* key = tuple_items(args)[self.place + 1]
        cdef int code = self.node.code
        if self.node.tag == SCALAR:
            if self.given == NO_TYPE:
                return not is_array(operand) and read_assigned(<object>operand, code, self.node.data)
            return scalar_type(<object>operand) == self.given and read_scalar(<object>operand, self.given, code,
                                                                             self.node.data)
        if not is_bindable(operand) or (<Array>operand).code != code or (<Array>operand).place is not self.node.place:
            return False
        if key == <PyObject*>self.key and (<Array>operand).layout.size == self.base.size:
            if same_elements(&(<Array>operand).layout, &self.base):
                return True
        cdef Array view = view_under(<Array>operand, <object>key)
        if view is None or not same_shape(&view.layout, &self.node.layout):
            return False
        copy_layout(&self.node.layout, &view.layout)
        copy_layout(&self.base, &(<Array>operand).layout)
        self.key = <object>key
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


cdef Node record_step(Op op, tuple positions, list values, list scalars):
    """On the `values` at these positions. Those that are scalars are added to `scalars`."""
    cdef tuple operands = tuple([values[position] for position in positions])
    cdef Call call
    cdef int k
    call.operands, call.count, call.as_numpy, call.follows_operands = tuple_items(operands), op.arity, True, False
    call.reorders, call.target, call.is_quiet = False, NULL, False
    cdef Rule rule = rule_for(op, &call) if any([isinstance(x, Array) for x in operands]) else None
    cdef Node node = None if rule is None else record(rule, &call)
    if node is None or node.weight > MOST_WEIGHT_OF_ONE:
        return None
    for k in range(node.count):
        if not call.is_array[k]:
            scalars.append(Input(input_of(node, k), 2 * positions[k], call.types[k]))
    return node


@cython.final
@cython.no_gc
cdef class Recording:
    cdef BoundStore store
    cdef list views, scalars  # of `Input`. The first view is the target
    cdef Node written  # the node that has its layout too

    cdef bint take(self, tuple args) except -1:
        for each in self.views:
            if not (<Input>each).take(args):
                return False
        for each in self.scalars:
            if not (<Input>each).take(args):
                return False
        copy_layout(&self.written.layout, &(<Input>self.views[0]).node.layout)
        return True

    cdef bint prepare(self, tuple args) except -1:
        """Compute the operands, and give the target a buffer of its own. True if that was anything."""
        cdef Storage target = (<Array>args[0]).storage
        cdef bint was_ready = is_ready_to_write(target)
        for each in self.views:
            was_ready &= is_computed(<Array>args[(<Input>each).place])
            compute(<Array>args[(<Input>each).place])
        make_private(target)
        return not was_ready

    cdef bint reads_what_it_writes(self, tuple args) noexcept:
        cdef Array target = <Array>tuple_items(args)[0], x
        cdef Extent written = (<Input>self.views[0]).extent_in(target)
        for each in self.views:
            x = <Array>tuple_items(args)[(<Input>each).place]
            if may_share_memory(x, target) and overlap((<Input>each).extent_in(x), written) == TANGLED:
                return True
        return False

    cdef bint run(self, tuple args) except -1:
        cdef Node buffer, real
        for each in self.views:
            buffer, real = input_of((<Input>each).node, 0), (<Array>args[(<Input>each).place]).storage.node
            buffer.owner, buffer.data = real.owner, real.data
        try:
            return self.store.run()
        finally:
            for each in self.views:
                input_of((<Input>each).node, 0).owner = None


@cython.final
cdef class BoundWrite:
    """`write[target, key, operand, key, ...]` is whether it has been done. If not, no value has changed.

    A scalar's key is ignored. Each of the `steps` is an op and the positions of its arguments, among the operands and
    then the steps. `result` is the position of the value. If it is written `in_place`, it must need no cast.
    A scalar exponent chooses the op, so it must stay the same.
    """

    cdef tuple steps
    cdef int count, result
    cdef bint in_place
    cdef Recording latest

    def __cinit__(self, int count, tuple steps not None, int result, bint in_place):
        self.steps = tuple([(op_named(op), positions) for op, positions in steps])
        self.count, self.result, self.in_place = count, result, in_place
        for k, (op, positions) in enumerate(steps):
            if len(positions) != ARITIES[op] or not all([0 <= position < count + k for position in positions]):
                raise ValueError(f"{op}: expected {ARITIES[op]} of the values before it, got {positions}")
        if count < 1 or not 0 <= result < count + len(steps):
            raise ValueError(f"expected a target, and a result among {count + len(steps)} values, got {result}")

    cdef Recording record(self, tuple args):
        """None if only the general path can do it, or give its error."""
        cdef Recording made = Recording.__new__(Recording)
        cdef list values = list(args[::2])
        cdef Node node, target
        cdef int k
        made.views, made.scalars = [], []
        for k in range(self.count):
            if is_array(<PyObject*>values[k]):
                view = view_under(values[k], args[2 * k + 1]) if is_bindable(<PyObject*>values[k]) else None
                if (node := stand_in_for(view)) is None or (k == 0 and is_whole(view)):  # which needs no launch
                    return None
                made.views.append(Input(node, 2 * k, NO_TYPE))
                values[k] = unlisted_array(node)
        for op, positions in self.steps:
            if (node := record_step(op, positions, values, made.scalars)) is None:
                return None
            values.append(unlisted_array(node))
        target = (<Input>made.views[0]).node
        if is_array(<PyObject*>values[self.result]):
            node = (<Array>values[self.result]).storage.node
        else:
            node = scalar_node(SCALAR_KIND, target.code, target.place)
            made.scalars.append(Input(node, 2 * self.result, NO_TYPE))
        del values  # which would have the plan store them
        if node.place is not target.place or node.may_raise or not broadcasts_to(&node.layout, &target.layout):
            return None
        if node.code != target.code and (self.in_place or is_complex(node.code)):
            return None
        made.written = store_node(as_type(node, target.code), &target.layout, target.place)
        made.store = BoundStore(input_of(target, 0), made.written)
        return made

    cdef bint run(self, tuple args) except -1:
        cdef Recording recording
        cdef Array target = <Array>args[0]
        for _ in range(MOST_ATTEMPTS):
            if profiling or settings().fuses_never or traps_errors() or warns_at(target.place, True):
                return False
            recording = self.latest
            if recording is None or not recording.take(args):
                recording = self.latest = self.record(args)
                if recording is None or not recording.take(args):
                    return False
            if not target.writable or may_repeat(&recording.written.layout):
                return False
            if recording.prepare(args):
                continue
            if recording.reads_what_it_writes(args):
                return False
            if recording.run(args):
                return True
        return False

    def __getitem__(self, tuple args not None):
        """It is no call, since CPython would run signal handlers after one, between a write and what must follow it."""
        if len(args) != 2 * self.count or not is_array(tuple_items(args)[0]):
            raise TypeError(f"expected an array and {self.count - 1} operands, each with a key")
        the_lock.acquire()
        try:
            return self.run(args)
        finally:
            the_lock.release()
