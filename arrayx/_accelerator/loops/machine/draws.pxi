# Random draws. `streams.py` checks each of these routines against the generator itself before it is used.

cdef extern from "twister.h":
    enum:
        DRAWN_AT_ONCE
    ctypedef struct Twister:
        pass
    ctypedef struct PythonsTwister:
        pass
    uint32_t draw_word(PythonsTwister* twister)
    double draw_fraction(PythonsTwister* twister)
    void draw_uniforms(Twister* twister, double* numbers, int count)
    int draw_integers(Twister* twister, int64_t* numbers, int count, int64_t low, uint32_t span)
    int draw_normals(Twister* twister, double* numbers, int count)
    void shift_and_scale(double* numbers, Index count, double shift, double scale)

cdef extern from "ziggurat.h":
    ctypedef double (*Distribution)(BitGenerator* bits) noexcept
    ctypedef struct Ziggurat:
        pass
    void measure_ziggurat(Ziggurat* tables, Distribution normal)
    void draw_by_ziggurat(const Ziggurat* tables, Distribution normal, BitGenerator* bits, double* numbers, int count)

cdef Ziggurat ziggurat
cdef bint is_ziggurat_measured = False
cdef double sum_tolerance = 1e-8  # of probabilities, a little within NumPy's
SUM_TOLERANCE = sum_tolerance

cdef enum:
    UNIFORM, NORMAL, EXPONENTIAL

cdef enum:
    MANY_DRAWS = 6  # from which it pays to take them at once
    MOST_CHOICES = 64  # by weights, beyond which NumPy is quicker, with its search by bisection

cdef tuple ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
cdef tuple NUMBER_TYPES = (int, float, complex, np.generic)

DISTRIBUTIONS = {"uniform": UNIFORM, "normal": NORMAL, "exponential": EXPONENTIAL}

ctypedef uint64_t (*Bounded)(BitGenerator* bits, uint64_t low, uint64_t most, uint64_t mask, bint is_masked) noexcept

cdef struct Spare:  # the second of a pair of normal numbers, as a `RandomState` keeps it
    int is_kept
    double number


@cython.final
cdef class Stream:
    """A random generator. Its state lies in the bodies of its `parts`, each given with its size."""

    cdef tuple parts
    cdef object generator, owner
    cdef BitGenerator* bits
    cdef Spare* spare
    cdef Distribution normal, exponential
    cdef Bounded bounded
    cdef int64_t noted_in
    cdef readonly bint is_twister, has_ziggurat

    def __cinit__(self, generator, tuple parts not None, owner, *, uintptr_t spare=0, tuple functions=(0, 0, 0),
                  bint is_twister=False, bint has_ziggurat=False):
        """`owner` is NumPy's bit generator, or None for one of Python's.

        A `RandomState` has the address of its `spare`, and a `Generator` those of NumPy's C `functions`.
        """
        global is_ziggurat_measured
        if owner is None and <size_t>type(generator).__basicsize__ < sizeof(PythonsTwister):
            raise Refusal("Python's generator has an unknown layout")
        self.generator, self.parts, self.owner, self.spare = generator, parts, owner, <Spare*>spare
        self.bits = NULL if owner is None else <BitGenerator*>PyCapsule_GetPointer(owner.capsule, "BitGenerator")
        self.normal, self.exponential = <Distribution><uintptr_t>functions[0], <Distribution><uintptr_t>functions[1]
        self.bounded, self.is_twister = <Bounded><uintptr_t>functions[2], is_twister and spare and owner is not None
        self.has_ziggurat = has_ziggurat and self.normal != NULL and owner is not None
        if self.has_ziggurat and not is_ziggurat_measured:
            measure_ziggurat(&ziggurat, self.normal)
            is_ziggurat_measured = True

    def try_out(self, way, *args):
        """What a routine draws, or `DONE`."""
        cdef Callee callee = Callee()
        cdef Cell result = Cell()
        cdef const Value* given[MOST_ARGUMENTS]
        cells = [Constant(arg) for arg in args[:MOST_ARGUMENTS]]
        for k, cell in enumerate(cells):
            given[<int>k] = value_of(cell)
        callee.take(way, len(cells))
        callee.stream = self
        return box(&result.value) if run_routine(callee, &result.value, given, len(cells)) else NO_VALUE

    def reals(self, int distribution, double shift, double scale, shape):
        """A new array of `shift + scale * x`. It raises for parameters that NumPy may treat in another way."""
        if not can_scale(shift, scale):
            raise Refusal("it draws with unusual parameters")
        cdef cnp.ndarray made = np.empty(shape)
        self.fill(distribution, shift, scale, <double*>made.data, cnp.PyArray_SIZE(made))
        return made

    def events(self, double mean, shape):
        """Likewise, of Poisson's counts."""
        if not is_small_mean(mean):
            raise Refusal("it draws with unusual parameters")
        cdef cnp.ndarray made = np.empty(shape, np.int64)
        count_events(self, mean, <int64_t*>made.data, cnp.PyArray_SIZE(made))
        return made

    def integers(self, int64_t low, int64_t high, shape):
        if not has_long_span(low, high):
            raise Refusal("it draws with unusual parameters")
        cdef cnp.ndarray made = np.empty(shape, np.int64)
        self.fill_integers(low, high - low, <int64_t*>made.data, cnp.PyArray_SIZE(made))
        return made

    def successes(self, int64_t trials, double chance, shape):
        if not is_small_binomial(trials, chance):
            raise Refusal("it draws with unusual parameters")
        cdef cnp.ndarray made = np.empty(shape, np.int64)
        count_successes(self, trials, chance, <int64_t*>made.data, cnp.PyArray_SIZE(made))
        return made

    def state(self):
        return [(<char*><PyObject*>part)[sizeof(PyObject):<Index>size] for part, size in self.parts]

    def restore(self, list state not None):
        cdef bytes body
        if [len(each) + sizeof(PyObject) for each in state] != [size for _, size in self.parts]:
            raise ValueError("expected a state of this stream")
        for (part, _), body in zip(self.parts, state):
            memcpy(<char*><PyObject*>part + sizeof(PyObject), <const char*>body, len(body))

    cdef int fill(self, int distribution, double shift, double scale, double* numbers, Index count) except -1:
        cdef Index k, taken
        cdef Twister* twister = <Twister*>self.bits.state if self.is_twister else NULL
        while count:
            taken = min(count, <Index>DRAWN_AT_ONCE)
            if self.has_ziggurat and distribution == NORMAL:
                draw_by_ziggurat(&ziggurat, self.normal, self.bits, numbers, taken)
            elif twister == NULL or count < MANY_DRAWS or (distribution == NORMAL and self.spare.is_kept):
                taken = taken if twister == NULL else 1
                for k in range(taken):
                    numbers[k] = self.real(distribution)
            elif distribution == NORMAL:
                taken = draw_normals(twister, numbers, taken)
            else:
                draw_uniforms(twister, numbers, taken)
                for k in range(taken if distribution == EXPONENTIAL else 0):
                    numbers[k] = exponential_of(numbers[k])
            shift_and_scale(numbers, taken, shift, scale)
            numbers, count = numbers + taken, count - taken
        return 0

    cdef int fill_integers(self, int64_t low, int64_t span, int64_t* numbers, Index count) except -1:
        cdef Index taken = 1
        while count:
            if self.is_twister and count >= MANY_DRAWS and span > 1:
                taken = draw_integers(<Twister*>self.bits.state, numbers, min(count, <Index>DRAWN_AT_ONCE), low, span)
            else:
                numbers[0], taken = low + self.below(span), 1
            numbers, count = numbers + taken, count - taken
        return 0

    cdef bint is_current(self) except -1:
        return len(vars(self.generator)) == 1 if self.owner is None else self.generator._bit_generator is self.owner

    cdef int note_state(self) except -1:
        cdef Index size
        if self.noted_in == transaction:
            return 0
        for part, size in self.parts:
            note(KEPT, part, None)
            note_row(<char*><PyObject*>part + sizeof(PyObject), 1, 0, size - sizeof(PyObject))
        work_on_objects(8)
        if self.owner is None:
            set_reference(&note(ATTRIBUTE, self.generator, "gauss_next").old, OBJECT, self.generator.gauss_next)
        self.noted_in = transaction
        return 0

    cdef inline double uniform(self) except -1:
        if self.bits == NULL:
            return draw_fraction(<PythonsTwister*><PyObject*>self.generator)
        return self.bits.next_double(self.bits.state)

    cdef double polar_normal(self) except? -1:
        cdef double x = self.spare.number, y, square = 0
        if self.spare.is_kept:
            self.spare[0] = Spare(False, 0)
            return x
        while not 0 < square < 1:
            x = 2 * self.uniform() - 1
            y = 2 * self.uniform() - 1
            square = x * x + y * y
        cdef double factor = libm.sqrt(-2 * libm.log(square) / square)
        self.spare[0] = Spare(True, factor * x)
        return factor * y

    cdef inline double real(self, int distribution) except? -1:
        if distribution == UNIFORM:
            return self.uniform()
        if self.normal != NULL:
            return (self.normal if distribution == NORMAL else self.exponential)(self.bits)
        if self.spare == NULL:
            raise TypeError("expected a generator of NumPy's")
        return self.polar_normal() if distribution == NORMAL else exponential_of(self.uniform())

    cdef int64_t below(self, int64_t span) except -1:
        """For a span that `is_span`."""
        return self.by_rejection(span) if self.bounded == NULL else self.bounded(self.bits, 0, span - 1, 0, False)

    cdef int64_t by_rejection(self, int64_t span) except -1:
        """NumPy takes no bits if there is only one answer."""
        cdef int64_t number = span
        while number >= span:
            if self.bits == NULL:
                number = draw_word(<PythonsTwister*><PyObject*>self.generator) >> (leading_zeros(span) - 32)
            elif span == 1:
                return 0
            else:
                number = self.bits.next_uint32(self.bits.state) & ((~<uint64_t>0) >> leading_zeros(span - 1))
        return number


cdef inline double exponential_of(double uniform) noexcept:
    return -libm.log(1 - uniform)


cdef inline bint can_scale(double shift, double scale) noexcept:
    return isless(0, scale) and libm.isfinite(scale) and libm.isfinite(shift)


cdef inline bint is_span(int64_t span) noexcept:
    return 0 < span < 0xFFFFFFFF


cdef inline bint read_parameter(Stream stream, const Value* given, double* number) noexcept:
    """One that is missing keeps its default. Python's generators do arithmetic on the objects themselves."""
    if is_missing(given):
        return stream.bits != NULL
    number[0] = as_double(given)
    return INT <= given.tag <= (FLOAT if stream.bits == NULL else NUMPY_INT) and is_exact(given)


cdef int draw_reals(Stream stream, int distribution, double shift, double scale, Value* result, const Value** lengths,
                    int count) except -1:
    if not can_scale(shift, scale):
        return 0
    save(NUMPY_CALL_GAIN if stream.bits != NULL else OBJECT_COST // 2)
    if not count or is_missing(lengths[0]):
        return set_float(result, FLOAT, shift + scale * stream.real(distribution))
    if not new_shaped(result, lengths, count, cnp.NPY_DOUBLE):
        return 0
    stream.fill(distribution, shift, scale, <double*>array_of(result).data, size_of(array_of(result)))
    return 1


cdef int draw_standard(Callee callee, Value* result, const Value** args, int count) except -1:
    """Adding -0.0 changes nothing."""
    return draw_reals(callee.stream, callee.number, -0.0, 1, result, args, count)


cdef int draw_shaped(Callee callee, Value* result, const Value** args, int count) except -1:
    """Likewise, but it takes the lengths one by one."""
    return (not count or args[0].tag != OBJECT) and draw_standard(callee, result, args, count)


cdef int draw_each(Stream stream, int distribution, Value* result, const Value** args) except -1:
    """For two parameters of which one or both are arrays of float64, of one shape."""
    cdef Array* like = array_of(args[args[0].tag != ARRAY])
    cdef double[2] numbers = [0, 1]
    cdef const char* data[2]
    cdef Index[2] steps
    cdef Index k, size = size_of(like)
    cdef double shift, scale
    if not is_missing(args[2]) or like.nd > MOST_AXES:
        return 0
    for k in range(2):
        if is_flat(args[k]) and type_of(args[k]) == cnp.NPY_DOUBLE:
            if not has_shape(array_of(args[k]), like.nd, like.dimensions):
                return 0
            data[k], steps[k] = array_of(args[k]).data, flat_step(array_of(args[k]))
        elif (is_missing(args[k]) or args[k].tag < ARRAY) and read_parameter(stream, args[k], numbers + k):
            data[k], steps[k] = <char*>(numbers + k), 0
        else:
            return 0
    set_own_array(result, new_result(like.nd, like.dimensions, cnp.NPY_DOUBLE))
    cdef double* drawn = <double*>array_of(result).data
    for k in range(size):  # nothing may be drawn before all are known to be usual
        shift, scale = (<double*>(data[0] + k * steps[0]))[0], (<double*>(data[1] + k * steps[1]))[0]
        drawn[k] = scale - shift if distribution == UNIFORM else scale
        if not can_scale(shift, drawn[k]):
            return 0
    for k in range(size):
        drawn[k] = (<double*>(data[0] + k * steps[0]))[0] + drawn[k] * stream.real(distribution)
    save(8 * NUMPY_CALL_GAIN)
    return 1


cdef int draw_uniform(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef double low = 0, high = 1
    if count > 2 and (args[0].tag == ARRAY or args[1].tag == ARRAY):
        return draw_each(callee.stream, UNIFORM, result, args)
    if not read_parameter(callee.stream, args[0], &low) or not read_parameter(callee.stream, args[1], &high):
        return 0
    save(NUMPY_CALL_GAIN)
    return draw_reals(callee.stream, UNIFORM, low, high - low, result, args + 2, count - 2)


cdef int draw_normal(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef double middle = 0, scale = 1
    if args[0].tag == ARRAY or args[1].tag == ARRAY:
        return draw_each(callee.stream, NORMAL, result, args)
    if not read_parameter(callee.stream, args[0], &middle) or not read_parameter(callee.stream, args[1], &scale):
        return 0
    return draw_reals(callee.stream, NORMAL, middle, scale, result, args + 2, 1)


cdef int draw_exponential(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef double scale = 1
    if not read_parameter(callee.stream, args[0], &scale):
        return 0
    return draw_reals(callee.stream, EXPONENTIAL, -0.0, scale, result, args + 1, 1)


cdef int draw_integer(Callee callee, Value* result, const Value** args, int count) except -1:
    """`callee.number` says whether the upper bound can be drawn too."""
    cdef Stream stream = callee.stream
    cdef const Value* high = args[not is_missing(args[1])]
    cdef int64_t low = 0 if is_missing(args[1]) else args[0].i
    if not is_index(args[0]) or not is_index(high) or (callee.number and is_missing(args[1])):
        return 0
    if not is_long(high.i) or not has_long_span(low, high.i + callee.number):
        return 0
    if stream.bits == NULL and (args[0].tag != INT or high.tag != INT):
        return 0
    save(3 * NUMPY_CALL_GAIN if stream.bits != NULL else NUMPY_CALL_GAIN // 2)
    if count == 2 or is_missing(args[2]):
        low += stream.below(high.i + callee.number - low)
        return set_integer(result, INT, low, 0) if stream.bounded == NULL else set_integer(result, NUMPY_INT, low, LONG)
    if ITEMSIZE[<int>cnp.NPY_LONG] != 8 or not new_shaped(result, args + 2, 1, LONG):
        return 0
    stream.fill_integers(low, high.i - low, <int64_t*>array_of(result).data, size_of(array_of(result)))
    return 1


cdef inline bint is_long(int64_t number) noexcept:
    """`RandomState` draws C's `long`, which has 32 bits on Windows."""
    return -0x7FFFFFFF < number < 0x7FFFFFFF


cdef inline bint has_long_span(int64_t low, int64_t high) noexcept:
    return is_long(low) and is_long(high) and is_span(high - low)


cdef double total_of_weights(Index span, const Value* given) noexcept:
    """0 unless they are plainly probabilities."""
    cdef Array* weights = array_of(given)
    cdef double weight, total = 0
    cdef Index k
    if not is_flat(given) or type_number(weights) != cnp.NPY_DOUBLE or not has_shape(weights, 1, &span):
        return 0
    for k in range(span):
        weight = (<double*>(weights.data + k * weights.strides[0]))[0]
        if not (weight == 0 or (isless(1e-300, weight) and isless(weight, 2))):
            return 0
        total += weight
    return total if libm.fabs(total - 1) <= sum_tolerance else 0


cdef int64_t draw_weighted(Stream stream, const Array* weights, double total) except -1:
    """The first place at which the running sum of the weights, as a part of their total, exceeds a uniform draw."""
    cdef double drawn = stream.uniform(), running = 0
    cdef Index k = 0
    for k in range(weights.dimensions[0]):
        running += (<double*>(weights.data + k * weights.strides[0]))[0]
        if running / total > drawn:
            break
    return k


cdef int draw_places(Stream stream, int64_t* places, Index count, Index span, const Value* weights,
                     bint replaces) except -1:
    cdef double total = 1 if is_missing(weights) else total_of_weights(span, weights)
    cdef Index k, other
    if not total or not (replaces or (is_missing(weights) and stream.spare != NULL and count <= span <= MOST_ELEMENTS)):
        return 0
    if replaces and is_missing(weights):
        return 1 + stream.fill_integers(0, span, places, count)
    if replaces:
        for k in range(count):
            places[k] = draw_weighted(stream, array_of(weights), total)
        return 1
    for k in range(span):  # a `RandomState` shuffles them all
        offsets[k] = k
    for k in range(span - 1, 0, -1):
        other = stream.below(k + 1)
        offsets[k], offsets[other] = offsets[other], offsets[k]
    memcpy(places, offsets, 8 * count)
    return 1


cdef int draw_choice(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of the integers below a number, or of the elements of the array that NumPy makes of a sequence."""
    cdef Value made, weights, places
    cdef const Value* given = args[0]
    cdef int64_t place, span = given.i
    cdef bint is_one = is_missing(args[1]), replaces = is_missing(args[2]) or args[2].i
    cdef Index most = MOST_ELEMENTS if is_missing(args[3]) else MOST_CHOICES
    if not (is_missing(args[2]) or args[2].tag == BOOL) or ITEMSIZE[<int>cnp.NPY_LONG] != 8:
        return 0
    if not is_one and not (is_index(args[1]) and 0 < args[1].i <= most):
        return 0
    made.tag = weights.tag = places.tag = UNBOUND
    try:
        if not is_index(given):
            given = as_array(&made, given)
            if is_one and (holds(given, list) or holds(given, tuple)):
                return draw_object(callee.stream, result, <object>given.o, as_array(&weights, args[3]), replaces)
            if given.tag != ARRAY or array_of(given).nd != 1:
                return 0
            span = array_of(given).dimensions[0]
        if not is_span(span) or not (is_one or new_shaped(&places, args + 1, 1, LONG)):
            return 0
        # Without replacement, NumPy gives a view of all the integers.
        if not is_one and not replaces and is_index(given):
            return draw_first_of_all(callee.stream, result, args[1].i, span) if is_missing(args[3]) else 0
        if not draw_places(callee.stream, &place if is_one else <int64_t*>array_of(&places).data,
                           1 if is_one else args[1].i, span, as_array(&weights, args[3]), replaces):
            return 0
        save(16 * NUMPY_CALL_GAIN)
        if is_one:
            return set_integer(result, INT, place, 0) if is_index(given) else item_at(result, given, place)
        return hand_on(result, &places) if is_index(given) else unbox(result, box(given)[box(&places)])
    finally:
        release(&made)
        release(&weights)
        release(&places)


cdef int draw_permutation(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef Index span = args[0].i
    if args[0].tag != INT or ITEMSIZE[<int>cnp.NPY_LONG] != 8 or not count_up(result, 0, span, 1):
        return 0
    save(2 * NUMPY_CALL_GAIN)
    return draw_places(callee.stream, <int64_t*>array_of(result).data, span, span, &nothing, False)


cdef int draw_first_of_all(Stream stream, Value* result, Index count, Index span) except -1:
    cdef Value made
    made.tag = UNBOUND
    try:
        if count > span or not count_up(&made, 0, span, 1):
            return 0
        if not draw_places(stream, <int64_t*>array_of(&made).data, span, span, &nothing, False):
            return 0
        save(16 * NUMPY_CALL_GAIN)
        return new_view(result, array_of(&made), array_of(&made).data, 1, &count, &ITEMSIZE[LONG])
    finally:
        release(&made)


cdef bint is_opaque(item) except -1:
    """Whether NumPy would put it in an array of objects as it is, and run no code of the user's to find that out."""
    if not (PyFunction_Check(item) or (is_users(item) and gets_plainly(type(item)))):
        return False
    if issubclass(type(item), NUMBER_TYPES) or PySequence_Check(item) or PyObject_CheckBuffer(item):
        return False
    for name in ARRAY_PROTOCOLS:
        if member(type(item), name) is not None or hasattr(item, name):
            return False
    return True


cdef int draw_object(Stream stream, Value* result, items, const Value* weights, bint replaces) except -1:
    """One of some strings, of some bools, or of some functions and plain objects."""
    cdef int64_t place
    kind = type(items[0]) if is_span(len(items)) else None
    for item in items:
        if not (type(item) is kind if kind is str or kind is bool else is_opaque(item)):
            return 0
        if kind is str and (<str>item).endswith("\0"):  # which NumPy would drop
            return 0
    if kind is None or not draw_places(stream, &place, 1, len(items), weights, replaces):
        return 0
    save(16 * NUMPY_CALL_GAIN)
    if kind is bool:
        return set_integer(result, NUMPY_BOOL, items[place] is True, 0)
    return unbox(result, np.str_(items[place]) if kind is str else items[place])


cdef int draw_item(Callee callee, Value* result, const Value** args, int count) except -1:
    """Python's `choice`."""
    cdef Index size = size_of_population(args[0])
    return size and unbox(result, (<object>args[0].o)[callee.stream.below(size)])


cdef int note_stream(Callee callee, generator) except -1:
    if generator is not callee.generator or callee.run != run_number:
        if generator is not callee.generator or not callee.stream.is_current():
            callee.stream = natives.stream_of(generator)
        callee.generator, callee.run = generator, run_number
    return callee.stream.note_state()
