# Further draws, each by the method that fixes its generator's stream. `streams.py` checks these too.

cdef enum:
    SAMPLE_POOL = 21  # Python takes a few items from a pool if there are at most so many, and else by rejection
    MOST_POISSON = 10  # from which NumPy has another method
    MOST_BINOMIAL = 30  # likewise, of its mean
    FEW_TRIALS = 4  # which take less time to go through than a branch that is mispredicted

cdef double RATIO_BOUND = 4 * libm.exp(-0.5) / libm.sqrt(2.0)


cdef int draw_gauss(Callee callee, Value* result, const Value** args, int count) except -1:
    """Python's, by Box and Muller's pairs, or with `callee.number` by Kinderman and Monahan's ratio of uniforms."""
    cdef Stream stream = callee.stream
    cdef double middle, scale, number, first, second
    if not read_parameter(stream, args[0], &middle) or not read_parameter(stream, args[1], &scale):
        return 0
    if not can_scale(middle, scale):
        return 0
    if callee.number:
        while True:
            first = stream.uniform()
            second = 1 - stream.uniform()
            number = RATIO_BOUND * (first - 0.5) / second
            if number * number / 4 <= -libm.log(second):
                break
    elif (spare := stream.generator.gauss_next) is None:
        first = stream.uniform() * (2 * libm.M_PI)
        second = libm.sqrt(-2 * libm.log(1 - stream.uniform()))
        number, stream.generator.gauss_next = libm.cos(first) * second, libm.sin(first) * second
    elif type(spare) is float:
        number, stream.generator.gauss_next = spare, None
    else:
        return 0
    save(NUMPY_CALL_GAIN // 2)
    return set_float(result, FLOAT, middle + number * scale)


cdef int draw_by_rate(Callee callee, Value* result, const Value** args, int count) except -1:
    """Python's exponential number."""
    cdef double rate
    if not read_parameter(callee.stream, args[0], &rate) or not can_scale(0, rate):
        return 0
    save(NUMPY_CALL_GAIN // 4)
    return set_float(result, FLOAT, exponential_of(callee.stream.uniform()) / rate)


cdef void count_events(Stream stream, double mean, int64_t* counts, Index count) except *:
    """Each is how many uniform numbers can be multiplied before their product falls to `exp(-mean)`."""
    cdef double[DRAWN_AT_ONCE] numbers
    cdef double least = libm.exp(-mean), product = 1
    cdef int64_t events = 0
    cdef Index k, taken, done = 0
    cdef bint goes_on
    while done < count:
        taken = min(count - done, <Index>DRAWN_AT_ONCE)  # each count takes at least one, so none is left over
        stream.fill(UNIFORM, -0.0, 1, numbers, taken)
        for k in range(taken):
            product, counts[done] = product * numbers[k], events
            goes_on = product > least
            product, events, done = product if goes_on else 1, (events + 1) * goes_on, done + (not goes_on)


cdef inline bint is_small_mean(double mean) noexcept:
    return isless(0, mean) and isless(mean, MOST_POISSON)


cdef int draw_poisson(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef double mean = 1
    cdef int64_t events
    if not read_parameter(callee.stream, args[0], &mean) or not is_small_mean(mean):
        return 0
    save(NUMPY_CALL_GAIN)
    if is_missing(args[1]):
        count_events(callee.stream, mean, &events, 1)
        return set_integer(result, INT, events, 0)
    if ITEMSIZE[<int>cnp.NPY_LONG] != 8 or not new_shaped(result, args + 1, 1, LONG):
        return 0
    count_events(callee.stream, mean, <int64_t*>array_of(result).data, size_of(array_of(result)))
    return 1


cdef int draw_in_python(Callee callee, Value* result, const Value** args, int count) except -1:
    """The detail does it, given the generator and the arguments up to the first that is missing. Or it gives None."""
    given = [callee.stream.generator]
    while len(given) <= count and not is_missing(args[len(given) - 1]):
        given.append(plain(args[len(given) - 1]))
    check_errors()
    drawn = callee.detail(*given)
    save(16 * NUMPY_CALL_GAIN * (drawn is not None))
    return drawn is not None and adopt(result, drawn)


cdef void count_successes(Stream stream, int64_t trials, double chance, int64_t* counts, Index count) except *:
    """A `RandomState`'s way, by inversion. It counts the rarer outcome, and starts again beyond ten deviations."""
    cdef double[DRAWN_AT_ONCE] numbers
    cdef double[4 * MOST_BINOMIAL] masses  # of each count, as far as one has been needed
    cdef double p = chance if chance <= 0.5 else 1 - chance, q = 1 - p, rest
    cdef int64_t most = <int64_t>min(<double>trials, trials * p + 10 * libm.sqrt(trials * p * q + 1))
    cdef int64_t found, step, known = 0
    cdef Index k, taken, done = 0
    cdef bint goes_on
    masses[0] = libm.exp(trials * libm.log(q))
    while done < count:
        taken = min(count - done, <Index>DRAWN_AT_ONCE)
        stream.fill(UNIFORM, -0.0, 1, numbers, taken)
        for k in range(taken):
            rest, found, goes_on = numbers[k], 0, True
            for step in range(most + 1):
                if step > known:
                    masses[step], known = (trials - known) * p * masses[known] / (step * q), step
                goes_on &= rest > masses[step]
                if most > FEW_TRIALS and not goes_on:
                    break
                rest, found = rest - masses[step], found + goes_on
            counts[done], done = found if chance <= 0.5 else trials - found, done + (found <= most)


cdef inline bint is_small_binomial(int64_t trials, double chance) noexcept:
    if trials < 1 or not is_long(trials) or not (isless(1e-50, chance) and isless(chance, 1)):
        return False
    return trials * min(chance, 1 - chance) <= MOST_BINOMIAL


cdef int draw_binomial(Callee callee, Value* result, const Value** args, int count) except -1:
    cdef double chance
    cdef int64_t found
    if not is_index(args[0]) or is_missing(args[1]) or not read_parameter(callee.stream, args[1], &chance):
        return 0
    if not is_small_binomial(args[0].i, chance):
        return 0
    save(NUMPY_CALL_GAIN)
    if is_missing(args[2]):
        count_successes(callee.stream, args[0].i, chance, &found, 1)
        return set_integer(result, INT, found, 0)
    if ITEMSIZE[<int>cnp.NPY_LONG] != 8 or not new_shaped(result, args + 2, 1, LONG):
        return 0
    count_successes(callee.stream, args[0].i, chance, <int64_t*>array_of(result).data, size_of(array_of(result)))
    return 1


cdef int draw_shuffle(Callee callee, Value* result, const Value** args, int count) except -1:
    """Of a list, or for NumPy of a vector. From the end, each place swaps with itself or an earlier one."""
    cdef Array* array = array_of(args[0])
    cdef bint is_list = holds(args[0], list)
    cdef char[16] held
    if not is_list and not (callee.stream.bits != NULL and args[0].tag == ARRAY and array.nd == 1 and array.strides[0]):
        return 0
    cdef Index k, other, length = length_of(args[0])
    cdef Index size = sizeof(PyObject*) if is_list else ITEMSIZE[type_number(array)]
    cdef Index step = size if is_list else array.strides[0]
    if length > MOST_ELEMENTS or size > <Index>sizeof(held) or -size < step < size:
        return 0
    note_changes(args[0])
    cdef char* data = <char*>PySequence_Fast_ITEMS(<object>args[0].o) if is_list else array.data
    for k in range(length - 1, 0, -1):
        other = callee.stream.by_rejection(k + 1)
        copy_row(held, 0, data + k * step, 0, 1, size)
        memmove(data + k * step, data + other * step, size)
        copy_row(data + other * step, 0, held, 0, 1, size)
    save(NUMPY_CALL_GAIN + length * (100 if callee.stream.bits == NULL else 0))
    return set_reference(result, OBJECT, None)


cdef Index size_of_population(const Value* given) except -1:
    """0 for what is no list, tuple, range or string."""
    cdef bint is_known = holds(given, list) or holds(given, tuple) or holds(given, range) or holds(given, str)
    cdef Index size = len(<object>given.o) if is_known else 0
    return size if is_span(size) else 0


cdef int list_places(Value* result, population, Index count) except -1:
    """A list of the items at the first `offsets`."""
    cdef Index k
    items = [population[offsets[k]] for k in range(count)]
    note_new(<PyObject*>items)
    save(2 * NUMPY_CALL_GAIN + 60 * count)
    return set_reference(result, OBJECT, items)


cdef int draw_sample(Callee callee, Value* result, const Value** args, int count) except -1:
    """Python's."""
    cdef Index size = size_of_population(args[0]), wanted = args[1].i, table = 1, k, other, place
    if not size or args[1].tag != INT or not 0 <= wanted <= min(size, <Index>MOST_CHOICES):
        return 0
    while table < 3 * wanted:
        table *= 4
    cdef Index* pool = offsets + MOST_CHOICES
    if size <= SAMPLE_POOL + table * (wanted > 5):
        for k in range(size):
            pool[k] = k
        for k in range(wanted):
            place = callee.stream.below(size - k)
            offsets[k], pool[place] = pool[place], pool[size - k - 1]
    else:
        k = 0
        while k < wanted:
            offsets[k], other = callee.stream.below(size), 0
            while offsets[other] != offsets[k]:
                other += 1
            k += other == k
    return list_places(result, <object>args[0].o, wanted)


cdef int draw_items(Callee callee, Value* result, const Value** args, int count) except -1:
    """Python's `choices`."""
    cdef double[MOST_CHOICES] totals
    cdef double drawn
    cdef Index size = size_of_population(args[0]), wanted = 1 if is_missing(args[2]) else args[2].i, k, place
    if not size or not (is_missing(args[2]) or args[2].tag == INT) or not 0 <= wanted <= MOST_ELEMENTS:
        return 0
    if not is_missing(args[1]) and not (size <= MOST_CHOICES and add_up_weights(totals, size, args[1])):
        return 0
    for k in range(wanted):
        drawn, place = callee.stream.uniform() * (size if is_missing(args[1]) else totals[size - 1]), 0
        while not is_missing(args[1]) and place < size - 1 and totals[place] <= drawn:
            place += 1
        offsets[k] = <Index>drawn if is_missing(args[1]) else place
    return list_places(result, <object>args[0].o, wanted)


cdef bint add_up_weights(double* totals, Index size, const Value* weights) except -1:
    """Whether there are so many, all of a size at which ints and floats add alike, and not all 0."""
    cdef Value weight
    cdef double total = 0
    cdef Index k
    if not is_sequence(weights) or length_of(weights) != size or (weights.tag == OBJECT and is_users(box(weights))):
        return False
    weight.tag = UNBOUND
    try:
        for k in range(size):
            item_at(&weight, weights, k)
            if not (INT <= weight.tag <= FLOAT64 or is_wide_index(&weight)):
                return False
            if not (islessequal(0, as_double(&weight)) and isless(as_double(&weight), 1e14)):
                return False
            totals[k] = total = total + as_double(&weight)
    finally:
        release(&weight)
    return total > 1e-200
