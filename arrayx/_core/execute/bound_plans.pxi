# Plans on `cpu` that are bound once, and then run on NumPy's own arrays. The accelerator makes them.
#
# One keeps a region for good. A run only checks its operands, and puts their addresses and layouts in the nodes.

cdef extern from "float_errors.h":
    enum:
        ERROR_FLAGS
    int fetestexcept(int flags)
    int feclearexcept(int flags)

cdef extern from "mappings.h":
    bint may_be_mapped_twice(const void* first, const void* second)

cdef enum:
    MOST_LENGTHS = 64
    MOST_PARTS = 2 * INLINE_AXES

cdef enum:  # the kinds of part, each by the number of integers that it has
    NEW_AXIS = 0
    INTEGER = 1
    SLICE = 3


class Declined(Exception):
    """The operands are not such as the plan is for. No array has changed."""


cdef struct Part:  # of a key. It has the places of its integers among the arguments, or 0 for None
    int kind
    int start, stop, step


cdef struct Member:  # what a plan knows of one of its nodes
    int[INLINE_AXES] lengths  # which of the region's each axis has, or -1 for 1
    int[INLINE_AXES] order  # of a result: its axes, from the slowest in memory
    int place  # of an operand among the arguments, and else 0
    int given  # the type of a scalar
    bint is_piece, is_copied
    uint64_t pattern
    bint has_pattern  # whether the layout in its node is known to
    int part_count  # of the key that gives the operand from its argument
    Part[MOST_PARTS] parts


cdef inline int raised_errors(int errors) noexcept:
    return fetestexcept(errors) if errors else 0


cdef inline void clear_errors(int errors) noexcept:
    if raised_errors(errors):  # which is far quicker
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
            pattern = pattern << 2 | (llabs(own) > llabs(layout.strides[other])) | (own == layout.strides[other]) << 1
    return pattern


cdef inline Py_ssize_t bound_at(tuple args, int place, Py_ssize_t default) except? -1:
    return <Py_ssize_t>args[place] if place else default


cdef inline Py_ssize_t clipped(Py_ssize_t bound, Py_ssize_t length) noexcept:
    return max(bound + length, 0) if bound < 0 else min(bound, length)


cdef char* read_view(Layout* layout, cnp.ndarray values, Member* member, tuple args) except? NULL:
    """What NumPy would give for the member's key, without the object. NULL unless it has the layout's axes."""
    cdef Py_ssize_t length, start, stop, step, size = values.itemsize
    cdef const Part* part
    cdef char* data = values.data
    cdef int k, axis = 0, ndim = 0
    if not cnp.PyArray_ISALIGNED(values):
        return NULL
    layout.size = 1
    for k in range(member.part_count):
        part, length, step = member.parts + k, 1, 0
        if part.kind != NEW_AXIS:
            if axis == values.ndim or values.strides[axis] & (size - 1):
                return NULL
            length, step = values.shape[axis], bound_at(args, part.step, 1)
            start = bound_at(args, part.start, 0 if step > 0 else PY_SSIZE_T_MAX)
            if part.kind == INTEGER:
                if not -length <= start < length:
                    return NULL
                data, axis = data + (start + length * (start < 0)) * values.strides[axis], axis + 1
                continue
            if step == 0 or step < -PY_SSIZE_T_MAX:
                return NULL
            stop = bound_at(args, part.stop, PY_SSIZE_T_MAX if step > 0 else PY_SSIZE_T_MIN)
            if step == 1:  # which spares a division
                start, stop = clipped(start, length), clipped(stop, length)
            length = max(stop - start, 0) if step == 1 else PySlice_AdjustIndices(length, &start, &stop, step)
            data += start * values.strides[axis] if length else 0
            step, axis = step * (values.strides[axis] >> trailing_zeros(size)) if length > 1 else 0, axis + 1
        if ndim == layout.ndim:
            return NULL
        member.has_pattern &= layout.shape[ndim] == length and layout.strides[ndim] == step
        layout.shape[ndim], layout.strides[ndim], layout.size, ndim = length, step, layout.size * length, ndim + 1
    return data if axis == values.ndim and ndim == layout.ndim else NULL


cdef inline Extent extent_of_bytes(cnp.ndarray values, Layout* layout) noexcept:
    """For any array of few axes, whatever its dtype."""
    cdef int axis
    start_layout(layout)
    layout.ndim = values.ndim
    for axis in range(values.ndim):
        layout.shape[axis], layout.strides[axis] = values.shape[axis], values.strides[axis]
    return Extent(values.data, layout, 1, values.itemsize)


cdef inline bint is_plainly_writable(cnp.ndarray values) noexcept:
    """The flag that NumPy keeps to itself asks for a warning, as the results of `broadcast_arrays` have it."""
    return cnp.PyArray_FLAGS(values) & cnp.NPY_ARRAY_WRITEABLE and cnp.PyArray_FLAGS(values) >= 0


cdef bint meets(cnp.ndarray read, Extent written, target) noexcept:
    """`written` is a part of the array `target`."""
    cdef Layout layout
    if read.ndim > INLINE_AXES or may_be_mapped_twice(<void*>target, <void*>read):
        return True
    return cnp.PyArray_SIZE(read) and overlap(extent_of_bytes(read, &layout), written) != APART


def overlaps(cnp.ndarray read not None, cnp.ndarray written not None):
    """Whether a plan that writes to one array could not be given the other."""
    cdef Layout layout
    return written.ndim > INLINE_AXES or meets(read, extent_of_bytes(written, &layout), written)


@cython.final
cdef class BoundPlan:
    """`plan[errors, *arguments]` gives the results, or raises `FloatingPointError` for one of those errors.

    `operands` has for each slot its place among the arguments, its strides or a scalar of its type, and the key of its
    view. `results` has for each its axes, from the slowest. A step in `pieces` may have any length along an axis that
    the steps give more than one. If it `is_quiet`, only the casts of its scalars can meet an error.

    If the last step is a store, its target must overlap no operand but those that may be `copied`, and none of the
    arguments in the places `others`. A `backup` is a result which puts the target back after an error. One that
    `is_lazy` may instead let the write stand. The last result is then the arguments, the backup, and a mask of the
    elements that this has, among which are all that met an error. Otherwise it is None.
    """

    cdef Region region
    cdef Plan plan
    cdef Member* members
    cdef tuple results, others
    cdef bint is_running
    cdef bint casts_scalars  # to float32, which may overflow
    cdef bint is_quiet, is_lazy, has_copies
    cdef int length_count, last_place, target, backup
    cdef LazyStore lazy  # its operand is -1 if the backup has to be whole

    def __cinit__(self, tuple steps not None, dict operands not None, dict results not None, backup, tuple pieces,
                  tuple copied, tuple others, bint is_quiet, bint is_lazy):
        cdef Node node
        cdef Member* member
        lengths = list({length for step in steps for length in step.shape if length != 1})
        if len(lengths) > MOST_LENGTHS or max([len(step.shape) for step in steps]) > INLINE_AXES:
            raise ValueError(f"expected at most {MOST_LENGTHS} lengths and {INLINE_AXES} axes")
        self.region, self.plan, self.length_count = Region.__new__(Region), Plan.__new__(Plan), len(lengths)
        self.results, self.others, self.last_place = tuple(results), others, max(others, default=0)
        self.target = steps[len(steps) - 1].args[1] if steps[len(steps) - 1].op == "store" else -1
        self.backup = -1 if backup is None else self.results.index(backup)
        self.members = <Member*>resized(NULL, len(steps) * sizeof(Member))
        memset(self.members, 0, len(steps) * sizeof(Member))
        self.region.start(HOST)
        for slot, step in enumerate(steps):
            node, member = scalar_node(SCALAR_KIND, checked_code(step.dtype), HOST), self.members + <int>slot
            self.region.append(node, -1, False)
            node.layout.ndim, member.is_piece, member.is_copied = len(step.shape), slot in pieces, slot in copied
            for axis, length in enumerate(step.shape):
                node.layout.shape[axis], member.lengths[axis] = length, -1 if length == 1 else lengths.index(length)
                member.order[axis] = results[slot][axis] if slot in results else axis
            if slot in operands:
                place, example, key = operands[slot]
                self.describe_operand(member, node, place, example, key)
        found = planner.BoundHostPlan(steps, self.results, HOST.backend)
        self.plan.launches, self.plan.count = tuple([team_of(team) for team in found.launches]), len(found.stages)
        self.plan.outputs = self.plan.unstored = ()
        self.is_quiet, self.is_lazy, self.has_copies, self.lazy.operand = is_quiet, is_lazy, bool(copied), -1
        if is_lazy and len(found.stages) == 1 and not found.stages[0].nest.reduced:
            sources = (<Launch>self.plan.launches[0]).sources
            self.lazy.operand = [getattr(source, "slot", -1) for source in sources].index(backup)

    def __dealloc__(self):
        PyMem_Free(self.members)

    cdef int describe_operand(self, Member* member, Node node, place, example, key) except -1:
        places = [place, *[bound for part in key for bound in part]]
        if len(key) > MOST_PARTS or min(places) < 0:
            raise ValueError(f"expected a key of at most {MOST_PARTS} parts, got {key}")
        self.last_place, member.place, member.part_count = max(self.last_place, max(places)), place, len(key)
        member.given = NO_TYPE if type(example) is tuple else scalar_type(example)
        for k, part in enumerate(key):
            start, stop, step = (*part, 0, 0, 0)[:3]
            member.parts[<int>k] = Part(len(part), start, stop, step)
        for axis in range(node.layout.ndim):
            node.layout.strides[axis] = example[axis] if node.layout.shape[axis] > 1 else 0
        member.pattern = pattern_of(&node.layout)
        self.casts_scalars |= member.given != NO_TYPE and DTYPES[node.code].char in "fF"
        return 0

    cdef bint take(self, int slot, tuple args, Py_ssize_t* lengths) except -1:
        cdef Node node = <Node>self.region.slots[slot].node
        cdef Member* member = self.members + slot
        cdef Py_ssize_t length
        cdef int axis
        value = args[member.place]
        if member.given != NO_TYPE:
            return scalar_type(value) == member.given and read_scalar(value, member.given, node.code, node.data)
        if not cnp.PyArray_CheckExact(value):
            return False
        dtype = (<cnp.ndarray>value).descr
        if dtype is not DTYPES[node.code]:  # as after a pickle
            if type(dtype) is not type(DTYPES[node.code]) or not dtype.isnative or dtype.metadata:
                return False
        self.region.slots[slot].data = read_view(&node.layout, <cnp.ndarray>value, member, args)
        if self.region.slots[slot].data == NULL or member.is_piece:
            return self.region.slots[slot].data != NULL
        for axis in range(node.layout.ndim):
            length = node.layout.shape[axis]
            if member.lengths[axis] >= 0 and lengths[member.lengths[axis]] == 1 < length:
                lengths[member.lengths[axis]] = length
            elif length != (1 if member.lengths[axis] < 0 else lengths[member.lengths[axis]] + (length == 1)):
                return False
        member.has_pattern = member.has_pattern or pattern_of(&node.layout) == member.pattern
        return member.has_pattern

    cdef inline Extent extent_at(self, int slot) noexcept:
        cdef Layout* layout = &(<Node>self.region.slots[slot].node).layout
        cdef int size = ITEMSIZE[(<Node>self.region.slots[slot].node).code]
        return Extent(self.region.slots[slot].data, layout, size, size)

    cdef object copy_operand(self, int slot):
        """Returns what keeps the copy alive."""
        cdef Extent read = self.extent_at(slot)
        cdef Layout* layout = &self.region.node(slot).layout
        cdef Py_ssize_t[INLINE_AXES] strides
        cdef cnp.ndarray copy = new_owner(DTYPES[self.region.node(slot).code], layout.ndim, layout.shape, NULL)
        cdef int axis
        for axis in range(layout.ndim):
            strides[axis], layout.strides[axis] = layout.strides[axis] * read.unit, copy.strides[axis] // read.unit
        copy_elements(copy.data, <Index*>copy.strides, read.first, <Index*>strides, <Index*>layout.shape, layout.ndim,
                      read.itemsize)
        self.region.slots[slot].data, self.members[slot].has_pattern = copy.data, False
        return copy

    cdef bint may_write(self, tuple args, list copies) except -1:
        cdef Extent written = self.extent_at(self.target)
        cdef int slot
        cdef bint is_twice
        target = args[self.members[self.target].place]
        for slot in range(self.region.count):
            if self.members[slot].place and self.members[slot].given == NO_TYPE and slot != self.target:
                is_twice = may_be_mapped_twice(<void*>target, <void*>args[self.members[slot].place])
                if self.extent_at(slot).layout.size and (is_twice or overlap(self.extent_at(slot), written) != APART):
                    if not self.members[slot].is_copied:
                        return False
                    copies.append(self.copy_operand(slot))
        for place in self.others:
            if not cnp.PyArray_Check(args[place]) or meets(args[place], written, target):
                return False
        return is_plainly_writable(target) and not may_repeat(written.layout)

    cdef void restore(self, cnp.ndarray backup) noexcept:
        cdef Extent written = self.extent_at(self.target)
        cdef Py_ssize_t[INLINE_AXES] strides
        cdef int axis
        for axis in range(backup.ndim):
            strides[axis] = written.layout.strides[axis] * written.unit
        copy_elements(written.first, <Index*>strides, backup.data, <Index*>backup.strides, <Index*>backup.shape,
                      backup.ndim, written.itemsize)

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
        if len(args) <= self.last_place:
            raise TypeError(f"expected the errors to watch for and {self.last_place} arguments")
        for k in range(self.length_count):
            lengths[k] = 1
        clear_errors(errors)
        for slot in range(self.region.count):
            if self.members[slot].place and not self.take(slot, args, lengths):
                raise Declined("its operands changed their type, shape or memory order")
        cdef list copies = [] if self.has_copies else None
        if self.target >= 0 and not self.may_write(args, copies):
            raise Declined("it writes to an array that is read-only, or that overlaps another")
        for slot in range(self.region.count):
            layout = &(<Node>self.region.slots[slot].node).layout
            if not self.members[slot].place:
                for k in range(layout.ndim):
                    layout.shape[k] = 1 if self.members[slot].lengths[k] < 0 else lengths[self.members[slot].lengths[k]]
                layout.size = checked_size(layout.shape, layout.ndim)
        if self.casts_scalars and raised_errors(errors):
            raise FloatingPointError
        cdef list results = [self.new_result(slot) for slot in self.results]
        backup = results.pop(self.backup) if self.backup >= 0 else None
        marks = self.new_marks(backup, errors) if self.lazy.operand >= 0 and not copies else None
        self.region.lazy, errors = NULL if marks is None else &self.lazy, errors * (not self.is_quiet)
        if self.is_lazy:
            results.append(None)
            unheard = args, backup, marks  # made before the write, after which nothing may fail
        while run_plan(self.plan, self.region, None):  # it has compiled instead
            self.region.free_temporaries()
            clear_errors(errors)
        if not raised_errors(errors):
            return results
        if marks is not None:
            results[len(results) - 1] = unheard if self.lazy.state else None
            return results
        if backup is not None:
            self.restore(backup)
        raise FloatingPointError

    cdef object new_marks(self, cnp.ndarray backup, int errors):
        cdef Layout* layout = &self.region.node(self.results[self.backup]).layout
        cdef cnp.ndarray marks = new_owner(DTYPES[BOOL], layout.ndim, layout.shape, layout.strides)
        self.lazy.errors, self.lazy.state, self.lazy.marks, self.lazy.size = errors, 0, marks.data, layout.size
        return marks

    def __getitem__(self, tuple args not None):
        """It is no call, since CPython would run signal handlers after one, between a write and what must follow it."""
        if the_lock.depth or self.is_running:
            raise Declined("another thread is using the engine")
        the_lock.acquire()
        self.is_running = True
        try:
            return self.run(args)
        finally:
            self.region.free_temporaries()
            self.is_running = False
            the_lock.release()
