# What native code calls, and what its compiler must know of the machine. Each argument is an address or has 64 bits.

cdef int put_number(Value* target, int64_t kind, int64_t bits) noexcept:
    """A kind of 0 says that the cell has its value already."""
    return kind and set_integer(target, kind & 15, bits, kind >> 4)


cdef int put_global(Global cell, int64_t kind, int64_t bits) except -1:
    """One that has not changed is not written back, since another thread may assign it meanwhile."""
    if kind and (kind != kind_of(cell.value.tag, cell.value.extra) or bits != cell.value.i):
        note_global(cell)
        put_number(&cell.value, kind, bits)
    return 0


cdef int put_view(Value* target, Array* owner, char* data, int64_t ndim, const Index* layout) except -1:
    return new_view(target, owner, data, ndim, layout, layout + ndim)


cdef int put_vector(Value* target, int64_t dtype, int64_t ndim, Index* shape) except -1:
    """Only one of one axis may be empty."""
    if shape[0]:
        return set_own_array(target, new_result(ndim, shape, dtype))
    return unbox(target, new_array(dtype_of(dtype), 1, shape, NULL))


cdef int put_tuple(Value* target, int64_t count, const int64_t* kinds_and_bits) except -1:
    cdef Value item
    cdef Index k
    items = []
    for k in range(count):
        item.tag, item.extra = kinds_and_bits[2 * k] & 15, kinds_and_bits[2 * k] >> 4
        item.i = kinds_and_bits[2 * k + 1]
        items.append(box(&item))
    return set_reference(target, OBJECT, tuple(items))


cdef int unbind(Value* target) noexcept:
    return set_integer(target, UNBOUND, 0, 0)


cdef int note_element(Array* owner, char* element) except -1:
    prepare_write(owner)
    return note_row(element, 1, 0, ITEMSIZE[type_number(owner)])


cdef int store_rows(Array* owner, char* data, Index rows, Index row_stride, Index length, Index stride,
                    const char* source) except -1:
    cdef Index row, itemsize = ITEMSIZE[type_number(owner)]
    prepare_write(owner)
    for row in range(rows):
        note_row(data + row * row_stride, length, stride, itemsize)
        copy_row(data + row * row_stride, stride, source + row * length * itemsize, itemsize, length, itemsize)
    return count_instructions(rows * length // 8)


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
    if remembers(at, owner):
        return True
    if PyModule_CheckExact(<object>owner) or isinstance(<object>owner, type) or owner == <PyObject*>None:
        return False
    found = attribute(<object>owner, <str>at.detail)
    return type(found) is not property and remember(at, <object>owner, found)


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
    global is_sealed
    is_sealed = not may_call
    return step(at)


ADDRESSES = {
    "put_number": <uintptr_t>put_number, "put_global": <uintptr_t>put_global, "put_view": <uintptr_t>put_view,
    "put_vector": <uintptr_t>put_vector, "put_tuple": <uintptr_t>put_tuple, "unbind": <uintptr_t>unbind,
    "move": <uintptr_t>move, "note_global": <uintptr_t>note_global, "note_element": <uintptr_t>note_element,
    "store_rows": <uintptr_t>store_rows, "multiply_vectors": <uintptr_t>multiply_vectors,
    "recall": <uintptr_t>recall, "begin_call": <uintptr_t>begin_call, "interpret": <uintptr_t>interpret,
    "count_instructions": <uintptr_t>count_instructions, "executed": <uintptr_t>&executed,
    "next_tick": <uintptr_t>&next_tick,
}
for _place, _name in enumerate(MATH_FUNCTIONS.split()):
    ADDRESSES[_name] = <uintptr_t>MATH_ROUTINES[<int>_place]

FIELD_NAMES = "tag extra bits data nd dimensions strides descr type_num"
OFFSETS = {name: FIELD_OFFSETS[<int>place] for place, name in enumerate(FIELD_NAMES.split())}
LIMITS = {"axes": MOST_AXES, "elements": MOST_ELEMENTS, "outcomes": MISSED}
TAGS = {
    "bool": BOOL, "int": INT, "float": FLOAT, "float64": FLOAT64, "float32": FLOAT32, "numpy_int": NUMPY_INT,
    "numpy_bool": NUMPY_BOOL, "array": ARRAY, "object": OBJECT, "iterator": ITERATOR,
}


cdef int set_one(Value* target, int kind) except -1:
    if not UNBOUND < kind & 15 < ARRAY or not 0 <= kind >> 4 < TYPE_COUNT:
        raise ValueError("expected the kind of a number")
    target.tag = UNBOUND
    return set_float(target, kind, 1) if FLOAT <= kind <= FLOAT32 else put_number(target, kind, 1)


def result_kind(str operation, int first, int second):
    """What an operator makes of numbers of these kinds, or 0 if the machine leaves that to their objects."""
    cdef Value a, b
    set_one(&a, first)
    set_one(&b, second)
    return on_any_numbers(OPERATION_NAMES.index(operation), &a, &a, &b) and kind_of(a.tag, a.extra)


def element_kind(int dtype):
    """0 for a dtype whose scalars stay objects."""
    cdef Cell cell = Constant(DTYPES[dtype].type(1))
    return is_number(&cell.value) and kind_of(cell.value.tag, cell.value.extra)


def type_of_kind(int kind):
    """As NumPy's promotion sees it."""
    cdef Value one
    set_one(&one, kind)
    return type_named(type_of(&one))
