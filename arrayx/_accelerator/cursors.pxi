# The iterators of `for` loops, as positions that the machine can move by many items at once.

cdef enum:
    MOST_AHEAD = 512  # items of a source. Many more tuples would keep setting off the cycle collector

cdef object ENDED = object()
cdef frozenset FORWARD_ITERATORS = frozenset([type(iter(items)) for items in (range(0), [], ())])
cdef frozenset BACKWARD_ITERATORS = frozenset([reversed, type(reversed([]))])
cdef frozenset COMBINATORICS = frozenset([product, permutations, combinations, combinations_with_replacement])


cdef inline bint is_array(value) noexcept:
    return strcmp(Py_TYPE(value).tp_name, "numpy.ndarray") == 0


cdef inline bint is_small(number) except -1:
    return type(number) is int and -(1 << 52) < number < 1 << 52


@cython.final
cdef class Cursor:
    """It counts through a range, or indexes a `sequence`, or has `parts`, whose `zip` is its `source`.

    With any other source, whose items nothing can change, its sequence is a list of those that it has taken ahead.
    """

    def __iter__(self):
        return self

    def __next__(self):
        """A loop that goes back to CPython keeps its cursor, so this must be about as quick as Python's iterators."""
        if self.site is not None:
            (<LoopMeter>self.site).cursor = <PyObject*>self
        item = self.take(ENDED) if self.parts is None else next(self.source, ENDED)
        if item is ENDED:
            raise StopIteration
        return item

    cdef object take(self, at_end):
        """At the end it has moved no part."""
        if self.left() == 0:
            self.refill()
            if self.left() == 0:
                return at_end
        if self.parts is not None:
            return next(self.source)
        item = self.position if self.sequence is None else PySequence_GetItem(self.sequence, self.position)
        self.position, self.remaining = self.position + self.step, self.remaining - 1
        return item

    cdef int refill(self) except -1:
        if self.parts is not None:
            for part in self.parts:
                (<Cursor>part).refill()
        elif self.source is not None and self.left() == 0:
            self.sequence[:], self.position = islice(self.source, min(2 * self.position + 8, MOST_AHEAD)), 0
        return 0

    cdef int64_t left(self) noexcept:
        """The items that are still to come, unless the loop changes a sequence's length. None of a source counts."""
        cdef int64_t count = INT64_MAX
        cdef Py_ssize_t k
        if self.parts is not None:
            for k in range(PyTuple_GET_SIZE(self.parts)):
                count = min(count, (<Cursor>PyTuple_GET_ITEM(self.parts, k)).left())
            return count
        if self.sequence is None:
            return self.remaining
        count = length_or_error(self.sequence)
        if count < 0:  # an array has been given the shape ()
            PyErr_Clear()
        return 0 if not 0 <= self.position < count else count - self.position if self.step > 0 else self.position + 1

    cdef void skip(self, int64_t count) noexcept:
        self.position, self.remaining = self.position + count * self.step, self.remaining - count
        if self.parts is not None:
            for part in self.parts:
                (<Cursor>part).skip(count)

    cdef bint is_range(self) noexcept:
        return self.sequence is None and self.parts is None

    cdef object layout(self):
        """Whether it has a sequence, or the layouts of its parts."""
        return self.sequence is not None if self.parts is None else tuple([(<Cursor>x).layout() for x in self.parts])

    def __dealloc__(self):
        if self.site is not None and (<LoopMeter>self.site).cursor == <PyObject*>self:
            (<LoopMeter>self.site).cursor = NULL


cdef Cursor new_cursor(sequence, int64_t position, int64_t step, int64_t remaining):
    cdef Cursor cursor = Cursor.__new__(Cursor)
    cursor.sequence, cursor.position, cursor.step, cursor.remaining = sequence, position, step, remaining
    return cursor


cdef Cursor cursor_over(items, int64_t start, int64_t step):
    """None unless taking an item runs no code of the user's. Only a list, a tuple or an array may go backwards."""
    if type(items) is list or type(items) is tuple or (is_array(items) and items.ndim):
        return new_cursor(items, start, step, 0)
    if type(items) is range and is_small(items.start) and is_small(items.stop) and is_small(items.step) and step > 0:
        return new_cursor(None, items.start + start * items.step, items.step, len(items) - start)
    return None


cdef Cursor cursor_from(first):
    """One that counts without end."""
    return new_cursor(None, first, 1, INT64_MAX) if is_small(first) else None


cdef Cursor cursor_ahead_of(source):
    cdef Cursor cursor = cursor_over([], 0, 1)
    cursor.source = source
    return cursor


cdef Cursor zipped(list parts):
    if not parts or None in parts:
        return None
    cdef Cursor cursor = Cursor.__new__(Cursor)
    cursor.parts, cursor.source = tuple(parts), zip(*parts)
    return cursor


cdef Cursor cursor_in_place_of(PyObject* given, Py_ssize_t owners):
    """None if an iterator has references beside its `owners`, through which the program could see it advance."""
    cdef Py_ssize_t k
    if references(given) > owners or type(kind := type(<object>given)) is not type:
        return None
    iterator = <object>given
    if kind in FORWARD_ITERATORS or kind in BACKWARD_ITERATORS or PySeqIter_Check(iterator):
        _, (items,), *place = iterator.__reduce__()  # one that has ended has no place
        return cursor_over(items, place[0] or 0, -1 if kind in BACKWARD_ITERATORS else 1) if place else None
    if watches_endings():  # the others keep items alive in ways of their own
        return None
    if kind in COMBINATORICS:
        return cursor_ahead_of(iterator)
    if kind is enumerate:
        _, held = iterator.__reduce__()
        return zipped([cursor_from(held[1]), cursor_in_place_of(PyTuple_GET_ITEM(held, 0), 2)])
    if kind is zip:
        _, held, *is_strict = iterator.__reduce__()  # its own tuple
        parts = [cursor_in_place_of(PyTuple_GET_ITEM(held, k), 1) for k in range(len(held))]
        return None if is_strict else zipped(parts)
    return cursor_for_numpy(iterator)


cdef Cursor cursor_for_numpy(iterator):
    """`ndindex` and `ndenumerate` each keep another iterator, the first from NumPy 2.4 on."""
    numpy = modules.get("numpy")
    cdef dict public = vars(numpy) if type(numpy) is ModuleType else {}
    if type(iterator) is public.get("flatiter"):
        array = iterator.base
        is_plain = is_array(array) and array.flags.c_contiguous and not array.dtype.names  # a record shows its base
        return cursor_over(array.reshape(-1), iterator.index, 1) if is_plain else None
    if type(iterator) is public.get("ndindex") and type(inner := vars(iterator).get("_iter")) is product:
        return cursor_in_place_of(<PyObject*>inner, 2)
    if type(iterator) is public.get("ndenumerate") and type(inner := vars(iterator).get("iter")) is public["flatiter"]:
        indices = None if inner.index else cursor_ahead_of(product(*[range(length) for length in inner.base.shape]))
        return zipped([indices, cursor_in_place_of(<PyObject*>inner, 2)])
    return None
