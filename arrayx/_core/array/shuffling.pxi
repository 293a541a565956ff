# NumPy's shuffles take any array that is not NumPy's for a list, and offer it no hook. They ask for its length, and
# then exchange rows by `x[i], x[j] = x[j], x[i]`. Rows are views, so the first write would destroy what the second is
# to store. In Python that statement must keep the meaning that it has in NumPy. But in Python each step is a call of
# its own, so where one call of compiled code takes them all, the row that is overwritten is kept for the second write.

cdef struct Exchange:
    PyObject* array  # the last whose length was asked for. It and `code` are only compared
    PyObject* code
    int instruction
    Py_ssize_t lost  # the offset of the row that `overwritten_row` holds

cdef Exchange exchange
cdef Array overwritten_row = None  # between the two writes


cdef inline bint is_same_call(PyObject* code, int instruction) noexcept:
    return exchange.code == code and exchange.instruction == instruction


cdef bint note_call(Array x) noexcept:
    """Remember which call of Python's is using `x`. True if that is the same as the last time."""
    cdef PyObject* frame = running_frame()
    cdef PyObject* code = NULL if frame == NULL else code_of_frame(frame)
    cdef int instruction = 0 if frame == NULL else instruction_of(frame)
    cdef bint is_same = exchange.array == <PyObject*>x and is_same_call(code, instruction)
    Py_XDECREF(code)
    exchange.array, exchange.code, exchange.instruction = <PyObject*>x, code, instruction
    return is_same


cdef object exchanged_value(Array x, key, Array value):
    """What `x[key] = value` is to store, where the length of `x` is the last that was asked for."""
    global overwritten_row
    cdef PyObject* item = <PyObject*>key
    cdef Array kept = overwritten_row, row
    overwritten_row = None
    if type(key) is not int or value.storage is not x.storage or value.layout.ndim != x.layout.ndim - 1:
        return value
    if not note_call(x):
        exchange.array = NULL
        return value
    if kept is not None and value.layout.offset == exchange.lost:
        return kept
    row = select(x, &item, 1, as_numpy=False)
    kept = copy_of(row, row.code, as_numpy=False)
    overwritten_row, exchange.lost = kept, row.layout.offset
    return value
