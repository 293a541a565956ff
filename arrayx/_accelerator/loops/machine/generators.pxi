# The user's generators. One lives only within the transaction that has made it, so it needs no undoing.

cdef enum:
    RESUME_COST = 30  # nanoseconds

cdef Code last_resumed = None


@cython.final
@cython.no_gc
@cython.internal
cdef class Generator:
    """A call that has been suspended. Its values stay in the cells of its code until another call needs those."""

    cdef Code code
    cdef Value* values  # NULL until then
    cdef Instruction* position  # NULL once it has ended

    def __cinit__(self, Code code not None):
        self.code, self.position = code, code.instructions

    def __dealloc__(self):
        cdef Index k
        for k in range(self.code.cell_count if self.values != NULL else 0):
            release(self.values + k)
        PyMem_Free(self.values)

    cdef int take_cells(self) except -1:
        cdef Generator other = <Generator>self.code.resident
        cdef Index k
        if other is self:
            return 0
        if other is not None and other.position != NULL:
            if other.values == NULL:
                other.values = <Value*>zeroed(self.code.cell_count, sizeof(Value))
            for k in range(self.code.cell_count):
                hand_on(other.values + k, self.code.values[k])
        for k in range(self.code.variable_count if self.values == NULL else self.code.cell_count):
            hand_on(self.code.values[k], &nothing if self.values == NULL else self.values + k)
        self.code.resident = self
        return 0

    cdef int start(self, function, Value* arguments) except -1:
        cdef Index k
        running = self.code.running
        self.code.prepare()
        self.take_cells()
        for k in range(len(self.code.parameters)):
            hand_on(self.code.values[k], arguments + k)
        read_closure(self.code, function)
        if running is not None:
            (<Generator>running).take_cells()
        return 0

    cdef int resume(self, Value* result) except -1:
        """0 if it has ended. `result` may be a cell of a call of the same code, which is waiting for it."""
        global depth, uncompilable, last_resumed
        cdef int64_t others = executed - uncompilable
        cdef Instruction* last
        cdef Value item
        if self.position == NULL:
            return 0
        check_unsealed()
        check_depth()
        save(-RESUME_COST)
        running, self.code.running, depth, item.tag = self.code.running, self, depth + 1, UNBOUND
        try:
            self.take_cells()
            last = execute(self.position, &item)
        finally:
            self.code.running, depth = running, depth - 1
            if running is not None:
                (<Generator>running).take_cells()
        self.position, uncompilable, last_resumed = last + 1, executed - others, self.code
        if last.opcode == YIELD:
            return hand_on(result, &item)
        self.position = NULL
        release(&item)
        return 0

    def __iter__(self):
        return self

    def __next__(self):
        """For `enumerate`, `list` and their like."""
        cdef Cell item = Cell()
        if not self.resume(&item.value):
            raise StopIteration
        return box(&item.value)


cdef bint has_generator(const Value* value) except -1:
    """Whether it is an object whose `__iter__` is one."""
    method = member(type(<object>value.o), "__iter__") if value.tag == OBJECT and is_users(<object>value.o) else None
    return PyFunction_Check(method) and method.__code__.co_flags & CO_GENERATOR


cdef inline int note_resumed(Callee callee) noexcept:
    """After an instruction that may have run a generator. Native code must know that it can reach the user's code."""
    global last_resumed
    if last_resumed is not None:
        callee.code, last_resumed = last_resumed, None
    return 1


cdef int step_iterator(Callee callee, Value* result, const Value* iterator) except -1:
    cdef bint has_item
    source = <object>iterator.o
    if type(source) is Generator:
        has_item = (<Generator>source).resume(result)
    else:
        item = next(source, NO_VALUE)
        has_item = item is not NO_VALUE and unbox(result, item)
    return note_resumed(callee) and has_item
