# What a transaction has changed, so that it can be undone.

cdef enum:
    MOST_JOURNAL_BYTES = 16 << 20
    MOST_PINNED = 2 << 20
    MOST_WHOLE_BYTES = 1 << 20  # of an array that is noted all at once
    # In bytes. A store that moves through an array in steps up to the first has a part ahead of it noted.
    NEAR = 64
    LONGEST_SPAN = 2048

cdef enum:
    KEPT, GLOBAL, LIST_ITEM, LIST_LENGTH, APPENDED, LIST_GAP, WHOLE_LIST, DICT_ITEM, WHOLE_DICT, ATTRIBUTE, DEQUE_END

cdef struct Stack:
    char* data
    Index used, room

cdef struct Row:  # of elements that were overwritten. Their old bytes lie before it
    char* data
    Index count, step, itemsize

cdef struct Change:  # to an object, which it keeps alive
    int kind
    PyObject* target
    PyObject* key
    Index position
    Value old

cdef struct Owner:  # an object that a transaction has made, or has written to and keeps alive
    PyObject* object
    int64_t transaction
    Index allowance  # the bytes of an array to note piece by piece before all are. Negative if no write needs a note

cdef struct Span:  # the addresses at which one store of native code's needs no more notes
    char* start
    Index size

cdef Stack rows, changes
cdef PyObject* pinned[MOST_PINNED]  # the objects of numbers that native code has in registers
cdef Index pins = 0
cdef int64_t transaction = 1
cdef Owner owners[64]  # a cache
cdef int64_t asked_in = 0  # the run
cdef bint was_alone = False


cdef inline bint has_one_thread() except -1:
    global asked_in, was_alone
    if asked_in != run_number:
        asked_in, was_alone = run_number, is_alone()
    return was_alone


cdef int grow(Stack* stack, Index nbytes) except -1:
    if stack.used + nbytes > MOST_JOURNAL_BYTES:
        raise TooLarge("one iteration writes too much, so the loops inside it are compiled on their own")
    cdef void* moved = PyMem_Realloc(stack.data, 2 * (stack.used + nbytes))
    if moved == NULL:
        raise MemoryError
    stack.data, stack.room = <char*>moved, 2 * (stack.used + nbytes)
    return 0


cdef inline char* push(Stack* stack, Index nbytes) except NULL:
    if stack.used + nbytes > stack.room:
        grow(stack, nbytes)
    stack.used += nbytes
    return stack.data + stack.used - nbytes


cdef inline Index padded(Index nbytes) noexcept:
    return (nbytes + 7) & ~7


cdef inline void copy_row(char* target, Index target_step, const char* source, Index step, Index count,
                          Index itemsize) noexcept:
    cdef Index k
    if count > 1 and target_step == step == itemsize:
        memcpy(target, source, count * itemsize)
    elif itemsize == 8:
        for k in range(count):
            memcpy(target + k * target_step, source + k * step, 8)
    elif itemsize == 4:
        for k in range(count):
            memcpy(target + k * target_step, source + k * step, 4)
    else:
        for k in range(count):
            memcpy(target + k * target_step, source + k * step, itemsize)


cdef inline int note_row(char* data, Index count, Index step, Index itemsize) except -1:
    cdef char* saved = push(&rows, padded(count * itemsize) + sizeof(Row))
    cdef Row* row = <Row*>(saved + padded(count * itemsize))
    row.data, row.count, row.step, row.itemsize = data, count, step, itemsize
    copy_row(saved, itemsize, data, step, count, itemsize)
    return 0


cdef Change* note(int kind, target, key) except NULL:
    cdef Change* change = <Change*>push(&changes, sizeof(Change))
    Py_INCREF(target)
    Py_INCREF(key)
    change.kind, change.target, change.key, change.old.tag = kind, <PyObject*>target, <PyObject*>key, UNBOUND
    return change


cdef PyObject* pin(PyObject* origin) noexcept:
    """Keep it alive until the transaction ends. NULL if there is no room, and `check_pins` then fails."""
    global pins
    if origin == NULL or pins == MOST_PINNED:
        return NULL
    Py_XINCREF(origin)
    pinned[pins], pins = origin, pins + 1
    return origin


cdef inline int check_pins() except -1:
    if pins == MOST_PINNED:
        raise TooLarge("one iteration takes long, so the loops inside it are compiled on their own")
    return 0


cdef inline Owner* entry_of(PyObject* owner) noexcept:
    return owners + hash_of(owner)


cdef inline void note_new(PyObject* made) noexcept:
    """Undoing makes it unreachable, so what it held does not matter. Nor does it of a later object at its address."""
    entry_of(made)[0] = Owner(made, transaction, -1)


cdef inline bint is_noted(PyObject* owner) noexcept:
    return entry_of(owner).object == owner and entry_of(owner).transaction == transaction


cdef inline bint is_new(owner) noexcept:
    return is_noted(<PyObject*>owner) and entry_of(<PyObject*>owner).allowance < 0


cdef inline PyObject* owner_of(Array* array) noexcept:
    return <PyObject*>array if array.base == NULL or array.flags & cnp.NPY_ARRAY_OWNDATA else array.base


cdef inline bint owns_block(owner) noexcept:
    cdef Array* array = <Array*><PyObject*>owner
    return is_plain_array(owner) and array.flags & cnp.NPY_ARRAY_OWNDATA and array.flags & CONTIGUOUS


cdef inline bint prepare_write(Array* array, Index nbytes) except -1:
    """Returns whether the elements that are about to be written must be noted."""
    cdef PyObject* owner = owner_of(array)
    cdef Owner* entry = entry_of(owner)
    if not array.flags & cnp.NPY_ARRAY_WRITEABLE:
        refuse("it writes to a read-only array")
    if not is_noted(owner):
        note(KEPT, <object>owner, None)
        entry[0] = Owner(owner, transaction, allowance_of(<object>owner))
    if entry.allowance < 0:
        return False
    entry.allowance -= nbytes + sizeof(Row)
    return entry.allowance >= 0 or note_whole(entry)


cdef Index allowance_of(owner) noexcept:
    cdef Array* array = <Array*><PyObject*>owner
    if not owns_block(owner) or bytes_of(array) > MOST_WHOLE_BYTES:
        return INT64_MAX
    return bytes_of(array) + 16 * sizeof(Row)


cdef bint note_whole(Owner* entry) except -1:
    """Returns True if it cannot, since undoing would lose what another thread writes to other elements."""
    cdef Array* array = <Array*>entry.object
    entry.allowance = INT64_MAX
    if not has_one_thread():
        return True
    note_row(array.data, bytes_of(array), 1, 1)
    entry.allowance = -1
    return False


cdef int note_span(Array* array, char* element, Span* span) except -1:
    """For an element outside the span, which then moves to it. Beside other threads it holds that element alone."""
    cdef Array* owner = <Array*>owner_of(array)
    cdef Index itemsize = ITEMSIZE[type_number(array)], ahead = element - span.start
    cdef Index length = min(4 * span.size + 2 * NEAR, <Index>LONGEST_SPAN)
    cdef char* start = element
    cdef char* end = element + itemsize
    if -NEAR <= ahead <= span.size + NEAR and owns_block(<object>owner) and has_one_thread():
        if ahead < 0:
            start -= min(length, element - owner.data)
        else:
            end += min(length, owner.data + bytes_of(owner) - end)
    if prepare_write(array, end - start):
        note_row(start, 1, 0, end - start)
    elif owns_block(<object>owner):
        start, end = owner.data, owner.data + bytes_of(owner)
    span.start, span.size = start, end - start - itemsize + 1
    return 0


cdef inline int append_to(list items, item) except -1:
    """Without other threads it is enough to note the length once."""
    cdef Change* change
    if is_noted(<PyObject*>items):
        return items.append(item) or 0
    change = note(KEPT, items, item)
    items.append(item)
    change.kind, change.position = APPENDED, len(items) - 1
    if has_one_thread():
        change.kind, entry_of(<PyObject*>items)[0] = LIST_LENGTH, Owner(<PyObject*>items, transaction, 0)
    return 0


cdef int note_whole_container(items) except -1:
    """A list or a dictionary."""
    work_on_objects(1)
    if is_new(items):
        return 0
    if not has_one_thread():
        refuse(f"it rearranges a {type(items).__name__} beside other threads")
    cdef bint is_list = type(items) is list
    old = items[:] if is_list else PyDict_Copy(items)
    save(-(2 if is_list else 10) * len(old))
    return set_reference(&note(WHOLE_LIST if is_list else WHOLE_DICT, items, None).old, OBJECT, old)


cdef inline int note_global(Global cell) except -1:
    cdef Change* change
    if cell.noted_in != transaction:
        change = note(GLOBAL, cell, None)
        copy(&change.old, &cell.value)
        cell.noted_in, change.position = transaction, cell.is_assigned
        if not cell.is_assigned:
            assigned_globals.append(cell)
            cell.is_assigned = True
    return 0


cdef int check_dropped(const Value* old) except -1:
    """The journal and the frame keep an object past the moment at which it would have ended."""
    if (old.tag == OBJECT or old.tag == ARRAY) and may_finalize(<object>old.o):
        refuse("it lets go of an object that has a finalizer or a weak reference")
    return 0


cdef int check_replaced() except -1:
    cdef Index end
    for end in range(0, changes.used, sizeof(Change)):
        check_dropped(&(<Change*>(changes.data + end)).old)
    return 0


cdef inline void commit() noexcept:
    global pins, transaction
    cdef Change change
    rows.used, transaction = 0, transaction + 1
    forget_sets()
    while pins:
        pins -= 1
        Py_XDECREF(pinned[pins])
    while changes.used:
        changes.used -= sizeof(Change)
        change = (<Change*>(changes.data + changes.used))[0]
        release(&change.old)
        Py_XDECREF(change.target)
        Py_XDECREF(change.key)


cdef int undo() except -1:
    cdef Row row
    cdef Index end = changes.used
    forget_attributes(EVERY_NAME)
    while rows.used:
        row = (<Row*>(rows.data + rows.used - sizeof(Row)))[0]
        rows.used -= padded(row.count * row.itemsize) + sizeof(Row)
        copy_row(row.data, row.step, rows.data + rows.used, row.itemsize, row.count, row.itemsize)
    try:
        while end:
            end -= sizeof(Change)
            undo_change(<Change*>(changes.data + end))
    finally:
        commit()
    return 0


cdef int undo_change(Change* change) except -1:
    target, key, was_absent = <object>change.target, <object>change.key, change.old.tag == UNBOUND
    if change.kind == GLOBAL:
        copy(&(<Global>target).value, &change.old)
        (<Global>target).is_assigned = change.position
    elif change.kind == LIST_ITEM:
        target[change.position:change.position + 1] = [box(&change.old)]
    elif change.kind == LIST_LENGTH:
        del target[change.position:]
    elif change.kind == APPENDED:  # another thread may have appended since
        for position in reversed(range(len(target))):
            if target[position] is key:
                del target[position]
                break
    elif change.kind == LIST_GAP:
        target.insert(change.position, box(&change.old))
    elif change.kind == WHOLE_LIST:
        target[:] = box(&change.old)
    elif change.kind == DICT_ITEM:
        target.pop(key, None) if was_absent else target.__setitem__(key, box(&change.old))
    elif change.kind == WHOLE_DICT:
        dict.clear(target)
        dict.update(target, box(&change.old))
    elif change.kind == DEQUE_END:  # its key is the method that undoes it
        key(target) if was_absent else key(target, box(&change.old))
    elif change.kind == ATTRIBUTE:
        delattr(target, key) if was_absent else setattr(target, key, box(&change.old))
    return 0


cdef int watched = 0  # the floating-point errors that the program would hear of
cdef bint has_run_loops = False  # of NumPy's, since the last check. They have other ways to raise a flag
cdef int64_t deadline, last_time  # for the present transaction, and of the last look at the clock


cdef inline int check_errors() except -1:
    """Before anything of NumPy's that clears their flags, and before a commit."""
    global has_run_loops
    if watched and (fetestexcept(watched) if has_run_loops else arithmetic_errors(watched)):
        refuse("it meets a floating-point error, of which only NumPy can warn")
    has_run_loops = False
    return 0


cdef inline void clear_errors() noexcept:
    if watched and arithmetic_errors(watched):
        feclearexcept(ERROR_FLAGS)


cdef int watch_for(int errors) except -1:
    """Also in the functions that the machine calls."""
    global watched
    if errors != watched:
        watched = errors
        PyContextVar_Set(natives.policy.ERRSTATE, natives.policy.trap_for(errors))
    return 0


cdef int change_errors(Callee callee, Value* result, const Value** args, int count) except -1:
    """The start of an `errstate` takes the errors to ignore and True. Its end takes what that returned, and False."""
    cdef int before = watched
    check_errors()
    watch_for(watched & ~args[0].i if args[1].i else args[0].i)
    if watched and fetestexcept(watched):
        feclearexcept(ERROR_FLAGS)
    return set_integer(result, INT, before, 0)


cdef int check_time() except -1:
    """Signal handlers and other threads must get their turn."""
    global last_time
    last_time = nanoseconds()
    if last_time > deadline:
        raise TooLarge("one iteration takes long, so the loops inside it are compiled on their own")
    return 0


cdef inline int64_t time_if_large(const Value* operand) noexcept:
    return nanoseconds() if operand.tag == ARRAY and size_of(array_of(operand)) > MOST_ELEMENTS else 0


cdef int end_call(int64_t start) except -1:
    """Of NumPy's. If it began on a large array at `start`, a stretch might have saved a part of its time."""
    check_time()
    save(-min((last_time - start) // 8, 1 << 24) if start else 0)
    return 1


cdef int adopt(Value* target, result) except -1:
    """The result of one of Python's or NumPy's own functions, which has dealt with its own floating-point errors."""
    clear_errors()
    return unbox(target, result)
