# Random draws. Those that NumPy has promised never to change are done here, and the generator does the others.

cdef double SUM_TOLERANCE = 1e-8  # of probabilities, a little within NumPy's


@cython.final
cdef class Stream:
    """A random generator. Its state lies in the bodies of its `parts`, each given with its size."""

    cdef tuple parts
    cdef object generator, owner
    cdef BitGenerator* bits
    cdef int64_t noted_in

    def __cinit__(self, generator, tuple parts not None, owner):
        """`owner` is NumPy's bit generator, or None for one of Python's."""
        self.generator, self.parts, self.owner = generator, parts, owner
        self.bits = NULL if owner is None else <BitGenerator*>PyCapsule_GetPointer(owner.capsule, "BitGenerator")

    cdef bint is_current(self) except -1:
        return len(vars(self.generator)) == 1 if self.owner is None else self.generator._bit_generator is self.owner

    cdef int note_state(self) except -1:
        cdef Index size
        if self.noted_in == transaction:
            return 0
        for part, size in self.parts:
            note(KEPT, part, None)
            note_row(<char*><PyObject*>part + sizeof(PyObject), 1, 0, size - sizeof(PyObject))
        save(12 * OBJECT_GAIN)
        if self.owner is None:
            set_reference(&note(ATTRIBUTE, self.generator, "gauss_next").old, OBJECT, self.generator.gauss_next)
        self.noted_in = transaction
        return 0


cdef int draw_below(BitGenerator* bits, int64_t span, int64_t* number) noexcept:
    """As `RandomState.randint` does, which takes no bits if there is only one answer."""
    if not 0 < span < 0xFFFFFFFF:
        return 0
    number[0] = 0
    while span > 1:
        number[0] = bits.next_uint32(bits.state) & ((~<uint64_t>0) >> leading_zeros(span - 1))
        if number[0] < span:
            break
    return 1


cdef int draw_weighted(BitGenerator* bits, int64_t span, const Value* given, int64_t* number) noexcept:
    """The first place at which the running sum of the weights, as a part of their total, exceeds a uniform draw."""
    cdef Array* weights = array_of(given)
    cdef double weight, total = 0, running = 0
    cdef Index k
    if not is_flat(given) or type_number(weights) != cnp.NPY_DOUBLE or not has_shape(weights, 1, <Index*>&span):
        return 0
    for k in range(span):
        weight = (<double*>(weights.data + k * weights.strides[0]))[0]
        if not (weight == 0 or (isless(1e-300, weight) and isless(weight, 2))):
            return 0
        total += weight
    if libm.fabs(total - 1) > SUM_TOLERANCE:
        return 0
    weight = bits.next_double(bits.state)
    for k in range(span):
        running += (<double*>(weights.data + k * weights.strides[0]))[0]
        if running / total > weight:
            break
    number[0] = k
    return 1


cdef int draw_choice(BitGenerator* bits, Value* result, const Value* given, const Value* weights) except -1:
    """One of the integers below a number, or an element of a sequence. `weights` may be NULL."""
    cdef Value made
    cdef int64_t place, span = given.i
    made.tag = UNBOUND
    try:
        if not is_index(given):
            given = as_array(&made, given)
            if given.tag != ARRAY or array_of(given).nd != 1:
                return 0
            span = array_of(given).dimensions[0]
        if not (draw_below(bits, span, &place) if weights == NULL else draw_weighted(bits, span, weights, &place)):
            return 0
        save(16 * NUMPY_CALL_GAIN)
        return set_integer(result, INT, place, 0) if is_index(given) else item_at(result, given, place)
    finally:
        release(&made)


cdef int draw(Callee callee, Value* result, const Value** args, int count) except -1:
    """0 for one that is left to the generator, whose state has been noted."""
    generator = callee.detail
    if generator is None:
        generator, args, count = box(args[0]) if count else None, args + 1, count - 1
    if generator is not callee.generator or callee.stream_run != run_number:
        if generator is not callee.generator or not callee.stream.is_current():
            callee.stream = natives.stream_of(generator)
        callee.generator, callee.stream_run, callee.is_alone = generator, run_number, natives.is_alone()
    callee.stream.note_state()
    cdef BitGenerator* bits = callee.stream.bits
    cdef int64_t low, number, span = 0
    cdef double width
    cdef Index k
    if bits == NULL or not callee.is_alone or count > 2:
        return 0
    if (callee.kind == DRAW_DOUBLE or callee.kind == DRAW_DOUBLES) and count == 0:
        return set_float(result, FLOAT, bits.next_double(bits.state))
    if (callee.kind == DRAW_DOUBLES and args[0].tag != OBJECT) or (callee.kind == DRAW_DOUBLE and count == 1):
        if new_floats(result, args, count):
            for k in range(size_of(array_of(result))):
                (<double*>array_of(result).data)[k] = bits.next_double(bits.state)
            return 1
    if callee.kind == DRAW_UNIFORM and count == 2 and is_number(args[0]) and is_number(args[1]):
        width = as_double(args[1]) - as_double(args[0])
        if 0 < width < libm.INFINITY:
            return set_float(result, FLOAT, as_double(args[0]) + width * bits.next_double(bits.state))
    if callee.kind == DRAW_INTEGER and count and is_index(args[0]) and is_index(args[count - 1]):
        low = args[0].i if count == 2 else 0
        if not subtract_overflows(args[count - 1].i, low, &span) and is_long(low) and is_long(args[count - 1].i):
            save(3 * NUMPY_CALL_GAIN)
            return draw_below(bits, span, &number) and set_integer(result, INT, low + number, 0)
    if callee.kind == DRAW_CHOICE:
        return draw_choice(bits, result, args[0], args[1] if count == 2 else NULL)
    return 0


cdef inline bint is_long(int64_t number) noexcept:
    """`RandomState` draws C's `long`, which has 32 bits on Windows."""
    return LOWEST[<int>cnp.NPY_LONG] <= number <= HIGHEST[<int>cnp.NPY_LONG]
