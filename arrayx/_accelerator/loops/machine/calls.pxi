# Calls. `natives.py` says once what each function is: the user's own, or one that the machine can undo.

cdef enum:
    FUNCTION, CLASS, PRINT, TEXT, ITERATING, MAKING, DRAW, LIBRARY, STAND_IN, WRAPPER

cdef list KINDS = "function class print text iterating making draw library stand_in wrapper".split()  # in that order

cdef enum:
    MOST_PARAMETERS = 4  # of a routine

cdef list recent_callees = []  # that have met another function in this run

cdef dict ROUTINES = {
    "abs": <uintptr_t>call_abs, "append": <uintptr_t>call_append, "arange": <uintptr_t>arange,
    "array": <uintptr_t>to_array, "clip": <uintptr_t>clip, "complex": <uintptr_t>join_parts,
    "copy": <uintptr_t>call_copy, "count": <uintptr_t>count_mask, "cross": <uintptr_t>cross, "dot": <uintptr_t>call_dot,
    "draw_choice": <uintptr_t>draw_choice, "draw_exponential": <uintptr_t>draw_exponential,
    "draw_integer": <uintptr_t>draw_integer, "draw_item": <uintptr_t>draw_item, "draw_normal": <uintptr_t>draw_normal,
    "draw_shaped": <uintptr_t>draw_shaped, "draw_standard": <uintptr_t>draw_standard,
    "draw_uniform": <uintptr_t>draw_uniform, "extend": <uintptr_t>call_extend, "extract": <uintptr_t>extract,
    "extreme": <uintptr_t>extreme, "filled": <uintptr_t>filled, "filled_like": <uintptr_t>filled_like,
    "flip": <uintptr_t>flip, "float": <uintptr_t>to_float, "get": <uintptr_t>look_up,
    "hasattr": <uintptr_t>has_attribute, "identity": <uintptr_t>identity, "int": <uintptr_t>to_int,
    "isinstance": <uintptr_t>is_instance, "join": <uintptr_t>concatenate, "len": <uintptr_t>call_len,
    "math": <uintptr_t>call_math, "mean": <uintptr_t>mean, "norm": <uintptr_t>norm, "outer": <uintptr_t>outer,
    "pop": <uintptr_t>pop, "position_of_extreme": <uintptr_t>position_of_extreme, "positions": <uintptr_t>positions,
    "pow": <uintptr_t>call_pow, "reduce": <uintptr_t>reduce_by, "reshape": <uintptr_t>reshape, "roll": <uintptr_t>roll,
    "round": <uintptr_t>call_round, "round_one_way": <uintptr_t>round_one_way,
    "round_to_digits": <uintptr_t>round_to_digits, "search": <uintptr_t>search, "sequence": <uintptr_t>to_sequence,
    "solve": <uintptr_t>solve, "sum": <uintptr_t>call_sum, "transpose": <uintptr_t>call_transpose,
    "type": <uintptr_t>call_type, "ufunc": <uintptr_t>call_ufunc, "where": <uintptr_t>where,
    "change_end": <uintptr_t>change_end, "deque": <uintptr_t>new_deque, "variance": <uintptr_t>variance,
    "errstate": <uintptr_t>change_errors, "set": <uintptr_t>new_set, "change_set": <uintptr_t>change_set,
    "setdefault": <uintptr_t>set_default, "delete": <uintptr_t>delete_item, "take_out": <uintptr_t>take_out,
    "copy_container": <uintptr_t>copy_container, "getattr": <uintptr_t>call_getattr,
    "unique": <uintptr_t>unique, "on_floats": <uintptr_t>call_on_floats, "adds_at_once": <uintptr_t>adds_at_once,
    "matmul": <uintptr_t>call_matmul, "draw_permutation": <uintptr_t>draw_permutation,
    "draw_by_rate": <uintptr_t>draw_by_rate, "draw_poisson": <uintptr_t>draw_poisson,
    "draw_binomial": <uintptr_t>draw_binomial, "draw_shuffle": <uintptr_t>draw_shuffle,
    "draw_sample": <uintptr_t>draw_sample, "draw_items": <uintptr_t>draw_items, "cumsum": <uintptr_t>cumsum,
    "searchsorted": <uintptr_t>searchsorted, "copy_object": <uintptr_t>copy_any, "draw_gauss": <uintptr_t>draw_gauss,
    "draw_in_python": <uintptr_t>draw_in_python, "index": <uintptr_t>find_in_list,
    "heappush": <uintptr_t>heap_push, "heappop": <uintptr_t>heap_pop, "astype": <uintptr_t>astype,
    "part": <uintptr_t>take_part, "remove": <uintptr_t>remove_item,
}


@cython.final
cdef class Callee:
    """What an instruction remembers of the function that it last called, or of the object that it last looked into."""

    cdef readonly object function, way, detail
    cdef readonly Code code
    cdef readonly bint is_bound
    cdef readonly int count  # of arguments, with a receiver
    cdef readonly object met  # the class whose operator or property it has run, what `isinstance` looked for, or dict
    cdef int kind, changed
    cdef int number  # the detail, if that is one
    cdef Routine routine
    cdef object recipe
    cdef bint takes_numbers
    cdef int arity  # of the routine, or -1 if it takes the arguments as they come
    cdef int[MOST_PARAMETERS] places
    cdef tuple keywords  # of a call that spreads its arguments
    cdef object generator
    cdef Stream stream
    cdef int64_t run

    cdef readonly object module
    cdef readonly Global cell  # in the module
    cdef object owner
    cdef readonly Cell found  # in the owner
    cdef PyObject* noted  # the object whose attribute it has set
    cdef int64_t found_at
    cdef readonly unsigned int version  # of a class
    cdef readonly int place  # of the attribute among the values of that class's objects, or -1
    cdef bint prefers_own  # whether an attribute of the object comes before what the class has
    cdef unsigned int method_version  # of the class whose function the detail is
    cdef Index key_count  # of its objects, when none had the function's name
    cdef readonly bint has_found_method  # the last time
    cdef readonly bint has_looked_up  # by name, since it learnt that
    cdef readonly bint has_compared_objects  # for equality, and needed no more than `are_equal`
    cdef readonly bint has_met_lists, has_met_others  # as its operand. A tuple counts as a list

    @property
    def is_function(self):
        return self.code is not None and self.kind == FUNCTION

    @property
    def is_class(self):
        return self.function is not None and self.kind == CLASS

    @property
    def knows_class(self):
        """Whether the class that it calls is still as it was when `detail` became its initializer."""
        return self.is_class and self.version != 0 and self.version == version_of(self.function)

    cdef int find(self, function, int count, tuple keywords) except -1:
        """A refusal leaves it as it was. A program may call None, which only the kinds that forget theirs check for."""
        if self.function is None or (self.kind != FUNCTION and self.kind != WRAPPER):
            recent_callees.append(self)
        if PyFunction_Check(function) and <uintptr_t>PyFunction_GET_CODE(function) in assembled:
            self.way, self.kind, self.count = None, FUNCTION, count
        else:
            check_errors()
            self.take(natives.classify(function, count - len(keywords), keywords), count)
            clear_errors()
        self.function = function
        return 0

    cdef int take(self, way, int count) except -1:
        places = way.places or ()
        if len(places) > MOST_PARAMETERS or max(places + (way.changed,)) >= count:
            raise ValueError("expected the places of arguments")
        self.way, self.kind, self.count, self.changed = way, KINDS.index(way.kind), count, way.changed
        self.routine, self.detail = <Routine><uintptr_t>ROUTINES[way.routine] if way.routine else NULL, way.detail
        self.number, self.version = way.detail if isinstance(way.detail, int) else 0, 0
        self.recipe, self.takes_numbers = way.recipe, way.takes_numbers
        self.arity = -1 if way.places is None else len(places)
        for k, place in enumerate(places):
            self.places[<int>k] = place
        return 0


cdef inline bint meets_list(Callee callee, const Value* value) noexcept:
    cdef bint is_list = holds(value, list) or holds(value, tuple)
    (&callee.has_met_lists if is_list else &callee.has_met_others)[0] = True
    return is_list


cdef inline int run_routine(Callee callee, Value* result, const Value** args, int count) except -1:
    """The result's cell is none of the arguments'."""
    cdef const Value* arranged[MOST_PARAMETERS]
    cdef int k
    if callee.arity < 0:
        return callee.routine(callee, result, args, count)
    for k in range(callee.arity):
        arranged[k] = &nothing if callee.places[k] < 0 else args[callee.places[k]]
    return callee.routine(callee, result, arranged, callee.arity)


cdef int call(Instruction* at, Value* result, const Value** args, int count, tuple keywords) except -1:
    """The last arguments are those of the keywords. There is room for two more before the first."""
    cdef Callee callee = <Callee>at.callee
    cdef Value receiver
    if at.a.tag == OBJECT and at.a.o == <PyObject*>callee.function and count == callee.count:
        return dispatch(callee, result, args, count, keywords)
    function = box(at.a)
    callee.is_bound = PyMethod_Check(function)
    if callee.is_bound:  # which keeps its object alive, and the cell keeps that
        save(-METHOD_COST)
        receiver = borrowed(OBJECT, <int64_t><uintptr_t>PyMethod_GET_SELF(function), 0)
        function, args, count = <object>PyMethod_GET_FUNCTION(function), args - 1, count + 1
        args[0] = &receiver
    elif is_users(function) and not isinstance(function, type):
        if PyFunction_Check(member(type(function), "__call__")):
            function, args, count = member(type(function), "__call__"), args - 1, count + 1
            args[0] = at.a
    if function is not callee.function or count != callee.count:
        callee.find(function, count, keywords)
    return dispatch(callee, result, args, count, keywords)


cdef inline int dispatch(Callee callee, Value* result, const Value** args, int count, tuple keywords) except -1:
    if callee.kind == FUNCTION:
        return call_function(callee, result, callee.function, args, count, keywords)
    if callee.kind == LIBRARY and callee.routine != NULL and run_routine(callee, result, args, count):
        return 1
    return call_otherwise(callee, result, args, count, keywords)


cdef int call_otherwise(Callee callee, Value* result, const Value** args, int count, tuple keywords) except -1:
    cdef int k, unchecked = count if callee.kind == MAKING else 0
    cdef Value wrapper
    if callee.kind == CLASS:
        return construct(callee, result, args, count, keywords)
    if callee.kind == WRAPPER:  # which is its stand-in's first argument
        wrapper = borrowed(OBJECT, <int64_t><uintptr_t><PyObject*>callee.function, 0)
        args, count = args - 1, count + 1
        args[0] = &wrapper
    if callee.kind == WRAPPER or callee.kind == STAND_IN:
        return call_function(callee, result, callee.detail, args, count, keywords)
    if callee.kind == ITERATING:
        given = [plain(args[k]) if is_number(args[k]) or callee.number else iterable(args[k]) for k in range(count)]
        made = apply(callee.function, PySequence_Fast_ITEMS(given), count, keywords)
        return set_reference(result, ITERATOR, iter(made))
    if callee.kind == PRINT or callee.kind == TEXT:
        for k in range(count):
            check_printable(box(args[k]), 3)
        if callee.kind == PRINT:
            return print_later(result, [box(args[k]) for k in range(count)], keywords)
    if callee.kind == DRAW:
        unchecked = not PyCFunction_Check(callee.function)  # whether the generator is an argument
        note_stream(callee, box(args[0]) if unchecked else <object>PyCFunction_GET_SELF(callee.function))
        if callee.routine != NULL and has_one_thread():
            if run_routine(callee, result, args + unchecked, count - unchecked):
                return 1
    if callee.recipe is not None and follow_recipe(callee, result, args, count, keywords):
        return 1
    return call_library(callee, result, args, count, keywords, unchecked)


cdef int follow_recipe(Callee callee, Value* result, const Value** args, int count, tuple keywords) except -1:
    """As `recipes.py` describes. Native code does not inline one, so it saves nothing there."""
    global uncompilable
    cdef const Value* given[MOST_PARAMETERS]
    cdef Value made
    cdef int64_t others = executed - uncompilable
    cdef int k
    if not 0 < count <= MOST_PARAMETERS:
        return 0
    for k in range(1, count):
        given[k] = args[k]
        if not is_number(args[k]):
            plain(args[k])
    made.tag = UNBOUND
    try:
        given[0] = as_array(&made, args[0])
        if not (is_small_and_real(given[0]) or (callee.takes_numbers and is_number(given[0]))):
            return 0
        call_function(callee, result, callee.recipe, given, count, keywords)
    finally:
        release(&made)
    uncompilable = executed - others
    save(-NUMPY_CALL_GAIN if is_none(result) else 3 * NUMPY_CALL_GAIN)
    return not is_none(result)


cdef inline bint is_small_and_real(const Value* value) noexcept:
    if value.tag != ARRAY or not 0 < array_of(value).nd <= MOST_AXES:
        return False
    return 0 < size_of(array_of(value)) <= MOST_ELEMENTS and type_of(value) <= cnp.NPY_DOUBLE


cdef inline object apply(function, PyObject** given, int count, tuple keywords):
    return PyObject_Vectorcall(function, given, count - len(keywords), <PyObject*>keywords if keywords else NULL)


cdef int call_library(Callee callee, Value* result, const Value** args, int count, tuple keywords,
                      int unchecked) except -1:
    """The function itself. It must not be given anything that has code of the user's, after the first `unchecked`."""
    cdef PyObject* given[MOST_ARGUMENTS + 3]
    cdef int boxed = 0
    cdef bint has_objects = False
    cdef int64_t start = time_if_large(args[0]) if count else 0
    try:
        while boxed < count:
            item = box(args[boxed]) if boxed < unchecked else plain(args[boxed])
            Py_INCREF(item)
            given[boxed], has_objects, boxed = <PyObject*>item, has_objects or args[boxed].tag >= ARRAY, boxed + 1
        if callee.changed >= 0:
            note_changes(args[callee.changed])
        check_errors()
        adopt(result, apply(callee.function, given, count, keywords))
    finally:
        while boxed:
            boxed -= 1
            Py_XDECREF(given[boxed])
    work_on_objects(2)
    if count and args[0].tag == ARRAY and not start:  # on which a stretch might save
        save(-min(size_of(array_of(args[0])), MOST_ELEMENTS) // 2)
    if callee.kind == DRAW and result.tag == ARRAY and size_of(array_of(result)) > MOST_ELEMENTS:  # likewise
        save(-min(size_of(array_of(result)), 1 << 24))
    return end_call(start) if has_objects or result.tag >= ARRAY else 0


cdef int note_changes(const Value* target) except -1:
    return note_array(array_of(target)) if target.tag == ARRAY else note_whole_container(list_in(target))
