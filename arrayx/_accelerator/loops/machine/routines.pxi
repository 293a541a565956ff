# What native code calls, and what its compiler must know of the machine. Each argument is an address or has 64 bits.

cdef enum:
    MOST_ITEMS = 64  # of a tuple that has no object


cdef int put_number(Value* target, int64_t kind, int64_t bits, PyObject* origin) noexcept:
    """A kind of 0 says that the cell has its value already."""
    if kind:
        Py_XINCREF(origin)
        set_value(target, kind & 15, bits, kind >> 4, origin)
    return 0


cdef int put_global(Global cell, int64_t kind, int64_t bits, PyObject* origin) except -1:
    """One that has not changed is not written back, since another thread may assign it meanwhile."""
    cdef const Value* old = &cell.value
    if kind and (kind != kind_of(old.tag, old.extra) or bits != old.i or origin != old.held):
        note_global(cell)
        put_number(&cell.value, kind, bits, origin)
    return 0


cdef int put_view(Value* target, Array* owner, char* data, int64_t ndim, const Index* layout) except -1:
    return new_view(target, owner, data, ndim, layout, layout + ndim)


cdef int put_complex(Value* target, int64_t kind, int64_t real, int64_t imag) except -1:
    """Or a real number that was held as one."""
    cdef Value x, y
    x.i, y.i = real, imag
    if kind < COMPLEX:
        return put_number(target, kind, <int64_t>x.f if kind == INT else real, NULL)
    return set_complex(target, kind, Complex(x.f, y.f))


cdef int put_object(Value* target, PyObject* item) except -1:
    return unbox(target, <object>item)


cdef int put_vector(Value* target, int64_t dtype, int64_t ndim, Index* shape) except -1:
    return make_array(target, ndim, shape, dtype)


cdef inline Value value_from(int64_t kind, int64_t bits) noexcept:
    return borrowed(kind & 15, bits, kind >> 4)


cdef int put_tuple(Value* target, int64_t count, const int64_t* kinds_and_bits) except -1:
    cdef Value[MOST_ITEMS] values
    cdef Value* items[MOST_ITEMS]
    cdef Index k
    count = min(count, <int64_t>MOST_ITEMS)
    for k in range(count):
        items[k], values[k] = values + k, value_from(kinds_and_bits[2 * k], kinds_and_bits[2 * k + 1])
    return pack(target, items, count, True)


cdef int put_instance(Value* target, kind, tuple names, const int64_t* kinds_and_bits) except -1:
    """An object of a class whose `__new__` is Python's own, with these attributes."""
    cdef Value item
    cdef Index k
    if is_subclass(kind, tuple):
        put_tuple(target, len(names), kinds_and_bits)
        return set_reference(target, OBJECT, tuple.__new__(kind, <object>target.o))
    made = new_object(kind, ())
    note_new(<PyObject*>made)
    for k in range(len(names)):
        item = value_from(kinds_and_bits[2 * k], kinds_and_bits[2 * k + 1])
        PyObject_GenericSetAttr(made, names[k], box(&item))
    return set_reference(target, OBJECT, made)


cdef int has_class(value, kind) except -1:
    """As `isinstance` says, or 2 if that might ask the value."""
    return 1 if is_subclass(type(value), kind) else 0 if not is_users(value) or has_own_class(type(value)) else 2


cdef int append_item(PyObject* items, int64_t kind, int64_t bits) except -1:
    """Whether that was a list."""
    cdef Value item = value_from(kind, bits)
    if type(<object>items) is not list:
        return False
    append_to(<list>items, box(&item))
    return True


cdef int store_item(PyObject* items, int64_t index, int64_t kind, int64_t bits) except -1:
    """Whether that was a list with such an item."""
    cdef Value item = value_from(kind, bits)
    cdef Index position = position_at(<object>items, index) if type(<object>items) is list else -1
    if position < 0:
        return False
    replace_item(<list>items, position, box(&item))
    return True


cdef PyObject* find_value(PyObject* dictionary, PyObject* name) noexcept:
    """NULL unless that is a plain dictionary, which has a value for this string."""
    if type(<object>dictionary) is not dict or type(<object>name) is not str:
        return NULL
    return PyDict_GetItem(<object>dictionary, <object>name)


cdef int unbind(Value* target) noexcept:
    return set_integer(target, UNBOUND, 0, 0)


cdef enum:  # how native code may store to a view
    OVERLAPS, IS_APART, IS_DIRECT


cdef int begin_store(Array* owner, char* data, Index rows, Index row_stride, Index length, Index stride, Index count,
                     Array** sources) except -1:
    """The `sources` are the arrays that it reads, other than at the very elements that it writes."""
    cdef Index k, itemsize = ITEMSIZE[type_number(owner)]
    if prepare_write(owner, rows * length * itemsize):
        for k in range(rows):
            note_row(data + k * row_stride, length, stride, itemsize)
    count_instructions(rows * length // 16)
    for k in range(count):
        if may_overlap(sources[k], owner):
            return OVERLAPS
    return IS_DIRECT if stride == itemsize and (rows == 1 or row_stride >= length * itemsize) else IS_APART


cdef int copy_rows(char* data, Index rows, Index row_stride, Index length, Index stride, Index itemsize,
                   const char* source) noexcept:
    cdef Index k
    for k in range(rows):
        copy_row(data + k * row_stride, stride, source + k * length * itemsize, itemsize, length, itemsize)
    return 0


cdef int multiply_vectors(char* result, int64_t is_dot, Index length, Array* x, char* x_data, Index x_stride,
                          Array* y, char* y_data, Index y_stride) except -1:
    """Of floats. `dot` has its own ways with one element and with reversed vectors, and `@` has none."""
    cdef Value a, b
    if not is_dot or (length > 1 and x_stride > 0 and y_stride > 0):
        (<Dot>dot_of(x))(x_data, x_stride, y_data, y_stride, result, length, NULL)
        return count_instructions(length // 16)
    a.tag = b.tag = UNBOUND
    try:
        new_view(&a, x, x_data, 1, &length, &x_stride)
        new_view(&b, y, y_data, 1, &length, &y_stride)
        if dot(&a, &a, &b):
            return convert(result, type_number(x), &a)
        memset(result, 0, ITEMSIZE[type_number(x)])
        return 0
    finally:
        release(&a)
        release(&b)


cdef int recall(Instruction* at, PyObject* owner) except -1:
    """Whether it is a plain attribute, which is then in the callee's `found`."""
    if find_again(at, owner):
        return True
    if PyModule_CheckExact(<object>owner) or isinstance(<object>owner, type) or owner == <PyObject*>None:
        return False
    found = attribute(<object>owner, <str>at.detail)
    return type(found) is not property and remember_anew(at, <object>owner, found)


cdef PyObject* method_of(Instruction* at, owner) noexcept:
    """The machine meets any error again."""
    try:
        return find_method(at, owner) if is_users(owner) else NULL
    except Refusal:
        return NULL


cdef int store_attribute(Instruction* at, PyObject* owner, int64_t kind, int64_t bits) except -1:
    cdef Value target = value_from(OBJECT, <int64_t><uintptr_t>owner), item = value_from(kind, bits)
    return set_attribute(at, &target, &item)


cdef int begin_call(Code code, PyObject* called, int64_t is_bound, int64_t missing) except -1:
    """Whether an inlined function is the one called. It is then given all but its arguments."""
    cdef int k
    if is_bound:
        if not PyMethod_Check(<object>called):
            return False
        unbox(code.values[0], <object>PyMethod_GET_SELF(<object>called))
        called = PyMethod_GET_FUNCTION(<object>called)
    if not PyFunction_Check(<object>called) or not is_assembled_as(code, <object>called):
        return False
    for k in range(len(code.parameters) if missing else 0):
        if missing >> k & 1:
            unbox(code.values[k], default_of(code, <object>called, k))
    read_closure(code, <object>called)
    return True


cdef int interpret(Instruction* at, int64_t may_call) except -1:
    global is_sealed, steps_for_native, time_for_native
    is_sealed, steps_for_native = not may_call, steps_for_native + 1
    cdef int64_t start = 0 if steps_for_native % TIMED_STEP else nanoseconds()
    cdef int jumps = step(at)
    if start:
        time_for_native += TIMED_STEP * (nanoseconds() - start)
    return jumps


ADDRESSES = {
    "put_number": <uintptr_t>put_number, "put_global": <uintptr_t>put_global, "put_view": <uintptr_t>put_view,
    "put_vector": <uintptr_t>put_vector, "put_tuple": <uintptr_t>put_tuple, "unbind": <uintptr_t>unbind,
    "move": <uintptr_t>move, "note_global": <uintptr_t>note_global, "note_span": <uintptr_t>note_span,
    "put_complex": <uintptr_t>put_complex, "put_object": <uintptr_t>put_object, "on_doubles": <uintptr_t>on_doubles,
    "begin_store": <uintptr_t>begin_store, "copy_rows": <uintptr_t>copy_rows, "hypot": <uintptr_t>libm.hypot,
    "multiply_vectors": <uintptr_t>multiply_vectors, "apply_to_floats": <uintptr_t>apply_to_floats,
    "whole_number": <uintptr_t>whole_number, "append_item": <uintptr_t>append_item, "store_item": <uintptr_t>store_item,
    "recall": <uintptr_t>recall, "begin_call": <uintptr_t>begin_call, "interpret": <uintptr_t>interpret,
    "count_instructions": <uintptr_t>count_instructions, "executed": <uintptr_t>&executed,
    "next_tick": <uintptr_t>&next_tick, "put_instance": <uintptr_t>put_instance, "has_class": <uintptr_t>has_class,
    "read_place": <uintptr_t>read_place, "are_equal": <uintptr_t>are_equal, "passes_numpy": <uintptr_t>passes_numpy,
    "is_derived": <uintptr_t>is_derived, "store_attribute": <uintptr_t>store_attribute, "pin": <uintptr_t>pin,
    "find_value": <uintptr_t>find_value, "method_of": <uintptr_t>method_of, "room": <uintptr_t>room,
}
for _place, _name in enumerate(MATH_FUNCTIONS):
    ADDRESSES[_name] = <uintptr_t>MATH_ROUTINES[<int>_place]

FIELD_NAMES = "tag extra bits held data nd dimensions strides descr type_num type length list_items tuple_items"
FIELD_NAMES += " number version flags code globals"
OFFSETS = {name: FIELD_OFFSETS[<int>place] for place, name in enumerate(FIELD_NAMES.split())}
LIMITS = {"axes": MOST_AXES, "elements": MOST_ELEMENTS, "items": MOST_ITEMS, "outcomes": MISSED}
LIMITS["events"] = MOST_POISSON
TAGS = {
    "bool": BOOL, "int": INT, "float": FLOAT, "float64": FLOAT64, "float32": FLOAT32, "numpy_int": NUMPY_INT,
    "numpy_bool": NUMPY_BOOL, "array": ARRAY, "object": OBJECT, "complex": COMPLEX, "complex128": COMPLEX128,
    "iterator": ITERATOR,
}
WRITEABLE = cnp.NPY_ARRAY_WRITEABLE
STORES = {"overlaps": OVERLAPS, "direct": IS_DIRECT}
OPERATIONS = tuple(OPERATION_NAMES)


cdef Cell example_of(int kind):
    cdef Cell cell = Cell()
    if kind == COMPLEX or kind == COMPLEX128:
        set_complex(&cell.value, kind, Complex(3, 5))
    elif UNBOUND < kind & 15 < ARRAY and 0 <= kind >> 4 < TYPE_COUNT:
        set_float(&cell.value, kind, 1) if FLOAT <= kind <= FLOAT32 else put_number(&cell.value, kind, 1, NULL)
    else:
        raise ValueError("expected the kind of a number")
    return cell


def result_kind(str operation, int first, int second):
    """What an operator makes of numbers of these kinds, or 0 if the machine leaves that to their objects."""
    cdef Cell a = example_of(first), b = example_of(second)
    cdef int number = OPERATION_NAMES.index(operation)
    if holds_complex(&a.value) or holds_complex(&b.value):
        return on_complexes(number, &a.value, &a.value, &b.value) and a.value.tag
    return on_any_numbers(number, &a.value, &a.value, &b.value) and kind_of(a.value.tag, a.value.extra)


def element_kind(int dtype):
    """0 for a dtype whose scalars stay objects."""
    cdef Cell cell = Constant(DTYPES[dtype].type(1))
    return cell.value.tag != OBJECT and kind_of(cell.value.tag, cell.value.extra)


def class_version(kind):
    """A number that no other class has, nor this one once it has changed. Or 0."""
    member(kind, "__init__")  # which has CPython give it one, and checks that it is a class
    return version_of(kind)


def type_of_kind(int kind):
    """As NumPy's promotion sees it."""
    cdef Cell cell = example_of(kind)
    return type_named(type_of(&cell.value))
