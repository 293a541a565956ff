# Plans on `cpu` that are bound once, and then run on NumPy's own arrays. The accelerator makes them.
#
# One keeps a region for good. A run only checks its operands, and puts their addresses and layouts in the nodes.

cdef extern from "workers.h":
    enum:
        ERROR_FLAGS
    int fetestexcept(int flags)
    int feclearexcept(int flags)

cdef enum:
    MOST_LENGTHS = 64


class Declined(Exception):
    """The operands are not such as the plan is for, or it met a floating-point error. No array has changed."""


cdef struct Member:  # what a plan knows of one of its nodes
    int[INLINE_AXES] lengths  # which of the region's each axis has, or -1 for 1
    int[INLINE_AXES] order  # of a result: its axes, from the slowest in memory
    int given  # the type of a scalar
    uint64_t pattern  # of an operand


cdef inline void clear_errors() noexcept:
    if fetestexcept(ERROR_FLAGS):  # which is far quicker
        feclearexcept(ERROR_FLAGS)


cdef inline uint64_t pattern_of(const Layout* layout) noexcept:
    """All about its strides that NumPy's choice of a memory order, of a loop or of an order of terms depends on."""
    cdef uint64_t pattern = is_contiguous(layout)
    cdef Py_ssize_t own
    cdef int axis, other
    for axis in range(layout.ndim):
        own = layout.strides[axis]
        pattern = pattern << 2 | (own > 0) | (own < 0) << 1
        for other in range(axis):
            pattern = pattern << 2 | (labs(own) > labs(layout.strides[other])) | (own == layout.strides[other]) << 1
    return pattern


cdef inline bint read_layout(Layout* layout, cnp.ndarray values) noexcept:
    """In place of one with no memory of its own. False unless it has few axes, and strides of whole elements."""
    cdef Py_ssize_t size = values.itemsize
    cdef int axis
    if values.ndim > INLINE_AXES or not cnp.PyArray_ISALIGNED(values):
        return False
    layout.ndim, layout.size = values.ndim, 1
    for axis in range(values.ndim):
        layout.shape[axis], layout.size = values.shape[axis], layout.size * values.shape[axis]
        if values.strides[axis] & (size - 1):
            return False
        layout.strides[axis] = values.strides[axis] >> trailing_zeros(size) if values.shape[axis] > 1 else 0
    return True


cdef inline Extent extent_of_bytes(cnp.ndarray values, Layout* layout) noexcept:
    """For any array of few axes, whatever its dtype."""
    cdef int axis
    start_layout(layout)
    layout.ndim = values.ndim
    for axis in range(values.ndim):
        layout.shape[axis], layout.strides[axis] = values.shape[axis], values.strides[axis]
    return Extent(values.data, layout, 1, values.itemsize)


cpdef bint overlaps(cnp.ndarray read, cnp.ndarray written) noexcept:
    """Whether a plan that writes to one array could not be given the other."""
    cdef Layout first, second
    if read is None or written is None or read.ndim > INLINE_AXES or written.ndim > INLINE_AXES:
        return True
    if not cnp.PyArray_SIZE(read) or not cnp.PyArray_SIZE(written):
        return False
    return overlap(extent_of_bytes(read, &first), extent_of_bytes(written, &second)) != APART


@cython.final
cdef class BoundPlan:
    """`plan[errors, *operands, *others]` gives the results, unless one of those floating-point errors occurs.

    `operands` has for each its slot, and its strides or a scalar of its type. `results` has for each its slot, and
    its axes from the slowest. If the last step is a store, no other operand may overlap its target, nor any of the
    `others`. If it has a `backup`, that is a result which puts the target back after an error. A step in `pieces` may
    have any length along an axis that the steps give more than one.
    """

    cdef Region region
    cdef Plan plan
    cdef Member* members
    cdef tuple operands, results, pieces
    cdef int length_count, target, backup

    def __cinit__(self, tuple steps not None, dict operands not None, dict results not None, backup, tuple pieces):
        cdef Node node
        cdef Member* member
        lengths = list({length for step in steps for length in step.shape if length != 1})
        if len(lengths) > MOST_LENGTHS or max([len(step.shape) for step in steps]) > INLINE_AXES:
            raise ValueError(f"expected at most {MOST_LENGTHS} lengths and {INLINE_AXES} axes")
        self.region, self.plan, self.length_count = Region.__new__(Region), Plan.__new__(Plan), len(lengths)
        self.operands, self.results, self.pieces = tuple(operands), tuple(results), pieces
        self.target = steps[len(steps) - 1].args[1] if steps[len(steps) - 1].op == "store" else -1
        self.backup = -1 if backup is None else self.results.index(backup)
        self.members = <Member*>resized(NULL, len(steps) * sizeof(Member))
        self.region.start(HOST)
        for slot, step in enumerate(steps):
            node, member = scalar_node(SCALAR_KIND, checked_code(step.dtype), HOST), self.members + <int>slot
            self.region.append(node, -1, False)
            node.layout.ndim = len(step.shape)
            for axis, length in enumerate(step.shape):
                node.layout.shape[axis], member.lengths[axis] = length, -1 if length == 1 else lengths.index(length)
                member.order[axis] = results[slot][axis] if slot in results else axis
                if slot in operands:
                    node.layout.strides[axis] = operands[slot][axis] if length > 1 else 0
            member.given = scalar_type(operands[slot]) if step.op == "scalar" else NO_TYPE
            member.pattern = pattern_of(&node.layout) if step.op == "buffer" else 0
        found = planner.BoundHostPlan(steps, self.results, HOST.backend)
        self.plan.launches, self.plan.count = tuple([team_of(team) for team in found.launches]), len(found.stages)
        self.plan.outputs = self.plan.unstored = ()

    def __dealloc__(self):
        PyMem_Free(self.members)

    cdef bint take(self, int slot, value, Py_ssize_t* lengths) except -1:
        cdef Node node = self.region.node(slot)
        cdef const Member* member = self.members + slot
        cdef Py_ssize_t length
        cdef int axis, ndim = node.layout.ndim
        if member.given != NO_TYPE:
            return scalar_type(value) == member.given and read_scalar(value, member.given, node.code, node.data)
        if not cnp.PyArray_CheckExact(value) or (<cnp.ndarray>value).ndim != ndim:
            return False
        if code_of((<cnp.ndarray>value).descr) != node.code or not read_layout(&node.layout, value):
            return False
        self.region.slots[slot].data = (<cnp.ndarray>value).data
        if self.pieces and slot in self.pieces:
            return True
        for axis in range(ndim):
            length = node.layout.shape[axis]
            if member.lengths[axis] >= 0 and lengths[member.lengths[axis]] == 1 < length:
                lengths[member.lengths[axis]] = length
            elif length != (1 if member.lengths[axis] < 0 else lengths[member.lengths[axis]] + (length == 1)):
                return False
        return pattern_of(&node.layout) == member.pattern

    cdef bint may_write(self, tuple args) except -1:
        cdef cnp.ndarray target = args[1 + self.operands.index(self.target)]
        cdef int met = 0
        for value in args:
            met += cnp.PyArray_Check(value) and overlaps(value, target)
        # The flag that NumPy keeps to itself asks for a warning, as the results of `broadcast_arrays` have it.
        is_writable = cnp.PyArray_ISWRITEABLE(target) and cnp.PyArray_FLAGS(target) >= 0
        return met == 1 and is_writable and not may_repeat(&self.region.node(self.target).layout)

    cdef object new_result(self, int slot):
        cdef Node node = self.region.node(slot)
        cdef Py_ssize_t[INLINE_AXES] strides
        cdef Py_ssize_t step = 1
        cdef int k, axis
        for k in range(node.layout.ndim - 1, -1, -1):
            axis = self.members[slot].order[k]
            node.layout.strides[axis], strides[axis] = step, step * ITEMSIZE[node.code]
            step *= node.layout.shape[axis]
        result = new_owner(DTYPES[node.code], node.layout.ndim, node.layout.shape, strides)
        self.region.slots[slot].data = (<cnp.ndarray>result).data
        return result

    cdef list run(self, tuple args):
        cdef Py_ssize_t[MOST_LENGTHS] lengths
        cdef int errors = args[0], slot, k
        cdef Layout* layout
        cdef bint again = True
        if len(args) <= len(self.operands):
            raise TypeError(f"expected the errors to watch for and {len(self.operands)} operands")
        for k in range(self.length_count):
            lengths[k] = 1
        clear_errors()
        for k in range(len(self.operands)):
            if not self.take(self.operands[k], args[k + 1], lengths):
                raise Declined("its operands changed their type, shape or memory order")
        if self.target >= 0 and not self.may_write(args):
            raise Declined("it writes to an array that is read-only, or that overlaps another")
        for slot in range(self.region.count):
            layout = &(<Node>self.region.slots[slot].node).layout
            if not self.pieces or slot not in self.pieces:
                for k in range(layout.ndim):
                    layout.shape[k] = 1 if self.members[slot].lengths[k] < 0 else lengths[self.members[slot].lengths[k]]
                layout.size = checked_size(layout.shape, layout.ndim)
        cdef int raised = fetestexcept(errors)  # by the cast of a scalar
        cdef list results = [self.new_result(slot) for slot in self.results]
        while again and not raised:
            self.free_temporaries()
            clear_errors()
            again = run_plan(self.plan, self.region, None)
            raised = 0 if again else fetestexcept(errors)
        if self.backup >= 0:
            backup = results.pop(self.backup)
            if raised and not again:
                cnp.PyArray_CopyInto(args[1 + self.operands.index(self.target)], backup)
        if raised:
            raise Declined("it meets a floating-point error, of which only NumPy can warn")
        return results

    cdef void free_temporaries(self) noexcept:
        cdef Py_ssize_t slot
        for slot in range(self.region.count):
            Py_XDECREF(self.region.slots[slot].owner)
            self.region.slots[slot].owner = NULL

    def __getitem__(self, tuple args not None):
        """It is no call, since CPython would run signal handlers after one, between a write and what must follow it."""
        if the_lock.depth:
            raise Declined("another thread is using the engine")
        the_lock.acquire()
        try:
            return self.run(args)
        finally:
            self.free_temporaries()
            the_lock.release()
