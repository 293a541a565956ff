# Calls of the user's functions and classes.

cdef enum:
    DEEPEST = 64  # calls

cdef dict assembled = {}  # by the address of a function's code, which the `Code` keeps alive
cdef int depth = 0
cdef bint is_sealed = False  # while native code has globals in registers


cdef inline int check_unsealed() except -1:
    if is_sealed:
        raise Miss
    return 0


cdef inline int check_depth() except -1:
    return refuse(f"its calls go deeper than {DEEPEST}") if depth == DEEPEST else 0


cdef int construct(Callee callee, Value* result, const Value** args, int count, tuple keywords) except -1:
    cdef Value instance, returned
    kind, instance.tag, returned.tag = callee.function, UNBOUND, UNBOUND
    if not callee.version or callee.version != version_of(kind):
        callee.detail = natives.initializer_of(kind)
        callee.version = version_of(kind)
    save(INSTANCE_GAIN)
    if callee.detail is None:
        save(2 * OBJECT_COST)  # which native code would not take
        return call_library(callee, result, args, count, keywords, count)
    try:
        set_reference(&instance, OBJECT, new_object(kind, ()))
        note_new(instance.o)
        args -= 1
        args[0] = &instance
        call_function(callee, &returned, callee.detail, args, count + 1, keywords)
        if not is_none(&returned):
            refuse("its `__init__` returns something")
        return hand_on(result, &instance)
    finally:
        release(&instance)
        release(&returned)


cdef int bind(Code code, function, Value* given, const Value** args, int count, tuple keywords) except -1:
    """Fill in a value for each parameter."""
    cdef int k, place, positional = count - len(keywords), last = len(code.parameters) - 1
    cdef int named = last + 1 - code.takes_more - code.takes_keywords
    if positional > code.positional and not code.takes_more:
        refuse("it calls a function with the wrong arguments")
    if code.takes_more:
        work_on_objects(1)
        place = min(code.positional, positional)
        pack(given + named, <Value**>args + place, positional - place, True)
    if code.takes_keywords:
        work_on_objects(2)
        set_reference(given + last, OBJECT, {})
    for k in range(count):
        if code.positional <= k < positional:
            continue
        place = k if k < positional else place_of(code, keywords[k - positional], named)
        if place < 0 and code.takes_keywords:
            (<dict>given[last].o)[keywords[k - positional]] = box(args[k])
            continue
        if place < 0 or given[place].tag != UNBOUND or args[k].tag == UNBOUND or args[k].tag == ITERATOR:
            refuse("it calls a function with the wrong arguments")
        copy(given + place, args[k])
    for k in range(min(positional, code.positional), named):
        if given[k].tag == UNBOUND:
            unbox(given + k, default_of(code, function, k))
    return 0


cdef object default_of(Code code, function, int place):
    cdef PyObject* defaults = PyFunction_GET_KW_DEFAULTS(function)
    cdef Index from_end = code.positional - place
    if from_end <= 0 and defaults != NULL:
        return (<dict>defaults)[code.parameters[place]]
    defaults = PyFunction_GET_DEFAULTS(function)
    if defaults == NULL or not 0 < from_end <= len(<tuple>defaults):
        refuse("it calls a function with the wrong arguments")
    return (<tuple>defaults)[len(<tuple>defaults) - from_end]


cdef int place_of(Code code, str keyword, int named) except -2:
    """Among the first `named` parameters, or -1."""
    cdef int place
    for place in range(code.unnamed, named):
        if <str>code.parameters[place] == keyword:
            return place
    return -1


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


cdef Code code_for(function):
    """One code may be run with several modules' globals."""
    global deadline
    codes = assembled.get(<uintptr_t>PyFunction_GET_CODE(function), ())
    for code in codes:
        if is_assembled_as(code, function):
            return code
    check_errors()
    cdef int64_t start = nanoseconds()
    code = natives.assemble(function)
    deadline += nanoseconds() - start  # which says nothing of how long an iteration takes
    clear_errors()
    assembled[<uintptr_t><PyObject*>(<Code?>code).origin] = (*codes, code)
    return code


cdef int call_function(Callee callee, Value* result, function, const Value** args, int count, tuple keywords) except -1:
    global depth, uncompilable
    cdef Value[MOST_ARGUMENTS] given
    cdef Value returned
    cdef Code code = callee.code
    cdef Index k
    if not PyFunction_Check(function):
        refuse(f"it calls a {type(function).__name__}")
    save(CALL_GAIN)
    check_unsealed()
    if code is None or not is_assembled_as(code, function):
        callee.code = code = code_for(function)
    check_depth()
    cdef int64_t others = executed - uncompilable
    count_instructions(CALL_WEIGHT)
    cdef Index parameter_count = len(code.parameters)
    for k in range(parameter_count):
        given[k].tag = UNBOUND
    depth, returned.tag = depth + 1, UNBOUND
    try:
        bind(code, function, given, args, count, keywords)
        if code.is_generator:
            generator = Generator.__new__(Generator, code)
            (<Generator>generator).start(function, given)
            return set_reference(result, ITERATOR, generator)
        code.enter()
        try:
            for k in range(parameter_count):
                hand_on(code.values[k], given + k)
            read_closure(code, function)
            run_function(code, &returned)
        finally:
            code.leave()
        if code.calls:  # a recursive call is not inlined
            uncompilable = executed - others
        return hand_on(result, &returned)
    finally:
        depth -= 1
        release(&returned)
        for k in range(parameter_count):
            release(given + k)
