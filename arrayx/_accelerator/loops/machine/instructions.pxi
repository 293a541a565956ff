# Instructions, and interpreting them.

cdef enum:
    # Those below MOVE are the operators on two operands.
    MOVE = GREATER_EQUAL + 1
    ASSIGN_GLOBAL, UNARY, NOT, IS, IN, JUMP, JUMP_IF, JUMP_UNLESS, RANGE, NEXT_IN_RANGE, ITERATE, NEXT, GET_ITEM
    SET_ITEM, GET_ATTRIBUTE, GET_METHOD, SET_ATTRIBUTE, CALL, TUPLE, LIST, TABLE, PUSH, UNPACK, FAIL, RETURN, YIELD

# Their names in `assembler.py`, in that order.
cdef list OPCODES = (
    "move assign_global unary not is in jump jump_if jump_unless range next_in_range iterate next get_item "
    "set_item get_attribute get_method set_attribute call tuple list table push unpack fail return yield"
).split()

cdef enum:
    TICKS = 1024  # instructions between looks at the clock
    # What native code would save on these, in instructions.
    VIEW_WEIGHT = 4
    VECTOR_WEIGHT = 10
    CALL_WEIGHT = 12

cdef struct Instruction:
    int opcode, number, count
    bint is_update
    bint[2] has_jumped  # whether it has ever gone on, and whether it has ever jumped
    Value* result
    Value* a
    Value* b
    Value** more
    Key key
    Instruction* target
    PyObject* detail
    PyObject* callee

cdef Stack outer_values  # of the calls that a recursive one has interrupted
cdef int64_t executed = 0, next_tick = 0
cdef list used_codes = []
cdef Runner running_loop = None


cdef void* zeroed(Index count, Index size) except NULL:
    cdef void* memory = PyMem_Calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef inline Value* value_of(Cell cell) noexcept:
    return &nothing if cell is None else &cell.value


@cython.final
cdef class Code:
    """A function or a loop, as `assembler.py` describes it.

    `variables` begin with the parameters and the free ones. The first `unnamed` parameters take no keyword. The last
    are `*args` if it `takes_more`, and `**kwargs` if it `takes_keywords`. Native code begins at `body`, and leaves
    a loop's `results` in their cells, or what a function has `returned` in that.
    """

    cdef Instruction* instructions
    cdef Value** values  # of the variables, and then of the temporaries
    cdef Index length, variable_count, cell_count
    cdef readonly list listing, variables
    cdef readonly tuple parameters, free
    cdef readonly int unnamed, positional
    cdef readonly bint takes_more, takes_keywords, is_generator
    cdef readonly object origin, globals
    cdef object resident, running  # the generator whose values are in the cells, and the latest that has not paused
    cdef list kept, global_cells
    cdef int calls
    cdef int64_t run, closure_run

    cdef readonly Index body
    cdef readonly list results
    cdef readonly Cell returned
    cdef public Native native
    cdef public object analysis
    cdef readonly dict guards  # a number for each instruction that has had some
    cdef readonly set misses  # the numbers of those that have failed
    cdef public int compiles
    cdef public int64_t lag, slack  # what native code would have saved, and what optimising it would
    cdef public int64_t patience  # their sum, at which to consider compiling
    cdef public int64_t interpreted, compiled  # iterations or calls. Compiled calls do not count
    cdef int64_t worth  # what a call in native code saves on CPython

    def __cinit__(self, list listing not None, list variables, list temporaries, list global_cells, *, origin=None,
                  globals=None, tuple parameters=(), int unnamed=0, int positional=0, tuple free=(),
                  bint takes_more=False, bint takes_keywords=False):
        cdef Instruction* at
        cdef Part* part
        cells = variables + temporaries
        if len(parameters) > MOST_ARGUMENTS or len(parameters) + len(free) > len(variables):
            refuse(f"it calls a function of more than {MOST_ARGUMENTS} parameters")
        if not listing or listing[len(listing) - 1].name != "return":
            raise ValueError("expected instructions that end with a return")
        self.origin, self.globals, self.parameters, self.free = origin, globals, parameters, free
        if not 0 <= unnamed <= positional <= len(parameters) - takes_more - takes_keywords:
            raise ValueError("expected a parameter for each place")
        self.unnamed, self.positional, self.global_cells = unnamed, positional, global_cells
        self.takes_more, self.takes_keywords = takes_more, takes_keywords
        self.is_generator = origin is not None and origin.co_flags & CO_GENERATOR
        self.listing, self.variables, self.kept, self.variable_count = listing, variables, [cells], len(variables)
        self.results, self.guards, self.misses = [], {}, set()
        self.returned = None if origin is None else Cell()
        self.values = <Value**>zeroed(len(cells), sizeof(Value*))
        for cell in cells:
            self.values[self.cell_count], self.cell_count = value_of(cell), self.cell_count + 1
        self.instructions = <Instruction*>zeroed(len(listing), sizeof(Instruction))
        for line in listing:
            at, self.length = self.instructions + self.length, self.length + 1
            at.number = OPERATION_NAMES.index(line.operation) if line.operation else 0
            at.is_update = line.name == "update"
            at.opcode = at.number if at.is_update or line.name == "operate" else MOVE + OPCODES.index(line.name)
            at.result, at.a, at.b = value_of(line.result), value_of(line.a), value_of(line.b)
            at.target = self.instructions + <Index>range(len(listing))[line.target.position if line.target else 0]
            self.kept.append(callee := Callee())
            if GET_ATTRIBUTE <= at.opcode <= SET_ATTRIBUTE:
                at.number, (<Callee>callee).found = hash(line.detail) & (EVERY_NAME - 1), Cell()
            at.detail, at.callee = <PyObject*>line.detail, <PyObject*>callee
            at.more, at.count = <Value**>zeroed(len(line.more), sizeof(Value*)), len(line.more)
            for k, cell in enumerate(line.more):
                at.more[<int>k] = value_of(cell)
            at.key = Key(<Part*>zeroed(len(line.key), sizeof(Part)), len(line.key), line.detail is tuple)
            for k, bounds in enumerate(line.key):
                part = at.key.parts + <int>k
                part.start = value_of(bounds[0])
                if len(bounds) == 3:
                    part.stop, part.step = value_of(bounds[1]), value_of(bounds[2])

    def __dealloc__(self):
        cdef Index k
        for k in range(self.length):
            PyMem_Free(self.instructions[k].more)
            PyMem_Free(self.instructions[k].key.parts)
        PyMem_Free(self.instructions)
        PyMem_Free(self.values)

    def history(self, Index position):
        """An instruction's address and callee, and whether it has ever gone on to the next and ever jumped."""
        cdef Instruction* at = self.instructions + <Index>range(self.length)[position]
        return <uintptr_t>at, <Callee>at.callee, at.has_jumped[False], at.has_jumped[True]

    def called(self):
        """The code that each of its instructions has last run, for those that have."""
        cdef Index k
        return [code for k in range(self.length) if (code := (<Callee>self.instructions[k].callee).code) is not None]

    cdef inline bint is_ripe(self) noexcept:
        return self.lag + self.slack > self.patience

    cdef inline int prepare(self) except -1:
        """For the present run."""
        if self.run != run_number:
            used_codes.append(self)
            for cell in self.global_cells:
                (<Global?>cell).fetch()
            self.run = run_number
        return 0

    cdef inline int enter(self) except -1:
        """There is one set of cells for all calls, so the values of one that is still running are put aside."""
        cdef Value* outer
        cdef Index k
        self.prepare()
        if self.calls:
            outer = <Value*>push(&outer_values, self.cell_count * sizeof(Value))
            for k in range(self.cell_count):
                outer[k], self.values[k].tag = self.values[k][0], UNBOUND
        self.calls += 1
        return 0

    cdef inline void leave(self) noexcept:
        cdef Index k
        self.calls -= 1
        if not self.calls:
            for k in range(self.variable_count):
                release(self.values[k])
            return
        outer_values.used -= self.cell_count * sizeof(Value)
        for k in range(self.cell_count):
            put_back(self.values[k], <Value*>(outer_values.data + outer_values.used) + k)


cdef int start_range(Instruction* at) except -1:
    """`more` has the next value, the stop and the step, and then the arguments."""
    cdef int k, count = at.count - 3
    if at.a.tag != OBJECT or at.a.o != <PyObject*>range:
        refuse("its `range` is not Python's")
    set_integer(at.more[0], INT, 0, 0)
    set_integer(at.more[2], INT, 1, 0)
    for k in range(count):
        if not is_index(at.more[3 + k]) or not -EXACT < at.more[3 + k].i < EXACT:
            refuse("its range is not of small integers")
        set_integer(at.more[k + (count == 1)], INT, at.more[3 + k].i, 0)
    return 0 if at.more[2].i else refuse("its range has no step")


cdef int run_call(Instruction* at) except -1:
    cdef const Value* args[MOST_ARGUMENTS + 3]
    cdef int k, first = 2 + (at.b.tag == UNBOUND)
    if at.count > MOST_ARGUMENTS:
        refuse(f"it gives a function more than {MOST_ARGUMENTS} arguments")
    args[2] = at.b
    for k in range(at.count):
        args[3 + k] = at.more[k]
    if at.key.count:
        return call_spreading(at, args + first, at.count + 3 - first)
    return call(at, at.result, args + first, at.count + 3 - first, <tuple>at.detail)


cdef int call_spreading(Instruction* at, const Value** args, int count) except -1:
    """Its key has the sequence after `*`, and the dictionary after `**`."""
    cdef Value[MOST_ARGUMENTS] spread
    cdef const Value* more = at.key.parts[0].start
    cdef Index k, made = 0, named = len(<tuple>at.detail)
    mapping = box(at.key.parts[1].start)
    if not is_sequence(more) or type(mapping) is not dict or any([type(name) is not str for name in mapping]):
        refuse("it spreads something else than a sequence and a dictionary of names")
    cdef Index length = length_of(more), total = length + len(mapping)
    if count + total > MOST_ARGUMENTS:
        refuse(f"it gives a function more than {MOST_ARGUMENTS} arguments")
    keywords = <tuple>at.detail + tuple(mapping) if mapping else <tuple>at.detail
    if keywords != (<Callee>at.callee).keywords:
        if len(set(keywords)) < len(keywords):
            refuse("it calls a function with the wrong arguments")
        (<Callee>at.callee).count, (<Callee>at.callee).keywords = -1, keywords  # so that it is classified again
    for k in range(count - 1, count - 1 - named, -1):
        args[k + length] = args[k]
    try:
        for k in range(length):
            spread[k].tag, args[count - named + k], made = UNBOUND, spread + k, made + 1
            item_at(spread + k, more, k)
        for item in (<dict>mapping).values():
            spread[made].tag, args[count + made], made = UNBOUND, spread + made, made + 1
            unbox(spread + made - 1, item)
        return call(at, at.result, args, count + total, keywords)
    finally:
        for k in range(made):
            release(spread + k)


cdef int pack(Value* result, Value** items, int count, bint is_tuple) except -1:
    cdef int k
    made = PyTuple_New(count) if is_tuple else PyList_New(count)
    for k in range(count):
        put_in_new(made, k, box(items[k]))
    if not is_tuple:
        note_new(<PyObject*>made)
    return set_reference(result, OBJECT, made)


cdef object nested_lists(Value** items, int count, tuple shape):
    cdef int k, part = count // <int>shape[0]
    if len(shape) == 1:
        return [box(items[k]) for k in range(count)]
    return [nested_lists(items + k * part, part, shape[1:]) for k in range(<int>shape[0])]


cdef int run_table(Instruction* at) except -1:
    """A call on nested lists of its cells, and maybe a dtype. `numpy.array` of numbers needs no lists."""
    cdef const Value* args[4]
    cdef Value lists
    cdef tuple shape, keywords
    shape, keywords = <tuple>at.detail
    if at.a.tag == OBJECT and at.a.o == <PyObject*>NUMPY_ARRAY:
        if from_numbers(at.result, at.more, at.count, shape, at.b):
            return 0
    work_on_objects(1 + at.count // 4)
    lists.tag, args[2], args[3] = UNBOUND, &lists, at.b
    try:
        set_reference(&lists, OBJECT, nested_lists(at.more, at.count, shape))
        return call(at, at.result, args + 2, 2 - is_missing(at.b), keywords)
    finally:
        release(&lists)


cdef int run_slowly(Instruction* at) except -1:
    """The instructions that make or take apart objects, which would crowd the common ones."""
    cdef int k, opcode = at.opcode
    if opcode == TUPLE or opcode == LIST:
        work_on_objects(1 + at.count // 4)
        return pack(at.result, at.more, at.count, opcode == TUPLE)
    if opcode == TABLE:
        return run_table(at)
    if opcode == ITERATE:
        if not meets_list(<Callee>at.callee, at.a) and at.a.tag != ARRAY:
            work_on_objects(1)
        set_integer(at.b, INT, 0, 0)
        if not is_sequence(at.a):
            if has_generator(at.a):
                return call_special(<Callee>at.callee, at.result, "__iter__", at.a, NULL)
            return set_reference(at.result, ITERATOR, iter(iterable(at.a)))
        copy(at.result, at.a)
        return 0
    if opcode == RANGE:
        save(-2 * CALL_GAIN)
        return start_range(at)
    if opcode == NOT:
        return set_integer(at.result, BOOL, not truth(at.a), 0)
    if opcode == UNPACK:
        meets_list(<Callee>at.callee, at.a)
        return unpack(<Callee>at.callee, at.a, at.more, at.count)
    if opcode == IS or opcode == IN:
        return set_integer(at.result, BOOL, is_same(at.a, at.b) if opcode == IS else contains(at.b, at.a), 0)
    return refuse(<str>at.detail)


cdef inline int move(Value* target, const Value* source) except -1:
    if source.tag == UNBOUND or source.tag == ITERATOR:
        box(source)  # which says why not
    copy(target, source)
    return 0


cdef inline int count_instructions(Index count) except -1:
    global executed, next_tick
    executed += count
    if executed >= next_tick:
        next_tick = executed + TICKS
        check_time()
    return 0


cdef int operate_otherwise(Instruction* at) except -1:
    if holds_complex(at.a) or holds_complex(at.b):
        if on_complexes(at.opcode, at.result, at.a, at.b):
            return 0
    elif on_mixed(at.opcode, at.result, at.a, at.b):
        save(SCALAR_GAIN * (at.result.tag > FLOAT))
        return 0
    if at.is_update:
        return operate_in_place(<Callee>at.callee, at.opcode, at.result, at.a, at.b)
    return operate(<Callee>at.callee, at.opcode, at.result, at.a, at.b)


cdef inline int run_operator(Instruction* at, int operation) except -1:
    if not on_like_numbers(operation, at.result, at.a, at.b):
        return operate_otherwise(at)
    save(SCALAR_GAIN * (at.result.tag > FLOAT))
    return 0


cdef inline int run_get_item(Instruction* at) except -1:
    cdef char* element
    cdef Index position
    if at.a.tag == ARRAY:
        element = find_element(array_of(at.a), &at.key)
        if element != NULL:
            save(ELEMENT_GAIN)
            return load(at.result, element, type_number(array_of(at.a)))
    elif meets_list(<Callee>at.callee, at.a):
        position = position_in(<object>at.a.o, &at.key)
        if position >= 0:
            return unbox(at.result, <object>PySequence_Fast_GET_ITEM(<object>at.a.o, position))
    return get_item(<Callee>at.callee, at.result, at.a, &at.key)


cdef inline int run_set_item(Instruction* at) except -1:
    cdef char* element = NULL
    if at.a.tag == ARRAY:
        element = find_element(array_of(at.a), &at.key)
    elif not meets_list(<Callee>at.callee, at.a) and at.a.tag == OBJECT and is_users(<object>at.a.o):
        setter = member(type(<object>at.a.o), "__setitem__")
        if PyFunction_Check(setter):
            return call_setter(<Callee>at.callee, setter, at.a, box_key(&at.key), at.b)
    return (element != NULL and store_element(array_of(at.a), element, at.b)) or set_item(at.a, &at.key, at.b)


cdef inline bint step_range(Instruction* at) noexcept:
    cdef Value* position = at.more[0]
    cdef int64_t number = position.i, stop = at.more[1].i, step = at.more[2].i
    if number >= stop if step > 0 else number <= stop:
        return False
    position.i = number + step
    return set_integer(at.result, INT, number, 0)


cdef inline int branch(Instruction* at, bint jumps) noexcept:
    at.has_jumped[jumps != 0] = True
    return jumps != 0


cdef inline int step(Instruction* at) except -1:
    """Returns whether it jumps. The common operators have cases of their own, so that the C compiler can fold each."""
    if at.opcode == ADD:
        run_operator(at, ADD)
    elif at.opcode == SUBTRACT:
        run_operator(at, SUBTRACT)
    elif at.opcode == MULTIPLY:
        run_operator(at, MULTIPLY)
    elif at.opcode == DIVIDE:
        run_operator(at, DIVIDE)
    elif at.opcode == LESS:
        run_operator(at, LESS)
    elif at.opcode == GREATER:
        run_operator(at, GREATER)
    elif at.opcode == EQUAL:
        run_operator(at, EQUAL)
    elif at.opcode == GET_ITEM:
        run_get_item(at)
    elif at.opcode == SET_ITEM:
        run_set_item(at)
    elif at.opcode == MOVE:
        move(at.result, at.a)
    elif at.opcode == ASSIGN_GLOBAL:
        note_global(<Global>at.detail)
        move(&(<Global>at.detail).value, at.a)
    elif at.opcode == JUMP or at.opcode >= RETURN:
        return True
    elif at.opcode == JUMP_IF or at.opcode == JUMP_UNLESS:
        return branch(at, truth(at.a) == (at.opcode == JUMP_IF))
    elif at.opcode == NEXT_IN_RANGE:
        return branch(at, not step_range(at))
    elif at.opcode == NEXT:
        at.b.i += 1
        meets_list(<Callee>at.callee, at.a)
        if at.a.tag == ITERATOR:
            return branch(at, not step_iterator(<Callee>at.callee, at.result, at.a))
        return branch(at, not item_at(at.result, at.a, at.b.i - 1))
    elif at.opcode == CALL:
        run_call(at)
    elif at.opcode == GET_ATTRIBUTE:
        get_attribute(at, at.result, at.a)
    elif at.opcode == SET_ATTRIBUTE:
        run_set_attribute(at)
    elif at.opcode == PUSH:  # to a comprehension's own list
        (<list?>box(at.a)).append(box(at.b))
    elif at.opcode == GET_METHOD:
        meets_list(<Callee>at.callee, at.a)
        get_method(at, at.result, at.b, at.a)
    elif at.opcode == UNARY:
        if not on_number(at.number, at.result, at.a):
            operate(<Callee>at.callee, at.number, at.result, at.a, NULL)
    else:
        run_operator(at, at.opcode) if at.opcode < MOVE else run_slowly(at)
    return False


cdef Instruction* execute(Instruction* start, Value* returned) except NULL:
    """Gives the instruction that has returned or yielded."""
    cdef Instruction* at
    while True:
        at = start
        while not step(at):
            at += 1
        count_instructions(at + 1 - start)
        if at.opcode >= RETURN:
            move(returned, at.a)
            return at
        start = at.target
