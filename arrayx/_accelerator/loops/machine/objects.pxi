# Operators and items, for values of any type.

cdef enum:
    MOST_ARGUMENTS = 16

cdef enum:  # in place of a position
    ABSENT = -1
    UNSURE = -2

cdef enum Answer:
    NO, YES, UNKNOWN

cdef tuple CONTAINERS = (dict, defaultdict, Counter, set, frozenset, deque)  # beside the sequences
cdef object TUPLE_ITEM = tuple.__getitem__, OBJECT_EQUAL = object.__eq__, OBJECT_UNEQUAL = object.__ne__
# NumPy's objects that make arrays of a key. For a string they would look at their caller's names.
cdef dict INDEXERS = {id(indexer): indexer for indexer in (np.r_, np.c_, np.s_, np.mgrid, np.ogrid)}
cdef list METHODS, REFLECTED_METHODS, IN_PLACE_METHODS
METHODS, REFLECTED_METHODS, IN_PLACE_METHODS = [
    [intern(f"__{prefix}{name}__") for name in OPERATION_NAMES] for prefix in ("", "r", "i")
]


cdef int call_special(Callee callee, Value* result, str name, const Value* first, const Value* second) except -1:
    """Call a method of a class of the user's, if it has one."""
    cdef const Value* args[2]
    if first.tag != OBJECT or not is_users(<object>first.o):
        return 0
    function = member(type(<object>first.o), name)
    if function is None:
        return 0
    args[0], args[1], callee.met = first, second, type(<object>first.o)
    save(OPERATOR_GAIN)
    call_function(callee, result, function, args, 1 if second == NULL else 2, ())
    if result.tag == OBJECT and result.o == <PyObject*>NotImplemented:
        refuse("its operator is not implemented")
    return 1


cdef int is_derived(kind, base) noexcept:
    """Whether Python would ask a right operand of this class before a left one of the base."""
    return kind is not base and is_subclass(kind, base)


cdef inline bint is_of_python(const Value* value) noexcept:
    return UNBOUND < value.tag <= FLOAT or value.tag == COMPLEX or (value.tag == OBJECT and is_pythons(<object>value.o))


cdef inline bint equals_only_itself(value) except -1:
    """As None and the members of an `Enum` do."""
    if value is None or not is_users(value) or compares_as_object(value):
        return value is None or is_users(value)
    return member(type(value), "__eq__") is OBJECT_EQUAL and member(type(value), "__ne__") is OBJECT_UNEQUAL


cdef int are_equal(PyObject* a, PyObject* b) except -1:
    """An `Answer` to `==`, for two strings or two objects that equal only themselves."""
    if type(<object>a) is str and type(<object>b) is str:
        return YES if a == b else are_equal_items(a, b)
    return (a == b) if equals_only_itself(<object>a) and equals_only_itself(<object>b) else UNKNOWN


cdef int passes_numpy(value) except -1:
    """Whether NumPy's scalars find nothing of an array in an object. They then give its operators a Python number."""
    if not class_passes_numpy(type(value)):
        return False
    for name in NUMPY_HOOKS:
        if hasattr(value, name):
            return False
    return True


cdef int reflect(Callee callee, int operation, Value* result, const Value* a, const Value* b) except -1:
    """For a number on the left of an object. One of Python's takes any int for one, whatever its class."""
    cdef Value number = a[0]
    if operation >= EQUAL or not is_users(<object>b.o) or isinstance(<object>b.o, int):
        return 0
    if a.tag == FLOAT64 and operation <= DIVIDE and passes_numpy(<object>b.o):
        number = borrowed(FLOAT, a.i, 0)
        save(NUMPY_CALL_GAIN)
    return INT <= number.tag <= FLOAT and call_special(callee, result, REFLECTED_METHODS[operation], b, &number)


cdef inline bint is_ufuncs_power(const Value* a, const Value* b) noexcept:
    """NumPy's integers leave a power with a float of Python's to the ufunc, whose last bit need not be libm's."""
    return (a.tag == NUMPY_INT and b.tag == FLOAT) or (a.tag == FLOAT and b.tag == NUMPY_INT)


cdef int operate(Callee callee, int operation, Value* result, const Value* a, const Value* b) except -1:
    """Any operator but those on plain numbers. `b` is NULL for one of one operand."""
    cdef bint has_array = a.tag == ARRAY or (b != NULL and b.tag == ARRAY)
    cdef int answer
    if has_array and on_arrays(operation, result, a, b):
        return 1
    if b == NULL and holds_complex(a) and on_complex(operation, result, a):
        return 1
    if operation == POWER and is_ufuncs_power(a, b) and elementwise(UFUNCS[POWER], result, a, b):
        save(2 * NUMPY_CALL_GAIN)
        return 1
    if (operation == EQUAL or operation == NOT_EQUAL) and a.tag == b.tag == OBJECT:
        answer = are_equal(a.o, b.o)
        callee.has_compared_objects = answer != UNKNOWN
        if answer != UNKNOWN:
            return set_integer(result, BOOL, (answer == YES) == (operation == EQUAL), 0)
    if a.tag == OBJECT and is_users(<object>a.o):
        if b == NULL or b.tag != OBJECT or not is_derived(type(<object>b.o), type(<object>a.o)):
            if call_special(callee, result, METHODS[operation], a, b):
                return 1
    elif b != NULL and b.tag == OBJECT and reflect(callee, operation, result, a, b):
        return 1
    work_on_objects(1)
    if b != NULL and is_of_python(a) and is_of_python(b):
        return unbox(result, apply_operator(operation, box(a), box(b)))
    if (holds(a, list) or holds(a, tuple)) and b != NULL:  # joining and repeating look at no item
        if (operation == ADD and holds(b, type(box(a)))) or (operation == MULTIPLY and b.tag == INT):
            return unbox(result, apply_operator(operation, box(a), box(b))) + check_time()
    check_errors()
    adopt(result, FUNCTIONS[operation](plain(a)) if b == NULL else apply_operator(operation, plain(a), plain(b)))
    if holds(result, set):
        new_sets.append(box(result))
    return check_time() if has_array else 0


cdef int operate_in_place(Callee callee, int operation, Value* result, const Value* a, const Value* b) except -1:
    if a.tag == ARRAY:
        update(operation, a, b)
        copy(result, a)
    elif holds(a, list):
        extend(a, b) if operation == ADD else refuse("it repeats a list")
        copy(result, a)
    elif holds(a, set):
        check_new(box(a))
        unbox(result, IN_PLACE_FUNCTIONS[operation](plain(a), plain(b)))
    elif a.tag != OBJECT or not call_special(callee, result, IN_PLACE_METHODS[operation], a, b):
        operate(callee, operation, result, a, b)
    return 0


cdef inline int truth(const Value* value) except -1:
    return value.i != 0 if likely(is_integral(value)) else truth_of_other(value)


cdef int truth_of_other(const Value* value) except -1:
    if is_number(value):
        return value.f != 0
    boxed = box(value)
    if type(boxed) is list or type(boxed) is tuple or type(boxed) in CONTAINERS:
        return count_items(boxed) > 0
    if value.tag == ARRAY and size_of(array_of(value)) != 1:
        refuse("it tests an array")
    if is_users(boxed) and not has_member(type(boxed), "__bool__") and not has_member(type(boxed), "__len__"):
        return True
    return PyObject_IsTrue(plain(value))


cdef bint is_same(const Value* a, const Value* b) except -1:
    """A number that has been computed has no object, so it cannot be told from an equal one."""
    if a.tag != b.tag or a.tag == BOOL or a.tag == ARRAY or a.tag == OBJECT:
        return box(a) is box(b)
    return refuse("it compares numbers by identity")


cdef inline bint is_dictionary(value) noexcept:
    return type(value) is dict or type(value) is defaultdict or type(value) is Counter


cdef inline object as_key(const Value* value):
    """For a dictionary or a set, in which an object may stand for itself."""
    boxed = box(value)
    return boxed if is_users(boxed) and hashes_as_object(boxed) and equals_only_itself(boxed) else plain(value)


cdef inline object dictionary_key(const Key* key):
    return as_key(key.parts[0].start) if not key.is_tuple and key.parts[0].stop == NULL else box_key(key)


cdef inline object value_in(dictionary, key):
    cdef PyObject* found = PyDict_GetItemWithError(dictionary, key)
    return NO_VALUE if found == NULL else <object>found


cdef inline bint is_double(value) noexcept:
    return type(value) is float or type(value) is NUMPY_FLOAT


cdef inline double exact_double(PyObject* item) noexcept:
    """Of a float, or of an int that is one too. Else NaN."""
    if is_double(<object>item):
        return double_in(item)
    cdef int64_t number = whole_number(item)
    return <double>number if -EXACT < number < EXACT else libm.NAN


cdef inline Answer are_equal_items(PyObject* a, PyObject* b) noexcept:
    """As containers compare them, if both are such numbers, or strings."""
    cdef double first = exact_double(a), second = exact_double(b)
    if not libm.isnan(first) and not libm.isnan(second):
        return YES if first == second else NO
    if type(<object>a) is str and type(<object>b) is str:
        return NO if PyUnicode_Compare(a, b) else YES
    return UNKNOWN


cdef Index position_of(sequence, wanted) except -3:
    """Of the first equal item in a list or a tuple. It need not look at those after that."""
    cdef Index k, length = PySequence_Fast_GET_SIZE(sequence)
    cdef int answer = NO
    for k in range(length):
        answer = are_equal_items(PySequence_Fast_GET_ITEM(sequence, k), <PyObject*>wanted)
        answer = are_equal(PySequence_Fast_GET_ITEM(sequence, k), <PyObject*>wanted) if answer == UNKNOWN else answer
        if answer != NO:
            length = k
            break
    save(length * RECORD_GAIN // 2)
    count_instructions(length // 8)
    return length if answer == YES else ABSENT if answer == NO else UNSURE


cdef Answer holds_record(sequence, record) noexcept:
    """Whether a list or a tuple holds this one, as programs ask of the places on a lattice."""
    cdef Index length = PySequence_Fast_GET_SIZE(record), k, place
    cdef PyObject** wanted = PySequence_Fast_ITEMS(record)
    cdef PyObject* each
    cdef Answer answer
    for k in range(PySequence_Fast_GET_SIZE(sequence)):
        each, answer, place = PySequence_Fast_GET_ITEM(sequence, k), YES, 0
        if type(<object>each) is not type(record) or PySequence_Fast_GET_SIZE(<object>each) != length:
            return UNKNOWN
        while answer == YES and place < length:
            answer, place = are_equal_items(PySequence_Fast_GET_ITEM(<object>each, place), wanted[place]), place + 1
        save(RECORD_GAIN)
        if answer != NO:
            return answer
    return NO


cdef bint contains(const Value* container, const Value* item) except -1:
    boxed = box(container)
    cdef Value other
    cdef Answer answer
    cdef Index position
    if is_number(item) and libm.isnan(as_double(item)):
        refuse("it looks for a NaN")
    if (holds(item, tuple) or holds(item, list)) and (type(boxed) is list or type(boxed) is tuple):
        answer = holds_record(boxed, <object>item.o)
        count_instructions(len(boxed) // 4)
        if answer != UNKNOWN:
            return answer == YES
    if item.tag == OBJECT and is_users(<object>item.o) and (type(boxed) is list or type(boxed) is tuple):
        position = position_of(boxed, <object>item.o)
        if position != UNSURE:
            return position != ABSENT
    if is_number(item) and (type(boxed) is list or type(boxed) is tuple):
        for each in boxed:
            other.tag = UNBOUND
            unbox(&other, each)
            if not on_any_numbers(EQUAL, &other, &other, item):
                release(&other)
                break
            if other.i:
                return True
        else:
            return False
    other.tag = UNBOUND
    if is_number(item) and is_flat(container) and elementwise(UFUNCS[EQUAL], &other, container, item):
        save(3 * NUMPY_CALL_GAIN)
        is_there = memchr(array_of(&other).data, True, size_of(array_of(&other))) != NULL
        release(&other)
        return is_there
    work_on_objects(1)
    if is_dictionary(boxed) or type(boxed) is set or type(boxed) is frozenset:
        return set_holds(boxed, as_key(item))
    check_errors()
    cdef bint found = plain(item) in plain(container)
    clear_errors()
    return found


cdef inline Index position_at(sequence, int64_t index) noexcept:
    """Or -1."""
    cdef Index length = PySequence_Fast_GET_SIZE(sequence)
    return index + length * (index < 0) if -length <= index < length else -1


cdef inline Index position_in(sequence, const Key* key) noexcept:
    """Or -1."""
    cdef const Value* index = key.parts[0].start
    if key.is_tuple or key.parts[0].stop != NULL or not is_index(index):
        return -1
    return position_at(sequence, index.i)


cdef int get_item(Callee callee, Value* result, const Value* container, const Key* key) except -1:
    cdef Index position
    cdef Value given
    if container.tag == ARRAY:
        return index_array(result, container, key)
    boxed = box(container)
    if is_sequence(container) and (not is_users(boxed) or member(type(boxed), "__getitem__") is TUPLE_ITEM):
        position = position_in(boxed, key)
        if position >= 0:
            return unbox(result, <object>PySequence_Fast_GET_ITEM(boxed, position))
    elif is_dictionary(boxed):
        found = value_in(boxed, name := dictionary_key(key))
        if found is not NO_VALUE:
            if type(boxed) is dict and type(name) is str:  # as of parameters, which native code looks up itself
                callee.met = dict
            else:
                work_on_objects(1)
            return unbox(result, found)
        if type(boxed) is Counter:
            return set_integer(result, INT, 0, 0)
        if type(boxed) is defaultdict:
            return fill_default(callee, result, container, key)
    elif is_users(boxed) and id(boxed) in INDEXERS and type(box_key(key)) is not str:
        check_errors()
        return adopt(result, boxed[box_key(key)]) + check_time()
    elif is_users(boxed):
        given.tag = UNBOUND
        try:
            unbox(&given, box_key(key))
            return call_special(callee, result, "__getitem__", container, &given) or refuse("it indexes an object")
        finally:
            release(&given)
    elif not has_objects_or_text(boxed):
        boxed = plain(container)
    work_on_objects(1)
    return unbox(result, boxed[box_key(key)])


cdef int fill_default(Callee callee, Value* result, const Value* container, const Key* key) except -1:
    cdef Value made
    factory, made.tag = (<object>container.o).default_factory, UNBOUND
    try:
        if type(factory) is type and factory in (int, float, list, dict):
            unbox(&made, factory())
        else:
            call_function(callee, &made, factory, NULL, 0, ())
        set_item(container, key, &made)
        return hand_on(result, &made)
    finally:
        release(&made)


cdef int replace_item(list items, Index position, item) except -1:
    cdef Change* change
    if not is_new(items):
        save(-OBJECT_COST // 2)
        change = note(LIST_ITEM, items, None)
        change.position = position
        set_reference(&change.old, OBJECT, items[position])
    items[position] = item
    return 0


cdef int set_item(const Value* container, const Key* key, const Value* value) except -1:
    cdef Change* change
    if container.tag == ARRAY:
        return assign_array(container, key, value)
    boxed, item = box(container), box(value)
    cdef Index position = position_in(boxed, key) if type(boxed) is list else -1
    if position >= 0:
        replace_item(<list>boxed, position, item)
    elif is_dictionary(boxed):
        name = dictionary_key(key)
        if type(name) is str:  # it may be an object's `__dict__`
            forget_attributes(EVERY_NAME)
        work_on_objects(3)
        old = value_in(boxed, name)
        change = note(DICT_ITEM, boxed, name)
        if old is not NO_VALUE:
            set_reference(&change.old, OBJECT, old)
        boxed[name] = item
    elif type(boxed) is list and key.parts[0].stop != NULL and (type(item) is list or type(item) is tuple):
        note_whole_container(list_in(container))
        boxed[box_key(key)] = item
    elif not (has_objects_or_text(boxed) and replace_object(boxed, key, item)):
        refuse(f"it assigns to a part of {described(boxed)}")
    return 0


cdef int call_setter(Callee callee, function, const Value* owner, name, const Value* value) except -1:
    """A `__setitem__`, which is given a `name`, or else the setter of a property."""
    cdef Value key, returned
    cdef const Value* args[3]
    cdef int count = 2 + (name is not NO_VALUE)
    args[0], args[1], key.tag, returned.tag = owner, &key, UNBOUND, UNBOUND
    args[count - 1] = value
    save(OPERATOR_GAIN)
    try:
        unbox(&key, name)
        return call_function(callee, &returned, function, args, count, ())
    finally:
        release(&key)
        release(&returned)


cdef bint replace_object(objects, const Key* key, item) except -1:
    """An element of an array of objects. NumPy would unwrap an array of no axes."""
    cdef Array* array = <Array*><PyObject*>objects
    if type_number(array) != cnp.NPY_OBJECT or (find_element(array, key) == NULL and find_by_tuple(array, key) == NULL):
        return False
    place = box_key(key)
    old = objects[place]
    if cnp.PyArray_IsZeroDim(old) or cnp.PyArray_IsZeroDim(item):
        return False
    work_on_objects(3)
    cdef Change* change = note(KEPT, objects, place)
    set_reference(&change.old, OBJECT, old)
    objects[place] = item
    change.kind = DICT_ITEM
    return True


cdef list list_in(const Value* container):
    boxed = box(container)
    if type(boxed) is not list:
        refuse(f"it changes a {type(boxed).__name__}")
    return <list>boxed


cdef int extend(const Value* container, const Value* source) except -1:
    items, more = list_in(container), box(source)
    work_on_objects(1)
    if type(more) is not list and type(more) is not tuple:
        refuse(f"it extends a list by a {type(more).__name__}")
    for item in tuple(more):
        append_to(items, item)
    return 0


cdef int unpack(Callee callee, const Value* source, Value** targets, int count) except -1:
    cdef Index k
    cdef Value listed
    if not is_sequence(source):
        work_on_objects(2)
        items = [*islice(iterable(source), count + 1)]
        note_resumed(callee)
        listed = borrowed(OBJECT, <int64_t><uintptr_t><PyObject*>items, 0)
        source = &listed
    if length_of(source) != count:
        refuse("it unpacks too many or too few items")
    for k in range(count):
        item_at(targets[k], source, k)
    return 0


cdef inline int item_at(Value* result, const Value* source, int64_t position) except -1:
    """Of a list, a tuple or an array with an axis. 0 if it has ended."""
    cdef Array* array = array_of(source)
    if source.tag != ARRAY:
        if position >= PySequence_Fast_GET_SIZE(<object>source.o):
            return 0
        return unbox(result, <object>PySequence_Fast_GET_ITEM(<object>source.o, position))
    if position >= array.dimensions[0]:
        return 0
    cdef char* data = array.data + position * array.strides[0]
    if array.nd == 1:
        save(ELEMENT_GAIN)
        return load(result, data, type_number(array))
    if array.nd > MOST_AXES + 1:
        return unbox(result, box(source)[position])
    return new_view(result, array, data, array.nd - 1, array.dimensions + 1, array.strides + 1)


cdef bint is_sequence(const Value* value) except -1:
    if value.tag == ARRAY:
        return array_of(value).nd > 0
    if value.tag != OBJECT or type(<object>value.o) is list or type(<object>value.o) is tuple:
        return value.tag == OBJECT
    return is_named_tuple(<object>value.o)


cdef inline Index length_of(const Value* sequence) noexcept:
    return array_of(sequence).dimensions[0] if sequence.tag == ARRAY else PySequence_Fast_GET_SIZE(<object>sequence.o)


cdef object iterable(const Value* value):
    """An iterator has a state that could not be undone, unless this transaction has made it."""
    if value.tag == ITERATOR or is_sequence(value) or type(box(value)) in (range, str) + CONTAINERS:
        check_settled(<object>value.o)
        return walk_set(<object>value.o) if holds(value, set) and not is_new_set(<object>value.o) else <object>value.o
    if has_objects_or_text(box(value)):
        return box(value)
    refuse(f"it iterates over {described(box(value))}")
