# Calls: of the user's functions and classes, of the machine's own routines, and of pure functions of libraries.

cdef enum:
    FUNCTION, CLASS, PRINT, LIBRARY, ITERATING, LOOKUP, UFUNC, MATH, BUILTIN, TO_INT, TO_FLOAT, MIN, MAX, SUM, DOT
    REDUCE, MEAN, NORM, ANY, ALL, WHERE, FLIP, TRANSPOSE, RESHAPE, FILLED, FILLED_LIKE, COPY, AS_ARRAY, JOIN, SOLVE
    ARGMAX, ARGMIN, COUNT, POSITIONS, EXTRACT, ARANGE, IDENTITY, ROLL, CLIPPING, CROSS, OUTER, TEXT, TO_COMPLEX
    TYPE, ABS, LEN, APPEND, EXTEND, POP, DRAW, DRAW_DOUBLE, DRAW_DOUBLES, DRAW_UNIFORM, DRAW_INTEGER, DRAW_CHOICE

# Their names in `natives.py`, in that order. Those from `type` to `pop` need no plain arguments.
cdef list KINDS = (
    "function class print library iterating lookup ufunc math builtin int float min max sum dot reduce "
    "mean norm any all where flip transpose reshape filled filled_like copy as_array join solve "
    "argmax argmin count positions extract arange identity roll clip cross outer text complex "
    "type abs len append extend pop draw draw_double draw_doubles draw_uniform draw_integer draw_choice"
).split()

ctypedef double (*Math)(double) noexcept nogil

MATH_FUNCTIONS = "sqrt exp log sin cos tan tanh atan asin acos sinh cosh log10 fabs"
cdef Math[14] MATH_ROUTINES = [
    libm.sqrt, libm.exp, libm.log, libm.sin, libm.cos, libm.tan, libm.tanh, libm.atan, libm.asin, libm.acos, libm.sinh,
    libm.cosh, libm.log10, libm.fabs,
]

cdef enum:
    DEEPEST = 64  # calls

cdef int depth = 0
cdef int64_t run_number = 0
cdef bint is_sealed = False  # while native code has globals in registers


cdef inline int check_unsealed() except -1:
    if is_sealed:
        raise Miss
    return 0


@cython.final
cdef class Callee:
    """What an instruction remembers of the function that it last called, or of the attribute that it last read."""

    cdef readonly object function, detail, module
    cdef readonly Global cell  # in the module
    cdef readonly Cell found  # in the `owner`
    cdef readonly Code code
    cdef readonly bint is_bound
    cdef bint is_alone  # whether the process has no other thread that could draw from its generator
    cdef object owner, generator
    cdef int kind
    cdef Math math
    cdef Stream stream
    cdef int64_t run, stream_run, found_at

    @property
    def kind_name(self):
        return None if self.function is None else KINDS[self.kind]

    cdef inline int find(self, function, int count, tuple keywords) except -1:
        if function is not self.function:
            self.function = None
            check_errors()
            kind, self.detail = natives.classify(function, count - len(keywords), keywords)
            clear_errors()
            self.kind, self.function = KINDS.index(kind), function
            if self.kind == MATH:
                self.math = MATH_ROUTINES[<int>MATH_FUNCTIONS.split().index(self.detail)]
        return self.kind


cdef int call_builtin(function, Value* result, const Value** args, int count) except -1:
    """One that does not warn of numbers or strings, so that it needs no frame of ours."""
    cdef int k
    for k in range(count):
        if count > 2 or not (is_number(args[k]) or is_of_python(args[k])):
            if function is not isinstance or count != 2 or type(box(args[k])) not in (type, NDARRAY):
                return 0
    check_errors()
    save(OBJECT_GAIN)
    return adopt(result, function(box(args[0])) if count == 1 else function(box(args[0]), box(args[1])))


cdef int summarize(Kernel kernel, Callee callee, Value* result, const Value* a) except -1:
    """The functions that make one number of a whole array."""
    cdef Value total
    total.tag = UNBOUND
    if callee.kind == REDUCE:
        return reduce_all(kernel, callee.detail, result, a)
    if callee.kind == ARGMAX or callee.kind == ARGMIN:
        return find_extreme(result, a, callee.kind == ARGMAX)
    if a.tag != ARRAY or type_of(a) != cnp.NPY_DOUBLE:
        return 0
    if callee.kind == MEAN:
        return reduce_all(kernel, UFUNCS[ADD], &total, a) and set_float(result, FLOAT64, total.f / size_of(array_of(a)))
    if not is_float_vector(a) or array_of(a).strides[0] != 8:
        return 0
    return dot(&total, a, a) and set_float(result, FLOAT64, libm.sqrt(total.f))


cdef int call_natively(Instruction* at, Callee callee, Value* result, const Value** args, int count) except -1:
    """0 for arguments that are left to the function itself. The result's cell is none of theirs."""
    cdef const Value* first = args[0]
    cdef const Value* best = first
    cdef int k, kind = callee.kind
    cdef Value found
    cdef double number
    found.tag = UNBOUND
    if kind == MATH and count == 1 and is_number(first) and libm.isfinite(as_double(first)):
        number = callee.math(as_double(first))
        save(-CALL_GAIN)
        return set_float(result, FLOAT, number) if libm.isnormal(number) else 0
    if kind == ABS and count == 1:
        if not on_number(ABSOLUTE, result, first):
            operate(at, ABSOLUTE, result, first, NULL)
        return 1
    if kind == UFUNC:
        return elementwise(<Kernel>at.kernel, callee.function, result, first, args[1] if count == 2 else NULL)
    if kind == FLIP and count == 1 and first.tag == ARRAY and array_of(first).nd == 1:
        return flip(result, array_of(first))
    if kind == DOT:
        return dot(result, first, args[1]) if count == 2 else 0
    if kind == APPEND and count == 2:
        append(first, args[1])
        return set_reference(result, OBJECT, None)
    if kind == EXTEND and count == 2:
        extend(first, args[1])
        return set_reference(result, OBJECT, None)
    if kind == POP and count <= 2:
        return pop(result, first, args[1] if count == 2 else NULL)
    if kind == BUILTIN:
        return call_builtin(callee.function, result, args, count)
    if kind == RESHAPE:
        return reshape(result, first, args + 1, count - 1)
    if kind == FILLED and (count == 1 or (count == 2 and is_float64_type(args[1]))):
        return new_floats(result, args, 1) and fill_floats(array_of(result), callee.detail)
    if kind == SOLVE:
        return solve(<Kernel>at.kernel, callee.detail, result, args, count)
    if (kind == MIN or kind == MAX) and count > 1:
        save(-2 * CALL_GAIN)
        for k in range(1, count):
            if not on_any_numbers(LESS if kind == MIN else GREATER, &found, args[k], best):
                return 0
            best = args[k] if found.i else best
        copy(result, best)
        return 1
    if kind == WHERE and count == 3:
        return where(result, args)
    if kind == CLIPPING:
        return count == 3 and clip(<Kernel>at.kernel, result, args)
    if kind == TO_COMPLEX:
        return count == 2 and join_parts(result, first, args[1])
    if kind == TYPE and count == 1:
        return set_reference(result, OBJECT, type(box(first)))
    if kind == ARANGE:
        return arange(result, args, count)
    if kind == ROLL:
        return count == 2 and roll(result, first, args[1])
    if kind == EXTRACT:
        return count == 2 and compress(result, args[1], first)
    if kind == CROSS or kind == OUTER:
        if count != 2:
            return 0
        return cross(result, first, args[1]) if kind == CROSS else outer(<Kernel>at.kernel, result, first, args[1])
    if kind == REDUCE and count == 2 and callee.detail is UFUNCS[ADD]:
        return sum_along(result, first, args[1])
    if count != 1:
        return 0
    if kind == MIN or kind == MAX or kind == SUM:
        return fold(ADD if kind == SUM else LESS if kind == MIN else GREATER, result, first)
    if kind == ANY or kind == ALL:
        return search(result, first, kind == ANY)
    if kind == TO_FLOAT and is_number(first):
        return set_float(result, FLOAT, as_double(first))
    if kind == TO_INT and is_number(first) and (is_integral(first) or isless(libm.fabs(first.f), 1e18)):
        return set_integer(result, INT, first.i if is_integral(first) else <int64_t>first.f, 0)
    if kind == LEN and (is_sequence(first) or type(box(first)) in (dict, set)):
        return set_integer(result, INT, len(box(first)), 0)
    if kind == REDUCE or kind == MEAN or kind == NORM or kind == ARGMAX or kind == ARGMIN:
        try:
            return summarize(<Kernel>at.kernel, callee, result, as_array(&found, first))
        finally:
            release(&found)
    if kind == COUNT:
        return count_mask(result, first)
    if kind == POSITIONS or kind == WHERE:
        return positions(result, first, callee.detail or "nonzero")
    if kind == IDENTITY:
        return identity(result, first)
    if kind == TO_FLOAT:
        return call_builtin(callee.function, result, args, count)
    if kind == JOIN:
        return concatenate(result, first, callee.detail)
    if first.tag != ARRAY:
        return from_lists(result, first) if kind == AS_ARRAY or (kind == COPY and callee.detail is None) else 0
    if kind == AS_ARRAY:
        copy(result, first)
        return 1
    if kind == TRANSPOSE:
        return transpose(result, array_of(first))
    if kind == FILLED_LIKE and type_number(array_of(first)) == cnp.NPY_DOUBLE:
        return new_like(result, array_of(first), flattens=False) and fill_floats(array_of(result), callee.detail)
    return copy_array(result, array_of(first), flattens=callee.detail == "flat") if kind == COPY else 0


cdef int call(Instruction* at, Value* result, const Value** args, int count, tuple keywords) except -1:
    """The last arguments are those of the keywords. There is room for two more before the first."""
    cdef Callee callee = <Callee>at.callee
    cdef Value receiver
    cdef int k
    if at.a.tag == OBJECT and at.a.o == <PyObject*>callee.function:
        if callee.kind == FUNCTION:
            return call_function(callee, result, <object>at.a.o, args, count, keywords)
        if UFUNC <= callee.kind < DRAW and count and call_natively(at, callee, result, args, count):
            return 1
    function, receiver.tag = box(at.a), UNBOUND
    try:
        callee.is_bound = PyMethod_Check(function)
        if callee.is_bound:
            set_reference(&receiver, OBJECT, <object>PyMethod_GET_SELF(function))
            function, args, count = <object>PyMethod_GET_FUNCTION(function), args - 1, count + 1
            args[0] = &receiver
        elif function is not callee.function and is_users(function) and not isinstance(function, type):
            if PyFunction_Check(member(type(function), "__call__")):
                function, args, count = member(type(function), "__call__"), args - 1, count + 1
                args[0] = at.a
        callee.find(function, count, keywords)
        if callee.kind == FUNCTION:
            return call_function(callee, result, function, args, count, keywords)
        if callee.kind == CLASS:
            return construct(callee, result, function, args, count, keywords)
        if callee.kind == ITERATING:
            given = [iterable(args[k]) if not is_number(args[k]) else box(args[k]) for k in range(count)]
            return set_reference(result, ITERATOR, iter(function(*given)))
        if callee.kind == PRINT or callee.kind == TEXT:
            for k in range(count):
                check_printable(box(args[k]), 3)
            if callee.kind == PRINT:
                return print_later(result, [box(args[k]) for k in range(count)], keywords)
        elif callee.kind >= DRAW:
            if draw(callee, result, args, count):
                save(NUMPY_CALL_GAIN)
                return 1
        elif callee.kind >= TYPE:
            if count and call_natively(at, callee, result, args, count):
                return 1
            if callee.kind >= APPEND:
                refuse(f"it calls `{function.__name__}` with the wrong arguments")
        is_exempt = callee.kind == LOOKUP or (callee.kind >= DRAW and callee.detail is None)
        given = [box(args[k]) if is_exempt and k == 0 else plain(args[k]) for k in range(count)]
    finally:
        release(&receiver)
    check_errors()
    save(10 * OBJECT_GAIN)
    if count and args[0].tag == ARRAY:  # on which a stretch might save
        save(-min(size_of(array_of(args[0])), MOST_ELEMENTS) // 2)
    count -= len(keywords)
    adopt(result, natives.call(function, given[:count], dict(zip(keywords, given[count:])) if keywords else {}))
    return check_time()


cdef int construct(Callee callee, Value* result, kind, const Value** args, int count, tuple keywords) except -1:
    cdef Value instance, returned
    instance.tag = returned.tag = UNBOUND
    if callee.run != run_number:
        callee.detail, callee.run = natives.initializer_of(kind), run_number
    try:
        set_reference(&instance, OBJECT, object.__new__(kind))
        args -= 1
        args[0] = &instance
        call_function(callee, &returned, callee.detail, args, count + 1, keywords)
        if not is_none(&returned):
            refuse("its `__init__` returns something")
        copy(result, &instance)
    finally:
        release(&instance)
        release(&returned)
    return 1


cdef int bind(Code code, function, Value* given, const Value** args, int count, tuple keywords) except -1:
    """Fill in a value for each parameter."""
    cdef int k, place, positional = count - len(keywords)
    if positional > code.positional:
        refuse("it calls a function with the wrong arguments")
    for k in range(count):
        place = k if k < positional else code.parameters.index(keywords[k - positional], code.unnamed)
        if given[place].tag != UNBOUND or args[k].tag == UNBOUND or args[k].tag == ITERATOR:
            refuse("it calls a function with the wrong arguments")
        copy(given + place, args[k])
    for k in range(positional, len(code.parameters)):
        if given[k].tag == UNBOUND:
            unbox(given + k, default_of(code, function, k))
    return 0


cdef object default_of(Code code, function, int place):
    if place >= code.positional:
        return function.__kwdefaults__[code.parameters[place]]
    defaults = function.__defaults__
    return defaults[range(len(defaults))[place - code.positional]]


cdef inline bint is_assembled_as(Code code, function) noexcept:
    if <PyObject*>code.origin != PyFunction_GET_CODE(function):
        return False
    return <PyObject*>code.globals == PyFunction_GET_GLOBALS(function)


cdef inline int read_closure(Code code, function) except -1:
    cdef PyObject* content
    cdef Index k
    for k in range(len(code.free)):
        content = PyCell_GET((<tuple>PyFunction_GET_CLOSURE(function))[k])
        if content == NULL or (code.closure_run != run_number and code.free[k] in running_loop.assigned):
            refuse(f"it calls a closure that reads `{code.free[k]}`, which it assigns")
        unbox(code.values[len(code.parameters) + k], <object>content)
    code.closure_run = run_number
    return 0


cdef int call_function(Callee callee, Value* result, function, const Value** args, int count, tuple keywords) except -1:
    global depth
    cdef Value[MOST_ARGUMENTS] given
    cdef Value returned
    cdef Code code = callee.code
    cdef Index k
    cdef list outer = None
    if not PyFunction_Check(function):
        refuse(f"it calls a {type(function).__name__}")
    save(CALL_GAIN)
    count_instructions(CALL_WEIGHT)
    check_unsealed()
    if code is None or not is_assembled_as(code, function):
        check_errors()
        callee.code = code = natives.assembled(function)
        clear_errors()
    if depth == DEEPEST:
        refuse(f"its calls go deeper than {DEEPEST}")
    cdef Index parameter_count = len(code.parameters)
    for k in range(parameter_count):
        given[k].tag = UNBOUND
    depth, returned.tag = depth + 1, UNBOUND
    try:
        bind(code, function, given, args, count, keywords)
        outer = code.enter()
        try:
            for k in range(parameter_count):
                copy(code.values[k], given + k)
            read_closure(code, function)
            execute(code.instructions, &returned)
        finally:
            code.leave(outer)
        copy(result, &returned)
    finally:
        depth -= 1
        release(&returned)
        for k in range(parameter_count):
            release(given + k)
    return 1
