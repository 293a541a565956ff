# Remembered rules: what an elementwise op does with operands of certain types.


@cython.final
@cython.no_gc
cdef class Rule:
    """What an op does with operands of certain types, as `_core/signatures.py` decided."""

    cdef Kind kind  # None if it takes the general path
    cdef int count, output
    cdef int[3] inputs
    cdef Routine routine  # that computes it on `cpu`, if a single one does
    cdef int widest  # itemsize, before or after a cast
    cdef bint suits_numpy, exact, may_warn


@cython.final
@cython.no_gc
cdef class Op:
    def __cinit__(self, str name, exponent=None):
        self.name, self.arity, self.exponent = name, ARITIES[name], exponent
        self.rules = [None] * (<object>TYPE_COUNT) ** self.arity


cdef dict ops = {}, ARITIES = signatures.ARITIES


cdef Op op_named(str name):
    return ops[name] if name in ops else ops.setdefault(name, Op(name))


POW = op_named("pow")
WHERE = op_named("where")
DIVIDE = op_named("divide")
cdef tuple DIVISIONS = ("floor_divide", "remainder", "fmod")  # the only ops that warn on integers
cdef dict FIXED_POWERS = {exponent: Op("pow", exponent) for exponent in signatures.EXPONENTS}
cdef dict NUMPY_POWERS = FIXED_POWERS | {0.5: Op("pow", signatures.ROOT)}


cdef Rule learn_rule(Op op, int key, Call* call):
    cdef Rule rule = Rule.__new__(Rule)
    types = tuple([OPERAND_TYPES[call.types[k]] for k in range(call.count)])
    cdef int depth = the_lock.set_aside()
    try:
        found = signatures.rule(op.name, types, op.exponent)
    finally:
        the_lock.take_back(depth)
    if found is not None:
        rule.kind, rule.count = kind_of(found.op, found.param, MAP), len(found.inputs)
        rule.output, rule.routine, rule.suits_numpy = checked_code(found.output), found.routine, found.suits_numpy
        for k, dtype in enumerate(found.inputs):
            rule.inputs[k] = checked_code(dtype)
        strong = [dtype for dtype in types if isinstance(dtype, cnp.dtype)]
        rule.widest = max([dtype.itemsize for dtype in (*strong, *found.inputs, found.output)])
        rule.may_warn = rule.kind.primitives and (found.output.kind not in "biu" or found.op in DIVISIONS)
        rule.exact = is_exact(found.op, found.inputs[len(found.inputs) - 1])
    op.rules[key] = rule
    return rule


cdef struct Call:  # an op's operands, and what follows from them
    PyObject** operands
    int count
    int[3] types
    bint[3] is_array
    PyObject* place
    int ndim
    bint committed, as_numpy, shared
    bint follows_operands  # whether any with the semantics of NumPy give them to the result
    bint fuses_always, counts  # as the settings are
    bint is_quiet
    int warns  # as a node has it
    Watch watch
    bint computed  # whether all the arrays are
    bint reorders  # given: whether it may; found: whether the result takes another order, which ends `rule_for` early
    PyObject* target  # of an in-place op, if an operand that is that very view need not be prepared


cdef inline bint is_stacked_on(Call* call, int k) noexcept:
    """Whether an operand is the target, and is to be read from a node that the update will follow."""
    if call.target == NULL or (<Array>call.operands[k]).storage is not (<Array>call.target).storage:
        return False
    cdef Array x = <Array>call.operands[k]
    if x.part or not same_elements(&x.layout, &(<Array>call.target).layout):
        return False
    cdef Node node = x.storage.node
    return node.tag != BUFFER and (last_wrote(node, &x.layout) or takes_stack(node)) and not replaces_all(x)


cdef inline bint replaces_all(Array x) noexcept:
    """Whether a write to `x` needs no update."""
    return x.storage.node.tag != UPDATE and is_whole(x)


cdef bint prepare_operands(Call* call) except -1:
    cdef bint again = False
    cdef int k
    for k in range(call.count):
        if call.is_array[k] and not is_stacked_on(call, k):
            again |= prepare(<Array>call.operands[k])
    return again


cdef inline bint disagrees_with_c(Call* call) noexcept:
    cdef Py_ssize_t[MOST_AXES] order
    cdef int k
    for k in range(call.count):
        if call.is_array[k] and unlikely(not descends(&(<Array>call.operands[k]).layout)):
            return find_order(order, call.ndim, call.operands, call.count)
    return False


@cython.boundscheck(False)
cdef inline Rule rule_for(Op op, Call* call):
    """The rule, with the operands prepared, or None if the general path must take them."""
    cdef int k, code, ndim, key = 0, count = call.count
    cdef PyObject* operand
    cdef PyObject* place = NULL
    cdef bint committed = False, computed, is_unsized
    cdef Rule rule
    cdef Settings current
    for k in range(count):
        operand = call.operands[k]
        call.is_array[k] = is_array(operand)
        if call.is_array[k]:
            if unlikely(place != NULL and place != <PyObject*>(<Array>operand).place):
                return None
            place, code = <PyObject*>(<Array>operand).place, (<Array>operand).code
            committed |= (<Array>operand).is_committed
            call.as_numpy |= call.follows_operands & (<Array>operand).as_numpy
        else:
            code = scalar_type(<object>operand)
            if code == NO_TYPE:
                return None
        call.types[k], key = code, key * TYPE_COUNT + code
    if place == NULL:
        if not call.as_numpy or op is WHERE or op is POW:
            return None
        place = <PyObject*>HOST  # scalars alone give NumPy's scalar, whatever the default device
    call.place, call.committed, call.shared = place, committed, False
    if unlikely(op is POW):
        if call.types[1] == WEAK_INT or call.types[1] == WEAK_FLOAT:
            op = (NUMPY_POWERS if call.as_numpy else FIXED_POWERS).get(<object>call.operands[1], op)
        elif not call.is_array[1] or (<Array>call.operands[1]).layout.ndim == 0:
            return None
    rule = <Rule>op.rules[key]
    if unlikely(rule is None):
        rule = learn_rule(op, key, call)
    if unlikely(rule.kind is None or (call.as_numpy and (not rule.suits_numpy or traps_errors()))):
        return None
    call.warns = warns_at(<Place>place, call.as_numpy) if rule.may_warn and not call.is_quiet else 0
    current = settings()
    call.fuses_always, call.counts = current.fuses_always, current.counts or profiling
    while True:
        ndim, computed, is_unsized = 0, True, call.target != NULL and (<Array>call.target).is_unsized
        for k in range(count):
            if call.is_array[k]:
                ndim = max(ndim, (<Array>call.operands[k]).layout.ndim)
                computed &= is_computed(<Array>call.operands[k])
                is_unsized |= (<Array>call.operands[k]).is_unsized
        if unlikely(is_unsized) and learn_lengths(rule, call):
            continue
        call.ndim, call.computed = ndim, computed
        call.reorders = call.reorders and ndim > 1 and call.as_numpy and disagrees_with_c(call)
        if computed or call.reorders or not prepare_operands(call):
            return rule
